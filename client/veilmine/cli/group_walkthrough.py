"""The demo of a group: three made-up delis and a provider, each a process of its own.

Every figure that it prints comes from the run that it describes.
"""

import csv
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import veilmine
from veilmine.cli.walkthrough import heading
from veilmine.phrasing import counted, data_size, listed
from veilmine.sample_shop import write_sample_shop
from veilmine_common.errors import ExchangeError

# Each shop's share of every ten receipts, and the product that only it sells.
_SHOPS = {
    "north": (range(5), "House truffle butter"),
    "south": (range(5, 8), "Smoked eel"),
    "east": (range(8, 10), "Sloe gin"),
}
# In the east, customers seldom find it.
_MISSED = "Pesto"
_CLIENT = ("-m", "veilmine")
_PROVIDER = ("-m", "veilmine_provider")
_THRESHOLDS = ("--min-support", "1%", "--min-confidence", "30%")


def walk_through(folder: Path) -> None:
    """Have three shops mine together in this folder, and show what each party saw."""
    _write_shops(folder)
    heading("1. Three delis form a group")
    _run(folder, "north", "group", "create", "--members", ",".join(_SHOPS), "-o", "delis.group")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    for name in _SHOPS:
        _operate(folder, "invite", name, "--address", address, "-o", f"{name}.invite")
    with _provider(folder, address) as process_id:
        print(f"A provider runs at {address}, as process {process_id}.")
        for name in _SHOPS:
            invite = f"{name}.invite"
            _run(folder, name, "group", "join", "delis.group", "--as", name, "--provider", invite)
            print(f"{name} has made its own key, and joined.")

        heading("2. Each mines its own sales, and gets the rules of all")
        mine = (*_CLIENT, "mine", "--group", "delis.group", *_THRESHOLDS, "--top", "2")
        commands = {name: (*mine, f"{name}.csv", "-o", f"{name}-rules.csv") for name in _SHOPS}
        for name, (process_id, output) in _at_once(folder, commands).items():
            print(f"What {name} saw, as process {process_id}:")
            lines = (line for line in output.splitlines() if not line.startswith("Waiting"))
            print("".join(f"  {line}\n" for line in lines))

    heading("3. What the provider saw")
    events = map(json.loads, (folder / "provider.log").read_text(encoding="utf-8").splitlines())
    sizes = [each["bytes"] for each in events if each["event"] == "group finished a sum"]
    print(
        f"Three public keys, three sealed notes, and {counted(len(sizes), 'sum')} of random-looking"
    )
    print(f"numbers, padded to {listed(list(map(data_size, sorted(set(sizes)))))}.")

    heading("4. The same as pooling the sales")
    pooled = veilmine.mine(
        [folder / f"{name}.csv" for name in _SHOPS],
        min_support=_THRESHOLDS[1],
        min_confidence=_THRESHOLDS[3],
        ignore=[product for _, product in _SHOPS.values()],
    )
    expected = [(str(rule), rule.count) for rule in pooled.rules]
    for name in _SHOPS:
        found = veilmine.read_rules(folder / f"{name}-rules.csv")
        if [(str(rule), rule.count) for rule in found] != expected:
            raise ExchangeError(f"The rules of {name} differ from those of the pooled sales.")
    print(f"Each shop has the {counted(len(expected), 'rule')} that mining the three files gives,")
    print("without the products that only one of them sells.")


def _write_shops(folder: Path) -> None:
    """Share the sample deli's receipts out among the shops."""
    write_sample_shop(sample := folder / "sample.csv")
    header, *lines = csv.reader(sample.read_text(encoding="utf-8").splitlines())
    sample.unlink()
    for name, (share, own_product) in _SHOPS.items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(header)
            for day, receipt, product, quantity, price in lines:
                is_missed = name == "east" and product == _MISSED and int(receipt) % 7
                if int(receipt) % 10 in share:
                    writer.writerow(
                        (day, receipt, "Olives" if is_missed else product, quantity, price)
                    )
                    if product == "Brie" and int(quantity) > 0:
                        writer.writerow((day, receipt, own_product, 1, "9.50"))


@contextmanager
def _provider(folder: Path, address: str) -> Iterator[int]:
    """A running provider. Yields its process id."""
    command = [sys.executable, "-P", *_PROVIDER, "serve", "--state", "provider"]
    with (
        (folder / "provider.log").open("wb") as log,
        subprocess.Popen(
            [*command, "--listen", address, "--metrics", "127.0.0.1:0"],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            if not (process.stdout and process.stdout.readline()):
                raise ExchangeError("The demo's provider did not start. Check the install.")
            yield process.pid
        finally:
            process.kill()
            # On Windows its files stay in use until its output has closed.
            process.communicate()


def _operate(folder: Path, *arguments: str) -> None:
    _at_once(folder, {"operator": (*_PROVIDER, *arguments, "--state", "provider")})


def _run(folder: Path, shop: str, *arguments: str) -> None:
    _at_once(folder, {shop: (*_CLIENT, *arguments)})


def _at_once(folder: Path, commands: Mapping[str, Sequence[str]]) -> dict[str, tuple[int, str]]:
    """Run a Python command for each party, and return each one's process id and output.

    Each has a private folder of its own, as it would on its own computer.
    """
    processes = {}

    def output_of(party: str) -> str:
        return (folder / f"{party}.log").read_text(encoding="utf-8")

    try:
        for party, arguments in commands.items():
            private = str((folder / f"{party}-private").absolute())
            with (folder / f"{party}.log").open("wb") as log:
                processes[party] = subprocess.Popen(
                    [sys.executable, "-P", *arguments],
                    cwd=folder,
                    env={**os.environ, "XDG_CONFIG_HOME": private, "PYTHONIOENCODING": "utf-8"},
                    stdout=log,
                    stderr=log,
                )
        # The others would wait for ever for one that has failed.
        while None in (statuses := [each.poll() for each in processes.values()]) and not any(
            statuses
        ):
            time.sleep(0.05)
    finally:
        for process in processes.values():
            process.kill()
            process.wait()
    for party, status in zip(processes, statuses, strict=True):
        if status:
            last_line = output_of(party).strip().rpartition("\n")[2]
            raise ExchangeError(f"A step of the demo failed: {last_line}")
    return {party: (process.pid, output_of(party)) for party, process in processes.items()}
