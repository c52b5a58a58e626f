"""Debian's BIRD, FRR and GoBGP, configured as docs/gateway.md says.

Each rejects the routes that its gateway marks as not valid. The timers are
short, so that sessions return soon after a restart.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .programs import Program

PORT = 1179
# Where scripts/lib/unpack-packages puts them.
PACKAGES = Path("build/packages").resolve()
# No packet is forwarded, but daemons refuse a next hop on loopback.
NEXT_HOP = "192.0.2.1"
NEXT_HOP_6 = "2001:db8::1"


@dataclass
class Setup:
    asn: int
    address: str
    originate: list[str]
    # The gateway's inner address for each neighbour, and that one's AS.
    neighbours: dict[str, int] = field(default_factory=dict)
    hold_time: int = 90

    @property
    def identifier(self) -> str:
        return f"10.0.{self.asn >> 8 & 255}.{self.asn & 255}"


Daemon = Callable[[Path, Setup], Program]


def bird(folder: Path, setup: Setup) -> Program:
    name = f"bird{setup.asn}"
    text = f"log stderr {{ warning, error }}; router id {setup.identifier};\n"
    for family in ("ipv4", "ipv6"):
        routes = [p for p in setup.originate if (":" in p) == (family == "ipv6")]
        listed = "".join(f"route {prefix} blackhole;\n" for prefix in routes)
        text += f"protocol static {{ {family}; {listed} }}\n"
    policy = f"import where ({setup.asn}, 8205, 2) !~ bgp_large_community; export all;"
    for inner, asn in setup.neighbours.items():
        text += f"""protocol bgp as{asn} {{
          local {setup.address} port {PORT} as {setup.asn}; strict bind;
          neighbor {inner} port {PORT} as {asn}; multihop;
          ipv4 {{ {policy} next hop address {NEXT_HOP}; import keep filtered; }};
          ipv6 {{ {policy} next hop address {NEXT_HOP_6}; import keep filtered; }};
          connect delay time 1; connect retry time 1; error wait time 1, 1;
          hold time {setup.hold_time};
        }}\n"""
    (folder / f"{name}.conf").write_text(text)
    program = PACKAGES / "usr/sbin/bird"
    return Program(
        folder, name, program, "-f", "-c", f"{name}.conf", "-s", f"{name}.ctl"
    )


def frr(folder: Path, setup: Setup) -> Program:
    name = f"frr{setup.asn}"
    text = f"""log stdout warnings
bgp large-community-list standard not-valid permit {setup.asn}:8205:2
route-map in deny 10
 match large-community not-valid
route-map in permit 20
route-map out permit 10
 set ip next-hop {NEXT_HOP}
 set ipv6 next-hop global {NEXT_HOP_6}
bgp route-map delay-timer 1
router bgp {setup.asn}
 bgp router-id {setup.identifier}
 no bgp network import-check
 timers bgp {setup.hold_time // 3} {setup.hold_time}
"""
    for inner, asn in setup.neighbours.items():
        settings = (
            f"remote-as {asn}",
            f"port {PORT}",
            "ebgp-multihop 2",
            f"update-source {setup.address}",
            "timers connect 1",
        )
        text += "".join(f" neighbor {inner} {setting}\n" for setting in settings)
    for family in ("ipv4", "ipv6"):
        text += f" address-family {family} unicast\n"
        for prefix in setup.originate:
            text += f"  network {prefix}\n" * ((":" in prefix) == (family == "ipv6"))
        for inner in setup.neighbours:
            for setting in ("activate", "route-map in in", "route-map out out"):
                text += f"  neighbor {inner} {setting}\n"
        text += " exit-address-family\n"
    (folder / f"{name}.conf").write_text(text)
    libraries = os.pathsep.join(map(str, PACKAGES.glob("usr/lib/*/frr")))
    return Program(
        folder,
        name,
        *("env", f"LD_LIBRARY_PATH={libraries}", PACKAGES / "usr/lib/frr/bgpd"),
        *("--no_zebra", "--skip_runas", "--vty_port=0", f"--vty_socket={folder}"),
        *(f"--listenon={setup.address}", f"--bgp_port={PORT}"),
        *(f"--config_file={folder}/{name}.conf", f"--pid_file={folder}/{name}.pid"),
    )


def gobgp(folder: Path, setup: Setup) -> Program:
    """It originates only through its API, which is not used here."""
    name = f"gobgp{setup.asn}"
    text = f"""
[global.config]
as = {setup.asn}
router-id = "{setup.identifier}"
port = {PORT}
local-address-list = ["{setup.address}"]
[global.apply-policy.config]
import-policy-list = ["drop-not-valid"]
export-policy-list = ["next-hop"]

[[defined-sets.bgp-defined-sets.large-community-sets]]
large-community-set-name = "not-valid"
large-community-list = ["{setup.asn}:8205:2"]
[[policy-definitions]]
name = "drop-not-valid"
[[policy-definitions.statements]]
conditions.bgp-conditions.match-large-community-set.large-community-set = "not-valid"
actions.route-disposition = "reject-route"

[[policy-definitions]]
name = "next-hop"
"""
    for family, next_hop in (("ipv4", NEXT_HOP), ("ipv6", NEXT_HOP_6)):
        text += f"""[[policy-definitions.statements]]
conditions.bgp-conditions.afi-safi-in-list = ["{family}-unicast"]
actions.bgp-actions.set-next-hop = "{next_hop}"
"""
    for inner, asn in setup.neighbours.items():
        text += f"""
[[neighbors]]
config = {{ neighbor-address = "{inner}", peer-as = {asn} }}
transport.config = {{ local-address = "{setup.address}", remote-port = {PORT} }}
timers.config = {{ connect-retry = 1, hold-time = {setup.hold_time}, idle-hold-time-after-reset = 1 }}
afi-safis = [{{ config.afi-safi-name = "ipv4-unicast" }}, {{ config.afi-safi-name = "ipv6-unicast" }}]
"""
    (folder / f"{name}.toml").write_text(text)
    return Program(
        folder,
        name,
        *(PACKAGES / "usr/bin/gobgpd", f"--config-file={name}.toml", "--log-plain"),
        *(f"--api-hosts=unix://{folder}/{name}.api", "--pprof-disable"),
    )
