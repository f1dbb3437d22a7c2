"""Caps what a bootgate process may use, and reads what it has used."""
import os
import re
import time
from pathlib import Path

from harness.bootgate import Bootgate
from harness.process import run
from harness.programs import bootgate_binary, program

KIB = 1024
MIB = 1024 * KIB
CPU_SECONDS = 60


def caps(memory, files=None):
    """A command prefix. Thread stacks count as data, so their size is pinned."""
    return [program("prlimit"), f"--data={memory}", f"--stack={2 * MIB}", f"--cpu={CPU_SECONDS}",
            *([f"--nofile={files}"] if files else [])]


def capped_server(folder, *flags, memory=128 * MIB, files=None, threads=2, **options):
    """The release build, since sanitizers change both memory and time."""
    return Bootgate(folder, f"--threads={threads}", *flags, build="release", wrapper=caps(memory, files), **options)


def capped_command(*args, memory=128 * MIB):
    return run(*caps(memory), bootgate_binary("release"), *args, check=False)


def memory(process, field="VmRSS"):
    """In bytes. VmHWM is the peak; VmData counts what is allocated, touched or not."""
    return int(re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]) * KIB


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_share(process, seconds=1):
    """How much of one core it uses over the next while."""
    before = cpu_seconds(process)
    time.sleep(seconds)
    return (cpu_seconds(process) - before) / seconds


def descriptors(process):
    folder = f"/proc/{process.pid}/fd"
    # Only root may list them, as the process is not dumpable. Since Linux 6.2 the folder's size is their count.
    return os.stat(folder).st_size or len(os.listdir(folder))
