"""Kubernetes objects, and the files that hold them."""
import base64
import datetime
import json
import os
import time
from pathlib import Path

import yaml

TOKEN_TYPE = "bootstrap.kubernetes.io/token"
TOKEN = "abcdef.0123456789abcdef"
OTHER = "ghijkl.fedcba9876543210"
# No test ever stores this one.
MISSING = "absent.0000000000000000"


def b64(value):
    """Base64 of text, bytes or a file's content."""
    if isinstance(value, Path):
        value = value.read_bytes()
    return base64.b64encode(value.encode() if isinstance(value, str) else value).decode()


def timestamp(seconds_from_now=0):
    moment = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=seconds_from_now)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def numbered_token(number):
    return f"{number:06d}.s{number:015d}"


def secret_name(token):
    return f"bootstrap-token-{token[:6]}"


def secret(name, data, namespace="kube-system", type="Opaque", **metadata):
    return {"apiVersion": "v1", "kind": "Secret", "type": type,
            "metadata": {"name": name, "namespace": namespace, **metadata},
            "data": {key: b64(value) for key, value in data.items() if value is not None}}


def token_secret(token, data=None, type=TOKEN_TYPE, name=None, **metadata):
    """A Secret that grants `token`. `data` adds or replaces keys, and a value of None removes one."""
    token_id, token_key = token.split(".")
    keys = {"token-id": token_id, "token-secret": token_key, "usage-bootstrap-authentication": "true",
            "usage-bootstrap-signing": "true", **(data or {})}
    return secret(name or secret_name(token), keys, type=type, **metadata)


def token_review(token, version="v1"):
    return {"apiVersion": f"authentication.k8s.io/{version}", "kind": "TokenReview", "spec": {"token": token}}


def inline(pair):
    """A kubeconfig user that holds a certificate and its key."""
    return {"client-certificate-data": b64(pair.cert), "client-key-data": b64(pair.key)}


def kubeconfig(server, ca=None, user=None, cluster=None):
    """`ca` is a path, to be inlined; `cluster` holds further cluster fields."""
    trust = {"certificate-authority-data": b64(Path(ca))} if ca else {}
    return {"apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": server, **trust, **(cluster or {})}}],
            "users": [{"name": "test", "user": user or {}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}


def discovery_secret(preset, namespace, name, config, labels=None):
    """The Secret in which a --discover preset finds the cluster NAMESPACE:NAME."""
    suffix, key, own = {
        "cluster-api": ("-kubeconfig", "value", {"cluster.x-k8s.io/cluster-name": name}),
        "kamaji": ("-admin-kubeconfig", "admin.conf", {"kamaji.clastix.io/component": "admin-kubeconfig"}),
        "secrets": ("", "kubeconfig", {"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}),
    }[preset]
    return secret(name + suffix, {key: yaml.safe_dump(config)}, namespace, labels={**own, **(labels or {})})


def write(path, *documents):
    """Replaces a file atomically with text, bytes, a copy of a file, or objects (JSON by suffix, else YAML)."""
    path = Path(path)
    content = documents[0]
    if isinstance(content, Path):
        content = content.read_bytes()
    elif not isinstance(content, (str, bytes)):
        content = json.dumps(content) if path.suffix == ".json" else yaml.dump_all(documents, Dumper=yaml.CSafeDumper)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    # At its start, bootgate waits for a file that was written in the last second.
    os.utime(draft, (time.time() - 60,) * 2)
    os.replace(draft, path)
    return path


def mount(folder, files):
    """Lays out or updates `files` as the kubelet does for a mounted Secret: by swapping the `..data` symlink."""
    folder = Path(folder)
    version = f"..{os.urandom(6).hex()}"
    for name, content in files.items():
        write(folder / version / name, content)
    (folder / "..next").symlink_to(version)
    os.replace(folder / "..next", folder / "..data")
    for name in files:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    return folder
