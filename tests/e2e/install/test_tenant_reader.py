"""The FlowSchema and the audit rules, on a real API server that bootgate reads as each install's user."""
import json

import pytest
from harness.client import Client
from harness.kubernetes import Cluster, Etcd
from harness.objects import inline, write
from harness.wait import until

from .management import TENANT, template

pytestmark = pytest.mark.xdist_group("tenant-reader")
READERS = {"bootgate:reader:cp-1": ["bootgate:readers"], "system:serviceaccount:bootgate:bootgate": [],
           "kubernetes-admin": ["kubeadm:cluster-admins"]}
SECRETS = "/api/v1/namespaces/kube-system/secrets"


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audited")
    policy, = template("audit-policy.yaml")
    policy["rules"].append({"level": "Metadata", "resources": [{"group": "", "resources": ["secrets"]}]})
    flags = [f"--audit-policy-file={write(folder / 'policy.yaml', policy)}", f"--audit-log-path={folder}/audit.log"]
    with Etcd(folder) as etcd, Cluster(folder, etcd, flags=flags) as cluster:
        cluster.wait().bind("cluster-admin", "allowed")
        cluster.kubectl("apply", "-f", TENANT / "flow-schema.yaml")
        yield cluster


def credentials(cluster, user):
    return cluster.ca.client(user, ["allowed", *READERS.get(user, [])])


def test_only_the_readers_reads_of_secrets_get_the_priority_level(audited):
    level = audited.call("GET", "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations/bootgate")

    def has_priority(user, path):
        reply = Client(audited.url, audited.ca.cert, credentials(audited, user)).get(path)
        return reply.status == 200 and reply.headers["X-Kubernetes-PF-PriorityLevel-UID"] == level["metadata"]["uid"]

    for user in READERS:
        for path in (SECRETS, "/api/v1/secrets", f"{SECRETS}?watch=1&timeoutSeconds=1"):
            until(lambda: has_priority(user, path))
        assert not has_priority(user, "/api/v1/configmaps")
    assert not has_priority("someone", SECRETS)


def test_probes_leave_no_audit_line_and_a_watch_leaves_one(audited, serve, tmp_path):
    log = audited.folder / "audit.log"
    configs = [write(tmp_path / f"as-{number}", audited.config(inline(credentials(audited, user))))
               for number, user in enumerate([*READERS, "someone"])]
    serve(*[f"--kubeconfig={path.name}={path}" for path in configs], "--max-staleness=6s")

    def lines(user, verb):
        events = map(json.loads, log.read_text().split("\n")[:-1])
        return [event for event in events if event.get("userAgent", "").startswith("bootgate/")
                and (event["user"]["username"], event["verb"]) == (user, verb)]

    def stages(user, verb):
        return {event["stage"] for event in lines(user, verb)}

    # A probe goes between one watch and the next.
    until(lambda: all(len(lines(user, "watch")) >= 3 for user in READERS), interval=0.2)
    for user in READERS:
        assert stages(user, "watch") == {"ResponseStarted"}
        assert stages(user, "list") == {"RequestReceived", "ResponseComplete"}
        assert not [event for event in lines(user, "list") if "probe" in event["requestURI"]]
    assert stages("someone", "watch") == {"RequestReceived", "ResponseStarted", "ResponseComplete"}
