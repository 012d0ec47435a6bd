"""LabVIEW measurement files, written here as NI's specification describes them."""

import csv
import io
import itertools

import pytest


def segment(channels, time="10:00:00", step=0.5, x0=0, x=None, **tags):
    """`channels` maps names to values. A tag is one value for all channels, or a list."""
    tags = {"Date": "2024/02/29", "Time": time, "X0": x0, "Delta_X": step} | tags
    rows = [["Channels", len(channels)], ["Samples", *map(len, channels.values())]]
    rows += [[tag, *(value if isinstance(value, list) else [value] * len(channels))] for tag, value in tags.items()]
    rows += [["***End_of_Header***"], ["X_Value", *channels, "Comment"]]
    return [[""], *rows, *itertools.zip_longest(x or [], *channels.values(), fillvalue="")]


def save(lab, *segments, separator="\t", decimal="."):
    rows = [["LabVIEW Measurement", ""], ["Writer_Version", 2], ["Separator", "Comma" if separator == "," else "Tab"]]
    rows += [["Decimal_Separator", "."], ["Date", "2024/02/29"], ["Time", "09:00:00"], ["***End_of_Header***", ""]]
    lines = [separator.join(str(cell).replace(".", decimal) for cell in row) for row in sum(segments, rows)]
    return lab.write("log.lvm", "\r\n".join(lines) + "\r\n")


def table(text):
    header, *rows = csv.reader(io.StringIO(text))
    return header, [[float(cell) if cell else None for cell in column] for column in zip(*rows, strict=True)]


def convert(lab, *segments, **style):
    return table(lab.run("convert", save(lab, *segments, **style)).stdout)


def rig(lab, period, level=""):
    signal = '[[{}]]\nname = "{}"\nmin = 0\nmax = 99\n'
    signals = signal.format("input", "pump") + signal.format("output", "level") + level
    return lab.write("rig.toml", f'name = "r"\nperiod_s = {period}\n{signals}\n')


def imported(lab, path, rig_file):
    return table(lab.run("datasets", "export", lab.json("import", path, "--rig", rig_file)["id"]).stdout)[1]


Y = {"y": [1.5, 2.5]}


@pytest.mark.parametrize("style", [{}, {"decimal": ","}, {"separator": ","}, {"separator": ";", "decimal": ","}])
@pytest.mark.parametrize(
    ("first", "second", "times"),
    [
        ({}, {"time": "10:00:07.25", "step": 0.125}, [0, 0.5, 7.25, 7.375]),
        ({"time": "23:59:58"}, {"time": "00:00:01", "Date": "2024/03/01"}, [0, 0.5, 3, 3.5]),
        ({"x0": 2}, {"x0": 6}, [2, 2.5, 6, 6.5]),
        ({}, {"time": "10:00:04", "x0": 4}, [0, 0.5, 4, 4.5]),
        ({"x": [0, 0.5]}, {"time": "10:00:04", "x": [0, 0.5]}, [0, 0.5, 4, 4.5]),
        ({"x": [0, 0.5]}, {"time": "10:00:04", "x": [4, 4.5]}, [0, 0.5, 4, 4.5]),
        ({}, {"time": "10:00:00.4"}, [0, 0.5, 1, 1.5]),
    ],
)
def test_each_segment_has_its_own_start_and_step(lab, style, first, second, times):
    assert convert(lab, segment(Y, **first), segment(Y, **second), **style)[1][:2] == [times, Y["y"] * 2]


def test_commas_between_whole_numbers_are_separators(lab):
    columns = convert(lab, segment({"y": [5, 250, 7]}, step=1, x=[0, 1, 2]), separator=",")[1]
    assert columns[:2] == [[0, 1, 2], [5, 250, 7]]


def test_three_decimals_after_a_comma_are_no_thousands(lab):
    assert convert(lab, segment({"y": ["1.200", "1.300"]}), decimal=",")[1][1] == [1.2, 1.3]


@pytest.mark.parametrize("x", [None, [0, 0.5, 1, 1.5]])
@pytest.mark.parametrize("column", ["", "column = 3"])
def test_channels_at_different_rates_are_aligned(lab, x, column):
    path = save(lab, segment({"pump": [10, 20], "level": [1, 2, 3, 4]}, step=[1, 0.5], x=x))
    assert imported(lab, path, rig(lab, 0.5, column)) == [[0, 0.5, 1, 1.5], [1, 2, 3, 4], [10, 10, 20, 20]]


def test_a_channel_that_starts_later(lab):
    columns = convert(lab, segment({"a": [1, 2], "b": [3, 4]}, time=["10:00:00", "10:00:02"]))[1]
    assert columns[:4] == [[0, 0.5], [1, 2], [2, 2.5], [3, 4]]


def test_a_slow_channel_under_one_header_for_many_writes(lab):
    first = segment({"a": [1, 2, 3, 4], "b": [10, 20]}, step=[0.5, 1], x=[0, 0.5, 1, 1.5])
    columns = convert(lab, first, [[5, 5, 30], [5.5, 6, 40], [6, 7], [6.5, 8]])[1]
    assert [pair for pair in zip(*columns[2:4], strict=True) if pair != (None, None)] == [
        (0, 10),
        (1, 20),
        (5, 30),
        (6, 40),
    ]


def test_values_saved_with_no_timing_keep_the_times_of_their_rows(lab):
    untimed = segment({"a": [1, 2], "b": [3, 4]}, step=[0.5, 1], Date=["2024/02/29", "1904/01/01"])
    assert convert(lab, untimed)[1][:3] == [[0, 0.5], [1, 2], [3, 4]]


def test_an_x_column_for_each_channel(lab):
    def part(time):
        tags = [["Channels", 2], ["Date", "2024/02/29", "", "2024/02/29"], ["Time", time, "", time]]
        names = ["X_Value", "a", "X_Value", "b", "Comment"]
        return [*tags, ["***End_of_Header***"], names, [0, 1, 0, 3], [0.5, 2, 1, 4]]

    columns = convert(lab, part("10:00:00"), part("10:00:10"))[1]
    assert (columns[0], columns[2]) == ([0, 0.5, 10, 10.5], [0, 1, 10, 11])


def test_units_are_shown_and_checked(lab):
    path = save(lab, segment({"pump": [1, 2], "level": [3, 4]}, Y_Unit_Label=["Volts", "cm"]))
    assert lab.run("convert", path).stdout.startswith("X_Value,pump (Volts),level (cm),Comment\n")
    assert "is in cm" in lab.run("import", path, "--rig", rig(lab, 0.5, 'unit = "m"'), status=2).stderr
    assert imported(lab, path, rig(lab, 0.5, 'unit = "cm"'))[1] == [3, 4]


def test_x_is_in_seconds_whatever_the_rigs_period(lab):
    path = save(lab, segment({"pump": [1, 2], "level": [3, 4]}, step=2))
    assert imported(lab, path, rig(lab, 0.002))[0] == [0, 2]


def test_special_blocks_hold_no_samples(lab):
    special = [["***Start_Special***"], ["Packet_Notes"], ["", 99], ["***End_Special***"]]
    assert convert(lab, segment(Y), special, [["", 3.5]])[1][:2] == [[0, 0.5, 1], [1.5, 2.5, 3.5]]


@pytest.mark.parametrize(
    ("second", "style", "expected"),
    [
        (segment({"z": [1]}), {}, "Split the file"),
        (segment(Y, Y_Unit_Label="mV"), {}, "units"),
        (segment(Y, time="00:04.0"), {}, "00:04.0"),
        ([["oops", 3]], {}, "oops"),
        ([], {"separator": ",", "decimal": ","}, "both the separator and the decimal mark"),
    ],
)
def test_what_cannot_be_one_table_is_refused(lab, second, style, expected):
    assert expected in " ".join(lab.run("convert", save(lab, segment(Y), second, **style), status=2).stderr.split())
