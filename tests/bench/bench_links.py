"""One read and one write over each link to flyball-sim, which paces serial bytes, beside pymodbus as the client."""

import time

import harness
import numpy as np
from harness import Bench, beside, duration
from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.framer.rtu_framer import ModbusRtuFramer
from support.simulator import Simulator
from synthetic import Heaters

SECONDS, BAUD = 1.5, 115_200
# Protocol, inputs and as many outputs, period.
CASES = [
    ("modbus-tcp", 1, 0.005),
    ("modbus-tcp", 8, 0.005),
    ("modbus-rtu-over-tcp", 8, 0.03),
    ("modbus-rtu", 1, 0.02),
    ("modbus-rtu", 8, 0.03),
    ("serial-line", 1, 0.02),
    ("serial-line", 8, 0.03),
    ("tclab", 2, 0.02),
]


def pymodbus_client(protocol, address):
    if protocol == "modbus-rtu":
        return ModbusSerialClient(address, baudrate=BAUD)
    host, port = address.split(":")
    return ModbusTcpClient(host, int(port), **({} if protocol == "modbus-tcp" else {"framer": ModbusRtuFramer}))


def pymodbus_seconds(protocol, address, width, period):
    """The median, with the same requests and the same rests between cycles."""
    times = []
    with pymodbus_client(protocol, address) as client:
        for _ in range(round(SECONDS / period)):
            started = time.perf_counter()
            replies = (
                client.read_input_registers(0, 2 * width, slave=1),
                client.write_registers(0, [0] * width, slave=1),
            )
            times.append(time.perf_counter() - started)
            assert not any(reply.isError() for reply in replies)
            time.sleep(max(0, period - times[-1]))
    return np.median(times)


def measure(protocol, width, period):
    with Bench() as bench:
        simulator = Simulator(bench, Heaters(width).rig_file(f'protocol = "{protocol}"\nbaud = {BAUD}', period))
        bench.run("record", simulator.rig, "--duration", SECONDS)
        timing = bench.json("runs", "show", "latest")["timing"]
        ours, peer = timing["cycle_p50_s"], ""
        if protocol.startswith("modbus"):
            peer = beside(ours, pymodbus_seconds(protocol, simulator.address, width, period))
        return duration(ours), duration(timing["cycle_p99_s"]), peer


def links():
    harness.print_head("Link", "Median cycle", "99th percentile", "pymodbus, median")
    for case in CASES:
        harness.measure_row("`{0}`, {1}×{1}".format(*case), lambda case=case: measure(*case))


if __name__ == "__main__":
    harness.main(links)
