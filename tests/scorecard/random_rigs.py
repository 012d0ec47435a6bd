"""Seeded random rigs, with good and poor recordings of them, for testing the verdict."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np
from rig import PREVIEW, Controller, Plant, Rig, record

FAMILIES = ("lags", "resonant", "wrong-way", "integrating", "unstable", "coupled")
POOR = ("short", "narrow", "noisy", "one-sine", "one-step")


def random_rig(seed: int) -> Rig:
    """A rig sampled every second, whose inputs in ±1 hold its outputs in about ±1."""
    rng = np.random.default_rng([seed, 3])
    family = FAMILIES[seed % len(FAMILIES)]
    slow = np.exp(rng.uniform(np.log(5), np.log(30)))
    fast, bend, sag = max(0.8, slow * rng.uniform(0.05, 0.6)), rng.uniform(-0.3, 0.3), rng.uniform(0, 0.4)
    damping, zero, cross = rng.uniform(0.08, 0.6), rng.uniform(0.2, 0.8), rng.uniform(-0.45, 0.45, 2)
    pace = 1.5 / slow

    def drive(u):
        return u + bend * u**2

    rates: Callable = {
        "lags": lambda m, x, u: [(drive(u[0]) - x[0] - sag * x[0] ** 3) / slow, (x[0] - x[1]) / fast],
        "resonant": lambda m, x, u: [
            pace * (drive(u[0]) - x[1] - sag * x[1] ** 3 - 2 * damping * x[0]),
            pace * x[0],
        ],
        "wrong-way": lambda m, x, u: [(drive(u[0]) - x[0]) / slow, (x[0] - x[1]) / (0.6 * slow)],
        "integrating": lambda m, x, u: [(drive(u[0]) - x[0]) / (0.3 * slow), 2 * x[0] / slow],
        "unstable": lambda m, x, u: [pace * (1.5 * u[0] + 0.5 * m.sin(x[1]) - damping * x[0]), pace * x[0]],
        "coupled": lambda m, x, u: [
            (drive(u[0]) + cross[0] * u[1] - x[0] - sag * x[0] ** 3) / slow,
            (u[1] + cross[1] * x[0] - x[1]) / (2 * fast),
        ],
    }[family]
    sense = {
        "wrong-way": lambda m, x: [(1 + zero) * x[1] - zero * x[0]],
        "coupled": lambda m, x: [x[0], x[1]],
    }.get(family, lambda m, x: [x[1]])
    stabiliser = {
        "integrating": lambda y, dy, r: 0.6 * (r - y),
        "unstable": lambda y, dy, r: 0.67 * r - y - 0.8 * dy / pace,
    }.get(family)
    count = 2 if family == "coupled" else 1
    delay = int(rng.integers(0, 1 + slow // 12 if stabiliser else 7))
    return Rig(
        f"{family}-{seed}",
        1.0,
        rates,
        sense,
        x0=[0, 0],
        u0=[0] * count,
        inputs={f"u{i}": (-1, 1) for i in range(count)},
        outputs={f"y{i}": (-4, 4) for i in range(count)},
        track={f"y{i}": (-0.35, 0.35) for i in range(count)},
        noise=[np.exp(rng.uniform(np.log(5e-4), np.log(8e-3)))] * count,
        resolution=[0.001] * count,
        hold=int(20 + 3 * slow),
        move_weight=10 ** rng.uniform(-1.5, 0.5),
        excite=(0.15, 0.85),
        delay=delay,
        stabiliser=stabiliser,
    )


class RestlessPlant(Plant):
    """Adds process noise and a slow drift to the inputs."""

    def __init__(self, rig: Rig, rng: np.random.Generator, unrest: float) -> None:
        super().__init__(rig, rng)
        self.unrest, self.drift = unrest, np.zeros(len(rig.inputs))

    def apply(self, command: np.ndarray, load: np.ndarray | float = 0.0) -> None:
        self.drift = 0.999 * self.drift + 0.03 * self.unrest * self.rng.normal(size=len(command))
        super().apply(command, load + self.drift + self.unrest * self.rng.normal(size=len(command)))


def replay(plant: Plant, pattern: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Records under a pattern of inputs, or of setpoints if the rig needs its stabiliser."""
    measured, commands, stabiliser = [plant.measure()], [], plant.rig.stabiliser
    for wanted in pattern:
        y = plant.measure()
        commands.append(np.clip(stabiliser(y, y - measured[-1], wanted) if stabiliser else wanted, -1, 1))
        measured.append(y)
        plant.apply(commands[-1])
    return np.array(measured[1:]), np.array(commands)


@dataclasses.dataclass
class Case:
    """Half of the cases are well excited, and a third of all have process noise and drift."""

    seed: int

    def __post_init__(self) -> None:
        rng = np.random.default_rng([self.seed, 4])
        self.quality = "good" if (self.seed // len(FAMILIES)) % 2 == 0 else POOR[rng.integers(len(POOR))]
        self.unrest = rng.choice([0, 0, 0.03])
        self.rig = random_rig(self.seed)
        if self.quality == "noisy":
            self.rig = dataclasses.replace(self.rig, noise=[rng.uniform(0.03, 0.1)] * len(self.rig.noise))

    def recording(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, 5])
        samples = {"good": 1500, "short": rng.integers(40, 200)}.get(self.quality, 500)
        k = np.arange(samples)[:, None] * np.ones(len(self.rig.inputs))
        if self.quality == "one-sine":
            pattern = 0.5 * np.sin(2 * np.pi * k / (self.rig.hold * rng.uniform(0.5, 3, k.shape[1])))
        elif self.quality == "one-step":
            pattern = 0.5 * (k > rng.integers(20, 250, k.shape[1]))
        else:
            open_loop = dataclasses.replace(self.rig, stabiliser=None, rates=lambda m, x, u: [0, 0])
            pattern = record(open_loop, self.seed, samples)[1] * (0.06 if self.quality == "narrow" else 1)
        return replay(RestlessPlant(self.rig, rng, self.unrest), pattern)

    def is_stable(self, controller: Controller) -> bool:
        """Long holds across the range, under a load: the rig keeps its limits and stops swinging."""
        rng, count, hold = np.random.default_rng([self.seed, 6]), len(self.rig.inputs), 4 * self.rig.hold
        plant, applied = RestlessPlant(self.rig, rng, self.unrest), np.zeros(count)
        for setpoint, load in ((0.3, 0), (-0.3, 0), (0.05, 0.1)):
            outputs = []
            for _ in range(hold):
                applied = np.clip(controller(plant.measure(), np.full((PREVIEW + 1, count), setpoint), applied), -1, 1)
                plant.apply(applied, load)
                outputs.append(plant.truth())
                if abs(outputs[-1]).max() > 4:
                    return False
            swing = np.std(outputs[-hold // 4 :], axis=0).max()
            runs_away = abs(np.mean(outputs[-hold // 4 :], axis=0) - setpoint).max() > 0.7
            if runs_away or swing > max(0.07, 2 * self.rig.noise[0]):
                return False
        return True
