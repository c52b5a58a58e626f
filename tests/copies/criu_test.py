"""The real server, dumped and restored by the real CRIU.

It must be the first process of a PID namespace of its own, where a copy finds its
process ids free: see scripts/checks/checkpoint. There are only Unix sockets, since
this CRIU cannot dump others on a recent kernel.
"""

import os
import re
import shutil
import signal
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from deploy.harness import PATIENCE, SOURCE, DeployTest, attempt, run

from .spending import (
    NOTHING,
    SIGLANE,
    Spent,
    members,
    prepare,
    repeats,
    spend,
    stocked,
    trips,
    wait_until,
)

CRIU = [str(SOURCE / "build/criu/run"), "usr/sbin/criu"]
# Capabilities that a tracer lacks would protect any process from it.
UNPRIVILEGED = "setpriv --bounding-set=-all --inh-caps=-all"
# CRIU wants each open file to have the size that it had.
GROWING_FILES = "server.log", "server.out"


def setUpModule() -> None:
    if os.getpid() != 1:
        raise RuntimeError("run this through scripts/checks/checkpoint")


class Checkpoint(DeployTest):
    def serve(self, mode: str = "pool", child: str = "") -> None:
        """`child` is a line of shell that runs, and is dumped, with the server."""
        prepare(self.folder)
        self.address = f"unix:{self.folder}/socket"
        script = (
            f"cd {self.folder}; {child}\n"
            f"exec {UNPRIVILEGED} {SIGLANE} serve --keys keys"
            f" --listen {self.address} --metrics-listen unix:{self.folder}/metrics"
            f" --nonces {mode} --nonce-pool-size 16384"
            " --workers 1 --cpus none --key-cache-mib 1"
        )
        self.server = self.start(["setsid", "sh", "-c", script])
        self.pid = self.server.process.pid
        self.addCleanup(self.end)
        self.server.wait_for(lambda: "serving on" in self.server.log())
        # Ephemeral keys are pooled from the first call that asks for them.
        self.first = self.spend("first")
        if mode == "pool":
            self.await_stock()

    def metrics(self) -> str:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE)
            connection.connect(f"{self.folder}/metrics")
            connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            with connection.makefile() as page:
                return page.read()

    def await_stock(self) -> None:
        wait_until(lambda: stocked(self.metrics()))

    def spend(self, label: str) -> Spent:
        return spend(
            lambda line: run("sh", "-c", line), self.folder, self.address, label
        )

    def criu(self, action: str, image: Path, *flags: str) -> bool:
        """False if an id is taken: a thread can hold its own after it is reaped."""
        common = ["--file-locks", f"--images-dir={image}", "--log-file=log"]
        done = attempt(*CRIU, action, *common, *flags)
        log = (image / "log").read_text()
        if re.search(r"create a thread: -17|Can't fork for \d+: File exists", log):
            self.end()
            return False
        self.assertEqual(done.returncode, 0, log)
        return True

    def await_hang_ups(self) -> None:
        """CRIU cannot dump one half of a connection."""
        table = Path("/proc/net/unix")
        wait_until(
            lambda: not re.search(rf" 03 +\d+ {self.folder}/", table.read_text())
        )

    def dump(self, *flags: str) -> Path:
        image = Path(tempfile.mkdtemp(dir=self.folder))
        self.criu("dump", image, f"--tree={self.pid}", *flags)
        for name in GROWING_FILES:
            shutil.copyfile(self.folder / name, image / name)
        return image

    def dump_idle(self, *flags: str) -> Path:
        self.await_hang_ups()
        return self.dump(*flags)

    def end(self) -> None:
        """Every copy has the original's ids, and falls to this process to reap."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.server.process.wait()
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-self.pid, 0)

    def restore(self, image: Path) -> None:
        self.end()
        for name in GROWING_FILES:
            shutil.copyfile(image / name, self.folder / name)
        wait_until(lambda: self.criu("restore", image, "--restore-detached"))

    def spend_in_copy(self, image: Path, label: str) -> Spent:
        self.restore(image)
        return self.spend(label)

    def assert_two_copies_share_nothing(self, image: Path, *others: Spent) -> None:
        copies = [self.spend_in_copy(image, label) for label in ("one", "two")]
        self.assertEqual(repeats(self.first, *others, *copies), NOTHING)

    def test_two_copies_share_nothing_and_pool_again(self) -> None:
        self.serve()
        self.assertIn("nonce guard checkpoint: active", self.server.log())
        image = self.dump_idle()
        copies = []
        for label in "one", "two":
            copies.append(self.spend_in_copy(image, label))
            self.await_stock()
            copies.append(self.spend(f"{label}, refilled"))
        self.assertEqual(repeats(self.first, *copies), NOTHING)
        self.assertEqual(trips(self.metrics(), "checkpoint"), 1)

    def test_a_copy_shares_nothing_with_an_original_that_ran_on(self) -> None:
        self.serve()
        image = self.dump_idle("--leave-running")
        original = self.spend("original")
        self.assertEqual(trips(self.metrics(), "checkpoint"), 0)
        self.assert_two_copies_share_nothing(image, original)

    def test_copies_of_a_copy_share_nothing(self) -> None:
        self.serve()
        self.restore(self.dump_idle())
        # Its sockets' files are new. It looks at them twice a second.
        time.sleep(1.5)
        self.assertIn("\nsiglane_sockets_lost 0\n", self.metrics())
        # One image from before the copy has noticed what it is, and one from after.
        unaware = self.dump_idle("--leave-running")
        copy = self.spend("copy")
        self.await_stock()
        aware = self.dump_idle()
        others = [self.spend_in_copy(unaware, label) for label in ("three", "four")]
        self.assert_two_copies_share_nothing(aware, copy, *others)
        self.assertEqual(trips(self.metrics(), "checkpoint"), 2)

    def test_copies_made_in_mid_call_never_use_a_nonce_on_two_messages(self) -> None:
        trigger, message = self.folder / "go", self.folder / "message"
        os.mkfifo(trigger)
        self.serve(
            child='{ : <go; while read -r line <message; do echo "$line"; done'
            f" | {SIGLANE} sign --server unix:{self.folder}/socket"
            " --encoding raw --jsonl -; } &"
        )
        self.await_hang_ups()
        message.write_text('{"message": "old"}\n')
        trigger.write_text("")
        wait_until(self.server.output)
        image = self.dump()
        enough = self.server.output().count("\n") + 8192

        signatures = set()
        for label in "one", "two":
            message.write_text(f'{{"message": "{label}"}}\n')
            self.restore(image)
            wait_until(lambda: self.server.output().count("\n") > enough)
            self.end()
            lines = self.server.output().rpartition("\n")[0]
            self.assertIn(f'"{label}"', lines)
            signatures |= set(members(lines, "signature"))
        # An answer that was already on its way is the same in both.
        self.assertEqual(len({raw[:32] for raw in signatures}), len(signatures))

    def test_copies_without_a_pool_draw_their_own_randomness(self) -> None:
        self.serve("hedged")
        image = self.dump_idle()
        copies = [self.spend_in_copy(image, "the same") for _ in range(2)]
        self.assertEqual(repeats(*copies), NOTHING)

    def protected_kib(self) -> dict[str, int]:
        """The memory that is locked, left out of dumps, and wiped by fork."""
        sizes = {"lo": 0, "dd": 0, "wf": 0}
        smaps = Path(f"/proc/{self.pid}/smaps").read_text()
        pattern = r"^Size: +(\d+).*?^VmFlags:(.*?)$"
        for size, flags in re.findall(pattern, smaps, re.MULTILINE | re.DOTALL):
            # The C library has droppable pages of its own.
            if "wr" in flags.split() and "nr" not in flags.split():
                for flag in sizes.keys() & flags.split():
                    sizes[flag] += int(size)
        return sizes

    def test_a_copy_protects_its_memory_as_the_original_did(self) -> None:
        self.serve()
        before = self.protected_kib()
        self.assertGreater(min(before.values()), 0)
        self.restore(self.dump_idle())

        process = Path(f"/proc/{self.pid}")
        self.assertRegex((process / "limits").read_text(), "Max core file size +0 +0 ")
        # Only one who may trace a process can read this link.
        peek = f"readlink /proc/$$/cwd && ! readlink {process}/cwd"
        run(*UNPRIVILEGED.split(), "sh", "-c", peek)
        # Only the wiping by fork waits until the copy has noticed what it is.
        self.assertEqual(self.protected_kib() | {"wf": before["wf"]}, before)
        self.spend("copy")
        self.assertEqual(self.protected_kib(), before)
