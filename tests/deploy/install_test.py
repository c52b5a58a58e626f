"""The package, unpacked into a folder, and `cmake --install`. Neither touches the machine."""

import grp
import gzip
import os
import re
import shutil
import unittest
from pathlib import Path

from . import manual_test
from .harness import BUILD, SOURCE, Command, DeployTest, as_user, attempt, run
from .manual_test import CMAKE, assert_manual_is_whole
from .unit import Service, Unit

UNIT = "lib/systemd/system/siglane.service"

# Root has ids that Debian always has stand in for those that the package makes.
ROOT = os.geteuid() == 0
SERVER, CLIENT, CLIENTS = (
    (1, 65534, 100) if ROOT else (os.getuid(),) * 2 + (os.getgid(),)
)


def load_tests(
    loader: unittest.TestLoader, tests: unittest.TestSuite, _: str | None
) -> unittest.TestSuite:
    """The manual is installed too, so its own tests run with these."""
    tests.addTests(loader.loadTestsFromModule(manual_test))
    return tests


class InstalledTest(DeployTest):
    def configure(self, config: Path, siglane: Path) -> Command:
        """Does what the package and its operator would; gives the way to the user."""
        runtime, keys = self.folder / "run", config.parent / "keys"
        for folder in runtime, keys:
            folder.mkdir()
            os.chown(folder, SERVER, -1)
        config.write_text(
            config.read_text()
            .replace("/run/siglane", str(runtime))
            .replace("siglane-clients", grp.getgrgid(CLIENTS).gr_name)
            .replace("#keys =", "keys =")
        )
        enter = as_user(SERVER, SERVER, CLIENTS) if ROOT else []
        run(*enter, siglane, "keygen", keys / "main.pem")
        return enter

    def pkcs11_module(self, prefix: Path) -> Path:
        text = (prefix / "share/p11-kit/modules/siglane.module").read_text()
        (path,) = re.findall(r"^module: (/.*/libsiglane-pkcs11\.so)$", text, re.M)
        return Path(path)

    def assert_serves(self, unit: Unit, config: Path, siglane: Path) -> None:
        enter = self.configure(config, siglane)
        service = Service(self, unit, enter)
        flags = ["--server", f"unix:{self.folder}/run/siglane.sock"]
        member = [*(as_user(CLIENT, CLIENTS) if ROOT else []), str(siglane)]
        self.assert_signs_and_verifies(member, flags)
        if ROOT:
            stranger = attempt(*as_user(CLIENT, CLIENT), siglane, "keys", *flags)
            self.assertEqual(stranger.returncode, 3, stranger.stderr)

        second = config.parent / "keys/second.pem"
        second.write_text("not a key")
        self.assertIn("second.pem", service.reload())
        second.unlink()
        run(*enter, siglane, "keygen", second)
        self.assertEqual(service.reload(), "")
        self.assertIn("second", run(*member, "keys", *flags))
        # Not as the server's user, who must still be able to read the files.
        run(siglane, "rotate", "--keys", second.parent, "second")
        self.assertEqual(service.reload(), "")
        self.assertIn("retired", run(*member, "keys", *flags))

        service.stop()
        self.assertEqual(service.server.warnings(), [])


class CmakeInstall(InstalledTest):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = self.folder / "prefix"
        self.config = self.prefix / "etc/siglane/siglane.toml"
        self.install()

    def install(self) -> None:
        run(CMAKE, "--install", BUILD, "--prefix", self.prefix)

    def test_serves_signs_and_verifies(self) -> None:
        unit = Unit((self.prefix / UNIT).read_text())
        self.assert_serves(unit, self.config, self.prefix / "bin/siglane")

    def test_the_manual_is_whole(self) -> None:
        assert_manual_is_whole(self, self.prefix / "share/doc/siglane")

    def test_p11_kit_is_told_where_the_module_is(self) -> None:
        self.assertTrue(self.pkcs11_module(self.prefix).is_file())

    def test_installing_again_keeps_the_configuration(self) -> None:
        self.config.write_text("workers = 1\n")
        self.install()
        self.assertEqual(self.config.read_text(), "workers = 1\n")
        manifest = (BUILD / "install_manifest.txt").read_text().splitlines()
        self.assertNotIn(str(self.config), manifest)

    @unittest.skipUnless(shutil.which("systemd-analyze"), "needs systemd-analyze")
    def test_systemd_finds_the_unit_sound_and_hardened(self) -> None:
        unit = self.prefix / UNIT
        verified = attempt("systemd-analyze", "verify", "--man=no", unit)
        self.assertEqual((verified.returncode, verified.stderr), (0, ""))
        run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)

    @unittest.skipUnless(shutil.which("systemd-analyze"), "needs systemd-analyze")
    def test_the_unit_allows_every_system_call_that_the_server_makes(self) -> None:
        if attempt("strace", "true").returncode != 0:
            self.skipTest("strace cannot trace here")
        unit, siglane = (
            Unit((self.prefix / UNIT).read_text()),
            self.prefix / "bin/siglane",
        )
        enter = self.configure(self.config, siglane)
        settings = self.config.read_text()
        self.assertIn('\nnonces = "auto"\n', settings)
        self.config.write_text(settings.replace('= "auto"', '= "pool"'))
        trace = self.folder / "trace"
        # -D leaves the server as the process that was started.
        service = Service(self, unit, ["strace", "-Dfo", trace, *enter])
        flags = ["--server", f"unix:{self.folder}/run/siglane.sock"]
        self.assert_signs_and_verifies([siglane], flags)
        service.stop()

        traced = trace.read_text().partition(f'execve("{siglane}"')[2]
        made = set(re.findall(r"^\d+ +(\w+)\(", traced, re.MULTILINE))
        self.assertLessEqual({"sched_setaffinity", "sched_setscheduler", "mlock"}, made)
        self.assertEqual(made - unit.system_calls(), set())
        families = set(re.findall(r"socket\((AF_\w+)", traced))
        self.assertEqual(families - set(unit["RestrictAddressFamilies"].split()), set())


class Package(InstalledTest):
    def setUp(self) -> None:
        super().setUp()
        (self.package,) = BUILD.glob("siglane_*.deb")
        self.root = self.folder / "root"
        run("dpkg-deb", "--raw-extract", self.package, self.root)
        self.siglane = self.root / "usr/bin/siglane"
        self.config = self.root / "etc/siglane/siglane.toml"

    def test_serves_signs_and_verifies(self) -> None:
        text = (self.root / "usr" / UNIT).read_text()
        moved = re.sub(r"(?<=[= ])/(usr|etc)/", rf"{self.root}/\1/", text)
        self.assert_serves(Unit(moved), self.config, self.siglane)

    def test_holds_what_the_manual_says(self) -> None:
        protos = (SOURCE / "proto").glob("siglane/**/*.proto")
        for pattern in [
            *(f"share/siglane/{proto.relative_to(SOURCE)}" for proto in protos),
            "share/siglane/grafana/siglane.json",
            "share/siglane/prometheus/alerts.yaml",
            "share/doc/siglane/deployment.md",
            "include/siglane/siglane.h",
            "lib/**/libsiglane.so",
            "lib/**/pkgconfig/siglane.pc",
            "lib/**/siglane/libSRxBGPSecOpenSSL.so",
        ]:
            self.assertTrue(any((self.root / "usr").glob(pattern)), pattern)
        modules = run("openssl", "info", "-modulesdir").strip()
        self.assertTrue(Path(f"{self.root}{modules}/siglane.so").is_file())
        module = self.pkcs11_module(self.root / "usr")
        self.assertTrue(Path(f"{self.root}{module}").is_file())

    def test_the_manual_is_whole(self) -> None:
        assert_manual_is_whole(self, self.root / "usr/share/doc/siglane")

    def test_owns_the_configuration_as_a_conffile_and_no_keys(self) -> None:
        owned = [
            path for path in (self.root / "etc").rglob("*") if path.name != "siglane"
        ]
        conffiles = (self.root / "DEBIAN/conffiles").read_text().split()
        self.assertEqual(owned, [Path(f"{self.root}{name}") for name in conffiles])

    def test_no_binary_looks_into_the_checkout(self) -> None:
        for binary in self.siglane, *self.root.rglob("*.so"):
            self.assertNotIn(str(BUILD), run("readelf", "--dynamic", binary))

    def test_every_setting_of_the_example_is_one_that_the_server_knows(self) -> None:
        names = re.findall(r"^#?([a-z-]+) =", self.config.read_text(), re.MULTILINE)
        flags = re.findall(r"--([a-z-]+)", run(self.siglane, "serve", "--help"))
        self.assertIn("policy", names)
        self.assertEqual(set(names) - set(flags), set())

    def test_the_man_page_has_every_word_of_every_help(self) -> None:
        page = self.root / "usr/share/man/man1/siglane.1.gz"
        lint = attempt("mandoc", "-Tlint", "-Wwarning", page).stdout.splitlines()
        # A date would make each day's build differ.
        self.assertEqual([line for line in lint if "missing date" not in line], [])
        source = gzip.decompress(page.read_bytes()).decode()
        sections = dict(
            re.findall(r"\.SS siglane (.*)\n((?:(?!\.S[HS] ).*\n)*)", source)
        )
        self.assertLessEqual({"serve", "bgpsec explain"}, set(sections))
        for command, section in sections.items():
            text = (
                re.sub(r"\\f.|\\&", "", section)
                .replace(r"\-", "-")
                .replace(r"\e", "\\")
            )
            help_text = run(self.siglane, *command.split(), "--help")
            shown = re.sub(
                r"  -h,--help .*|Usage:|\n(Options|Positionals|Subcommands):",
                "",
                help_text,
            )
            missing = set(shown.split()) - set(text.split()) - {str(self.siglane)}
            self.assertEqual(missing, set(), command)
