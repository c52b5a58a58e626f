"""Runs programs and servers in a folder that goes when the test ends."""

import http.client
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable, Sequence
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SIGLANE_BUILD", SOURCE / "build"))
PATIENCE = 120

Command = Sequence[str | Path]

# Nothing of the caller's, so that only the files under test say what happens.
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}


def attempt(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd="/",
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=10 * PATIENCE,
    )


def run(*command: str | Path) -> str:
    """The output of a command that must succeed."""
    done = attempt(*command)
    if done.returncode != 0:
        raise AssertionError(
            f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout


def as_user(user: int, *groups: int) -> list[str]:
    """A prefix that takes a command from root to a user with these groups."""
    return [
        "setpriv",
        f"--reuid={user}",
        f"--regid={groups[0]}",
        "--groups=" + ",".join(map(str, groups)),
        "--no-new-privs",
    ]


def http_status(host: str, port: int, path: str) -> int:
    connection = http.client.HTTPConnection(host, port, timeout=PATIENCE)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()


class Server:
    def __init__(self, command: Command, folder: Path) -> None:
        self._log = folder / "server.log"
        self._output = folder / "server.out"
        with self._log.open("w") as log, self._output.open("w") as output:
            self.process = subprocess.Popen(
                command,
                cwd="/",
                env=ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
            )

    def log(self) -> str:
        return self._log.read_text()

    def output(self) -> str:
        return self._output.read_text()

    def warnings(self) -> list[str]:
        return re.findall(r'.*(?: warning: |"warning").*', self.log())

    def wait_for(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise AssertionError(f"waited in vain; the log is:\n{self.log()}")
            time.sleep(0.02)

    def port(self, host: str) -> int:
        """The port that it took on a loopback address."""
        pattern = re.compile(re.escape(host) + r":([1-9]\d*)")
        self.wait_for(lambda: pattern.search(self.log()))
        return int(pattern.findall(self.log())[0])

    def stop(self, patience: float = PATIENCE) -> int:
        self.process.terminate()
        return self.process.wait(patience)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Notifications:
    """Stands in for systemd's notification socket."""

    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        self.socket.setblocking(False)
        path.chmod(0o666)

    def brought(self, line: str) -> bool:
        """Reads the messages that have come, as far as one with this line."""
        try:
            while line not in self.socket.recv(4096).decode().splitlines():
                pass
        except BlockingIOError:
            return False
        return True


class DeployTest(unittest.TestCase):
    def setUp(self) -> None:
        # Not $TMPDIR, which may be too long for a socket's path.
        self.folder = Path(tempfile.mkdtemp(prefix="siglane.", dir="/tmp"))
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder)

    def start(self, command: Command) -> Server:
        server = Server(command, self.folder)
        self.addCleanup(server.kill)
        return server

    def assert_signs_and_verifies(
        self, siglane: Command, flags: Command, root: Path = Path("/")
    ) -> None:
        """With the key "main", and OpenSSL's word too. `siglane` sees `root` as /."""
        work = Path(tempfile.mkdtemp(prefix="siglane.", dir=root / "tmp"))
        self.addCleanup(shutil.rmtree, work, ignore_errors=True)
        work.chmod(0o777)
        route, public = work / "route", work / "public.pem"
        seen = "/" / route.relative_to(root)
        route.write_text("192.0.2.0/24 from AS64496")
        route.chmod(0o644)
        run(*siglane, "sign", *flags, "--key", "main", seen)
        public.write_text(run(*siglane, "keys", *flags, "main", "--pem"))
        check = ["-sha256", "-verify", str(public), "-signature", f"{route}.sig"]
        run("openssl", "dgst", *check, route)
        verify = [*siglane, "verify", *flags, "--key", "main", seen]
        run(*verify)
        route.write_text("192.0.2.0/24 from AS64511")
        self.assertEqual(attempt(*verify).returncode, 1)
