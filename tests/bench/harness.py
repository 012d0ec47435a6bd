"""What the benchmarks share: a lab that measures time and peak memory, and Markdown tables."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support.programs import BIN, Lab, eventually, free_port

TOOLS = BIN.parent / "tests/bin"
SAMPLES = (3000, 30_000, 100_000, 1_000_000)
REFUSED = 3
MOST_REPEATS, ENOUGH_S = 7, 0.4
JOB_LIMIT_S = 60
# Ten times the work may take a little more than ten times as long, from caches and noise alone.
GROWTH_ALLOWANCE = 1.25

clock = time.perf_counter
failures = []


@dataclass
class Cost:
    """Seconds, and the peak megabytes of each process that took part."""

    seconds: float
    client: float = 0
    server: float = 0
    worker: float = 0
    refused: bool = False

    def __str__(self):
        return duration(self.seconds) + ", refused" * self.refused

    def memory(self):
        return " / ".join(f"{peak:.0f}" for peak in [self.client, self.server, self.worker][: 3 if self.worker else 2])


def figure(value):
    """With two significant digits, or three from 100 up."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 9.95 else f"{value:#.2g}"


def duration(seconds):
    unit, name = next((pair for pair in [(1, "s"), (1e-3, "ms")] if seconds >= pair[0]), (1e-6, "µs"))
    return f"{figure(seconds / unit)} {name}"


def megabytes(pid, field="VmHWM"):
    """The peak of a process's resident memory, or 0 once it has ended."""
    with suppress(OSError, TypeError):
        return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
    return 0


def forget_peak(pid):
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def cpu_seconds(pid):
    """With that of its ended children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def children_peaks(pid):
    """A list that fills with the peaks of a process's children, which are gone before anyone else could ask."""
    peaks, done = [0], threading.Event()

    def watch():
        while not done.wait(0.025):
            with suppress(OSError):
                for path in Path(f"/proc/{pid}/task").glob("*/children"):
                    peaks.extend(map(megabytes, path.read_text().split()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def median_seconds(action, before=lambda: None, least_repeats=1):
    """Quick actions are repeated. `before` is not timed."""
    times, began = [], time.monotonic()
    while len(times) < least_repeats or (len(times) < MOST_REPEATS and time.monotonic() - began < ENOUGH_S):
        before()
        started = clock()
        action()
        times.append(clock() - started)
    return statistics.median(times)


class Bench(Lab):
    """A lab with a server of its own. It is in the build folder, since /tmp may be in memory, where a sync is free."""

    def __init__(self):
        self.scratch = tempfile.TemporaryDirectory(dir=BIN.parent, ignore_cleanup_errors=True)
        super().__init__(self.scratch.name)
        self.address = f"unix:{self.home}/server.sock"
        self.output = self.folder / "output"
        listen = ["--listen", f"127.0.0.1:{free_port()}"]
        self.server = self.start("flyball-server", *listen, stderr=subprocess.DEVNULL)
        eventually((self.home / "server.sock").exists)

    def __exit__(self, *_):
        super().__exit__()
        self.scratch.cleanup()

    def call(self, action, **options):
        """The cost of a function. The client's memory is what it adds to this process's."""
        for pid in ("self", self.server.pid):
            forget_peak(pid)
        held = megabytes("self", "VmRSS")
        with children_peaks(self.server.pid) as workers:
            seconds = median_seconds(action, **options)
        return Cost(seconds, max(0, megabytes("self") - held), megabytes(self.server.pid), max(workers))

    def flyball(self, *words, stdin=os.devnull, **options):
        """The cost of a command, whose standard output is left in `output`."""
        peak, statuses = self.folder / "peak", []
        # GNU time starts it, since a child of Python would inherit Python's peak.
        command = ["/usr/bin/time", "-q", "-f", "%M", "-o", peak, BIN / "flyball", *map(str, words)]

        def run():
            with open(stdin) as source, self.output.open("w") as sink:
                streams = {"stdin": source, "stdout": sink, "stderr": subprocess.PIPE}
                done = subprocess.run(command, cwd=self.folder, env=self.env, text=True, **streams)
            assert done.returncode in (0, REFUSED), done.stderr
            statuses.append(done.returncode)

        cost = self.call(run, **options)
        cost.client, cost.refused = int(peak.read_text()) / 1024, REFUSED in statuses
        return cost

    def learn(self, command, *words):
        """The cost of `train` or `identify` on dataset-1."""
        return self.flyball(command, "dataset-1", *words, "--time-limit", JOB_LIMIT_S)

    def step_seconds(self, policy, lines, rounds=1):
        """The mean time of `policy step` for a line, with parsing and printing, and without the program's start."""

        def seconds(text):
            return self.flyball("policy", "step", policy, stdin=self.write("lines", text)).seconds

        text = "".join(",".join(f"{value:.9g}" for value in line) + "\n" for line in lines)
        return (seconds(text * rounds) - seconds("")) / (len(lines) * rounds)


def attempt(name, measure):
    """The result of measure(), or None if it fails, which makes the benchmark fail at its end."""
    try:
        return measure()
    except Exception:
        failures.append(name)
        print(f"{name} failed.\n{traceback.format_exc()}", file=sys.stderr)


def print_row(*cells):
    print("|", " | ".join("failed" if cell is None else str(cell) for cell in cells), "|", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def measure_row(name, measure):
    """`measure` returns the cells after the name."""
    print_row(name, *attempt(name, measure) or [None])


def beside(ours, peer):
    """A peer's seconds, and how many times ours they are."""
    return f"{duration(peer)} ({figure(peer / ours)}×)"


class Peer(str):
    """The name of a job that does what the one before it did, without Flyball."""


def print_growth(heading, sizes, jobs):
    """A row for each (name, measure) that jobs(bench, size) yields, and a column for each size."""
    rows = {}

    def measure_column(size):
        with Bench() as bench:
            for name, measure in jobs(bench, size):
                rows.setdefault(name, {})[size] = attempt(f"{name} at {size}", measure)

    for size in sizes:
        attempt(f"{heading} at {size}", lambda size=size: measure_column(size))
    print_head(heading, *(f"{size:,}" for size in sizes), "Growth", "MB")
    ours = []
    for name, row in rows.items():
        costs = [row.get(size) for size in sizes]
        if isinstance(name, Peer):
            cells = [a and b and beside(a.seconds, b.seconds) for a, b in zip(ours, costs, strict=True)]
            print_row(f"*{name}*", *cells, "", costs[-1] and f"{costs[-1].client:.0f}")
        else:
            ours = costs
            print_row(name, *costs, growth(costs, sizes), costs[-1] and costs[-1].memory())


def growth(costs, sizes):
    """How many times as long the last size takes as the one before."""
    if None in costs[-2:]:
        return None
    ratio = costs[-1].seconds / costs[-2].seconds
    is_linear = ratio <= GROWTH_ALLOWANCE * sizes[-1] / sizes[-2]
    return f"{figure(ratio)}×" if is_linear else f"**{figure(ratio)}×, superlinear**"


def main(*tables):
    for table in tables:
        attempt(table.__name__, table)
    sys.exit("Failed: " + "; ".join(failures) if failures else 0)
