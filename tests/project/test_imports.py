"""The source imports just what it declares, and scripts and tests do not import each other."""

import ast
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OWN_PACKAGES = {"veilmine", "veilmine_common", "veilmine_provider"}


def imports_in(*folders):
    """Each import under these folders, also inside a function, as its file and top-level name."""
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import(names=aliases):
                    modules = [alias.name for alias in aliases]
                case ast.ImportFrom(module=module, level=0) | ast.Call(
                    ast.Attribute(attr="import_module"), [ast.Constant(module)]
                ):
                    modules = [module]
                case _:
                    continue
            yield from ((str(path.relative_to(ROOT)), each.partition(".")[0]) for each in modules)


def distribution_names(requirements):
    """The names alone, spelled as PEP 503 compares them."""
    names = (re.match(r"[\w.-]+", each) for each in requirements)
    return {re.sub(r"[_.-]+", "-", name[0]).lower() for name in names if name}


def declared():
    extras = PROJECT["optional-dependencies"].values()
    return distribution_names(PROJECT["dependencies"]).union(*map(distribution_names, extras))


def test_the_dependencies_are_exactly_what_the_source_imports():
    modules = {module for _, module in imports_in("client", "common", "provider")}
    # Only Windows has pywin32 installed. It also needs tzdata, which `zoneinfo` loads.
    installed = metadata.packages_distributions() | {
        module: ["pywin32"] for module in modules if re.match("win32|winerror|pywintypes", module)
    }
    imported = distribution_names(
        name
        for module in modules - OWN_PACKAGES - sys.stdlib_module_names
        for name in installed.get(module, [module])
    )
    assert imported | {"tzdata"} == declared()


def test_every_dependency_and_tool_is_pinned():
    tools, pins = (
        distribution_names((ROOT / "requirements" / name).read_text().splitlines())
        for name in ("tools.txt", "pins.txt")
    )
    assert "pytest" in tools
    assert (declared() | tools) - pins == set()


def test_no_script_imports_a_test():
    assert [path for path, module in imports_in("scripts") if module == "tests"] == []


def test_no_test_imports_a_script():
    # Scripts import each other by bare names, as a test could after changing sys.path.
    scripts = {"scripts", "helpers", *(path.stem for path in (ROOT / "scripts").rglob("*.py"))}
    assert [path for path, module in imports_in("tests") if module in scripts] == []
