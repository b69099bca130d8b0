"""Many tenants at once: every result is exact, and the provider's footprint levels off."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction
from functools import partial

import psutil

import veilmine
from tests.support import oracle
from tests.support.harness import started_provider, wait_until

_WAVES = 10
# Short, so that the records of ended jobs come and go within the run.
_RETENTION_SECONDS = 90


def run(folder, report, clients=32, jobs=1000):
    with started_provider(folder, retention_seconds=_RETENTION_SECONDS) as provider:
        invites = [provider.add_tenant(f"shop-{number}") for number in range(clients)]
        kinds, footprints, started = Counter(), [], time.monotonic()
        waves = min(_WAVES, jobs // clients)
        with ThreadPoolExecutor(clients) as threads:
            for wave in range(waves):
                seeds = range(wave * jobs // waves, (wave + 1) * jobs // waves)
                shares = [seeds[place::clients] for place in range(clients)]
                for done in threads.map(_work_through, invites, shares):
                    kinds.update(done)
                wait_until(lambda: not provider.stored_files())
                footprints.append(_footprint(provider))
                report(f"After {kinds.total():,} jobs: {footprints[-1]}")
        accepted = {line["job"] for line in provider.events("accepted")}
        assert kinds.total() == len(accepted) == jobs
        assert len(provider.events("ready")) == len(provider.events("accepted"))
    report(f"All exact, in {time.monotonic() - started:.0f} s: {dict(kinds)}")
    return footprints


def assert_levelled_off(footprints):
    """The first half of the run warms up threads, workers and the database's log."""
    half = len(footprints) // 2
    for name in ("server MB", "workers MB", "open files", "disk kB"):
        early, late = (
            max(f[name] for f in part) for part in (footprints[:half], footprints[half:])
        )
        assert late <= 1.1 * early, f"{name} grew from {early} to {late}"


def _work_through(invite, seeds):
    return list(map(partial(_run_job, invite), seeds))


def _run_job(invite, seed):
    chance = random.Random(seed)
    baskets = oracle.shop(seed, chance.randint(200, 2000), items=chance.randint(8, 12))
    kind = "blind" if seed % 20 == 0 else "detached" if seed % 5 == 1 else "symbols"
    count, length = len(baskets) // 50, 2 if kind == "blind" else None
    options = {"provider": invite, "min_count": count, "max_length": length}
    if kind == "detached":
        job = veilmine.submit(baskets, privacy="symbols", **options)
        result = job.fetch()
        job.forget()
    else:
        result = veilmine.mine(baskets, privacy=kind, **options)
    expected = oracle.itemsets(baskets, count, length)
    assert oracle.itemsets_of(result.itemsets) == expected, seed
    assert oracle.rules_of(result.rules) == oracle.rules(expected, Fraction(1, 2)), seed
    return kind


def _footprint(provider):
    server = psutil.Process(provider.process.pid)
    workers, worker_bytes = server.children(recursive=True), 0
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker_bytes += worker.memory_info().rss
    files = [path for path in provider.state.rglob("*") if path.is_file()]
    return {
        "server MB": server.memory_info().rss // 10**6,
        "workers": len(workers),
        "workers MB": worker_bytes // 10**6,
        "open files": server.num_fds(),
        "disk kB": sum(path.stat().st_size for path in files) // 1000,
    }
