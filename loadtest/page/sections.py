"""The measurements. Each section returns plain data for the tables and plots."""

import json
import os
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from loadtest.processes import (
    MeasurementError,
    cpu_seconds,
    peak_resident_mib,
    wait_until,
)

from . import gateway as gateway_table
from .server import Json, Server, report_of, serve

BENCH = "build/bin/siglane_bench"
KEY_CACHE_MIB = 512
LARGEST_BATCH = 16384
LATENCY_BATCH = 64
REAL_TABLE = "../shared/data/as-paths-2010.txt.xz"


@dataclass(frozen=True)
class Effort:
    quick: bool

    def count(self, full: int) -> int:
        return max(2, full // 64) if self.quick else full

    def seconds(self, full: float) -> float:
        return full / 10 if self.quick else full

    def serve(self, **options: int | Path) -> AbstractContextManager[Server]:
        # A quick run may share the machine, and then the fillers starve.
        return serve(**options, **({"nonce_pool_size": 4096} if self.quick else {}))


def back_ends() -> list[str]:
    """Those that this CPU runs, slowest first."""
    rows = subprocess.check_output(
        [BENCH, "--benchmark_list_tests", "--benchmark_filter=^field_mul/"], text=True
    )
    return [row.split("/")[1] for row in rows.split()]


def latency_us(report: Json, percentile: str, row: int = 0) -> float:
    return float(report["methods"][row]["latency_us"][percentile])


def in_process(wanted: str, effort: Effort) -> Json:
    """The benchmark's rows that match, and what became of each peer."""
    with tempfile.NamedTemporaryFile() as output:
        subprocess.run(
            [BENCH, f"--benchmark_filter={wanted}", f"--benchmark_out={output.name}"]
            + (["--quick"] if effort.quick else []),
            check=True,
            stdout=subprocess.DEVNULL if effort.quick else None,
        )
        result = json.load(output)
    return {
        "openssl": " ".join(result["context"]["openssl"].split()[:2]),
        "crypto_mb": result["context"]["crypto_mb"],
        "rows": {
            row["name"].split("/iterations:")[0]: {
                "ns": row["real_time"],
                **{name: row[name] for name in row if name.startswith("vs_")},
            }
            for row in result["benchmarks"]
        },
    }


def core(effort: Effort) -> Json:
    # The portable back end is slow, so its sweeps and tables are left out.
    fast = "|".join(back_ends()[1:] or back_ends())
    works = "^(sign|verify|ecdh|x25519)[a-z_]*/"
    return in_process(f"^(sweep|table_build).*/({fast})/|{works}|_mul/|^inv", effort)


def curves(effort: Effort) -> Json:
    return in_process("^curves/", effort)


def grpc(effort: Effort) -> Json:
    loads: dict[str, Json] = {
        "sign_sustained": {
            "sign_percent": 100,
            "warmup_calls": 128,
            "calls": effort.count(512),
        },
        "verify_cached": {
            "key_count": effort.count(1000),
            "warmup_calls": effort.count(800),
            "calls": effort.count(384),
        },
        "verify_new": {"popularity": "new", "calls": effort.count(64)},
    }
    figures = {}
    for work, options in loads.items():
        with effort.serve(workers=1) as server:
            if work != "sign_sustained":
                server.wait_for_pool()
            report = server.load(batch_size=1024, openssl=True, **options)
        figures[work] = {
            "ns": report["server_cpu_us_per_item"] * 1000,
            "vs_openssl": report["vs_openssl"],
        }
    return figures


def round_trip(effort: Effort) -> Json:
    figures = {}
    with effort.serve(workers=1) as server:
        for work, sign_percent in (("sign_pooled", 100), ("verify_cached", 0)):
            server.wait_for_pool()
            report = server.load(
                batch_size="0,1",
                sign_percent=sign_percent,
                key_count=1,
                concurrency=1,
                warmup_calls=effort.count(4000),
                calls=effort.count(20_000),
            )
            figures[work] = {
                "empty_us": latency_us(report, "p50", 0),
                "one_us": latency_us(report, "p50", 1),
            }
    return figures


def scaling(effort: Effort) -> Json:
    rates: dict[str, list[float]] = {"one_worker": [], "two_workers": []}
    # In turns, so that a change in the machine's speed falls on both alike.
    for _ in range(1 if effort.quick else 5):
        for workers, turns in enumerate(rates.values(), start=1):
            with effort.serve(workers=workers) as server:
                server.wait_for_pool()
                report = server.load(
                    batch_size=4096,
                    key_count=100,
                    warmup_calls=effort.count(20),
                    calls=effort.count(64),
                )
            turns.append(report["items_per_second"])
    return {name: statistics.harmonic_mean(turns) for name, turns in rates.items()}


def flood(effort: Effort) -> Json:
    rate = 500
    largest: Json = {"batch_size": LARGEST_BATCH, "popularity": "new"}
    with effort.serve(workers=2) as server:
        server.wait_for_pool()
        alone = server.load(**largest, concurrency=1, calls=1 if effort.quick else 3)
        batch_seconds = latency_us(alone, "p50") / 1e6
        calls = min(60, max(2, round(effort.seconds(7) / batch_seconds)))
        # Short enough to end before the flood does, which is checked.
        seconds = calls * batch_seconds / 3

        idle = cpu_seconds(server.pid)
        with server.background_load(**largest, concurrency=4, calls=calls) as flooder:
            wait_until(
                lambda: (
                    cpu_seconds(server.pid) > idle + 0.05 or flooder.poll() is not None
                ),
                "the flood to begin",
            )
            probe = server.load(
                batch_size=1, sign_percent=100, rate=rate, calls=round(rate * seconds)
            )
            overlapped = flooder.poll() is None
            report_of(flooder)
    if not overlapped and not effort.quick:
        raise MeasurementError("the flood ended before the calls beside it")
    return {"batch_us": batch_seconds * 1e6, "p99_us": latency_us(probe, "p99")}


def footprint(effort: Effort) -> Json:
    starts = []
    for _ in range(4):
        with effort.serve() as server:
            starts.append(server.start_seconds)
    with effort.serve() as server:
        server.load(batch_size=64, sign_percent=50, calls=20)
        server.wait_for_pool()
        return {
            "start_seconds": statistics.median([*starts, server.start_seconds]),
            "idle_percent": 100 * server.busy_share(effort.seconds(3)),
        }


def memory(effort: Effort) -> Json:
    figures = {}
    for name, popularity, keys, uses in (
        ("new", "new", 131_072, 1),
        # About the dearest case: keys earn a table and then hardly use it.
        ("100000", "uniform", 100_000, 5),
        ("1000000", "uniform", 1_000_000, 2),
    ):
        with effort.serve(workers=2, key_cache_mib=KEY_CACHE_MIB) as server:
            server.wait_for_pool()
            key_count = keys // 256 if effort.quick else keys
            report = server.load(
                batch_size=1024,
                popularity=popularity,
                key_count=key_count,
                calls=-(-key_count * uses // 1024),
                openssl=True,
            )
            figures[name] = {
                "vs_openssl": report["vs_openssl"],
                "peak_mib": peak_resident_mib(server.pid),
            }
    return figures


def latency(effort: Effort) -> Json:
    figures: Json = {}
    for method, sign_percent in (("SignBatch", 100), ("VerifyBatch", 0)):
        mix = {
            "batch_size": LATENCY_BATCH,
            "sign_percent": sign_percent,
            "key_count": 10,
        }
        with effort.serve(workers=1) as server:
            # The longer warm-up empties the nonce pool.
            capacity = server.load(
                **mix, warmup_calls=effort.count(2000), calls=effort.count(2000)
            )["items_per_second"]
            figures[method] = []
            for share in (0.1, 0.3, 0.5, 0.7, 0.85, 0.95):
                server.wait_for_pool()
                rate = share * capacity / LATENCY_BATCH
                report = server.load(
                    **mix,
                    rate=rate,
                    warmup_calls=effort.count(128),
                    calls=max(2, round(rate * effort.seconds(1))),
                )
                figures[method].append(
                    {
                        "offered": share * capacity,
                        "p50": latency_us(report, "p50"),
                        "p99": latency_us(report, "p99"),
                    }
                )
    return figures


def table(effort: Effort) -> Json:
    sources: dict[str, Json] = {"model": {}}
    real = Path(os.environ.get("SIGLANE_AS_PATHS", REAL_TABLE))
    if real.exists() or "SIGLANE_AS_PATHS" in os.environ:
        sources = {"real": {"paths": real}, **sources}
    limits = {"routes": 4096, "timeout": 10} if effort.quick else {}
    figures = {}
    for name, source in sources.items():
        with tempfile.TemporaryDirectory() as folder:
            keys = Path(folder) / "router-keys.json"
            keys.write_text('{"roas": []}')
            with effort.serve(router_keys=keys) as server:
                report = server.load(table=True, router_keys=keys, **source, **limits)
        rested = (
            "key_loading_cpu_seconds" in report["validate"]
            and report["validate"]["server_rested"]
            and report["sign"]["server_rested"]
        )
        if not rested and not effort.quick:
            raise MeasurementError("the server did not come to rest between passes")
        figures[name] = report
    return figures


def gateway(effort: Effort) -> Json:
    return gateway_table.measure(4096 if effort.quick else None)


# Other programs measure the rest. These only run them and read their reports.
def output_of(*command: str) -> str:
    text = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout
    print(text)
    return text


def library(_: Effort) -> Json:
    """By the number of keys and then the way of submitting."""
    text = output_of("build/tests/bin/library_rate")
    figures: Json = {}
    for keys, way, rate, ratio in re.findall(
        r"^ *(\d+)  (\S.*?)  +(\d+) +([\d.]+) +\d+$", text, re.MULTILINE
    ):
        figures.setdefault(keys, {})[way] = {"rate": int(rate), "ratio": float(ratio)}
    if not figures:
        raise MeasurementError("library_rate printed no figures")
    return figures


def nginx(effort: Effort) -> Json:
    """By the version of TLS."""
    handshakes = f"--handshakes={effort.count(1000)}"
    text = output_of("scripts/benchmark-nginx", "--json", handshakes)
    try:
        return {row.pop("tls"): row for row in map(json.loads, text.splitlines())}
    except json.JSONDecodeError as error:
        raise MeasurementError(f"not a line of JSON: {error.doc!r}") from error


def overload(effort: Effort) -> Json:
    """By flood."""
    only = ["Compressed"] if effort.quick else []
    lines = output_of("build/tests/bin/overload_benchmark", *only).splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]
    return {
        row[0]: {"peak_mib": float(row[1]), "longest_wait": float(row[6])}
        for row in rows[2:]
    }


SECTIONS: dict[str, Callable[[Effort], Json]] = {
    section.__name__: section
    for section in (
        core,
        curves,
        grpc,
        round_trip,
        scaling,
        flood,
        footprint,
        memory,
        latency,
        table,
        gateway,
        library,
        nginx,
        overload,
    )
}
