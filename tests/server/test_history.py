"""Datasets, labels, lineage and deletion."""

import math

import numpy as np
import pytest
from support.api import Code, FakeGateway, excited_tank, rig_file, samples


def test_an_upload_reads_back_exactly_and_is_stored_once(api):
    values = [0.1, -0.0, 5e-324, 1.7976931348623157e308, math.nan]
    whole = api.upload(samples(range(5), values, values))
    assert np.array(api.column(whole.meta.id)).tobytes() == np.array(values).tobytes()
    split = [samples(range(2), values[:2], values[:2]), samples(range(2, 5), values[2:], values[2:])]
    assert api.upload(*split).meta.id == whole.meta.id
    named = api.upload(*split, labels={"name": "copy"})
    assert named.meta.id != whole.meta.id and named.sha256 == whole.sha256


@pytest.mark.parametrize(
    ("last", "complaint"),
    [
        ({}, "without `finish`"),
        ({"samples": samples([0], [1], [1]), "finish": True}, "never go back"),
        ({"samples": samples([10**6], [math.inf], [1]), "finish": True}, "infinite"),
        ({"samples": {"outputs": [{"values": [1]}]}, "finish": True}, "0 columns of inputs"),
    ],
)
def test_a_bad_upload_leaves_nothing(api, last, complaint):
    many = range(140_000)  # Enough for a part to be committed.
    stream = [{"header": {"rig_file": rig_file()}, "samples": samples(many, many, many)}, last]
    assert complaint in api.fails(Code.INVALID_ARGUMENT, "Datasets.Upload", stream)
    assert not api("Datasets.List").datasets
    assert api.upload(excited_tank()).meta.id == "dataset-1"


def test_ranges_and_views_keep_a_spike(api):
    level = np.zeros(50_000)
    level[31_234] = 9
    source = api.upload(samples(range(50_000), level, level)).meta.id
    assert api.column(source, from_s=3123.25, to_s=3123.55) == [0, 9, 0]
    view = api("History.View", range={"source": source}, points=100)
    assert len(view.high.time) == 100 and not view.exact
    assert sorted(view.high.outputs[0].values) == [0] * 99 + [9] and max(view.low.outputs[0].values) == 0
    assert api("History.View", range={"source": source, "to_s": 5}).exact
    assert api("History.Inspect", sources=[source]).figures


def test_names_and_tags_stand_for_ids_and_stay_text(api):
    odd = "'; DROP TABLE items; -- 100% <b>é"
    first = api.upload(excited_tank(seed=1), labels={"name": odd, "tags": ["cold"], "note": odd}).meta.id
    second = api.upload(excited_tank(seed=2), labels={"tags": ["cold"], "note": "1000 rows"}).meta.id
    assert [api("Datasets.Get", id=each).meta.id for each in (odd, "cold", "latest")] == [first, second, second]
    assert [each.meta.id for each in api("Datasets.List", note="100%").datasets] == [first]
    assert [each.meta.id for each in api("Datasets.List", order_by=odd).datasets] == [second, first]
    api.fails(Code.ALREADY_EXISTS, "History.Label", item={"id": second}, name=odd)
    api.fails(Code.INVALID_ARGUMENT, "History.Label", item={"id": second}, name="run-7")
    api("History.Label", item={"id": second}, remove_tags=["cold"], note="")
    assert api("Datasets.Get", id="cold").meta.id == first
    assert "is a dataset" in api.fails(Code.INVALID_ARGUMENT, "Runs.Get", id=first)
    assert "completed" in api.fails(Code.INVALID_ARGUMENT, "Runs.List", outcome="finished")


def test_latest_is_the_last_one_stored_though_the_clock_was_set_back(server):
    gateway = FakeGateway(server.api)
    gateway.start()
    gateway.finish(samples([0], [1], [1]))
    server.alter("UPDATE items SET created = created + 3600000000")
    server.api.upload(samples([0], [2], [2]))
    assert server.api.column("latest") == [2]


def test_deletion_never_breaks_a_lineage_silently(server, api):
    dataset = api.upload(excited_tank(), labels={"name": "first"})
    job = api.train("first")
    assert job.meta.id in api.fails(Code.FAILED_PRECONDITION, "History.Delete", item={"id": "first"})
    api("History.Delete", item={"id": "first"}, force=True)
    source = api("History.GetLineage", id=job.policy).nodes[0]
    assert (source.meta.id, source.deleted, source.sha256) == (dataset.meta.id, True, dataset.sha256)
    assert "has been deleted" in api.fails(Code.NOT_FOUND, "Jobs.Create", rerun=job.meta.id)
    assert api.upload(excited_tank(), labels={"name": "first"}).meta.id == "dataset-2"
    assert api("Jobs.Get", id=job.meta.id).spec.rig_file == rig_file()
    server.assert_sound()
