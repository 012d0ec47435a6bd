#!/usr/bin/env python3
"""One esn-irl solve beside the same iteration, on the same samples and reservoirs, in NumPy."""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--samples", type=int, default=100_000)
parser.add_argument("--units", type=int, default=200)
parser.add_argument("--iterations", type=int, default=8)
parser.add_argument("--threads", type=int, default=os.cpu_count())
ARGS = parser.parse_args()
os.environ["OPENBLAS_NUM_THREADS"] = str(ARGS.threads)
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np  # noqa: E402
import scipy.linalg  # noqa: E402
import scipy.sparse  # noqa: E402
from papers.tracking import SPRING  # noqa: E402
from support.programs import BIN  # noqa: E402

SIGMA, R = SPRING.limits[0][1], SPRING.period


def flyball():
    """Returns the arrays that irl_solve writes, as a list for each name."""
    subprocess.run(["cmake", "--build", BIN.parent, "--target", "irl_solve"], check=True, stdout=subprocess.DEVNULL)
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as rig:
        rig.write(SPRING.rig_file() + '[model]\nx1 = "x2"\nx2 = "u1 - 5*x1 - 0.5*x2"\n')
        rig.flush()
        sizes = map(str, [ARGS.samples, ARGS.units, ARGS.iterations, ARGS.threads])
        stream = io.BytesIO(subprocess.check_output([BIN.parent / "tests/bin/irl_solve", rig.name, *sizes]))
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


def numpy_solve(arrays, reuse):
    """With `reuse`, it too forms the critic's block of the normal equations only once."""
    data = [(gather(arrays, "Z", out), gather(arrays, "uqw", out)) for out in (0, 1)]
    started, clock = time.monotonic(), time.process_time()
    fitted, held_out = (Equations(arrays, *part) for part in data)
    W, J = np.zeros(fitted.psi.shape[2]), fitted.J
    JJ = J @ J.T if reuse else None
    for _ in range(ARGS.iterations):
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
    times = time.monotonic() - started, time.process_time() - clock
    ours = arrays["W"][0][:, 0] @ held_out.psi
    return *times, np.linalg.norm(W @ held_out.psi - ours) / np.linalg.norm(ours)


def main():
    arrays = flyball()
    wall, cpu, peak = (arrays[name][0].item() for name in ("wall_s", "cpu_s", "peak_mb"))
    print(f"{ARGS.samples} samples, {ARGS.units} units, {ARGS.iterations} iterations, {ARGS.threads} threads")
    print(f"{'flyball':32}{wall:6.2f} s {cpu:6.2f} CPU-s   peak {peak:.0f} MB")
    for name, reuse in (("NumPy", False), ("NumPy, critic's block reused", True)):
        peer_wall, peer_cpu, gap = numpy_solve(arrays, reuse)
        assert gap < 1e-3, f"the two policies differ by {gap}"
        print(
            f"{name:32}{peer_wall:6.2f} s {peer_cpu:6.2f} CPU-s   {peer_wall / wall:.1f} times as long "
            f"({peer_cpu / cpu:.1f} by CPU); the policies differ by {gap:.0e}"
        )


if __name__ == "__main__":
    main()
