"""The join gate between a real API server, controller manager and kubelet, with the built-in on and off."""
import base64
import collections
import contextlib
import itertools
import random
import re

import pytest
from cryptography import x509
from cryptography.x509.oid import NameOID

from harness.admission import KUBELET_SIGNER, node_request
from harness.bootgate import Bootgate
from harness.client import Client
from harness.kubernetes import Cluster, Etcd, webhook_kubeconfig
from harness.objects import b64, inline, numbered_token, secret, timestamp, token_secret, write
from harness.odd_csr import odd_request
from harness.pki import Authority, Pair
from harness.process import free_port
from harness.wait import until

CSRS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
DENIED = 'admission webhook "join-gate.bootgate.test" denied the request'


def admission_file(folder, address, ca):
    users = [{"name": address, "user": inline(ca.caller("east"))}]
    credentials = write(folder / "admission.kubeconfig", {"apiVersion": "v1", "kind": "Config", "users": users})
    return write(folder / "admission.yaml", {
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
        "plugins": [{"name": "ValidatingAdmissionWebhook", "configuration": {
            "apiVersion": "apiserver.config.k8s.io/v1", "kind": "WebhookAdmissionConfiguration",
            "kubeConfigFile": str(credentials)}}]})


def webhook_configuration(address, ca):
    return {"metadata": {"name": "bootgate"}, "webhooks": [{
        "name": "join-gate.bootgate.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"url": f"https://{address}/clusters/east/admit", "caBundle": b64(ca.cert)},
        "rules": [{"apiGroups": ["certificates.k8s.io"], "apiVersions": ["v1"], "operations": ["CREATE"],
                   "resources": ["certificatesigningrequests"]}],
        "matchConditions": [{"name": "bootstrap-tokens",
                             "expression": "request.userInfo.username.startsWith('system:bootstrap:')"}]}]}


def csr_object(name, request):
    return {"metadata": {"name": name}, "spec": {
        "request": b64(request), "signerName": KUBELET_SIGNER, "usages": ["digital signature", "client auth"]}}


def user_of(certificate):
    [name] = certificate.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
    return name.value


class Site:
    """A cluster behind the gate. With the built-in off, bootgate is its authenticator too."""

    def __init__(self, folder, stack, built_in):
        self.folder, self.built_in = folder, built_in
        self.ca, self.address = Authority(folder / "ca"), f"127.0.0.1:{free_port()}"
        self.numbers = itertools.count(1)
        webhook = None
        if not built_in:
            webhook = webhook_kubeconfig(folder / "webhook", f"https://{self.address}", self.ca, "east")
        flags = [f"--admission-control-config-file={admission_file(folder, self.address, self.ca)}"]
        etcd = stack.enter_context(Etcd(folder))
        self.cluster = stack.enter_context(
            Cluster(folder, etcd, webhook=webhook, bootstrap_auth=built_in, flags=flags)).wait()
        stack.enter_context(self.cluster.sign_node_certificates())
        self.cluster.bind("system:certificates.k8s.io:certificatesigningrequests:selfnodeclient", "system:nodes")
        self.grant_reader("secrets", "list", "watch")
        self.node_binding = self.grant_reader("nodes", "get")
        self.reader = write(folder / "reader", self.cluster.config(inline(self.cluster.ca.client("r", ["readers"]))))
        self.policy = write(folder / "policy.yaml", {"rules": []})
        self.start_bootgate()
        stack.callback(lambda: self.bootgate.finish())
        self.set_gate(True)

    def grant_reader(self, resource, *verbs):
        self.cluster.call("POST", "/apis/rbac.authorization.k8s.io/v1/clusterroles", {
            "metadata": {"name": resource}, "rules": [{"apiGroups": [""], "resources": [resource], "verbs": verbs}]})
        return self.cluster.bind(resource, "readers")["metadata"]["name"]

    def start_bootgate(self):
        self.bootgate = Bootgate(self.folder, "--kubeconfig", f"east={self.reader}", "--policy", self.policy,
                                 ca=self.ca, listen=self.address)

    def set_gate(self, wired):
        """Returns once the API server has taken up the change."""
        if wired:
            self.cluster.call("POST", WEBHOOKS, webhook_configuration(self.address, self.ca))
        else:
            self.cluster.call("DELETE", f"{WEBHOOKS}/bootgate")
        token = self.token(node="another")
        until(lambda: (DENIED in self.dry_run(token, "probe").json.get("message", "")) == wired, interval=0.1)

    def set_policy(self, *rules):
        reloads = len(self.bootgate.events("reloaded"))
        write(self.policy, {"rules": list(rules)})
        self.bootgate.await_event("reloaded", reloads + 1)

    def token(self, node=None):
        token = numbered_token(next(self.numbers))
        self.cluster.create(token_secret(token, annotations={"bootgate/node-name": node} if node else {}))
        self.bootgate.until(lambda: "created" in self.bootgate.get(f"/clusters/east/tokens/{token[:6]}").json)
        return token

    def node(self, name, ready, labels=None):
        return self.cluster.call("POST", "/api/v1/nodes", {
            "metadata": {"name": name, "labels": labels},
            "status": {"conditions": [{"type": "Ready", "status": ready}]}})

    def holder_of(self, token):
        return Client(self.cluster.url, self.cluster.ca.cert, headers={"Authorization": f"Bearer {token}"})

    def dry_run(self, token, node):
        with contextlib.closing(self.holder_of(token)) as holder:
            return holder.request("POST", f"{CSRS}?dryRun=All", csr_object("dry-run", node_request(node)))

    def failed_join(self, token, node):
        """Runs a kubelet that must get no certificate, and returns the line in which it says why."""
        with self.cluster.joining_kubelet(token, node) as (kubelet, issued):
            pattern = re.compile("(cannot create certificate signing request|Failed to connect to apiserver).*\n")
            found = kubelet.until(lambda: issued.exists() or pattern.search(kubelet.stderr()), 30, "a refusal")
            assert not issued.exists()
            return found[0].replace("\\", "")

    def assert_denied(self, token, node, reason):
        assert f"cannot create certificate signing request: {DENIED}: {reason}: " in self.failed_join(token, node)
        return self.bootgate.until(lambda: self.bootgate.audit(tokenID=token[:6], node=node, reason=reason), 5)[-1]

    def assert_joins(self, token, node):
        assert user_of(self.cluster.join(token, node)) == f"system:node:{node}"
        self.bootgate.until(lambda: self.bootgate.audit(tokenID=token[:6], node=node, reason="ok"), 5, "an admission")


@pytest.fixture(scope="module", params=[
    pytest.param(state == "on", id=f"built-in-{state}", marks=pytest.mark.xdist_group(f"gate-built-in-{state}"))
    for state in ["on", "off"]])
def site(request, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Site(tmp_path_factory.mktemp("gate"), stack, request.param)


def test_a_leaked_token_reads_a_control_plane_nodes_secrets_only_without_the_gate(site, stack, tmp_path):
    cluster, path = site.cluster, "/api/v1/namespaces/default/secrets/payroll"
    site.node("victim", "True", CONTROL_PLANE)
    cluster.create(secret("payroll", {"password": "hunter2"}, "default"))
    cluster.call("POST", "/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
    cluster.call("POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": "payroll"}, "spec": {
        "nodeName": "victim", "containers": [{"name": "payroll", "image": "none"}],
        "volumes": [{"name": "payroll", "secret": {"secretName": "payroll"}}]}})
    leaked, stolen = site.token(), tmp_path / "stolen.pem"
    assert site.holder_of(leaked).get(path).status == 403

    site.assert_denied(leaked, "victim", "node-taken")

    site.set_gate(False)
    stack.callback(site.set_gate, True)
    assert user_of(cluster.join(leaked, "victim", keep=stolen)) == "system:node:victim"
    thief = Client(cluster.url, cluster.ca.cert, Pair(stolen, stolen))
    assert thief.get(path).json["data"] == {"password": b64("hunter2")}


def test_a_new_node_joins_and_so_does_a_worker_that_is_not_ready(site):
    token = site.token()
    site.assert_joins(token, "fresh")
    site.node("lapsed", "Unknown")
    site.assert_joins(token, "lapsed")


@pytest.mark.parametrize("name, ready, labels", [("busy", "True", None), ("leader", "False", CONTROL_PLANE)],
                         ids=["ready", "control-plane"])
def test_a_taken_name_is_refused_until_an_administrator_makes_a_token_for_it(site, name, ready, labels):
    first = site.token(node=name)
    created = site.node(name, ready, labels)["metadata"]["creationTimestamp"]
    site.assert_denied(first, name, "node-taken")
    # Kubernetes dates objects to the second.
    until(lambda: timestamp() > created)
    for token in [site.token(), site.token(node=f"{name}*")]:
        assert DENIED in site.dry_run(token, name).json["message"]
    rejoin = site.token(node=name)
    site.assert_joins(rejoin, name)
    site.assert_denied(rejoin, "another", "node-name")


def test_without_the_right_to_get_nodes_no_name_is_taken_for_free(site, stack):
    token = site.token()
    site.cluster.call("DELETE", f"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{site.node_binding}")
    stack.callback(until, lambda: site.dry_run(token, "unread").status == 201)
    stack.callback(site.cluster.bind, "nodes", "readers")
    until(lambda: site.dry_run(token, "unread").status != 201)
    assert "RBAC to get nodes" in site.assert_denied(token, "unread", "node-unreadable")["cause"]


def test_a_frozen_policy_stops_a_join(site, stack):
    token = site.token()
    site.set_policy({"clusters": ["east"], "frozen": True})
    stack.callback(site.set_policy)
    if site.built_in:
        assert site.cluster.whoami(token) == f"system:bootstrap:{token[:6]}"
        site.assert_denied(token, "late", "policy-frozen")
    else:
        assert "provide credentials" in site.failed_join(token, "late")
        site.bootgate.until(lambda: site.bootgate.audit(tokenID=token[:6], answer="skip", reason="policy-frozen"))


def test_with_bootgate_down_a_node_renews_its_certificate_and_nobody_joins(site, stack, tmp_path):
    token, held = site.token(), tmp_path / "held.pem"
    old = site.cluster.join(token, "renewer", keep=held)
    site.node("renewer", "True")
    site.bootgate.finish()
    stack.callback(site.start_bootgate)

    # A kubelet that finds its certificate in its kubeconfig, and not in its own store, renews it at once.
    user = inline(Pair(held, held))
    with site.cluster.kubelet("renewer", user, "--kubeconfig=config", "--rotate-certificates") as (kubelet, issued):
        kubelet.until(issued.exists, 30, "a renewed certificate")
        new = x509.load_pem_x509_certificate(issued.read_bytes())
    assert user_of(new) == "system:node:renewer"
    assert new.serial_number != old.serial_number
    assert site.dry_run(token, "newcomer").status in (401, 500)


def settled_requests(cluster):
    """Approves what the approver has passed over, as a careless administrator might. None until each has its fate."""
    requests = [item for item in cluster.call("GET", CSRS)["items"] if item["metadata"]["name"].startswith("odd-")]
    settled = True
    for item in requests:
        conditions = {condition["type"] for condition in item["status"].get("conditions", [])}
        if not conditions:
            item["status"] = {"conditions": [{"type": "Approved", "status": "True"}]}
            reply = cluster.admin.request("PUT", f"{CSRS}/{item['metadata']['name']}/approval", item)
            assert reply.status in (200, 409), reply.body
        if "Failed" not in conditions and "certificate" not in item["status"]:
            settled = False
    return requests if settled else None


def test_whatever_is_admitted_and_signed_is_for_the_name_that_was_judged(site):
    seeded, token = random.Random(14 + site.built_in), site.token()
    holder, fates = site.holder_of(token), collections.Counter()
    for number in range(500):
        # The gate would admit either name, so only the comparison below can tell that it read the wrong one.
        request = odd_request(seeded, f"odd-{number}-a", f"odd-{number}-b")
        reply = holder.request("POST", CSRS, csr_object(f"odd-{number}", request))
        if reply.status == 201:
            fates["admitted"] += 1
        elif DENIED in reply.json["message"]:
            fates["denied"] += 1
        else:
            assert reply.status == 422, (request, reply.body)
            fates["invalid"] += 1

    def admissions():
        return [line["node"] for line in site.bootgate.audit(tokenID=token[:6], answer="admit")]

    site.bootgate.until(lambda: len(admissions()) == fates["admitted"], 5, "an audit line for each admission")
    judged = {name.rpartition("-")[0]: name for name in admissions()}
    for item in until(lambda: settled_requests(site.cluster), 60, "the signer", 0.5):
        if "certificate" in item["status"]:
            fates["signed"] += 1
            certificate = x509.load_pem_x509_certificate(base64.b64decode(item["status"]["certificate"]))
            assert user_of(certificate) == f"system:node:{judged[item['metadata']['name']]}", item["spec"]["request"]
    assert fates["signed"] >= 125 and fates["denied"] >= 50, fates
