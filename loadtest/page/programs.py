"""Sections that another program measures. These only run it and read its report."""

import json
import re
import subprocess

from .sections import Effort
from .server import Json, MeasurementError


def output_of(*command: str) -> str:
    text = subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout
    print(text)
    return text


def library(_: Effort) -> Json:
    """By the number of keys and then the way of submitting."""
    text = output_of("build/tests/bin/library_rate")
    figures: Json = {}
    for keys, way, rate, ratio in re.findall(
        r"^ *(\d+)  (\S.*?)  +(\d+) +([\d.]+) +\d+$", text, re.MULTILINE
    ):
        figures.setdefault(keys, {})[way] = {"rate": int(rate), "ratio": float(ratio)}
    if not figures:
        raise MeasurementError("library_rate printed no figures")
    return figures


def nginx(effort: Effort) -> Json:
    """By the version of TLS."""
    handshakes = f"--handshakes={effort.count(1000)}"
    text = output_of("scripts/benchmark-nginx", "--json", handshakes)
    try:
        return {row.pop("tls"): row for row in map(json.loads, text.splitlines())}
    except json.JSONDecodeError as error:
        raise MeasurementError(f"not a line of JSON: {error.doc!r}") from error


def overload(effort: Effort) -> Json:
    """By flood."""
    only = ["Compressed"] if effort.quick else []
    lines = output_of("build/tests/bin/overload_benchmark", *only).splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]
    return {
        row[0]: {"peak_mib": float(row[1]), "longest_wait": float(row[6])}
        for row in rows[2:]
    }


PROGRAMS = {section.__name__: section for section in (library, nginx, overload)}
