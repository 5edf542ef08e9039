"""Imports point one way: public calls, results, engines, inputs, kernels."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import fastols

PACKAGE = Path(fastols.__file__).parent
LAYERS = {"_extras": 0, "_atomic": 0, "_kernels": 1, "_inputs": 2, "_engines": 3, "_results": 4}
MODULES = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}


def imports_of(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from MODULES.keys() & {base, *(f"{base}.{alias.name}" for alias in node.names)}


def layer(module):
    return LAYERS.get(module.split(".")[1], 5)


def test_imports_point_one_way_without_cycles():
    graph = {module: set(imports_of(module)) for module in MODULES}
    assert [(module, other) for module in graph for other in graph[module] if layer(other) > layer(module)] == []
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)
