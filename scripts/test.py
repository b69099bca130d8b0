"""Run every check, then the tests. Any other arguments go to pytest."""

import argparse
import subprocess
import sys

from environment import BIN, ROOT, prepare

CHECKS = (
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    # Each system has its own cache, since mypy discards one that was made for another.
    *(
        ["mypy", f"--platform={system}", f"--cache-dir=.mypy_cache/{system}"]
        for system in ("linux", "win32", "darwin")
    ),
    ["lint-imports"],
    ["python", "scripts/stubs.py", "--check"],
)
# pyproject.toml has the other settings.
COVERAGE = ["--cov", "--cov-report=term", "--cov-report=html"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--coverage",
        action="store_true",
        help="measure which lines the tests run, in subprocesses too. numba's kernels are left "
        "out, as compiled code cannot be traced, and a process that is killed reports nothing",
    )
    options, for_pytest = parser.parse_known_args()
    tests = ["pytest", "--numprocesses=2", *for_pytest, *(COVERAGE if options.coverage else [])]
    variables = prepare(with_tools=True)
    failed = []
    for command in (*CHECKS, tests):
        print(f"$ {' '.join(command)}", flush=True)
        # Windows would look for the program on this process's PATH, not on the one given.
        if subprocess.run([BIN / command[0], *command[1:]], cwd=ROOT, env=variables).returncode:
            failed.append(" ".join(command))
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
