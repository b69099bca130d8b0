"""Assertions, policies and requirements, and when one assertion is within another."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from veilmine.io.names import name_key

TOPICS = ("purpose", "retention", "recipient", "kanon")
LEVELS = ("data", "operation")
SCOPES = ("total", "partial")
SIDES = ("expectation", "practice")

# Values that allow others as well. Whoever may keep data for ever may also keep it for a while.
_ALSO_ALLOWED = {
    ("retention", "indefinitely"): {"statedpurpose", "noretention"},
    ("retention", "statedpurpose"): {"noretention"},
}


@dataclass(frozen=True)
class Assertion:
    """A privacy rule, applied to a resource: an operation, or its input or output."""

    resource: str
    topic: str
    level: str
    # All of these hold. Empty for `kanon`.
    values: frozenset[str] = frozenset()
    is_total: bool = True
    # For `kanon`: the least k, perhaps infinite.
    k: float = 0

    @property
    def subject(self) -> tuple[str, str, str]:
        return name_key(self.resource), self.topic, self.level

    @property
    def terms(self) -> str:
        if self.topic == "kanon":
            return "INFINITE" if math.isinf(self.k) else f"GTE{self.k:.0f}"
        return ", ".join(sorted(self.values)) + ("" if self.is_total else " (partial)")

    def __str__(self) -> str:
        return f"{self.topic} of {self.resource}: {self.terms}"

    def is_within(self, allowed: "Assertion") -> bool:
        """Whether it protects at least as much of the resource, at least as well."""
        wider = (_ALSO_ALLOWED.get((self.topic, value), ()) for value in allowed.values)
        is_public = self.topic == "recipient" and "public" in allowed.values
        return (
            (is_public or self.values <= allowed.values.union(*wider))
            and self.is_total >= allowed.is_total
            and self.k >= allowed.k
        )


@dataclass(frozen=True)
class Requirement:
    assertion: Assertion
    weight: Fraction
    is_mandatory: bool
    # What the client itself does with a result, and not what it expects of the provider.
    is_practice: bool


@dataclass(frozen=True)
class Requirements:
    """One client's, whose weights add up to 1."""

    threshold: Fraction
    items: tuple[Requirement, ...]


@dataclass(frozen=True, eq=False, repr=False)
class PrivacyModel:
    """Services stand here by their `name_key`."""

    # For messages.
    name: str
    spellings: Mapping[str, str]
    # For each provider, its assertions by their subject.
    policies: Mapping[str, Mapping[tuple[str, str, str], Assertion]]
    # By client, and then by provider, where "" is any other.
    requirements: Mapping[str, Mapping[str, Requirements]]
    # For each name, its pairs of a client and a provider.
    compositions: Mapping[str, tuple[tuple[str, str], ...]]
    inputs: tuple[Path, ...] = field(default=())

    def __repr__(self) -> str:
        return f"<privacy model of {self.name}>"

    def required(self, client: str, provider: str) -> Requirements | None:
        of_client = self.requirements.get(name_key(client), {})
        return of_client.get(name_key(provider)) or of_client.get("")
