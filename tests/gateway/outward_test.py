"""What the neighbour gets of the router's routes."""

from loadtest.network import wire

from . import signatures
from .harness import (
    LEFT,
    LOCAL,
    NOT_VALID,
    ORIGIN,
    OURS,
    RIGHT,
    UNSIGNED,
    V4,
    V6,
    VALID,
    Ends,
    GatewayTest,
)
from .signatures import Hop, encode


class OutwardTest(GatewayTest):
    def pass_on(self) -> tuple[Ends, Ends]:
        """V4 has come from the left, and gone to the right."""
        left, right = self.connect(self.left), self.connect(self.right)
        left.neighbour.send(self.route(V4))
        self.expect_verdict(left.router, V4, VALID)
        right.router.send(wire.unsigned([V4], LOCAL, LEFT, ORIGIN))
        self.expect_signed(right.neighbour, V4)
        return left, right

    def test_a_received_route_goes_on_signed_with_its_prepends(self) -> None:
        left, right = self.connect(self.left), self.connect(self.right)
        for prefix in (V4, V6):
            hops = self.hops(prefix, pcount=2)
            left.neighbour.send(wire.signed(prefix, encode(hops)))
            self.expect_verdict(left.router, prefix, VALID)
            for count in (1, 255):
                right.router.send(
                    wire.unsigned([prefix], *[LOCAL] * count, LEFT, LEFT, ORIGIN)
                )
                own, *rest = self.expect_signed(right.neighbour, prefix)
                self.assertEqual((own.asn, own.pcount, rest), (LOCAL, count, hops))
        self.assertEqual(self.local.sent("signed"), 2)
        self.assertFalse(signatures.verifies(V6, [own, *rest], LEFT, self.records))

    def test_one_message_may_hold_routes_of_every_kind(self) -> None:
        _, right = self.pass_on()
        more = wire.large((LOCAL, 8205, VALID), (LOCAL, 1, 2))
        right.router.send(
            wire.unsigned(
                ["10.0.0.0/8", V4, "11.0.0.0/8"], LOCAL, LEFT, ORIGIN, more=more
            )
        )
        first, second = right.neighbour.take_update(), right.neighbour.take_update()
        self.assertEqual(
            (first.announced, wire.BGPSEC in first.attributes), ([V4], True)
        )
        self.assertEqual(
            (second.announced, second.as_path()),
            (["10.0.0.0/8", "11.0.0.0/8"], [LOCAL, LEFT, ORIGIN]),
        )
        self.assertEqual(
            first.communities() + second.communities(), [(LOCAL, 1, 2)] * 2
        )

    def test_only_a_listed_prefix_with_no_other_as_is_originated(self) -> None:
        right = self.connect(self.right)
        right.router.send(wire.unsigned([OURS], LOCAL, LOCAL))
        [hop] = self.expect_signed(right.neighbour, OURS)
        self.assertEqual((hop.pcount, self.local.sent("originated")), (2, 1))
        for prefix, path in (
            (OURS, [LOCAL, ORIGIN]),
            (OURS, []),
            ("198.51.100.0/25", [LOCAL]),
            (V4, [LOCAL]),
        ):
            right.router.send(wire.unsigned([prefix], *path))
            self.assertEqual(
                self.expect_unsigned(right.neighbour, prefix).as_path(), path
            )
        self.assertEqual(self.local.sent("not_listed"), 2)

    def test_even_a_short_path_has_the_long_length_that_gobgpsrx_needs(self) -> None:
        right = self.connect(self.right)
        right.router.send(wire.unsigned([OURS], LOCAL))
        body = right.neighbour.receive()[1]
        path = wire.Update.parse(body).attributes[wire.BGPSEC]
        self.assertIn(b"\x90\x21" + wire.counted(path), body)

    def test_any_other_route_goes_unsigned_and_is_counted_by_cause(self) -> None:
        left, right = self.pass_on()
        with_set = wire.attribute(
            wire.AS_PATH, b"\2\1" + LOCAL.to_bytes(4) + b"\1\1" + LEFT.to_bytes(4)
        )
        for route, cause in (
            (wire.unsigned([V4], LOCAL, LEFT, LEFT, ORIGIN), "no_signatures"),
            (wire.unsigned([V4], LEFT, ORIGIN), "unusual_path"),
            (wire.unsigned([V4], *[LOCAL] * 256, LEFT, ORIGIN), "too_long"),
            (wire.update(wire.reach(V4) + with_set), "unusual_path"),
            (
                wire.unsigned(
                    [V4],
                    LOCAL,
                    LEFT,
                    ORIGIN,
                    more=wire.attribute(200, bytes(3900), 0xC0),
                ),
                "too_long",
            ),
        ):
            right.router.send(route)
            self.expect_unsigned(right.neighbour, V4)
            self.assertEqual(
                (self.local.sent(cause), self.metric("sent_routes")), (1, 1)
            )
        right.router.send(wire.update(withdrawn=wire.nlri(V4)))
        self.assertEqual(right.neighbour.take_update(), wire.Update([V4]))
        self.assertEqual(self.metric("sent_routes"), 0)
        self.expect_nothing(left.neighbour, left.router)

    def test_a_neighbour_gets_signatures_only_where_it_asked(self) -> None:
        self.local.settings["originate"] = [OURS, V6]
        right = self.connect(self.right, wire.UNICAST + wire.SENDS + wire.RECEIVES[1:])
        more = wire.large((LOCAL, 8205, UNSIGNED))
        right.router.send(
            wire.unsigned([OURS], LOCAL, more=more), wire.unsigned([V6], LOCAL)
        )
        self.assertNotIn(
            wire.LARGE, self.expect_unsigned(right.neighbour, OURS).attributes
        )
        self.expect_signed(right.neighbour, V6)
        self.assertEqual(self.local.sent("not_agreed"), 1)

    def test_a_route_server_signs_with_no_count(self) -> None:
        self.right["role"] = "route-server"
        _, right = self.pass_on()
        right.router.send(wire.unsigned([V4], LEFT, ORIGIN))
        self.assertEqual(self.expect_signed(right.neighbour, V4)[0][:2], (LOCAL, 0))

    def test_of_two_sessions_with_one_path_the_valid_one_is_passed_on(self) -> None:
        twin = self.local.add_session(LEFT)
        forger = self.connect(twin)
        forger.neighbour.send(self.route(V4, target=RIGHT))
        self.expect_verdict(forger.router, V4, NOT_VALID)
        self.pass_on()

    def test_renewed_signatures_go_on_without_the_router(self) -> None:
        left, right = self.pass_on()
        hops = self.hops(V4)
        for _ in range(2):
            left.neighbour.send(wire.signed(V4, encode(hops)))
            self.expect_verdict(left.router, V4, VALID)
        self.assertEqual(self.expect_signed(right.neighbour, V4)[1:], hops)
        self.expect_nothing(right.router, right.neighbour)

        left.neighbour.send(wire.unsigned([V4], LEFT, ORIGIN))
        self.expect_verdict(left.router, V4, UNSIGNED)
        self.expect_unsigned(right.neighbour, V4)
        left.neighbour.send(self.route(V4))
        self.expect_verdict(left.router, V4, VALID)
        self.expect_signed(right.neighbour, V4)
        self.assertEqual(self.local.sent("signed"), 1)

    def test_a_changed_path_is_left_to_the_router(self) -> None:
        left, right = self.pass_on()
        longer = [*self.hops(V4), Hop(7, 1, 0, bytes(20), b"x")]
        for route, verdict in (
            (wire.signed(V4, encode(longer)), NOT_VALID),
            (wire.unsigned([V4], LEFT, 7), UNSIGNED),
        ):
            left.neighbour.send(route)
            self.expect_verdict(left.router, V4, verdict)
            self.expect_nothing(right.router, right.neighbour)

    def test_a_new_key_signs_everything_again(self) -> None:
        _, right = self.pass_on()
        right.router.send(wire.unsigned([OURS], LOCAL), wire.unsigned([V6], LOCAL))
        self.expect_signed(right.neighbour, OURS)
        self.expect_unsigned(right.neighbour, V6)
        self.service.make_key(LOCAL)
        self.assertTrue(self.service.reload())
        self.records[-1:] = self.service.own_keys()
        for _ in range(2):
            update = right.neighbour.take_update()
            hops = signatures.decode(update.attributes[wire.BGPSEC])
            self.assertTrue(
                signatures.verifies(update.announced[0], hops, RIGHT, self.records)
            )
            del right.neighbour.routes[update.announced[0]]
        self.assertEqual(list(right.neighbour.routes), [V6])
        self.expect_nothing(right.router, right.neighbour)

    def test_a_reload_changes_what_is_originated(self) -> None:
        right = self.connect(self.right)
        right.router.send(wire.unsigned([V6], LOCAL))
        self.expect_unsigned(right.neighbour, V6)
        for listed, expect in (
            ([V6], self.expect_signed),
            ([OURS], self.expect_unsigned),
        ):
            self.local.settings["originate"] = listed
            self.local.write_config()
            self.assertTrue(self.gateway.reload())
            expect(right.neighbour, V6)
