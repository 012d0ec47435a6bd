"""A session on a small simulated rig, through each interface."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import clients
import harness
from harness import Bench, attempt, measure_row
from support.api import Api
from support.browser import attach
from support.programs import eventually
from support.simulator import Simulator
from synthetic import Heaters

RIG, LONG_S = "heaters", 600
DEPLOYMENT = {"policy": "policy-1", "references": [{"output": "T1", "setpoint": 45}]}
CHANGE = {"references": {"references": [{"output": "T1", "setpoint": 50}]}}
CONFIRM = "The rig is ready, and it is safe for it to move"
RUNNING = ("#stop", f"Stop {RIG}")


class Session:
    """The state that each job needs before it: an idle rig, or a running one."""

    def __init__(self, bench):
        self.api = Api(bench.address)
        attach(bench, Simulator(bench, Heaters(1).rig_file()).rig)
        Heaters(1).store(bench, 3000)
        bench.run("train", "dataset-1")
        self.running()

    def start(self, **spec):
        return self.api("Runs.Start", rig=RIG, spec={"duration_s": LONG_S, **spec})

    def idle(self):
        self.api("Rigs.Stop", rig=RIG)
        eventually(lambda: not self.api("Runs.List", outcome="running").runs)

    def running(self):
        self.idle()
        self.start(deployment=DEPLOYMENT)
        time.sleep(0.05)


@dataclass
class Job:
    name: str
    before: Callable
    command: str
    grpc: Callable
    python: Callable
    # The dashboard's page; the labels to press and the (field, text) to enter, of which the last is timed; what shows.
    page: str = ""
    clicks: tuple = ()
    shown: tuple = ()


def jobs(session, lab):
    api, idle, running = session.api, session.idle, session.running
    yield Job(
        "Show a run", idle, "runs show run-1",
        lambda: api("Runs.Get", id="run-1"), lambda: lab.run("run-1"),
        "runs", ("run-1",), ("figure canvas",),
    )  # fmt: skip
    yield Job("Probe", idle, f"probe {RIG}", lambda: api("Rigs.Probe", rig=RIG), lambda: lab.probe(RIG))
    yield Job(
        "Start a recording", idle, f"record {RIG} --duration {LONG_S} --detach",
        lambda: session.start(recording={}), lambda: lab.record(RIG, LONG_S, wait=False),
        f"rig/{RIG}", ("Record", CONFIRM, "Start recording"), RUNNING,
    )  # fmt: skip
    yield Job(
        "Train on 3,000 samples", idle, "train dataset-1",
        lambda: api.train("dataset-1", method=""), lambda: lab.train("dataset-1"),
        "dataset/dataset-1", ("Train", "Start training"), ("main", "Accepted."),
    )  # fmt: skip
    yield Job(
        "Start a deployment", idle, f"deploy policy-1 --rig {RIG} --setpoint 45 --duration {LONG_S} --detach",
        lambda: session.start(deployment=DEPLOYMENT),
        lambda: lab.deploy("policy-1", RIG, {"T1": 45}, LONG_S, wait=False),
        f"rig/{RIG}", ("Deploy", ("reference0", "45"), CONFIRM, "Deploy"), RUNNING,
    )  # fmt: skip
    yield Job(
        "Change the setpoint", running, f"adjust {RIG} --setpoint 50",
        lambda: api("Runs.Adjust", id=RIG, change=CHANGE), lambda: lab.adjust(RIG, {"T1": 50}),
        f"rig/{RIG}", ("Change reference", ("reference0", "50"), CONFIRM, "Change reference"), (".readout", "→ 50"),
    )  # fmt: skip
    yield Job(
        "Stop", running, f"stop {RIG}",
        lambda: api("Rigs.Stop", rig=RIG), lambda: lab.stop(RIG),
        f"rig/{RIG}", (f"Stop {RIG}",), ("#messages", f"Stopped {RIG}."),
    )  # fmt: skip


def through_each(job, bench, page):
    def prepare():
        job.before()
        page.load(job.page)
        for click in job.clicks[:-1]:
            page.browser.press(click) if isinstance(click, str) else page.browser.enter(*click)
        return page.browser.element(f"//*[self::button or self::a][normalize-space()='{job.clicks[-1]}']")

    ways = [
        lambda: bench.flyball(*job.command.split(), before=job.before),
        lambda: bench.call(job.grpc, before=job.before),
        lambda: bench.call(job.python, before=job.before),
        lambda: page.cost(prepare, *job.shown) if job.page else "",
    ]
    return [attempt(job.name, way) for way in ways]


def interfaces():
    with Bench() as bench, clients.python(bench) as lab, clients.dashboard(bench) as page:
        harness.print_head("Job", "Command", "gRPC", "Python", "Dashboard")
        for job in jobs(Session(bench), lab):
            harness.print_row(job.name, *through_each(job, bench, page))


def commands():
    def alone(bench, *words):
        """In a new home each time, so that the command starts a server and makes its database."""
        homes = (bench.folder / f"home-{i}" for i in range(harness.MOST_REPEATS))
        return bench.flyball(*words, before=lambda: bench.env.update(FLYBALL_HOME=str(next(homes))))

    def measure(way, *words):
        with Bench() as bench:
            Heaters(1).write_files(bench, 1)
            cost = way(bench, *words)
            return cost, f"{cost.client:.0f}"

    harness.print_head("Command", "Time", "MB")
    measure_row("`--version`", lambda: measure(Bench.flyball, "--version"))
    measure_row("`runs list`, starting a new local server", lambda: measure(alone, "runs", "list"))
    measure_row("`demo`", lambda: measure(Bench.flyball, "demo"))


if __name__ == "__main__":
    harness.main(interfaces, commands)
