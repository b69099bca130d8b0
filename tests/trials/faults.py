"""Faults strike jobs and group runs in turn, and each must still end in the oracle's result.

A seed chooses an episode's work, sales and faults. Where they land also depends on timing.
"""

import json
import multiprocessing
import random
import shutil
import signal
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.trials.episodes import FAILED, OUTCOMES, Episode, Fault, faulty_provider
from tests.trials.strikes import KINDS

# Each work's share of the episodes, and the most faults in one.
_WORKS = {
    "group": (22, 40),
    "detached": (36, 14),
    "symbols": (17, 10),
    "blind": (10, 14),
    "local": (15, 3),
}


def run(folder, report, size, seeds, record, lanes, minutes):
    """Play the seeds that the record lacks, until it holds `size` faults."""
    record.touch()
    played = {each["seed"] for each in _read(record)}
    seeds = [seed for seed in seeds if seed not in played]
    lane = partial(_run_lane, folder, size, record, time.monotonic() + 60 * minutes)
    with ProcessPoolExecutor(lanes, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(lane, [seeds[place::lanes] for place in range(lanes)]))
    episodes = _read(record)
    _report(episodes, report)
    assert not (failed := [each["seed"] for each in episodes if each["failure"]]), failed


def by_chance(episode, owner, moment):
    """Draw a few faults. One that does not suit the moment is passed over, and so is rarer."""
    chance, most = episode.chance, _WORKS[episode.work][1]
    if episode.work == "group":
        # Some runs have their faults thinly spread, so that the last sums get their share.
        draws = int(chance.random() < 0.4 + episode.seed % 5 / 10)
    else:
        draws = 4 if moment == "rest" else 3
    if moment in ("call", "rest") and chance.random() < (0.1 if moment == "call" else 0.5):
        episode.back_up()
    names = [name for name, each in KINDS.items() if episode.work in each.works]
    for name in chance.choices(names, [KINDS[name].weight for name in names], k=draws):
        is_due = owner.stop or moment in ("start", "rest")
        if is_due and sum(each.is_delivered for each in episode.faults) < most:
            _strike(episode, owner, moment, name)


def in_order(*names):
    """Strike these kinds, each at the first moment that suits it."""
    waiting = list(names)

    def strike(episode, owner, moment):
        if waiting and _strike(episode, owner, moment, waiting[0]):
            del waiting[0]

    return strike


def _strike(episode, owner, moment, name):
    """Tell whether the fault has taken hold. It may be delivered only later."""
    if moment not in KINDS[name].moments:
        return False
    before = len(owner.promises), len(owner.checks), set(episode.lasting)
    episode.faults.append(fault := Fault(name))
    fault.is_delivered |= bool(KINDS[name].strike(episode, owner, fault))
    after = len(owner.promises), len(owner.checks), set(episode.lasting)
    return fault.is_delivered or after != before


def _run_lane(folder, size, record, deadline, seeds):
    # In the background it is ignored, and would be by every client.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def is_wanted():
        delivered = sum(len(each["faults"]) for each in _read(record))
        return seeds and delivered < size and time.monotonic() < deadline

    while is_wanted():
        with faulty_provider(folder / f"from-{seeds[0]}") as both:
            # After a failure, the next episode gets a new provider.
            while is_wanted() and _play(*both, seeds.pop(0), record):
                pass


def _play(provider, machine, seed, record):
    (work,) = random.Random(seed).choices(list(_WORKS), [share for share, _ in _WORKS.values()])
    episode = Episode(provider, machine, provider.folder / str(seed), seed, work, by_chance)
    started, failure = time.monotonic(), None
    try:
        episode.play()
        shutil.rmtree(episode.folder)
    except Exception:
        failure = f"{traceback.format_exc()}{episode.transcript()}"
        struck = [each.kind for each in episode.faults]
        print(f"Seed {seed}, {work}, failed after {struck}:\n{failure}\n", flush=True)
    faults = [(f.kind, FAILED if failure else f.outcome) for f in episode.faults if f.is_delivered]
    seconds = round(time.monotonic() - started, 1)
    line = {"seed": seed, "work": work, "seconds": seconds, "faults": faults, "failure": failure}
    with record.open("a") as file:
        file.write(json.dumps(line) + "\n")
    return not failure


def _read(record):
    return [json.loads(line) for line in record.read_text().split("\n")[:-1]]


def _report(episodes, report):
    counts = Counter()
    for each in episodes:
        for name, outcome in each["faults"]:
            columns = ("delivered", outcome, *["in groups"] * (each["work"] == "group"))
            counts.update((row, column) for row in (name, "all") for column in columns)
    columns = ("delivered", "in groups", *OUTCOMES)
    report(f"| Fault | {' | '.join(map(str.capitalize, columns))} |")
    report("| --- " * (len(columns) + 1) + "|")
    for row in (*KINDS, "all"):
        cells = [row.capitalize(), *(f"{counts[row, column]:,}" for column in columns)]
        report(f"| {' | '.join(cells)} |")
    report(f"Episodes: {dict(Counter(each['work'] for each in episodes))}")
