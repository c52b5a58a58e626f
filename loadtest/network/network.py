"""Routers with a gateway each, and the sessions between them."""

import contextlib
import itertools
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .daemons import PORT, Daemon, Setup
from .programs import Monitored, Program, Service

Table = dict[str, str | int | list[str]]


def as_toml(table: Table) -> str:
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in table.items())


class Router:
    """Without a daemon, the caller plays it at `setup.address`."""

    def __init__(
        self, network: "Network", asn: int, daemon: Daemon | None, originate: list[str]
    ) -> None:
        self.network = network
        self.setup = Setup(asn, network.new_address(), originate)
        self.outer = network.new_address()
        self.settings: Table = {
            "local-as": asn,
            "key": f"as{asn}",
            "originate": originate,
        }
        self.sessions: list[Table] = []
        self.config = network.folder / f"gateway{asn}.toml"
        server = f"--server={network.service.address}"
        self.gateway = Monitored(
            network.folder,
            f"gateway{asn}",
            "gateway",
            f"--config={self.config}",
            server,
        )
        self.make_daemon = daemon
        self.daemon: Program | None = None

    def add_session(self, asn: int, address: str | None = None) -> Table:
        """With a neighbour at `address`, or at a new one."""
        inner = self.network.new_address()
        self.setup.neighbours[inner] = asn
        self.sessions.append(
            {
                "peer-as": asn,
                "peer": f"{address or self.network.new_address()}:{PORT}",
                "outer": f"{self.outer}:{PORT}",
                "router": f"{self.setup.address}:{PORT}",
                "inner": f"{inner}:{PORT}",
            }
        )
        return self.sessions[-1]

    def link(self, other: "Router") -> None:
        self.add_session(other.setup.asn, other.outer)
        other.add_session(self.setup.asn, self.outer)

    def write_config(self) -> None:
        sessions = (f"\n[[session]]\n{as_toml(session)}" for session in self.sessions)
        self.config.write_text(as_toml(self.settings) + "".join(sessions))

    def start(self) -> None:
        self.write_config()
        self.gateway.start()
        if self.make_daemon:
            self.daemon = self.make_daemon(self.network.folder, self.setup)
            self.daemon.start()

    def received(self, verdict: str) -> float:
        return self.gateway.metric("siglane_gateway_received_routes", verdict=verdict)

    def sent(self, result: str) -> float:
        return self.gateway.metric("siglane_gateway_sent_routes", result=result)

    def sessions_up(self) -> float:
        return self.gateway.metric("siglane_gateway_session_up")


class Network:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.service = Service(folder)
        self.routers: list[Router] = []
        # Addresses of its own let any number of networks use the same port.
        chance = random.SystemRandom()
        self.subnet = f"127.{chance.randint(16, 254)}.{chance.randint(1, 254)}"
        self.hosts = itertools.count(1)

    def new_address(self) -> str:
        return f"{self.subnet}.{next(self.hosts)}"

    def add_router(self, asn: int, daemon: Daemon | None, *originate: str) -> Router:
        self.service.make_key(asn)
        self.routers.append(Router(self, asn, daemon, list(originate)))
        return self.routers[-1]

    def programs(self) -> list[Program]:
        daemons = [router.daemon for router in self.routers if router.daemon]
        return [*daemons, *(router.gateway for router in self.routers), self.service]

    def print_logs(self) -> None:
        for program in self.programs():
            print(f"-- {program.name}\n{program.log()[-3000:]}", file=sys.stderr)


@contextlib.contextmanager
def new_network() -> Iterator[Network]:
    """Its programs end with the `with` block."""
    # Not $TMPDIR, which may be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="siglane.", dir="/tmp") as folder:
        network = Network(Path(folder))
        try:
            yield network
        except Exception:
            network.print_logs()
            raise
        finally:
            for program in network.programs():
                program.stop()
