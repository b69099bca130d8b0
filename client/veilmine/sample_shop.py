"""The sales of a made-up corner deli, for the demos and the app."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

_PRICES = {
    "Sourdough loaf": 4.20, "Baguette": 2.10, "Croissant": 1.90, "Cinnamon bun": 2.80,
    "Flat white": 3.30, "Orange juice": 2.90, "Sparkling water": 1.40, "Soup of the day": 4.90,
    "Ham sandwich": 5.20, "Crisps": 1.20, "Whole milk": 1.50, "Butter": 2.90, "Eggs": 2.70,
    "Marmalade": 3.60, "Granola": 4.80, "Yoghurt": 1.80, "Bananas": 1.30, "Apples": 2.20,
    "Fresh pasta": 3.40, "Pesto": 3.90, "Parmesan": 5.60, "Basil": 1.60, "Tomatoes": 2.40,
    "Mozzarella": 2.80, "Olive oil": 8.90, "Olives": 3.50, "Red wine": 11.50, "Brie": 4.70,
    "Manchego": 6.90, "Quince paste": 4.40, "Crackers": 2.60, "Grapes": 2.90,
    "Smoked salmon": 6.40, "Bagels": 2.50, "Cream cheese": 2.20, "Lemons": 0.90,
    "Dark chocolate": 2.90, "Flowers": 7.50, "Newspaper": 2.00, "Tote bag": 3.00,
}  # fmt: skip

# How often each errand happens, and the chance that it includes each product.
_ERRANDS = (
    (24, {"Flat white": 0.85, "Croissant": 0.4, "Cinnamon bun": 0.25, "Newspaper": 0.15}),
    (17, {"Ham sandwich": 0.55, "Soup of the day": 0.4, "Crisps": 0.35, "Sparkling water": 0.4}),
    (24, {"Whole milk": 0.65, "Sourdough loaf": 0.5, "Eggs": 0.4, "Butter": 0.3, "Bananas": 0.3}),
    (8, {"Granola": 0.5, "Yoghurt": 0.7, "Orange juice": 0.4, "Apples": 0.3, "Marmalade": 0.2}),
    (10, {"Fresh pasta": 0.9, "Pesto": 0.55, "Parmesan": 0.45, "Red wine": 0.3}),
    (6, {"Tomatoes": 0.85, "Mozzarella": 0.7, "Basil": 0.55, "Baguette": 0.3, "Olive oil": 0.15}),
    (7, {"Manchego": 0.9, "Quince paste": 0.55, "Crackers": 0.5, "Red wine": 0.5, "Brie": 0.35}),
    (4, {"Bagels": 0.85, "Smoked salmon": 0.7, "Cream cheese": 0.65, "Lemons": 0.3}),
)
_RECEIPTS = 6000
_RECEIPTS_PER_DAY = 70

_SHOPS = ("High Street", "Market Square", "Station")
# Baskets with both products are so much likelier in each shop.
_HABITS = {
    ("Fresh pasta", "Pesto"): (1.4, 0.25, 1),
    ("Manchego", "Quince paste"): (0.7, 3, 0.7),
    ("Ham sandwich", "Sparkling water"): (0.7, 0.7, 3),
}


def write_sample_shop(path: Path, *, with_shops: bool = False) -> None:
    """Write the deli's order lines, which are the same every time.

    Each customer comes on an errand, and adds a few things at random. `with_shops` adds a
    column that shares the same receipts out among three branches.
    """
    chance = random.Random(2026)
    weights = [weight for weight, _ in _ERRANDS]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        titles = ("Date", "Receipt No", "Product", "Quantity", "Unit price")
        writer.writerow((*titles, "Shop") if with_shops else titles)
        for receipt in range(_RECEIPTS):
            ((_, errand),) = chance.choices(_ERRANDS, weights)
            basket = [product for product, odds in errand.items() if chance.random() < odds]
            while not basket or chance.random() < 0.3:
                basket.append(chance.choice(list(_PRICES)))
            day = date(2026, 3, 2) + timedelta(days=receipt // _RECEIPTS_PER_DAY)
            for product in dict.fromkeys(basket):
                (quantity,) = chance.choices((1, 2, 3, -1), (850, 120, 27, 3))
                line = (day, 40001 + receipt, product, quantity, f"{_PRICES[product]:.2f}")
                writer.writerow((*line, _shop_of(basket, receipt)) if with_shops else line)


def _shop_of(basket: list[str], receipt: int) -> str:
    habits = (odds for products, odds in _HABITS.items() if set(products) <= set(basket))
    return random.Random(receipt).choices(_SHOPS, next(habits, None))[0]
