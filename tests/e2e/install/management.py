"""A management cluster's custom resources, with no schema and no controllers, and the tenant templates."""
import string

import yaml
from harness.programs import REPO
from harness.wait import until

TENANT = REPO / "deploy/tenant"


def template(name, **values):
    values = {"NAMESPACE": "prod", "CLUSTER_NAME": "east", "BOOTGATE_ADDRESS": "bootgate.example.com:8443", **values}
    return list(yaml.safe_load_all(string.Template((TENANT / name).read_text()).safe_substitute(values)))


def define(cluster, api_version, kind, scope="Namespaced"):
    group, version = api_version.split("/")
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    cluster.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
                 "versions": [{"name": version, "served": True, "storage": True, "schema": schema}]}})
    until(lambda: cluster.admin.answers(f"/apis/{api_version}/{plural}"))
