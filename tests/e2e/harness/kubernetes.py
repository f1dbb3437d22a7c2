"""Real etcd, kube-apiserver, kube-controller-manager and kubelet, on loopback."""
import contextlib
import os
import shutil
import socket
from pathlib import Path

from cryptography import x509

from .client import Client
from .node import unprivileged_node
from .objects import inline, kubeconfig, secret_name, token_review, write
from .pki import Authority
from .process import Process, free_port, run
from .programs import program

RBAC = "rbac.authorization.k8s.io"


class Etcd:
    """Starts at once. Several clusters can share it."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.data = self.folder / "data"
        self.url = f"http://127.0.0.1:{free_port()}"
        self._peer = f"http://127.0.0.1:{free_port()}"
        self._member = ["--name=test", f"--data-dir={self.data}", f"--initial-cluster=test={self._peer}",
                        f"--initial-advertise-peer-urls={self._peer}"]
        self.start()

    def start(self):
        self.process = Process(self.folder, "etcd", [
            program("etcd"), *self._member, f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self._peer}", "--unsafe-no-fsync", "--heartbeat-interval=20",
            "--election-timeout=200"])
        try:
            self.process.until(lambda: Client(self.url).answers("/health"))
        except BaseException:
            self.process.kill()
            raise

    def snapshot(self):
        path = self.folder / "snapshot.db"
        run(program("etcdctl"), f"--endpoints={self.url}", "snapshot", "save", path)
        return path

    def restore(self, snapshot):
        self.process.kill()
        shutil.rmtree(self.data)
        # etcd 3.6 moved this command from etcdctl to etcdutl.
        run(shutil.which("etcdutl") or program("etcdctl"), "snapshot", "restore", snapshot, *self._member)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()


def webhook_kubeconfig(path, url, ca, cluster):
    """Writes the file that points an API server at the bootgate at `url`, with that cluster's certificate."""
    return write(path, kubeconfig(f"{url}/clusters/{cluster}/authenticate", ca.cert, inline(ca.caller(cluster))))


class Cluster:
    """A kube-apiserver with RBAC. It starts at once; `wait()` blocks until it is ready.

    `kubeconfig` is the path of an administrator's kubeconfig, and `admin` is a Client with the same rights.
    """

    def __init__(self, folder, etcd, name="test", webhook=None, bootstrap_auth=False, flags=()):
        self.folder = Path(folder)
        self.name = name
        self.ca = Authority(self.folder / "pki")
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.admin_pair = self.ca.client("admin", ["system:masters"])
        self.admin = Client(self.url, self.ca.cert, self.admin_pair)
        self.kubeconfig = write(self.folder / "admin.kubeconfig", self.config(inline(self.admin_pair)))
        serving, signer = self.ca.server(), self.ca.client("service-accounts")
        self.argv = [
            program("kube-apiserver"), f"--etcd-servers={etcd.url}", f"--etcd-prefix=/{name}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--secure-port={port}", f"--tls-cert-file={serving.cert}", f"--tls-private-key-file={serving.key}",
            f"--client-ca-file={self.ca.cert}", "--authorization-mode=Node,RBAC",
            f"--service-account-key-file={signer.key}", f"--service-account-signing-key-file={signer.key}",
            "--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.96.0.0/24",
            f"--enable-bootstrap-token-auth={str(bootstrap_auth).lower()}", *flags]
        if webhook:
            # The caller's flags come last, so they win.
            self.argv[1:1] = [f"--authentication-token-webhook-config-file={webhook}",
                              "--authentication-token-webhook-cache-ttl=0s"]
        self.start()

    def start(self):
        self.admin.close()
        self.process = Process(self.folder, "kube-apiserver", self.argv, {"GOGC": "400"})

    def wait(self):
        for path in ("/readyz", "/api/v1/namespaces/kube-system"):
            self.process.until(lambda: self.admin.answers(path), 120, interval=0.1)
        return self

    def config(self, user):
        return kubeconfig(self.url, self.ca.cert, user)

    def call(self, method, path, body=None, headers=None):
        reply = self.admin.request(method, path, body, headers)
        assert reply.status in (200, 201, 202), f"{method} {path}: {reply.status} {reply.body}"
        return reply.json

    def create_namespace(self, name):
        return self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def create(self, secret):
        return self.call("POST", f"/api/v1/namespaces/{secret['metadata']['namespace']}/secrets", secret)

    def replace(self, secret):
        return self.call("PUT", "/api/v1/namespaces/{namespace}/secrets/{name}".format(**secret["metadata"]), secret)

    def delete(self, name, namespace="kube-system"):
        return self.call("DELETE", f"/api/v1/namespaces/{namespace}/secrets/{name}")

    def delete_token(self, token):
        return self.delete(secret_name(token))

    def bind(self, role, group):
        """Gives a group a ClusterRole."""
        return self.call("POST", f"/apis/{RBAC}/v1/clusterrolebindings", {
            "metadata": {"generateName": "test-"}, "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": group}]})

    def review(self, token):
        """The status that this API server gives a TokenReview."""
        return self.call("POST", "/apis/authentication.k8s.io/v1/tokenreviews", token_review(token))["status"]

    def whoami(self, token):
        """Calls the API server with `token` as a bearer token. Returns the user's name, or None for a 401."""
        client = Client(self.url, self.ca.cert, headers={"Authorization": f"Bearer {token}"})
        reply = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        client.close()
        assert reply.status in (201, 401), reply.body
        return reply.json["status"]["userInfo"]["username"] if reply.status == 201 else None

    def kubectl(self, *args, **options):
        return run(program("kubectl"), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/cache", *args,
                   **options).stdout

    def kubeadm(self, *args):
        return run(program("kubeadm"), *args, f"--kubeconfig={self.kubeconfig}").stdout.strip()

    def sign_node_certificates(self):
        """Lets bootstrap tokens ask for node certificates. Returns the kube-controller-manager that signs them."""
        self.bind("system:node-bootstrapper", "system:bootstrappers")
        self.bind("system:certificates.k8s.io:certificatesigningrequests:nodeclient", "system:bootstrappers")
        return Process(self.folder, "kube-controller-manager", [
            program("kube-controller-manager"), f"--kubeconfig={self.kubeconfig}", "--secure-port=0",
            "--controllers=csrapproving,csrsigning", "--leader-elect=false", "--kube-api-qps=-1",
            f"--cluster-signing-cert-file={self.ca.cert}", f"--cluster-signing-key-file={self.ca.key}"])

    @contextlib.contextmanager
    def kubelet(self, node, user, *flags):
        """Runs a kubelet in its own folder, which holds `config`: a kubeconfig for this user.

        Yields the process, and the path at which it keeps a certificate that it has been issued.
        """
        with unprivileged_node("kubelet") as machine, socket.socket(socket.AF_UNIX) as runtime:
            home = machine.home
            write(home / "config", self.config(user)).chmod(0o644)
            # It waits for this runtime, which never answers, and so gets no further than its certificate.
            runtime.bind(f"{home}/runtime.sock")
            runtime.listen()
            os.chown(home / "runtime.sock", home.stat().st_uid, -1)
            with Process(self.folder, "kubelet", [
                    home / "kubelet", f"--cert-dir={home}/pki", f"--root-dir={home}/root", "--address=127.0.0.1",
                    f"--hostname-override={node}", f"--container-runtime-endpoint=unix://{home}/runtime.sock", *flags],
                    **machine.options) as kubelet:
                yield kubelet, home / "pki/kubelet-client-current.pem"

    def joining_kubelet(self, token, node):
        return self.kubelet(node, {"token": token}, "--bootstrap-kubeconfig=config", "--kubeconfig=kubeconfig")

    def join(self, token, node="worker", keep=None):
        """Runs a kubelet until it has a client certificate, and returns that. `keep` is a path for it and its key."""
        with self.joining_kubelet(token, node) as (kubelet, issued):
            kubelet.until(issued.exists, 60, "a client certificate")
            if keep:
                write(keep, issued)
            return x509.load_pem_x509_certificate(issued.read_bytes())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
