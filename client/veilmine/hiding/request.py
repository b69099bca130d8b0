"""What the owner asked to hide and how, checked before any sales are read."""

import os
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from veilmine.hiding.secret import (
    Secret,
    SensitiveItemset,
    SensitiveRule,
    parse_secret,
    read_secrets,
)
from veilmine.hiding.suggest import Suggestion
from veilmine.hiding.targets import Targets
from veilmine.reading.reader import Frame, is_frame
from veilmine.rules.rule import Itemset, Rule
from veilmine.settings import settings_folder
from veilmine.thresholds import Share, Support, parse_confidence
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike

Secrets = Suggestion | PathLike | Frame | Iterable[Secret | Rule | Itemset | Set[str] | str]


@dataclass(frozen=True)
class Request:
    secrets: list[Secret]
    support: Support
    min_confidence: Fraction | None
    margin: bool
    private_folder: Path

    @classmethod
    def parse(
        cls,
        secrets: Secrets,
        min_support: Share | None,
        min_count: int | None,
        min_confidence: Share | None,
        margin: bool,
        private_folder: PathLike | None,
    ) -> Self:
        support = Support.parse(min_support, min_count)
        if support is None:
            raise InputError(
                "Hiding needs the threshold to hide under. Give --min-support or --min-count."
            )
        if support.share == 1 and "%" not in str(min_support):
            # Taken as 100% when 1% was meant, it would hide nothing and report success.
            raise InputError(
                "--min-support 1 is ambiguous. Write 1% or 100%, or use --min-count 1."
            )
        if not isinstance(margin, bool):
            raise InputError(f"margin={margin!r} is not usable. Give True or False.")
        confidence = None if min_confidence is None else parse_confidence(min_confidence)
        if not (wanted := _as_secrets(secrets)):
            raise InputError("Nothing to hide was named. Use --from, --itemset, --rule or --item.")
        folder = Path(private_folder) if private_folder else settings_folder()
        return cls(wanted, support, confidence, margin, folder)

    def targets(self, names: Sequence[str]) -> Targets:
        return Targets.resolve(self.secrets, names, self.support, self.min_confidence)


def _as_secrets(secrets: Secrets) -> list[Secret]:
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
