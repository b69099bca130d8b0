"""Every script still loads, so that a rename in the product cannot break one unseen."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# These take no options of their own, and would set to work if they were run.
WITHOUT_USAGE = {"check_install.py", "run.py"}
# Runs scripts of one folder as Python would. They share a process, to load the libraries once.
RUNNER = """
import contextlib, os, runpy, sys
run_name, *paths = sys.argv[1:]
sys.path[0] = os.path.dirname(paths[0])
for path in paths:
    sys.argv = [path, "--help"]
    with contextlib.suppress(SystemExit):
        runpy.run_path(path, run_name=run_name)
"""


def python(*arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("folder", ["scripts", "scripts/benchmarks", "scripts/benchmarks/helpers"])
def test_each_script_loads_and_shows_its_usage(folder):
    paths = sorted((ROOT / folder).glob("*.py"))
    programs = [
        path for path in paths if "__main__" in path.read_text() and path.name not in WITHOUT_USAGE
    ]
    shown = python("-c", RUNNER, "__main__", *programs)
    assert [path.name for path in programs if f"usage: {path.name}" not in shown] == []
    if others := set(paths) - set(programs):
        python("-c", RUNNER, "imported", *others)


@pytest.mark.parametrize("package", ["tests.trials", "tests.fuzzing"])
def test_the_long_runs_show_their_usage(package):
    assert python("-m", package, "--help").startswith(f"usage: python -m {package}")
