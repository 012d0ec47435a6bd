"""The surge tank of Perrusquía and Yu, with their printed settings and with Flyball's defaults."""

import numpy as np
from support.surge_tank import HEADER, Tank, paper_reference, rig_text

PERIOD = 0.01
NOISE = 0.005
SAMPLES = 10_000  # The paper's 100 s.
STARTED = 200  # Filling the tank from 0.2 m takes any controller about half a second.
CHANGED, RECOVERED = 5000, 6000
HOUR = 360_000
TIME = PERIOD * np.arange(SAMPLES)

PRINTED = {
    "Paper's form, law (16) as printed": {"form": "paper", "law": "printed"},
    "Paper's form, repaired, LQR": {"form": "paper"},
    "Paper's form, repaired, critic": {"form": "paper", "feedback": "critic"},
    "Paper's form, repaired, LQR, eta 0.1": {"form": "paper", "eta": 0.1},
    "Paper's form, repaired, critic, eta 0.1": {"form": "paper", "feedback": "critic", "eta": 0.1},
}
PRACTICAL = {"Default (LQR)": {}, "Default with the critic": {"feedback": "critic"}}


def train(study, options, noise=0.0, delay=0, preview=1):
    log = Tank(noise=noise, delay=delay).record()
    rig = rig_text(PERIOD, preview)
    return study.train("tank", rig, HEADER, log, "neural-h2", options, keep_rejected="form" in options)


def follow(step, tank, references, preview=1, outlet=1.0):
    """Returns the errors in millimetres, and the inflows."""
    errors, inflows = [], []
    for k in range(len(references) - preview):
        if k == CHANGED:
            tank.outlet = outlet
        errors.append(1000 * (tank.level - references[k]))
        tank.apply(step([tank.measure()], [tank.inflow], references[k : k + preview + 1])[0])
        inflows.append(tank.inflow)
    return np.array(errors), np.array(inflows)


def path(preview=1):
    return paper_reference(PERIOD * np.arange(SAMPLES + preview))


def trial(study, policy, noise=0.0, delay=0, preview=1, outlet=1.0):
    with study.stepper(policy) as step:
        return follow(step, Tank(noise=noise, delay=delay, level=0.2, seed=1), path(preview), preview, outlet)


def mean_absolute(errors):
    return float(np.abs(errors).mean())


def the_papers_experiment(study):
    rows, levels, inflows, values = [], {"reference": path()[:-1]}, {}, {}
    for name, options in (PRINTED | PRACTICAL).items():
        trained = train(study, options)
        errors, inflows[name] = trial(study, trained.policy)
        levels[name] = path()[:-1] + errors / 1000
        later = errors[STARTED:]
        rms = float(np.sqrt(np.mean(later**2)))
        verdict = "accepted" if trained.accepted else "rejected"
        rows.append([name, float(errors.mean()), mean_absolute(later), rms, verdict])
        # The part of (19) that is due to the error, summed backwards from the end.
        values[name] = np.zeros(SAMPLES + 1)
        for k in reversed(range(SAMPLES)):
            values[name][k] = (errors[k] / 1000) ** 2 + 0.9 * values[name][k + 1]
        if options == {"form": "paper"}:
            solutions = [["P", 7.2727, trained.figure("h2.P")], ["Pc", 1.023, trained.figure("h2.Pc")]]
    study.table(
        "Lyapunov and Riccati solutions", ["", "Printed", "Flyball"], [[a, str(b), f"{c:.6f}"] for a, b, c in solutions]
    )
    reported = [["Reported, LQR", 70.7, "", "", ""], ["Reported, critic", 3.2, "", "", ""]]
    header = ["Controller", "Signed mean", "Mean absolute from 2 s", "RMS from 2 s", "Validation"]
    study.table("Level error over the paper's 100 s, mm", header, reported + rows)
    study.figure("tank-level", "Level, m (the paper's figure 1)", "Time, s", TIME, levels)
    study.figure("tank-inflow", "Inflow (the paper's figure 2)", "Time, s", TIME, inflows)
    values = {name: np.log10(value[:-1]) for name, value in values.items()}
    study.figure(
        "tank-value", "log10 of the discounted squared error (cf. the paper's figure 3)", "Time, s", TIME, values
    )


def harder_tanks(study):
    rows = []
    lqr, critic = PRACTICAL
    for name, noise, delay, preview in [
        (lqr, 0, 0, 0),
        (lqr, 0, 0, 30),
        (lqr, NOISE, 0, 1),
        (lqr, NOISE, 1, 1),
        (critic, 0, 0, 1),
        (critic, NOISE, 1, 1),
    ]:
        policy = train(study, PRACTICAL[name], noise, delay, preview).policy
        wider, narrower = (trial(study, policy, noise, delay, preview, outlet)[0] for outlet in (1.5, 0.5))
        parts = wider[STARTED:CHANGED], wider[RECOVERED:], narrower[RECOVERED:]
        rows.append([name, round(1000 * noise), delay, preview, *map(mean_absolute, parts)])
    header = ["Controller", "Noise, mm", "Delay", "Preview", "Before", "Outlet +50 %", "Outlet -50 %"]
    study.table("Mean absolute error before, and from 10 s after, a change in the outlet, mm", header, rows)


def noisy_hour(study):
    tank = Tank(noise=NOISE, seed=2)
    with study.stepper(train(study, {}, NOISE).policy) as step:
        before, held, after = (follow(step, tank, part)[0][STARTED:] for part in (path(), np.full(HOUR, 1.95), path()))
    rows = [[mean_absolute(errors) for errors in (before, held, after)]]
    study.table("Mean absolute error around a noisy hour at one setpoint, mm", ["Before", "During", "After"], rows)


def run(study):
    study.say("# Neural H2 control of the surge tank")
    the_papers_experiment(study)
    harder_tanks(study)
    noisy_hour(study)
