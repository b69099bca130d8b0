"""A sales file many times over, for the Spark scripts. Its answer follows from one copy's."""

import math
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np

from veilmine.protocol.channel import connect
from veilmine.protocol.sealed_job import SealedJob
from veilmine_common.miners import native
from veilmine_common.miners.database import Database
from veilmine_common.patterns import ITEM, Task
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol import codecs
from veilmine_common.ragged import Ragged


def add_sales_options(parser):
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--times", type=int, default=10, help="copies of FILE; default: 10")
    parser.add_argument("--min-support", type=Fraction, default="0.001", help="default: 0.001")


class RepeatedSales:
    """Baskets that are repeated `times` over, with the itemsets that must be found in them."""

    def __init__(self, path, times, min_support):
        lines = filter(str.strip, path.read_text().splitlines())
        self.rows = [sorted(set(map(int, line.split()))) for line in lines]
        self.times, self.baskets = times, len(self.rows) * times
        self.min_count = math.ceil(min_support * self.baskets)

        once = Ragged.from_lengths(list(map(len, self.rows)), np.concatenate(self.rows))
        columns = once.transposed(int(once.values.max()) + 1)
        shifts = np.arange(times, dtype=np.int32)[:, None] * len(once)
        copies = [(shifts + columns[symbol]).ravel() for symbol in range(len(columns))]
        self._columns = Ragged.from_lengths(columns.lengths() * times, np.concatenate(copies))

        count = math.ceil(self.min_count / times)
        database = Database.of_baskets(once, len(columns), count)
        tree = native.find_itemsets(database, Task(count), ignore_progress)
        tree[1:, ITEM] = database.labels[tree[1:, ITEM]]
        self._expected = {items: n * times for items, n in self.itemsets_of(tree).items()}

    def __str__(self):
        purchases = len(self._columns.values)
        return (
            f"{self.baskets:,} baskets and {purchases:,} purchases ({purchases * 4 / 1e6:,.0f} MB "
            f"at 4 bytes each) hold {len(self._expected):,} itemsets at {self.min_count:,}."
        )

    def mine(self, invite, algorithm="auto", on_progress=ignore_progress):
        """The tree of itemsets that the provider's Spark engine returns."""
        task = Task(self.min_count, engine="spark", algorithm=algorithm)
        request = codecs.encode_request(task, self._columns, self.baskets)
        with connect(invite, on_progress) as connection:
            return codecs.decode_reply(SealedJob(connection).run_round(request)).itemsets

    @staticmethod
    def itemsets_of(tree):
        itemsets = [frozenset()]
        for parent, item, _ in tree[1:].tolist():
            itemsets.append(itemsets[parent] | {item})
        counts = dict(zip(itemsets[1:], tree[1:, -1].tolist(), strict=True))
        if len(counts) < len(tree) - 1:
            sys.exit("An itemset came twice.")
        return counts

    def check(self, itemsets):
        if itemsets != self._expected:
            sys.exit("The answer differs from the native engine's.")
