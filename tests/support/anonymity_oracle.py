"""The definitions, in exact fractions and with no thought for speed. A table is a dict of lists."""

import itertools
import math
import random
from collections import Counter, defaultdict
from fractions import Fraction

QUASI = ["age", "town", "zip", "job"]
JOBS = [
    (f"job {number}", f"trade {number % 4}", f"sector {number % 2}", "*") for number in range(9)
]


def people(seed, rows):
    chance = random.Random(seed)
    ages = [chance.randint(18, 70) for _ in range(rows)]
    return {
        "id": [f"person {number}" for number in range(rows)],
        "age": [age if chance.random() > 0.05 else None for age in ages],
        "town": chance.choices(["Ayr", "Bath", "Rye", "Deal", "Ely"], [9, 6, 4, 2, 1], k=rows),
        "zip": ["0" + "".join(chance.choices("123", k=4)) for _ in ages],
        "job": [chance.choice(JOBS)[0] for _ in ages],
        "illness": [chance.choice("abcde"[: age // 20 + 2]) for age in ages],
        "pay": [age + chance.randint(0, 60) for age in ages],
    }


def rows_of(table, titles=None):
    return list(zip(*(table[title] for title in titles or table), strict=True))


def classes(table, quasi, title):
    found = defaultdict(list)
    for cells, value in zip(rows_of(table, quasi), table[title], strict=True):
        found[cells].append(value)
    return list(found.values())


def distance(some, everybody):
    surplus = [
        Fraction(some.count(value), len(some)) - Fraction(everybody.count(value), len(everybody))
        for value in sorted(set(everybody))
    ]
    if isinstance(everybody[0], str):
        return sum(map(abs, surplus)) / 2
    return sum(map(abs, itertools.accumulate(surplus))) / max(1, len(surplus) - 1)


def entropy_l(some):
    return math.prod((len(some) / n) ** (n / len(some)) for n in Counter(some).values())


def dominance(some, least):
    counts = sorted(Counter(some).values(), reverse=True)
    return Fraction(counts[0], sum(counts[least - 1 :])) if len(counts) >= least else math.inf


def link_chance(some, everybody, shared, other_rows=None):
    rows, exactly = len(everybody), [1.0]
    for value in set(some):
        shows = 1 - (1 - len(some) / rows * everybody.count(value) / rows) ** (other_rows or rows)
        pairs = zip([*exactly, 0], [0, *exactly], strict=True)
        exactly = [same * (1 - shows) + fewer * shows for same, fewer in pairs]
    return sum(exactly[shared:])


def meets(some, everybody, k=1, l=1, diversity="distinct", c=3, t=1, dlink=None):  # noqa: E741
    return (
        len(some) >= k
        and len(set(some)) >= l
        and (diversity != "entropy" or entropy_l(some) >= l - 1e-9)
        and (diversity != "recursive" or dominance(some, l) < c)
        and distance(some, everybody) <= Fraction(str(t))
        and (dlink is None or link_chance(some, everybody, dlink) >= 0.9)
    )


def is_nearly_revealed(some, everybody):
    """Of categories, none of them missing."""
    for value in set(some):
        share = Fraction(everybody.count(value), len(everybody))
        limit = min(max(share + Fraction(2, 10), Fraction(8, 10)), Fraction(9, 10))
        if some.count(value) >= len(some) * (limit if share < Fraction(9, 10) else (1 + share) / 2):
            return True
    return False


def covered(cell, title, values, named=()):
    """Those of a column's values that a cell stands for. `named` are all the column's cells."""
    if cell in ("*", "(missing)"):
        return set(values) if cell == "*" else {None}
    if title == "age":
        ends = [int(end) for end in cell.strip("[]").split(", ")]
        return {age for age in values if age is not None and ends[0] <= age <= ends[-1]}
    if title == "zip":
        return {code for code in values if code.startswith(cell.rstrip("*"))}
    if title == "job":
        return {path[0] for path in JOBS if cell in path} & set(values)
    members = set(cell.strip("{}").split(", "))
    rare = {town for town in values if not any(town in other for other in named)}
    return set(values) & (members | rare if "(rare)" in members else members)


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for at in range(len(rest)):
            yield [*rest[:at], [items[0], *rest[at]], *rest[at + 1 :]]
