"""A server of the benchmark's own, and `siglane load` pointed at it."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loadtest.processes import MeasurementError, cpu_seconds, wait_until

SIGLANE = "build/bin/siglane"

Json = dict[str, Any]
Process = subprocess.Popen[bytes]


def as_flags(**options: object) -> list[str]:
    """Turns key_count=5, json=True into --key-count=5 --json."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]


@contextmanager
def running(command: list[str], **options: Any) -> Iterator[Process]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def logged(command: list[str], log: Path, **options: Any) -> Iterator[Process]:
    """A process whose log explains a failure."""
    with (
        log.open("wb") as output,
        running(command, stdout=output, stderr=output, **options) as process,
    ):
        try:
            yield process
        except (MeasurementError, OSError):
            print(f"{log.name}: {log.read_text()[-2000:]}", file=sys.stderr)
            raise


def report_of(load: Process) -> Json:
    output, _ = load.communicate()
    if load.returncode != 0:
        raise MeasurementError(f"{load.args!r} exited with {load.returncode}")
    report: Json = json.loads(output)
    return report


@dataclass
class Server:
    pid: int
    address: str
    folder: Path  # Its key is keys/key.pem here.
    start_seconds: float

    def background_load(self, **options: Any) -> AbstractContextManager[Process]:
        flags = as_flags(server=self.address, server_pid=self.pid, json=True, **options)
        return running([SIGLANE, "load", *flags], stdout=subprocess.PIPE)

    def load(self, **options: Any) -> Json:
        with self.background_load(**options) as process:
            return report_of(process)

    def busy_share(self, seconds: float) -> float:
        before = cpu_seconds(self.pid)
        time.sleep(seconds)
        return (cpu_seconds(self.pid) - before) / seconds

    def metric(self, name: str) -> float:
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(30)
            client.connect(f"{self.folder}/metrics")
            client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            for line in client.makefile():
                if line.startswith(name + " "):
                    return float(line.split()[1])
        raise MeasurementError(f"the server has no metric {name}")

    def wait_for_pool(self) -> None:
        """Waits until the server's fillers have nothing left to do."""
        # A worker holds some nonces, so the pool is never quite full.
        nearly = 0.75 * self.metric("siglane_nonce_pool_capacity")
        wait_until(
            lambda: (
                self.busy_share(0.1) < 0.1
                and self.metric("siglane_nonce_pool_depth") >= nearly
            ),
            "the nonce pool to fill",
        )


@contextmanager
def serve(siglane: str = SIGLANE, /, **options: Any) -> Iterator[Server]:
    """Runs a server with one new key, on sockets in a folder of its own."""
    # Not $TMPDIR, which may be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="siglane.", dir="/tmp") as name:
        folder = Path(name)
        keys, path, log = folder / "keys", folder / "socket", folder / "log"
        address = f"unix:{path}"
        keys.mkdir()
        subprocess.check_output([siglane, "keygen", keys / "key.pem"])
        flags = as_flags(
            keys=keys,
            listen=address,
            metrics_listen=f"unix:{folder}/metrics",
            allow_unlocked_memory=True,
            **options,
        )
        began = time.monotonic()
        with logged([siglane, "serve", *flags], log) as child:

            def answers() -> bool:
                if child.poll() is not None:
                    raise MeasurementError("the server stopped")
                if not path.exists():
                    return False
                call = [siglane, "keys", "--server", address]
                return not subprocess.run(
                    call, check=False, capture_output=True
                ).returncode

            wait_until(answers, "the server to start")
            yield Server(child.pid, address, folder, time.monotonic() - began)
