"""A rig of any width, and logs of it of any length."""

import numpy as np
from scipy.signal import lfilter

PERIOD, PREVIEW, NOISE = 0.01, 10, 0.05
HOLD = 25  # Samples between the steps of a log's inputs.

SIGNALS = """
[[input]]
name = "Q{i}"
min = 0
max = 100
safe = 0
modbus = {{ address = {holding}, scale = 0.01 }}

[[output]]
name = "T{i}"
min = 0
max = 120
modbus = {{ table = "input", address = {input}, type = "float32" }}

[[task.track]]
output = "T{i}"
min = 35
max = 60

[simulation.states.x{i}]
rate = "(0.008*Q{i} + 0.002*Q{neighbour} - x{i}) / {lag}"

[simulation.outputs.T{i}]
value = "20 + 40*x{i} + 30*x{i}^2"
noise = {noise}
"""


class Heaters:
    """A ring of heaters. Each also warms the next, and is read by a curved, noisy sensor."""

    def __init__(self, width):
        self.width = width
        self.lags = np.linspace(8, 16, width) * PERIOD
        self.poles = np.exp(-PERIOD / self.lags)
        self.names = [f"{letter}{i + 1}" for letter in "TQ" for i in range(width)]
        self.random = np.random.default_rng(0)

    def rig_file(self, link='protocol = "modbus-tcp"', period=PERIOD):
        text = f'name = "heaters"\nperiod_s = {period}\n[task]\npreview = {PREVIEW}\n'
        for i, lag in enumerate(self.lags):
            neighbour = (i - 1) % self.width + 1
            text += SIGNALS.format(i=i + 1, holding=i, input=2 * i, neighbour=neighbour, lag=lag, noise=NOISE)
        return f'{text}\n[link]\nhost = "127.0.0.1"\ndevice = "unset"\ntimeout_s = 1\n{link}\n'

    def drive(self, inputs):
        return (1 - self.poles) * (0.008 * inputs + 0.002 * np.roll(inputs, 1, axis=-1))

    def sense(self, states):
        return 20 + 40 * states + 30 * states**2 + self.random.normal(0, NOISE, states.shape)

    def steps(self, samples, low, high, hold):
        return self.random.uniform(low, high, (samples // hold + 1, self.width)).repeat(hold, axis=0)[:samples]

    def log(self, samples):
        """Columns by name, with the time first."""
        inputs = self.steps(samples, 10, 90, HOLD) + self.steps(samples, -10, 10, 3)
        states = [lfilter([0, 1], [1, -a], u) for a, u in zip(self.poles, self.drive(inputs).T, strict=True)]
        columns = np.vstack([self.sense(np.array(states)), inputs.T]).round(6)
        return {"time": PERIOD * np.arange(samples), **dict(zip(self.names, columns, strict=True))}

    def write_files(self, lab, samples):
        """Leaves heaters.toml and log.csv in the lab's folder, and returns the log."""
        log = self.log(samples)
        lab.write("heaters.toml", self.rig_file())
        formats = ["%.2f"] + ["%.6f"] * len(self.names)
        np.savetxt(
            lab.folder / "log.csv", np.transpose([*log.values()]), formats, ",", header=",".join(log), comments=""
        )
        return log

    def store(self, lab, samples):
        """Also imports the log, as dataset-1."""
        log = self.write_files(lab, samples)
        lab.run("import", "log.csv", "--rig", "heaters.toml")
        return log

    def closed_loop(self, controller, samples):
        """The lines that `policy step` gets while it follows announced steps."""
        references = self.steps(samples + PREVIEW, 40, 55, 4 * HOLD)
        states, applied, lines = np.full(self.width, 0.5), np.full(self.width, 50.0), []
        for k in range(samples):
            measured, ahead = self.sense(states), references[k : k + PREVIEW + 1]
            lines.append(np.r_[measured, applied, ahead.ravel()])
            applied = controller(measured, ahead, applied)
            states = self.poles * states + self.drive(applied)
        return np.array(lines)
