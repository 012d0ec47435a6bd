"""Input past each stated limit is refused, by programs whose memory and processor time are capped."""

import os
import re
import resource
import shutil
from pathlib import Path

import pytest
from support import first_order
from support.api import Server
from support.limits import LIMITS, MIB, command
from support.programs import Lab

pytestmark = pytest.mark.bounded

# Most of this is threads' stacks and buffers that are never touched, and there are more with more cores.
CAPS = {resource.RLIMIT_DATA: (1024 + 128 * os.cpu_count()) * MIB, resource.RLIMIT_CPU: 10}
MOST_RESIDENT = 300 * MIB


class CappedLab(Lab):
    def start(self, *arguments, **options):
        process = super().start(*arguments, **options)
        for kind, cap in CAPS.items():
            resource.prlimit(process.pid, kind, (cap, cap))
        return process

    def assert_unharmed(self):
        """No program crashed, and those that still run have stayed small."""
        for process in self.processes:
            if process.poll() is None:
                peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                assert 1024 * int(peak[1]) < MOST_RESIDENT, process.args
            else:
                assert process.returncode >= 0, process.args


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("trained")) as lab:
        first_order.train(lab, "--method", "pid")
        return lab.folder / "lag.policy"


@pytest.fixture
def lab(tmp_path_factory, trained):
    with CappedLab(tmp_path_factory.mktemp("lab")) as lab:
        server = Server(lab)
        first_order.write_files(lab)
        shutil.copy(trained, lab.folder)
        lab.run("import", "log.csv", "--rig", "lag.toml")
        yield lab
        lab.assert_unharmed()
        server.assert_sound()
    for path in lab.folder.glob("big*"):
        path.unlink()


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_where_its_refusal_says(lab, name):
    limit = LIMITS[name]
    for size in [limit.most + 1, limit.far] + [limit.most] * (not limit.runs_on):
        status, message = limit.prepare(lab, size)()
        assert limit.refused(status, message) == (size > limit.most), f"{size}: {status} {message[-500:]}"


def test_an_endless_file_is_refused_wherever_a_file_goes(lab):
    for line in [
        "rig check {}",
        "probe {}",
        "demo {}",
        "convert {}",
        "import {} --rig lag.toml",
        "import log.csv --rig {}",
        "train {} --rig lag.toml",
        "train dataset-1 --previous {}",
        "deploy {} --rig lag.toml --setpoint 5 --duration 1s",
        "policy show {}",
        "policy step {}",
        "policy export {} --c out",
        "twin export {} --out out.mat",
        "twin simulate lag.policy {}",
        "runs list --server {}",
    ]:
        status, message = command(lab, *line.format("/dev/zero").split())()
        assert status == 2 and "/dev/zero" in message, f"{line}: {status} {message}"
