"""A key folder, its server, and the manual's recipes."""

import contextlib
import json
import os
import re
import subprocess
import threading
import time
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from loadtest.network.network import new_network
from loadtest.network.programs import SIGLANE, Service
from loadtest.processes import wait_until

MANUAL = Path(__file__).resolve().parents[2] / "docs/keys.md"
Line = dict[str, Any]


def json_lines(text: str) -> list[Line]:
    return [json.loads(line) for line in text.splitlines()]


def attempt(
    service: Service, *command: str | Path, text: str = ""
) -> subprocess.CompletedProcess[str]:
    """In the service's folder, with the build's programs."""
    path = f"{Path(SIGLANE).parent}:{os.environ['PATH']}"
    return subprocess.run(
        command,
        cwd=service.folder,
        env={"PATH": path, "SIGLANE_SERVER": service.address},
        input=text,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def run(service: Service, *command: str | Path, text: str = "") -> str:
    done = attempt(service, *command, text=text)
    if done.returncode != 0:
        raise AssertionError(f"{command}: {done.returncode}: {done.stderr}")
    return done.stdout


class Load:
    """Calls `work` over and over, for at most two minutes. It must never fail."""

    def __init__(self, work: Callable[[], object]) -> None:
        self.rounds = 0
        self._work = work
        self._failure: Exception | None = None
        self._stop = threading.Event()

    def _repeat(self) -> None:
        deadline = time.monotonic() + 120
        try:
            while not self._stop.is_set():
                self._work()
                self.rounds += 1
                if time.monotonic() > deadline:
                    raise TimeoutError("the load has run out of time")
        except Exception as failure:
            self._failure = failure

    def await_rounds(self, count: int = 2) -> None:
        """With two, one has both begun and ended after this call."""
        goal = self.rounds + count
        wait_until(lambda: bool(self._failure) or self.rounds >= goal, "the load")
        if self._failure:
            raise self._failure

    @contextlib.contextmanager
    def running(self) -> Iterator["Load"]:
        thread = threading.Thread(target=self._repeat)
        thread.start()
        try:
            self.await_rounds(1)
            yield self
            self.await_rounds()
        finally:
            self._stop.set()
            thread.join()
        if self._failure:
            raise self._failure


def follow_recipe(
    service: Service,
    load: Load,
    heading: str,
    *waits: Callable[[], object],
    prelude: str = "",
) -> None:
    """Runs the lines under `heading`, with one of `waits` for each comment."""
    section = MANUAL.read_text().split(f"### {heading}\n")[1]
    steps = re.split(r"(?m)^# .*\n", section.split("```sh\n")[1].split("```")[0])
    pauses: list[Callable[[], object]] = [*waits, load.await_rounds]
    for step, wait in zip(steps, pauses, strict=True):
        for line in step.splitlines():
            if line != "reload":
                run(service, "bash", "-c", prelude + line)
            elif not service.reload():
                raise AssertionError(service.log())
            load.await_rounds()
        wait()


def assert_no_call_failed(test: unittest.TestCase, service: Service) -> None:
    calls = service.page()["siglane_calls_total"]
    failed = [one for one in calls if one["value"] and one["result"] != "ok"]
    test.assertEqual([one for one in failed if one["method"].startswith("Sign")], [])


class FolderTest(unittest.TestCase):
    """The server is yet to start."""

    def setUp(self) -> None:
        self.service = self.enterContext(new_network()).service
        self.service.command += ["--workers=1", "--cpus=none", "--nonce-pool-size=1024"]
        self.folder = self.service.folder
        self.keys = self.folder / "keys"

    def shell(self, *command: str | Path, text: str = "") -> str:
        return run(self.service, *command, text=text)

    def siglane(self, *arguments: str | Path, text: str = "") -> str:
        return self.shell("siglane", *arguments, text=text)

    def refusal(self, code: int, *arguments: str | Path, text: str = "") -> str:
        done = attempt(self.service, "siglane", *arguments, text=text)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stderr

    def keygen(self, name: str, *flags: str) -> str:
        """Gives the SKI."""
        return self.siglane("keygen", f"keys/{name}.pem", *flags).split()[-1]

    def rotate(self, name: str, *flags: str) -> str:
        """Gives the first SKI that it names. A running server applies it."""
        output = self.siglane("rotate", "--keys=keys", name, *flags)
        if self.service.process:
            self.assertTrue(self.service.reload(), self.service.log())
        return output.splitlines()[0].split()[-1]

    def certify(self, key: str | Path, certificate: str | Path) -> None:
        request = ["openssl", "req", "-x509", "-subj", "/CN=k"]
        self.shell(*request, "-key", key, "-out", certificate)

    def loaded(self, *flags: str) -> list[tuple[str, str]]:
        """Each version's SKI, and what else a new server says of it."""
        check = ["serve", "--check", "--keys=keys", "--nonces=hedged", "--workers=1"]
        done = attempt(self.service, "siglane", *check, "--listen=unix:check", *flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        return re.findall(r'info: key ".*", SKI (\w+)(?:, )?(.*)', done.stderr)

    def files(self) -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in self.keys.iterdir()}
