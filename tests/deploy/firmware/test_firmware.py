"""The Arduino sketch, compiled with the real core and run under simavr."""

import csv
import os
import shutil
import subprocess
import termios
from pathlib import Path

import pytest
from support.links import Link, sealed
from support.programs import ROOT, eventually
from support.simulator import example
from support.uno import build_harness, build_sketch


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firmware")
    harness = build_harness(Path(__file__).with_name("rc_board.c"), folder)
    return harness, build_sketch(ROOT / "deploy/firmware/flyball_board", folder)


class Board:
    def __init__(self, lab, built, watchdog_s=60):
        self.process = lab.start(*built, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.port = next(line for line in self.process.stdout if line.startswith("/dev/")).strip()
        text = example("arduino").replace("/dev/ttyACM0", self.port)
        self.rig = lab.write("rig.toml", text.replace("watchdog_s = 0.5", f"timeout_s = 5\nwatchdog_s = {watchdog_s}"))

    def duty(self):
        print(file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())


def test_it_drives_the_pin_and_reads_the_converter(lab, built):
    board = Board(lab, built)
    link = Link(lab, board.rig).connect()

    assert link.write(2.01) == [pytest.approx(103 * 5 / 255)]
    assert board.duty() == 103
    eventually(lambda: link.read()[0] > 1.5)


def test_its_watchdog_applies_the_rig_files_safe_value(lab, built):
    board = Board(lab, built, watchdog_s=0.2)
    link = Link(lab, board.rig.read_text().replace("safe = 0.0", "safe = 1.0")).connect()
    assert board.duty() == 0

    link.write(4)

    eventually(lambda: board.duty() == 51)


def test_it_lets_the_core_restart_it_for_an_upload(lab, built):
    sketch = shutil.copytree(ROOT / "deploy/firmware/flyball_board", lab.folder / "sketch")
    # What a Leonardo's core does when its port is closed at 1200 baud.
    hook = "#include <avr/wdt.h>\nvoid serialEvent() { if (Serial.peek() == '!') wdt_enable(WDTO_120MS); }"
    (sketch / "upload.cpp").write_text(hook)
    board = Board(lab, (built[0], build_sketch(sketch, lab.folder)))
    Link(lab, board.rig).connect().write(4)
    assert board.duty() == 204

    with open(os.open(board.port, os.O_WRONLY | os.O_NOCTTY), "wb", buffering=0) as port:
        port.write(b"!" * 20)

    eventually(lambda: board.duty() == 0, timeout=20)


def test_bad_lines_move_nothing(lab, built):
    board = Board(lab, built)
    with open(os.open(board.port, os.O_RDWR | os.O_NOCTTY), "r+b", buffering=0) as port:
        mode = termios.tcgetattr(port)
        mode[6][termios.VMIN] = 1
        termios.tcsetattr(port, termios.TCSANOW, mode)

        def ask(text, noise=b""):
            port.write(noise + sealed(text))
            return port.readline()

        assert ask("1 W 200") == sealed("1 e send S first")
        assert ask("2 S 60000 0") == sealed("2 s")
        for values in ("nan", "inf", "200x", "200 1 1"):
            assert ask(f"3 W {values}") == sealed("3 e bad number")
        assert ask("4 I", sealed("4 W 100").replace(b"100", b"200") + b"9" * 300 + b"\n") == sealed("4 i 1 2 2 arduino")
        assert board.duty() == 0
        assert ask("5 W - 999") == sealed("5 w 0.000 255.000")


def test_a_learned_policy_closes_the_loop_through_the_gateway(lab, built):
    board = Board(lab, built)

    recording = lab.json("record", board.rig, "--duration", "12s")["id"]
    policy = lab.json("train", recording, "--rig", board.rig)["id"]
    run = lab.json("deploy", policy, "--rig", board.rig, "--setpoint", "capacitor=3", "--duration", "3s")["id"]

    rows = list(csv.DictReader(lab.run("runs", "export", run).stdout.splitlines()))
    assert [float(row["capacitor"]) for row in rows[-5:]] == pytest.approx([3] * 5, abs=0.05)
    assert board.duty() == 0
