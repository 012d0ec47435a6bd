"""Safe values are owed to a device, and an actuator has one driver, whatever the rigs are called."""

import os
import signal
import subprocess
import time

import pytest
from support.programs import eventually
from support.simulator import Simulator, example, with_protocol, with_timeout
from support.tank_device import TankDevice, children

INPUT = """
[[input]]
name = "u{address}"
min = 0.0
max = 10.0
safe = 0.0
modbus = {{ table = "holding", address = {address}, type = "{kind}", scale = 0.001 }}
"""
RIG = """
name = "{name}"
period_s = 0.1

[link]
protocol = "modbus-tcp"
host = "{host}"
port = {port}
timeout_s = 0.5
{inputs}
[[output]]
name = "level"
min = -100
max = 100
modbus = {{ table = "input", address = 0, type = "float32" }}
"""


class Plc(TankDevice):
    """Any holding register is an actuator, and is safe at 0."""

    def __init__(self, lab):
        super().__init__()
        self.lab, self.reading, self.history = lab, 1.0, []

    def setValues(self, function, address, values):
        self.history += enumerate(values, address)
        super().setValues(function, address, values)

    def on(self):
        return {address for address, value in dict(self.history).items() if value != 0}

    def file(self, name, *addresses, host="127.0.0.1", kind="uint16", path=None):
        inputs = "".join(INPUT.format(address=address, kind=kind) for address in addresses)
        text = RIG.format(name=name, host=host, port=self.cable.address, inputs=inputs)
        return self.lab.write(path or f"{name}.toml", text)

    def drive(self, name, *addresses):
        """Returns the gateway of a new run that keeps these actuators on."""
        gateway = serve(self.lab, self.file(name, *addresses), name)
        ranges = [word for address in addresses for word in ("--range", f"u{address}=2:8")]
        self.lab.run("record", name, "--duration", "100s", "--detach", *ranges)
        eventually(lambda: self.on() >= set(addresses))
        return gateway


@pytest.fixture
def new_plc(lab):
    made = []
    yield lambda: made.append(Plc(lab)) or made[-1]
    for process in lab.processes:
        process.terminate()
        process.wait()
    for plc in made:
        plc.close()


@pytest.fixture
def plc(new_plc):
    return new_plc()


def serve(lab, file, name):
    gateway = lab.start("flyball-gateway", file, stderr=subprocess.DEVNULL)
    eventually(lambda: any(rig["name"] == name and rig["state"] != "OFFLINE" for rig in lab.json("rig", "list")))
    return gateway


def kill_with_guardian(gateway):
    (guardian,) = children(gateway.pid, "flyball-guard")
    os.kill(guardian, signal.SIGSTOP)
    gateway.kill()
    gateway.wait()
    os.kill(guardian, signal.SIGKILL)


def debts(lab):
    return list(lab.home.glob("gateways/*/owed-*"))


@pytest.mark.parametrize("given", ["its file", "its name", "a renamed file", "a file with one of its inputs"])
def test_stop_writes_what_a_dead_gateway_and_guardian_owed(lab, plc, given):
    kill_with_guardian(plc.drive("oven", 0, 5))
    assert plc.on() == {0, 5}
    word = {
        "its file": "oven.toml",
        "its name": "oven",
        "a renamed file": plc.file("kiln", 5, 0, host="localhost"),
        "a file with one of its inputs": plc.file("half", 5),
    }[given]
    assert "has them now" in lab.run("stop", word).stdout
    assert plc.on() == set()
    writes = len(plc.history)
    assert lab.json("stop", word)["made_safe"] == []
    assert len(plc.history) == writes


def test_stop_says_when_it_cannot_and_the_debt_stays(lab, plc):
    kill_with_guardian(plc.drive("oven", 0))
    plc.cable.cut()
    assert "by hand" in lab.run("stop", "oven.toml", status=1).stderr
    plc.cable.restore()
    assert lab.json("stop", "oven.toml")["made_safe"] == [f"127.0.0.1:{plc.cable.address}"]
    assert plc.on() == set()


def test_a_damaged_record_still_counts(lab, plc):
    kill_with_guardian(plc.drive("oven", 0))
    (record,) = debts(lab)
    record.write_bytes(b"")
    assert "rig file" in lab.run("stop", "oven", status=1).stderr
    lab.run("stop", "oven.toml")
    assert plc.on() == set()


def test_stop_leaves_alone_what_another_homes_gateway_drives(lab, plc):
    kill_with_guardian(plc.drive("oven", 0, 5))
    first_home, lab.env["FLYBALL_HOME"] = lab.env["FLYBALL_HOME"], str(lab.folder / "other")
    plc.history.clear()
    plc.drive("kiln", 0)
    lab.env["FLYBALL_HOME"], start = first_home, len(plc.history)
    assert "another gateway" in lab.run("stop", "oven.toml", status=3).stderr
    assert (5, 0) in plc.history and (0, 0) not in plc.history[start:]


def test_a_rehearsal_under_the_same_name_cancels_nothing(lab, plc, new_plc):
    kill_with_guardian(plc.drive("oven", 0))
    rehearsal = new_plc().file("oven", 0, path="rehearsal.toml")
    lab.run("record", rehearsal, "--duration", "0.3s")
    assert "flyball stop oven" in lab.run("stop", rehearsal).stderr
    assert plc.on() == {0}
    serve(lab, "oven.toml", "oven")
    assert plc.on() == set()


def test_a_guardian_keeps_trying_through_a_rehearsal(lab, plc, new_plc):
    gateway = plc.drive("oven", 0)
    plc.cable.cut()
    gateway.kill()
    lab.run("reset", "oven")
    lab.run("record", new_plc().file("oven", 0, path="rehearsal.toml"), "--duration", "0.3s")
    assert plc.on() == {0}
    plc.cable.restore()
    eventually(lambda: not plc.on() and not debts(lab))


def test_the_next_gateway_on_the_device_pays_all_whatever_its_name(lab, plc):
    kill_with_guardian(plc.drive("oven", 0, 5))
    serve(lab, plc.file("kiln", 7, 5, host="localhost"), "kiln")
    assert plc.on() == set() and debts(lab) == []


@pytest.mark.parametrize("protocol", ["modbus-rtu", "serial-line"])
@pytest.mark.parametrize("payer", ["stop", "gateway"])
def test_a_serial_device_is_known_by_its_port(lab, protocol, payer):
    text = with_timeout(with_protocol(example("heaters"), protocol), 0.5)
    simulator = Simulator(lab, text.replace("heartbeat =", "# "))
    safe = [0, 0]
    gateway = serve(lab, simulator.rig, "heaters")
    lab.run("record", "heaters", "--duration", "1000s", "--detach", "--range", "heater1=20:60")
    eventually(lambda: (now := simulator.status())["writes"] > 0 and now["inputs"] != safe)
    kill_with_guardian(gateway)
    writes = simulator.status()["writes"]

    (lab.folder / "alias").symlink_to(simulator.address)
    text = simulator.rig.read_text().replace(simulator.address, "alias").replace('"heaters"', '"renamed"')
    renamed = lab.write("renamed.toml", text)
    lab.run("stop", renamed) if payer == "stop" else serve(lab, renamed, "renamed")
    after = simulator.status()
    assert after["writes"] > writes and after["inputs"] == safe and debts(lab) == []


def test_rigs_that_share_any_actuator_cannot_both_drive_it(lab, plc):
    plc.drive("oven", 0, 5)
    start = len(plc.history)
    rivals = [
        plc.file("reordered", 5, 0),
        plc.file("second", 9, 5),
        plc.file("wide", 4, kind="uint32"),
        plc.file("named", 0, host="LOCALHOST"),
        plc.file("short", 0, host="127.1"),
        plc.file("mapped", 0, host="::ffff:127.0.0.1"),
    ]
    for rival in [lab.start("flyball-gateway", file, stderr=subprocess.PIPE) for file in rivals]:
        assert rival.wait(30) == 3
        assert "busy" in rival.stderr.read()

    plc.drive("neighbour", 1, 6)
    lab.run("stop", "neighbour.toml")
    time.sleep(0.3)
    assert plc.on() == {0, 5}
    assert not {(0, 0), (5, 0)} & set(plc.history[start:])


def test_a_rig_with_the_most_inputs_claims_them_all(lab, plc):
    serve(lab, plc.file("large", *range(0, 256, 2), kind="uint32", host="localhost"), "large")
    rivals = [plc.file(f"rival{address}", address) for address in (0, 99, 255)]
    assert [rival.wait(30) for rival in [lab.start("flyball-gateway", file) for file in rivals]] == [3, 3, 3]
