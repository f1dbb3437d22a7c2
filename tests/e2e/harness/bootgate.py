"""Runs the bootgate binary."""
import json
import re

from .client import Client
from .process import Process, run
from .programs import bootgate_binary

SANITIZERS = {"UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1", "TSAN_OPTIONS": "second_deadlock_stack=1"}
SANITIZER_REPORT = re.compile(r"(Address|Leak|Thread|UndefinedBehavior)Sanitizer|runtime error:")


def assert_no_sanitizer_report(text):
    found = SANITIZER_REPORT.search(text)
    if found:
        raise AssertionError(text[max(0, found.start() - 200):][:8000])


def command(*args, build="asan", env=None, **options):
    """Runs a bootgate command to its end. The caller checks `returncode`."""
    done = run(bootgate_binary(build), *args, check=False, env={**SANITIZERS, **(env or {})}, **options)
    assert_no_sanitizer_report(done.stderr)
    return done


def tls_flags(cert, key, client_ca):
    return ["--tls-cert-file", cert, "--tls-private-key-file", key, "--client-ca-file", client_ca]


def _json_lines(text):
    # The last line may still be on its way.
    return [json.loads(line) for line in text.split("\n")[:-1]]


class Bootgate(Process):
    """`bootgate serve` on a free loopback port.

    With `ca`, an Authority, it serves mutual TLS and the helpers call as an operator. Its serving pair comes from
    that authority unless the flags name one. `wrapper` is a command that ends by exec'ing its arguments.
    """

    def __init__(self, folder, *flags, ca=None, listen="127.0.0.1:0", build="asan", ready=True, env=None,
                 wrapper=(), **options):
        if ca and "--tls-cert-file" not in flags:
            pair = ca.server()
            flags = [*flags, *tls_flags(pair.cert, pair.key, ca.cert)]
        argv = [*wrapper, bootgate_binary(build), "serve", "--listen", listen, *flags]
        super().__init__(folder, "bootgate", argv, {**SANITIZERS, **(env or {})}, **options)
        self.ca = ca
        try:
            self.address = self.listening("main")
            self.url = f"{'https' if ca else 'http'}://{self.address}"
            self.operator = self.client(ca and ca.operator())
            if ready:
                self.until(lambda: self.get("/readyz").status == 200, 30, "readiness", 0.02)
        except BaseException:
            self.kill()
            raise

    def listening(self, listener):
        def probe():
            return '"listening"' in self.stderr() and self.events("listening", listener=listener)
        return self.until(probe, 30, "its port", 0.01)[0]["address"]

    def client(self, pair=None):
        return Client(self.url, self.ca and self.ca.cert, pair)

    def get(self, path):
        return self.operator.get(path)

    def review(self, token, cluster=None, version="v1"):
        return self.operator.review(token, cluster, version)

    def events(self, event=None, **fields):
        """The lines of standard error so far that match."""
        text = self.stderr()
        assert_no_sanitizer_report(text)
        wanted = {**fields, "event": event} if event else fields
        return [line for line in _json_lines(text) if wanted.items() <= line.items()]

    def audit(self, **fields):
        """The decisions on standard output so far that match."""
        return [line for line in _json_lines(self.stdout()) if fields.items() <= line.items()]

    def clusters(self):
        """Every cluster's inventory entry, by name."""
        found, query = {}, ""
        while True:
            page = self.get(f"/clusters{query}").json
            found.update({item["name"]: item for item in page["items"]})
            if not page.get("continue"):
                return found
            query = f"?continue={page['continue']}"

    def await_event(self, event, count=1, timeout=20, **fields):
        """Waits for the `count`th matching line of standard error, and returns it."""
        return self.until(lambda: self.events(event, **fields)[count - 1:], timeout, f"{event} {fields}")[0]

    def await_review(self, token, cluster, *wanted, timeout=20):
        """Waits until a review's answer, reason or HTTP error status is one of `wanted`, and returns the reply."""
        last = None

        def probe():
            nonlocal last
            last = self.review(token, cluster)
            return last.answer in wanted or last.reason in wanted

        self.until(probe, timeout, lambda: f"{wanted} in {cluster}, but got {last.verdict} {last.body}", 0.03)
        return last

    def finish(self):
        """Sends SIGTERM and checks for a clean exit."""
        status = self.stop()
        assert_no_sanitizer_report(self.stderr())
        assert status == 0, f"bootgate exited {status}:\n{self.stderr()[-4000:]}"

    def __exit__(self, *_):
        self.finish()
