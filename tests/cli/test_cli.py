"""The command line."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastols
from fastols._cli import formats, main, picture

ROOT = Path(__file__).parents[2]
SENSORS = str(ROOT / "examples/sensors.csv")
DRIFT = ("-x", "timestamp", "-y", "reading", "--by", "device", "--per", "day")
XY = ("-x", "x", "-y", "y")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, but for a.csv. Returns what it printed, or its one line of error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(formats, "_ROWS_AT_ONCE", 3)
    Path("a.csv").write_text("k,x,y,w\n1,1,2,1\n1,2,4,2\n1,4,9,1\n10,1,1,1\n")

    def run(*argv, fails=False):
        try:
            status = main(argv)
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        assert (out, err.count("\n")) == ("", 1) if fails else err == ""
        return err if fails else out

    return run


def test_formats_agree_with_the_library(run):
    expected = fastols.fit("timestamp", "reading", data=SENSORS, by="device", per="day").to_dict()
    rows = json.loads(run("fit", SENSORS, *DRIFT, "--format", "json"))
    assert {name: [row[name] for row in rows] for name in rows[0]} == {n: v.tolist() for n, v in expected.items()}
    assert run("fit", SENSORS, *DRIFT, "-o", "out.csv") == ""
    with open("out.csv", newline="") as file:
        assert list(csv.DictReader(file)) == [{name: str(value) for name, value in row.items()} for row in rows]
    assert "The slope is per day" in run("fit", SENSORS, *DRIFT)


def test_options_reach_the_fit(run):
    options = "--weights", "w", "--no-intercept", "--cov-type", "HAC", "--lags", "1", "--format", "json"
    expected = fastols.fit("x", "y", data="a.csv", weights="w", intercept=False, cov_type="HAC", lags=1)
    (row,) = json.loads(run("fit", "a.csv", *XY, *options))
    assert (row["slope"], row["slope_stderr"], row["intercept_t"]) == (expected.slope, expected.slope_stderr, None)
    assert run("fit", "a.csv", *XY) == fastols.fit("x", "y", data="a.csv").summary() + "\n"
    rows = json.loads(run("fit", "a.csv", *XY, "-y", "w", "--by", "k", "--format", "json"))
    assert [(row["k"], row["series"]) for row in rows] == [("1", "y"), ("1", "w"), ("10", "y"), ("10", "w")]


def test_the_table_shows_every_fit(run):
    Path("b.csv").write_text("k,x,y\n" + "".join(f"key{i % 30},{i},{i}\n" for i in range(90)))
    assert run("fit", "b.csv", *XY, "--by", "k").count("\nkey") == 30


def test_a_spreadsheet_export(run):
    text = "Größen\r\n\r\nTag;Menge €\r\n01.02.2024;1.000,5\n03.02.2024;1.004,5\r\n"
    options = "-x", "tag", "-y", "Menge €", "--skip-rows", "2", "--decimal", ",", "--date-format", "%d.%m.%Y"
    for encoding in ("cp1252", "utf-16"):
        Path("b.csv").write_bytes(text.encode(encoding))
        (row,) = json.loads(run("fit", "b.csv", *options, "--encoding", encoding, "--per", "d", "--format", "json"))
        assert row["slope"] == pytest.approx(2)
    assert "b.csv: the text is not ascii" in run("fit", "b.csv", *options, "--encoding", "ascii", fails=True)


def test_messages_name_options_that_settle_the_file(run):
    Path("b.csv").write_text("x    y\n1    2\n2    .\n3    8\n4  -99.99\nTotal 10\n")
    options = []
    for advice in ("--separator space", "--skip-footer 1", "--missing ."):
        assert advice in run("fit", "b.csv", *XY, *options, fails=True)
        options += advice.split()
    assert json.loads(run("fit", "b.csv", *XY, *options, "--missing", "-99.99", "--format", "json"))[0]["slope"] == 3


def test_messages_leave_users_text_alone(run):
    assert "no column 'use by=per='" in run("fit", "a.csv", "-x", "x", "-y", "use by=per=", fails=True)


def test_inputs_count_once(run):
    run("fit", "a.csv", "*.csv", *XY, "--save", "a.state")
    assert json.loads(run("merge", "a.state", "*.state", "--format", "json"))[0]["n"] == 4


def test_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("a.csv").read_bytes())))
    assert run("fit", "-", *XY, "--cov-type", "HC1") == run("fit", "a.csv", *XY, "--cov-type", "HC1")
    assert "standard input: the file is empty" in run("fit", "-", *XY, fails=True)
    with open("a.csv") as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert "overwrite an input" in run("fit", "-", *XY, "-o", "a.csv", fails=True)


def test_keys_stay_text(run):
    keys = ["+1", "-2+3", "=1+1", "@a", 'b,"c"\nd']
    pq.write_table(pa.table({"=k": keys, "x": range(5), "y": range(5)}), "b.parquet")
    rows = csv.reader(io.StringIO(run("fit", "b.parquet", *XY, "--by", "=k", "--format", "csv"), newline=""))
    assert [row[0] for row in rows] == ["'=k", "'+1", "'-2+3", "'=1+1", "'@a", keys[-1]]
    assert [row["=k"] for row in json.loads(run("fit", "b.parquet", *XY, "--by", "=k", "--format", "json"))] == keys


def test_typed_keys_in_json(run):
    times = pa.array([0, None], pa.timestamp("ns", "Europe/Paris"))
    columns = {"t": times, "d": np.array([1, 2], "M8[D]"), "i": [-1, None], "b": [True, False], "e": [b"a", b"\xff"]}
    pq.write_table(pa.table({**columns, "x": [1, 2], "y": [1, 2]}), "b.parquet")
    rows = json.loads(run("fit", "b.parquet", *XY, *(f"--by={name}" for name in columns), "--format", "json"))
    found = [[row[name] for name in columns] for row in rows]
    assert found == [["1970-01-01T00:00:00Z", "1970-01-02", -1, True, "a"], [None, "1970-01-03", None, False, "\\xff"]]


@pytest.mark.parametrize("by", [(), ("--by", "k")])
@pytest.mark.parametrize("last_key", ["3", "a"])
def test_shards_merge_into_the_whole(by, last_key, run):
    shards = ["k,x,y\n10,1,3\n1,2,5\n10,4,4\n", "y,k,x\n1.5,2,0.5\n", "k,x,y\n,,\n", f"k,x,y\n2,7,1\n{last_key},7,2\n"]
    for i, text in enumerate(shards):
        Path(f"s{i}.csv").write_text(text)
        run("fit", f"s{i}.csv", *XY, *by, "--save", f"s{i}.state")
    run("merge", "s1.state", "s2.state", "--save", "both")
    whole = json.loads(run("fit", "s*.csv", *XY, *by, "--format", "json"))
    for states in (["s*.state"], ["s3.state", "both", "s0.state"]):
        assert json.loads(run("merge", *states, "--format", "json")) == [pytest.approx(r) for r in whole]


def test_unlike_states_are_named(run):
    run("fit", "a.csv", *XY, "--save", "one")
    run("fit", "a.csv", *XY, "--by", "k", "--save", "two")
    assert "two: cannot merge" in run("merge", "one", "two", fails=True)
    assert "overwrite an input" in run("merge", "one", "--save", "one", fails=True)


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        (("fit", "b.csv", *XY), "b.csv: No such file"),
        (("fit", "a.csv", "-x", "x", "-y", "z"), "a.csv: no column 'z'"),
        (("fit", "a.csv", *XY, "--per", "day"), "--per day needs an x of dates"),
        (("fit", "a.csv", *XY, "--per", "day"), "--date-format %Y%m%d"),
        (("fit", "a.csv", *XY, "--skip-rows", "9"), "--skip-rows 0"),
        (("fit", "a.csv", *XY, "--separator", "ab"), "one character"),
        (("fit", "a.csv", *XY, "--cov-type", "HAC"), "--lags"),
        (("fit", "a.csv", *XY, "-x", "w", "--plot", "p.png"), "one predictor"),
        (("fit", "a.csv", *XY, "--encoding", "klingon"), "unknown encoding"),
        (("fit", "a.csv", *XY, "--date-format", "%Q"), "--date-format"),
        (("fit", "a.csv", *XY, "--save", "./a.csv"), "would overwrite an input"),
        (("fit", "a.csv", *XY, "--save", "out"), "both name out"),
        (("fit", "a.csv", *XY, "--save", "no/folder"), "folder does not exist"),
        (("fit", "a.csv", *XY, "--plot", "p.txt"), "must end in .png"),
        (("merge", "a.csv"), "a.csv is damaged, or is not a saved"),
    ],
)
def test_bad_input_leaves_outputs_alone(argv, words, run):
    Path("out").write_text("before")
    assert words in run(*argv, "-o", "out", fails=True)
    assert (sorted(os.listdir()), Path("out").read_text()) == (["a.csv", "out"], "before")


def test_the_null_device_as_output(run):
    assert run("fit", "a.csv", *XY, "-o", os.devnull) == ""
    assert os.listdir() == ["a.csv"]


def test_names_and_keys_outside_the_code_page(run):
    Path("данные").mkdir()
    Path("данные/東京.csv").write_text("k,x,y\n東,1,2\n東,2,5\n", encoding="utf-8")
    pq.write_table(pa.table({"k": ["東"], "x": [3], "y": [8]}), "данные/東京.parquet")
    run("fit", os.path.join("данные", "東*"), *XY, "--by", "k", "-o", "結果.csv", "--save", "状態")
    assert Path("結果.csv").read_bytes().decode() == run("merge", "状態", "--format", "csv")
    (row,) = json.loads(run("merge", "状態", "--format", "json"))
    assert (row["k"], row["n"], row["slope"]) == ("東", 3, 3)


def test_a_reader_that_has_gone():
    command = [sys.executable, "-m", "fastols", "fit", "-", *XY]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=ROOT, **pipes) as process:
        process.stdout.close()
        process.stdin.write(b"x,y\n1,2\n2,4\n3,7\n")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_plot_draws_a_sample(run, monkeypatch):
    run("fit", SENSORS, *DRIFT, "--plot", "p.png")
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setattr(picture, "MOST_ROWS", 40)
    run("fit", SENSORS, *DRIFT, "--plot", "p.svg")
    assert "of 112 rows shown" in Path("p.svg").read_text(encoding="utf-8")


def test_help_needs_no_numba():
    command = [sys.executable, "-X", "importtime", "-m", "fastols", "fit", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "--date-format" in done.stdout
    assert "numba" not in done.stderr
