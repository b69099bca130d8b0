"""Timing whole commands, and making large sales files for them."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

VEILMINE = Path(sys.executable).with_name("veilmine")


@dataclass(frozen=True)
class Run:
    seconds: float
    # The peak of resident memory, in the command and in the processes that it started.
    own_bytes: int
    child_bytes: int
    child_cpu_seconds: float
    output: str

    def __str__(self) -> str:
        child = f" + {self.child_bytes / 1e6:,.0f}" if self.child_bytes else ""
        return f"{self.seconds:.2f} s, {self.own_bytes / 1e6:,.0f}{child} MB"


def timed(*command: object) -> Run:
    peaks: dict[int, int] = {}
    cpu: dict[int, float] = {}
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        with psutil.Popen(list(map(str, command)), stdout=output, stderr=output) as process:
            while True:
                with suppress(psutil.Error, OSError, IndexError):
                    for each in (process, *process.children()):
                        status = Path(f"/proc/{each.pid}/status").read_text()
                        peaks[each.pid] = 1024 * int(status.split("VmHWM:")[1].split()[0])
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
    return Run(seconds, peaks.pop(process.pid), sum(peaks.values()), sum(cpu.values()), printed)


def median_of(repeats: int, *commands: list[object]) -> list[Run]:
    """The commands take turns, so that a slow spell of the machine hits them alike."""
    rounds = [[timed(*command) for command in commands] for _ in range(repeats)]
    return [
        sorted(runs, key=lambda run: run.seconds)[repeats // 2]
        for runs in zip(*rounds, strict=True)
    ]


def repeated(source: Path, times: int, target: Path, varied: bool = False) -> Path:
    """If `varied`, each basket drops one item and gains another, so that few are equal."""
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
