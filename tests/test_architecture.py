"""Imports point one way."""

import ast
import re
import tomllib

import pytest
import yaml

import rocmtrack
from tests.support import ROOT

PACKAGE = ROOT / "rocmtrack"
# A part may import its own line's parts and those of the lines above.
LAYERS = [
    {"digests", "errors", "lazy", "phrases", "privacy", "progress", "scratch", "views"},
    {"model", "process"},
    {"inputs"},
    {"machine"},
    {"kinds", "sweeps"},
    {"comparison", "tracking"},
    {"report"},
    {"jobs"},
    {"cli", "__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}
MODULES = [path for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def parts(path):
    return path.relative_to(PACKAGE).with_suffix("").parts


def test_no_part_imports_a_later_one():
    wrong = [
        (parts(path), name)
        for path in MODULES
        for name in imports(path)
        if name[0] == "rocmtrack" and len(name) > 1 and LEVEL.get(name[1], -1) > LEVEL[parts(path)[0]]
    ]

    assert wrong == []


def test_the_packages_of_tools_do_not_know_each_other():
    packages = {path.name for path in (PACKAGE / "kinds").iterdir() if path.is_dir()}
    wrong = [
        (parts(path), name)
        for package in packages
        for path in (PACKAGE / "kinds" / package).rglob("*.py")
        for name in imports(path)
        if name[:2] == ["rocmtrack", "kinds"] and name[2] in {*packages, "capture"} - {package}
    ]

    assert wrong == []


@pytest.mark.parametrize(("library", "part"), [("mlflow", "tracking"), ("matplotlib", "report"), ("typer", "cli")])
def test_a_library_stays_in_its_part(library, part):
    assert {parts(path)[0] for path in MODULES for name in imports(path) if name[0] == library} == {part}


def test_every_public_name_exists_and_no_module_hides_it():
    for name in rocmtrack.__all__:
        assert callable(getattr(rocmtrack, name))
        assert name not in {parts(path)[0] for path in MODULES}


def test_mlflow_run_installs_what_the_package_needs():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]

    assert yaml.safe_load((ROOT / "python_env.yaml").read_text())["dependencies"] == needed


def test_every_finding_is_in_the_manual():
    source = "".join(path.read_text() for path in MODULES)
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))

    codes = set(re.findall(r"(?:\.find|Finding)\(\s*\"([a-z]+_[a-z_]+)\",", source))

    assert len(codes) > 30
    assert sorted(code for code in codes if f"`{code}`" not in manual) == []
