"""Renders the Helm chart."""

import functools
import shutil
import subprocess
from typing import Any

import yaml  # type: ignore[import-untyped]

from .harness import SOURCE, attempt

CHART = SOURCE / "deploy/helm/siglane"
HELM = shutil.which("helm") or "helm"

# Manifests by their kind.
Manifests = dict[str, Any]


def values(name: str) -> str:
    """The flag for one of the chart's sets of test values."""
    return f"--values={CHART}/ci/{name}-values.yaml"


def template(*flags: str) -> subprocess.CompletedProcess[str]:
    return attempt(HELM, "template", "fleet", CHART, "--kube-version=1.31.0", *flags)


@functools.cache
def render(*flags: str) -> Manifests:
    done = template(*flags)
    if done.returncode != 0:
        raise AssertionError(done.stderr)
    return {manifest["kind"]: manifest for manifest in yaml.safe_load_all(done.stdout)}


def pod_of(manifests: Manifests) -> Any:
    return manifests["Deployment"]["spec"]["template"]["spec"]


def container_of(manifests: Manifests) -> Any:
    (container,) = pod_of(manifests)["containers"]
    return container
