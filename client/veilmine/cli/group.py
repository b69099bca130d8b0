"""`veilmine group`, and the options and output of `veilmine mine --group`."""

import argparse
from pathlib import Path

import veilmine
from veilmine.cli.messages import note, say
from veilmine.phrasing import listed

SUMMARY = "set up a group of shops that mine together, and see whom it waits for"
_MISSED_SHOWN = 5


def add_options(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    create = actions.add_parser("create", help="write a GROUP file to pass to the members")
    create.set_defaults(action=_create)
    create.add_argument(
        "--members", required=True, metavar="NAMES", help="at least three, as in north,south,east"
    )
    create.add_argument("-o", "--output", required=True, type=Path, metavar="GROUP")
    join = actions.add_parser("join", help="make your own key, and publish it at the provider")
    join.set_defaults(action=_join)
    status = actions.add_parser("status", help="show who has joined, and whom a run waits for")
    status.set_defaults(action=lambda options: _show(veilmine.group_status(options.group)))
    for action in (join, status):
        action.add_argument("group", type=Path, metavar="GROUP")
    join.add_argument("--as", dest="name", required=True, metavar="NAME", help="your name in it")
    join.add_argument(
        "--provider", required=True, type=Path, metavar="INVITE", help="your own invite"
    )


def run(options: argparse.Namespace) -> None:
    options.action(options)


def add_mining_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("mining together with other shops (see `veilmine group`)")
    group.add_argument("--group", type=Path, metavar="GROUP", help="a group that you have joined")
    group.add_argument(
        "--names", type=Path, metavar="FILE", help="a table of your names and the common ones"
    )
    group.add_argument(
        "--code-column", metavar="C", help="match products by this code, such as a barcode"
    )
    group.add_argument(
        "--left-out",
        type=Path,
        metavar="TABLE",
        help="save your products that too few members sell",
    )


def tell_who_is_missing(missing: tuple[str, ...]) -> None:
    note(f"Waiting for {listed(missing) or 'the provider'}...")


def show_missed(result: "veilmine.GroupResult") -> None:
    from veilmine.cli import display

    if missed := result.missed(_MISSED_SHOWN):
        say()
        say("Strong in the group, and missing in your shop:")
        display.print_numbered([[str(each)] for each in missed])
    elif len(result.rules):
        note("No strong pairing is plainly rarer in your shop than in the others.")


def _create(options: argparse.Namespace) -> None:
    members = veilmine.create_group(options.members, options.output)
    note(f"Wrote {options.output}, for {listed(members)}.")
    note(
        "It holds the group's secret: pass it to the members privately, and never to the provider."
    )
    note(f"Each then runs: veilmine group join {options.output} --as NAME --provider INVITE")


def _join(options: argparse.Namespace) -> None:
    _show(veilmine.join_group(options.group, options.name, options.provider))


def _show(status: "veilmine.GroupStatus") -> None:
    from veilmine.cli import display

    def state_of(name: str) -> str:
        if name in status.not_joined:
            return "has not joined"
        return "has yet to mine" if name in status.waiting_for else "has joined"

    rows = (
        (name + " (you)" * (name == status.own_name), state_of(name)) for name in status.members
    )
    display.print_table(("Member", "State"), (), rows)
    say()
    say(status.summary())
    if status.fingerprint:
        say(f"Fingerprint: {status.fingerprint}")
        note("Compare it once with every other member, by telephone. If one differs, do not mine.")
