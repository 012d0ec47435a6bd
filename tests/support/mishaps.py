"""What can befall a deployment from a rig file, each as a function of (device, flyball's process)."""

import math
import os
import signal

from support.tank_device import children, signal_gateway

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL)


def _device(**settings):
    return lambda device, _: vars(device).update(settings)


def _kill_guardian(_, command):
    (gateway,) = children(command.pid, "flyball-gateway")
    os.kill(children(gateway, "flyball-guard")[0], signal.SIGKILL)


# By the code of the fault that each must latch.
TRIPS = {
    "out of range": ("output_out_of_range", _device(reading=6.5)),
    "NaN": ("invalid_reading", _device(reading=math.nan)),
    "stale": ("invalid_reading", _device(mute=True)),
    "detached sensor": ("no_response", _device(reading=0.25)),
}

DEATHS = {
    **{f"{s.name} to flyball": lambda _, command, s=s: command.send_signal(s) for s in SIGNALS},
    **{f"{s.name} to the gateway": lambda _, command, s=s: signal_gateway(command, s) for s in SIGNALS},
    "SIGKILL to flyball's group": lambda _, command: os.killpg(command.pid, signal.SIGKILL),
    "SIGKILL to the guardian": _kill_guardian,
    "a hung gateway": lambda _, command: signal_gateway(command, signal.SIGSTOP),
}
