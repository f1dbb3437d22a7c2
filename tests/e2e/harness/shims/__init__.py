"""Libraries to preload into bootgate. Each function gives the options for Bootgate that load one."""
from pathlib import Path

from ..process import run
from ..programs import program


def _preload(folder, name, **settings):
    library = folder / f"{name}.so"
    run(program("cc"), "-shared", "-fPIC", "-o", library, Path(__file__).with_name(f"{name}.c"), "-ldl")
    # A sanitizer's runtime insists on being loaded first.
    return {"build": "release", "env": {"LD_PRELOAD": str(library), **settings}}


def slow_resolver(folder, hold):
    return _preload(folder, "slow_resolver", SLOW_RESOLVER_HOLD=str(hold))


def moved_folder(folder, system_folder, stand_in, **env):
    return _preload(folder, "moved_folder", MOVED_FROM=system_folder, MOVED_TO=str(stand_in), **env)


def short_lived_connections(folder):
    return _preload(folder, "short_lived_connections")
