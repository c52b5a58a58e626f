"""Linux under QEMU's software emulation, with a shell on its serial port."""

import json
import lzma
import re
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Any

from deploy.harness import PATIENCE, SOURCE, run

from .spending import wait_until

QEMU = SOURCE / "build/qemu"
KERNEL = SOURCE / "build/backports-kernel"
VMCLOCK_DRIVER = "/ptp_vmclock.ko"

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ip link set lo up
stty raw -echo
echo "status 0"
while read -r line; do
  eval "$line" </dev/null 2>/errors
  status=$?
  [ $status = 0 ] || cat /errors
  echo "status $status"
done
"""


def make_initramfs(target: Path, program: Path, folder: Path) -> None:
    """Holds BusyBox, and `program` and `folder` at the paths that they have here."""
    root = target.with_suffix(".root")

    def inside(path: str | Path) -> Path:
        copy = root / Path(path).relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        return copy

    shutil.copytree(folder, inside(folder))
    for name in "dev", "proc", "sys":
        (root / name).mkdir()
    run("objcopy", "--strip-all", program, inside(program))
    for library in re.findall(r"(/\S+) \(0x", run("ldd", program)):
        shutil.copy(library, inside(library))
    shutil.copy(QEMU / "usr/bin/busybox", inside("/bin/busybox"))
    (driver,) = KERNEL.glob("**/ptp_vmclock.ko.xz")
    inside(VMCLOCK_DRIVER).write_bytes(lzma.decompress(driver.read_bytes()))
    inside("/init").write_text(INIT)
    inside("/init").chmod(0o755)
    run("env", "-C", root, "sh", "-c", f"find . | cpio --quiet -o -H newc >{target}")


class Lines:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(2 * PATIENCE)
        self._connection = connection
        self.received = connection.makefile()

    def send(self, line: str) -> None:
        self._connection.sendall(f"{line}\n".encode())

    def close(self) -> None:
        self.received.close()
        self._connection.close()


class Guest:
    """Boots, or goes on from a snapshot. It has a vmclock, and no VM generation id."""

    def __init__(self, initramfs: Path, cpu: str, snapshot: Path | None = None) -> None:
        (kernel,) = KERNEL.glob("**/vmlinuz*")
        serial, their_serial = socket.socketpair()
        monitor, their_monitor = socket.socketpair()
        command = [str(QEMU / "run"), "usr/bin/qemu-system-x86_64"]
        command += ["-L", f"{QEMU}/usr/share/qemu", "-L", f"{QEMU}/usr/share/seabios"]
        command += ["-nodefaults", "-display", "none", "-no-reboot", "-accel", "tcg"]
        command += ["-cpu", cpu, "-m", "512", "-device", "vmclock"]
        command += ["-kernel", str(kernel), "-initrd", str(initramfs)]
        command += ["-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off"]
        for name, end in ("serial", their_serial), ("qmp", their_monitor):
            command += ["-chardev", f"socket,id={name},fd={end.fileno()}"]
            command += [f"-{name}", f"chardev:{name}"]
        if snapshot:
            command += ["-incoming", f"file:{snapshot}"]
        with their_serial, their_monitor:
            ends = [their_serial.fileno(), their_monitor.fileno()]
            self._process = subprocess.Popen(command, pass_fds=ends)
            self._serial = Lines(serial)
            self._monitor = Lines(monitor)

    def await_running(self, booted: bool) -> None:
        self._ask("qmp_capabilities")
        wait_until(lambda: self._ask("query-status")["running"])
        if booted:
            self._read_output()

    def _ask(self, command: str, **arguments: str) -> Any:
        request = json.dumps({"execute": command, "arguments": arguments})
        self._monitor.send(request)
        for reply in map(json.loads, self._monitor.received):
            if "error" in reply:
                raise AssertionError(f"{command}: {reply}")
            if "return" in reply:
                return reply["return"]
        raise AssertionError("QEMU has ended")

    def _read_output(self) -> str:
        output = ""
        for line in self._serial.received:
            if line == "status 0\n":
                return output
            output += line
            if line.startswith("status "):
                break
        raise AssertionError(f"the guest failed:\n{output}")

    def shell(self, line: str) -> str:
        self._serial.send(line)
        return self._read_output()

    def save(self, snapshot: Path) -> None:
        """The guest then runs on."""
        self._ask("migrate", uri=f"file:{snapshot}")
        wait_until(lambda: self._ask("query-status")["status"] == "postmigrate")
        self._ask("cont")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._serial.close()
        self._monitor.close()
