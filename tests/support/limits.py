"""Every stated limit, with a way to make an input of any size for it."""

import http.client
import io
import os
import re
import struct
import subprocess
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

import grpc
import numpy as np
import scipy.io
from support import first_order
from support.api import Api, message_class
from support.browser import open_dashboard
from support.first_order import RIG
from support.simulator import Simulator

MIB = 1 << 20
TERABYTE = 1 << 40
MAT_ARRAY = 14  # The tag of an array in a MATLAB file.
YEAR = 365 * 86400


@dataclass
class Limit:
    """`prepare(lab, size)` makes the input, and returns a function that sends it and gives (status, message).

    The lab holds the files of `first_order.train`, and its server holds dataset-1.
    """

    most: int
    far: int
    prepare: Callable
    status: object = 2
    words: str = ""  # How a message names the limit, if not by its number.
    runs_on: bool = False  # At the limit, it would take long.

    def refused(self, status, message):
        spellings = [self.words] if self.words else [str(self.most), f"{self.most:,}", f"{self.most / MIB:g} MiB"]
        named = any(re.search(rf"(?<![\d.,]){spelling}(?![.,]?\d)", message) for spelling in spellings)
        return named and status == self.status


def command(lab, *words, stdin=os.devnull):
    def send():
        with open(stdin) as source:
            process = lab.start(
                "flyball", *words, stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace"
            )
        message = process.communicate(timeout=300)[1]
        return process.returncode, message

    return send


def typed(line):
    """A command line, with the size in place of {}."""
    return lambda lab, size: command(lab, *line.format(size).split())


def given(line, more):
    return lambda lab, size: command(lab, *line.split(), *more(size))


def padded(lab, name, text, size):
    """A file that begins with the text. Past 32 MiB it is sparse."""
    path = lab.write(name, text.ljust(min(size, 32 * MIB), "1"))
    os.truncate(path, size)
    return path


def file_of_size(line, text=""):
    return lambda lab, size: command(lab, *line.format(padded(lab, "big", text, size)).split())


def rig_file(text):
    return lambda lab, size: command(lab, "rig", "check", lab.write("big.toml", text(size)))


def edited_rig(old, new):
    return rig_file(lambda size: RIG.replace(old, new(size), 1))


def each(count, template, separator=""):
    return separator.join(template.format(i) for i in range(count))


def plain_rig(inputs, outputs):
    signal = '[[%s]]\nname = "%s{}"\nmin = 0\nmax = 1\n'
    return (
        'name = "wide"\nperiod_s = 1\n'
        + each(inputs, signal % ("input", "u"))
        + each(outputs, signal % ("output", "y"))
    )


def formula(length):
    """As deeply nested as its length allows."""
    depth = (length - 1) // 2
    return "(" * depth + "5" * (length - 2 * depth) + ")" * depth


def template_rig(length):
    link = '[link]\nprotocol = "serial-line"\ndevice = "none"\nwrite = [{ request = "{u0}" }]\n'
    read = f'[[link.read]]\nrequest = "{"R" * length}"\nreply = "{{y0}}"\n'
    return plain_rig(1, 1).replace("max = 1\n", "max = 1\nsafe = 0\n", 1) + link + read


def log(text):
    return lambda lab, size: command(lab, "convert", lab.write("big.csv", text(size)))


def long_log_line(lab, size):
    start = first_order.log_text() + "8,0,0."
    return command(lab, "import", padded(lab, "big.csv", start, start.rindex("\n") + 1 + size), "--rig", "lag.toml")


def wide_mat_file(lab, columns):
    scipy.io.savemat(lab.folder / "big.mat", {"y": np.zeros((columns + 1, columns), np.uint8)}, do_compression=True)
    return command(lab, "import", "big.mat", "--rig", "lag.toml")


def nested_mat_file(lab, depth):
    """One structure inside another. SciPy writes the innermost, whose wrapping is then repeated."""
    scipy.io.savemat(file := io.BytesIO(), {"a": {"a": np.arange(9.0)}})
    header, inner = file.getvalue()[:128], file.getvalue()[128:]
    wrapping = inner[8 : inner.index(struct.pack("<I", MAT_ARRAY), 8)]
    sizes = (len(inner) - 8 + level * (8 + len(wrapping)) for level in range(depth - 1, 0, -1))
    outer = b"".join(struct.pack("<II", MAT_ARRAY, size) + wrapping for size in sizes)
    (lab.folder / "big.mat").write_bytes(header + outer + inner)
    return command(lab, "convert", "big.mat")


def long_step_line(lab, size):
    return command(lab, "policy", "step", "lag.policy", stdin=padded(lab, "big", "", size))


def wide_twin(lab, signals):
    lab.write("big.toml", plain_rig(signals, 1))
    rows = np.random.default_rng(0).random((1500, signals + 1))
    np.savetxt(lab.folder / "big.csv", rows, "%.3f", ",", header=each(signals, "u{},") + "y0")
    return command(lab, "identify", "big.csv", "--rig", "big.toml")


def deployment(more):
    return lambda lab, size: command(lab, "deploy", "lag.policy", "--rig", Simulator(lab, RIG).rig, *more(lab, size))


def profile(lab, points):
    return "--duration", "0.1s", "--profile", lab.write("big.csv", "heat\n" + "5\n" * points)


def call(name, fields):
    def prepare(lab, size):
        api, request = Api(f"unix:{lab.home}/server.sock"), fields(size)

        def send():
            try:
                api(name, **request)
            except grpc.RpcError as error:
                return error.code(), error.details()
            return grpc.StatusCode.OK, ""

        return send

    return prepare


def call_of_size(name, request, field):
    def fields(size):
        candidates = ({field: b"x" * (size - overhead)} for overhead in (4, 5))  # A tag, and a length.
        return next(one for one in candidates if message_class(f"flyball.v1.{request}")(**one).ByteSize() == size)

    return call(name, fields)


def posted(lab, size):
    address = urlsplit(open_dashboard(lab))
    headers = {"Authorization": "Bearer " + address.fragment.removeprefix("secret="), "Content-Length": size}

    def send():
        body = [b" " * MIB] * (size // MIB - 1) + [b"{}".ljust(MIB + size % MIB)]
        with closing(http.client.HTTPConnection(address.netloc, timeout=300)) as connection:
            connection.request("POST", "/api/Runs/List", body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    return send


TRAIN = "train dataset-1 --detach"
BAD_CALL, TOO_LARGE = grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED

LIMITS = {
    # Rig files.
    "bytes in a rig file": Limit(MIB, TERABYTE, file_of_size("rig check {}", RIG + "#")),
    "dots in a rig file": Limit(20_000, 500_000, rig_file(lambda n: "a." * n + "a = 1")),
    "nested arrays in a rig file": Limit(256, 500_000, rig_file(lambda n: "a = " + "[" * n + "]" * n)),
    "nested tables in a rig file": Limit(
        256, 200_000, rig_file(lambda n: "a = " + "{a=" * (n - 1) + "1" + "}" * (n - 1))
    ),
    "inputs": Limit(128, 20_000, rig_file(lambda n: plain_rig(n, 1))),
    "outputs": Limit(128, 20_000, rig_file(lambda n: plain_rig(1, n))),
    "bytes in a rig's name": Limit(200, 10**6, edited_rig("lag", lambda n: "x" * n)),
    "bytes in a unit": Limit(200, 10**6, edited_rig("W", lambda n: "x" * n)),
    "samples of preview in a rig file": Limit(1000, 10**18, edited_rig("preview = 2", "preview = {}".format)),
    "characters in a formula": Limit(4000, 10**6, edited_rig("(2*power - heat) / 0.19", formula)),
    "characters in a serial template": Limit(1000, 10**6, rig_file(template_rig)),
    "simulated terms": Limit(1000, 80_000, rig_file(lambda n: RIG + "[simulation.terms]\n" + each(n, "a{}=1\n"))),
    "simulated states": Limit(
        1000, 50_000, edited_rig("states]\n", lambda n: "states]\n" + each(n - 1, 'a{}={{rate="1"}}\n'))
    ),
    "simulated substeps": Limit(1000, 10**18, rig_file(lambda n: f"{RIG}[simulation]\nsubsteps = {n}")),
    # Logs.
    "bytes in a log's first line": Limit(MIB, TERABYTE, file_of_size("convert {}")),
    "bytes in a log's last line": Limit(MIB, TERABYTE, long_log_line),
    "columns in a log": Limit(4096, 400_000, log(lambda n: (",".join("1" * n) + "\n") * 5)),
    "columns in a MATLAB file": Limit(4096, 6000, wide_mat_file),
    "nested structures in a MATLAB file": Limit(64, 100_000, nested_mat_file),
    "lines before a log's data": Limit(2000, 5 * 10**6, log(lambda n: "title\n" * (n - 1) + "1.5 2.5\n" * 50)),
    # Other files.
    "bytes in a policy file": Limit(30 * MIB, TERABYTE, file_of_size("policy step {}")),
    "bytes in a twin file": Limit(30 * MIB, TERABYTE, file_of_size("twin simulate {} log.csv --warmup 5")),
    "bytes in a line for policy step": Limit(16 * MIB, TERABYTE, long_step_line),
    "bytes in a credentials file": Limit(MIB, TERABYTE, file_of_size("runs list --server {}")),
    # Runs.
    "seconds in a run": Limit(
        10 * YEAR, 10**18, deployment(lambda _, n: ["--setpoint", 5, "--duration", n]), words="ten years", runs_on=True
    ),
    "characters in a reference's formula": Limit(
        4000, 100_000, deployment(lambda _, n: ["--duration", "0.1s", "--expression", formula(n)]), runs_on=True
    ),
    "points in a profile": Limit(10**6, 10**7, deployment(profile), runs_on=True),
    # Training.
    "samples of preview": Limit(1000, 10**18, typed(TRAIN + " --preview {}")),
    "samples in a horizon": Limit(1000, 10**18, typed(TRAIN + " --set horizon={}")),
    "units of an actor": Limit(1000, 10**18, typed(TRAIN + " --method actor --set units={}")),
    "units of esn-irl": Limit(2000, 10**18, typed(TRAIN + " --method esn-irl --set units={}")),
    "units of neural-h2": Limit(100, 10**18, typed(TRAIN + " --method neural-h2 --set units={}"), runs_on=True),
    "inputs of a twin": Limit(32, 128, wide_twin, status=3, runs_on=True),
    "seconds for a job": Limit(3600, 10**18, typed(TRAIN + " --time-limit {}")),
    "megabytes for a job": Limit(4096, 10**18, typed(TRAIN + " --memory-limit {}")),
    "jobs in a sweep": Limit(1000, 20_000, given(TRAIN, lambda n: ["--sweep", "seed=" + each(n, "{}", ",")])),
    "sources of a job": Limit(
        1000, 200_000, call("Jobs.Create", lambda n: {"spec": {"sources": ["latest"] * n}}), BAD_CALL
    ),
    "options of a job": Limit(100, 20_000, given(TRAIN, lambda n: each(n, "--set=a{}=1 ").split())),
    "axes of a sweep": Limit(100, 20_000, given(TRAIN, lambda n: each(n, "--sweep=a{}=1 ").split())),
    "bytes in an option": Limit(200, 100_000, given(TRAIN, lambda n: ["--set", "move_weight=" + "1.".ljust(n, "0")])),
    # The history.
    "bytes in a name": Limit(200, 100_000, given("label dataset-1 --name", lambda n: ["x" * n])),
    "bytes in a tag": Limit(200, 100_000, given("label dataset-1 --tag", lambda n: ["x" * n])),
    "bytes in a note": Limit(10_000, 100_000, given("label dataset-1 --note", lambda n: ["x" * n])),
    "bytes in a token's name": Limit(200, 100_000, given("token create --role viewer", lambda n: ["x" * n])),
    "tags of one thing": Limit(100, 20_000, given("label dataset-1", lambda n: each(n, "--tag=t{} ").split())),
    "tags in a query": Limit(20, 20_000, given("runs list", lambda n: each(n, "--tag=t{} ").split())),
    "runs in a comparison": Limit(100, 20_000, given("runs compare", lambda n: each(n, "run-{} ").split())),
    "things in a report": Limit(100, 20_000, given("report", lambda n: ["dataset-1"] * n), runs_on=True),
    "sources of a data report": Limit(1000, 20_000, given("inspect", lambda n: ["dataset-1"] * n), runs_on=True),
    # Requests.
    "bytes in a gRPC request": Limit(2 * MIB, 30 * MIB, call_of_size("Runs.Get", "GetRequest", "id"), TOO_LARGE),
    "bytes in a gRPC upload": Limit(
        32 * MIB, 100 * MIB, call_of_size("Models.Upload", "UploadModelRequest", "file"), TOO_LARGE
    ),
    "bytes in a request to the dashboard": Limit(4 * MIB, 400 * MIB, posted, 413),
}
