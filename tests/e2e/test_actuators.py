"""Runs on devices whose actuators do not simply obey."""

import csv
import math
import os
import subprocess
import threading

import pytest
from support.modbus_bus import PROTOCOLS, SILENT, Bus
from support.programs import eventually
from support.simulator import Simulator, example, with_timeout

# Its PID holds the heater at 40 %.
OVEN = """name = "oven"
period_s = {period_s}
output = [{{ name = "temp", min = 0, max = 90, modbus = {{ table = "input", address = 0 }} }}]
task.track = [{{ output = "temp", min = 30, max = 60 }}]
fallback = [{{ input = "heater", output = "temp", kp = 1, bias = 40 }}]

[[input]]
name = "heater"
min = 0
max = 100
safe = 0
modbus = {{ address = 0 }}
{more}
[link]
unit = 2
timeout_s = {timeout_s}
{link}"""


def valves(count, unit):
    table = '[[input]]\nname = "valve{0}"\nmin = 0\nmax = 1\nsafe = 0\nmodbus = {{ unit = {1}, address = {2} }}\n'
    return "".join(table.format(i, unit, 10 * (i + 1)) for i in range(count))


def oven(lab, protocol="modbus-tcp", more="", period_s=0.1, timeout_s=1):
    bus = Bus(protocol)
    bus.inputs[2, 0] = 50
    lab.write("oven.toml", OVEN.format(period_s=period_s, timeout_s=timeout_s, more=more, link=bus.link))
    return bus


def deploy(lab, duration):
    arguments = ["deploy", "rig-pid", "--rig", "oven.toml", "--setpoint", "50", "--duration", duration]
    return lab.start("flyball", *arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def ended_run(lab):
    return eventually(lambda: (run := lab.json("runs", "show", "latest"))["state"] != "RUNNING" and run)


def recorded(lab):
    return [float(row["heater"]) for row in csv.DictReader(lab.run("runs", "export", "latest").stdout.splitlines())]


def test_a_device_that_goes_to_manual_trips_the_run_and_is_recorded_as_it_was(lab):
    bus = oven(lab, timeout_s=0.3)
    command = deploy(lab, "60s")
    eventually(lambda: len(bus.writes(2)) > 3)

    bus.store = lambda words: bus.holding.update({(2, 0): 60})

    assert command.wait(30) == 3
    message = command.stderr.read()
    assert "heater reads back 60, not the 40" in message and "by hand" in message
    assert ended_run(lab)["fault"]["code"] == "input_ignored"
    heater = recorded(lab)
    assert heater[0] == 40 and set(heater[heater.index(60) :]) == {60}
    lab.run("stop", "oven.toml", status=1)
    bus.store = bus.holding.update
    eventually(lambda: bus.holding[2, 0] == 0)


def test_a_slow_valve_is_recorded_on_its_way_and_waited_for_at_the_end(lab):
    bus = oven(lab, more='readback = { table = "input", address = 6, scale = 0.1 }', timeout_s=0.3)
    done = threading.Event()

    def travel():  # At 15 % a second, and reading 1 % high.
        position = 0.0
        while not done.wait(0.05):
            gap = bus.holding.get((2, 0), 0) - position
            position += math.copysign(min(abs(gap), 0.75), gap)
            bus.inputs[2, 6] = round(10 * (position + 1))

    threading.Thread(target=travel, daemon=True).start()
    command = deploy(lab, "60s")
    eventually(lambda: bus.inputs.get((2, 6)) == 410)
    writes = len(bus.writes(2))
    eventually(lambda: len(bus.writes(2)) > writes + 3)

    lab.run("stop", "oven.toml")

    assert bus.inputs[2, 6] <= 50
    done.set()
    command.wait(30)
    assert ended_run(lab)["state"] == "STOPPED"
    heater = recorded(lab)
    assert heater[0] < 30 and max(heater) == 41


@pytest.mark.parametrize("trouble", [2, SILENT])
def test_a_device_that_cannot_be_read_back_runs_and_probe_says_so(lab, trouble):
    bus = oven(lab, "modbus-rtu", timeout_s=0.3)
    assert "read back" not in lab.run("probe", "oven.toml").stderr
    bus.trouble = lambda unit, function, addresses: trouble if function == 3 else None

    assert "heater cannot be read back" in lab.run("probe", "oven.toml").stderr
    assert bus.writes(2) == []
    assert deploy(lab, "0.5s").wait(30) == 0
    assert set(recorded(lab)) == {40} and bus.holding[2, 0] == 0


def test_a_named_readback_that_the_device_lacks_moves_nothing(lab):
    bus = oven(lab, more='readback = { table = "input", address = 6 }')
    bus.trouble = lambda unit, function, addresses: 2 if 6 in addresses else None

    command = deploy(lab, "1s")

    assert command.wait(30) == 3 and "input address 6" in command.stderr.read() and bus.writes(2) == []


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_dead_unit_trips_the_run_and_the_live_one_is_made_safe(lab, protocol):
    bus = oven(lab, protocol, valves(5, unit=1), period_s=0.3, timeout_s=0.3)
    command = deploy(lab, "60s")
    eventually(lambda: bus.holding.get((2, 0)) == 40)

    bus.kill(1)

    assert command.wait(30) == 3 and bus.holding[2, 0] == 0
    message = command.stderr.read()
    assert "unit 1)" in message and "unit 2)" not in message
    bus.kill(None)


def test_the_cycle_counts_every_request(lab):
    bus = oven(lab, more=valves(5, unit=2), period_s=0.15)
    bus.latency_s = 0.03

    assert lab.json("probe", "oven.toml")["cycle_s"] >= (1 + 6 + 6) * bus.latency_s
    command = deploy(lab, "1s")
    assert command.wait(60) == 3 and "Nothing was moved" in command.stderr.read() and bus.writes(2) == []


def test_a_tclabs_run_has_its_power_limits_and_trips_when_another_program_writes(lab):
    text = with_timeout(example("tclab"), 1).replace("period_s = 1.0", "period_s = 0.1")
    simulator = Simulator(lab, text.replace("[link]\n", "[link]\nP2 = 150\n"))
    command = lab.start("flyball", "record", simulator.rig, "--duration", "1h", "--yes", stderr=subprocess.PIPE)
    eventually(lambda: simulator.status()["writes"] > 4)

    with open(os.open(simulator.address, os.O_WRONLY | os.O_NOCTTY), "w") as port:
        print("Q1 100", file=port)

    assert command.wait(30) == 3 and "Another program has opened" in command.stderr.read()
    assert simulator.status()["inputs"] == [0, 0]
    assert "P1 = 200 and P2 = 150" in ended_run(lab)["events"][0]["text"]
