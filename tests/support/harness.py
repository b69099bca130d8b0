"""Ways to run the product: in this process without a network, and as real commands."""

import http.client
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

import veilmine
from tests.support.system import OWN_TERMINAL
from veilmine.protocol.blind.levels import BlindMiner
from veilmine.protocol.symbols import disguise
from veilmine.protocol.verification import as_answered, reveal
from veilmine.sales.baskets import baskets_from_lists
from veilmine.settings import settings_folder
from veilmine_common.ckks.scheme import Scheme
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol import codecs
from veilmine_common.protocol.invite import Address
from veilmine_provider.engines.blind_worker import multiply
from veilmine_provider.rounds.kinds import Engines, answer
from veilmine_provider.storage.ledger import STATES, Ledger
from veilmine_provider.storage.state import StateDirectory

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
    request = codecs.encode_request(task, disguised.baskets_of_symbol, disguised.baskets)
    patterns = falsify(codecs.decode_reply(answer(request, None, None, ignore_progress)))
    return reveal(patterns, as_answered(task, patterns), disguised.item_of_symbol, baskets)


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
            yield from answer(
                iter(self.requests[-1]), Engines(self, None), cleanup, ignore_progress
            )


def mine_blind_in_process(lists, task, job=None, budget=10**10):
    miner = BlindMiner(job or InProcessJob(), budget, ignore_progress, lambda _: None)
    return miner.mine(baskets_from_lists(lists), task)


def hide_afresh(*arguments, **options):
    """Hide as if no file had been shared before, under the same key."""
    folder = Path(options.get("private_folder") or settings_folder())
    shutil.rmtree(folder / "releases", ignore_errors=True)
    return veilmine.hide(*arguments, **options)


def run(program, *arguments, **options):
    command = [BIN / program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)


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


@contextmanager
def client(*arguments, **options):
    """A running `veilmine mine`, which is killed when the block ends."""
    command = [BIN / "veilmine", "mine", *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
    with subprocess.Popen(command, **OWN_TERMINAL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(process):
    output, errors = process.communicate(timeout=120)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_until_mining(process):
    """For a job on mlxtend, which brings pandas with it once the request has been read."""
    wait_until(lambda: any("pandas" in region.path for region in process.memory_maps()))


class Provider:
    """A real server, which comes back on the same port when it is started again."""

    def __init__(self, folder, options, own_terminal=False, environment=None):
        self._how, self.environment = OWN_TERMINAL if own_terminal else {}, environment
        self.folder, self.options, self.address = folder, options, str(LOOPBACK)
        self.state, self.invite = folder / "state", folder / "first-shop.invite"
        self.process = None

    def start(self):
        command = ["serve", "--state", "state", "--listen", self.address, *map(str, self.options)]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [BIN / "veilmine-provider", *command],
                cwd=self.folder,
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                **self._how,
            )
        greeting = self.process.stdout.readline()
        assert greeting, self.log
        self.address = greeting.split()[-1]

    def kill(self):
        with self.process:
            self.process.kill()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def events(self, name):
        lines = map(json.loads, self.log.split("\n")[:-1])
        return [line for line in lines if line["event"] == name]

    def metrics(self):
        """Each sample's value, by its name and labels."""
        with closing(http.client.HTTPConnection(self.events("listening")[-1]["metrics"])) as page:
            page.request("GET", "/metrics")
            families = text_string_to_metric_families(page.getresponse().read().decode())
        return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}

    def workers(self):
        return psutil.Process(self.process.pid).children()

    def mining_worker(self):
        """One that is still starting is not killed by a cancel: it finds no request, and idles."""
        (worker,) = wait_until(self.workers)
        wait_until_mining(worker)
        return worker

    def stored_files(self):
        return sorted((self.state / "rounds").iterdir())

    def rounds(self):
        with StateDirectory(self.state).database() as database:
            return Ledger(database).in_state(*STATES)

    def command(self, *arguments):
        arguments = (*arguments, "--state", self.state)
        return succeed("veilmine-provider", *arguments, env=self.environment).stdout

    def add_tenant(self, name, **options):
        path = self.folder / f"{name}.invite"
        path.unlink(missing_ok=True)
        StateDirectory(self.state).invite(name, Address.parse(self.address), path, **options)
        return path


@contextmanager
def started_provider(folder, *options, own_terminal=False, environment=None, **limits):
    """A running `Provider` with one tenant, whose invite is its `invite`."""
    folder.mkdir(exist_ok=True)
    # The state must exist before the server picks the port that real invites will name.
    StateDirectory(folder / "state").invite(
        "founder", Address("127.0.0.1", 1), folder / "founder.invite"
    )
    limited = [f"--limit={name}={value}" for name, value in limits.items()]
    options = ["--metrics", LOOPBACK, *options, *limited]
    provider = Provider(folder, options, own_terminal, environment)
    try:
        provider.start()
        provider.add_tenant("first-shop")
        yield provider
    finally:
        # A process that is killed does not save its coverage.
        if "COVERAGE_PROCESS_CONFIG" in os.environ:
            provider.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                provider.process.wait(10)
        provider.kill()
