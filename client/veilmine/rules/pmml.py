"""Rules as a PMML 4.4 association model, which other tools can score baskets with."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np

from veilmine.io import arrow_text
from veilmine.io.names import quoted
from veilmine.rules.provenance import FIELDS
from veilmine.rules.rule import ratio
from veilmine.rules.tables import RuleTable
from veilmine_common.errors import InputError
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.ragged import Floats, Ints

_ROWS_AT_ONCE = 2**14
_BYTES_AT_ONCE = 2**20
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
# Names hold no control character, so only these are left of what XML forbids.
_NOT_XML = re.compile("[\ufffe\uffff]")
_OPENING = """<?xml version="1.0" encoding="UTF-8"?>
<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4">
 <Header description="Association rules">
{extensions}  <Application name="Veilmine"/>
 </Header>
 <DataDictionary numberOfFields="2">
  <DataField name="basket" optype="categorical" dataType="string"/>
  <DataField name="item" optype="categorical" dataType="string"/>
 </DataDictionary>
 <AssociationModel functionName="associationRules" numberOfTransactions="{baskets}" \
minimumSupport="{support!r}" minimumConfidence="{confidence!r}" numberOfItems="{items}" \
numberOfItemsets="{itemsets}" numberOfRules="{rules}">
  <MiningSchema>
   <MiningField name="basket" usageType="group"/>
   <MiningField name="item" usageType="active"/>
  </MiningSchema>
"""


class _Model:
    """The part of a PMML model that has been parsed so far.

    A support has all its digits, so multiplying it by the baskets gives the exact count.
    """

    def __init__(self) -> None:
        self.baskets = 0
        self.rules: list[tuple[int, dict[str, Any]]] = []
        self._constants = {"format_version": "1"}
        self._names: dict[str, str] = {}
        self._itemsets: dict[str, tuple[list[str], int]] = {}
        # Of the latest itemset.
        self._members: list[str] = []

    def add(self, tag: str, values: dict[str, str], line: int) -> None:
        if tag == "AssociationRule":
            rule: dict[str, Any] = {"baskets": self.baskets, **self._constants}
            for side in ("antecedent", "consequent"):
                rule[f"{side}s"], rule[f"{side}_count"] = self._itemsets[values[side]]
            self.rules.append((line, rule | {"count": self._count(values)}))
        elif tag == "ItemRef":
            self._members.append(self._names[values["itemRef"]])
        elif tag == "Itemset":
            self._members = []
            self._itemsets[values["id"]] = self._members, self._count(values)
        elif tag == "Item":
            self._names[values["id"]] = values["value"]
        elif tag == "AssociationModel":
            self.baskets = int(values["numberOfTransactions"])
        elif tag == "Extension" and values.get("name") == "revenue":
            self.rules[-1][1]["revenue"] = values["value"]
        elif tag == "Extension" and values.get("name") in ("format_version", *FIELDS):
            self._constants[values["name"]] = values["value"]

    def _count(self, values: dict[str, str]) -> int:
        return round(float(values["support"]) * self.baskets)


def write_pmml(
    rules: RuleTable, path: Path, constants: Mapping[str, object], on_progress: OnProgress
) -> None:
    """Write the rules, and only the items and itemsets that they refer to, by their positions."""
    itemsets, (both, left, _) = rules.itemsets, rules.counts()
    sides = np.unique(rules.parts[:, (ANTECEDENT, CONSEQUENT)])
    items = np.unique(itemsets.members.reordered(sides).values).tolist()
    opening = _OPENING.format(
        extensions="".join(
            f'  <Extension extender="Veilmine" name="{name}" value="{_escaped(str(value))}"/>\n'
            for name, value in constants.items()
        ),
        baskets=rules.baskets,
        support=int(both.min(initial=rules.baskets)) / rules.baskets,
        confidence=float(ratio(both, left, 0).min(initial=1)),
        items=len(items),
        itemsets=len(sides),
        rules=len(rules),
    )
    revenue = rules.revenue()
    with path.open("wb") as file:
        file.write(opening.encode())
        file.writelines(_item(item, itemsets.names[item]) for item in items)
        for start in range(0, len(sides), _ROWS_AT_ONCE):
            file.write(_itemsets(rules, sides[start : start + _ROWS_AT_ONCE]))
        for start in range(0, len(rules), _ROWS_AT_ONCE):
            on_progress(Stage.WRITING, start, len(rules))
            rows = slice(start, start + _ROWS_AT_ONCE)
            file.write(_rules(rules.at(rows), None if revenue is None else revenue[rows]))
        file.write(b" </AssociationModel>\n</PMML>\n")


def read_pmml(content: bytes) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """Each rule's line, and its fields as in the other formats; None where the file goes wrong."""
    model, parser = _Model(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, values: model.add(
        tag, values, parser.CurrentLineNumber
    )
    # Entities, which could swell without bound, are declared only there.
    parser.StartDoctypeDeclHandler = _refuse
    try:
        for start in range(0, len(content), _BYTES_AT_ONCE):
            parser.Parse(content[start : start + _BYTES_AT_ONCE])
            # The last rule may still get its revenue.
            yield from model.rules[:-1]
            del model.rules[:-1]
        parser.Parse(b"", True)
        if not model.baskets:
            _refuse()
        yield from model.rules
    except (expat.ExpatError, LookupError, ValueError, OverflowError):
        yield parser.CurrentLineNumber, None


def _escaped(name: str) -> str:
    if _NOT_XML.search(name):
        raise InputError(f"XML cannot hold the name {quoted(name)}. Save in another format.")
    return name.translate(_ESCAPES)


def _item(number: int, name: str) -> bytes:
    text = _escaped(name)
    # Without a field, some readers take a value with "=" in it for "field=category".
    return f'  <Item id="{number}" value="{text}" field="item" category="{text}"/>\n'.encode()


def _itemsets(rules: RuleTable, rows: Ints) -> memoryview:
    members, text = rules.itemsets.members.reordered(rows), arrow_text.from_numbers
    references = arrow_text.concatenated('<ItemRef itemRef="', text(members.values), '"/>')
    lines = arrow_text.concatenated(
        *('  <Itemset id="', text(rows), '" numberOfItems="', text(members.lengths())),
        *('" support="', text(rules.itemsets.counts[rows] / rules.baskets), '">'),
        *(arrow_text.joined_runs(references, members.starts, ""), "</Itemset>\n"),
    )
    return arrow_text.as_bytes(lines)


def _rules(rules: RuleTable, revenue: Floats | None) -> memoryview:
    # PMML has no way to say that a recounted rule's measure is undefined.
    measures = {name: np.nan_to_num(each) for name, each in rules.measures().items()}
    text = arrow_text.from_numbers
    attributes: dict[str, Ints | Floats] = {
        "antecedent": rules.parts[:, ANTECEDENT],
        "consequent": rules.parts[:, CONSEQUENT],
        **{name: measures[name] for name in ("support", "confidence", "lift", "leverage")},
        "affinity": measures["jaccard"],
    }
    parts = ["  <AssociationRule"]
    for name, values in attributes.items():
        parts += [f' {name}="', text(values), '"']
    if revenue is None:
        parts += ["/>\n"]
    else:
        parts += ['><Extension extender="Veilmine" name="revenue" value="', text(revenue)]
        parts += ['"/></AssociationRule>\n']
    return arrow_text.as_bytes(arrow_text.concatenated(*parts))


def _refuse(*_: object) -> None:
    raise ValueError
