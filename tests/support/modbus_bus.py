"""Modbus units that share a bus, or a gateway, and can be made to fail one by one."""

import struct
import time

from support.links import ScriptedDevice, with_crc

PROTOCOLS = ["modbus-tcp", "modbus-rtu", "modbus-rtu-over-tcp"]
SILENT = "silent"


class Bus(ScriptedDevice):
    """`holding` and `inputs` map (unit, address) to words; coils are holding registers too.

    `trouble(unit, function, addresses)` may return SILENT or an exception code. Writes go to `store`.
    """

    def __init__(self, protocol="modbus-tcp"):
        super().__init__(protocol, self.answer)
        self.tcp, self.holding, self.inputs = protocol == "modbus-tcp", {}, {}
        self.trouble, self.store, self.latency_s = lambda unit, function, addresses: None, self.holding.update, 0
        self.log = []  # (time, unit, function, address, words written)

    def kill(self, dead):
        self.trouble = lambda unit, function, addresses: SILENT if unit == dead else None

    def writes(self, unit):
        return [(when, words) for when, to, _, _, words in self.log if to == unit and words]

    def answer(self, request):
        message = request[6:] if self.tcp else request[:-2]
        unit, function, address, count = struct.unpack(">BBHH", message[:6])
        words = []
        if function in (5, 6):
            words, count = [count if function == 6 else int(count > 0)], 1
        elif function == 15:
            words = [int.from_bytes(message[7:], "little") >> i & 1 for i in range(count)]
        elif function == 16:
            words = list(struct.unpack(f">{count}H", message[7:]))
        self.log.append((time.monotonic(), unit, function, address, words))
        places = [(unit, address + i) for i in range(count)]
        trouble = self.trouble(unit, function, range(address, address + count))
        if trouble == SILENT:
            return None
        values = [(self.inputs if function == 4 else self.holding).get(place, 0) for place in places]
        if trouble:
            reply = bytes([unit, function | 0x80, trouble])
        elif words:
            self.store(dict(zip(places, words, strict=True)))
            reply = message[:6]
        elif function == 1:
            bits = sum(value << i for i, value in enumerate(values)).to_bytes((count + 7) // 8, "little")
            reply = bytes([unit, function, len(bits)]) + bits
        else:
            reply = struct.pack(f">BBB{count}H", unit, function, 2 * count, *values)
        time.sleep(self.latency_s)
        return request[:4] + struct.pack(">H", len(reply)) + reply if self.tcp else with_crc(reply)
