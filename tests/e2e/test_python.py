"""The Python client, from a built wheel."""

import re
import subprocess
import sys
import textwrap

from support import first_order, python_client
from support.api import Server
from support.programs import ROOT, eventually
from support.simulator import Simulator, example, with_timeout


def python(lab, *words):
    done = subprocess.run([sys.executable, *words], cwd=lab.folder, env=lab.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def script(text):
    return "import flyball, numpy as np, pytest\nlab = flyball.Client()\n" + textwrap.dedent(text)


def test_the_example_runs(lab):
    site = python_client.install(lab)
    assert (site / "flyball" / "py.typed").exists() and (site / "flyball" / "v1" / "runs_pb2.pyi").exists()
    tank = Simulator(lab, with_timeout(example("surge-tank"), 2), "--lockstep")
    lab.start("flyball-gateway", tank.rig, "--speed", 25)
    eventually(lambda: lab.json("rig", "list"))
    printed = python(lab, ROOT / "client" / "python" / "examples" / "tank.py", tank.rig)
    assert abs(float(re.search(r"last second: (\S+) m", printed)[1])) < 0.029
    assert "RMS error" in printed


def test_arrays_errors_and_the_death_of_the_script(lab):
    python_client.install(lab)
    first_order.train(lab)
    device = Simulator(lab, first_order.RIG)
    checks = """
        heat, power = np.random.default_rng(0).normal(size=(2, 100_000))
        heat[7] = np.nan
        time = np.arange(100_000) * 0.02
        back = lab.read(lab.upload("lag.toml", {"heat": heat, "power": power[::-1]}, time))
        np.testing.assert_array_equal([back.time, back["heat"], back["power"]], [time, heat, power[::-1]])
        assert len(lab.read("latest", 1, 1.99).time) == 50
        assert len(list(lab.datasets(page_size=1))) == 2

        with pytest.raises(flyball.BadInput, match="power"):
            lab.upload("lag.toml", {"heat": heat})
        with pytest.raises(flyball.BadInput, match="one length"):
            lab.upload("lag.toml", {"heat": heat, "power": power[1:]})
        with pytest.raises(flyball.BadInput, match="run-9"):
            lab.read("run-9")
        with pytest.raises(flyball.Refused, match="because"):
            lab.train(lab.upload("lag.toml", {"heat": heat[10:500], "power": np.ones(490)}))

        twin = lab.train("dataset-1", method="twin")
        lab.save(twin, "lag.twin")
        for no_policy in (twin, ""):
            with pytest.raises(flyball.BadInput, match="policy"):
                lab.deploy(no_policy, "rig.toml", {"heat": 6}, 1)
        with pytest.raises(flyball.BadInput, match="missing.toml"):
            lab.probe("missing.toml")
        run = lab.record("rig.toml", 600, wait=False)
        text = open("rig.toml").read()
        open("rig.toml", "w").write("half edited")
        assert lab.stop("rig.toml").name == "lag" and lab.wait(run).state == run.STOPPED
        open("rig.toml", "w").write(text)

        assert abs(lab.probe("rig.toml")["heat"]) < 5
        run = lab.deploy("lag.policy", "rig.toml", {"heat": 6}, 600, wait=False)
        lab.adjust(run, {"heat": "10 + 0*t"})
        next(block for block in lab.watch(run) if block["heat"][-1] > 9)
        import os; os._exit(0)
    """
    python(lab, "-c", script(checks))
    assert lab.json("twin", "show", "lag.twin")["meta"]["rig"] == "lag"
    eventually(lambda: device.status()["inputs"][0] == 0)
    eventually(lambda: lab.json("runs", "show", "latest")["state"] == "STOPPED")


def test_a_remote_server_is_reached_over_tls_with_a_token(lab):
    python_client.install(lab)
    lab.run("server", "init", "--host", "localhost")
    Server(lab)
    lab.run("token", "create", "laptop", "--role", "viewer", "--out", "laptop.json")
    lab.env["FLYBALL_SERVER"] = "laptop.json"
    checks = """
        assert lab.rigs() == []
        with pytest.raises(flyball.Refused):
            lab.stop("lag")
        with pytest.raises(flyball.Refused):
            flyball.Client(token="wrong").rigs()
    """
    python(lab, "-c", script(checks))
