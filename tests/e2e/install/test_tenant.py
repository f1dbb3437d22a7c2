"""The tenant template and patches. The test does the part of cert-manager, Kamaji and Cluster API:
it issues what the Certificate asks for and lays files where the patch says. The API servers are real."""
import pytest
import yaml
from harness.kubernetes import Cluster
from harness.objects import b64, mount, token_secret, write
from harness.programs import REPO
from harness.wait import until

from .doctor import Report
from .kubeadm import api_server_pod, webhook_flags
from .management import template

TOKEN = "tenant.0123456789abcdef"


def tenant_secrets(ca, address, root):
    certificate, webhook = template("tenant.yaml", BOOTGATE_ADDRESS=address)
    spec, issuer = certificate["spec"], template("issuer.yaml")[-1]
    assert spec["issuerRef"] == {"kind": issuer["kind"], "name": issuer["metadata"]["name"]}
    assert spec["usages"] == ["digital signature", "client auth"]
    pair = ca.client(spec["commonName"], uris=spec["uris"])
    return {spec["secretName"]: {"ca.crt": ca.cert, "tls.crt": pair.cert, "tls.key": pair.key},
            webhook["metadata"]["name"]: {key: text.replace("kubeConfigFile: ", f"kubeConfigFile: {root}")
                                          for key, text in webhook["stringData"].items()}}


def kamaji(root, secrets):
    deployment = template("kamaji-patch.yaml")[0]["spec"]["controlPlane"]["deployment"]
    (volume,), (place,) = deployment["additionalVolumes"], deployment["additionalVolumeMounts"]["apiServer"]
    assert volume["name"] == place["name"]
    mount(f"{root}{place['mountPath']}", {key: value for source in volume["projected"]["sources"]
                                          for key, value in secrets[source["secret"]["name"]].items()})
    gate = template("join-gate/kamaji-patch.yaml")[0]["spec"]["controlPlane"]["deployment"]
    return [flag.replace("=/", f"={root}/") for part in (deployment, gate) for flag in part["extraArgs"]["apiServer"]]


def cluster_api(root, secrets):
    spec = template("cluster-api-patch.yaml")[0]["spec"]["kubeadmConfigSpec"]
    gate = template("join-gate/cluster-api-patch.yaml")[0]["spec"]["kubeadmConfigSpec"]
    for file in spec["files"] + gate["files"]:
        source = file["contentFrom"]["secret"]
        write(f"{root}{file['path']}", secrets[source["name"]][source["key"]])
        assert source["key"] != "tls.key" or file["permissions"] == "0600"
    flag, = gate["clusterConfiguration"]["apiServer"]["extraArgs"]
    return [*webhook_flags(api_server_pod(root, spec["clusterConfiguration"]), root),
            f"--{flag['name']}={root}{flag['value']}"]


@pytest.mark.xdist_group("site")
@pytest.mark.parametrize("provider", [kamaji, cluster_api])
def test_a_patched_api_server_calls_bootgate_and_its_gate(site, tmp_path, ca, serve, provider):
    bootgate = serve("--tokens", f"prod:east={write(tmp_path / 'tokens.yaml', token_secret(TOKEN))}", ca=ca)
    flags = provider(tmp_path / "root", tenant_secrets(ca, bootgate.address, tmp_path / "root"))
    assert {"--authentication-token-webhook-cache-ttl=0s", "--enable-bootstrap-token-auth=false"} <= set(flags)
    webhook, = [flag.partition("=")[2] for flag in flags if "webhook-config-file" in flag]
    assert not Report(webhook).failed

    with Cluster(tmp_path / "tenant", site.etcd, provider.__name__, flags=flags) as tenant:
        assert tenant.wait().whoami(TOKEN) == "system:bootstrap:tenant"
        tenant.bind("system:node-bootstrapper", "system:bootstrappers")
        gate = template("join-gate/in-the-tenant.yaml", BOOTGATE_URL=f"{bootgate.url}/clusters/prod:east",
                        BOOTGATE_CA=b64(ca.cert))
        tenant.kubectl("apply", "-f-", input=yaml.safe_dump_all(gate))
        until(lambda: Report(cluster=tenant.kubeconfig)["gate"] == "ok")
    bootgate.until(lambda: bootgate.audit(answer="grant", caller="bootgate://clusters/prod:east"))


def test_the_operator_certificate_may_list_clusters(ca, serve):
    spec = template("operator.yaml")[0]["spec"]
    bootgate = serve("--tokens", REPO / "deploy/sample-tokens.yaml", ca=ca)
    assert bootgate.client(ca.client(spec["commonName"], uris=spec["uris"])).get("/clusters").status == 200
