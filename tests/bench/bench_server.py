"""The server under load: /usr/bin/python3 tests/bench/bench_server.py [ingest] [history] [gateways]"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.api import Server, state
from support.programs import BIN, Lab

LOAD = BIN.parent / "tests/bin/server_load"


def load(lab, name, size):
    return map(float, subprocess.check_output([LOAD, name, str(size)], env=lab.env).split())


def median_ms(call):
    times = []
    for _ in range(9):
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def usage(server):
    process = Path(f"/proc/{server.process.pid}")
    peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 1024
    ticks = sum(map(int, (process / "stat").read_text().split()[13:15]))
    return f"server: peak {peak:.0f} MB, {ticks / os.sysconf('SC_CLK_TCK'):.1f} s of CPU"


def ingest(lab):
    server = Server(lab)
    seconds, with_end = load(lab, "ingest", 10_000_000)
    [peer_seconds] = load(lab, "rows", 2_600_000)
    run = server.api("Runs.Get", id="latest")
    rate, peer = run.samples / seconds, 2_600_000 / peer_seconds
    print(f"durable ingestion of {run.samples} samples of 8 channels: {rate / 1e6:.2f} M/s")
    print(f"  batched SQLite rows: {peer / 1e6:.2f} M/s, so {rate / peer:.1f} times as fast; {usage(server)}")
    print(f"  its metrics and hash, at its end: {with_end - seconds:.1f} s")
    for name, span in [("all", {}), ("a fifth", {"to_s": 20_000}), ("a hundredth", {"from_s": 500, "to_s": 1500})]:
        request = {"range": {"source": run.meta.id, **span}, "points": 2000}
        print(f"  2,000-point view of {name}: {median_ms(lambda r=request: server.api('History.View', **r)):.1f} ms")
    start = time.perf_counter()
    rows = sum(len(piece.samples.time) for piece in server.api("History.Read", source=run.meta.id))
    print(f"  read back in Python: {rows / (time.perf_counter() - start) / 1e6:.1f} M/s; {usage(server)}")


def history(lab):
    load(lab, "history", 100_000)
    server = Server(lab)
    print("a page of 50 from 100,000 runs, through gRPC from Python:")
    for query in [
        {},
        {"rig": "rig-3", "outcome": "tripped"},
        {"user": "user-3", "method": "pid", "tags": ["routine"]},
        {"tags": ["paper"]},
        {"note": "valve 1234 "},
        {"bounds": [{"metric": "rms_error", "max": 0.001}]},
        {"rig": "rig-3", "bounds": [{"metric": "overshoot", "max": 0.1}]},
        {"order_by": "rms_error"},
        {"order_by": "rms_error", "rig": "rig-3"},
        {"order_by": "rms_error", "outcome": "tripped", "user": "user-3"},
        {"order_by": "user", "rig": "rig-3"},
        {"order_by": "name", "method": "pid"},
        {"rig": "rig-3", "user": "nobody", "method": "pid", "outcome": "completed"},
    ]:
        found = len(server.api("Runs.List", **query).runs)
        print(f"  {median_ms(lambda q=query: server.api('Runs.List', **q)):5.1f} ms, {found:2} found: {query}")
    print(f"  {usage(server)}")


def gateways(lab):
    server = Server(lab)
    [seconds] = load(lab, "gateways", 60)
    runs = server.api("Runs.List", page_size=1000).runs
    whole = sum(state(run) == "COMPLETED" and len(server.api.column(run.meta.id)) == 6000 for run in runs)
    print(f"100 gateways at 100 Hz for a minute: {whole} runs whole after {seconds:.1f} s; {usage(server)}")
    server.assert_sound()


if __name__ == "__main__":
    subprocess.run(["cmake", "--build", BIN.parent, "--target", "server_load"], check=True, stdout=subprocess.DEVNULL)
    for name in sys.argv[1:] or ["ingest", "history", "gateways"]:
        # In the build folder, since /tmp may be in memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=BIN.parent) as folder, Lab(folder) as lab:
            {"ingest": ingest, "history": history, "gateways": gateways}[name](lab)
