"""Boards that speak in lines of text, and misbehave."""

import os
import select
import time

import pytest
from support.links import TIMEOUT, Link, ScriptedDevice, instead, late, lost, rig_text, sealed

TEMPLATES = """
[[link.read]]
request = "T1"
reply = "{T1}"
[[link.read]]
request = "T2"
reply = "{T2}"
[[link.write]]
request = "Q1 {Q1}"
reply = "{Q1}"
"""
KINDS = ["tclab", "templates", "flyball"]


class Board(ScriptedDevice):
    """One heater and two thermometers: a TCLab, the same with no identity, or our own protocol."""

    def __init__(self, kind):
        super().__init__("tclab" if kind == "tclab" else "serial-line", self.own if kind == "flyball" else self.tclab)
        self.rig = rig_text(self.link + (TEMPLATES if kind == "templates" else ""), {"Q1": ""}, {"T1": "", "T2": ""})
        self.temperatures, self.heater, self.armed, self.power = [23.75, 31.5], None, None, 255

    def tclab(self, request):
        command, *value = request.decode().split()
        if command == "Q1":
            self.heater = float(*value)
        if command == "P1":
            self.power = float(*value)
        replies = {
            "VER": "TCLab Firmware 2.0.1 Arduino Uno",
            "Q1": self.heater,
            "R1": self.heater or 0,
            "P1": self.power,
        }
        return f"{(replies | dict(zip(['T1', 'T2'], self.temperatures, strict=True)))[command]}\r\n".encode()

    def own(self, request):
        body = request.decode()[:-5]
        assert sealed(body) == request + b"\n"
        number, command, *values = body.split()
        if command == "S":
            self.armed = values
        if command == "W" and not self.armed:
            return sealed(f"{number} e send S first")
        if command == "W":
            self.heater = float(*values)
        replies = {"I": "i 1 1 2 board", "R": "r {} {}".format(*self.temperatures), "S": "s", "W": f"w {self.heater}"}
        return sealed(f"{number} {replies[command]}")


def split(timeouts):
    return lambda send, request, reply: (send(reply[:-4]), time.sleep(timeouts * TIMEOUT), send(reply[-4:]))


def cut_short(send, request, reply):
    send(reply[:-4])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "mishap", [split(1.25), split(2), late(2), lost, cut_short], ids=["split", "split later", "late", "lost", "cut"]
)
def test_a_late_or_partial_reply_is_one_invalid_sample_and_answers_nothing_else(lab, kind, mishap):
    board = Board(kind)
    link = Link(lab, board.rig).connect()
    board.mishaps = [mishap]  # "23." arrives, and "75" after the deadline.

    assert link.call("read").values == [None, None]
    board.temperatures = [24.25, 32.5]
    link.call("write", 40)
    assert board.heater == 40
    assert link.read() == [24.25, 32.5]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("which", [0, 1, 2])
def test_a_very_late_reply_is_never_credited_to_another_signal(lab, kind, which):
    board = Board(kind)
    link = Link(lab, board.rig).connect()
    board.mishaps = [None] * which + [late(3.3)]

    for sample in range(5):
        board.temperatures = [20 + sample, 30 + sample]
        first, second = link.call("read").values
        assert first in (None, 20 + sample) and second in (None, 30 + sample)
        link.call("write", 50 + sample)
    assert (first, second, board.heater) == (24, 34, 54)


@pytest.mark.parametrize("kind", KINDS)
def test_the_handshake_outlasts_a_restart_and_empty_lines(lab, kind):
    board = Board(kind)
    board.mishaps = [lost] * 5 + [instead(b"\r\n"), instead(b"\xfe\x00booting\r\n")]  # Deaf for 1.5 s.

    link = Link(lab, board.rig).connect()

    assert link.read() == [23.75, 31.5] and board.heater is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_board_that_answers_every_attempt_at_once_leaves_no_backlog(lab, kind):
    board = Board(kind)
    board.mishaps = [late(2.6)]

    link = Link(lab, board.rig).connect()
    board.temperatures = [1, 2]

    assert link.read() == [1, 2]


@pytest.mark.parametrize("kind", KINDS)
def test_another_device_on_the_port_is_named_and_gets_no_command(lab, kind):
    board = Board(kind)
    board.respond = lambda request: b"Marlin 2.1 ready\r\n"
    link = Link(lab, board.rig)

    answer = link.call("connect", 1)
    link.call("safe", 0.2)

    assert answer.outcome == "FAILED_PRECONDITION"
    assert board.path in answer.message and "Marlin 2.1 ready" in answer.message
    assert not any(b"Q1" in request or b" W" in request or b" S" in request for request in board.requests)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("text", ["nan", "inf", "ovf", "1e999", "23,75", "23.75C", "0x17"])
def test_what_is_not_a_number_is_not_a_reading(lab, kind, text):
    board = Board(kind)
    link = Link(lab, board.rig).connect()
    board.temperatures[0] = text

    assert link.call("read").values[0] is None


def test_a_tclab_is_never_sent_nan_or_an_exponent(lab):
    board = Board("tclab")
    link = Link(lab, board.rig).connect()

    assert [link.write(command) for command in ("nan", 1e-7, 33.333, 250)] == [[0], [0], [33.33], [100]]
    assert board.requests[-5:] == [b"Q1 0.00", b"Q1 0.00", b"P1 200", b"Q1 33.33", b"Q1 100.00"]


def test_a_tclab_that_reports_another_power_has_not_acknowledged(lab):
    board = Board("tclab")
    link = Link(lab, board.rig).connect()
    board.mishaps = [instead(b"100.000\r\n")]

    link.expect("bad-reply", "write", 0)


def test_our_protocol_ignores_echoes_and_damage_and_rearms_a_restarted_board(lab):
    board = Board("flyball")
    link = Link(lab, board.rig).connect()
    link.write(10)
    board.armed = None

    assert link.write(20) == [20] and board.armed == ["5000", "0.00"]
    board.mishaps = [lambda send, request, reply: send(request + b"\n")]
    link.expect("timeout", "write", 30)
    board.mishaps = [lambda send, request, reply: send(reply.replace(b"23.75", b"28.75"))]
    assert link.expect("bad-reply", "read").values == [None, None]


@pytest.mark.parametrize("kind", KINDS)
def test_a_guardian_leaves_the_shared_port_alone_until_it_writes(lab, kind):
    board = Board(kind)
    port = os.open(board.path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
    guardian = Link(lab, board.rig, pass_fds=[port])
    board.mishaps = [instead(b"23.75\n")]
    os.write(port, sealed("1 R") if kind == "flyball" else b"T1\n")  # The loop's, whose reply is its own.
    assert select.select([port], [], [], 30)[0]

    guardian.call("adopt", port)
    assert select.select([port], [], [], 0)[0]
    guardian.expect("ok", "safe", 20)

    assert board.heater == 0


def test_templates_with_text_several_fields_scaling_and_chatter(lab):
    replies = {b"*IDN?": b"ACME,4711\r", b"MEAS?": b"debug: busy\r12:00:01 T = +215 C;RH=40.5%\r", b"SET": b"OK\r"}
    board = ScriptedDevice("serial-line", lambda request: replies.get(request.split()[0]))
    protocol = """line_end = "\\r"
        identity = { request = "*IDN?", reply = "ACME" }
        heartbeat = "PING"
        read = [{ request = "MEAS?", reply = "{}T={air (°C)} C; RH={humidity}%" }]
        write = [{ request = "SET {{{fan}}},{heat}", reply = "OK" }]"""
    inputs = {"heat": "serial = { decimals = 1 }", "fan": "serial = { scale = 0.5, decimals = 0 }"}
    link = Link(lab, rig_text(board.link + protocol, inputs, {"air (°C)": "serial = { scale = 0.1 }", "humidity": ""}))

    assert link.connect().write(12.34, 20.3) == [12.3, 20.5]
    assert link.read() == [21.5, 40.5]
    assert board.requests[-3:] == [b"SET {41},12.3", b"PING", b"MEAS?"]


def test_a_board_that_prints_unasked_gives_its_newest_line_and_only_once(lab):
    board = ScriptedDevice("serial-line", lambda request: None)
    protocol = """identity = { request = "?", reply = "hi" }
        read = [{ reply = "{a},{b}" }]
        write = [{ request = "{u}", reply = "ok" }]"""
    board.mishaps = [instead(b"hi\n0,0\n"), instead(b"1,2\n3,4\nok\n5,")]
    link = Link(lab, rig_text(board.link + protocol, {"u": ""}, {"a": "", "b": ""}, period=60)).connect()

    assert link.expect("timeout", "read").values == [None, None]  # What came before is of unknown age.
    link.write(1)
    assert link.read() == [3, 4]
    assert link.call("read").values == [None, None]
