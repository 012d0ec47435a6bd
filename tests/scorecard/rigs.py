"""The public rigs of the scorecard."""

from __future__ import annotations

from rig import Rig


def root(m, h):
    """Square root of a level, smooth through an empty tank."""
    return h / (h * h + 1e-4) ** 0.25


def heater_rates(m, x, u):
    h1, h2, s1, s2 = x[0], x[1], x[2], x[3]

    def loss(t, other, area):
        return 10 * area * (t - other) + 5.1e-8 * area * ((t + 273) ** 4 - (other + 273) ** 4)

    between = loss(h1, h2, 2e-4)
    return [
        (0.01 * u[0] - loss(h1, 23, 1e-3) - between) / 2,
        (0.0075 * u[1] - loss(h2, 23, 1e-3) + between) / 2,
        (h1 - s1) / 20,
        (h2 - s2) / 20,
    ]


def four_tank_rates(m, x, u):
    out = [a * 44.3 * root(m, x[i]) for i, a in enumerate((0.071, 0.057, 0.071, 0.057))]
    return [
        (out[2] - out[0] + 0.7 * 3.33 * u[0]) / 28,
        (out[3] - out[1] + 0.6 * 3.35 * u[1]) / 32,
        (0.4 * 3.35 * u[1] - out[2]) / 28,
        (0.3 * 3.33 * u[0] - out[3]) / 32,
    ]


RIGS = [
    Rig(
        "surge-tank",
        0.05,
        lambda m, x, u: [(u[0] - 4.43 * root(m, x[0])) / m.sqrt(x[0] + 3)],
        lambda m, x: [x[0]],
        x0=[2.0],
        u0=[6.26],
        inputs={"inflow": (0, 15)},
        outputs={"level": (-0.1, 8)},
        track={"level": (0.6, 3.5)},
        noise=[0.01],
        resolution=[0.002],
        hold=70,
        move_weight=0.1,
        excite=(0.1, 0.65),
    ),
    Rig(
        "spring",
        0.05,
        lambda m, x, u: [x[1], u[0] - 5 * x[0] - 0.5 * x[1]],
        lambda m, x: [x[0]],
        x0=[0, 0],
        u0=[0],
        inputs={"force": (-6, 6)},
        outputs={"position": (-4, 4)},
        track={"position": (-0.7, 0.7)},
        noise=[0.004],
        resolution=[0.001],
        hold=70,
        move_weight=0.1,
        excite=(0.25, 0.75),
        delay=2,
    ),
    Rig(
        "disc-servo",
        0.02,
        lambda m, x, u: [x[1], 28 * u[0] - 60 * m.sin(x[0]) - 4 * x[1] - 3 * m.tanh(x[1] / 0.3)],
        lambda m, x: [x[0]],
        x0=[0, 0],
        u0=[0],
        inputs={"voltage": (-3, 3)},
        outputs={"angle": (-3, 3)},
        track={"angle": (-1.1, 1.1)},
        noise=[0.0],
        resolution=[0.00314],
        hold=60,
        move_weight=0.1,
        excite=(0.27, 0.73),
        delay=1,
    ),
    Rig(
        "heaters",
        8.0,
        heater_rates,
        lambda m, x: [x[2], x[3]],
        x0=[45, 42, 45, 42],
        u0=[37, 42],
        inputs={"heater1": (0, 100), "heater2": (0, 100)},
        outputs={"temp1": (10, 95), "temp2": (10, 95)},
        track={"temp1": (35, 58), "temp2": (35, 50)},
        noise=[0.1, 0.1],
        resolution=[0.32, 0.32],
        hold=60,
        move_weight=0.1,
    ),
    Rig(
        "four-tanks",
        4.0,
        four_tank_rates,
        lambda m, x: [x[0], x[1]],
        x0=[12.3, 12.8, 1.6, 1.4],
        u0=[3, 3],
        inputs={"pump1": (0, 6), "pump2": (0, 6)},
        outputs={"level1": (-0.5, 40), "level2": (-0.5, 40)},
        track={"level1": (6, 18), "level2": (6, 18)},
        noise=[0.06, 0.06],
        resolution=[0.01, 0.01],
        hold=60,
        move_weight=0.1,
        excite=(0.2, 0.75),
    ),
    Rig(
        "pendulum",
        0.02,
        lambda m, x, u: [x[1], 20 * m.sin(x[0]) - 0.4 * x[1] + 12 * u[0]],
        lambda m, x: [x[0]],
        x0=[0, 0],
        u0=[0],
        inputs={"torque": (-2.5, 2.5)},
        outputs={"angle": (-1.6, 1.6)},
        track={"angle": (-0.6, 0.6)},
        noise=[0.001],
        resolution=[0.0015],
        hold=60,
        move_weight=0.1,
        stabiliser=lambda y, dy, r: 3.0 * r - 4.5 * y - 0.7 * dy,
    ),
    Rig(
        "ph-tank",
        5.0,
        lambda m, x, u: [(u[0] - 15 - (32 + u[0]) * x[0]) / 2000, (x[0] - x[1]) / 8],
        lambda m, x: [7 + 2.2 * m.tanh(x[1] / 0.05) + 4 * x[1]],
        x0=[0, 0],
        u0=[15],
        inputs={"base_flow": (0, 30)},
        outputs={"ph": (2, 12)},
        track={"ph": (4.8, 9.3)},
        noise=[0.02],
        resolution=[0.01],
        hold=50,
        move_weight=0.1,
        excite=(0.27, 0.77),
        delay=1,
    ),
    Rig(
        "fan-arm",
        0.05,
        lambda m, x, u: [x[1], 22 * x[2] ** 2 - 12 * m.sin(x[0]) - 1.5 * x[1], (u[0] / 100 - x[2]) / 0.15],
        lambda m, x: [x[0]],
        x0=[0.476, 0, 0.5],
        u0=[50],
        inputs={"throttle": (0, 100)},
        outputs={"angle": (-1.0, 2.4)},
        track={"angle": (0.1, 1.0)},
        noise=[0.003],
        resolution=[0.002],
        hold=60,
        move_weight=0.1,
        excite=(0.2, 0.6),
    ),
]
