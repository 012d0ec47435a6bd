"""Trials of the monitors on the scorecard's rigs, through tests/gateway/monitor/monitor_trials.cc."""

import dataclasses
import shutil
import subprocess
from collections import namedtuple

import numpy as np
from rig import record
from score import trained
from support.programs import BIN

TRIALS = BIN.parent / "tests" / "bin" / "monitor_trials"
FAULTS = ("detached", "never-attached", "half-attached", "cooling", "frozen", "stuck", "swapped", "delayed")


class Formula(str):
    """Turns a rig's equations into the formulas of a rig file."""

    def __neg__(self):
        return Formula(f"(-{self})")


for name, sign in {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "^"}.items():
    setattr(Formula, f"__{name}__", lambda a, b, sign=sign: Formula(f"(({a}){sign}({b}))"))
    setattr(Formula, f"__r{name}__", lambda a, b, sign=sign: Formula(f"(({b}){sign}({a}))"))
Formula.__array_ufunc__ = None


class Maths:
    def __getattr__(self, name):
        return lambda x: Formula(f"{name}({x})")


def pi_loop(rig):
    """Skogestad's rule on the first input's step response, or None if that does not settle."""
    (low, high), x, u = rig.limits[:, 0], np.array(rig.x0, float), np.array(rig.u0, float)
    response = []
    for k in range(12 * rig.hold):
        u[0] += 0.05 * (high - low) * (k == 6 * rig.hold)
        x = rig.advance(np, x, u)
        response.append(rig.sense(np, x)[rig.tracked[0]])
    step = np.array(response[6 * rig.hold :]) - response[6 * rig.hold - 1]
    share = step / step[-1]
    if rig.stabiliser or share.max() > 1.05:
        return None
    early, late = np.argmax(share > 0.283), np.argmax(share > 0.632)
    lag = 1.5 * (late - early)
    delay = max(late - lag + rig.delay + 1, lag / 10, 2)
    kp = 0.05 * (high - low) / step[-1] * lag / (2.5 * delay)
    return {"kp": kp, "ki": kp / (min(lag, 8 * delay) * rig.period)}


def rig_file(rig):
    """With the names that score.py gives the signals, a simulation, and a PI loop if the rig has one input."""
    inputs = {f"u{i}": limits for i, limits in enumerate(rig.inputs.values())}
    outputs = {f"y{i}": limits for i, limits in enumerate(rig.outputs.values())}
    track = {f"y{i}": rig.track[name] for i, name in enumerate(rig.outputs) if name in rig.track}
    text = dataclasses.replace(rig, name="rig", inputs=inputs, outputs=outputs, track=track).rig_file()
    for name, (low, _) in inputs.items():
        text = text.replace(f'name = "{name}"', f'name = "{name}"\nsafe = {max(low, 0.0)}')
    x, u = [Formula(f"x{i}") for i in range(len(rig.x0))], [Formula(name) for name in inputs]
    lines = ["[simulation.states]"]
    for name, initial, rate in zip(x, rig.x0, rig.rates(Maths(), x, u), strict=True):
        for signal in (signal for signal, (low, _) in inputs.items() if low >= 0):
            rate = rate.replace(f"({signal})^", f"max({signal},0)^")  # A load cannot spin a fan backwards.
        lines.append(f'{name} = {{ initial = {float(initial)}, rate = "{rate}" }}')
    lines.append("[simulation.inputs]")
    for name, initial in zip(inputs, rig.u0, strict=True):
        lines.append(f"{name} = {{ initial = {float(initial)}, delay_s = {rig.delay * rig.period} }}")
    lines.append("[simulation.outputs]")
    for name, value, noise, step in zip(outputs, rig.sense(Maths(), x), rig.noise, rig.resolution, strict=True):
        lines.append(f'{name} = {{ value = "{value}", noise = {noise}, resolution = {step} }}')
    if len(inputs) == 1 and (gains := pi_loop(rig)):
        lines += ["[[fallback]]", 'input = "u0"', f'output = "{next(iter(track))}"']
        lines += [f"{name} = {value}" for name, value in gains.items()]
    return text + "\n".join(lines) + "\n"


def prepare(rig, folder):
    """Writes the rig file and, unless training refuses, a policy."""
    (folder / f"{rig.name}.toml").write_text(rig_file(rig))
    with trained([BIN / "flyball"], [], rig, record(rig, 1)) as (policy, _):
        if policy:
            shutil.copy(policy, folder / f"{rig.name}.policy")


Outcome = namedtuple("Outcome", "trip ended passed tested swings error strayed")


@dataclasses.dataclass
class Trial:
    """One run `alone`, with no monitors, and the same run `watched` by them."""

    rig: object
    kind: str
    seed: int
    onset: int
    alone: Outcome
    watched: Outcome

    def __str__(self):
        return f"{self.rig.name} {self.kind} {self.seed} from {self.onset}: {self.alone} {self.watched}"

    @property
    def counts(self):
        """A healthy run must be one that the rig survives, and a fault one that makes the run go wrong."""
        if self.kind == "healthy":
            return self.alone.trip == "none" and self.alone.swings < 20
        harmful = self.alone.swings >= 10 if self.kind == "delayed" else self.alone.strayed > 0.5
        return self.alone.ended > self.onset and harmful

    @property
    def too_fast(self):
        """Left alone, the rig is past its limit before the three pulses of a test could be answered."""
        return 0 <= self.alone.passed < self.onset + 40 + 3 * self.rig.delay

    @property
    def caught(self):
        return self.watched.trip != "none" and self.watched.ended >= self.onset

    @property
    def in_time(self):
        return self.caught and self.watched.passed < 0


def trials(rig, folder, controller, kinds, count, first_seed=0):
    """`controller` is policy, rig-pid or record. There are no trials if the rig cannot have it."""
    path, policy = folder / f"{rig.name}.toml", folder / f"{rig.name}.policy"
    able = {"policy": policy.exists(), "rig-pid": "[[fallback]]" in path.read_text(), "record": not rig.stabiliser}
    if not able[controller]:
        return []
    command = [TRIALS, path, policy if controller == "policy" else controller, rig.hold, first_seed, count, *kinds]
    rows = [line.split() for line in subprocess.check_output(list(map(str, command)), text=True).splitlines()]

    def outcome(cells):
        return Outcome(cells[0], *map(int, cells[1:5]), *map(float, cells[5:]))

    made = [Trial(rig, row[0], int(row[1]), int(row[2]), outcome(row[3:10]), outcome(row[10:])) for row in rows]
    return [trial for trial in made if trial.counts]
