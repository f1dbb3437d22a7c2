"""--share-port: a new process starts beside an old one."""
from harness.bootgate import command
from harness.client import GRANT
from harness.objects import TOKEN
from harness.process import Process, free_port
from harness.programs import bootgate_binary
from harness.wait import during


def start_beside(stack, folder, old, *flags):
    argv = [bootgate_binary(), "serve", "--listen", old.address, "--share-port", *flags]
    new = stack.enter_context(Process(folder, "new", argv))
    new.until(lambda: '"port-in-use"' in new.stderr())
    return new


def test_it_takes_no_caller_until_its_cache_is_live(api, serve, stack, manifest, tmp_path):
    cluster = api.cluster("east", TOKEN)
    cluster.inject(lambda exchange: exchange.fail(503))
    old = serve("--tokens", manifest, "--share-port", listen=f"127.0.0.1:{free_port()}")
    new = start_beside(stack, tmp_path, old, "--kubeconfig", api.kubeconfig("east"))
    new.until(lambda: '"ready"' in new.stderr())
    for _ in during(0.3, 0.01):
        assert old.client().review(TOKEN).verdict == GRANT
    assert '"standing-by"' not in new.stderr() and not new.stdout()
    cluster.heal()
    new.until(lambda: old.client().review(TOKEN).verdict == GRANT and new.stdout())
    assert old.running()


def test_it_waits_for_the_ports_of_a_process_that_does_not_share(serve, stack, manifest, tmp_path):
    flags = ["--tokens", manifest, "--metrics-listen", f"127.0.0.1:{free_port()}"]
    old = serve(*flags, listen=f"127.0.0.1:{free_port()}")
    new = start_beside(stack, tmp_path, old, *flags)
    new.until(lambda: '"standing-by"' in new.stderr())
    assert '"listening"' not in new.stderr()
    stopped = start_beside(stack, tmp_path, old, *flags)
    assert stopped.stop() == 0
    old.finish()
    new.until(lambda: new.stderr().count('"listening"') == 2)
    assert old.client().review(TOKEN).verdict == GRANT


def test_without_the_flag_a_shared_port_is_in_use(serve, manifest):
    old = serve("--tokens", manifest, "--share-port")
    done = command("serve", "--listen", old.address, "--tokens", manifest)
    assert done.returncode == 1 and "in use" in done.stderr
