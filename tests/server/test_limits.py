"""The limits on size and concurrency that docs/api.md states."""

import contextlib
import os
import queue
import sqlite3
import threading

import grpc
import pytest
from support.api import Api, Code, FakeGateway, message_class, rig_file, samples, schema
from support.programs import eventually


def failure(call):
    with pytest.raises(grpc.RpcError) as raised:
        call()
    return raised.value


def test_a_stranger_is_refused_before_the_request_is_read(server):
    never = queue.Queue()
    upload = Api(server.address).channel.stream_unary("/flyball.v1.Models/Upload")
    assert failure(lambda: upload(iter(never.get, None), timeout=60)).code() == Code.UNAUTHENTICATED
    never.put(None)


def test_no_method_reads_a_strangers_request_and_an_unknown_one_is_unimplemented(server):
    never, channel = queue.Queue(), Api(server.address).channel
    for name in [*schema()[0], "Runs.Unknown"]:
        call = channel.stream_stream("/flyball.v1." + name.replace(".", "/"))(iter(never.get, None), timeout=60)
        assert call.code() == (Code.UNIMPLEMENTED if name == "Runs.Unknown" else Code.UNAUTHENTICATED), name
        never.put(None)


def test_only_bulk_requests_may_be_large(api):
    assert "2 MiB" in api.fails(Code.RESOURCE_EXHAUSTED, "Runs.Get", id="x" * (3 << 20))
    assert "not a policy" in api.fails(Code.INVALID_ARGUMENT, "Models.Upload", file=bytes(3 << 20))
    api.fails(Code.RESOURCE_EXHAUSTED, "Models.Upload", file=bytes(33 << 20))


def test_text_that_is_not_utf8_is_bad_input(api):
    error = failure(lambda: api.channel.unary_unary("/flyball.v1.Runs/Get")(b"\x0a\x02\xb0C", timeout=60))
    assert error.code() == Code.INVALID_ARGUMENT and "UTF-8" in error.details()


def test_one_users_watchers_leave_room_for_others_and_for_a_stop(server):
    run = FakeGateway(server.api).start()
    script = server.enrol("script", "OPERATOR")
    watchers = [script("Runs.Watch", id=run) for _ in range(250)]
    for watcher in watchers:
        next(watcher)
    assert "250" in script.fails(Code.RESOURCE_EXHAUSTED, "Runs.Watch", id=run)
    assert server.api("Runs.Get", id=run).meta.id == script("Rigs.Stop", rig="tank").run == run


def test_clients_that_vanish_leave_no_thread_socket_or_draft(lab, server):
    def held():
        return [len(os.listdir(f"/proc/{server.process.pid}/{folder}")) for folder in ("task", "fd")]

    def drafts():
        with contextlib.closing(sqlite3.connect(f"file:{lab.home}/flyball.db?mode=ro", uri=True)) as db:
            return db.execute("SELECT count(*) FROM items WHERE number IS NULL").fetchone()[0]

    run = FakeGateway(server.api).start()
    threads, descriptors = held()
    clients = [Api(f"unix:{lab.home}/server.sock") for _ in range(60)]
    # One by one, since SQLite keeps a descriptor for each of the most readers that it has had at once.
    watchers = []
    for client in clients:
        watchers.append(client("Runs.Watch", id=run))
        next(watchers[-1])
    many, pieces = range(140_000), queue.Queue()
    request = message_class("flyball.v1.UploadDatasetRequest")
    pieces.put(request(header={"rig_file": rig_file()}, samples=samples(many, many, many)).SerializeToString())
    upload = clients[0].channel.stream_unary("/flyball.v1.Datasets/Upload").future(iter(pieces.get, None))
    eventually(drafts)
    for client in clients:
        client.channel.close()
    pieces.put(None)
    assert upload.code() == Code.CANCELLED
    # The server keeps some idle threads, and up to eight readers of the database.
    eventually(lambda: not drafts() and held()[0] < threads + 20 and held()[1] < descriptors + 50)


def test_reflection_holds_few_threads(server):
    reflect = Api(server.address).channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    list_services, ending = b"\x3a\x00", threading.Event()

    def ask():
        def requests():
            yield list_services
            ending.wait(120)

        stream = reflect(requests(), timeout=120)
        try:
            return stream if b"flyball.v1.Runs" in next(stream) else None
        except grpc.RpcError:
            return None

    streams = [ask() for _ in range(33)]
    assert all(streams[:32]) and not streams[32]
    streams[0].cancel()
    eventually(ask)
    ending.set()


def test_a_page_of_long_notes_fits_in_a_default_clients_message(api):
    source = api.upload(samples(range(3), [1] * 3, [2] * 3)).meta.id
    for _ in range(430):
        api.upload(samples([0], [1], [2]), labels={"note": "n" * 10_000})
    first = api("Datasets.List", page_size=1000)
    rest = api("Datasets.List", page_size=1000, page_token=first.next_page_token)
    assert len({each.meta.id for each in [*first.datasets, *rest.datasets]}) == 431
    assert rest.datasets[-1].meta.id == source and not rest.next_page_token


def test_the_widest_rig_reads_back_in_small_messages(api):
    signals = "".join(
        f'[[{kind}]]\nname = "{kind}{i}"\nmin = 0\nmax = 1\n' for kind in ("input", "output") for i in range(128)
    )
    columns = [{"values": range(2100)}] * 128
    wide = api.upload({"outputs": columns, "applied": columns}, rig_file='name = "wide"\nperiod_s = 1\n' + signals)
    pieces = api.read(wide.meta.id, from_s=7)
    assert max(piece.ByteSize() for piece in pieces) < 1.1 * 2**20
    assert [value for piece in pieces for value in piece.applied[127].values] == list(range(7, 2100))
    assert api("History.View", range={"source": wide.meta.id}).high.applied[127].values[-1] == 2099


def test_many_long_profiles_do_not_make_a_run_unreadable(lab, server):
    api = Api(f"unix:{lab.home}/server.sock", max_bytes=32 << 20)
    run = FakeGateway(api).start(deployment={})
    points = {"time_s": range(450_000), "value": range(450_000)}
    for output in "abcde":
        api("Runs.Adjust", id=run, change={"references": {"references": [{"output": output, "ramps": points}]}})
    assert [change.references.references[0].output for change in api("Runs.Get", id=run).changes] == ["d", "e"]
