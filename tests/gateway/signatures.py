"""ECDSA on P-256 (FIPS 186-5) and BGPsec's paths (RFC 8205), in plain integers.

It shares no code with the product, and is neither fast nor constant-time.
"""

import base64
import hashlib
import secrets
import struct
from typing import Any, NamedTuple

from loadtest.network import wire

P = 2**256 - 2**224 + 2**192 + 2**96 - 1
N = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
G = (
    0x6B17D1F2E12C4247F8BCE6E563A440F277037D812DEB33A0F4A13945D898C296,
    0x4FE342E2FE1A7F9B8EE7EB4A7C0F9E162BCE33576B315ECECBB6406837BF51F5,
)
SPKI_HEAD = bytes.fromhex("3059301306072a8648ce3d020106082a8648ce3d030107034200")
Point = tuple[int, int]


def add(a: Point, b: Point) -> Point:
    """For points that are not opposite, as random ones never are."""
    rise, run = (3 * a[0] ** 2 - 3, 2 * a[1]) if a == b else (b[1] - a[1], b[0] - a[0])
    slope = rise * pow(run, -1, P)
    x = (slope**2 - a[0] - b[0]) % P
    return x, (slope * (a[0] - x) - a[1]) % P


def times(k: int, point: Point) -> Point:
    total = point
    for bit in bin(k)[3:]:
        total = add(total, total)
        total = add(total, point) if bit == "1" else total
    return total


def digest_of(octets: bytes) -> int:
    return int.from_bytes(hashlib.sha256(octets).digest())


class Hop(NamedTuple):
    asn: int
    pcount: int
    flags: int
    ski: bytes
    signature: bytes

    def segment(self) -> bytes:
        return struct.pack("!BBI", self.pcount, self.flags, self.asn)

    def signature_segment(self) -> bytes:
        return self.ski + wire.counted(self.signature)


def encode(hops: list[Hop], suite: int = 1) -> bytes:
    """The newest hop comes first."""
    segments = b"".join(hop.segment() for hop in hops)
    block = bytes([suite]) + b"".join(hop.signature_segment() for hop in hops)
    return b"".join((2 + len(part)).to_bytes(2) + part for part in (segments, block))


def decode(value: bytes) -> list[Hop]:
    end = int.from_bytes(value[:2])
    hops, rest = [], value[end + 3 :]
    for pcount, flags, asn in struct.iter_unpack("!BBI", value[2:end]):
        size = 22 + int.from_bytes(rest[20:22])
        hops.append(Hop(asn, pcount, flags, rest[:20], rest[22:size]))
        rest = rest[size:]
    if encode(hops) != value:
        raise ValueError("not a BGPsec_PATH of one block")
    return hops


def hashed(prefix: str, hops: list[Hop], target: int) -> bytes:
    """Figure 8, for the newest of `hops`."""
    octets = target.to_bytes(4)
    for newer, older in zip(hops, hops[1:]):
        octets += older.signature_segment() + newer.segment()
    tail = struct.pack("!BHB", 1, wire.afi_of(prefix), 1) + wire.nlri(prefix)
    return octets + hops[-1].segment() + tail


class Key:
    def __init__(self, asn: int) -> None:
        self.asn = asn
        self.secret = 1 + secrets.randbelow(N - 1)
        self.point = b"\4" + b"".join(c.to_bytes(32) for c in times(self.secret, G))
        self.ski = hashlib.sha1(self.point).digest()
        self.k = 1 + secrets.randbelow(N // 2)
        self.k_g = times(self.k, G)

    def record(self) -> dict[str, Any]:
        spki = base64.b64encode(SPKI_HEAD + self.point).decode()
        return {"asn": self.asn, "ski": self.ski.hex(), "pubkey": spki}

    def extend(
        self, prefix: str, hops: list[Hop], target: int, pcount: int = 1, flags: int = 0
    ) -> list[Hop]:
        # Nonces in a row give away a key, which here guards nothing.
        self.k, self.k_g = self.k + 1, add(self.k_g, G)
        own = Hop(self.asn, pcount, flags, self.ski, b"")
        r = self.k_g[0] % N
        e = digest_of(hashed(prefix, [own, *hops], target))
        s = pow(self.k, -1, N) * (e + r * self.secret) % N
        both = b"".join(
            wire.tagged(2, x.to_bytes(x.bit_length() // 8 + 1)) for x in (r, s)
        )
        return [own._replace(signature=wire.tagged(0x30, both)), *hops]


def verifies(
    prefix: str, hops: list[Hop], target: int, records: list[dict[str, Any]]
) -> bool:
    keys = {(k["asn"], k["ski"]): base64.b64decode(k["pubkey"]) for k in records}
    for i, hop in enumerate(hops):
        spki, der = keys.get((hop.asn, hop.ski.hex())), hop.signature
        if spki is None or len(der) < 8:
            return False
        r, s = int.from_bytes(der[4 : 4 + der[3]]), int.from_bytes(der[6 + der[3] :])
        key = (int.from_bytes(spki[-64:-32]), int.from_bytes(spki[-32:]))
        e, w = digest_of(hashed(prefix, hops[i:], target)), pow(s, -1, N)
        if add(times(e * w % N, G), times(r * w % N, key))[0] % N != r:
            return False
        target = hop.asn
    return True
