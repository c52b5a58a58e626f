"""A gateway and its server, with the router and the neighbours played here."""

import contextlib
import signal
import socket
import time
import unittest
from collections.abc import Callable
from dataclasses import dataclass

from loadtest.network import wire
from loadtest.network.network import Table, new_network
from loadtest.network.speaker import PATIENCE_SECONDS, Speaker, endpoint

from . import signatures
from .signatures import Hop, Key

LOCAL, LEFT, RIGHT, ORIGIN = 64498, 64497, 4200000000, 64496
UNCHECKED, VALID, NOT_VALID, UNSIGNED = range(4)
OURS, V4, V6 = "198.51.100.0/24", "203.0.113.0/24", "2001:db8:1::/48"
BGPSEC = wire.UNICAST + wire.SENDS + wire.RECEIVES
END_OF_RIB = wire.update()


def numbered(count: int) -> list[str]:
    return [f"10.{i >> 8}.{i & 255}.0/24" for i in range(count)]


@dataclass
class Ends:
    neighbour: Speaker
    router: Speaker
    # What each was offered.
    outward: list[wire.Capability]
    inward: list[wire.Capability]


class NetworkTest(unittest.TestCase):
    def setUp(self) -> None:
        self.network = self.enterContext(new_network())
        self.service = self.network.service
        self.service.command += ["--workers=1", "--cpus=none", "--nonce-pool-size=1024"]

    def tearDown(self) -> None:
        """A gateway that has crashed, or that a sanitizer faults, fails the test."""
        for router in self.network.routers:
            code = router.gateway.stop(signal.SIGTERM)
            self.assertIn(code, (0, None), router.gateway.log())

    def eventually(self, read: Callable[[], object], wanted: object = True) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (value := read()) != wanted:
            if time.monotonic() > deadline:
                self.network.print_logs()
                self.fail(f"{value} is not {wanted}")
            time.sleep(0.02)

    def keep(self, speaker: Speaker) -> Speaker:
        return self.enterContext(contextlib.closing(speaker))


class GatewayTest(NetworkTest):
    """ORIGIN's routes come through LEFT, and go on to RIGHT."""

    def setUp(self) -> None:
        super().setUp()
        self.local = self.network.add_router(LOCAL, None, OURS)
        self.gateway = self.local.gateway
        self.left, self.right = map(self.local.add_session, (LEFT, RIGHT))
        self.keys = {asn: Key(asn) for asn in (ORIGIN, LEFT)}
        self.records = [key.record() for key in self.keys.values()]
        self.service.publish(self.records)
        self.service.start()
        self.records += self.service.own_keys()
        self.listener = self.listen(self.left["router"])

    def listen(self, address: object) -> socket.socket:
        family = socket.AF_INET6 if "[" in str(address) else socket.AF_INET
        listener = socket.create_server(endpoint(address), family=family)
        listener.settimeout(PATIENCE_SECONDS)
        return self.enterContext(listener)

    def start(self, *flags: str) -> None:
        self.gateway.command += flags
        self.local.start()

    def dial(self, session: Table) -> tuple[Speaker, Speaker]:
        """The neighbour's end and the router's, before any message."""
        if self.gateway.process is None:
            self.start()
        return self.keep(Speaker.call(session)), self.keep(
            Speaker(self.listener.accept()[0])
        )

    def connect(
        self,
        session: Table,
        offer: list[wire.Capability] = BGPSEC,
        own_offer: list[wire.Capability] = wire.UNICAST,
        hold_time: int = 0,
    ) -> Ends:
        neighbour, router = self.dial(session)
        neighbour.send(
            wire.open_message(int(str(session["peer-as"])), offer, hold_time)
        )
        router.send(wire.open_message(LOCAL, own_offer, hold_time))
        offers = [wire.capabilities_of(end.receive()[1]) for end in (neighbour, router)]
        for end in (neighbour, router):
            end.send(wire.message(wire.KEEPALIVE))
        for end in (neighbour, router):
            self.assertEqual(end.receive(), (wire.KEEPALIVE, b""))
        return Ends(neighbour, router, *offers)

    def hops(
        self, prefix: str, pcount: int = 1, flags: int = 0, target: int = LOCAL
    ) -> list[Hop]:
        hops = self.keys[ORIGIN].extend(prefix, [], LEFT)
        return self.keys[LEFT].extend(prefix, hops, target, pcount, flags)

    def route(self, prefix: str, pcount: int = 1, target: int = LOCAL) -> bytes:
        return wire.signed(
            prefix, signatures.encode(self.hops(prefix, pcount, 0, target))
        )

    def expect_verdict(self, router: Speaker, prefix: str, verdict: int) -> wire.Update:
        update = router.take_update()
        self.assertEqual(update.announced, [prefix])
        self.assertNotIn(wire.BGPSEC, update.attributes)
        ours = [c for c in update.communities() if c[:2] == (LOCAL, 8205)]
        self.assertEqual(ours, [(LOCAL, 8205, verdict)])
        return update

    def expect_signed(self, neighbour: Speaker, prefix: str) -> list[Hop]:
        update = neighbour.take_update()
        self.assertEqual(update.announced, [prefix])
        self.assertFalse({wire.AS_PATH, wire.NEXT_HOP_TYPE} & update.attributes.keys())
        hops = signatures.decode(update.attributes[wire.BGPSEC])
        self.assertTrue(signatures.verifies(prefix, hops, RIGHT, self.records))
        return hops

    def expect_unsigned(self, neighbour: Speaker, prefix: str) -> wire.Update:
        update = neighbour.take_update()
        self.assertEqual(update.announced, [prefix])
        self.assertNotIn(wire.BGPSEC, update.attributes)
        return update

    def expect_nothing(self, sender: Speaker, receiver: Speaker) -> None:
        """Nothing is on its way, since messages keep their order."""
        sender.send(END_OF_RIB)
        self.assertEqual(receiver.take_update(), wire.Update())

    def expect_end(self, end: Speaker, code: int, subcode: int) -> None:
        while (received := end.receive())[0] != wire.NOTIFICATION:
            pass
        self.assertEqual(received[1][:2], bytes([code, subcode]))
        self.assertRaises((EOFError, ConnectionError), end.receive)

    def metric(self, name: str, **labels: str) -> float:
        return self.gateway.metric(f"siglane_gateway_{name}", **labels)
