"""What a type checker and an editor make of the public interface."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import fastols
from fastols._windows.window_fits import WINDOW_FIELDS

PROGRAM = Path(__file__).with_name("user_program.py")


def test_a_users_program_type_checks():
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", str(PROGRAM)]
    checked = subprocess.run(command, cwd=PROGRAM.parent.parent, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_that_program_runs():
    assert runpy.run_path(str(PROGRAM))["rows"] == 8


def test_every_window_field_is_declared():
    declared = [name for name in fastols.WindowFits.__annotations__ if not name.startswith("_")]
    assert sorted(declared) == sorted(WINDOW_FIELDS)
