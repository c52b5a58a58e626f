"""Each check takes a file's text, and yields what is wrong with it."""

import json
import math
import re
import urllib.error
import urllib.parse
from collections.abc import Iterator
from typing import Any

from .stack import fetch

SELECTOR = re.compile(r"\b(?:siglane_\w+|up\b)(?:\{[^}]*\})?")
# What Grafana would put in, with "All" chosen.
VARIABLES = {"$__rate_interval": "10s", "$job": "siglane", "$instance": ".+"}


class Prometheus:
    def __init__(self, address: str) -> None:
        self.address = address

    def ask(self, path: str, **parameters: str) -> Any:
        query = urllib.parse.urlencode(parameters)
        return json.loads(fetch(f"http://{self.address}/api/v1/{path}?{query}"))["data"]

    def labels_with_data(self, query: str) -> list[dict[str, str]]:
        """Of each series of the result that has a number."""
        for variable, value in VARIABLES.items():
            query = query.replace(variable, value)
        try:
            result = self.ask("query", query=query)["result"]
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{query}: {error.read().decode()}") from None
        return [s["metric"] for s in result if math.isfinite(float(s["value"][1]))]


def check_selectors(prometheus: Prometheus, where: str, query: str) -> Iterator[str]:
    """One at a time, since an `or` or an `absent` would hide a missing one."""
    for selector in SELECTOR.findall(query):
        if not prometheus.labels_with_data(selector):
            yield f"{where}: nothing matches {selector}"


def queries_of(dashboard: str) -> list[tuple[str, dict[str, str]]]:
    """With their panels' titles. Those of collapsed rows are nested."""
    outer = json.loads(dashboard)["panels"]
    panels = outer + [inner for row in outer for inner in row.get("panels", [])]
    return [(p["title"], target) for p in panels for target in p.get("targets", [])]


def check_dashboard(prometheus: Prometheus, dashboard: str) -> Iterator[str]:
    for title, target in queries_of(dashboard):
        yield from check_selectors(prometheus, title, target["expr"])
        series = prometheus.labels_with_data(target["expr"])
        if not series:
            yield f"{title}: no data from {target['expr']}"
        for label in re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]):
            if not all(label in labels for labels in series):
                yield f"{title}: the legend's {label} is not a label"

    for variable in json.loads(dashboard)["templating"]["list"]:
        if variable["type"] != "query":
            continue
        parts = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"])
        series = prometheus.labels_with_data(parts[1]) if parts else []
        if not parts or not any(parts[2] in labels for labels in series):
            yield f"${variable['name']}: no values from {variable['query']}"


def loaded_alerts(prometheus: Prometheus) -> str:
    groups = prometheus.ask("rules")["groups"]
    return json.dumps([rule for group in groups for rule in group["rules"]])


def check_alerts(prometheus: Prometheus, alerts: str) -> Iterator[str]:
    for rule in json.loads(alerts):
        yield from check_selectors(prometheus, rule["name"], rule["query"])
        if rule["health"] != "ok" or rule["state"] == "firing":
            yield f"{rule['name']}: {rule['state']}, with health {rule['health']}"


def differences(what: str, listed: list[str], real: set[str]) -> Iterator[str]:
    for entry in sorted(real | set(listed)):
        if listed.count(entry) != (entry in real):
            state = "exists" if entry in real else "does not exist"
            yield f"{what}: {entry} {state}, and is listed {listed.count(entry)} times"


def check_documented_metrics(scrape: str, page: str) -> Iterator[str]:
    """Names, labels and types, against the tables' first two columns."""
    real = set()
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)$", scrape, re.MULTILINE):
        sample = re.search(rf"^{name}(_count)?(\{{.*\}})? ", scrape, re.MULTILINE)
        labels = ",".join(re.findall(r'(\w+)="', sample[0] if sample else ""))
        real.add(f"{name}{{{labels}}} {kind}".replace("{}", ""))
    rows = re.findall(r"^\| (`siglane_.*?) \| (\w+) \|", page, re.MULTILINE)
    listed = [
        f"{name} {kind.lower()}"
        for names, kind in rows
        for name in re.findall(r"`(.+?)`", names)
    ]
    return differences("documented metrics", listed, real)


def check_alerts_are_covered(alerts: str, tests: str, page: str) -> Iterator[str]:
    rules = json.loads(alerts)
    listed = re.findall(r"^\| `(Siglane\w+` \| \w+) \|", page, re.MULTILINE)
    real = {f"{rule['name']}` | {rule['labels']['severity']}" for rule in rules}
    yield from differences("documented alerts", listed, real)
    tested = list(set(re.findall(r"alertname: (\w+)", tests)))
    yield from differences("tested alerts", tested, {rule["name"] for rule in rules})
