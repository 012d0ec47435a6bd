"""Rigs with traits that the public eight lack. HELD_OUT were never used to choose a setting."""

from __future__ import annotations

from rig import Rig
from rigs import root


def dead_zone(m, u, width):
    """Inside the zone, a tenth of the gain is left."""
    return u - 0.9 * width * m.tanh(u / width)


def three_zone_rates(m, x, u):
    return [
        (1.0 * u[0] - (x[0] - 20) - 0.5 * (x[0] - x[1])) / 90,
        (0.8 * u[1] - (x[1] - 20) - 0.5 * (2 * x[1] - x[0] - x[2])) / 120,
        (0.9 * u[2] - (x[2] - 20) - 0.5 * (x[2] - x[1])) / 70,
    ]


def reactor_rates(m, x, u):
    return [u[0] * (10 - x[0]) - 0.833 * x[0] - 0.167 * x[0] ** 2, 0.833 * x[0] - (u[0] + 1.667) * x[1]]


def two_mass_rates(m, x, u):
    shaft = 30 * (x[0] - x[2]) + 0.4 * (x[1] - x[3])
    return [x[1], 10 * u[0] - shaft - 2 * x[1], x[3], shaft - 0.5 * x[3] - 4 * x[2]]


def backlash_rates(m, x, u):
    return [(u[0] - x[0]) / 0.2, 25 * dead_zone(m, x[0] - x[1], 0.12), (x[1] - x[2]) / 0.8]


TUNED = [
    Rig(
        "long-delay",
        1.0,
        lambda m, x, u: [(0.6 * u[0] + 20 - x[0]) / 14, (x[0] - x[1]) / 3],
        lambda m, x: [x[1]],
        x0=[50, 50],
        u0=[50],
        inputs={"heater": (0, 100)},
        outputs={"temp": (5, 95)},
        track={"temp": (35, 65)},
        noise=[0.1],
        resolution=[0.05],
        hold=80,
        move_weight=0.1,
        delay=12,
    ),
    Rig(
        "cart",
        0.02,
        lambda m, x, u: [x[1], 9 * u[0] - 3 * x[1]],
        lambda m, x: [x[0]],
        x0=[0, 0],
        u0=[0],
        inputs={"drive": (-2, 2)},
        outputs={"place": (-2, 2)},
        track={"place": (-0.5, 0.5)},
        noise=[0.001],
        resolution=[0.001],
        hold=70,
        move_weight=0.1,
        stabiliser=lambda y, dy, r: 2 * (r - y) - 0.3 * dy,
    ),
    Rig(
        "wrong-way",
        0.1,
        lambda m, x, u: [u[0] - x[0], (x[0] - x[1]) / 0.7],
        lambda m, x: [1.7 * x[1] - 0.7 * x[0]],
        x0=[0, 0],
        u0=[0],
        inputs={"valve": (-2, 2)},
        outputs={"level": (-4, 4)},
        track={"level": (-1, 1)},
        noise=[0.005],
        resolution=[0.002],
        hold=70,
        move_weight=0.1,
    ),
    Rig(
        "dead-zone",
        0.02,
        lambda m, x, u: [(40 * dead_zone(m, u[0], 1.5) - x[0]) / 0.3],
        lambda m, x: [x[0]],
        x0=[0],
        u0=[0],
        inputs={"voltage": (-6, 6)},
        outputs={"speed": (-250, 250)},
        track={"speed": (-100, 100)},
        noise=[0.6],
        resolution=[0.5],
        hold=60,
        move_weight=0.1,
        delay=1,
    ),
    Rig(
        "three-zones",
        8.0,
        three_zone_rates,
        lambda m, x: [x[0], x[1], x[2]],
        x0=[65, 65, 65],
        u0=[45, 56.25, 50],
        inputs={f"heater{i}": (0, 100) for i in (1, 2, 3)},
        outputs={f"temp{i}": (10, 130) for i in (1, 2, 3)},
        track={f"temp{i}": (52, 74) for i in (1, 2, 3)},
        noise=[0.1] * 3,
        resolution=[0.1] * 3,
        hold=60,
        move_weight=0.1,
        delay=1,
    ),
    Rig(
        "stiction",
        0.02,
        lambda m, x, u: [
            x[1],
            20 * u[0] - 25 * x[0] - 5 * x[1] - (2 + 1.5 / (1 + (x[1] / 0.3) ** 2)) * m.tanh(x[1] / 0.05),
        ],
        lambda m, x: [x[0]],
        x0=[0, 0],
        u0=[0],
        inputs={"force": (-2, 2)},
        outputs={"stem": (-3, 3)},
        track={"stem": (-0.8, 0.8)},
        noise=[0.002],
        resolution=[0.001],
        hold=60,
        move_weight=0.1,
        excite=(0.15, 0.85),
    ),
]

HELD_OUT = [
    Rig(
        "reactor",
        0.06,
        reactor_rates,
        lambda m, x: [x[1]],
        x0=[1.7, 0.75],
        u0=[0.23],
        inputs={"feed": (0.05, 0.9)},
        outputs={"product": (-0.1, 2)},
        track={"product": (0.65, 1.1)},
        noise=[0.002],
        resolution=[0.001],
        hold=70,
        move_weight=0.1,
        excite=(0.05, 0.8),
    ),
    Rig(
        "two-masses",
        0.04,
        two_mass_rates,
        lambda m, x: [x[2]],
        x0=[0, 0, 0, 0],
        u0=[0],
        inputs={"torque": (-1, 1)},
        outputs={"angle": (-6, 6)},
        track={"angle": (-1, 1)},
        noise=[0.003],
        resolution=[0.002],
        hold=80,
        move_weight=0.1,
        excite=(0.25, 0.75),
    ),
    Rig(
        "cone-tanks",
        2.0,
        lambda m, x, u: [
            (u[0] - 2 * root(m, x[0])) / 12,
            (2 * root(m, x[0]) - 2.2 * root(m, x[1])) / (6 + x[1] ** 2 / 2),
        ],
        lambda m, x: [x[1]],
        x0=[4, 3.3],
        u0=[4],
        inputs={"pump": (0, 8)},
        outputs={"level": (-0.2, 12)},
        track={"level": (1.5, 5.5)},
        noise=[0.015],
        resolution=[0.005],
        hold=80,
        move_weight=0.1,
        excite=(0.2, 0.8),
        delay=2,
    ),
    Rig(
        "levitator",
        0.005,
        lambda m, x, u: [x[1], 9.81 - 9.81 * u[0] / (1 + x[0] / 0.08) ** 2],
        lambda m, x: [1000 * x[0]],
        x0=[0, 0],
        u0=[1],
        inputs={"current": (0, 2.2)},
        outputs={"gap": (-40, 40)},
        track={"gap": (-8, 8)},
        noise=[0.02],
        resolution=[0.01],
        hold=60,
        move_weight=0.1,
        stabiliser=lambda y, dy, r: 1 + 0.09 * y - 0.065 * r + 0.004 * dy,
    ),
    Rig(
        "backlash",
        0.05,
        backlash_rates,
        lambda m, x: [x[2]],
        x0=[0, 0, 0],
        u0=[0],
        inputs={"valve": (-2, 2)},
        outputs={"flow": (-3, 3)},
        track={"flow": (-1, 1)},
        noise=[0.005],
        resolution=[0.002],
        hold=70,
        move_weight=0.1,
    ),
    Rig(
        "lamp",
        0.2,
        lambda m, x, u: [(u[0] ** 2 / 100 - x[0]) / 2.5, (x[0] - x[1]) / 1.0],
        lambda m, x: [x[1], x[0]],
        x0=[36, 36],
        u0=[60],
        inputs={"dimmer": (0, 100)},
        outputs={"plate": (-5, 110), "bulb": (-5, 120)},
        track={"plate": (15, 60)},
        noise=[0.15, 0.4],
        resolution=[0.1, 0.1],
        hold=60,
        move_weight=0.1,
        excite=(0.15, 0.9),
    ),
]

RIGS = TUNED + HELD_OUT
