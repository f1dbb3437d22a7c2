"""Measures bootgate beside its references, and prints a Markdown table. tests/bench/run starts it."""
import argparse
import tempfile
from pathlib import Path

import commands
import fleet
import reviews
from rig import Rig

PARTS = {part.__name__: part for part in (
    reviews.reviews, reviews.builtin, reviews.connections, reviews.million, fleet.events, fleet.fleet,
    fleet.readiness, commands.growth, commands.storm)}


def main():
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[[], *PARTS], metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of each round")
    args = parser.parse_args()
    print("| Work | bootgate | Reference | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="bootgate-bench-") as folder:
        rig = Rig(Path(folder), args.rounds, args.seconds)
        for name in args.parts or PARTS:
            for work, ours, reference, ratio, target in PARTS[name](rig):
                print(f"| {work} | {ours} | {reference} | {ratio:.3g} | ≤ {target:.3g}"
                      f"{'' if ratio <= target else ', **missed**'} |", flush=True)
        for tls in sorted(rig.negotiated):
            print(f"\nThe load negotiated {tls}.")


if __name__ == "__main__":
    main()
