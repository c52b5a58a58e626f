"""Connections, capabilities, and the messages that only pass through."""

import socket
import struct

from loadtest.network import wire
from loadtest.network.speaker import Speaker, endpoint

from .harness import (
    BGPSEC,
    END_OF_RIB,
    LEFT,
    LOCAL,
    UNSIGNED,
    V4,
    VALID,
    GatewayTest,
    numbered,
)

TCP_MD5SIG, IP_MINTTL = 14, 21


def set_password(connection: socket.socket, peer: object, password: bytes) -> None:
    address = struct.pack(
        "=HH4s", socket.AF_INET, 0, socket.inet_aton(endpoint(peer)[0])
    )
    option = struct.pack("=128s2xH4x80s", address, len(password), password)
    connection.setsockopt(socket.IPPROTO_TCP, TCP_MD5SIG, option)


class SessionsTest(GatewayTest):
    def test_bgpsec_is_offered_and_what_would_hide_routes_is_not(self) -> None:
        kept = [(2, b""), (6, b""), (64, b"\0\x78"), (200, b"abc")]
        dropped = [(69, b"\0\1\1\3\0\1\x80\3\0\2\1\1"), (70, b""), (67, b"")]
        ends = self.connect(
            self.left, BGPSEC + kept + dropped, wire.UNICAST[:1] + kept + dropped
        )
        left_over = [*kept, (69, b"\0\1\x80\3")]
        self.assertCountEqual(
            ends.inward, [*wire.UNICAST, *left_over, (65, LEFT.to_bytes(4))]
        )
        self.assertCountEqual(
            ends.outward,
            [
                wire.UNICAST[0],
                wire.SENDS[0],
                wire.RECEIVES[0],
                *left_over,
                (65, LOCAL.to_bytes(4)),
            ],
        )
        self.assertEqual(
            (self.metric("bgpsec", family="ipv4"), self.metric("bgpsec")), (2, 2)
        )

    def test_a_full_list_of_capabilities_takes_the_long_form(self) -> None:
        filler = (200, bytes(230))
        ends = self.connect(self.left, BGPSEC, [*wire.UNICAST, filler])
        self.assertCountEqual(ends.outward, [*BGPSEC, filler, (65, LOCAL.to_bytes(4))])

    def test_without_a_key_it_only_receives(self) -> None:
        self.local.settings = {"local-as": LOCAL}
        ends = self.connect(self.left)
        self.assertEqual([c for c in ends.outward if c[0] == 7], wire.RECEIVES)
        ends.neighbour.send(self.route(V4))
        self.expect_verdict(ends.router, V4, VALID)

    def test_all_else_passes_unchanged_and_in_order(self) -> None:
        ends = self.connect(self.left)
        vpn = wire.attribute(wire.REACH, b"\0\1\x80\x0c" + bytes(13) + b"opaque")
        others = [
            wire.update(wire.as_path(LEFT) + vpn + wire.large((LEFT, 1, 1))),
            wire.update(wire.attribute(wire.UNREACH, b"\0\x19\x46\xff")),
            wire.update(wire.attribute(wire.UNREACH, b"\0\2\1")),
            END_OF_RIB,
            wire.message(wire.REFRESH, b"\0\1\0\1"),
            wire.message(wire.KEEPALIVE),
            wire.message(wire.NOTIFICATION, b"\6\2\3bye"),
        ]
        ends.router.send(*others)
        self.assertEqual(
            [wire.message(*ends.neighbour.receive()) for _ in others], others
        )
        ends.neighbour.send(self.route(V4), *others)
        ends.neighbour.close()
        self.expect_verdict(ends.router, V4, VALID)
        self.assertEqual([wire.message(*ends.router.receive()) for _ in others], others)
        self.assertRaises(EOFError, ends.router.receive)
        self.assertEqual(
            (self.local.sessions_up(), self.metric("received_routes")), (0, 0)
        )

    def test_each_side_is_called_from_the_matching_address(self) -> None:
        _, router = self.dial(self.left)
        self.assertEqual(
            router.socket.getpeername()[0], endpoint(self.left["inner"])[0]
        )
        listener = self.listen(self.left["peer"])
        self.keep(Speaker.call(self.left, "router", "inner")).send(
            wire.open_message(LOCAL, [])
        )
        neighbour = self.keep(Speaker(listener.accept()[0]))
        self.assertEqual(neighbour.socket.getpeername()[0], self.local.outer)
        self.assertEqual(neighbour.receive()[0], wire.OPEN)

    def test_the_outer_side_may_be_ipv6(self) -> None:
        try:
            with socket.create_server(("::1", 0), family=socket.AF_INET6) as probe:
                port = probe.getsockname()[1]
        except OSError:
            self.skipTest("there is no IPv6 on loopback")
        self.left.update(peer=f"[::1]:{port - 1}", outer=f"[::1]:{port}")
        ends = self.connect(self.left)
        ends.neighbour.send(self.route(V4))
        self.expect_verdict(ends.router, V4, VALID)

    def test_a_stranger_is_refused(self) -> None:
        self.start()
        for own, other in (("peer", "inner"), ("router", "outer"), ("inner", "outer")):
            self.assertRaises(
                EOFError, self.keep(Speaker.call(self.left, own, other)).receive
            )
        self.assertEqual(self.metric("strangers_total"), 3)

    def test_surplus_connections_leave_the_established_one_alone(self) -> None:
        ends = self.connect(self.left)
        surplus = [self.dial(self.left)[0] for _ in range(4)]
        self.assertRaises(EOFError, surplus[0].receive)
        self.expect_nothing(ends.neighbour, ends.router)

    def test_a_broken_rule_ends_the_session_with_a_notification(self) -> None:
        opening = wire.open_message(LEFT, BGPSEC)
        for octets, code in (
            (wire.open_message(7, []), (2, 2)),
            (opening + END_OF_RIB, (5, 0)),
            (opening * 2, (5, 0)),
            (wire.message(wire.OPEN, opening[19:-1]), (2, 0)),
            (b"GET / HTTP/1.0\r\n\r\n\r\n", (1, 1)),
        ):
            neighbour, router = self.dial(self.left)
            neighbour.send(octets)
            self.expect_end(neighbour, *code)
            self.expect_end(router, 6, 4)
        for octets, code in (
            (wire.unsigned(numbered(1100), LEFT), (1, 2)),
            (wire.update(wire.reach(V4) * 2), (3, 1)),
            (wire.update(withdrawn=b"\x21" + bytes(5)), (3, 1)),
        ):
            ends = self.connect(self.left)
            ends.neighbour.send(octets)
            self.expect_end(ends.neighbour, *code)
        self.assertEqual(self.metric("connections_ended_total", reason="protocol"), 8)
        self.eventually(
            lambda: f"an OPEN for AS7, but peer-as is {LEFT}" in self.gateway.log()
        )

    def test_too_many_routes_end_that_session_alone(self) -> None:
        self.left["max-routes"] = 3
        left, right = self.connect(self.left), self.connect(self.right)
        for prefix in numbered(3) * 2:
            left.neighbour.send(wire.unsigned([prefix], LEFT))
            self.expect_verdict(left.router, prefix, UNSIGNED)
        left.neighbour.send(self.route(V4))
        self.expect_end(left.neighbour, 6, 1)
        self.expect_end(left.router, 6, 1)
        self.expect_nothing(right.neighbour, right.router)
        self.assertEqual(self.metric("connections_ended_total", reason="limit"), 1)

    def test_a_reload_touches_only_the_sessions_that_changed(self) -> None:
        left, right = self.connect(self.left), self.connect(self.right)
        self.local.sessions.remove(self.right)
        added = self.local.add_session(7)
        with socket.create_server(endpoint(added["inner"])):
            self.local.write_config()
            self.assertFalse(self.gateway.reload())
        self.assertEqual(
            (self.metric("last_reload_successful"), self.local.sessions_up()), (0, 2)
        )

        self.assertTrue(self.gateway.reload())
        self.expect_end(right.neighbour, 6, 3)
        self.expect_end(right.router, 6, 3)
        self.assertRaises(
            ConnectionRefusedError, Speaker.call, self.right, "router", "inner"
        )
        self.connect(added)
        self.expect_nothing(left.neighbour, left.router)
        self.assertEqual(len(self.gateway.page()["siglane_gateway_session_up"]), 2)

    def reaches_router(self, password: bytes = b"", ttl: int = 64) -> bool:
        with socket.socket() as neighbour:
            neighbour.settimeout(1.5)
            neighbour.bind((endpoint(self.left["peer"])[0], 0))
            neighbour.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, ttl)
            if password:
                set_password(neighbour, self.left["outer"], password)
            try:
                neighbour.connect(endpoint(self.left["outer"]))
                router = self.keep(Speaker(self.listener.accept()[0]))
                router.socket.settimeout(1.5)
                neighbour.sendall(wire.open_message(LEFT, []))
                return router.receive()[0] == wire.OPEN
            except TimeoutError:
                return False

    def expect_call(self, listener: socket.socket) -> None:
        self.keep(Speaker.call(self.left, "router", "inner")).send(
            wire.open_message(LOCAL, [])
        )
        self.assertEqual(
            self.keep(Speaker(listener.accept()[0])).receive()[0], wire.OPEN
        )

    def test_a_password_guards_both_ways(self) -> None:
        listener = self.listen(self.left["peer"])
        try:
            set_password(listener, self.left["outer"], b"sesame")
        except OSError:
            self.skipTest("the kernel lacks TCP MD5")
        (self.network.folder / "password").write_text(
            "sesame\r\n", encoding="utf-8-sig"
        )
        self.left["password-file"] = "password"
        self.start()
        self.assertEqual(
            [self.reaches_router(p) for p in (b"", b"wrong", b"sesame")],
            [False, False, True],
        )
        self.expect_call(listener)
        self.connect(self.right)
        del self.left["password-file"]
        self.local.write_config()
        self.assertTrue(self.gateway.reload())
        self.assertTrue(self.reaches_router())

    def test_a_distant_neighbour_is_not_heard(self) -> None:
        self.left["ttl-hops"] = 2
        self.start()
        self.assertEqual(
            [self.reaches_router(ttl=ttl) for ttl in (253, 254)], [False, True]
        )
        listener = self.listen(self.left["peer"])
        listener.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 255)
        listener.setsockopt(socket.IPPROTO_IP, IP_MINTTL, 255)
        self.expect_call(listener)
