"""Has a server spend nonces and ephemeral keys, and compares what its copies spent."""

import base64
import json
import re
import time
from collections.abc import Callable
from itertools import combinations
from pathlib import Path

from deploy.harness import BUILD, PATIENCE, run

SIGLANE = BUILD / "bin/siglane"
COUNT = 32
X25519_BASE_POINT = "302a300506032b656e032100" + "09" + "00" * 31

# Runs a line of shell where the server is, and gives its output.
Shell = Callable[[str], str]
# The public halves of what was spent, by kind.
Spent = dict[str, set[bytes]]
NOTHING = {"nonces": 0, "p256": 0, "x25519": 0}


def prepare(folder: Path) -> None:
    """Writes the server's key, and a file of peers for each curve."""
    (folder / "keys").mkdir()
    public = folder / "public.pem"
    run(SIGLANE, "keygen", folder / "keys/main.pem", "--public-key", public)
    x25519 = base64.b64encode(bytes.fromhex(X25519_BASE_POINT)).decode()
    for curve, peer in ("p256", public.read_text()), ("x25519", x25519):
        (folder / curve).write_text((json.dumps({"public_key": peer}) + "\n") * COUNT)


def members(output: str, name: str) -> list[bytes]:
    return [base64.b64decode(json.loads(line)[name]) for line in output.splitlines()]


def spend(shell: Shell, folder: Path, address: str, label: str) -> Spent:
    """Signs messages that hold `label`, and agrees on keys on both curves."""
    flags = f"--server {address} --jsonl"
    signed = shell(
        f'seq {COUNT} | sed \'s/.*/{{"message": "{label} &"}}/\''
        f" | {SIGLANE} sign --encoding raw {flags} -"
    )
    spent = {"nonces": {raw[:32] for raw in members(signed, "signature")}}
    for curve in "p256", "x25519":
        derived = shell(f"{SIGLANE} derive --ephemeral {flags} {folder}/{curve}")
        spent[curve] = set(members(derived, "ephemeral_public_key"))
    if any(len(values) != COUNT for values in spent.values()):
        raise AssertionError(f"{label} repeated or left out a value: {spent}")
    return spent


def repeats(*copies: Spent) -> dict[str, int]:
    """How many values of each kind two of the copies have in common."""
    return {
        kind: sum(len(a[kind] & b[kind]) for a, b in combinations(copies, 2))
        for kind in NOTHING
    }


def metric(page: str, series: str) -> float:
    (value,) = re.findall(rf"^{re.escape(series)} (\S+)$", page, re.MULTILINE)
    return float(value)


def trips(page: str, guard: str) -> float:
    return metric(page, f'siglane_nonce_guard_trips_total{{guard="{guard}"}}')


def stocked(page: str) -> bool:
    """Whether the pool could serve all of the next `spend`."""
    depths = ["siglane_nonce_pool_depth"] + [
        f'siglane_ephemeral_pool_depth{{curve="{name}"}}' for name in ("p256", "x25519")
    ]
    return all(metric(page, series) >= COUNT for series in depths)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("waited in vain")
        time.sleep(0.1)
