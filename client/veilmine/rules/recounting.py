"""Given rules, counted in other sales. A rule that has become rare keeps its row."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veilmine.io.column import Stack, looked_up
from veilmine.io.grouping import groups_of
from veilmine.io.names import name_key, quoted
from veilmine.notebook import ROWS_SHOWN, as_html
from veilmine.phrasing import counted, percent, rough_percent
from veilmine.rules.counting import count_members
from veilmine.rules.evidence import Contingency, log_likelihood_ratio
from veilmine.rules.frames import ResultColumns, Tabular
from veilmine.rules.provenance import Provenance
from veilmine.rules.ranking import between_products, first_about_their_items
from veilmine.rules.revenue import ItemsetRevenue
from veilmine.rules.rule import Rule, ratio
from veilmine.rules.sources import ListedRules, Origin
from veilmine.rules.tables import ItemsetTable, RuleTable, by_length
from veilmine.sales.baskets import Baskets
from veilmine.sales.non_products import NonProducts
from veilmine.thresholds import parse_count
from veilmine_common.errors import InputError
from veilmine_common.patterns import WHOLE, Triples
from veilmine_common.ragged import Ints, Ragged

CHANGE_HEADINGS = ("Baskets with", "also have", "Before", "Now")


class RuleChange(NamedTuple):
    """A rule as it is in these sales, with the counts that it came with."""

    rule: Rule
    count_before: int
    antecedent_count_before: int

    def cells(self) -> tuple[str, ...]:
        """Its texts under CHANGE_HEADINGS."""
        rule = self.rule
        counts = (self[1:], (rule.count, rule.antecedent_count))
        return (
            *map(" + ".join, (rule.antecedents, rule.consequents)),
            *(f"{both:,} of {left:,} ({rough_percent(both / left)})" for both, left in counts),
        )


@dataclass(frozen=True, eq=False, repr=False)
class BaseRecount(Tabular):
    """The same rules with other sales' counts. `veilmine.Recount` adds `save`."""

    rules: RuleTable
    # As the rules were given.
    count_before: Ints
    antecedent_count_before: Ints
    # At which they were mined, if that is known.
    min_confidence: float | None
    notes: tuple[str, ...]
    is_by_category: bool
    non_products: NonProducts = field(default_factory=NonProducts)
    inputs: tuple[Path, ...] = ()

    def __len__(self) -> int:
        return len(self.rules)

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'rule')} in {counted(self.rules.baskets, 'basket')}>"

    def summary(self) -> str:
        """Sentences on how many of the rules still hold."""
        both, left, _ = self.rules.counts()
        text = f"Counted {counted(len(self), 'rule')} in {counted(self.rules.baskets, 'basket')}."
        if least := self.min_confidence:
            holding = int(np.count_nonzero(ratio(both, left) >= least))
            falling = int(np.count_nonzero(left)) - holding
            text += f" At {percent(least)} confidence, {holding:,} hold and {falling:,} do not."
        if unseen := int(np.count_nonzero(left == 0)):
            text += f" No basket has the left side of {unseen:,}."
        return text

    def changes(self, limit: int = 10) -> list[RuleChange]:
        """The rules between products whose confidence has changed most clearly, by G."""
        both, left, _ = self.rules.counts()
        pooled = (left, both + self.count_before, left + self.antecedent_count_before)
        tables = Contingency(both, *pooled)
        scores = log_likelihood_ratio(tables) + log_likelihood_ratio(tables.negated())
        scores *= between_products(self.rules, self.non_products)[0]
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
        wholes = self.rules.parts[order, WHOLE]
        rows = order[first_about_their_items(wholes, parse_count(limit, "limit"))]
        before = self.count_before[rows].tolist(), self.antecedent_count_before[rows].tolist()
        return list(map(RuleChange, self.rules.at(rows), *before))

    def provenance(self) -> Provenance:
        return Provenance.of_recount(self.is_by_category)

    def columns(self, rows: slice = slice(None)) -> ResultColumns:
        before = self.count_before[rows]
        return self.rules.at(rows).frame_columns(counts=True) | {
            "baskets": np.full(len(before), self.rules.baskets),
            "count_before": before,
            "confidence_before": ratio(before, self.antecedent_count_before[rows]),
        }

    def _repr_html_(self) -> str:
        rows = (change.cells() for change in self.changes(ROWS_SHOWN))
        return as_html(self.summary(), CHANGE_HEADINGS, rows, self.notes)


def recount_rules(given: ListedRules, origin: Origin, baskets: Baskets) -> BaseRecount:
    """Count the rules in these baskets. Names are matched as in a sales file."""
    provenance = origin.provenance
    if provenance and provenance.is_by_category != baskets.is_grouped:
        raise InputError(
            "The rules were mined by category. Give the same `categories=` or `category_column=`."
            if provenance.is_by_category
            else "The rules were mined by item. Leave out the categories."
        )
    spellings = Stack(names for _, names in given.sides).column()
    sold = {name_key(name): name for name in baskets.items}
    # The rules keep their spelling, so that the two files can be joined.
    of_rules = {name_key(name): name for name in reversed(spellings.texts)}
    name_of_key = dict(sorted((sold | of_rules).items()))
    item_of_key = {key: item for item, key in enumerate(name_of_key)}

    def numbered(keys: list[str], codes: Ints) -> Ints:
        return looked_up(np.array([item_of_key[key] for key in keys], dtype=np.int32), codes)

    names, contents = tuple(name_of_key.values()), baskets.contents
    if len(names) > len(sold):
        contents = Ragged.from_lengths(contents.lengths(), numbered([*sold], contents.values))
    items = numbered(list(map(name_key, spellings.texts)), spellings.codes)
    members, parts = _itemsets_of(np.concatenate([each for each, _ in given.sides]), items)
    counts = count_members(contents, len(names), members)
    priced = Baskets(names, contents, money=baskets.money)
    rules = RuleTable(
        ItemsetTable(names, members, counts, len(baskets)),
        parts,
        len(baskets),
        None if baskets.money is None else ItemsetRevenue(priced),
    )
    notes = baskets.notes
    if missing := sorted(of_rules.keys() - sold.keys()):
        notes += (
            f"These sales lack {len(missing):,} of the rules' {counted(len(of_rules), 'item')}, "
            f"such as {quoted(of_rules[missing[0]])}. If one has a new name, its counts are 0 too.",
        )
    kept_out = between_products(rules, baskets.non_products)[1]
    return BaseRecount(
        rules,
        given.counts,
        given.antecedent_counts,
        provenance.min_confidence if provenance else None,
        notes + baskets.non_products.notes(kept_out, "the list of changes"),
        baskets.is_grouped,
        baskets.non_products,
        (*origin.inputs, *baskets.paths),
    )


def _itemsets_of(lengths: Ints, items: Ints) -> tuple[Ragged, Triples]:
    """The distinct itemsets of some rules by length and then by item, and each rule's three.

    `lengths` and `items` are those of every left side, and then of every right side.
    """
    size = len(lengths) // 2
    sides = np.repeat(np.arange(2 * size, dtype=np.int32), lengths)
    owners = np.concatenate((sides % max(size, 1), sides + size))
    every = Ragged.from_pairs(owners, np.tile(items, 2), 3 * size)
    positions, firsts = np.empty(3 * size, dtype=np.int32), np.empty(0, dtype=np.int64)
    for rows, matrix in by_length(every, np.arange(3 * size)):
        _, first, which = np.unique(groups_of([*matrix.T]), return_index=True, return_inverse=True)
        positions[rows] = len(firsts) + which
        firsts = np.append(firsts, rows[first])
    return every.reordered(firsts), np.ascontiguousarray(positions.reshape(3, size).T)
