"""A simulated lab rig, its recording and its scored closed-loop trial."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

SUBSTEPS = 4
RECORDED_SAMPLES = 3000
SETPOINTS = 8
LOAD_FRACTION = 0.06
PREVIEW = 30
TRIALS = ("steps", "path")


class Controller(Protocol):
    """`reference` has a row for now and for each of the next PREVIEW samples."""

    def __call__(self, measured: np.ndarray, reference: np.ndarray, applied: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Rig:
    """`rates` and `sense` take a maths module (numpy or casadi) so that one model serves both."""

    name: str
    period: float
    rates: Callable[[Any, Sequence, Sequence], list]
    sense: Callable[[Any, Sequence], list]
    x0: Sequence[float]
    u0: Sequence[float]
    inputs: dict[str, tuple[float, float]]  # actuator limits
    outputs: dict[str, tuple[float, float]]  # leaving these fails the trial
    track: dict[str, tuple[float, float]]  # setpoint range of each tracked output
    noise: Sequence[float]
    resolution: Sequence[float]
    hold: int  # samples for which each setpoint is held
    move_weight: float
    excite: tuple[float, float] = (0.0, 1.0)  # part of the input range used when recording
    delay: int = 0  # samples between a command and its effect
    # Unstable rigs are recorded under this rough hand tuning: (y, dy/dt, setpoint) -> input.
    stabiliser: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = field(default=None)
    keys: dict[str, dict[str, Any]] = field(default_factory=dict)  # further rig-file keys, by signal

    @property
    def limits(self) -> np.ndarray:
        return np.array(list(self.inputs.values()), float).T

    @property
    def setpoint_range(self) -> np.ndarray:
        return np.array(list(self.track.values()), float).T

    @property
    def tracked(self) -> list[int]:
        return [list(self.outputs).index(name) for name in self.track]

    def advance(self, m: Any, x: Any, u: Any, stack: Callable = np.array) -> Any:
        h = self.period / SUBSTEPS
        for _ in range(SUBSTEPS):
            k1 = stack(self.rates(m, x, u))
            k2 = stack(self.rates(m, x + h / 2 * k1, u))
            k3 = stack(self.rates(m, x + h / 2 * k2, u))
            k4 = stack(self.rates(m, x + h * k3, u))
            x = x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return x

    def rig_file(self) -> str:
        lines = [f'name = "{self.name}"', f"period_s = {self.period}"]
        for kind, signals in (("input", self.inputs), ("output", self.outputs)):
            for name, (low, high) in signals.items():
                lines += ["", f"[[{kind}]]", f'name = "{name}"', f"min = {float(low)}", f"max = {float(high)}"]
                lines += [f"{key} = {str(value).lower()}" for key, value in self.keys.get(name, {}).items()]
        lines += ["", "[task]", f"move_weight = {self.move_weight}", f"preview = {PREVIEW}"]
        for name, (low, high) in self.track.items():
            lines += ["", "[[task.track]]", f'output = "{name}"', f"min = {float(low)}", f"max = {float(high)}"]
        return "\n".join(lines) + "\n"


class Plant:
    """The running rig: noisy, quantised sensors and delayed, limited actuators."""

    def __init__(self, rig: Rig, rng: np.random.Generator) -> None:
        self.rig, self.rng = rig, rng
        self.x = np.array(rig.x0, float)
        self.pending = deque([np.array(rig.u0, float)] * rig.delay)

    def truth(self) -> np.ndarray:
        return np.array(self.rig.sense(np, self.x))

    def measure(self) -> np.ndarray:
        step = np.array(self.rig.resolution)
        noisy = self.truth() + self.rng.normal(size=len(step)) * self.rig.noise
        return np.round(noisy / step) * step

    def apply(self, command: np.ndarray, load: np.ndarray | float = 0.0) -> None:
        self.pending.append(command)
        self.x = self.rig.advance(np, self.x, self.pending.popleft() + load)


def record(rig: Rig, seed: int, samples: int = RECORDED_SAMPLES) -> tuple[np.ndarray, np.ndarray]:
    """Returns (measured, commands); row k's command is sent just after row k's measurement."""
    rng = np.random.default_rng([seed, 1])
    plant = Plant(rig, rng)
    low, high = rig.limits
    span = high - low
    measured, commands = [], []
    slow_until = fast_until = 0
    previous = plant.measure()
    for k in range(samples):
        y = plant.measure()
        if k >= slow_until:
            level = low + span * rng.uniform(*rig.excite, size=len(low))
            setpoint = rng.uniform(*rig.setpoint_range)
            slow_until = k + rng.integers(rig.hold // 6, rig.hold)
        if k >= fast_until:
            dither = span * rng.uniform(-0.15, 0.15, size=len(low))
            fast_until = k + rng.integers(1, 6)
        base = rig.stabiliser(y, (y - previous) / rig.period, setpoint) if rig.stabiliser else level
        u = np.clip(base + dither, low, high)
        measured.append(y), commands.append(u)
        plant.apply(u)
        previous = y
    return np.array(measured), np.array(commands)


def schedule(rig: Rig, kind: str, rng: np.random.Generator) -> tuple[np.ndarray, int, int]:
    """Returns each sample's announced reference, and the samples at which load and scoring begin.

    steps: unannounced setpoint changes; the load arrives in the second half.
    path:  a smooth path known ahead, under a constant load; scored once the start has settled.
    """
    low, high = rig.setpoint_range
    samples = SETPOINTS * rig.hold
    if kind == "steps":
        setpoints = rng.uniform(low, high, size=(SETPOINTS, 1, len(low)))
        return setpoints.repeat(rig.hold, 0).repeat(PREVIEW + 1, 1), (samples + rig.hold) // 2, 0
    ahead = (np.arange(samples)[:, None] + np.arange(PREVIEW + 1))[..., None]
    wave = sum(
        share * np.sin(2 * np.pi * (ahead / (rig.hold * rng.uniform(*periods, len(low))) + rng.random(len(low))))
        for share, periods in ((0.85, (2.5, 4.0)), (0.15, (1.0, 1.6)))
    )
    return (low + high) / 2 + wave * (high - low) / 2, 0, 2 * rig.hold


def trial(rig: Rig, controller: Controller, kind: str, seed: int) -> float:
    """Mean stage cost on the true outputs; infinite if the rig leaves its limits."""
    rng = np.random.default_rng([seed, 2])
    low, high = rig.limits
    y_low, y_high = np.array(list(rig.outputs.values()), float).T
    references, loaded_from, scored_from = schedule(rig, kind, rng)
    load = LOAD_FRACTION * (high - low) * rng.choice([-1, 1], size=len(low))
    scale, tracked = np.ptp(rig.setpoint_range, axis=0), rig.tracked
    plant = Plant(rig, rng)
    applied = np.array(rig.u0, float)
    costs = []
    for k, reference in enumerate(references):
        command = np.clip(controller(plant.measure(), reference, applied), low, high)
        plant.apply(command, load if k >= loaded_from else 0.0)
        y = plant.truth()
        if not ((y >= y_low) & (y <= y_high)).all():
            return float("inf")
        error, move = (y[tracked] - reference[1]) / scale, (command - applied) / (high - low)
        costs.append(error @ error + rig.move_weight * move @ move)
        applied = command
    return float(np.mean(costs[scored_from:]))
