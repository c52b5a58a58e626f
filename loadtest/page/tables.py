"""The generated parts of the page, as Markdown.

Each part takes the figures of one kind of CPU, and is empty if they lack its section.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from .results import BACK_ENDS, WORKS, plot_name
from .server import Json

OPERATIONS = {
    "field_mul": "Field multiplication",
    "inversion": "Inversion",
    "generator_mul": "k·G",
    "point_mul": "k·P",
}


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(ns: float) -> str:
    if ns < 1e3:
        return f"{figure(ns)} ns"
    return f"{figure(ns / 1e3)} µs" if ns < 1e6 else f"{figure(ns / 1e6)} ms"


def cell(row: Json | None) -> str:
    if row is None:
        return ""
    ratios = [f"{figure(row[p])}×" for p in ("vs_openssl", "vs_crypto_mb") if p in row]
    return f"{duration(row['ns'])} ({'; '.join(ratios)})"


def machine(results: Json) -> str:
    names = ", ".join(BACK_ENDS[name] for name in reversed(results["back_ends"]))
    text = f"- {results['cpu']} has {results['cpus']} CPUs, and runs {names}."
    if core := results.get("core"):
        text += f" Beside {core['openssl']}, Intel's crypto_mb was {core['crypto_mb']}."
    return text


def batches(results: Json) -> str:
    rows, sizes = results["core"]["rows"], (1, 8, 64, 1024)
    return table(
        ["Work", "Back end", *(f"Batch of {size:,}" for size in sizes)],
        (
            [label, BACK_ENDS[back_end]]
            + [cell(rows.get(f"{work}/{back_end}/{size}")) for size in sizes]
            for back_end in reversed(results["back_ends"])
            for work, label in WORKS.items()
        ),
    )


def sweep(results: Json) -> str:
    rows = []
    for back_end in reversed(results["back_ends"]):
        costs = [
            (1 / row["vs_batch_of_one"], *name.split("/")[1::2])
            for name, row in results["core"]["rows"].items()
            if name.startswith("sweep/") and f"/{back_end}/" in name
        ]
        if costs:
            cost, work, batch = max(costs)
            dearest = f"{WORKS[work]}, batch of {batch}"
            rows.append([BACK_ENDS[back_end], dearest, f"{figure(cost)}×"])
    return table(["Back end", "Dearest case", "Cost of an item"], rows)


def arithmetic(results: Json) -> str:
    rows, back_ends = results["core"]["rows"], results["back_ends"][::-1]
    return table(
        ["Operation", *(BACK_ENDS[name] for name in back_ends)],
        (
            [label, *(cell(rows[f"{operation}/{name}"]) for name in back_ends)]
            for operation, label in OPERATIONS.items()
        ),
    )


def key_tables(results: Json) -> str:
    prefix = f"table_build/{results['back_ends'][-1]}/"
    built = {
        name.removeprefix(prefix): row
        for name, row in results["core"]["rows"].items()
        if name.startswith(prefix)
    }
    return table(
        ["Window bits", "Time for one key", "In OpenSSL verifications"],
        (
            [width, duration(row["ns"]), figure(1 / row["vs_openssl"])]
            for width, row in built.items()
        ),
    )


def service_rows(results: Json) -> Iterator[list[str]]:
    for work, row in results.get("grpc", {}).items():
        yield [f"{WORKS[work]}: CPU time for an item", cell(row)]
    for work, row in results.get("round_trip", {}).items():
        yield [
            f"{WORKS[work]}: median round trip, no item and one",
            f"{duration(row['empty_us'] * 1e3)}, {duration(row['one_us'] * 1e3)}",
        ]
    if scaling := results.get("scaling"):
        yield [
            "Items a second on one connection, one worker and two",
            f"{figure(scaling['one_worker'])}; {figure(scaling['two_workers'])}",
        ]
    if flood := results.get("flood"):
        yield ["A batch of 16,384 new keys, alone", duration(flood["batch_us"] * 1e3)]
        yield [
            "p99 of one-item SignBatch in a flood of those",
            duration(flood["p99_us"] * 1e3),
        ]
    if footprint := results.get("footprint"):
        start = duration(footprint["start_seconds"] * 1e9)
        yield ["From start to the first answer", start]
        yield ["Share of a core when idle", f"{figure(footprint['idle_percent'])}%"]


def service(results: Json) -> str:
    rows = list(service_rows(results))
    return table(["What", "Measured"], rows) if rows else ""


def memory(results: Json) -> str:
    rows = results["memory"]
    return table(
        ["Keys", "Peak resident MiB", "Cost of an item"],
        (
            [
                "All new" if keys == "new" else f"{int(keys):,}",
                figure(row["peak_mib"]),
                f"{figure(rows['new']['vs_openssl'] / row['vs_openssl'])}×",
            ]
            for keys, row in rows.items()
        ),
    )


def full_table_row(results: Json, source: str, work: str) -> list[str]:
    report = results["table"][source]
    measured = report[work]
    cpu = measured["server_cpu_seconds"]
    cpu_text = f"{figure(cpu)} s"
    if work == "validate":
        cpu += measured["key_loading_cpu_seconds"]
        cpu_text += f" + {figure(measured['key_loading_cpu_seconds'])} s for keys"
    return [
        f"{source.capitalize()}: {report['routes']:,} routes, {report['ases']:,} ASes",
        work.capitalize(),
        f"{measured['signatures']:,}",
        f"{figure(measured['seconds'])} s",
        cpu_text,
        f"{figure(measured['openssl_cpu_seconds'])} s",
        f"{figure(measured['openssl_cpu_seconds'] / cpu)}×",
    ]


def full_table(results: Json) -> str:
    header = "Table|Work|Signatures|Wall time|Server's CPU|OpenSSL's CPU|Ratio"
    return table(
        header.split("|"),
        (
            full_table_row(results, source, work)
            for source in results["table"]
            for work in ("validate", "sign")
        ),
    )


def nginx(results: Json) -> str:
    return table(
        ["TLS", "nginx, local key", "nginx, provider", "The service", "Rate"],
        (
            [version]
            + [
                duration(row[name] * 1e3)
                for name in ("local_nginx_us", "provider_nginx_us", "service_us")
            ]
            + [f"{row['ratio']:.1%}"]
            for version, row in results["nginx"].items()
        ),
    )


def library(results: Json) -> str:
    rows = results["library"]
    return table(
        ["Verifications a second", *(f"Keys: {int(keys):,}" for keys in rows)],
        (
            [way.capitalize(), *(figure(row[way]["rate"]) for row in rows.values())]
            for way in rows["1"]
        ),
    )


def overload(results: Json) -> str:
    return table(
        ["Flood", "Peak resident MiB", "A good client's longest wait"],
        (
            [name, f"{row['peak_mib']:.0f}", f"{row['longest_wait']:.2f} s"]
            for name, row in results["overload"].items()
        ),
    )


Part = Callable[[Json], str]


def needing(section: str, part: Part) -> Part:
    return lambda results: part(results) if section in results else ""


def image(title: str, plot: str) -> Part:
    return lambda results: f"![{title}](performance/{plot_name(plot, results)})"


PARTS: dict[str, Part] = {
    "table": needing("table", full_table),
    "batches": needing("core", batches),
    "throughput": needing("core", image("Throughput by batch size", "throughput")),
    "sweep": needing("core", sweep),
    "arithmetic": needing("core", arithmetic),
    "key_tables": needing("core", key_tables),
    "service": service,
    "memory": needing("memory", memory),
    "latency": needing("latency", image("Latency by offered load", "latency")),
    "overload": needing("overload", overload),
    "library": needing("library", library),
    "nginx": needing("nginx", nginx),
}


def for_each_cpu(part: Part, sets: dict[str, Json]) -> str:
    texts = ((cpu, part(results)) for cpu, results in sets.items())
    return "\n\n".join(f"**{cpu}**\n\n{text}" for cpu, text in texts if text)


def fill_in(page: str, sets: dict[str, Json]) -> str:
    """Replaces what lies between each part's markers."""
    texts = {name: for_each_cpu(part, sets) for name, part in PARTS.items()}
    texts["machines"] = "\n".join(map(machine, sets.values()))
    for name, text in texts.items():
        begin, end = f"<!-- begin {name} -->\n", f"\n<!-- end {name} -->"
        match = re.search(f"{begin}(.*?){end}", page, re.DOTALL)
        if match is None:
            raise ValueError(f"the page has no markers for {name}")
        text = text or "Not measured yet: run `scripts/benchmark`."
        page = page[: match.start(1)] + f"\n{text}\n" + page[match.end(1) :]
    return page
