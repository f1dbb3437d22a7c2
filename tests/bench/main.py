"""Measures bootgate beside its references, and prints a Markdown table. tests/bench/run starts it."""
import argparse
import sys
import tempfile
import time
import traceback
from pathlib import Path

import commands
import fleet
import helm
import joins
import reviews
from rig import IDLE, Rig, Row

# The parts that idle come last, so that no other work is measured beside their processes.
PARTS = {part.__name__: part for part in (
    reviews.reviews, reviews.connections, reviews.builtin, joins.storm, joins.gate, fleet.flood, fleet.sync,
    fleet.large, commands.tokens, commands.clusters, helm.helm, fleet.idle)}


def print_row(row):
    ratio = "" if row.ratio is None else f"{row.ratio:.3g}"
    target = "" if row.target is None else f"≤ {row.target:.3g}"
    if target and row.ratio > row.target:
        target += ", **missed**"
    print(f"| {row.work} | {row.ours} | {row.reference} | {ratio} | {target} |", flush=True)


def run_parts(parts, failed):
    """Prints each part's rows until it ends, fails or wants to idle. Returns the parts that want to idle."""
    idling = {}
    for name, rows in parts.items():
        start = time.monotonic()
        try:
            for row in rows:
                if row is IDLE:
                    idling[name] = rows
                    break
                print_row(row)
        except Exception:
            traceback.print_exc()
            print_row(Row(f"The part `{name}`", "**failed**"))
            failed.append(name)
        print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    return idling


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *PARTS], metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of each round")
    parser.add_argument("--idle", type=int, default=240, help="seconds; a planned relist comes within 240")
    args = parser.parse_args()
    print("| Work | bootgate | Reference | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    failed = []
    with tempfile.TemporaryDirectory(prefix="bootgate-bench-") as folder:
        rig = Rig(Path(folder), args.rounds, args.seconds)
        idling = run_parts({name: PARTS[name](rig) for name in args.parts or PARTS}, failed)
        if idling:
            time.sleep(args.idle)
            run_parts(idling, failed)
        for tls in sorted(rig.negotiated):
            print(f"\nThe load negotiated {tls}.")
    return len(failed)


if __name__ == "__main__":
    sys.exit(main())
