"""The job queue."""

import os
import signal
from pathlib import Path

import pytest
from support.api import Code, Server, excited_tank, rig_file, samples, state
from support.programs import eventually


@pytest.fixture
def source(api):
    return api.upload(excited_tank()).meta.id


def frozen_worker(server, source, **spec):
    """Starts a job and suspends its worker, so that it lasts however fast the machine is."""

    def workers():
        tasks = Path(f"/proc/{server.process.pid}/task").iterdir()
        try:
            return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]
        except OSError:  # A thread has ended.
            return []

    [job] = server.api("Jobs.Create", spec={"sources": [source], **spec}).jobs
    [worker] = eventually(workers)
    os.kill(worker, signal.SIGSTOP)
    return job.meta.id, worker


def test_a_job_reruns_to_the_same_policy_and_its_file_keeps_its_lineage(api, source):
    job = api.train(source, seed=3, options={"preview": "2"}, labels={"name": "gentle"})
    assert state(job) == "ACCEPTED" and job.version and job.report.figures
    assert job.resolved_options["preview"] == "2" and "move_weight" in job.resolved_options
    first = api("Models.Get", id="gentle", with_file=True)
    assert api("Models.Upload", file=first.file).meta.id == job.policy
    [again] = api("Jobs.Create", rerun=job.meta.id).jobs
    assert api("Models.Get", id=api.finished(again.meta.id).policy, with_file=True).file == first.file
    nodes = api("History.GetLineage", id=job.policy).nodes
    assert [node.meta.id for node in nodes] == [source, job.meta.id, job.policy]


def test_no_controller_is_a_result(api):
    job = api.train(api.upload(samples(range(400), [1] * 400, [2] * 400)).meta.id)
    assert state(job) == "REJECTED" and "because" in job.verdict.reason
    assert not api("Models.ListPolicies").models


def test_a_bad_request_queues_nothing(api, source):
    for spec, complaint in [
        ({"method": "magic"}, "magic"),
        ({"options": {"move_wieght": "1"}}, "move_wieght"),
        ({"sources": [source, source]}, "twice"),
        ({"rig_file": rig_file().replace('"m"', '"cm"')}, "in cm"),
        ({"rig_file": rig_file().replace("valve", "pump")}, 'no input named "pump"'),
        ({"time_limit_s": 1e9}, "--job-seconds"),
    ]:
        assert complaint in api.fails(Code.INVALID_ARGUMENT, "Jobs.Create", spec={"sources": [source]} | spec)
    api("Jobs.Create", spec={"rig_file": rig_file()}, validate_only=True)
    assert not api("Jobs.List").jobs


def test_a_sweep_makes_every_combination_once(api):
    source = api.upload(samples(range(3), [1] * 3, [2] * 3)).meta.id
    sweep = [{"name": "seed", "values": ["1", "2"]}, {"name": "preview", "values": ["0", "5"]}]
    for _ in range(2):
        api("Jobs.Create", spec={"sources": [source]}, sweep=sweep, request_id="once")
    jobs = api("Jobs.List", tags=["sweep-1"], ascending=True).jobs
    assert [(job.spec.seed, job.spec.options["preview"]) for job in jobs] == [(1, "0"), (1, "5"), (2, "0"), (2, "5")]
    assert len(api("Jobs.List").jobs) == 4


def test_cancelling_ends_the_worker_and_frees_its_place(lab):
    server = Server(lab, "--workers", "1")
    api = server.api
    source = api.upload(excited_tank(4000)).meta.id
    job, worker = frozen_worker(server, source)
    [waiting] = api("Jobs.Create", spec={"sources": [source]}).jobs
    assert state(api("Jobs.Cancel", id=waiting.meta.id)) == state(api("Jobs.Cancel", id=job)) == "CANCELLED"
    eventually(lambda: not Path(f"/proc/{worker}").exists())
    assert state(api.train(api.upload(excited_tank()).meta.id)) == "ACCEPTED"


def test_limits_and_crashes_fail_only_the_job(server, api):
    source = api.upload(excited_tank(4000)).meta.id
    assert "time limit" in api.train(source, "look-ahead", time_limit_s=0.01).error.message
    assert "memory limit" in api.train(source, "look-ahead", memory_limit_mb=1).error.message
    job, worker = frozen_worker(server, source)
    os.kill(worker, signal.SIGKILL)
    assert state(api.finished(job)) == "FAILED"
    assert not api("Models.ListPolicies").models


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_job_survives_a_restart(server, source, ending):
    [job] = server.api("Jobs.Create", spec={"sources": [source], "method": "pid"}).jobs
    server.process.send_signal(ending)
    server.process.wait()
    server.start()
    assert state(server.api.finished(job.meta.id)) == "ACCEPTED"
    assert len(server.api("Models.ListPolicies").models) == 1
