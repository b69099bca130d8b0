"""Reading a graph: a table of edges, mined or typed, a WSCL 1.0 conversation, or triples."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

import numpy as np

from veilmine.conversations import limits
from veilmine.conversations.graph import ServiceGraph
from veilmine.io.column import Coder
from veilmine.io.content import STANDARD_INPUT, byte_blocks, name_of, suffix_of
from veilmine.io.names import did_you_mean, quoted, tidy
from veilmine.io.numbers import parse_whole
from veilmine.io.opening import sheets_in
from veilmine.io.table import Table, choose_start, read_table
from veilmine.io.text import check_encoding
from veilmine.phrasing import counted
from veilmine.sales.baskets import name_spellings
from veilmine.thresholds import Share, parse_probability
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike
from veilmine_common.ragged import tally

# The two elements of a WSCL transition.
_ENDS = ("SourceInteraction", "DestinationInteraction")

# The usual titles of the three columns of a table.
_TITLES = (
    ("source", "from", "src", "caller", "ip_source", "ip_client"),
    ("destination", "to", "target", "dst", "callee", "downstream", "ip_destination", "ip_service"),
    ("probability", "prob", "p", "confidence", "weight"),
)
_EXPECTED = [title for titles in _TITLES for title in titles]
_MOST_WINDOWS = 10**15
_XML_START = re.compile(r"\s*<[?!\w][^,;\t\n>]*(?:[\n ]|>(?![,;\t]))")

# A source, a destination and a probability.
EdgeList = Iterable[tuple[str, str, Share]]
GraphSource = PathLike | ServiceGraph | EdgeList
# A triple after its place in the input, for messages. None stands for an equal share.
_EdgeRow = tuple[str, str, str, Share | None]


def load_graph(
    source: GraphSource, *, sheet: str | None = None, encoding: str | None = None
) -> ServiceGraph:
    """Read a graph from any source. The format of a file is told by its content."""
    if isinstance(source, ServiceGraph):
        return source
    if isinstance(source, Iterable) and not isinstance(source, str):
        return _graph((f"Edge {at}", str(a), str(b), p) for at, (a, b, p) in enumerate(source, 1))
    path = Path(source)
    blocks = _blocks(path)
    content = b"".join(blocks)
    if encoding is not None:
        check_encoding(encoding)
        # What `mine` wrote is UTF-8, also beside logs that are not.
        encoding = encoding if re.search("[\0\ufffd]", content.decode(errors="replace")) else None
    head = content[:1024].decode(json.detect_encoding(content[:4]), "replace")
    if _XML_START.match(head):
        graph = _from_wscl(content, name_of(path))
    elif not content and suffix_of(path) == ".jsonl":
        # That format has no header to stand for a graph without edges.
        graph = _graph([])
    else:
        sheets = sheets_in(path, iter(blocks), [sheet] if sheet else [], encoding, True)
        start = choose_start(sheets, _EXPECTED, None, has_header=True)
        table = read_table(start.file, expected=_EXPECTED, has_header=start.matches > 1)
        graph = _from_table(table, has_header=start.matches > 1)
    return replace(graph, inputs=() if path == STANDARD_INPUT else (path.absolute(),))


def _blocks(path: Path) -> list[bytes]:
    blocks = []
    for block in byte_blocks(path):
        blocks.append(block)
        if sum(map(len, blocks)) > limits.MAX_GRAPH_BYTES:
            raise LimitError(
                f"{name_of(path)} is larger than the limit of {limits.MAX_GRAPH_BYTES:,} bytes for "
                "a graph. Check that it is the right file."
            )
    return blocks


def _from_table(table: Table, has_header: bool) -> ServiceGraph:
    titles = [next(filter(table.has, usual), "") for usual in _TITLES]
    if not has_header:
        # Only a probability in the first row shows that it is no header.
        first = [*next(table.rows(), ()), "", "", ""]
        titles = ["1", "2", "3"] if re.fullmatch(r"[\d.,/]+ ?%?", first[2]) else ["", "", ""]
    # Another column may hold the probabilities under a title that is not known.
    if not all(titles[:2]) or not (titles[2] or len(table.header) == 2):
        raise InputError(
            f"{table.name} is not a graph. Give it the header source,destination,probability; "
            "or, for a log, run `veilmine conversations mine` first."
        )
    places = (f"Line {line} of {table.name}" for line in table.lines.tolist())
    cells = [table.column(title).cells() for title in titles[:2]]
    shares = table.column(titles[2]).cells() if titles[2] else [None] * len(table)
    graph = _graph(zip(places, cells[0], cells[1], shares, strict=True), _counts(table))
    note = "There are no probabilities, so the edges from a service are equally likely."
    return replace(graph, notes=(*table.notes, *[note] * (not titles[2]), *graph.notes))


def _counts(table: Table) -> list[int] | None:
    """Read the `count` column of a mined graph. A column of anything else is ignored."""
    try:
        counts = list(map(parse_whole, table.column("count").cells())) if table.has("count") else []
    except ValueError:
        return None
    return counts if counts and all(0 <= count < _MOST_WINDOWS for count in counts) else None


def _from_wscl(content: bytes, name: str) -> ServiceGraph:
    document = _WsclDocument(name)
    document.parse(content)
    document.check()
    pairs = [(start, end) for start, end in document.transitions if start != end]
    ways, reached = Counter(start for start, _ in pairs), {end for _, end in pairs}
    # An empty interaction that only marks the start or the end is no call, and hides nobody.
    markers = {each for each in document.empty if each not in ways or each not in reached}
    graph = _graph(
        (name, start, end, Fraction(1, ways[start]))
        for start, end in pairs
        if start not in markers and end not in markers
    )
    entries = [*document.initial, *(end for start, end in pairs if start in markers)]
    note = "WSCL has no probabilities, so the transitions from an interaction are equally likely."
    return replace(
        graph,
        entries=tuple(graph.position(entry) for entry in entries if graph.has(entry)),
        notes=(note, *graph.notes),
    )


def _graph(rows: Iterable[_EdgeRow], counts: list[int] | None = None) -> ServiceGraph:
    """Build the graph, with one spelling for each service, and no loop or edge of probability 0."""
    places, sources, destinations, shares = list(zip(*rows, strict=True)) or [()] * 4
    names = Coder()
    names.add((*sources, *destinations))
    spellings = names.column()
    uses = tally(spellings.codes, len(spellings.texts))
    services, positions = name_spellings(spellings.texts, uses, tidy, ())
    starts, ends = positions[spellings.codes].reshape(2, -1).tolist()

    # For each edge, its first row and its probability.
    edges: dict[tuple[int, int], tuple[int, float | None]] = {}
    for row, (place, start, end, share) in enumerate(
        zip(places, starts, ends, shares, strict=True)
    ):
        if min(start, end) < 0 or share == "":
            raise InputError(f"{place} lacks a source, a destination or a probability. Fill it in.")
        value = None if share is None else _probability(share, place)
        if edges.setdefault((start, end), (row, value))[1] != value:
            raise InputError(
                f"{place} gives {quoted(services[start])} to {quoted(services[end])} a second "
                "probability. Keep one."
            )
    loops = sum(start == end for start, end in edges)
    edges = {pair: found for pair, found in edges.items() if pair[0] != pair[1] and found[1] != 0}
    ways = Counter(start for start, _ in edges)
    pairs = np.array(list(edges), np.int32).reshape(-1, 2)
    return ServiceGraph(
        services,
        pairs[:, 0],
        pairs[:, 1],
        np.array([value or 1 / ways[start] for (start, _), (_, value) in edges.items()]),
        None if counts is None else np.array([counts[row] for row, _ in edges.values()]),
        notes=(f"Left out {counted(loops, 'edge')} from a service to itself.",) if loops else (),
    )


def _probability(share: Share, place: str) -> float:
    if isinstance(share, str):
        # No probability has a thousands separator.
        share = share.replace(",", ".")
        if re.fullmatch(r"0\.\d+", share):
            return float(share)
    return float(parse_probability(share, f"{place}: the probability"))


class _WsclDocument:
    """A WSCL document, parsed for its interactions and transitions.

    A DTD is refused, so no entity is expanded or fetched.
    """

    def __init__(self, name: str) -> None:
        self.initial: list[str] = []
        self.empty: set[str] = set()
        # With the line of each.
        self.transitions: dict[tuple[str, str], int] = {}
        self._name, self._parser = name, expat.ParserCreate()
        self._declared: set[str] = set()
        self._ends: dict[str, str] = {}

    def parse(self, content: bytes) -> None:
        self._parser.StartDoctypeDeclHandler = self._refuse_dtd
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        try:
            self._parser.Parse(content, True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError(f"{self._name} is not valid XML: {error}. Correct it.") from None

    def check(self) -> None:
        if not self.transitions:
            raise InputError(f"{self._name} is XML, but has no WSCL Transition. Check the path.")
        for pair, line in self.transitions.items() if self._declared else ():
            for unknown in sorted(set(pair) - self._declared):
                hint = did_you_mean(unknown, sorted(self._declared)) or " Declare it."
                self._fail(line, f"names {quoted(unknown)}, which is no Interaction.{hint}")

    def _refuse_dtd(self, *_: object) -> None:
        self._fail(self._parser.CurrentLineNumber, "has a DOCTYPE, which is unsafe. Remove it.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = _local(tag)
        values = {_local(key): value.strip().removeprefix("#") for key, value in attributes.items()}
        if tag == "Conversation" and "initialInteraction" in values:
            self.initial.append(values["initialInteraction"])
        elif tag == "Interaction" and "id" in values:
            self._declared.add(values["id"])
            if values.get("interactionType") == "Empty":
                self.empty.add(values["id"])
        elif tag == "Transition":
            self._ends = {}
        elif tag in _ENDS:
            # A published example misprints the attribute.
            target = values.get("href") or values.get("herf") or ""
            self._ends[tag] = "" if tag in self._ends else target

    def _end(self, tag: str) -> None:
        if _local(tag) == "Transition":
            line = self._parser.CurrentLineNumber
            source, destination = (self._ends.get(end, "") for end in _ENDS)
            if not source or not destination:
                self._fail(line, f"ends a Transition. Give it one {' and one '.join(_ENDS)} href.")
            self.transitions.setdefault((source, destination), line)

    def _fail(self, line: int, fault: str) -> NoReturn:
        raise InputError(f"Line {line} of {self._name} {fault}")


def _local(name: str) -> str:
    return name.rpartition(":")[2]
