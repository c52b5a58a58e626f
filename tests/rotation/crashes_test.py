"""`siglane rotate` is killed, or refused, at each call that changes the folder."""

import collections
import os
import re
import shutil
import subprocess

from loadtest.network.programs import SIGLANE

from .harness import FolderTest, Load, attempt, json_lines

# A kill comes before its call. With SIGLANE_EVERY_CALL it comes at every one
# after the lock, which takes minutes.
KILLED = re.compile(
    "" if "SIGLANE_EVERY_CALL" in os.environ else r"(write|rename|unlink).* = \d+$"
)
FAILED = re.compile(r"(write\([3-9]|fch|fsync|rename|unlink).* = \d+$")
ROTATE = [SIGLANE, "rotate", "--keys=keys", "k"]


class CrashesTest(FolderTest):
    def setUp(self) -> None:
        super().setUp()
        if attempt(self.service, "strace", "true").returncode != 0:
            self.skipTest("strace cannot trace here")
        self.oldest = self.keygen("k")
        self.certify("keys/k.pem", "keys/k.crt")
        self.rotate("k")
        self.certify("keys/k.pem", "keys/k.crt")

    def restore(self) -> None:
        shutil.rmtree(self.keys)
        shutil.copytree(self.folder / "saved", self.keys)

    def faults(self, command: list[str]) -> list[str]:
        """Runs it once, and gives strace's words for each way to stop it."""
        self.shell("strace", "-o", "trace", *command)
        lines = (self.folder / "trace").read_text().splitlines()
        counts = collections.Counter[str]()
        kills, errors, changes = [], [], ""
        for line in lines[:-2]:
            name = line.partition("(")[0]
            counts[name] += 1
            if counts["flock"] and KILLED.match(line):
                kills.append(f"{name}:signal=KILL:when={counts[name]}")
            if counts["flock"] and FAILED.match(line):
                errors.append(f"{name}:error=EIO:when={counts[name]}")
                changes += name + " "
        # No kill shows what a loss of power would: that each change is synced.
        self.assertRegex(changes, "rename|unlink")
        self.assertNotRegex(changes, r"(rename|unlink|fchmod)\w* (?!fsync)")
        return kills + errors[:: 5 if KILLED.pattern else 1]

    def stop_everywhere(self, *flags: str) -> None:
        command = [str(word) for word in (*ROTATE, *flags)]
        shutil.copytree(self.keys, self.folder / "saved")
        before = self.loaded()
        known = {ski for ski, _ in before}

        def outline() -> list[tuple[str, str]]:
            return [(ski if ski in known else "new", how) for ski, how in self.loaded()]

        faults = self.faults(command)
        after = outline()
        self.assertNotEqual(before, after)
        names = len(self.files())
        seen = set()
        for fault in faults:
            self.restore()
            strace = ["strace", "-otrace", f"-einject={fault}"]
            done = attempt(self.service, *strace, *command)
            self.assertNotEqual(done.returncode, 0, fault)
            state = outline()
            seen.add(state == after)
            if state == after:
                continue
            # A version that is being dropped goes file by file.
            kept = after if "--drop" in flags else before
            self.assertEqual(state[: len(kept)], kept, fault)
            self.assertEqual(len(state), len(before), fault)
            self.shell(*command)
            self.assertEqual(outline(), after, fault)
            self.assertEqual(len(self.files()), names, fault)
        self.assertEqual(seen, {False, True})

    def stage_with_certificate(self) -> None:
        staged = f"keys/k.next-{self.rotate('k', '--stage')}"
        self.certify(staged, staged + ".crt")

    def test_rotating(self) -> None:
        self.stop_everywhere()

    def test_staging(self) -> None:
        self.stop_everywhere("--stage")

    def test_promoting(self) -> None:
        self.stage_with_certificate()
        self.stop_everywhere("--promote")

    def test_going_back(self) -> None:
        self.stop_everywhere("--promote", "--ski", self.oldest)

    def test_destroying_without_a_public_half(self) -> None:
        next(self.keys.glob("*.pub")).unlink()
        self.stop_everywhere("--destroy")

    def test_dropping(self) -> None:
        self.stop_everywhere("--drop")


class RacesTest(FolderTest):
    def test_rotations_at_once_and_reloads_between_lose_no_version(self) -> None:
        made = {self.keygen("k")}
        self.service.start()
        published = set(made)

        def reload() -> None:
            self.assertTrue(self.service.reload(), self.service.log())
            listed = json_lines(self.siglane("keys", "--json", "--all-versions"))
            self.assertLessEqual(published, {key["ski"] for key in listed})
            published.update(key["ski"] for key in listed)

        with Load(reload).running():
            for _ in range(4):
                running = [
                    subprocess.Popen(
                        ROTATE,
                        cwd=self.folder,
                        stdout=subprocess.PIPE,
                        stderr=subprocess.DEVNULL,
                        text=True,
                    )
                    for _ in range(4)
                ]
                for process in running:
                    made.add(process.communicate()[0].splitlines()[0].split()[-1])
        self.assertEqual(len(made), 17)
        self.assertEqual(published, made)
