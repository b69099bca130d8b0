"""Ways to run the product: in this process without a network, and as real commands."""

import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from veilmine.outsourcing.blind.levels import BlindMiner
from veilmine.outsourcing.disguise import disguise
from veilmine.outsourcing.reveal import as_answered, reveal
from veilmine.reading.baskets import baskets_from_lists
from veilmine_common import symbols_codec
from veilmine_common.address import Address
from veilmine_common.blind.scheme import Scheme
from veilmine_common.progress import ignore_progress
from veilmine_provider.engines.blind.multiply import multiply
from veilmine_provider.rounds import read_request
from veilmine_provider.state import State

BIN = Path(sys.executable).parent
LOOPBACK = Address("127.0.0.1", 0)
MINERS = [
    ("native", "apriori"),
    ("native", "fpgrowth"),
    ("native", "eclat"),
    ("native", "auto"),
    ("mlxtend", "apriori"),
    ("mlxtend", "fpgrowth"),
]


def mine_in_process(lists, task, falsify=lambda patterns: patterns):
    """Both parties' halves of the exchange, without sealing. Returns the rule table."""
    baskets = baskets_from_lists(lists)
    disguised = disguise(baskets, task.min_count)
    request = symbols_codec.encode_request(task, disguised.baskets_of_symbol, disguised.baskets)
    patterns = symbols_codec.decode_reply(
        read_request(request, None, None, None, None)(ignore_progress)
    )
    patterns = falsify(patterns)
    return reveal(patterns, as_answered(task, patterns), disguised, baskets)


class InProcessJob:
    """Stands in for a sealed job and for the provider's workers, with real encryption."""

    count = 2

    def __init__(self):
        self.scheme = Scheme()
        self.requests = []

    def submit(self, piece, abandoned):
        future = Future()
        future.set_result(multiply(self.scheme, piece))
        return future

    def run_round(self, parts):
        self.requests.append(list(parts))
        with ExitStack() as cleanup:
            yield from read_request(iter(self.requests[-1]), self, None, cleanup, lambda: None)(
                ignore_progress
            )


def mine_blind_in_process(lists, task, job=None, budget=10**10):
    miner = BlindMiner(job or InProcessJob(), budget, ignore_progress, lambda _: None)
    return miner.mine(baskets_from_lists(lists), task)


def run(program, *arguments, **options):
    command = [BIN / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def succeed(program, *arguments, **options):
    done = run(program, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def assert_one_line_failure(done, *phrases):
    assert done.returncode in (1, 2), done.stderr
    assert done.stdout == ""
    # A slow machine may log its progress first, and those lines do not start with the program.
    errors = [line for line in done.stderr.splitlines() if not line.endswith(("...", "%"))]
    assert len(errors) == 1, done.stderr
    for phrase in phrases:
        assert phrase in errors[0]


def write_baskets(path, baskets):
    path.write_text("".join(",".join(basket) + "\n" for basket in baskets), encoding="utf-8")
    return path


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


@dataclass
class Provider:
    process: subprocess.Popen
    folder: Path
    address: str

    @property
    def state(self):
        return self.folder / "state"

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def invite(self):
        return self.folder / "first-shop.invite"

    def add_tenant(self, name):
        path = self.folder / f"{name}.invite"
        options = ("--state", self.state, "--address", self.address, "-o", path)
        succeed("veilmine-provider", "invite", name, *options)
        return path


@contextmanager
def started_provider(folder):
    folder.mkdir(exist_ok=True)
    # The state must exist before the server picks the port that real invites will name.
    State(folder / "state").invite("founder", Address("127.0.0.1", 1), folder / "founder.invite")
    command = [BIN / "veilmine-provider", "serve", "--state", "state", "--listen", str(LOOPBACK)]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):
        try:
            provider = Provider(process, folder, process.stdout.readline().split()[-1])
            provider.add_tenant("first-shop")
            yield provider
        finally:
            process.kill()
