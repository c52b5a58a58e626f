"""`siglane rotate`, and what callers then get."""

import base64
import json
import os
import re
import ssl

from .harness import FolderTest, json_lines

RETIRED, DESTROYED = "retired", "retired, public half only"


class FilesTest(FolderTest):
    def test_each_option_moves_the_versions_that_it_names(self) -> None:
        a = self.keygen("k")
        b, c, d = (self.rotate("k") for _ in range(3))
        e = self.rotate("k", "--stage")
        self.rotate("k", "--destroy", "--keep=1")
        self.assertEqual(
            self.loaded(),
            [(d, ""), (e, "next"), (c, RETIRED), (b, DESTROYED), (a, DESTROYED)],
        )
        self.rotate("k", "--drop", "--ski", e.lower())
        self.rotate("k", "--promote", "--ski", c)
        for file in self.keys.glob(f"*{a}*"):
            file.rename(re.sub(r"retired-\d{4}", "retired-2001", str(file)))
        self.rotate("k", "--drop", "--older-than=30d")
        self.assertEqual(self.loaded(), [(c, ""), (d, RETIRED), (b, DESTROYED)])
        self.rotate("k", "--drop")
        self.assertEqual(list(self.files()), ["k.pem"])

    def test_a_destroyed_key_is_in_no_file(self) -> None:
        self.keygen("k")
        secret = self.files()["k.pem"]
        self.rotate("k")
        self.assertIn(secret, self.files().values())
        (self.keys / ".siglane-rotate-file").write_bytes(secret)
        next(self.keys.glob("*.pub")).write_text("damaged")
        self.rotate("k", "--destroy")
        self.assertNotIn(secret, self.files().values())
        self.assertEqual(self.loaded()[1][1], DESTROYED)

    def test_every_curve_is_kept(self) -> None:
        curves = ["P-384", "P-521", "SM2", "X25519", "sect163k1", "sect233r1"]
        for curve in curves:
            self.keygen(curve, "--curve", curve)
        explicit = [
            "openssl",
            "ecparam",
            "-name",
            "sect239k1",
            "-param_enc",
            "explicit",
        ]
        self.shell(*explicit, "-out", "parameters")
        self.shell(*explicit, "-genkey", "-out", "keys/mine.pem")
        curves.append("mine")
        self.service.command += ["--binary-curves", "--curve=mine=parameters"]
        for curve in curves:
            self.rotate(curve)
            self.rotate(curve, "--destroy")
            self.rotate(curve)
        self.service.start()
        listed = json_lines(self.siglane("keys", "--json", "--all-versions"))
        self.assertEqual([key["curve"] for key in listed], sorted(3 * curves))
        self.assertEqual(len({key["ski"] for key in listed}), len(listed))
        check = ["serve", "--check", "--keys=keys", "--listen=unix:check"]
        (self.keys / "mine.pem").unlink()
        self.assertIn("--binary-curves", self.refusal(2, *check))

    def test_the_name_passphrase_and_permissions_are_kept(self) -> None:
        (self.keys / "word").write_bytes(b"\xef\xbb\xbfsecret\r\n")
        word = "--passphrase-file=keys/word"
        self.siglane("keygen", "keys/a b.é.key", word)
        self.keygen("plain")
        file = self.keys / "a b.é.key"
        owner = (12345, 23456) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
        os.chown(file, *owner)
        file.chmod(0o440)
        piped = "siglane rotate --keys keys 'a b.é' --passphrase-file <(cat keys/word)"
        self.shell("bash", "-c", piped)
        self.rotate("plain", word)
        self.assertEqual(len(self.loaded(word)), 4)
        self.assertNotIn(b"ENCRYPTED", self.files()["plain.pem"])
        self.assertIn(b"ENCRYPTED", file.read_bytes())
        self.assertEqual(
            [
                (info.st_uid, info.st_gid, info.st_mode & 0o777)
                for info in map(os.stat, self.keys.glob("a b.é.*"))
            ],
            3 * [(*owner, 0o440)],
        )
        self.rotate("a b.é", "--destroy")
        self.assertEqual(self.loaded(word)[1][1], DESTROYED)

    def test_an_access_list_is_kept(self) -> None:
        self.keygen("k")
        try:
            self.shell("setfacl", "-m", "u:12345:r", "keys/k.pem")
        except AssertionError:
            self.skipTest("this file system has no access lists")
        before = self.shell("getfacl", "keys/k.pem")
        self.rotate("k")
        self.assertEqual(self.shell("getfacl", "keys/k.pem"), before)

    def test_a_refusal_gives_the_cause_and_changes_nothing(self) -> None:
        (self.folder / "word").write_text("secret\n")
        (self.folder / "taken").touch()
        current = self.keygen("k")
        self.keygen("locked", "--passphrase-file=word")
        self.keygen("l" * 200)
        self.keygen("x", "--curve=X25519")
        self.keygen("staged")
        staged = self.rotate("staged", "--stage")
        (self.keys / "link.pem").symlink_to("k.pem")
        before = self.files()
        for words, cause in (
            ("k.pem", "less its extension"),
            ("../k", "no key in keys"),
            ("locked", "--passphrase-file"),
            ("l" * 200, "no room"),
            ("link", "symbolic link"),
            ("staged", "has a next version"),
            ("staged --stage", "has a next version"),
            (f"staged --destroy --ski {staged}", "is not retired"),
            ("k --promote", "no next version"),
            (f"k --drop --ski {current}", "no next or retired version"),
            ("k --drop --ski 12", "40 hex digits"),
            ("k --drop --older-than 30", "such as 30d"),
            ("k --drop --keep -1", "whole number"),
            ("k --keep 1", "go with"),
            (f"k --ski {current}", "goes with"),
            ("k --stage --drop", "excludes"),
            ("k --stage --csr taken --asn 1", "already exists"),
            ("x --stage --csr request --asn 1", "P-256"),
        ):
            self.assertIn(
                cause, self.refusal(2, "rotate", "--keys=keys", *words.split())
            )
            self.assertEqual(self.files(), before, words)


class CallersTest(FolderTest):
    def test_old_signatures_verify_until_their_version_is_dropped(self) -> None:
        old = self.keygen("k")
        self.service.start()
        (self.folder / "file").write_text("text")
        self.siglane("sign", "file")
        staged = self.rotate("k", "--stage")
        self.assertIn(
            "not yet promoted", self.refusal(2, "sign", "--key-ski", staged, "file")
        )
        self.rotate("k", "--promote")
        self.siglane("verify", "--key=k", "file")
        self.assertEqual(json.loads(self.siglane("keys", "--json"))["ski"], staged)
        self.assertRegex(
            self.siglane("keys"),
            rf"VERSION\nk .* {staged}  current\nk .* {old}  retired\n$",
        )

        self.siglane("sign", "--key-ski", old, "file")
        (self.folder / "old").write_text(self.siglane("keys", "--pem", "--ski", old))
        self.shell(
            "openssl", "dgst", "-verify", "old", "-signature", "file.sig", "file"
        )
        self.rotate("k", "--destroy")
        self.assertIn("private half", self.refusal(2, "sign", "--key-ski", old, "file"))
        self.siglane("verify", "--key=k", "file")
        self.rotate("k", "--drop")
        self.refusal(1, "verify", "--key=k", "file")

    def test_a_retired_version_keeps_its_binding_and_purpose(self) -> None:
        router, exchange = self.keygen("router"), self.keygen("exchange")
        self.service.command += ["--bind-key=router=1", "--agreement-key=exchange"]
        self.service.start()
        self.siglane("keygen", "peer.pem", "--public-key=peer.pub")
        derive = ["derive", "--key=exchange", "peer.pub"]
        secret = self.siglane(*derive)
        self.rotate("router")
        self.rotate("exchange")
        self.assertNotEqual(self.siglane(*derive), secret)
        self.assertEqual(self.siglane(*derive, "--key-ski", exchange), secret)
        sign = ["sign", "peer.pub", "--key-ski"]
        self.assertIn("bound to AS1", self.refusal(3, *sign, router, "--key=router"))
        self.assertIn("agreement", self.refusal(2, *sign, exchange, "--key=exchange"))
        slurm = json.loads(self.siglane("keys", "--slurm"))
        self.assertEqual(len(slurm["locallyAddedAssertions"]["bgpsecAssertions"]), 2)

    def test_certificates_follow_their_versions(self) -> None:
        def der(name: str) -> str:
            pem = (self.folder / name).read_text()
            return base64.b64encode(ssl.PEM_cert_to_DER_cert(pem)).decode()

        self.keygen("k")
        self.certify("keys/k.pem", "keys/k.crt")
        staged = f"keys/k.next-{self.rotate('k', '--stage')}"
        self.certify(staged, staged + ".crt")
        wanted = [der(staged + ".crt"), der("keys/k.crt")]
        self.service.start()
        self.rotate("k", "--promote")
        listed = json_lines(self.siglane("keys", "k", "--json", "--all-versions"))
        self.assertEqual([key["certificate"] for key in listed], wanted)
        self.assertEqual(der("keys/k.crt"), wanted[0])
        self.assertNotIn("certificate", self.siglane("keys", "--json"))

    def test_the_folder_serves_as_a_kubernetes_secret(self) -> None:
        mount = self.folder / "mount"

        def update(generation: str) -> None:
            """In the kubelet's order."""
            (mount / generation).mkdir(parents=True)
            for name, content in self.files().items():
                self.assertRegex(name, r"^[-._a-zA-Z0-9]{1,253}$")
                (mount / generation / name).write_bytes(content)
                (mount / generation / name).chmod(0o400)
            (mount / "..data_tmp").symlink_to(generation)
            (mount / "..data_tmp").rename(mount / "..data")
            for name in self.files().keys() - set(os.listdir(mount)):
                (mount / name).symlink_to(f"..data/{name}")
            for link in mount.iterdir():
                if not link.exists():
                    link.unlink()

        skis = [self.keygen("k"), self.rotate("k", "--stage")]
        update("..1")
        self.service.command.remove("--keys=keys")
        self.service.command.append("--keys=mount")
        self.service.start()
        self.rotate("k", "--promote")
        update("..2")
        self.assertTrue(self.service.reload())
        listed = json_lines(self.siglane("keys", "--json", "--all-versions"))
        self.assertEqual([key["ski"] for key in listed], skis[::-1])
        self.assertIn("symbolic link", self.refusal(2, "rotate", "--keys=mount", "k"))
