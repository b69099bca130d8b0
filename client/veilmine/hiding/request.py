"""What the owner asked to hide and how, checked before any sales are read."""

import os
from collections.abc import Iterable, Set
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from veilmine.hiding.methods.registry import Method
from veilmine.hiding.secret import (
    Secret,
    SensitiveItemset,
    SensitiveRule,
    parse_secret,
    read_secrets,
)
from veilmine.hiding.strongest import strongest_pairings
from veilmine.hiding.suggest import Suggestion
from veilmine.hiding.targets import Targets, Thresholds
from veilmine.mining.threshold_choice import choose
from veilmine.parameters import parameters
from veilmine.phrasing import counted
from veilmine.rules.rule import Itemset, Rule
from veilmine.sales.baskets import Baskets
from veilmine.sales.options import Frame, is_frame
from veilmine.thresholds import USUAL_CONFIDENCE, Share, Support, parse_confidence, parse_count
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.progress import OnProgress

SecretsLike = Suggestion | PathLike | Frame | Iterable[Secret | Rule | Itemset | Set[str] | str]


@dataclass(frozen=True)
class HidingRequest:
    """The secrets and thresholds that `hide` and `compare_methods` were given."""

    secrets: list[Secret]
    top: int | None
    among: Path | None
    support: Support | None
    min_confidence: Fraction | None
    margin: bool
    after: PathLike | None

    @classmethod
    def parse(
        cls,
        secrets: SecretsLike,
        top: int | None,
        among: PathLike | None,
        min_support: Share | None,
        min_count: int | None,
        min_confidence: Share | None,
        margin: bool,
        after: PathLike | None,
    ) -> Self:
        """Check and convert the arguments of those names."""
        support = Support.parse(min_support, min_count)
        if support and support.share == 1 and "%" not in str(min_support):
            # Taken as 100% when 1% was meant, it would hide nothing and report success.
            raise InputError(
                "`min_support=1` is ambiguous. Write 1% or 100%, or use `min_count=1`."
            )
        if not isinstance(margin, bool):
            raise InputError(f"margin={margin!r} is not usable. Give True or False.")
        confidence = None if min_confidence is None else parse_confidence(min_confidence)
        top = None if top is None else parse_count(top, "`top=`")
        if among and not top:
            raise InputError("`among=` says where `top=` looks. Add `top=`, as in `top=10`.")
        if not (wanted := _as_secrets(secrets)) and not top:
            raise InputError("Nothing to hide was named. Give some secrets, or `top=`.")
        return cls(wanted, top, Path(among) if among else None, support, confidence, margin, after)

    def require_thresholds_for(self, method: Method) -> None:
        """Refuse a method that needs a threshold which was not given."""
        if method.hides_links:
            return
        alone = parameters(method=method.name) if self.margin else "`margin=False`"
        if self.support is None:
            raise InputError(
                f"{alone} hides only under a threshold. Give `min_support=` or `min_count=`, or "
                "leave it out."
            )
        if self.min_confidence is None and self._has_rules():
            raise InputError(
                f"With {alone}, hiding a rule or an item needs `min_confidence=`. "
                "Give the lowest confidence at which a recipient might mine."
            )

    def targets_in(
        self, baskets: Baskets, on_progress: OnProgress
    ) -> tuple[Targets, tuple[str, ...]]:
        """The secrets in these sales, and notes for the owner."""
        thresholds = self._thresholds_for(baskets)
        # A misspelt name is refused before anything is mined.
        targets = Targets.resolve(self.secrets, baskets.items, thresholds)
        if not self.top:
            return targets, ()
        ranked, kept_out = strongest_pairings(
            baskets, self.top, thresholds, self.among, on_progress
        )
        note = f"Found only {counted(len(ranked), 'pairing')} to hide."
        notes = baskets.non_products.notes(kept_out, "the strongest pairings")
        notes += (note,) if len(ranked) < self.top else ()
        return Targets.resolve([*ranked, *self.secrets], baskets.items, thresholds), notes

    def _thresholds_for(self, baskets: Baskets) -> Thresholds:
        """The thresholds, with missing ones chosen as `mine` does. They bind if one was given."""
        if self.support:
            usual = USUAL_CONFIDENCE if self._has_rules() else None
            confidence = usual if self.min_confidence is None else self.min_confidence
            return Thresholds(self.support, confidence)
        choice = choose(baskets, self.min_confidence, None, is_remote=False)
        # As a count, since the baskets that are split off would raise what a share comes to.
        support = Support(count=choice.support.min_count(len(baskets)))
        are_binding = self.min_confidence is not None
        return Thresholds(support, choice.confidence, are_binding, choice.max_length)

    def _has_rules(self) -> bool:
        return bool(self.top) or not all(isinstance(one, SensitiveItemset) for one in self.secrets)


def _as_secrets(secrets: SecretsLike) -> list[Secret]:
    if isinstance(secrets, Suggestion):
        return list(secrets.secrets)
    if isinstance(secrets, str | os.PathLike):
        return read_secrets(secrets)
    if is_frame(secrets):
        return _in_frame(secrets)
    return [_as_secret(each) for each in (secrets if isinstance(secrets, Iterable) else [secrets])]


def _in_frame(frame: Any) -> list[Secret]:
    """The rows of a frame with mlxtend's columns, as a notebook picks them."""
    titles = set(getattr(frame, "column_names", frame.columns))
    if {"antecedents", "consequents"} <= titles:
        sides = zip(frame["antecedents"], frame["consequents"], strict=True)
        return [SensitiveRule(_names(left), _names(right)) for left, right in sides]
    if "itemsets" in titles:
        return [SensitiveItemset(_names(items)) for items in frame["itemsets"]]
    raise InputError("A frame of secrets needs antecedents and consequents, or itemsets.")


def _names(items: object) -> tuple[str, ...]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"{items!r} is not a set of names. Give frames as `to_pandas` makes them.")
    return tuple(sorted(map(str, items)))


def _as_secret(secret: object) -> Secret:
    if isinstance(secret, Set):
        return SensitiveItemset(_names(secret))
    if isinstance(secret, str):
        return parse_secret(secret)
    if isinstance(secret, Rule):
        return SensitiveRule(secret.antecedents, secret.consequents)
    if isinstance(secret, Itemset):
        return SensitiveItemset(secret.items)
    if not isinstance(secret, Secret):
        raise InputError(f"{secret!r} is not a secret. Write it like 'a, b' or 'a, b => c'.")
    return secret
