"""The Helm chart, rendered and installed on a real API server."""
import json
import shutil
from pathlib import Path

import pytest
import yaml
from harness.client import Client
from harness.objects import b64, inline, kubeconfig, secret, timestamp, token_secret, write

from .chart import CHART, admitted_pods, create_restricted_namespace, helm, install, render, service_account_token
from .management import template
from .pki_folder import PkiFolder

pytestmark = pytest.mark.xdist_group("site")

EVERYTHING = {
    "mode": "cluster-api", "discovery": {"selector": "shard in (a, b)", "key": "value"},
    "image": {"repository": "registry.example.com:5000/bootgate", "digest": "sha256:" + "a" * 64},
    "service": {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "loadBalancerSourceRanges": ["192.0.2.0/24"]},
    "policy": {"rules": [{"clusters": ["prod:*"], "maxAge": "24h", "allowedGroups": []}]}, "denyCallers": ["ab" * 32],
    "metrics": {"enabled": True}, "observe": True, "maxWait": "0s", "bindAddress": "::",
    "podLabels": {"team": "true"},
    "nodeSelector": {"kubernetes.io/os": "linux"}, "tolerations": [{"operator": "Exists"}],
}
ADD_ONS = {"metrics": {"serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}}},
           "service": {"type": "LoadBalancer", "clusterIP": "10.96.0.20"},
           "tls": {"certManager": {"enabled": True, "extraDNSNames": ["bootgate.example.com"]}}}

# The release's namespace, its values, and where it may read Secrets (None is everywhere).
MODES = [
    ("own", {}, "kube-system"),
    ("capi", EVERYTHING, None),
    ("kamaji", {"mode": "kamaji"}, None),
    ("narrow", {"mode": "secrets", "discovery": {"namespace": "kube-node-lease"}}, "kube-node-lease"),
]


@pytest.mark.parametrize("values", [{}, EVERYTHING, ADD_ONS], ids=["defaults", "everything", "add-ons"])
def test_strict_lint_passes(tmp_path, values):
    assert "0 chart(s) failed" in helm(tmp_path, "lint", "--strict", CHART, values=values).stdout


@pytest.mark.parametrize("values, advice", [
    ({"discovery": {"selector": "a=b"}}, "set mode to cluster-api"),
    ({"mode": "kamaji", "clusterName": "east"}, "NAMESPACE:NAME"),
    ({"tls": {"certManager": {"extraDNSNames": ["a.example.com"]}}}, "bootgate init --host"),
    ({"tls": {"certManager": {"enabled": True}}, "service": {"type": "LoadBalancer"}}, "extraDNSNames"),
    ({"service": {"nodePort": 30443}}, "set service.type"),
    ({"service": {"loadBalancerSourceRanges": ["192.0.2.0/24"]}}, "service.type=LoadBalancer"),
    ({"metrics": {"enabled": True, "port": 8443}}, "change one"),
    ({"image": {"repository": "example.com/bootgate:1"}}, "image.tag"),
    ({"image": {"tag": "1", "digest": "sha256:" + "a" * 64}}, "remove one"),
    ({"podLabels": {"app.kubernetes.io/name": "other"}}, "remove app.kubernetes.io/name"),
    ({"enabled": False}, "condition: bootgate.enabled"),
    ({"mode": "kamaji", "joinGate": {"enabled": True}}, "patch --gate"),
    ({"joinGate": {"enabled": True, "caBundle": "pki/ca.crt"}}, "--set-file"),
    ({"joinGate": {"enabled": True, "address": "gate.example.com:443"}}, "set joinGate.caBundle"),
    ({"mode": "fleet"}, "cluster-api"),
    ({"replicaCount": 3}, "replicaCount"),
    ({"policy": {"rules": [{"clusters": ["*"], "froze": True}]}}, "froze"),
    ({"policy": {"rules": [{"frozen": True}]}}, "clusters"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_wrong_values_fail_with_instructions(tmp_path, values, advice):
    done = helm(tmp_path, "template", CHART, values=values, check=False)
    assert done.returncode != 0 and advice in done.stderr


def test_defaults_stay_available_and_open_one_port(tmp_path):
    objects = render(tmp_path)
    deployment = objects["Deployment", "bootgate"]["spec"]
    pod = deployment["template"]["spec"]
    container, = pod["containers"]
    assert deployment["replicas"] == 2 and deployment["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert objects["PodDisruptionBudget", "bootgate"]["spec"]["selector"] == deployment["selector"]
    assert [spread["labelSelector"] for spread in pod["topologySpreadConstraints"]] == [deployment["selector"]] * 2
    assert "--shutdown-delay=15s" in container["args"] and pod["terminationGracePeriodSeconds"] > 15 + 7
    assert [port["name"] for port in container["ports"]] == ["https"]


def test_max_wait_reaches_the_server(tmp_path):
    pod = render(tmp_path, {"maxWait": "0s"})["Deployment", "bootgate"]["spec"]["template"]["spec"]
    assert "--max-wait=0s" in pod["containers"][0]["args"]


def test_add_ons_point_at_the_release(tmp_path):
    objects = render(tmp_path, ADD_ONS)
    certificate = objects["Certificate", "bootgate"]["spec"]
    pod = objects["Deployment", "bootgate"]["spec"]["template"]["spec"]
    volume, = pod["volumes"]
    assert certificate["secretName"] == volume["secret"]["secretName"]
    assert certificate["dnsNames"] == ["bootgate.bootgate.svc", "localhost", "bootgate.example.com"]
    assert certificate["ipAddresses"] == ["127.0.0.1", "10.96.0.20"]
    assert "client auth" not in certificate["usages"]

    monitor = objects["ServiceMonitor", "bootgate"]["spec"]
    scraped, = [item["spec"] for (kind, _), item in objects.items() if kind == "Service"
                and monitor["selector"]["matchLabels"].items() <= item["metadata"]["labels"].items()]
    assert [port["name"] for port in scraped["ports"]] == [monitor["endpoints"][0]["port"]]
    assert "--metrics-listen=0.0.0.0:9090" in pod["containers"][0]["args"]
    assert [port["name"] for port in objects["Service", "bootgate"]["spec"]["ports"]] == ["https"]


def test_the_service_monitor_can_keep_or_rename_labels(tmp_path):
    wanted = {"honorLabels": True, "relabelings": [{"targetLabel": "site", "replacement": "a: b"}],
              "metricRelabelings": [{"sourceLabels": ["cluster"], "targetLabel": "tenant"}]}
    objects = render(tmp_path, {"metrics": {"serviceMonitor": {"enabled": True, **wanted}}})
    endpoint, = objects["ServiceMonitor", "bootgate"]["spec"]["endpoints"]
    assert endpoint == {"port": "metrics", "interval": "30s", **wanted}


def test_a_parent_chart_can_hold_two_copies_and_switch_each_off(tmp_path):
    parent = tmp_path / "parent"
    shutil.copytree(CHART, parent / "charts/bootgate")
    write(parent / "Chart.yaml", {"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": [
        {"name": "bootgate", "version": "*", "alias": name, "condition": f"{name}.enabled"} for name in "abc"]})
    objects = render(tmp_path, {"global": {"any": 1}, "b": {"nameOverride": "second"}, "c": {"enabled": False}},
                     "site", parent)
    selectors = {name: item["spec"]["selector"] for (kind, name), item in objects.items() if kind == "Service"}
    assert selectors == {name: {"app.kubernetes.io/name": "bootgate", "app.kubernetes.io/instance": instance}
                         for name, instance in [("site-bootgate", "site"), ("site-second", "site-second")]}


@pytest.mark.parametrize("reuse_values", [False, True])
@pytest.mark.parametrize("name", ["own-cluster", "fleet"])
def test_values_for_0_1_0_render_what_that_chart_rendered(tmp_path, name, reuse_values):
    """Selectors can't change in an upgrade. Under --reuse-values, Helm puts the old defaults in place of the new."""
    released = Path(__file__).parent / "chart-0.1.0"
    chart = shutil.copytree(CHART, tmp_path / "chart")
    write(chart / "Chart.yaml", {"apiVersion": "v2", "name": "bootgate", "version": "0.1.0", "appVersion": "0.1.0"})
    if reuse_values:
        shutil.copy(released / "defaults.yaml", chart / "values.yaml")
    values, *before = yaml.safe_load_all((released / f"{name}.yaml").read_text())
    assert list(render(tmp_path, values, "site", chart).values()) == before


@pytest.mark.parametrize("values, target", [
    ({}, {"service": {"name": "bootgate", "namespace": "bootgate", "port": 8443, "path": "/clusters/default/admit"}}),
    ({"service": {"clusterIP": "fd00::20"}}, {"url": "https://[fd00::20]:8443/clusters/default/admit"}),
])
def test_with_cert_manager_the_gate_takes_its_ca_from_the_certificate(tmp_path, values, target):
    objects = render(tmp_path, {"joinGate": {"enabled": True}, "tls": {"certManager": {"enabled": True}}, **values})
    gate = objects["ValidatingWebhookConfiguration", "bootgate.bootgate"]
    assert gate["metadata"]["annotations"] == {"cert-manager.io/inject-ca-from": "bootgate/bootgate"}
    assert ("Certificate", "bootgate") in objects and gate["webhooks"][0]["clientConfig"] == target


def test_the_chart_the_tenant_template_and_init_give_the_same_webhook(tmp_path):
    pki = PkiFolder(tmp_path / "pki", 8443, "default", host="10.96.0.20")
    from_init = yaml.safe_load((pki.path / "clusters/default/join-gate.yaml").read_text())
    objects = render(tmp_path, {"joinGate": {"enabled": True, "caBundle": pki.cert.read_text()},
                                "service": {"clusterIP": "10.96.0.20"}})
    assert objects["ValidatingWebhookConfiguration", "bootgate.bootgate"]["webhooks"] == from_init["webhooks"]
    assert template("join-gate/in-the-tenant.yaml", BOOTGATE_URL="https://10.96.0.20:8443/clusters/default",
                    BOOTGATE_CA=b64(pki.cert))[-1] == from_init


def test_the_gate_needs_match_conditions(tmp_path):
    done = helm(tmp_path, "template", CHART, "--kube-version=1.27.9", "--set=joinGate.enabled=true", check=False)
    assert done.returncode != 0 and "1.28" in done.stderr


def test_policy_values_become_a_policy_that_bootgate_applies(tmp_path, serve):
    values = {"policy": {"rules": [{"clusters": ["*"], "requireExpiration": True, "nodeNames": ["worker-[0-9]*"],
                                    "requireNodeName": True, "refuseExistingNodes": True}]}}
    policy = write(tmp_path / "policy.yaml", render(tmp_path, values)["ConfigMap", "bootgate"]["data"]["policy.yaml"])
    lasting, brief = "always.0123456789abcdef", "hourly.0123456789abcdef"
    secrets = token_secret(lasting), token_secret(brief, {"expiration": timestamp(3600)})
    tokens = write(tmp_path / "tokens.yaml", *secrets)
    bootgate = serve("--tokens", tokens, "--policy", policy)
    assert [bootgate.review(token).reason for token in (lasting, brief)] == ["policy-no-expiration", "ok"]


def rights(cluster, token, namespace):
    """Everything that RBAC lets a token's holder do to resources in a namespace."""
    client = Client(cluster.url, cluster.ca.cert, headers={"Authorization": f"Bearer {token}"})
    status = client.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
                            {"spec": {"namespace": namespace}}).json["status"]
    return {(verb, resource) for rule in status["resourceRules"] for verb in rule["verbs"]
            for resource in rule["resources"] if not resource.startswith("selfsubject")}


@pytest.mark.parametrize("namespace, values, readable", MODES, ids=[mode[0] for mode in MODES])
def test_install_yields_admitted_pods_with_the_least_rights(site, tmp_path, namespace, values, readable):
    cluster = site.cluster
    create_restricted_namespace(cluster, namespace)
    assert "--authentication-token-webhook-cache-ttl=0s" in install(tmp_path, cluster, namespace, values)
    assert len(admitted_pods(cluster, namespace, 2)) == 2

    token = service_account_token(cluster, namespace)
    for place in (namespace, "kube-system", "kube-node-lease", "default"):
        wanted = {("list", "secrets"), ("watch", "secrets")} if readable in (None, place) else set()
        assert rights(cluster, token, place) == wanted, place
    client = Client(cluster.url, cluster.ca.cert, headers={"Authorization": f"Bearer {token}"})
    planted = token_secret("denied.0123456789abcdef")
    assert client.request("POST", "/api/v1/namespaces/kube-system/secrets", planted).status == 403
    assert client.get("/api/v1/secrets").status == (403 if readable else 200)


def test_the_gates_switch_adds_only_get_on_nodes(site, tmp_path):
    create_restricted_namespace(site.cluster, "gated")
    assert "NOT on yet" in install(tmp_path, site.cluster, "gated", {"joinGate": {"enabled": True}})
    assert rights(site.cluster, service_account_token(site.cluster, "gated"), "default") == {("get", "nodes")}


@pytest.mark.parametrize("mode, name, key, label", [
    ("cluster-api", "one-kubeconfig", "value", {"cluster.x-k8s.io/cluster-name": "one"}),
    ("kamaji", "one-admin-kubeconfig", "admin.svc", {"kamaji.clastix.io/component": "admin-kubeconfig"}),
    ("secrets", "one", "kubeconfig", {"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}),
], ids=["cluster-api", "kamaji", "secrets"])
def test_a_fleet_release_can_discover_a_tenant(site, tmp_path, serve, mode, name, key, label):
    cluster, namespace, token = site.cluster, f"fleet-{mode}", f"{mode[:3]}000.0123456789abcdef"
    create_restricted_namespace(cluster, namespace)
    install(tmp_path, cluster, namespace, {"mode": mode, "discovery": {"namespace": namespace}})
    cluster.create(secret(name, {key: json.dumps(cluster.config(inline(cluster.admin_pair)))}, namespace, labels=label))
    cluster.create(token_secret(token))

    account = kubeconfig(cluster.url, cluster.ca.cert, {"token": service_account_token(cluster, namespace)})
    arguments = admitted_pods(cluster, namespace, 2)[0]["spec"]["containers"][0]["args"]
    bootgate = serve(*[flag for flag in arguments if flag.startswith("--discover")],
                     "--discover-kubeconfig", write(tmp_path / "account.yaml", account))
    assert bootgate.await_review(token, f"{namespace}:one", "grant").reason == "ok"


def test_the_namespaces_above_really_refuse_a_looser_pod(site, tmp_path):
    create_restricted_namespace(site.cluster, "control")
    site.cluster.kubectl("-n", "control", "create", "serviceaccount", "bootgate")
    pod = render(tmp_path)["Deployment", "bootgate"]["spec"]["template"]
    pod["metadata"]["name"] = "loose"
    del pod["spec"]["containers"][0]["securityContext"]
    reply = site.cluster.admin.request("POST", "/api/v1/namespaces/control/pods", pod)
    assert reply.status == 403 and "PodSecurity" in reply.json["message"]
