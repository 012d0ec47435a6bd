"""What the papers' examples share: training and stepping through the CLI, tables and figures."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from support.programs import BIN


@dataclass
class Trained:
    policy: Path | None  # None after a refusal, unless a rejected policy was kept.
    accepted: bool
    message: str
    report: dict = field(default_factory=dict)

    def figure(self, name):
        return next(figure.get("value", 0.0) for figure in self.report["figures"] if figure["name"] == name)

    def plot(self, title):
        """Returns the plot's x, and its series by name."""
        plot = next(plot for plot in self.report["plots"] if plot["title"] == title)
        return plot["x"], {series["name"]: series["y"] for series in plot["series"]}


class Study:
    """Works in a Lab, and writes Markdown and SVG into `folder`."""

    def __init__(self, lab, folder=None):
        self.lab = lab
        self.folder = Path(folder or lab.folder)
        self.lines = []

    def train(self, name, rig_text, header, rows, method, options=None, seed=0, keep_rejected=False):
        """`rows` is one log, or a list of arrays for several."""
        logs = rows if isinstance(rows, list) and np.ndim(rows[0]) == 2 else [rows]
        paths = [self.lab.folder / f"{name}-{i}.csv" for i in range(len(logs))]
        header = header if isinstance(header, str) else ",".join(header)
        for path, log in zip(paths, logs, strict=True):
            np.savetxt(path, log, fmt="%.10g", delimiter=",", header=header, comments="")
        policy = self.lab.folder / f"{name}.policy"
        policy.unlink(missing_ok=True)
        command = [BIN / "flyball", "train", *paths, "--rig", self.lab.write(f"{name}.toml", rig_text)]
        command += ["--method", method, "--seed", str(seed), "--out", policy, "--json"]
        for option, value in (options or {}).items():
            command += ["--set", f"{option}={value}"]
        done = subprocess.run(command, env=self.lab.env, text=True, capture_output=True, timeout=600)
        assert done.returncode in (0, 3), done.stderr
        job = json.loads(done.stdout or "{}")
        if done.returncode and keep_rejected and job.get("id") != job.get("job"):
            self.lab.run("policy", "save", job["id"], "--out", policy)
        return Trained(
            policy if policy.exists() else None, done.returncode == 0, done.stderr[-1500:], job.get("report", {})
        )

    @contextmanager
    def stepper(self, policy):
        """Gives step(measured, applied, reference), which returns the commands."""
        command = [BIN / "flyball", "policy", "step", policy]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen(command, env=self.lab.env, stderr=subprocess.DEVNULL, **pipes) as process:

            def step(measured, applied, reference):
                values = np.concatenate([measured, applied, reference], axis=None)
                process.stdin.write(",".join(map(repr, values.tolist())) + "\n")
                return np.array(process.stdout.readline().split(","), float)

            yield step

    def say(self, text):
        print(text + "\n", flush=True)
        self.lines.append(text + "\n")

    def table(self, title, header, rows):
        cells = [[f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
        lines = ["| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *cells]]
        self.say("\n".join([f"### {title}", "", *lines]))

    def figure(self, name, title, x_label, x, series):
        # Only the papers' command draws, so the tests need no Matplotlib.
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 3.5), layout="constrained")
        axes = figure.subplots()
        for label, y in series.items():
            axes.plot(x[: len(y)], y, "--" if "reference" in label else "-", label=label, linewidth=1.2)
        axes.set(title=title, xlabel=x_label)
        axes.grid(alpha=0.3)
        figure.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small")
        figure.savefig(self.folder / f"{name}.svg", bbox_inches="tight")
        self.lines.append(f"![{title}]({name}.svg)\n")

    def save(self, name):
        """Writes what has been said since the last save."""
        (self.folder / f"{name}.md").write_text("\n".join(self.lines))
        self.lines = []
