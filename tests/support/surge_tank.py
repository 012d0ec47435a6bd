"""The surge tank of Perrusquía and Yu, equation (33), as a user would simulate and log it."""

import math
from collections import deque

import numpy as np

HEADER = ["time", "level", "inflow"]


def rig_text(period=0.01, preview=1):
    return f"""
name = "surge-tank"
period_s = {period}

[[input]]
name = "inflow"
unit = "m3/s"
min = 0.0
max = 15.0

[[output]]
name = "level"
unit = "m"
min = -0.1
max = 8.0

[task]
preview = {preview}

[[task.track]]
output = "level"
min = 0.2
max = 3.5
"""


def paper_reference(t):
    return 1.8 + np.sin(0.5 * t) + 0.15 * np.cos(0.3 * t) + 0.5 * np.sin(0.75 * t)


class Tank:
    def __init__(self, period=0.01, noise=0.0, delay=0, level=1.95, seed=0):
        self.period, self.noise, self.level = period, noise, level
        self.outlet = 1.0
        self.inflow = math.sqrt(19.62 * level)
        self.sent = deque([self.inflow] * delay)
        self.random = np.random.default_rng(seed)

    def measure(self):
        return self.level + self.noise * self.random.normal()

    def apply(self, inflow):
        self.inflow = inflow
        self.sent.append(inflow)
        flow = self.sent.popleft() - self.outlet * math.sqrt(19.62 * self.level)
        self.level = max(0.0, self.level + self.period * flow / math.sqrt(self.level + 3))

    def record(self, seconds=60):
        """Rows under HEADER: random steps, with a faster dither."""
        rows = []
        for k in range(round(seconds / self.period)):
            if k % round(2.5 / self.period) == 0:
                step = self.random.uniform(2, 9)
            if k % round(0.1 / self.period) == 0:
                dither = self.random.uniform(-2, 2)
            rows.append([k * self.period, self.measure(), step + dither])
            self.apply(step + dither)
        return np.array(rows)
