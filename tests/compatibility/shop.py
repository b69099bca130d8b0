"""A small shop's sales, the same on every run."""

import csv
import random
from collections import Counter, defaultdict

PRICES = {"Tea": 4, "Milk": 1, "Crème": 3, "Salt, coarse": 2, "+Size": 1, "Jam": 5, "Rice": 2}
# These two are never sold together, so hiding them takes no edit.
NEVER_TOGETHER = "Kite, Oar"


def baskets(count):
    """The first `count` baskets. Most that have Tea also have Milk."""
    draw, made = random.Random(1).random, [{"Kite"}, {"Oar"}]
    while len(made) < count:
        basket = {item for item in PRICES if draw() < 0.25}
        if "Tea" in basket and draw() < 0.85:
            basket.add("Milk")
        if basket:
            made.append(basket)
    return [sorted(basket) for basket in made]


def store_of(number):
    return ("North", "South")[number % 2]


def write_orders(path, sold):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Order", "Item", "Unit price", "Store"])
        for number, basket in enumerate(sold):
            for item in basket:
                writer.writerow([1001 + number, item, PRICES.get(item, 9), store_of(number)])
    return path


def read_shared(path):
    """Each basket of a shared file, in order, as its items and its store if that was kept."""
    items, stores = defaultdict(list), {}
    with path.open(encoding="utf-8", newline="") as file:
        for line in csv.DictReader(file):
            items[line["basket"]].append(line["item"].removeprefix("'"))
            stores[line["basket"]] = line.get("Store")
    return [(frozenset(items[basket]), stores[basket]) for basket in items]


def as_shared(sold, keeps_store):
    """What `read_shared` would give for these baskets if none were edited, in their own order."""
    return [
        (frozenset(basket), store_of(number) if keeps_store else None)
        for number, basket in enumerate(sold)
    ]


def purchases(shared):
    return Counter(item for items, _ in shared for item in items)
