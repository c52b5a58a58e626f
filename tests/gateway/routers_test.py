"""Debian's BIRD, FRR and GoBGP in a row, with a gateway in front of each."""

from loadtest.network import wire
from loadtest.network.daemons import bird, frr, gobgp
from loadtest.network.speaker import Speaker

from . import signatures
from .harness import OURS, V4, V6, NetworkTest, numbered
from .signatures import Key

ROW = [64496, 64497, 64498]
FEEDER, OBSERVER = 64510, 64511


class RoutersTest(NetworkTest):
    def start(self, *originate: str) -> None:
        """BIRD originates these. Each daemon has a feeder and an observer too."""
        self.row = [
            self.network.add_router(asn, daemon, *(originate if daemon is bird else ()))
            for asn, daemon in zip(ROW, (bird, frr, gobgp))
        ]
        self.row[0].link(self.row[1])
        self.row[1].link(self.row[2])
        self.feeds = [router.add_session(FEEDER) for router in self.row]
        self.views = [router.add_session(OBSERVER) for router in self.row]
        self.key = Key(FEEDER)
        self.service.start()
        self.records = [*self.service.own_keys(), self.key.record()]
        self.service.publish(self.records)
        for router in self.row:
            router.setup.hold_time = 9
            router.gateway.command.append("--timeout=2")
            router.start()

    def signed_path(self, update: wire.Update, prefix: str) -> list[int]:
        """The ASes of a route whose signatures hold."""
        hops = signatures.decode(update.attributes[wire.BGPSEC])
        self.assertTrue(signatures.verifies(prefix, hops, OBSERVER, self.records))
        return [hop.asn for hop in hops]

    def test_a_route_crosses_all_three_and_each_filters_a_forged_one(self) -> None:
        self.start(OURS, V6)
        observers = [self.keep(Speaker.join(session)) for session in self.views]
        for prefix in (OURS, V6):
            update = observers[2].await_route(prefix)
            self.assertEqual(self.signed_path(update, prefix), ROW[::-1])
            self.assertEqual(update.communities(), [])

        forged = self.key.extend(V4, [], 7)
        for router, feed, observer, control in zip(
            self.row, self.feeds, observers, numbered(3)
        ):
            feeder = self.keep(Speaker.join(feed))
            genuine = self.key.extend(control, [], router.setup.asn)
            feeder.send(
                wire.signed(
                    V4,
                    signatures.encode(forged),
                    wire.large((router.setup.asn, 8205, 1)),
                )
            )
            feeder.send(wire.signed(control, signatures.encode(genuine)))
            self.assertEqual(
                self.signed_path(observer.await_route(control), control),
                [router.setup.asn, FEEDER],
            )
            self.assertNotIn(V4, observer.routes)
            self.assertEqual(router.received("not_valid"), 1)
            # With a good signature, the same prefix is let through.
            feeder.send(
                wire.signed(
                    V4, signatures.encode(self.key.extend(V4, [], router.setup.asn))
                )
            )
            self.assertEqual(self.signed_path(observer.await_route(V4), V4)[-1], FEEDER)
            feeder.send(wire.update(withdrawn=wire.nlri(V4)))
            # Once a later route has reached everyone, so has the withdrawal.
            later = control.replace("10.", "172.", 1)
            feeder.send(
                wire.signed(
                    later,
                    signatures.encode(self.key.extend(later, [], router.setup.asn)),
                )
            )
            for each in observers:
                each.await_route(later)
                while V4 in each.routes:
                    each.take_update()

    def test_keys_gateways_and_the_service_go_and_return_under_load(self) -> None:
        prefixes = numbered(3000)
        self.start(*prefixes)
        first, middle, last = self.row
        observer = self.keep(Speaker.join(self.views[2]))

        def all_arrive_valid() -> None:
            self.eventually(
                lambda: (last.received("valid"), last.sent("signed") >= len(prefixes)),
                (len(prefixes), True),
            )
            while len(observer.routes) < len(prefixes) or not all(
                len(update.attributes.get(wire.BGPSEC, b"")) > 250
                for update in observer.routes.values()
            ):
                observer.take_update()
            for prefix in prefixes[::500]:
                self.assertEqual(
                    self.signed_path(observer.routes[prefix], prefix), ROW[::-1]
                )

        def all_go() -> None:
            while observer.routes:
                observer.take_update()

        # The service dies as the first routes flow, and stays away past the wait.
        self.eventually(
            lambda: middle.gateway.metric("siglane_gateway_received_routes") > 0
        )
        self.service.stop()
        self.eventually(lambda: last.gateway.metric("siglane_gateway_service_up"), 0)
        self.service.start()
        all_arrive_valid()
        for router in self.row:
            self.assertNotIn("closed", router.gateway.log())

        self.service.publish(self.records[1:])  # BIRD's key is withdrawn.
        all_go()
        self.assertEqual(middle.received("not_valid"), len(prefixes))
        self.service.publish(self.records)
        all_arrive_valid()

        # A gateway dies, and its routes come back while the service is away.
        for router in (first, middle):
            router.gateway.stop()
            all_go()
            self.service.stop()
            router.gateway.start()
            self.eventually(lambda: last.received("unsigned"), len(prefixes))
            self.assertEqual(last.received("valid") + last.received("not_valid"), 0)
            self.service.start()
            all_arrive_valid()
