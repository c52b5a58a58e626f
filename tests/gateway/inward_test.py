"""What the router gets of the neighbour's routes."""

from loadtest.network import wire

from .harness import (
    BGPSEC,
    LEFT,
    LOCAL,
    NOT_VALID,
    ORIGIN,
    RIGHT,
    UNSIGNED,
    V4,
    V6,
    VALID,
    GatewayTest,
    numbered,
)
from .signatures import Hop, encode

FORGED_VERDICT = wire.large((LOCAL, 8205, VALID), (LEFT, 8205, 1))


class InwardTest(GatewayTest):
    def test_each_route_gets_its_verdict_and_an_as_path(self) -> None:
        left = self.connect(self.left)
        for prefix in (V4, V6, "0.0.0.0/0"):
            left.neighbour.send(self.route(prefix, pcount=3))
            update = self.expect_verdict(left.router, prefix, VALID)
            self.assertEqual(update.as_path(), [LEFT, LEFT, LEFT, ORIGIN])
            left.neighbour.send(self.route(prefix, target=RIGHT))
            self.expect_verdict(left.router, prefix, NOT_VALID)
            left.neighbour.send(wire.unsigned([prefix], LEFT, 7))
            self.assertEqual(
                self.expect_verdict(left.router, prefix, UNSIGNED).as_path(), [LEFT, 7]
            )
            left.neighbour.send(wire.signed(prefix, encode(self.hops(prefix), suite=2)))
            update = self.expect_verdict(left.router, prefix, UNSIGNED)
            self.assertEqual(update.as_path(), [LEFT, ORIGIN])
        self.assertEqual(
            (self.local.received("unsigned"), self.local.received("valid")), (3, 0)
        )

    def test_other_attributes_stay(self) -> None:
        left = self.connect(self.left)
        more = wire.attribute(4, b"\0\0\0\7") + wire.attribute(200, b"x" * 300, 0xC0)
        left.neighbour.send(wire.signed(V4, encode(self.hops(V4)), more))
        attributes = self.expect_verdict(left.router, V4, VALID).attributes
        self.assertEqual(
            [attributes[kind] for kind in (1, 3, 4, 200)],
            [b"\0", bytes([192, 0, 2, 1]), b"\0\0\0\7", b"x" * 300],
        )

    def test_a_neighbour_cannot_set_the_verdict(self) -> None:
        left = self.connect(self.left)
        forged = encode(self.hops(V4, target=RIGHT))
        for more in (FORGED_VERDICT, wire.large((LEFT, 8205, 1)) + FORGED_VERDICT):
            left.neighbour.send(
                wire.signed(V4, forged, more), wire.unsigned([V6], LEFT, more=more)
            )
            for prefix, verdict in ((V4, NOT_VALID), (V6, UNSIGNED)):
                update = self.expect_verdict(left.router, prefix, verdict)
                self.assertIn((LEFT, 8205, 1), update.communities())
        multicast = wire.attribute(wire.REACH, b"\0\1\2\4abcd\0\x08\x0a")
        left.neighbour.send(
            wire.update(multicast + wire.as_path(LEFT) + FORGED_VERDICT)
        )
        update = left.router.take_update()
        self.assertEqual(update.communities(), [(LEFT, 8205, 1)])
        self.assertEqual(update.attributes[wire.REACH], multicast[4:])

    def test_a_malformed_route_is_a_withdrawal_even_without_the_server(self) -> None:
        left = self.connect(self.left)
        self.service.stop()
        good = encode(self.hops(V4))
        stretched = [Hop(LEFT + i * 10, 255, 0, bytes(20), b"x") for i in range(5)]
        routes = [
            *(
                wire.signed(V4, value)
                for value in (
                    good[:-1],
                    b"",
                    encode(self.hops(V4), suite=0),
                    encode(self.hops(V4)[1:]),
                    encode(self.hops(V4, pcount=0)),
                    encode(self.hops(V4, flags=0x80)),
                    encode([*self.hops(V4), Hop(LOCAL, 1, 0, bytes(20), b"x")]),
                    encode(stretched),
                )
            ),
            wire.signed(V4, good, wire.as_path(LEFT)),
            wire.signed(V4, good, wire.attribute(wire.LARGE, bytes(13))),
            wire.signed(V4, good, b"\xc0\x20\x18" + bytes(12)),
            wire.update(wire.reach(V4) + wire.attribute(wire.BGPSEC, good, 0xC0)),
            wire.update(
                wire.attribute(3, b"abcd") + wire.attribute(wire.BGPSEC, good),
                wire.nlri(V4),
            ),
            wire.update(wire.reach(V4)),
            wire.update(wire.as_path(LEFT), wire.nlri(V4)),
        ]
        for route in routes:
            left.neighbour.send(wire.unsigned([V4], LEFT), route)
            self.expect_verdict(left.router, V4, UNSIGNED)
            self.assertEqual(left.router.take_update(), wire.Update([V4]))
        both = wire.reach(V6, "2001:db8:2::/48") + wire.attribute(wire.BGPSEC, good)
        left.neighbour.send(wire.update(both))
        self.assertEqual(left.router.take_update().withdrawn, [V6, "2001:db8:2::/48"])
        self.assertEqual(self.metric("malformed_routes_total"), len(routes) + 2)
        self.assertEqual(self.metric("received_routes"), 0)

    def test_signatures_count_only_where_they_were_agreed(self) -> None:
        left = self.connect(self.left, wire.UNICAST + wire.SENDS[1:] + wire.RECEIVES)
        left.neighbour.send(self.route(V6), self.route(V4))
        self.expect_verdict(left.router, V6, VALID)
        self.assertEqual(left.router.take_update(), wire.Update([V4]))

    def test_a_route_server_may_leave_itself_out(self) -> None:
        self.left["role"] = "route-server-client"
        left = self.connect(self.left)
        left.neighbour.send(self.route(V4, pcount=0))
        self.assertEqual(
            self.expect_verdict(left.router, V4, VALID).as_path(), [ORIGIN]
        )

    def test_a_full_message_is_split_to_fit_the_verdict(self) -> None:
        left = self.connect(self.left)
        for prefixes in (
            numbered(1012),
            [f"2001:db8:{i + 1:x}::/48" for i in range(575)],
        ):
            full = wire.unsigned(prefixes, LEFT)
            self.assertIn(len(full), range(4085, 4097))
            left.neighbour.send(full)
            bodies = [left.router.receive()[1] for _ in range(2)]
            self.assertLessEqual(max(map(len, bodies)), 4096 - 19)
            first, second = map(wire.Update.parse, bodies)
            self.assertEqual(first.announced + second.announced, prefixes)

    def test_long_paths_come_in_extended_messages(self) -> None:
        extended = [(6, b"")]
        left = self.connect(self.left, BGPSEC + extended, wire.UNICAST + extended)
        hops: list[Hop] = []
        for asn, target in [(ORIGIN, LEFT), (LEFT, ORIGIN)] * 29 + [
            (ORIGIN, LEFT),
            (LEFT, LOCAL),
        ]:
            hops = self.keys[asn].extend(V4, hops, target, pcount=20)
        left.neighbour.send(wire.signed(V4, encode(hops)))
        self.assertEqual(
            len(self.expect_verdict(left.router, V4, VALID).as_path()), 1200
        )

    def test_what_arrives_together_is_one_batch(self) -> None:
        left = self.connect(self.left)
        left.neighbour.send(self.route(V4))
        self.expect_verdict(left.router, V4, VALID)
        self.eventually(
            lambda: self.service.metric(
                "siglane_items_total", method="ValidatePaths", result="unsigned"
            ),
            1,
        )

        def calls() -> float:
            return self.service.metric("siglane_calls_total", method="ValidatePaths")

        before = calls()
        left.neighbour.send(*map(self.route, numbered(50)))
        for prefix in numbered(50):
            self.expect_verdict(left.router, prefix, VALID)
        self.assertEqual(calls() - before, 1)

    def test_a_change_of_keys_reaches_the_routes_that_it_affects(self) -> None:
        left = self.connect(self.left)
        direct = wire.signed(V6, encode(self.keys[LEFT].extend(V6, [], LOCAL)))
        left.neighbour.send(self.route(V4), direct, self.route("10.0.0.0/8"))
        left.neighbour.send(wire.update(withdrawn=wire.nlri("10.0.0.0/8")))
        for prefix in (V4, V6, "10.0.0.0/8"):
            self.expect_verdict(left.router, prefix, VALID)
        self.assertEqual(left.router.take_update().withdrawn, ["10.0.0.0/8"])

        def judged() -> float:
            return self.service.metric(
                "siglane_items_total", method="ValidatePaths", result="valid"
            )

        before = judged()
        self.service.publish([self.keys[LEFT].record()])
        self.expect_verdict(left.router, V4, NOT_VALID)
        self.expect_nothing(left.neighbour, left.router)
        self.assertEqual(judged(), before)
        self.service.publish(self.records)
        self.expect_verdict(left.router, V4, VALID)
        self.expect_nothing(left.neighbour, left.router)
        self.assertEqual(
            (self.local.received("valid"), self.metric("received_routes")), (2, 2)
        )
