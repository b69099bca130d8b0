"""`mine`, `submit` and the pending jobs, and the result that they give."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from veilmine.groups.result import BaseGroupResult
from veilmine.io.table_writer import save_table
from veilmine.mining import run
from veilmine.mining.job_record import JobRecord
from veilmine.mining.jobs import DetachedJob
from veilmine.mining.request import MiningOptions
from veilmine.protocol.embedded import EmbeddedProvider
from veilmine.rules import ranking, writing
from veilmine.rules.filters import RuleFilter
from veilmine.rules.result import BaseMiningResult, BlindRound
from veilmine.sales.categories import Categories
from veilmine.sales.reader import SalesSource
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, staged_together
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
        with staged_together() as draft_of:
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


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupResult(MiningResult, BaseGroupResult):
    """The result of all a group's sales, with what this member's shop is missing."""

    def save_left_out(self, path: PathLike) -> None:
        """Write this shop's products that were left out, as a table that `names` can take."""
        columns = {"item": self.left_out, "common name": [""] * len(self.left_out)}
        save_table(path, columns, self.inputs)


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
    group: PathLike | None = None,
    names: Categories | None = None,
    wait: bool = True,
    on_waiting: Callable[[tuple[str, ...]], None] = lambda _: None,
    on_group_result: Callable[[GroupResult], None] = lambda _: None,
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

    With `group`, a GROUP file that was joined, the result is a `GroupResult` of all its members'
    sales. Products match by name, by the table `names`, or by `code_column`. `on_waiting` hears who
    is missing. With `wait=False` a `WaitingError` tells that, and the same call later goes on.
    Save in `on_group_result`: until that has returned, the same call gives the result again.

    Other keywords are those of `read_baskets`.
    """
    if group is not None:
        from veilmine.groups.records import membership_in
        from veilmine.groups.run import GroupRequest, mining_together

        if provider is not None:
            raise InputError(
                "A group has the provider that you joined it at. Leave out `provider=`."
            )
        member = membership_in(group)
        request = GroupRequest.of(source, options, names, progress)
        inputs = (*request.products.sales.paths, Path(group).absolute())
        with mining_together(
            request, member, inputs, waits=wait, on_progress=progress, on_waiting=on_waiting
        ) as found:
            on_group_result(pooled := GroupResult(**vars(found)))
        return pooled
    if names is not None:
        raise InputError("`names=` matches products in a group. Give `group=` too.")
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
    """All pending jobs, the oldest first. One whose record cannot be read is "damaged"."""
    return sorted(PendingJob.of_records(JobRecord.all()), key=lambda job: job.submitted_at)


def pending_job(start_of_id: str | None = None) -> PendingJob:
    """The job whose id starts so. The id can be left out while only one job is pending."""
    start = (start_of_id or "").strip().lower()
    records = [record for record in JobRecord.all() if record.path.stem.startswith(start)]
    found = list(PendingJob.of_records(records))
    if len(found) == 1:
        return found[0]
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
