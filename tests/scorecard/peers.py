"""What a control engineer would use instead, and the limit, on the scorecard's rigs.

Needs numpy, scipy, casadi and pysindy (all on conda-forge). Every peer is favoured: its settings
are chosen by closed-loop trials on the true rig, which a real user could not afford.

  pid         one PID per tracked output, gains optimised on the true rig
  linear-mpc  ARX model from the recording, offset-free constrained MPC with a Kalman filter
  sindy-mpc   sparse polynomial NARX model from the recording, the same MPC made nonlinear
  limit       the same MPC with the rig's true equations
"""

from __future__ import annotations

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import casadi as ca
import numpy as np
import pysindy
from rig import PREVIEW, TRIALS, Controller, Rig, record, trial
from scipy.optimize import differential_evolution, lsq_linear
from score import PEERS, SEEDS, load_rigs

HORIZON = PREVIEW
TUNING_SEED = 100
LOAD_DRIFTS = (0.0005, 0.003, 0.015)  # random walk of the input load, in input spans per sample


class Model:
    """x+ = step(x, u), y = sense(x), with an input load appended to the state."""

    def __init__(self, rig: Rig, step: Callable, sense: Callable, start: Callable, process: np.ndarray) -> None:
        self.rig, self.start, self.process = rig, start, process
        n, m = len(process), len(rig.inputs)
        low, high = rig.limits
        s, u = ca.SX.sym("s", n + m), ca.SX.sym("u", m)
        ahead = ca.vertcat(step(s[:n], u + s[n:]), s[n:])
        self.predict = ca.Function("predict", [s, u], [ahead, ca.jacobian(ahead, s)])
        self.observe = ca.Function("observe", [s], [sense(s[:n]), ca.jacobian(sense(s[:n]), s)])
        advance = ca.Function("advance", [s, u], [ahead])
        plan, r = ca.SX.sym("plan", m * HORIZON), ca.SX.sym("r", len(rig.track), HORIZON)
        state, last, residuals = s, u, []
        for k in range(HORIZON):
            move = plan[k * m : (k + 1) * m]
            state = advance(state, move)
            residuals += [
                (sense(state[:n])[rig.tracked] - r[:, k]) / np.ptp(rig.setpoint_range, axis=0),
                np.sqrt(rig.move_weight) * (move - last) / (high - low),
            ]
            last = move
        stacked = ca.vertcat(*residuals)
        self.residual = ca.Function("residual", [plan, s, u, r], [stacked])
        self.jacobian = ca.Function("jacobian", [plan, s, u, r], [ca.jacobian(stacked, plan)])


class Mpc:
    """Extended Kalman filter, then damped Gauss-Newton steps on the scored cost."""

    def __init__(self, model: Model, drift: float) -> None:
        rig = model.rig
        self.model, self.state = model, None
        self.low, self.high = (np.tile(limit, HORIZON) for limit in rig.limits)
        self.process = np.diag(np.r_[model.process, (drift * np.ptp(rig.limits, axis=0)) ** 2])
        self.sensor = np.diag(np.square(rig.noise) + np.square(rig.resolution) / 12)

    def __call__(self, y: np.ndarray, r: np.ndarray, applied: np.ndarray) -> np.ndarray:
        m = len(applied)
        if self.state is None:
            self.state, self.cov = np.r_[self.model.start(y, applied), np.zeros(m)], self.process.copy()
            self.plan = np.tile(applied, HORIZON)
        else:
            ahead, a = (v.full() for v in self.model.predict(self.state, applied))
            self.state, self.cov = ahead.ravel(), a @ self.cov @ a.T + self.process
            self.plan = np.r_[self.plan[m:], self.plan[-m:]]
        expected, c = (v.full() for v in self.model.observe(self.state))
        gain = self.cov @ c.T @ np.linalg.inv(c @ self.cov @ c.T + self.sensor)
        self.state = self.state + gain @ (y - expected.ravel())
        self.cov = self.cov - gain @ c @ self.cov
        for _ in range(3):
            if not self._improve(self.state, applied, r[1:].T):
                break
        return self.plan[:m]

    def _improve(self, *known: np.ndarray) -> bool:
        error = self.model.residual(self.plan, *known).full().ravel()
        slope = self.model.jacobian(self.plan, *known).full()
        if not (np.isfinite(error).all() and np.isfinite(slope).all() and abs(slope).max() < 1e9):
            self.plan = np.tile(known[1], HORIZON)
            return False
        step = lsq_linear(slope, -error, (self.low - self.plan, self.high - self.plan), method="bvls").x
        for length in (1, 0.5, 0.2, 0.05, 0.01):
            cost = np.sum(self.model.residual(self.plan + length * step, *known).full() ** 2)
            if cost < error @ error:
                self.plan = self.plan + length * step
                return bool(cost < 0.98 * error @ error)
        return False


def true_model(rig: Rig) -> Model:
    n, m = len(rig.x0), len(rig.inputs)

    def step(x: Any, u: Any) -> Any:
        queue = ca.vertcat(x[n:, 0], u)
        return ca.vertcat(rig.advance(ca, x[:n], queue[:m], lambda v: ca.vertcat(*v)), queue[m:, 0])

    return Model(
        rig,
        step,
        lambda x: ca.vertcat(*rig.sense(ca, x)),
        lambda y, u: np.r_[rig.x0, np.tile(u, rig.delay)],
        np.full(n + m * rig.delay, 1e-12),
    )


def fitted_model(rig: Rig, seed: int, lags: int, degree: int) -> Model:
    """Linear in all lags; the polynomial terms use the newest two outputs and every input lag."""
    y, u = record(rig, seed)
    p, m = y.shape[1], u.shape[1]
    past = np.hstack([v[lags - 1 - i : len(v) - 1 - i] for v in (y, u) for i in range(lags)])
    centre, scale = past.mean(0), past.std(0)
    columns = past.shape[1]
    curved = [*range(2 * p), *range(lags * p, lags * p + m * min(lags, rig.delay + 2))]
    terms = [[]] + [[i] for i in range(columns)]
    for powers in pysindy.PolynomialLibrary(degree).fit(past[:, curved]).powers_:
        if powers.sum() > 1:
            terms.append([i for i, count in zip(curved, powers, strict=True) for _ in range(count)])
    library = np.column_stack([((past - centre) / scale)[:, term].prod(1) for term in terms])
    target = y[lags:] / scale[:p]
    fit = pysindy.STLSQ(threshold=0.002 if degree > 1 else 0, alpha=1e-3).fit(library, target)
    weights = fit.coef_ * scale[:p, None]
    misfit = np.var(y[lags:] - library @ weights.T, axis=0)

    def step(x: Any, move: Any) -> Any:
        history = ca.vertcat(x[: lags * p], move, x[lags * p :])
        z = (history - centre) / scale
        features = ca.vertcat(*[np.prod([z[i] for i in term] or [1]) for term in terms])
        return ca.vertcat(ca.sparsify(ca.DM(weights)) @ features, x[: (lags - 1) * p], history[lags * p : -m])

    return Model(
        rig,
        step,
        lambda x: x[:p],
        lambda y0, u0: np.r_[np.tile(y0, lags), np.tile(u0, lags - 1)],
        np.r_[misfit, np.full(columns - m - p, 1e-12)],
    )


class Pid:
    """Filtered derivative, setpoint weighting, reference lead and slope, and anti-windup."""

    def __init__(self, rig: Rig, genes: np.ndarray, direction: np.ndarray) -> None:
        genes = genes.reshape(7, -1)
        self.kp, self.ki, self.kd = 10 ** genes[:3] / np.ptp(rig.setpoint_range, axis=0)
        self.weight, self.smoothing, self.slope_weight, lead = genes[3:]
        self.lead = lead.astype(int), np.arange(len(lead))
        self.mix = direction * np.ptp(rig.limits, axis=0)[:, None]
        self.tracked, self.last = rig.tracked, None

    def __call__(self, y: np.ndarray, r: np.ndarray, applied: np.ndarray) -> np.ndarray:
        y, r, r_slope = y[self.tracked], r[self.lead], np.diff(r, axis=0)[self.lead]
        if self.last is None:
            self.last, self.slope, self.proportional = y, 0 * y, self.kp * (self.weight - 1) * y
            self.command = applied
        self.slope = self.smoothing * self.slope + (1 - self.smoothing) * (y - self.last)
        proportional = self.kp * (self.weight * r - y) + self.kd * (self.slope_weight * r_slope - self.slope)
        move = self.mix @ (proportional - self.proportional + self.ki * (r - y))
        self.command = applied + 0.5 * (self.command - applied) + move
        self.last, self.proportional = y, proportional
        return self.command


def tuning_cost(rig: Rig, make: Callable[[], Controller]) -> float:
    """One setting has to serve both kinds of trial."""
    return sum(np.log(min(1e3, trial(rig, make(), kind, TUNING_SEED))) for kind in TRIALS)


def tuned_pid(rig: Rig) -> Callable[[int], Pid]:
    """Loops are decoupled by the sign pattern of the true rig's short-term response."""
    span = np.ptp(rig.limits, axis=0)

    def response(push: np.ndarray) -> np.ndarray:
        x = np.array(rig.x0, float)
        for _ in range(4):
            x = rig.advance(np, x, rig.u0 + push)
        return np.array(rig.sense(np, x))[rig.tracked] / np.ptp(rig.setpoint_range, axis=0)

    direction = np.linalg.inv(np.column_stack([response(v) - response(-v) for v in np.diag(0.01 * span)]))
    direction /= abs(direction).max(0)
    loops = len(rig.track)
    bounds = np.repeat([(-2, 1), (-3, 0), (-2, 1.7), (0, 1), (0, 0.9), (0, 1), (0, 16)], loops, axis=0)
    best = differential_evolution(
        lambda genes: tuning_cost(rig, lambda: Pid(rig, genes, direction)),
        bounds,
        popsize=4 // loops,
        maxiter=30,
        tol=0,
        rng=0,
        polish=False,
    ).x
    return lambda seed: Pid(rig, best, direction)


def tuned_mpc(rig: Rig, builders: list[Callable[[int], Model]]) -> Callable[[int], Mpc]:
    def cost(model: Model, drift: float) -> float:
        return tuning_cost(rig, lambda: Mpc(model, drift))

    models = [build(TUNING_SEED) for build in builders]
    best = int(np.argmin([cost(model, LOAD_DRIFTS[1]) for model in models]))
    drift = min(LOAD_DRIFTS, key=lambda drift: cost(models[best], drift))
    return lambda seed: Mpc(builders[best](seed), drift)


def measure(rig: Rig, names: list[str]) -> dict[str, dict[str, list[float]]]:
    def fits(*shapes: tuple[int, int]) -> list[Callable[[int], Model]]:
        return [lambda seed, shape=shape: fitted_model(rig, seed, *shape) for shape in shapes]

    truth = true_model(rig)
    peers = {
        "limit": lambda: tuned_mpc(rig, [lambda seed: truth]),
        "pid": lambda: tuned_pid(rig),
        "linear-mpc": lambda: tuned_mpc(rig, fits((4, 1), (10, 1))),
        "sindy-mpc": lambda: tuned_mpc(rig, fits((4, 2), (4, 3), (10, 2), (10, 3))),
    }
    tuned = {name: peers[name]() for name in names}
    return {
        kind: {name: [trial(rig, make(seed), kind, seed) for seed in SEEDS] for name, make in tuned.items()}
        for kind in TRIALS
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description="Stores the peers' costs beside a file of rigs.")
    parser.add_argument("rigs", type=Path)
    parser.add_argument("--only", nargs="+", help="rig names")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="besides the limit")
    args = parser.parse_args()
    source = args.rigs
    table = source.with_suffix(".json")
    costs = json.loads(table.read_text()) if table.exists() else {}
    for candidate in load_rigs(source):
        if not args.only or candidate.name in args.only:
            started = time.monotonic()
            costs[candidate.name] = measure(candidate, ["limit", *args.peers])
            print(
                candidate.name,
                f"{time.monotonic() - started:.0f} s",
                {
                    kind: {name: round(float(np.mean(np.divide(v, row["limit"]))), 2) for name, v in row.items()}
                    for kind, row in costs[candidate.name].items()
                },
                flush=True,
            )
            table.write_text(json.dumps(costs, indent=1) + "\n")
