"""Runs, with a gateway that does what the test tells it."""

import math
import threading
import time

import grpc
import numpy as np
import pytest
from support.api import Code, FakeGateway, excited_tank, message_class, samples, state
from support.programs import eventually


@pytest.fixture
def gateway(api):
    return FakeGateway(api)


def ramp(numbers, **groups):
    return samples(numbers, numbers, [1] * len(numbers), **groups)


def test_batches_are_stored_once_and_gaps_show(api, gateway):
    run = gateway.start()
    first = gateway.batch(samples=ramp(range(5)), events=[{"kind": "gap"}])
    second = gateway.batch(samples=ramp(range(8, 10)))
    gateway.deliver(first)
    gateway.deliver(first, second)
    gateway.deliver(gateway.batch(samples=ramp(range(9, 12))))  # Overlaps, under a new number.
    gateway.finish(outcome="STOPPED", reason="Enough.")
    gateway.finish(outcome="INTERRUPTED")
    stored = api("Runs.Get", id=run)
    assert (state(stored), stored.end_reason) == ("STOPPED", "Enough.")
    assert (stored.samples, stored.missing_samples, len(stored.events)) == (9, 3, 1)
    assert api.column(run) == [0, 1, 2, 3, 4, 8, 9, 10, 11]


def test_a_column_that_begins_late_is_nan_before(api, gateway):
    run = gateway.start()
    gateway.deliver(gateway.batch(samples=ramp(range(30_000))))
    gateway.finish(ramp(range(30_000, 30_002), shadow=[7, 8]))
    shadow = api.column(run, "shadow")
    assert np.isnan(shadow[:30_000]).all() and shadow[30_000:] == [7, 8]


def test_misshapen_samples_are_marked_and_do_not_jam_the_spool(api, gateway):
    run = gateway.start()
    gateway.deliver(gateway.batch(samples=samples(range(3), [1, 2, 3], [1])), gateway.batch(samples=ramp([3])))
    stored = api("Runs.Get", id=run)
    assert (stored.samples, stored.missing_samples) == (1, 3)
    assert "differ in length" in stored.events[0].text


def test_an_unknown_run_is_recovered(api, gateway):
    gateway.run_key = "from-before-the-restore"
    gateway.finish(ramp(range(4)))
    assert api.column("recovered") == [0, 1, 2, 3]


def test_a_refused_run_is_not_stored(api, gateway):
    gateway.refusal = {"code": 9, "message": "A fault is latched."}
    spec = {"duration_s": 1, "recording": {}}
    assert api.fails(Code.FAILED_PRECONDITION, "Runs.Start", rig="tank", spec=spec) == "A fault is latched."
    for duration in (0, -1, math.inf, math.nan):
        api.fails(Code.INVALID_ARGUMENT, "Runs.Start", rig="tank", spec=spec | {"duration_s": duration})
    api.fails(Code.NOT_FOUND, "Runs.Start", rig="other", spec=spec)
    assert not api("Runs.List").runs


def test_a_repeated_start_starts_nothing(api, gateway):
    request = {"request_id": "once", "rig": "tank", "spec": {"duration_s": 1, "recording": {}}}
    assert api("Runs.Start", **request).meta.id == api("Runs.Start", **request).meta.id
    assert len(gateway.commands) == 1


def test_a_rig_shows_its_run_and_has_one_gateway(api, gateway):
    run = gateway.start()
    rig = api("Rigs.Get", rig="tank")
    assert (state(rig), rig.run, rig.owner) == ("RUNNING", run, api("Admin.WhoAmI").user)
    assert api("Rigs.Stop", rig="tank").run == run
    with pytest.raises(grpc.RpcError, match="Another gateway"):
        FakeGateway(api)
    again = FakeGateway(api, instance=gateway.hello["instance"])
    gateway.thread.join()
    again.close()
    assert state(api("Rigs.List").rigs[0]) == "OFFLINE"
    assert api("Runs.Get", id=run).gateway_offline
    api.fails(Code.UNAVAILABLE, "Rigs.Stop", rig="tank")


def test_a_run_that_its_gateway_forgot_is_interrupted_until_its_end_arrives(api, gateway):
    run = gateway.start()
    gateway.close()
    FakeGateway(api)
    eventually(lambda: state(api("Runs.Get", id=run)) == "INTERRUPTED")
    gateway.finish(ramp(range(3)))
    assert state(api("Runs.Get", id=run)) == "COMPLETED" and api.column(run) == [0, 1, 2]


def test_a_forgotten_run_is_closed_while_the_next_one_delivers(api, gateway):
    forgotten, current = gateway.start(), gateway.start()

    def closed():
        gateway.deliver(gateway.batch(samples=ramp([gateway.sequence])))
        return state(api("Runs.Get", id=forgotten)) == "INTERRUPTED"

    eventually(closed)
    assert state(api("Runs.Get", id=current)) == "RUNNING"


def test_a_run_waits_only_so_long_for_its_gateway_and_late_samples_are_stored_once(server):
    gateways = [FakeGateway(server.api, name) for name in ("short", "long", "endless", "old")]
    specs = [{}, {"duration_s": 7200}, {"until_stopped": True}, {"until_stopped": True}]
    runs = [gateway.start(recording={}, **spec) for gateway, spec in zip(gateways, specs, strict=True)]
    late, first = gateways[0], gateways[0].batch(samples=ramp(range(3)))
    late.deliver(first)
    server.alter("UPDATE items SET created = created - iif(rig = 'old', 25, 1) * 3600000000")
    api = late.api = server.api

    def states():
        return [state(api("Runs.Get", id=run)) for run in runs]

    eventually(lambda: states() == ["INTERRUPTED", "RUNNING", "RUNNING", "INTERRUPTED"])
    assert "not known" in api("Runs.Get", id=runs[0]).end_reason
    job = api.train(runs[0]).meta.id

    late.deliver(first, late.batch(samples=ramp(range(3, 5))))
    again = api("Runs.Get", id=runs[0])
    assert (state(again), again.end_reason, len(again.metrics)) == ("RUNNING", "", 0)
    late.finish(ramp([5]))
    assert states()[0] == "COMPLETED" and api.column(runs[0]) == list(range(6))
    assert "arrived since" in api.fails(Code.FAILED_PRECONDITION, "Jobs.Create", rerun=job)


def test_a_run_whose_rig_file_cannot_be_read_still_ends(server, gateway):
    run = gateway.start()
    server.alter("DELETE FROM attachments WHERE role = 'rig'")
    gateway.api = server.api
    gateway.finish(ramp(range(3)))
    assert state(server.api("Runs.Get", id=run)) == "COMPLETED"


def start_behind_another(api, gateway):
    """Two starts, the first of which the gateway leaves unanswered for now."""
    gateway.answering.clear()
    gateway.commands.clear()
    request = message_class("flyball.v1.StartRunRequest")(rig="tank", spec={"duration_s": 1, "recording": {}})
    start = api.channel.unary_unary("/flyball.v1.Runs/Start")
    first = start.future(request.SerializeToString())
    eventually(lambda: gateway.commands)
    second = start.future(request.SerializeToString())
    time.sleep(0.2)
    return first, second


def test_a_start_that_had_to_wait_does_not_outlive_its_client(api, gateway):
    first, second = start_behind_another(api, gateway)
    second.cancel()
    api("Admin.WhoAmI")  # It follows the cancellation on the same connection.
    gateway.answering.set()
    first.result()
    gateway.start()
    assert len(gateway.commands) == 2


def test_a_stop_overrules_a_start_that_is_waiting(api, gateway):
    def overruled():  # On a busy machine, the calls may arrive in another order.
        first, second = start_behind_another(api, gateway)
        threading.Timer(0.2, gateway.answering.set).start()
        api("Rigs.Stop", rig="tank")
        first.result()
        return second.code() == Code.ABORTED

    eventually(overruled)
    assert [command.WhichOneof("kind") for command in gateway.commands] == ["start", "stop"]


def test_a_watcher_gets_its_backlog_then_the_news_then_the_end(api, gateway):
    run = gateway.start()
    gateway.deliver(gateway.batch(samples=ramp(range(10))))
    watch = api("Runs.Watch", id=run, backlog=2)
    assert list(next(watch).samples.number) == [8, 9]
    gateway.deliver(gateway.batch(samples=ramp([10]), events=[{"kind": "swap"}]))
    update = next(watch)
    assert list(update.samples.number) == [10] and update.events[0].kind == "swap"
    gateway.finish()
    assert [state(update.run) for update in watch] == ["COMPLETED"]


def test_a_watcher_that_never_reads_holds_nothing_up(api, gateway):
    run = gateway.start()
    stalled = api("Runs.Watch", id=run)
    for first in range(0, 400_000, 40_000):
        gateway.deliver(gateway.batch(samples=ramp(range(first, first + 40_000))))
    assert api("Rigs.Stop", rig="tank").run == run
    assert api("Runs.Get", id=run).samples == 400_000
    stalled.cancel()


def test_metrics_are_computed_compared_and_searchable(api, gateway):
    runs = []
    for error in (0.5, 0.25):
        runs.append(gateway.start(deployment={}))
        rows = samples(range(20), [5 - error] * 20, [10, 8] * 10, references=[5] * 20)
        gateway.finish(rows, timing={"ticks": 20, "lateness_p99_s": 1e-4})
    rows = {row.metric: list(row.values) for row in api("Runs.Compare", ids=runs).rows}
    assert rows["level.rms_error"] == rows["rms_error"] == [0.5, 0.25]
    assert rows["iae"] == pytest.approx([1, 0.5])
    assert (rows["valve.effort"], rows["saturation"], rows["jitter"]) == ([2, 2], [50, 50], [1e-4, 1e-4])
    assert rows["cost"][0] == pytest.approx((0.5 / 6) ** 2 + 0.1 * (2 / 10) ** 2)
    found = api("Runs.List", bounds=[{"metric": "rms_error", "max": 0.3}], kind="deployment", outcome="completed")
    assert [run.meta.id for run in found.runs] == runs[1:]
    assert "level.rms_error" in api.fails(Code.INVALID_ARGUMENT, "Runs.List", bounds=[{"metric": "rms", "max": 1}])
    api.fails(Code.INVALID_ARGUMENT, "Runs.List", order_by="newest")
    assert [run.meta.id for run in api("Runs.List", order_by="settling_time").runs] == runs[::-1]
    recording = gateway.start()
    for ascending, order in ((True, runs[::-1]), (False, runs)):
        listed = api("Runs.List", order_by="rms_error", ascending=ascending).runs
        assert [run.meta.id for run in listed] == [*order, recording]


def test_swaps_roll_back_in_order_and_enter_the_lineage(api, gateway):
    source = api.upload(excited_tank()).meta.id
    a, b, c = (api.train(source).policy for _ in range(3))
    run = gateway.start(deployment={"policy": a})
    changes = [{"swap_policy": b}, {"swap_policy": c}, {"roll_back": True}, {"roll_back": True}]
    assert [api("Runs.Adjust", id=run, change=change).policy for change in changes] == [b, c, b, a]
    assert [command.apply.change.swap_policy for command in gateway.commands[1:]] == [b, c, b, a]
    api.fails(Code.FAILED_PRECONDITION, "Runs.Adjust", id=run, change={"roll_back": True})
    edges = api("History.GetLineage", id=run).edges
    assert {getattr(edge, "from") for edge in edges if edge.to == run} == {a, b, c}
    assert "using it" in api.fails(Code.FAILED_PRECONDITION, "History.Delete", item={"id": a}, force=True)


def test_what_was_learned_in_a_tripped_run_deploys_only_with_an_override(api, gateway):
    policy = api.train(api.upload(excited_tank()).meta.id).policy
    run = gateway.start(deployment={"policy": policy})
    gateway.finish(outcome="TRIPPED", adapted_policy_file=gateway.commands[0].start.policy_file)
    kept = api("Runs.KeepAdapted", run=run).id
    with pytest.raises(grpc.RpcError, match="did not pass validation"):
        gateway.start(deployment={"policy": kept})
    forced = gateway.start(deployment={"policy": kept, "overrides": {"rejected_policy": True}})
    assert api("Runs.Get", id=forced).spec.deployment.overrides.rejected_policy
