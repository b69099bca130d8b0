"""`mine_conversations`: from logs to the graph, through the same exchange as baskets."""

from collections.abc import Callable
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import numpy as np

from veilmine.conversations.arrays import NO_COUNTS, KeyCounts, pair_keys, split_keys
from veilmine.conversations.graph import ConversationGraph
from veilmine.conversations.logs.reader import Logs, as_logs
from veilmine.conversations.logs.times import Duration, parse_duration
from veilmine.conversations.steps import Steps, find_steps
from veilmine.conversations.windows import Windows, form_windows
from veilmine.mining.run import mine
from veilmine.phrasing import counted
from veilmine.protocol.consent import choose_privacy
from veilmine.protocol.embedded import EmbeddedProvider
from veilmine.rules.result import BlindRound, MiningResult
from veilmine.sales.baskets import Baskets
from veilmine.thresholds import Share, Support, parse_budget, parse_confidence
from veilmine_common.files import PathLike
from veilmine_common.progress import OnProgress, ignore_progress
from veilmine_common.protocol.invite import Invite
from veilmine_common.ragged import Ints, Mask

# One succession alone is no sign that two calls belong together.
USUAL_COUNT = 2
# MLlib cannot stop at pairs, and would list every subset of a window.
_MOST_SUBSETS_FOR_MLLIB = 2**20


def mine_conversations(
    logs: Logs,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share = 0,
    window: Duration | None = None,
    keep_noise: bool = False,
    provider: PathLike | EmbeddedProvider | None = None,
    privacy: str | None = None,
    algorithm: str | None = None,
    engine: str = "native",
    verify: str = "auto",
    budget: str | int = "2GB",
    encoding: str | None = None,
    progress: OnProgress = ignore_progress,
    on_round: Callable[[BlindRound], None] = lambda _: None,
) -> ConversationGraph:
    """Find which service leads to which, and how often.

    `logs` is a file, a folder, several of either, or a `ServiceLogs`. `window` is the silence
    that ends a client's window, such as "30s"; by default it is chosen from the logs. Without a
    threshold, an edge needs two windows, or one if a trace or a named caller shows it. The
    provider's arguments are those of `mine`. It finds the services that share windows, and
    never gets a client, a time or an order.
    """
    source, support = as_logs(logs, encoding), Support.parse(min_support, min_count)
    confidence = parse_confidence(min_confidence)
    timeout = None if window is None else parse_duration(window)
    parse_budget(budget)
    invite = None if provider is None or isinstance(provider, EmbeddedProvider) else Path(provider)
    is_blind = choose_privacy(privacy, Invite.load(invite) if invite else None) == "blind"

    with ExitStack() as stack:
        # An embedded provider starts up while the logs are being read.
        started = provider or stack.enter_context(EmbeddedProvider(engine))
        log = source.read(progress)
        windows, malformed = form_windows(log, timeout), log.malformed
        del log
        steps = find_steps(windows, keep_noise)
        usual = np.where(steps.is_stated, 1, USUAL_COUNT)
        least = np.full_like(usual, support.count_for_miners(len(windows))) if support else usual
        mined = mine(
            Baskets(windows.services, windows.members),
            min_count=int(least.min(initial=len(windows) + 1)),
            min_confidence=None,
            max_length=2,
            provider=started,
            privacy=privacy,
            algorithm=algorithm or _algorithm(windows, engine, is_blind),
            engine=engine,
            verify=verify,
            budget=budget,
            progress=progress,
            on_round=on_round,
        )

    kept, sizes = _over_thresholds(steps, mined, least, confidence)
    edges = steps.windows.where(kept)
    order = np.argsort(-edges.counts, kind="stable")
    ends = np.concatenate(split_keys(edges.keys[order]))
    used, positions = np.unique(ends, return_inverse=True)
    return ConversationGraph(
        tuple(windows.services[at] for at in used.tolist()),
        positions[: len(order)],
        positions[len(order) :],
        (edges.counts / sizes[kept])[order],
        edges.counts[order],
        notes=(*windows.notes, *_left_out(steps, kept)),
        inputs=(*source.inputs(), *mined.inputs),
        windows=windows,
        malformed=malformed,
        checked=mined.checked,
        disclosure=mined.disclosure,
    )


def _algorithm(windows: Windows, engine: str, is_blind: bool) -> str:
    subsets = np.exp2(windows.members.lengths().clip(max=40), dtype=np.float64).sum()
    is_too_long = engine == "spark" and subsets > _MOST_SUBSETS_FOR_MLLIB
    return "auto" if is_blind or is_too_long else "fpgrowth"


def _over_thresholds(
    steps: Steps, mined: MiningResult, least: Ints, confidence: Fraction
) -> tuple[Mask, Ints]:
    """A step needs its two services to be a frequent pair. Also gives each source's windows."""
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
        parts.append(f"{counted(steps.noise, 'edge')} that noise explains (see --keep-noise)")
    return [f"Left out {', and '.join(parts)}."] if parts else []
