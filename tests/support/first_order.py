"""A small rig that trains in a moment, with a log of it, for tests of the commands themselves."""

import csv
import io
import random

RIG = """name = "lag"
period_s = 0.02

[link]
protocol = "modbus-tcp"
host = "127.0.0.1"
port = 5020
timeout_s = 1.0

[[input]]
name = "power"
unit = "W"
min = 0.0
max = 10.0
safe = 0.0
modbus = { table = "holding", address = 0, type = "int16", scale = 0.001 }

[[output]]
name = "heat"
unit = "K"
min = -1.0
max = 25.0
modbus = { table = "input", address = 0, type = "float32" }

[task]
preview = 2

[[task.track]]
output = "heat"
min = 2.0
max = 14.0

[simulation.states]
heat = { initial = 0.0, rate = "(2*power - heat) / 0.19" }

[simulation.outputs]
heat = { noise = 0.02 }
"""


def advance(heat, power):
    return 0.9 * heat + 0.2 * power


def log_text(rows=400, seed=0):
    noise, heat, lines = random.Random(seed), 0.0, ["time,heat,power"]
    for k in range(rows):
        if k % 15 == 0:
            power = noise.uniform(0, 9)
        lines.append(f"{k * 0.02:.2f},{heat + noise.gauss(0, 0.02):.4f},{power:.3f}")
        heat = advance(heat, power)
    return "\n".join(lines) + "\n"


def write_files(lab):
    lab.write("lag.toml", RIG)
    lab.write("log.csv", log_text())


def train(lab, *options):
    """Leaves lag.toml, log.csv and lag.policy in the lab's folder."""
    write_files(lab)
    return lab.json("train", "log.csv", "--rig", "lag.toml", "--out", "lag.policy", *options)


def columns(text):
    rows = list(csv.DictReader(io.StringIO(text)))
    return {name: [float(row[name] or "nan") for row in rows] for name in rows[0]}
