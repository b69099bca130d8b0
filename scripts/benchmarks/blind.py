"""Time blind mining as a user runs it, beside `symbols`, mining at home, and any other program."""

import argparse
import re
import shlex
import socket
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from helpers.timing import VEILMINE, children_cpu_seconds, peak_bytes


@contextmanager
def provider_in(folder: Path) -> Iterator[psutil.Process]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command, state = VEILMINE.with_name("veilmine-provider"), ["--state", str(folder / "state")]
    invite = ["invite", "shop", "--address", address, "-o", str(folder / "invite")]
    subprocess.run([command, *invite, *state], check=True, stdout=subprocess.DEVNULL)
    serve = [command, "serve", "--listen", address, *state]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            server.stdout.readline()
            yield psutil.Process(server.pid)
        finally:
            server.terminate()


def cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (server, *server.children(True)))


def measure(command: list[object], server: psutil.Process) -> tuple[dict[str, float], str]:
    own, served = children_cpu_seconds(), cpu_seconds(server)
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    figures = {
        "wall s": time.perf_counter() - started,
        "command CPU s": children_cpu_seconds() - own,
        "provider CPU s": cpu_seconds(server) - served,
    }
    return figures, done.stdout + done.stderr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("min_count")
    parser.add_argument("--beside", help="another program to time in the same run")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, provider_in(Path(name)) as server:
        folder = Path(name)
        mine = [VEILMINE, "mine", options.file, "--min-count", options.min_count]
        remote = ["--provider", folder / "invite"]
        commands = {
            "blind": [*mine, *remote, "-o", folder / "blind.csv"],
            "symbols": [*mine, *remote, "--privacy", "symbols", "-o", folder / "symbols.csv"],
            "at home": [*mine, "-o", folder / "at home.csv"],
            **({"beside": shlex.split(options.beside)} if options.beside else {}),
        }
        # Compiling happens once for each install, so it is not timed.
        measure([*commands["at home"], "--verify", "full"], server)
        peaks = []
        runs, said = defaultdict(list), {}
        for _ in range(options.runs):
            for label, command in commands.items():
                figures, said[label] = measure(command, server)
                runs[label].append(figures)
                # Taken after the first blind job, before `symbols` loads a compiler.
                peaks = peaks or [
                    f"{peak_bytes(each) / 1e6:.0f}"
                    for each in (server, *server.children(recursive=True))
                ]
        if len({path.read_bytes() for path in folder.glob("*.csv")}) != 1:
            raise SystemExit("The results differ.")

    medians = {
        label: {key: statistics.median(run[key] for run in figures) for key in figures[0]}
        for label, figures in runs.items()
    }
    for label, figures in medians.items():
        ratio = medians["blind"]["wall s"] / figures["wall s"]
        traffic = re.findall(r"traffic was (.*)\.", said[label])
        cells = [f"{key} {value:.2f}" for key, value in figures.items()]
        print(f"{label:8}", *cells, f"blind/this {ratio:.2f}", *traffic, sep=" | ")
    print(f"Identical results. Peak MB of the provider and of each worker: {', '.join(peaks)}")
    print(*re.findall(r"Counting sets .*", said["blind"]), said.get("beside", ""), sep="\n")


if __name__ == "__main__":
    main()
