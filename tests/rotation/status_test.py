"""`siglane status --json` and `--watch`."""

import fcntl
import json
import os
import pty
import struct
import subprocess
import termios

from loadtest.network.programs import SIGLANE

from .harness import FolderTest, Load, json_lines


class StatusTest(FolderTest):
    def setUp(self) -> None:
        super().setUp()
        self.keygen("k")
        self.service.start()
        self.status = ["status", f"--metrics=unix:{self.service.metrics}"]

    def sign(self) -> None:
        self.siglane("sign", "--jsonl=-", text='{"message": ""}')

    def test_json_has_the_figures_and_the_problems(self) -> None:
        self.sign()
        self.sign()
        report = json.loads(self.siglane(*self.status, "--json", "--interval=0.01"))
        wanted = {"ready": True, "problems": [], "workers": 1, "signing_keys": 1}
        self.assertEqual({name: report[name] for name in wanted}, wanted)
        self.assertEqual(report["nonce_pool"]["capacity"], 1024)
        signing = report["methods"]["SignBatch"]
        self.assertEqual((signing["calls"], signing["p99_seconds"]), (2, None))
        (self.keys / "bad.pem").touch()
        self.assertFalse(self.service.reload())
        self.refusal(1, *self.status, "--json", "--interval=0.01")

    def test_a_watch_counts_each_call_once_and_outlasts_the_server(self) -> None:
        flags = ["--watch", "--json", "--interval=0.05", "--count=2000"]
        with subprocess.Popen(
            [SIGLANE, *self.status, *flags], stdout=subprocess.PIPE, text=True
        ) as watch:
            self.addCleanup(watch.kill)
            assert watch.stdout is not None
            reports = map(json.loads, watch.stdout)
            next(reports)
            self.sign()
            self.sign()
            counted = 0.0
            for report in reports:
                signing = report["methods"].get("SignBatch", {"calls": 0})
                counted += (
                    signing.get("calls_per_second", 0) * report["interval_seconds"]
                )
                if signing["calls"] == 2:
                    break
            self.assertAlmostEqual(counted, 2)
            self.service.stop()
            away = next(report for report in reports if not report["ready"])
            self.assertIn("no status from", away["problems"][0])
            self.service.start()
            next(report for report in reports if report["ready"])
            watch.kill()
        twice = self.siglane(*self.status, *flags[:3], "--count=2")
        self.assertEqual(len(json_lines(twice)), 2)

    def draw(self, rows: int, columns: int, locale: str, wanted: str) -> list[str]:
        """The lines of the first frame that has `wanted`, under load."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        command = [SIGLANE, *self.status, "--watch", "--interval=0.05", "--count=2000"]
        environment = {"TERM": "xterm", "LC_ALL": locale}
        with (
            Load(self.sign).running(),
            subprocess.Popen(command, stdout=theirs, env=environment) as watch,
        ):
            os.close(theirs)
            output = b""
            while wanted.encode() not in output.rpartition(b"\x1b[J")[0]:
                output += os.read(ours, 65536)
            watch.kill()
        frames = output.split(b"\x1b[H")
        frame = next(frame for frame in frames if wanted.encode() in frame)
        return frame.decode().split("\x1b[K\r\n")[:-1]

    def test_a_terminal_gets_plots_that_fit_it(self) -> None:
        for rows, columns, locale, bar in (24, 80, "C.UTF-8", "█"), (9, 30, "C", "#"):
            lines = self.draw(rows, columns, locale, bar)
            self.assertEqual(len(lines), rows - 1)
            self.assertEqual(max(map(len, lines)), columns - 1)
            self.assertEqual("".join(lines).isascii(), locale == "C")
            self.assertRegex("\n".join(lines), f"(?m)^(Items|Calls)/s .*{bar}")
