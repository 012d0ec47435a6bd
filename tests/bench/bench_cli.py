#!/usr/bin/python3
"""Times the main commands and the Python client on small and large inputs, with each client's peak memory.

Usage: tests/bench/bench_cli.py [LARGE_ROWS]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import first_order, python_client  # noqa: E402
from support.programs import BIN, Lab  # noqa: E402

PYTHON = """
import json, sys, time, numpy as np, flyball
log = np.load(sys.argv[1])
with flyball.Client() as lab:
    marks = [time.perf_counter()]
    dataset = lab.upload("lag.toml", {"heat": log[1], "power": log[2] + 1e-6}, log[0])
    marks.append(time.perf_counter())
    assert len(lab.read(dataset).time) == log.shape[1]
    marks.append(time.perf_counter())
print(json.dumps(np.diff(marks).tolist()))
"""
SAVE = "import sys, numpy as np; np.save('log.npy', np.loadtxt(sys.argv[1], delimiter=',', skiprows=1).T)"


def measure(lab, words, stdin=os.devnull):
    """Seconds, peak megabytes and output. GNU time starts it, since a child of Python inherits Python's peak."""
    peak, output = lab.folder / "peak", lab.folder / "output"
    with open(stdin) as source, open(output, "w") as sink:
        started = time.perf_counter()
        command = ["/usr/bin/time", "-f", "%M", "-o", peak, *words]
        done = subprocess.run(command, cwd=lab.folder, env=lab.env, stdin=source, stdout=sink, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - started
    assert done.returncode == 0, done.stderr
    return seconds, int(peak.read_text()) / 1024, output


def show(name, rows, seconds, megabytes):
    print(f"{name:34}{rows or '':>10}{1000 * seconds:12.1f}{megabytes:10.0f}", flush=True)


def flyball(lab, name, rows, *words, repeat=1, **options):
    results = [measure(lab, [BIN / "flyball", *words], **options) for _ in range(repeat)]
    show(name, rows, statistics.median(result[0] for result in results), results[-1][1])


def bench_size(lab, rows):
    log = lab.write("log.csv", first_order.log_text(rows))
    flyball(lab, "import", rows, "import", log, "--rig", "lag.toml", "--name", f"n{rows}")
    flyball(lab, "datasets export", rows, "datasets", "export", f"n{rows}")
    flyball(lab, "train", rows, "train", f"n{rows}", "--out", "lag.policy")
    flyball(lab, "twin simulate", rows, "twin", "simulate", "lag.policy", log, "--warmup", "20")
    lines = lab.write("lines", "".join(f"{line.split(',', 1)[1]},8,8,8\n" for line in log.read_text().split()[1:]))
    flyball(lab, "policy step", rows, "policy", "step", "lag.policy", stdin=lines)
    measure(lab, [sys.executable, "-c", SAVE, log])
    _, megabytes, output = measure(lab, [sys.executable, "-c", PYTHON, "log.npy"])
    for name, seconds in zip(("Python upload", "Python read"), json.loads(output.read_text()), strict=True):
        show(name, rows, seconds, megabytes)


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Lab(folder) as lab:
        python_client.install(lab)
        lab.write("lag.toml", first_order.RIG)
        print(f"{'':34}{'rows':>10}{'ms':>12}{'MB':>10}")
        show("peer: python3 -c 'import grpc'", 0, *measure(lab, [sys.executable, "-c", "import grpc"])[:2])
        flyball(lab, "--version", 0, "--version", repeat=21)
        flyball(lab, "runs list, starting the server", 0, "runs", "list")
        flyball(lab, "runs list", 0, "runs", "list", repeat=21)
        large = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
        for rows in (3000, large // 10, large):
            bench_size(lab, rows)
        flyball(lab, "demo", 0, "demo")


if __name__ == "__main__":
    main()
