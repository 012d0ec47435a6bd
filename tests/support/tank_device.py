"""A tank behind pymodbus, which notes all that the gateway does to it."""

import asyncio
import logging
import math
import os
import random
import struct
import threading
import time
from pathlib import Path

from pymodbus.datastore import ModbusServerContext, ModbusSlaveContext
from pymodbus.server.async_io import ModbusTcpServer
from support.programs import Lab, eventually, free_port
from support.relay import Relay

SAFE, LOWEST, HIGHEST = 0.5, 0.25, 10.0
GAIN, LAG_S = 0.5, 0.4
FIRST_COUNT = 1_000_000

RIG = """
name = "tank"
period_s = {period_s}

[link]
protocol = "modbus-tcp"
host = "127.0.0.1"
port = {port}
timeout_s = {timeout_s}

[[input]]
name = "inflow"
min = 0.25
max = 10.0
safe = 0.5
modbus = {{ table = "holding", address = 0, type = "int16", scale = 0.001 }}

[[output]]
name = "level"
min = -0.5
max = 6.0
modbus = {{ table = "input", address = 0, type = "float32" }}
{more}
[[task.track]]
output = "level"
min = 1.0
max = 4.0
"""

# An output that numbers the device's readings.
COUNTER = """
[[output]]
name = "count"
min = 0
max = 1e9
modbus = { table = "input", address = 2, type = "float32" }
"""

logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class TankDevice(ModbusSlaveContext):
    """`reading` replaces the level, `mute` drops the answers to reads, and `cable` can be cut."""

    def __init__(self):
        super().__init__(zero_mode=True)
        self.inflow, self.level, self.updated = SAFE, GAIN * SAFE, time.monotonic()
        self.reading, self.mute, self.pause_s = None, False, 0
        self.count = FIRST_COUNT
        self.writes = []  # (time, inflow, count)
        self.noise = random.Random(0)
        self.port = free_port()
        self.loop = asyncio.new_event_loop()
        context = ModbusServerContext(self, single=True)
        self.server = ModbusTcpServer(
            context, address=("127.0.0.1", self.port), loop=self.loop, response_manipulator=self._answer
        )
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self.server.serve_forever(), self.loop)
        eventually(self.server.serving.done)
        self.cable = Relay(free_port(), self.port)

    def close(self):
        self.cable.cut()
        asyncio.run_coroutine_threadsafe(self.server.server_close(), self.loop).result()

    def rig(self, period_s=0.02, timeout_s=1.0, more=""):
        return RIG.format(port=self.cable.address, period_s=period_s, timeout_s=timeout_s, more=more)

    def wait_until_driven(self):
        eventually(lambda: len(self.writes) > 5 and all(write[1] != SAFE for write in self.writes[-5:]))

    def wait_until_moved(self):
        """Waits for commands that are still to come."""
        writes = len(self.writes)
        eventually(lambda: len(self.writes) > writes + 2 and self.inflow != SAFE)

    def wait_until_safe(self):
        """Returns when the last run of safe values began."""
        eventually(lambda: self.writes and self.inflow == SAFE)
        writes = list(self.writes)
        last = max((i for i, write in enumerate(writes) if write[1] != SAFE), default=-1)
        return writes[last + 1][0]

    def _advance(self):
        now = time.monotonic()
        self.level += (GAIN * self.inflow - self.level) * -math.expm1((self.updated - now) / LAG_S)
        self.updated = now
        time.sleep(self.pause_s)

    def _answer(self, response):
        response.should_respond = not (self.mute and response.function_code == 4)
        return response, False

    def getValues(self, function, address, count=1):
        if function != 4:
            return super().getValues(function, address, count)
        self._advance()
        self.count += 1
        level = self.level + self.noise.gauss(0, 0.003) if self.reading is None else self.reading
        return struct.unpack(">4H", struct.pack(">ff", level, self.count))[address : address + count]

    def setValues(self, function, address, values):
        self._advance()
        self.writes.append((time.monotonic(), values[0] / 1000, self.count))
        self.inflow = values[0] / 1000
        super().setValues(function, address, values)


class DrainingTank(TankDevice):
    """A nonlinear one, with an extra outflow of `load`. It moves by a period with each write, not by the clock."""

    load = 0.0

    def rig(self):
        return RIG.format(port=self.port, period_s=0.02, timeout_s=1.0, more="")

    def _advance(self):
        pass

    def setValues(self, function, address, values):
        super().setValues(function, address, values)
        flow = self.inflow - self.load - 3 * math.sqrt(self.level)
        self.level = max(0.0, self.level + 0.02 * flow / (0.5 + 0.1 * self.level))


def train_tank_policy(folder, *options, period_s=0.02):
    """Returns the file of a policy for the tank."""
    rng, level, inflow, rows = random.Random(1), 2.0, 4.0, ["inflow,level"]
    for k in range(800):
        inflow = rng.uniform(1, 9) if k % 12 == 0 else inflow
        rows.append(f"{inflow},{level + rng.gauss(0, 0.003)}")
        level += (GAIN * inflow - level) * -math.expm1(-period_s / LAG_S)
    with Lab(folder) as lab:
        rig = lab.write("tank.toml", RIG.format(port=1, period_s=period_s, timeout_s=1, more=""))
        lab.run("train", lab.write("log.csv", "\n".join(rows)), "--rig", rig, "--out", "tank.policy", *options)
        return lab.folder / "tank.policy"


def children(pid, name):
    """The ids of a process's children of that name."""
    ids = [
        int(child) for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
    ]
    return [child for child in ids if Path(f"/proc/{child}/comm").read_text().strip() == name]


def signal_gateway(command, signal):
    os.kill(children(command.pid, "flyball-gateway")[0], signal)
