"""Finding runs through each interface, as the history grows."""

import itertools
import subprocess

import clients
import harness
from support.api import Api

RUNS = (1000, 10_000, 100_000)
QUERIES = [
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
]


def jobs(bench, runs):
    subprocess.run(
        [harness.TOOLS / "server_load", "history", str(runs)], env=bench.env, check=True, capture_output=True
    )
    api = Api(bench.address)

    def slowest_query():
        costs = [bench.call(lambda query=query: api("Runs.List", **query)) for query in QUERIES]
        return max(costs, key=lambda cost: cost.seconds)

    yield f"gRPC: a page of 50, the slowest of {len(QUERIES)} filters and orders", slowest_query
    yield "`runs list`", lambda: bench.flyball("runs", "list")
    yield "`runs list`, filtered and sorted", lambda: bench.flyball("runs", "list", "--rig=rig-3", "--sort=rms_error")
    yield "`runs list`, all of them", lambda: bench.flyball("runs", "list", "--limit", 0)
    yield "`server check`", lambda: bench.flyball("server", "check")
    with clients.python(bench) as lab:
        yield "Python `runs`, 50 of one rig", lambda: bench.call(lambda: [*itertools.islice(lab.runs(rig="rig-3"), 50)])
    with clients.dashboard(bench) as page:
        yield "Dashboard: filtered and sorted", lambda: page.visit("runs?rig=rig-3&order=rms_error", "table", "rig-3")


def history():
    harness.print_growth("Runs in the history", RUNS, jobs)


if __name__ == "__main__":
    harness.main(history)
