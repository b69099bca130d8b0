"""The modules on the protocol page's reading list use no file, socket, clock or terminal."""

import ast
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"
_LIST = (DOCS / "protocol.md").read_text("utf-8").partition("## Reading list")[2].split("\n## ")[0]
TRUST_PATH = [
    (DOCS / link).resolve() for link in re.findall(r"^\d+\. \[.*?\]\((.*?)\)", _LIST, re.MULTILINE)
]

# Beside each other, they may import only these. A new entry must do no I/O for them.
LIBRARIES = """
    collections contextlib cryptography dataclasses datetime enum fractions functools
    google.protobuf hashlib heapq itertools json math numpy re secrets struct tenseal typing
"""
VALUES = """
    veilmine.io.names
    veilmine.phrasing veilmine.rules.ordering veilmine.rules.result veilmine.rules.tables
    veilmine.sales.baskets veilmine_common.errors veilmine_common.patterns veilmine_common.progress
    veilmine_common.protocol.limits veilmine_common.ragged veilmine_common.wire
"""
# The page names these two, for numba's cache and SEAL's unnamed file.
COMPUTATION = "veilmine.rules.counting veilmine_common.miners veilmine_common.ckks.scheme"
IO_CALLS = {"open", "print", "input", "load", "save", "savez", "fromfile", "tofile", "__import__"}
CLOCKS = {"now", "today", "utcnow"}


def module_of(path):
    return ".".join(path.relative_to(DOCS.resolve().parent).with_suffix("").parts[1:])


def io_in(source):
    allowed = [*f"{LIBRARIES} {VALUES} {COMPUTATION}".split(), *map(module_of, TRUST_PATH)]
    found = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                found.update(each.name for each in names)
            case ast.ImportFrom(module, names):
                found.update(f"{module}.{each.name}" for each in names)
            case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name)) if name in IO_CALLS:
                found.add(name)
            case ast.Call(ast.Attribute(_, name)) if name in CLOCKS:
                found.add(name)
    return {name for name in found if not any(f"{name}.".startswith(f"{ok}.") for ok in allowed)}


def test_the_list_has_the_sealing_and_both_checks():
    assert {"envelope", "keys", "verification", "product"} <= {path.stem for path in TRUST_PATH}


@pytest.mark.parametrize("path", TRUST_PATH, ids=module_of)
def test_a_listed_module_does_no_io(path):
    assert io_in(path.read_text("utf-8")) == set()


@pytest.mark.parametrize(
    "source",
    [
        "import socket",
        "def later():\n    from veilmine.protocol import channel",
        "from veilmine_common.files import staged",
        "print(key)",
        "datetime.now()",
        "np.save('key', key)",
    ],
)
def test_io_is_noticed(source):
    assert io_in(source)
