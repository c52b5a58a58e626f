"""The comparison of Gura and others: a TLS server with ECC against RSA.

Several nginx servers take turns at full TLS 1.2 handshakes over loopback. They
all agree on keys by X25519, and differ only in the key that signs. An ECC key is
used once from a file, and once through the provider, when the time of the Siglane
server counts too.
"""

import argparse
import os
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from loadtest.page.nginx import OPENSSL_CONF, SIGNED, free_port, positive
from loadtest.page.server import logged, serve
from loadtest.processes import MeasurementError, cpu_seconds, wait_until

# The paper's two pairs of key sizes, and today's.
PAIRS = [(1024, "sect163r2"), (2048, "sect193r1"), (3072, "prime256v1")]
HANDSHAKES_A_TURN = 50

# TLS 1.3 has no binary curves. In 1.2, both sides must list the key's curve. The
# client's list is in client.cnf, which OPENSSL_CONF must name.
GROUPS = ":".join(["X25519", *(curve for _, curve in PAIRS)])
CIPHERS = "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:@SECLEVEL=0"

NGINX_CONF = """
daemon off; master_process off; pid {name}.pid; error_log stderr;
events {{}}
http {{
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_protocols TLSv1.2;
    ssl_ciphers {ciphers};
    ssl_ecdh_curve {groups};
    ssl_certificate {certificate};
    ssl_certificate_key {key};
    return 200 "$ssl_curve";
  }}
}}
"""


@dataclass
class Site:
    name: str
    port: int
    pids: list[int]  # Of all that work on its handshakes.
    client: ssl.SSLContext
    seconds: float = 0

    def connect(self) -> ssl.SSLSocket:
        plain = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.client.wrap_socket(plain)

    def check_group(self) -> None:
        with self.connect() as secure:
            secure.sendall(b"GET / HTTP/1.0\r\n\r\n")
            group = secure.makefile().read().splitlines()[-1]
        if group != "X25519":
            raise MeasurementError(f"{self.name} agreed on a key by {group}")

    def take_turn(self) -> None:
        self.seconds -= cpu_seconds(*self.pids)
        for _ in range(HANDSHAKES_A_TURN):
            # nginx answers a close_notify by closing the socket.
            with self.connect() as secure, suppress(ssl.SSLEOFError):
                secure.unwrap()
        self.seconds += cpu_seconds(*self.pids)


class Comparison:
    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options = options
        self.stack = stack
        self.siglane = str(options.build.resolve() / "bin/siglane")
        # With no pool, each nonce is made while its handshake is being timed.
        self.service = stack.enter_context(
            serve(self.siglane, workers=1, binary_curves=True, nonces="hedged")
        )
        self.folder = self.service.folder
        module = options.build.resolve() / "lib/ossl-modules/siglane.so"
        (self.folder / "openssl.cnf").write_text(
            OPENSSL_CONF.format(module=module, server=self.service.address)
        )

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command, cwd=self.folder, text=True, capture_output=True, check=False
        )
        if done.returncode != 0:
            raise MeasurementError(f"{' '.join(command)}: {done.stderr}")
        return done.stdout

    def certify(self, key: str, algorithm: str, option: str) -> None:
        self.run(
            *f"openssl req -x509 -subj /CN=localhost -noenc -newkey {algorithm}".split(),
            *f"-pkeyopt {option} -keyout {key}.pem -out {key}.crt".split(),
        )

    def hand_over(self, key: str) -> None:
        """Gives the server the key, and writes its stub."""
        os.link(self.folder / f"{key}.pem", self.folder / f"keys/{key}.pem")
        os.kill(self.service.pid, signal.SIGHUP)
        keys = [self.siglane, "keys", f"--server={self.service.address}"]
        wait_until(lambda: key in self.run(*keys), "the server to load a key")
        (self.folder / f"{key}.stub").write_text(self.run(*keys, "--stub", key))

    def start(self, name: str, key: str, remote: bool = False) -> Site:
        port = free_port()
        stem = f"nginx-{port}"
        conf = self.folder / f"{stem}.conf"
        conf.write_text(
            NGINX_CONF.format(
                name=stem,
                port=port,
                ciphers=CIPHERS,
                groups=GROUPS,
                certificate=f"{key}.crt",
                key=f"{key}.stub" if remote else f"{key}.pem",
            )
        )
        openssl_conf = str(self.folder / "openssl.cnf") if remote else os.devnull
        nginx = self.stack.enter_context(
            logged(
                [self.options.nginx, "-e", "stderr", f"-c{conf}", f"-p{self.folder}"],
                self.folder / f"{stem}.log",
                env={"OPENSSL_CONF": openssl_conf},
            )
        )

        def listens() -> bool:
            if nginx.poll() is not None:
                raise MeasurementError(f"nginx stopped, with {name}")
            return (self.folder / f"{stem}.pid").exists()

        wait_until(listens, "nginx")
        # The client checks each handshake's signature, and takes no other key.
        client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        client.check_hostname = False
        client.set_ciphers(CIPHERS)
        client.load_verify_locations(self.folder / f"{key}.crt")
        site = Site(name, port, [nginx.pid] + [self.service.pid] * remote, client)
        site.check_group()
        return site

    def compare(self, bits: int, curve: str) -> None:
        self.certify(f"rsa{bits}", "rsa", f"rsa_keygen_bits:{bits}")
        self.certify(curve, "ec", f"ec_paramgen_curve:{curve}")
        self.hand_over(curve)
        sites = [
            self.start(f"{curve}, through Siglane", curve, remote=True),
            self.start(f"{curve}, local", curve),
            self.start(f"RSA-{bits}, local", f"rsa{bits}"),
        ]
        signed = self.service.metric(SIGNED)
        for _ in range(self.options.rounds):
            for site in sites:
                site.take_turn()
        count = self.options.rounds * HANDSHAKES_A_TURN
        if self.service.metric(SIGNED) - signed != count:
            raise MeasurementError("the server did not sign once a handshake")
        print(f"Gura and others: a TLS handshake of nginx, {curve} against RSA")
        for site in sites:
            each, ratio = site.seconds / count * 1e6, site.seconds / sites[0].seconds
            print(f"  {site.name:34} {each:8.2f} us {ratio:8.2f}x", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="handshakes", description=__doc__)
    add = parser.add_argument
    add("--rounds", type=positive, default=100, help="turns for each server (100)")
    add("--build", type=Path, default="build", help="a finished build to use")
    add("--nginx", default="build/packages/usr/sbin/nginx", help="its program")
    options = parser.parse_args()
    try:
        with ExitStack() as stack:
            comparison = Comparison(options, stack)
            for bits, curve in PAIRS:
                comparison.compare(bits, curve)
    except (MeasurementError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"benchmark-papers: {error}")


if __name__ == "__main__":
    main()
