"""Relays, spare inputs, disturbances, slow sensors and angles, from recording to deployment on flyball-sim."""

import csv
import io

import numpy as np
from support.programs import eventually
from support.simulator import Simulator, example, with_timeout

TURNTABLE = """
name = "turntable"
period_s = 1.0
input = [{ name = "drive", min = -1, max = 1, safe = 0, modbus = { table = "holding", address = 0, type = "float32" } }]
task.track = [{ output = "heading", min = -60, max = 60 }]
simulation.states.speed = { rate = "(10*drive - speed) / 5" }
simulation.states.heading = { initial = 350, rate = "speed" }
simulation.outputs.heading = { noise = 0.1 }

[link]
protocol = "modbus-tcp"
host = "unset"
timeout_s = 5

[[output]]
name = "heading"
min = 0
max = 360
wraps = 360
modbus = { table = "input", address = 0, type = "float32" }
"""


def serve(lab, text):
    simulator = Simulator(lab, text, "--lockstep")
    rig = lab.json("rig", "check", simulator.rig)
    lab.start("flyball-gateway", simulator.rig, "--speed", 200 * rig["period_s"])
    eventually(lambda: lab.json("rig", "list"))
    return simulator, rig


def columns(lab, run):
    rows = list(csv.DictReader(io.StringIO(lab.run("runs", "export", run).stdout)))
    return {name: np.array([float(row[name] or "nan") for row in rows]) for name in rows[0]}


def record_train_and_deploy(lab, text, setpoint):
    """Returns the deployment's columns."""
    _, rig = serve(lab, text)
    recording = lab.json("record", rig["name"], "--duration", f"{1500 * rig['period_s']}s")["id"]
    lab.run("train", recording, "--out", "policy")
    duration = f"{500 * rig['period_s']}s"
    run = lab.json("deploy", "policy", "--rig", rig["name"], "--setpoint", setpoint, "--duration", duration)
    return columns(lab, run["id"])


def rms(errors):
    return np.sqrt(np.mean(np.square(errors[-200:])))


def test_a_relay_holds_an_oven(lab):
    run = record_train_and_deploy(lab, with_timeout(example("relay-oven"), 5), "air=70")
    assert rms(run["air"] - 70) < 0.6
    assert set(run["heater"]) == {0, 1}
    assert np.diff(np.flatnonzero(np.diff(run["heater"]))).min() >= 5
    assert "levels 0/1, min_hold_s" in lab.run("policy", "show", "policy").stdout


def test_a_heater_does_not_fight_a_cooler_while_the_feed_wanders(lab):
    run = record_train_and_deploy(lab, with_timeout(example("jacketed-tank"), 5), "tank=42")
    assert rms(run["tank"] - 42) < 0.3 < np.std(run["feed"])
    assert np.minimum(run["heater"], run["cooler"])[-200:].mean() < 3


def test_a_slow_analyser_is_held_at_its_setpoint(lab):
    run = record_train_and_deploy(lab, with_timeout(example("analyser"), 5), "strength=11")
    assert rms(run["strength"] - 11) < 0.15
    assert set(np.diff(np.flatnonzero(np.diff(run["strength"])))) == {12}


def test_a_heading_is_held_across_its_seam(lab):
    run = record_train_and_deploy(lab, TURNTABLE, "heading=359.9")
    assert np.ptp(run["heading"][-200:]) > 359
    assert rms((run["heading"] - 359.9 + 180) % 360 - 180) < 0.5
    refused = lab.run(
        "deploy", "policy", "--rig", "turntable", "--setpoint", "heading=180", "--duration", "9s", status=3
    )
    assert "outside the trained range" in refused.stderr


def test_a_slow_sensor_may_have_no_value_when_it_is_probed(lab):
    simulator = Simulator(lab, with_timeout(example("analyser"), 5))
    assert "every_s 60" in lab.run("rig", "check", simulator.rig).stdout
    simulator.do("set strength nan")
    assert "no valid reading" not in lab.run("probe", simulator.rig).stderr
