"""Records a tank, learns a controller, runs it while watching, and looks the runs up again.

flyball-sim deploy/rigs/surge-tank.toml &
python3 client/python/examples/tank.py deploy/rigs/surge-tank.toml
"""

import sys

import flyball
import numpy as np

rig = sys.argv[1]

with flyball.Client() as lab:
    recording = lab.read(lab.record(rig, duration=25))
    print(f"Recorded {len(recording.time)} samples, with the level up to {recording['level'].max():.2f} m.")

    # A run can be trained on as it is. Uploading is for arrays that were edited or come from elsewhere.
    settled = recording.time > 0.5
    dataset = lab.upload(rig, {name: recording[name][settled] for name in ("inflow", "level")})
    job = lab.train(dataset, rig=rig)
    predicted = flyball.figures(job)
    print(f"{job.policy} should cost {predicted['policy.cost']:.3g}, and a tuned PID {predicted['pid.cost']:.3g}.")

    run = lab.deploy(job, rig, {"level": flyball.Steps([0, 4], [1.5, 2.5])}, duration=8, wait=False)
    for block in lab.watch(run):
        print(f"\r{block.time[-1]:4.1f} s: {block['level'][-1]:.3f} m", end="", flush=True)

    end = lab.read(lab.wait(run), start=7)
    print(f"\nMean error in the last second: {np.mean(end['level'] - end.references['level']):.4f} m.")

    for past in lab.runs(kind="deployment"):
        print(past.meta.id, past.policy, f"RMS error {flyball.figures(past)['level.rms_error']:.3f} m")
