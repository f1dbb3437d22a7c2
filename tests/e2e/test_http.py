"""The review routes on plain loopback HTTP: good requests and bad ones."""
import json

import pytest

from harness.bootgate import Bootgate
from harness.client import GRANT
from harness.objects import MISSING, OTHER, TOKEN, token_review, token_secret, write
from harness.process import run
from harness.programs import program
from harness.wait import together

pytestmark = pytest.mark.xdist_group("http")

REVIEW = json.dumps(token_review(TOKEN))


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    groups = "system:bootstrappers:b,system:bootstrappers:a,system:bootstrappers:b"
    path = write(folder / "tokens.yaml", token_secret(TOKEN, {"auth-extra-groups": groups}),
                 token_secret(OTHER, {"expiration": "2001-01-01T00:00:00Z"}))
    with Bootgate(folder, "--tokens", path, "--threads", "3") as started:
        yield started


def post(gate, body, path="/authenticate", headers=None):
    return gate.operator.request("POST", path, body, headers)


def assert_status(gate, reply, code):
    assert reply.status == code
    assert {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}.items() <= reply.json.items()
    assert reply.json["message"] and reply.headers["Content-Type"].startswith("application/json")
    assert gate.review(TOKEN).verdict == GRANT


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_a_grant_is_in_the_requests_version_and_echoes_neither_spec_nor_audiences(gate, version):
    request = {**token_review(TOKEN, version), "metadata": {}, "status": {"user": {}}}
    request["spec"]["audiences"] = ["https://kubernetes.default.svc"]
    reply = post(gate, request, "/clusters/default/authenticate?timeout=30s")
    assert reply.verdict == GRANT
    assert reply.json == {"apiVersion": f"authentication.k8s.io/{version}", "kind": "TokenReview", "status": {
        "authenticated": True, "user": {"username": "system:bootstrap:abcdef", "groups": [
            "system:bootstrappers", "system:bootstrappers:a", "system:bootstrappers:b"]}}}


def test_every_skip_is_200_with_the_same_body(gate):
    replies = [gate.review(token) for token in [MISSING, OTHER, TOKEN[:-1] + "0", "eyJ.eyJ.sig"]]
    assert [reply.reason for reply in replies] == ["not-found", "expired", "wrong-secret", "not-bootstrap-token"]
    assert {(reply.status, reply.body) for reply in replies} == {(200, replies[0].body)}
    assert replies[0].json["status"] == {"authenticated": False}


@pytest.mark.parametrize("token", [
    "", TOKEN + "\n", " " + TOKEN, TOKEN + "\0", TOKEN.upper(), TOKEN[1:], TOKEN + "a", "\u00e9" + TOKEN[2:],
    pytest.param("x" * 2**20, id="1MiB")])
def test_a_token_of_another_shape_is_a_skip(gate, token):
    assert gate.review(token).verdict == ("skip", "not-bootstrap-token")


def test_a_status_in_the_request_is_not_believed(gate):
    claim = {"authenticated": True, "user": {"username": "admin"}}
    assert post(gate, {**token_review(MISSING), "status": claim}).json["status"] == {"authenticated": False}


def test_plain_curl_works(gate):
    done = run(program("curl"), "-sS", f"{gate.url}/authenticate", "-d", REVIEW)
    assert json.loads(done.stdout)["status"]["authenticated"] is True


def test_a_chunked_body_works(gate):
    assert post(gate, iter([REVIEW[:20].encode(), REVIEW[20:].encode()])).verdict == GRANT


@pytest.mark.parametrize("body", [
    "", "{", "[]", "null", REVIEW + "x", b"\xff\xfe", pytest.param("[" * 5000, id="deep"),
    REVIEW.replace("authentication.k8s.io", "example.com"), REVIEW.replace("/v1", "/v2"),
    REVIEW.replace("TokenReview", "SubjectAccessReview"), REVIEW.replace("TokenReview", "TokenReview\\u0000"),
    REVIEW.replace(f'"{TOKEN}"', "7"), REVIEW.replace('{"token"', '{"token": "first", "token"'),
    json.dumps({"spec": {"token": TOKEN}})])
def test_a_bad_review_is_400(gate, body):
    assert_status(gate, post(gate, body), 400)


@pytest.mark.parametrize("path", ["/", "/authenticate/x", "/clusters/nope/authenticate", "/clusters//authenticate",
                                  "/clusters/default", f"/clusters/{'a' * 400}/authenticate"], ids=lambda p: p[:30])
def test_an_unknown_route_or_cluster_is_404(gate, path):
    assert_status(gate, post(gate, REVIEW, path), 404)


@pytest.mark.parametrize("method, path, allowed", [("GET", "/authenticate", "POST"), ("PUT", "/authenticate", "POST"),
                                                   ("POST", "/livez", "GET"), ("DELETE", "/clusters", "GET")])
def test_a_wrong_method_is_405(gate, method, path, allowed):
    reply = gate.operator.request(method, path)
    assert_status(gate, reply, 405)
    assert allowed in reply.headers["Allow"]


def test_a_body_over_2_mib_is_413(gate):
    assert_status(gate, post(gate, None, headers={"Content-Length": str(2**21 + 1)}), 413)
    assert_status(gate, post(gate, iter([b" " * 2**16] * 33)), 413)


def test_connections_are_kept_alive_and_served_at_once(gate):
    def ask():
        gate.review(TOKEN)
        held = gate.operator.connection.sock
        return {(gate.review(TOKEN).verdict, gate.operator.connection.sock is held) for _ in range(30)}

    assert all(result.result() == {(GRANT, True)} for result in together(dict.fromkeys(range(25), ask)).values())


@pytest.mark.parametrize("header", [
    "Host: evil.example", "Host: evil.example:8080", "Host: localhost.evil.example", "Host: 127.0.0.1.evil.example:80",
    "Origin: https://evil.example", "Origin: null", "origin: http://localhost"])
def test_what_a_web_page_could_send_is_403(gate, header):
    headers = dict([header.split(": ")])
    assert_status(gate, gate.operator.request("GET", "/clusters/default/tokens", None, headers), 403)
    assert_status(gate, post(gate, REVIEW, headers=headers), 403)
    gate.await_event("caller-refused")


@pytest.mark.parametrize("host", ["localhost", "LocalHost:9", "127.0.0.1:18080", "[::1]", "[::1]:80", "10.1.2.3:80"])
def test_a_forwarded_port_may_be_called_by_any_address(gate, host):
    assert post(gate, REVIEW, headers={"Host": host}).verdict == GRANT


def test_over_tls_any_name_is_served(serve, manifest, ca):
    assert post(serve("--tokens", manifest, ca=ca), REVIEW, headers={"Host": "bootgate.example"}).verdict == GRANT
