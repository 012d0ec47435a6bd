"""flyball-sim on a free port or pseudo-terminal, with its faults at hand."""

import json
import re
import subprocess

from support.programs import ROOT

PROTOCOLS = ["modbus-tcp", "modbus-rtu", "modbus-rtu-over-tcp", "serial-line"]


def example(name):
    return (ROOT / "deploy" / "rigs" / f"{name}.toml").read_text()


def with_protocol(text, protocol):
    """An example's Modbus TCP rig, on another link."""
    text = text.replace('protocol = "modbus-tcp"', f'protocol = "{protocol}"\ndevice = "unset"')
    return re.sub(r"heartbeat = .*\n", "", text) if protocol == "serial-line" else text


def with_timeout(text, seconds):
    return re.sub(r"(?m)^timeout_s = .*\n", "", text).replace("[link]\n", f"[link]\ntimeout_s = {seconds}\n")


class Simulator:
    """`rig` is the path of a rig file that points at it."""

    def __init__(self, lab, text, *options, name="rig"):
        self.rig = lab.folder / f"{name}.toml"
        arguments = [lab.write(f"{name}-source.toml", text), "--listen-any", "--write-rig", self.rig, "--commands"]
        self.process = lab.start("flyball-sim", *arguments, *options, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        ready = self.process.stdout.readline()
        assert ready.startswith("listening on "), "the simulator did not start"
        self.address = ready.removeprefix("listening on ").strip()

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def do(self, fault):
        assert self.ask(fault) == "ok"

    def status(self):
        """time, writes, inputs and outputs."""
        return json.loads(self.ask("status"))
