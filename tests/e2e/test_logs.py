"""Logs never delay a review, and never grow with what a stranger sends."""
import json
import socket
import subprocess
import threading
import time

from harness.client import GRANT
from harness.metrics import samples
from harness.objects import TOKEN, token_review

# A long name makes long audit lines, so that few reviews fill the buffer.
NAME = "n" * 320


def flood(gate, token, count, cluster="default"):
    """Sends reviews on one connection, a batch at a time, and checks that each is answered."""
    body = json.dumps(token_review(token))
    request = (f"POST /clusters/{cluster}/authenticate HTTP/1.1\r\nHost: localhost\r\n"
               f"Content-Length: {len(body)}\r\n\r\n{body}")
    with socket.create_connection(("127.0.0.1", gate.operator.url.port), 10) as connection:
        for _ in range(count // 20):
            connection.sendall(request.encode() * 20)
            replies = b""
            while replies.count(b"}}\n") < 20:
                received = connection.recv(65536)
                assert received, "the connection was closed"
                replies += received
            assert replies.count(b"HTTP/1.1 200") == 20


def dropped(gate):
    return samples(gate, "bootgate_log_lines_dropped_total", stream="stdout")[0]


def test_with_standard_output_blocked_reviews_go_on_and_every_line_is_written_or_counted(serve, manifest,
                                                                                         record_property):
    gate = serve(f"--tokens={NAME}={manifest}", stdout=subprocess.PIPE, build="release")
    flood(gate, TOKEN, 1000, NAME)
    assert dropped(gate) == 0
    flood(gate, TOKEN, 24000, NAME)
    assert gate.review(TOKEN, NAME).verdict == GRANT
    lost = dropped(gate)
    record_property("dropped", lost)
    assert lost > 0

    lines = []
    reader = threading.Thread(target=lambda: lines.extend(gate.child.stdout))
    reader.start()
    gate.finish()
    reader.join()
    assert len(lines) + lost == 25001
    assert {json.loads(line)["answer"] for line in lines} == {"grant"}


def test_a_flood_into_a_blocked_sink_costs_only_the_flooders_lines_and_is_reported(serve, manifest):
    gate = serve(f"--tokens={NAME}={manifest}", f"--tokens=quiet={manifest}", stdout=subprocess.PIPE, build="release")
    flood(gate, TOKEN, 20000, NAME)
    flood(gate, TOKEN, 200, "quiet")
    lost = dropped(gate)
    lines = []
    reader = threading.Thread(target=lambda: lines.extend(gate.child.stdout))
    reader.start()
    gate.finish()
    reader.join()
    assert [json.loads(line)["cluster"] for line in lines].count("quiet") == 200
    reports = gate.events("lines-dropped")
    assert {(report["stream"], report["owner"]) for report in reports} == {("stdout", NAME)}
    assert sum(report["count"] for report in reports) == lost == 20200 - len(lines)


def test_a_blocked_sink_does_not_hold_up_the_exit_and_what_it_missed_is_reported(serve, manifest):
    gate = serve(f"--tokens={NAME}={manifest}", stdout=subprocess.PIPE)
    flood(gate, TOKEN, 1000, NAME)
    assert gate.stop(timeout=10) == 0
    assert sum(report["count"] for report in gate.events("lines-dropped")) + len(list(gate.child.stdout)) == 1000


def test_with_standard_output_closed_reviews_go_on(serve, manifest):
    gate = serve("--tokens", manifest, stdout=subprocess.PIPE)
    gate.child.stdout.close()
    assert {gate.review(TOKEN).verdict for _ in range(50)} == {GRANT}
    gate.until(lambda: dropped(gate) == 50, 10, "the lines to be counted")
    gate.await_event("lines-dropped", stream="stdout")


def test_made_up_tokens_do_not_erase_a_real_tokens_history(serve, manifest):
    gate = serve("--tokens", manifest)
    assert gate.review(TOKEN).verdict == GRANT
    assert gate.review(f"{TOKEN[:6]}.{'0' * 16}").answer == "skip"
    assert {gate.review(f"{number:06}.{'0' * 16}").answer for number in range(1100)} == {"skip"}
    entry = gate.get(f"/clusters/default/tokens/{TOKEN[:6]}").json
    assert "lastGranted" in entry and entry["lastRefused"]["reason"] == "wrong-secret"


def test_a_clean_exit_flushes_every_decision(serve, manifest):
    gate = serve("--tokens", manifest)
    flood(gate, TOKEN, 1000)
    gate.finish()
    assert len(gate.audit(answer="grant")) == 1000


def test_60000_dead_service_account_tokens_are_counted_and_never_logged(serve, manifest):
    gate = serve("--tokens", manifest, build="release")
    flood(gate, f"eyJhbGciOiJSUzI1NiJ9.{'eyJpc3MiOiJr' * 40}.c2lnbmF0dXJl", 60000)
    assert samples(gate, "bootgate_reviews_total", reason="not-bootstrap-token") == [60000]
    gate.finish()
    assert gate.stdout() == "" and "eyJ" not in gate.stderr() and len(gate.events()) < 10


def test_refused_callers_are_logged_at_a_limited_rate(ca, serve, manifest):
    gate = serve("--tokens", manifest, ca=ca)
    stranger, started = gate.client(), time.monotonic()
    assert {stranger.review(TOKEN).status for _ in range(500)} == {401}
    seconds = time.monotonic() - started
    assert samples(gate, "bootgate_refused_requests_total", code="401") == [500]
    gate.finish()
    refusals = gate.events("caller-refused")
    assert 1 <= len(refusals) <= 10 * (seconds + 2)
    assert refusals[0]["peer"].startswith("127.0.0.1:") and not gate.audit()


def test_a_strangers_refusals_do_not_hide_a_callers(ca, serve, manifest):
    gate = serve("--tokens", manifest, ca=ca)
    stranger, caller = gate.client(), gate.client(ca.caller("east"))
    for _ in range(5):
        assert {stranger.review(TOKEN).status for _ in range(30)} == {401}
        assert caller.review(TOKEN).status == 403
    gate.finish()
    assert len(gate.events("caller-refused", caller="bootgate://clusters/east")) == 5
