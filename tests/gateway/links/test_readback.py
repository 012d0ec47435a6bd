"""What the actuators really have, over each protocol."""

import os
import termios
import threading
import time

import pytest
from support.links import TIMEOUT, Link, ScriptedDevice, at, rig_text, sealed
from support.modbus_bus import PROTOCOLS, SILENT, Bus
from support.programs import eventually

SENSOR = {"y": at("input", 0)}
QUICK = "\nreadback = { lag_s = 0.1 }"


def connect(lab, bus, heater=None):
    return Link(lab, rig_text(bus.link, {"heater": heater or at("holding", 0) + QUICK}, SENSOR)).connect()


def verdict(link):
    return eventually(lambda: (answer := link.call("readback")).outcome != "lagging" and answer)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_device_that_acknowledges_writes_and_ignores_them_is_found_out_and_not_called_safe(lab, protocol):
    bus = Bus(protocol)
    link = connect(lab, bus)
    link.write(60)
    assert link.expect("ok", "readback").values == [60]
    bus.store = lambda words: None

    link.write(20)

    assert link.expect("lagging", "readback").values == [60]
    assert verdict(link).outcome == "ignored" and link.write(21) == [60]
    answer = link.call("safe", 0.5)
    assert answer.outcome == "UNAVAILABLE" and "heater reads back 60, not the 0 that was sent" in answer.message


def test_a_device_that_overrides_a_write_at_its_next_scan_is_not_called_safe(lab):
    bus = Bus()
    link = connect(lab, bus)

    def scan(unit, function, addresses):
        if function == 3 and time.monotonic() > bus.writes(1)[-1][0] + 0.02:
            bus.holding[1, 0] = 60

    bus.trouble = scan

    assert link.call("safe", 0.5).outcome == "UNAVAILABLE"


def test_a_device_that_copies_a_write_at_its_next_scan_is_safe_once_it_has(lab):
    bus = Bus()
    link = connect(lab, bus, at("holding", 0))
    link.write(60)
    bus.store = lambda words: threading.Timer(0.3, bus.holding.update, [words]).start()

    link.expect("ok", "safe", 20)

    assert bus.holding == {(1, 0): 0}


def test_floats_coils_and_a_named_readback_that_is_a_little_off_agree(lab):
    bus = Bus()
    inputs = {
        "float": at("holding", 0, ', type = "float32"'),
        "coil": "min = 0\nmax = 1\n" + at("coil", 5),
        "valve": at("holding", 7, ", unit = 2") + '\nreadback = { table = "input", address = 6, scale = 0.1 }',
    }
    link = Link(lab, rig_text(bus.link, inputs, SENSOR)).connect()
    bus.inputs[2, 6] = 421

    link.write(33.3, 1, 40)

    assert link.expect("ok", "readback").values == [pytest.approx(33.3), 1, 42.1]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("trouble", [1, 2, SILENT, 0xFFFF])
def test_a_write_only_register_is_given_up_and_made_safe(lab, protocol, trouble):
    bus = Bus(protocol)
    if trouble == 0xFFFF:
        bus.holding[1, 0], bus.store = trouble, lambda words: None
    else:
        bus.trouble = lambda unit, function, addresses: trouble if function == 3 else None
    link = connect(lab, bus)

    link.expect("ok", "safe", 20)
    bus.log.clear()

    assert link.expect("ok", "readback").values == [None] and bus.log == []
    assert link.read() == [0] and link.write(5) == [5]


@pytest.mark.parametrize("named", [False, True])
def test_a_readback_that_is_named_or_has_worked_is_never_given_up(lab, named):
    bus = Bus()
    link = connect(lab, bus, at("holding", 0) + '\nreadback = { table = "holding", address = 1 }' * named)
    if not named:
        link.expect("ok", "readback")
    bus.trouble = lambda unit, function, addresses: 2 if function == 3 else None

    answer = link.call("safe", TIMEOUT)

    assert answer.outcome == "UNAVAILABLE" and "refused a read of holding" in answer.message


def test_none_turns_the_readback_off(lab):
    bus = Bus()
    bus.holding[1, 0], bus.store = 60, lambda words: None

    connect(lab, bus, at("holding", 0) + '\nreadback = "none"').expect("ok", "safe", 20)


def test_a_template_reads_an_input_back(lab):
    board = ScriptedDevice("serial-line", lambda request: {b"M": b"20\n", b"H?": b"H=12.5\n"}.get(request, b"OK\n"))
    protocol = 'read = [{ request = "M", reply = "{y}" }]\nwrite = [{ request = "H {u}", reply = "OK" }]'
    heater = 'serial = { scale = 2 }\nreadback = { request = "H?", reply = "H={u}", lag_s = 0.1 }'
    link = Link(lab, rig_text(board.link + protocol, {"u": heater}, {"y": ""})).connect()

    link.write(25)
    assert link.expect("ok", "readback").values == [25]
    link.write(80)
    assert verdict(link).outcome == "ignored"


def test_our_firmware_is_held_to_the_values_that_it_says_are_in_force(lab):
    def respond(request):
        number, command, *_ = request.decode()[:-5].split()
        return sealed(f"{number} " + {"I": "i 1 1 1 board", "S": "s", "W": "w 60"}[command])

    board = ScriptedDevice("serial-line", respond)
    link = Link(lab, rig_text(board.link, {"u": QUICK}, {"y": ""})).connect()

    assert "u reads back 60" in link.call("safe", 0.5).message


class Tclab(ScriptedDevice):
    """It understands only requests at its own baud rate, and echoes those that it does not know."""

    def __init__(self, baud=termios.B115200, lacks=()):
        super().__init__("tclab", self.answer)
        self.baud, self.lacks, self.values = baud, lacks, {"P1": 255, "P2": 255, "Q1": 0, "Q2": 0, "T1": 21.5}

    def answer(self, request):
        command, *value = request.decode().split()
        if termios.tcgetattr(self.terminal)[5] != self.baud:
            return b"\xf8\x80"
        if command == "VER" or command[0] in self.lacks:
            return b"TCLab Firmware\r\n" if command == "VER" else f"{command}\r\n".encode()
        self.values |= {command: float(*value)} if value else {}
        return f"{self.values[command.replace('R', 'Q')]}\r\n".encode()

    def connect(self, lab, options=""):
        return Link(lab, rig_text(self.link + options, {"Q1": "", "Q2": ""}, {"T1": ""})).connect()


def test_a_tclab_gets_its_power_limits_before_its_heaters_and_is_read_back(lab):
    board = Tclab()
    link = board.connect(lab, "P2 = 150")
    assert link.read() == [21.5] and board.values["P1"] == 255

    link.write(10, 20), link.write(11, 21)
    board.values["Q2"] = 100

    assert board.requests[-6:-2] == [b"P1 200", b"P2 150", b"Q1 10.00", b"Q2 20.00"]
    assert link.expect("lagging", "readback").values == [11, 100]


def test_the_first_tclab_firmware_runs_at_9600_baud_without_limits_or_readbacks(lab):
    board = Tclab(termios.B9600, lacks="PR")
    link = board.connect(lab)

    eventually(lambda: link.call("readback").outcome == "ok")

    assert link.write(10, 20) == [10, 20] and link.read() == [21.5]
    assert not any(request.startswith(b"P") for request in board.requests)


def test_another_program_on_the_port_spoils_the_readings_but_not_the_safe_values(lab):
    board = Tclab()
    link = board.connect(lab)
    assert "busy" in Link(lab, rig_text(board.link, {"Q1": ""}, {"T1": ""})).call("connect", 0.1).message
    assert link.read() == [21.5]  # A second gateway that tries the lock is no intruder.

    port = os.open(board.path, os.O_RDWR | os.O_NOCTTY)
    mode = termios.tcgetattr(port)
    os.write(port, b"Q1 100\n")
    eventually(lambda: board.values["Q1"] == 100)
    termios.tcsetattr(port, termios.TCSANOW, [*mode[:4], termios.B300, termios.B300, mode[6]])

    answer = eventually(lambda: (answer := link.call("read")).outcome == "intruded" and answer)
    assert answer.values == [None] and f"Another program has opened {board.path}" in answer.message
    os.close(port)
    link.expect("ok", "safe", 20)
    assert board.values["Q1"] == 0 and link.connect().read() == [21.5]


def test_a_program_that_writes_and_leaves_between_two_ticks_is_noticed(lab):
    board = Tclab()
    link = board.connect(lab)

    with open(os.open(board.path, os.O_WRONLY | os.O_NOCTTY), "w") as port:
        print("Q1 100", file=port)

    link.expect("intruded", "read")
