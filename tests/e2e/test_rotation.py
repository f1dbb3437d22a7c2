"""Files that change under a running server, with no restart and no failed review."""
import ssl

import pytest

from harness.bootgate import tls_flags
from harness.client import GRANT, NOT_FOUND, SYNCING
from harness.objects import MISSING, TOKEN, inline, kubeconfig, mount, secret_name, write
from harness.pki import Authority
from harness.traffic import Traffic
from harness.wait import during, until


@pytest.mark.parametrize("form", ["kubeconfig", "token-file", "certificate-files"])
def test_rotated_credentials_reconnect_that_cluster_alone(api, serve, tmp_path, form):
    cluster, neighbour = api.cluster("c", TOKEN), api.cluster("neighbour")

    def rotate(user):
        pair = api.ca.client(user)
        config = api.config("c", {
            "kubeconfig": inline(pair), "token-file": {"tokenFile": "token"},
            "certificate-files": {"client-certificate": "tls.crt", "client-key": "tls.key"}}[form])
        mount(tmp_path / "mounted", {"token": user, "tls.crt": pair.cert, "tls.key": pair.key, "config": config})

    rotate("old")
    gate = serve("--kubeconfig", tmp_path / "mounted/config", "--kubeconfig", f"n={api.kubeconfig('neighbour')}",
                 "--max-wait=0s")
    with Traffic(lambda: gate.review(MISSING), NOT_FOUND, interval=0.005):
        rotate("new")
        until(lambda: [watch.user for watch in cluster.watching()] == ["new"], what="a watch with the new credential")
        cluster.users = {"new"}
        cluster.delete(secret_name(TOKEN))
        gate.await_review(TOKEN, None, "not-found")
    assert len(neighbour.lists()) == 1


def test_a_half_written_kubeconfig_keeps_the_last_good_one(api, serve):
    cluster, path = api.cluster("c", TOKEN), api.kubeconfig("c")
    gate = serve("--kubeconfig", path)
    whole = path.read_text()
    with Traffic(lambda: gate.review(MISSING), NOT_FOUND):
        for count, partial in enumerate([whole[:len(whole) // 2], ""], 1):
            path.write_text(partial)
            assert str(path) in str(gate.await_event("reload-failed", count, kind="kubeconfig"))
        cluster.delete(secret_name(TOKEN))
        gate.await_review(TOKEN, None, "not-found")
        api.kubeconfig("c", user={"token": "new"})
        until(lambda: [watch.user for watch in cluster.watching()] == ["new"])
    assert len(gate.events("reload-failed")) == 2


def test_a_changed_cluster_ca_starts_again_from_syncing(api, ca, serve, tmp_path):
    api.cluster("c", TOKEN)
    trust = write(tmp_path / "ca.crt", api.ca.cert)
    gate = serve("--kubeconfig", write(tmp_path / "config", kubeconfig(api.url("c"), None, {"token": "reader"},
                                                                       {"certificate-authority": "ca.crt"})),
                 "--max-wait=0s")
    assert gate.review(TOKEN).verdict == GRANT
    write(trust, ca.cert)
    assert gate.await_review(TOKEN, None, "failure").verdict == SYNCING
    write(trust, ca.cert.read_text() + api.ca.cert.read_text())
    gate.await_review(TOKEN, None, "grant")


def served_certificate(gate):
    host, port = gate.address.split(":")
    return ssl.get_server_certificate((host, int(port)))


def review_on_a_new_connection(client):
    try:
        return client.review(TOKEN)
    finally:
        client.close()


def test_the_old_serving_pair_stays_until_the_new_one_is_whole(ca, serve, manifest, tmp_path):
    old, new = ca.server(), ca.server()
    cert, key = write(tmp_path / "tls.crt", old.cert), write(tmp_path / "tls.key", old.key)
    gate = serve("--tokens", manifest, *tls_flags(cert, key, ca.cert), ca=ca)
    caller = gate.client(ca.caller("default"))
    with Traffic(lambda: review_on_a_new_connection(caller), GRANT, interval=0.05), \
            Traffic(lambda: gate.review(TOKEN), GRANT):
        write(cert, new.cert)
        gate.await_event("reload-failed", kind="tls")
        assert served_certificate(gate) == old.cert.read_text()
        write(key, new.key)
        gate.await_event("reloaded", kind="tls")
        assert served_certificate(gate) == new.cert.read_text()


def test_a_symlink_swap_rotates_the_serving_pair(ca, serve, manifest, tmp_path):
    folder, old, new = tmp_path / "tls", ca.server(), ca.server()
    mount(folder, {"tls.crt": old.cert, "tls.key": old.key})
    gate = serve("--tokens", manifest, *tls_flags(folder / "tls.crt", folder / "tls.key", ca.cert), ca=ca)
    mount(folder, {"tls.crt": new.cert, "tls.key": new.key})
    until(lambda: served_certificate(gate) == new.cert.read_text(), interval=0.2)
    assert not gate.events("reload-failed")


def test_the_client_ca_rotates_through_a_bundle_and_open_connections_follow(ca, serve, manifest, tmp_path):
    successor, pair = Authority(tmp_path / "successor"), ca.server()
    trust = write(tmp_path / "callers.crt", ca.cert)
    gate = serve("--tokens", manifest, *tls_flags(pair.cert, pair.key, trust), ca=ca)
    old, new = gate.client(ca.caller("default")), gate.client(successor.caller("default"))
    assert (old.review(TOKEN).status, new.review(TOKEN).status) == (200, 401)
    held = old.connection.sock

    write(trust, ca.cert.read_text() + successor.cert.read_text())
    gate.await_event("reloaded", kind="client-ca")
    assert old.review(TOKEN).verdict == new.review(TOKEN).verdict == GRANT

    with Traffic(lambda: new.review(TOKEN), GRANT):
        write(trust, ca.cert.read_text() + successor.cert.read_text()[:200])
        gate.await_event("reload-failed", kind="client-ca")
        assert old.review(TOKEN).verdict == GRANT and old.connection.sock is held
        write(trust, successor.cert)
        gate.await_event("reloaded", 2, kind="client-ca")
    assert old.review(TOKEN).status == 401
    old.close()
    assert review_on_a_new_connection(old).status == 401


def test_a_denied_fingerprint_is_refused_on_an_open_connection(ca, serve, manifest, tmp_path):
    denied, pairs = write(tmp_path / "denied", "# nobody yet\n"), [ca.caller("default") for _ in range(3)]
    gate = serve("--tokens", manifest, "--deny-callers", denied, ca=ca)
    clients = [gate.client(pair) for pair in pairs]

    def statuses():
        return [client.review(TOKEN).status for client in clients]

    assert statuses() == [200, 200, 200]
    write(denied, f"sha256 Fingerprint={pairs[0].fingerprint().hex(':').upper()}\n"
                  f"{pairs[1].fingerprint().hex()}  # a lost laptop\n")
    gate.await_event("reloaded", kind="deny-callers")
    assert statuses() == [401, 401, 200]
    assert [review_on_a_new_connection(gate.client(pair)).status for pair in pairs] == [401, 401, 200]
    write(denied, pairs[0].fingerprint().hex()[:40])
    gate.await_event("reload-failed", kind="deny-callers")
    assert statuses() == [401, 401, 200]
    write(denied, "# forgiven\n")
    until(lambda: statuses() == [200, 200, 200], interval=0.3)


def test_a_certificate_that_expires_is_refused_on_an_open_connection(ca, serve, manifest):
    gate = serve("--tokens", manifest, ca=ca)
    client = gate.client(ca.caller("default", lifetime=4))
    assert client.review(TOKEN).verdict == GRANT
    held = client.connection.sock
    for _ in during(7, 0.2):
        assert client.connection.sock is held
        reply = client.review(TOKEN)
        if reply.status != 200:
            break
    assert reply.status == 401 and "expired" in reply.json["message"]
