"""Baskets in memory, and their assembly from names as they were written."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from veilmine.phrasing import counted
from veilmine.reading.names import did_you_mean, name_key, quoted, tidy
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.ragged import Ints, Ragged


@dataclass(frozen=True, eq=False, repr=False)
class Baskets:
    """Iterating gives each basket's names."""

    # In alphabetical order; `contents` holds positions in this tuple.
    items: tuple[str, ...]
    contents: Ragged
    # How the file was read, and what was left out.
    notes: tuple[str, ...] = ()
    path: PathLike | None = None

    def __len__(self) -> int:
        return len(self.contents)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        for basket in range(len(self)):
            yield tuple(self.items[item] for item in self.contents[basket])

    def item_counts(self) -> Ints:
        """For each item, the number of baskets that hold it."""
        return np.bincount(self.contents.values, minlength=len(self.items))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'basket')} of {counted(len(self.items), 'item')}>"


class Collector:
    """Gathers purchases cheaply. Each distinct spelling is looked at once, at the end."""

    def __init__(self) -> None:
        self._code_of_spelling: defaultdict[str, int] = defaultdict(itertools.count().__next__)
        self._codes = array("i")
        self._baskets = array("i")
        self._lengths = array("i")

    def add(self, basket: int, spellings: Sequence[str]) -> None:
        self._codes.extend(map(self._code_of_spelling.__getitem__, spellings))
        self._baskets.append(basket)
        self._lengths.append(len(spellings))

    def finish(
        self, clean: Callable[[str], str] = tidy, ignore: Sequence[str] = ()
    ) -> tuple[tuple[str, ...], Ragged]:
        """The items, and the baskets with the empty ones. `clean` gives "" for no item."""
        codes = np.asarray(self._codes)
        names = [clean(spelling) for spelling in self._code_of_spelling]
        keys = [name_key(name) for name in names]
        name_of_key = _commonest_spellings(keys, names, np.bincount(codes))
        name_of_key.pop("", None)
        for name in ignore:
            if name_key(name) not in name_of_key:
                hint = did_you_mean(name, list(name_of_key.values())) or " Check its spelling."
                raise InputError(f"--ignore {quoted(name)} matches no item.{hint}")
        for name in ignore:
            name_of_key.pop(name_key(name), None)

        item_of_key = {key: item for item, key in enumerate(sorted(name_of_key))}
        items = np.array([item_of_key.get(key, -1) for key in keys], dtype=np.int32)[codes]
        baskets = np.repeat(np.asarray(self._baskets), np.asarray(self._lengths))
        basket_count = max(self._baskets, default=-1) + 1
        contents = Ragged.from_pairs(baskets[items >= 0], items[items >= 0], basket_count)
        return tuple(name_of_key[key] for key in item_of_key), contents


def baskets_from_lists(lists: Iterable[Iterable[str | int]]) -> Baskets:
    """An empty list counts as a basket."""
    collector = Collector()
    for number, basket in enumerate(lists):
        if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
            raise InputError(f"Basket {number + 1} is {basket!r}. Give each as a list of names.")
        # None and NaN, which is unequal to itself, are padding.
        names = [name for name in basket if name is not None and name == name]
        if any(isinstance(name, bool | np.bool_) for name in names):
            raise InputError(f"Basket {number + 1} is one-hot. Give each as a list of names.")
        collector.add(number, list(map(str, names)))
    items, contents = collector.finish()
    if not len(contents):
        raise InputError("There are no baskets. Give at least one list of names.")
    return Baskets(items, contents)


def _commonest_spellings(keys: list[str], names: list[str], uses: Ints) -> dict[str, str]:
    total: defaultdict[tuple[str, str], int] = defaultdict(int)
    for key, name, count in zip(keys, names, uses.tolist(), strict=True):
        total[key, name] += count
    # Ties go by the spelling, so that the order of the rows never matters.
    return dict(sorted(total, key=lambda spelling: (-total[spelling], spelling), reverse=True))
