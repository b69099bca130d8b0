"""Install outside the checkout, from a wheel and from the last commit, and run the demo."""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from environment import ROOT, pip_install


def run_demo(bin_folder: Path, folder: Path, source: str) -> None:
    demo = subprocess.run(
        [bin_folder / "veilmine", "demo"], cwd=folder, capture_output=True, text=True
    )
    if demo.returncode or "None of them has strong evidence" not in demo.stdout:
        sys.exit(f"{demo.stdout}{demo.stderr}\nThe demo failed when installed from {source}.")
    print(f"The demo runs when installed from {source}.", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bin_folder = folder / "venv/bin"
        venv.create(bin_folder.parent, with_pip=True, symlinks=True)
        build = [bin_folder / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT]
        subprocess.run(build, check=True)
        (wheel,) = folder.glob("*.whl")
        pip_install(bin_folder, "--no-compile", wheel)
        run_demo(bin_folder, folder, "a wheel")
        pip_install(bin_folder, "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
        run_demo(bin_folder, folder, "a git URL")


if __name__ == "__main__":
    main()
