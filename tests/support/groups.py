"""A group whose members take turns in this process, each with its own private folder."""

import os
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import veilmine
from tests.support import oracle


class Shops:
    def __init__(self, folder, invite_of, names=("north", "south", "east")):
        self.folder, self.names = folder, names
        number = len(list(folder.glob("*.group")))
        self.file = folder / f"{number}.group"
        veilmine.create_group(names, self.file)
        for name in names:
            with self.at(name):
                veilmine.join_group(self.file, name, invite_of(name))

    def environment(self, name):
        return {**os.environ, "XDG_CONFIG_HOME": str(self.folder / f"{name}-private")}

    @contextmanager
    def at(self, name):
        with mock.patch.dict(os.environ, self.environment(name)):
            yield

    def turn(self, name, sales, **options):
        """The member's result or error, after going as far as it can without the others."""
        with self.at(name):
            try:
                return veilmine.mine(sales, group=self.file, wait=False, **options)
            except veilmine.VeilmineError as error:
                return error

    def mine(self, sales, own_options=None, **options):
        """Every member's result or error. One that is left waiting has a `WaitingError`."""
        ends = dict.fromkeys(self.names)
        # Each round of turns finishes at least one sum.
        for _ in range(30):
            for name, own in zip(self.names, sales, strict=True):
                if ends[name] is None or isinstance(ends[name], veilmine.WaitingError):
                    ends[name] = self.turn(name, own, **options | (own_options or {}).get(name, {}))
        return list(ends.values())


def pooled_itemsets(sales, min_count, max_length=None):
    """The oracle's itemsets of all the baskets, over the products that three shops sell."""
    sellers = Counter(item for shop in sales for item in set().union(*shop))
    baskets = [{item for item in basket if sellers[item] >= 3} for shop in sales for basket in shop]
    return oracle.itemsets(baskets, min_count, max_length)
