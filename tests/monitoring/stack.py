"""A server with every feature on, under load, and a Prometheus that scrapes it.

Everything listens on loopback, and ends with the `with` block.
"""

import base64
import contextlib
import hashlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 40


def fetch(url: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE_SECONDS) as response:
        return str(response.read().decode())


@dataclass(frozen=True)
class Addresses:
    metrics: str
    gateway: str
    prometheus: str


class Programs:
    """Runs programs in a new folder. Prints their output if anything fails."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self.cleanup = cleanup
        # Not $TMPDIR, which may be too long for a socket's path.
        self.folder = Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        )
        self.log = cleanup.enter_context(open(self.folder / "log", "ab"))
        self.daemons: list[subprocess.Popen[bytes]] = []
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("SIGLANE_")
        }
        cleanup.push(self.print_log)

    def print_log(self, failure: object, *_: object) -> None:
        if failure:
            print((self.folder / "log").read_text(errors="replace"))

    def reserve_address(self) -> str:
        """A port that is bound, and so ours, and that a daemon can still take."""
        holder = self.cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{holder.getsockname()[1]}"

    def spawn(self, line: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            line.split(),
            cwd=self.folder,
            env=self.environment,
            stdout=self.log,
            stderr=self.log,
        )
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def run(self, line: str) -> None:
        if self.spawn(line).wait(PATIENCE_SECONDS) != 0:
            raise RuntimeError(f"failed: {line}")

    def start(self, line: str) -> None:
        self.daemons.append(self.spawn(line))

    def await_page(self, url: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                fetch(url)
                return
            if any(daemon.poll() is not None for daemon in self.daemons):
                break
            time.sleep(0.1)
        raise RuntimeError(f"no answer from {url}")


def write_server_files(programs: Programs) -> None:
    folder = programs.folder
    (folder / "keys").mkdir()
    programs.run("siglane keygen keys/router.pem")
    programs.run("siglane keygen keys/agreement.pem")
    programs.run("openssl pkey -in keys/router.pem -pubout -outform DER -out spki")
    programs.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
        " -subj /CN=test -keyout tls.key -out tls.crt"
    )
    spki = (folder / "spki").read_bytes()
    key = {
        "asn": 64496,
        "ski": hashlib.sha1(spki[-65:]).hexdigest(),
        "pubkey": base64.b64encode(spki).decode(),
    }
    slurm = {
        "slurmVersion": 1,
        "validationOutputFilters": {"prefixFilters": [], "bgpsecFilters": []},
        "locallyAddedAssertions": {"prefixAssertions": [], "bgpsecAssertions": []},
    }
    (folder / "rpki.json").write_text(json.dumps({"roas": [], "bgpsec_keys": [key]}))
    (folder / "slurm.json").write_text(json.dumps(slurm))
    (folder / "policy.toml").write_text(
        f'version = 1\n[[allow]]\nidentities = ["unix:{folder}/socket"]\n'
        'keys = ["*"]\nmethods = ["SignBatch", "SignPaths"]\n'
    )


def start_loaded_server(programs: Programs) -> str:
    """Gives its metrics address."""
    write_server_files(programs)
    cache, metrics = programs.reserve_address(), programs.reserve_address()
    calls = f"unix:{programs.folder}/socket"
    programs.start(
        f"stayrtr -bind {cache} -metrics.addr= -cache rpki.json -checktime=false"
    )
    programs.start(
        f"siglane serve --listen {calls} --listen 127.0.0.1:0"
        f" --metrics-listen {metrics} --workers 2 --cpus none"
        " --keys keys --agreement-key agreement --allow-unlocked-memory"
        " --nonce-pool-size 1024 --policy policy.toml --audit-log audit.log"
        " --tls-cert tls.crt --tls-key tls.key --tls-client-ca tls.crt"
        f" --rtr {cache} --router-keys rpki.json --slurm slurm.json"
    )
    programs.await_page(f"http://{metrics}/readyz")
    programs.start(
        f"siglane load --server {calls} --key router --sign-percent 30 --rate 50"
        f" --batch-size 16 --key-count 10 --duration {2 * PATIENCE_SECONDS}"
    )
    return metrics


def start_gateway(programs: Programs) -> str:
    """Gives its metrics address. Its session stays down, which takes minutes to alert."""
    places = (
        f'{name} = "{programs.reserve_address()}"\n'
        for name in ("peer", "outer", "router", "inner")
    )
    (programs.folder / "gateway.toml").write_text(
        'local-as = 64496\nkey = "router"\n[[session]]\npeer-as = 64497\n'
        + "".join(places)
    )
    metrics = programs.reserve_address()
    programs.start(
        f"siglane gateway --config gateway.toml --metrics-listen {metrics}"
        f" --server unix:{programs.folder}/socket"
    )
    programs.await_page(f"http://{metrics}/readyz")
    return metrics


def start_prometheus(programs: Programs, metrics: str, gateway: str) -> str:
    """With the shipped configuration, but for its target and its pace."""
    shutil.copy("deploy/prometheus/alerts.yaml", programs.folder)
    config = Path("deploy/prometheus/prometheus.yaml").read_text()
    for old, new in (("siglane:7444", metrics), (": 5s", ": 1s"), (": 15s", ": 1s")):
        if config.count(old) != 1:
            raise RuntimeError(f"prometheus.yaml should hold {old!r} once")
        config = config.replace(old, new)
    config += (
        f"  - job_name: siglane-gateway\n    static_configs: [targets: ['{gateway}']]\n"
    )
    (programs.folder / "prometheus.yaml").write_text(config)

    address = programs.reserve_address()
    programs.start(
        "prometheus --config.file=prometheus.yaml --storage.tsdb.path=data"
        f" --web.listen-address={address} --log.level=warn"
    )
    programs.await_page(f"http://{address}/-/ready")
    return address


@contextlib.contextmanager
def running() -> Iterator[Addresses]:
    with contextlib.ExitStack() as cleanup:
        programs = Programs(cleanup)
        metrics = start_loaded_server(programs)
        gateway = start_gateway(programs)
        yield Addresses(metrics, gateway, start_prometheus(programs, metrics, gateway))
        for daemon in programs.daemons:
            if daemon.poll() is not None:
                raise RuntimeError(f"ended early: {daemon.args!r}")
