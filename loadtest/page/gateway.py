"""The modelled full table, from a neighbour through BIRD to a second neighbour."""

import contextlib
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from loadtest.network import wire
from loadtest.network.daemons import bird
from loadtest.network.network import new_network
from loadtest.network.speaker import Speaker
from loadtest.processes import MeasurementError, cpu_seconds, peak_resident_mib

from .server import Json

TABLE_WRITER = "build/bin/siglane_table"
LOCAL, ONWARD = 64500, 64511
# Those routes whose new signature is verified afterwards.
SAMPLE_INTERVAL = 1000


def collect(speaker: Speaker, routes: int) -> list[bytes]:
    """Reads that many announcements, and gives a sample of their messages."""
    sample, count = [], 0
    read = speaker.input.read
    while count < routes:
        header = read(19)
        if len(header) < 19:
            raise MeasurementError("the second neighbour's session ended")
        body = read((header[16] << 8 | header[17]) - 19)
        if len(body) > 100:  # Not a keepalive or End-of-RIB.
            count += 1
            if count % SAMPLE_INTERVAL == 1:
                sample.append(body)
    return sample


def write_dump(path: Path, bodies: list[bytes]) -> None:
    """As MRT, for `siglane bgpsec validate`."""
    session = LOCAL.to_bytes(4) + ONWARD.to_bytes(4) + b"\0\0\0\1" + bytes(8)
    records = (session + wire.message(wire.UPDATE, body) for body in bodies)
    head = bytes(4) + b"\0\x10\0\4"
    path.write_bytes(b"".join(head + len(r).to_bytes(4) + r for r in records))


def measure(routes: int | None = None) -> Json:
    with new_network() as network, contextlib.ExitStack() as stack:
        folder, service = network.folder, network.service
        limit = [str(routes)] if routes else []
        table = json.loads(
            subprocess.check_output([TABLE_WRITER, folder, str(LOCAL), *limit])
        )
        wanted = table["routes"] - table["forged"]
        router = network.add_router(LOCAL, bird)
        sessions = [router.add_session(asn) for asn in (table["peer_as"], ONWARD)]
        service.start()
        keys = json.loads((folder / "table-keys.json").read_text())["bgpsec_keys"]
        service.publish(keys + service.own_keys())
        router.start()
        assert router.daemon
        feeder, receiver = (
            stack.enter_context(contextlib.closing(Speaker.join(s))) for s in sessions
        )
        programs = {
            "gateway": router.gateway,
            "bird": router.daemon,
            "service": service,
        }
        before = {name: cpu_seconds(program.pid) for name, program in programs.items()}

        def feed() -> None:
            with feeder.sending, (folder / "table.bgp").open("rb") as updates:
                feeder.socket.sendfile(updates)

        began = time.monotonic()
        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(feed)
            sample = collect(receiver, wanted)
            feeding.result()
        figures: Json = {"routes": table["routes"], "seconds": time.monotonic() - began}
        for name, program in programs.items():
            figures[name] = {
                "cpu_seconds": cpu_seconds(program.pid) - before[name],
                "peak_mib": peak_resident_mib(program.pid),
            }

        counts = (
            router.received("valid"),
            router.received("not_valid"),
            router.sent("signed"),
        )
        if counts != (wanted, table["forged"], wanted):
            raise MeasurementError(
                f"valid, not valid and signed were {counts}, of {table}"
            )
        write_dump(folder / "sample.mrt", sample)
        service.run(
            "bgpsec", "validate", "--require-signed", str(folder / "sample.mrt")
        )
        return figures
