"""A canary secret, wherever it is put, comes out nowhere. Nor do control characters."""
import http.server
import json
import re
import threading

import pytest
import yaml

from harness.admission import admit
from harness.bootgate import command
from harness.objects import b64, discovery_secret, inline, kubeconfig, numbered_token, token_review, token_secret, write

CANARY = "canary7qz9x4kw2m"
WHOLE = f"abcdef.{CANARY}"
# Part of it is a leak too, and base64 depends on where in a value it starts.
TRACES = [CANARY[:10], CANARY[-10:], *(b64(CANARY[skip:])[:12] for skip in range(3))]
GOOD = yaml.safe_dump(token_secret(WHOLE))

MISPLACED = [
    token_secret(numbered_token(number), {key: value}) for number, (key, value) in enumerate([
        ("token-secret", CANARY + "\n"), ("token-secret", WHOLE), ("token-id", WHOLE), ("token-id", CANARY),
        ("expiration", WHOLE), ("auth-extra-groups", WHOLE), ("usage-bootstrap-authentication", CANARY),
        ("description", f"join with {WHOLE}"), ("description", b64(CANARY))])
] + [
    token_secret(WHOLE, annotations={"kubectl.kubernetes.io/last-applied-configuration": GOOD}),
    token_secret(numbered_token(20), name=f"bootstrap-token-{WHOLE}"),
    {**token_secret(numbered_token(21)), "data": {"token-secret": CANARY + "!"}},
    {**token_secret(numbered_token(22)), "data": {WHOLE: "!"}},
    {**token_secret(numbered_token(23)), "data": WHOLE},
]
BROKEN_FILES = {
    "syntax.yaml": f"stringData:\n  token-secret: {CANARY}: x\n",
    "alias.yaml": f"token-secret: *{CANARY}\n",
    "tag.yaml": f"token-secret: !{CANARY} [\n",
    "twice.yaml": f"{CANARY}: 1\n{CANARY}: 2\n",
    "bare.yaml": WHOLE + "\n",
    "syntax.json": f'{{"token-secret": {CANARY}}}',
    "cut.json": f'{{"token-secret": "{b64(CANARY)}',
    "twice.json": f'{{"{CANARY}": 1, "{CANARY}": 2}}',
}


def assert_clean(*texts):
    for text in texts:
        assert [line[:400] for line in text.splitlines() if any(trace in line for trace in TRACES)] == []


def output(*args):
    done = command(*args, timeout=20)
    assert done.stdout + done.stderr
    return done.stdout + done.stderr


def everything_shown(gate, clusters):
    """The inventory, the metrics, each command's output, and at last the logs."""
    shown = [gate.get(path).body.decode() for path in ["/clusters", "/metrics"]]
    for form in [[], ["-o", "json"]]:
        shown.append(output("status", "--server", gate.url, *form))
        shown.append(output("tokens", "--all", "--server", gate.url, *form))
        for name in clusters:
            shown += [output(verb, name, "--server", gate.url, *form) for verb in ["tokens", "explain"]]
    for name in clusters:
        shown.append(gate.get(f"/clusters/{name}/activity").body.decode())
        for item in gate.get(f"/clusters/{name}/tokens").json["items"]:
            shown.append(gate.get(f"/clusters/{name}/tokens/{item['id']}").body.decode())
            shown.append(output("explain", name, item["id"], "--server", gate.url))
    gate.finish()
    return [*shown, gate.stdout(), gate.stderr()]


def test_a_secret_in_any_field_of_a_secret_is_never_shown(api, serve, tmp_path):
    path = write(tmp_path / "tokens.yaml", *MISPLACED)
    api.cluster("watched").put(*MISPLACED)
    gate = serve("--tokens", path, "--kubeconfig", f"watched={api.kubeconfig('watched')}")
    assert gate.review(WHOLE).answer == gate.review(WHOLE, "watched").answer == "grant"
    replies = [gate.review(f"{number:06d}.{CANARY}", name) for number in range(24) for name in [None, "watched"]]
    assert_clean(output("lint", path), *(reply.body.decode() for reply in replies),
                 *everything_shown(gate, ["default", "watched"]))


def test_a_secret_in_any_part_of_a_request_is_never_shown(serve, tmp_path):
    gate = serve("--tokens", write(tmp_path / "tokens.yaml", GOOD))
    review, send = json.dumps(token_review(WHOLE)), gate.operator.request
    replies = [gate.review(token) for token in [WHOLE, WHOLE[:-1] + "0", WHOLE + "\n", CANARY, f"eyJ.{b64(CANARY)}.x"]]
    replies += [send("POST", "/authenticate", body) for body in [
        WHOLE, review[:-3], review.replace(f'"{WHOLE}"', CANARY), review.replace("TokenReview", WHOLE),
        review.replace("authentication.k8s.io/v1", WHOLE), *BROKEN_FILES.values()]]
    replies += [gate.get(path) for path in [
        f"/{WHOLE}", f"/clusters/{WHOLE}/tokens", f"/clusters/default/tokens/{WHOLE}",
        f"/clusters/default/tokens/{CANARY}", f"/clusters/default/tokens?limit={WHOLE}",
        f"/clusters/default/tokens?continue={WHOLE}", f"/clusters?continue={WHOLE}"]]
    replies += [send("POST", f"/clusters/{WHOLE}/authenticate", review), send(CANARY, "/authenticate"),
                send("POST", "/authenticate", review, {"Authorization": f"Bearer {WHOLE}"})]
    assert_clean(*(f"{reply.headers}{reply.body.decode()}" for reply in replies), *everything_shown(gate, ["default"]))
    assert len(gate.audit(tokenID="abcdef")) == 3


def test_a_secret_in_any_part_of_an_admission_review_is_never_shown(serve, tmp_path):
    gate = serve("--tokens", write(tmp_path / "tokens.yaml", GOOD))
    replies = [admit(gate.operator, WHOLE, token) for token in (WHOLE, "absent")]
    replies += [admit(gate.operator, "worker", **options) for options in [
        {"cluster": WHOLE}, {"operation": WHOLE}, {"userInfo": {"username": f"system:bootstrap:{WHOLE}"}},
        {"spec": {"signerName": WHOLE}}, {"spec": {"request": b64(WHOLE)}}]]
    assert_clean(*(reply.body.decode() for reply in replies), *everything_shown(gate, ["default"]))
    assert len(gate.audit()) == 5


def test_a_whole_token_given_to_a_command_shows_as_its_id_alone(serve, tmp_path):
    server = ["--server", serve("--tokens", write(tmp_path / "tokens.yaml", GOOD)).url]
    explained = output("explain", "default", WHOLE, *server)
    assert "abcdef" in explained
    assert_clean(explained, *(output(*args) for args in [
        ["explain", "default", WHOLE, "-o", "json", *server], ["explain", "default", WHOLE + "x", *server],
        ["explain", "default", WHOLE, "--check-secret", *server], ["explain", "default", CANARY, *server],
        ["explain", WHOLE, "abcdef", *server], ["explain", WHOLE, *server], ["tokens", WHOLE, *server],
        ["status", WHOLE, *server], [WHOLE], ["lint", WHOLE], ["token", "new", WHOLE], ["serve", "--tokens", WHOLE],
        ["serve", WHOLE], ["serve", f"--token={WHOLE}"], ["status", f"--bearer={WHOLE}"]]))


def test_a_secret_leaves_a_command_only_in_the_body_of_a_check_that_was_asked_for(stack):
    requests = []

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            requests.append((f"{self.path}\n{self.headers}", body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"replica": "recorder", "items": []}')

        do_POST = do_GET

    recorder = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Recorder))
    threading.Thread(target=recorder.serve_forever).start()
    stack.callback(recorder.shutdown)
    server = f"--server=http://127.0.0.1:{recorder.server_port}"
    for token in [WHOLE, WHOLE[:-1], WHOLE + "x", f"K10{'0a' * 32}::{WHOLE}"]:
        for args in [["explain", "default", token], ["explain", token], ["explain", token, "abcdef"],
                     ["tokens", token]]:
            assert_clean(output(*args, server))
    assert len(requests) == 16
    assert_clean(*(head + body for head, body in requests))

    output("explain", "default", WHOLE, "--check-secret", server)
    head, body = requests[-1]
    assert_clean(head)
    assert json.loads(body) == {"secret": CANARY}


@pytest.mark.parametrize("name", BROKEN_FILES)
def test_a_parse_error_quotes_nothing_from_the_file(manifest, tmp_path, name):
    path = write(tmp_path / name, BROKEN_FILES[name])
    start = ["serve", "--listen", "127.0.0.1:0", f"--tokens=other={manifest}"]
    assert_clean(output("lint", path), output(*start, "--kubeconfig", path), output(*start, "--policy", path))


def test_credentials_and_garbled_replies_are_never_shown(api, serve, tmp_path):
    for name, body in {"garbled": BROKEN_FILES["syntax.json"], "cut": BROKEN_FILES["cut.json"]}.items():
        api.cluster(name).inject(lambda exchange, body=body: exchange.reply(200, body.encode()))
        api.kubeconfig(name)
    api.cluster("echo").inject(lambda exchange: exchange.reply(401, {"kind": "Status", "message": exchange.user}))
    api.kubeconfig("echo", user={"token": CANARY})
    closed = f"127.0.0.1:{api.port}/no-such-prefix"
    bad = {"password": api.config("c", {"username": "u", "password": CANARY}),
           "key": api.config("c", {**inline(api.ca.client()), "client-key-data": b64(CANARY)}),
           "userinfo": kubeconfig(f"https://user:{CANARY}@{closed}", api.ca.cert),
           "proxy": api.config("c", cluster={"proxy-url": f"ftp://user:{CANARY}@{closed}"})}
    for name, config in bad.items():
        write(api.kubeconfigs / f"{name}.yaml", config)
    api.cluster("management").put(*(discovery_secret("secrets", "ns", name, config) for name, config in bad.items()))
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--discover", "secrets", "--discover-kubeconfig",
                 write(tmp_path / "management.yaml", api.config("management")), "--max-wait=0s")
    replies = [gate.review(WHOLE, name) for name in gate.clusters()]
    assert {reply.answer for reply in replies} == {"failure"}
    assert_clean(*(reply.body.decode() for reply in replies), *everything_shown(gate, ["echo"]))


def test_control_characters_stay_inert_in_logs_and_terminals(api, serve, tmp_path):
    nasty = 'x\x1b[2J\x1b]0;title\x07\r\n{"event":"forged"}\n\0\x7f\u009b31m\u202ey'
    secrets = [token_secret(WHOLE, {"description": nasty}), token_secret(numbered_token(1), {"expiration": nasty}),
               token_secret(numbered_token(2), {"auth-extra-groups": nasty, "description": b"\x9b\xff"}),
               token_secret(numbered_token(3), name=nasty),
               {**token_secret(numbered_token(4)), "data": {nasty.replace("\0", ""): "!"}}]
    path = write(tmp_path / "tokens.yaml", *secrets)
    api.cluster("watched").put(*secrets)
    gate = serve("--tokens", path, "--kubeconfig", f"watched={api.kubeconfig('watched')}")
    assert gate.review(WHOLE).answer == "grant"
    for text in [output("lint", path), *everything_shown(gate, ["default", "watched"])]:
        assert re.findall("[\0-\x09\x0b-\x1f\x7f-\x9f\u202e]", text) == [], text
        assert not [line for line in text.splitlines() if line.startswith('{"event":"forged"')]
    assert not gate.events("forged")
