"""Overshoot and settling time of real deployments whose policy moves early."""

import numpy as np
import pytest
from support import first_order
from support.first_order import columns
from support.programs import eventually
from support.simulator import Simulator

PREVIEW = 30
RIG = first_order.RIG.replace("preview = 2", f"preview = {PREVIEW}").replace("noise = 0.02", "noise = 0.0")


@pytest.fixture
def deploy(lab):
    lab.write("lag.toml", RIG)
    lab.write("log.csv", first_order.log_text())
    lab.run("train", "log.csv", "--rig", "lag.toml", "--name", "ahead", "--set", "move_weight=3")
    device = Simulator(lab, RIG, "--lockstep", "--speed", 1000)
    lab.start("flyball-gateway", device.rig, "--speed", 10)
    eventually(lambda: lab.json("rig", "list"))

    def run(steps, duration):
        done = lab.json("deploy", "ahead", "--rig", "lag", "--steps", steps, "--duration", duration)
        return {each["name"]: each["value"] for each in done["metrics"]}, done["id"]

    return run


def test_the_figures_are_those_of_each_step_alone(lab, deploy):
    metrics, run = deploy("0:4,3:6,6:13,9:7", 12)
    log = {name: np.array(values) for name, values in columns(lab.run("runs", "export", run).stdout).items()}
    time, heat = log["time"], log["heat"]
    assert heat[time < 6][-1] > 7.5, "the policy should be well on its way when the step comes"
    overshoots, settlings = [], []
    for start, before, after in [(0, heat[0], 4), (3, 4, 6), (6, 6, 13), (9, 13, 7)]:
        inside = (time > start - 0.01) & (time < start + 2)
        share = (heat[inside] - before) / (after - before)
        overshoots.append(100 * max(0, share.max() - 1))
        outside = np.abs(share - 1) > max(0.05, 0.12 / abs(after - before))
        settlings.append(time[inside][np.flatnonzero(outside)[-1] + 1] - start)
    assert metrics["overshoot"] == pytest.approx(max(overshoots), abs=0.05)
    assert metrics["settling_time"] == pytest.approx(max(settlings), abs=0.021)
    assert metrics["overshoot"] < 10


def test_a_step_that_the_run_never_reaches_spoils_nothing(deploy):
    metrics, _ = deploy("0:4,3:6,6:13", 6)
    assert metrics["overshoot"] < 10 and metrics["settling_time"] < 1
