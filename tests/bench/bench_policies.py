"""Each method at the usual size and at sizes that nobody tuned for: training, and a step in Flyball and as C."""

import json
import subprocess
from pathlib import Path

import harness
import numpy as np
from bench_training import METHODS
from harness import Bench, duration
from score import stepping
from support.programs import BIN
from synthetic import Heaters

STEPS = 500
# Inputs and as many outputs, samples, method, reservoir units.
CASES = [
    *((1, 3000, method, None) for method in METHODS),
    *((1, 3000, method, 1000) for method in ("look-ahead", "actor", "esn-irl")),
    *((8, 3000, method, None) for method in METHODS),
    (8, 30_000, "look-ahead", None),
]


def exported_step_seconds(bench, lines):
    sources = [Path(__file__).with_name("replay.c"), "c/policy.c"]
    subprocess.run(["gcc", "-std=c99", "-O2", "-Ic", *sources, "-lm", "-o", "replay"], cwd=bench.folder, check=True)
    return float(subprocess.check_output([bench.folder / "replay"], input=lines.tobytes()))


def measure(width, samples, method, units):
    rig = Heaters(width)
    with Bench() as bench:
        rig.store(bench, samples)
        options = ["--set", f"units={units}"] if units else []
        training = bench.learn("train", "--method", method, *options, "--out", "policy")
        cells = [training, f"{training.worker:.0f}"]
        if training.refused:
            return [*cells, "", "", "", ""]
        with stepping([BIN / "flyball"], bench.folder / "policy") as controller:
            lines = rig.closed_loop(controller, STEPS)
        export = bench.flyball("policy", "export", "policy", "--c", "c", "--json")
        state = json.loads(bench.output.read_text())["state_bytes"]
        in_c = exported_step_seconds(bench, lines)
        rounds = int(np.clip(0.2 / (in_c * STEPS), 1, 100))
        return [*cells, duration(bench.step_seconds("policy", lines, rounds)), export, duration(in_c), f"{state:,}"]


def policies():
    harness.print_head("Policy", "`train`", "Worker MB", "`policy step`", "`policy export`", "Step in C", "State bytes")
    for case in CASES:
        width, samples, method, units = case
        name = f"{width}×{width}, {method}" + f", {units or 0:,} units" * bool(units)
        harness.measure_row(name + f", {samples:,} samples" * (samples != 3000), lambda case=case: measure(*case))


if __name__ == "__main__":
    harness.main(policies)
