"""Beside 2,000 stalled or trickling connections, a good review stays quick and the server stays small and calm."""
import contextlib
import statistics
import time

import pytest

from strain.line import Dialer, client_hello, head, tokens_flag
from strain.usage import KIB, MIB, capped_server, cpu_share, memory

pytestmark = pytest.mark.alone

CROWD = 2000
REVIEWS = 40


def strangers(dial):
    """Returns each line with the bytes that it will trickle. The slowest to make come first, as all have 15 s."""
    hello = client_hello()
    return ([(dial.stranger().send(head()[:-2]), b"X-Pad: xxx") for _ in range(200)]
            + [(dial.line().send(hello), b"") for _ in range(600)]
            + [(dial.line().send(hello[:20]), hello[20:]) for _ in range(600)]
            + [(dial.line(), b"") for _ in range(600)])


def callers(dial):
    """Each holds the most that is charged to no shared limit: a full head and a small body. A few fill that limit."""
    context = dial.context(dial.server.ca.caller("default"))
    lines = [dial.line(context) for _ in range(CROWD)]
    sizes = [2 * MIB] * 8 + [4 * KIB] * (CROWD - 8)
    return [(line.send(head(f"Content-Length: {size}", "X-Pad: " + "x" * 8000) + b" " * (size - 100)), b" " * 10)
            for line, size in zip(lines, sizes)]


def timed_review(dial):
    """On a new connection, so that the accept and the handshake count too."""
    started = time.monotonic()
    with contextlib.closing(dial.operator()) as line:
        assert line.ask().answer == "grant"
        return time.monotonic() - started


@pytest.mark.parametrize("gather", [strangers, callers])
def test_a_crowd_of_2000_does_not_hold_up_a_review(stack, tmp_path, ca, gather):
    server = stack.enter_context(capped_server(tmp_path, tokens_flag(tmp_path), "--max-memory=8Gi", ca=ca,
                                               memory=256 * MIB, files=16384))
    dial = stack.enter_context(Dialer(server))
    crowd = gather(dial)
    dial.settle()
    share = cpu_share(server)
    times = []
    for turn in range(REVIEWS):
        for line, trickle in crowd[turn % 10::10]:
            line.send(trickle[turn // 10:][:1])
        times.append(timed_review(dial))
    peak = memory(server, "VmHWM")
    print(f"median {statistics.median(times) * 1000:.1f} ms, slowest {max(times) * 1000:.1f} ms, "
          f"peak {peak / MIB:.0f} MiB, {share:.0%} of a core while they stall")

    assert sum(not line.closed() for line, _ in crowd) == CROWD
    # Other tests share the cores, so the slowest tenth may be the scheduler's doing.
    assert statistics.quantiles(times, n=10)[-1] < 0.1
    assert peak < 128 * MIB
    assert share < 0.1
