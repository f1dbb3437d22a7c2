"""SIGTERM and SIGINT, and the signals that must not stop the server."""
import json
import signal
import time

import pytest

from harness.client import GRANT
from harness.exchange import Exchange
from harness.objects import TOKEN, token_review

BODY = json.dumps(token_review(TOKEN)).encode()


def begin_review(gate):
    """A connection whose request the server has begun to read."""
    connection = gate.client(gate.ca and gate.ca.operator()).connection
    connection.putrequest("POST", "/authenticate")
    connection.putheader("Content-Length", len(BODY))
    connection.putheader("Expect", "100-continue")
    connection.endheaders()
    assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
    connection.send(BODY[:10])
    return connection


@pytest.mark.parametrize("number, tls", [(signal.SIGTERM, True), (signal.SIGINT, False)])
def test_a_request_in_flight_is_finished_and_its_decision_logged(serve, manifest, ca, number, tls):
    gate = serve("--tokens", manifest, ca=ca if tls else None)
    connection = begin_review(gate)
    gate.send(number)
    gate.await_event("stopping")
    time.sleep(0.5)
    connection.send(BODY[10:])
    assert json.load(connection.getresponse())["status"]["authenticated"] is True
    # The idle connection that checked readiness is still open, and must not hold up the exit.
    assert gate.child.wait(4) == 0
    assert len(gate.audit(answer="grant")) == 1


def test_a_stalled_caller_and_a_silent_cluster_do_not_hold_the_exit_past_10_s(api, serve, manifest):
    api.cluster("mute").inject(requests=Exchange.hang)
    gate = serve("--tokens", manifest, "--kubeconfig", f"mute={api.kubeconfig('mute')}", ready=False)
    connection = begin_review(gate)
    assert gate.stop(timeout=10) == 0
    connection.close()


def test_during_the_shutdown_delay_reviews_go_on_and_readiness_fails(serve, manifest):
    gate = serve("--tokens", manifest, "--shutdown-delay", "3s")
    gate.send(signal.SIGTERM)
    gate.until(lambda: gate.get("/readyz").status == 503, 2, "readiness to fail")
    reply = gate.review(TOKEN)
    assert reply.verdict == GRANT and reply.headers["Connection"].lower() == "close"
    assert gate.get("/livez").status == 200
    assert gate.child.wait(10) == 0


def test_other_signals_leave_it_serving(serve, manifest):
    gate = serve("--tokens", manifest)
    gate.send(signal.SIGXFSZ)
    for number in [signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2]:
        gate.send(number)
        gate.await_event("signal-ignored", signal=signal.strsignal(number))
    assert gate.review(TOKEN).verdict == GRANT
