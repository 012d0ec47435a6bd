"""The whole path over every protocol, and the commands that get a rig connected."""

import csv
import io
import os
import select
import subprocess
import time

import numpy as np
import pytest
from support.programs import eventually
from support.simulator import PROTOCOLS, Simulator, with_timeout

HEATER = """name = "heater"
period_s = 0.02

[[input]]
name = "Q1"
min = 0
max = 100
safe = 0
modbus = { address = 0, scale = 0.01 }

[[output]]
name = "T1"
min = 0
max = 120
modbus = { table = "input", address = 0, type = "float32" }

[task]
preview = 0
track = [{ output = "T1", min = 35, max = 65 }]

[simulation]
states.T1 = { initial = 20, rate = "(20 + 0.7*Q1 - T1) / 0.15" }
outputs.T1 = { noise = 0.05 }

[link]
host = "unset"
device = "unset"
timeout_s = 2
"""
LINKS = {name: f'protocol = "{name}"' for name in [*PROTOCOLS, "tclab"]}
LINKS["templates"] = """protocol = "serial-line"
read = [{ request = "T?", reply = "T={T1} C" }]
write = [{ request = "P {Q1}", reply = "OK" }]"""


def attach(lab, simulator, *options):
    gateway = lab.start("flyball-gateway", simulator.rig, *options)
    eventually(lambda: "heater" in lab.run("rig", "list").stdout)
    return gateway


def column(lab, run, name):
    return np.array([float(row[name]) for row in csv.DictReader(io.StringIO(lab.run("runs", "export", run).stdout))])


@pytest.mark.parametrize("link", LINKS)
def test_record_train_and_deploy(lab, link):
    simulator = Simulator(lab, HEATER + LINKS[link], "--lockstep")
    attach(lab, simulator, "--speed", 20)

    recording = lab.json("record", "heater", "--duration", "10s")["id"]
    policy = lab.json("train", recording, "--rig", simulator.rig)["id"]
    run = lab.json("deploy", policy, "--rig", "heater", "--setpoint", "T1=50", "--duration", "2s")["id"]

    assert np.isfinite(column(lab, recording, "T1")).sum() == 500
    assert column(lab, run, "T1")[-20:].mean() == pytest.approx(50, abs=0.3)
    assert simulator.status()["inputs"] == [0]


@pytest.mark.parametrize("link", ["modbus-rtu", "serial-line", "tclab"])
@pytest.mark.parametrize("mishap", ["killed", "replugged"])
def test_a_serial_rig_is_made_safe(lab, link, mishap):
    simulator = Simulator(lab, HEATER + LINKS[link] + ("\nwatchdog_s = 1000" if link == "serial-line" else ""))
    gateway = attach(lab, simulator)
    recording = lab.start("flyball", "record", "heater", "--duration", "1h", "--yes")
    eventually(lambda: simulator.status()["inputs"][0] > 0)

    gateway.kill() if mishap == "killed" else simulator.do("unplug 0.5")

    eventually(lambda: simulator.status()["inputs"] == [0])
    assert mishap == "killed" or recording.wait(60) == 3


def test_a_lingering_guardian_gives_the_port_to_the_next_gateway(lab):
    simulator = Simulator(lab, HEATER.replace("timeout_s = 2", "timeout_s = 0.3") + LINKS["tclab"])
    gateway = attach(lab, simulator)
    lab.start("flyball", "record", "heater", "--duration", "1h", "--yes")
    eventually(lambda: simulator.status()["inputs"][0] > 0)
    simulator.do("deaf 1000")
    gateway.kill()

    log = lab.start("flyball-gateway", simulator.rig, stderr=subprocess.PIPE).stderr

    assert any("Serving heater" in line for line in log)
    simulator.do("clear")
    eventually(lambda: simulator.status()["inputs"] == [0])


def test_gateway_and_guardian_leave_alone_a_terminal_that_is_not_its_rig(lab):
    simulator = Simulator(lab, HEATER.replace("timeout_s = 2", "timeout_s = 0.5") + LINKS["tclab"])
    recording = lab.start("flyball", "record", simulator.rig, "--duration", "1h", "--yes")
    eventually(lambda: simulator.status()["inputs"][0] > 0)
    simulator.process.kill()
    simulator.process.wait()
    time.sleep(0.2)  # The number is free once the gateway has let go of it.

    terminals = [os.openpty() for _ in range(32)]  # One of them gets the rig's number.
    assert recording.wait(60) == 3
    written, _, _ = select.select([outside for outside, _ in terminals], [], [], 3)

    for ends in terminals:
        for end in ends:
            os.close(end)
    assert written == []


@pytest.mark.parametrize("protocol", [*PROTOCOLS, "tclab"])
def test_a_new_rig_file_can_be_checked_simulated_and_probed(lab, protocol):
    lab.run("rig", "init", "new.toml", "--protocol", protocol)
    assert lab.json("rig", "check", "new.toml")["protocol"] == protocol
    simulator = Simulator(lab, with_timeout((lab.folder / "new.toml").read_text(), 5), "--lockstep")

    readings = lab.json("probe", simulator.rig)["outputs"]

    assert list(readings.values()) == pytest.approx(simulator.status()["outputs"], abs=1e-3)
    assert simulator.status()["writes"] == 0


def test_probe_shows_raw_values_frames_and_the_cycle(lab):
    text = HEATER.replace('type = "float32"', 'type = "int16", scale = 0.5').replace("period_s = 0.02", "period_s = 1")
    simulator = Simulator(lab, text + LINKS["modbus-rtu"] + "\nbaud = 2400")
    simulator.do("set T1 21.5")

    done = lab.run("probe", simulator.rig, "--trace")

    for shown in ("21.5", " 43", "01 04 00 00 00 01 31 CA", "01 04 02 00 2B"):
        assert shown in done.stdout + done.stderr
    assert lab.json("probe", simulator.rig)["cycle_s"] >= (8 + 7 + 11 + 8) * 10 / 2400


def test_a_probe_that_fails_still_shows_its_frames(lab):
    simulator = Simulator(lab, HEATER + LINKS["modbus-rtu"] + "\nconnect_timeout_s = 0.3")
    lab.write("other.toml", simulator.rig.read_text() + "\nunit = 7")

    assert "> 07 04 00 00 00 02" in lab.run("probe", "other.toml", "--trace", status=1).stderr


def test_init_overwrites_nothing_and_check_names_the_line(lab):
    lab.write("rig.toml", HEATER.replace("safe", "save"))

    assert "exists already" in lab.run("rig", "init", status=2).stderr
    assert "rig.toml:8: Unknown key `save`" in lab.run("rig", "check", "rig.toml", status=2).stderr
    assert "Did you mean `pendulum`?" in lab.run("rig", "init", "--example", "pendlum", status=2).stderr
