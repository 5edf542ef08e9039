"""Without an optional library, fits still run, and a feature that needs it says what installs it."""

import re
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest

from fastols import _extras

ROOT = Path(__file__).parent.parent
OPTIONAL = {"pandas", "polars", "xarray", "distributed", "duckdb", *_extras._EXTRAS}
PRELUDE = """
import sys
from importlib.machinery import PathFinder

class WithoutSome(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in {blocked} else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutSome
sys.path.insert(0, {root!r})
import fastols
from fastols._cli import main

x, y = [1, 2, 4, 5], [1, 3, 4, 4]

class Stream:
    def __arrow_c_stream__(self, requested_schema=None):
        raise AssertionError("nothing can read this")

def show_refusal(call):
    try:
        call()
    except ImportError as error:
        print(error)
"""
FILES, PLOT = 'pip install ".[files]"', 'pip install ".[plot]"'


def without(blocked, code, folder):
    (folder / "rows.csv").write_text("x,y\n1,1\n2,3\n4,4\n")
    (folder / "rows.parquet").write_bytes(b"PAR1")
    script = PRELUDE.format(blocked=sorted(blocked), root=str(ROOT)) + textwrap.dedent(code)
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def test_the_main_job_needs_no_extra(tmp_path):
    code = """
        line = [2 * value for value in x]
        fastols.Accumulator().update(x, line, by=list("aabb")).save("state")
        print(
            fastols.fit("x", "y", data={"x": x, "y": line}).slope,
            fastols.fit(x, line, cov_type="HC1").slope,
            fastols.linregress(x, line).slope,
            fastols.rolling(x, line, 3).slope[-1],
            *fastols.Accumulator.load("state").fit().to_dict()["slope"],
        )
        assert "R" in fastols.fit(x, y).summary()
        assert main(["merge", "state", "--format", "csv", "-o", "fits.csv"]) == 0
    """
    assert [float(slope) for slope in without(OPTIONAL, code, tmp_path).stdout.split()] == pytest.approx([2] * 6)
    assert len((tmp_path / "fits.csv").read_text().splitlines()) == 3


def test_each_feature_names_what_installs_it(tmp_path):
    commands = {
        "fastols.fit(x, y).plot(x, y)": PLOT,
        "fastols.fit(x, y).plot_residuals(x, y)": PLOT,
        "fastols.fit('x', 'y', data='rows.csv')": FILES,
        "fastols.fit('x', 'y', data='rows.parquet')": FILES,
        "fastols.fit('x', 'y', data=Stream())": FILES,
        "fastols.Accumulator().update('x', 'y', data='*.csv')": FILES,
        "fastols.fit(x, y).to_frame()": "pip install pandas",
        "fastols.fit(x, y).to_frame(backend='polars')": "pip install polars",
        "fastols.fit(x, y).to_frame(backend='pyarrow')": FILES,
        "fastols.rolling(x, y, 3).to_frame()": "pip install pandas",
        "fastols.fit(x, y, by=[0, 0, 1, 1]).to_xarray()": "pip install xarray",
    }
    code = "\n".join(f"show_refusal(lambda: {call})" for call in commands)
    messages = without(OPTIONAL, code, tmp_path).stdout.splitlines()
    for (call, command), message in zip(commands.items(), messages, strict=True):
        assert command in message, call


@pytest.mark.parametrize("library", ["pyarrow", "tqdm"])
def test_a_part_of_an_extra_is_named(library, tmp_path):
    code = "show_refusal(lambda: fastols.fit('x', 'y', data='rows.csv', progress=True))"
    assert f"needs {library}: run {FILES}" in without({library}, code, tmp_path).stdout


@pytest.mark.parametrize("options, command", [([], FILES), (["--plot", "fit.png"], PLOT)])
def test_the_command_line_names_it_in_one_line(options, command, tmp_path):
    done = without(OPTIONAL, f"assert main({['fit', 'rows.csv', '-x', 'x', '-y', 'y', *options]}) == 1", tmp_path)
    (message,) = done.stderr.splitlines()
    assert command in message and not done.stdout


def test_each_extra_installs_the_library_it_is_named_for():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for package, extra in _extras._EXTRAS.items():
        assert package.replace("_", "-") in [re.match(r"[\w-]+", requirement)[0] for requirement in extras[extra]]


def test_a_broken_library_is_not_called_missing(tmp_path, monkeypatch):
    (tmp_path / "half_installed.py").write_text("import its_lost_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match="its_lost_dependency"):
        _extras.require("half_installed", "this")
