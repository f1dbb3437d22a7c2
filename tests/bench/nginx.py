"""The reference for a webhook that does no work: nginx, granting every review with one constant reply."""
import contextlib
import json

from harness.client import Client
from harness.process import Process, free_port
from harness.programs import program
from rig import GROUP, ON_SERVER_CORE


def constant_grant(version):
    user = {"username": "system:bootstrap:000000", "groups": ["system:bootstrappers", GROUP]}
    return json.dumps({"apiVersion": f"authentication.k8s.io/{version}", "kind": "TokenReview",
                       "status": {"authenticated": True, "user": user}}, separators=(",", ":"))


@contextlib.contextmanager
def nginx(rig, version="v1", http2=False):
    """At its cheapest: one process, no access log, no session tickets, and connections that are never recycled."""
    port = free_port()
    path = rig.folder / f"nginx-{port}.conf"
    temporary = "".join(f"{kind}_temp_path {rig.folder};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    path.write_text(f"""
        daemon off; master_process off; pid {path}.pid; error_log stderr;
        events {{ worker_connections 1024; }}
        http {{ {temporary} access_log off; keepalive_requests 1000000000; default_type application/json;
            server {{ listen 127.0.0.1:{port} ssl {"http2" if http2 else ""}; http2_max_concurrent_streams 1000;
                ssl_protocols TLSv1.3; ssl_session_tickets off; ssl_ecdh_curve X25519;
                ssl_certificate {rig.serving.cert}; ssl_certificate_key {rig.serving.key};
                ssl_client_certificate {rig.ca.cert}; ssl_verify_client on;
                location / {{ return 200 '{constant_grant(version)}'; }} }} }}""")
    with Process(rig.folder, "nginx", [*ON_SERVER_CORE, program("nginx"), "-e", "stderr", "-c", path]) as server:
        server.port = port
        server.until(lambda: Client(f"https://127.0.0.1:{port}", rig.ca.cert, rig.caller).answers("/"))
        yield server
