"""bootgate against kube-apiserver's --enable-bootstrap-token-auth, on seeded Secrets."""
import collections
import datetime
import random

import pytest

from harness.objects import TOKEN, TOKEN_TYPE, token_secret, write
from harness.wait import until

pytestmark = pytest.mark.xdist_group("parity")

SEED = 20240229
COUNT = 1500
PREFIX = "system:bootstrappers:"

# Each part of a time: usual values, then values on or past an edge.
TIME_PARTS = [
    (["2096", "2099", "2100", "2400"],
     ["9999", "0000", "0001", "1969", "2000", "2263", "10000", "209", "+2099", "-099"]),
    (["-"], ["/", ""]),
    (["01", "02", "04", "12"], ["00", "13", "1", "001", " 1"]),
    (["-"], [""]),
    (["01", "28", "29", "30", "31"], ["00", "32", "1", " 1"]),
    (["T"], ["t", " ", "", "TT"]),
    (["00", "09", "23"], ["24", "0", "9", "", "009", " 9", "-1"]),
    ([":"], ["", "."]),
    (["00", "59"], ["60", "5", ""]),
    ([":"], [""]),
    (["00", "59"], ["60", "61", "5", "", "059"]),
    (["", "", ".5", ".123456789"], [",5", ".", ",", ".1234567890123", ".0", ".-1", ".5.5", ".e1", ".+5"]),
    (["Z", "Z", "+00:00", "-08:00", "+05:30"],
     ["z", "", "+24:00", "-24:00", "+25:00", "+23:60", "+24:60", "+00:61", "-00:00", "+0100", "+01", "+1:00", "+01:0",
      "UTC", " Z", "ZZ", "+01:00Z", "+-1:00", "+01-00", "\u221201:00"]),
    ([""], [" ", "\n", "\0", "\r\n"]),
]
NOT_TIMES = ["", " ", "24h", "2099-01-01", "4102444800", "never", "Mon, 02 Jan 2099 15:04:05 MST", b"\xff"]
GOOD_GROUPS = [PREFIX + name for name in
               ["a", "b", "0", "a-b", "a:b", ":a", "-a", "::0", "kubeadm:default-node-token", "z" * 255, "z" * 256]]
BAD_GROUPS = [
    *(PREFIX + name for name in ["", "A", "a-", "a:", "a_b", "a.b", "a b", "a\n", "a\0", "\u00e9", "z" * 257]),
    "", " ", "system:bootstrappers", "system:masters", " " + PREFIX + "a", PREFIX + "a ", "\n" + PREFIX + "a",
    "x" + PREFIX + "a", "System:bootstrappers:a", "system:bootstrappersa"]


def edgy_time(rng):
    bent = rng.sample(range(len(TIME_PARTS)), rng.choice([0, 1, 1, 1, 2])) + rng.choice([[], [], [6], [11], [12]])
    return "".join(rng.choice(edges if index in bent else usual) for index, (usual, edges) in enumerate(TIME_PARTS))


def time_near_now(rng):
    """Far enough from now not to pass during the test, and near enough for the offset to decide."""
    offset = rng.choice([0, 1, -1, 30, -30, 330, -480, 1439, -1439])
    moment = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(minutes=rng.choice([-20, -1, 20, 90]))
    return moment.astimezone(datetime.timezone(datetime.timedelta(minutes=offset))).isoformat()


def edgy_groups(rng):
    return ",".join(rng.choice(BAD_GROUPS if rng.random() < 0.2 else GOOD_GROUPS) for _ in range(rng.randint(1, 4)))


def bent(rng, text):
    return rng.choice([None, "", text + "\n", " " + text, text.upper(), text[:-1], text + "0", text + "\0",
                       text.title()])


def generate(rng, number):
    """A Secret, the token to present, and whether to start deleting the Secret."""
    token_id, key = f"p{number:05d}", "".join(rng.choices("abcdefghijklmnopqrstuvwxyz0123456789", k=16))
    token, data = f"{token_id}.{key}", {}
    focus = rng.choice(["time"] * 4 + ["groups"] * 3 + ["both", "rest", "rest"])
    if focus in ("time", "both"):
        data["expiration"] = rng.choice([edgy_time] * 8 + [time_near_now] * 2 + [lambda r: r.choice(NOT_TIMES)])(rng)
    if focus in ("groups", "both"):
        data["auth-extra-groups"] = edgy_groups(rng)
    twist = rng.randrange(8) if focus == "rest" else None
    for index, (name, good) in enumerate([("token-id", token_id), ("token-secret", key),
                                          ("usage-bootstrap-authentication", "true"),
                                          ("usage-bootstrap-signing", "true")]):
        if twist == index:
            data[name] = bent(rng, good)
    secret = token_secret(token, data, "Opaque" if twist == 4 else TOKEN_TYPE,
                          finalizers=["example.com/hold"] if twist == 5 else [])
    if twist in (6, 7):
        token = rng.choice([token[:-1], token + "a", token.upper(), token.replace(".", ":"), f"{token_id}.{'0' * 16}"])
    return secret, token, twist == 5


def identity(status):
    if not status.get("authenticated"):
        return None
    user = status["user"]
    return user["username"], user.get("uid"), [group for group in user["groups"] if group != "system:authenticated"]


@pytest.fixture(scope="module")
def cases(cluster):
    """Each generated Secret and token, with the built-in authenticator's answer."""
    rng = random.Random(SEED)
    generated = [generate(rng, number) for number in range(COUNT)]
    for secret, _, deleting in generated:
        cluster.create(secret)
        if deleting:
            cluster.delete(secret["metadata"]["name"])
    # The built-in has a cache too. Once it knows the last Secret, it knows them all.
    cluster.create(token_secret(TOKEN))
    until(lambda: cluster.review(TOKEN).get("authenticated"))
    return [(secret, token, identity(cluster.review(token))) for secret, token, _ in generated]


@pytest.mark.parametrize("source", ["watch", "dump"])
def test_verdict_user_and_groups_equal_the_built_in_authenticator(cluster, cases, serve, tmp_path, source,
                                                                  record_property):
    if source == "watch":
        gate = serve("--kubeconfig", cluster.kubeconfig)
    else:
        gate = serve("--tokens", write(tmp_path / "dump.yaml", cluster.kubectl("get", "secrets", "-A", "-o", "yaml")))
    reasons, differences = collections.Counter(), []
    for secret, token, expected in cases:
        reply = gate.review(token)
        reasons[reply.reason] += 1
        if reply.answer == "failure" or identity(reply.json["status"]) != expected:
            differences.append((secret["data"], token, expected, reply.reason, reply.body))
    record_property("reasons", dict(reasons))
    assert differences == []
    # The generator must keep landing on both sides of each rule.
    assert min(reasons[reason] for reason in ["ok", "bad-expiration", "bad-groups"]) > COUNT / 10, reasons
    assert all(reasons[reason] for reason in ["expired", "deleting", "wrong-id", "wrong-secret", "no-auth-usage",
                                              "not-bootstrap-token"]), reasons
