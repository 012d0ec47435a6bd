"""What holds for every command: help, completion, the man page and the terminal."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from support import first_order
from support.programs import ROOT, eventually
from support.simulator import Simulator


def commands(lab):
    return re.findall(r"^  (\w+(?: \w+)?)  ", lab.run("--help").stdout, re.MULTILINE)


def test_every_command_has_examples_with_its_own_options_and_is_documented(lab):
    manual, guide = lab.run("manual").stdout, (ROOT / "docs" / "cli.md").read_text()
    assert len(commands(lab)) > 30
    for command in commands(lab):
        text, examples = lab.run(*command.split(), "--help").stdout.split("Example:\n")
        own = [line.split(f"flyball {command}")[1] for line in examples.splitlines() if f"flyball {command}" in line]
        assert own, command
        for word in shlex.split(" ".join(own), comments=True):
            assert not word.startswith("--") or f"\n  {word}" in text, (command, word)
        assert f"flyball {command} " in manual
        assert f"`{command}" in guide, command
    assert not lab.home.exists()


def test_the_man_page_is_valid(lab):
    page = lab.write("flyball.1", lab.run("manual").stdout)
    shown = subprocess.run(["man", "--warnings", "-l", page], capture_output=True, text=True)
    assert shown.stderr == "" and "--setpoint OUTPUT=VALUE" in shown.stdout


def test_bash_completes_commands_and_options(lab):
    script = lab.run("completion").stdout

    def complete(line):
        words = line.split(" ")
        ask = f"COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; _flyball; echo ${{COMPREPLY[@]}}"
        return subprocess.check_output(["bash", "-c", f"{script}\n{ask}"], text=True).split()

    assert complete("flyball tr") == ["train"]
    assert "compare" in complete("flyball runs ")
    assert complete("flyball runs list --since 2h --wh") == ["--where"]
    assert complete("flyball deploy latest --setp") == ["--setpoint"]
    assert complete("flyball train ") == []


def test_bad_usage_says_how_to_use_it(lab):
    assert "Did you mean `train`" in lab.run("trian", status=2).stderr
    assert "--limit is given twice" in lab.run("runs", "list", "--limit", 1, "--limit", 2, status=2).stderr
    assert "runs compare" in lab.run("runs", status=2).stderr
    assert "Usage: flyball import FILE --rig RIG" in lab.run("import", "log.csv", status=2).stderr
    assert '"--sinse". Did you mean `--since`' in lab.run("runs", "list", "--sinse", "2h", status=2).stderr
    assert "RIG stands alone" in lab.run("record", "--rig", "rig.toml", status=2).stderr
    assert "30s" in lab.run("record", "rig.toml", "--duration", "soon", status=2).stderr


def test_eight_commands_at_once_share_one_new_server(lab):
    lab.env["FLYBALL_HOME"] = str(lab.folder / ("a long name " * 12))
    lab.write("lag.toml", first_order.RIG)
    logs = [lab.write(f"{seed}.csv", first_order.log_text(seed=seed)) for seed in range(8)]
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda log: lab.json("import", log, "--rig", "lag.toml")["id"], logs))
    assert len(made) == 8
    assert {dataset["id"] for dataset in lab.json("datasets", "list")} == made


def test_users_text_cannot_drive_the_terminal(lab):
    first_order.write_files(lab)
    log = lab.write("\x1b[2J\u009b°.csv", first_order.log_text())
    done = lab.run("import", log, "--rig", "lag.toml")
    shown = done.stderr + lab.run("datasets", "list").stdout + lab.run("datasets", "show", "latest").stdout
    assert "°.csv" in shown and "\x1b" not in shown and "\u009b" not in shown


def test_at_a_terminal_nothing_moves_until_it_is_confirmed(lab):
    simulator = Simulator(lab, first_order.RIG)

    def record(typed, *options):
        keyboard, terminal = os.openpty()
        os.write(keyboard, typed)
        os.set_blocking(keyboard, False)
        process = lab.start("flyball", "record", simulator.rig, "--duration", "0.1s", *options, stdin=terminal)
        status = process.wait(60)
        # The question is put at the terminal, wherever standard error goes.
        assert (b"[y/N]" in os.read(keyboard, 1000)) == ("--yes" not in options)
        return status

    assert record(b"\n") == 3
    assert simulator.status()["writes"] == 0
    assert record(b"y\n") == 0
    assert record(b"n\n", "--yes") == 0
    assert len(lab.json("runs", "list")) == 2


def test_a_closed_pipe_does_not_lose_the_policy_file(lab):
    first_order.write_files(lab)
    command = ["train", "log.csv", "--rig", "lag.toml", "--method", "pid", "--out", "lag.policy"]
    reader, writer = os.pipe()
    os.close(reader)
    assert lab.start("flyball", *command, stdout=writer).wait(60) == 1
    assert lab.json("policy", "show", "lag.policy")["method"] == "pid"


def test_an_interrupted_export_leaves_no_file(lab):
    lab.write("lag.toml", first_order.RIG)
    lab.run("import", lab.write("log.csv", first_order.log_text(300_000)), "--rig", "lag.toml")
    process = lab.start("flyball", "datasets", "export", "latest", "--out", "out.csv")
    eventually(lambda: [path for path in lab.folder.glob("out.csv*") if size(path)] or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    finished = process.wait(60) == 0
    assert [path.name for path in lab.folder.glob("out.csv*")] == ["out.csv"] * finished


def size(path):
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size


def test_each_suggested_command_can_be_run(lab):
    rig = Simulator(lab, first_order.RIG).rig
    assert f"Next: flyball record {rig} --duration 48s" in lab.run("probe", rig).stderr
    dataset = lab.json("import", lab.write("log.csv", first_order.log_text()), "--rig", rig)["id"]
    assert "--rig RIG_FILE " in lab.run("train", dataset, "--method", "pid").stderr
    # With nothing on its standard input, as in a script.
    lab.start("flyball", "attach", rig, stdout=subprocess.PIPE).stdout.readline()
    suggested = shlex.split(lab.run("train", dataset, "--method", "pid").stderr.split("Next: flyball ")[1])
    assert lab.json(*suggested[:-1], "0.01min")["spec"]["duration_s"] == 0.6
