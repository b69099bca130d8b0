"""Where compiled kernels are kept, and when they are compiled again."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import veilmine_common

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


def run(install, home):
    variables = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    variables |= {"PYTHONPATH": str(install.parent), "XDG_CACHE_HOME": str(home)}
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
