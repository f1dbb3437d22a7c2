"""The limits on files: their size, the memory to parse them, nesting and alias expansion."""
import json
import shutil

import pytest
import yaml

from harness.bootgate import Bootgate
from harness.objects import kubeconfig, numbered_token, token_secret, write
from strain.line import TOKEN, tokens_flag
from strain.usage import MIB, capped_command, capped_server

SECRET = token_secret(TOKEN)
MANIFEST = yaml.safe_dump(SECRET)


def lint(folder, text, **options):
    path = write(folder / "manifest.yaml", text)
    done = capped_command("lint", path, **options)
    path.unlink()
    return done


def assert_read(done):
    assert done.returncode == 0 and "tokens: 1, errors: 0" in done.stdout, done


def assert_refused(done, words):
    assert done.returncode == 1 and words in done.stdout + done.stderr, done


def test_a_manifest_may_be_64_mib_and_no_more(tmp_path):
    assert_read(lint(tmp_path, MANIFEST.ljust(64 * MIB, "#"), memory=80 * MIB))
    assert_refused(lint(tmp_path, MANIFEST.ljust(64 * MIB + 1, "#"), memory=16 * MIB), "limit of 64 MiB")


def test_parsing_a_document_may_take_512_mib_and_no_more(tmp_path):
    def objects(count):
        return json.dumps(SECRET)[:-1] + ',"extra":[' + "{}," * count + "{}]}"

    # jansson takes about 230 bytes for each. The last block is reserved whole, half as large as all before it.
    assert_read(lint(tmp_path, objects(2_100_000), memory=800 * MIB))
    assert_refused(lint(tmp_path, objects(2_500_000), memory=800 * MIB), "more than 512 MiB")


def test_the_files_of_a_folder_share_the_limit_of_one_cluster(tmp_path):
    """Each file has 56 MiB of groups, so four fit in the 256 MiB and five do not."""
    groups = ",".join(f"system:bootstrappers:{n:0234d}" for n in range(4090))

    def add_file(number):
        secrets = [{**token_secret(numbered_token(n)), "stringData": {"auth-extra-groups": f"{groups}{n}"}}
                   for n in range(56 * number, 56 * (number + 1))]
        return write(tmp_path / f"folder/{number}.json", "\n".join(map(json.dumps, secrets)))

    (tmp_path / "folder").mkdir()
    for number in range(4):
        add_file(number)
    with Bootgate(tmp_path, "--tokens", tmp_path / "folder", "--max-wait=0s", build="release") as server:
        fifth = add_file(4)
        assert "1,000,000 tokens or 256 MiB" in server.await_event("reload-failed", timeout=20)["message"]
        assert [server.review(numbered_token(n)).answer for n in (0, 223, 224)] == ["grant", "grant", "failure"]
        fifth.unlink()
        server.await_review(numbered_token(224), None, "not-found")
    shutil.rmtree(tmp_path / "folder")


@pytest.mark.parametrize("nest", [lambda depth: " " + "[" * depth + "]" * depth,
                                  lambda depth: "\n" + "- " * depth + "x",
                                  lambda depth: " " + "{a: " * depth + "}" * depth], ids=["flow", "block", "mappings"])
def test_yaml_may_nest_100_deep_and_no_more(tmp_path, nest):
    assert_read(lint(tmp_path, f"{MANIFEST}extra:{nest(99)}\n"))
    for depth in (100, 1_000_000):
        assert_refused(lint(tmp_path, f"{MANIFEST}extra:{nest(depth)}\n"), "nested more than 100 deep")


def test_json_too_deep_for_either_parser_is_refused(tmp_path):
    def nested(depth):
        return json.dumps(SECRET)[:-1] + ',"extra":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    assert_read(lint(tmp_path, nested(2048)))
    assert_refused(lint(tmp_path, nested(2049)), "nested more than")


def test_aliases_may_expand_to_16_mib_more_than_ten_times_the_file(tmp_path):
    def aliases(count):
        return f"{MANIFEST}big: &a {'x' * (MIB // 8)}\nextra: [{'*a, ' * count}]\n"

    assert_read(lint(tmp_path, aliases(16 * 8 + 10)))
    assert_refused(lint(tmp_path, aliases(16 * 8 + 11)), "aliases expand")


@pytest.mark.parametrize("level", ["[{}]", "{{<<: [{}]}}"], ids=["lists", "merges"])
def test_aliases_of_aliases_are_refused_before_they_multiply(tmp_path, level):
    text = MANIFEST + "a0: &a0 {k: v}\n"
    text += "".join(f"a{n}: &a{n} {level.format(', '.join([f'*a{n - 1}'] * 9))}\n" for n in range(1, 30))
    assert_refused(lint(tmp_path, text, memory=16 * MIB), "aliases expand")


@pytest.mark.parametrize("flag", ["--policy", "--kubeconfig", "--deny-callers", "--client-ca-file", "--tls-cert-file",
                                  "--tls-private-key-file"])
def test_any_other_file_may_be_4_mib_and_no_more(tmp_path, ca, api, flag):
    pair = ca.server()
    texts = {"--policy": "rules: []\n", "--deny-callers": "#\n", "--client-ca-file": ca.cert.read_text(),
             "--kubeconfig": yaml.safe_dump(api.config("east")), "--tls-cert-file": pair.cert.read_text(),
             "--tls-private-key-file": pair.key.read_text()}
    api.cluster("east", TOKEN)

    def flags(size):
        texts[flag] = texts[flag].ljust(size, "#")
        return [word for name, text in texts.items() for word in (name, write(tmp_path / name.strip("-"), text))]

    with capped_server(tmp_path, *flags(4 * MIB), ca=ca) as server:
        assert server.review(TOKEN).answer == "grant"
    assert_refused(capped_command("serve", "--listen=127.0.0.1:0", *flags(4 * MIB + 1)), "limit of 4 MiB")


def test_a_file_that_outgrows_its_limit_fails_its_own_cluster_alone(tmp_path, api):
    growing = write(tmp_path / "growing.yaml", SECRET)
    write(api.kubeconfigs / "huge.yaml", yaml.safe_dump(kubeconfig(api.url("huge"))).ljust(4 * MIB + 1, "#"))
    with capped_server(tmp_path, tokens_flag(tmp_path), f"--tokens=growing={growing}",
                       f"--kubeconfig-dir={api.kubeconfigs}") as server:
        with growing.open("ab") as file:
            file.truncate(1024 * MIB)
        reply = server.await_review("absent.0123456789abcdef", "growing", "failure")
        assert "limit of 64 MiB" in reply.json["status"]["error"]
        assert "limit of 4 MiB" in server.review(TOKEN, "huge").json["status"]["error"]
        assert server.review("absent.0123456789abcdef").verdict == ("skip", "not-found")
