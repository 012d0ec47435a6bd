"""Seeded random rigs, with good and poor recordings of them, for testing the verdict."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np
from random_kinds import KINDS
from rig import PREVIEW, Controller, Plant, Rig, record

FAMILIES = ("lags", "resonant", "wrong-way", "integrating", "unstable", "coupled")
POOR = ("short", "narrow", "noisy", "one-sine", "one-step")


def random_rig(seed: int, family: str = "") -> Rig:
    """A rig sampled every second, whose inputs in ±1 hold its outputs in about ±1."""
    rng = np.random.default_rng([seed, 3])
    family = family or FAMILIES[seed % len(FAMILIES)]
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
    """Adds process noise and a slow drift to the inputs, and gives each kind of signal its ways."""

    def __init__(self, case: Case, rng: np.random.Generator, delay: int = 0) -> None:
        super().__init__(dataclasses.replace(case.rig, delay=case.rig.delay + delay), rng)
        self.case, self.drift = case, np.zeros(len(case.rig.inputs))
        self.sample, self.switched, self.applied = 0, -np.inf, np.array(case.rig.u0, float)

    def read(self, measured: np.ndarray) -> np.ndarray:
        """What the log and the policy get of a measurement."""
        y, keys = measured.copy(), self.rig.keys.get("y0", {})
        if "wraps" in keys:
            y[0] %= keys["wraps"]
        if self.sample % keys.get("every_s", 1):
            y[0] = np.nan
        if self.case.kind == "wild-readings" and self.rng.random() < 0.01:
            y[0] = self.rng.uniform(*self.rig.outputs["y0"])
        return y

    def apply(self, command: np.ndarray, load: np.ndarray | float = 0.0) -> None:
        command, unrest = np.clip(command, -1, 1), self.case.unrest
        if keys := self.rig.keys.get("u0"):
            command[0] = min(keys["levels"], key=lambda level: abs(level - command[0]))
            if self.sample - self.switched < keys["min_hold_s"]:
                command[0] = self.applied[0]
            elif command[0] != self.applied[0]:
                self.switched = self.sample
        if self.case.kind == "disturbance":
            self.x[-1] = 0.99 * self.x[-1] + 0.02 * self.rng.normal()
        self.drift = 0.999 * self.drift + 0.03 * unrest * self.rng.normal(size=len(command))
        super().apply(command, load + self.drift + unrest * self.rng.normal(size=len(command)))
        self.sample, self.applied = self.sample + 1, command

    def escaped(self) -> bool:
        low, high = (-4, 4) if self.case.kind == "wrapping" else np.transpose(list(self.rig.outputs.values()))
        y = self.truth()
        return not ((low <= y) & (y <= high)).all()

    def follow(self, controller: Controller, setpoint: np.ndarray, samples: int, load: np.ndarray) -> tuple | None:
        """Returns the errors and the inputs' moves, as shares of their ranges, or None if it leaves its limits."""
        reference, errors, moves = np.tile(setpoint, (PREVIEW + 1, 1)), [], []
        for _ in range(samples):
            before = self.applied
            self.apply(controller(self.read(self.measure()), reference, before), load)
            if self.escaped():
                return None
            errors.append(self.truth()[self.rig.tracked] - setpoint)
            moves.append((self.applied - before) / 2)
        return np.array(errors) / np.ptp(self.rig.setpoint_range, axis=0), np.array(moves)


def replay(plant: RestlessPlant, pattern: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Records under a pattern of inputs, or of setpoints if the rig needs its stabiliser."""
    rig, last, readings, commands, owed = plant.rig, plant.measure(), [], [], 0
    for target in pattern:
        y = plant.measure()
        readings.append(plant.read(y))
        wanted = np.clip(rig.stabiliser(y, (y - last) / rig.period, target) if rig.stabiliser else target, -1, 1)
        plant.apply(wanted + owed / 8)
        commands.append(plant.applied)
        last, owed = y, owed + wanted - plant.applied
    return np.array(readings), np.array(commands)


@dataclasses.dataclass
class Case:
    """Half of the cases are well excited, and a third of all have process noise and drift."""

    seed: int
    kind: str = ""  # One of KINDS, or none for a plain rig.

    def __post_init__(self) -> None:
        rng = np.random.default_rng([self.seed, 4])
        self.quality = "good" if (self.seed // len(FAMILIES)) % 2 == 0 else POOR[rng.integers(len(POOR))]
        self.unrest = rng.choice([0, 0, 0.03])
        self.rig = random_rig(self.seed)
        if self.kind:
            make, family = KINDS[self.kind]
            made = make(random_rig(self.seed, family), np.random.default_rng([self.seed, 7]))
            self.rig = dataclasses.replace(made, name=f"{self.kind}-{self.seed}")
        if self.quality == "noisy":
            # The hand-tuned loops of the fast rigs differentiate their readings.
            noise = rng.uniform(0.03, 0.1) * self.rig.period
            self.rig = dataclasses.replace(self.rig, noise=np.maximum(noise, self.rig.noise))

    def recording(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, 5])
        samples = {"good": 1500, "short": rng.integers(40, 200)}.get(self.quality, 500)
        k = np.arange(samples)[:, None] * np.ones(len(self.rig.inputs))
        if self.quality == "one-sine":
            pattern = 0.5 * np.sin(2 * np.pi * k / (self.rig.hold * rng.uniform(0.5, 3, k.shape[1])))
        elif self.quality == "one-step":
            pattern = 0.5 * (k > rng.integers(20, 250, k.shape[1]))
        else:
            open_loop = dataclasses.replace(self.rig, stabiliser=None, rates=lambda m, x, u: [0] * len(x))
            pattern = record(open_loop, self.seed, samples)[1] * (0.06 if self.quality == "narrow" else 1)
        return replay(RestlessPlant(self, rng), pattern)

    def fault(self, controller: Controller, delay: int) -> str | None:
        """What goes wrong in long holds across the range and under a load, with this much more delay."""
        plant, hold = RestlessPlant(self, np.random.default_rng([self.seed, 6]), delay), 4 * self.rig.hold
        moved = self.unrest or self.kind in ("disturbance", "on-off")
        still = max(0.1 if moved else 0.02, 2 * self.rig.noise[0] / 0.7)  # of the task's range
        for setpoint, load in ((0.3, 0), (-0.3, 0), (0.05, 0.1)):
            run = plant.follow(controller, np.full(len(self.rig.track), setpoint), hold, load)
            if run is None:
                return "leaves its limits"
            tail, time = run[0][-hold // 4 :], np.arange(-hold // 4, 0)
            slope, offset = np.polyfit(time, tail, 1)
            if np.std(tail - np.outer(time, slope) - offset, axis=0).max() > still:
                return "keeps swinging"
            if abs(tail.mean(axis=0)).max() > 1:
                return "runs away"
        return None

    def tour_cost(self, controller: Controller, setpoints: np.ndarray, hold: int) -> float:
        """The cost of validation's tour, which starts at rest on its last setpoint and is loaded from its fourth."""
        plant, costs = RestlessPlant(self, np.random.default_rng([self.seed, 8])), []
        load = 0.1 * np.resize([-1, 1], len(self.rig.inputs))
        for index, setpoint in enumerate([setpoints[-1], *setpoints]):
            run = plant.follow(controller, setpoint, hold, load * (index > 3))
            if run is None:
                return np.inf
            costs.append(np.sum(run[0] ** 2) + self.rig.move_weight * np.sum(run[1] ** 2))
        return np.mean(costs[1:]) / hold
