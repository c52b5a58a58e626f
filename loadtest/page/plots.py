"""The page's plots."""

from pathlib import Path
from typing import Any

import matplotlib  # type: ignore
from matplotlib.figure import Figure  # type: ignore
from matplotlib.ticker import EngFormatter, NullFormatter  # type: ignore

from .results import BACK_ENDS, PEERS, WORKS
from .sections import LATENCY_BATCH
from .server import Json


def two_panels(title: str, results: Json) -> tuple[Any, Any]:
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    back_end = BACK_ENDS[results["back_ends"][-1]]
    figure.suptitle(f"{title}\n{results['cpu']}, {back_end} back end", fontsize=11)
    panels = figure.subplots(1, 2)
    for panel in panels:
        panel.grid(alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_yscale("log")
    return figure, panels


def label_log_axis(axis: Any, formatter: Any) -> None:
    axis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(formatter)
    axis.set_minor_formatter(NullFormatter())


def save(figure: Any, path: Path) -> None:
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "siglane"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def multiples_of_openssl(results: Json, work: str) -> dict[int, float]:
    """By batch size. Ratios, unlike times, are free of the drift between rows."""
    multiples = {
        int(name.split("/")[-1]): row["vs_openssl"]
        for name, row in results["core"]["rows"].items()
        if f"{work}/{results['back_ends'][-1]}/" in name
    }
    return dict(sorted(multiples.items()))


def throughput(results: Json, path: Path) -> None:
    rows, back_end = results["core"]["rows"], results["back_ends"][-1]
    figure, panels = two_panels("Throughput of one core, in process", results)
    for panel, verb, last in zip(panels, ("sign", "verify"), ("sustained", "new")):
        beside = rows[f"{verb}_{last}/{back_end}/1024"]
        openssl = 1e9 / beside["ns"] / beside["vs_openssl"]
        for work, label in WORKS.items():
            if work.startswith(verb):
                multiples = multiples_of_openssl(results, work)
                rates = [openssl * multiple for multiple in multiples.values()]
                panel.plot(list(multiples), rates, ".-", label=label.split(", ")[1])
        for (peer, label), style in zip(PEERS.items(), ("--", ":")):
            if f"vs_{peer}" in beside:
                rate = 1e9 / beside["ns"] / beside[f"vs_{peer}"]
                panel.axhline(rate, color="black", linestyle=style, label=label)
        panel.set(title=verb.capitalize(), xlabel="Items in a batch", xscale="log")
        panel.set_ylabel("Items a second")
        panel.set_xticks([1, 8, 64, 1024], ["1", "8", "64", "1,024"])
        panel.set_xticks([], minor=True)
        label_log_axis(panel.yaxis, EngFormatter(sep=""))
        panel.legend(fontsize=9)
    save(figure, path)


def latency(results: Json, path: Path) -> None:
    title = f"Latency of one worker, batches of {LATENCY_BATCH}, open loop"
    figure, panels = two_panels(title, results)
    for panel, (method, points) in zip(panels, results["latency"].items()):
        for percentile in ("p99", "p50"):
            panel.plot(
                [point["offered"] for point in points],
                [point[percentile] / 1e3 for point in points],
                ".-",
                label=percentile,
            )
        panel.set(title=method, xlabel="Items offered a second", ylabel="Latency (ms)")
        panel.set_xlim(left=0)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        label_log_axis(panel.yaxis, "{x:g}")
        panel.legend(fontsize=9)
    save(figure, path)
