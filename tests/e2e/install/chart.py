"""Drives Helm, and reads what it installed."""
import json

import yaml
from harness.process import run
from harness.programs import REPO, program
from harness.wait import until

CHART = REPO / "deploy/chart"


def helm(folder, *args, values=None, **options):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "values.json").write_text(json.dumps(values or {}))
    homes = {f"HELM_{name}_HOME": str(folder / "helm") for name in ("CACHE", "CONFIG", "DATA")}
    return run(program("helm"), *args, "--values", folder / "values.json", env=homes, **options)


def render(folder, values=None, release="bootgate", chart=CHART):
    """The chart's objects, by kind and name."""
    text = helm(folder, "template", release, chart, "--namespace=bootgate", values=values).stdout
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(text) if item}


def create_restricted_namespace(cluster, name):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})


def install(folder, cluster, namespace, values):
    """Installs or upgrades the release `bootgate`, and returns Helm's output."""
    return helm(folder, "upgrade", "--install", "bootgate", CHART, f"--namespace={namespace}",
                f"--kubeconfig={cluster.kubeconfig}", values=values).stdout


def admitted_pods(cluster, namespace, count):
    def pods():
        items = cluster.call("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]
        return len(items) >= count and items

    return until(pods, 90, lambda: f"{count} pods\n{cluster.kubectl('-n', namespace, 'get', 'events')}", 0.1)


def service_account_token(cluster, namespace, **spec):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/bootgate/token"
    return cluster.call("POST", path, {"spec": spec})["status"]["token"]
