"""BGP messages, written from the RFCs with none of the gateway's code."""

import ipaddress
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from .daemons import NEXT_HOP, NEXT_HOP_6

OPEN, UPDATE, NOTIFICATION, KEEPALIVE, REFRESH = range(1, 6)
ORIGIN, AS_PATH, NEXT_HOP_TYPE, REACH, UNREACH, LARGE, BGPSEC = 1, 2, 3, 14, 15, 32, 33
Capability = tuple[int, bytes]
UNICAST: list[Capability] = [(1, b"\0\1\0\1"), (1, b"\0\2\0\1")]
SENDS: list[Capability] = [(7, b"\x08\0\1"), (7, b"\x08\0\2")]
RECEIVES: list[Capability] = [(7, b"\0\0\1"), (7, b"\0\0\2")]


def message(kind: int, body: bytes = b"") -> bytes:
    return b"\xff" * 16 + struct.pack("!HB", 19 + len(body), kind) + body


def tagged(kind: int, value: bytes) -> bytes:
    return bytes([kind, len(value)]) + value


def counted(value: bytes) -> bytes:
    return struct.pack("!H", len(value)) + value


def open_message(asn: int, capabilities: list[Capability], hold_time: int = 0) -> bytes:
    listed = b"".join(tagged(*one) for one in [*capabilities, (65, asn.to_bytes(4))])
    head = struct.pack("!BHHI", 4, asn if asn < 65536 else 23456, hold_time, asn)
    return message(OPEN, head + tagged(0, tagged(2, listed))[1:])


def capabilities_of(body: bytes) -> list[Capability]:
    long_form = body[9:11] == b"\xff\xff"
    rest, found = body[13 if long_form else 10 :], []
    while rest:
        start = 3 if long_form else 2
        end = start + int.from_bytes(rest[1:start])
        listed, rest = rest[start:end], rest[end:]
        while listed:
            found.append((listed[0], listed[2 : 2 + listed[1]]))
            listed = listed[2 + listed[1] :]
    return found


def afi_of(prefix: str) -> int:
    return 2 if ":" in prefix else 1


def nlri(*prefixes: str) -> bytes:
    networks = map(ipaddress.ip_network, prefixes)
    return b"".join(
        bytes([n.prefixlen]) + n.network_address.packed[: (n.prefixlen + 7) // 8]
        for n in networks
    )


def prefixes_in(afi: int, octets: bytes) -> Iterator[str]:
    at = 0
    while at < len(octets):
        end = at + 1 + (octets[at] + 7) // 8
        address = octets[at + 1 : end].ljust(4 if afi == 1 else 16, b"\0")
        yield f"{ipaddress.ip_address(address)}/{octets[at]}"
        at = end


def attribute(kind: int, value: bytes, flags: int | None = None) -> bytes:
    if flags is None:
        flags = 0x40 if kind <= NEXT_HOP_TYPE else 0xC0 if kind == LARGE else 0x80
    return bytes([flags | 0x10, kind]) + counted(value)


def as_path(*asns: int) -> bytes:
    parts = (asns[at : at + 255] for at in range(0, len(asns), 255))
    segments = (struct.pack(f"!BB{len(p)}I", 2, len(p), *p) for p in parts)
    return attribute(AS_PATH, b"".join(segments))


def large(*communities: tuple[int, int, int]) -> bytes:
    return attribute(LARGE, b"".join(struct.pack("!III", *c) for c in communities))


def reach(*prefixes: str) -> bytes:
    afi = afi_of(prefixes[0])
    next_hop = ipaddress.ip_address(NEXT_HOP if afi == 1 else NEXT_HOP_6).packed
    head = struct.pack("!HBB", afi, 1, len(next_hop)) + next_hop + b"\0"
    return attribute(REACH, head + nlri(*prefixes))


def update(
    attributes: bytes = b"", plain: bytes = b"", withdrawn: bytes = b""
) -> bytes:
    return message(UPDATE, counted(withdrawn) + counted(attributes) + plain)


def unsigned(prefixes: list[str], *asns: int, more: bytes = b"") -> bytes:
    common = attribute(ORIGIN, b"\0") + as_path(*asns) + more
    if afi_of(prefixes[0]) == 2:
        return update(reach(*prefixes) + common)
    next_hop = attribute(NEXT_HOP_TYPE, ipaddress.ip_address(NEXT_HOP).packed)
    return update(common + next_hop, nlri(*prefixes))


def signed(prefix: str, path: bytes, more: bytes = b"") -> bytes:
    return update(
        reach(prefix) + attribute(ORIGIN, b"\0") + attribute(BGPSEC, path) + more
    )


@dataclass
class Update:
    """Of IPv4 and IPv6 unicast."""

    withdrawn: list[str] = field(default_factory=list)
    announced: list[str] = field(default_factory=list)
    attributes: dict[int, bytes] = field(default_factory=dict)

    @staticmethod
    def parse(body: bytes) -> "Update":
        at = 2 + int.from_bytes(body[:2])
        end = at + 2 + int.from_bytes(body[at : at + 2])
        found = Update(
            list(prefixes_in(1, body[2:at])), list(prefixes_in(1, body[end:]))
        )
        at += 2
        while at < end:
            kind, start = body[at + 1], at + (4 if body[at] & 0x10 else 3)
            at = start + int.from_bytes(body[at + 2 : start])
            if kind in found.attributes or at > end:
                raise ValueError(f"attribute {kind} is repeated or cut short")
            value = found.attributes[kind] = body[start:at]
            if kind == REACH and value[2] == 1:
                found.announced += prefixes_in(value[1], value[5 + value[3] :])
            if kind == UNREACH and value[2] == 1:
                found.withdrawn += prefixes_in(value[1], value[3:])
        return found

    def communities(self) -> list[tuple[int, ...]]:
        return list(struct.iter_unpack("!III", self.attributes.get(LARGE, b"")))

    def as_path(self) -> list[int]:
        rest, asns = self.attributes[AS_PATH], list[int]()
        while rest:
            asns += struct.unpack_from(f"!{rest[1]}I", rest, 2)
            rest = rest[2 + 4 * rest[1] :]
        return asns
