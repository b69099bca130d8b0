"""The library names parameters, and the command line shows them as flags."""

import argparse
import ast
import re
import shlex
from pathlib import Path

import pytest

import veilmine
import veilmine_common
from veilmine.cli.main import build_parser
from veilmine.parameters import FLAG_OF_PARAMETER, in_flags, parameters


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Drop `sheet=`.", "Drop --sheet."),
        ("Add `layout='lines', skip_lines=1`.", "Add --layout lines --skip-lines 1."),
        ("`basket_column=('Day', 'No'), counts=False`", '--basket-column "Day,No" --no-counts'),
        ("`types={'born': 'date'}, k=5`", "--type born=date -k 5"),
        ("`margin=False` or `closed=True`", "--margin none or --closed"),
        ("The secret `tea=2` and `sheet=(`", "The secret `tea=2` and `sheet=(`"),
    ],
)
def test_mentions_become_flags(text, expected):
    assert in_flags(text) == expected


@pytest.mark.parametrize("name", ["two words", "$(date)", 'it\'s "so"', "a;b"])
def test_a_value_stays_one_word_of_text(name):
    assert shlex.split(in_flags(parameters(ignore=[name, "x"]))) == [
        "--ignore",
        name,
        "--ignore",
        "x",
    ]


def flags_of(parser):
    for action in parser._actions:
        yield from action.option_strings
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags_of(command)


def texts_of_the_library():
    for package in (veilmine, veilmine_common):
        for path in Path(package.__file__).parent.rglob("*.py"):
            if {"cli", "wire", "command_line.py", "parameters.py"}.isdisjoint(path.parts):
                nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
                docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
                for node in nodes:
                    if isinstance(node, ast.Constant) and node not in docstrings:
                        yield path.name, str(node.value)


def test_every_flag_in_the_table_exists():
    assert set(FLAG_OF_PARAMETER.values()) <= set(flags_of(build_parser()))


def test_the_library_names_no_flag_and_no_unknown_parameter():
    flags = {flag for flag in flags_of(build_parser()) if flag.startswith("--")}
    faults = [
        (file, text)
        for file, text in texts_of_the_library()
        # A whole command, such as `veilmine jobs cancel --here`, may be quoted.
        if flags & set(re.findall(r"--[a-z-]+", re.sub(r"`veilmine[^`]*", "", text)))
        or not set(re.findall(r"`([a-z_]+)=", text)) <= FLAG_OF_PARAMETER.keys()
    ]
    assert faults == []
