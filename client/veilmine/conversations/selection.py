"""Choosing, among services that do the same job, the one that hides its caller best."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from veilmine.conversations.anonymity import giveaways_of_source, parse_certainty, with_logs
from veilmine.conversations.graph import ServiceGraph
from veilmine.conversations.graph_reader import GraphSource, load_graph
from veilmine.conversations.logs.reader import Logs
from veilmine.conversations.logs.times import Duration
from veilmine.conversations.paths import BestPaths, paths_into
from veilmine.conversations.privacy_matching import PolicyMatcher, PrivacyMatch
from veilmine.conversations.privacy_model import ModelSource, read_privacy_model
from veilmine.io.names import quoted, split_names
from veilmine.io.table_writer import save_table
from veilmine.thresholds import Share, parse_count, parse_probability
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.progress import OnProgress, ignore_progress


@dataclass(frozen=True)
class Candidate:
    """A candidate is a service that the source could call, with its measures and its faults."""

    service: str
    k: int
    # Both are 0 if no path leads there from the source.
    path_probability: float
    probabilistic_k: float
    # Its probabilistic k, were the source to call it every time.
    if_always_called: float
    privacy: PrivacyMatch | None = None
    # The requirements that it misses, in words.
    faults: tuple[str, ...] = ()
    # Whether a call to it gives the source away, as `measure_anonymity` says.
    is_giveaway: bool = False


@dataclass(frozen=True)
class Selection:
    """A selection ranks the candidates for one source."""

    source: str
    # Those that meet the requirements come first, and the best of them first of all.
    candidates: tuple[Candidate, ...]
    notes: tuple[str, ...] = ()
    inputs: tuple[Path, ...] = ()

    @property
    def chosen(self) -> Candidate | None:
        """The best candidate, or None if none meets the requirements."""
        return None if self.candidates[0].faults else self.candidates[0]

    def save(self, table: PathLike) -> None:
        """Write a row for each candidate."""
        rows = self.candidates
        save_table(
            table,
            {
                "service": [row.service for row in rows],
                "chosen": [int(row is self.chosen) for row in rows],
                "k": [row.k for row in rows],
                "path_probability": [row.path_probability for row in rows],
                "probabilistic_k": [row.probabilistic_k for row in rows],
                "faults": ["; ".join(row.faults) for row in rows],
            },
            self.inputs,
        )


def select_service(
    graph: GraphSource,
    source: str,
    candidates: str | Iterable[str],
    *,
    max_probability: Share = 1,
    min_k: int | None = None,
    policies: ModelSource | None = None,
    logs: Logs | None = None,
    window: Duration | None = None,
    certainty: Share = "90%",
    encoding: str | None = None,
    progress: OnProgress = ignore_progress,
) -> Selection:
    """Pick the candidate with the lowest probabilistic k for `source`.

    The source must reach it, and a call to it must not give the source away; `logs`, `window` and
    `certainty` decide that as in `measure_anonymity`. It must be at or under `max_probability`,
    have at least `min_k` sources and, with `policies`, have a policy that matches the source's
    requirements. Ties go to the higher matching degree, then to the higher k, then to the first
    that was named.
    """
    graph = load_graph(graph, encoding=encoding)
    most = float(parse_probability(max_probability, "`max_probability=`"))
    least = 0 if min_k is None else parse_count(min_k, "`min_k=`")
    names = split_names(candidates) if isinstance(candidates, str) else candidates
    start, places = graph.position(source), list(dict.fromkeys(map(graph.position, names)))
    source = graph.services[start]
    if not places:
        raise InputError("There are no candidates. Name some, as in `candidates='a,b,c'`.")
    if start in places:
        raise InputError(f"{quoted(source)} is the source. Take it out of the candidates.")
    model = None if policies is None else read_privacy_model(policies)
    matcher = model and PolicyMatcher(model, graph)
    certain, graph = parse_certainty(certainty), with_logs(graph, logs, window, encoding, progress)

    measured = list(_measured(graph, start, places))
    shares = np.array([each.probabilistic_k for each in measured])
    giveaways = giveaways_of_source(graph, start, np.array(places), shares, certain).tolist()
    judged = [
        _judged(
            replace(each, is_giveaway=is_giveaway),
            most,
            least,
            matcher.match(source, each.service) if matcher else None,
        )
        for each, is_giveaway in zip(measured, giveaways, strict=True)
    ]
    judged.sort(
        key=lambda each: (
            bool(each.faults),
            not each.path_probability,
            each.probabilistic_k,
            0 if each.privacy is None else -each.privacy.degree,
            -each.k,
        )
    )
    unlinked = (
        f"No path leads from {source} to {each.service}; add the edge that you plan. If {source} "
        f"called it every time, it would score {each.if_always_called:.3g}."
        for each in judged
        if not each.path_probability
    )
    inputs = (*graph.inputs, *(model.inputs if model else ()))
    return Selection(source, tuple(judged), (*graph.notes, *unlinked), inputs)


def _measured(graph: ServiceGraph, start: int, places: list[int]) -> Iterator[Candidate]:
    _, into_source = next(paths_into(graph, np.array([start])))
    for some, paths in paths_into(graph, np.array(places)):
        lengths = np.minimum(paths.lengths, into_source.lengths)
        lengths[:, start], lengths[np.arange(len(some)), some] = 0, np.inf
        shares = (
            paths.probabilities(),
            paths.probabilistic_k(),
            BestPaths(lengths).probabilistic_k(),
        )
        names = [graph.services[at] for at in some]
        yield from map(
            Candidate, names, paths.k().tolist(), *(s[:, start].tolist() for s in shares)
        )


def _judged(candidate: Candidate, most: float, least: int, match: PrivacyMatch | None) -> Candidate:
    """Add the requirements that the candidate misses."""
    # Its score of 0 measures nothing, and would beat that of every service in use.
    faults = ["the source never reaches it"] * (not candidate.path_probability)
    faults += ["a call to it gives the source away"] * candidate.is_giveaway
    faults += [f"probabilistic k is over {most:g}"] * (candidate.probabilistic_k > most)
    faults += [f"k is under {least}"] * (candidate.k < least)
    return replace(
        candidate, privacy=match, faults=(*faults, *(() if match is None else match.faults))
    )
