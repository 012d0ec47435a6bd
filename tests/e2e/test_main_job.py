"""Record, train, deploy and look up: the whole path, with every part real."""

import statistics

import pytest
from support.first_order import columns
from support.programs import eventually, free_port
from support.tank_device import SAFE, DrainingTank


@pytest.fixture
def device():
    device = DrainingTank()
    yield device
    device.close()


def test_the_demo_beats_the_pid_and_leaves_its_runs_and_a_report(lab):
    demo = lab.json("demo")
    assert demo["learned"]["cost"] < demo["pid"]["cost"]
    assert len(lab.json("runs", "list", "--tag", "demo")) == 3
    logs = [columns(lab.run("runs", "export", demo[one]["run"]).stdout) for one in ("learned", "pid")]
    assert logs[0]["level.reference"] == logs[1]["level.reference"]
    errors = [level - wanted for level, wanted in zip(logs[0]["level"], logs[0]["level.reference"], strict=True)]
    assert demo["learned"]["level.rms_error"] == pytest.approx(statistics.fmean(e * e for e in errors) ** 0.5)
    assert "<svg" in (lab.home / "demo.html").read_text()


def test_three_processes_hold_a_pymodbus_tank_against_an_unknown_load(lab, device):
    address, rig = f"127.0.0.1:{free_port()}", lab.write("tank.toml", device.rig())
    lab.start("flyball-server", "--home", "server", "--listen", address)
    eventually((lab.folder / "server" / "server.sock").exists)
    admin = ["--server", "unix:server/server.sock"]
    lab.run("token", "create", "tank", "--role", "gateway", "--rig", "tank", "--out", "gateway.json", *admin)
    lab.run("token", "create", "laptop", "--role", "operator", "--out", "laptop.json", *admin)
    lab.start("flyball-gateway", rig, "--server", address, "--token-file", "gateway.json")
    lab.env["FLYBALL_HOME"] = str(lab.folder / "elsewhere")
    remote = ["--server", address, "--token-file", "laptop.json"]
    eventually(lambda: lab.json("rig", "list", *remote))

    assert lab.json("probe", "tank", *remote)["outputs"]["level"] == pytest.approx(device.level, abs=0.02)
    recording = lab.json("record", "tank", "--duration", "25s", *remote)["id"]
    policy = lab.json("train", recording, "--rig", "tank", *remote)["id"]
    device.load = 1.2
    run = lab.json("deploy", policy, "--rig", "tank", "--setpoint", "level=2", "--duration", "4s", *remote)
    assert device.inflow == SAFE

    log = columns(lab.run("runs", "export", run["id"], *remote).stdout)
    assert log["level"][-50:] == pytest.approx([2] * 50, abs=0.01 * (4.0 - 1.0))
    assert [(one["id"], one["meta"]["user"]) for one in lab.json("runs", "list", *remote)] == [
        (run["id"], "laptop"),
        (recording, "laptop"),
    ]
    assert not (lab.folder / "elsewhere" / "server.sock").exists()
