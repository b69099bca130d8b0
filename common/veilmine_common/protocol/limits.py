"""The bounds that both parties hold a job, its result and its messages to.

A bound that only one party applies stands beside its code. docs/limits.md lists both kinds.
"""

from veilmine_common.errors import LimitError

MAX_BASKETS = 100_000_000
MAX_SYMBOLS = 2_000_000
MAX_PURCHASES = 500_000_000

MAX_ITEMSETS = 10_000_000
MAX_RULES = 10_000_000
# An itemset of k items comes with its 2**k - 1 subsets, so a longer one never fits.
LONGEST_ITEMSET = (MAX_ITEMSETS + 1).bit_length() - 1

# For each thread, in the search for closed or maximal itemsets.
MAX_CLOSED_BYTES = 2**31

# A provider holds 16,384 rows of every item at once, and a client one number for each cell.
MAX_BLIND_ITEMS = 4096
MAX_BLIND_CELLS = 2**26
BLIND_WAYS_OUT = (
    "Raise the support threshold, set `max_length=`, use the embedded provider (no `provider=` or "
    "`privacy=`), or accept `privacy='symbols'`."
)

# With two members, the total would give each the other's count.
MIN_GROUP_MEMBERS = 3
MAX_GROUP_MEMBERS = 200
MAX_GROUP_SUM_BYTES = 2**26
GROUP_ID_BYTES = 16
GROUP_ENTRY_BYTES = 64
GROUP_TERMS_BYTES = 2048

# Keeps count x denominator inside 64 bits.
MAX_DENOMINATOR = 2**31 - 1

# Senders aim at this size, well under the 4 MiB that gRPC accepts for a message.
PART_BYTES = 2**20
MAX_MESSAGE_BYTES = 4 * 2**20
MAX_BATCHES_PER_CALL = 1024
# The longest deadline. It bounds how long a call holds a thread, and so how slow a link may be.
MAX_CALL_SECONDS = 300


def too_many_itemsets(limit: int) -> LimitError:
    return LimitError(
        f"The result would hold more than {limit:,} itemsets. "
        "Raise `min_support=` or `min_count=`, or mine with `max_length=`."
    )


def too_many_rules(limit: int) -> LimitError:
    return LimitError(
        f"The result would hold more than {limit:,} rules. Raise `min_support=`, `min_count=` or "
        "`min_confidence=`, or mine with `max_length=` or `min_confidence=None`."
    )


def too_large_a_sum() -> LimitError:
    return LimitError(
        f"A contribution to a group's sum is over the limit of {MAX_GROUP_SUM_BYTES:,} bytes. "
        "Agree on a higher threshold, or mine by category."
    )


def check_upload_size(baskets: int, symbols: int, purchases: int) -> None:
    """Refuse a `symbols` request that is past a limit."""
    for size, limit, unit in (
        (baskets, MAX_BASKETS, "baskets"),
        (symbols, MAX_SYMBOLS, "frequent items"),
        (purchases, MAX_PURCHASES, "purchases"),
    ):
        if size > limit:
            raise LimitError(
                f"The job has {size:,} {unit}, and the limit is {limit:,}. "
                "Raise the threshold or mine a shorter period."
            )
