"""A server of the benchmark's own, and `siglane load` pointed at it."""

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SIGLANE = "build/bin/siglane"

Json = dict[str, Any]


class MeasurementError(Exception):
    """A figure could not be taken as its method requires."""


def as_flags(options: Json) -> list[str]:
    """Turns {"key_count": 5, "json": True} into --key-count=5 --json."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise MeasurementError(f"gave up waiting for {what}")
        time.sleep(0.002)


@contextmanager
def running(command: list[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def report_of(load: "subprocess.Popen[bytes]") -> Json:
    output, _ = load.communicate()
    if load.returncode != 0:
        raise MeasurementError(f"{load.args!r} exited with {load.returncode}")
    report: Json = json.loads(output)
    return report


@dataclass
class Server:
    pid: int
    address: str
    metrics_path: str
    start_seconds: float

    @contextmanager
    def background_load(self, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
        flags = as_flags(
            {"server": self.address, "server_pid": self.pid, "json": True, **options}
        )
        with running([SIGLANE, "load", *flags], stdout=subprocess.PIPE) as process:
            yield process

    def load(self, **options: Any) -> Json:
        with self.background_load(**options) as process:
            return report_of(process)

    def cpu_seconds(self) -> float:
        # What clock_getcpuclockid gives on Linux; Python does not wrap it.
        return time.clock_gettime(~self.pid << 3 | 2)

    def busy_share(self, seconds: float) -> float:
        before = self.cpu_seconds()
        time.sleep(seconds)
        return (self.cpu_seconds() - before) / seconds

    def gauge(self, name: str) -> float:
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(30)
            client.connect(self.metrics_path)
            client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            for line in client.makefile():
                if line.startswith(name + " "):
                    return float(line.split()[1])
        raise MeasurementError(f"the server has no metric {name}")

    def wait_for_pool(self) -> None:
        """Waits until the server's fillers have nothing left to do."""
        # A worker holds some nonces, so the pool is never quite full.
        nearly = 0.75 * self.gauge("siglane_nonce_pool_capacity")
        wait_until(
            lambda: (
                self.busy_share(0.1) < 0.1
                and self.gauge("siglane_nonce_pool_depth") >= nearly
            ),
            "the nonce pool to fill",
        )

    def peak_resident_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def serve(**options: Any) -> Iterator[Server]:
    """Runs a server with one new key, on sockets in a folder of its own."""
    # Not $TMPDIR, which may be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="siglane.", dir="/tmp") as name:
        folder = Path(name)
        keys, path, log = folder / "keys", folder / "socket", folder / "log"
        address, metrics = f"unix:{path}", f"{folder}/metrics"
        keys.mkdir()
        subprocess.run(
            [SIGLANE, "keygen", keys / "key.pem"], check=True, stdout=subprocess.DEVNULL
        )
        flags = as_flags(
            {
                "keys": keys,
                "listen": address,
                "metrics_listen": f"unix:{metrics}",
                "allow_unlocked_memory": True,
                **options,
            }
        )
        began = time.monotonic()
        with (
            log.open("wb") as output,
            running([SIGLANE, "serve", *flags], stdout=output, stderr=output) as child,
        ):

            def answers() -> bool:
                if child.poll() is not None:
                    raise MeasurementError(f"the server stopped: {log.read_text()}")
                if not path.exists():
                    return False
                call = [SIGLANE, "keys", "--server", address]
                return not subprocess.run(
                    call, check=False, capture_output=True
                ).returncode

            wait_until(answers, "the server to start")
            yield Server(child.pid, address, metrics, time.monotonic() - began)
