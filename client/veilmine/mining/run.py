"""Mining while the caller waits: a request goes to a provider, and its answer comes back."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from veilmine.mining.request import MiningOptions, MiningRequest
from veilmine.protocol.consent import read_invite
from veilmine.protocol.embedded import EmbeddedProvider
from veilmine.protocol.embedded_messages import rewording_failed_checks
from veilmine.protocol.exchange import Exchange
from veilmine.rules.result import BaseMiningResult, BlindRound
from veilmine.sales.reader import SalesSource
from veilmine.thresholds import parse_budget
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.progress import OnProgress
from veilmine_common.protocol.invite import Invite


def mine(
    source: SalesSource,
    *,
    provider: PathLike | EmbeddedProvider | None,
    budget: str | int,
    progress: OnProgress,
    on_round: Callable[[BlindRound], None],
    **options: Unpack[MiningOptions],
) -> BaseMiningResult:
    """The work of `veilmine.mine`, which explains the parameters and gives their defaults."""
    traffic_budget = parse_budget(budget)
    embedded, invite_file = (
        (provider, None) if isinstance(provider, EmbeddedProvider) else (None, provider)
    )
    remote = None if invite_file is None else read_invite(invite_file)
    request = MiningRequest.parse(source, remote, options)
    engine = request.sent.engine
    if embedded and embedded.engine != engine:
        raise InputError(
            f"That provider was started for another engine. Give it engine={engine!r}."
        )
    with ExitStack() as stack:
        # An embedded provider starts up while the file is being read.
        party = remote or embedded or stack.enter_context(EmbeddedProvider(engine))
        job = request.resolve(progress)
        invite, process_id = (
            (party, None)
            if isinstance(party, Invite)
            else (party.wait_for_invite(), party.process_id)
        )
        if not remote:
            stack.enter_context(rewording_failed_checks())
        exchange = Exchange(job.baskets, job.sent, invite, process_id, progress)
        # Symbols leak, so they go out only where they were named.
        if request.privacy == "symbols":
            answer = exchange.with_symbols(request.verify)
        else:
            answer = exchange.blind(traffic_budget, on_round)
    inputs = tuple(Path(path).absolute() for path in (*job.baskets.paths, invite_file) if path)
    return job.conclude(answer, inputs)
