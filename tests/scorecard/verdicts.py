#!/usr/bin/env python3
"""Trains on seeded random rigs, and checks each accepted policy on its true rig. Needs numpy."""

from __future__ import annotations

import argparse
import shlex
import sys

from random_rigs import Case
from score import stepping, trained


def outcome(program: list[str], options: list[str], case: Case) -> str:
    with trained(program, options, case.rig, case.recording()) as (policy, _):
        if policy is None:
            return "refused"
        with stepping(program, policy) as controller:
            return "stable" if case.is_stable(controller) else "unstable"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=shlex.split, help="for example build/bin/flyball")
    parser.add_argument("--options", type=shlex.split, default=[], help="added to the train command")
    parser.add_argument("--first", type=int, default=2000, help="the first seed; those below 2000 guided the design")
    parser.add_argument("--count", type=int, default=204)
    args = parser.parse_args()
    good, poor = [], []
    for case in map(Case, range(args.first, args.first + args.count)):
        result = outcome(args.program, args.options, case)
        (good if case.quality == "good" else poor).append(result)
        print(f"{case.rig.name:18} {case.quality:9} {result}", flush=True)
    for label, results in (("well excited", good), ("poor", poor)):
        print(f"{label}: " + ", ".join(f"{results.count(name)} {name}" for name in ("stable", "unstable", "refused")))
    return 1 if "unstable" in good + poor or good.count("refused") > 0.1 * len(good) else 0


if __name__ == "__main__":
    sys.exit(main())
