"""`flyball import` of a CSV file beside pandas' read_csv and to_sql. Needs pandas.

Usage: bench_import.py [ROWS...]
"""

import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.programs import Lab, eventually  # noqa: E402

SIGNALS = [("input", f"u{i}") for i in range(4)] + [("output", f"y{i}") for i in range(4)]
RIG = 'name = "bench"\nperiod_s = 0.01\n' + "".join(
    f'[[{kind}]]\nname = "{name}"\nmin = -10\nmax = 10\n' for kind, name in SIGNALS
)


def write_log(path, rows):
    values = np.random.default_rng(0).normal(size=(10_007, len(SIGNALS)))
    lines = [",".join(f"{value:.6f}" for value in row) for row in values]
    with open(path, "w") as file:
        print("time", *(name for _, name in SIGNALS), sep=",", file=file)
        file.writelines(f"{k / 100:.2f},{lines[k % len(lines)]}\n" for k in range(rows))


def peak_mb(pid):
    """0 once the process has ended."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024 if "VmHWM:" in status else 0


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def with_flyball(lab, log):
    """From the command's start to its end, with the data report and a durable commit."""
    server = lab.start("flyball-server", stderr=subprocess.DEVNULL)
    eventually((lab.home / "server.sock").exists)
    rig, quiet = lab.write("rig.toml", RIG), subprocess.DEVNULL
    started = time.perf_counter()
    client, client_mb = lab.start("flyball", "import", log, "--rig", rig, stdout=quiet, stderr=quiet), 0
    while mb := peak_mb(client.pid):
        client_mb = mb
        time.sleep(0.005)
    seconds, cpu = time.perf_counter() - started, cpu_seconds(client.pid) + cpu_seconds(server.pid)
    assert client.wait() == 0
    return seconds, cpu, f"command {client_mb:.0f} MB, server {peak_mb(server.pid):.0f} MB"


def with_pandas(lab, log):
    """Without the time that Python and pandas take to start."""
    started, cpu = time.perf_counter(), time.process_time()
    with sqlite3.connect(lab.folder / "pandas.db") as database:
        pandas.read_csv(log).to_sql("samples", database, index=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.perf_counter() - started, time.process_time() - cpu, f"{peak:.0f} MB"


for rows in map(int, sys.argv[1:] or [100_000, 1_000_000]):
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        log = lab.folder / "log.csv"
        write_log(log, rows)
        print(f"{rows:,} rows of 8 channels, {log.stat().st_size / 1e6:.0f} MB")
        ours, theirs = with_flyball(lab, log), with_pandas(lab, log)
        for name, (seconds, cpu, memory) in (("flyball", ours), ("pandas", theirs)):
            print(f"  {name:8}{seconds:6.2f} s, {cpu:6.2f} s of CPU, {memory}")
        print(f"  {theirs[0] / ours[0]:.1f} times as fast, {theirs[1] / ours[1]:.1f} times by CPU")
