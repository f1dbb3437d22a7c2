"""AdmissionReviews as an API server sends them, and Nodes for a scripted cluster."""
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from .exchange import status_object
from .objects import TOKEN, b64, timestamp

KUBELET_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
_KEY = ec.generate_private_key(ec.SECP256R1())


def node_request(node):
    """The PEM request that a kubelet of this name sends."""
    subject = x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, "system:nodes"),
                         x509.NameAttribute(NameOID.COMMON_NAME, f"system:node:{node}")])
    signed = x509.CertificateSigningRequestBuilder(subject).sign(_KEY, hashes.SHA256())
    return signed.public_bytes(serialization.Encoding.PEM)


def admission_review(node, token=TOKEN, spec=None, **request):
    """`spec` and `request` add or replace keys of the CSR's spec and of the request."""
    user = f"system:bootstrap:{token[:6]}"
    spec = {"request": b64(node_request(node)), "signerName": KUBELET_SIGNER, "username": user, **(spec or {})}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "0b6f7a52-1c3d-4e5f-8a9b-0c1d2e3f4a5b", "operation": "CREATE", "dryRun": False,
        "resource": {"group": "certificates.k8s.io", "version": "v1", "resource": "certificatesigningrequests"},
        "userInfo": {"username": user}, "object": {"spec": spec}, **request}}


def admit(client, node, token=TOKEN, cluster=None, **options):
    path = f"/clusters/{cluster}/admit" if cluster else "/admit"
    return client.request("POST", path, admission_review(node, token, **options))


def serve_nodes(cluster, ready=(), fault=None):
    """Gives a scripted cluster Ready Nodes, and returns the list of the names that get asked for.
    `fault(exchange)` answers the reads instead, or returns NotImplemented to pass one on."""
    asked = []

    def answer(exchange):
        _, is_node, name = exchange.path.partition("/api/v1/nodes/")
        if not is_node:
            return NotImplemented
        asked.append(name)
        if fault and fault(exchange) is not NotImplemented:
            return None
        if name not in ready:
            return exchange.reply(404, {**status_object(404), "reason": "NotFound",
                                        "details": {"name": name, "kind": "nodes"}})
        return exchange.reply(200, {"apiVersion": "v1", "kind": "Node",
                                    "metadata": {"name": name, "creationTimestamp": timestamp(-3600)},
                                    "status": {"conditions": [{"type": "Ready", "status": "True"}]}})

    cluster.inject(answer)
    return asked
