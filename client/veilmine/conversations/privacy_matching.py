"""Privacy compatibility matching (PCM): a client's requirements against a provider's policy."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path

from veilmine.conversations.anonymity import PairTable, measure_pairs
from veilmine.conversations.graph import ServiceGraph
from veilmine.conversations.graph_reader import GraphSource, load_graph
from veilmine.conversations.privacy_model import (
    Assertion,
    ModelSource,
    PrivacyModel,
    Requirement,
    read_privacy_model,
)
from veilmine.io.names import did_you_mean, name_key, quoted
from veilmine.io.table_writer import save_table
from veilmine.phrasing import percent
from veilmine.thresholds import Share, parse_probability
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike


@dataclass(frozen=True)
class UnmetRequirement:
    """An unmet requirement is one that the policy does not match, with the reason."""

    requirement: Requirement
    # What stands against it, which is what the two would have to negotiate.
    reason: str

    def __str__(self) -> str:
        wanted = self.requirement
        weight = f"weight {float(wanted.weight):.3g}{', mandatory' * wanted.is_mandatory}"
        side = "Practises" if wanted.is_practice else "Expects"
        return f"{side} {wanted.assertion} ({weight}), but {self.reason}."


@dataclass(frozen=True)
class PrivacyMatch:
    """A privacy match is the verdict on a client and a provider. It is true if compatible."""

    client: str
    provider: str
    # The weight of the requirements that are met, and the least that will do.
    degree: Fraction
    threshold: Fraction
    failures: tuple[UnmetRequirement, ...]
    has_requirements: bool = True

    @property
    def faults(self) -> tuple[str, ...]:
        """The reasons why the two are not compatible, if they are not."""
        low = f"the matching degree {percent(self.degree)} is under {percent(self.threshold)}"
        mandatory = (each.requirement for each in self.failures if each.requirement.is_mandatory)
        return (
            *[low] * (self.degree < self.threshold),
            *(
                f"the mandatory {m.assertion.topic} of {m.assertion.resource} fails"
                for m in mandatory
            ),
        )

    @property
    def is_compatible(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.is_compatible


@dataclass(frozen=True)
class CompositionMatch:
    """A composition match has a verdict for each dependency. It is true if all are compatible."""

    matches: tuple[PrivacyMatch, ...]
    inputs: tuple[Path, ...] = ()

    @property
    def is_compatible(self) -> bool:
        return all(self.matches)

    def __bool__(self) -> bool:
        return self.is_compatible

    def save(self, table: PathLike) -> None:
        """Write a row for each dependency."""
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


class PolicyMatcher:
    """A policy matcher compares any clients and providers of one model.

    It measures its graph once, when a `kanon` first needs that.
    """

    def __init__(
        self,
        policies: ModelSource,
        graph: GraphSource | None,
        threshold: Share | None = None,
        encoding: str | None = None,
    ) -> None:
        self.model: PrivacyModel = read_privacy_model(policies)
        self.graph: ServiceGraph | None = (
            None if graph is None else load_graph(graph, encoding=encoding)
        )
        self._threshold = (
            None if threshold is None else parse_probability(threshold, "`threshold=`")
        )

    def known(self, service: str) -> str:
        """Give the model's spelling of a service, and refuse a service that it lacks."""
        spellings = self.model.spellings
        if name_key(service) not in spellings:
            hint = did_you_mean(service, list(spellings.values())) or " Check its spelling."
            raise InputError(f"{self.model.name} has no service {quoted(service)}.{hint}")
        return spellings[name_key(service)]

    def match(self, client: str, provider: str) -> PrivacyMatch:
        client = self.known(client)
        if not (required := self.model.required(client, provider)):
            raise InputError(
                f"In {self.model.name}, {quoted(client)} requires nothing of {quoted(provider)}. "
                "Add [[requirements]] for them."
            )
        failures = tuple(
            UnmetRequirement(item, reason)
            for item in required.items
            if (reason := self._objection(item, provider))
        )
        degree = Fraction(1) - sum(failure.requirement.weight for failure in failures)
        threshold = required.threshold if self._threshold is None else self._threshold
        return PrivacyMatch(client, provider, degree, threshold, failures)

    def _objection(self, item: Requirement, provider: str) -> str:
        """Say what in the policy stands against a requirement, or nothing if it is met."""
        wanted, policy = item.assertion, self.model.policies.get(name_key(provider))
        stated = (policy or {}).get(wanted.subject)
        if wanted.topic == "kanon":
            own = self._measured(wanted, f"{provider} {wanted.resource}", wanted.resource)
            # The service as a whole can refute a claim about its operation, but not prove one.
            if (measured := own or self._measured(wanted, provider)) and measured.k < wanted.k:
                return f"the graph shows k = {measured.k:.0f}"
            stated = stated or own
        if not stated:
            silent = f"the policy has no {wanted.topic} for that {wanted.level}"
            return f"{provider} has no policy" if policy is None else silent
        if item.is_practice:
            return "" if wanted.is_within(stated) else f"the policy allows {stated.terms}"
        return "" if stated.is_within(wanted) else f"the policy says {stated.terms}"

    def _measured(self, wanted: Assertion, *names: str) -> Assertion | None:
        """Measure `kanon` for the first of these names that the graph has.

        An operation hides only as well as the least k of the calls that can follow it.
        """
        if self.graph is None or not (operation := next(filter(self.graph.has, names), "")):
            return None
        later = self._table.destinations[self._table.rows_from(operation)]
        return replace(wanted, k=min(self._table.ks[later].tolist(), default=math.inf))

    @cached_property
    def _table(self) -> PairTable:
        return measure_pairs(
            replace(load_graph([] if self.graph is None else self.graph), windows=None)
        )


def match_privacy(
    policies: ModelSource,
    client: str,
    provider: str,
    *,
    graph: GraphSource | None = None,
    threshold: Share | None = None,
    encoding: str | None = None,
) -> PrivacyMatch:
    """Match one client's requirements against one provider's policy.

    With a `graph`, `kanon` is measured in it. `threshold` replaces the client's own.
    """
    matcher = PolicyMatcher(policies, graph, threshold, encoding)
    return matcher.match(client, matcher.known(provider))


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
    matcher = PolicyMatcher(policies, graph, threshold, encoding)
    model = matcher.model
    if isinstance(composition, str):
        pairs = list(_named(model, composition))
    elif composition is not None:
        pairs = [(matcher.known(a), matcher.known(b)) for a, b in composition]
    elif matcher.graph is not None:
        edges = ((edge.source, edge.destination) for edge in matcher.graph)
        pairs = [pair for pair in edges if model.required(*pair)]
    else:
        raise InputError("There is nothing to match. Give `composition=` or `graph=`.")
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
