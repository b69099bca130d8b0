"""`recount`, `compare` and `together`, which run on this machine, and their results."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from veilmine.api.mining import check_targets
from veilmine.io import table_writer
from veilmine.mining.request import MiningOptions, MiningRequest
from veilmine.rules import writing
from veilmine.rules.comparison import BaseComparison, compare_slices, slices_of
from veilmine.rules.filters import RuleFilter
from veilmine.rules.native import mine_here
from veilmine.rules.offers import MAX_OFFERS, BaseOfferList, choose_offers
from veilmine.rules.provenance import Provenance
from veilmine.rules.recounting import BaseRecount, recount_rules
from veilmine.rules.sources import RulesSource, listed_rules, origin_of
from veilmine.sales.categories import Categories, grouped_if_asked
from veilmine.sales.details import DetailsWanted
from veilmine.sales.reader import SalesSource, as_baskets, with_details, with_options
from veilmine.thresholds import Share, parse_count
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike, staged, staged_together
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.progress import OnProgress, Stage, ignore_progress


class Recount(BaseRecount):
    """The same rules in the same order, with the counts of other sales."""

    def save(self, path: PathLike, *, progress: OnProgress = ignore_progress) -> None:
        """Write them as a private RULES file, in the format that its name says."""
        check_targets(path, None, None, self.inputs)
        with staged(Path(path), private=True) as draft:
            form = writing.format_of(Path(path))
            writing.write_rules(self.rules, self.provenance(), draft, form, progress)


class Comparison(BaseComparison):
    """Every rule in every slice, and where they differ beyond chance."""

    def save(
        self,
        table: PathLike | None = None,
        *,
        report: PathLike | None = None,
        progress: OnProgress = ignore_progress,
    ) -> None:
        """Write the table, the page or both, as private files. On an error neither appears."""
        if not (table or report):
            raise InputError("There is nowhere to save to. Give table= or report=.")
        check_targets(None, table, report, self.inputs)
        with staged_together() as draft_of:
            if table:
                form = table_writer.format_of(Path(table))
                writing.write_rows(draft_of(table), form, len(self), self.columns, progress)
            if report:
                from veilmine.report.pages.comparison import comparison_page

                comparison_page(self).write(draft_of(report))


class OfferList(BaseOfferList):
    """What to offer beside each item of the catalogue."""

    def save(self, path: PathLike, *, progress: OnProgress = ignore_progress) -> None:
        """Write it as a private table, in the format that its name says."""
        form = table_writer.check_table_target(path, self.inputs)
        with staged(Path(path), private=True) as draft:
            writing.write_rows(draft, form, len(self), self.columns, progress)


def recount(
    rules: RulesSource,
    source: SalesSource,
    *,
    categories: Categories | None = None,
    progress: OnProgress = ignore_progress,
    **reading: Any,
) -> Recount:
    """Count these rules in other sales, also where they are rare or never occur.

    `rules` is a mining result, a RULES file, a frame of rules or a list of them. Rules between
    categories need the same `categories`. Other keywords are those of `read_baskets`.
    """
    source = with_options(source, reading)
    origin, given = origin_of(rules), listed_rules(rules)
    progress(Stage.READING, 0, 0)
    baskets = grouped_if_asked(as_baskets(source), categories)
    with announcing_compilation(progress):
        return Recount(**vars(recount_rules(given, origin, baskets)))


def compare(
    source: SalesSource,
    by: str,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share = "auto",
    max_length: int | None = None,
    categories: Categories | None = None,
    filter: RuleFilter | None = None,
    progress: OnProgress = ignore_progress,
    **reading: Any,
) -> Comparison:
    """Mine all the sales as `mine` does, and test each rule in each slice against the rest.

    `by` is a column, or "weekday", "month", "quarter" or "year". The chance that any difference
    is false is at most 5%. Other keywords are those of `read_baskets`.
    """
    if min_confidence is None:
        raise InputError("Only rules are compared, so `min_confidence=` cannot be None.")
    if not isinstance(by, str | int) or not (by := str(by).strip()):
        raise InputError("Give `by=` one column, or weekday, month, quarter or year.")
    options = MiningOptions(
        min_support=min_support,
        min_count=min_count,
        min_confidence=min_confidence,
        max_length=max_length,
        categories=categories,
        filter=filter,
    )
    source = with_details(with_options(source, reading), DetailsWanted(by=by))
    job = MiningRequest.parse(source, None, options).resolve(progress)
    baskets, asked = job.baskets, job.asked
    slices = slices_of(baskets, by)
    mined = mine_here(baskets, job.sent, progress)
    rules, _ = job.filter.apply(mined, mined, baskets.families)
    baskets = replace(baskets, non_products=baskets.non_products.amended(job.filter.sought))
    provenance = Provenance.of(asked.min_count, asked.min_confidence, baskets.is_grouped, ())
    with announcing_compilation(progress):
        return Comparison(**vars(compare_slices(baskets, slices, rules, provenance, progress)))


def together(
    source: SalesSource, *, top: int = 5, progress: OnProgress = ignore_progress, **reading: Any
) -> OfferList:
    """For every item, the `top` products to offer beside it, with their codes if there are any.

    It needs no threshold. Other keywords are those of `read_baskets`.
    """
    if (top := parse_count(top, "`top=`")) > MAX_OFFERS:
        raise LimitError(f"`top=` {top:,} is over the limit of {MAX_OFFERS} offers for an item.")
    source = with_details(with_options(source, reading), DetailsWanted(days=True, codes=True))
    progress(Stage.READING, 0, 0)
    baskets = as_baskets(source)
    with announcing_compilation(progress):
        return OfferList(**vars(choose_offers(baskets, top, progress)))
