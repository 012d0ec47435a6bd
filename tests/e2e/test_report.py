"""`flyball report`."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
from support.surge_tank import HEADER, Tank, rig_text

MARKUP = '</pre><script>alert("&")</script>'
SVG = "{http://www.w3.org/2000/svg}"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def import_rows(lab, rows, *options):
    rig = lab.write("rig.toml", f"# {MARKUP}\n" + rig_text(0.05).replace('"m"', f"'{MARKUP[:14]}'"))
    np.savetxt(lab.folder / "log.csv", rows, header=" ".join(HEADER))
    return lab.json("import", "log.csv", "--rig", rig, *options)["id"]


def test_a_policys_report_stands_alone_and_keeps_text_as_text(lab):
    dataset = import_rows(lab, Tank(0.05, 0.01).record(100))
    policy = lab.json("train", dataset, "--rig", "rig.toml", "--method", "pid", "--note", MARKUP)["id"]
    lab.run("report", policy)
    page = Page(lab.folder / f"{policy}.html")
    assert "svg" in page.tags and "script" not in page.tags
    assert page.links == ["data:,"]
    assert all(text in page.text for text in ("Accepted.", MARKUP, dataset, "level.rms_error"))


def test_a_plot_of_a_long_log_keeps_its_spike_and_its_gap(lab):
    time = 0.05 * np.r_[0:50_000, 70_000:100_000]
    level = np.where(time == time[20_001], 5.0, 1.0)
    dataset = import_rows(lab, np.c_[time, level, np.sin(time) + 2])
    files = lab.json("report", dataset, "--svg", "figures")["files"]
    assert files[0] == "figures/01-output-level.svg"
    svg = ElementTree.parse(lab.folder / files[0])
    curve = svg.findall(SVG + "path")[-1].get("d")
    ticks = {text.text: float(text.get("y")) - 3 for text in svg.findall(SVG + "text")}
    heights = [float(y) for y in re.findall(r"[ML][\d.]+ ([\d.]+)", curve)]
    assert abs(min(heights) - ticks["5"]) < 0.02 and abs(max(heights) - ticks["1"]) < 0.02
    assert curve.count("M") == 2 and len(heights) <= 4000


def test_a_plot_shows_the_limit_that_was_passed(lab):
    dataset = import_rows(lab, np.c_[0.05 * np.arange(3), [7, 7.5, 9], [1, 2, 3]])
    svg = ElementTree.parse(lab.folder / lab.json("report", dataset, "--svg", "figures")["files"][0])
    (limit,) = [path.get("d") for path in svg.findall(SVG + "path") if path.get("stroke-dasharray") != "none"]
    ticks = {text.text: float(text.get("y")) - 3 for text in svg.findall(SVG + "text")}
    assert abs(float(re.search(r" ([\d.]+)H", limit)[1]) - ticks["8"]) < 0.02


def test_a_log_of_one_row_has_a_report_and_a_report_has_a_limit(lab):
    dataset = import_rows(lab, [[0, 1, 2]])
    lab.run("report", dataset)
    assert "svg" in Page(lab.folder / f"{dataset}.html").tags
    assert "at most 100" in lab.run("report", *[dataset] * 101, status=2).stderr


def test_an_unknown_item_writes_nothing(lab):
    assert "run-9" in lab.run("report", "run-9", status=2).stderr
    assert not list(lab.folder.glob("*.html*"))
