"""flyball-sim: its physics against closed forms and NumPy, its Modbus against mbpoll, and its faults."""

import importlib
import math
import re
import subprocess
import time

import numpy as np
import pytest
from support.links import TIMEOUT, Link, at, rig_text
from support.programs import BIN, ROOT, eventually
from support.simulator import PROTOCOLS, Simulator, example, with_timeout

LINKS = {name: f'protocol = "{name}"' for name in [*PROTOCOLS, "tclab"]}
LINKS["templates"] = """protocol = "serial-line"
read = [{ request = "T?", reply = "T={T1} C" }]
write = [{ request = "P {Q1}", reply = "OK" }]"""
LINKS["unasked"] = 'protocol = "serial-line"\nread = [{ reply = "{T1}" }]\nwrite = [{ request = "P {Q1}" }]'
ASKED = [name for name in LINKS if name != "unasked"]


def rig(simulation='states.T1 = { initial = 20, rate = "0" }', link="modbus-tcp", options="", period=0.5):
    table = f'host = "unset"\ndevice = "unset"\n{options}\n{LINKS[link]}\n[simulation]\n{simulation}'
    return rig_text(
        table, {"Q1": at("holding", 0, ", scale = 0.01")}, {"T1": at("input", 0, ', type = "float32"')}, period
    )


def start(lab, text, *options):
    simulator = Simulator(lab, text, *options)
    return simulator, Link(lab, simulator.rig).connect()


def trajectory(link, commands):
    return np.array([(link.write(*np.atleast_1d(command)), link.read())[1] for command in commands])


@pytest.mark.parametrize("link", ASKED)
def test_a_delayed_lag_with_a_load_follows_its_closed_form(lab, link):
    simulation = """terms.tau = 2
        states.T1 = { rate = "(Q1 - T1) / tau" }
        inputs.Q1 = { delay_s = 0.7, load = 5 }"""
    _, gateway = start(lab, rig(simulation, link), "--lockstep")

    measured = trajectory(gateway, [40] * 8)[:, 0]

    t = 0.5 * np.arange(1, 9)
    assert measured == pytest.approx(5 * -np.expm1(-t / 2) + 40 * -np.expm1(-np.maximum(t - 0.7, 0) / 2), abs=1e-3)


def test_noise_is_seeded_and_has_its_size_and_resolution(lab):
    text = rig('outputs.T1 = { value = "20", noise = 1, resolution = 0.25 }')
    first, again, other = (
        trajectory(start(lab, text, "--lockstep", "--seed", seed)[1], [0] * 200) for seed in (1, 1, 2)
    )

    assert (first == again).all() and (first != other).any()
    assert (first % 0.25 == 0).all() and first.std() == pytest.approx(1, rel=0.2)


def test_the_clock_runs_at_the_given_speed(lab):
    simulator = Simulator(lab, rig(), "--speed", 50)
    stamps = []
    for _ in range(2):
        stamps.append((time.monotonic(), simulator.status()["time"], time.monotonic()))
        time.sleep(0.1)
    (a0, first, a1), (b0, second, b1) = stamps

    assert b0 - a1 <= (second - first) / 50 <= b1 - a0


def test_a_held_rig_moves_only_while_it_is_driven(lab):
    simulator, link = start(lab, rig('held = true\nstates.T1 = { rate = "1" }', period=0.05))
    assert link.read() == [0]

    eventually(lambda: link.write(0) and link.read()[0] > 0)
    eventually(lambda: simulator.status()["outputs"] == [0])


@pytest.mark.parametrize("number", range(8))
def test_the_examples_move_as_the_scorecards_rigs_do(lab, monkeypatch, number):
    monkeypatch.syspath_prepend(ROOT / "tests" / "scorecard")
    model = importlib.import_module("rigs").RIGS[number]
    plant = importlib.import_module("rig").Plant(model, rng=None)
    exact = re.sub(r"(noise|resolution) = [\d.]+", r"\1 = 0", example(model.name))
    _, link = start(lab, with_timeout(exact, 5), "--lockstep")

    for share in np.random.default_rng(number).uniform(0.3, 0.7, (20, len(model.inputs))):
        low, high = model.limits
        plant.apply(np.array(link.write(*low + share * (high - low))))
        assert link.read() == pytest.approx(plant.truth(), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("link", ["modbus-tcp", "modbus-rtu"])
def test_mbpoll_reads_and_writes_it(lab, link):
    simulator = Simulator(lab, rig('outputs.T1.value = "123456 + Q1"', link), "--lockstep")
    host, _, port = simulator.address.partition(":")
    connection = ["-p", port, host] if port else ["-m", "rtu", "-b", "115200", "-P", "none", host]

    def mbpoll(options, *values):
        command = ["mbpoll", "-1", "-o", "10", *options.split(), *connection, *values]
        done = subprocess.run(command, text=True, capture_output=True)
        return done.stdout + done.stderr

    assert "Written 1 references" in mbpoll("-t 4 -r 1", "4200")
    assert simulator.status()["inputs"] == [42]
    assert re.search(r"\[1\]:\s+123498\n", mbpoll("-t 3:float -B -r 1"))
    assert re.search(r"\[1\]:\s+4200\n", mbpoll("-t 4 -r 1"))
    assert "Illegal data address" in mbpoll("-t 3 -r 1 -c 3")


@pytest.mark.parametrize("link", ["modbus-rtu", "serial-line"])
def test_serial_bytes_take_their_time_on_the_wire(lab, link):
    _, gateway = start(lab, rig(link=link, options="baud = 2400"))
    started = time.monotonic()

    gateway.read()

    assert time.monotonic() - started >= 17 * 10 / 2400  # The shortest request and reply.


@pytest.mark.parametrize("link", [name for name in LINKS if name != "tclab"])
def test_the_watchdog_applies_the_safe_value(lab, link):
    options = {"serial-line": "watchdog_s = 0.2", "modbus-rtu": 'heartbeat = { table = "coil", address = 0 }'}
    text = rig('watchdog_s = 0.2\noutputs.T1.value = "20"', link, options.get(link, ""), period=0.1)
    simulator, gateway = start(lab, text, "--log", "log")

    gateway.write(40)

    eventually(lambda: (status := simulator.status())["writes"] and status["inputs"] == [0])
    assert re.findall(r'"inputs": \[(\d+)', (lab.folder / "log").read_text()) == ["40", "0"]
    assert gateway.read() == [20]


@pytest.mark.parametrize("link", ASKED)
def test_the_link_recovers_from_each_fault(lab, link):
    simulator, gateway = start(lab, rig(link=link))

    for fault in [f"late {1.3 * TIMEOUT}", f"split {1.3 * TIMEOUT}", "drop", "corrupt", "set T1 nan"]:
        simulator.do(fault)
        assert gateway.call("read").values == [None], fault
        simulator.do("clear")
        gateway.call("write", 1)
        assert gateway.read() == [20], fault


@pytest.mark.parametrize("link", LINKS)
def test_after_replugging_the_safe_value_is_the_first_write(lab, link):
    simulator, gateway = start(lab, rig(link=link, period=0.2), "--log", "log")
    gateway.write(40)
    eventually(lambda: simulator.status()["writes"])

    simulator.do("unplug 1000")
    eventually(lambda: gateway.call("read").outcome == "disconnected")
    assert gateway.call("read").values == [None]
    simulator.do("unplug 0.3")
    assert gateway.call("safe", 30).outcome == "ok"

    eventually(lambda: simulator.status()["inputs"] == [0])
    assert re.findall(r'"inputs": \[(\d+)', (lab.folder / "log").read_text())[:2] == ["40", "0"]


def test_a_scheduled_fault_counts_from_the_first_write(lab):
    _, gateway = start(lab, rig(), "--fault", f"0: set T1 {math.pi}")
    assert gateway.read() == [20]

    gateway.write(1)

    assert gateway.read() == [pytest.approx(math.pi)]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (rig(link="tclab").replace('device = "unset"', 'device = "rig.toml"'), [], "cannot take the place of"),
        (rig(), [], "listens only on 127.0.0.1"),
        (rig(), ["--listen-any", "--fault", "1: explode"], "Cannot read the fault"),
        (rig(), ["--listen-any", "--write-rig", "rig.toml"], "would be overwritten"),
        (rig().partition("[simulation]")[0], [], "no [simulation] table"),
    ],
    ids=["taken path", "other host", "fault", "overwrite", "no equations"],
)
def test_bad_usage_is_explained(lab, text, options, message):
    command = [BIN / "flyball-sim", lab.write("rig.toml", text), *options]

    done = subprocess.run(command, cwd=lab.folder, text=True, capture_output=True, timeout=60)

    assert done.returncode == 2 and message in done.stderr
