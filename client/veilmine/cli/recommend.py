"""`veilmine recommend`: what to offer with a cart, as a table or as JSON Lines."""

import argparse
import json
from pathlib import Path

import veilmine
from veilmine.cli import options as shared
from veilmine.cli.messages import note

SUMMARY = "say what to offer with a cart, from mined rules"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rules", type=Path, metavar="RULES", help="a file from `veilmine mine -o`")
    parser.add_argument("cart", nargs="+", metavar="ITEM", help="each item in the cart")
    parser.add_argument(
        "--top", type=shared.whole_number, default=5, metavar="N", help="items to offer; default: 5"
    )
    parser.add_argument("--json", action="store_true", help="print them as JSON Lines")
    shared.add_products(parser)


def run(options: argparse.Namespace) -> None:
    from veilmine.cli import display

    names = ("top", "products", "non_products", "all_products")
    given = {name: getattr(options, name) for name in names}
    offers = veilmine.recommend(options.rules, options.cart, **given)
    for line in offers.notes:
        note(line)
    if not offers:
        note("Nothing to recommend: no rule leads from this cart. Mine at lower thresholds.")
    elif options.json:
        print(*(json.dumps(_as_dict(offer)) for offer in offers), sep="\n")
    else:
        display.print_table(
            ("Offer", "Because of"),
            display.RULE_FIGURES,
            (
                (offer.item, " + ".join(offer.rule.antecedents), *display.figures_of(offer.rule))
                for offer in offers
            ),
        )


def _as_dict(offer: "veilmine.Recommendation") -> dict[str, object]:
    fields = ("antecedents", "consequents", "count", "antecedent_count", "confidence", "lift")
    return {"item": offer.item} | {field: getattr(offer.rule, field) for field in fields}
