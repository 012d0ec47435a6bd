"""A draining tank behind a pymodbus server, as a device that we did not write.

It moves by one period for each write of the pump, so a busy machine does not change it. Holding
register 1 is an extra outflow, which the controller is not told of. Input register 1 is the true level.
"""

import math
import random
import socket
import sys

from pymodbus.datastore import ModbusSequentialDataBlock, ModbusServerContext, ModbusSlaveContext
from pymodbus.server import StartTcpServer

PERIOD = 0.02
RIG = """name = "pymodbus-tank"
period_s = 0.02

[link]
protocol = "modbus-tcp"
host = "127.0.0.1"
port = {port}
timeout_s = 1.0

[[input]]
name = "pump"
unit = "l/s"
min = 0.0
max = 4.0
safe = 0.0
modbus = {{ table = "holding", address = 0, type = "uint16", scale = 0.001 }}

[[output]]
name = "level"
unit = "m"
min = -0.1
max = 6.0
modbus = {{ table = "input", address = 0, type = "int16", scale = 0.001 }}

[[task.track]]
output = "level"
min = 0.5
max = 3.0
"""


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Pump(ModbusSequentialDataBlock):
    def __init__(self, sensors):
        super().__init__(0, [0, 0])
        self.sensors, self.level, self.noise = sensors, 0.0, random.Random(1)

    def setValues(self, address, values):
        super().setValues(address, values)
        if address == 0:
            pump, load = (value / 1000 for value in self.values)
            flow = pump - load - 1.4 * math.sqrt(self.level)
            self.level = max(0.0, self.level + PERIOD * flow / (0.25 + 0.05 * self.level))
            readings = (self.level + self.noise.gauss(0, 0.005), self.level)
            self.sensors.setValues(0, [round(1000 * value) & 0xFFFF for value in readings])


if __name__ == "__main__":
    sensors = ModbusSequentialDataBlock(0, [0, 0])
    device = ModbusSlaveContext(hr=Pump(sensors), ir=sensors, zero_mode=True)
    StartTcpServer(context=ModbusServerContext(device), address=("127.0.0.1", int(sys.argv[1])))
