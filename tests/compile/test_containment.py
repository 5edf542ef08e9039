"""Only `_compile` may lean on the internals of Numba, llvmlite and CPython."""

import re
from pathlib import Path

import fastols

PACKAGE = Path(fastols.__file__).parent
INTERNALS = re.compile(
    r"^\s*(?:from|import) (?:llvmlite|numba\.(?:core|cpython|np|extending|_))"
    r"|\b(?:pythonapi|py_object|__basicsize__|cudadrv|memory_manager|entry_point|_numba_type_)\b",
    re.MULTILINE,
)


def test_internals_are_used_in_one_package():
    found = {path: INTERNALS.findall(path.read_text(encoding="utf-8")) for path in PACKAGE.rglob("*.py")}
    assert {path.relative_to(PACKAGE).parts[0] for path, uses in found.items() if uses} == {"_compile"}
