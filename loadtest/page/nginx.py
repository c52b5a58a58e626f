"""Full TLS handshakes of nginx, with a local key and through the provider.

Two nginx servers of one worker each take turns. They differ only in the key and
in whether the provider is loaded. They share one CPU with the service, and the
clients run on the others. The provider's side is charged with all the CPU time
that the service uses during the run, that of its nonce fillers included.
"""

import argparse
import json
import multiprocessing
import os
import socket
import ssl
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from loadtest.processes import MeasurementError, cpu_seconds, wait_until

from .server import logged, serve

VERSIONS = {"1.3": ssl.TLSVersion.TLSv1_3, "1.2": ssl.TLSVersion.TLSv1_2}
SIGNED = 'siglane_items_total{method="SignBatch",result="ok"}'
# The pool is refilled in blocks of this many nonces.
POOL_BLOCK = 256

NGINX_CONF = """
{user} daemon off; worker_processes 1; pid {name}.pid; error_log stderr;
events {{}}
http {{
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_certificate web.crt;
    ssl_certificate_key {key};
    return 200 "$ssl_protocol $ssl_curve";
  }}
}}
"""

OPENSSL_CONF = """
openssl_conf = start
[start]
providers = providers
[providers]
default = builtin
siglane = siglane
[builtin]
activate = 1
[siglane]
activate = 1
module = {module}
server = {server}
timeout-ms = 30000
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def client_context(version: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # The handshake's signature is still checked against the certificate.
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.minimum_version = context.maximum_version = VERSIONS[version]
    return context


def check_negotiation(port: int, version: str) -> None:
    """A slower group than X25519 would hide the cost of signing."""
    with (
        socket.create_connection(("127.0.0.1", port), timeout=60) as plain,
        client_context(version).wrap_socket(plain) as secure,
    ):
        secure.sendall(b"GET / HTTP/1.0\r\n\r\n")
        agreed = secure.makefile().read().splitlines()[-1]
    if agreed != f"TLSv{version} X25519":
        raise MeasurementError(f"the handshake used {agreed}")


def shake_hands(port: int, version: str, count: int) -> None:
    """Each handshake is a full one, and ends when the server has closed."""
    context = client_context(version)
    for _ in range(count):
        with socket.create_connection(("127.0.0.1", port), timeout=60) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with context.wrap_socket(plain) as secure:
                if secure.session_reused:
                    raise MeasurementError("a session was resumed")
                # nginx answers a close_notify by closing the socket.
                with suppress(ssl.SSLEOFError):
                    secure.unwrap()


@dataclass
class Nginx:
    port: int
    pids: list[int]
    # The seconds that each of its turns took.
    cpu: list[float] = field(default_factory=list)
    wall: list[float] = field(default_factory=list)


class Bench:
    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options = options
        self.stack = stack
        # The system's openssl.cnf may prefer other groups or ciphers. The clients
        # are spawned, since this process has already read it.
        os.environ["OPENSSL_CONF"] = os.devnull
        # A child starts on the CPUs that this process has then.
        allowed = os.sched_getaffinity(0)
        shared = allowed if options.unpinned else {min(allowed)}
        os.sched_setaffinity(0, shared)
        siglane = str(options.build.resolve() / "bin/siglane")
        flags = {"cpus": "none"} if options.unpinned else {}
        self.service = stack.enter_context(serve(siglane, workers=1, **flags))
        self.folder = self.service.folder
        self.write_files(siglane)
        self.local = self.start_nginx("local", "keys/key.pem", os.devnull)
        self.remote = self.start_nginx(
            "provider", "web.stub", str(self.folder / "openssl.cnf")
        )
        os.sched_setaffinity(0, allowed - shared or allowed)
        self.clients = stack.enter_context(
            multiprocessing.get_context("spawn").Pool(options.clients)
        )

    def run(self, *command: str) -> str:
        return subprocess.check_output(command, cwd=self.folder, text=True)

    def write_files(self, siglane: str) -> None:
        module = self.options.build.resolve() / "lib/ossl-modules/siglane.so"
        server = self.service.address
        certificate = "openssl req -x509 -key keys/key.pem -subj /CN=localhost"
        for name, text in {
            "web.crt": self.run(*certificate.split()),
            "web.stub": self.run(siglane, "keys", "--stub", f"--server={server}"),
            "openssl.cnf": OPENSSL_CONF.format(module=module, server=server),
        }.items():
            (self.folder / name).write_text(text)

    def wait_for_full_pool(self) -> None:
        metric = self.service.metric
        full = metric("siglane_nonce_pool_capacity") - POOL_BLOCK
        wait_until(lambda: metric("siglane_nonce_pool_depth") >= full, "a full pool")

    def start_nginx(self, name: str, key: str, openssl_conf: str) -> Nginx:
        port = free_port()
        user = "user root;" if os.geteuid() == 0 else ""
        conf = self.folder / f"{name}.conf"
        conf.write_text(NGINX_CONF.format(user=user, name=name, port=port, key=key))
        command = [str(self.options.nginx), "-e", "stderr", "-c", str(conf)]
        command += ["-p", str(self.folder)]
        log = self.folder / f"{name}.log"
        master = self.stack.enter_context(
            logged(command, log, env={"OPENSSL_CONF": openssl_conf})
        ).pid
        workers = Path(f"/proc/{master}/task/{master}/children")
        wait_until(workers.read_text, "nginx's worker")
        return Nginx(port, [master, *map(int, workers.read_text().split())])

    def turn(self, nginx: Nginx, version: str, each: int) -> None:
        cpu, wall = cpu_seconds(*nginx.pids), time.monotonic()
        self.clients.starmap(
            shake_hands, [(nginx.port, version, each)] * self.options.clients, 1
        )
        nginx.wall.append(time.monotonic() - wall)
        nginx.cpu.append(cpu_seconds(*nginx.pids) - cpu)

    def measure(self, version: str) -> dict[str, float]:
        each = max(1, self.options.handshakes // self.options.clients)
        count = each * self.options.clients * self.options.turns
        sides = [self.local, self.remote]
        local, remote = sides
        for nginx in sides:
            self.clients.apply(check_negotiation, (nginx.port, version))
            self.turn(nginx, version, min(each, 50))
            nginx.cpu, nginx.wall = [], []
        self.wait_for_full_pool()
        signed = self.service.metric(SIGNED)

        service = -cpu_seconds(self.service.pid)
        for _ in range(self.options.turns):
            for nginx in sides:
                self.turn(nginx, version, each)
            sides.reverse()
        self.wait_for_full_pool()
        service += cpu_seconds(self.service.pid)
        if self.service.metric(SIGNED) - signed != count:
            raise MeasurementError("the service did not sign once a handshake")

        share = service / self.options.turns
        ratios = [a / (b + share) for a, b in zip(local.cpu, remote.cpu)]
        return {
            "local_per_cpu_second": count / sum(local.cpu),
            "provider_per_cpu_second": count / (sum(remote.cpu) + service),
            "ratio": sum(local.cpu) / (sum(remote.cpu) + service),
            "ratio_deviation": statistics.pstdev(ratios),
            "local_per_second": count / sum(local.wall),
            "provider_per_second": count / sum(remote.wall),
            "local_nginx_us": sum(local.cpu) / count * 1e6,
            "provider_nginx_us": sum(remote.cpu) / count * 1e6,
            "service_us": service / count * 1e6,
        }


def report(version: str, figures: dict[str, float]) -> str:
    return (
        "TLS {version}     per CPU second   per second   CPU per handshake\n"
        "  local key {local_per_cpu_second:14,.0f} {local_per_second:12,.0f}"
        "   {local_nginx_us:.0f} us\n"
        "  provider  {provider_per_cpu_second:14,.0f} {provider_per_second:12,.0f}"
        "   {provider_nginx_us:.0f} us in nginx, {service_us:.0f} us in the service\n"
        "  {ratio:.1%} of the local rate per CPU second (turns deviate by"
        " {ratio_deviation:.1%})"
    ).format(version=version, **figures)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmark-nginx", description=__doc__)
    add = parser.add_argument
    add("--turns", type=positive, default=10, help="for each side (10)")
    add("--handshakes", type=positive, default=1000, help="in a turn (1000)")
    add("--clients", type=positive, default=4, help="processes that connect (4)")
    add("--tls", choices=VERSIONS, help="only this version")
    add("--unpinned", action="store_true", help="let everything use every CPU")
    add("--json", action="store_true", help="write JSON Lines")
    add("--build", type=Path, default="build", help="a finished build to use")
    add("--nginx", type=Path, default="build/packages/usr/sbin/nginx", help="binary")
    options = parser.parse_args()

    try:
        with ExitStack() as stack:
            bench = Bench(options, stack)
            for version in [options.tls] if options.tls else VERSIONS:
                figures = bench.measure(version)
                line = json.dumps({"tls": version, **figures})
                print(line if options.json else report(version, figures), flush=True)
    except (MeasurementError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"benchmark-nginx: {error}")


if __name__ == "__main__":
    main()
