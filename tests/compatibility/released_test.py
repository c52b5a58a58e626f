"""Each folder in releases/ is named for its commit."""

import json
import os
import re
from pathlib import Path

from deploy.harness import BUILD, SOURCE, DeployTest, attempt, run

from . import surface
from .stored import RELEASES, StoredServer

NAMES = sorted(folder.name for folder in RELEASES.iterdir())
SIGLANE = BUILD / "bin/siglane"
GIT = ["git", "-c", f"safe.directory={SOURCE}", "-C", str(SOURCE)]


class StoredFiles(DeployTest):
    def test_no_flag_or_metric_has_gone(self) -> None:
        for release in NAMES:
            then = (RELEASES / release / "surface.txt").read_text().splitlines()
            now = surface.flags(SIGLANE) | surface.metrics(StoredServer(self, release))
            self.assertEqual(set(then) - now, set(), release)

    def test_the_settings_policy_and_keys_open_whole(self) -> None:
        for release in NAMES:
            server = StoredServer(self, release)
            listed = run(*server.client, SIGLANE, "keys", "--json")
            for old, new in zip(server.keys, listed.splitlines(), strict=True):
                self.assertLessEqual(old.items(), json.loads(new).items())

    def test_a_provider_stub_signs(self) -> None:
        provider = ["-provider-path", str(BUILD / "lib/ossl-modules")]
        provider += ["-provider", "siglane", "-provider", "default"]
        for release in NAMES:
            server = StoredServer(self, release)
            stub, key = server.folder / "plain.stub", server.folder / "keys/plain.pem"
            signature = server.folder / "signature"
            sign = ["openssl", "dgst", *provider, "-sign", str(stub)]
            run(*server.client, *sign, "-out", signature, stub)
            run("openssl", "dgst", "-prverify", key, "-signature", signature, stub)


class ReleasedSource(DeployTest):
    def unpack(self, release: str) -> Path:
        if attempt(*GIT, "cat-file", "-e", release).returncode != 0:
            self.skipTest(f"this checkout's history lacks {release}")
        tree = self.folder / f"{release}-source"
        tree.mkdir()
        run(*GIT, "archive", "-o", tree / "all.tar", release)
        run("tar", "-xf", tree / "all.tar", "-C", tree)
        return tree

    def test_no_rpc_field_or_value_has_changed(self) -> None:
        for release in NAMES:
            buf = ["env", f"HOME={self.folder}", os.environ["SIGLANE_BUF"], "breaking"]
            run(*buf, SOURCE / "proto", "--against", self.unpack(release) / "proto")

    def test_no_symbol_has_gone(self) -> None:
        for release in NAMES:
            client = self.unpack(release) / "client"
            for folder, library in (
                (".", "libsiglane.so.1"),
                ("srx", "libSRxBGPSecOpenSSL.so"),
                ("provider", "ossl-modules/siglane.so"),
            ):
                script = (client / folder / "exports.map").read_text()
                then = set(re.findall(r"^ +(\w+);", script, re.MULTILINE))
                symbols = run("nm", "-Dj", "--defined-only", BUILD / "lib" / library)
                now = set(re.findall(r"^(\w+)(?:@@?SIGLANE_1)?$", symbols, re.M))
                self.assertTrue(then)
                self.assertEqual(then - now, set(), library)

    def test_constants_and_members_have_not_moved(self) -> None:
        for release in NAMES:
            include = self.unpack(release) / "client/include"
            header = (include / "siglane/siglane.h").read_text()
            header = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
            terms = re.findall(r"\b(SIGLANE_\w+)\s*[=,}]", header)
            for name, body in re.findall(r"struct (\w+) \{(.*?)\}", header, re.DOTALL):
                for member in re.findall(r"(\w+)(?:\[\w+\])?[;,]", body):
                    terms += [f"offsetof({name}, {member})"]
                    terms += [f"sizeof((({name}*)0)->{member})"]
            self.assertGreater(len(terms), 50)
            program = self.folder / "terms.c"
            program.write_text(
                "#include <siglane/siglane.h>\n#include <stdio.h>\nint main(void) {\n"
                + "".join(f'printf("{t} %ld\\n", (long){t});\n' for t in terms)
                + "}\n"
            )
            printed = []
            for folder in include, SOURCE / "client/include":
                run("cc", "-I", folder, program, "-o", self.folder / "terms")
                printed.append(run(self.folder / "terms"))
            self.assertEqual(*printed)

    def test_its_examples_run_with_its_headers_and_with_todays(self) -> None:
        link = ["-L", str(BUILD / "lib"), f"-Wl,-rpath,{BUILD}/lib", "-lsiglane"]
        program = self.folder / "example"
        for release in NAMES:
            tree, server = self.unpack(release), StoredServer(self, release)
            for folder in tree / "client/include", SOURCE / "client/include":
                for compiler, source, arguments in (
                    ("cc", "c/sign_and_verify.c", ["plain"]),
                    ("c++", "cpp/sign.cc", ["plain", "hello"]),
                ):
                    file = tree / "examples" / source
                    run(compiler, "-I", folder, file, *link, "-o", program)
                    quiet = ["sh", "-c", '"$@" >/dev/null', "sh"]
                    run(*server.client, *quiet, program, *arguments)
