"""`mine`: from baskets to rules, through a provider."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from veilmine.outsourcing import selection
from veilmine.outsourcing.consent import may_have_symbols
from veilmine.outsourcing.embedded import EmbeddedProvider
from veilmine.outsourcing.exchange import Exchange
from veilmine.reading.baskets import Baskets
from veilmine.reading.reader import Source, as_baskets
from veilmine.rules.result import BlindRound, MiningResult
from veilmine.thresholds import (
    Share,
    Support,
    parse_budget,
    parse_confidence,
    parse_count,
    parse_max_length,
)
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.invite import Invite
from veilmine_common.limits import MAX_ITEMSETS
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress, Stage, ignore_progress

_BLIND_ENGINES = ("native", "spark")


def mine(
    source: Source,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share | None = "50%",
    max_length: int | None = None,
    closed: bool = False,
    maximal: bool = False,
    top_k: int | None = None,
    provider: PathLike | EmbeddedProvider | None = None,
    privacy: str | None = None,
    algorithm: str = "auto",
    engine: str = "native",
    verify: str = "auto",
    budget: str | int = "2GB",
    progress: OnProgress = ignore_progress,
    on_round: Callable[[BlindRound], None] = lambda _: None,
) -> MiningResult:
    """Find every itemset and rule at or over the thresholds.

    `source` is a file, the result of `read_baskets`, or lists of names. `provider` is an invite
    file; without one, an embedded provider runs on this machine for the length of the call.
    With `min_confidence=None` only itemsets are found. `closed`, `maximal` and `top_k` select
    among the itemsets, and leave the rules whole. `budget` bounds the traffic of blind mining,
    and `on_round` hears each level's cost before it is paid.
    """
    support = Support.parse_or_default(min_support, min_count)
    confidence = None if min_confidence is None else parse_confidence(min_confidence)
    max_length = parse_max_length(max_length)
    traffic_budget = parse_budget(budget)
    if verify not in ("auto", "full"):
        raise InputError(f"{verify!r} is not a way to verify. Use auto or full.")
    if closed and maximal:
        raise InputError(
            "Every maximal itemset is closed. Give only one of --closed and --maximal."
        )
    kind = "closed" if closed else "maximal" if maximal else "all"
    top = None if top_k is None else min(parse_count(top_k, "--top-k"), MAX_ITEMSETS + 1)
    embedded, invite_file = (
        (provider, None) if isinstance(provider, EmbeddedProvider) else (None, provider)
    )
    if embedded and embedded.engine != engine:
        raise InputError(
            f"That provider was started for another engine. Give it engine={engine!r}."
        )
    remote = None if invite_file is None else Invite.load(Path(invite_file))
    is_blind = _choose_privacy(privacy, remote) == "blind"
    if is_blind and (engine not in _BLIND_ENGINES or algorithm not in ("auto", "apriori")):
        choice = f"--algorithm {algorithm}" if engine in _BLIND_ENGINES else f"--engine {engine}"
        raise InputError(
            f"{choice} cannot run blind: only Apriori can, native or on Spark. Leave it out, "
            "use the embedded provider, or accept --privacy symbols."
        )

    asked = Task(1, confidence, max_length, engine, algorithm, kind, top)
    task = replace(asked, kind="all", top=None) if is_blind else asked.as_far_as_engines_go()
    if task.top and min_support is None and min_count is None:
        support = Support()

    with ExitStack() as stack:
        # An embedded provider starts up while the file is being read.
        party = remote or embedded or stack.enter_context(EmbeddedProvider(engine))
        progress(Stage.READING, 0, 0)
        baskets = as_baskets(source)
        count = max(support.count_for_miners(len(baskets)), _least_for_top(baskets, task))
        task = replace(task, min_count=count)
        if isinstance(party, Invite):
            exchange = Exchange(baskets, task, party, None, progress)
        else:
            exchange = Exchange(baskets, task, party.wait_for_invite(), party.process_id, progress)
        if is_blind:
            rules, disclosure, checked = exchange.blind(traffic_budget, on_round)
        else:
            rules, disclosure, checked = exchange.with_symbols(verify_in_full=verify == "full")

    itemsets, notes = selection.select(rules.itemsets, asked, task)
    is_raised = task.top and len(itemsets) == task.top
    inputs = tuple(Path(path).absolute() for path in (*baskets.paths, invite_file) if path)
    return MiningResult(
        itemsets,
        rules,
        len(baskets),
        int(itemsets.counts.min()) if is_raised else support.min_count(len(baskets)),
        confidence,
        baskets.notes + notes,
        checked,
        disclosure,
        inputs,
    )


def _least_for_top(baskets: Baskets, task: Task) -> int:
    """Single items are itemsets too, so one that is rarer than k others need not be sent."""
    if task.kind != "all" or not task.top or task.top > len(baskets.items):
        return 1
    return int(np.sort(baskets.item_counts())[-task.top])


def _choose_privacy(asked: str | None, remote: Invite | None) -> str:
    """Settled before any contact, so that nothing a provider says or does can change it."""
    if asked not in (None, "blind", "symbols"):
        raise InputError(f"{asked!r} is not a level of privacy. Use blind or symbols.")
    return asked or ("symbols" if remote is None or may_have_symbols(remote) else "blind")
