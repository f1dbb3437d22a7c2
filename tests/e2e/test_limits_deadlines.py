"""A handshake or request has 15 s, however its bytes trickle. Every case runs at once, so there is one wait."""
import contextlib
import time

import pytest

from harness.pki import Authority
from harness.wait import together, until
from strain.line import CHUNKED, REVIEW, Dialer, chunks, client_hello, head, post, tokens_flag
from strain.usage import capped_server, cpu_share

pytestmark = pytest.mark.xdist_group("deadlines")

DEADLINE = 15
SLACK = 3
PAUSE = 2

# What is sent at once, and what then trickles: never enough to finish.
STALLS = {
    "in the request line": (b"P", b"OST /authenticate?" + b"x" * 100),
    "in blank lines": (b"\r\n", b"\r\n" * 100),
    "in the headers": (head()[:-2], b"X-Pad: " + b"x" * 100),
    "in the body": (head("Content-Length: 1000"), b" " * 100),
    "in the chunks": (head(CHUNKED), chunks(b" " * 100, 1)),
    "silent in the request line": (b"POST /auth", b""),
    "silent in the body": (post()[:-1], b""),
}


def seconds_until_closed(line, opening, trickle, started):
    with contextlib.suppress(OSError):
        line.send(opening)
        while not line.closed(wait=0.4) and time.monotonic() - started < DEADLINE + 2 * SLACK:
            line.send(trickle[:1])
            trickle = trickle[1:]
    return time.monotonic() - started


def first(connect, opening=b"", trickle=b""):
    started = time.monotonic()
    return seconds_until_closed(connect(), opening, trickle, started)


def later(connect, opening, trickle):
    line = connect()
    assert line.ask().answer == "grant"
    time.sleep(PAUSE)
    return seconds_until_closed(line, opening, trickle, time.monotonic())


def refused(dial):
    """The server's half closes with the refusal, so only a failed send shows that it has let go."""
    started = time.monotonic()
    line = dial.stranger()
    assert line.ask(head("Content-Length: 1000")).status == 401
    with contextlib.suppress(OSError):
        while time.monotonic() - started < DEADLINE + 2 * SLACK:
            line.send(b" ")
            time.sleep(0.2)
    return time.monotonic() - started


def slow_review(line):
    started, request = time.monotonic(), post()
    for at in range(len(request) - 1):
        line.send(request[at:at + 1])
        time.sleep(max(0, started + 13 * at / len(request) - time.monotonic()))
    return line.ask(request[-1:]).answer


def slow_later_review(line):
    line.ask()
    time.sleep(2 * PAUSE)
    return slow_review(line)


def review_after_idling(line, warm):
    if warm:
        line.ask()
    time.sleep(DEADLINE + PAUSE)
    return line.ask(post(REVIEW)).answer


def jam(dial):
    """libmicrohttpd before 1.0 jams on a chunk size that fills its buffer, and may never look at that socket again."""
    for _ in range(3):
        line = dial.operator().send(head(CHUNKED) + b"1;" + b"x" * 20_000)
    return line.closed(wait=DEADLINE + SLACK) and until(lambda: cpu_share(dial.server) < 0.03, 2 * SLACK, "calm")


TOO_SLOW = {
    "https, no hello": lambda dials: first(dials["https"].line),
    "https, trickled hello": lambda dials: first(dials["https"].line, b"", client_hello()),
    "https, hello alone": lambda dials: first(dials["https"].line, client_hello()),
    "https, no certificate and no request": lambda dials: first(dials["https"].stranger),
    "https, body after a refusal": lambda dials: refused(dials["https"]),
    "http, no request": lambda dials: first(dials["http"].line),
    **{f"{scheme}, {which.__name__} request {name}":
       lambda dials, scheme=scheme, which=which, stall=stall: which(dials[scheme].operator, *stall)
       for scheme in ("http", "https") for which in (first, later) for name, stall in STALLS.items()},
}

IN_TIME = {
    "https, 13 s for a first request": lambda dials: slow_review(dials["https"].operator()),
    "https, 13 s for a later request": lambda dials: slow_later_review(dials["https"].operator()),
    "http, 13 s for a later request": lambda dials: slow_later_review(dials["http"].operator()),
    "https, idle between requests": lambda dials: review_after_idling(dials["https"].operator(), warm=True),
    "http, idle between requests": lambda dials: review_after_idling(dials["http"].operator(), warm=True),
    # Go dials spare connections in a burst, and uses them much later.
    "https, idle after the handshake": lambda dials: review_after_idling(dials["https"].operator(), warm=False),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deadlines")
    with contextlib.ExitStack() as stack:
        dials = {}
        for scheme, ca in {"http": None, "https": Authority(folder / "ca")}.items():
            server = stack.enter_context(capped_server(folder, tokens_flag(folder), ca=ca))
            dials[scheme] = stack.enter_context(Dialer(server))
        jammed = stack.enter_context(Dialer(stack.enter_context(
            capped_server(folder, tokens_flag(folder), ca=dials["https"].server.ca, threads=1))))
        cases = {**TOO_SLOW, **IN_TIME, "jam": lambda _: jam(jammed)}
        return together({name: lambda case=case: case(dials) for name, case in cases.items()})


@pytest.mark.parametrize("case", TOO_SLOW)
def test_a_slow_caller_is_closed_after_15_s(outcomes, case):
    # libmicrohttpd 1.0 refuses a run of blank lines at once.
    earliest = 0 if "blank lines" in case else DEADLINE - 0.1
    assert earliest < outcomes[case].result() < DEADLINE + SLACK


@pytest.mark.parametrize("case", IN_TIME)
def test_a_caller_within_its_time_is_answered(outcomes, case):
    assert outcomes[case].result() == "grant"


def test_a_request_that_jams_the_http_library_ends_at_the_deadline_too(outcomes):
    assert outcomes["jam"].result()
