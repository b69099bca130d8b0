"""Run every check, then the tests. Arguments go to pytest."""

import subprocess
import sys

from environment import ROOT, prepare

CHECKS = (
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["lint-imports"],
    ["python", "scripts/stubs.py", "--check"],
    ["pytest", "--numprocesses=2", *sys.argv[1:]],
)


def main() -> None:
    variables = prepare(with_tools=True)
    failed = []
    for command in CHECKS:
        print(f"$ {' '.join(command)}", flush=True)
        if subprocess.run(command, cwd=ROOT, env=variables).returncode:
            failed.append(" ".join(command))
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
