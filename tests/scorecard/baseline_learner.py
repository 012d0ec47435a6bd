#!/usr/bin/env python3
"""A JAX sketch of a twin-and-actor learner, behind the two commands that score.py calls.

It is the baseline for training time. It has no
input checks, no validation and no reservoir memory. Needs numpy, scipy and jax (conda-forge).
"""

from __future__ import annotations

import pickle
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax.flatten_util import ravel_pytree

jax.config.update("jax_enable_x64", True)

ARX_LAGS = 16
ACTOR_UNITS = 100
ROLLOUTS, SETTLING, SCORED = 48, 40, 120
LOAD_DRIFT = 0.0005
CURVED = ("W1", "W2", "b", "V1", "V2", "vb")


def advance(w: dict, x: jax.Array, u: jax.Array) -> jax.Array:
    return w["A"] @ x + w["B"] @ u + w["c"] + w["W1"] @ jnp.tanh(w["W2"] @ jnp.concatenate([x, u]) + w["b"])


def sense(w: dict, x: jax.Array) -> jax.Array:
    return w["C"] @ x + w["V1"] @ jnp.tanh(w["V2"] @ x + w["vb"])


def levenberg_marquardt(raw: Callable, weigh: Callable, v: np.ndarray, decay: np.ndarray, steps: int) -> np.ndarray:
    """Minimises |weigh(raw) * raw|² + decay·v², with the weights refreshed at each step."""
    values, slopes, damping = jax.jit(raw), jax.jit(jax.jacfwd(raw)), 1e-3
    for _ in range(steps):
        error = np.array(values(v))
        weight = weigh(error)
        r, slope = (error * weight).ravel(), (np.array(slopes(v)) * weight[..., None]).reshape(-1, len(v))
        cost, hessian, gradient = r @ r + decay @ v**2, slope.T @ slope + np.diag(decay), slope.T @ r + decay * v
        for _ in range(14):
            moved = v - np.linalg.solve(hessian + damping * np.diag(hessian).mean() * np.eye(len(v)), gradient)
            gain = cost - np.sum((np.array(values(moved)) * weight) ** 2) - decay @ moved**2
            if gain > 0:
                v, damping = moved, damping / 5
                break
            damping *= 4
        if not gain > 0 or (gain < 2e-5 * cost and damping < 1e-6):
            break
    return v


def linear_start(y: np.ndarray, u: np.ndarray, order: int) -> dict:
    """Predictor-based subspace identification, which stays consistent on closed-loop recordings."""
    both = np.hstack([u, y])
    past = np.hstack([both[ARX_LAGS - 1 - i : len(y) - 1 - i] for i in range(ARX_LAGS)])
    y_now, u_now, width, m = y[ARX_LAGS:], u[ARX_LAGS:], both.shape[1], u.shape[1]
    markov = np.linalg.solve(past.T @ past + 1e-6 * np.eye(past.shape[1]), past.T @ y_now).T
    hankel = np.vstack([np.pad(markov[:, i * width :], ((0, 0), (0, i * width))) for i in range(ARX_LAGS)])
    x = np.linalg.svd(past @ hankel.T, full_matrices=False)[0][:, :order] * np.sqrt(len(past))
    c = np.linalg.lstsq(x, y_now)[0].T
    abk = np.linalg.lstsq(np.hstack([x, u_now, y_now - x @ c.T])[:-1], x[1:])[0].T
    a, b, k = np.split(abk, [order, order + m], axis=1)
    return dict(A=a, B=b, K=k, C=c, c=np.zeros(order), x0=np.linalg.pinv(c) @ y[0])


def refine_twin(start: dict, y: np.ndarray, u: np.ndarray, units: int, steps: int) -> tuple[float, dict, np.ndarray]:
    """Minimises the innovations. Returns an information criterion, the weights and the noise level."""
    rng, (n, m), p = np.random.default_rng(0), start["B"].shape, y.shape[1]
    outer = units // 3
    v, unpack = ravel_pytree(
        start := start
        | dict(
            W1=np.zeros((n, units)),
            W2=rng.normal(0, 0.5 / np.sqrt(n + m), (units, n + m)),
            b=rng.normal(0, 0.5, units),
            V1=np.zeros((p, outer)),
            V2=rng.normal(0, 0.5, (outer, n)),
            vb=rng.normal(0, 0.5, outer),
        )
    )
    decay = ravel_pytree({name: np.full(np.shape(a), float(name in CURVED)) for name, a in start.items()})[0]

    def innovations(v: jax.Array) -> jax.Array:
        w = unpack(v)

        def step(x: jax.Array, sample: tuple) -> tuple:
            error = sample[0] - sense(w, x)
            return advance(w, x, sample[1]) + w["K"] @ error, error

        return jax.lax.scan(step, w["x0"], (y, u))[1]

    v = levenberg_marquardt(innovations, lambda e: 1 / e[20:].std(0), np.array(v), np.array(decay), steps)
    noise = np.array(innovations(v))[20:].std(0)
    criterion = np.nan_to_num(2 * len(y) * np.log(noise).sum() + 4 * len(v), nan=np.inf)
    return criterion, jax.tree.map(np.array, unpack(v)), noise


def fit_twin(y: np.ndarray, u: np.ndarray) -> tuple[dict, np.ndarray]:
    p = y.shape[1]
    linear = [refine_twin(linear_start(y, u, n), y, u, 0, 25) for n in range(p, 9)]
    best = int(np.argmin([fit[0] for fit in linear]))
    curved = [refine_twin(linear[i][1], y, u, 4 + 2 * p, 150) for i in {max(0, best - 2), max(0, best - 1), best}]
    return min(linear + curved, key=lambda fit: fit[0])[1:]


def preview_gain(policy: dict) -> np.ndarray:
    """Discounted LQ gain on [state, load, last input, preview] for the linearised twin; acts on input moves."""
    w, (n, m), t = policy["twin"], policy["twin"]["B"].shape, len(policy["tracked"])
    a, b = (np.array(jax.jacfwd(advance, i)(w, np.zeros(n), np.zeros(m))) for i in (1, 2))
    c = np.array(jax.jacfwd(sense, 1)(w, np.zeros(n)))[policy["tracked"]]
    shift = np.eye(policy["preview"] * t, k=t)
    shift[-t:, -t:] = np.eye(t)
    big_a = scipy.linalg.block_diag(a, np.eye(2 * m), shift)
    big_a[:n, n : n + 2 * m] = np.hstack([b, b])
    big_b = np.vstack([b, np.zeros((m, m)), np.eye(m), np.zeros((len(shift), m))])
    error = (c @ big_a[:n] - np.eye(t, len(big_a), n + 2 * m)) / policy["range"][:, None]
    direct = c @ b / policy["range"][:, None]
    r, g = direct.T @ direct + np.diag(policy["move_weight"] / policy["span"] ** 2), 0.995
    p = scipy.linalg.solve_discrete_are(g**0.5 * big_a, g**0.5 * big_b, error.T @ error, r, s=error.T @ direct)
    return np.linalg.solve(r + g * big_b.T @ p @ big_b, g * big_b.T @ p @ big_a + direct.T @ error)


def act(policy: dict, readout: jax.Array, state: jax.Array, last: jax.Array, ahead: jax.Array) -> jax.Array:
    move = -policy["gain"] @ jnp.concatenate([state, last, ahead.ravel()])
    summary = jnp.concatenate([state, last, (policy["basis"].T @ ahead).ravel()])
    features = jnp.concatenate([jnp.ones(1), summary, move, jnp.tanh(policy["Win"] @ summary + policy["bias"])])
    return jnp.clip(last + move + readout.reshape(len(last), -1) @ features, *policy["limits"])


def fit_readout(policy: dict, setpoints: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gauss-Newton on closed-loop rollouts of the twin: one third setpoint steps, two thirds smooth paths."""
    w, (n, m), t = policy["twin"], policy["twin"]["B"].shape, len(policy["tracked"])
    ahead = (np.arange(SETTLING + SCORED)[:, None] + 1 + np.arange(policy["preview"]))[..., None]
    smooth = np.arange(ROLLOUTS) % 3 > 0

    def path() -> np.ndarray:
        wave = sum(
            share * np.sin(2 * np.pi * (ahead / rng.uniform(*periods, t) + rng.random(t)))
            for share, periods in ((0.85, (120, 280)), (0.15, (50, 120)))
        )
        return setpoints.mean(0) + wave * policy["range"] / 2

    references = np.array(
        [
            path()
            if is_path
            else rng.uniform(*setpoints, (3, 1, t)).repeat(60, 0)[: len(ahead)].repeat(ahead.shape[1], 1)
            for is_path in smooth
        ]
    )
    loads = rng.uniform(-0.09, 0.09, (ROLLOUTS, m)) * policy["span"]

    def rollout(readout: jax.Array, reference: jax.Array, load: jax.Array) -> jax.Array:
        def step(carry: tuple, window: jax.Array) -> tuple:
            x, last = carry
            u = act(policy, readout, jnp.concatenate([x, load]), last, window)
            x = advance(w, x, u + load)
            return (x, u), jnp.concatenate(
                [
                    (sense(w, x)[policy["tracked"]] - window[0]) / policy["range"],
                    policy["move_weight"] ** 0.5 * (u - last) / policy["span"],
                ]
            )

        return jax.lax.scan(step, (jnp.zeros(n), jnp.zeros(m)), reference)[1][SETTLING:]

    def weigh(error: np.ndarray) -> np.ndarray:
        cost = (error**2).sum((1, 2))
        return np.where(smooth, np.median(cost[smooth]), cost[~smooth].mean() / 8)[:, None, None] ** -0.5

    start = np.zeros(m * (1 + policy["Win"].shape[1] + m + ACTOR_UNITS))
    return levenberg_marquardt(lambda v: jax.vmap(rollout, (None, 0, 0))(v, references, loads), weigh, start, start, 25)


def train(log: Path, rig_file: Path) -> dict:
    rig, table = tomllib.loads(rig_file.read_text()), np.genfromtxt(log, delimiter=",", names=True)
    y, u = (np.column_stack([table[signal["name"]] for signal in rig[kind]]) for kind in ("output", "input"))
    task, rng = rig["task"], np.random.default_rng(0)
    tracked = np.array([[s["name"] for s in rig["output"]].index(goal["output"]) for goal in task["track"]])
    limits, setpoints = (np.array([[s["min"], s["max"]] for s in group]).T for group in (rig["input"], task["track"]))
    limits, setpoints = (limits - u.mean(0)) / u.std(0), (setpoints - y.mean(0)[tracked]) / y.std(0)[tracked]
    twin, noise = fit_twin((y - y.mean(0)) / y.std(0), (u - u.mean(0)) / u.std(0))
    (n, m), preview = twin["B"].shape, task["preview"]
    spread = np.r_[np.full(n, 0.5 / np.sqrt(n)), np.full(2 * m, 0.15), np.full(4 * len(tracked), 0.3)]
    legendre = np.polynomial.legendre.legvander(2 * np.linspace(0, 1, preview) ** 0.5 - 1, 3)
    policy = dict(
        twin=twin,
        noise=noise,
        tracked=tracked,
        limits=limits,
        span=np.ptp(limits, axis=0),
        range=np.ptp(setpoints, axis=0),
        move_weight=task["move_weight"],
        preview=preview,
        y=(y.mean(0), y.std(0)),
        u=(u.mean(0), u.std(0)),
        basis=np.linalg.qr(legendre)[0] / preview**0.5,
        Win=rng.normal(size=(ACTOR_UNITS, len(spread))) * spread,
        bias=rng.normal(0, 0.7, ACTOR_UNITS),
    )
    policy["gain"] = preview_gain(policy)
    return policy | dict(readout=fit_readout(policy, setpoints, rng))


def serve(policy: dict) -> None:
    """An extended Kalman filter on the twin and an input load feeds the actor."""
    w, (n, m), p = policy["twin"], policy["twin"]["B"].shape, len(policy["noise"])
    (y_mean, y_scale), (u_mean, u_scale), tracked = policy["y"], policy["u"], policy["tracked"]
    # The full matrix matters: the state basis is arbitrary, and the diagonal alone overstates the noise.
    process = scipy.linalg.block_diag(
        w["K"] * policy["noise"] ** 2 @ w["K"].T, np.diag(LOAD_DRIFT * policy["span"]) ** 2
    )

    def predict(s: jax.Array, u: jax.Array) -> jax.Array:
        return jnp.concatenate([advance(w, s[:n], u + s[n:]), s[n:]])

    @jax.jit
    def step(s: jax.Array, cov: jax.Array, y: jax.Array, last: jax.Array, ahead: jax.Array) -> tuple:
        a, s = jax.jacfwd(predict)(s, last), predict(s, last)
        c, cov = jax.jacfwd(lambda s: sense(w, s[:n]))(s), a @ cov @ a.T + process
        gain = cov @ c.T @ jnp.linalg.inv(c @ cov @ c.T + np.diag(policy["noise"] ** 2))
        s = s + gain @ (y - sense(w, s[:n]))
        return s, cov - gain @ c @ cov, act(policy, policy["readout"], s, last, ahead)

    state, cov = np.r_[w["x0"], np.zeros(m)], process
    for line in sys.stdin:
        y, last, reference = np.split(np.array(line.split(","), float), [p, p + m])
        ahead = (reference.reshape(-1, len(tracked))[1:] - y_mean[tracked]) / y_scale[tracked]
        state, cov, u = step(state, cov, (y - y_mean) / y_scale, (last - u_mean) / u_scale, ahead)
        print(",".join(map(repr, (np.array(u) * u_scale + u_mean).tolist())), flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["train", log, "--rig", rig_file, "--out", out]:
            Path(out).write_bytes(pickle.dumps(train(Path(log), Path(rig_file))))
        case ["policy", "step", saved]:
            serve(pickle.loads(Path(saved).read_bytes()))
        case _:
            sys.exit(__doc__)
