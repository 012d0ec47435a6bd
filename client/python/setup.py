"""Adds the messages that protoc generates from the repository's proto/ to the package."""

import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

PROTO = Path(__file__).resolve().parents[2] / "proto"


class BuildWithMessages(build_py):
    def run(self) -> None:
        super().run()
        sources = sorted(PROTO.glob("flyball/v1/*.proto"))
        outputs = [f"--python_out={self.build_lib}", f"--pyi_out={self.build_lib}"]
        subprocess.run(["protoc", f"-I{PROTO}", *outputs, *sources], check=True)
        Path(self.build_lib, "flyball", "v1", "__init__.py").touch()


setup(cmdclass={"build_py": BuildWithMessages})
