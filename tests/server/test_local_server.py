"""The private server that commands start by themselves."""

import os
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

from support.api import Server, excited_tank, rig_file
from support.programs import eventually


def server_process(lab):
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(str(lab.home / "server.sock"))
        return struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_eight_commands_at_once_on_a_new_home(lab):
    lab.write("tank.toml", rig_file())
    logs = [lab.write(f"{i}.csv", "valve,level\n" + f"{i},1\n" * 50) for i in range(8)]
    commands = [lab.start("flyball", "import", log, "--rig", "tank.toml", stderr=subprocess.PIPE) for log in logs]
    for command in commands:
        complaint = command.communicate(timeout=120)[1]
        assert command.returncode == 0, complaint
    assert len(lab.json("datasets", "list")) == 8


def test_a_long_and_odd_home(lab):
    lab.env["FLYBALL_HOME"] = str(lab.folder / ("ünï 100% #?" * 12) / "home")
    assert lab.json("runs", "list") == []


def test_it_leaves_when_idle_and_comes_back(lab):
    lab.run("token", "create", "laptop", "--role", "viewer")
    pid = server_process(lab)
    eventually(lambda: has_ended(pid), timeout=60)
    assert len(lab.json("token", "list")) == 1


def test_it_leaves_when_its_home_is_deleted(lab):
    lab.run("token", "create", "laptop", "--role", "viewer")
    pid = server_process(lab)
    shutil.rmtree(lab.home)
    assert lab.json("token", "list") == []
    eventually(lambda: has_ended(pid))
    assert server_process(lab) != pid


def test_a_command_does_not_wait_for_a_job_that_its_server_resumes(lab):
    server = Server(lab)
    source = server.api.upload(excited_tank(20_000)).meta.id
    server.api("Jobs.Create", spec={"sources": [source]}, sweep=[{"name": "seed", "values": list("12345678")}])
    server.kill()
    assert all(job["state"] in ("QUEUED", "RUNNING") for job in lab.json("jobs", "list"))
    os.kill(server_process(lab), signal.SIGKILL)


def test_it_makes_way_for_a_lasting_server(lab):
    lab.run("token", "create", "laptop", "--role", "viewer")
    server = Server(lab)
    assert len(lab.json("token", "list")) == 1
    assert server_process(lab) == server.process.pid
