"""The recorded figures: one set for each kind of CPU, under that CPU's name."""

import json
import re
from pathlib import Path

from .server import Json

WORKS = {
    "sign_sustained": "Sign, sustained",
    "sign_pooled": "Sign, from a full pool",
    "sign_hedged": "Sign, hedged",
    "sign_deterministic": "Sign, deterministic",
    "verify_cached": "Verify, cached keys",
    "verify_new": "Verify, every key new",
    "ecdh": "P-256 ECDH",
    "x25519_shared": "X25519 shared secret",
    "x25519_public": "X25519 public key",
}
BACK_ENDS = {
    "ifma": "IFMA",
    "avx512": "AVX-512F",
    "avx2": "AVX2",
    "adx": "ADX",
    "arm64": "Arm",
    "portable": "portable",
}
PEERS = {"openssl": "OpenSSL", "crypto_mb": "crypto_mb"}


def read(path: Path) -> dict[str, Json]:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def write(path: Path, sets: dict[str, Json]) -> None:
    rounded = json.loads(
        json.dumps(sets), parse_float=lambda text: float(f"{float(text):.5g}")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(rounded, indent=1) + "\n", encoding="utf-8")


def with_run(sets: dict[str, Json], machine: Json, run: Json) -> dict[str, Json]:
    """`sets` after `machine` has measured the sections in `run`.

    The other sections of that CPU stay if they were measured with the same number
    of CPUs and the same back ends. The sets of other CPUs always stay.
    """
    if not run:
        return sets
    earlier = sets.get(machine["cpu"], {})
    alike = all(earlier.get(name) == value for name, value in machine.items())
    return sets | {machine["cpu"]: (earlier if alike else machine) | run}


def plot_name(plot: str, results: Json) -> str:
    return "-".join([plot, *re.findall("[a-z0-9]+", results["cpu"].lower())]) + ".svg"
