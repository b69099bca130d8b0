"""Fuzz the decoders of the other party's bytes, guided by coverage. It needs `pip install atheris`.

.venv/bin/python scripts/fuzz.py [--seconds N] [TARGET ...]
"""

import argparse
import io
import random
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, suppress
from pathlib import Path

import atheris
from environment import ROOT

sys.path.insert(0, str(ROOT))
# numba cannot compile instrumented code.
_WITH_KERNELS = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts[1:])
    for path in ROOT.glob("*/veilmine*/**/*.py")
    if "kernel" in path.read_text("utf-8")
]
_BETWEEN_PARTS = b"\xfe\xfd\xfc\xfb"

# atheris names every module that it instruments.
with (
    redirect_stderr(io.StringIO()),
    atheris.instrument_imports(["veilmine", "veilmine_common"], exclude=_WITH_KERNELS),
):
    from tests.fuzzing.damage import damaged, serialised
    from tests.fuzzing.targets import TARGETS
    from veilmine import VeilmineError


def fuzz(name: str, seconds: int, corpus: Path) -> None:
    target, chance = TARGETS[name](), random.Random(1)
    seeds = [serialised(target.valid), *(damaged(target.valid, chance) for _ in range(200))]
    for number, parts in enumerate(seeds):
        (corpus / str(number)).write_bytes(_BETWEEN_PARTS.join(parts))

    def feed(content: bytes) -> None:
        with suppress(VeilmineError):
            target.feed(content.split(_BETWEEN_PARTS))

    limits = [f"-max_total_time={seconds}", "-timeout=60", "-rss_limit_mb=2048"]
    atheris.Setup([sys.argv[0], str(corpus), *limits], feed)
    atheris.Fuzz()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.corpus:
        return fuzz(options.targets[0], options.seconds, options.corpus)
    # libFuzzer ends its process, so each target has its own.
    for name in options.targets or TARGETS:
        with tempfile.TemporaryDirectory() as corpus:
            command = [__file__, name, f"--seconds={options.seconds}", f"--corpus={corpus}"]
            done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed:\n{(done.stdout + done.stderr)[-4000:]}")
        print(f"{name}: {done.stderr.splitlines()[-1]}", flush=True)
    return None


if __name__ == "__main__":
    main()
