"""Training time beside the JAX baseline, and a policy's step beside do-mpc's. Needs jax and do-mpc."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "scorecard")]
warnings.simplefilter("ignore")

import casadi  # noqa: E402
import do_mpc  # noqa: E402
from rig import PREVIEW, Plant, record, schedule  # noqa: E402
from rigs import RIGS  # noqa: E402
from score import geomean, stepping, trained  # noqa: E402
from support.programs import BIN  # noqa: E402

FLYBALL = [BIN / "flyball"]
BASELINE = [sys.executable, TESTS / "scorecard" / "baseline_learner.py"]
SERVO = next(rig for rig in RIGS if rig.name == "disc-servo")


def training_seconds(program, rig):
    with trained(program, [], rig, record(rig, 1)) as (_, seconds):
        return seconds


def references(rounds):
    rng = np.random.default_rng(0)
    return np.concatenate([schedule(SERVO, kind, rng)[0] for _ in range(rounds) for kind in ("steps", "path")])


def do_mpc_step_seconds():
    """The mean, with the true equations and the true state, so with no observer to pay for."""
    model = do_mpc.model.Model("discrete")
    x, u, r = model.set_variable("_x", "x", 2), model.set_variable("_u", "u"), model.set_variable("_tvp", "r")
    model.set_rhs("x", SERVO.advance(casadi, x, u, lambda rates: casadi.vertcat(*rates)))
    model.setup()
    mpc = do_mpc.controller.MPC(model)
    mpc.set_param(n_horizon=PREVIEW, t_step=SERVO.period)
    mpc.settings.supress_ipopt_output()
    error = ((x[0] - r) / np.ptp(SERVO.setpoint_range)) ** 2
    mpc.set_objective(lterm=error, mterm=error)
    mpc.set_rterm(u=SERVO.move_weight / np.ptp(SERVO.limits) ** 2)
    mpc.bounds["lower", "_u", "u"], mpc.bounds["upper", "_u", "u"] = SERVO.limits
    preview = mpc.get_tvp_template()
    mpc.set_tvp_fun(lambda _: preview)
    mpc.setup()
    mpc.set_initial_guess()
    state, seconds = np.zeros(2), []
    for window in references(1):
        preview.master = casadi.DM(window)
        started = time.perf_counter()
        command = mpc.make_step(state).ravel()
        seconds.append(time.perf_counter() - started)
        state = SERVO.advance(np, state, command)
    return np.mean(seconds)


def policy_step_seconds(method):
    """The mean over a replayed closed loop, with start-up, parsing and printing included."""
    with trained(FLYBALL, ["--method", method], SERVO, record(SERVO, 1)) as (policy, _):
        plant, applied, lines = Plant(SERVO, np.random.default_rng(0)), np.zeros(1), []
        with stepping(FLYBALL, policy) as controller:
            for window in references(40):
                measured = plant.measure()
                lines.append(np.r_[measured, applied, window.ravel()])
                applied = controller(measured, window, applied)
                plant.apply(applied)
        with tempfile.TemporaryFile("w+") as replay, open(os.devnull, "w") as nowhere:
            np.savetxt(replay, lines, fmt="%.17g", delimiter=",")
            replay.seek(0)
            started = time.perf_counter()
            subprocess.run([*FLYBALL, "policy", "step", policy], stdin=replay, stdout=nowhere, check=True)
            return (time.perf_counter() - started) / len(lines)


def main():
    peer = do_mpc_step_seconds()
    for method in ("look-ahead", "actor"):
        ours = policy_step_seconds(method)
        print(f"step, {method:10} {1e6 * ours:6.1f} µs   do-mpc {1e6 * peer:6.0f} µs   {peer / ours:5.0f} times")
    ratios = []
    for rig in RIGS:
        ours, baseline = training_seconds(FLYBALL, rig), training_seconds(BASELINE, rig)
        ratios.append(baseline / ours)
        print(f"train, {rig.name:11} {ours:5.2f} s   baseline {baseline:5.1f} s   {ratios[-1]:5.1f} times", flush=True)
    print(f"train, geometric mean: {geomean(ratios):.1f} times")


if __name__ == "__main__":
    main()
