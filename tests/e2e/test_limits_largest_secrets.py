"""The limits admit the largest Secrets that a real API server accepts, by watch, by list and as manifests."""
import contextlib
import itertools
import re
import string

import pytest

from harness.kubernetes import Cluster, Etcd
from harness.objects import numbered_token, secret_name, token_secret, write
from strain.usage import KIB, MIB, capped_server

pytestmark = pytest.mark.xdist_group("largest-secrets")

SECRETS = "/api/v1/namespaces/kube-system/secrets"
OWN_VALUES = 6 + 16 + 2 * len("true")


def short_keys(count):
    letters = string.ascii_letters + string.digits
    return map("".join, itertools.islice(itertools.product(letters, repeat=3), count))


# Each makes a Secret of a given size: one that the API server takes, and one a little larger that it refuses.
SHAPES = {
    "one huge value": (lambda token, size: token_secret(token, {"description": "x" * size}),
                       MIB - OWN_VALUES, MIB - OWN_VALUES + 1),
    "very many groups": (lambda token, count: token_secret(token, {
        "auth-extra-groups": ",".join(f"system:bootstrappers:{n:05d}" for n in range(count))}), 38_835, 38_836),
    "very many keys": (lambda token, count: token_secret(token, dict.fromkeys(short_keys(count), "")),
                       170_000, 180_000),
    "escaped annotations": (lambda token, size: token_secret(token, annotations={"a": ("\0<" * size)[:size]}),
                            256 * KIB - 1, 256 * KIB),
}


def replace(cluster, secret):
    """Turns field tracking off, as it takes an API server minutes over very many keys."""
    secret["metadata"]["managedFields"] = [{}]
    return cluster.admin.request("PUT", f"{SECRETS}/{secret['metadata']['name']}", secret)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("largest")
    with contextlib.ExitStack() as stack:
        yield stack.enter_context(Cluster(folder, stack.enter_context(Etcd(folder)))).wait()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_largest_secret_that_an_api_server_takes_is_served(cluster, tmp_path, shape):
    make, largest, too_large = SHAPES[shape]
    token = numbered_token(list(SHAPES).index(shape))
    watched = f"--kubeconfig=watched={cluster.kubeconfig}"
    with capped_server(tmp_path, watched) as server:
        cluster.create(token_secret(token, {"usage-bootstrap-authentication": "false"}))
        refused = replace(cluster, make(token, too_large))
        assert re.search("too (long|large)", refused.body.decode(), re.IGNORECASE), refused.body[:300]
        stored = replace(cluster, make(token, largest))
        assert stored.status == 200, stored.body[:300]
        server.await_review(token, "watched", "grant")
        # On a busy machine the event may take long enough to count as a backlog, which does not end the watch.
        faults = [line["message"] for line in server.events("cluster-state", level="error")]
        assert [fault for fault in faults if "its share" not in fault] == []

    with capped_server(tmp_path, watched, f"--tokens=saved={write(tmp_path / 'saved.json', stored.body)}") as server:
        server.await_review(token, "watched", "grant")
        assert server.review(token, "saved").answer == "grant"
    cluster.delete(secret_name(token))


def test_a_list_of_large_secrets_that_no_one_page_can_hold_is_served(cluster, tmp_path):
    make, largest, _ = SHAPES["one huge value"]
    tokens = [numbered_token(100 + number) for number in range(25)]
    for token in tokens:
        cluster.create(make(token, largest))
    with capped_server(tmp_path, f"--kubeconfig={cluster.kubeconfig}", memory=256 * MIB) as server:
        server.await_review(tokens[0], None, "grant", timeout=60)
        assert {server.review(token).answer for token in tokens} == {"grant"}
    for token in tokens:
        cluster.delete_token(token)
