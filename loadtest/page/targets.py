"""Every performance target, beside what was measured."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .sections import KEY_CACHE_MIB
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
BACK_ENDS = {"ifma": "IFMA", "adx": "ADX", "portable": "portable"}
PEERS = {"openssl": "OpenSSL", "crypto_mb": "crypto_mb"}

# For a back end, a peer and a batch size, the least multiple of the peer's rate.
RATES: dict[tuple[str, str, int], dict[str, float]] = {
    ("adx", "openssl", 1024): {
        "sign_sustained": 2,
        "sign_pooled": 80,
        "verify_cached": 6,
        "verify_new": 1.1,
        "ecdh": 1,
    },
    ("adx", "openssl", 1): {"sign_hedged": 1, "verify_cached": 4, "verify_new": 1},
    ("ifma", "openssl", 1024): {
        "sign_sustained": 20,
        "sign_pooled": 100,
        "verify_cached": 36,
        "verify_new": 8.5,
        "ecdh": 8,
        "x25519_shared": 9,
        "x25519_public": 25,
    },
    ("ifma", "crypto_mb", 1024): {
        "sign_sustained": 4.5,
        "verify_cached": 9,
        "verify_new": 2.2,
        "ecdh": 1.8,
        "x25519_shared": 1.1,
        "x25519_public": 2.5,
    },
    ("ifma", "openssl", 1): {"sign_hedged": 1, "verify_cached": 7, "verify_new": 1},
}

# For the real table on IFMA, the least multiple of OpenSSL's rate.
TABLE_RATES = {"validate": 20, "sign": 13}

RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Target:
    what: str
    relation: str
    limit: float
    unit: str
    # Raises KeyError if its section has not been run.
    measure: Callable[[], float]
    back_end: str | None = None

    def row(self, back_ends: list[str]) -> list[str]:
        goal = f"{self.relation} {self.limit:g}{self.unit}"
        if self.back_end not in (None, *back_ends):
            return [self.what, "", goal, "not measured on this CPU"]
        try:
            value = self.measure()
        except KeyError:
            return [self.what, "", goal, "not measured"]
        met = RELATIONS[self.relation](value, self.limit)
        # With enough digits to tell it from the limit.
        digits = next(
            (n for n in (3, 4, 5) if float(f"{value:.{n}g}") != self.limit), 3
        )
        shown = f"{float(f'{value:.{digits}g}'):g}{self.unit}"
        return [self.what, shown, goal, "met" if met else "**missed**"]


def rate_target(results: Json, key: tuple[str, str, int], work: str) -> Target:
    back_end, peer, batch = key
    return Target(
        f"{WORKS[work]}, batch of {batch:,}: {BACK_ENDS[back_end]} / {PEERS[peer]}",
        "≥",
        RATES[key][work],
        "×",
        lambda: results["core"]["rows"][f"{work}/{back_end}/{batch}"][f"vs_{peer}"],
        back_end,
    )


def sweep_target(results: Json, back_end: str) -> Target:
    rows = results.get("core", {}).get("rows", {})
    costs = {
        name: 1 / row["vs_batch_of_one"]
        for name, row in rows.items()
        if name.startswith("sweep/") and f"/{back_end}/" in name
    }
    worst = max(costs, key=costs.__getitem__, default="")
    what = f"Cost per item, dearest batch size / batch of 1: {BACK_ENDS[back_end]}"
    if worst:
        _, work, _, batch = worst.split("/")
        what += f" ({WORKS[work].lower()}, {batch})"
    return Target(what, "≤", 1, "×", lambda: costs[worst], back_end)


def grpc_target(results: Json, work: str) -> Target:
    in_process = f"{work}/{results['back_ends'][-1]}/1024"
    return Target(
        f"{WORKS[work]}: rate through gRPC / in process",
        "≥",
        85,
        "%",
        lambda: (
            100
            * results["grpc"][work]["vs_openssl"]
            / results["core"]["rows"][in_process]["vs_openssl"]
        ),
    )


def round_trip_target(results: Json, work: str) -> Target:
    return Target(
        f"{WORKS[work]}: median round trip, one item / none",
        "≤",
        1.3,
        "×",
        lambda: (
            results["round_trip"][work]["one_us"]
            / results["round_trip"][work]["empty_us"]
        ),
    )


def memory_targets(results: Json, keys: int) -> Iterator[Target]:
    yield Target(
        f"Peak resident memory with {keys:,} keys",
        "≤",
        KEY_CACHE_MIB + 100,
        " MiB",
        lambda: results["memory"][str(keys)]["peak_mib"],
    )
    yield Target(
        f"Cost per item with {keys:,} keys / every key new",
        "≤",
        1.1,
        "×",
        lambda: (
            results["memory"]["new"]["vs_openssl"]
            / results["memory"][str(keys)]["vs_openssl"]
        ),
    )


def table_targets(results: Json) -> Iterator[Target]:
    def target(what: str, limit: float, work: str, ratio: str) -> Target:
        return Target(
            f"{what} through gRPC: IFMA / OpenSSL",
            "≥",
            limit,
            "×",
            lambda: results["table"]["real"][work][ratio],
            "ifma",
        )

    yield target(
        "Validate the real table from cold",
        TABLE_RATES["validate"],
        "validate",
        "vs_openssl_with_key_loading",
    )
    yield target("Sign the real table", TABLE_RATES["sign"], "sign", "vs_openssl")


def nginx_target(results: Json, version: str) -> Target:
    return Target(
        f"nginx's full handshakes, TLS {version}: provider / local key",
        "≥",
        85,
        "%",
        lambda: 100 * results["nginx"][version]["ratio"],
    )


def library_target(results: Json, keys: int) -> Target:
    return Target(
        f"Client library, {keys:,} key{'s' * (keys > 1)}: single items / batches of 1,024",
        "≥",
        50,
        "%",
        lambda: 100 * min(w["ratio"] for w in results["library"][str(keys)].values()),
    )


def targets(results: Json) -> Iterator[Target]:
    yield from table_targets(results)
    for back_end in ("adx", "ifma"):
        for key, works in RATES.items():
            if key[0] == back_end:
                yield from (rate_target(results, key, work) for work in works)
        yield sweep_target(results, back_end)
    for work in ("sign_sustained", "verify_cached", "verify_new"):
        yield grpc_target(results, work)
    for work in ("sign_pooled", "verify_cached"):
        yield round_trip_target(results, work)
    yield Target(
        "Rate on one connection, two workers / one",
        "≥",
        1.6,
        "×",
        lambda: results["scaling"]["two_workers"] / results["scaling"]["one_worker"],
    )
    yield Target(
        "One-item SignBatch under a flood: p99 / one flooding batch's time",
        "<",
        10,
        "%",
        lambda: 100 * results["flood"]["p99_us"] / results["flood"]["batch_us"],
    )
    yield Target(
        "An idle server's share of a core",
        "<",
        1,
        "%",
        lambda: results["footprint"]["idle_percent"],
    )
    yield Target(
        "From start to the first answer",
        "<",
        500,
        " ms",
        lambda: 1000 * results["footprint"]["start_seconds"],
    )
    for keys in (100_000, 1_000_000):
        yield from memory_targets(results, keys)
    yield Target(
        "Peak resident memory under the worst flood, with a 4 MiB key cache",
        "<",
        4 + 300,
        " MiB",
        lambda: max(flood["peak_mib"] for flood in results["overload"].values()),
    )
    yield from (library_target(results, keys) for keys in (1, 1000))
    yield from (nginx_target(results, version) for version in ("1.3", "1.2"))
