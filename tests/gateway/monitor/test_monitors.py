"""The monitors, on simulated rigs with learned twins. Run the campaign with -s to see its figures."""

import more_rigs
import pytest
import rigs
import textbook_rigs
from random_rigs import random_rig
from support.monitor_campaign import FAULTS, prepare, trials

QUICK = [rig for rig in rigs.RIGS if rig.name in ("surge-tank", "heaters")]
# Seeds below 300 guided the monitors' settings, so the campaign starts there.
ALL = rigs.RIGS + more_rigs.RIGS + textbook_rigs.RIGS + [random_rig(seed) for seed in range(12, 24)]
# With no twin, a recording cannot tell a sensor that reads too little, or backwards, from a sound one.
WITHOUT_A_TWIN = {"rig-pid": FAULTS, "record": ("detached", "never-attached", "cooling", "frozen", "stuck")}


def missed(faulty):
    return [str(trial) for trial in faulty if not (trial.caught if trial.too_fast else trial.in_time)]


def tripped(healthy):
    return [str(trial) for trial in healthy if trial.watched.trip != "none"]


@pytest.mark.parametrize("rig", QUICK, ids=lambda rig: rig.name)
def test_each_fault_trips_in_time_and_no_load_does(rig, tmp_path):
    prepare(rig, tmp_path)
    faulty, healthy = trials(rig, tmp_path, "policy", FAULTS, 2), trials(rig, tmp_path, "policy", ["healthy"], 10)
    assert len(faulty) >= 10
    assert missed(faulty) == []
    assert len(healthy) == 10
    assert tripped(healthy) == []


@pytest.mark.campaign
def test_the_campaign(tmp_path):
    for rig in ALL:
        prepare(rig, tmp_path)
    shares = {}
    for controller, kinds in ({"policy": FAULTS} | WITHOUT_A_TWIN).items():
        faulty = [trial for rig in ALL for trial in trials(rig, tmp_path, controller, kinds, 2, 300)]
        healthy = [trial for rig in ALL for trial in trials(rig, tmp_path, controller, ["healthy"], 12, 300)]
        slow = [trial for trial in faulty if not trial.too_fast]
        late = [trial for trial in slow if trial.watched.passed >= 0]
        print(
            f"{controller}, {len({trial.rig.name for trial in healthy})} rigs: "
            f"{sum(trial.caught for trial in faulty)} of {len(faulty)} faults tripped, "
            f"{len(late)} of {len(slow)} slow enough passed a limit; "
            f"{len(tripped(healthy))} of {len(healthy)} healthy runs tripped",
            *missed(faulty),
            *tripped(healthy),
            sep="\n  ",
        )
        shares[controller] = len(late) / len(slow), len(tripped(healthy)) / len(healthy)
    assert all(late <= 0.05 and false <= 0.02 for late, false in shares.values()), shares
