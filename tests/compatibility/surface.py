"""Lists the flags and metrics of a `siglane`, one a line.

env -C tests python3 -m compatibility.surface RELEASE PROGRAM
"""

import http.client
import re
import sys
from pathlib import Path

from deploy.harness import DeployTest, run

from .stored import StoredServer

# Their values depend on the machine or the settings.
OPEN_LABELS = re.compile(r'\b(version|backend|cache|le)="[^"]*"')


def flags(siglane: Path, *command: str) -> set[str]:
    text = run(siglane, *command, "--help")
    found = {
        " ".join(["flag", *command, name])
        for names in re.findall(r"^  (-\S+)", text, re.MULTILINE)
        for name in names.split(",")
    }
    listed = text.partition("Subcommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\S+)", listed, re.MULTILINE):
        found |= flags(siglane, *command, name)
    return found


def metrics(server: StoredServer) -> set[str]:
    connection = http.client.HTTPConnection(*server.metrics)
    connection.request("GET", "/metrics")
    text = OPEN_LABELS.sub(r"\1", connection.getresponse().read().decode())
    connection.close()
    found = {"type " + kind for kind in re.findall(r"^# TYPE (.*)", text, re.MULTILINE)}
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", text, re.MULTILINE):
        found |= {f"label {name} {label}" for label in labels.split(",")}
    return found


def main() -> None:
    release, siglane = sys.argv[1], Path(sys.argv[2]).resolve()
    test = DeployTest()
    test.setUp()
    try:
        lines = flags(siglane) | metrics(StoredServer(test, release, siglane))
    finally:
        test.doCleanups()
    print("\n".join(sorted(lines)))


if __name__ == "__main__":
    main()
