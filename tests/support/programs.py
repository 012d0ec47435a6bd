"""Runs the built programs as a user would, each test in a home of its own."""

import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("FLYBALL_BIN", ROOT / "build" / "bin"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, timeout=30):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Lab:
    """A folder, a FLYBALL_HOME and the processes started in them, which end with the lab."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("FLYBALL_")}
        self.env["FLYBALL_HOME"] = str(self.home)
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        shutil.rmtree(self.home / "gateways", ignore_errors=True)  # Ends a guardian that is still trying.

    def write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        return path

    def start(self, program, *arguments, **options):
        """Starts one of Flyball's programs, or any other by its absolute path."""
        options = {"cwd": self.folder, "env": self.env, "text": True, "stdin": subprocess.DEVNULL} | options
        self.processes.append(subprocess.Popen([BIN / program, *map(str, arguments)], **options))
        return self.processes[-1]

    def run(self, *arguments, status=0, stdin="", timeout=300):
        """Runs `flyball` and checks its exit status."""
        command = [BIN / "flyball", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input=stdin, text=True, capture_output=True, timeout=timeout
        )
        assert done.returncode == status, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)
