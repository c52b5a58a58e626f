"""Serves the files that a release's user stored."""

import os
import shutil
import socket
from pathlib import Path

from deploy.harness import BUILD, DeployTest, run

from . import key_files

RELEASES = Path(__file__).parent / "releases"


class StoredServer:
    def __init__(
        self, test: DeployTest, release: str, siglane: Path = BUILD / "bin/siglane"
    ) -> None:
        self.folder = test.folder / release
        shutil.copytree(RELEASES / release / "stored", self.folder)
        self.keys = key_files.write(self.folder)
        # One certificate is the server's, the client's and their authority.
        cert, key = self.folder / "server.crt", self.folder / "server.key"
        run(
            *("openssl", "req", "-x509", "-newkey", "ec", "-noenc", "-subj", "/CN=a"),
            *("-pkeyopt", "ec_paramgen_curve:P-256", "-out", cert, "-keyout", key),
            *("-addext", "subjectAltName=DNS:localhost"),
        )
        # Flags replace the two settings that reach beyond the test.
        cache = socket.create_server(("127.0.0.1", 0))
        test.addCleanup(cache.close)
        self.server = test.start(
            [
                *(siglane, "serve", "--config", self.folder / "siglane.toml"),
                *("--rtr", f"127.0.0.1:{cache.getsockname()[1]}"),
                *("--socket-group", str(os.getegid())),
            ]
        )
        self.server.wait_for(lambda: "serving on 127" in self.server.log())
        port = self.server.log().split("serving on 127.0.0.1:")[1].split()[0]
        self.metrics = "127.0.0.2", self.server.port("127.0.0.2")
        # A prefix for commands that call it.
        self.client = [
            "env",
            f"SIGLANE_SERVER=127.0.0.1:{port}",
            "SIGLANE_SERVER_NAME=localhost",
            f"SIGLANE_SERVER_CA={cert}",
            f"SIGLANE_CLIENT_CERT={cert}",
            f"SIGLANE_CLIENT_KEY={key}",
        ]
