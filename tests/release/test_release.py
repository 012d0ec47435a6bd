"""What Flyball 0.1.0 stored opens whole, and gives the answers that it gave then."""

import copy
import gzip
import json

import pytest
from release import stored
from support.programs import eventually
from support.tank_device import COUNTER, TankDevice

THEN = json.loads(gzip.decompress((stored.FOLDER / "answers.json.gz").read_bytes()))


def assert_holds(now, then, where=""):
    """An answer may have gained fields, but nothing else."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where}/{key}"
            assert_holds(now[key], value, f"{where}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for i, value in enumerate(then):
            assert_holds(now[i], value, f"{where}/{i}")
    else:
        assert now == then, where


@pytest.fixture
def old_lab(lab):
    stored.unpack_home(lab)
    stored.start_server(lab)
    return lab


@pytest.mark.parametrize("name", THEN["costs"])
def test_a_policy_controls_as_well_as_it_did(lab, name):
    for now, then in zip(stored.costs(lab, stored.FOLDER / f"{name}.policy"), THEN["costs"][name], strict=True):
        assert now <= 1.01 * then


def test_a_twin_runs_as_it_did(lab):
    assert stored.free_run(lab, stored.FOLDER / "tank.twin") == pytest.approx(THEN["free_run"], abs=1e-6)


def test_a_policy_without_safe_values_gives_the_sketch_none(lab):
    assert "safe value" in lab.run("policy", "export", stored.FOLDER / "tank-pid.policy", "--c", "c").stderr
    assert "#error" in (lab.folder / "c/policy_sketch/policy_sketch.ino").read_text()


def take_step_figures(history):
    """Removes those of the one deployment, and returns them by name."""
    metrics = history["runs"]["run-2"]["show"]["metrics"]
    taken = [each for each in metrics if each["name"].endswith(("overshoot", "settling_time"))]
    metrics[:] = [each for each in metrics if each not in taken]
    return {each["name"]: each["value"] for each in taken}


def test_the_database_opens_whole(old_lab):
    now, then = stored.history(old_lab), copy.deepcopy(THEN["history"])
    # That release counted the early move toward the second step, so these figures are measured again.
    assert take_step_figures(then)["overshoot"] > 20
    figures, level = take_step_figures(now), stored.columns(old_lab, "runs", "run-2")["level"]
    assert figures["overshoot"] == pytest.approx(100 * (level[:25].max() - 2) / (2 - level[0]))
    assert figures["settling_time"] == pytest.approx(0.2)
    assert_holds(now, then)
    assert_holds(old_lab.json("token", "list"), THEN["tokens"])
    assert_holds(old_lab.json("server", "audit"), THEN["audit"])
    old_lab.run("server", "check")


def test_the_database_takes_new_work_on_its_old_runs(old_lab):
    policy = old_lab.json("jobs", "rerun", "job-2")["id"]
    assert policy not in THEN["history"]["policy"]
    lineage = old_lab.run("lineage", policy).stdout
    assert "run-1" in lineage
    assert "dataset-1" in lineage


def test_the_spool_is_delivered_whole_and_its_fault_stays_latched(old_lab):
    device = TankDevice()
    old_lab.write("tank.toml", device.rig(0.04, more=COUNTER))
    assert old_lab.json("runs", "show", "run-3")["samples"] < len(THEN["acted_on"]) / 2
    gateway = old_lab.start("flyball-gateway", "tank.toml", "--server", f"unix:{old_lab.home}/server.sock")

    eventually(lambda: old_lab.json("runs", "show", "run-3")["state"] == "TRIPPED")
    assert set(THEN["acted_on"]) <= set(stored.columns(old_lab, "runs", "run-3")["count"])
    assert_holds(stored.describe(old_lab, "runs", "run-3"), THEN["delivered"])
    assert "flyball reset" in old_lab.run("record", "tank", "--duration", "1s", status=3).stderr
    gateway.terminate()
    gateway.wait()
    device.close()
