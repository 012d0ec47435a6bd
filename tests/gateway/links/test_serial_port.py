"""A serial port's settings, on a pseudo-terminal and on one that passes for a UART."""

import fcntl
import subprocess
from pathlib import Path

import pytest
from support.links import Link, ScriptedDevice, rig_text

TIOCGEXCL = 0x80045440
TEMPLATES = 'read = [{ request = "M", reply = "{y}" }]\nwrite = [{ request = "H {u}" }]\n'


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    library = tmp_path_factory.mktemp("shim") / "uart.so"
    subprocess.run(["gcc", "-shared", "-fPIC", Path(__file__).with_name("uart_shim.c"), "-o", library], check=True)
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"}


@pytest.fixture
def board():
    return ScriptedDevice("serial-line", lambda request: b"20\n")


def link(lab, board, options, environment):
    rig = rig_text(board.link + TEMPLATES + options, {"u": ""}, {"y": ""})
    return Link(lab, rig, env=lab.env | environment, stderr=subprocess.PIPE)


@pytest.mark.parametrize("option", ['parity = "even"', "data_bits = 7"])
def test_framing_that_the_driver_drops_is_refused_except_in_a_rehearsal(lab, board, shim, option):
    answer = link(lab, board, option, shim).call("connect", 0.1)

    assert answer.outcome == "UNAVAILABLE" and f"`{option.split()[0]}`" in answer.message and board.requests == []
    assert link(lab, board, option, {}).connect().read() == [20]


def test_rs485_keeps_the_polarity_the_delays_and_the_termination(lab, board, shim):
    enabled, rts_after_send, terminated = 1, 4, 32

    mode = link(lab, board, "rs485 = true", shim).connect().process.stderr.readline()

    assert mode == f"{enabled | rts_after_send | terminated} 3 5\n"


def test_a_uart_is_closed_to_other_programs(lab, board, shim):
    link(lab, board, "", shim).connect()

    assert any(fcntl.ioctl(board.terminal, TIOCGEXCL, bytes(4)))
