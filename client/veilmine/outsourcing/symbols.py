"""The `symbols` exchange: one round, in which the provider mines disguised baskets."""

from veilmine.outsourcing.connection import connect
from veilmine.outsourcing.disguise import disguise
from veilmine.outsourcing.reveal import reveal
from veilmine.outsourcing.sealed_job import SealedJob
from veilmine.reading.baskets import Baskets
from veilmine.rules.result import Disclosure
from veilmine.rules.tables import RuleTable
from veilmine_common import symbols_codec
from veilmine_common.invite import Invite
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress, Stage


def mine_with_symbols(
    baskets: Baskets, task: Task, invite: Invite, process_id: int | None, on_progress: OnProgress
) -> tuple[RuleTable, Disclosure]:
    disguised = disguise(baskets, task.min_count)
    request = symbols_codec.encode_request(task, disguised.baskets_of_symbol, disguised.baskets)
    with connect(invite) as stub:
        job = SealedJob(stub, invite.signing_key, on_progress)
        patterns = symbols_codec.decode_reply(job.run_round(request))
    on_progress(Stage.CHECKING, 0, 0)
    disclosure = Disclosure(
        str(invite.address),
        process_id,
        disguised.baskets,
        disguised.baskets_of_symbol,
        job.request_digest.hex(),
        job.bytes_sent,
        job.bytes_received,
    )
    return reveal(patterns, task, disguised, baskets), disclosure
