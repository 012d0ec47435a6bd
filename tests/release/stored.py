"""What Flyball 0.1.0 stored, and the questions whose answers must outlast it."""

import csv
import gzip
import hashlib
import shutil
import subprocess
from pathlib import Path

import numpy as np
from papers.study import Study
from papers.tracking import SPRING, STARTS
from support.programs import eventually
from support.surge_tank import Tank, paper_reference

FOLDER = Path(__file__).parent / "0.1.0"
PERIOD, PREVIEW = 0.01, 5
NOUNS = ["runs", "datasets", "jobs", "policy", "twin"]


def tank_costs(step):
    """The task's cost along a path, and then at a setpoint under a new load."""
    tank, costs = Tank(PERIOD, noise=0.001, seed=1), []
    for k in range(1000):
        reference = paper_reference(PERIOD * np.minimum(k + np.arange(PREVIEW + 1), 600))
        tank.outlet = 1.0 if k < 700 else 1.2
        (inflow,) = step([tank.measure()], [tank.inflow], reference)
        costs.append(((tank.level - reference[0]) / 3.3) ** 2 + 0.1 * ((inflow - tank.inflow) / 15) ** 2)
        tank.apply(inflow)
    return [sum(costs[:700]), sum(costs[700:])]


def spring_costs(step):
    return [SPRING.cost(*SPRING.run(step, *STARTS[0], seconds=8))]


def costs(lab, policy):
    with Study(lab).stepper(policy) as step:
        return (tank_costs if policy.name.startswith("tank") else spring_costs)(step)


def free_run(lab, twin):
    log = lab.write("steps.csv", "level,inflow\n2,6.26\n" + ",4\n" * 30 + ",8\n" * 30)
    rows = csv.DictReader(lab.run("twin", "simulate", twin, log, "--warmup", 1).stdout.splitlines())
    return [float(row["level"]) for row in rows]


def unpack_home(lab):
    for packed in (FOLDER / "home").rglob("*.gz"):
        path = lab.home / packed.relative_to(FOLDER / "home").with_suffix("")
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(gzip.decompress(packed.read_bytes()))


def pack_home(lab, *names):
    shutil.rmtree(FOLDER / "home", ignore_errors=True)
    for name in names:
        packed = FOLDER / "home" / f"{name}.gz"
        packed.parent.mkdir(parents=True, exist_ok=True)
        packed.write_bytes(gzip.compress((lab.home / name).read_bytes(), mtime=0))


def start_server(lab):
    server = lab.start("flyball-server", stderr=subprocess.DEVNULL)
    eventually((lab.home / "server.sock").exists)
    return server


def columns(lab, noun, item):
    header, *rows = csv.reader(lab.run(noun, "export", item).stdout.splitlines())
    return {name: np.array([float(row[i] or "nan") for row in rows]) for i, name in enumerate(header)}


def digest(values):
    return hashlib.sha256(np.array(values, float)).hexdigest()[:16]


def shortened(answer):
    """With a hash in place of each long list of numbers."""
    if isinstance(answer, dict):
        return {key: shortened(value) for key, value in answer.items()}
    if not isinstance(answer, list):
        return answer
    numbers = len(answer) > 8 and all(isinstance(value, int | float | None) for value in answer)
    return digest(answer) if numbers else [shortened(value) for value in answer]


def describe(lab, noun, item):
    """All that a user can ask about one thing."""
    answers = {"show": shortened(lab.json(noun, "show", item)), "lineage": lab.json("lineage", item)}
    if noun in ("runs", "datasets"):
        answers["export"] = {name: digest(values) for name, values in columns(lab, noun, item).items()}
    elif noun != "jobs":
        lab.run(noun, "save", item, "--out", f"{item}.saved")
        answers["save"] = hashlib.sha256((lab.folder / f"{item}.saved").read_bytes()).hexdigest()
    return answers


def history(lab):
    return {noun: {row["id"]: describe(lab, noun, row["id"]) for row in lab.json(noun, "list")} for noun in NOUNS}
