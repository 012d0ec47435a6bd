"""Neural H2 control as a user meets it: trained by the server, deployed, adapted and kept."""

import numpy as np
import pytest
from papers import neural_h2
from papers.study import Study
from support.simulator import Simulator, example, with_timeout
from support.surge_tank import HEADER, Tank, rig_text


def test_a_noise_free_log_and_no_preview_track_within_the_target(lab):
    study = Study(lab)
    trained = neural_h2.train(study, {}, preview=0)
    assert trained.accepted, trained.message
    errors, _ = neural_h2.trial(study, trained.policy, preview=0, outlet=1.5)
    assert np.abs(errors[neural_h2.STARTED : neural_h2.CHANGED]).mean() <= 1.6
    assert np.abs(errors[neural_h2.RECOVERED :]).mean() <= 1.6


def test_the_printed_law_reports_the_papers_constants_but_is_not_handed_over(lab):
    log = Tank(noise=0.005).record(30)
    trained = Study(lab).train("tank", rig_text(), HEADER, log, "neural-h2", {"form": "paper", "law": "printed"})
    assert trained.policy is None
    assert "No acceptable controller, because" in trained.message
    assert trained.figure("h2.P") == pytest.approx(7.2727, abs=5e-5)
    assert trained.figure("h2.Pc") == pytest.approx(1.023, abs=5e-4)


def test_what_the_gateway_adapts_can_be_kept_as_a_new_policy(lab):
    rig = Simulator(lab, with_timeout(example("surge-tank"), 2)).rig
    log = Tank(0.05, noise=0.01)
    log.outlet = 0.8  # The simulated tank's is 1.
    np.savetxt(lab.folder / "log.csv", log.record(), delimiter=",", header=",".join(HEADER), comments="")
    first = lab.json("train", "log.csv", "--rig", rig, "--method", "neural-h2")["id"]
    run = lab.json("deploy", first, "--rig", rig, "--steps", "level=0:2,1:2.5", "--duration", "3s")["id"]
    kept = lab.json("runs", "keep", run)["id"]

    def first_command(policy):
        """The first command for a tank that rests on its setpoint."""
        tank = Tank(0.05, level=2.5)
        with Study(lab).stepper(policy) as step:
            return step([tank.level], [tank.inflow], [2.5] * 31)[0]

    needed = np.sqrt(19.62 * 2.5)
    assert kept != first
    assert abs(first_command(kept) - needed) < abs(first_command(first) - needed)
