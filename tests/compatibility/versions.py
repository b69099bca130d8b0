"""The released code and today's, each run in processes of its own."""

import io
import json
import os
import subprocess
import sys
import tarfile
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest

RELEASED_COMMIT = "42ae19c687bc363b885fe6f69910f55c1d77f092"
ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).with_name("programs")


class Version:
    """A source tree, with the environment under which Python imports it."""

    def __init__(self, tree, **environment):
        self.tree, self._environment = tree, environment
        project = tomllib.loads((tree / "pyproject.toml").read_text())
        self.entry_points = project["project"]["scripts"]
        wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
        self.packages = [tree / each for each in wheel["packages"]]

    def run(self, command, *arguments, cwd=None, **environment):
        """Run `veilmine` or `veilmine-provider`, and return its standard output."""
        return self.python(*self._launcher(command), *arguments, cwd=cwd, **environment)

    def listing(self, name, state, *options):
        lines = self.run("veilmine-provider", name, "--state", state, "--json", *options)
        return list(map(json.loads, lines.splitlines()))

    def python(self, *arguments, cwd=None, **environment):
        done = subprocess.run(
            [sys.executable, "-P", *map(str, arguments)],
            cwd=cwd,
            env=self._variables(environment),
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def serving(self, state, address, *options):
        """Yields the server's process and its address. At the end it is killed, as by a crash."""
        arguments = ["serve", "--state", state, "--listen", address, "--metrics=off", *options]
        command = [sys.executable, "-P", *self._launcher("veilmine-provider"), *map(str, arguments)]
        log = state.with_suffix(".log")
        with (
            log.open("a") as errors,
            subprocess.Popen(
                command, env=self._variables({}), stdout=subprocess.PIPE, stderr=errors, text=True
            ) as server,
        ):
            try:
                greeting = server.stdout.readline()
                assert greeting, log.read_text()
                yield server, greeting.split()[-1]
            finally:
                server.kill()

    def _launcher(self, command):
        module, function = self.entry_points[command].split(":")
        return "-c", f"import sys, {module}; sys.exit({module}.{function}())"

    def _variables(self, more):
        return os.environ | {name: str(value) for name, value in (self._environment | more).items()}


TODAY = Version(ROOT)


def unpack_release(folder):
    archive = subprocess.run(["git", "archive", RELEASED_COMMIT], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.fail(
            f"These tests need the released commit {RELEASED_COMMIT[:7]} in git's history. In a "
            f"shallow clone, run `git fetch --unshallow`. git said: {archive.stderr.decode()}",
            pytrace=False,
        )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    packages = Version(folder).packages
    released = Version(
        folder,
        PYTHONPATH=os.pathsep.join(str(each.parent) for each in packages),
        NUMBA_CACHE_DIR=folder / "compiled",
    )
    # Today's code is installed too, and would pass every test against itself.
    for package in packages:
        found = released.python("-c", f"import {package.name} as it; print(*it.__path__)")
        assert Path(found.strip()) == package
    return released
