"""The package's life under apt, in a copy of a minimal Debian. Needs root."""

import os
import signal
from pathlib import Path

from .harness import BUILD, DeployTest, Server, attempt, run
from .unit import Service, Unit


class Lifecycle(DeployTest):
    def setUp(self) -> None:
        super().setUp()
        self.root = self.folder / "root"
        run("cp", "-a", os.environ["SIGLANE_MINIMAL_ROOT"], self.root)
        # Each command gets a /proc, which goes when it ends.
        proc = f"--mount-proc={self.root}/proc"
        self.inside = ["unshare", proc, "chroot", str(self.root)]
        self.config = self.root / "etc/siglane/siglane.toml"
        (package,) = BUILD.glob("siglane_*.deb")
        run("cp", package, self.root / "tmp/first.deb")
        self.apt("update")

    def apt(self, *arguments: str) -> None:
        quiet = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-y"]
        options = ["--no-install-recommends", "-oDPkg::Options::=--force-confdef"]
        run(*self.inside, *quiet, *options, *arguments)

    def as_user(self, name: str, group: str, more: str) -> list[str]:
        ids = [f"--reuid={name}", f"--regid={group}", f"--groups={more}"]
        return [*self.inside, "setpriv", *ids, "--no-new-privs"]

    def make_next_version(self) -> None:
        """Its configuration differs too, which is when dpkg might replace ours."""
        tree = self.folder / "next"
        run("dpkg-deb", "--raw-extract", self.root / "tmp/first.deb", tree)
        run("sed", "-i", "/^Version:/s/$/+1/", tree / "DEBIAN/control")
        run("sed", "-i", "1i# Newer.", tree / "etc/siglane/siglane.toml")
        run("dpkg-deb", "-Znone", "--build", tree, self.root / "tmp/next.deb")

    def start_service(self) -> Service:
        unit = Unit((self.root / "usr/lib/systemd/system/siglane.service").read_text())
        user = unit["User"], unit["Group"], unit["SupplementaryGroups"]
        runtime = Path("/run", unit["RuntimeDirectory"])
        run(*self.inside, "install", "-d", "-o", user[0], "-g", user[1], runtime)
        return Service(self, unit, self.as_user(*user), self.root)

    def assert_serves(self) -> None:
        service = self.start_service()
        member = [*self.as_user("nobody", "nogroup", "siglane-clients"), "siglane"]
        flags = ["--server", "unix:/run/siglane/siglane.sock"]
        self.assert_signs_and_verifies(member, flags, self.root)
        stranger = [*self.as_user("nobody", "nogroup", "users"), "siglane"]
        self.assertEqual(attempt(*stranger, "keys", *flags).returncode, 3)
        self.assertEqual(service.reload(), "")
        service.stop()
        self.assertEqual(service.server.warnings(), [])

    def boot(self) -> tuple[Server, list[str]]:
        """Runs the root's systemd, with no network but its own loopback."""
        nspawn = ["systemd-nspawn", "--boot", "--private-network", "--register=no"]
        nspawn.append("--system-call-filter=@memlock")  # It forbids mlock by default.
        machine = self.start([*nspawn, "--keep-unit", "-D", str(self.root)])

        def find_init() -> str:
            parent = str(machine.process.pid)
            return attempt("pgrep", "-xP", parent, "systemd").stdout.strip()

        machine.wait_for(find_init)
        self.addCleanup(machine.process.wait)
        self.addCleanup(os.kill, int(find_init()), signal.SIGKILL)
        return machine, ["nsenter", "--all", "--target", find_init()]

    def test_under_systemd_it_waits_for_its_address_and_serves(self) -> None:
        self.apt("install", "/tmp/first.deb", "systemd-sysv", "iproute2")
        owner = self.as_user("siglane", "siglane", "siglane")
        run(*owner, "siglane", "keygen", "/etc/siglane/keys/main.pem")
        late = "/^metrics-listen/s/127.0.0.1/192.0.2.1/"
        run("sed", "-i", "-e", "s/^#keys/keys/", "-e", late, self.config)
        run(*self.inside, "systemctl", "enable", "siglane")
        machine, inside = self.boot()

        def show(name: str) -> str:
            asked = ["systemctl", "show", "--value", "-p", name, "siglane"]
            return attempt(*inside, *asked).stdout.strip()

        # By default, systemd gives up after five starts.
        machine.wait_for(lambda: int(show("NRestarts") or 0) > 7)
        run(*inside, "ip", "address", "add", "192.0.2.1/32", "dev", "lo")
        machine.wait_for(lambda: show("ActiveState") == "active")

        client = [*inside, "env", "SIGLANE_SERVER=unix:/run/siglane/siglane.sock"]
        run(*client, "siglane", "sign", "/etc/hostname")
        run(*inside, "systemctl", "reload", "siglane")
        run(*inside, "rm", "/run/siglane/siglane.sock")
        verify = [*client, "siglane", "verify", "--key", "main", "/etc/hostname"]
        machine.wait_for(lambda: attempt(*verify).returncode == 0)
        run(*inside, "systemctl", "stop", "siglane")
        self.assertEqual(show("Result"), "success")

    def test_install_upgrade_remove_and_purge(self) -> None:
        self.apt("install", "/tmp/first.deb")
        for name in run(*self.inside, "dpkg", "--listfiles", "siglane").split():
            if name.endswith(".so"):
                self.assertNotIn("not found", run(*self.inside, "ldd", name))
        self.assertIn("libsiglane.so", run(*self.inside, "ldconfig", "--print-cache"))
        self.start_service().stop()  # As it comes, without keys.

        owner = self.as_user("siglane", "siglane", "siglane")
        run(*owner, "siglane", "keygen", "/etc/siglane/keys/main.pem")
        run("sed", "-i", "s/^#keys/keys/", self.config)
        key = self.root / "etc/siglane/keys/main.pem"
        kept = key.read_text(), self.config.read_text()
        self.assert_serves()

        self.make_next_version()
        for step in (
            ["install", "/tmp/next.deb"],
            ["remove", "siglane"],
            ["install", "/tmp/next.deb"],
        ):
            self.apt(*step)
            self.assertEqual((key.read_text(), self.config.read_text()), kept, step)
        self.assert_serves()

        self.apt("purge", "siglane")
        self.assertEqual(key.read_text(), kept[0])
        self.assertFalse((self.root / "usr/bin/siglane").exists())
