"""Simulate services that call each other, and write their access logs. No line has a trace id.

The logs go to FOLDER and the true edges to FOLDER.edges.csv. docs/conversations.md has the model.
"""

import argparse
import math
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta, timezone
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

TIERS = 5
DAY = 86_400
START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
ZONES = [timezone(timedelta(minutes=minutes)) for minutes in (0, 60, -300, 330)]

Edges = dict[int, dict[int, float]]
# When, from which address, to which service, and with what status.
Call = tuple[float, int, int, int]


class Truth(NamedTuple):
    """An edge's true probability, and how often a client took it."""

    probability: float
    walks: int


@dataclass(frozen=True)
class Scenario:
    """The size of a simulation, and how much noise its logs have."""

    services: int = 100
    conversations_per_service: int = 200
    # The median of a log-normal wait between two calls of a conversation, in seconds.
    wait: float = 0.8
    # The share of conversations that start during another one from the same address.
    overlap: float = 0.2
    # For each real call: a call to any service at all, and a failed attempt first.
    strays: float = 0.1
    failures: float = 0.03
    # For each line: never written, and cut short.
    lost: float = 0.02
    broken: float = 0.005
    # The deviation of each service's clock, in seconds.
    skew: float = 0.05
    # The share of steps that call all of a service's successors at once, instead of one.
    fan_out: float = 0.0

    def with_noise_times(self, factor: float) -> "Scenario":
        kinds = ("overlap", "strays", "failures", "lost", "broken", "skew")
        scaled = {kind: getattr(self, kind) * factor for kind in kinds}
        return replace(self, **{**scaled, "overlap": min(scaled["overlap"], 0.8)})


def name_of(service: int) -> str:
    return f"svc{service:04}"


def make_edges(services: int, chance: random.Random) -> Edges:
    """The true graph, in tiers of equal size. Low numbers in a tier are popular, and so hubs."""
    size = services // TIERS
    popularity = list(accumulate((rank + 1) ** -0.8 for rank in range(size)))
    successors: list[set[int]] = [set() for _ in range(size * TIERS)]
    for service in range(size, size * TIERS):
        successors[(service // size - 1) * size + chance.randrange(size)].add(service)
    for service, following in enumerate(successors):
        tier = service // size
        for _ in range(chance.randint(0, 2)):
            # One in five leads to any tier, which makes shortcuts and cycles.
            to = chance.randrange(TIERS) if chance.random() < 0.2 else tier + 1
            if to < TIERS:
                following.add(to * size + chance.choices(range(size), cum_weights=popularity)[0])
        following.discard(service)
    edges: Edges = {}
    for service, following in enumerate(successors):
        weights = {to: chance.uniform(1, 4) for to in sorted(following)}
        goes_on = chance.uniform(0.7, 1) if service < size * (TIERS - 1) else 0.3
        edges[service] = {to: goes_on * w / sum(weights.values()) for to, w in weights.items()}
    return edges


def make_calls(
    scenario: Scenario, edges: Edges, chance: random.Random, walks: Counter[tuple[int, int]]
) -> Iterator[Call]:
    count = scenario.services * scenario.conversations_per_service
    entries = range(scenario.services // TIERS)
    popularity = [(rank + 1) ** -0.8 for rank in entries]
    client, began, ended = 0, 0.0, 0.0

    def wait() -> float:
        return chance.lognormvariate(math.log(scenario.wait), 1)

    for entry in chance.choices(entries, popularity, k=count):
        if chance.random() < scenario.overlap:
            began = chance.uniform(began, ended)
        else:
            client, began = chance.randrange(max(count // 20, 1)), chance.uniform(0, DAY)
        ended, pending = began, [(began, entry, 0)]
        while pending:
            time, service, depth = pending.pop()
            if chance.random() < scenario.failures:
                yield time, client, service, 503
                time += wait()
            yield time, client, service, 200
            if chance.random() < scenario.strays:
                yield time + wait(), client, chance.randrange(len(edges)), 200
            ended, ways = max(ended, time), edges[service]
            if depth < TIERS and chance.random() < scenario.fan_out:
                following = list(ways)
            else:
                weights = [*ways.values(), 1 - sum(ways.values())]
                following = [to for to in chance.choices([*ways, -1], weights) if to >= 0]
            walks.update((service, to) for to in following)
            pending += [(time + wait(), to, depth + 1) for to in following]


def write_logs(folder: Path, scenario: Scenario, seed: int) -> dict[tuple[str, str], Truth]:
    """Write a log for each service. Returns every true edge, whether or not a client took it."""
    chance = random.Random(seed)
    edges = make_edges(scenario.services, chance)
    logs: list[list[Call]] = [[] for _ in edges]
    walks: Counter[tuple[int, int]] = Counter()
    for call in make_calls(scenario, edges, chance, walks):
        if chance.random() >= scenario.lost:
            logs[call[2]].append(call)
    folder.mkdir(parents=True, exist_ok=True)
    for service, calls in enumerate(logs):
        clock, zone = START + chance.gauss(0, scenario.skew), chance.choice(ZONES)
        # One line in twenty is written up to a minute late.
        calls.sort(key=lambda call: call[0] + (chance.random() < 0.05) * chance.uniform(0, 60))
        with (folder / f"{name_of(service)}.log").open("w") as file:
            for time, client, _, status in calls:
                line = (
                    f"10.{client >> 16}.{client >> 8 & 255}.{client & 255} - - "
                    f"[{datetime.fromtimestamp(clock + time, zone):%d/%b/%Y:%H:%M:%S %z}] "
                    f'"GET /v1/items/{chance.randrange(10**6)} HTTP/1.1" {status} 512 '
                    '"-" "simulated-client/1.0 (Linux; x86_64)"'
                )
                is_cut = chance.random() < scenario.broken
                file.write(f"{line[: chance.randrange(1, 60)] if is_cut else line}\n")
    return {
        (name_of(a), name_of(b)): Truth(p, walks[a, b])
        for a, ways in edges.items()
        for b, p in ways.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=101)
    for field in fields(Scenario):
        flag = "--" + field.name.replace("_", "-")
        parser.add_argument(flag, type=field.type, default=field.default)
    options = vars(parser.parse_args())
    folder, seed = options.pop("folder"), options.pop("seed")
    truth = write_logs(folder, Scenario(**options), seed)
    rows = ["source,destination,probability,walks"]
    rows += [f"{a},{b},{edge.probability},{edge.walks}" for (a, b), edge in truth.items()]
    Path(f"{folder}.edges.csv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main()
