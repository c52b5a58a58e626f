"""Reads the systemd unit, and runs its commands much as systemd would."""

import shlex
import signal
from collections import defaultdict
from pathlib import Path

from .harness import Command, DeployTest, Notifications, Server, attempt, run


class Unit:
    def __init__(self, text: str) -> None:
        self.settings: dict[str, list[str]] = defaultdict(list)
        for line in text.splitlines():
            name, equals, value = line.partition("=")
            if equals and not name.startswith("#"):
                self.settings[name].append(value)

    def __getitem__(self, name: str) -> str:
        (value,) = self.settings[name]
        return value

    def system_calls(self) -> set[str]:
        """Those that SystemCallFilter= allows, by this machine's systemd."""
        groups: dict[str, list[str]] = {}
        for paragraph in run("systemd-analyze", "syscall-filter").split("\n\n"):
            lines = [line.strip() for line in paragraph.splitlines()]
            if names := [line for line in lines if line and line[0] != "#"]:
                groups[names[0]] = names[1:]

        def expand(names: list[str]) -> set[str]:
            return set().union(
                *(expand(groups[name]) if name[0] == "@" else {name} for name in names)
            )

        allowed: set[str] = set()
        for value in self.settings["SystemCallFilter"]:
            named = expand(value.lstrip("~").split())
            allowed = allowed - named if value[0] == "~" else allowed | named
        return allowed


class Service:
    """A started unit. `enter` takes a command to the unit's user, and to `root`."""

    def __init__(
        self, test: DeployTest, unit: Unit, enter: Command, root: Path = Path("/")
    ) -> None:
        self._test, self._unit, self._enter = test, unit, enter
        path = (test.folder if root == Path("/") else root / "run") / "notify"
        path.unlink(missing_ok=True)
        self._notifications = Notifications(path)
        test.addCleanup(self._notifications.socket.close)
        self.server: Server = test.start(
            [
                *enter,
                "env",
                f"NOTIFY_SOCKET=/{path.relative_to(root)}",
                # Another server may have the usual port.
                "SIGLANE_SERVE_METRICS_LISTEN=127.0.0.1:0",
                *shlex.split(unit["ExecStart"]),
            ]
        )
        self._await("READY=1")

    def _await(self, line: str) -> None:
        self.server.wait_for(lambda: self._notifications.brought(line))

    def reload(self) -> str:
        """What the first command to fail said, if one did."""
        for command in self._unit.settings["ExecReload"]:
            command = command.replace("$MAINPID", str(self.server.process.pid))
            done = attempt(*self._enter, *shlex.split(command))
            if done.returncode != 0:
                return f"{command}: {done.stderr}"
        self._await("RELOADING=1")
        self._await("READY=1")
        return ""

    def stop(self) -> None:
        self.server.process.send_signal(signal.SIGTERM)
        patience = int(self._unit["TimeoutStopSec"])
        self._test.assertEqual(self.server.process.wait(patience), 0, self.server.log())
        self._test.assertTrue(self._notifications.brought("STOPPING=1"))
