"""Where compiled kernels are kept, and when they are compiled again."""

import ast
import importlib
import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import veilmine_common
from tests.support.owner_accidents import DAMAGE, damage, with_full_disk
from veilmine_common.miners import tree
from veilmine_common.miners.kernel_cache import imported_by

PROGRAM = """
from veilmine_common.miners import kernel, tree
from veilmine_common.patterns import single_items
with kernel.announcing_compilation(lambda *_: print("compiling")):
    print(tree.index_children(single_items([3, 2])).items)
"""


@pytest.fixture
def install(tmp_path):
    source, copy = Path(veilmine_common.__file__).parent, tmp_path / "install/veilmine_common"
    return shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))


def run(install, home, base=None):
    variables = {k: v for k, v in (base or os.environ).items() if k != "NUMBA_CACHE_DIR"}
    paths = os.pathsep.join([str(install.parent), *([base["PYTHONPATH"]] if base else [])])
    variables |= {"PYTHONPATH": paths, "XDG_CACHE_HOME": str(home)}
    return subprocess.check_output([sys.executable, "-c", PROGRAM], env=variables, text=True)


# On Windows no variable moves the user's cache.
@pytest.mark.posix
def test_an_install_that_cannot_be_written_to_caches_for_the_user(install, tmp_path):
    # A file in the folder's place stops even root.
    (blocked := install / "miners/__pycache__").touch()
    assert run(install, tmp_path / "home") == "compiling\n[0 1]\n"
    assert run(install, tmp_path / "home") == "[0 1]\n"
    assert run(install, blocked) == "compiling\n[0 1]\n"


def test_an_upgrade_of_a_file_that_a_kernel_only_imports_reaches_it(install, tmp_path):
    assert run(install, tmp_path / "home") == "compiling\n[0 1]\n"
    with (install / "patterns.py").open("a") as patterns:
        patterns.write("ITEM, COUNT = COUNT, ITEM\n")
    assert run(install, tmp_path / "home") == "compiling\n[0 1]\n"


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(tree.read_path)) is tree.read_path


def compiled_files(install):
    return set(install.glob("miners/__pycache__/*.kernel"))


def test_an_edit_of_what_no_kernel_imports_compiles_nothing(install, tmp_path):
    run(install, tmp_path)
    with (install / "command_line.py").open("a") as unrelated:
        unrelated.write("EDITED = True\n")
    assert run(install, tmp_path) == "[0 1]\n"


def test_a_damaged_file_is_compiled_again_and_replaced(install, tmp_path):
    run(install, tmp_path)
    (compiled,) = compiled_files(install)
    for how in DAMAGE:
        damage(compiled, how)
        assert run(install, tmp_path) == "compiling\n[0 1]\n", how
    assert run(install, tmp_path) == "[0 1]\n"
    compiled.unlink()
    compiled.mkdir()
    assert run(install, tmp_path) == "compiling\n[0 1]\n"


@pytest.mark.posix
def test_a_full_disk_keeps_nothing_and_costs_only_time(install, tmp_path):
    assert run(install, tmp_path, with_full_disk(tmp_path)) == "compiling\n[0 1]\n"
    assert not list((install / "miners/__pycache__").iterdir())


def test_only_other_versions_files_are_deleted_and_only_once_long_unused(install, tmp_path):
    run(install, tmp_path)
    (own,) = compiled_files(install)
    in_use, stale = (own.with_name(f"tree._index-{digit * 12}-{'0' * 12}.kernel") for digit in "12")
    of_numba = own.with_name("tree._index-0123456789ab-99.py311.1.nbc")
    foreign = own.with_name("notes.kernel")
    for path in (in_use, stale, of_numba, foreign):
        path.touch()
    long_ago = time.time() - 31 * 24 * 3600
    for path in (own, stale, of_numba, foreign):
        os.utime(path, (long_ago, long_ago))
    assert run(install, tmp_path) == "[0 1]\n"
    assert compiled_files(install) == {own, in_use, foreign}
    assert not of_numba.exists()
    # This is what tells another version that the file is in use.
    assert own.stat().st_mtime > long_ago + 3600


@pytest.mark.parametrize("package", ["veilmine", "veilmine_common", "veilmine_provider"])
def test_a_kernels_name_covers_every_import_that_python_itself_parses(package):
    root = Path(importlib.import_module(package).__file__).parent
    for path in root.rglob("*.py"):
        module = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        covered = imported_by(module.removesuffix(".__init__"))
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, path
                names = [node.module, *(f"{node.module}.{each.name}" for each in node.names)]
            else:
                names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            assert set(filter(is_own_module, names)) <= covered, path


def is_own_module(name):
    top, *inner = name.split(".")
    if not top.startswith("veilmine") or top not in sys.modules:
        return False
    path = Path(sys.modules[top].__path__[0], *inner)
    return path.with_suffix(".py").exists() or (path / "__init__.py").exists()
