"""The tenant template and patches. The test does the part of cert-manager, Kamaji and Cluster API:
it issues what the Certificate asks for and lays files where the patch says. The API servers are real."""
import pytest
from harness.kubernetes import Cluster
from harness.objects import mount, token_secret, write
from harness.programs import REPO

from .doctor import Report
from .kubeadm import api_server_pod, webhook_flags
from .management import template

TOKEN = "tenant.0123456789abcdef"


def tenant_secrets(ca, address):
    certificate, webhook = template("tenant.yaml", BOOTGATE_ADDRESS=address)
    spec, issuer = certificate["spec"], template("issuer.yaml")[-1]
    assert spec["issuerRef"] == {"kind": issuer["kind"], "name": issuer["metadata"]["name"]}
    assert spec["usages"] == ["digital signature", "client auth"]
    pair = ca.client(spec["commonName"], uris=spec["uris"])
    return {spec["secretName"]: {"ca.crt": ca.cert, "tls.crt": pair.cert, "tls.key": pair.key},
            webhook["metadata"]["name"]: webhook["stringData"]}


def kamaji(root, secrets):
    deployment = template("kamaji-patch.yaml")[0]["spec"]["controlPlane"]["deployment"]
    (volume,), (place,) = deployment["additionalVolumes"], deployment["additionalVolumeMounts"]["apiServer"]
    assert volume["name"] == place["name"]
    mount(f"{root}{place['mountPath']}", {key: value for source in volume["projected"]["sources"]
                                          for key, value in secrets[source["secret"]["name"]].items()})
    return [flag.replace("=/", f"={root}/") for flag in deployment["extraArgs"]["apiServer"]]


def cluster_api(root, secrets):
    spec = template("cluster-api-patch.yaml")[0]["spec"]["kubeadmConfigSpec"]
    for file in spec["files"]:
        source = file["contentFrom"]["secret"]
        write(f"{root}{file['path']}", secrets[source["name"]][source["key"]])
        assert source["key"] != "tls.key" or file["permissions"] == "0600"
    return webhook_flags(api_server_pod(root, spec["clusterConfiguration"]), root)


@pytest.mark.xdist_group("site")
@pytest.mark.parametrize("provider", [kamaji, cluster_api])
def test_a_patched_api_server_authenticates_through_bootgate(site, tmp_path, ca, serve, provider):
    bootgate = serve("--tokens", f"prod:east={write(tmp_path / 'tokens.yaml', token_secret(TOKEN))}", ca=ca)
    flags = provider(tmp_path / "root", tenant_secrets(ca, bootgate.address))
    assert {"--authentication-token-webhook-cache-ttl=0s", "--enable-bootstrap-token-auth=false"} <= set(flags)
    webhook, = [flag.partition("=")[2] for flag in flags if "config-file" in flag]
    assert not Report(webhook).failed

    with Cluster(tmp_path / "tenant", site.etcd, provider.__name__, flags=flags) as tenant:
        assert tenant.wait().whoami(TOKEN) == "system:bootstrap:tenant"
    bootgate.until(lambda: bootgate.audit(answer="grant", caller="bootgate://clusters/prod:east"))


def test_the_operator_certificate_may_list_clusters(ca, serve):
    spec = template("operator.yaml")[0]["spec"]
    bootgate = serve("--tokens", REPO / "deploy/sample-tokens.yaml", ca=ca)
    assert bootgate.client(ca.client(spec["commonName"], uris=spec["uris"])).get("/clusters").status == 200
