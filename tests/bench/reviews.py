"""CPU for each review and each connection, beside nginx and kube-apiserver."""
import contextlib
import json

from harness.client import Client
from harness.kubernetes import Cluster, Etcd
from harness.process import Process, free_port
from harness.programs import program
from rig import GROUP, ON_SERVER_CORE, Row, create_tokens, move_to_server_core

CONSTANT = json.dumps({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "status": {
    "authenticated": True, "user": {"username": "system:bootstrap:000000", "groups": ["system:bootstrappers", GROUP]},
}}, separators=(",", ":"))


@contextlib.contextmanager
def nginx(rig):
    """At its cheapest: one process, no access log, no session tickets, and connections that are never recycled."""
    port, path = free_port(), rig.folder / "nginx.conf"
    temporary = "".join(f"{kind}_temp_path {rig.folder};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    path.write_text(f"""
        daemon off; master_process off; pid {rig.folder}/nginx.pid; error_log stderr;
        events {{ worker_connections 1024; }}
        http {{ {temporary} access_log off; keepalive_requests 1000000000; default_type application/json;
            server {{ listen 127.0.0.1:{port} ssl; ssl_protocols TLSv1.3; ssl_session_tickets off;
                ssl_ecdh_curve X25519;
                ssl_certificate {rig.serving.cert}; ssl_certificate_key {rig.serving.key};
                ssl_client_certificate {rig.ca.cert}; ssl_verify_client on;
                location / {{ return 200 '{CONSTANT}'; }} }} }}""")
    with Process(rig.folder, "nginx", [*ON_SERVER_CORE, program("nginx"), "-e", "stderr", "-c", path]) as server:
        server.port = port
        server.until(lambda: Client(f"https://127.0.0.1:{port}", rig.ca.cert, rig.caller).answers("/"))
        yield server


def against_api_server(rig, bootgate):
    with Etcd(rig.folder / "etcd") as etcd, Cluster(rig.folder / "builtin", etcd, bootstrap_auth=True) as cluster:
        create_tokens(cluster.wait(), 1000)
        server = cluster.process
        server.port = cluster.url.rsplit(":")[-1]
        move_to_server_core(server)
        return rig.alternate({
            "api": lambda: rig.load(server, path="/apis/authentication.k8s.io/v1/tokenreviews",
                                    pair=cluster.admin_pair)["cpu"],
            "ours": lambda: rig.load(bootgate)["cpu"]})


def micros(seconds):
    return f"{seconds * 1e6:.1f} µs"


def reviews(rig):
    kinds = {"grant": "a grant", "miss": "a miss", "foreign": "a foreign token"}
    with nginx(rig) as limit, rig.bootgate("--tokens", rig.manifests(1000)) as ours:
        jobs = {}
        for kind in kinds:
            jobs["nginx", kind] = lambda kind=kind: rig.load(limit, kind, constant=True)["cpu"]
            jobs["ours", kind] = lambda kind=kind: rig.load(ours, kind)["cpu"]
        cpu = rig.alternate(jobs)
    for kind, words in kinds.items():
        mine, theirs = cpu["ours", kind], cpu["nginx", kind]
        yield Row(f"CPU for {words}", micros(mine), f"nginx {micros(theirs)}", mine / theirs, 1.15)


def connections(rig):
    with nginx(rig) as limit, rig.bootgate("--tokens", rig.manifests(1000)) as ours:
        cpu = rig.alternate({"nginx": lambda: rig.load(limit, constant=True, connections=1, reconnect=True)["cpu"],
                             "ours": lambda: rig.load(ours, connections=1, reconnect=True)["cpu"]})
    yield Row("CPU for a new connection and its review", micros(cpu["ours"]), f"nginx {micros(cpu['nginx'])}",
              cpu["ours"] / cpu["nginx"], 0.7)


def builtin(rig):
    with rig.bootgate("--tokens", rig.manifests(1000)) as ours:
        cpu = against_api_server(rig, ours)
    yield Row("CPU for a grant", micros(cpu["ours"]), f"kube-apiserver {micros(cpu['api'])}", cpu["ours"] / cpu["api"])
