"""Every public call has an example in its docstring, and every example runs."""

import doctest
import inspect

import matplotlib.pyplot as plt
import numpy as np
import pytest

import fastols


def public_calls():
    yield "fastols", fastols
    for name in fastols.__all__:
        value = getattr(fastols, name)
        yield name, value
        if inspect.isclass(value):
            for method_name, method in inspect.getmembers(value):
                if not method_name.startswith("_") and (inspect.isfunction(method) or inspect.ismethod(method)):
                    yield f"{name}.{method_name}", method


CALLS = dict(public_calls())


@pytest.mark.parametrize("name", CALLS)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    test = doctest.DocTestParser().get_doctest(CALLS[name].__doc__ or "", {"fastols": fastols, "np": np}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    plt.close("all")
    assert attempted and not failed


@pytest.mark.parametrize("name", [name for name, call in CALLS.items() if inspect.isroutine(call)])
def test_parameters_are_documented(name):
    parameters = set(inspect.signature(CALLS[name]).parameters) - {"self"}
    section = inspect.getdoc(CALLS[name]).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    headings = [line.partition(" : ")[0] for line in section.splitlines() if not line.startswith(" ")]
    assert {word.lstrip("*") for heading in headings for word in heading.split(", ")} == parameters
