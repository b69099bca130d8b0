"""The demo: a made-up corner deli's sales, taken through the whole job.

Every figure that it prints comes from the run that it describes.
"""

import csv
import os
import random
import tempfile
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import veilmine
from veilmine.cli import display, hiding_summary
from veilmine.cli.progress import showing_progress
from veilmine.phrasing import counted, data_size
from veilmine_common.ragged import Ragged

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

_SUPPORT, _CONFIDENCE = "1%", "50%"
_SAMPLES = _SECRETS = 3


def write_sample_shop(path: Path) -> None:
    """Write the deli's order lines, which are the same every time.

    Each customer comes on an errand, and adds a few things at random.
    """
    chance = random.Random(2026)
    weights = [weight for weight, _ in _ERRANDS]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("Date", "Receipt No", "Product", "Quantity", "Unit price"))
        for receipt in range(_RECEIPTS):
            ((_, errand),) = chance.choices(_ERRANDS, weights)
            basket = [product for product, odds in errand.items() if chance.random() < odds]
            while not basket or chance.random() < 0.3:
                basket.append(chance.choice(list(_PRICES)))
            day = date(2026, 3, 2) + timedelta(days=receipt // _RECEIPTS_PER_DAY)
            for product in dict.fromkeys(basket):
                (quantity,) = chance.choices((1, 2, 3, -1), (850, 120, 27, 3))
                writer.writerow(
                    (day, 40001 + receipt, product, quantity, f"{_PRICES[product]:.2f}")
                )


def walk_through(folder: Path) -> None:
    """Mine and hide the deli's sales in this folder, and describe each step."""
    write_sample_shop(folder / "orders.csv")
    baskets = veilmine.read_baskets(folder / "orders.csv")
    heading("1. The owner reads a corner deli's sales")
    print(f"orders.csv holds {len(baskets):,} baskets of {len(baskets.items)} products, such as:")
    for basket in [basket for basket in baskets if len(basket) > 2][:_SAMPLES]:
        print(f"    {', '.join(basket)}")

    result = _mine(baskets, "symbols")
    result.save(folder / "rules.csv")
    print(
        f"A support of {_SUPPORT} is {result.min_count} baskets; the confidence is {_CONFIDENCE}."
    )
    if result.disclosure.baskets_of_symbol:
        _show_exchange(result, result.disclosure.baskets_of_symbol)
    heading("6. The owner opens the result, checks it and maps the symbols back")
    print(f"The most confident of the {len(result.rules)} rules:\n")
    display.print_rules(result.rules[:6])

    _compare_with_blind(baskets, result)
    _hide_the_strongest(baskets, folder)


def _mine(baskets: veilmine.Baskets, privacy: str) -> veilmine.MiningResult:
    with showing_progress() as on_progress:
        return veilmine.mine(
            baskets,
            min_support=_SUPPORT,
            min_confidence=_CONFIDENCE,
            privacy=privacy,
            progress=on_progress,
        )


def _show_exchange(result: veilmine.MiningResult, bitmaps: Ragged) -> None:
    sent = result.disclosure
    heading("2. Products become random symbols, and the baskets are shuffled")
    print(f"{len(bitmaps)} products are frequent. Names, receipts, dates and prices stay here.")

    heading("3. Each symbol becomes a bitmap, with one bit per basket")
    for symbol in bitmaps.lengths().argsort()[::-1][:_SAMPLES]:
        holders = set(bitmaps[symbol].tolist())
        print(f"    s{symbol:<3} {''.join('01'[basket in holders] for basket in range(60))}...")

    heading("4. The request is hashed, sealed and sent")
    print(f"SHA-256 {sent.request_digest}")
    print("HPKE (ML-KEM-768 + X25519) wraps the job key, and AES-256-GCM seals each batch.")
    print(f"Process {os.getpid()} sent {sent.bytes_sent:,} bytes over TLS 1.3 to {sent.address}.")

    heading(f"5. The provider, process {sent.process_id}, opens the request and mines it")
    rows = bitmaps.transposed(int(bitmaps.values.max()) + 1)
    print(f"What the provider saw: the thresholds, and {len(rows):,} baskets like these:")
    for basket in (rows.lengths() > 2).nonzero()[0][:_SAMPLES]:
        print(f"    {', '.join(f's{symbol}' for symbol in rows[basket])}")
    found = f"{counted(len(result.itemsets), 'itemset')} and {counted(len(result.rules), 'rule')}"
    print(f"It sealed {found} into {sent.bytes_received:,} bytes.")


def _compare_with_blind(baskets: veilmine.Baskets, with_symbols: veilmine.MiningResult) -> None:
    heading("Steps 2 to 6 again, blind: the default for a remote provider")
    blind = _mine(baskets, "blind")
    with showing_progress() as on_progress:
        audit = veilmine.audit(baskets, min_support=_SUPPORT, progress=on_progress)
    print("The provider multiplied encrypted bits. Beside ciphertext, it saw these padded sizes:")
    for level in blind.disclosure.rounds:
        print(f"    {level.shape}")
    print()
    results = (with_symbols, blind)
    sent = [result.disclosure for result in results]
    display.print_table(
        ("", "--privacy symbols", "--privacy blind"),
        (),
        [
            ("Baskets seen", f"{len(baskets):,}, as symbols", "none"),
            ("Thresholds, counts and rules seen", "all, as symbols", "none"),
            (
                "Products it could name, from similar sales",
                f"{audit.from_background.items} of {audit.items}",
                "nothing to match",
            ),
            ("Traffic", *(data_size(each.bytes_sent + each.bytes_received) for each in sent)),
            ("Rules found", *(str(len(result.rules)) for result in results)),
        ],
    )
    verdict = "identical" if list(blind.rules) == list(with_symbols.rules) else "different"
    print(f"\n{blind.checked} The two results are {verdict}.")
    print("Both providers ran on this machine, so nothing left it.")


def _hide_the_strongest(baskets: veilmine.Baskets, folder: Path) -> None:
    heading("7. The owner hides the strongest pairings before sharing the sales")
    # With a key of its own, so that the owner's later runs need not repeat these edits.
    with showing_progress() as on_progress, tempfile.TemporaryDirectory() as private_folder:
        report = veilmine.hide(
            baskets,
            top=_SECRETS,
            output=folder / "shared.csv",
            private_folder=private_folder,
            progress=on_progress,
        )
    hiding_summary.print_report(report)

    print()
    links = [set(outcome.sighting.products) for outcome in report.outcomes if outcome.sighting]
    attempts: dict[str, dict[str, Any]] = {
        "with no flag": {},
        "at 2 baskets and 1%": {"min_count": 2, "min_confidence": "1%"},
    }
    for how, thresholds in attempts.items():
        with showing_progress() as on_progress:
            result = veilmine.mine(folder / "shared.csv", progress=on_progress, **thresholds)
        findings = result.findings(len(result.rules) + 1)
        telling = [
            each
            for each in findings
            if each.evidence == "strong" and any(_crosses(each.rule, link) for link in links)
        ]
        print(
            f"A partner who mines shared.csv {how} gets {counted(len(result.rules), 'rule')}. "
            f"{len(telling) or 'None'} of them has strong evidence for a secret."
        )


def _crosses(rule: veilmine.Rule, link: set[str]) -> bool:
    """Whether a rule has one of the link's products on each side."""
    return not (link.isdisjoint(rule.antecedents) or link.isdisjoint(rule.consequents))


def heading(title: str) -> None:
    print(f"\n{title}\n{'-' * len(title)}", flush=True)
