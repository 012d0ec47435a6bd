"""The gateway's link, one call at a time, and scripted devices for it to talk to."""

import math
import os
import select
import socket
import struct
import subprocess
import threading
import time
import tty
from dataclasses import dataclass

from pymodbus.utilities import computeCRC
from support.programs import BIN

# Long enough that a busy machine never causes a timeout by itself.
TIMEOUT = 0.3


@dataclass
class Answer:
    outcome: str
    values: list
    allocations: int
    message: str


class Link:
    def __init__(self, lab, rig, **options):
        path = lab.write(f"link{len(lab.processes)}.toml", rig) if isinstance(rig, str) else rig
        program = BIN.parent / "tests" / "bin" / "link_shell"
        self.process = lab.start(program, path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.made = self.answer()

    def answer(self):
        outcome, values, allocations, message = self.process.stdout.readline().rstrip("\n").split("\t")
        numbers = [None if math.isnan(value) else value for value in map(float, values.split())]
        return Answer(outcome, numbers, int(allocations), message)

    def call(self, *words):
        assert self.made.outcome == "ok", self.made.message
        print(*words, file=self.process.stdin, flush=True)
        return self.answer()

    def expect(self, outcome, *words):
        answer = self.call(*words)
        assert answer.outcome == outcome, answer
        assert answer.allocations == 0
        return answer

    def connect(self):
        self.expect("ok", "connect", 20)
        return self

    def read(self):
        return self.expect("ok", "read").values

    def write(self, *commands):
        return self.expect("ok", "write", *commands).values


def rig_text(link, inputs, outputs, period=1.0):
    """`inputs` and `outputs` map names to further lines of their tables."""
    text = f'name = "rig"\nperiod_s = {period}\n'
    for kind, signals in (("input", inputs), ("output", outputs)):
        for name, lines in signals.items():
            limits = "" if "min =" in lines else "min = 0\nmax = 100\n"
            text += f'[[{kind}]]\nname = "{name}"\n{limits}{"safe = 0" if kind == "input" else ""}\n{lines}\n'
    return f"{text}[link]\ntimeout_s = {TIMEOUT}\n{link}\n"


def at(table, address, more=""):
    return f'modbus = {{ table = "{table}", address = {address}{more} }}'


def with_crc(message):
    return message + struct.pack(">H", computeCRC(message))


def sealed(text):
    """A line of Flyball's serial protocol."""
    return f"{text}*{int.from_bytes(with_crc(text.encode())[-2:], 'little'):04X}\n".encode()


class ScriptedDevice:
    """Serves a pseudo-terminal or TCP connections with `respond(request) -> reply`.

    Each of `mishaps` is used once, in place of sending a reply: mishap(send, request, reply).
    """

    def __init__(self, protocol, respond):
        self.respond, self.mishaps, self.requests = respond, [], []
        if "tcp" in protocol:
            listener = socket.create_server(("127.0.0.1", 0))
            self.link = f'protocol = "{protocol}"\nhost = "127.0.0.1"\nport = {listener.getsockname()[1]}\n'
            threading.Thread(target=self.accept, args=[listener], daemon=True).start()
        else:
            master, self.terminal = os.openpty()
            tty.setraw(self.terminal)
            self.path = os.ttyname(self.terminal)
            self.link = f'protocol = "{protocol}"\ndevice = "{self.path}"\n'
            self.lines = "modbus" not in protocol
            threading.Thread(target=self.serve, args=[master], daemon=True).start()

    lines = False

    def accept(self, listener):
        while True:
            threading.Thread(target=self.serve, args=[listener.accept()[0].detach()], daemon=True).start()

    def split(self, data):
        if self.lines:
            return data.splitlines()
        ends = [end for end in range(8, len(data)) if with_crc(data[: end - 2]) == data[:end]]
        return [data[: ends[0]], *self.split(data[ends[0] :])] if ends else [data]

    def serve(self, descriptor):
        def send(data):
            os.write(descriptor, data)

        try:
            while select.select([descriptor], [], []) and (data := os.read(descriptor, 4096)):
                for request in self.split(data):
                    self.requests.append(request)
                    mishap = self.mishaps.pop(0) if self.mishaps else None
                    reply = self.respond(request) or b""
                    mishap(send, request, reply) if mishap else send(reply)
        except OSError:
            pass
        os.close(descriptor)


def late(timeouts):
    return lambda send, request, reply: (time.sleep(timeouts * TIMEOUT), send(reply))


def lost(send, request, reply):
    pass


def instead(data):
    return lambda send, request, reply: send(data)
