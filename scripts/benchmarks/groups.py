"""Time a group's run as its members make it, beside each mining its own file at the same time.

Every result is compared with that of the pooled sales. Traffic is counted on the wire, with TLS.
"""

import argparse
import csv
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from helpers.timing import VEILMINE, children_cpu_seconds

import veilmine
from veilmine_common.protocol.invite import Address
from veilmine_provider.storage.state import StateDirectory

PROVIDER = VEILMINE.with_name("veilmine-provider")


class Meter:
    """A relay on loopback that counts one member's bytes."""

    def __init__(self, target: tuple[str, int]) -> None:
        self.bytes, self._target, self._lock = 0, target, threading.Lock()
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            ends = self._server.accept()[0], socket.create_connection(self._target)
            for source, sink in (ends, ends[::-1]):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._copy, args=(source, sink), daemon=True).start()

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while block := source.recv(2**16):
                with self._lock:
                    self.bytes += len(block)
                sink.sendall(block)
            sink.shutdown(socket.SHUT_WR)


def shops_of(options: argparse.Namespace) -> list[list[tuple[str, ...]]]:
    """The file's baskets dealt out in turn, drawn at random, or divided by a column."""
    if options.by:
        sales = veilmine.read_baskets(options.file, keep=options.by)
        baskets, (column,) = list(sales), sales.lines.columns.values()
        codes = np.empty(len(baskets), dtype=np.int64)
        codes[sales.lines.baskets] = column.codes
        largest = [code for code, _ in Counter(codes.tolist()).most_common(options.shops)]
        return [[baskets[at] for at in np.flatnonzero(codes == code)] for code in largest]
    baskets = list(veilmine.read_baskets(options.file))
    if not options.baskets:
        return [baskets[shop :: options.shops] for shop in range(options.shops)]
    draws = np.random.default_rng(1).integers(len(baskets), size=(options.shops, options.baskets))
    return [[baskets[at] for at in shop] for shop in draws]


def at_once(names: list[str], *arguments: str) -> tuple[float, float]:
    """Run `mine` in every shop. Returns the wait for the last, and the mean CPU time."""
    start, cpu = time.perf_counter(), children_cpu_seconds()
    processes = [
        subprocess.Popen(
            [VEILMINE, "mine", f"{name}.csv", *arguments, "-o", f"{name}-rules.csv"],
            env={**os.environ, "XDG_CONFIG_HOME": str(Path(name).absolute())},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        for name in names
    ]
    for process in processes:
        _, errors = process.communicate()
        if process.returncode:
            sys.exit(errors)
    return time.perf_counter() - start, (children_cpu_seconds() - cpu) / len(names)


def pooled_rules(shops: list[list[tuple[str, ...]]], **thresholds: object) -> list[veilmine.Rule]:
    sellers = Counter(item for shop in shops for item in set().union(*shop))
    common = [[item for item in basket if sellers[item] >= 3] for shop in shops for basket in shop]
    return list(veilmine.mine(common, **thresholds).rules)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=lambda path: Path(path).absolute())
    parser.add_argument("threshold", help="a count, or a support such as 1%%")
    parser.add_argument("--shops", type=int, default=3)
    parser.add_argument("--baskets", type=int, help="draw this many for each shop")
    parser.add_argument("--by", metavar="COLUMN", help="take the largest shops of this column")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    shops, threshold = shops_of(options), options.threshold
    names = [f"shop{number}" for number in range(len(shops))]
    is_count = threshold.isdecimal()
    flags = ("--min-count" if is_count else "--min-support", threshold)
    keywords = {"min_count": int(threshold)} if is_count else {"min_support": threshold}
    share = f"{threshold}/{sum(map(len, shops))}" if is_count else threshold
    # At its own share of the threshold a tiny shop would find every subset of every basket.
    own_flags = ("--min-support", share, *(("--max-length", "2") if options.by else ()))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with socket.create_server(("127.0.0.1", 0)) as free:
            host, port = free.getsockname()
        meters = [Meter((host, port)) for _ in names]
        for name, shop, meter in zip(names, shops, meters, strict=True):
            with Path(f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                lines = ((order, item) for order, basket in enumerate(shop) for item in basket)
                csv.writer(file).writerows([("Order", "Item"), *lines])
            StateDirectory(Path("state")).invite(
                name, Address.parse(meter.address), Path(f"{name}.invite")
            )
        serve = [PROVIDER, "serve", "--state", "state", "--listen", f"{host}:{port}"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                server.stdout.readline()
                veilmine.create_group(names, "group")
                for name in names:
                    os.environ["XDG_CONFIG_HOME"] = str(Path(name).absolute())
                    veilmine.join_group("group", name, f"{name}.invite")
                alone, together = [], []
                for _ in range(options.runs):
                    alone.append(at_once(names, *own_flags))
                    before = [meter.bytes for meter in meters]
                    together.append(at_once(names, *flags, "--group", "group"))
            finally:
                server.terminate()
        expected = pooled_rules(shops, **keywords)
        for name in names:
            assert list(veilmine.read_rules(f"{name}-rules.csv")) == expected, name
    traffic = max(meter.bytes - start for meter, start in zip(meters, before, strict=True))
    (wait, cpu), (own_wait, own_cpu) = np.median(together, axis=0), np.median(alone, axis=0)
    sizes = sorted(map(len, shops))
    print(
        f"{len(shops)} shops of {sizes[0]:,} to {sizes[-1]:,} baskets, {len(expected):,} rules, "
        f"exact. Traffic {traffic / 1e3:,.0f} kB a shop. Wait {wait:.2f} s, {wait / own_wait:.2f} "
        f"of mining alone; a shop's CPU {cpu:.2f} s, {cpu / own_cpu:.2f}."
    )


if __name__ == "__main__":
    main()
