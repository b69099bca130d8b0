"""Fuzz the decoders of the other party's bytes, guided by coverage. Install atheris first."""

import argparse
import io
import random
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
_BETWEEN_PARTS = b"\xfe\xfd\xfc\xfb"


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.fuzzing", description=__doc__)
    parser.add_argument("targets", nargs="*", help="names from targets.py; by default all")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--corpus", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.corpus:
        fuzz(options.targets[0], options.seconds, options.corpus)
    else:
        fuzz_each(options.targets, options.seconds)


def fuzz_each(names: list[str], seconds: int) -> None:
    """Give each target a process of its own, since libFuzzer ends the one that it runs in."""
    from tests.fuzzing.targets import TARGETS

    for name in names or TARGETS:
        with tempfile.TemporaryDirectory() as corpus:
            command = ["-m", "tests.fuzzing", name, f"--seconds={seconds}", f"--corpus={corpus}"]
            done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed:\n{(done.stdout + done.stderr)[-4000:]}")
        print(f"{name}: {done.stderr.splitlines()[-1]}", flush=True)


def fuzz(name: str, seconds: int, corpus: Path) -> None:
    """Fuzz one target. The product must not be imported yet, or atheris cannot instrument it."""
    import atheris

    # numba cannot compile instrumented code.
    with_kernels = [
        ".".join(path.relative_to(ROOT).with_suffix("").parts[1:])
        for path in ROOT.glob("*/veilmine*/**/*.py")
        if "kernel" in path.read_text("utf-8") and path.name != "__init__.py"
    ]
    # atheris names every module that it instruments.
    with (
        redirect_stderr(io.StringIO()),
        atheris.instrument_imports(["veilmine", "veilmine_common"], exclude=with_kernels),
    ):
        from tests.fuzzing.damage import damaged, serialised
        from tests.fuzzing.targets import TARGETS
        from veilmine import VeilmineError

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


if __name__ == "__main__":
    main()
