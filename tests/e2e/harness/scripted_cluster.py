"""The Secrets of one scripted cluster, served by list and watch."""
import collections
import threading
import time

from .exchange import status_object


def _key(secret):
    return secret["metadata"]["namespace"], secret["metadata"]["name"]


def _selects(exchange, secret):
    """Honours the namespace, the `type` field, and label terms of the forms `key` and `key=value`."""
    metadata = secret["metadata"]
    if "/namespaces/" in exchange.path and not exchange.path.endswith(f"/{metadata['namespace']}/secrets"):
        return False
    if exchange.query.get("fieldSelector", "") not in ("", f"type={secret.get('type')}",
                                                       f"metadata.name={metadata['name']}"):
        return False
    labels = metadata.get("labels", {})
    terms = [term.partition("=") for term in exchange.query.get("labelSelector", "").split(",") if term]
    return all(key in labels and (not equals or labels[key] == value) for key, equals, value in terms)


def _as_asked(exchange, secret):
    if not exchange.wants_metadata:
        return secret
    return {"kind": "PartialObjectMetadata", "apiVersion": "meta.k8s.io/v1", "metadata": secret["metadata"]}


class ScriptedCluster:
    """Any thread may call the public methods.

    `users`, where set, holds the bearer tokens and certificate names that are let in. `page_size` caps a page below
    the client's limit. `requests` holds the latest lists and watches, and `probes` the latest probes.
    `on_probe(exchange)`, where set, answers probes, which injected faults leave alone. With `bookmarks`, a watch ends
    with one at the current version, as on etcd 3.5; without, it ends in silence, as on etcd 3.4.
    """

    def __init__(self):
        self.users = None
        self.page_size = None
        self.requests = collections.deque(maxlen=1000)
        self.probes = collections.deque(maxlen=1000)
        self.on_probe = None
        self.bookmarks = False
        self._changed = threading.Condition()
        self._secrets = {}
        self._version = 1
        self._events = []
        self._oldest = 1
        self._pages = {}
        self._watches = {}
        self._fault = None

    def put(self, *secrets):
        with self._changed:
            for secret in secrets:
                kind = "MODIFIED" if _key(secret) in self._secrets else "ADDED"
                self._secrets[_key(secret)] = self._record(kind, secret)
        return self

    def delete(self, name, namespace="kube-system"):
        with self._changed:
            self._record("DELETED", self._secrets.pop((namespace, name)))

    def compact(self):
        """Forgets past events, so that a watch from an older version gets 410."""
        with self._changed:
            self._oldest = self._version

    def snapshot(self):
        with self._changed:
            return dict(self._secrets), self._version

    def restore(self, snapshot):
        """Goes back in time and tells nobody. A watch from a version that is now in the future hears nothing."""
        with self._changed:
            self._secrets, self._version = dict(snapshot[0]), snapshot[1]
            del self._events[self._version - 1:]
            self._oldest = min(self._oldest, self._version)

    def inject(self, requests=None, watches=None):
        """`requests(exchange)` answers every request until `heal()`; it returns NotImplemented to pass one on.
        `watches(exchange)` takes over each watch that is open now, after its headers."""
        with self._changed:
            self._fault = requests
            for exchange in self._watches:
                self._watches[exchange] = watches
            self._changed.notify_all()

    def heal(self):
        self._fault = None

    def watching(self):
        with self._changed:
            return [exchange for exchange in self._watches if not exchange.closed()]

    def lists(self):
        """The first request of each list."""
        return [each for each in list(self.requests) if not each.is_watch and not each.query.get("continue")]

    def serve(self, exchange):
        if exchange.is_probe:
            return self._probe(exchange)
        self.requests.append(exchange)
        with self._changed:
            # Under one lock, so that a watch meets one of the two halves of an injected fault.
            fault = self._fault
            if exchange.is_watch:
                self._watches[exchange] = None
        try:
            if fault and fault(exchange) is not NotImplemented:
                return
            if self.users is not None and exchange.user not in self.users:
                exchange.fail(401)
            elif "/nodes/" in exchange.path:
                exchange.fail(404)
            elif exchange.is_watch:
                self._watch(exchange)
            else:
                exchange.reply(200, self.page(exchange))
        finally:
            with self._changed:
                self._watches.pop(exchange, None)

    def page(self, exchange):
        """The list page that a request asks for. Later pages come from the first one's snapshot."""
        with self._changed:
            if exchange.query.get("continue"):
                rest, version = self._pages[exchange.query["continue"]]
            elif exchange.name:
                found = self._secrets.get((exchange.path.split("/")[-2], exchange.name))
                rest, version = [found] if found else [], self._version
            else:
                rest, version = [self._secrets[key] for key in sorted(self._secrets)], self._version
                self._pages = dict(list(self._pages.items())[-4:])
            size = min(filter(None, [self.page_size, int(exchange.query.get("limit", 0)), len(rest)]), default=0)
            metadata = {"resourceVersion": str(version)}
            if rest[size:]:
                metadata["continue"] = f"{version}+{len(rest) - size}/="
                self._pages[metadata["continue"]] = rest[size:], version
        # Like a real list: filtered after paging, and its items carry no kind.
        items = [{key: value for key, value in secret.items() if key not in ("kind", "apiVersion")}
                 for secret in rest[:size] if _selects(exchange, secret)]
        if exchange.wants_metadata:
            return {"kind": "PartialObjectMetadataList", "apiVersion": "meta.k8s.io/v1", "metadata": metadata,
                    "items": [_as_asked(exchange, item) for item in items]}
        return {"kind": "SecretList", "apiVersion": "v1", "metadata": metadata, "items": items}

    def _probe(self, exchange):
        self.probes.append(exchange)
        if self.on_probe and self.on_probe(exchange) is not NotImplemented:
            return
        exchange.reply(200, {"kind": "SecretList", "apiVersion": "v1",
                             "metadata": {"resourceVersion": str(self._version)}, "items": []})

    def _record(self, kind, secret):
        self._version += 1
        stamped = {**secret, "metadata": {**secret["metadata"], "resourceVersion": str(self._version)}}
        self._events.append((kind, stamped))
        self._changed.notify_all()
        return stamped

    def _watch(self, exchange):
        deadline = exchange.time + int(exchange.query.get("timeoutSeconds", 1800))
        seen = int(exchange.query["resourceVersion"])
        exchange.begin()
        if seen < self._oldest:
            exchange.event("ERROR", status_object(410, "too old resource version"))
            deadline = 0
        while (left := deadline - time.monotonic()) > 0:
            with self._changed:
                self._changed.wait_for(lambda: self._watches[exchange] or self._version > seen, left)
                takeover, fresh = self._watches[exchange], self._events[seen - 1:]
            if takeover:
                return takeover(exchange)
            seen += len(fresh)
            for kind, secret in fresh:
                if _selects(exchange, secret):
                    exchange.event(kind, _as_asked(exchange, secret))
        if self.bookmarks and deadline:
            exchange.event("BOOKMARK", {"kind": "Secret", "apiVersion": "v1",
                                        "metadata": {"resourceVersion": str(seen)}})
        exchange.end()
