"""A pymodbus server with units 1 and 2, as a device that we did not write.

Usage: pymodbus_device.py PROTOCOL PORT_OR_DEVICE. Each table has 200 addresses. Input registers
mirror the holding registers, and discrete inputs the coils, so whatever is written can be read.
"""

import sys

from pymodbus.datastore import ModbusSequentialDataBlock, ModbusServerContext, ModbusSlaveContext
from pymodbus.framer.rtu_framer import ModbusRtuFramer
from pymodbus.server import StartSerialServer, StartTcpServer


def unit():
    words, bits = ModbusSequentialDataBlock(0, [0] * 200), ModbusSequentialDataBlock(0, [False] * 200)
    return ModbusSlaveContext(hr=words, ir=words, co=bits, di=bits, zero_mode=True)


protocol, place = sys.argv[1:]
context = ModbusServerContext({1: unit(), 2: unit()}, single=False)
if protocol == "modbus-rtu":
    StartSerialServer(context=context, framer=ModbusRtuFramer, port=place, baudrate=115200)
elif protocol == "modbus-tcp":
    StartTcpServer(context=context, address=("127.0.0.1", int(place)))
else:
    StartTcpServer(context=context, framer=ModbusRtuFramer, address=("127.0.0.1", int(place)))
