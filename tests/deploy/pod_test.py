"""Runs the real server as the chart's pod: its arguments, volumes, user and probes.

Paths move into a temporary folder, and addresses to loopback. Nothing else changes.
"""

import json
import os
import re
import shutil
import socket
from pathlib import Path
from typing import Any

from .chart import Manifests, container_of, pod_of, render, values
from .harness import BUILD, DeployTest, Server, as_user, attempt, http_status, run

# A loopback address for each of the pod's ports tells them apart in the log.
HOSTS = {
    "0.0.0.0": {"grpc": "127.0.0.1", "metrics": "127.0.0.2"},
    "[::]": {"grpc": "[::1]", "metrics": "[::ffff:127.0.0.2]"},
}
# The lowest lock limit that container runtimes are known to leave a pod.
LOCK_LIMIT = 64 << 10
SERVICE_NAME = "siglane-fleet.default.svc"
ROOT = os.geteuid() == 0


class Pod(DeployTest):
    def setUp(self) -> None:
        super().setUp()
        # The pod's user may be unable to reach the checkout.
        self.siglane = Path(shutil.copy(BUILD / "bin/siglane", self.folder))
        self.made = self.folder / "made"
        self.made.mkdir()
        self.issue("ca")
        self.issue("routers-ca")
        self.issue("server", "ca", SERVICE_NAME)
        run(
            self.siglane,
            "keygen",
            self.made / "main",
            "--public-key",
            self.made / "public",
        )
        (self.made / "passphrase").write_text("correct horse")
        (self.made / "router-keys").write_text('{"roas": [], "bgpsec_keys": []}')
        # What an operator would have in the cluster: each entry's file in `made`.
        self.objects = {
            "siglane-tls": {
                "tls.crt": "server.crt",
                "tls.key": "server.key",
                "ca.crt": "ca.crt",
            },
            "routers-ca": {"ca.crt": "routers-ca.crt"},
            "siglane-keys": {"main.pem": "main"},
            "siglane-encrypted-keys": {
                "main.pem": "encrypted",
                "exchange.pem": "exchange",
            },
            "siglane-passphrase": {"passphrase": "passphrase"},
            "router-keys": {"keys.json": "router-keys"},
        }

    def issue(self, name: str, issuer: str = "", dns: str = "") -> None:
        stem, by = self.made / name, self.made / issuer
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc"
        flags = [
            "-subj",
            f"/CN={name}",
            "-keyout",
            f"{stem}.key",
            "-out",
            f"{stem}.crt",
        ]
        if issuer:
            flags += ["-CA", f"{by}.crt", "-CAkey", f"{by}.key"]
            flags += ["-addext", "basicConstraints=CA:FALSE"]
            flags += ["-addext", f"subjectAltName=DNS:{dns}"]
        run(*command.split(), *flags)

    def entries(self, volume: Any, manifests: Manifests) -> dict[str, str]:
        source = volume.get("secret") or volume["configMap"]
        name = source.get("secretName") or source["name"]
        if name in self.objects:
            files = self.objects[name].items()
            data = {key: (self.made / file).read_text() for key, file in files}
        else:
            self.assertEqual(name, manifests["ConfigMap"]["metadata"]["name"])
            data = manifests["ConfigMap"]["data"]
        if "items" in source:
            return {item["path"]: data[item["key"]] for item in source["items"]}
        return data

    def mount(self, manifests: Manifests) -> None:
        """Lays the volumes out as the kubelet does, with its links, owners and modes."""
        pod = pod_of(manifests)
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container_of(manifests)["volumeMounts"]:
            volume = volumes[mount["name"]]
            folder = Path(f"{self.folder}{mount['mountPath']}")
            folder.mkdir(parents=True)
            if "emptyDir" in volume:
                folder.chmod(0o1777)
                continue
            (folder / "..2000_01_01").mkdir()
            (folder / "..data").symlink_to("..2000_01_01")
            mode = (volume.get("secret") or volume["configMap"]).get(
                "defaultMode", 0o644
            )
            for name, text in self.entries(volume, manifests).items():
                (folder / name).symlink_to(f"..data/{name}")
                (folder / name).write_text(text)
                (folder / name).chmod(mode | 0o440)
                if ROOT:
                    os.chown(folder / name, 0, pod["securityContext"]["fsGroup"])
        policy = self.folder / "etc/siglane/config/policy.toml"
        if policy.exists():
            policy.chmod(0o640)
            policy.write_text(self.moved(policy.read_text()))

    def moved(self, text: str) -> str:
        return re.sub(r"/(etc|run)/siglane", rf"{self.folder}\g<0>", text)

    def silent_cache(self) -> str:
        """The address of an RTR cache that never answers."""
        cache = socket.create_server(("127.0.0.3", 0))
        self.addCleanup(cache.close)
        return f"127.0.0.3:{cache.getsockname()[1]}"

    def start_pod(self, manifests: Manifests, wildcard: str = "0.0.0.0") -> Server:
        hosts = HOSTS[wildcard]
        self.mount(manifests)
        container, ids = container_of(manifests), pod_of(manifests)["securityContext"]
        arguments = []
        for argument in container["args"]:
            if argument.startswith("--rtr="):
                argument = f"--rtr={self.silent_cache()}"
            for port in container["ports"]:
                argument = argument.replace(
                    f"{wildcard}:{port['containerPort']}", f"{hosts[port['name']]}:0"
                )
            self.assertNotRegex(argument, r"0\.0\.0\.0|\[::\]")
            arguments.append(self.moved(argument))
        user = (
            as_user(ids["runAsUser"], ids["runAsGroup"], ids["fsGroup"]) if ROOT else []
        )
        server = self.start(
            ["prlimit", f"--memlock={LOCK_LIMIT}", *user, self.siglane, *arguments]
        )

        for name in "startupProbe", "readinessProbe", "livenessProbe":
            probe = container[name]["httpGet"]
            port = server.port(hosts[probe["port"]])
            host = hosts[probe["port"]].strip("[]")
            server.wait_for(lambda: http_status(host, port, probe["path"]) != 503)
            self.assertEqual(http_status(host, port, probe["path"]), 200, name)
        self.address = f"--server={hosts['grpc']}:{server.port(hosts['grpc'])}"
        return server

    def stop_pod(self, server: Server, manifests: Manifests) -> None:
        _, delay = container_of(manifests)["lifecycle"]["preStop"]["exec"]["command"]
        grace = pod_of(manifests)["terminationGracePeriodSeconds"] - int(delay)
        self.assertGreater(grace, 20, "the server's time for calls in flight")
        self.assertEqual(server.stop(grace), 0)

    def over_tls(self, issuer: str = "", dns: str = "") -> list[str]:
        flags = [
            self.address,
            f"--server-ca={self.made}/ca.crt",
            f"--server-name={SERVICE_NAME}",
        ]
        if issuer:
            stem = self.made / f"{issuer}.{dns}"
            self.issue(stem.name, issuer, dns)
            flags += [f"--client-cert={stem}.crt", f"--client-key={stem}.key"]
        return flags

    def verdict(self, flags: list[str]) -> int:
        """The exit code of verifying a good signature."""
        message, signature = self.made / "passphrase", self.made / "passphrase.sig"
        run(
            "openssl",
            "dgst",
            "-sha256",
            "-sign",
            self.made / "main",
            "-out",
            signature,
            message,
        )
        public = f"--public-key={self.made}/public"
        return attempt(self.siglane, "verify", *flags, public, message).returncode

    def test_by_default_it_verifies_for_clients_with_a_certificate(self) -> None:
        server = self.start_pod(render())
        self.assertEqual(self.verdict(self.over_tls("ca", "anyone.example.net")), 0)
        self.assertEqual(self.verdict(self.over_tls()), 3)
        self.assertEqual(self.verdict([self.address]), 3)
        self.stop_pod(server, render())

    def test_it_signs_over_mutual_tls_for_the_policys_client_alone(self) -> None:
        manifests = render(values("signing"))
        server = self.start_pod(manifests)
        self.assertEqual(
            [line for line in server.warnings() if "/etc/siglane" in line], []
        )
        self.assert_signs_and_verifies(
            [self.siglane], self.over_tls("ca", "router1.example.net")
        )
        other = self.over_tls("ca", "router2.example.net")
        self.assertEqual(self.verdict(other), 0)
        denied = attempt(
            self.siglane, "sign", *other, "--key=main", self.made / "public"
        )
        self.assertNotEqual(denied.returncode, 0)
        self.assertIn("dns:router2.example.net", denied.stderr)
        self.stop_pod(server, manifests)
        self.assertIn("hedged", server.log())
        for line in server.log().splitlines():
            json.loads(line)

    def test_it_signs_over_ipv6(self) -> None:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            self.skipTest("there is no IPv6 loopback address")
        manifests = render(values("signing"), "--set=ipFamilies={IPv6}")
        server = self.start_pod(manifests, "[::]")
        self.assert_signs_and_verifies(
            [self.siglane], self.over_tls("ca", "router1.example.net")
        )
        self.stop_pod(server, manifests)

    def test_it_signs_with_the_nonces_that_it_chooses(self) -> None:
        self.start_pod(render(values("mesh"), "--set=nonces=auto"))
        self.assert_signs_and_verifies([self.siglane], [self.address])

    def test_it_takes_up_a_renewed_certificate(self) -> None:
        server = self.start_pod(render())
        client = self.over_tls("ca", "anyone.example.net")
        client.remove(f"--server-name={SERVICE_NAME}")
        client.append("--server-name=renewed.example.net")
        self.assertEqual(self.verdict(client), 3)

        # The kubelet writes a new folder, and swaps the link to it.
        self.issue("renewed", "ca", "renewed.example.net")
        volume = self.folder / "etc/siglane/tls"
        old, new = volume / "..2000_01_01", volume / "..2000_01_02"
        run("cp", "-a", old, new)
        for suffix in "crt", "key":
            shutil.copyfile(self.made / f"renewed.{suffix}", new / f"tls.{suffix}")
        (volume / "..data_tmp").symlink_to(new.name)
        (volume / "..data_tmp").rename(volume / "..data")
        shutil.rmtree(old)
        server.wait_for(lambda: self.verdict(client) == 0)

    def test_it_signs_in_plain_tcp_behind_a_mesh(self) -> None:
        server = self.start_pod(render(values("mesh")))
        self.assert_signs_and_verifies([self.siglane], [self.address])
        self.stop_pod(server, render(values("mesh")))

    def test_it_runs_with_every_option(self) -> None:
        passphrase = f"--passphrase-file={self.made}/passphrase"
        run(self.siglane, "keygen", self.made / "encrypted", passphrase)
        run(self.siglane, "keygen", self.made / "exchange")
        manifests = render(values("everything"))
        server = self.start_pod(manifests)
        self.assertEqual(
            [line for line in server.warnings() if "/etc/siglane" in line], []
        )
        router = self.over_tls("routers-ca", "router1.example.net")
        self.assert_signs_and_verifies([self.siglane], router)
        self.assertEqual(self.verdict(self.over_tls("ca", "router1.example.net")), 3)
        own_socket = self.moved("--server=unix:/run/siglane/siglane.sock")
        self.assert_signs_and_verifies([self.siglane], [own_socket])
        self.stop_pod(server, manifests)
        self.assertIn("dns:router1.example.net", server.output(), "the audit log")
