"""issuer.yaml's admission policies, on a real API server. Every user here has all that RBAC can give."""
import base64

import pytest
from harness.process import run
from harness.wait import until

from .chart import render
from .management import TENANT, define, template

pytestmark = pytest.mark.xdist_group("tenant-issuer")
API = "cert-manager.io/v1"
ISSUER = {"kind": "ClusterIssuer", "name": "bootgate"}
SIGNER = "clusterissuers.cert-manager.io/bootgate"
CERT_MANAGER = "system:serviceaccount:cert-manager:cert-manager"
OWN = "bootgate://clusters/prod:east"


def refusal(cluster, item, user="tenant", method="POST"):
    """Why the API server would not store the object, or None if it would."""
    metadata = item["metadata"]
    scope = f"namespaces/{metadata['namespace']}/" if "namespace" in metadata else ""
    name = f"/{metadata['name']}" if method == "PUT" else ""
    reply = cluster.admin.request(method, f"/apis/{item['apiVersion']}/{scope}{item['kind'].lower()}s{name}?dryRun=All",
                                  item, {"Impersonate-User": user, "Impersonate-Group": "system:masters"})
    if reply.status in (200, 201):
        return None
    assert "ValidatingAdmissionPolicy 'bootgate-" in reply.json["message"], reply.body
    return reply.json["message"]


def certificate(name="east", **changes):
    item = template("tenant.yaml", CLUSTER_NAME=name)[0]
    item["spec"] = {field: value for field, value in {**item["spec"], **changes}.items() if value is not None}
    return item


def certificate_request(namespace="prod", issuer=ISSUER):
    return {"apiVersion": API, "kind": "CertificateRequest", "metadata": {"name": "east", "namespace": namespace},
            "spec": {"issuerRef": issuer, "request": "b25l"}}


@pytest.fixture(scope="module")
def signing_request(tmp_path_factory):
    pem = run("openssl", "req", "-new", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
              "-keyout", tmp_path_factory.mktemp("request") / "key").stdout
    return lambda signer: {
        "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": "east"},
        "spec": {"signerName": signer, "usages": ["server auth"], "request": base64.b64encode(pem.encode()).decode()}}


@pytest.fixture(scope="module")
def guarded(cluster, signing_request):
    for kind in ("Certificate", "CertificateRequest", "Issuer"):
        define(cluster, API, kind)
    define(cluster, API, "ClusterIssuer", "Cluster")
    for namespace in ("cert-manager", "bootgate", "prod"):
        cluster.create_namespace(namespace)
    cluster.kubectl("apply", "-f", TENANT / "issuer.yaml")
    for item in (certificate(isCA=True), certificate_request(), signing_request(SIGNER)):
        until(lambda: refusal(cluster, item))
    return cluster


def test_what_bootgate_ships_is_admitted(guarded, tmp_path):
    server = render(tmp_path, {"tls": {"certManager": {"enabled": True}}})["Certificate", "bootgate"]
    for item in (certificate(), certificate("a.b-2", isCA=False), template("operator.yaml")[0], server):
        assert refusal(guarded, item) is None
    server["metadata"]["namespace"] = "prod"
    assert refusal(guarded, server)


@pytest.mark.parametrize("field, values", {
    "uris": [None, [], ["bootgate://operator"], [OWN, "bootgate://operator"], ["bootgate://clusters/other:east"],
             ["bootgate://clusters/production:east"], ["bootgate://clusters/prod"], ["bootgate://clusters/prod:"],
             [f"{OWN}/../other:east"], [f"{OWN}%00"], [f"{OWN}\n"], [f"x{OWN}"]],
    "usages": [None, [], ["digital signature"],
               *(["client auth", more] for more in ("server auth", "any", "cert sign"))],
    "isCA": [True], "dnsNames": [["bootgate.bootgate.svc"]], "ipAddresses": [["127.0.0.1"]],
    "literalSubject": ["CN=bootgate CA"], "subject": [{"organizations": ["system:masters"]}],
    "otherNames": [[{"oid": "1.2.3", "utf8Value": "x"}]], "encodeUsagesInRequest": [False], "notYetInvented": [1],
}.items())
def test_a_tenant_gets_only_a_client_certificate_for_its_namespace(guarded, field, values):
    for value in values:
        # cert-manager is the one who asks when the Certificate comes from an Ingress's annotations.
        for user in ("tenant", CERT_MANAGER):
            assert f"spec.{field}" in refusal(guarded, certificate(**{field: value}), user), value


def test_other_issuers_are_left_alone(guarded, signing_request):
    for issuer in ({"name": "bootgate"}, {**ISSUER, "kind": "Issuer"}, {**ISSUER, "name": "public"}):
        assert refusal(guarded, certificate(issuerRef=issuer, dnsNames=["example.com"])) is None
        assert refusal(guarded, certificate_request(issuer=issuer)) is None
    assert refusal(guarded, signing_request("clusterissuers.cert-manager.io/public")) is None


def test_an_update_is_judged_too(guarded):
    item = certificate("edited", issuerRef={"name": "own"}, isCA=True)
    stored = guarded.call("POST", f"/apis/{API}/namespaces/prod/certificates", item)
    stored["spec"]["issuerRef"] = {**ISSUER, "group": "cert-manager.io"}
    assert "spec.isCA" in refusal(guarded, stored, method="PUT")


def test_only_cert_manager_writes_a_request(guarded):
    for namespace in ("prod", "bootgate"):
        assert refusal(guarded, certificate_request(namespace), CERT_MANAGER) is None
        for user in ("tenant", f"{CERT_MANAGER}-csi-driver", "system:serviceaccount:prod:cert-manager"):
            assert user in refusal(guarded, certificate_request(namespace), user)

    stored = guarded.call("POST", f"/apis/{API}/namespaces/default/certificaterequests", certificate_request("default"),
                          {"Impersonate-User": CERT_MANAGER, "Impersonate-Group": "system:masters"})
    stored["metadata"]["labels"] = {"backed-up": "yes"}
    assert refusal(guarded, stored, method="PUT") is None
    stored["spec"]["request"] = "dHdv"
    assert "only cert-manager" in refusal(guarded, stored, method="PUT")


def test_no_one_may_send_it_a_certificate_signing_request(guarded, signing_request):
    assert "signs no CertificateSigningRequest" in refusal(guarded, signing_request(SIGNER), CERT_MANAGER)


def test_both_secrets_are_labelled_for_clusterctl_move():
    issued, webhook = template("tenant.yaml")
    for metadata in (issued["metadata"], issued["spec"]["secretTemplate"], webhook["metadata"]):
        assert "clusterctl.cluster.x-k8s.io/move" in metadata["labels"]
