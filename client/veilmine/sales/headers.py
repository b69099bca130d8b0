"""What a column's title says of its role. The words are data, in column_titles.toml."""

import functools
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from veilmine.io.names import column_key
from veilmine.io.text import Row

# Roles, of which an earlier one wins. Two columns with the same role are ambiguous.
Tiers = Sequence[str]

BASKET: Tiers = ("order_id", "order_number", "order")
ITEM: Tiers = ("item_name", "item", "item_description", "item_code")
QUANTITY: Tiers = ("quantity",)
PRICE: Tiers = ("unit_price", "price")
VOID: Tiers = ("void",)
STATUS: Tiers = ("status",)
CUSTOMER: Tiers = ("customer_id", "customer")
DATE: Tiers = ("date",)
SCOPE: Tiers = ("date", "shop")
# No product is called this, so a row with one of them is a header. "Basket" can be a product.
NEVER_A_PRODUCT: Tiers = (*BASKET[:2], *ITEM, *QUANTITY, *CUSTOMER)

_DATA = tomllib.loads(Path(__file__).with_name("column_titles.toml").read_text(encoding="utf-8"))
_NUMBERED = re.compile(r"(\D+)(\d*)")
_PLURAL = re.compile(r"\((s|e|en|es)\)$")
_UNIT = re.compile(r"(?<=.)[(\[\uff08].*|, .*")
_LONGEST_TITLE = 60


def matching(header: Row, tiers: Tiers) -> list[int]:
    """The columns of the first role that any column has."""
    return next(filter(None, (having(header, [tier]) for tier in tiers)), [])


def having(header: Row, tiers: Tiers) -> list[int]:
    """The columns of all these roles, the preferred first."""
    known = [(at, roles) for at, roles in enumerate(map(roles_of, header)) if roles]
    return list(dict.fromkeys(at for tier in tiers for at, roles in known if tier in roles))


def is_about_basket(title: str) -> bool:
    """Whether it heads something like an id, a date or a customer, and so no item."""
    return not roles_of(title).isdisjoint((*BASKET, *SCOPE, *CUSTOMER, "time", "index"))


def numbered_item_columns(row: Row) -> list[int]:
    """The columns of `Item 1, Item 2`, or of `Item, Item 2`."""
    matches = enumerate(_NUMBERED.fullmatch(_key(cell)) for cell in row)
    numbers = {at: match[2] for at, match in matches if match and "item" in kinds_of(match[1])}
    return list(numbers) if len(numbers) > 1 and any(numbers.values()) else []


@functools.lru_cache(maxsize=2**16)
def roles_of(title: str) -> frozenset[str]:
    """The roles that a column with this title may have, such as `order_number`."""
    if len(title) > _LONGEST_TITLE:
        return frozenset()
    key, roles = _key(_UNIT.sub("", _PLURAL.sub(r"\1", title.strip().lower()))), _roles()
    return frozenset(role for kinds in _parses(key) for role in roles.get(tuple(sorted(kinds)), ()))


def kinds_of(word: str) -> set[str]:
    """The kinds that one whole word has, such as `refund` for "Rückgabe"."""
    return _words().get(_key(word), set())


def has_known_title(row: Row) -> bool:
    """Whether the row has a title that no product would be called."""
    return bool(having(row, NEVER_A_PRODUCT))


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",")]


YES = frozenset(_entries(_DATA["marks"]["yes"]))
NO = frozenset(["", *_entries(_DATA["marks"]["no"])])

MARKS = YES | NO


def _parses(key: str, before: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Each way to cut a title into known words. Many languages put no spaces between them."""
    words = _words()
    for end in range(1, len(key) + 1 if len(before) < 4 else 0):
        rest = key[end:]
        for kind in words.get(key[:end], ()):
            if kind not in ("of", "unit"):
                yield from _parses(rest, (*before, kind)) if rest else [(*before, kind)]
            elif before and (kind == "of") == bool(rest):
                yield from _parses(rest, before) if rest else [before]


@functools.lru_cache(maxsize=2**16)
def _key(text: str) -> str:
    return re.sub(r"\W", "", column_key(text.replace("\u00b0", "o")))


@functools.cache
def _words() -> dict[str, set[str]]:
    words = defaultdict(set)
    for language in _DATA["words"].values():
        for kind, text in language.items():
            for word in _entries(text):
                words[_key(word)].add(kind)
    return dict(words)


@functools.cache
def _roles() -> dict[tuple[str, ...], list[str]]:
    roles = defaultdict(list)
    for role, text in _DATA["roles"].items():
        for kinds in _entries(text):
            roles[tuple(sorted(kinds.split()))].append(role)
    return dict(roles)
