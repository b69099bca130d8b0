"""Secrets in terms of a file's item numbers, with their links and their thresholds."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, Self

from veilmine.hiding.secret import Secret, SensitiveItem, SensitiveItemset, SensitiveRule
from veilmine.io.names import did_you_mean, name_key, quoted
from veilmine.thresholds import Support
from veilmine_common.errors import InputError

Items = frozenset[int]


class Pattern(NamedTuple):
    """A rule in item numbers; or an itemset, if the antecedent is empty."""

    whole: Items
    antecedent: Items = frozenset()

    @property
    def consequent(self) -> Items:
        return self.whole - self.antecedent

    def order(self) -> tuple[int, list[int], list[int]]:
        """A sort key that puts the shortest first."""
        return len(self.whole), sorted(self.whole), sorted(self.antecedent)


class Link(NamedTuple):
    """A pair of products, in the baskets that hold the whole context. Most have no context."""

    one: int
    other: int
    context: Items = frozenset()

    @classmethod
    def between(cls, one: int, other: int, context: Iterable[int] = ()) -> "Link":
        return cls(min(one, other), max(one, other), frozenset(context))

    @property
    def whole(self) -> Items:
        return self.context | {self.one, self.other}

    def order(self) -> tuple[int, int, int, list[int]]:
        """A sort key that puts the links without a context first."""
        return len(self.context), self.one, self.other, sorted(self.context)


class Ceiling(NamedTuple):
    """How low a secret must go: to a count of at most `most`, or to a confidence under `ratio`."""

    pattern: Pattern
    most: int
    ratio: Fraction

    def excess(self, count: int, antecedent_count: int | None) -> int:
        """How many baskets must lose the pattern, if all keep its antecedent."""
        return count - max(self.most, math.ceil(self.ratio * (antecedent_count or 0)) - 1)


@dataclass(frozen=True)
class Thresholds:
    """The thresholds at which the cost is counted. If they bind, no secret is minable there."""

    support: Support
    min_confidence: Fraction | None
    are_binding: bool = True
    max_length: int | None = None


@dataclass(frozen=True)
class Targets:
    """All that is to be hidden in one sales file."""

    # Each distinct secret, as the file spells it, with what it stands for.
    patterns: dict[Pattern, Secret]
    items: dict[int, Secret]
    thresholds: Thresholds
    names: Sequence[str]
    # Empty for the methods that hide only at the thresholds.
    links: dict[Secret, list[Link]] = field(default_factory=dict)

    @property
    def support(self) -> Support:
        return self.thresholds.support

    @property
    def min_confidence(self) -> Fraction | None:
        return self.thresholds.min_confidence

    @property
    def secrets(self) -> list[Secret]:
        return [*self.patterns.values(), *self.items.values()]

    def all_links(self) -> list[Link]:
        """Every secret's links, each once and in a fixed order."""
        return sorted({link for links in self.links.values() for link in links}, key=Link.order)

    def pairs(self) -> list[Link]:
        """The links that have no context."""
        return [link for link in self.all_links() if not link.context]

    @classmethod
    def resolve(
        cls, secrets: Iterable[Secret], names: Sequence[str], thresholds: Thresholds
    ) -> Self:
        """Look the secrets' items up in `names`. An unknown one is refused."""
        catalogue = _Catalogue(names)
        targets = cls({}, {}, thresholds, names)
        for secret in secrets:
            if isinstance(secret, SensitiveItem):
                (item,) = catalogue.find([secret.name])
                targets.items[item] = SensitiveItem(names[item])
            elif isinstance(secret, SensitiveItemset):
                itemset = Pattern(catalogue.find(secret.items))
                targets.patterns[itemset] = targets.spell(itemset)
            else:
                left, right = catalogue.find(secret.antecedents), catalogue.find(secret.consequents)
                if left & right:
                    raise InputError(f"`{secret}` has an item on both sides. Remove it from one.")
                rule = Pattern(left | right, left)
                targets.patterns[rule] = targets.spell(rule)
        return targets

    def spell(self, pattern: Pattern) -> Secret:
        """The pattern as a secret, with the names that the file has."""
        left, right = (
            tuple(self.names[item] for item in sorted(side))
            for side in (pattern.antecedent, pattern.consequent)
        )
        return SensitiveRule(left, right) if left else SensitiveItemset(right)

    def exposes(self, count: int, antecedent_count: int | None, baskets: int) -> bool:
        """Whether a miner finds a pattern with these counts. An itemset has no antecedent."""
        if count < self.support.min_count(baskets):
            return False
        return antecedent_count is None or count >= (self.min_confidence or 0) * antecedent_count


class _Catalogue:
    """The items of a file, found by name however that is spelt."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._item_of_key = {name_key(name): item for item, name in enumerate(names)}

    def find(self, names: Sequence[str]) -> Items:
        if isinstance(names, str) or not names:
            raise InputError(f"{names!r} is not a list of names. Write it like ('a', 'b').")
        for name in names:
            if name_key(name) not in self._item_of_key:
                hint = did_you_mean(name, self._names) or " Spell it as the sales file does."
                if " + " in name:
                    hint = " Put commas between names, not +."
                raise InputError(f"No item is called {quoted(name)}, so nothing was written.{hint}")
        return frozenset(self._item_of_key[name_key(name)] for name in names)
