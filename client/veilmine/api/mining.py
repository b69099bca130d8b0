"""`mine`, `submit` and the pending jobs, and the result that they give."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from veilmine.mining import run
from veilmine.mining.job_record import JobRecord
from veilmine.mining.jobs import DetachedJob
from veilmine.mining.request import MiningOptions
from veilmine.protocol.embedded import EmbeddedProvider
from veilmine.rules import ranking, writing
from veilmine.rules.filters import RuleFilter
from veilmine.rules.result import BaseMiningResult, BlindRound
from veilmine.sales.reader import SalesSource
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, staged
from veilmine_common.progress import OnProgress, ignore_progress


class MiningResult(BaseMiningResult):
    """The itemsets and rules that were found, to filter, explain and save."""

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
        check_targets(rules, itemsets, report, self.inputs)
        with ExitStack() as drafts:

            def draft_of(target: PathLike) -> Path:
                return drafts.enter_context(staged(Path(target), private=True))

            if rules:
                form = writing.format_of(Path(rules))
                worth = ranking.opportunity(self.rules) if self.sort == "opportunity" else None
                draft = draft_of(rules)
                writing.write_rules(self.rules, self.provenance(), draft, form, progress, worth)
            if itemsets:
                form = writing.format_of(Path(itemsets))
                writing.write_itemsets(self.itemsets, draft_of(itemsets), form, progress)
            if report:
                from veilmine.report.pages.mining import mining_page

                mining_page(self).write(draft_of(report))


class PendingJob(DetachedJob):
    """A job that `submit` has sent. It stays among `pending_jobs()` until `cancel` or `forget`."""

    def fetch(
        self,
        progress: OnProgress = ignore_progress,
        *,
        filter: RuleFilter | None = None,
        verify: str | None = None,
    ) -> MiningResult:
        """Wait for the job to end, and check its result. An interruption leaves the job as it is.

        `filter` and `verify` take the place of those that the job was sent with.
        """
        return MiningResult(**vars(super().fetch(progress, filter=filter, verify=verify)))


def mine(
    source: SalesSource,
    *,
    provider: PathLike | EmbeddedProvider | None = None,
    budget: str | int = "2GB",
    progress: OnProgress = ignore_progress,
    on_round: Callable[[BlindRound], None] = lambda _: None,
    **options: Unpack[MiningOptions],
) -> MiningResult:
    """Find every itemset and rule at or over the thresholds.

    `source` is a file, a frame, the result of `read_baskets`, or lists of names. Without
    `min_support` or `min_count`, thresholds that give a readable list are chosen; with one,
    `min_confidence` is 50% by default. With `min_confidence=None` only itemsets are found.
    `max_length` bounds an itemset's items. `closed` and `maximal` select among the itemsets, and
    leave the rules whole. `top_k` raises the threshold, of the rules too, to the count of the last
    itemset. `categories` maps items to what is mined in their place. `filter` is a `RuleFilter`.
    `sort` ranks by "evidence", "revenue" or "opportunity".

    `provider` is an invite file or an `EmbeddedProvider`; without one, a provider runs on this
    machine for the length of the call. `engine` and `algorithm` choose its miner. `privacy` is
    "blind", the default for a remote provider, or "symbols". `budget` bounds the traffic of blind
    mining, and `on_round` hears each level's cost before it is paid. A remote provider's whole
    result is checked, unless `verify` is "sample"; "full" checks the embedded provider's too.
    Other keywords are those of `read_baskets`.
    """
    result = run.mine(
        source, provider=provider, budget=budget, progress=progress, on_round=on_round, **options
    )
    return MiningResult(**vars(result))


def submit(
    source: SalesSource,
    *,
    provider: PathLike,
    outputs: Mapping[str, PathLike] | None = None,
    progress: OnProgress = ignore_progress,
    **options: Unpack[MiningOptions],
) -> PendingJob:
    """Send a job as `mine` does, but return once the provider has it on disk. It needs `symbols`.

    `outputs` names the files that `veilmine jobs fetch` will write, by their options.
    """
    if options.get("sort", "evidence") != "evidence":
        raise InputError("A job is sorted when it is fetched, so leave out `sort=` until then.")
    return PendingJob.submit(source, provider, options, outputs or {}, progress)


def pending_jobs() -> list[PendingJob]:
    """All pending jobs, the oldest first."""
    jobs = [PendingJob(record, record.ticket()) for record in JobRecord.all()]
    return sorted(jobs, key=lambda job: job.submitted_at)


def pending_job(start_of_id: str | None = None) -> PendingJob:
    """The job whose id starts so. The id can be left out while only one job is pending."""
    start = (start_of_id or "").strip().lower()
    found = [record for record in JobRecord.all() if record.path.stem.startswith(start)]
    if len(found) == 1:
        return PendingJob(found[0], found[0].ticket())
    if found:
        raise InputError("More than one job is pending. Give the id that `veilmine jobs` shows.")
    raise InputError(
        f"No pending job has the id {start_of_id!r}. See `veilmine jobs`."
        if start
        else "No job is pending. `veilmine mine --detach` sends one."
    )


def check_targets(
    rules: PathLike | None,
    itemsets: PathLike | None,
    report: PathLike | None,
    inputs: Iterable[Path],
) -> None:
    """Refuse a file that `save` could not or must not write, before any long work."""
    writing.check_targets(rules, itemsets, report, list(inputs))
    if report:
        from veilmine.report import check_page_target

        check_page_target(report)
