"""Everything that learns from samples or runs a model over them, as the samples grow."""

import harness
import numpy as np
import scipy.io
import scipy.signal
from harness import Peer
from synthetic import PERIOD, PREVIEW, Heaters

METHODS = ("look-ahead", "actor", "pid", "esn-irl", "neural-h2")


def jobs(bench, samples):
    log = Heaters(1).store(bench, samples)

    def scipy_simulation():
        bench.run("twin", "export", "twin", "--at", "T1=45", "--out", "twin.mat")
        model = scipy.io.loadmat(bench.folder / "twin.mat")
        return bench.call(lambda: scipy.signal.dlsim((*(model[name] for name in "ABCD"), PERIOD), log["Q1"]))

    def policy_step():
        np.savetxt(bench.folder / "lines", np.c_[log["T1"], np.roll(log["Q1"], 1)], "%.6f,%.6f" + ",45" * (PREVIEW + 1))
        return bench.flyball("policy", "step", "actor", stdin=bench.folder / "lines")

    yield "`identify`", lambda: bench.learn("identify", "--out", "twin")
    for method in METHODS:
        yield f"`train`, {method}", lambda m=method: bench.learn("train", "--method", m, "--out", m)
    yield "`twin simulate`", lambda: bench.flyball("twin", "simulate", "twin", "log.csv", "--warmup", 50)
    yield Peer("SciPy `dlsim` of its linearisation"), scipy_simulation
    yield "`policy step`, actor", policy_step


def training():
    harness.print_growth("Samples of 1 input and 1 output", harness.SAMPLES, jobs)


if __name__ == "__main__":
    harness.main(training)
