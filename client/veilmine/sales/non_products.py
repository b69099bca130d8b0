"""Items that are no products, such as postage, told by the words in non_products.toml.

They stay in the baskets and in every count. They are only kept out of what is ranked or offered.
"""

import functools
import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from veilmine.io.names import Names, as_names, did_you_mean, name_key, quoted
from veilmine.parameters import parameters
from veilmine_common.errors import InputError

_LONGEST_NAME = 60
_NAMES_SHOWN = 12
# A rate or a price may stand beside a charge. A bare number may not, for Vat 69 is a whisky.
_AMOUNT = re.compile(r"\d[\d.,]* ?[%$£€¥]|[%$£€¥] ?\d[\d.,]*")
_ACCENTS = re.compile("[\u0300-\u036f]")
_EVERY_LANGUAGE = "any"


class _Word(NamedTuple):
    """One entry of the data."""

    language: str
    # "alone", "charges" or "beside".
    kind: str
    # Whether the next word may follow with no space.
    compounds: bool


@dataclass(frozen=True)
class NonProducts:
    """The set of the names that are no products: by their words, or as the owner has said."""

    # By `name_key`.
    spared: frozenset[str] = frozenset()
    added: frozenset[str] = frozenset()
    spares_all: bool = False

    def __contains__(self, name: str) -> bool:
        key = name_key(name)
        if key in self.added:
            return True
        return not (self.spares_all or key in self.spared) and is_listed(name)

    def amended(
        self,
        products: Names = (),
        non_products: Names = (),
        all_products: bool = False,
        *,
        items: Sequence[str] | None = None,
    ) -> Self:
        """The set with the owner's word on some names. Given `items`, a typo is an error."""
        given = {"`products=`": as_names(products), "`non_products=`": as_names(non_products)}
        known = set(map(name_key, items)) if items and any(given.values()) else None
        for what, names in given.items():
            for name in names:
                if items and known and name_key(name) not in known and not is_listed(name):
                    hint = did_you_mean(name, items) or " Check its spelling."
                    raise InputError(f"{what} {quoted(name)} matches no item.{hint}")
        spared, added = (frozenset(map(name_key, names)) for names in given.values())
        if both := spared & added:
            raise InputError(f"{quoted(min(both))} is in `products=` and in `non_products=`.")
        return type(self)(
            self.spared | spared, self.added - spared | added, self.spares_all or all_products
        )

    def notes(self, names: Iterable[str], what: str) -> tuple[str, ...]:
        """A note that these were kept out of `what`, and how to undo that; or none."""
        if not (names := list(names)):
            return ()
        listed = ", ".join(map(quoted, names[:_NAMES_SHOWN]))
        listed += f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
        note = f"Kept out of {what}, as not products: {listed}."
        if guessed := [name for name in names if name_key(name) not in self.added]:
            one, every = parameters(products=guessed[0]), parameters(all_products=True)
            note += f" To undo that, add {one} or {every}."
        return (note,)


def is_listed(name: str) -> bool:
    """Whether the data takes the name for no product. A single unknown word makes it one."""
    if len(name) > _LONGEST_NAME:
        return False
    key = _key(name)
    return any(word.kind == "alone" for word in _words().get(key, ())) or _is_charge(key)


def _is_charge(key: str) -> bool:
    """Whether the key is made of one language's words, with a charge among them."""
    words = _words()
    states, seen = [(0, _EVERY_LANGUAGE, False)], set()
    while states:
        start, language, has_charge = states.pop()
        for end in range(start + 1, len(key) + 1):
            for word in words.get(key[start:end], ()):
                languages = {language, word.language} - {_EVERY_LANGUAGE}
                is_whole = key[end : end + 1] in ("", " ")
                if word.kind == "alone" or len(languages) > 1 or not (is_whole or word.compounds):
                    continue
                found = has_charge or word.kind == "charges"
                if found and end == len(key):
                    return True
                state = end + is_whole, min(languages, default=_EVERY_LANGUAGE), found
                if state not in seen:
                    seen.add(state)
                    states.append(state)
    return False


def _key(name: str) -> str:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", _AMOUNT.sub(" ", name_key(name))))
    # Turkish capitals do not tell its two letters i apart once their case is folded.
    return " ".join(
        re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain).replace("\u0131", "i"))
    )


@functools.cache
def _words() -> dict[str, list[_Word]]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    words = defaultdict(list)
    for language, lists in tomllib.loads(text).items():
        compounds = lists.pop("compounds", False)
        for kind, entries in lists.items():
            for entry in entries.split(","):
                words[_key(entry)].append(_Word(language, kind, compounds))
    return dict(words)
