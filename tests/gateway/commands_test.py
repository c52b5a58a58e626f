"""What an operator types: --check, status, keys and bgpsec sign."""

import json
import subprocess

from loadtest.network import wire
from loadtest.network.programs import SIGLANE

from . import signatures
from .harness import LEFT, LOCAL, OURS, RIGHT, V4, V6, GatewayTest, numbered


class CommandsTest(GatewayTest):
    def siglane(self, *arguments: str, text: str = "") -> tuple[int, str]:
        done = subprocess.run(
            [SIGLANE, *arguments],
            input=text,
            text=True,
            check=False,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={"SIGLANE_SERVER": self.service.address},
        )
        return done.returncode, done.stdout

    def check(self, text: str, encoding: str = "utf-8") -> tuple[int, str]:
        self.local.config.write_bytes(text.encode(encoding))
        return self.siglane("gateway", "--check", f"--config={self.local.config}")

    def test_a_check_names_the_line_of_each_mistake(self) -> None:
        self.local.write_config()
        good = self.local.config.read_text()
        left, right = self.left, self.right
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            text = good.replace("\n", "\r\n").replace(f"= {LEFT}", f'= "AS{LEFT}"')
            self.assertEqual(self.check(text, encoding)[0], 0)
        for right_text, wrong, cause in (
            ("local-as", "local_as", 'line 1: there is no setting "local_as"'),
            (f"= {LOCAL}", "= 4294967296", "line 1: local-as: expected a number"),
            (f'key = "as{LOCAL}"', "", "line 3: originate: it needs a key"),
            (OURS, "198.51.100.0", "line 3: originate:"),
            (f"= {LEFT}", f"= {LOCAL}", "line 6: peer-as: it is the local AS"),
            (left["peer"], "example.test:179", "line 7: peer: expected one IP address"),
            (left["outer"], "0.0.0.0:179", "line 8: outer: expected one IP address"),
            (
                left["inner"],
                "[::1]:179",
                "line 10: inner: it must be of the same IP version",
            ),
            (f'inner = "{left["inner"]}"', "", "line 5: inner is missing"),
            (right["inner"], left["inner"], "line 12: a connection from"),
            (right["peer"], left["peer"], "line 12: another session has the peer"),
            (left["router"], left["inner"], "line 5: the gateway itself listens"),
            (
                "[[session]]",
                '[[session]]\npassword-file = "absent"',
                "line 6: password-file:",
            ),
            ("[[session]]", '[[session]]\nrole = "peer"', "line 6: role:"),
            ("[[session]]", "[[session]]\nttl-hops = 0", "line 6: ttl-hops:"),
        ):
            code, output = self.check(good.replace(str(right_text), str(wrong), 1))
            self.assertEqual(code, 2, wrong)
            self.assertIn(cause, output)

    def test_status_shows_each_session_with_its_routes(self) -> None:
        left = self.connect(self.left)
        left.neighbour.send(
            self.route(V4),
            self.route(V6, target=7),
            wire.unsigned(numbered(1000), LEFT),
        )
        left.router.send(wire.unsigned([OURS, V4, "10.0.0.0/8"], LOCAL))
        self.eventually(lambda: self.local.received("not_valid"), 1)
        command = ("status", f"--metrics=unix:{self.gateway.metrics}")
        code, output = self.siglane(*command)
        self.assertEqual(code, 1)
        self.assertIn(f"the session with {self.right['peer']} is down", output)
        rows = [line.split() for line in output.splitlines()]
        self.assertIn(
            f"{self.left['peer']} {LEFT} up both 1 1 1,000 0 1 2".split(), rows
        )
        self.connect(self.right)
        self.eventually(lambda: self.siglane(*command)[0], 0)

    def test_keys_shows_the_binding_and_writes_files_that_load(self) -> None:
        self.assertRegex(
            self.siglane("keys")[1], rf"BOUND TO\nas{LOCAL} .* AS{LOCAL}\n"
        )
        listed = self.siglane("keys", "--json")[1]
        self.assertEqual(
            (json.loads(listed)["bound_asns"], json.loads(listed)["paths_only"]),
            ([LOCAL], True),
        )
        self.assertEqual(self.siglane("keys", "--slurm", "--asn=7")[0], 2)
        own, empty, slurm = (
            self.network.folder / name for name in ("own", "empty", "slurm")
        )
        own.write_text(self.siglane("keys", "--router-keys")[1])
        slurm.write_text(self.siglane("keys", "--slurm")[1])
        empty.write_text('{"roas": []}')
        route = (f"--prefix={OURS}", f"--local-as={LOCAL}", f"--target-as={RIGHT}")
        path = self.siglane("bgpsec", "sign", "--originate", *route)[1]
        for flags, code in (
            ([f"--router-keys={own}"], 0),
            ([f"--router-keys={empty}", f"--slurm={slurm}"], 0),
            ([f"--router-keys={empty}"], 1),
        ):
            explained = self.siglane(
                "bgpsec", "explain", route[0], f"--local-as={RIGHT}", *flags, text=path
            )
            self.assertEqual(explained[0], code, explained[1])
        # The list still serves as a file of public keys.
        own.write_text(listed)
        line = json.dumps({"message": "", "signature": "MAYCAQECAQE="})
        self.assertEqual(
            self.siglane("verify", "--jsonl=-", f"--public-key={own}", text=line)[0], 1
        )

    def test_sign_passes_a_route_on(self) -> None:
        hops = self.hops(V6)
        path = signatures.encode(hops).hex()
        command = ("bgpsec", "sign", f"--prefix={V6}", f"--target-as={RIGHT}")
        code, output = self.siglane(
            *command, f"--local-as={LOCAL}", "--pcount=3", "--json", path
        )
        self.assertEqual(code, 0, output)
        extended = signatures.decode(bytes.fromhex(json.loads(output)["bgpsec_path"]))
        self.assertEqual((extended[0].pcount, extended[1:]), (3, hops))
        self.assertTrue(signatures.verifies(V6, extended, RIGHT, self.records))
        self.assertEqual(self.siglane(*command, "--local-as=7", path)[0], 3)
        code, output = self.siglane(*command, f"--local-as={LOCAL}", path[:-2])
        self.assertEqual(code, 2)
        self.assertIn("cannot be signed: bad attribute", output)
        self.assertEqual(self.siglane(*command, f"--local-as={LOCAL}")[0], 2)
