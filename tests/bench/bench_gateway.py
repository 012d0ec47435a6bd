"""The gateway's reaction to mishaps, and its timing at 1 kHz beside cyclictest's.

Usage: bench_gateway.py [SECONDS at 1 kHz, 600 by default]
"""

import itertools
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.mishaps import DEATHS, TRIPS
from support.programs import ROOT, Lab
from support.tank_device import TankDevice, children, train_tank_policy

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def reactions(lab, policy):
    print("Until a pymodbus device has the safe values, worst of 5, in ms (3 periods plus 100 ms: 160)")
    device = TankDevice()
    lab.write("tank.toml", device.rig(period_s=0.02, timeout_s=0.02))
    for name, befall in ({name: trip[1] for name, trip in TRIPS.items()} | DEATHS).items():
        taken = []
        for _ in range(5):
            device.writes.clear()
            options = ("--rig", "tank.toml", "--setpoint", "level=2", "--duration", "60s")
            command = lab.start("flyball", "deploy", policy, *options, start_new_session=True, **QUIET)
            device.wait_until_driven()
            time.sleep(random.uniform(0, 0.02))
            began = time.monotonic()
            befall(device, command)
            taken.append(device.wait_until_safe() - began)
            command.wait()
            device.reading, device.mute = None, False
            lab.run("reset", "tank.toml")
        print(f"  {name:28}{1000 * max(taken):7.1f}")
    device.close()


def keep_training(lab, dataset, done):
    for seed in itertools.count():
        if done.is_set():
            return
        lab.run("train", dataset, "--rig", "fast.toml", "--seed", seed)


def percentile_99(histogram):
    bins = [tuple(map(int, line.split())) for line in histogram.splitlines() if re.match(r"\d+\s+\d+$", line)]
    total = sum(count for _, count in bins) + int(re.search(r"Overflows: (\d+)", histogram)[1])
    below = itertools.accumulate(count for _, count in bins)
    return next(us for (us, _), count in zip(bins, below, strict=True) if count >= 0.99 * total)


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def kilohertz(lab, seconds):
    # The tank, fifty times as quick.
    text = (ROOT / "deploy/rigs/surge-tank.toml").read_text()
    text = text.replace("period_s = 0.05", "period_s = 0.001").replace('rate = "', 'rate = "50 * ')
    real_time = subprocess.run(["chrt", "-f", "40", "true"], **QUIET).returncode == 0
    simulator = lab.start(
        "flyball-sim",
        lab.write("source.toml", text),
        "--listen-any",
        "--write-rig",
        "fast.toml",
        stdout=subprocess.PIPE,
    )
    simulator.stdout.readline()
    if real_time:  # A real device does not wait for this machine's processors.
        subprocess.run(["chrt", "-a", "-f", "-p", "40", str(simulator.pid)], check=True)
    dataset = lab.json("record", "fast.toml", "--duration", "3s")["id"]
    policy = lab.json("train", dataset, "--rig", "fast.toml")["id"]

    done = threading.Event()
    trainers = [threading.Thread(target=keep_training, args=(lab, dataset, done)) for _ in range(2)]
    for trainer in trainers:
        trainer.start()
    try:
        options = ("--rig", "fast.toml", "--expression", "level=2 + sin(10 * t)", "--duration", seconds)
        command = lab.start("flyball", "deploy", policy, *options, **QUIET)
        priority = ["-m", "-p", "50"] if real_time else []
        cyclictest = ["cyclictest", "-q", "-i", "1000", "-h", "20000", "--default-system", *priority]
        peer = subprocess.run([*cyclictest, "-D", str(seconds - 1)], capture_output=True, text=True, check=True)
        megabytes = peak_megabytes(children(command.pid, "flyball-gateway")[0])
        assert command.wait() == 0
    finally:
        done.set()
        for trainer in trainers:
            trainer.join()
    timing = lab.json("runs", "show", "latest")["timing"]
    lateness, cycle = 1e6 * timing["lateness_p99_s"], 1e6 * timing["cycle_p99_s"]
    print(f"{seconds} s at 1 kHz while the server trains; real-time priority: {timing['real_time_priority']}")
    print(f"  p99 wake-up lateness: {lateness:.0f} µs (cyclictest: {percentile_99(peer.stdout)} µs)")
    print(f"  p99 cycle: {cycle:.0f} µs; missed {timing['missed_ticks']} of {1000 * seconds} ticks")
    print(f"  peak memory: {megabytes:.1f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        reactions(lab, train_tank_policy(folder))
        kilohertz(lab, int(sys.argv[1]) if len(sys.argv) > 1 else 600)
