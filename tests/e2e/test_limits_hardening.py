"""What TLS the server will speak, how the binary is built, and that it leaves no core."""
import os
import re
import resource
import signal
import ssl
from pathlib import Path

import pytest

from harness.bootgate import Bootgate
from harness.process import run
from harness.programs import bootgate_binary, program
from strain.line import Dialer, tokens_flag

pytestmark = pytest.mark.filterwarnings("ignore:ssl.TLSVersion:DeprecationWarning")


@pytest.fixture
def dial(stack, serve, tmp_path, ca):
    return stack.enter_context(Dialer(serve(tokens_flag(tmp_path), ca=ca)))


def offering(dial, version, ciphers="ALL"):
    context = dial.context(dial.server.ca.operator())
    context.set_ciphers(f"{ciphers}:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion[version]
    return context


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_tls_1_2_and_later_are_served(dial, version):
    line = dial.line(offering(dial, version))
    assert (line.socket.version(), line.ask().answer) == (version.replace("_", "."), "grant")


@pytest.mark.parametrize("groups, hellos, agreed", [
    pytest.param("X25519:P-256:P-384:P-521", 1, "X25519", id="as kube-apiserver offers them"),
    pytest.param("P-256:X25519", 1, "prime256v1", id="P-256 first"),
    pytest.param("ffdhe2048:X25519", 2, "X25519", id="a first group that is not served"),
])
def test_a_caller_starts_again_only_if_its_first_group_is_not_served(dial, groups, hellos, agreed):
    trace = run(program("openssl"), "s_client", "-connect", dial.server.address, "-groups", groups, "-msg",
                input="").stdout
    assert trace.count("ClientHello") == hellos
    assert agreed in re.search(r"Temp Key: (.*)", trace)[1]


@pytest.mark.parametrize("version, ciphers", [("TLSv1", "ALL"), ("TLSv1_1", "ALL"), ("TLSv1_2", "SHA1:SHA256:SHA384")])
def test_older_tls_and_cbc_ciphers_are_refused(dial, version, ciphers):
    context = offering(dial, version, ciphers)
    # Any other error would mean that the client never made the offer.
    with pytest.raises(OSError, match="EOF|ALERT|reset"):
        dial.line(context)
    assert "TLS 1.2 or later" in dial.server.await_event("http-error")["message"]


@pytest.mark.parametrize("option, pattern", [
    pytest.param("--dynamic", r"FLAGS_1.*\bPIE\b", id="position independent"),
    pytest.param("--segments", r"GNU_RELRO", id="RELRO"),
    pytest.param("--dynamic", r"BIND_NOW", id="bound at start"),
    pytest.param("--segments", r"GNU_STACK.* RW ", id="stack not executable"),
    pytest.param("--dyn-syms", r"__stack_chk_fail", id="stack protector"),
    pytest.param("--dyn-syms", r"__v?snprintf_chk", id="fortify"),
])
def test_the_default_build_is_hardened(option, pattern):
    assert re.search(pattern, run(program("readelf"), "--wide", option, bootgate_binary("release")).stdout)


def test_a_crash_leaves_no_core(tmp_path):
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    allow_cores = [program("prlimit"), f"--core={'unlimited' if hard == resource.RLIM_INFINITY else hard}"]
    server = Bootgate(tmp_path, tokens_flag(tmp_path), build="release", wrapper=allow_cores, cwd=tmp_path)
    limits = Path(f"/proc/{server.pid}/limits").read_text()
    server.send(signal.SIGABRT)
    ending = os.waitid(os.P_PID, server.pid, os.WEXITED | os.WNOWAIT)
    server.kill()
    assert re.search(r"Max core file size +0 +0 ", limits)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGABRT)
