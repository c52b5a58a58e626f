"""The generated parts of the page, as Markdown.

Each part takes the figures of one kind of CPU, and is left out if they lack its
sections. A table yields its header and then its rows.
"""

import re
from collections.abc import Callable, Iterator

from .results import BACK_ENDS, WORKS, plot_name
from .server import Json

Rows = Iterator[list[str]]
Part = Callable[[Json], Rows | str]

CACHE_WIDTHS = ("4", "6", "8", "10")
CURVES = {"p384": "P-384", "p521": "P-521", "sm2": "SM2"}
CURVE_WORKS = {"sign": "sign", "verify_cached": "cached keys", "verify_new": "new keys"}
CURVE_PEERS = {"openssl": "OpenSSL", "aws_lc": "AWS-LC", "crypto_mb": "crypto_mb"}
OPERATIONS = {
    "field_mul": "Field multiplication",
    "inversion": "Inversion",
    "generator_mul": "k·G",
    "point_mul": "k·P",
}


def markdown(part: Rows | str) -> str:
    if isinstance(part, str):
        return part
    header = next(part)
    lines = [header, ["---"] * len(header), *part]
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


def batches(results: Json) -> Rows:
    """The first back end at every size, and the others at the largest."""
    rows, sizes = results["core"]["rows"], (1, 8, 64, 1024)
    first, *others = reversed(results["back_ends"])
    columns = [(first, size) for size in sizes] + [(name, 1024) for name in others]
    yield ["Work", *(f"{BACK_ENDS[name]}, {size:,}" for name, size in columns)]
    for work, label in WORKS.items():
        found = (rows.get(f"{work}/{name}/{size}") for name, size in columns)
        yield [label, *(cell(row) for row in found)]


def curves(results: Json) -> Rows:
    """The first back end beside the peers, and the cost of each beside P-256."""
    rows, back_ends = results["curves"]["rows"], results["back_ends"][::-1]
    costs = ", ".join(BACK_ENDS[name] for name in back_ends)
    yield ["Work", "Time", *CURVE_PEERS.values(), f"Cost beside P-256 on {costs}"]
    for curve, name in CURVES.items():
        for work, label in CURVE_WORKS.items():
            each = [rows[f"curves/{work}/{curve}/{one}"] for one in back_ends]
            ratios = (each[0].get(f"vs_{peer}") for peer in CURVE_PEERS)
            yield [
                f"{name}, {label}",
                duration(each[0]["ns"]),
                *(f"{figure(ratio)}×" if ratio else "" for ratio in ratios),
                ", ".join(figure(1 / row["vs_p256"]) for row in each),
            ]


def sweep(results: Json) -> Rows:
    yield ["Back end", "Dearest case", "Cost of an item"]
    for back_end in reversed(results["back_ends"]):
        costs = [
            (1 / row["vs_batch_of_one"], *name.split("/")[1::2])
            for name, row in results["core"]["rows"].items()
            if name.startswith("sweep/") and f"/{back_end}/" in name
        ]
        if costs:
            cost, work, batch = max(costs)
            dearest = f"{WORKS[work]}, batch of {batch}"
            yield [BACK_ENDS[back_end], dearest, f"{figure(cost)}×"]


def arithmetic(results: Json) -> Rows:
    rows, back_ends = results["core"]["rows"], results["back_ends"][::-1]
    yield ["Operation", *(BACK_ENDS[name] for name in back_ends)]
    for operation, label in OPERATIONS.items():
        yield [label, *(cell(rows[f"{operation}/{name}"]) for name in back_ends)]


def key_tables(results: Json) -> Rows:
    yield ["Window bits", "Time for one key", "In OpenSSL verifications"]
    for name, row in results["core"]["rows"].items():
        work, _, width = name.rpartition("/")
        if work == f"table_build/{results['back_ends'][-1]}" and width in CACHE_WIDTHS:
            yield [width, duration(row["ns"]), figure(1 / row["vs_openssl"])]


def service(results: Json) -> Rows:
    yield ["What", "Measured"]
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


def memory(results: Json) -> Rows:
    rows = results["memory"]
    yield ["Keys", "Peak resident MiB", "Cost of an item"]
    for keys, row in rows.items():
        label = "All new" if keys == "new" else f"{int(keys):,}"
        cost = rows["new"]["vs_openssl"] / row["vs_openssl"]
        yield [label, figure(row["peak_mib"]), f"{figure(cost)}×"]


def full_table(results: Json) -> Rows:
    header = "Table|Work|Signatures|Wall time|Server's CPU|OpenSSL's CPU|Ratio"
    yield header.split("|")
    for source, report in results["table"].items():
        size = f"{report['routes']:,} routes, {report['ases']:,} ASes"
        for work in ("validate", "sign"):
            row = report[work]
            cpu = row["server_cpu_seconds"]
            cpu_text = f"{figure(cpu)} s"
            if work == "validate":
                cpu += row["key_loading_cpu_seconds"]
                cpu_text += f" + {figure(row['key_loading_cpu_seconds'])} s for keys"
            yield [
                f"{source.capitalize()}: {size}",
                work.capitalize(),
                f"{row['signatures']:,}",
                f"{figure(row['seconds'])} s",
                cpu_text,
                f"{figure(row['openssl_cpu_seconds'])} s",
                f"{figure(row['openssl_cpu_seconds'] / cpu)}×",
            ]


def gateway(results: Json) -> Rows:
    row = results["gateway"]
    names = {"gateway": "The gateway", "bird": "BIRD", "service": "The server"}
    yield [f"{row['routes']:,} routes in {figure(row['seconds'])} s", *names.values()]
    yield ["CPU", *(f"{figure(row[name]['cpu_seconds'])} s" for name in names)]
    yield ["Peak resident MiB", *(figure(row[name]["peak_mib"]) for name in names)]


def nginx(results: Json) -> Rows:
    yield ["TLS", "nginx, local key", "nginx, provider", "The service", "Rate"]
    for version, row in results["nginx"].items():
        times = row["local_nginx_us"], row["provider_nginx_us"], row["service_us"]
        yield [version, *(duration(us * 1e3) for us in times), f"{row['ratio']:.1%}"]


def library(results: Json) -> Rows:
    rows = results["library"]
    yield ["Verifications a second", *(f"Keys: {int(keys):,}" for keys in rows)]
    for way in rows["1"]:
        yield [way.capitalize(), *(figure(row[way]["rate"]) for row in rows.values())]


def overload(results: Json) -> Rows:
    yield ["Flood", "Peak resident MiB", "A good client's longest wait"]
    for name, row in results["overload"].items():
        yield [name, f"{row['peak_mib']:.0f}", f"{row['longest_wait']:.2f} s"]


def image(title: str, plot: str) -> Part:
    return lambda results: f"![{title}](performance/{plot_name(plot, results)})"


# Each with the sections that it shows.
PARTS: dict[str, tuple[Part, set[str]]] = {
    "table": (full_table, {"table"}),
    "gateway": (gateway, {"gateway"}),
    "batches": (batches, {"core"}),
    "throughput": (image("Throughput by batch size", "throughput"), {"core"}),
    "sweep": (sweep, {"core"}),
    "arithmetic": (arithmetic, {"core"}),
    "key_tables": (key_tables, {"core"}),
    "curves": (curves, {"curves"}),
    "service": (service, {"grpc", "round_trip", "scaling", "flood", "footprint"}),
    "memory": (memory, {"memory"}),
    "latency": (image("Latency by offered load", "latency"), {"latency"}),
    "overload": (overload, {"overload"}),
    "library": (library, {"library"}),
    "nginx": (nginx, {"nginx"}),
}


def for_each_cpu(part: Part, sections: set[str], sets: dict[str, Json]) -> str:
    return "\n\n".join(
        f"**{cpu}**\n\n{markdown(part(results))}"
        for cpu, results in sets.items()
        if sections.intersection(results)
    )


def fill_in(page: str, sets: dict[str, Json]) -> str:
    """Replaces what lies between each part's markers."""
    texts = {name: for_each_cpu(*part, sets) for name, part in PARTS.items()}
    texts["machines"] = "\n".join(map(machine, sets.values()))
    for name, text in texts.items():
        begin, end = f"<!-- begin {name} -->\n", f"\n<!-- end {name} -->"
        match = re.search(f"{begin}(.*?){end}", page, re.DOTALL)
        if match is None:
            raise ValueError(f"the page has no markers for {name}")
        text = text or "Not measured yet: run `scripts/benchmark`."
        page = page[: match.start(1)] + f"\n{text}\n" + page[match.end(1) :]
    return page
