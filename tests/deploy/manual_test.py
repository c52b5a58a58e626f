"""The manual's links and the generator of its performance page. They need no build."""

import copy
import importlib
import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from .harness import SOURCE, run
from .links import dead_links

CMAKE = shutil.which("cmake") or "cmake"

sys.path.append(str(SOURCE))
results = importlib.import_module("loadtest.page.results")
tables = importlib.import_module("loadtest.page.tables")


def assert_manual_is_whole(test: unittest.TestCase, folder: Path) -> None:
    """`folder` is where the manual was installed."""
    test.assertEqual(list(dead_links(folder, folder.rglob("*.md"))), [])
    for page in SOURCE.glob("docs/*.md"):
        test.assertTrue((folder / page.name).is_file(), page.name)
    for name in "cpp/CMakeLists.txt", "go/go.sum", "python/requirements.txt":
        test.assertTrue((folder / "examples" / name).is_file(), name)
    for language in "go", "python":
        test.assertTrue(os.access(folder / f"examples/{language}/generate", os.X_OK))


class Links(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_none_is_dead_in_the_tree(self) -> None:
        patterns = "README.md", "docs/*.md", "examples/*.md", "crypto/**/*.md"
        pages = [page for pattern in patterns for page in SOURCE.glob(pattern)]
        self.assertIn(SOURCE / "docs/deployment.md", pages)
        self.assertEqual(list(dead_links(SOURCE, pages)), [])

    def test_none_is_dead_once_installed(self) -> None:
        run(
            CMAKE,
            f"-Dsource={SOURCE}",
            f"-Dbuild={self.folder}",
            f"-DCMAKE_INSTALL_PREFIX={self.folder}",
            "-Ddoc_dir=doc",
            "-P",
            SOURCE / "cmake/install_docs.cmake",
        )
        assert_manual_is_whole(self, self.folder / "doc")

    def test_planted_ones_are_found(self) -> None:
        root = self.folder / "root"
        root.mkdir()
        (self.folder / "outside.md").touch()
        (root / "b.md").write_text("# A key's `id`\n# Two\n# Two\n```\n# Code\n```\n")
        sound = ["b.md", "b.md#a-keys-id", "b.md#two-1", "#top", "https://example.net"]
        dead = ["c.md", "b.md#gone", "b.md#code", "#two", "../outside.md"]
        page = root / "a.md"
        page.write_text("# Top\n" + " ".join(f"[`x`]({to})" for to in sound + dead))
        self.assertEqual(list(dead_links(root, [page])), [f"a.md: {to}" for to in dead])


class PerformancePage(unittest.TestCase):
    MACHINE = {"cpu": "New CPU", "cpus": 4, "back_ends": ["portable"]}
    FLOOD = {"flood": {"batch_us": 1234.0, "p99_us": 56.0}}
    FOOTPRINT = {"footprint": {"start_seconds": 0.5, "idle_percent": 0.1}}

    def setUp(self) -> None:
        self.page = (SOURCE / "docs/performance.md").read_text(encoding="utf-8")
        self.sets = results.read(SOURCE / "docs/performance/results.json")

    def test_shows_the_recorded_figures(self) -> None:
        self.assertEqual(tables.fill_in(self.page, self.sets), self.page)

    def test_a_run_leaves_other_cpus_alone(self) -> None:
        before = copy.deepcopy(self.sets)
        sets = results.with_run(self.sets, self.MACHINE, self.FLOOD)
        self.assertEqual(sets, before | {"New CPU": self.MACHINE | self.FLOOD})
        page = tables.fill_in(self.page, sets)
        self.assertLessEqual(set(self.page.splitlines()), set(page.splitlines()))
        self.assertEqual(page.count("**New CPU**"), 1)
        self.assertIn("1.23 ms", page.partition("**New CPU**")[2])

    def test_a_run_replaces_only_the_sections_that_it_measured(self) -> None:
        sets = {"New CPU": self.MACHINE | self.FOOTPRINT | {"flood": {}}}
        self.assertEqual(
            results.with_run(sets, self.MACHINE, self.FLOOD),
            {"New CPU": self.MACHINE | self.FOOTPRINT | self.FLOOD},
        )

    def test_another_number_of_cpus_starts_that_set_afresh(self) -> None:
        sets = {"New CPU": self.MACHINE | self.FOOTPRINT}
        larger = self.MACHINE | {"cpus": 8}
        self.assertEqual(
            results.with_run(sets, larger, self.FLOOD), {"New CPU": larger | self.FLOOD}
        )
        self.assertEqual(results.with_run(sets, larger, {}), sets)

    def test_each_cpu_has_plots_of_its_own(self) -> None:
        sets = {cpu: self.MACHINE | {"cpu": cpu, "latency": {}} for cpu in ("A", "B/2")}
        page = tables.fill_in(self.page, sets)
        self.assertIn("(performance/latency-a.svg)", page)
        self.assertIn("(performance/latency-b-2.svg)", page)
        self.assertIn("Not measured yet", page)
