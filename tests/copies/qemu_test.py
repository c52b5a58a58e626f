"""The real server in a real snapshot of a virtual machine, loaded twice."""

from pathlib import Path

from deploy.harness import DeployTest

from .guest import VMCLOCK_DRIVER, Guest, make_initramfs
from .spending import (
    COUNT,
    NOTHING,
    SIGLANE,
    Spent,
    prepare,
    repeats,
    spend,
    stocked,
    trips,
    wait_until,
)

# With RDRAND, and without the flag that tells of a hypervisor.
CPU = "qemu64,+rdrand,-hypervisor"


class GuestServer:
    def __init__(self, guest: Guest, folder: Path, mode: str, port: int) -> None:
        self._folder = folder
        self._port = port
        self._address = f"unix:{folder}/{port}"
        log = f"{folder}/{port}.log"
        guest.shell(
            f"{SIGLANE} serve --keys {folder}/keys --listen {self._address}"
            f" --metrics-listen 127.0.0.1:{port} --nonces {mode}"
            f" --nonce-pool-size 2048 --key-cache-mib 1 >{log} 2>&1 &"
        )
        guest.shell(
            f"until grep -q 'serving on' {log}; do kill -0 $! || break; sleep 1; done"
        )
        self.log = guest.shell(f"cat {log}")
        # Ephemeral keys are pooled from the first call that asks for them.
        self.spend(guest, "first")

    def spend(self, guest: Guest, label: str) -> Spent:
        return spend(guest.shell, self._folder, self._address, label)

    def metrics(self, guest: Guest) -> str:
        return guest.shell(
            f"wget -qO- http://127.0.0.1:{self._port}/metrics | grep -E 'depth|trips'"
        )


class Snapshot(DeployTest):
    def guest(self, snapshot: Path | None = None) -> Guest:
        guest = Guest(self.folder / "initramfs", CPU, snapshot)
        self.addCleanup(guest.close)
        guest.await_running(booted=snapshot is None)
        return guest

    def test_only_a_pool_without_its_guard_repeats(self) -> None:
        files = self.folder / "files"
        files.mkdir()
        prepare(files)
        make_initramfs(self.folder / "initramfs", SIGLANE, files)
        guest = self.guest()

        # Those that start before the driver is loaded never see the device.
        unguarded = GuestServer(guest, files, "pool", 9001)
        self.assertIn("warning: not every guard is active", unguarded.log)
        hedged = GuestServer(guest, files, "auto", 9002)
        self.assertIn("chose hedged: the firmware lists a hypervisor's", hedged.log)
        guest.shell(f"insmod {VMCLOCK_DRIVER}")
        guarded = GuestServer(guest, files, "auto", 9003)
        self.assertIn("chose pool: every guard is active", guarded.log)
        self.assertIn("vm: active, QEMU's disruption marker", guarded.log)
        wait_until(lambda: all(stocked(s.metrics(guest)) for s in (unguarded, guarded)))

        snapshot = self.folder / "snapshot"
        guest.save(snapshot)
        spent: dict[GuestServer, list[Spent]] = {guarded: [], hedged: [], unguarded: []}
        for label in "original", "one", "two":
            restored = label != "original"
            machine = self.guest(snapshot) if restored else guest
            for server, copies in spent.items():
                copies.append(server.spend(machine, label))
            self.assertEqual(trips(guarded.metrics(machine), "vm"), int(restored))
            machine.close()

        self.assertEqual(repeats(*spent[guarded]), NOTHING)
        self.assertEqual(repeats(*spent[hedged]), NOTHING)
        # This shows that the copies are true ones, and that a repeat would be seen.
        self.assertEqual(repeats(*spent[unguarded][1:]), dict.fromkeys(NOTHING, COUNT))
