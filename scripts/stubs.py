"""Generate the message classes from proto/. With --check, fail if the committed ones are stale."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WIRE = "veilmine_common/wire"


def generate(target: Path) -> None:
    outputs = [f"--{kind}_out={target}" for kind in ("python", "mypy")]
    # protoc finds the mypy plugin on PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    command = ["grpc_tools.protoc", f"-I{WIRE}=proto", *outputs, f"{WIRE}/mining.proto"]
    subprocess.run(
        [sys.executable, "-m", *command], cwd=ROOT, env={**os.environ, "PATH": path}, check=True
    )


def read_stubs(root: Path) -> dict[str, str]:
    # As text, since protoc may end lines in the system's way.
    return {path.name: path.read_text("utf-8") for path in (root / WIRE).glob("*_pb2*")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    if not parser.parse_args().check:
        generate(ROOT / "common")
        return
    with tempfile.TemporaryDirectory() as fresh:
        generate(Path(fresh))
        if read_stubs(Path(fresh)) != read_stubs(ROOT / "common"):
            sys.exit("The stubs are stale. Run: .venv/bin/python scripts/stubs.py")


if __name__ == "__main__":
    main()
