"""`veilmine suggest`: a list of secrets from mined rules, printed or saved."""

import argparse
from pathlib import Path

import veilmine
from veilmine.cli.messages import note
from veilmine.phrasing import counted, percent
from veilmine_common.command_line import inert

SUMMARY = "pick sensitive items from mined rules, as an editable list"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rules", type=Path, metavar="RULES", help="a file from `veilmine mine -o`")
    parser.add_argument("--min-confidence", default="75%", metavar="SHARE", help="default: 75%%")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="SECRETS", help="without it, the list is printed"
    )


def run(options: argparse.Namespace) -> None:
    from veilmine.cli import display
    from veilmine.io.names import join_names

    suggestion = veilmine.suggest(options.rules, min_confidence=options.min_confidence)
    summary = f"{counted(len(suggestion.items), 'sensitive item')}: {join_names(suggestion.items)}"
    if options.output:
        suggestion.save(options.output)
    else:
        print(*map(inert, suggestion.to_text().splitlines()), sep="\n")

    if suggestion.items and not suggestion.weaker_rules and not suggestion.provenance:
        note(
            f"No rule of one item falls short of {percent(suggestion.min_confidence)}. If the file "
            "was mined at a higher confidence, mine it again, or some secrets will be missing."
        )
    if not suggestion.items:
        note(f"{_advice(suggestion)} Or hide the strongest pairings: veilmine hide FILE --top 10")
    elif options.output:
        print(inert(summary), end="\n\n")
        display.print_rules(rule for rules in suggestion.rules_by_item.values() for rule in rules)
        note(f"Wrote {options.output}. Edit it, then give it to `veilmine hide --from`.")
    else:
        note(summary)


def _advice(suggestion: "veilmine.Suggestion") -> str:
    """Why nothing was suggested, and what to try."""
    if not suggestion.weaker_rules:
        return (
            "Nothing to suggest: no rule has just one item on its left. Mine at lower thresholds."
        )
    best = suggestion.weaker_rules[0]
    return (
        "Nothing to suggest: no rule with one item on its left reaches "
        f"{percent(suggestion.min_confidence)}. "
        f"Try --min-confidence {100 * best.count // best.antecedent_count}% or lower."
    )
