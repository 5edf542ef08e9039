"""Imports point one way: each package imports only those before it in LAYERS."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import fastols

PACKAGE = Path(fastols.__file__).parent
LAYERS = [
    "_types", "_old_pickles", "_forks", "_extras", "_wording", "_atomic", "_compile", "_math",
    "_columns", "_keys", "_states", "_reduce", "_sources",
    "_robust", "_panel", "_storage", "_results", "_prepared", "_windows", "_online",
]  # fmt: skip
MODULES = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}


def imports_of(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from MODULES.keys() & {base, *(f"{base}.{alias.name}" for alias in node.names)}


def layer(module):
    package = module.split(".")[1]
    return LAYERS.index(package) if package in LAYERS else len(LAYERS)


def test_imports_point_one_way_without_cycles():
    graph = {module: set(imports_of(module)) for module in MODULES}
    assert [(module, other) for module in graph for other in graph[module] if layer(other) > layer(module)] == []
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)
