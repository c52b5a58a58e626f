"""Programs that can be stopped and started again, and the service among them."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path
from typing import Any

from loadtest.processes import wait_until

SIGLANE = str(Path(os.environ.get("SIGLANE", "build/bin/siglane")).resolve())


class Program:
    """It runs in `folder`, and its output goes to NAME.log there."""

    def __init__(self, folder: Path, name: str, *command: str | Path) -> None:
        self.folder = folder
        self.name = name
        self.command = list(command)
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with (self.folder / f"{self.name}.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, stdout=log, stderr=log
            )

    @property
    def pid(self) -> int:
        assert self.process is not None
        return self.process.pid

    def send(self, number: int) -> None:
        os.kill(self.pid, number)

    def stop(self, number: int = signal.SIGKILL) -> int | None:
        """Gives its exit code, if it had been started."""
        process, self.process = self.process, None
        if process is None:
            return None
        process.send_signal(number)
        return process.wait(60)

    def log(self) -> str:
        path = self.folder / f"{self.name}.log"
        return path.read_text(errors="replace") if path.exists() else ""


class Monitored(Program):
    """`siglane serve` or `siglane gateway`."""

    def __init__(self, folder: Path, name: str, *arguments: str | Path) -> None:
        self.metrics = f"{folder}/{name}.metrics"
        flag = f"--metrics-listen=unix:{self.metrics}"
        super().__init__(folder, name, SIGLANE, *arguments, flag)

    def page(self) -> dict[str, list[dict[str, Any]]]:
        """Of /status; empty until it is ready."""
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(60)
            if client.connect_ex(self.metrics) != 0:
                return {}
            client.sendall(b"GET /status HTTP/1.0\r\n\r\n")
            body = client.makefile().read().partition("\n\n")[2]
        return dict(json.loads(body)) if body.startswith("{") else {}

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels."""
        series = [s for s in self.page()[name] if labels.items() <= s.items()]
        if not series:
            raise KeyError(f"{name} {labels}")
        return float(sum(one["value"] for one in series))

    def start(self) -> None:
        super().start()

        def ready() -> bool:
            if self.process is None or self.process.poll() is not None:
                raise RuntimeError(f"{self.name} did not start: {self.log()}")
            return bool(self.page())

        wait_until(ready, f"{self.name} to start")

    def reload(self) -> bool:
        """Says whether the files were accepted."""

        def outcomes() -> tuple[int, int]:
            return self.log().count("reloaded"), self.log().count("reload refused")

        before = outcomes()
        self.send(signal.SIGHUP)
        wait_until(lambda: outcomes() != before, f"{self.name} to reload")
        return outcomes()[1] == before[1]


class Service(Monitored):
    """One server for a whole network, with a bound key for each AS."""

    def __init__(self, folder: Path) -> None:
        self.address = f"unix:{folder}/service.socket"
        self.router_keys = folder / "router-keys.json"
        (folder / "keys").mkdir()
        super().__init__(
            folder,
            "service",
            "serve",
            f"--listen={self.address}",
            "--keys=keys",
            f"--router-keys={self.router_keys}",
            "--allow-unlocked-memory",
        )
        self.publish([])

    def run(self, *arguments: str) -> str:
        """A command that calls this server."""
        command = [SIGLANE, *arguments, f"--server={self.address}"]
        return subprocess.check_output(command, text=True)

    def make_key(self, asn: int) -> None:
        """Makes or replaces the key asASN, for the next start or reload."""
        path = self.folder / f"keys/as{asn}.pem"
        if not path.exists():
            self.command.append(f"--bind-key=as{asn}={asn}")
        path.unlink(missing_ok=True)
        subprocess.check_output([SIGLANE, "keygen", path])

    def own_keys(self) -> list[dict[str, Any]]:
        return list(json.loads(self.run("keys", "--router-keys"))["bgpsec_keys"])

    def publish(self, keys: list[dict[str, Any]]) -> None:
        """Plays the RPKI, and waits until a running server has the keys."""
        draft = self.router_keys.with_suffix(".new")
        draft.write_text(json.dumps({"roas": [], "bgpsec_keys": keys}))
        draft.rename(self.router_keys)
        wait_until(
            lambda: not self.process or self.metric("siglane_router_keys") == len(keys),
            "the router keys to load",
        )
