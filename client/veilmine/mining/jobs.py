"""`submit`: send a job, and keep what is needed to open its result later."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from veilmine.mining.job_record import JobRecord, JobTicket, prepare_folder
from veilmine.mining.request import MiningRequest, check_way_to_verify, conclude
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import choose_privacy
from veilmine.protocol.exchange import Exchange
from veilmine.protocol.sealed_job import SealedJob, open_reply
from veilmine.protocol.symbols import disguise
from veilmine.rules.filters import RuleFilter
from veilmine.rules.result import Disclosure, MiningResult
from veilmine.sales.categories import Categories
from veilmine.sales.reader import Source, with_options
from veilmine.thresholds import Share
from veilmine_common import batch_file
from veilmine_common.errors import (
    AccessDeniedError,
    InputError,
    NoSuchJobError,
    UnreachableError,
    UntrustedProviderError,
    VeilmineError,
    VerificationError,
)
from veilmine_common.files import PathLike, check_output, staged, sync_folder
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.protocol import codecs
from veilmine_common.protocol.invite import Invite
from veilmine_common.protocol.transport import PROTOCOL_VERSION
from veilmine_common.wire import mining_pb2 as wire

# MERGED: A job that has been sent: asking after it, fetching its result, and cancelling it.

_ROUND = 0
_SHORT_ID = 8


@dataclass(frozen=True)
class JobStatus:
    # queued, running, ready, downloaded, rejected, failed, gone or unknown.
    state: str
    # Why, for the last four.
    detail: str = ""
    # When the provider deletes a result that is ready.
    kept_until: datetime | None = None


class PendingJob:
    """It stays among `pending_jobs()` until `cancel` or `forget`."""

    def __init__(self, record: JobRecord, ticket: JobTicket) -> None:
        self._record, self._ticket = record, ticket
        self.id = ticket.key.job_id.hex()
        self.short_id = self.id[:_SHORT_ID]
        self.provider = str(ticket.invite.address)
        self.sales_file, self.outputs = ticket.sales_file, ticket.outputs
        self.inputs = (record.path, *map(Path, ticket.inputs))
        self.submitted_at = datetime.fromtimestamp(ticket.submitted_at, UTC)
        self.has_rules = ticket.asked.min_confidence is not None

    def __repr__(self) -> str:
        return f"<job {self.short_id} at {self.provider}>"

    def through(self, invite: PathLike) -> "PendingJob":
        """The same job by a newer invite, for a provider that has moved or replaced the token."""
        newer = Invite.load(Path(invite))
        if newer.signing_key != self._ticket.invite.signing_key:
            raise InputError(f"{invite} is from another provider than job {self.short_id}.")
        inputs = [*self._ticket.inputs, str(Path(invite).absolute())]
        return PendingJob(self._record, replace(self._ticket, invite=newer, inputs=inputs))

    def status(self) -> JobStatus:
        if self._record.rejection.exists():
            return JobStatus("rejected", self._record.rejection.read_text("utf-8"))
        if self._record.reply.exists():
            return JobStatus("downloaded")
        stages: list[Stage] = []
        try:
            with self._job(lambda stage, *_: stages.append(stage)) as job:
                until = job.watch(_ROUND)
        except NoSuchJobError as error:
            return JobStatus("gone", str(error))
        except (UnreachableError, AccessDeniedError, UntrustedProviderError) as error:
            return JobStatus("unknown", str(error))
        except VeilmineError as error:
            return JobStatus("failed", str(error))
        if until is None:
            return JobStatus("queued" if stages[-1] is Stage.QUEUED else "running")
        # The provider chose the number, which need not be a date at all.
        return JobStatus("ready", kept_until=datetime.fromtimestamp(min(max(until, 0), 2**33), UTC))

    def fetch(
        self,
        progress: OnProgress = ignore_progress,
        *,
        filter: RuleFilter | None = None,
        verify: str | None = None,
    ) -> MiningResult:
        """Waits for the job to end. Interrupting this leaves the job as it is.

        `filter` and `verify` take the place of those that the job was sent with.
        """
        record, ticket = self._record, self._ticket
        verify = ticket.verify if verify is None else verify
        check_way_to_verify(verify)
        if record.rejection.exists():
            raise VerificationError(record.rejection.read_text("utf-8"))
        baskets, item_of_symbol = record.baskets_and_symbols()
        wanted = ticket.filter if filter is None else filter
        wanted.marked(baskets.items)
        if not record.reply.exists():
            self._download(progress)
        patterns = codecs.decode_reply(self._opened(batch_file.read_batches(record.reply)))
        exchange = Exchange(baskets, ticket.sent, ticket.invite, None, progress)
        with self._rejecting_for_good():
            rules, checked = exchange.checked(patterns, item_of_symbol, verify)
        digest, received = ticket.request_digest.hex(), record.reply.stat().st_size
        disclosure = Disclosure("symbols", self.provider, None, digest, ticket.bytes_sent, received)
        answer = (rules, disclosure, checked)
        result = conclude(answer, baskets, ticket.asked, ticket.sent, self.inputs)
        return result.filter(wanted)

    def cancel(self) -> None:
        """Stop it, and delete it at the provider and here."""
        if not (self._record.reply.exists() or self._record.rejection.exists()):
            # Revoking an invite has cancelled its jobs.
            with suppress(NoSuchJobError, AccessDeniedError), self._job(ignore_progress) as job:
                job.end(_ROUND)
        self.forget()

    def forget(self) -> None:
        """Delete the record here, without a word to the provider."""
        self._record.delete()

    def _download(self, progress: OnProgress) -> None:
        with self._job(progress, patient=True) as job:
            job.wait(_ROUND)
            with staged(self._record.reply, private=True) as draft:
                # Decoding is what bounds the reply, so it sets the pace of the writing.
                written = batch_file.copied_to(draft, job.download(_ROUND))
                codecs.decode_reply(self._opened(written))
            sync_folder(self._record.reply.parent)
            job.end_best_effort(_ROUND)

    def _opened(self, batches: Iterable[wire.Batch]) -> Iterator[wire.ReplyPart]:
        return open_reply(self._ticket.key, _ROUND, self._ticket.request_digest, batches)

    @contextmanager
    def _rejecting_for_good(self) -> Iterator[None]:
        """A wrong result that could be fetched again might pass a check by sample."""
        try:
            yield
        except VerificationError as error:
            with staged(self._record.rejection, private=True) as draft:
                draft.write_text(str(error), "utf-8")
            raise

    @contextmanager
    def _job(self, progress: OnProgress, patient: bool = False) -> Iterator[SealedJob]:
        try:
            with connect(self._ticket.invite, progress, patient) as connection:
                # It took the job, so silence now is an outage and no wrong address.
                connection.has_answered = True
                yield SealedJob(connection, self._ticket.key)
        except NoSuchJobError:
            self._refuse_another_tenant()
            raise

    def _refuse_another_tenant(self) -> None:
        """A tenant has one token at a time, so two that both work are two tenants'."""
        invite, first_token = self._ticket.invite, self._record.ticket().invite.token
        if invite.token == first_token:
            return
        try:
            with connect(replace(invite, token=first_token), ignore_progress, False) as connection:
                connection.call(wire.GetSealingKeyRequest(protocol_version=PROTOCOL_VERSION))
        except AccessDeniedError:
            return
        raise InputError(
            f"That invite is another tenant's than the one that sent job {self.short_id}. "
            "Give that tenant's invite, or leave out --provider."
        )


def pending_jobs() -> list[PendingJob]:
    """The oldest first."""
    jobs = [PendingJob(record, record.ticket()) for record in JobRecord.all()]
    return sorted(jobs, key=lambda job: job.submitted_at)


def pending_job(start_of_id: str | None = None) -> PendingJob:
    """The id can be left out while there is only one."""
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


def submit(
    source: Source,
    *,
    provider: PathLike,
    privacy: str | None = None,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share | None = "auto",
    max_length: int | None = None,
    closed: bool = False,
    maximal: bool = False,
    top_k: int | None = None,
    categories: Categories | None = None,
    filter: RuleFilter | None = None,
    algorithm: str = "auto",
    engine: str = "native",
    verify: str = "auto",
    outputs: Mapping[str, PathLike] | None = None,
    progress: OnProgress = ignore_progress,
    **reading: Any,
) -> PendingJob:
    """Like `mine`, but returns once the provider has the job on disk. It needs `symbols`.

    `outputs` names the files that `veilmine jobs fetch` will write, by their options.
    """
    source = with_options(source, reading)
    invite = Invite.load(Path(provider))
    if choose_privacy(privacy, invite) == "blind":
        raise InputError(
            "A blind job needs its client for every round, so it cannot be detached. "
            "Leave out --detach, or accept --privacy symbols."
        )
    question = MiningRequest.parse(
        min_support=min_support,
        min_count=min_count,
        min_confidence=min_confidence,
        max_length=max_length,
        closed=closed,
        maximal=maximal,
        top_k=top_k,
        algorithm=algorithm,
        engine=engine,
        verify=verify,
        categories=categories,
        filter=filter,
        is_blind=False,
    )
    prepare_folder()
    progress(Stage.READING, 0, 0)
    baskets, asked, sent = question.resolve(source, is_remote=True)
    # Only this process knows what was piped in.
    for output in (outputs or {}).values():
        check_output(Path(output), baskets.paths)
    disguised = disguise(baskets, sent.min_count)
    request = codecs.encode_request(sent, disguised.baskets_of_symbol, disguised.baskets)
    with Exchange(baskets, sent, invite, None, progress).job() as job:
        try:
            job.upload(0, request, detach=True)
            ticket = JobTicket(
                invite,
                job.key,
                job.request_digest,
                job.connection.bytes_sent,
                time.time(),
                _absolute(baskets.paths[0]) if baskets.paths else None,
                [_absolute(path) for path in (*baskets.paths, provider)],
                asked,
                sent,
                question.verify,
                {option: _absolute(path) for option, path in (outputs or {}).items()},
                question.filter,
            )
            return PendingJob(JobRecord.create(ticket, baskets, disguised.item_of_symbol), ticket)
        except BaseException:
            # Without its record, no one could ever open the result.
            job.end_best_effort(0)
            raise


def _absolute(path: PathLike) -> str:
    return str(Path(path).absolute())
