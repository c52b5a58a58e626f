"""Watching other processes."""

import time
from collections.abc import Callable
from pathlib import Path


class MeasurementError(Exception):
    """A figure could not be taken as its method requires."""


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise MeasurementError(f"gave up waiting for {what}")
        time.sleep(0.002)


def cpu_seconds(*pids: int) -> float:
    # What clock_getcpuclockid gives on Linux; Python does not wrap it.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def peak_resident_mib(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024
