"""Public keys for verifiers, and the audit log's account of them."""

import base64
import gzip
import hashlib
import json

import jwt
from jwcrypto.jwk import JWK

from loadtest.processes import wait_until
from gateway import signatures

from .harness import FolderTest, Line, attempt, json_lines


class PolicyTest(FolderTest):
    def grant(self, *rules: tuple[str, str]) -> None:
        """Each rule is a key and a method."""
        (self.folder / "policy").write_text(
            "version = 1\n"
            + "".join(
                f"[[allow]]\nidentities = '{self.service.address}'\n"
                f"keys = '{key}'\nmethods = '{method}'\n"
                for key, method in rules
            )
        )
        if self.service.process:
            self.assertTrue(self.service.reload())
        else:
            self.service.command.append("--policy=policy")


class PublishingTest(PolicyTest):
    def test_a_grant_of_list_keys_publishes_and_verifies_but_never_signs(self) -> None:
        old = self.keygen("web-1")
        self.keygen("hidden")
        self.grant(("web-*", "SignBatch"))
        self.service.start()
        self.siglane("sign", "policy")
        (self.folder / "policy").rename(self.folder / "file")
        (self.folder / "policy.sig").rename(self.folder / "file.sig")
        self.grant(("web-*", "ListKeys"))
        self.rotate("web-1")
        listed = json_lines(self.siglane("keys", "--json", "--all-versions"))
        self.assertEqual(
            [(key["key_id"], key["state"], key["usable"]) for key in listed],
            [("web-1", "current", False), ("web-1", "retired", False)],
        )
        self.assertEqual(len(json.loads(self.siglane("keys", "--jwks"))["keys"]), 2)
        self.siglane("verify", "--key=web-1", "file")
        self.refusal(3, "keys", "hidden")
        self.refusal(3, "sign", "--key=web-1", "file")
        self.refusal(3, "sign", "--key=web-1", "--key-ski", old, "file")
        self.refusal(
            3,
            "derive",
            "--ephemeral",
            "--jsonl=-",
            text=json.dumps(listed[0] | {"key_id": None}),
        )

    def test_the_jwk_set_has_each_curve_that_jwk_has(self) -> None:
        algorithms = {"P-256": "ES256", "P-384": "ES384", "P-521": "ES512"}
        for curve in (*algorithms, "X25519", "SM2"):
            self.keygen(curve, "--curve", curve)
        (self.keys / "alias.pem").symlink_to("P-256.pem")
        self.service.start()
        done = attempt(self.service, "siglane", "keys", "--jwks")
        self.assertIn('left out the key "SM2"', done.stderr)
        members = json.loads(done.stdout)["keys"]
        self.assertEqual([key["crv"] for key in members], [*algorithms, "X25519"])
        self.assertEqual([key["use"] for key in members], 3 * ["sig"] + ["enc"])
        for member in members:
            pem = (self.keys / f"{member['crv']}.pem").read_bytes()
            self.assertEqual(member["kid"], JWK(**member).thumbprint())
            if algorithm := algorithms.get(member["crv"]):
                key = jwt.PyJWKSet.from_json(done.stdout)[member["kid"]].key
                jwt.decode(jwt.encode({}, pem, algorithm), key, [member["alg"]])
            else:
                listed = json.loads(self.siglane("keys", "X25519", "--json"))
                raw = base64.b64decode(listed["public_key"])[-32:]
                self.assertEqual(base64.urlsafe_b64decode(member["x"] + "="), raw)
        self.assertIn("no key for a JWK Set", self.refusal(2, "keys", "SM2", "--jwks"))
        self.assertIn(
            "only P-256", self.refusal(2, "keys", "P-384", "--slurm", "--asn=1")
        )


class AuditTest(PolicyTest):
    def setUp(self) -> None:
        super().setUp()
        self.ski = self.keygen("k")
        self.service.command.append("--audit-log=audit")
        self.taken = 0

    def new_lines(self, count: int) -> list[Line]:
        """The next ones, of which there must be just so many."""

        def read() -> list[Line]:
            text = (self.folder / "audit").read_text().rpartition("\n")[0]
            return json_lines(text)[self.taken :]

        wait_until(lambda: len(read()) >= count, "the audit log")
        lines = read()
        self.assertEqual(len(lines), count, lines)
        self.taken += count
        return lines

    def expect(self, *wanted: Line) -> None:
        for line, members in zip(self.new_lines(len(wanted)), wanted):
            self.assertEqual({name: line.get(name) for name in members}, members)

    def test_each_change_of_a_key_or_rule_has_a_line(self) -> None:
        self.grant(("k*", "ListKeys"))
        self.service.start()
        rule = {"identities": [self.service.address], "keys": ["k*"]}
        self.expect(
            {"event": "started"},
            {"event": "key_added", "key": "k", "ski": self.ski, "state": "current"},
            {"event": "policy_changed", "rules": 1, "added": 1},
            {"event": "rule_added", **rule, "methods": ["ListKeys"]},
        )
        self.assertTrue(self.service.reload())
        new = self.rotate("k")
        self.rotate("k", "--destroy")
        self.rotate("k", "--drop")
        self.grant(("k*", "SignBatch"))
        self.siglane("sign", "--key-ski", new, "policy")
        self.expect(
            {"event": "key_added", "ski": new, "state": "current"},
            {"event": "key_changed", "ski": self.ski, "state": "retired"},
            {"event": "key_changed", "ski": self.ski, "private": False},
            {"event": "key_removed", "ski": self.ski},
            {"event": "policy_changed", "rules": 1, "removed": 1, "added": 1},
            {"event": "rule_removed", **rule, "methods": ["ListKeys"]},
            {"event": "rule_added", **rule, "methods": ["SignBatch"]},
            {"method": "SignBatch", "key_ski": new, "digests_sha256": None},
        )
        self.assertIn("--audit-digests", self.refusal(2, "audit", "audit", "policy"))

    def test_a_call_is_found_by_all_its_digests_and_no_others(self) -> None:
        self.service.command.append("--audit-digests")
        self.service.start()
        self.new_lines(2)
        for name in "abc":
            (self.folder / name).write_text(name)
        self.siglane("sign", "--hash=sha512", "a", "b")
        (call,) = self.new_lines(1)
        by_hand = "sha512sum a b | cut -d' ' -f1 | LC_ALL=C sort | sha256sum"
        self.assertEqual(call["digests_sha256"], self.shell("sh", "-c", by_hand)[:64])

        audit = ["audit", "audit", "--hash=sha512"]
        self.assertEqual(json.loads(self.siglane(*audit, "b", "a")), call)
        for wrong in "a", "abc", "ac", "abb":
            self.refusal(1, *audit, *wrong)
        log = (self.folder / "audit").read_bytes()
        (self.folder / "old").write_bytes(gzip.compress(b'{"cut\n[]\n7\n' + log))
        self.assertIn("passed over 3 lines", self.refusal(1, "audit", "old", "a"))
        sums = self.shell("sha512sum", "a", "b")
        digests = (hashlib.sha512(text).digest() for text in (b"b", b"a"))
        for content in (
            sums.encode(),
            sums.upper().replace("\n", "\r\n\r\n").encode("utf-16"),
            b"\n".join(map(base64.b64encode, digests)),
        ):
            (self.folder / "sums").write_bytes(content)
            self.assertEqual(
                json.loads(self.siglane("audit", "old", "--digests=sums")), call
            )
        self.assertIn(
            "line 3", self.refusal(2, "audit", "old", "--digests=-", text=sums + "12")
        )

    def test_a_path_is_found_by_the_digest_that_was_signed(self) -> None:
        self.service.command.append("--audit-digests")
        self.service.start()
        route = ["--prefix=192.0.2.0/24", "--local-as=1", "--target-as=2"]
        path = self.siglane("bgpsec", "sign", "--originate", *route)
        hops = signatures.decode(bytes.fromhex(path))
        digest = hashlib.sha256(signatures.hashed("192.0.2.0/24", hops, 2)).hexdigest()
        call = self.new_lines(3)[-1]
        found = self.siglane("audit", "audit", "--digests=-", text=digest)
        self.assertEqual(json.loads(found), call)
