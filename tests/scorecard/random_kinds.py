"""Seeded random rigs that balance, have friction, or have a signal of a special kind."""

from __future__ import annotations

import dataclasses

import numpy as np
from rig import Rig


def ball_and_beam(base: Rig, rng: np.random.Generator) -> Rig:
    period, tilt, lag = rng.uniform(0.015, 0.04), rng.uniform(0.15, 0.35), rng.uniform(0.04, 0.12)
    return dataclasses.replace(
        base,
        period=period,
        rates=lambda m, x, u: [x[1], 7 * m.sin(x[2]) - 0.05 * x[1], (tilt * u[0] - x[2]) / lag],
        sense=lambda m, x: [x[0]],
        x0=[0, 0, 0],
        outputs={"y0": (-0.8, 0.8)},
        noise=[rng.uniform(3e-4, 2e-3)],
        resolution=[1e-4],
        hold=int(2.5 / period),
        delay=0,
        stabiliser=lambda y, dy, r: (0.6 * (0.5 * r - y) - 0.4 * dy) / tilt,
    )


def cart_and_pole(base: Rig, rng: np.random.Generator) -> Rig:
    period, force, length = rng.uniform(0.01, 0.02), rng.uniform(10, 20), rng.uniform(0.45, 0.8)

    def rates(m, x, u):
        _, v, angle, w = x
        sin, cos = m.sin(angle), m.cos(angle)
        a = (force * u[0] - 0.5 * v + 0.2 * sin * (length * w * w - 9.81 * cos)) / (1 + 0.2 * sin**2)
        return [v, a, w, (9.81 * sin - a * cos) / length - 0.02 * w]

    return dataclasses.replace(
        base,
        period=period,
        rates=rates,
        sense=lambda m, x: [x[0], x[2]],
        x0=[0, 0, 0, 0],
        outputs={"y0": (-1, 1), "y1": (-0.6, 0.6)},
        noise=[1e-4, rng.uniform(2e-4, 1e-3)],
        resolution=[1e-4, 5e-4],
        hold=int(2.5 / period),
        delay=0,
        stabiliser=lambda y, dy, r: (45 * y[1] + 8 * dy[1] + 5 * (y[0] - 0.5 * r) + 7 * dy[0]) / force,
    )


def servo_with_friction(base: Rig, rng: np.random.Generator) -> Rig:
    period, gain, drag, dry = rng.uniform([0.01, 10, 1, 0.03], [0.02, 40, 6, 0.12])
    return dataclasses.replace(
        base,
        period=period,
        rates=lambda m, x, u: [gain * (u[0] - dry * m.tanh(x[0] / 0.02)) - drag * x[0], x[0]],
        noise=[rng.uniform(2e-4, 1e-3)],
        hold=int(1 / period),
        delay=int(rng.integers(2)),
        stabiliser=lambda y, dy, r: (50 * (0.5 * r - y) - 8 * dy) / gain,
    )


def measured_disturbance(base: Rig, rng: np.random.Generator) -> Rig:
    """The plant moves the last state."""
    share = rng.uniform(0.3, 1) * rng.choice([-1, 1])
    return dataclasses.replace(
        base,
        rates=lambda m, x, u: [*base.rates(m, x, u + share * x[2]), 0],
        sense=lambda m, x: [*base.sense(m, x), x[2]],
        x0=[0, 0, 0],
        outputs=base.outputs | {"y1": (-4, 4)},
        noise=[*base.noise, 0.003],
        resolution=[0.001] * 2,
        keys={"y1": {"disturbance": True}},
    )


def on_off(base: Rig, rng: np.random.Generator) -> Rig:
    """Five times slower than its base, as rigs with a relay are."""
    return dataclasses.replace(
        base,
        rates=lambda m, x, u: [rate / 5 for rate in base.rates(m, x, u)],
        u0=[-1],
        hold=3 * base.hold,
        keys={"u0": {"levels": [-1, 1], "min_hold_s": int(rng.integers(1, 5))}},
    )


def spare_input(base: Rig, rng: np.random.Generator) -> Rig:
    share = rng.uniform(0.3, 1)
    return dataclasses.replace(
        base,
        rates=lambda m, x, u: base.rates(m, x, [(u[0] - share * u[1]) / 1.3]),
        u0=[0, 0],
        inputs=base.inputs | {"u1": (-1, 1)},
    )


def wrapping(base: Rig, _: np.random.Generator) -> Rig:
    """The seam is in the middle of the task's range."""
    return dataclasses.replace(base, outputs={"y0": (0, 8)}, keys={"y0": {"wraps": 8}})


def slow_sensor(base: Rig, rng: np.random.Generator) -> Rig:
    return dataclasses.replace(base, keys={"y0": {"every_s": int(rng.integers(2, 3 + base.hold // 15))}})


# Each kind, with the family of the plain rig that it is made from.
KINDS = {
    "ball-beam": (ball_and_beam, "lags"),
    "cart-pole": (cart_and_pole, "lags"),
    "friction": (servo_with_friction, "lags"),
    "disturbance": (measured_disturbance, "lags"),
    "on-off": (on_off, "lags"),
    "spare-input": (spare_input, "lags"),
    "wrapping": (wrapping, "integrating"),
    "slow-sensor": (slow_sensor, "lags"),
    "wild-readings": (lambda base, _: base, "resonant"),
}
