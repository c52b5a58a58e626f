"""The manual's recipes, under load."""

import base64
import json
import os
import signal
import socket
import ssl
import subprocess
import time
from pathlib import Path

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from loadtest.network import wire
from loadtest.network.programs import SIGLANE
from loadtest.processes import wait_until
from gateway import signatures
from gateway.harness import LEFT, LOCAL, ORIGIN, RIGHT, GatewayTest, numbered

from .harness import FolderTest, Load, assert_no_call_failed, follow_recipe, json_lines


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class TokensTest(FolderTest):
    def issue(self) -> None:
        key = self.key
        head = base64url(json.dumps({"alg": "ES256", "kid": key["kid"]}).encode())
        claims = (json.dumps({"sub": str(n)}).encode() for n in range(32))
        texts = [f"{head}.{base64url(claim)}" for claim in claims]
        signed = self.siglane(
            *("sign", "--jsonl=-", "--encoding=raw", "--key=tokens"),
            f"--key-ski={key['ski']}",
            text="".join(json.dumps({"message": text}) + "\n" for text in texts),
        )
        tokens = [
            f"{line['message']}.{base64url(base64.b64decode(line['signature']))}"
            for line in json_lines(signed)
        ]
        self.assertEqual(len(tokens), len(texts))
        self.live.append(tokens[0])
        self.verify(tokens)

    def verify(self, tokens: list[str]) -> None:
        for token in tokens:
            key = self.cached[jwt.get_unverified_header(token)["kid"]]
            jwt.decode(token, key.key, algorithms=["ES256"])

    def fetch_set(self) -> None:
        self.cached = jwt.PyJWKSet.from_json((self.folder / "jwks.json").read_text())

    def read_key(self) -> None:
        self.key = json.loads(self.siglane("keys", "tokens", "--json"))

    def test_no_token_fails(self) -> None:
        self.keygen("tokens")
        self.service.start()
        self.shell("sh", "-c", "siglane keys tokens --jwks > jwks.json")
        self.live: list[str] = []
        self.fetch_set()
        self.read_key()

        def issuer_moves_on() -> None:
            self.read_key()
            load.await_rounds()

        def old_tokens_expire() -> None:
            self.shell("sh", "-c", "siglane keys tokens --jwks > jwks.json")
            self.fetch_set()
            self.verify(self.live.copy())

        with Load(self.issue).running() as load:
            follow_recipe(
                self.service,
                load,
                "Tokens",
                self.fetch_set,
                issuer_moves_on,
                old_tokens_expire,
            )
            self.fetch_set()
        self.assertEqual([key.key_id for key in self.cached.keys], [self.key["kid"]])
        self.assertRaises(KeyError, self.verify, self.live[:1])
        assert_no_call_failed(self, self.service)


class TlsTest(FolderTest):
    def issue_certificate(self, name: str) -> bytes:
        authority = ["-CA", "ca.crt", "-CAkey", "ca.key"]
        self.shell(
            "openssl", "x509", "-req", "-in", "web.csr", *authority, "-out", name
        )
        return ssl.PEM_cert_to_DER_cert((self.folder / name).read_text())

    def start_nginx(self) -> str:
        """Gives a shell function that stands for its command."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        module = Path(SIGLANE).parents[1] / "lib/ossl-modules/siglane.so"
        (self.folder / "openssl.cnf").write_text(
            "openssl_conf = start\n[start]\nproviders = providers\n"
            "[providers]\ndefault = builtin\nsiglane = siglane\n"
            "[builtin]\nactivate = 1\n[siglane]\nactivate = 1\ntimeout-ms = 60000\n"
            f"module = {module}\nserver = {self.service.address}\n"
        )
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        (self.folder / "nginx.conf").write_text(
            ("user root;" if os.geteuid() == 0 else "")
            + "daemon off; worker_processes 2; pid nginx.pid;"
            + "error_log nginx.log notice; events {} http { access_log off;"
            + "".join(f"{kind}_temp_path temp;" for kind in kinds)
            + "server { ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate web.crt;"
            + f"ssl_certificate_key web.stub; listen 127.0.0.1:{self.port} ssl; }} }}"
        )
        command = ["env", f"OPENSSL_CONF={self.folder}/openssl.cnf"]
        command += [os.environ["SIGLANE_NGINX"], "-e", "nginx.log"]
        command += ["-p", str(self.folder), "-c", "nginx.conf"]
        nginx = self.enterContext(subprocess.Popen(command, cwd=self.folder))
        self.addCleanup(nginx.send_signal, signal.SIGTERM)
        wait_until(lambda: "start worker process" in self.log(), "nginx")
        return f'nginx() {{ {" ".join(command)} "$@"; }}; '

    def log(self) -> str:
        file = self.folder / "nginx.log"
        return file.read_text() if file.exists() else ""

    def shake_hands(self) -> None:
        for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
            context = ssl.create_default_context(cafile=self.folder / "ca.crt")
            context.maximum_version = version
            with (
                socket.create_connection(("127.0.0.1", self.port), 60) as plain,
                context.wrap_socket(plain, server_hostname="www.example.net") as tls,
            ):
                self.seen.append(tls.getpeercert(binary_form=True))

    def test_no_handshake_fails(self) -> None:
        if "SIGLANE_NGINX" not in os.environ:
            self.skipTest("SIGLANE_NGINX does not name an nginx binary")
        self.keygen("web")
        self.siglane("keygen", "ca.key")
        self.certify("ca.key", "ca.crt")
        request = ["openssl", "req", "-new", "-subj", "/CN=www.example.net"]
        self.shell(*request, "-key", "keys/web.pem", "-out", "web.csr")
        certificates = [self.issue_certificate("web.crt")]
        self.service.start()
        (self.folder / "web.stub").write_text(self.siglane("keys", "web", "--stub"))
        prelude = self.start_nginx()
        self.seen: list[bytes | None] = []

        def old_workers_go() -> None:
            wait_until(lambda: self.log().count("exited with code 0") == 2, "nginx")

        with Load(self.shake_hands).running() as load:
            follow_recipe(
                self.service,
                load,
                "TLS",
                lambda: certificates.append(self.issue_certificate("new.crt")),
                old_workers_go,
                prelude=prelude,
            )
        self.assertEqual([self.seen[0], self.seen[-1]], certificates)
        self.assertNotRegex(self.log(), r"\[(error|crit|alert|emerg)\]")
        self.assertEqual(os.listdir(self.keys), ["web.pem"])
        assert_no_call_failed(self, self.service)


class BgpsecTest(GatewayTest):
    """The neighbour on the right judges each route by the keys published then."""

    def verify(self, prefix: str) -> None:
        hops = self.held[prefix]
        self.published[hops[0].ski].verify(
            hops[0].signature,
            signatures.hashed(prefix, hops, RIGHT),
            ec.ECDSA(hashes.SHA256()),
        )

    def publish(self, spki: bytes) -> bytes:
        key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), spki[-65:])
        ski = bytes(x509.SubjectKeyIdentifier.from_public_key(key).digest)
        self.published[ski] = key
        return ski

    def certify_request(self) -> None:
        pem = (self.network.folder / "router.csr").read_bytes()
        request = x509.load_pem_x509_csr(pem)
        self.assertTrue(request.is_signature_valid)
        self.assertEqual(request.subject.rfc4514_string(), f"CN=ROUTER-{LOCAL:08X}")
        self.publish(
            request.public_key().public_bytes(
                serialization.Encoding.DER,
                serialization.PublicFormat.SubjectPublicKeyInfo,
            )
        )
        listed = {bytes.fromhex(key["ski"]) for key in self.service.own_keys()}
        self.assertEqual(listed, self.published.keys())

    def test_no_route_fails(self) -> None:
        folder = self.network.folder
        (folder / f"keys/as{LOCAL}.pem").rename(folder / "keys/router.pem")
        self.service.stop()
        self.service.command.remove(f"--bind-key=as{LOCAL}={LOCAL}")
        self.service.command.append(f"--bind-key=router={LOCAL}")
        self.service.start()
        self.local.settings["key"] = "router"
        self.published: dict[bytes, ec.EllipticCurvePublicKey] = {}
        old = self.publish(base64.b64decode(self.service.own_keys()[0]["pubkey"]))
        self.held: dict[str, list[signatures.Hop]] = {}
        left, right = self.connect(self.left), self.connect(self.right)

        def announce(prefixes: list[str]) -> None:
            """Returns once all have come out, with any that were signed again."""
            left.neighbour.send(*map(self.route, prefixes))
            for _ in prefixes:
                left.router.take_update()
            right.router.send(wire.unsigned(prefixes, LOCAL, LEFT, ORIGIN))
            awaited = set(prefixes)
            while awaited:
                update = right.neighbour.take_update()
                (prefix,) = update.announced
                self.held[prefix] = signatures.decode(update.attributes[wire.BGPSEC])
                self.verify(prefix)
                awaited.discard(prefix)
            time.sleep(0.02)

        def revoke_when_signed_again() -> None:
            def all_are_new() -> bool:
                load.await_rounds(1)
                return all(hops[0].ski != old for hops in list(self.held.values()))

            wait_until(all_are_new, "the routes to be signed again")
            del self.published[old]

        unused = iter(numbered(65536))
        announce([next(unused) for _ in range(200)])
        with Load(lambda: announce([next(unused) for _ in range(8)])).running() as load:
            follow_recipe(
                self.service,
                load,
                "BGPsec",
                self.certify_request,
                revoke_when_signed_again,
            )
        for prefix in self.held:
            self.verify(prefix)
        self.assertEqual(len(self.service.own_keys()), 1)
        self.assertEqual(self.local.sent("no_service"), 0)
        assert_no_call_failed(self, self.service)
