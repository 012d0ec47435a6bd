#!/usr/bin/env python3
"""Scores a learner on the rigs, using only its command line. Needs numpy.

Each cell is a cost divided by the limit's cost on the same trial (geometric mean over seeds).
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rig import RECORDED_SAMPLES, TRIALS, Controller, Rig, record, trial

REFUSED = 3
SEEDS = (1, 2, 3)
PEERS = ("pid", "linear-mpc", "sindy-mpc")


def load_rigs(source: Path) -> list[Rig]:
    spec = importlib.util.spec_from_file_location(source.stem, source)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.RIGS


def geomean(values: object) -> float:
    return float(np.exp(np.mean(np.log(values))))


def write_case(rig: Rig, recording: tuple[np.ndarray, np.ndarray], folder: Path) -> None:
    """Signals get neutral names, so that a learner can tell rigs apart only by their data."""
    aliases = {name: f"y{i}" for i, name in enumerate(rig.outputs)} | {
        name: f"u{i}" for i, name in enumerate(rig.inputs)
    }
    np.savetxt(
        folder / "log.csv",
        np.column_stack([np.arange(len(recording[0])) * rig.period, *recording]),
        fmt="%.10g",
        delimiter=",",
        header=",".join(["time", *aliases.values()]),
        comments="",
    )
    text = rig.rig_file()
    for name, alias in ({rig.name: "rig"} | aliases).items():
        text = text.replace(f'"{name}"', f'"{alias}"')
    (folder / "rig.toml").write_text(text)


@contextmanager
def stepping(program: list[str], policy: Path) -> Iterator[Controller]:
    """The policy as a controller, through `policy step`."""
    with subprocess.Popen(
        [*program, "policy", "step", policy], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:

        def controller(measured: np.ndarray, reference: np.ndarray, applied: np.ndarray) -> np.ndarray:
            print(",".join(map(repr, np.r_[measured, applied, reference.ravel()].tolist())), file=process.stdin)
            return np.array(process.stdout.readline().split(","), float)

        yield controller


@contextmanager
def trained(
    program: list[str], options: list[str], rig: Rig, recording: tuple[np.ndarray, np.ndarray]
) -> Iterator[tuple[Path | None, float]]:
    """Gives the policy file, or None after a refusal, and the seconds that training took.

    What `train` printed is beside the policy, in the file `printed`.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        write_case(rig, recording, folder)
        started = time.monotonic()
        done = subprocess.run(
            [*program, "train", folder / "log.csv", "--rig", folder / "rig.toml", "--out", folder / "policy", *options],
            capture_output=True,
            text=True,
            env=os.environ | {"FLYBALL_HOME": str(folder / "home")},
        )
        seconds = time.monotonic() - started
        (folder / "printed").write_text(done.stdout)
        if done.returncode not in (0, REFUSED):
            raise RuntimeError(f"{rig.name}: {done.stderr}")
        if done.returncode:
            print(f"{rig.name}: {done.stderr.strip().splitlines()[-1]}", file=sys.stderr)
        yield None if done.returncode else folder / "policy", seconds


def closed_loop(program: list[str], policy: Path, rig: Rig, kind: str, seed: int) -> float:
    with stepping(program, policy) as controller:
        return trial(rig, controller, kind, seed)


def score(program: list[str], options: list[str], rig: Rig, seed: int, samples: int) -> tuple[dict[str, float], float]:
    """Returns each trial's cost and the seconds that training took. A refusal costs infinity."""
    with trained(program, options, rig, record(rig, seed, samples)) as (policy, seconds):
        return {kind: closed_loop(program, policy, rig, kind, seed) if policy else np.inf for kind in TRIALS}, seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=shlex.split, help="for example build/bin/flyball")
    parser.add_argument("--options", type=shlex.split, default=[], help="added to the train command")
    parser.add_argument("--rigs", type=Path, default=Path(__file__).with_name("rigs.py"))
    parser.add_argument("--only", nargs="+", help="rig names")
    parser.add_argument("--seeds", type=int, nargs="+", choices=SEEDS, default=SEEDS)
    parser.add_argument("--samples", type=int, default=RECORDED_SAMPLES, help="how much of each recording to use")
    parser.add_argument("--max-steps", type=float, default=np.inf, help="fail above this overall ratio")
    parser.add_argument("--max-path", type=float, default=np.inf, help="fail above this overall ratio")
    parser.add_argument("--max-rig-path", type=float, default=np.inf, help="fail if any one rig is above this")
    args = parser.parse_args()
    stored = json.loads(args.rigs.with_suffix(".json").read_text())
    picks = [SEEDS.index(seed) for seed in args.seeds]
    names = ("ours", *PEERS)

    def show(label: str, row: list[float]) -> None:
        print(f"{label:13}" + "".join(f"{value:11.2f}" for value in row), flush=True)

    print(f"{'':13}" + "".join(f"{kind:>11}{'':33}" for kind in TRIALS))
    print(f"{'rig':13}" + "".join(f"{name:>11}" for name in (*names, *names, "train s")))
    table = []
    for rig in load_rigs(args.rigs):
        if args.only and rig.name not in args.only:
            continue
        ours, seconds = zip(
            *(score(args.program, args.options, rig, seed, args.samples) for seed in args.seeds), strict=True
        )
        row = []
        for kind in TRIALS:
            costs = {name: np.take(values, picks) for name, values in stored[rig.name][kind].items()}
            costs["ours"] = np.array([run[kind] for run in ours])
            row += [geomean(costs.get(name, np.nan) / costs["limit"]) for name in names]
        table.append([*row, geomean(seconds)])
        show(rig.name, table[-1])
    overall = [geomean(column) for column in np.transpose(table)]
    show("overall", overall)
    steps, path = overall[0], overall[len(names)]
    worst = max(row[len(names)] for row in table)
    print(
        f"cost over the limit: steps {steps:.3f}, path {path:.3f} (worst rig {worst:.2f}); training {overall[-1]:.1f} s"
    )
    met = steps <= args.max_steps and path <= args.max_path and worst <= args.max_rig_path
    return 0 if met and np.isfinite([steps, path]).all() else 1


if __name__ == "__main__":
    sys.exit(main())
