"""A small Internet of stock daemons, in which a hijack is stopped."""

import contextlib
import subprocess
import sys

from loadtest.processes import MeasurementError, wait_until

from . import wire
from .daemons import PACKAGES, bird, frr, gobgp
from .network import Network, new_network
from .programs import SIGLANE
from .speaker import Speaker

PREFIX = "198.51.100.0/24"
OWNER, TRANSIT, PROVIDER, CUSTOMER, HIJACKER = 64496, 64497, 64498, 64499, 64511

MAP = f"""
   AS{OWNER} ---- AS{TRANSIT} ---- AS{PROVIDER} ---- AS{CUSTOMER} ---- AS{HIJACKER}
   BIRD         FRR          BIRD         GoBGP        a script
   the owner                              a customer   a hijacker
"""


def output_of(*command: str) -> str:
    text = subprocess.check_output(command, text=True)
    return "".join(f"   {line}\n" for line in text.splitlines())


def shortened_path(network: Network) -> bytes:
    """The owner's real signature, which is for the transit, under the hijacker's."""

    def sign(asn: int, target: int, path: str) -> str:
        names = (f"--key=as{asn}", f"--local-as={asn}", f"--target-as={target}")
        return network.service.run("bgpsec", "sign", f"--prefix={PREFIX}", *names, path)

    return bytes.fromhex(sign(HIJACKER, CUSTOMER, sign(OWNER, TRANSIT, "--originate")))


def run(network: Network) -> None:
    row = [
        network.add_router(OWNER, bird, PREFIX),
        network.add_router(TRANSIT, frr),
        network.add_router(PROVIDER, bird),
        network.add_router(CUSTOMER, gobgp),
    ]
    for one, other in zip(row, row[1:]):
        one.link(other)
    customer = row[-1]
    back_door = customer.add_session(HIJACKER)
    network.service.make_key(HIJACKER)
    client = (
        str(PACKAGES / "usr/bin/gobgp"),
        f"--target=unix://{network.folder}/gobgp{CUSTOMER}.api",
    )

    def table() -> str:
        return output_of(*client, "global", "rib")

    print("\n1. Starting four unmodified daemons on loopback, each behind a gateway")
    print(MAP, flush=True)
    network.service.start()
    network.service.publish(network.service.own_keys())
    for router in row:
        router.start()
    wait_until(
        lambda: customer.received("valid") == 1 and PREFIX in table(), "the route"
    )
    print(
        f"2. The owner's route reaches GoBGP. The community {CUSTOMER}:8205:1 says valid"
    )
    print(table())

    print(
        f"3. AS{HIJACKER}, which has a key of its own, claims to be the owner's neighbour."
    )
    print("   Its path is the shorter, and its origin is right, so it would win")
    path = shortened_path(network)
    with contextlib.closing(Speaker.join(back_door)) as hijacker:
        hijacker.send(wire.signed(PREFIX, path))
        heard = (*client, "neighbor", str(back_door["inner"]).split(":")[0], "adj-in")
        wait_until(lambda: PREFIX in output_of(*heard), "the hijack to arrive")
        print(output_of(*heard))

        print(
            f"4. The gateway has marked it {CUSTOMER}:8205:2, and GoBGP's own policy drops it"
        )
        print(
            output_of(SIGLANE, "status", f"--metrics=unix:{customer.gateway.metrics}")
        )
        print(chosen := table())
    if str(HIJACKER) in chosen or PREFIX not in chosen:
        raise MeasurementError("the hijack was not stopped")
    print("The hijack was stopped, and the owner's route stands.")


if __name__ == "__main__":
    try:
        with new_network() as started:
            run(started)
    except (MeasurementError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"demo: {error}")
