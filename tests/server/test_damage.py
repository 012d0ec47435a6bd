"""Damaged databases and backups."""

import contextlib
import random
import sqlite3

import pytest
from support.api import Code, FakeGateway, excited_tank, samples

ROWS = 5000


def counting(first):
    values = [first + row + 0.25 for row in range(ROWS)]
    return samples(range(ROWS), values, values)


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def flip_a_bit(path, sql):
    """In the middle of the blob that `sql` selects."""
    [(blob,)] = query(path, sql)
    content = bytearray(path.read_bytes())
    middle = blob[len(blob) // 2 :][:48]
    assert content.count(middle) == 1
    content[content.index(middle)] ^= 1
    path.write_bytes(content)


THIRD_BLOCK = "SELECT columns FROM blocks JOIN payloads ON id = payload WHERE item = {} AND first_row = 2048"


@pytest.fixture
def backup(lab, server):
    """Of run-1, dataset-1 and dataset-2, and a job with its twin and policy. The server has ended."""
    gateway = FakeGateway(server.api)
    gateway.start()
    gateway.deliver(gateway.batch(events=[{"kind": "gap"}]))
    gateway.finish(counting(0))
    server.api.upload(counting(ROWS))
    server.api.train(server.api.upload(excited_tank()).meta.id)
    lab.run("server", "backup", "lab.db")
    server.kill()
    return lab.folder / "lab.db"


def test_a_damaged_database_never_replaces_a_backup(lab, server, backup):
    good = backup.read_bytes()
    flip_a_bit(lab.home / "flyball.db", THIRD_BLOCK.format(2))
    server.start()
    said = lab.run("server", "backup", "lab.db", status=1).stderr
    assert "dataset-1" in said and "lab.db.damaged" in said
    assert backup.read_bytes() == good
    server.api.fails(Code.DATA_LOSS, "Admin.Backup")
    server.kill()

    # The database itself can be repaired in place, or replaced by that copy.
    for copy in (lab.home / "flyball.db", "lab.db.damaged"):
        assert "dataset-1 keeps 3976 of its 5000 samples" in lab.run("server", "restore", copy).stderr
    server.start()
    lab.run("server", "backup", "lab.db")


def test_a_restore_saves_what_is_sound_and_names_the_rest(lab, server, backup):
    flip_a_bit(backup, THIRD_BLOCK.format(1))
    flip_a_bit(backup, THIRD_BLOCK.format(2))
    with contextlib.closing(sqlite3.connect(backup)) as db:
        db.executescript("""
            UPDATE files SET checksum = checksum + 1 WHERE CAST(bytes AS TEXT) LIKE 'flyball-policy%';
            UPDATE journal SET body = x'ff';
            UPDATE summaries SET body = x'ff' WHERE item IN (SELECT key FROM items WHERE kind = 'job')""")
    said = lab.run("server", "restore", "lab.db").stderr
    for loss in (
        "run-1 keeps 3976",
        "run-1 has lost an event",
        "dataset-1 keeps 3976",
        "policy-1 is lost",
        "job-1 is lost",
    ):
        assert loss in said
    assert "dataset-2" not in said and "twin-1" not in said

    server.start()
    api = server.api
    server.assert_sound()
    assert api.column("run-1") == [row + 0.25 for row in range(ROWS) if not 2048 <= row < 3072]
    run = api("Runs.Get", id="run-1")
    assert (run.samples, run.missing_samples, run.meta.labels.tags) == (3976, 1024, ["damaged"])
    assert api("Models.Get", id="twin-1", with_file=True).file
    assert [node.deleted for node in api("History.GetLineage", id="dataset-2").nodes] == [False, True, False, True]
    assert api.train("dataset-2").policy == "policy-2"
    assert api.upload(counting(ROWS)).samples == ROWS, "the log can be imported whole again"


@pytest.mark.parametrize("count", [6, pytest.param(None, marks=pytest.mark.campaign)])
def test_any_page_but_the_first_can_be_lost(lab, server, backup, count):
    good, size = backup.read_bytes(), 16384
    pages = range(1, len(good) // size)
    for page in random.Random(1).sample(pages, count or len(pages)):
        backup.write_bytes(good[: page * size] + random.Random(page).randbytes(size) + good[(page + 1) * size :])
        said = lab.run("server", "restore", "lab.db").stderr
        assert "is damaged" in said, page
        server.start()
        server.assert_sound()
        stored = [*server.api("Runs.List").runs, *server.api("Datasets.List").datasets]
        assert len(stored) == 3 or "lost" in said, page
        for each in stored:
            whole = {"run-1": counting(0), "dataset-1": counting(ROWS), "dataset-2": excited_tank()}[each.meta.id]
            values, true = server.api.column(each.meta.id), whole["outputs"][0]["values"]
            assert values == true or (f"{each.meta.id} keeps {len(values)} " in said and set(values) < set(true)), page
        server.kill()


@pytest.mark.parametrize("size", [0, 1])
def test_an_emptied_database_does_not_pass_as_new(lab, server, backup, size):
    database = lab.home / "flyball.db"
    log = (lab.home / "flyball.db-wal").read_bytes()
    database.write_bytes(database.read_bytes()[:size])
    said = lab.run("runs", "list", status=1).stderr
    assert "is empty" in said and "server restore" in said
    assert (lab.home / "flyball.db-wal").read_bytes() == log
    assert "check `flyball token list`" in lab.run("server", "restore", "lab.db").stderr
    assert len(lab.json("runs", "list")) == 1


def test_removing_the_database_begins_a_new_history(lab, server, backup):
    (lab.home / "flyball.db").unlink()
    assert lab.json("runs", "list") == []
    lab.run("server", "check")
