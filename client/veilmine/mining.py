"""`mine`: from baskets to rules, through a provider."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from veilmine.outsourcing.consent import may_have_symbols
from veilmine.outsourcing.embedded import EmbeddedProvider
from veilmine.outsourcing.exchange import Exchange
from veilmine.reading.reader import Source, as_baskets
from veilmine.rules.result import BlindRound, MiningResult
from veilmine.thresholds import Share, Support, parse_budget, parse_confidence, parse_max_length
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.invite import Invite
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
    provider: PathLike | None = None,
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
    With `min_confidence=None` only itemsets are found. `budget` bounds the traffic of blind
    mining, and `on_round` hears each level's cost before it is paid.
    """
    support = Support.parse_or_default(min_support, min_count)
    confidence = None if min_confidence is None else parse_confidence(min_confidence)
    max_length = parse_max_length(max_length)
    traffic_budget = parse_budget(budget)
    if verify not in ("auto", "full"):
        raise InputError(f"{verify!r} is not a way to verify. Use auto or full.")
    remote = None if provider is None else Invite.load(Path(provider))
    is_blind = _choose_privacy(privacy, remote) == "blind"
    if is_blind and (engine not in _BLIND_ENGINES or algorithm not in ("auto", "apriori")):
        choice = f"--algorithm {algorithm}" if engine in _BLIND_ENGINES else f"--engine {engine}"
        raise InputError(
            f"{choice} cannot run blind: only Apriori can, native or on Spark. Leave it out, "
            "use the embedded provider, or accept --privacy symbols."
        )

    with ExitStack() as stack:
        # An embedded provider starts up while the file is being read.
        party = remote or stack.enter_context(EmbeddedProvider(has_jvm=engine == "spark"))
        progress(Stage.READING, 0, 0)
        baskets = as_baskets(source)
        count = support.count_for_miners(len(baskets))
        task = Task(count, confidence, max_length, engine, algorithm)
        if isinstance(party, Invite):
            exchange = Exchange(baskets, task, party, None, progress)
        else:
            exchange = Exchange(baskets, task, party.wait_for_invite(), party.process_id, progress)
        if is_blind:
            rules, disclosure, checked = exchange.blind(traffic_budget, on_round)
        else:
            rules, disclosure, checked = exchange.with_symbols(verify_in_full=verify == "full")

    inputs = tuple(Path(path).absolute() for path in (baskets.path, provider) if path)
    return MiningResult(
        rules.itemsets,
        rules,
        len(baskets),
        support.min_count(len(baskets)),
        confidence,
        baskets.notes,
        checked,
        disclosure,
        inputs,
    )


def _choose_privacy(asked: str | None, remote: Invite | None) -> str:
    """Settled before any contact, so that nothing a provider says or does can change it."""
    if asked not in (None, "blind", "symbols"):
        raise InputError(f"{asked!r} is not a level of privacy. Use blind or symbols.")
    return asked or ("symbols" if remote is None or may_have_symbols(remote) else "blind")
