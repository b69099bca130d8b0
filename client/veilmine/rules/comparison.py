"""Every rule in every slice of the sales, and where its confidence differs beyond chance.

Among the baskets with a rule's left side, Fisher's exact test sets a slice against all the others.
The rules are mined from all the baskets together. So which of them are tested says nothing of any
slice, and Holm's correction bounds the chance that even one difference is false.
"""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from veilmine.io.blocks import blocks, in_threads
from veilmine.io.column import Column
from veilmine.notebook import ROWS_SHOWN, as_html
from veilmine.phrasing import counted, percent, rough_percent
from veilmine.rules.counting import count_members
from veilmine.rules.evidence import Contingency, log_p_value
from veilmine.rules.filters import ALPHA
from veilmine.rules.findings import Finding
from veilmine.rules.frames import ResultColumns, Tabular
from veilmine.rules.provenance import Provenance
from veilmine.rules.ranking import between_products, first_about_their_items
from veilmine.rules.revenue import revenue_by_slice
from veilmine.rules.rule import Rule, ratio
from veilmine.rules.tables import RuleTable
from veilmine.rules.writing import rule_columns
from veilmine.sales.baskets import Baskets
from veilmine.sales.details import Slices
from veilmine.thresholds import parse_count
from veilmine_common.errors import InputError, LimitError
from veilmine_common.patterns import WHOLE
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol.limits import MAX_RULES
from veilmine_common.ragged import Floats, Ints, Mask, Ragged

# By the sign of a difference, so that -1 is the last.
DIRECTIONS = ("", "higher", "lower")
CAUSES = ("", "pairing", "popularity")


class RuleCounts(NamedTuple):
    """The four counts of many rules."""

    both: Ints
    left: Ints
    right: Ints
    baskets: Ints

    def at(self, rows: Ints | slice) -> "RuleCounts":
        return RuleCounts(*(counts[rows] for counts in self))


@dataclass(frozen=True)
class Difference:
    """A rule whose confidence in one slice is not what it is elsewhere, as sentences."""

    slice: str
    # With the slice's counts, and with those of all the other baskets.
    rule: Rule
    elsewhere: Rule
    # After the correction for all the tests.
    p_value: float
    # "pairing", or "popularity" if the right side's own sales there may explain it.
    cause: str
    # Such as "On Saturdays".
    place: str

    @property
    def is_higher(self) -> bool:
        return self.rule.confidence > self.elsewhere.confidence

    @property
    def sentence_parts(self) -> tuple[str, ...]:
        """`sentence` in pieces, of which the second and the fourth are names."""
        first, *rest = Finding(self.rule, "strong").sentence_parts
        return f"{self.place}, {first}", *rest

    @property
    def sentence(self) -> str:
        return "".join(self.sentence_parts)

    @property
    def comparison(self) -> str:
        here, there = (rough_percent(each.confidence) for each in (self.rule, self.elsewhere))
        return f"That is {here}, against {there} in the other baskets."

    @property
    def verdict(self) -> str:
        if self.cause == "pairing":
            return f"The pairing itself is {'stronger' if self.is_higher else 'weaker'}."
        here, there = (
            rough_percent(each.consequent_count / each.baskets)
            for each in (self.rule, self.elsewhere)
        )
        right = " + ".join(self.rule.consequents)
        return f"The sales of {right} may explain it: {here} of all baskets, against {there}."

    def as_dict(self) -> dict[str, Any]:
        """Plain data, as for JSON."""
        texts = ("slice", "p_value", "cause", "is_higher", "sentence", "comparison", "verdict")
        rules = {"rule": self.rule.as_dict(), "elsewhere": self.elsewhere.as_dict()}
        return {name: getattr(self, name) for name in texts} | rules

    def __str__(self) -> str:
        return f"{self.sentence} {self.comparison} {self.verdict}"


@dataclass(frozen=True, eq=False, repr=False)
class BaseComparison(Tabular):
    """A row for each rule and slice, rule by rule. `veilmine.Comparison` adds `save`."""

    # A column's title, or a period such as "month".
    by: str
    is_period: bool
    # Each slice's number of baskets.
    slices: dict[str, int]
    # Of all the baskets together.
    rules: RuleTable
    provenance: Provenance
    # For each row. A p-value is NaN where the slice, or all the rest, lacks the left side.
    counts: RuleCounts
    revenue: Floats | None
    log_p_values: Floats
    log_adjusted: Floats
    # Positions in DIRECTIONS and CAUSES.
    directions: Ints
    causes: Ints
    # For each rule.
    is_between_products: Mask
    notes: tuple[str, ...]
    inputs: tuple[Path, ...]

    def __len__(self) -> int:
        return len(self.directions)

    def __repr__(self) -> str:
        return f"<{counted(len(self.rules), 'rule')} in {counted(len(self.slices), 'slice')}>"

    def summary(self) -> str:
        """Sentences on what was compared, and how much differs."""
        mined = self.provenance
        text = (
            f"Compared {counted(len(self.rules), 'rule')} (in at least "
            f"{counted(mined.min_count, 'basket')}, with {percent(mined.min_confidence)} "
            f"confidence) across {len(self.slices):,} slices by {self.by}."
        )
        rules, slices = np.divmod(rows := self.ranked_rows(), len(self.slices))
        if not len(self.rules):
            return f"{text} Try lower thresholds."
        if not len(rows):
            return f"{text} No pairing of products differs by more than chance explains."
        return (
            f"{text} Found {counted(len(rows), 'difference')} beyond chance, in "
            f"{counted(len(np.unique(rules)), 'rule')} and "
            f"{counted(len(np.unique(slices)), 'slice')}."
        )

    def ranked_rows(self) -> Ints:
        """The rows that differ, between products. Those of the pairing itself come first."""
        rows = np.flatnonzero(self.directions)
        rows = rows[self.is_between_products[rows // len(self.slices)]]
        return rows[np.lexsort((self.log_p_values[rows], self.causes[rows]))]

    def differences(self, limit: int = 10) -> list[Difference]:
        """The clearest differences. A second one about the same items waits for the others."""
        rows = self.ranked_rows()
        wholes = self.rules.parts[rows // len(self.slices), WHOLE]
        rows = rows[first_about_their_items(wholes, parse_count(limit, "limit"))]
        names, found = list(self.slices), []
        for row, pooled in zip(rows.tolist(), self.rules.at(rows // len(names)), strict=True):
            sides, name = (pooled.antecedents, pooled.consequents), names[row % len(names)]
            revenue = None if self.revenue is None else float(self.revenue[row])
            both, left, right, baskets = (int(each[row]) for each in self.counts)
            rule = Rule(*sides, both, left, right, baskets, revenue)
            elsewhere = Rule(
                *sides,
                pooled.count - both,
                pooled.antecedent_count - left,
                pooled.consequent_count - right,
                pooled.baskets - baskets,
            )
            p_value, cause = math.exp(self.log_adjusted[row]), CAUSES[self.causes[row]]
            found.append(Difference(name, rule, elsewhere, p_value, cause, self._place(name)))
        return found

    def as_dict(self, limit: int = 10) -> dict[str, Any]:
        """The summary and the clearest differences as plain data. `to_dicts` has every row."""
        return {
            "by": self.by,
            "slices": self.slices,
            "summary": self.summary(),
            "differences": [each.as_dict() for each in self.differences(limit)],
            "notes": list(self.notes),
        }

    def columns(self, rows: slice | Ints = slice(None)) -> ResultColumns:
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        rules, here = self.rules.at(rows // len(self.slices)), self.counts.at(rows)
        rest = _elsewhere(rules, here)
        revenue = None if self.revenue is None else self.revenue[rows]
        provenance = Provenance.of_recount(self.provenance.is_by_category)
        return rule_columns(rules.sides(), here, provenance, revenue) | {
            "slice": Column(rows % len(self.slices), list(self.slices)),
            "confidence_elsewhere": ratio(rest.both, rest.left),
            "lift_elsewhere": ratio(rest.both * rest.baskets, rest.left * rest.right),
            "p_value": np.exp(self.log_p_values[rows]),
            "adjusted_p_value": np.exp(self.log_adjusted[rows]),
            "difference": Column(self.directions[rows] % len(DIRECTIONS), list(DIRECTIONS)),
            "cause": Column(self.causes[rows], list(CAUSES)),
        }

    def _place(self, name: str) -> str:
        if not self.is_period:
            return f"Where {self.by} is {name}"
        return f"On {name}s" if self.by == "weekday" else f"In {name}"

    def _repr_html_(self) -> str:
        rows = (
            (
                each.slice,
                *map(" + ".join, (each.rule.antecedents, each.rule.consequents)),
                f"{each.rule.count:,} of {each.rule.antecedent_count:,}",
                *(f"{rule.confidence:.1%}" for rule in (each.rule, each.elsewhere)),
                each.cause,
            )
            for each in self.differences(ROWS_SHOWN)
        )
        header = (self.by, "Baskets with", "also have", "Baskets", "There", "Elsewhere", "Cause")
        return as_html(self.summary(), header, rows, self.notes)


def slices_of(baskets: Baskets, by: str) -> Slices:
    """The slices, of which there must be two."""
    slices = baskets.details.slices(by)
    if len(slices.names) < 2:
        found = f"is {slices.names[0]}" if slices.names else "is blank"
        raise InputError(f"There is nothing to compare: in every basket, {slices.by} {found}.")
    return slices


def compare_slices(
    baskets: Baskets,
    slices: Slices,
    rules: RuleTable,
    provenance: Provenance,
    on_progress: OnProgress,
) -> BaseComparison:
    """Count and test the rules, which were mined from all of these baskets."""
    width = len(slices.names)
    if len(rules) * width > MAX_RULES:
        raise LimitError(
            f"{counted(len(rules), 'rule')} in {width:,} slices are more than {MAX_RULES:,} rows. "
            "Raise `min_support=`, or give `by=` fewer slices."
        )
    here, revenue = _counted(baskets, slices, rules, on_progress)
    rest = _elsewhere(rules.at(np.repeat(np.arange(len(rules)), width)), here)
    tables = Contingency(here.both, here.left, here.both + rest.both, here.left + rest.left)
    log_p_values = _two_sided(tables)
    log_adjusted = _holm(log_p_values)
    signs = np.where(tables.is_positive(), 1, -1).astype(np.int8)
    directions = signs * (log_adjusted <= math.log(ALPHA))
    causes, rows = np.zeros(len(directions), dtype=np.int8), np.flatnonzero(directions)
    is_of_pairing = _odds_ratios_differ(here.at(rows), rest.at(rows), signs[rows])
    causes[rows] = np.where(is_of_pairing, CAUSES.index("pairing"), CAUSES.index("popularity"))

    is_between_products, kept_out = between_products(rules, baskets.non_products)
    notes = baskets.notes + baskets.non_products.notes(kept_out, "the differences shown")
    uses = np.bincount(slices.baskets.values, minlength=len(baskets))
    if unplaced := int(np.count_nonzero(uses == 0)):
        lacked = "date" if slices.is_period else slices.by
        notes += (f"Put {counted(unplaced, 'basket')} with no {lacked} in no slice.",)
    if shared := int(np.count_nonzero(uses > 1)):
        notes += (f"Put {counted(shared, 'basket')} with more than one {slices.by} in each.",)
    return BaseComparison(
        by=slices.by,
        is_period=slices.is_period,
        slices=dict(zip(slices.names, slices.baskets.lengths().tolist(), strict=True)),
        rules=rules,
        provenance=provenance,
        counts=here,
        revenue=revenue,
        log_p_values=log_p_values,
        log_adjusted=log_adjusted,
        directions=directions,
        causes=causes,
        is_between_products=is_between_products,
        notes=notes,
        inputs=baskets.paths,
    )


def _counted(
    baskets: Baskets, slices: Slices, rules: RuleTable, on_progress: OnProgress
) -> tuple[RuleCounts, Floats | None]:
    """Each row's counts and revenue."""
    distinct, parts = np.unique(rules.parts, return_inverse=True)
    members, stacked = rules.itemsets.members.reordered(distinct), baskets.at(slices.baskets.values)
    counts = np.empty((len(members), len(slices.names)), dtype=np.int64)
    for number, (first, stop) in enumerate(itertools.pairwise(slices.baskets.starts.tolist())):
        on_progress(Stage.MINING, number, len(slices.names))
        contents = Ragged(stacked.contents.starts[first : stop + 1], stacked.contents.values)
        counts[:, number] = count_members(contents, len(baskets.items), members)
    both, left, right = (counts[column].ravel() for column in parts.reshape(-1, 3).T)
    here = RuleCounts(both, left, right, np.tile(slices.baskets.lengths(), len(rules)))
    if baskets.money is None:
        return here, None
    wholes, places = np.unique(rules.parts[:, WHOLE], return_inverse=True)
    itemsets = rules.itemsets.members.reordered(wholes)
    revenue = revenue_by_slice(stacked, itemsets, slices.baskets.row_of_each_value())
    return here, revenue[places].ravel()


def _elsewhere(rules: RuleTable, here: RuleCounts) -> RuleCounts:
    """The counts in all the other baskets. `rules` has the rule of each row."""
    both, left, right = rules.counts()
    return RuleCounts(
        both - here.both, left - here.left, right - here.right, rules.baskets - here.baskets
    )


def _two_sided(tables: Contingency) -> Floats:
    """The log of twice the lesser tail of Fisher's test, or NaN where there is nothing to test."""

    def of_block(rows: slice) -> Floats:
        some = Contingency(*(counts[rows] for counts in tables))
        lesser = log_p_value(some) + log_p_value(some.negated())
        is_tested = (some.one > 0) & (some.one < some.total)
        return np.where(is_tested, np.minimum(lesser + math.log(2), 0), np.nan)

    return np.concatenate([np.empty(0), *in_threads(of_block, blocks(len(tables.both)))])


def _holm(log_p_values: Floats) -> Floats:
    """The logs of Holm's adjusted p-values."""
    tests = int(np.count_nonzero(~np.isnan(log_p_values)))
    rising = np.argsort(log_p_values)[:tests]
    adjusted = np.full(len(log_p_values), np.nan)
    scaled = log_p_values[rising] + np.log(np.arange(tests, 0, -1))
    adjusted[rising] = np.minimum(np.maximum.accumulate(scaled), 0)
    return adjusted


def _odds_ratios_differ(here: RuleCounts, rest: RuleCounts, signs: Ints) -> Mask:
    """Whether the odds ratio moves with the confidence, by Woolf's test and Bonferroni's level.

    It does not if the right side's odds just rise or fall alike in all the slice's baskets.
    """
    shift, variance = np.zeros((2, len(signs)))
    for sign, counts in ((1, here), (-1, rest)):
        # Haldane's half keeps an empty cell finite.
        cells = np.stack(Contingency(*counts).cells()) + 0.5
        shift += sign * np.log(cells[0] * cells[3] / (cells[1] * cells[2]))
        variance += (1 / cells).sum(axis=0)
    least = -NormalDist().inv_cdf(ALPHA / max(len(signs), 1))
    differ: Mask = (signs * shift > least * np.sqrt(variance)) & (here.right > 0) & (rest.right > 0)
    return differ
