"""Waiting with a deadline."""
import time
from concurrent.futures import ThreadPoolExecutor


def until(probe, timeout=20, what=None, interval=0.02):
    """Returns the first true value of probe(). `what` is text, or a function that gives it, for a timeout."""
    deadline = time.monotonic() + timeout
    while True:
        late = time.monotonic() > deadline
        value = probe()
        if value:
            return value
        assert not late, f"waited {timeout} s for {what() if callable(what) else what or 'a condition'}"
        time.sleep(interval)


def during(seconds, interval=0.05):
    """Loops for a while, to check that something keeps holding."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
        time.sleep(interval)


def together(jobs):
    """Runs a dict of functions at once, so that their waits overlap. Returns a dict of finished futures."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        return {name: pool.submit(job) for name, job in jobs.items()}
