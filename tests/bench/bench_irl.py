"""One esn-irl solve beside the same iteration, on the same samples and reservoirs, in NumPy."""

import io
import os
import subprocess
import tempfile
from collections import defaultdict

import harness
import numpy as np
import scipy.linalg
import scipy.sparse
from papers.tracking import SPRING

CASES = [(100_000, 200), (10_000, 1000)]  # Samples and units.
ITERATIONS = 8
SIGMA, R = SPRING.limits[0][1], SPRING.period


def flyball(samples, units):
    """Returns the arrays that irl_solve writes, as a list for each name."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as rig:
        rig.write(SPRING.rig_file() + '[model]\nx1 = "x2"\nx2 = "u1 - 5*x1 - 0.5*x2"\n')
        rig.flush()
        sizes = map(str, [samples, units, ITERATIONS, len(os.sched_getaffinity(0))])
        stream = io.BytesIO(subprocess.check_output([harness.TOOLS / "irl_solve", rig.name, *sizes]))
    arrays = defaultdict(list)
    while line := stream.readline():
        name, rows, columns = line.decode().split()
        values = np.frombuffer(stream.read(8 * int(rows) * int(columns)))
        arrays[name].append(values.reshape(int(rows), int(columns)))
    return arrays


def features(arrays, name, Z, ridge=1e-7):
    """From Z by sample, entry and episode, to features likewise. All episodes advance together."""
    mapping, drive, links, dynamics, terms = (
        arrays[f"{name}.esn_{table}"][0] for table in ("map", "input", "links", "dynamics", "terms")
    )
    keep, gain, substeps, washout, _ = dynamics[0]
    units = len(drive)
    rows = np.arange(units).repeat(links.shape[1] // 2)
    W = scipy.sparse.csr_matrix((links[:, 1::2].ravel(), (rows, links[:, ::2].ravel().astype(int))), (units, units))
    monomials = terms[: len(terms) - units].astype(int)
    out, z = np.empty((len(Z), len(terms), Z.shape[2])), np.zeros((units, Z.shape[2]))
    for k, sample in enumerate(Z):
        sample = np.vstack([sample, np.ones(Z.shape[2])])
        held = drive @ sample
        for _ in range(int(substeps * (1 + washout * (k == 0)))):
            pushed = W @ z
            pushed += held
            np.tanh(pushed, out=pushed)
            pushed *= gain
            z *= keep
            z += pushed
        out[k, : len(monomials)] = np.vstack([sample[-1], mapping @ sample])[monomials].prod(axis=1)
        out[k, len(monomials) :] = z
    return out, np.r_[np.full(len(monomials), 2e-13), np.full(units, ridge)]


def gather(arrays, name, held_out):
    count = int(arrays["count"][0].item())
    blocks = [block for block, out in zip(arrays[name], arrays["held_out"], strict=True) if out.item() == held_out]
    return np.concatenate([block.reshape(-1, count, block.shape[1]).transpose(0, 2, 1) for block in blocks], axis=2)


class Equations:
    """Arrays by window, sample in the window, feature and episode."""

    def __init__(self, arrays, Z, uqw):
        window, beta = int(arrays["window"][0].item()), arrays["beta"][0].item()

        def windows(values):
            return values.reshape(-1, window, *values.shape[1:])

        self.u, self.q, weight = (windows(uqw[:, i]) for i in range(3))
        weight = weight.min(axis=1, keepdims=True)
        self.weight = weight * beta ** np.arange(window)[:, None]
        theta, critic_ridge = features(arrays, "critic", Z)
        psi, actor_ridge = features(arrays, "actor", Z[:-1])
        baseline, baseline_ridge = features(arrays, "baseline", Z[:-1], 1e-9)
        self.psi = windows(psi)
        parts = [weight * (theta[:-1:window] - beta**window * theta[window::window])]
        parts.append(np.einsum("wke,wkfe->wfe", self.weight, windows(baseline)))
        self.J = np.concatenate(parts, axis=1).transpose(1, 0, 2).reshape(-1, weight.size)
        self.ridge = np.r_[critic_ridge, baseline_ridge, actor_ridge, 1e-11]

    def changing(self, W):
        """The regressors of the next actor and of the hold, and the right side, a row each."""
        mu = W @ self.psi / SIGMA
        t = np.tanh(mu)
        d = self.u - SIGMA * t
        cost = self.q + 2 * R * SIGMA**2 * (mu * t - np.logaddexp(mu, -mu) + np.log(2))
        rows = np.empty((len(W) + 2, len(d), d.shape[2]))
        np.einsum("wke,wkfe->fwe", -2 * R * self.weight * d, self.psi, out=rows[:-2])
        rows[-2:] = (self.weight * d * d).sum(axis=1), (self.weight * cost).sum(axis=1)
        return rows.reshape(len(rows), -1)


def numpy_seconds(arrays, reuse):
    """With `reuse`, it too forms the critic's block of the normal equations only once."""
    data = [(gather(arrays, "Z", out), gather(arrays, "uqw", out)) for out in (0, 1)]
    started = harness.clock()
    fitted, held_out = (Equations(arrays, *part) for part in data)
    W, J = np.zeros(fitted.psi.shape[2]), fitted.J
    JJ = J @ J.T if reuse else None
    for _ in range(ITERATIONS):
        K = fitted.changing(W)
        if reuse:
            KJ = K @ J.T
            sums = np.block([[JJ, KJ.T], [KJ, K @ K.T]])
        else:
            E = np.vstack([J, K])
            sums = E @ E.T
        normal = sums[:-1, :-1] + np.diag(fitted.ridge * sums.diagonal()[:-1])
        solution = scipy.linalg.cho_solve(scipy.linalg.cho_factor(normal), sums[-1, :-1])
        residual = solution[: len(J)] @ held_out.J + np.r_[solution[len(J) :], -1] @ held_out.changing(W)
        assert np.isfinite(residual).all()
        W = W + (solution[len(J) : -1] - W) * R / (R + max(solution[-1], 0))
    seconds = harness.clock() - started
    ours = arrays["W"][0][:, 0] @ held_out.psi
    gap = np.linalg.norm(W @ held_out.psi - ours) / np.linalg.norm(ours)
    assert gap < 1e-3, f"the two policies differ by {gap}"
    return seconds


def measure(samples, units):
    arrays = flyball(samples, units)
    seconds, peak = (arrays[name][0].item() for name in ("wall_s", "peak_mb"))
    peers = [harness.beside(seconds, numpy_seconds(arrays, reuse)) for reuse in (False, True)]
    return harness.duration(seconds), f"{peak:.0f}", *peers


def irl():
    harness.print_head(
        f"One esn-irl solve of {ITERATIONS} iterations", "Flyball", "MB", "NumPy", "NumPy, reusing the critic's block"
    )
    for case in CASES:
        harness.measure_row("{:,} samples, {:,} units".format(*case), lambda case=case: measure(*case))


if __name__ == "__main__":
    harness.main(irl)
