"""Modbus devices and adapters that misbehave."""

import os
import struct
import termios
import time

import pytest
from support.links import TIMEOUT, Link, ScriptedDevice, at, instead, late, lost, rig_text, with_crc

ALL = ["modbus-tcp", "modbus-rtu", "modbus-rtu-over-tcp"]


class Plc(ScriptedDevice):
    """One table of registers. Register n holds n until it is written."""

    def __init__(self, protocol="modbus-tcp"):
        super().__init__(protocol, self.answer)
        self.tcp, self.words, self.log, self.lacks = protocol == "modbus-tcp", {}, [], set()

    def frame(self, request, message):
        return request[:4] + struct.pack(">H", len(message)) + message if self.tcp else with_crc(message)

    def answer(self, request):
        message = request[6:] if self.tcp else request[:-2]
        unit, function, address, count = struct.unpack(">BBHH", message[:6])
        self.log.append((function, address, count))
        if function in self.lacks:
            return self.frame(request, bytes([unit, function | 0x80, 1]))
        if function == 5:
            return self.frame(request, message)
        if function in (6, 16):
            values = [count] if function == 6 else struct.unpack(f">{count}H", message[7:])
            self.words |= dict(enumerate(values, start=address))
            return self.frame(request, message[:6])
        values = [self.words.get(i, i) for i in range(address, address + count)]
        return self.frame(request, message[:2] + struct.pack(f">B{count}H", 2 * count, *values))

    def connect(self, lab, inputs=None, outputs=None, options=""):
        """By default, two outputs whose replies look alike."""
        outputs = outputs or {"a": at("input", 10), "b": at("input", 20)}
        link = Link(lab, rig_text(self.link + options, inputs or {"u": at("holding", 0)}, outputs)).connect()
        self.log.clear()
        return link


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize("mishap", [late(1.25), late(2), lost], ids=["late", "later", "lost"])
def test_one_late_reply_is_one_invalid_sample(lab, protocol, mishap):
    plc = Plc(protocol)
    link = plc.connect(lab)
    plc.mishaps = [mishap]

    assert link.expect("timeout", "read").values == [None, None]
    plc.words[10] = 11
    assert link.write(5) == [5]
    assert link.read() == [11, 20]


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize("writing", [False, True])
@pytest.mark.parametrize("which", [0, 1, 2])
def test_a_very_late_reply_is_never_credited_to_another_block_or_sample(lab, protocol, writing, which):
    plc = Plc(protocol)
    link = plc.connect(lab)
    plc.mishaps = [None] * which + [late(3.3)]

    for sample in range(5):
        plc.words = {10: 100 + sample, 20: 200 + sample}
        a, b = link.call("read").values
        assert a in (None, 100 + sample) and b in (None, 200 + sample)
        if writing:
            link.call("write", 1)
    assert (a, b) == (104, 204)


@pytest.mark.parametrize("mishaps", [[lost, lost], [late(2)]], ids=["deaf", "slow"])
def test_a_slow_start_and_an_outage_pass_with_a_unit_that_ignores_what_it_should_refuse(lab, mishaps):
    plc = Plc("modbus-rtu")
    plc.respond = lambda request: plc.answer(request) if request[5] == 1 else None
    plc.mishaps = list(mishaps)
    link = plc.connect(lab)
    assert link.read() == [10, 20]

    plc.mishaps = [lost, lost]
    readings = [(link.call("read").values, link.call("write", 1))[0] for _ in range(4)]

    assert readings[-1] == [10, 20]


@pytest.mark.parametrize("options", ["", "single_writes = true"])
def test_an_echo_is_skipped_and_never_taken_for_an_acknowledgement(lab, options):
    plc = Plc("modbus-rtu")
    plc.mishaps = [lambda send, request, reply: send(request + reply)] * 4
    plc.mishaps.append(lambda send, request, reply: send(request))
    # The echo of a read at 0x0300 is also a valid reply.
    link = plc.connect(lab, outputs={"a": at("input", 10), "b": at("input", 0x0300)}, options=options)

    assert link.read() == [10, 0x0300]
    assert link.write(5) == [5]
    link.expect("timeout", "write", 6)


@pytest.mark.parametrize("protocol", ALL)
@pytest.mark.parametrize("message", ["01 10 0001 0001", "01 10 0000 0002", "02 10 0000 0001"])
def test_an_acknowledgement_of_something_else_is_not_accepted(lab, protocol, message):
    plc = Plc(protocol)
    link = plc.connect(lab)
    plc.mishaps = [lambda send, request, reply: send(plc.frame(request, bytes.fromhex(message)))]

    link.expect("bad-reply", "write", 5)
    assert link.read() == [10, 20]


def test_a_tcp_reply_with_another_transaction_number_is_not_accepted(lab):
    plc = Plc()
    link = plc.connect(lab)
    plc.mishaps = [lambda send, request, reply: send(b"\x77\x77" + reply[2:])]

    assert link.expect("bad-reply", "read").values == [None, None]
    assert link.read() == [10, 20]


@pytest.mark.parametrize("cut", [1, 5, 6, 7, 10])
def test_a_tcp_reply_may_come_in_pieces(lab, cut):
    plc = Plc()
    link = plc.connect(lab)
    plc.mishaps = [lambda send, request, reply: (send(reply[:cut]), time.sleep(0.02), send(reply[cut:]))]

    assert link.read() == [10, 20]


@pytest.mark.parametrize("header", ["0001 0005", "0000 0000", "0000 0004", "0000 0006", "0000 FFFF"])
def test_a_tcp_reply_with_another_protocol_or_length_is_not_accepted(lab, header):
    plc = Plc()
    link = plc.connect(lab)
    plc.mishaps = [lambda send, request, reply: send(reply[:2] + bytes.fromhex(header) + reply[6:])]

    assert link.expect("bad-reply", "read").values == [None, None]
    assert link.read() == [10, 20]


def test_a_tcp_reply_that_comes_twice_counts_once(lab):
    plc = Plc()
    link = plc.connect(lab)
    plc.mishaps = [lambda send, request, reply: send(reply + reply)]

    assert link.read() == [10, 20]


@pytest.mark.parametrize(("code", "name"), [(3, "Illegal data value"), (9, "of its own"), (255, "of its own")])
def test_an_exception_is_named(lab, code, name):
    plc = Plc()
    link = plc.connect(lab)
    plc.mishaps = [lambda send, request, reply: send(plc.frame(request, bytes([1, 0x84, code])))]

    assert name in link.expect("refused", "read").message


@pytest.mark.parametrize("protocol", ALL)
def test_a_trickling_reply_cannot_stretch_the_timeout(lab, protocol):
    plc = Plc(protocol)
    link = plc.connect(lab)
    plc.mishaps = [lambda send, request, reply: [(send(bytes([b])), time.sleep(TIMEOUT / 3)) for b in reply]]

    assert link.call("read").values == [None, None]


def test_noise_on_the_bus_is_skipped_and_a_damaged_frame_is_not_used(lab):
    plc = Plc("modbus-rtu")
    link = plc.connect(lab)
    plc.mishaps = [lambda send, request, reply: send(b"\x00\xff" + reply + b"\x00")]
    assert link.read() == [10, 20]

    plc.mishaps = [lambda send, request, reply: send(reply[:3] + b"\x55" + reply[4:])]
    assert link.expect("bad-reply", "read").values == [None, None]
    assert link.read() == [10, 20]


def test_commands_are_scaled_rounded_and_kept_within_the_limits(lab):
    plc = Plc()
    inputs = {
        "u": "min = -2.56\nmax = 3000.06\n" + at("holding", 0, ', type = "int16", scale = 0.1'),
        "v": "min = -0.1\nmax = 0.1\n" + at("holding", 1, ', type = "float32"'),
        "w": at("holding", 3, ", scale = -0.5, offset = 100"),
    }
    link = plc.connect(lab, inputs)

    assert link.write(-2.5, 0, 75.2) == [-2.5, 0, 75]
    assert (plc.words[0], plc.words[3]) == (0xFFE7, 50)
    assert link.write(4000, 1, "nan")[::2] == [3000, 0]
    assert plc.words[0] == 30000
    assert 0.0999999 < struct.unpack(">f", struct.pack(">2H", plc.words[1], plc.words[2]))[0] <= 0.1
    assert link.write(-2.56, 0, 0)[0] == -2.5


def test_a_no_value_code_or_a_nan_spoils_only_its_channel(lab):
    plc = Plc()
    outputs = {
        "a": at("input", 1, ', type = "int16", scale = 0.1, no_value = 0x8000'),
        "b": at("input", 2, ', type = "float32"'),
        "c": at("input", 4, ", scale = 0.01"),
    }
    link = plc.connect(lab, outputs=outputs)
    plc.words = {1: 0x8000, 2: 0x7FC0, 3: 0, 4: 35}

    assert link.expect("no-value", "read").values == [None, None, 0.35]


def test_requests_split_between_values_and_do_not_span_holes(lab):
    plc = Plc()
    outputs = {f"y{i}": at("input", 2 * i, ', type = "float32"') for i in range(70)} | {"far": at("input", 141)}

    plc.connect(lab, outputs=outputs).read()

    assert plc.log == [(4, 0, 122), (4, 122, 18), (4, 141, 1)]


@pytest.mark.parametrize("protocol", ["modbus-tcp", "modbus-rtu"])
def test_one_register_per_request_with_a_pause(lab, protocol):
    plc = Plc(protocol)
    outputs = {f"y{i}": at("input", i) for i in range(4)}
    link = plc.connect(lab, outputs=outputs, options="max_registers = 1\npause_s = 0.05")
    times = []
    plc.mishaps = [lambda send, request, reply: (times.append(time.monotonic()), send(reply))] * 4

    assert link.read() == [0, 1, 2, 3]
    assert plc.log == [(4, i, 1) for i in range(4)]
    assert min(b - a for a, b in zip(times, times[1:], strict=False)) >= 0.05


def test_a_device_without_functions_23_and_16_gets_6(lab):
    plc = Plc()
    plc.lacks = {16, 23}
    link = plc.connect(lab, outputs={"y": at("holding", 5)}, options="function_23 = true")

    link.write(5), link.write(6)

    assert [function for function, *_ in plc.log] == [23, 16, 6, 6]
    assert plc.words == {0: 6}


def test_a_device_that_lacks_function_15_still_gets_a_float_in_one_piece(lab):
    plc = Plc()
    plc.lacks = {15}
    inputs = {"on": "min = 0\nmax = 1\n" + at("coil", 9), "u": at("holding", 0, ', type = "float32"')}

    plc.connect(lab, inputs).write(1, 12.5)

    assert plc.log == [(15, 9, 1), (5, 9, 0xFF00), (16, 0, 2)]


def test_the_heartbeat_stops_when_a_command_fails(lab):
    plc = Plc()
    link = plc.connect(lab, {"u": at("holding", 5)}, options='heartbeat = { table = "holding", address = 1 }')
    link.write(1), link.write(2)
    plc.mishaps = [lost]

    link.expect("timeout", "write", 3)

    assert plc.words[1] == 2


def test_the_wrong_identity_gets_no_command(lab):
    plc = Plc()
    identity = 'identity = { table = "holding", address = 7, value = 42 }'
    link = Link(lab, rig_text(plc.link + identity, {"u": at("holding", 0)}, {"y": at("input", 0)}))

    answer = link.call("connect", 0.5)

    assert answer.outcome == "FAILED_PRECONDITION" and '"00 07"' in answer.message
    assert link.call("safe", 0.3).outcome != "ok" and plc.words == {}
    plc.words[7] = 42
    link.connect().write(1)


def test_safe_values_reach_a_tcp_device_that_answers_no_read(lab):
    plc = Plc()
    plc.lacks = {4}
    link = Link(lab, rig_text(plc.link, {"u": at("holding", 3)}, {"y": at("input", 0)}))

    link.expect("ok", "safe", 20)

    assert plc.log == [(16, 3, 1), (16, 3, 1), (3, 3, 1)] and plc.words == {3: 0}


@pytest.mark.parametrize("options", ["", "single_writes = true"])
def test_a_guardian_writes_over_the_inherited_port(lab, options):
    plc = Plc("modbus-rtu")
    port = os.open(plc.path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
    rig = rig_text(
        'protocol = "modbus-rtu"\ndevice = "gone"\n' + options, {"u": at("holding", 3)}, {"y": at("input", 0)}
    )
    guardian = Link(lab, rig, pass_fds=[port])
    os.write(port, with_crc(bytes.fromhex("01 10 0003 0001 02 0063")))  # The dead loop's last words.

    guardian.call("adopt", port)
    guardian.expect("ok", "safe", 20)

    assert plc.words == {3: 0}


def test_a_second_gateway_is_refused_and_the_first_is_undisturbed(lab):
    plc = Plc("modbus-rtu")
    first = plc.connect(lab, options="baud = 19200")
    second = Link(lab, rig_text(plc.link + "baud = 9600", {"u": at("holding", 0)}, {"y": at("input", 0)}))

    answer = second.call("connect", 0.1)

    assert answer.outcome == "FAILED_PRECONDITION" and f"{plc.path} is busy" in answer.message
    assert plc.log == [] and termios.tcgetattr(plc.terminal)[5] == termios.B19200
    assert first.read() == [10, 20]


def test_a_period_that_the_wire_cannot_carry_is_refused(lab):
    link = 'protocol = "modbus-rtu"\ndevice = "unused"\nbaud = 9600'
    signals = {f"u{i}": at("holding", i) for i in range(2)}, {f"y{i}": at("input", i) for i in range(8)}

    refused = Link(lab, rig_text(link, *signals, period=0.05)).made

    assert refused.outcome == "FAILED_PRECONDITION" and "Raise `period_s` or `baud`" in refused.message
    # 8 + 21 bytes to read and 13 + 8 to write, and two gaps of 3.5, at 10 bits a byte.
    assert Link(lab, rig_text(link, *signals)).call("cycle").values == [pytest.approx(57 * 10 / 9600)]


def test_something_that_is_not_modbus_is_named(lab):
    plc = Plc()
    plc.mishaps = [instead(b"HTTP/1.1 400 Bad Request\r\n\r\n")] * 1000
    link = Link(lab, rig_text(plc.link, {"u": at("holding", 0)}, {"y": at("input", 0)}))

    answer = link.call("connect", 0.5)

    assert answer.outcome == "FAILED_PRECONDITION" and "48 54 54 50" in answer.message
