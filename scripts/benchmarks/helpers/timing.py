"""Timing whole commands, and making large sales files for them."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

VEILMINE = Path(sys.executable).with_name("veilmine")


@dataclass(frozen=True)
class Run:
    """What one run of a command took, and what it printed."""

    seconds: float
    # Of the command and the processes that it waited for.
    cpu_seconds: float
    # The peak of resident memory, in the command and in the processes that it started.
    own_bytes: int
    child_bytes: int
    child_cpu_seconds: float
    output: str

    def __str__(self) -> str:
        child = f" + {self.child_bytes / 1e6:,.0f}" if self.child_bytes else ""
        return f"{self.seconds:.2f} s, {self.own_bytes / 1e6:,.0f}{child} MB"


def timed(*command: object) -> Run:
    """Run a command once, and stop the benchmark if it fails."""
    peaks: dict[int, int] = {}
    cpu: dict[int, float] = {}
    with tempfile.TemporaryFile("w+") as output:
        start, cpu_before = time.perf_counter(), children_cpu_seconds()
        with psutil.Popen(list(map(str, command)), stdout=output, stderr=output) as process:
            while True:
                with suppress(psutil.Error, OSError, IndexError):
                    for each in (process, *process.children()):
                        peaks[each.pid] = peak_bytes(each)
                        cpu[each.pid] = sum(each.cpu_times()[:2])
                with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                    failed = process.wait(0.02)
                    break
        seconds = time.perf_counter() - start
        output.seek(0)
        printed = output.read()
    if failed:
        sys.exit(printed)
    del cpu[process.pid]
    own_bytes, cpu_seconds = peaks.pop(process.pid), children_cpu_seconds() - cpu_before
    return Run(seconds, cpu_seconds, own_bytes, sum(peaks.values()), sum(cpu.values()), printed)


def median_of(
    repeats: int, *commands: list[object], by: Callable[[Run], float] = lambda run: run.seconds
) -> list[Run]:
    """Each command's median run. They take turns, so that a slow spell hits them alike."""
    rounds = [[timed(*command) for command in commands] for _ in range(repeats)]
    return [sorted(runs, key=by)[repeats // 2] for runs in zip(*rounds, strict=True)]


def children_cpu_seconds() -> float:
    """The CPU time of all the child processes that have ended so far."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def peak_bytes(process: psutil.Process) -> int:
    """The most resident memory that a running process has had. Only Linux reports it."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def repeated(source: Path, times: int, target: Path, varied: bool = False) -> Path:
    """Write `source` so many times over into `target`.

    If `varied`, each basket drops one item and gains another, so that few are equal.
    """
    text = source.read_text()
    baskets, chance = [line.split() for line in text.splitlines()], np.random.default_rng(1)
    items = text.split()
    with target.open("w") as file:
        for _ in range(times):
            if not varied:
                file.write(text)
                continue
            places, others = chance.integers(0, [[2**30], [len(items)]], (2, len(baskets))).tolist()
            for basket, place, other in zip(baskets, places, others, strict=True):
                cut = place % len(basket)
                file.write(" ".join([*basket[:cut], items[other], *basket[cut + 1 :]]) + "\n")
    return target
