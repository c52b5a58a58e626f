"""What the Helm chart renders, and what it refuses."""

import json
import re
import unittest

import kubernetes_validate  # type: ignore[import-not-found]

from .chart import CHART, HELM, container_of, pod_of, render, template, values
from .harness import SOURCE, run

VALUE_SETS = [
    [],
    [values("signing")],
    [values("mesh")],
    [values("everything")],
    ["--set=ipFamilies={IPv6,IPv4}"],
]
# The oldest that Chart.yaml allows, and the newest that has a schema.
KUBERNETES = ["1.25", "1.37"]

# Flags that are added to the signing values, and the setting that the error names.
REFUSED = [
    ("--set-json=cores=1.5", "cores"),
    ("--set=cores=500m", "cores"),
    ("--set=cores=0", "cores"),
    ("--set=resources.requests.cpu=500m", "resources"),
    ("--set=memoryMiB=600", "memoryMiB"),
    ("--set=ipFamilies={ipv6}", "ipFamilies"),
    ("--set=nonces=pool", "nodesAreNeverRestoredFromSnapshots"),
    ("--set-string=nodesAreNeverRestoredFromSnapshots=false", "nodesAreNever"),
    ("--set=extraArgs={--nonces=pool}", "extraArgs"),
    ("--set=extraArgs={--insecure}", "extraArgs"),
    ("--set=tls.mutual=false", "mutual"),
    ("--set=tls.secretName=", "secretName"),
    ("--set-json=policy=[]", "policy"),
    ("--set=insecure=true", "identities"),
    (
        "--set=insecure=true,networkPolicy.enabled=false --set-json=policy=[]",
        "networkPolicy",
    ),
    ("--set=keys.secretName=,keys.bind.main={64496}", "bind"),
    ("--set-json=networkPolicy.clients=[{}]", "clients"),
    ("--set=routerKeys.rtr={cache}", "rtr"),
    ("--set=routerKeys.file.path=keys.json", "volume"),
    ("--set=autoscaling.enabled=true,autoscaling.minReplicas=20", "minReplicas"),
    ("--set=disruptionBudget.maxUnavailable=0", "maxUnavailable"),
]


class Chart(unittest.TestCase):
    def test_helm_lint_passes(self) -> None:
        for flags in VALUE_SETS:
            run(HELM, "lint", "--strict", "--kube-version=1.31.0", CHART, *flags)

    def test_manifests_fit_the_schemas_of_kubernetes(self) -> None:
        for flags in VALUE_SETS:
            for kind, manifest in render(*flags).items():
                # That kind is the Prometheus Operator's.
                for version in KUBERNETES if kind != "ServiceMonitor" else []:
                    kubernetes_validate.validate(manifest, version, strict=True)

    def test_unsafe_values_are_refused_by_name(self) -> None:
        for flags, setting in REFUSED:
            with self.subTest(flags):
                done = template(values("signing"), *flags.split())
                self.assertNotEqual(done.returncode, 0)
                self.assertIn(setting, done.stderr)

    def test_nonces_are_hedged_unless_the_operator_rules_out_snapshots(self) -> None:
        stated = "--set=nodesAreNeverRestoredFromSnapshots=true"
        for flags, mode in (
            ([], "hedged"),
            (["--set=nonces=auto"], "auto"),
            ([stated], "pool"),
            ([stated, "--set=nonces=hedged"], "hedged"),
        ):
            arguments = container_of(render(values("signing"), *flags))["args"]
            chosen = [word for word in arguments if word.startswith("--nonces")]
            self.assertEqual(chosen, [f"--nonces={mode}"])

    def test_the_server_listens_in_the_families_of_the_service(self) -> None:
        for families, host, policy in (
            ("null", "0.0.0.0", None),
            ('["IPv4"]', "0.0.0.0", "SingleStack"),
            ('["IPv6"]', "[::]", "SingleStack"),
            ('["IPv4","IPv6"]', "[::]", "RequireDualStack"),
        ):
            manifests = render(f"--set-json=ipFamilies={families}")
            arguments = container_of(manifests)["args"]
            self.assertIn(f"--listen={host}:7443", arguments)
            self.assertIn(f"--metrics-listen={host}:7444", arguments)
            service = manifests["Service"]["spec"]
            self.assertEqual(service.get("ipFamilies"), json.loads(families))
            self.assertEqual(service.get("ipFamilyPolicy"), policy)

    def test_pods_qualify_for_cores_of_their_own(self) -> None:
        for flags in VALUE_SETS:
            container = container_of(render(*flags))
            requests = container["resources"]["requests"]
            self.assertEqual(requests, container["resources"]["limits"])
            self.assertIn(f"--workers={int(requests['cpu'])}", container["args"])

    def test_selectors_and_port_names_match_what_they_refer_to(self) -> None:
        manifests = render(values("everything"))
        specs = {kind: manifest.get("spec") for kind, manifest in manifests.items()}
        labels = specs["Deployment"]["template"]["metadata"]["labels"]
        for selector in (
            specs["Deployment"]["selector"]["matchLabels"],
            specs["Service"]["selector"],
            specs["PodDisruptionBudget"]["selector"]["matchLabels"],
            specs["NetworkPolicy"]["podSelector"]["matchLabels"],
        ):
            self.assertIn("app.kubernetes.io/instance", selector)
            self.assertLessEqual(selector.items(), labels.items())
        self.assertLessEqual(
            specs["ServiceMonitor"]["selector"]["matchLabels"].items(),
            manifests["Service"]["metadata"]["labels"].items(),
        )
        ports = {port["name"] for port in container_of(manifests)["ports"]}
        self.assertEqual(
            {port["targetPort"] for port in specs["Service"]["ports"]}, ports
        )
        rules = specs["NetworkPolicy"]["ingress"]
        self.assertEqual({rule["ports"][0]["port"] for rule in rules}, ports)
        self.assertEqual(specs["Service"]["clusterIP"], "None")
        target = specs["HorizontalPodAutoscaler"]["scaleTargetRef"]["name"]
        self.assertEqual(target, manifests["Deployment"]["metadata"]["name"])
        # Or each upgrade would undo the autoscaler's work.
        self.assertNotIn("replicas", specs["Deployment"])

    def test_an_empty_list_of_peers_admits_no_one(self) -> None:
        policy = render(values("mesh"))["NetworkPolicy"]["spec"]
        self.assertEqual(
            [rule["ports"][0]["port"] for rule in policy["ingress"]], ["grpc"]
        )
        self.assertEqual(policy["egress"], [])

    def test_a_new_policy_replaces_the_pods(self) -> None:
        other = '--set-json=policy=[{"identities":["dns:b"],"keys":["*"],"methods":["SignBatch"]}]'
        before, after = render(values("signing")), render(values("signing"), other)
        self.assertNotEqual(
            before["Deployment"]["spec"]["template"],
            after["Deployment"]["spec"]["template"],
        )

    def test_the_chart_agrees_with_the_project_and_the_image(self) -> None:
        (version,) = re.findall(
            r"siglane VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text()
        )
        self.assertEqual(
            container_of(render())["image"], f"localhost/siglane:{version}"
        )
        user = "USER {runAsUser}:{runAsGroup}".format(
            **pod_of(render())["securityContext"]
        )
        self.assertIn(user, (SOURCE / "Dockerfile").read_text())
