"""`match_composition`: a plan is compatible if every one of its dependencies is."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from veilmine.conversations.graph_reader import GraphSource
from veilmine.conversations.output.saving import save_table
from veilmine.conversations.privacy.matching import Matcher, PrivacyMatch
from veilmine.conversations.privacy.model import PrivacyModel
from veilmine.conversations.privacy.reader import ModelSource
from veilmine.io.names import did_you_mean, name_key, quoted
from veilmine.thresholds import Share
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike


@dataclass(frozen=True)
class CompositionMatch:
    # One for each dependency.
    matches: tuple[PrivacyMatch, ...]
    inputs: tuple[Path, ...] = ()

    @property
    def is_compatible(self) -> bool:
        return all(self.matches)

    def __bool__(self) -> bool:
        return self.is_compatible

    def save(self, table: PathLike) -> None:
        rows = self.matches
        save_table(
            table,
            {
                "client": [row.client for row in rows],
                "provider": [row.provider for row in rows],
                "compatible": [int(row.is_compatible) for row in rows],
                "degree": [float(row.degree) for row in rows],
                "threshold": [float(row.threshold) for row in rows],
                "failed": [" ".join(map(str, row.failures)) for row in rows],
            },
            self.inputs,
        )


def match_composition(
    policies: ModelSource,
    composition: str | Iterable[tuple[str, str]] | None = None,
    *,
    graph: GraphSource | None = None,
    threshold: Share | None = None,
    encoding: str | None = None,
) -> CompositionMatch:
    """Match every dependency of a composition: a name in the file, or (client, provider) pairs.

    Without one, the dependencies are the `graph`'s edges from clients that have requirements.
    The other arguments are those of `match_privacy`.
    """
    matcher = Matcher(policies, graph, threshold, encoding)
    model = matcher.model
    if isinstance(composition, str):
        pairs = list(_named(model, composition))
    elif composition is not None:
        pairs = [(matcher.known(a), matcher.known(b)) for a, b in composition]
    elif matcher.graph is not None:
        edges = ((edge.source, edge.destination) for edge in matcher.graph)
        pairs = [pair for pair in edges if model.required(*pair)]
    else:
        raise InputError(
            "There is nothing to match. Give --client and --service, --composition, or --graph."
        )
    # Otherwise a file and a graph that spell their services differently would pass.
    if not any(model.required(*pair) for pair in pairs):
        raise InputError(
            f"{model.name} has requirements for none of these dependencies. Check the names."
        )
    matches = (
        matcher.match(*pair)
        if model.required(*pair)
        else PrivacyMatch(*pair, Fraction(1), Fraction(0), (), has_requirements=False)
        for pair in dict.fromkeys(pairs)
    )
    inputs = (*model.inputs, *(() if matcher.graph is None else matcher.graph.inputs))
    return CompositionMatch(tuple(matches), inputs)


def _named(model: PrivacyModel, name: str) -> tuple[tuple[str, str], ...]:
    for known, pairs in model.compositions.items():
        if name_key(known) == name_key(name):
            return pairs
    hint = did_you_mean(name, list(model.compositions)) or " Add it under [compositions]."
    raise InputError(f"{model.name} has no composition {quoted(name)}.{hint}")
