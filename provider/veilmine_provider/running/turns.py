"""Whose round runs next."""

from collections import Counter
from collections.abc import Mapping, Sequence

from veilmine_common.limits import ProviderLimits
from veilmine_provider.storage.ledger import Round


def next_round(
    queued: Sequence[Round],
    running: Sequence[Round],
    last_served: Mapping[str, float],
    limits: ProviderLimits,
) -> Round | None:
    """That of the tenant with the fewest running, and then with the longest wait for a turn."""
    if len(running) >= limits.workers:
        return None
    busy = Counter(each.tenant for each in running)
    # One driver takes a whole cluster, so a second would wait for executors in vain.
    is_spark_free = all(each.engine != "spark" for each in running)
    return min(
        (
            each
            for each in queued
            if busy[each.tenant] < limits.workers_per_tenant
            and (is_spark_free or each.engine != "spark")
        ),
        key=lambda each: (busy[each.tenant], last_served.get(each.tenant, 0), each.number),
        default=None,
    )
