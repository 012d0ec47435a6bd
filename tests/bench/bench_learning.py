"""Training time beside the JAX baseline, and a policy's step beside do-mpc's. Needs jax and do-mpc."""

import sys
import warnings

import casadi
import harness
import numpy as np
from harness import Bench, beside, duration, figure, measure_row
from rig import PREVIEW, Plant, record, schedule
from rigs import RIGS
from score import geomean, stepping, trained, write_case
from support.programs import BIN, ROOT

with warnings.catch_warnings(action="ignore"):  # Of optional parts that are not installed.
    import do_mpc

FLYBALL = [BIN / "flyball"]
BASELINE = [sys.executable, ROOT / "tests/scorecard/baseline_learner.py"]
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
        started = harness.clock()
        command = mpc.make_step(state).ravel()
        seconds.append(harness.clock() - started)
        state = SERVO.advance(np, state, command)
    return np.mean(seconds)


def policy_step_seconds(method):
    with Bench() as bench:
        write_case(SERVO, record(SERVO, 1), bench.folder)
        bench.run("train", "log.csv", "--rig", "rig.toml", "--method", method, "--out", "policy")
        plant, applied, lines = Plant(SERVO, np.random.default_rng(0)), np.zeros(1), []
        with stepping(FLYBALL, bench.folder / "policy") as controller:
            for window in references(20):
                measured = plant.measure()
                lines.append(np.r_[measured, applied, window.ravel()])
                applied = controller(measured, window, applied)
                plant.apply(applied)
        return bench.step_seconds("policy", lines)


def training():
    ratios = []

    def measure(rig):
        ours, baseline = training_seconds(FLYBALL, rig), training_seconds(BASELINE, rig)
        ratios.append(baseline / ours)
        return duration(ours), beside(ours, baseline)

    harness.print_head("Scorecard rig", "`train`", "JAX baseline")
    for rig in RIGS:
        measure_row(rig.name, lambda rig=rig: measure(rig))
    harness.print_row("Geometric mean", "", f"{figure(geomean(ratios))}×")


def steps():
    def measure(method):
        ours = policy_step_seconds(method)
        return duration(ours), beside(ours, peer)

    peer = do_mpc_step_seconds()
    harness.print_head("One step on the disc servo", "`policy step`", "do-mpc with IPOPT")
    for method in ("look-ahead", "actor"):
        measure_row(method, lambda method=method: measure(method))


if __name__ == "__main__":
    harness.main(training, steps)
