"""Secrets in terms of a file's item numbers, with their links and their thresholds."""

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
    """A rule; or an itemset, if the antecedent is empty."""

    whole: Items
    antecedent: Items = frozenset()

    @property
    def consequent(self) -> Items:
        return self.whole - self.antecedent

    def order(self) -> tuple[int, list[int], list[int]]:
        return len(self.whole), sorted(self.whole), sorted(self.antecedent)


class Link(NamedTuple):
    """Two products, in the baskets that hold the whole context. Most links have no context."""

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
        return len(self.context), self.one, self.other, sorted(self.context)


@dataclass(frozen=True)
class Thresholds:
    """Those at which the cost is counted. If they bind, no secret may be minable at them."""

    support: Support
    min_confidence: Fraction | None
    are_binding: bool = True
    max_length: int | None = None


@dataclass(frozen=True)
class Targets:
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

    @classmethod
    def resolve(
        cls, secrets: Iterable[Secret], names: Sequence[str], thresholds: Thresholds
    ) -> Self:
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
