"""One part of a device fails, and the others are served all the same."""

import os
import time

import pytest
from support.links import TIMEOUT, Link, ScriptedDevice, at, rig_text
from support.modbus_bus import PROTOCOLS, SILENT, Bus

SENSOR = {"y": at("input", 0, ", unit = 2")}
VALVES = {f"valve{i}": at("holding", 10 * i, ", unit = 1") for i in range(5)}
HEATER = {"heater": at("holding", 0, ", unit = 2")}


def driven(lab, bus, inputs, options=""):
    link = Link(lab, rig_text(bus.link + options, inputs, SENSOR)).connect()
    link.write(*[50] * len(inputs))
    return link


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("dead", [1, 2])
def test_a_dead_unit_keeps_no_other_from_its_safe_values_and_gets_the_blame(lab, protocol, dead):
    bus = Bus(protocol)
    link = driven(lab, bus, VALVES | HEATER)
    bus.kill(dead)

    answer = link.call("safe", 4 * TIMEOUT)

    assert answer.outcome == "UNAVAILABLE" and f"unit {dead})" in answer.message
    assert {word for (unit, _), word in bus.holding.items() if unit != dead} == {0}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("options", ["", "single_writes = true"])
def test_a_guardian_waits_out_no_timeout_before_it_reaches_the_live_unit(lab, protocol, options):
    bus = Bus(protocol)
    bus.holding[2, 0] = 50
    bus.kill(1)
    port = [os.open(bus.path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)] if protocol == "modbus-rtu" else []
    rig = rig_text(bus.link + options, VALVES | HEATER, SENSOR).replace(f"timeout_s = {TIMEOUT}", "timeout_s = 60")
    guardian = Link(lab, rig, pass_fds=port)
    guardian.call("adopt", *port or [-1])

    guardian.call("safe", 1.5)

    assert bus.holding[2, 0] == 0


@pytest.mark.parametrize("readback", ["", '\nreadback = "none"'])
def test_a_port_that_is_opened_afresh_needs_no_answer_from_the_sensors_unit(lab, readback):
    bus = Bus("modbus-rtu")
    bus.holding[2, 0] = 50
    bus.kill(1)
    link = Link(lab, rig_text(bus.link, {"heater": HEATER["heater"] + readback}, {"y": at("input", 0)}))

    link.expect("ok", "safe", 20)

    assert bus.holding[2, 0] == 0


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_unit_that_was_silent_is_asked_last_and_once(lab, protocol):
    bus = Bus(protocol)
    link = driven(lab, bus, VALVES | HEATER)
    bus.kill(1)
    link.expect("timeout", "write", *[1] * 6)
    bus.log.clear()

    link.expect("timeout", "write", *[2] * 6)

    assert [unit for _, unit, *_ in bus.log] == [2, 1]


@pytest.mark.parametrize("trouble", [2, 4, SILENT])
@pytest.mark.parametrize(("spacing", "options"), [(10, ""), (1, "single_writes = true")])
def test_one_register_that_fails_keeps_no_other_from_its_safe_value(lab, trouble, spacing, options):
    bus = Bus()
    link = driven(lab, bus, {f"u{i}": at("holding", spacing * i) for i in range(3)}, options)
    bus.trouble = lambda unit, function, addresses: trouble if 0 in addresses else None

    answer = link.call("safe", 3 * TIMEOUT)

    assert list(bus.holding.values()) == [50, 0, 0] and "address 0 " in answer.message


def test_a_refused_register_is_taken_out_of_the_request_that_it_shares_and_stops_the_heartbeat(lab):
    bus = Bus()
    link = driven(lab, bus, {f"u{i}": at("holding", i) for i in (1, 2, 3)}, "heartbeat = { address = 0 }")
    bus.trouble = lambda unit, function, addresses: 3 if 2 in addresses else None

    answer = link.call("safe", TIMEOUT)

    assert list(bus.holding.values()) == [1, 0, 50, 0] and "address 2 (count 1" in answer.message


def test_one_command_that_a_board_ignores_keeps_no_other_from_it(lab):
    board = ScriptedDevice("serial-line", lambda request: {b"M": b"20\n", b"C": b"OK\n"}.get(request[:1]))
    protocol = """pause_s = 0.01
        read = [{ request = "M", reply = "{y}" }]
        write = [{ request = "A {a}", reply = "OK" }, { request = "B {b}", reply = "OK" },
                 { request = "C {c}", reply = "OK" }]"""
    rig = rig_text(board.link + protocol, dict.fromkeys("abc", ""), {"y": ""})
    link = Link(lab, rig.replace(f"timeout_s = {TIMEOUT}", "timeout_s = 60")).connect()

    assert link.call("safe", 1.5).outcome == "UNAVAILABLE"
    assert b"C 0.00" in board.requests


def test_single_writes_never_split_a_value(lab):
    bus = Bus()
    inputs = {"wide": "min = -100\nmax = 100\n" + at("holding", 0, ', type = "int32"'), "narrow": at("holding", 2)}
    link = Link(lab, rig_text(bus.link + "single_writes = true", inputs, SENSOR)).connect()

    link.write(-1, 7)
    assert [entry[2:] for entry in bus.log[-2:]] == [(16, 0, [0xFFFF, 0xFFFF]), (6, 2, [7])]

    bus.trouble = lambda unit, function, addresses: 1 if function == 16 else None
    assert "needs function 16" in link.expect("refused", "write", 1, 8).message
    assert list(bus.holding.values()) == [0xFFFF, 0xFFFF, 8]


@pytest.mark.parametrize(
    ("exception", "cause"), [(6, "is occupied"), (10, "no route to this unit"), (11, "the unit behind it does not")]
)
def test_a_busy_unit_and_a_gateways_troubles_are_named(lab, exception, cause):
    bus = Bus()
    link = driven(lab, bus, HEATER)
    bus.trouble = lambda unit, function, addresses: exception

    message = link.expect("unavailable", "read").message

    assert cause in message and "unit 2)" in message and "timeout_s" not in message and "manual" not in message


@pytest.mark.parametrize(("options", "baud"), [("", 9600), ("baud = 2400", 2400)])
def test_a_converter_is_left_three_and_a_half_characters_of_silence(lab, options, baud):
    bus = Bus("modbus-rtu-over-tcp")
    link = driven(lab, bus, VALVES, options)
    times = []
    bus.mishaps = [lambda send, request, reply: (times.append(time.monotonic()), send(reply))] * 5

    link.write(*[1] * 5)

    assert min(b - a for a, b in zip(times, times[1:], strict=False)) >= 3.5 * 11 / baud
