"""The options that keep only some of the rules, for `mine`, `jobs fetch` and `compare`."""

import argparse

import veilmine
from veilmine.cli import options as shared

_NAME_FLAGS = {
    "item": "on either side",
    "left": "on the left",
    "right": "on the right",
    "without": "on neither side",
}
_OTHERS = ("min_lift", "min_length", "non_redundant", "significant", "alpha", "correction")


def add_options(
    parser: argparse.ArgumentParser, *, with_max_length: bool = False, with_tests: bool = True
) -> None:
    """Add the filters. `mine` has a `--max-length` of its own, which also bounds the mining.

    Beside `compare`'s own test, those of significance would be taken for its settings.
    """
    group = parser.add_argument_group("fewer rules (repeat a NAME option for any of several)")
    for flag, where in _NAME_FLAGS.items():
        group.add_argument(
            f"--{flag}", action="append", default=[], metavar="NAME", help=f"this item is {where}"
        )
    group.add_argument("--min-lift", metavar="X", help="at least X times the usual")
    group.add_argument(
        "--min-length", type=shared.whole_number, metavar="N", help="fewest items in one rule"
    )
    parser.set_defaults(longest_kept=None)
    if with_max_length:
        group.add_argument(
            "--max-length", dest="longest_kept", type=shared.whole_number, metavar="N", help="most"
        )
    group.add_argument("--non-redundant", action="store_true", help="no shorter rule is as sure")
    group.add_argument(
        "--across-families", action="store_true", help="its sides are not variants of one product"
    )
    # A job that is fetched has read its sales already.
    if not with_max_length:
        group.add_argument("--family-column", metavar="C", help="tells that, in place of the names")
    if not with_tests:
        return
    group.add_argument("--significant", action="store_true", help="chance cannot explain it")
    group.add_argument("--alpha", metavar="SHARE", help="the level of that test; default: 5%%")
    group.add_argument(
        "--correction",
        metavar="NAME",
        help="for many tests: search (the default), bonferroni, holm, fdr or none",
    )


def rule_filter(options: argparse.Namespace) -> "veilmine.RuleFilter":
    """The filter that those options describe."""
    given = vars(options)
    conditions = {name: given[name] for name in (*_NAME_FLAGS, *_OTHERS) if name in given}
    across = options.across_families or bool(given.get("family_column"))
    return veilmine.RuleFilter(
        max_length=options.longest_kept, across_families=across, **conditions
    )
