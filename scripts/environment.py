"""The checkout's own virtual environment, made on first use from the pinned versions."""

import hashlib
import os
import subprocess
import sys
import venv
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
IS_WINDOWS = sys.platform == "win32"
BIN = VENV / ("Scripts" if IS_WINDOWS else "bin")
PINS = ROOT / "requirements/pins.txt"
TOOLS = ROOT / "requirements/tools.txt"


def prepare(with_tools: bool) -> dict[str, str]:
    """Install what is missing, and return the variables to run commands with."""
    if sys.version_info < (3, 11):  # noqa: UP036 (this runs before anything checks the version)
        sys.exit("Veilmine needs Python 3.11 or later.")
    stamp = VENV / ("tools.stamp" if with_tools else "product.stamp")
    wanted = f"{ROOT} {_digest([ROOT / 'pyproject.toml', PINS, TOOLS])}"
    if not stamp.exists() or stamp.read_text("utf-8") != wanted:
        print("Setting up .venv, which takes a minute or two...", file=sys.stderr)
        if not any(BIN.glob("pip*")):
            venv.create(VENV, with_pip=True, symlinks=not IS_WINDOWS)
        pip_install(BIN, "--editable", ROOT, *(["--requirement", TOOLS] if with_tools else []))
        stamp.write_text(wanted, "utf-8")
    return {
        **os.environ,
        "PATH": os.pathsep.join([str(BIN), os.environ.get("PATH", "")]),
        "NUMBA_CACHE_DIR": str(VENV / "numba"),
    }


def pip_install(bin_folder: Path, *arguments: object) -> None:
    command = [bin_folder / "python", "-m", "pip", "install", "--constraint", PINS, *arguments]
    done = subprocess.run(list(map(str, command)), capture_output=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nThe install failed; pip's output is above.")


def _digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:16]
