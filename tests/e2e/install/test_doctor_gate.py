"""`bootgate doctor` on a real API server, while the chart switches on the gate alone, beside the built-in."""
import pytest
from harness.kubernetes import Cluster
from harness.objects import inline, write
from harness.process import free_port
from harness.wait import until

from .chart import install
from .doctor import Report, create_api_server_pod
from .pki_folder import PkiFolder


@pytest.mark.xdist_group("site")
def test_each_stage_of_switching_the_gate_on(site, tmp_path):
    pki = PkiFolder(tmp_path / "pki", free_port(), "default")
    folder = pki.webhook("default").parent
    admission = (folder / "admission.yaml").read_text().replace("/etc/kubernetes/bootgate", str(folder))
    flag = f"--admission-control-config-file={write(tmp_path / 'admission.yaml', admission)}"
    with Cluster(tmp_path / "gated", site.etcd, "doctor-gate", bootstrap_auth=True,
                 flags=[flag, "--disable-admission-plugins=ServiceAccount"]) as cluster:
        cluster.wait()
        cluster.create_namespace("bootgate")
        create_api_server_pod(cluster, "first", ["--enable-bootstrap-token-auth", flag])
        account = cluster.ca.client("system:serviceaccount:bootgate:bootgate")
        reader = write(tmp_path / "reader", cluster.config(inline(account)))

        def report_once(check, grade, text):
            """RBAC and webhook configurations take a moment to apply."""
            seen = []

            def reached():
                seen[:] = [Report(pki.webhook("default"), cluster.kubeconfig)]
                return seen[0][check] == grade and text in seen[0].says(check)

            until(reached, 30, lambda: f"{check} to be {grade}:\n{seen[0]}")
            return seen[0]

        install(tmp_path, cluster, "bootgate", {})
        with pki.serve("--kubeconfig", reader):
            assert Report(cluster=cluster.kubeconfig)["gate"] == "unknown"
            cluster.bind("system:node-bootstrapper", "system:bootstrappers")
            report = report_once("gate", "warn", "not wired")
            assert not report.failed and report["built-in"] == report["node read"] == "warn"

            cluster.kubectl("apply", "-f", folder / "join-gate.yaml")
            assert report_once("gate", "FAIL", "can't read Nodes").failed == ["gate"]
            as_bootgate = Report(cluster=reader)
            assert (as_bootgate["gate"], as_bootgate["get nodes"]) == ("unknown", "warn")
            cluster.kubectl("delete", "-f", folder / "join-gate.yaml")
            report_once("gate", "warn", "not wired")

            install(tmp_path, cluster, "bootgate", {"joinGate": {
                "enabled": True, "caBundle": pki.cert.read_text(), "address": f"127.0.0.1:{pki.port}"}})
            report = report_once("gate", "ok", "wired")
            assert {report[check] for check in ("node read", "built-in", "webhook flags", "gate flag")} == {"ok"}
            assert not report.failed and Report(cluster=reader)["get nodes"] == "ok"

            create_api_server_pod(cluster, "second", ["--enable-bootstrap-token-auth"])
            assert Report(cluster=cluster.kubeconfig).failed == ["gate flag"]

        assert "failed calling webhook" in report_once("gate", "FAIL", "No node can join").says("gate")
        with pki.serve("--kubeconfig", reader, "--observe"):
            report_once("gate", "warn", "only observing")
        assert cluster.call("GET", "/apis/certificates.k8s.io/v1/certificatesigningrequests")["items"] == []
