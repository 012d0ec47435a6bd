"""Our Modbus links against pymodbus, as the device and as the judge of byte orders."""

import os
import select
import threading
import tty

import pytest
from pymodbus.payload import BinaryPayloadBuilder
from support.links import Link, at, rig_text
from support.programs import ROOT, Lab, free_port

ORDERS = {"ABCD": ">>", "CDAB": "><", "BADC": "<>", "DCBA": "<<"}  # Of bytes, and of words.
VALUES = {
    "int16": ("16bit_int", -12345),
    "uint16": ("16bit_uint", 54321),
    "int32": ("32bit_int", -123456789),
    "uint32": ("32bit_uint", 4023456789),
    "int64": ("64bit_int", -1234567890123456),
    "uint64": ("64bit_uint", 2**63 + 2**40 + 2**20),
    "float32": ("32bit_float", 123456.0),
    "float64": ("64bit_float", 24.2),
}


def null_modem():
    """Two serial ports, wired to each other."""
    (a, a_port), (b, b_port) = os.openpty(), os.openpty()
    tty.setraw(a_port), tty.setraw(b_port)

    def carry():
        while True:
            for source in select.select([a, b], [], [])[0]:
                os.write(a + b - source, os.read(source, 4096))

    threading.Thread(target=carry, daemon=True).start()
    return os.ttyname(a_port), os.ttyname(b_port)


@pytest.fixture(scope="module", params=["modbus-tcp", "modbus-rtu", "modbus-rtu-over-tcp"])
def link(request, tmp_path_factory):
    """The [link] table of a running pymodbus server."""
    serial = request.param == "modbus-rtu"
    ours, theirs = null_modem() if serial else [free_port()] * 2
    table = f'protocol = "{request.param}"\n' + (
        f'device = "{ours}"' if serial else f'host = "localhost"\nport = {ours}'
    )
    with Lab(tmp_path_factory.mktemp("pymodbus")) as lab:
        lab.start("/usr/bin/python3", ROOT / "tests/support/pymodbus_device.py", request.param, theirs)
        with Lab(lab.folder) as first:
            waiting = Link(first, rig_text(table, {"u": at("holding", 0)}, {"y": at("input", 0)}))
            assert any(waiting.call("connect", 2).outcome == "ok" for _ in range(60))
        yield table + "\n"


@pytest.mark.parametrize("order", ORDERS)
def test_every_type_has_the_bytes_that_pymodbus_gives_it(lab, link, order):
    builder = BinaryPayloadBuilder(byteorder=ORDERS[order][0], wordorder=ORDERS[order][1])
    inputs, outputs = {}, {}
    for kind, (method, value) in VALUES.items():
        address, layout = len(builder.to_registers()), f', type = "{kind}", order = "{order}"'
        inputs[kind] = f"min = {float(min(value, 0))}\nmax = {float(max(value, 0))}\n" + at("holding", address, layout)
        outputs[f"{kind} back"] = at("input", address, layout)
        getattr(builder, f"add_{method}")(value)
    words = builder.to_registers()
    outputs |= {f"word{i}": at("holding", i, ', type = "uint16"') for i in range(len(words))}
    values = [value for _, value in VALUES.values()]

    gateway = Link(lab, rig_text(link, inputs, outputs)).connect()

    assert gateway.write(*values) == values
    assert gateway.read() == values + words
    assert order != "ABCD" or words[14:16] == [0x47F1, 0x2000]


@pytest.mark.parametrize("option", ["", "single_writes = true", "max_registers = 1"])
def test_bits_and_two_units_on_one_bus(lab, link, option):
    inputs = {f"c{i}": "min = 0\nmax = 1\n" + at("coil", i) for i in range(10)}
    inputs |= {"first": at("holding", 50), "second": at("holding", 50, ", unit = 2")}
    outputs = {f"d{i}": at("discrete", i) for i in range(10)} | {"coil": at("coil", 9)}
    outputs |= {"first back": at("input", 50), "second back": at("input", 50, ", unit = 2")}
    gateway = Link(lab, rig_text(link + option, inputs, outputs)).connect()

    for bits in ([1, 0, 0, 1, 1, 0, 1, 0, 0, 1], [0, 1, 1, 0, 0, 0, 0, 1, 1, 0]):
        gateway.write(*bits, 7, 9)
        assert gateway.read() == [*bits, bits[9], 7, 9]


def test_function_23_fetches_the_next_readings_with_the_heartbeat(lab, link):
    options = 'function_23 = true\nheartbeat = { table = "holding", address = 61 }'
    rig = rig_text(link + options, {"u": at("holding", 60)}, {"y": at("holding", 60), "beat": at("holding", 61)}, 60)
    gateway = Link(lab, rig).connect()

    for beat, command in enumerate([11, 22, 33], start=1):
        gateway.write(command)
        assert gateway.read() == [command, beat]


def test_an_address_that_the_device_lacks_spoils_only_its_own_output(lab, link):
    gateway = Link(lab, rig_text(link, {"u": at("holding", 70)}, {"a": at("input", 70), "b": at("input", 900)}))
    gateway.connect().write(5)

    answer = gateway.expect("refused", "read")

    assert answer.values == [5, None]
    assert "input address 900" in answer.message and "Illegal data address" in answer.message
