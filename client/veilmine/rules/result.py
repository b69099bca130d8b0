"""What `mine` returns."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from veilmine.phrasing import counted, percent
from veilmine.rules import evidence, files
from veilmine.rules.filters import RuleFilter
from veilmine.rules.findings import Finding, findings_of
from veilmine.rules.provenance import Provenance
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine.sales.baskets import Baskets
from veilmine.thresholds import parse_count
from veilmine_common.blind.shape import Shape
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, staged
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress, ignore_progress
from veilmine_common.ragged import Ragged


@dataclass(frozen=True)
class BlindRound:
    """One level of blind mining, as it is known before it is paid for."""

    # Of the itemsets that it counts.
    length: int
    shape: Shape
    # An upper bound on its bytes, in both directions.
    traffic: int


@dataclass(frozen=True, eq=False)
class Disclosure:
    """What the provider was given."""

    privacy: str
    address: str
    # Known for the embedded provider only.
    process_id: int | None
    # Of the last round's request.
    request_digest: str
    bytes_sent: int
    bytes_received: int
    # With `symbols`.
    baskets_of_symbol: Ragged | None = field(default=None, repr=False)
    # With `blind`.
    rounds: tuple[BlindRound, ...] = ()


@dataclass(frozen=True, eq=False)
class MiningResult:
    itemsets: ItemsetTable
    rules: RuleTable
    baskets: int
    min_count: int
    min_confidence: Fraction | None
    # How the file was read, and what was left out.
    notes: tuple[str, ...]
    # A sentence on how the result was verified.
    checked: str
    disclosure: Disclosure = field(repr=False)
    asked: Task = field(repr=False)
    # What was mined, and its rules before any filter.
    sales: Baskets = field(repr=False)
    mined: RuleTable = field(repr=False)
    # The sales file and the invite, which `save` must not overwrite.
    inputs: tuple[Path, ...] = field(default=(), repr=False)
    filters: tuple[RuleFilter, ...] = field(default=(), repr=False)

    def filter(self, given: RuleFilter | None = None, /, **conditions: Any) -> Self:
        """A result with only some of the rules. The keywords are those of `RuleFilter`.

        If no rules were asked for, it has only some of the itemsets.
        """
        wanted = replace(given or RuleFilter(), **conditions)
        if not wanted:
            return self
        itemsets, rules = self.itemsets, self.rules
        if self.min_confidence is None:
            itemsets = wanted.among_itemsets(itemsets)
            left = counted(len(self.itemsets) - len(itemsets), "itemset")
            note = f"Left out {left} by the filters."
        else:
            rules, left_out = wanted.apply(rules, self.mined)
            reasons = (f"{counted(count, 'rule')} {why}" for why, count in left_out if count)
            note = f"Left out {', '.join(reasons) or 'no rule by the filters'}."
        notes, filters = (*self.notes, note), (*self.filters, wanted)
        return replace(self, itemsets=itemsets, rules=rules, notes=notes, filters=filters)

    def strongest(self, limit: int = 10, *, varied: bool = True) -> RuleTable:
        """By strength of evidence. If `varied`, b => a does not follow a => b while others wait."""
        limit = parse_count(limit, "limit")
        return self.rules.at(evidence.strongest(self.rules, limit, varied=varied))

    def findings(self, limit: int = 10) -> list[Finding]:
        """The strongest rules, in plain words."""
        return findings_of(self.strongest(limit), self.mined)

    def summary(self) -> str:
        kind = "" if self.asked.kind == "all" else f"{self.asked.kind} "
        itemsets = counted(len(self.itemsets), f"{kind}itemset")
        found = f"Found {itemsets} in at least {counted(self.min_count, 'basket')}"
        if self.min_confidence is None:
            return f"{found}."
        rules = counted(len(self.mined), "rule")
        kept = f" The filters keep {len(self.rules):,}." if self.filters else ""
        confidence = percent(self.min_confidence)
        return f"{found}, and {rules} with at least {confidence} confidence.{kept}"

    def provenance(self) -> Provenance:
        filters = (RuleFilter(max_length=self.asked.max_length), *self.filters)
        return Provenance.of(self.min_count, self.min_confidence, self.sales.is_grouped, filters)

    def advice(self) -> str:
        """What to try if nothing was found, and otherwise nothing."""
        from veilmine.rules.advice import advice

        return advice(self)

    def save(
        self,
        rules: PathLike | None = None,
        itemsets: PathLike | None = None,
        *,
        report: PathLike | None = None,
        progress: OnProgress = ignore_progress,
    ) -> None:
        """Write any of these, as private files in the formats named. On an error none appears."""
        if not (rules or itemsets or report):
            raise InputError("There is nowhere to save to. Give rules=, itemsets= or report=.")
        files.check_targets(rules, itemsets, report, self.inputs)
        with ExitStack() as drafts:
            if rules:
                draft = drafts.enter_context(staged(Path(rules), private=True))
                form = files.format_of(Path(rules))
                files.write_rules(self.rules, self.provenance(), draft, form, progress)
            if itemsets:
                draft = drafts.enter_context(staged(Path(itemsets), private=True))
                files.write_itemsets(
                    self.itemsets, draft, files.format_of(Path(itemsets)), progress
                )
            if report:
                from veilmine.rules.page import mining_page

                mining_page(self).write(drafts.enter_context(staged(Path(report), private=True)))
