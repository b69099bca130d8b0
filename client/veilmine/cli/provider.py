"""The options and the notes of every command that mines through a provider."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import veilmine
from veilmine.cli.messages import note
from veilmine.phrasing import data_size

if TYPE_CHECKING:
    from veilmine.rules.result import Disclosure

_SEEN = {
    "symbols": "baskets of symbols",
    "blind": "ciphertexts and padded sizes",
    "group": "masked sums of padded sizes",
}


def add_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("provider (by default a second process on this machine)")
    group.add_argument("--provider", type=Path, metavar="INVITE", help="a remote one's invite")
    group.add_argument(
        "--privacy",
        choices=("blind", "symbols"),
        help="what the provider sees: padded sizes (the default if remote), or baskets of symbols",
    )
    group.add_argument(
        "--budget", default="2GB", metavar="SIZE", help="most traffic for `blind`; default: 2GB"
    )
    add_verify(group, default="auto")
    group.add_argument("--engine", default="native", help="native (the default), mlxtend or spark")
    group.add_argument(
        "--algorithm", default="auto", choices=("auto", "apriori", "fpgrowth", "eclat")
    )
    return group


def add_verify(group: argparse._ActionsContainer, default: str | None) -> None:
    group.add_argument(
        "--verify",
        default=default,
        choices=("auto", "full", "sample"),
        help="`auto` recounts all of a remote result, `full` a local one too, `sample` only a part",
    )


def announce(level: "veilmine.BlindRound") -> None:
    """Say what a blind round will cost, before it is sent."""
    note(
        f"Counting sets of {level.length} items blind: {level.shape}, {data_size(level.traffic)}..."
    )


def say_what_it_saw(sent: "Disclosure", checked: str, is_wanted: bool) -> None:
    """Say what the provider saw and what was checked: if wanted, and always after blind rounds."""
    if sent.bytes_sent and (is_wanted or sent.rounds):
        traffic = data_size(sent.bytes_sent + sent.bytes_received)
        note(f"The provider saw {_SEEN[sent.privacy]}; the traffic was {traffic}.")
        note(checked)
