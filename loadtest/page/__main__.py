"""Measures this machine, and rewrites the tables and plots of docs/performance.md."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

from loadtest.processes import MeasurementError

from . import plots, results, tables
from .sections import SECTIONS, Effort, back_ends
from .server import Json

PAGE = Path("docs/performance.md")
RESULTS = "performance/results.json"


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


def measure(wanted: list[str], effort: Effort) -> Json:
    """By section, less those that failed."""
    run = {}
    for name in wanted:
        print(f"Measuring {name}", file=sys.stderr)
        began = time.monotonic()
        try:
            run[name] = SECTIONS[name](effort)
        except (MeasurementError, subprocess.CalledProcessError) as error:
            print(f"{name} failed: {error}", file=sys.stderr)
        print(f"  {time.monotonic() - began:.0f} s", file=sys.stderr)
    return run


def draw(folder: Path) -> None:
    """Writes the page and its plots from the figures that are recorded there."""
    record = folder / RESULTS
    sets = results.read(record)
    for old in record.parent.glob("*.svg"):
        old.unlink()
    for figures in sets.values():
        for section, plot in (("core", plots.throughput), ("latency", plots.latency)):
            if section in figures:
                plot(figures, record.parent / results.plot_name(plot.__name__, figures))
    page = tables.fill_in(PAGE.read_text(encoding="utf-8"), sets)
    (folder / PAGE.name).write_text(page, encoding="utf-8")
    print(f"Wrote {folder / PAGE.name}")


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
    parser.add_argument(
        "--redraw",
        action="store_true",
        help="measure nothing, and write the page from the recorded figures",
    )
    arguments = parser.parse_args()
    if arguments.redraw:
        if arguments.sections or arguments.quick:
            parser.error("--redraw takes no other argument")
        draw(PAGE.parent)
        return 0
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"no section {name!r}; choose from {', '.join(SECTIONS)}")

    # An exit unwinds the stack, which stops the servers and removes their folders.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))

    folder = Path("build/benchmark") if arguments.quick else PAGE.parent
    machine, wanted = this_machine(), arguments.sections or list(SECTIONS)
    run = measure(wanted, Effort(arguments.quick))
    record = folder / RESULTS
    results.write(record, results.with_run(results.read(record), machine, run))
    draw(folder)
    if arguments.quick:
        print("This was a quick run: its figures mean nothing.")
    return int(run.keys() != set(wanted))


if __name__ == "__main__":
    sys.exit(main())
