"""train, identify, jobs, policy step and twin simulate, on logs."""

import json
import subprocess

import pytest
from support import first_order
from support.first_order import columns


def test_policy_step_closes_a_loop_line_by_line_with_no_server(lab):
    first_order.train(lab)
    lab.env["FLYBALL_HOME"] = str(lab.folder / "unused")
    process = lab.start("flyball", "policy", "step", "lag.policy", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    heat, power, lines, answers = 3.0, 1.5, [], []
    for _ in range(100):
        lines.append(f"{heat!r}, {power!r},10,10,10\r\n")
        print(lines[-1], end="", file=process.stdin, flush=True)
        answers.append(process.stdout.readline())
        power = float(answers[-1])
        heat = first_order.advance(heat, power - 0.5)
    assert heat == pytest.approx(10, abs=0.05)

    assert lab.run("policy", "step", "lag.policy", stdin="\ufeff" + "".join(lines).rstrip()).stdout == "".join(answers)
    short = lab.run("policy", "step", "lag.policy", stdin=lines[0] + "1,2,3\n", status=2)
    assert short.stdout == answers[0] and "Line 2 has 3 values, but this policy takes 5" in short.stderr
    assert 'value 2, "nan"' in lab.run("policy", "step", "lag.policy", stdin="1,nan,3,3,3\n", status=2).stderr
    assert "log.csv" in lab.run("policy", "step", "log.csv", status=2).stderr
    assert not (lab.folder / "unused").exists()


def test_a_twin_runs_freely_and_reads_no_output_after_the_warm_up(lab):
    lab.write("lag.toml", first_order.RIG.replace('unit = "K"', 'unit = "K"\ncolumn = "Probe 1"'))
    lab.write("log.csv", first_order.log_text().replace("heat", "Probe 1"))
    twin = lab.json("identify", "log.csv", "--rig", "lag.toml", "--out", "lag.twin")["id"]
    truth = columns(first_order.log_text(seed=1))
    rows = list(zip(truth["power"], truth["heat"], strict=True))[40:]

    def simulate(source, later, header="power,Probe 1\n"):
        text = "".join(f"{power},{heat if k < 10 else later}\n" for k, (power, heat) in enumerate(rows))
        return lab.run("twin", "simulate", source, lab.write("test.csv", header + text), "--warmup", 10).stdout

    printed = simulate("lag.twin", "")
    assert columns(printed) == {"heat": pytest.approx([heat for _, heat in rows], abs=0.15)}
    assert simulate(twin, 99) == simulate(twin, "", "power,heat\n") == printed


def test_a_long_log_is_simulated_as_one_whatever_its_blocks(lab):
    """With a delay and empty cells, both of which reach back into the block before."""
    truth = columns(first_order.log_text())
    early = "".join(f"{heat},{power}\n" for heat, power in zip(truth["heat"], truth["power"][3:], strict=False))
    lab.write("lag.toml", first_order.RIG)
    lab.run("identify", lab.write("log.csv", "heat,power\n" + early), "--rig", "lag.toml", "--out", "lag.twin")
    assert lab.json("twin", "export", "lag.twin", "--out", "lag.mat")["delay"] > 0
    cycle = "".join(f"{k % 5},{k if k in (1, 4, 7) else ''}\n" for k in range(10))
    lab.write("long.csv", "heat,power\n" + cycle * 20_000)
    for warmup in (0, 10**9):
        heat = columns(lab.run("twin", "simulate", "lag.twin", "long.csv", "--warmup", warmup).stdout)["heat"]
        assert len(heat) == 200_000
        assert max(abs(a - b) for a, b in zip(heat[5000:], heat[5010:], strict=False)) < 1e-9


def test_a_job_is_described_rerun_and_traced(lab):
    first = first_order.train(lab, "--seed", 7, "--move-weight", 0.5, "--name", "gentle", "--tag", "night")
    shown = lab.run("jobs", "show", first["job"]).stdout
    assert "move_weight=0.5" in shown and "TUNED PID" in shown
    lab.run("jobs", "rerun", first["job"], "--out", "again.policy")
    lab.run("policy", "save", "gentle", "--out", "saved.policy")
    assert len({(lab.folder / f"{name}.policy").read_bytes() for name in ("lag", "again", "saved")}) == 1

    dataset = first["spec"]["sources"][0]
    assert "PREVIOUS" in lab.run("train", dataset, "--previous", "lag.policy").stdout
    assert {dataset, first["job"], first["id"]} <= {
        node["meta"]["id"] for node in lab.json("lineage", dataset)["nodes"]
    }
    lab.run("delete", dataset, status=3)
    lab.run("delete", dataset, "--force")
    assert "deleted" in lab.run("lineage", first["id"]).stdout


def test_margins_that_are_asked_for_are_met(lab):
    job = first_order.train(lab, "--min-delay-margin", "100ms", "--min-gain-margin", 2)
    figures = {figure["name"]: figure["value"] for figure in job["report"]["figures"]}
    assert figures["policy.delay_margin"] >= 0.1
    assert figures["policy.gain_margin_up"] >= 2
    assert figures["policy.gain_margin_down"] <= 0.5


def test_sweeps_and_detached_jobs(lab):
    first_order.write_files(lab)
    train = ["train", "log.csv", "--rig", "lag.toml", "--method", "pid"]
    swept = lab.json(*train, "--sweep", "move_weight=0.01,1")
    assert [job["spec"]["options"]["move_weight"] for job in swept] == ["0.01", "1"]
    assert len({job["policy"] for job in swept}) == 2
    queued = lab.json(*train, "--detach")["id"]
    assert lab.json("jobs", "watch", queued, "--out", "late.policy")["state"] == "ACCEPTED"
    assert lab.json("policy", "show", "late.policy")["method"] == "pid"
    assert "colour" in lab.run(*train, "--set", "colour=red", status=2).stderr


def test_lists_filter_and_page_and_datasets_come_back_exactly(lab):
    lab.write("lag.toml", first_order.RIG)
    text = first_order.log_text()
    ids = [lab.json("import", "-", "--rig", "lag.toml", "--tag", f"t{n}", stdin=text)["id"] for n in range(3)]
    lab.run("label", ids[1], "--name", "middle", "--note", "New 'pump'", "--untag", "t1")

    def listed(*options):
        return [dataset["id"] for dataset in lab.json("datasets", "list", *options)]

    assert listed("--rig", "lag.toml", "--since", "1d") == ids[::-1]
    assert listed("--note", "'PUMP'") == [ids[1]]
    assert listed("--tag", "t1") == listed("--until", "2001-02-03") == []
    page = lab.run("datasets", "list", "--limit", 2, "--ascending", "--json")
    token = page.stderr.split("--page ")[1].split()[0].strip("'")
    assert [one["id"] for one in json.loads(page.stdout)] + listed("--ascending", "--page", token) == ids

    assert columns(lab.run("datasets", "export", "middle").stdout) == columns(text)
    part = lab.json("datasets", "export", "middle", "--from", "1s", "--to", 2)
    assert part["columns"] == ["time", "heat", "power"] and len(part["rows"]) == 51
    reduced = columns(lab.run("datasets", "export", "middle", "--points", 10).stdout)
    assert len(reduced["time"]) <= 10 and max(reduced["heat.max"]) == max(columns(text)["heat"])
