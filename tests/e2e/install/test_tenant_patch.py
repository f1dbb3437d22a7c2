"""deploy/tenant/patch, on a real API server. Helm renders a ClusterClass's templates, as it has the same functions."""
import itertools
import json

import pytest
import yaml
from harness.objects import secret, write
from harness.process import run
from harness.programs import program

from .chart import helm
from .management import TENANT, define, template
from .manual import search_path

pytestmark = pytest.mark.xdist_group("tenant-patch")
CORE, CONTROL_PLANE = "cluster.x-k8s.io/v1beta2", "controlplane.cluster.x-k8s.io/v1beta2"
API = {"Cluster": CORE, "ClusterClass": CORE, "KubeadmControlPlane": CONTROL_PLANE,
       "KubeadmControlPlaneTemplate": CONTROL_PLANE, "KamajiControlPlane": "controlplane.cluster.x-k8s.io/v1alpha2",
       "TenantControlPlane": "kamaji.clastix.io/v1alpha1"}
FILES = {"KubeadmControlPlane": "cluster-api-patch.yaml", "KamajiControlPlane": "kamaji-control-plane-patch.yaml",
         "TenantControlPlane": "kamaji-patch.yaml"}
VOLUMES, MOUNTS = [{"name": "own", "emptyDir": {}}], [{"name": "own", "mountPath": "/own"}]
OWN = {
    "KubeadmControlPlane": {"kubeadmConfigSpec": {
        "files": [{"path": "/own", "content": "${CLUSTER_NAME} $(id) \"\\\n"}], "clusterConfiguration": {"apiServer": {
            "extraArgs": [{"name": "v", "value": "2"}], "extraVolumes": [{**MOUNTS[0], "hostPath": "/own"}]}}}},
    "KamajiControlPlane": {"apiServer": {"extraArgs": ["--v=2"], "extraVolumeMounts": MOUNTS},
                           "deployment": {"extraVolumes": VOLUMES}},
    "TenantControlPlane": {"controlPlane": {"deployment": {
        "extraArgs": {"apiServer": ["--v=2"], "scheduler": ["--v=3"]}, "additionalVolumes": VOLUMES,
        "additionalVolumeMounts": {"apiServer": MOUNTS}}}},
}
NUMBERS = itertools.count()


def joined(own, ours):
    if isinstance(ours, list):
        return own + ours
    return {**own, **{key: joined(own[key], value) if key in own else value for key, value in ours.items()}}


def wanted(kind):
    return template(FILES[kind])[0]["spec"]


def with_gate(kind):
    return joined(wanted(kind), template(f"join-gate/{FILES[kind]}")[0]["spec"])


def with_built_in(spec):
    text = json.dumps(spec).replace("token-auth=false", "token-auth=true")
    return json.loads(text.replace('token-auth", "value": "false', 'token-auth", "value": "true'))


class Tenant:
    """The tenant `east`, in a new namespace."""

    def __init__(self, cluster):
        self.cluster, self.namespace, self.path = cluster, f"tenant-{next(NUMBERS)}", search_path()
        cluster.create_namespace(self.namespace)
        cluster.create(secret("east-bootgate-client", {"ca.crt": "the CA"}, self.namespace))
        cluster.create(secret("east-bootgate-webhook", template("tenant.yaml")[1]["stringData"], self.namespace))

    def create(self, kind, name, spec, **metadata):
        """Returns a function that reads the object."""
        plural = kind.lower() + ("es" if kind.endswith("s") else "s")
        path = f"/apis/{API[kind]}/namespaces/{self.namespace}/{plural}"
        self.cluster.call("POST", path, {"apiVersion": API[kind], "kind": kind, "spec": spec,
                                         "metadata": {"name": name, **metadata}})
        return lambda: self.cluster.call("GET", f"{path}/{name}")

    def control_plane(self, kind, spec):
        if kind == "TenantControlPlane":
            return self.create(kind, "east", spec)
        self.create("Cluster", "east", {"controlPlaneRef": {"kind": kind, "name": "east-x7k2p"}})
        return self.create(kind, "east-x7k2p", spec)

    def cluster_class(self, spec, patches, kind="KubeadmControlPlaneTemplate"):
        self.create("KubeadmControlPlaneTemplate", "base", {"template": {"spec": spec}})
        reference = {"apiVersion": CONTROL_PLANE, "kind": kind, "name": "base"}
        return (self.create("ClusterClass", "shared", {"controlPlane": {"templateRef": reference}, "patches": patches}),
                self.create("Cluster", "east", {"topology": {"classRef": {"name": "shared"}, "version": "v1.34.3"}}))

    def patch(self, *flags, check=True):
        return run(TENANT / "patch", *flags, self.namespace, "east", check=check, env={
            "PATH": self.path, "KUBECONFIG": str(self.cluster.kubeconfig), "HOME": str(self.cluster.folder)})

    def refusal(self, *flags):
        done = self.patch(*flags, check=False)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr


@pytest.fixture(scope="module")
def management(cluster):
    for kind, api_version in API.items():
        define(cluster, api_version, kind)
    return cluster


@pytest.fixture
def tenant(management):
    return Tenant(management)


@pytest.mark.parametrize("kind", FILES)
def test_it_keeps_a_tenants_entries_and_can_be_run_again(tenant, kind):
    read = tenant.control_plane(kind, OWN[kind])
    tenant.patch("--keep-built-in")
    assert read()["spec"] == with_built_in(joined(OWN[kind], wanted(kind)))
    tenant.patch()
    patched = read()
    assert patched["spec"] == joined(OWN[kind], wanted(kind))
    assert "no change" in tenant.patch().stdout
    assert read() == patched


def test_absent_lists_are_made_and_a_later_entry_stays_last(tenant):
    kind = "KamajiControlPlane"
    arguments = {"apiServer": {"extraArgs": [*wanted(kind)["apiServer"]["extraArgs"], "--v=2"]}}
    read = tenant.control_plane(kind, arguments)
    tenant.patch()
    assert read()["spec"] == joined(wanted(kind), {"apiServer": {"extraArgs": ["--v=2"]}})


def test_both_kamaji_patches_say_the_same():
    ours, deployment = wanted("KamajiControlPlane"), wanted("TenantControlPlane")["controlPlane"]["deployment"]
    assert deployment == {"extraArgs": {"apiServer": ours["apiServer"]["extraArgs"]},
                          "additionalVolumes": ours["deployment"]["extraVolumes"],
                          "additionalVolumeMounts": {"apiServer": ours["apiServer"]["extraVolumeMounts"]}}


def control_plane_of(folder, cluster_class, spec, metadata, template_name="base"):
    """Does the topology controller's part: renders the class's patches and applies them to a template."""
    builtin = {"cluster": {"name": "east", **metadata},
               "controlPlane": {"metadata": {"annotations": {"cluster.x-k8s.io/cloned-from-name": template_name}}}}

    def rendered(text):
        write(folder / "chart/Chart.yaml", {"apiVersion": "v2", "name": "class", "version": "1.0.0"})
        write(folder / "chart/templates/value.yaml", "text: {{ tpl .Values.text .Values.data | quote }}")
        data = {"builtin": builtin, "Template": {"Name": "class", "BasePath": "."}}
        output = helm(folder, "template", folder / "chart", values={"text": text, "data": data}).stdout
        return yaml.safe_load(yaml.safe_load(output)["text"])

    operations = [
        {"op": step["op"], "path": step["path"],
         "value": step["value"] if "value" in step else rendered(step["valueFrom"]["template"])}
        for patch in cluster_class["spec"]["patches"] if rendered(patch.get("enabledIf", "true")) is True
        for step in patch["definitions"][0]["jsonPatches"]]
    item = {"apiVersion": CONTROL_PLANE, "kind": "KubeadmControlPlaneTemplate", "spec": {"template": {"spec": spec}}}
    output = run("kubectl", "patch", "--local", "-f-", "--type=json", "-ojson", "--patch", json.dumps(operations),
                 input=json.dumps(item), env={"PATH": search_path()}).stdout
    return json.loads(output)["spec"]["template"]["spec"]


@pytest.mark.parametrize("spec", [OWN["KubeadmControlPlane"], {"kubeadmConfigSpec": {"format": "cloud-config"}}],
                         ids=["template-with-lists", "template-without"])
def test_a_cluster_class_keeps_its_entries_and_changes_only_that_cluster(tenant, tmp_path, spec):
    files = [{"path": "/patched", "content": "x"}]
    own = {"name": "own", "definitions": [{
        "selector": {"apiVersion": CONTROL_PLANE, "kind": "KubeadmControlPlaneTemplate",
                     "matchResources": {"controlPlane": True}},
        "jsonPatches": [{"op": "add", "path": "/spec/template/spec/kubeadmConfigSpec/files", "value": files}]}]}
    before = {"kubeadmConfigSpec": {**spec["kubeadmConfigSpec"], "files": files}}
    after = joined(before, wanted("KubeadmControlPlane"))
    read_class, read_cluster = tenant.cluster_class(spec, [own])

    def result():
        return control_plane_of(tmp_path, read_class(), spec, {"metadata": read_cluster()["metadata"]})

    tenant.patch("--keep-built-in")
    patched = read_class()
    assert result() == with_built_in(after)
    tenant.patch()
    assert result() == after
    assert read_class() == patched
    assert control_plane_of(tmp_path, patched, spec, {}) == before


def test_a_classs_next_template_does_not_lose_its_lists(tenant, tmp_path):
    read_class, read_cluster = tenant.cluster_class({"kubeadmConfigSpec": {"format": "cloud-config"}}, None)
    tenant.patch()
    spec, labels = OWN["KubeadmControlPlane"], {"metadata": read_cluster()["metadata"]}
    tenant.create("KubeadmControlPlaneTemplate", "next", {"template": {"spec": spec}})
    tenant.cluster.kubectl("-n", tenant.namespace, "patch", "clusterclass", "shared", "--type=merge", "--patch",
                           json.dumps({"spec": {"controlPlane": {"templateRef": {"name": "next"}}}}))
    with pytest.raises(AssertionError, match="run bootgate's patch script again"):
        control_plane_of(tmp_path, read_class(), spec, labels, "next")
    tenant.patch()
    assert control_plane_of(tmp_path, read_class(), spec, labels, "next") == joined(spec, wanted("KubeadmControlPlane"))


def test_an_entry_that_is_added_meanwhile_is_not_lost(tenant, tmp_path):
    read = tenant.control_plane("KamajiControlPlane", OWN["KamajiControlPlane"])
    edit = {"apiServer": {"extraArgs": ["--v=2", "--profiling=false"]}}
    write(tmp_path / "kubectl", f"""#!/bin/sh
if [ "$1 $2" = "patch -f" ]; then
    '{program("kubectl")}' -n {tenant.namespace} patch kamajicontrolplane east-x7k2p --type merge \\
        --patch '{json.dumps({"spec": edit})}'
fi
exec '{program("kubectl")}' "$@"
""").chmod(0o755)
    tenant.path = f"{tmp_path}:{tenant.path}"
    assert "has been modified" in tenant.refusal()
    assert read()["spec"]["apiServer"]["extraArgs"] == edit["apiServer"]["extraArgs"]


def test_it_leaves_another_webhook_in_place(tenant):
    spec = {"apiServer": {"extraArgs": ["--authentication-token-webhook-config-file=/etc/other"]}}
    read = tenant.control_plane("KamajiControlPlane", spec)
    assert "/etc/other" in tenant.refusal()
    assert read()["spec"] == spec


def test_it_refuses_a_class_that_sets_the_same_flags(tenant):
    _, read_cluster = tenant.cluster_class(wanted("KubeadmControlPlane"), None)
    assert "remove that first" in tenant.refusal()
    assert "labels" not in read_cluster()["metadata"]


def test_it_refuses_a_class_of_another_kind(tenant):
    tenant.cluster_class(OWN["KubeadmControlPlane"], None, "OtherControlPlaneTemplate")
    assert "OtherControlPlaneTemplate" in tenant.refusal()


def test_it_refuses_what_would_be_undone_or_could_not_start(tenant):
    assert "no Cluster or TenantControlPlane named east" in tenant.refusal()
    owner = {"apiVersion": API["KamajiControlPlane"], "kind": "KamajiControlPlane", "name": "east", "uid": "1"}
    read = tenant.create("TenantControlPlane", "east", OWN["TenantControlPlane"], ownerReferences=[owner])
    assert "would undo" in tenant.refusal()
    tenant.cluster.delete("east-bootgate-client", tenant.namespace)
    assert "apply tenant.yaml" in tenant.refusal()
    assert read()["spec"] == OWN["TenantControlPlane"]


@pytest.mark.parametrize("kind", FILES)
def test_the_gate_is_added_and_outlasts_a_run_without_the_flag(tenant, kind):
    read = tenant.control_plane(kind, OWN[kind])
    assert "--print-gate" in tenant.patch("--gate").stdout
    assert read()["spec"] == joined(OWN[kind], with_gate(kind))
    assert "no change" in tenant.patch().stdout


def test_a_class_gives_the_gate_only_to_the_cluster_that_asked(tenant, tmp_path):
    kind = "KubeadmControlPlane"
    read_class, read_cluster = tenant.cluster_class(OWN[kind], None)
    tenant.patch("--gate")
    tenant.patch()
    for labels, ours in [(read_cluster()["metadata"]["labels"], with_gate(kind)),
                         ({"bootgate": "enabled"}, wanted(kind)), ({"bootgate-gate": "enabled"}, {})]:
        result = control_plane_of(tmp_path, read_class(), OWN[kind], {"metadata": {"labels": labels}})
        assert result == joined(OWN[kind], ours)


@pytest.mark.parametrize("kind", [*FILES, "ClusterClass"])
def test_a_tenants_own_admission_file_is_kept(tenant, tmp_path, kind):
    shape = kind.replace("ClusterClass", "KubeadmControlPlane")
    spec = json.loads(json.dumps(OWN[shape]).replace("--v=2", "--admission-control-config-file=/own")
                      .replace('"v", "value": "2"', '"admission-control-config-file", "value": "/own"'))
    if kind == "ClusterClass":
        read, read_cluster = tenant.cluster_class(spec, None)
    else:
        read = tenant.control_plane(kind, spec)
    before = read()
    assert "--own-admission-file" in tenant.refusal("--gate") and read() == before

    tenant.patch("--gate", "--own-admission-file")
    expected = joined(spec, wanted(shape))
    if shape == "KubeadmControlPlane":
        expected["kubeadmConfigSpec"]["files"] += [file for file in with_gate(shape)["kubeadmConfigSpec"]["files"]
                                                   if file["path"].endswith("/admission.kubeconfig")]
    if kind == "ClusterClass":
        assert control_plane_of(tmp_path, read(), spec, {"metadata": read_cluster()["metadata"]}) == expected
    else:
        assert read()["spec"] == expected


def test_it_prints_the_gate_from_the_tenants_secrets_and_needs_their_new_keys(tenant):
    assert list(yaml.safe_load_all(tenant.patch("--print-gate").stdout)) == template(
        "join-gate/in-the-tenant.yaml", BOOTGATE_URL="https://bootgate.example.com:8443/clusters/prod:east",
        BOOTGATE_CA="dGhlIENB")
    tenant.cluster.replace(secret("east-bootgate-webhook", {"admission.kubeconfig": "x"}, tenant.namespace))
    assert "names no bootgate" in tenant.refusal("--print-gate")
    tenant.cluster.replace(secret("east-bootgate-webhook", {"webhook.kubeconfig": "x"}, tenant.namespace))
    assert "apply tenant.yaml again" in tenant.refusal("--gate")
