"""The slowest, plainest miner there is. It shares no code with the product."""

import csv
import random
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations

from hypothesis import strategies as st

PAPER_BASKETS = [
    ["Bread", "Milk", "Sugar", "Rice"],
    ["Milk", "Sugar", "Rice", "Salt"],
    ["Bread", "Rice", "Salt"],
    ["Bread", "Milk", "Sugar"],
    ["Milk", "Rice"],
]

# Names that some format would take for syntax, a number or a formula.
AWKWARD = [
    "=cmd|x",
    "'=quoted",
    "a;=1, b;'-2",
    "c;@d",
    "Salt, coarse",
    '12" pizza',
    "#1",
    "a => b",
    "007",
    "Crème",
    "item: x",
    "<script>alert(1)</script>",
    "<r><t>markup</t></r>",
    "&amp; ]]> \\",
    "_x0041_",
    "1E3",
    "1234567890123456789",
    "NA",
    "TRUE",
    "-5",
    "@SUM(A1)",
    "{=1+1}",
    "a;=b",
    "http://example.invalid",
    "\u05e9\u05dc\u05d5\u05dd \U0001f9c0",
]

# Repeats carry the baskets past one 64-bit word, and make ties at the thresholds likely.
random_baskets = st.lists(
    st.tuples(st.sets(st.sampled_from("abcdefg"), min_size=1), st.sampled_from([1, 1, 2, 3, 33])),
    min_size=1,
    max_size=12,
).map(lambda pairs: [sorted(basket) for basket, repeats in pairs for _ in range(repeats)])
confidences = st.fractions(0, 1, max_denominator=6)


def subsets(items, longest=None):
    sizes = range(1, (longest or len(items)) + 1)
    return [frozenset(chosen) for size in sizes for chosen in combinations(set(items), size)]


def itemsets(baskets, min_count, max_length=None):
    counts = Counter(subset for basket in baskets for subset in subsets(basket, max_length))
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def rules(frequent, min_confidence):
    return {
        (left, whole - left)
        for whole, count in frequent.items()
        for left in subsets(whole)
        if left != whole and Fraction(count, frequent[left]) >= min_confidence
    }


def itemsets_of(table):
    return {frozenset(itemset.items): itemset.count for itemset in table}


def rules_of(table):
    return {(frozenset(rule.antecedents), frozenset(rule.consequents)) for rule in table}


def read_shared(path):
    baskets = defaultdict(set)
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            baskets[row["basket"]].add(row["item"])
    return list(baskets.values())


def bag_of(baskets):
    return Counter(map(frozenset, baskets))


def shop(seed, baskets, items=12):
    """Independent items, from one in half of the baskets down to one in a tenth."""
    chance = random.Random(seed)
    shares = {f"i{item}": 0.5 - 0.4 * item / items for item in range(items)}
    return [
        [item for item, share in shares.items() if chance.random() < share] or ["bag"]
        for _ in range(baskets)
    ]


def shuffles(baskets, count):
    """Swap randomisations, by the Curveball algorithm: two baskets redeal what only one holds."""
    chance, rows = random.Random(0), list(map(set, baskets))
    for number in range(count):
        for _ in range(len(rows) * (1 if number else 5)):
            one, other = chance.sample(rows, 2)
            pool = sorted(one ^ other)
            chance.shuffle(pool)
            cut, common = len(one - other), one & other
            for row, dealt in ((one, pool[:cut]), (other, pool[cut:])):
                row.intersection_update(common)
                row.update(dealt)
        yield list(map(frozenset, rows))


def private_folder(parent, number):
    """With a fixed key, so that a failure repeats."""
    folder = parent / f"private{number}"
    folder.mkdir(exist_ok=True)
    (folder / "owner-key.json").write_text(f'{{"version": 1, "key": "{number:064x}"}}')
    return folder
