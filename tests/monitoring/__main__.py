"""Run by scripts/checks/monitoring, from the project's root."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import checks, stack

Check = Callable[[str], Iterator[str]]


def settled(find_faults: Callable[[], list[str]]) -> list[str]:
    """Rates need a few scrapes, and the first comes seconds after start-up."""
    deadline = time.monotonic() + stack.PATIENCE_SECONDS
    while (faults := find_faults()) and time.monotonic() < deadline:
        time.sleep(1)
    return faults


def check_everything(addresses: stack.Addresses) -> list[str]:
    prometheus = checks.Prometheus(addresses.prometheus)
    dashboard = Path("deploy/grafana/dashboards/siglane.json").read_text()
    page = Path("docs/monitoring.md").read_text()
    tests = Path("tests/monitoring/alerts_test.yaml").read_text()
    scrape = stack.fetch(f"http://{addresses.metrics}/metrics")
    scrape += stack.fetch(f"http://{addresses.gateway}/metrics")
    of_dashboard: Check = partial(checks.check_dashboard, prometheus)
    of_alerts: Check = partial(checks.check_alerts, prometheus)
    of_page: Check = partial(checks.check_documented_metrics, scrape)

    faults = settled(
        lambda: [*of_dashboard(dashboard), *of_alerts(checks.loaded_alerts(prometheus))]
    )
    alerts = checks.loaded_alerts(prometheus)
    faults += of_page(page)
    faults += checks.check_alerts_are_covered(alerts, tests, page)

    for check, text, right, wrong in (
        (of_dashboard, dashboard, "nonce_pool_depth", "nonce_pool_dept"),
        (of_dashboard, dashboard, "by (method, le)", "by (metod, le)"),
        (of_dashboard, dashboard, "by (method, le)", "by (method)"),
        (of_alerts, alerts, "nonce_faults_total", "nonce_fault_total"),
        (of_alerts, alerts, "permission_denied", "permision_denied"),
        (of_page, page, "siglane_workers`", "siglane_worker`"),
    ):
        if not faults and not any(check(text.replace(right, wrong))):
            faults.append(f"the check misses {wrong} in place of {right}")
    if not faults:
        print(
            f"All {len(checks.queries_of(dashboard))} queries of the dashboard return"
            f" data, all {len(json.loads(alerts))} alerts find their series, and all"
            f" {scrape.count('# TYPE')} metrics are documented."
            " Planted misspellings are caught."
        )
    return faults


with stack.running() as running:
    if found := check_everything(running):
        sys.exit("\n".join(found))
