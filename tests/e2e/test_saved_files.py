"""Files as people really save them mean what clean ones do wherever kubectl reads them, and else say what is wrong."""
import contextlib
import json
import re

import pytest
import yaml

from harness.bootgate import command
from harness.kubernetes import Cluster, Etcd
from harness.objects import b64, inline, numbered_token, token_secret, write
from harness.process import run
from harness.programs import program
from saved_forms import BOM, BROKEN, HARMLESS, as_json, crlf, each_line, latin1, utf16, wrap_base64

with_api_server = pytest.mark.xdist_group("saved-files")

TOKEN = "abcdef.0123456789abcdef"
GROUP = "system:bootstrappers:workers"
MANIFEST = f"""\
apiVersion: v1
kind: Secret
metadata:
  name: bootstrap-token-abcdef
  namespace: kube-system
type: bootstrap.kubernetes.io/token
data:
  token-secret: {b64("0123456789abcdef")}
stringData:
  token-id: abcdef
  expiration: '2099-03-10T03:22:11Z'
  usage-bootstrap-authentication: 'true'
  auth-extra-groups: {GROUP}
"""
OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: other\n  namespace: default\n"


def swap(old, new):
    def form(text):
        assert old in text
        return text.replace(old, new, 1)
    return form


with_emoji = swap("metadata:", "metadata:\n  annotations: {a: 🙂}")


def as_list(text):
    return "apiVersion: v1\nkind: List\nitems:\n-\n" + each_line(OTHER, "  ") + "-\n" + each_line(text, "  ")


MANIFEST_FORMS = {
    **HARMLESS,
    "empty documents before": lambda text: f"---\n---\n# nothing\n---\nnull\n---\n{text}",
    "after another kind": lambda text: f"{OTHER}---\n{text}",
    "after another kind, CRLF": lambda text: crlf(f"{OTHER}---\n{text}"),
    "after another kind, UTF-16": lambda text: utf16(crlf(f"{OTHER}---\n{text}")),
    "marked files joined": lambda text: f"{BOM}{OTHER}---\n{BOM}{text}",
    "marked files with comments joined": lambda text: f"{BOM}{OTHER}---\n{BOM}# tokens\n{text}",
    "a List": as_list,
    "a JSON stream": lambda text: as_json(OTHER, indent=2) + "\n" + as_json(text, indent=2),
    "a JSON stream with no gaps": lambda text: as_json(OTHER) + as_json(text),
    "a JSON stream in UTF-16": lambda text: utf16(as_json(OTHER) + "\r\n" + as_json(text)),
    "JSON documents": lambda text: f"{as_json(OTHER)}\n---\n{as_json(text)}\n",
    "JSON, then YAML": lambda text: f"{as_json(OTHER)}\n---\n{text}",
    "JSON with an escaped emoji": lambda text: as_json(with_emoji(text)),
    "an anchor": swap("  token-id: abcdef", "  description: &id abcdef\n  token-id: *id"),
    "a merge": swap("  token-id: abcdef", "  <<: {token-id: abcdef}"),
    "a merge of two": swap("  token-id: abcdef", "  <<: [{token-id: abcdef}, {token-id: second}]"),
    "a merge overridden below": swap("  token-id: abcdef", "  <<: {token-id: merged}\n  token-id: abcdef"),
    "a merge that overrides above": swap("  token-id: abcdef", "  token-id: typed\n  <<: {token-id: abcdef}"),
    "wrapped base64": lambda text: wrap_base64(text, "|", 10),
    "wrapped base64, CRLF": lambda text: crlf(wrap_base64(text, "|-", 10)),
    "a folded value": swap(f" {GROUP}", f" >-\n    {GROUP}"),
    "a !!binary value": swap("token-id: abcdef", f"token-id: !!binary {b64('abcdef')}"),
    "an unquoted time": swap("'2099-03-10T03:22:11Z'", "2099-03-10T03:22:11Z"),
    "null fields": swap("metadata:", "metadata:\n  creationTimestamp: null\n  labels:"),
    "JSON with an escaped emoji in UTF-16": lambda text: utf16(as_json(with_emoji(text))),
    "JSON with escaped slashes": lambda text: as_json(text).replace("/", "\\/"),
    "Latin-1": latin1,
}

# kubectl takes the last value and says nothing, which is how a forgotten --- loses a whole token.
DOUBTFUL_MANIFESTS = {
    "a key twice": (swap("  token-id: abcdef", "  token-id: first\n  token-id: abcdef"), "twice"),
    "a key twice in JSON": (lambda text: as_json(text).replace('"token-id"', '"token-id": "a", "token-id"'), "twice"),
    "two Secrets with no --- between": (lambda text: text + text.replace("abcdef", "second"), "twice"),
}

BROKEN_MANIFESTS = {
    **BROKEN,
    "folded base64": (lambda text: wrap_base64(text, ">", 10), "not base64"),
    "plain text under data": (swap(b64("0123456789abcdef"), "plain-text"), "not base64"),
    "an unquoted true": (swap("'true'", "true"), "quote"),
    "a JSON array": (lambda text: f"[{as_json(text)}]", "expected a Kubernetes object"),
    "a misspelled kind": (swap("kind: Secret", "kind: Secrets"), "kind is not Secret"),
    "no kind": (swap("kind: Secret\n", ""), "kind"),
}


@pytest.fixture(scope="module")
def apply(tmp_path_factory):
    """Has kubectl and an API server judge a file. Returns whether all of it passed, and the Secrets' data by name."""
    def dry_run(path):
        done = run(program("kubectl"), f"--kubeconfig={cluster.kubeconfig}", f"--cache-dir={folder}/cache", "create",
                   "--dry-run=server", "-o", 'jsonpath={.metadata.name} {.data}{"\\n"}', "-f", path, check=False)
        print(done.stderr)
        lines = (line.partition(" ") for line in done.stdout.splitlines())
        return done.returncode == 0, {name: json.loads(data) for name, _, data in lines if data}

    folder = tmp_path_factory.mktemp("saved")
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(Cluster(folder, stack.enter_context(Etcd(folder)))).wait()
        yield dry_run


def assert_names_the_cause(done, path, words):
    """With the file and line, and never the secret."""
    message = done.stdout + done.stderr
    assert done.returncode == 1
    assert re.search(rf"{path.name}:\d+: .*{re.escape(words)}", message), message
    assert TOKEN[7:] not in message and b64(TOKEN[7:]) not in message


@with_api_server
@pytest.mark.parametrize("form", MANIFEST_FORMS)
def test_a_manifest_that_kubectl_applies_grants_as_the_clean_one_does(apply, serve, tmp_path, form):
    path = write(tmp_path / "tokens.yaml", MANIFEST_FORMS[form](MANIFEST))
    passed, secrets = apply(path)
    clean = yaml.safe_load(MANIFEST)
    data = {**clean["data"], **{key: b64(value) for key, value in clean["stringData"].items()}}
    assert passed and data.items() <= secrets["bootstrap-token-abcdef"].items()

    server = serve(f"--tokens={path}")
    assert server.review(TOKEN).json["status"]["user"]["groups"] == ["system:bootstrappers", GROUP]
    assert server.get("/clusters/default/tokens/abcdef").json["expires"] == "2099-03-10T03:22:11Z"


@with_api_server
@pytest.mark.parametrize("form", BROKEN_MANIFESTS | DOUBTFUL_MANIFESTS)
def test_a_broken_or_doubtful_manifest_is_refused_with_the_cause(apply, tmp_path, form):
    spoil, words = (BROKEN_MANIFESTS | DOUBTFUL_MANIFESTS)[form]
    path = write(tmp_path / "tokens.yaml", spoil(MANIFEST))
    assert apply(path)[0] == (form in DOUBTFUL_MANIFESTS)
    assert_names_the_cause(command("lint", path), path, words)


SCALARS = """
    1234e5 123e45 1e9999 12e3e4 012345 089089 123456 0x1f 0x1g 0xabcdef0123456789 0xabcdef0123456789ab 0o17 0o19
    0b1010 0b1012 -0b101 0b-101 0b+101 .5_ .5_e1 1_000 _1000 1__ +12 +.5 .5 ._5 .5_5 1. 1.2.3 . 1e 1e+3 +.nan inf nan
    1:30 190:20:30 no No NO nO y n yes on off true True tRUE false null Null nULL ~ = << 2030-01-01
    2030-01-01T00:00:00Z 1234567890123456 123456789012345678901234567890 123456789012e456 123456789012e123
""".split()
SCALARS += ["!!str 123456", "! 123456", "!!int '12'", "!!float 1", "!local 12", "!!timestamp 2030-01-01", "!!null ''"]


@with_api_server
def test_an_unquoted_value_is_text_exactly_where_kubectl_takes_it_for_text(apply, serve, tmp_path):
    tokens = {scalar: numbered_token(number) for number, scalar in enumerate(SCALARS)}
    path = write(tmp_path / "tokens.yaml", "---\n".join(
        f"{yaml.safe_dump(token_secret(token))}stringData:\n  description: {scalar}\n"
        for scalar, token in tokens.items()))
    _, secrets = apply(path)
    server = serve(f"--tokens={path}")
    theirs = {scalar for scalar, token in tokens.items() if f"bootstrap-token-{token[:6]}" in secrets}
    assert {"0x1g", "1:30"} <= theirs and not {"1234e5", "no", "0x1f"} & theirs
    assert {scalar for scalar, token in tokens.items() if server.review(token).answer == "grant"} == theirs
    for scalar in tokens.keys() - theirs:
        assert b"quote" in server.get(f"/clusters/default/tokens/{tokens[scalar][:6]}").body


KUBECONFIG_FORMS = {
    **HARMLESS,
    "wrapped base64": lambda text: wrap_base64(text, "|", 76),
    "wrapped base64, CRLF": lambda text: crlf(wrap_base64(text, "|-", 64)),
    "an anchor": lambda text: text.replace("current-context: test", "current-context: &name test")
                                  .replace("name: test", "name: *name"),
    "a merge": swap("    cluster: test", "    <<: {cluster: test}"),
    "null and empty fields": swap("    server:", "    proxy-url: ''\n    extensions: null\n    server:"),
    "no kind": swap("apiVersion: v1\nkind: Config\n", ""),
}

# kubectl drops a part of each in silence, and which cluster is believed should not hang on that.
DOUBTFUL_KUBECONFIGS = {
    "a key twice": (swap("current-context:", "current-context: first\ncurrent-context:"), "twice"),
    "a second document": (lambda text: f"{text}---\n{text}", "second document"),
}

BROKEN_KUBECONFIGS = {
    **BROKEN,
    "Latin-1": (latin1, "UTF-8"),
    "folded base64": (lambda text: wrap_base64(text, ">", 76), "not base64"),
    "a number for a name": (lambda text: text.replace(": test", ": 1234e5"), "quote"),
    "a boolean for a name": (lambda text: text.replace(": test", ": no"), "quote"),
}


@pytest.fixture
def kubeconfig(api):
    """Clean text, for a cluster that lets in only its client certificate."""
    api.cluster("east", TOKEN).users = {"reader"}
    return yaml.safe_dump(api.config("east", user=inline(api.ca.client("reader"))), sort_keys=False)


def kubectl_reads(path, api):
    done = run(program("kubectl"), f"--kubeconfig={path}", "config", "view", "--minify", "--raw", "-o", "json",
               check=False)
    print(done.stderr)
    return done.returncode == 0 and api.url("east") in done.stdout and "client-key-data" in done.stdout


@pytest.mark.parametrize("form", KUBECONFIG_FORMS)
def test_a_kubeconfig_that_kubectl_reads_connects_as_the_clean_one_does(api, kubeconfig, serve, tmp_path, form):
    path = write(tmp_path / "config", KUBECONFIG_FORMS[form](kubeconfig))
    assert kubectl_reads(path, api)
    assert serve(f"--kubeconfig={path}").review(TOKEN).answer == "grant"


@pytest.mark.parametrize("form", BROKEN_KUBECONFIGS | DOUBTFUL_KUBECONFIGS)
def test_a_broken_or_doubtful_kubeconfig_is_refused_with_the_cause(api, kubeconfig, tmp_path, form):
    spoil, words = (BROKEN_KUBECONFIGS | DOUBTFUL_KUBECONFIGS)[form]
    path = write(tmp_path / "config", spoil(kubeconfig))
    assert kubectl_reads(path, api) == (form in DOUBTFUL_KUBECONFIGS)
    assert_names_the_cause(command("serve", "--listen=127.0.0.1:0", f"--kubeconfig={path}", timeout=20), path, words)


POLICY = f"""\
rules:
- clusters:
  - open
  requireExpiration: true
  allowedGroups:
  - {GROUP}
- clusters:
  - 'prod:*'
  frozen: true
- clusters:
  - narrow
  allowedGroups: []
"""

POLICY_FORMS = {
    **HARMLESS,
    "empty documents before": lambda text: f"---\n---\n{text}",
    "yes for true": swap("frozen: true", "frozen: yes"),
    "an anchor and a merge": lambda text: text.replace("- clusters:", "- &base\n  clusters:", 1)
                                              .replace("- clusters:", "- <<: *base\n  clusters:"),
}

BROKEN_POLICIES = {
    **BROKEN,
    "a key twice": (swap("  frozen: true", "  frozen: true\n  frozen: false"), "twice"),
    "a second document": (lambda text: f"{text}---\n{text}", "second document"),
    "Latin-1": (latin1, "UTF-8"),
    "a quoted true": (swap("frozen: true", "frozen: 'true'"), "unquoted"),
    "an unquoted star": (swap("'prod:*'", "*"), "quote"),
    "a number for a name": (swap("narrow", "1234e5"), "quoted"),
    "an age with no unit": (swap("frozen: true", "maxAge: 3600"), "such as 24h"),
}


@pytest.mark.parametrize("form", POLICY_FORMS)
def test_a_policy_refuses_as_the_clean_one_does(serve, tmp_path, form):
    reasons = {"open": "ok", "prod:east": "policy-frozen", "narrow": "policy-group"}
    tokens = write(tmp_path / "tokens.yaml", MANIFEST)
    server = serve(f"--policy={write(tmp_path / 'policy.yaml', POLICY_FORMS[form](POLICY))}",
                   *(f"--tokens={name}={tokens}" for name in reasons))
    assert {name: server.review(TOKEN, name).reason for name in reasons} == reasons


@pytest.mark.parametrize("form", BROKEN_POLICIES)
def test_a_policy_that_cannot_be_read_stops_the_start_with_the_cause(tmp_path, form):
    spoil, words = BROKEN_POLICIES[form]
    path, tokens = write(tmp_path / "policy.yaml", spoil(POLICY)), write(tmp_path / "tokens.yaml", MANIFEST)
    done = command("serve", "--listen=127.0.0.1:0", f"--tokens={tokens}", f"--policy={path}", timeout=20)
    assert_names_the_cause(done, path, words)
