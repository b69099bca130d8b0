"""Detached jobs: the owner sends one and leaves, and later fetches or cancels it."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from veilmine.mining.job_record import (
    SHORT_ID,
    DamagedRecordError,
    JobRecord,
    JobTicket,
    prepare_folder,
)
from veilmine.mining.request import MiningOptions, MiningRequest, PreparedJob
from veilmine.protocol.channel import connect
from veilmine.protocol.consent import read_invite
from veilmine.protocol.exchange import Answer, Exchange
from veilmine.protocol.sealed_job import SealedJob, open_reply
from veilmine.protocol.symbols import disguise
from veilmine.protocol.verification import check_result, parse_verify
from veilmine.rules.filters import RuleFilter
from veilmine.rules.result import BaseMiningResult, Disclosure
from veilmine.sales.reader import SalesSource
from veilmine_common import batch_file
from veilmine_common.errors import (
    AccessDeniedError,
    InputError,
    NoSuchJobError,
    TamperingError,
    UnreachableError,
    UntrustedProviderError,
    VeilmineError,
    VerificationError,
)
from veilmine_common.files import PathLike, check_output, staged, sync_folder
from veilmine_common.patterns import Patterns
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.protocol import codecs
from veilmine_common.protocol.transport import PROTOCOL_VERSION
from veilmine_common.wire import mining_pb2 as wire

# A detached job has this one round.
_ROUND = 0


@dataclass(frozen=True)
class JobStatus:
    """How far a pending job has come."""

    # queued, running, ready, downloaded, rejected, failed, gone, damaged or unknown.
    state: str
    # Why, for the last five.
    detail: str = ""
    # When the provider deletes a result that is ready.
    kept_until: datetime | None = None


class DetachedJob:
    """A job that a provider holds, and whose key and baskets are in a record here.

    If the record is damaged, only the id is known, and the job can only be forgotten.
    """

    def __init__(self, record: JobRecord, ticket: JobTicket | None) -> None:
        self._record, self._known_ticket = record, ticket
        self.id = record.path.stem
        self.short_id = self.id[:SHORT_ID]
        self.provider = str(ticket.invite.address) if ticket else "unknown"
        self.sales_file = ticket.sales_file if ticket else None
        self.outputs = ticket.outputs if ticket else {}
        self.inputs = (record.path, *map(Path, ticket.inputs if ticket else ()))
        sent_at = ticket.submitted_at if ticket else record.path.lstat().st_mtime
        self.submitted_at = datetime.fromtimestamp(sent_at, UTC)
        self.has_rules = not ticket or ticket.asked.min_confidence is not None

    @classmethod
    def of_records(cls, records: Iterable[JobRecord]) -> Iterator[Self]:
        """The jobs of these records, but for any that another process has just deleted."""
        for record in records:
            with suppress(InputError, FileNotFoundError):
                try:
                    yield cls(record, record.ticket())
                except DamagedRecordError:
                    yield cls(record, None)

    @property
    def _ticket(self) -> JobTicket:
        """The ticket, or the error that says why there is none."""
        return self._known_ticket or self._record.ticket()

    @classmethod
    def submit(
        cls,
        source: SalesSource,
        provider: PathLike,
        options: MiningOptions,
        outputs: Mapping[str, PathLike],
        progress: OnProgress,
    ) -> Self:
        """Steps 1 to 4: send a job, and store what is needed to open its result later."""
        invite = read_invite(provider)
        request = MiningRequest.parse(source, invite, options)
        if request.privacy != "symbols":
            raise InputError(
                "A blind job needs its client for every round, so it cannot be detached. "
                "Call `mine` instead, or accept `privacy='symbols'`."
            )
        prepare_folder()
        prepared = request.resolve(progress)
        baskets, task = prepared.baskets, prepared.sent
        # Only this process knows what was piped in.
        for output in outputs.values():
            check_output(Path(output), baskets.paths)
        sent = disguise(baskets, task.min_count)
        with Exchange(baskets, task, invite, None, progress).job() as job:
            try:
                job.upload(_ROUND, sent.request(task), detach=True)
                ticket = JobTicket(
                    invite=invite,
                    key=job.key,
                    request_digest=job.request_digest,
                    bytes_sent=job.connection.bytes_sent,
                    submitted_at=time.time(),
                    sales_file=_absolute(baskets.paths[0]) if baskets.paths else None,
                    inputs=[_absolute(path) for path in (*baskets.paths, provider)],
                    asked=prepared.asked,
                    sent=task,
                    verify=request.verify,
                    outputs={option: _absolute(path) for option, path in outputs.items()},
                    filter=request.filter,
                )
                return cls(JobRecord.create(ticket, baskets, sent.item_of_symbol), ticket)
            except BaseException:
                # Without its record, no one could ever open the result.
                job.end_best_effort(_ROUND)
                raise

    def __repr__(self) -> str:
        return f"<job {self.short_id} at {self.provider}>"

    def through(self, invite: PathLike) -> Self:
        """The same job by a newer invite, for a provider that has moved or replaced the token."""
        newer = read_invite(invite)
        if newer.signing_key != self._ticket.invite.signing_key:
            raise InputError(f"{invite} is from another provider than job {self.short_id}.")
        inputs = [*self._ticket.inputs, _absolute(invite)]
        return type(self)(self._record, replace(self._ticket, invite=newer, inputs=inputs))

    def status(self) -> JobStatus:
        """The job's state. Only one without a reply or a rejection here needs the provider."""
        stages: list[Stage] = []
        try:
            self._known_ticket = self._ticket
            if rejection := self._record.why_rejected():
                return JobStatus("rejected", rejection)
            if self._record.reply.exists():
                return JobStatus("downloaded")
            with self._job(lambda stage, *_: stages.append(stage)) as job:
                until = job.watch(_ROUND)
        except DamagedRecordError as error:
            return JobStatus("damaged", str(error))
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
    ) -> BaseMiningResult:
        """Step 6: wait for the reply, keep it, and check it."""
        record, ticket = self._record, self._ticket
        verify = parse_verify(ticket.verify if verify is None else verify)
        if rejection := record.why_rejected():
            raise VerificationError(rejection)
        baskets, item_of_symbol = record.baskets_and_symbols()
        wanted = ticket.filter if filter is None else filter
        wanted.marked(baskets.items)
        patterns = self._kept_reply(progress)
        with self._rejecting_for_good():
            rules, checked = check_result(
                patterns, ticket.sent, item_of_symbol, baskets, verify, progress
            )
        digest, received = ticket.request_digest.hex(), record.reply.stat().st_size
        disclosure = Disclosure("symbols", self.provider, None, digest, ticket.bytes_sent, received)
        job = PreparedJob(baskets, ticket.asked, ticket.sent, wanted)
        return job.conclude(Answer(rules, disclosure, checked), self.inputs)

    def cancel(self) -> None:
        """Stop the job, and delete it at the provider and here."""
        if not (self._record.reply.exists() or self._record.rejection.exists()):
            # Revoking an invite has cancelled its jobs.
            with suppress(NoSuchJobError, AccessDeniedError), self._job(ignore_progress) as job:
                job.end(_ROUND)
        self.forget()

    def forget(self) -> None:
        """Delete the record here, without a word to the provider."""
        self._record.delete()

    def _kept_reply(self, progress: OnProgress) -> Patterns:
        """The reply in the record, which is downloaded first if it is missing or damaged."""
        reply = self._record.reply

        def read() -> Patterns:
            return codecs.decode_reply(self._opened(batch_file.read_batches(reply)))

        # It opened when it was stored, so only damage here can keep it from opening now.
        with suppress(FileNotFoundError, TamperingError):
            return read()
        try:
            self._download(progress)
        except NoSuchJobError:
            if not reply.exists():
                raise
            raise self._record.damaged(
                f"{reply} is damaged, and the provider no longer has the result. Restore it"
            ) from None
        return read()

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
        """Record a failed check, as a wrong result might pass a second check by sample."""
        try:
            yield
        except VerificationError as error:
            with staged(self._record.rejection, private=True) as draft:
                draft.write_bytes(str(error).encode())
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
        """Refuse a second token that works beside the first: a tenant has one at a time."""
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
            "Give that tenant's invite, or leave out `provider=`."
        )


def _absolute(path: PathLike) -> str:
    return str(Path(path).absolute())
