"""What clients and gateways say of a server that they cannot use, and how they find one."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support import python_client
from support.api import Server
from support.programs import Lab, eventually, free_port
from support.tank_device import RIG

AUTHORITY = """
[ca]
default_ca = institution
[institution]
database = issued
serial = serial
new_certs_dir = .
default_md = sha256
policy = names
x509_extensions = extensions
[names]
commonName = supplied
[extensions]
subjectAltName = IP:127.0.0.1
"""
NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
WHO_AM_I = """
import sys, flyball
from flyball.v1 import admin_pb2, common_pb2
try:
    flyball.Client(sys.argv[1]).channel.call("Admin/WhoAmI", common_pb2.Empty(), admin_pb2.Identity)
except flyball.FlyballError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("wheel")) as lab:
        return python_client.install(lab)


def python(lab, site, script, *arguments):
    environment = lab.env | {"PYTHONPATH": str(site)}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return lab.start(sys.executable, "-uc", script, *arguments, env=environment, **output)


def install_certificate(lab, begins, ends):
    lab.run("server", "init", "--host", "127.0.0.1")
    for name, text in {"ca.cnf": AUTHORITY, "issued": "", "serial": "01"}.items():
        lab.write(name, text)
    for command in (
        f"req -x509 {NEW_KEY} -keyout ca.key -out home/tls/ca.pem -subj /CN=institution -days 9",
        f"req {NEW_KEY} -keyout home/tls/server.key -out request.pem -subj /CN=lab",
        "ca -batch -notext -config ca.cnf -cert home/tls/ca.pem -keyfile ca.key -in request.pem "
        f"-out home/tls/server.pem -startdate {begins}0101000000Z -enddate {ends}0101000000Z",
    ):
        subprocess.run(["openssl", *command.split()], cwd=lab.folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("years", "problem", "date"),
    [((2020, 2021), "expired", "2021-01-01"), ((2090, 2091), "not yet valid", "2090-01-01")],
)
def test_a_certificate_that_is_out_of_date_is_named_to_everyone(lab, site, years, problem, date):
    install_certificate(lab, *years)
    server = Server(lab)
    lab.run("token", "create", "laptop", "--role", "operator", "--out", "laptop.json")
    for told in (
        eventually(lambda: "event=certificate" in server.log.read_text() and server.log.read_text()),
        lab.run("server", "status").stderr,
        lab.run("runs", "list", "--server", "laptop.json", status=1).stderr,
    ):
        assert problem in told and date in told
    assert problem in python(lab, site, WHO_AM_I, "laptop.json").stdout.read()

    lab.write("tank.toml", RIG.format(port=free_port(), period_s=1, timeout_s=1, more=""))
    log = lab.folder / "gateway.log"
    with log.open("w") as file:
        lab.start("flyball-gateway", "tank.toml", "--server", "laptop.json", stderr=file)
    eventually(lambda: problem in log.read_text())


def test_a_certificate_of_another_authority_is_named_as_that(lab):
    lab.run("server", "init", "--host", "127.0.0.1")
    Server(lab)
    lab.run("token", "create", "laptop", "--role", "operator", "--out", "laptop.json")
    assert lab.run("server", "status", "--server", "laptop.json").stderr == ""
    assert lab.start("flyball-server", "--home", "other", "init", "--host", "127.0.0.1").wait() == 0
    told = lab.run("runs", "list", "--server", "laptop.json", "--ca", "other/tls/ca.pem", status=1).stderr
    assert "certificate is not accepted" in told and "expired" not in told


def test_names_are_looked_up_by_the_system_which_alone_knows_multicast_names(lab, site):
    server = Server(lab)
    lab.env = {name: value for name, value in lab.env.items() if not name.startswith("GRPC_")}
    lab.env["GRPC_VERBOSITY"] = "debug"
    lab.run("token", "create", "laptop", "--role", "operator", "--out", "laptop.json")
    assert server.address.startswith("127.0.0.1")
    for log in (
        lab.run("server", "status", "--server", "laptop.json").stderr,
        python(lab, site, WHO_AM_I, "laptop.json").stdout.read(),
    ):
        assert "native dns resolver" in log and "ares dns resolver" not in log


@pytest.mark.campaign
@pytest.mark.parametrize("when", ["before connecting", "once connected"])
def test_python_notices_a_frozen_server_in_twenty_seconds(lab, site, when):
    server = Server(lab)
    lab.run("token", "create", "laptop", "--role", "operator", "--out", "laptop.json")
    script = f"""
import os, flyball
from flyball.v1 import admin_pb2, common_pb2
channel = flyball.Client("laptop.json").channel
ask = lambda: channel.call("Admin/WhoAmI", common_pb2.Empty(), admin_pb2.Identity)
{"ask()" if when == "once connected" else ""}
os.kill({server.process.pid}, {signal.SIGSTOP:d})
print("frozen")
while True:
    ask()
"""
    client = python(lab, site, script)
    try:
        assert client.stdout.readline() == "frozen\n"
        start = time.monotonic()
        assert "FlyballError" in client.stdout.read()
        assert time.monotonic() - start < 23
    finally:
        os.kill(server.process.pid, signal.SIGCONT)
