"""`mine`: from baskets to rules, through a provider."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from veilmine.outsourcing.consent import choose_privacy
from veilmine.outsourcing.embedded import EmbeddedProvider
from veilmine.outsourcing.exchange import Exchange
from veilmine.question import Question, conclude
from veilmine.reading.reader import Source, as_baskets
from veilmine.rules.result import BlindRound, MiningResult
from veilmine.thresholds import Share, parse_budget
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.invite import Invite
from veilmine_common.progress import OnProgress, Stage, ignore_progress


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
    question = Question.parse(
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
        is_blind=is_blind,
    )
    with ExitStack() as stack:
        # An embedded provider starts up while the file is being read.
        party = remote or embedded or stack.enter_context(EmbeddedProvider(engine))
        progress(Stage.READING, 0, 0)
        baskets = as_baskets(source)
        asked, sent = question.tasks_for(baskets)
        if isinstance(party, Invite):
            exchange = Exchange(baskets, sent, party, None, progress)
        else:
            exchange = Exchange(baskets, sent, party.wait_for_invite(), party.process_id, progress)
        if is_blind:
            answer = exchange.blind(traffic_budget, on_round)
        else:
            answer = exchange.with_symbols(question.verify_in_full)
    inputs = tuple(Path(path).absolute() for path in (baskets.path, invite_file) if path)
    return conclude(answer, baskets, asked, sent, inputs)
