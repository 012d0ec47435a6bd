"""A home on a small file system of its own, which really fills."""

import subprocess
from pathlib import Path

import grpc
import pytest
from support.api import Api, Code, samples
from support.programs import BIN, eventually, free_port

UNSHARE = ["/usr/bin/unshare", "--user", "--map-root-user", "--mount"]


class SmallDisk:
    """A tmpfs at the lab's home, in a namespace that only the servers started here enter."""

    def __init__(self, lab):
        if subprocess.run([*UNSHARE, "true"], check=False).returncode != 0:
            pytest.skip("this system allows no user namespaces")
        lab.home.mkdir()
        script = 'mount -t tmpfs -o size=40m,mode=700 tmpfs "$0" && echo mounted && exec sleep 600'
        self.lab, self.holder = lab, lab.start(*UNSHARE, "sh", "-c", script, lab.home, stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == "mounted\n"
        self.home = Path(f"/proc/{self.holder.pid}/root{lab.home}")
        self.address, self.server = f"127.0.0.1:{free_port()}", None

    def start_server(self):
        if self.server:
            self.server.terminate()
            self.server.wait()
        enter = ["/usr/bin/nsenter", "--user", "--mount", "--preserve-credentials", "--target", self.holder.pid]
        log = self.lab.folder / "server.log"
        with log.open("w") as errors:
            self.server = self.lab.start(*enter, BIN / "flyball-server", "--listen", self.address, stderr=errors)
        eventually(lambda: "event=listening" in log.read_text() or self.server.poll() is not None)
        assert self.server.poll() is None, log.read_text()
        return Api(f"unix:{self.home}/server.sock")

    def fill(self):
        with (self.home / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError, match="No space"):
            while True:
                filler.write(bytes(1 << 16))


def upload(api, value):
    return api.upload(samples(range(30_000), [value] * 30_000, [0] * 30_000)).meta.id


def test_a_database_that_has_filled_its_disk_has_a_way_out(lab):
    disk = SmallDisk(lab)
    api, datasets = disk.start_server(), []
    laptop = Api(disk.address, api("Admin.CreateToken", name="laptop", role="OPERATOR").token)
    with pytest.raises(grpc.RpcError, match="disk is full"):
        for value in range(100):
            datasets.append(upload(api, value))
    api("Admin.RevokeToken", id="laptop")
    laptop.fails(Code.UNAUTHENTICATED, "Runs.List")
    for dataset in datasets[:10]:
        api("History.Delete", item={"id": dataset})
    again = [upload(api, -value) for value in range(1, 9)]
    assert api.column(again[-1]) == [-8] * 30_000 and not api("Admin.Check").problems
    assert [each.action for each in api("Admin.ListAudit").entries] == ["delete"] * 10 + ["revoke", "enrol"]


@pytest.mark.parametrize("restart", [False, True])
def test_deleting_and_revoking_work_while_another_program_takes_all_the_room(lab, restart):
    disk = SmallDisk(lab)
    api = disk.start_server()
    token = api("Admin.CreateToken", name="laptop", role="OPERATOR").token
    datasets = [upload(api, value) for value in range(12)]
    disk.fill()
    if restart:
        disk.server.terminate()
        disk.server.wait()
        disk.fill()
        api = disk.start_server()
    for dataset in datasets[1:]:
        disk.fill()
        api("History.Delete", item={"id": dataset})
    disk.fill()
    api("Admin.RevokeToken", id="laptop")

    api = disk.start_server()
    Api(disk.address, token).fails(Code.UNAUTHENTICATED, "Runs.List")
    assert [each.meta.id for each in api("Datasets.List").datasets] == datasets[:1]
    assert not api("Admin.Check").problems
