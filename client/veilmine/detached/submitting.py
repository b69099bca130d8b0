"""`submit`: send a job, and keep what is needed to open its result later."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from veilmine.detached.pending import PendingJob
from veilmine.detached.record import Record, Ticket, prepare_folder
from veilmine.outsourcing.consent import choose_privacy
from veilmine.outsourcing.disguise import disguise
from veilmine.outsourcing.exchange import Exchange
from veilmine.question import Question
from veilmine.rules.categories import Categories
from veilmine.rules.filters import RuleFilter
from veilmine.sales.reader import Source, with_options
from veilmine.thresholds import Share
from veilmine_common import symbols_codec
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, check_output
from veilmine_common.invite import Invite
from veilmine_common.progress import OnProgress, Stage, ignore_progress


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
    question = Question.parse(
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
    baskets, asked, sent = question.put_to(source, is_remote=True)
    # Only this process knows what was piped in.
    for output in (outputs or {}).values():
        check_output(Path(output), baskets.paths)
    disguised = disguise(baskets, sent.min_count)
    request = symbols_codec.encode_request(sent, disguised.baskets_of_symbol, disguised.baskets)
    with Exchange(baskets, sent, invite, None, progress).job() as job:
        try:
            job.upload(0, request, detach=True)
            ticket = Ticket(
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
            return PendingJob(Record.create(ticket, baskets, disguised.item_of_symbol), ticket)
        except BaseException:
            # Without its record, no one could ever open the result.
            job.end_in_parting(0)
            raise


def _absolute(path: PathLike) -> str:
    return str(Path(path).absolute())
