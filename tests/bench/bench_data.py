"""Everything that reads, stores or shows samples, through each interface, as the samples grow."""

import sqlite3
import uuid
from contextlib import closing

import clients
import harness
import numpy as np
import pandas
import scipy.io
from harness import Peer
from support.api import Api, message_class
from synthetic import Heaters

RIG = Heaters(4)
BATCH_ROWS = 8000  # About 1 MiB.


def run_batches(log):
    """The log as a gateway would deliver it, with references that step."""
    columns = [*log.values(), *RIG.steps(len(log["time"]), 40, 55, 200).T]
    batches = []
    for start in range(0, len(log["time"]), BATCH_ROWS):
        time, *signals = (column[start : start + BATCH_ROWS].tolist() for column in columns)
        groups = np.reshape([{"values": values} for values in signals], (3, -1)).tolist()
        fields = dict(zip(("outputs", "applied", "references"), groups, strict=True))
        batches.append(message_class("flyball.v1.Samples")(number=range(start, start + len(time)), time=time, **fields))
    return [{"samples": samples} for samples in batches] + [{"end": {"outcome": "COMPLETED"}}]


def deliver(api, batches):
    key = uuid.uuid4().hex
    hello = {"rig_file": RIG.rig_file(), "instance": key}
    numbered = ({"sequence": i + 1, "run_key": key, **batch} for i, batch in enumerate(batches))
    list(api("Gateways.Deliver", ({"hello": hello, "batches": [batch]} for batch in numbered)))


def upkeep(bench):
    def sqlite_backup():
        with closing(sqlite3.connect(bench.home / "flyball.db")) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)

    copy = bench.folder / "backup.db"
    # Hundreds of megabytes go to the disk, whose pace varies.
    remove = {"before": lambda: copy.unlink(missing_ok=True), "least_repeats": 5}
    yield "`server check`", lambda: bench.flyball("server", "check")
    yield "`server backup`", lambda: bench.flyball("server", "backup", copy, **remove)
    yield Peer("SQLite's backup"), lambda: bench.call(sqlite_backup, **remove)


def files(bench, database):
    csv, mat, out = (bench.folder / name for name in ("log.csv", "log.mat", "out"))

    def store(frame):
        frame.to_sql("samples", database, index=False, if_exists="replace")

    def load():
        return pandas.read_sql("SELECT * FROM samples", database)

    def read_mat():
        return pandas.DataFrame({name: v.ravel() for name, v in scipy.io.loadmat(mat).items() if name[0] != "_"})

    yield "`convert` CSV", lambda: bench.flyball("convert", csv)
    yield Peer("pandas `read_csv`, `to_csv`"), lambda: bench.call(lambda: pandas.read_csv(csv).to_csv(out, index=False))
    # With a tag, the same samples are stored anew.
    yield "`import` CSV", lambda: bench.flyball("import", csv, "--rig", "heaters.toml", "--tag", "again")
    yield Peer("pandas `read_csv`, `to_sql`"), lambda: bench.call(lambda: store(pandas.read_csv(csv)))
    yield "`import` .mat", lambda: bench.flyball("import", mat, "--rig", "heaters.toml", "--tag", "again")
    yield Peer("SciPy `loadmat`, `to_sql`"), lambda: bench.call(lambda: store(read_mat()))
    yield "`datasets export` CSV", lambda: bench.flyball("datasets", "export", "dataset-1")
    yield "`datasets export` .mat", lambda: bench.flyball("datasets", "export", "dataset-1", "--out", "out.mat")
    yield Peer("`read_sql`, SciPy `savemat`"), lambda: bench.call(lambda: scipy.io.savemat(out, dict(load().items())))


def commands(bench):
    for name, line in {
        "`runs export` CSV": "runs export run-1",
        "`runs export` .mat": "runs export run-1 --out out.mat",
        "`inspect`": "inspect dataset-1",
        "`runs show`": "runs show run-1",
        "`runs compare`": "runs compare run-1 run-2",
        "`report`": "report run-1 --out out.html",
    }.items():
        yield name, lambda line=line: bench.flyball(*line.split())


def calls(bench, api, batches, log):
    yield "gRPC: deliver a run, with its metrics", lambda: bench.call(lambda: deliver(api, batches))
    yield "gRPC: read it", lambda: bench.call(lambda: all(api("History.Read", source="run-1")))
    yield "gRPC: a 2,000-point view", lambda: bench.call(lambda: api("History.View", range={"source": "run-1"}))
    with clients.python(bench) as lab:
        rig, labels = bench.folder / "heaters.toml", {"tags": ["again"]}
        yield "Python `upload`", lambda: bench.call(lambda: lab.upload(rig, log, log["time"], labels))
        yield "Python `read`", lambda: bench.call(lambda: lab.read("dataset-1"))
    with clients.dashboard(bench) as page:
        yield "Dashboard: plot a run", lambda: page.visit("run/run-1", "figure canvas")
        yield "Dashboard: overlay two", lambda: page.visit("compare/run-1,run-2", "figure canvas")


def jobs(bench, samples):
    log, api = RIG.store(bench, samples), Api(bench.address)
    scipy.io.savemat(bench.folder / "log.mat", log, oned_as="column")
    batches = run_batches(log)
    for _ in range(2):
        deliver(api, batches)
    yield from upkeep(bench)  # First, while the database holds just the log and the two runs.
    with closing(sqlite3.connect(bench.folder / "pandas.db")) as database:
        yield from files(bench, database)
    yield from commands(bench)
    yield from calls(bench, api, batches, log)


def data():
    harness.print_growth("Samples of 8 channels", harness.SAMPLES, jobs)


if __name__ == "__main__":
    harness.main(data)
