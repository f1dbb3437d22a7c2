"""Discovery from a scripted management cluster: its faults, and Secrets that can't be trusted."""
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import yaml

from harness.client import GRANT, NOT_FOUND, SYNCING
from harness.exchange import Exchange
from harness.objects import MISSING, OTHER, TOKEN, b64, discovery_secret, kubeconfig, secret, secret_name, write
from harness.scripted import ScriptedApi
from harness.traffic import Traffic
from harness.wait import during, until


@pytest.fixture
def management(api):
    return api.cluster("management")


@pytest.fixture
def discover(api, management, serve, tmp_path):
    path = write(tmp_path / "management.yaml", api.config("management"))
    return lambda preset, *flags, **options: serve("--discover", preset, "--discover-kubeconfig", path, *flags,
                                                   **options)


def tenant(api, name, *tokens, preset="secrets", backend=None):
    api.cluster(backend or name, *tokens)
    return discovery_secret(preset, "ns", name, api.config(backend or name))


def test_an_unknown_cluster_is_a_failure_until_discovery_has_synced(management, discover):
    release = threading.Event()
    management.inject(requests=lambda _: release.wait(30) and NotImplemented)
    gate = discover("secrets", "--max-wait=0s", ready=False)
    assert gate.review(TOKEN, "ns:unknown").answer == "failure"
    assert gate.review("a.jwt.perhaps", "ns:unknown").answer == "skip"
    assert gate.get("/readyz").status == 503
    release.set()
    gate.await_review(TOKEN, "ns:unknown", 404)


@pytest.mark.alone
def test_readiness_and_reviews_wait_for_discoverys_first_list(api, management, discover):
    release = threading.Event()
    management.put(tenant(api, "blue", TOKEN))
    management.inject(requests=lambda _: release.wait(30) and NotImplemented)
    gate = discover("secrets", ready=False)
    # Readiness waits only 10 s for a cluster that is known by name.
    for _ in during(10.5, 0.2):
        assert gate.get("/readyz").status == 503
    with ThreadPoolExecutor() as pool:
        found, unknown = (pool.submit(gate.review, TOKEN, name) for name in ["ns:blue", "ns:unknown"])
        assert not wait([found, unknown], 0.5).done
        release.set()
    assert (found.result().verdict, unknown.result().status) == (GRANT, 404)
    assert len(gate.audit(cluster="ns:blue", held=True)) == 1
    gate.until(lambda: gate.get("/readyz").status == 200, 5, "readiness")


def test_a_review_is_held_for_a_tenant_that_was_made_while_discovery_was_broken(api, management, discover):
    gate = discover("secrets")
    management.inject(lambda exchange: exchange.fail(503), Exchange.reset)
    gate.await_event("discovery-state", state="interrupted")
    management.put(tenant(api, "new", TOKEN))
    management.heal()
    assert gate.review(TOKEN, "ns:new").verdict == GRANT


def test_known_clusters_go_on_while_discovery_is_broken(api, management, discover):
    management.put(tenant(api, "kept", TOKEN), tenant(api, "doomed", TOKEN))
    gate = discover("secrets", "--max-staleness", "3s", "--max-wait=0s")
    gate.await_review(MISSING, "ns:kept", "not-found")
    with Traffic(lambda: gate.review(MISSING, "ns:kept"), NOT_FOUND):
        management.inject(lambda exchange: exchange.fail(503), Exchange.reset)
        gate.await_review(TOKEN, "ns:new", "failure")
        management.put(tenant(api, "new", TOKEN))
        management.delete("doomed", "ns")
        for _ in during(3.5):
            assert gate.review(TOKEN, "ns:new").answer == "failure"
            assert gate.review(TOKEN, "ns:doomed").verdict == GRANT
        management.heal()
        gate.await_review(TOKEN, "ns:new", "grant")
        gate.await_review(TOKEN, "ns:doomed", 404)
    assert len(gate.events("discovery-state", state="interrupted")) in (1, 2)
    assert len(api.cluster("kept").lists()) == 1, "an unchanged tenant was restarted"


def test_a_deleted_tenants_name_can_be_used_again_and_inherits_nothing(api, management, discover):
    management.put(tenant(api, "blue", TOKEN, backend="first"))
    gate = discover("secrets", "--max-wait=0s")
    gate.await_review(TOKEN, "ns:blue", "grant")
    management.delete("blue", "ns")
    gate.await_review(TOKEN, "ns:blue", 404)
    assert b"ns:blue" not in gate.get("/metrics").body

    api.cluster("second").inject(requests=lambda exchange: exchange.fail(503))
    management.put(tenant(api, "blue", OTHER, backend="second"))
    assert gate.await_review(TOKEN, "ns:blue", "grant", "skip", "failure").verdict == SYNCING
    api.cluster("second").heal()
    gate.await_review(TOKEN, "ns:blue", "not-found")
    assert gate.review(OTHER, "ns:blue").verdict == GRANT
    assert not {"lastGranted", "deleted"} & set(gate.get(f"/clusters/ns:blue/tokens/{TOKEN[:6]}").json)


def test_a_discovered_kubeconfig_may_name_no_file_command_proxy_or_plain_http(api, management, discover, stack,
                                                                              tmp_path):
    plain = stack.enter_context(ScriptedApi(tmp_path / "plain", tls=False))
    targets = [api.cluster("target", TOKEN), plain.cluster("target", TOKEN)]
    pair, marker = api.ca.client(), tmp_path / "ran"
    refused = {
        "tokenFile": api.config("target", {"tokenFile": str(write(tmp_path / "token", "local"))}),
        "client-certificate": api.config("target", {"client-certificate": str(pair.cert),
                                                    "client-key-data": b64(pair.key)}),
        "client-key": api.config("target", {"client-certificate-data": b64(pair.cert), "client-key": str(pair.key)}),
        "certificate-authority": kubeconfig(api.url("target"), user={"token": "t"},
                                            cluster={"certificate-authority": str(api.ca.cert)}),
        "exec": api.config("target", {"exec": {"command": "touch", "args": [str(marker)]}}),
        "proxy-url": api.config("target", cluster={"proxy-url": plain.url("")}),
        "https": plain.config("target"),
    }
    management.put(tenant(api, "good", TOKEN), *(discovery_secret("secrets", "ns", f"bad{number}", config)
                                                 for number, config in enumerate(refused.values())))
    gate = discover("secrets")
    gate.await_review(TOKEN, "ns:good", "grant")
    for number, field in enumerate(refused):
        gate.until(lambda: [line for line in gate.stderr().splitlines() if f"bad{number}" in line and field in line],
                   5, f"{field} to be refused by name")
        assert gate.review(TOKEN, f"ns:bad{number}").answer in ("failure", 404)
    assert not marker.exists() and not any(target.requests for target in targets)


def test_a_broken_update_keeps_the_tenants_last_good_kubeconfig(api, management, discover):
    good = tenant(api, "blue", TOKEN)
    management.put(good)
    gate = discover("secrets")
    gate.await_review(MISSING, "ns:blue", "not-found")
    management.put({**good, "data": {"kubeconfig": b64("clusters: [")}})
    gate.await_event("reload-failed", kind="kubeconfig")
    api.cluster("blue").delete(secret_name(TOKEN))
    gate.await_review(TOKEN, "ns:blue", "not-found")


def test_other_secrets_that_share_the_label_are_passed_over(api, management, discover):
    real = tenant(api, "blue", TOKEN, preset="cluster-api")
    api.cluster("decoy", OTHER)
    decoy = {"value": yaml.safe_dump(api.config("decoy"))}
    management.put(real, *(secret(name, decoy, "ns", labels=real["metadata"]["labels"])
                           for name in ["blue-ca", "blue-user-kubeconfig", "red-kubeconfig", "blue"]))
    gate = discover("cluster-api")
    management.delete("blue-user-kubeconfig", "ns")
    management.put(tenant(api, "marker", TOKEN, preset="cluster-api"))
    gate.await_review(TOKEN, "ns:marker", "grant")
    assert sorted(gate.clusters()) == ["ns:blue", "ns:marker"]
    assert gate.review(TOKEN, "ns:blue").verdict == GRANT
    assert not api.cluster("decoy").requests and not gate.events("bad-object")


@pytest.mark.parametrize("flags, key", [([], "admin.svc"), (["--discover-key", "own"], "own")])
def test_kamaji_prefers_admin_svc_unless_a_key_is_named(api, management, discover, flags, key):
    entry = tenant(api, "blue", preset="kamaji", backend="admin.conf")
    for name in ["admin.svc", "own"]:
        api.cluster(name)
        entry["data"][name] = b64(yaml.safe_dump(api.config(name)))
    api.cluster(key, TOKEN)
    management.put(entry)
    assert discover("kamaji", *flags).review(TOKEN, "ns:blue").verdict == GRANT


def test_flags_outrank_folders_which_outrank_discovery_for_good(api, management, discover, manifest, tmp_path):
    folder = tmp_path / "fleet"
    api.cluster("from-folder", OTHER)
    files = [write(folder / f"ns:{name}.yaml", api.config("from-folder")) for name in ["flag", "folder"]]
    management.put(*(tenant(api, name, backend="discovered") for name in ["flag", "folder", "late"]))
    gate = discover("secrets", "--tokens", f"ns:flag={manifest}", "--kubeconfig-dir", folder)
    assert gate.review(TOKEN, "ns:flag").verdict == gate.review(OTHER, "ns:folder").verdict == GRANT
    gate.await_event("reload-failed", count=3)

    gate.await_review(OTHER, "ns:late", "not-found")
    write(folder / "ns:late.yaml", api.config("from-folder"))
    gate.await_review(OTHER, "ns:late", "grant")
    management.delete("late", "ns")

    for path in files:
        path.unlink()
    gate.await_review(OTHER, "ns:folder", 404)
    management.put(tenant(api, "folder", backend="usurper"), tenant(api, "marker", TOKEN))
    gate.await_review(TOKEN, "ns:marker", "grant")
    assert gate.review(OTHER, "ns:folder").status == 404
    assert gate.review(TOKEN, "ns:flag").verdict == gate.review(OTHER, "ns:late").verdict == GRANT
    until(lambda: not api.cluster("discovered").watching(), what="the loser's watch to close")
    assert not api.cluster("usurper").requests


def capi_tenant(api, name, *tokens, backend=None, uid="1"):
    entry = tenant(api, name, *tokens, preset="cluster-api", backend=backend)
    entry["metadata"]["uid"] = uid
    return entry


def fetches(management, name):
    return [each for each in management.lists() if each.name == f"{name}-kubeconfig"]


@pytest.mark.parametrize("fault, cause", [
    (lambda exchange: exchange.fail(503), "503"), (lambda exchange: exchange.reply(200, b" " * (5 << 20)), "limit")])
def test_a_failed_fetch_is_explained_and_retried_and_drops_nothing(api, management, discover, fault, cause):
    management.put(capi_tenant(api, "old", TOKEN))
    gate = discover("cluster-api", "--max-wait=0s")
    gate.await_review(TOKEN, "ns:old", "grant")
    management.inject(lambda exchange: fault(exchange) if exchange.name else NotImplemented)
    management.put(capi_tenant(api, "old", OTHER, backend="moved"), capi_tenant(api, "new", TOKEN))
    gate.await_event("reload-failed", count=2)
    error = gate.review(TOKEN, "ns:new").json["status"]["error"]
    assert "fetching the kubeconfig Secret" in error and cause in error
    for _ in during(1):
        assert gate.review(TOKEN, "ns:old").verdict == GRANT
    assert len(fetches(management, "new")) <= 5
    management.heal()
    gate.await_review(TOKEN, "ns:new", "grant")
    gate.await_review(OTHER, "ns:old", "grant")
    assert len(gate.events("reload-failed")) == 2


@pytest.mark.parametrize("uid", ["1", "2"])
def test_a_late_answer_does_not_outlive_a_newer_secret(api, management, discover, uid):
    read, release = threading.Event(), threading.Event()

    def answer_late(exchange):
        management.heal()
        page = management.page(exchange)
        read.set()
        release.wait(10)
        exchange.reply(200, page)

    gate = discover("cluster-api", "--max-wait=0s")
    until(management.watching)
    management.inject(answer_late)
    management.put(capi_tenant(api, "blue", TOKEN, backend="first"))
    assert read.wait(5)
    management.put(capi_tenant(api, "blue", OTHER, backend="second", uid=uid), capi_tenant(api, "marker", TOKEN))
    gate.await_review(TOKEN, "ns:marker", "grant")
    release.set()
    gate.await_review(OTHER, "ns:blue", "grant")
    for _ in during(0.3):
        assert gate.review(TOKEN, "ns:blue").verdict == NOT_FOUND
    assert uid == "1" or not api.cluster("first").requests


def test_a_held_review_jumps_the_fetch_queue(api, management, discover):
    management.put(*(capi_tenant(api, f"a{n}", backend="idle") for n in range(200)), capi_tenant(api, "z", TOKEN))
    management.inject(lambda exchange: exchange.closed(wait=0.3 if exchange.name else 0) or NotImplemented)
    gate = discover("cluster-api", ready=False)
    assert gate.review(TOKEN, "ns:z").verdict == GRANT
    assert len(management.lists()) < 100
    assert len({each.connection for each in management.lists() if each.name}) <= 8


def test_a_secret_that_is_rewritten_without_pause_is_fetched_at_a_pace(api, management, discover):
    gate, noisy = discover("cluster-api"), capi_tenant(api, "noisy")
    for _ in during(1, 0.002):
        management.put(noisy)
    management.put(capi_tenant(api, "noisy", OTHER, backend="last"), capi_tenant(api, "quiet", TOKEN))
    gate.await_review(TOKEN, "ns:quiet", "grant")
    gate.await_review(OTHER, "ns:noisy", "grant")
    assert len(fetches(management, "noisy")) <= 10
    until(lambda: all(each.closed() for each in management.lists() if each.name), what="idle connections to close")
