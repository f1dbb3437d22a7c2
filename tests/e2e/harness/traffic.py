"""Reviews in the background, to show that something else did not disturb them."""
import collections
import threading

from .wait import during


class Traffic:
    """Repeats `ask()`, which returns a Reply, and counts the verdicts. On leaving, each must be in `allowed`."""

    def __init__(self, ask, *allowed, interval=0.02):
        self.seen = collections.Counter()
        self._allowed = set(allowed)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[ask, interval])

    def _run(self, ask, interval):
        for _ in during(180, interval):
            try:
                reply = ask()
                self.seen[reply.verdict if reply.verdict in self._allowed else (*reply.verdict, reply.body)] += 1
            except Exception as error:
                self.seen[repr(error)] += 1
            if self._done.is_set():
                return

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, failure, *_):
        self._done.set()
        self._thread.join()
        if not failure and not (self.seen and set(self.seen) <= self._allowed):
            raise AssertionError(f"background reviews got {dict(self.seen)}")
