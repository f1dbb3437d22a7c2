"""Metrics, alert rules and the dashboard, against promtool and a real Prometheus."""
import json
import re
import time
from urllib.parse import quote

import pytest
import yaml

from harness.admission import admit
from harness.client import Client
from harness.exchange import Exchange
from harness.metrics import samples
from harness.objects import MISSING, OTHER, TOKEN, inline, timestamp, token_secret, write
from harness.pki import DAY
from harness.process import Process, free_port, run
from harness.programs import REPO, program
from harness.traffic import Traffic

MONITORING = REPO / "deploy/monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]
MANUAL = (REPO / "docs/monitoring.md").read_text()


@pytest.fixture
def gate(api, ca, serve):
    """A server that has met everything that it counts by label."""
    api.cluster("management")
    api.cluster("east", TOKEN).put(token_secret(OTHER, {"expiration": timestamp(3600)}))
    east = api.kubeconfig("east", user=inline(api.ca.client(lifetime=20 * DAY)))
    started = serve("--kubeconfig", f"east={east}", "--discover", "secrets", "--discover-kubeconfig",
                    api.kubeconfig("management"), "--metrics-listen", "127.0.0.1:0", ca=ca)
    caller = started.client(ca.caller("east", lifetime=10 * DAY))
    assert [caller.review(token, "east").answer for token in (TOKEN, MISSING)] == ["grant", "skip"]
    assert admit(caller, "worker", MISSING, "east").reason == "not-found"
    assert caller.get("/clusters").status == 403
    return started


def test_promtool_accepts_the_metrics(gate):
    done = run(program("promtool"), "check", "metrics", input=gate.get("/metrics").body.decode())
    assert done.stdout + done.stderr == ""


def test_promtool_passes_the_rule_tests_and_they_fire_every_alert():
    assert "SUCCESS" in run(program("promtool"), "test", "rules", MONITORING / "alerts-test.yaml").stdout
    tests = yaml.safe_load((MONITORING / "alerts-test.yaml").read_text())["tests"]
    fired = {case["alertname"] for test in tests for case in test["alert_rule_test"] if case.get("exp_alerts")}
    assert fired == {rule["alert"] for rule in RULES}


def test_the_manual_lists_every_metric_and_alert(gate):
    exposed = set(re.findall(r"^# TYPE (\S+)", gate.get("/metrics").body.decode(), re.M))
    assert set(re.findall(r"^\| `(bootgate_\w+)`", MANUAL, re.M)) == exposed
    assert re.findall(r"^\| `(Bootgate\w+)`", MANUAL, re.M) == [rule["alert"] for rule in RULES]
    assert {name for rule in RULES for name in re.findall(r"bootgate_\w+", rule["expr"])} <= exposed


def test_gauges_follow_the_cache(api, gate):
    def value(name, **labels):
        only, = samples(gate, f"bootgate_{name}", cluster="east", **labels)
        return only

    assert (value("tokens"), value("tokens_never_expiring"), value("cache_state", state="live")) == (2, 1, 1)
    assert 0 <= value("cache_contact_age_seconds") <= value("cache_list_age_seconds") < 60
    assert value("cluster_added_timestamp_seconds") == pytest.approx(time.time(), abs=60)
    assert samples(gate, "bootgate_review_duration_seconds_count") == [2]
    assert samples(gate, "bootgate_refused_requests_total", code="403") == [1]
    assert samples(gate, "bootgate_discovery_up") == [1]
    relists = value("relists_total")

    for name in ["east", "management"]:
        api.cluster(name).inject(lambda exchange: exchange.fail(503), Exchange.reset)
    gate.until(lambda: value("cache_state", state="interrupted") and samples(gate, "bootgate_discovery_up") == [0])
    assert sorted(samples(gate, "bootgate_cache_state", cluster="east")) == [0, 0, 0, 1]
    api.cluster("east").heal()
    gate.until(lambda: value("relists_total") == relists + 1)


def test_each_certificates_expiry_is_exposed(gate):
    for labels, days in [({"role": "serving"}, 90), ({"role": "ca"}, 365), ({"role": "operator"}, 90),
                         ({"role": "caller", "cluster": "east"}, 10), ({"role": "kubeconfig", "cluster": "east"}, 20)]:
        assert samples(gate, "bootgate_certificate_expiry_timestamp_seconds", **labels) == [
            pytest.approx(time.time() + days * DAY, abs=120)], labels


def test_no_label_comes_from_a_requests_free_text(gate, ca):
    gate.review("madeup.0123456789abcdef", "east")
    gate.review(TOKEN, "madeup")
    admit(gate.operator, "madeup", "madeup", "east")
    gate.get("/madeup")
    gate.client(ca.caller("madeup")).review(TOKEN, "madeup")
    assert b"madeup" not in gate.get("/metrics").body


def test_without_discovery_its_gauge_is_absent_so_its_alert_stays_quiet(serve, manifest):
    assert samples(serve("--tokens", manifest), "bootgate_discovery_up") == []


def test_every_dashboard_query_returns_data_from_a_real_prometheus(gate, stack, tmp_path, record_property):
    config = write(tmp_path / "prometheus.yaml", {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [{"job_name": "bootgate", "static_configs": [{"targets": [gate.listening("metrics")]}]}]})
    address = f"127.0.0.1:{free_port()}"
    prometheus = stack.enter_context(Process(tmp_path, "prometheus", [
        program("prometheus"), f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/tsdb",
        f"--web.listen-address={address}"]))
    client = Client(f"http://{address}")
    prometheus.until(lambda: client.answers("/-/ready"))

    def has_data(query):
        for variable, value in {"$job": "bootgate", "$cluster": "east", "$__rate_interval": "1m"}.items():
            query = query.replace(variable, value)
        reply = client.get(f"/api/v1/query?query={quote(query)}")
        assert reply.status == 200, (query, reply.body)
        return any(series["value"][1] != "NaN" for series in reply.json["data"]["result"])

    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        queries.append(f'count by ({label}) ({selector}) unless on ({label}) vector(1)')
    record_property("queries", len(queries))
    with Traffic(lambda: gate.review(MISSING, "east"), ("skip", "not-found"), interval=0.1):
        for query in [*queries, 'ALERTS{alertname="BootgateCertificateExpiring", role="caller", cluster="east"}']:
            prometheus.until(lambda: has_data(query), 30, query, 0.3)
