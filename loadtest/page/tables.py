"""The generated parts of the page, as Markdown.

Each raises KeyError if a section that it needs has not been run.
"""

import re
from collections.abc import Callable, Iterable

from .server import Json
from .targets import BACK_ENDS, TABLE_RATES, WORKS, targets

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
    return (
        f"Measured on {results['cpu']} with {results['cpus']} CPUs, beside "
        f"{results['core']['openssl']}. It runs these back ends, and the server "
        f"uses the first: {names}. Intel's crypto_mb was {results['core']['crypto_mb']}."
    ) + "".join(
        f"\nSection `{section}` was measured on {cpu}."
        for section, cpu in results["other_cpus"].items()
    )


def target_table(results: Json) -> str:
    rows = [target.row(results["back_ends"]) for target in targets(results)]
    rows.sort(key=lambda row: not row[1])
    return table(["What", "Measured", "Target", "Result"], rows)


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


def adalier(results: Json) -> str:
    rows, back_end = results["core"]["rows"], results["back_ends"][-1]
    name = BACK_ENDS[back_end]

    def ours(work: str, batch: int) -> str:
        return figure(rows[f"{work}/{back_end}/{batch}"]["vs_openssl"]) + "×"

    return table(
        ["Work", "Adalier", f"{name}, batch of 1", f"{name}, batch of 1,024"],
        (
            [label, theirs, ours(work, 1), ours(work, 1024)]
            for label, theirs, work in (
                ("Sign", "1.51×", "sign_sustained"),
                ("Sign with precomputed nonces", "2.13×", "sign_pooled"),
                ("Verify with a known key", "2.69×", "verify_cached"),
            )
        ),
    )


def service(results: Json) -> str:
    rows = [
        [f"{WORKS[work]}: server CPU time for an item", cell(row)]
        for work, row in results["grpc"].items()
    ]
    rows += [
        [
            f"{WORKS[work]}: median round trip, no item and one",
            f"{duration(row['empty_us'] * 1e3)}, {duration(row['one_us'] * 1e3)}",
        ]
        for work, row in results["round_trip"].items()
    ]
    scaling, flood = results["scaling"], results["flood"]
    rows += [
        [
            "Items a second on one connection, one worker and two",
            f"{figure(scaling['one_worker'])}; {figure(scaling['two_workers'])}",
        ],
        ["A batch of 16,384 new keys, alone", duration(flood["batch_us"] * 1e3)],
        [
            "p99 of one-item SignBatch in a flood of those",
            duration(flood["p99_us"] * 1e3),
        ],
    ]
    return table(["What", "Measured"], rows)


def full_table_row(results: Json, source: str, work: str) -> list[str]:
    report = results["table"][source]
    measured = report[work]
    cpu = measured["server_cpu_seconds"]
    cpu_text = f"{figure(cpu)} s"
    if work == "validate":
        cpu += measured["key_loading_cpu_seconds"]
        cpu_text += f" + {figure(measured['key_loading_cpu_seconds'])} s for keys"
    if source != "real":
        target = "none"
    elif "ifma" in results["back_ends"]:
        target = f"≥ {TABLE_RATES[work]}×"
    else:
        target = "none on this CPU"
    return [
        f"{source.capitalize()}: {report['routes']:,} routes, {report['ases']:,} ASes",
        work.capitalize(),
        f"{measured['signatures']:,}",
        f"{figure(measured['seconds'])} s",
        cpu_text,
        f"{figure(measured['openssl_cpu_seconds'])} s",
        f"{figure(measured['openssl_cpu_seconds'] / cpu)}×",
        target,
    ]


def full_table(results: Json) -> str:
    header = "Table|Work|Signatures|Wall time|Server's CPU|OpenSSL's CPU|Ratio|Target"
    return table(
        header.split("|"),
        (
            full_table_row(results, source, work)
            for source in results["table"]
            for work in TABLE_RATES
        ),
    )


def nginx(results: Json) -> str:
    return table(
        ["TLS", "nginx, local key", "nginx, provider", "The service"],
        (
            [version]
            + [
                duration(row[name] * 1e3)
                for name in ("local_nginx_us", "provider_nginx_us", "service_us")
            ]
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


def image(section: str, title: str, name: str) -> Callable[[Json], str]:
    def part(results: Json) -> str:
        if section not in results:
            raise KeyError(section)
        return f"![{title}](performance/{name}.svg)"

    return part


PARTS: dict[str, Callable[[Json], str]] = {
    "machine": machine,
    "targets": target_table,
    "table": full_table,
    "batches": batches,
    "throughput": image("core", "Throughput by batch size", "throughput"),
    "arithmetic": arithmetic,
    "key_tables": key_tables,
    "adalier": adalier,
    "service": service,
    "latency": image("latency", "Latency by offered load", "latency"),
    "overload": overload,
    "library": library,
    "nginx": nginx,
}


def fill_in(page: str, results: Json) -> str:
    """Replaces what lies between each part's markers."""
    for name, part in PARTS.items():
        try:
            text = part(results)
        except KeyError:
            text = "Not measured yet: run `scripts/benchmark`."
        begin, end = f"<!-- begin {name} -->\n", f"\n<!-- end {name} -->"
        match = re.search(f"{begin}(.*?){end}", page, re.DOTALL)
        if match is None:
            raise ValueError(f"the page has no markers for {name}")
        page = page[: match.start(1)] + f"\n{text}\n" + page[match.end(1) :]
    return page
