"""Plants for the first paper's problem, simulated and scored with no help from Flyball."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

STARTS = [([1, -1], [0.5, 0.5]), ([-0.5, 0.8], [0.2, -0.3]), ([0.3, 0.5], [0, 0.4])]


@dataclass(frozen=True)
class Example:
    """dx/dt = rates(x, u + disturbance(x)) and dr/dt = generator·r, with q = (1 + eta)‖e‖² and R = I."""

    rates: Callable
    generator: np.ndarray
    limits: list  # (min, max) of each input.
    ranges: list  # References cover ± these.
    gamma: float = 0.01
    eta: float = 0.0
    period: float = 0.01
    disturbance: Callable = lambda x: 0.0

    @property
    def header(self):
        states = [f"x{i + 1}" for i in range(len(self.ranges))]
        return ["time", *states, *(f"u{i + 1}" for i in range(len(self.limits)))]

    @property
    def nominal(self):
        return replace(self, disturbance=lambda x: 0.0)

    def rig_file(self, preview=None):
        """The paper's problem or, given a preview, the ordinary task on x1."""
        n = len(self.ranges)
        text = f'name = "example"\nperiod_s = {self.period}\n'
        for i, (low, high) in enumerate(self.limits):
            text += f'[[input]]\nname = "u{i + 1}"\nmin = {low}\nmax = {high}\n'
        for i in range(n):
            text += f'[[output]]\nname = "x{i + 1}"\nmin = -100\nmax = 100\n'
        text += f"[task]\npreview = {preview or 0}\n"
        for i, size in enumerate(self.ranges if preview is None else self.ranges[:1]):
            text += f'[[task.track]]\noutput = "x{i + 1}"\nmin = {-size}\nmax = {size}\n'
        if preview is not None:
            return text
        bound = " + ".join(f"e{i + 1}^2" for i in range(n)) if self.eta else "0"
        return text + (
            f"[task.irl]\ngenerator = {self.generator.tolist()}\nQ = {[1.0] * n}\nR = {[1.0] * len(self.limits)}\n"
            f'gamma = {self.gamma}\neta = {self.eta}\nomega_max = "sqrt({bound})"\n'
        )

    def advance(self, x, u):
        def f(x):
            return self.rates(x, u + self.disturbance(x))

        h = self.period
        k1 = f(x)
        k2 = f(x + h / 2 * k1)
        k3 = f(x + h / 2 * k2)
        return x + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(x + h * k3))

    def record(self, probing, x0=None, feedback=lambda x: 0.0):
        """Rows of time, x and u, where u is `feedback` plus a row of `probing`."""
        x = np.zeros(len(self.ranges)) if x0 is None else np.array(x0, float)
        low, high = np.transpose(self.limits)
        rows = []
        for k, extra in enumerate(probing):
            u = np.minimum(np.maximum(feedback(x) + extra, low), high)
            rows.append(np.concatenate([[k * self.period], x, u]))
            x = self.advance(x, u)
        return np.array(rows)

    def run(self, step, x0, r0, seconds=20, preview=None):
        """Returns x, r and u by sample. The run ends early if x escapes."""
        samples = round(seconds / self.period)
        turn = scipy.linalg.expm(self.generator * self.period)
        r = [np.array(r0, float)]
        for _ in range(samples + (preview or 0)):
            r.append(turn @ r[-1])
        r, x, u = np.array(r), [np.array(x0, float)], [np.zeros(len(self.limits))]
        for k in range(samples):
            u.append(step(x[-1], u[-1], r[k] if preview is None else r[k : k + preview + 1, 0]))
            x.append(self.advance(x[-1], u[-1]))
            if not np.abs(x[-1]).max() < 50:
                break
        return np.array(x), r[: len(x)], np.array(u[1:])

    def penalty(self, u):
        """(11), by row. For asymmetric limits it is zero at u = 0, with the same curvature there."""
        low, high = np.transpose(self.limits)
        sigma, tilt = (high - low) / 2, -(high + low) / (high - low)
        up, down = np.maximum(1 + u / -low, 1e-300), np.maximum(1 - u / high, 1e-300)
        integral = (1 + tilt) * up * np.log(up) + (1 - tilt) * down * np.log(down)
        return (sigma**2 * (1 - tilt**2) * integral).sum(axis=1)

    def cost(self, x, r, u):
        """(10), over the run."""
        if not np.abs(x[-1]).max() < 50:
            return np.inf
        q = (1 + self.eta) * ((x - r) ** 2).sum(axis=1)
        discount = np.exp(-self.gamma * self.period * (np.arange(len(u)) + 0.5))
        return float(self.period * discount @ ((q[:-1] + q[1:]) / 2 + self.penalty(u)))

    def linearise(self):
        n, m, h = len(self.ranges), len(self.limits), 1e-6
        slopes = np.transpose([self.rates(row[:n], row[n:]) / h for row in h * np.eye(n + m)])
        return slopes[:, :n], slopes[:, n:]

    def riccati(self):
        """The optimal gain on [x; r] and its value, for the linearised plant with no limits."""
        A, B = self.linearise()
        n, m = B.shape
        A = scipy.linalg.block_diag(A, self.generator) - self.gamma / 2 * np.eye(2 * n)
        B, error = np.vstack([B, 0 * B]), np.hstack([np.eye(n), -np.eye(n)])
        P = scipy.linalg.solve_continuous_are(A, B, (1 + self.eta) * error.T @ error, np.eye(m))
        return -B.T @ P, P

    def clipped_lqr(self):
        gain, (low, high) = self.riccati()[0], np.transpose(self.limits)
        return lambda x, applied, r: np.minimum(np.maximum(gain @ np.concatenate([x, r]), low), high)


def random_steps(rng, samples, amplitude, inputs=1, hold=20):
    return rng.uniform(-amplitude, amplitude, (samples // hold + 1, inputs)).repeat(hold, axis=0)[:samples]


def sinusoids(rng, samples, amplitude, inputs=1, count=12, period=0.01):
    phases = period * np.arange(samples)[:, None, None] * np.exp(rng.uniform(-1.2, 3, (inputs, count)))
    return amplitude / np.sqrt(count) * np.sin(phases + rng.uniform(0, 7, (inputs, count))).sum(axis=2)


SPRING = Example(
    lambda x, u: np.array([x[1], u[0] - 5 * x[0] - 0.5 * x[1]]),
    generator=np.array([[0.0, 1], [-5, 0]]),
    limits=[(-5, 5)],
    ranges=[1, 1.5],
    eta=3,
    disturbance=lambda x: x[0] * np.sin(x[1]) ** 2 * np.cos(x[0] / 2),
)


def usual_rates(x, u):
    gain = 2 + np.cos(2 * x[0])
    return np.array([x[1] - x[0], -x[0] / 2 - x[1] * (1 - gain**2) / 2 + gain * u[0]])


def damping(x):
    """Holds the usual form, which is unstable, while it is recorded."""
    return -3 * x[1]


def printed_rates(x, u):
    """(63), whose input gain crosses zero."""
    gain = 2 + np.cos(2 * x[0]) ** 2
    return np.array([x[1] - x[0], -(x[0] + x[1]) / 2 + (x[1] * gain**2 / 2 + gain) * u[0]])


USUAL = Example(
    usual_rates,
    generator=np.array([[-1.0, 1], [-2, 1]]),
    limits=[(-5, 5)],
    ranges=[1, 1.2],
    eta=2,
    disturbance=lambda x: x[0] * np.sin(x[0]) ** 2 * np.cos(x[0] * x[1] / 2),
)
PRINTED = replace(USUAL, rates=printed_rates)
# Its optimal value is x1²/2 + x2².
BENCHMARK = replace(USUAL.nominal, generator=np.zeros((2, 2)), limits=[(-50, 50)], eta=0, gamma=1e-4)


def random_linear(rng, states, inputs, growth):
    """A plant whose fastest-growing mode has the rate `growth`, with a reference that oscillates."""
    A, B = rng.normal(size=(states, states)), rng.normal(size=(states, inputs))
    A -= (np.linalg.eigvals(A).real.max() - growth) * np.eye(states)
    turn = rng.normal(size=(states, states)) / 2
    return Example(lambda x, u: A @ x + B @ u, turn - turn.T, [(-1000, 1000)] * inputs, [1] * states, gamma=0.1)


def record_linear(example, rng, probing):
    """Under a feedback that is stabilising but far from optimal, if the plant needs one."""
    A, B = example.linearise()
    gain = np.zeros_like(B.T)
    if np.linalg.eigvals(A).real.max() > 0:
        gain = B.T @ scipy.linalg.solve_continuous_are(A, B, 20 * np.eye(len(A)), np.eye(B.shape[1]))
    return example.record(probing, rng.uniform(-0.3, 0.3, len(A)), lambda x: -gain @ x)
