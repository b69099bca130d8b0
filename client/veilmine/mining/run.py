"""`mine`: from baskets to rules, through a provider."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from veilmine.mining.request import MiningRequest, conclude
from veilmine.protocol.consent import choose_privacy
from veilmine.protocol.embedded import EmbeddedProvider
from veilmine.protocol.exchange import Exchange
from veilmine.rules.filters import RuleFilter
from veilmine.rules.result import BlindRound, MiningResult
from veilmine.sales.categories import Categories
from veilmine.sales.reader import Source, with_options
from veilmine.thresholds import Share, parse_budget
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.progress import OnProgress, Stage, ignore_progress
from veilmine_common.protocol.invite import Invite


def mine(
    source: Source,
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    min_confidence: Share | None = "auto",
    max_length: int | None = None,
    closed: bool = False,
    maximal: bool = False,
    top_k: int | None = None,
    categories: Categories | None = None,
    filter: RuleFilter | None = None,
    provider: PathLike | EmbeddedProvider | None = None,
    privacy: str | None = None,
    algorithm: str = "auto",
    engine: str = "native",
    verify: str = "auto",
    budget: str | int = "2GB",
    progress: OnProgress = ignore_progress,
    on_round: Callable[[BlindRound], None] = lambda _: None,
    **reading: Any,
) -> MiningResult:
    """Find every itemset and rule at or over the thresholds.

    `source` is a file, a frame, the result of `read_baskets`, or lists of names. Without a support
    or a count, thresholds that give a readable list are chosen; with one, "auto" is 50%. With
    `min_confidence=None` only itemsets are found. `closed` and `maximal` select among the
    itemsets, and leave the rules whole. `top_k` raises the threshold, of the rules too, to the
    count of the last itemset. `categories` maps items to what is mined in their place.

    `provider` is an invite file or an `EmbeddedProvider`; without one, a provider runs on this
    machine for the length of the call. `budget` bounds the traffic of blind mining, and `on_round`
    hears each level's cost before it is paid. A remote provider's whole result is checked, unless
    `verify` is "sample"; "full" checks the embedded provider's too. Other keywords are those of
    `read_baskets`.
    """
    source = with_options(source, reading)
    traffic_budget = parse_budget(budget)
    embedded, invite_file = (
        (provider, None) if isinstance(provider, EmbeddedProvider) else (None, provider)
    )
    if embedded and embedded.engine != engine:
        raise InputError(
            f"That provider was started for another engine. Give it engine={engine!r}."
        )
    remote = None if invite_file is None else Invite.load(Path(invite_file))
    is_blind = choose_privacy(privacy, remote) == "blind"
    question = MiningRequest.parse(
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
        is_blind=is_blind,
    )
    with ExitStack() as stack:
        # An embedded provider starts up while the file is being read.
        party = remote or embedded or stack.enter_context(EmbeddedProvider(engine))
        progress(Stage.READING, 0, 0)
        baskets, asked, sent = question.resolve(source, is_remote=remote is not None)
        if isinstance(party, Invite):
            exchange = Exchange(baskets, sent, party, None, progress)
        else:
            exchange = Exchange(baskets, sent, party.wait_for_invite(), party.process_id, progress)
        if is_blind:
            answer = exchange.blind(traffic_budget, on_round)
        else:
            answer = exchange.with_symbols(question.verify)
    inputs = tuple(Path(path).absolute() for path in (*baskets.paths, invite_file) if path)
    return conclude(answer, baskets, asked, sent, inputs).filter(question.filter)
