"""Makes the folder 0.1.0 with the programs of that release (commit dd2e95e), which FLYBALL_BIN must name:

cd tests && FLYBALL_BIN=... /usr/bin/python3 -m release.store
"""

import gzip
import json
import shutil
import tempfile
import time

import numpy as np
from papers import esn_irl
from papers.study import Study
from papers.tracking import SPRING, random_steps
from release import stored
from support.programs import Lab, eventually
from support.relay import Relay
from support.surge_tank import HEADER, Tank, rig_text
from support.tank_device import COUNTER, GAIN, LAG_S, SAFE, TankDevice

# Between them and the two for the spring, these use every method and every kernel.
TANK_POLICIES = {
    "look-ahead": ("look-ahead", {}),
    "actor": ("actor", {}),
    "pid": ("pid", {}),
    "esn-irl": ("esn-irl", {}),
    "neural-h2": ("neural-h2", {}),
    "neural-h2-critic": ("neural-h2", {"feedback": "critic", "basis": "network"}),
    "neural-h2-paper": ("neural-h2", {"form": "paper"}),
}


def store_models(lab):
    study, rig = Study(lab), rig_text(stored.PERIOD, stored.PREVIEW)
    log = Tank(stored.PERIOD, noise=0.001).record()
    trained = {
        f"tank-{name}": study.train(name, rig, HEADER, log, method, options, keep_rejected=True).policy
        for name, (method, options) in TANK_POLICIES.items()
    }
    trained["spring-measured"] = study.train(
        "measured", SPRING.rig_file(), SPRING.header, esn_irl.record(SPRING), "esn-irl"
    ).policy
    random = np.random.default_rng(0)
    noisy = SPRING.nominal.record(random_steps(random, 4000, 4))
    noisy[:, 1:3] += 0.02 * random.normal(size=(4000, 2))
    trained["spring-observed"] = study.train("observed", SPRING.rig_file(), SPRING.header, noisy, "esn-irl").policy
    policies = {name: shutil.copyfile(path, stored.FOLDER / f"{name}.policy") for name, path in trained.items()}
    lab.run("identify", "pid-0.csv", "--rig", "pid.toml", "--out", stored.FOLDER / "tank.twin")
    return {
        "costs": {name: stored.costs(lab, path) for name, path in policies.items()},
        "free_run": stored.free_run(lab, stored.FOLDER / "tank.twin"),
    }


def store_history(lab, device):
    """A dataset of more than a block, a recording, and all that can come from them."""
    random, level, rows = np.random.default_rng(0), 2.0, ["inflow,level"]
    for inflow in random.uniform(1, 9, 100).repeat(12):
        rows.append(f"{inflow:.2f},{level + random.normal(0, 0.003):.3f}")
        level += (GAIN * inflow - level) * -np.expm1(-0.04 / LAG_S)
    lab.write("log.csv", "\n".join(rows))
    lab.write("tank.toml", device.rig(0.04))
    lab.run("import", "log.csv", "--rig", "tank.toml", "--name", "steps", "--note", 'Two lines,\n"°C" and a comma')
    lab.run("record", "tank.toml", "--duration", "8s", "--tag", "first", "--tag", "cold")
    lab.run("identify", "steps", "--rig", "tank.toml")
    policy = lab.json("train", "steps", "run-1", "--rig", "tank.toml", "--method", "neural-h2")["id"]
    lab.run("deploy", policy, "--rig", "tank.toml", "--steps", "level=0:2,2s:3", "--duration", "4s")
    lab.run("runs", "keep", "run-2", "--name", "adapted")
    lab.run("token", "create", "laptop", "--role", "viewer")


def store_spool(lab, device):
    """A run that loses the server, goes on, and trips. Returns the readings that it acted on."""
    lab.write("tank.toml", device.rig(0.04, more=COUNTER))
    network = Relay(lab.folder / "relay", lab.home / "server.sock")
    gateway = lab.start("flyball-gateway", "tank.toml", "--server", f"unix:{network.address}")
    eventually(lambda: [rig for rig in lab.json("rig", "list") if rig["state"] == "IDLE"])
    device.writes.clear()
    lab.run("record", "tank", "--duration", "60s", "--detach", "--range", "inflow=1:10", "--excitation", "steps")
    eventually(lambda: lab.json("runs", "show", "run-3")["samples"] > 10)
    network.cut()
    time.sleep(4)
    device.reading = 7.0
    device.wait_until_safe()
    gateway.terminate()
    gateway.wait()
    return [count for _, inflow, count in device.writes if inflow != SAFE]


def main():
    stored.FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        answers = store_models(lab)
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        server, device = stored.start_server(lab), TankDevice()
        store_history(lab, device)
        answers["acted_on"] = store_spool(lab, device)
        server.terminate()
        server.wait()
        assert not list(lab.home.rglob("*-wal"))
        stored.pack_home(lab, "flyball.db", "gateways/tank/spool.db", "gateways/tank/memory")

        stored.start_server(lab)
        answers["history"] = stored.history(lab)
        answers["tokens"], answers["audit"] = lab.json("token", "list"), lab.json("server", "audit")
        lab.start("flyball-gateway", "tank.toml", "--server", f"unix:{lab.home}/server.sock")
        eventually(lambda: lab.json("runs", "show", "run-3")["state"] == "TRIPPED")
        answers["delivered"] = stored.describe(lab, "runs", "run-3")
    (stored.FOLDER / "answers.json.gz").write_bytes(gzip.compress(json.dumps(answers, indent=1).encode(), mtime=0))


if __name__ == "__main__":
    main()
