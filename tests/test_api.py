"""docs/api.md and `conformance/__init__.pyi` say what the package really exports."""

import ast
import inspect
import json
import os
import re
import subprocess
import sys
from enum import Enum
from importlib import import_module
from typing import get_args

import pytest

import conformance
from conformance.elements import Element
from conformance.layouts import Layouts
from tests.support import CHECKOUT, unpacked_wheel

PUBLIC_MODULES = ["conformance"] + [
    f"conformance.{name}"
    for name in (
        "elements",
        "layouts",
        "activations",
        "fusions",
        "kernels.schedules",
        "dispatch.defaults",
        "porting",
    )
]
PAGE = (CHECKOUT / "docs" / "api.md").read_text()
SECTIONS = dict(re.findall(r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))


def exports(module):
    """Its `__all__`, or else the public names that it defines itself."""
    if names := getattr(module, "__all__", None):
        return set(names)
    found = set()
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            found.add(statement.name)
        else:
            names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            found |= {node.id for node in names if isinstance(node.ctx, ast.Store)} & vars(module).keys()
    return {name for name in found if not name.startswith("_")}


def _as_typed(value):
    if isinstance(value, Element | Layouts | str):
        return json.dumps(str(value))
    if isinstance(value, tuple):
        return f"({', '.join(map(_as_typed, value))})"
    return "{}" if repr(value) == "<factory>" else repr(value)


def signature(name, callable):
    """As the page writes it: with no types, and each default as a user would type it."""
    words = []
    for each in inspect.signature(callable).parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        words.append(
            stars + each.name + ("" if each.default is each.empty else f"={_as_typed(each.default)}")
        )
    return f"{name}({', '.join(words)})"


def _signatures_in(section):
    blocks = "".join(re.findall(r"```text\n(.*?)```", section, re.DOTALL))
    lines = re.sub(r"\n +", " ", blocks).split("\n")
    return {line.partition("(")[0]: line for line in lines if line}


def _names_in_tables(section):
    """Of the first column of each table that is headed `Name`."""
    tables = "".join(re.findall(r"^\| Name \|.*\n((?:\|.*\n)+)", section, re.MULTILINE))
    return {
        name
        for cell in re.findall(r"^\|(.*?)\|", tables, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", cell)
    }


def test_the_page_has_a_section_for_each_public_module():
    assert list(SECTIONS) == PUBLIC_MODULES


@pytest.mark.parametrize("path", PUBLIC_MODULES)
def test_the_page_has_every_export_with_its_parameters_and_nothing_stale(path):
    module, section = import_module(path), SECTIONS[path]
    objects, written = {name: getattr(module, name) for name in exports(module)}, _signatures_in(section)
    assert _names_in_tables(section) == objects.keys()
    called = {name for name, each in objects.items() if inspect.isfunction(each)} | written.keys()
    if module is conformance:
        called |= objects.keys() - {"Family"}
    assert written == {name: signature(name, objects[name]) for name in called}
    enumerations = [each for each in objects.values() if isinstance(each, type) and issubclass(each, Enum)]
    assert [member for each in enumerations for member in each if f"`{member.name}`" not in section] == []


def test_the_page_has_every_member_of_a_family():
    members = {*vars(conformance.Family), *conformance.Family.__annotations__}
    table = SECTIONS["conformance"].partition("| Member |")[2]
    cells = "".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE))
    assert set(re.findall(r"`(\w+)", cells)) == {name for name in members if not name.startswith("_")}


@pytest.fixture(scope="module")
def stub():
    declared = {"__name__": "stub"}
    exec((CHECKOUT / "conformance" / "__init__.pyi").read_text(), declared)
    return declared


def _keywords(callable):
    """Each parameter's name, and whether it is required. `**fields` stands for the keys of its TypedDict."""
    found = {}
    for each in inspect.signature(callable).parameters.values():
        if each.kind is each.VAR_KEYWORD and (unpacked := get_args(each.annotation)):
            found |= {key: key in unpacked[0].__required_keys__ for key in unpacked[0].__annotations__}
        else:
            found[each.name] = each.default is each.empty
    return found


def test_the_stub_declares_every_export_with_its_parameters(stub):
    assert stub["__all__"] == conformance.__all__
    for name in conformance.__all__:
        real = getattr(conformance, name)
        assert _keywords(stub[name]) == _keywords(real), name
        assert inspect.isfunction(real) or issubclass(stub[name], real), name


def test_importing_the_package_loads_none_of_it():
    program = (
        "import sys, conformance; print([m for m in sys.modules if m.startswith(('conformance.', 'numpy'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=CHECKOUT, text=True).strip() == "[]"


MISTAKES = """\
from conformance import Gemm, Gemmm, Suite, select, sweep  # attr-defined
best: Gemm = select("f16", (64, 64, 64), gpu=80)
stages: str = best.stages  # assignment
Suite(sweep(best, stages=[3, 4]), level=1)  # arg-type
sweep("SM80")  # arg-type
Gemm(arch=80, a="f16", b="f16", output="f16", accumulator="f32", layouts="TNT", alignment=(8, 8, 8), stages=3,
     tile="128x128x32")  # arg-type
Gemm(arch=80)  # call-arg
"""


def test_a_user_s_mypy_takes_the_docs_examples_and_finds_mistakes_from_the_wheel(tmp_path):
    site, project = unpacked_wheel(tmp_path), tmp_path / "project"
    project.mkdir()
    (project / "mistakes.py").write_text(MISTAKES)
    for page in (CHECKOUT / "docs").glob("*.md"):
        for number, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)):
            if re.search("^from conformance import .*Suite", block, re.MULTILINE):
                (project / f"{page.stem.replace('-', '_')}_{number}.py").write_text(block)
    assert len(list(project.iterdir())) > 10
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--config-file=", "."],
        cwd=project,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    found = set(re.findall(r"^(\S+):(\d+): error: .*\[([\w-]+)\]$", checked.stdout, re.MULTILINE))
    marked = (line.partition("  # ")[2] for line in MISTAKES.splitlines())
    expected = {("mistakes.py", str(number), code) for number, code in enumerate(marked, 1) if code}
    assert found == expected, checked.stdout + checked.stderr
