"""The manual's examples run, and its links lead somewhere."""

import inspect
import re
import runpy
import sys
from pathlib import Path

import pytest

import fastols

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).strip().lower().replace(" ", "-") for heading in headings]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_examples_in_the_manual(page):
    namespace = {"__name__": "__main__"}
    exec(compile(code_of(page), page.name, "exec"), namespace)
    assert "fastols" in namespace


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_example_scripts(script, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or any(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        assert not anchor or anchor in anchors_of(linked)
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8")


def call_of(name, function):
    """As the reference writes it: the parameters' names alone."""
    signature = inspect.signature(function)
    bare = [one.replace(annotation=one.empty, default=one.empty) for one in signature.parameters.values()]
    return f"`{name}{inspect.Signature(bare)}`"


@pytest.mark.parametrize("module", [fastols, fastols.jit], ids=["fastols", "jit"])
def test_the_reference_has_every_public_name(module):
    wanted = []
    for name in module.__all__:
        public = getattr(module, name)
        if not inspect.isclass(public):
            wanted.append(call_of(name, public))
        elif issubclass(public, tuple):
            wanted.append(f"`{name}`")
        else:
            wanted += [f"`{member}`" for member in [name, *dir(public)] if not member.startswith("_")]
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [text for text in wanted if text not in reference] == []


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    files = [path.as_posix() for folder in ("fastols", "tests") for path in (ROOT / folder).rglob("*.py")]
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
