"""The ways to get an `Answer` from a provider: steps 2 to 6, from end to end.

With `symbols` they take one round, and `blind` takes one for each level. Another way is one more
method of `Exchange`, which runs its own kinds of round through `job`.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from veilmine.phrasing import counted
from veilmine.protocol.channel import connect
from veilmine.protocol.sealed_job import SealedJob
from veilmine.protocol.symbols import disguise
from veilmine.protocol.verification import check_result
from veilmine.rules.result import BlindRound, Disclosure
from veilmine.rules.tables import RuleTable
from veilmine.sales.baskets import Baskets
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress
from veilmine_common.protocol import codecs
from veilmine_common.protocol.invite import Invite

_MOST_PURCHASES_DISCLOSED = 10**6


@dataclass(frozen=True, eq=False)
class Answer:
    """A provider's result once it has been checked, however it was obtained."""

    rules: RuleTable
    disclosure: Disclosure
    # A sentence on what was checked.
    checked: str


@dataclass(frozen=True)
class Exchange:
    """One task on some baskets, and the provider that is to do it."""

    baskets: Baskets
    task: Task
    invite: Invite
    # Known for the embedded provider only.
    process_id: int | None
    on_progress: OnProgress

    def with_symbols(self, verify: str) -> Answer:
        """Have the provider mine the baskets as symbols."""
        sent = disguise(self.baskets, self.task.min_count)
        with self.job() as job, closing(job.run_round(sent.request(self.task))) as reply:
            patterns = codecs.decode_reply(reply)
        item_of_symbol, disclosure = sent.item_of_symbol, self._disclosure("symbols", job)
        if len(sent.baskets_of_symbol.values) <= _MOST_PURCHASES_DISCLOSED:
            disclosure = replace(disclosure, baskets_of_symbol=sent.baskets_of_symbol)
        # The check needs as much memory again.
        del sent
        rules, checked = check_result(
            patterns,
            self.task,
            item_of_symbol,
            self.baskets,
            verify,
            self.on_progress,
            is_embedded=bool(self.process_id),
        )
        return Answer(rules, disclosure, checked)

    def blind(self, budget: int, on_round: Callable[[BlindRound], None]) -> Answer:
        """Have the provider count each level on ciphertext, within `budget` bytes of traffic."""
        # SEAL is slow to load, and no other way needs it.
        from veilmine.protocol.blind.levels import BlindMiner

        with self.job() as job:
            miner = BlindMiner(job, budget, self.on_progress, on_round, self.task.engine)
            rules = miner.mine(self.baskets, self.task)
        return Answer(
            rules,
            replace(self._disclosure("blind", job), rounds=tuple(miner.rounds)),
            f"Checked every encrypted count, in {counted(len(miner.rounds), 'round')}.",
        )

    @contextmanager
    def job(self) -> Iterator[SealedJob]:
        """A new job, which makes no contact before its first round."""
        is_embedded = bool(self.process_id)
        # An embedded provider that has stopped will not come back.
        with connect(self.invite, self.on_progress, not is_embedded, is_embedded) as connection:
            yield SealedJob(connection)

    def _disclosure(self, privacy: str, job: SealedJob) -> Disclosure:
        return Disclosure(
            privacy,
            str(self.invite.address),
            self.process_id,
            job.request_digest.hex(),
            job.connection.bytes_sent,
            job.connection.bytes_received,
        )
