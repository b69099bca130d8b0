"""Mining a graph from logs, through the same exchange as baskets.

The provider gets each window as a set of services, and finds the frequent pairs. The directions are
counted here, so it never gets a client, a time or an order.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from veilmine.conversations.arrays import NO_COUNTS, KeyCounts
from veilmine.conversations.graph import ServiceGraph
from veilmine.conversations.logs.reader import ServiceLogs
from veilmine.conversations.steps import Steps, find_steps
from veilmine.conversations.windows import Windows, form_windows
from veilmine.mining.run import mine
from veilmine.phrasing import counted
from veilmine.protocol.consent import choose_privacy, read_invite
from veilmine.protocol.embedded import EmbeddedProvider
from veilmine.rules.result import BaseMiningResult, BlindRound
from veilmine.sales.baskets import Baskets
from veilmine.thresholds import Support, parse_budget
from veilmine_common.files import PathLike
from veilmine_common.progress import OnProgress
from veilmine_common.ragged import Ints, Mask, pair_keys, split_keys

# One succession alone is no sign that two calls belong together.
_USUAL_COUNT = 2
# MLlib cannot stop at pairs, and would list every subset of a window.
_MOST_SUBSETS_FOR_MLLIB = 2**20


@dataclass(frozen=True, kw_only=True)
class GraphRequest:
    """A graph request says which edges are wanted, and who finds the frequent pairs."""

    # None stands for the usual counts.
    support: Support | None
    confidence: Fraction
    # The silence that ends a window, in nanoseconds. None chooses it from the logs.
    timeout: int | None
    keep_noise: bool
    # The others are as for `mine`.
    provider: PathLike | EmbeddedProvider | None
    privacy: str | None
    algorithm: str | None
    engine: str
    verify: str
    budget: str | int


def mine_graph(
    logs: ServiceLogs,
    request: GraphRequest,
    progress: OnProgress,
    on_round: Callable[[BlindRound], None],
) -> ServiceGraph:
    """Read the logs, count their steps, and keep those that meet the thresholds."""
    provider, support = request.provider, request.support
    # What `mine` would refuse is refused before the logs are read.
    parse_budget(request.budget)
    invite = None if provider is None or isinstance(provider, EmbeddedProvider) else Path(provider)
    is_blind = choose_privacy(request.privacy, read_invite(invite) if invite else None) == "blind"

    with ExitStack() as stack:
        # An embedded provider starts up while the logs are being read.
        provider = provider or stack.enter_context(EmbeddedProvider(request.engine))
        log = logs.read(progress)
        windows, malformed = form_windows(log, request.timeout), log.malformed
        del log
        steps = find_steps(windows, request.keep_noise)
        usual = np.where(steps.is_stated, 1, _USUAL_COUNT)
        least = np.full_like(usual, support.count_for_miners(len(windows))) if support else usual
        mined = mine(
            Baskets(windows.services, windows.members),
            min_count=int(least.min(initial=len(windows) + 1)),
            min_confidence=None,
            max_length=2,
            provider=provider,
            privacy=request.privacy,
            algorithm=request.algorithm or _algorithm(windows, request.engine, is_blind),
            engine=request.engine,
            verify=request.verify,
            budget=request.budget,
            progress=progress,
            on_round=on_round,
        )

    kept, sizes = _over_thresholds(steps, mined, least, request.confidence)
    edges = steps.windows.where(kept)
    order = np.argsort(-edges.counts, kind="stable")
    ends = np.concatenate(split_keys(edges.keys[order]))
    used, positions = np.unique(ends, return_inverse=True)
    return ServiceGraph(
        tuple(windows.services[at] for at in used.tolist()),
        positions[: len(order)],
        positions[len(order) :],
        (edges.counts / sizes[kept])[order],
        edges.counts[order],
        notes=(*windows.notes, *_left_out(steps, kept)),
        inputs=(*logs.inputs(), *mined.inputs),
        windows=windows,
        malformed=malformed,
        checked=mined.checked,
        disclosure=mined.disclosure,
    )


def _algorithm(windows: Windows, engine: str, is_blind: bool) -> str:
    """Choose FP-Growth, as the thesis does, unless the round is blind or MLlib would not finish."""
    subsets = np.exp2(windows.members.lengths().clip(max=40), dtype=np.float64).sum()
    is_too_long = engine == "spark" and subsets > _MOST_SUBSETS_FOR_MLLIB
    return "auto" if is_blind or is_too_long else "fpgrowth"


def _over_thresholds(
    steps: Steps, mined: BaseMiningResult, least: Ints, confidence: Fraction
) -> tuple[Mask, Ints]:
    """Mark the steps that meet the thresholds, and count the windows with each step's source.

    A step's two services must also be a frequent pair.
    """
    singles = pairs = NO_COUNTS
    for items, counts in mined.itemsets.by_length():
        if items.shape[1] == 1:
            singles = KeyCounts.in_order(items[:, 0], counts)
        else:
            pairs = KeyCounts.in_order(pair_keys(items.min(1), items.max(1)), counts)
    source, destination = split_keys(steps.windows.keys)
    together = pairs[pair_keys(np.minimum(source, destination), np.maximum(source, destination))]
    counts, sizes = steps.windows.counts, singles[source].astype(np.int64)
    is_likely = counts * confidence.denominator >= sizes * confidence.numerator
    return (together >= least) & (counts >= least) & is_likely, sizes


def _left_out(steps: Steps, kept: Mask) -> list[str]:
    rare = int((~kept).sum())
    parts = [f"{counted(rare, 'edge')} under the thresholds"] * bool(rare)
    if steps.noise:
        parts.append(f"{counted(steps.noise, 'edge')} that noise explains (see `keep_noise=`)")
    return [f"Left out {', and '.join(parts)}."] if parts else []
