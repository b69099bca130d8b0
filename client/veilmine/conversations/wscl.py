"""Conversations in WSCL 1.0. A DTD is refused, so no entity is expanded or fetched."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import NoReturn
from xml.parsers import expat

from veilmine.io.names import did_you_mean, quoted
from veilmine_common.errors import InputError

_ENDS = ("SourceInteraction", "DestinationInteraction")


@dataclass(frozen=True)
class Conversation:
    # A source, a destination, and an equal share of the ways out of that source.
    steps: list[tuple[str, str, Fraction]]
    entries: list[str]


def read_wscl(content: bytes, name: str) -> Conversation:
    document = _Document(name)
    document.parse(content)
    document.check()
    pairs = [(start, end) for start, end in document.transitions if start != end]
    ways, reached = Counter(start for start, _ in pairs), {end for _, end in pairs}
    # An empty interaction that only marks the start or the end is no call, and hides nobody.
    marks = {each for each in document.empty if each not in ways or each not in reached}
    return Conversation(
        [(a, b, Fraction(1, ways[a])) for a, b in pairs if a not in marks and b not in marks],
        [*document.initial, *(end for start, end in pairs if start in marks)],
    )


class _Document:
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
