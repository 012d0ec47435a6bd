"""The server under its heaviest loads."""

import subprocess

import harness
from harness import Bench, beside, duration, figure, measure_row
from support.api import Api, state

LONG_RUN, PEER_ROWS, GATEWAY_SECONDS = 10_000_000, 2_500_000, 60


def load(bench, name, size):
    return map(float, subprocess.check_output([harness.TOOLS / "server_load", name, str(size)], env=bench.env).split())


def peak(bench):
    return f"{harness.megabytes(bench.server.pid):.0f}"


def ingestion(bench):
    seconds, with_end = load(bench, "ingest", LONG_RUN)
    assert Api(bench.address)("Runs.Get", id="latest").samples == LONG_RUN
    [peer] = load(bench, "rows", PEER_ROWS)
    ours = f"{duration(seconds)}, or {figure(LONG_RUN / seconds / 1e6)} M/s; then {duration(with_end - seconds)}"
    return (
        f"{ours} for metrics and hash",
        f"Batched SQLite rows, {beside(seconds, peer * LONG_RUN / PEER_ROWS)}",
        peak(bench),
    )


def views(bench):
    api, spans = Api(bench.address), [{}, {"to_s": 20_000}, {"from_s": 500, "to_s": 1500}]
    costs = [bench.call(lambda s=span: api("History.View", range={"source": "latest", **s})) for span in spans]
    return max(costs, key=lambda cost: cost.seconds), "", peak(bench)


def gateways():
    with Bench() as bench:
        load(bench, "gateways", GATEWAY_SECONDS)
        cpu, api = harness.cpu_seconds(bench.server.pid), Api(bench.address)
        runs = api("Runs.List", page_size=1000).runs
        whole = sum(state(run) == "COMPLETED" and len(api.column(run.meta.id)) == 100 * GATEWAY_SECONDS for run in runs)
        assert whole == 100 and not api("Admin.Check").problems
        return f"Nothing lost; {duration(cpu)} of CPU", "", peak(bench)


def server():
    harness.print_head("Load", "Flyball", "Peer", "MB")
    with Bench() as bench:
        measure_row(f"Durable ingestion of {LONG_RUN:,} samples of 8 channels", lambda: ingestion(bench))
        measure_row("A 2,000-point view of them, the slowest of three zooms", lambda: views(bench))
    measure_row(f"100 gateways at 100 Hz for {GATEWAY_SECONDS} s", gateways)


if __name__ == "__main__":
    harness.main(server)
