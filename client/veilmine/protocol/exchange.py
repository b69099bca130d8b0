"""The two exchanges: `symbols` in one round, and `blind` in one round for each level."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from veilmine.phrasing import counted
from veilmine.protocol.channel import connect
from veilmine.protocol.sealed_job import SealedJob
from veilmine.protocol.symbols import as_answered, disguise, reveal
from veilmine.rules.result import BlindRound, Disclosure
from veilmine.rules.tables import RuleTable
from veilmine.sales.baskets import Baskets
from veilmine_common.patterns import Patterns, Task
from veilmine_common.progress import OnProgress, Stage
from veilmine_common.protocol import codecs
from veilmine_common.protocol.invite import Invite
from veilmine_common.ragged import Ints

# The rules, what the provider was given, and a sentence on what was checked.
Answer = tuple[RuleTable, Disclosure, str]


@dataclass(frozen=True)
class Exchange:
    """numba and SEAL are imported where they are used, as a job may need neither."""

    baskets: Baskets
    task: Task
    invite: Invite
    # Known for the embedded provider only.
    process_id: int | None
    on_progress: OnProgress

    def with_symbols(self, verify: str) -> Answer:
        disguised = disguise(self.baskets, self.task.min_count)
        bitmaps = disguised.baskets_of_symbol
        request = codecs.encode_request(self.task, bitmaps, disguised.baskets)
        with self.job() as job, closing(job.run_round(request)) as reply:
            patterns = codecs.decode_reply(reply)
        rules, checked = self.checked(patterns, disguised.item_of_symbol, verify)
        return rules, replace(self.disclosure("symbols", job), baskets_of_symbol=bitmaps), checked

    def checked(self, patterns: Patterns, item_of_symbol: Ints, way: str) -> tuple[RuleTable, str]:
        self.on_progress(Stage.CHECKING, 0, 0)
        task = as_answered(self.task, patterns)
        rules = reveal(patterns, task, item_of_symbol, self.baskets)
        # The embedded provider is the owner's own process, so there is no other party to doubt.
        if self.process_id and way == "auto":
            return rules, "Checked the result's consistency; it was mined here."

        from veilmine.protocol.verification import verify

        return rules, verify(rules, self.baskets, task, way != "sample", self.on_progress)

    def blind(self, budget: int, on_round: Callable[[BlindRound], None]) -> Answer:
        from veilmine.protocol.blind.levels import BlindMiner

        with self.job() as job:
            miner = BlindMiner(job, budget, self.on_progress, on_round, self.task.engine)
            rules = miner.mine(self.baskets, self.task)
        return (
            rules,
            replace(self.disclosure("blind", job), rounds=tuple(miner.rounds)),
            f"Checked every encrypted count, in {counted(len(miner.rounds), 'round')}.",
        )

    @contextmanager
    def job(self) -> Iterator[SealedJob]:
        is_embedded = bool(self.process_id)
        # An embedded provider that has stopped will not come back.
        with connect(self.invite, self.on_progress, not is_embedded, is_embedded) as connection:
            yield SealedJob(connection)

    def disclosure(self, privacy: str, job: SealedJob) -> Disclosure:
        return Disclosure(
            privacy,
            str(self.invite.address),
            self.process_id,
            job.request_digest.hex(),
            job.connection.bytes_sent,
            job.connection.bytes_received,
        )
