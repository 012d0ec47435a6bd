"""Liu et al.'s two examples, with their printed settings and with Flyball's defaults."""

import numpy as np
from papers.tracking import BENCHMARK, PRINTED, SPRING, STARTS, USUAL, damping, random_steps

RESERVOIRS = {"units": 10, "time_constant_s": 100, "leak_rate": 1, "bias": 0, "washout": 0}
AS_PRINTED = RESERVOIRS | {"degree": 1, "safeguards": "off", "source": "data"}
SEEDS = range(3)
MODEL = '[model]\nx1 = "x2 - x1"\nx2 = "-x1/2 - x2*(1 - (2 + cos(2*x1))^2)/2 + (2 + cos(2*x1))*u1"\n'


def record(example, seed=0):
    """The paper gives no excitation. This is thirty runs of 2 s from random states, without the disturbance."""
    rng = np.random.default_rng(seed)
    if example.rates is PRINTED.rates:  # It escapes in finite time under a large input.
        amplitude, feedback = 0.4, lambda x: 0.0
    else:
        amplitude, feedback = 3, (lambda x: 0.0) if example.rates is SPRING.rates else damping
    starts = rng.uniform(-1.2, 1.2, (30, 2))
    logs = [example.nominal.record(random_steps(rng, 200, amplitude, hold=10), x0, feedback) for x0 in starts]
    return [log for log in logs if np.abs(log[:, 1:3]).max() < 3]


def train(study, example, logs, options=None, seed=0, preview=None, extra=""):
    rig = example.rig_file(preview) + extra
    return study.train("esn-irl", rig, example.header, logs, "esn-irl", options, seed, keep_rejected=True)


def runs(study, example, trained, starts=STARTS, **options):
    """A fresh `policy step` for each start."""
    for x0, r0 in starts if trained.policy else []:
        with study.stepper(trained.policy) as step:
            yield example.run(step, x0, r0, **options)


def mean_cost(example, results):
    return float(np.mean([example.cost(*run) for run in results] or np.inf))


def settling_time(example, x, r, _):
    """When the error in x1 last exceeds 5 % of the reference's amplitude."""
    outside = np.abs(x[:, 0] - r[:, 0]) > 0.05 * np.abs(r[:, 0]).max()
    return np.inf if outside[-100:].any() else float(example.period * (1 + np.flatnonzero(outside).max(initial=-1)))


def draw_run(study, name, title, example, run):
    x, r, _ = run
    series = {"x1": x[:, 0], "reference 1": r[:, 0], "x2": x[:, 1], "reference 2": r[:, 1]}
    study.figure(name, title, "time (s)", example.period * np.arange(len(x)), series)


def draw_weights(study, name, title, trained):
    for network in ("Actor", "Critic"):
        history = trained.plot(f"{network} weights")
        study.figure(f"{name}-{network.lower()}", f"{title}: {network.lower()} weights", "iteration", *history)


def late_error(results):
    """The largest error in x1 over the last 5 s, as a percentage of the reference's amplitude."""
    errors = [100 * np.abs(x - r)[-500:, 0].max() / np.abs(r[:, 0]).max() for x, r, _ in results]
    return float(max(errors, default=np.inf))


def compare(study, name, title, example, activation):
    logs, rows = record(example), []
    for label, step in (("No control", lambda *_: np.zeros(1)), ("Riccati, linearised", example.clipped_lqr())):
        results = [example.run(step, *start) for start in STARTS]
        rows.append([label, mean_cost(example, results), late_error(results), ""])
    settings = [
        ("printed", "Reservoirs as printed", AS_PRINTED | {"activation": activation}),
        ("polynomial", "Polynomial basis", {"basis": "polynomial"}),
        ("defaults", "Flyball's defaults", {}),
    ]
    for key, label, options in settings:
        outcomes = []
        for seed in SEEDS:
            trained = train(study, example, logs, options, seed)
            results = list(runs(study, example, trained))
            outcomes.append([mean_cost(example, results), late_error(results), trained.accepted])
            if seed == 0 and results:
                draw_run(study, f"{name}-{key}", f"{title}: {label}", example, results[0])
                draw_weights(study, f"{name}-{key}", label, trained)
        costs, errors, accepted = np.transpose(outcomes)
        rows.append([label, np.median(costs), np.median(errors), f"{accepted.sum():.0f} of {len(SEEDS)}"])
    study.table(title, ["Controller", "Cost", "Late error in x1 (%)", "Accepted"], rows)


def ordinary_settling(study, example, preview):
    feedback = damping if example is USUAL else lambda x: 0.0
    log = example.nominal.record(random_steps(np.random.default_rng(0), 4000, 3), feedback=feedback)
    trained = train(study, example, log, preview=preview)
    assert trained.accepted, trained.message
    results = list(runs(study, example, trained, seconds=10, preview=preview))
    return max(settling_time(example, *run) for run in results), results[0]


def benchmark_ratio(study, trained):
    """The worst cost over the known optimum, x1²/2 + x2²."""
    starts = [(x0, [0, 0]) for x0, _ in STARTS]
    results = runs(study, BENCHMARK, trained, starts, seconds=6)
    return max(BENCHMARK.cost(x, r, u) / (x[0, 0] ** 2 / 2 + x[0, 1] ** 2) for x, r, u in results)


def run(study):
    study.say("# ESN-based integral reinforcement learning")
    study.say(
        "Costs are (10) over 20 s with the disturbance acting, as a mean over three starts and a median over "
        f"{len(SEEDS)} reservoirs. An infinite cost means that the state escaped or that no policy was found."
    )
    compare(study, "spring", "The spring", SPRING, "identity")
    compare(study, "printed", "The nonlinear system as printed in (63)", PRINTED, "tanh")
    compare(study, "usual", "The nonlinear system in its usual form", USUAL, "tanh")

    rows = []
    for name, example, reported in (("spring", SPRING, 6), ("usual", USUAL, 4)):
        settled, first = ordinary_settling(study, example, 30)
        rows.append([name, reported, settled, ordinary_settling(study, example, 0)[0]])
        draw_run(study, f"{name}-ordinary", f"The ordinary task on x1: {name}", example, first)
    study.table("Seconds until x1 stays within 5 %", ["Plant", "Paper", "Ordinary task", "With no preview"], rows)

    logs = record(BENCHMARK)
    rows = [
        [label, benchmark_ratio(study, train(study, BENCHMARK, logs, options, extra=extra))]
        for label, options, extra in (
            ("Algorithm 1", {}, MODEL),
            ("Algorithm 2", {}, ""),
            ("Algorithm 2, polynomial basis", {"basis": "polynomial"}, ""),
        )
    ]
    study.table("The benchmark whose optimal value is known", ["Controller", "Worst cost over the optimum"], rows)
