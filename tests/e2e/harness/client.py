"""An HTTP(S) client that keeps its connections open and never retries, so that no failure is hidden."""
import http.client
import json
import ssl
import threading
from dataclasses import dataclass
from urllib.parse import urlsplit

from .objects import token_review

GRANT = ("grant", "ok")
NOT_FOUND = ("skip", "not-found")
SYNCING = ("failure", "cache-syncing")
INTERRUPTED = ("failure", "cache-interrupted")
STALE = ("failure", "cache-stale")


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def reason(self):
        return self.headers["X-Bootgate-Reason"]

    @property
    def answer(self):
        """`grant`, `skip` or `failure`, as an API server would read the body; else the HTTP status."""
        if self.status not in (200, 201):
            return self.status
        status = self.json["status"]
        return "grant" if status.get("authenticated") else "failure" if status.get("error") else "skip"

    @property
    def verdict(self):
        return self.answer, self.reason


def tls_context(ca, pair=None):
    context = ssl.create_default_context(cafile=str(ca))
    if pair:
        context.load_cert_chain(pair.cert, pair.key)
    return context


class Client:
    """Holds one connection for each thread that uses it."""

    def __init__(self, url, ca=None, pair=None, headers=None, timeout=30):
        self.url = urlsplit(url)
        self.context = tls_context(ca, pair) if self.url.scheme == "https" else None
        self.headers = headers or {}
        self.timeout = timeout
        self._local = threading.local()

    @property
    def connection(self):
        if not hasattr(self._local, "connection"):
            if self.context:
                made = http.client.HTTPSConnection(self.url.netloc, timeout=self.timeout, context=self.context)
            else:
                made = http.client.HTTPConnection(self.url.netloc, timeout=self.timeout)
            self._local.connection = made
        return self._local.connection

    def request(self, method, path, body=None, headers=None):
        sent = dict(self.headers)
        if isinstance(body, (dict, list)):
            body = json.dumps(body).encode()
            sent["Content-Type"] = "application/json"
        try:
            self.connection.request(method, path, body, {**sent, **(headers or {})})
            response = self.connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        except BaseException:
            self.close()
            raise

    def get(self, path):
        return self.request("GET", path)

    def answers(self, path):
        """Whether a GET gives 200. A server that isn't listening yet is a no."""
        try:
            return self.get(path).status == 200
        except (OSError, http.client.HTTPException):
            return False

    def review(self, token, cluster=None, version="v1"):
        path = f"/clusters/{cluster}/authenticate" if cluster else "/authenticate"
        return self.request("POST", path, token_review(token, version))

    def close(self):
        self.connection.close()
