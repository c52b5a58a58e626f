"""A server that is away, and sides that are slow."""

import signal
import socket
import time

from loadtest.network import wire

from .harness import (
    END_OF_RIB,
    LEFT,
    LOCAL,
    NOT_VALID,
    ORIGIN,
    OURS,
    UNCHECKED,
    UNSIGNED,
    V4,
    V6,
    VALID,
    GatewayTest,
    numbered,
)


class OutagesTest(GatewayTest):
    def test_routes_wait_out_a_short_outage_in_order(self) -> None:
        self.service.stop()
        self.start("--timeout=60")
        left, right = self.connect(self.left, hold_time=3), self.connect(self.right)
        left.neighbour.send(self.route(V4), wire.unsigned([V6], LEFT), END_OF_RIB)
        right.router.send(wire.unsigned([OURS], LOCAL))
        # The router's hold timer is kept from running out meanwhile.
        self.assertEqual(
            [left.router.receive()[0] for _ in range(2)], [wire.KEEPALIVE] * 2
        )
        self.assertEqual(self.metric("waiting_routes"), 2)
        self.service.start()
        self.expect_verdict(left.router, V4, VALID)
        self.expect_verdict(left.router, V6, UNSIGNED)
        self.assertEqual(left.router.take_update(), wire.Update())
        self.expect_signed(right.neighbour, OURS)

    def test_after_a_long_one_they_are_put_right(self) -> None:
        self.start("--timeout=1")
        left, right = self.connect(self.left), self.connect(self.right)
        for frozen in (False, True):
            self.service.send(signal.SIGSTOP) if frozen else self.service.stop()
            left.neighbour.send(self.route(V4))
            self.expect_verdict(left.router, V4, UNCHECKED)
            right.router.send(wire.unsigned([V4], LOCAL, LEFT, ORIGIN))
            self.expect_unsigned(right.neighbour, V4)
            left.neighbour.send(self.route(V6, target=7))
            self.expect_verdict(left.router, V6, UNCHECKED)
            self.assertEqual(
                (self.local.received("unchecked"), self.local.sent("no_service")),
                (2, 1),
            )
            self.assertEqual(self.metric("service_up", use="sign"), 0)

            self.service.send(signal.SIGCONT) if frozen else self.service.start()
            for _ in range(2):
                left.router.take_update()
            verdicts = {
                prefix: u.communities()[0][2]
                for prefix, u in left.router.routes.items()
            }
            self.assertEqual(verdicts, {V4: VALID, V6: NOT_VALID})
            self.expect_signed(right.neighbour, V4)
            self.eventually(lambda: self.metric("service_up"), 3)
            self.assertEqual(
                (self.local.sent("signed"), self.local.sessions_up()), (1, 2)
            )

    def test_keys_that_changed_meanwhile_are_noticed_and_the_same_cost_nothing(
        self,
    ) -> None:
        left = self.connect(self.left)
        left.neighbour.send(self.route(V4))
        self.expect_verdict(left.router, V4, VALID)
        self.service.stop()
        self.eventually(lambda: self.metric("service_up", use="watch"), 0)
        self.service.start()
        self.eventually(lambda: self.metric("service_up"), 3)
        self.expect_nothing(left.neighbour, left.router)
        self.assertEqual(
            self.service.metric(
                "siglane_items_total", method="ValidatePaths", result="valid"
            ),
            0,
        )

        self.service.stop()
        self.service.publish([])
        self.service.start()
        self.expect_verdict(left.router, V4, NOT_VALID)

    def test_a_key_that_may_not_sign_sends_routes_unsigned_until_it_may(self) -> None:
        self.local.settings["key"] = "absent"
        right = self.connect(self.right)
        right.router.send(wire.unsigned([OURS], LOCAL))
        self.expect_unsigned(right.neighbour, OURS)
        self.eventually(lambda: "signing has failed" in self.gateway.log())
        self.local.settings["key"] = f"as{LOCAL}"
        self.local.write_config()
        self.assertTrue(self.gateway.reload())
        self.expect_signed(right.neighbour, OURS)

    def test_a_notification_does_not_wait_for_the_server(self) -> None:
        self.start("--timeout=600")
        left = self.connect(self.left)
        self.service.stop()
        left.neighbour.send(self.route(V4), wire.message(wire.NOTIFICATION, b"\6\2"))
        left.neighbour.close()
        self.assertEqual(left.router.receive(), (wire.NOTIFICATION, b"\6\2"))

    def test_a_side_that_does_not_read_holds_up_only_its_own_session(self) -> None:
        left, right = self.connect(self.left), self.connect(self.right)
        chunk = (
            wire.unsigned([V4], LEFT, more=wire.attribute(200, bytes(4000), 0xC0)) * 64
        )
        left.neighbour.socket.settimeout(1)
        sent, deadline = 0, time.monotonic() + 60
        with self.assertRaises(socket.timeout):
            while sent < 256 << 20 and time.monotonic() < deadline:
                sent += left.neighbour.socket.send(chunk[sent % len(chunk) :])
        right.router.send(wire.unsigned([OURS], LOCAL))
        self.expect_signed(right.neighbour, OURS)
        left.router.send(END_OF_RIB)
        self.assertEqual(left.neighbour.take_update(), wire.Update())
        for _ in range(sent * 64 // len(chunk)):
            self.expect_verdict(left.router, V4, UNSIGNED)

    def test_more_routes_than_may_wait_all_arrive_and_are_all_judged_again(
        self,
    ) -> None:
        left = self.connect(self.left)
        prefixes = numbered(10_000)
        left.neighbour.send(*map(self.route, prefixes))
        self.service.publish([])
        not_valid = 0
        while not_valid < len(prefixes):
            not_valid += left.router.take_update().communities()[0][2] == NOT_VALID
        self.expect_nothing(left.neighbour, left.router)
        self.assertEqual(self.local.received("not_valid"), len(prefixes))
