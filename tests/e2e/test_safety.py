"""The safety model, against a pymodbus device."""

import csv
import subprocess
import time

import pytest
from support.mishaps import DEATHS, TRIPS
from support.programs import eventually, free_port
from support.tank_device import SAFE, TankDevice, train_tank_policy


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return train_tank_policy(tmp_path_factory.mktemp("policy"))


@pytest.fixture
def device(lab):
    device = TankDevice()
    lab.write("tank.toml", device.rig())
    yield device
    for process in lab.processes:
        process.terminate()
        process.wait()
    device.close()


@pytest.fixture
def deploy(lab, device, policy):
    def start(*options, policy=policy):
        device.writes.clear()
        command = lab.start(
            "flyball", "deploy", policy, "--rig", "tank.toml", "--setpoint", "level=2", "--duration", "60s", *options,
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True,
        )  # fmt: skip
        device.wait_until_driven()
        return command

    return start


def ended_run(lab):
    return eventually(lambda: (run := lab.json("runs", "show", "latest"))["state"] != "RUNNING" and run)


def exported(lab):
    return list(csv.DictReader(lab.run("runs", "export", "latest").stdout.splitlines()))


def record(lab, **options):
    return lab.run("record", "tank.toml", "--duration", "0.2s", **options)


@pytest.mark.parametrize("mishap", TRIPS)
def test_a_trip_is_safe_and_latched_until_reset(lab, device, deploy, mishap):
    code, befall = TRIPS[mishap]
    lab.write("tank.toml", device.rig(timeout_s=0.3))
    command = deploy()
    befall(device, command)
    assert command.wait(30) == 3
    assert "level" in command.stderr.read()
    assert device.inflow == SAFE
    run = ended_run(lab)
    assert (run["state"], run["fault"]["code"]) == ("TRIPPED", code)
    assert len(run["fault"]["before"]["time"]) >= 5
    if code == "no_response":
        assert "check that level responds" in " ".join(event["text"] for event in run["events"])

    device.reading, device.mute, writes = None, False, len(device.writes)
    assert "flyball reset" in record(lab, status=3).stderr
    lab.run("reset", "tank.toml")
    assert len(device.writes) == writes
    record(lab)


@pytest.mark.parametrize("mishap", DEATHS)
def test_a_death_is_safe_and_the_run_is_marked(lab, device, deploy, mishap):
    command = deploy()
    DEATHS[mishap](device, command)
    device.wait_until_safe()
    command.wait(30)
    killed = mishap in ("SIGKILL to the gateway", "a hung gateway")
    assert ended_run(lab)["state"] == ("INTERRUPTED" if killed else "STOPPED")
    assert device.inflow == SAFE
    record(lab)


def test_one_late_reply_does_not_end_a_run(lab, device, deploy):
    lab.write("tank.toml", device.rig(timeout_s=0.3))
    deploy()
    device.cable.next_reply_delay, writes = 0.6, len(device.writes)
    eventually(lambda: len(device.writes) > writes + 20)
    lab.run("stop", "tank")
    run = ended_run(lab)
    assert (run["state"], run["timing"]["invalid_samples"]) == ("STOPPED", 1)
    assert run["missing_samples"] >= 10


def test_after_a_cut_cable_the_safe_values_come_first(lab, device, deploy):
    command = deploy()
    device.cable.cut()
    assert command.wait(30) == 3
    assert "by hand" in command.stderr.read()
    assert device.inflow != SAFE
    assert "by hand" in lab.run("stop", "tank", status=1).stderr
    writes = len(device.writes)
    device.cable.restore()
    device.wait_until_safe()
    assert {write[1] for write in device.writes[writes:]} == {SAFE}
    assert exported(lab)[-1]["level"] in ("", "nan")


def test_a_lingering_guardian_keeps_out_of_another_gateways_run(lab, device, deploy):
    command = deploy()
    lab.write("tank.toml", device.rig().replace('"tank"', '"other"'))
    device.cable.loses_replies = True
    DEATHS["SIGKILL to the gateway"](device, command)
    device.wait_until_safe()
    device.cable.loses_replies = False  # The guardian still waits for an answer, and will try again.
    deploy("--allow-other-rig")
    time.sleep(1.5)

    inflows = [write[1] for write in device.writes]
    assert SAFE not in inflows[next(k for k, inflow in enumerate(inflows) if inflow != SAFE) :]


def test_a_timeout_that_delays_the_trip_is_pointed_out(lab, device):
    assert "`timeout_s` is above the period" in lab.run("probe", "tank.toml").stderr
    lab.write("tank.toml", device.rig(period_s=1))
    assert "timeout_s" not in lab.run("probe", "tank.toml").stderr


def test_nothing_moves_for_a_probe_or_a_refused_run(lab, device, policy):
    assert lab.json("probe", "tank.toml")["outputs"] == {"level": pytest.approx(0.25, abs=0.02)}
    assert not (lab.home / "server.log").exists()
    options = ("deploy", policy, "--rig", "tank.toml", "--duration", "1s", "--setpoint")
    assert "trained range" in lab.run(*options, "level=4.5", status=3).stderr
    assert "limits" in lab.run(*options, "level=7", "--allow-untrained", status=3).stderr
    device.reading = 6.5
    assert "outside its limits" in record(lab, status=3).stderr
    device.reading, device.pause_s = None, 0.03
    assert "period" in record(lab, status=3).stderr
    assert device.writes == []


def test_an_unreachable_device_gets_one_message(lab, device):
    port = free_port()
    lab.write("tank.toml", device.rig().replace(str(device.cable.address), str(port)))
    for done in (lab.run("probe", "tank.toml", status=1), record(lab, status=1)):
        assert f"127.0.0.1:{port}" in done.stderr
        assert len(done.stderr.splitlines()) == 1


def test_a_rig_has_one_run_and_shows_its_owner(lab, device, deploy):
    deploy()
    run = lab.json("runs", "show", "latest")["meta"]
    assert f"{run['id']}, which {run['user']} started" in record(lab, status=3).stderr
    lab.write("twin.toml", device.rig().replace('"tank"', '"other"'))
    assert "busy" in lab.run("record", "twin.toml", "--duration", "1s", status=3).stderr
    assert lab.json("probe", "tank.toml")["outputs"]["level"] > 0.25
    lab.write("tank.toml", "half edited")
    assert lab.json("stop", "tank.toml")["run"] == run["id"]
    assert device.inflow == SAFE


def test_a_gateway_that_is_there_is_used_and_its_run_ends_with_the_command(lab, device, deploy):
    gateway = lab.start("flyball-gateway", "tank.toml", stderr=subprocess.DEVNULL)
    eventually(lambda: lab.json("rig", "list"))
    deploy().kill()
    device.wait_until_safe()
    assert ended_run(lab)["state"] == "STOPPED"
    assert gateway.poll() is None
    assert lab.start("flyball-gateway", "tank.toml", stderr=subprocess.DEVNULL).wait(30) == 3
    lab.write("tank.toml", device.rig().replace("max = 6.0", "max = 60.0"))
    assert "different rig file" in record(lab, status=3).stderr


def test_a_run_outlives_its_server_and_stops_without_it(lab, device, deploy):
    socket = lab.home / "server.sock"

    def serve():
        socket.unlink(missing_ok=True)
        server = lab.start("flyball-server", stderr=subprocess.DEVNULL)
        eventually(socket.exists)
        return server

    lab.env["FLYBALL_SERVER"] = f"unix:{socket}"
    server = serve()
    command = deploy()
    server.kill()
    writes = len(device.writes)
    eventually(lambda: len(device.writes) > writes + 20)
    lab.run("stop", "tank")
    assert device.inflow == SAFE
    command.wait(30)
    serve()
    assert ended_run(lab)["state"] == "STOPPED"
    driven = [write[1] for write in device.writes if write[1] != SAFE]
    assert [float(row["inflow"]) for row in exported(lab)] == pytest.approx(driven)


def test_swap_rollback_and_shadow_leave_no_bump(lab, device, deploy, tmp_path_factory):
    period_s = 0.1  # On a busy machine, pymodbus cannot keep up a shorter one for this long.
    first = train_tank_policy(tmp_path_factory.mktemp("first"), period_s=period_s)
    gentle = train_tank_policy(tmp_path_factory.mktemp("gentle"), "--method", "pid", period_s=period_s)
    lab.write("tank.toml", device.rig(period_s=period_s))
    deploy("--shadow", gentle, policy=first)
    eventually(lambda: len(device.writes) > 30)
    for change in (("swap", "tank", gentle), ("rollback", "tank"), ("adjust", "tank", "--setpoint", "level=3")):
        lab.run(*change)
        time.sleep(0.3)
    lab.run("adjust", "tank", "--setpoint", "level=5", status=3)
    eventually(lambda: abs(device.level - 3) < 0.03)
    lab.run("stop", "tank")

    events = [event for event in ended_run(lab)["events"] if event["kind"] != "gap"]
    assert [event["kind"] for event in events] == ["swap", "swap", "reference"]
    rows = exported(lab)
    for event in events[:2]:
        k = next(k for k, row in enumerate(rows) if float(row["time"]) >= event["time_s"] - 1e-6)
        assert float(rows[k]["inflow"]) == pytest.approx(float(rows[k - 1]["inflow"]), abs=0.1)
    assert float(rows[25]["inflow.shadow"]) != float(rows[25]["inflow"])


def test_what_a_policy_learns_in_the_loop_is_stored_with_the_run(lab, deploy, tmp_path):
    deploy(policy=train_tank_policy(tmp_path, "--method", "neural-h2"))
    lab.run("stop", "tank")
    assert ended_run(lab)["has_adapted_policy"]
