"""Measures this machine, and rewrites the tables and plots of docs/performance.md."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from . import plots, programs, sections, tables
from .sections import Effort, back_ends
from .server import Json, MeasurementError

PAGE = Path("docs/performance.md")
SECTIONS = sections.SECTIONS | programs.PROGRAMS
# Their figures are divided by each other's, or plotted under that CPU's name.
ON_THE_MAIN_CPU = {"core", "grpc", "latency"}


def this_machine() -> Json:
    cpu = subprocess.check_output(
        ["lscpu"], text=True, env={**os.environ, "LC_ALL": "C"}
    )
    facts = dict(re.findall(r"^\s*([^:\n]+): +(.+)$", cpu, re.MULTILINE))
    name = facts.get("Model name", "an unnamed CPU")
    # A virtual machine often gives no more than the brand.
    if "CPU family" in facts and "Model" in facts:
        name += f" (family {facts['CPU family']}, model {facts['Model']})"
    return {"cpu": name, "cpus": len(os.sched_getaffinity(0)), "back_ends": back_ends()}


def earlier_results(path: Path, machine: Json, wanted: Iterable[str]) -> Json:
    """What is on record and may stand beside this machine's wanted sections."""
    earlier: Json = json.loads(path.read_text()) if path.exists() else {}
    differences = {name for name in machine if earlier.get(name) != machine[name]}
    if ON_THE_MAIN_CPU.isdisjoint(wanted):
        differences.discard("cpu")
    return dict(machine) if differences else earlier


def publish(results: Json, folder: Path) -> None:
    rounded = json.loads(
        json.dumps(results), parse_float=lambda text: float(f"{float(text):.5g}")
    )
    data = folder / "performance"
    data.mkdir(parents=True, exist_ok=True)
    (data / "results.json").write_text(json.dumps(rounded, indent=1) + "\n")
    for section, plot in (("core", plots.throughput), ("latency", plots.latency)):
        path = data / f"{plot.__name__}.svg"
        path.unlink(missing_ok=True)
        if section in rounded:
            plot(rounded, path)
    page = tables.fill_in(PAGE.read_text(encoding="utf-8"), rounded)
    (folder / PAGE.name).write_text(page, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        metavar="SECTION",
        help=f"measure only these, and keep the other figures: {', '.join(SECTIONS)}",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="only check that the script works: its page, in build/benchmark, "
        "holds no usable figure",
    )
    arguments = parser.parse_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"no section {name!r}; choose from {', '.join(SECTIONS)}")

    # An exit unwinds the stack, which stops the servers and removes their folders.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))

    folder = Path("build/benchmark") if arguments.quick else PAGE.parent
    machine, wanted = this_machine(), arguments.sections or list(SECTIONS)
    results = earlier_results(folder / "performance/results.json", machine, wanted)
    other_cpus = results.setdefault("other_cpus", {})
    failed = False
    for name in wanted:
        print(f"Measuring {name}", file=sys.stderr)
        began = time.monotonic()
        results.pop(name, None)
        other_cpus.pop(name, None)
        try:
            results[name] = SECTIONS[name](Effort(arguments.quick))
            if machine["cpu"] != results["cpu"]:
                other_cpus[name] = machine["cpu"]
        except (MeasurementError, subprocess.CalledProcessError) as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            failed = True
        print(f"  {time.monotonic() - began:.0f} s", file=sys.stderr)
    publish(results, folder)
    print(tables.target_table(results))
    print(f"\nWrote {folder / PAGE.name}")
    if arguments.quick:
        print("This was a quick run: its figures and results mean nothing.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
