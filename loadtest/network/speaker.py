"""One end of a BGP session, played by a script."""

import contextlib
import socket
import threading
import time

from . import wire
from .network import Table

PATIENCE_SECONDS = 60


def endpoint(text: object) -> tuple[str, int]:
    host, _, port = str(text).rpartition(":")
    return host.strip("[]"), int(port)


class Speaker:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(PATIENCE_SECONDS)
        self.socket = connection
        self.input = connection.makefile("rb")
        self.sending = threading.Lock()
        self.routes: dict[str, wire.Update] = {}  # As take_update has left them.

    @staticmethod
    def call(session: Table, own: str = "peer", other: str = "outer") -> "Speaker":
        source = (endpoint(session[own])[0], 0)
        return Speaker(socket.create_connection(endpoint(session[other]), 60, source))

    @staticmethod
    def join(
        session: Table, capabilities: list[wire.Capability] | None = None
    ) -> "Speaker":
        """As the neighbour of a real daemon, which may have yet to start."""
        offered = (
            wire.UNICAST + wire.SENDS + wire.RECEIVES
            if capabilities is None
            else capabilities
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            speaker = Speaker.call(session)
            with contextlib.suppress(OSError, EOFError):
                speaker.send(
                    wire.open_message(int(str(session["peer-as"])), offered, 90)
                )
                if speaker.receive()[0] == wire.OPEN:
                    speaker.send(wire.message(wire.KEEPALIVE))
                    if speaker.receive()[0] == wire.KEEPALIVE:
                        threading.Thread(target=speaker.keep_alive, daemon=True).start()
                        return speaker
            speaker.close()
            time.sleep(0.2)
        raise TimeoutError(f"no session for {session['peer']}")

    def keep_alive(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                time.sleep(1)
                self.send(wire.message(wire.KEEPALIVE))

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def send(self, *messages: bytes) -> None:
        with self.sending:
            self.socket.sendall(b"".join(messages))

    def receive(self) -> tuple[int, bytes]:
        """The next message's type and body."""
        header = self.input.read(19)
        if len(header) < 19:
            raise EOFError
        return header[18], self.input.read(int.from_bytes(header[16:18]) - 19)

    def take_update(self) -> wire.Update:
        deadline = time.monotonic() + PATIENCE_SECONDS
        kind, body = self.receive()
        while kind == wire.KEEPALIVE and time.monotonic() < deadline:
            kind, body = self.receive()
        if kind != wire.UPDATE:
            raise ConnectionError(f"a message of type {kind}: {body.hex()}")
        update = wire.Update.parse(body)
        for prefix in update.withdrawn:
            self.routes.pop(prefix, None)
        self.routes.update(dict.fromkeys(update.announced, update))
        return update

    def await_route(self, prefix: str) -> wire.Update:
        while prefix not in self.routes:
            self.take_update()
        return self.routes[prefix]
