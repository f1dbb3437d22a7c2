"""The limits on connections, which follow the open-file limit, and running out of descriptors."""
import resource
import time

import pytest

from harness.client import GRANT
from harness.objects import token_secret, write
from strain.line import TOKEN, Dialer, client_hello, head, post, tokens_flag
from strain.usage import capped_server, cpu_share

FILES = 256
STRANGERS, KNOWN, PER_CALLER = FILES // 8, FILES // 2, FILES // 4
PROBE = head(start="GET /livez")
STALLED_AFTER = 1.1


@pytest.fixture
def dial(stack, tmp_path, ca):
    server = stack.enter_context(capped_server(tmp_path, tokens_flag(tmp_path), ca=ca, files=FILES, ready=False))
    return stack.enter_context(Dialer(server))


def closed(lines):
    return [number for number, line in enumerate(lines) if line.closed()]


def known(dial, cluster, count):
    """Idle connections of one caller, oldest first."""
    context = dial.context(dial.server.ca.caller(cluster))
    lines = []
    for _ in range(count):
        lines.append(dial.line(context))
        assert lines[-1].ask(PROBE).status == 200
    return lines


@pytest.mark.parametrize("kind", ["silent", "mid-handshake", "no certificate"])
def test_the_oldest_stranger_gives_way_to_a_newcomer(dial, kind):
    connect = {"silent": dial.line, "mid-handshake": lambda: dial.line().send(client_hello()),
               "no certificate": dial.stranger}[kind]
    lines = [connect()]
    dial.settle()
    lines += [connect() for _ in range(STRANGERS - 1)]
    dial.settle()
    assert closed(lines) == []
    assert dial.operator().ask().answer == "grant"
    assert closed(lines) == [0]


def test_strangers_cannot_crowd_out_known_callers(dial):
    idle, busy = known(dial, "default", 2)
    busy.send(post()[:-1])
    strangers = [dial.line() for _ in range(2 * FILES)]
    dial.server.until(lambda: len(closed(strangers)) == len(strangers) - STRANGERS, 10, "the excess to be closed")
    assert (idle.ask().answer, busy.ask(post()[-1:]).answer, dial.operator().ask().answer) == ("grant",) * 3


def test_one_caller_over_its_share_loses_its_own_longest_idle_connection(dial):
    others = known(dial, "other", 1)
    lines = known(dial, "default", PER_CALLER)
    assert lines[0].ask().answer == "grant"
    assert closed(others + lines) == []
    assert known(dial, "default", 1)[0].ask().answer == "grant"
    assert (closed(others), closed(lines)) == ([], [1])


def test_the_oldest_stalled_request_goes_before_any_idle_connection(dial):
    lines = known(dial, "default", PER_CALLER)
    for number in (40, 20):
        lines[number].send(post()[:-1])
        dial.settle()
    time.sleep(STALLED_AFTER)
    known(dial, "default", 1)
    assert closed(lines) == [40]


def test_known_callers_together_have_half_the_descriptors(dial):
    lines = [line for cluster in "abcd" for line in known(dial, cluster, KNOWN // 4)]
    assert closed(lines) == []
    assert dial.operator().ask().answer == "grant"
    assert closed(lines) == [0]


def test_at_their_limit_the_caller_with_the_most_loses_one(dial):
    lines = known(dial, "quiet", 2) + known(dial, "a", PER_CALLER - 2) + known(dial, "b", PER_CALLER)
    assert dial.operator().ask().answer == "grant"
    assert closed(lines) == [PER_CALLER]


def limit_files(server, count):
    """Stands in for clusters that have taken the rest."""
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (count, FILES))


def test_with_no_descriptors_it_serves_on_without_spinning_and_recovers(dial, tmp_path):
    server, added = dial.server, "second.0123456789abcdef"
    line = dial.operator()
    assert line.ask().answer == "grant"
    limit_files(server, 3)
    waiting = dial.line()
    write(tmp_path / "tokens.yaml", token_secret(TOKEN), token_secret(added))
    assert cpu_share(server) < 0.1
    assert "Too many open files" in server.await_event("reload-failed")["message"]
    assert "out of file descriptors" in server.events("http-error")[0]["message"]
    assert line.ask().answer == "grant"
    assert line.ask(post().replace(TOKEN.encode(), added.encode())).verdict == ("failure", "cache-interrupted")

    limit_files(server, FILES)
    server.await_review(added, None, "grant")
    assert not waiting.closed()


def fill_descriptors(dial, connect):
    """Returns lines that take every descriptor left."""
    lines = [connect() for _ in range(STRANGERS - 2)]
    dial.settle()
    # A process has under 30 of its own, and the lowest free number is always taken first.
    limit_files(dial.server, 40)
    return lines


def test_out_of_descriptors_stalled_strangers_give_way_quickly(dial):
    fill_descriptors(dial, dial.line)
    time.sleep(STALLED_AFTER)
    for _ in range(10):
        dial.line()
    started = time.monotonic()
    assert dial.operator().ask().answer == "grant"
    assert time.monotonic() - started < 1


def test_a_newcomer_may_keep_the_last_descriptor(dial):
    lines = fill_descriptors(dial, lambda: known(dial, "default", 1)[0])
    for line in lines[:5]:
        line.close()
        assert dial.operator().ask().answer == "grant"


def test_with_more_clusters_than_open_files_callers_and_reloads_still_work(stack, tmp_path, ca, api):
    for number in range(150):
        api.cluster(f"c{number}", TOKEN)
        api.kubeconfig(f"c{number}")
    server = stack.enter_context(capped_server(
        tmp_path, tokens_flag(tmp_path), "--kubeconfig-dir", api.kubeconfigs, ca=ca, files=128, ready=False))
    server.until(lambda: any("open-file limit" in line["message"] for line in server.events("cluster-state")), 20,
                 "the limit to be named")
    dial = stack.enter_context(Dialer(server))
    known(dial, "greedy", 128)
    assert dial.stranger().ask(PROBE).status == 200
    live = [name for name, cluster in server.clusters().items() if cluster["state"] == "live"]
    assert len(live) > 40 and {server.review(TOKEN, name).verdict for name in live} == {GRANT}
    write(tmp_path / "tokens.yaml", token_secret("second.0123456789abcdef"))
    server.await_review("second.0123456789abcdef", None, "grant")
    assert not server.events("http-error") + server.events("reload-failed")


def test_callers_give_up_descriptors_to_clusters_that_come_later(stack, tmp_path, ca, api):
    api.cluster("first")
    api.kubeconfig("first")
    server = stack.enter_context(capped_server(tmp_path, "--kubeconfig-dir", api.kubeconfigs, ca=ca, files=FILES))
    dial = stack.enter_context(Dialer(server))
    for caller in "ab":
        known(dial, caller, PER_CALLER)
    for number in range(150):
        api.cluster(f"c{number}")
        api.kubeconfig(f"c{number}")
    server.await_event("cluster-state", count=151, state="live")
    assert {line["state"] for line in server.events("cluster-state")} == {"live"}
