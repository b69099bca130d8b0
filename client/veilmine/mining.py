"""`mine`: from baskets to rules, through a provider."""

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

from veilmine.outsourcing.embedded import EmbeddedProvider
from veilmine.outsourcing.symbols import mine_with_symbols
from veilmine.reading.reader import Source, as_baskets
from veilmine.rules.result import MiningResult
from veilmine.thresholds import Share, Support, parse_confidence, parse_count
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike
from veilmine_common.invite import Invite
from veilmine_common.limits import LONGEST_ITEMSET
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress, Stage, ignore_progress

# One basket alone would make a rule of everything in it.
_DEFAULT_SUPPORT = Support(share=Fraction(1, 100), count=2)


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
    progress: OnProgress = ignore_progress,
) -> MiningResult:
    """Find every itemset and rule at or over the thresholds.

    `source` is a file, the result of `read_baskets`, or lists of names. `provider` is an invite
    file; without one, an embedded provider runs on this machine for the length of the call.
    With `min_confidence=None` only itemsets are found.
    """
    support = Support.parse(min_support, min_count) or _DEFAULT_SUPPORT
    confidence = None if min_confidence is None else parse_confidence(min_confidence)
    if max_length is not None:
        max_length = min(parse_count(max_length, "--max-length"), LONGEST_ITEMSET + 1)
    _check_privacy(privacy, is_remote=provider is not None)

    with ExitStack() as stack:
        remote = None if provider is None else Invite.load(Path(provider))
        # It starts up while the file is being read.
        embedded = EmbeddedProvider() if remote else stack.enter_context(EmbeddedProvider())
        progress(Stage.READING, 0, 0)
        baskets = as_baskets(source)
        count = support.min_count(len(baskets))
        # Any count above the number of baskets finds the same nothing, and this one fits the wire.
        task = Task(min(count, len(baskets) + 1), confidence, max_length, engine, algorithm)
        invite = remote or embedded.wait_for_invite()
        process_id = None if remote else embedded.process_id
        rules, disclosure = mine_with_symbols(baskets, task, invite, process_id, progress)

    inputs = tuple(Path(path).absolute() for path in (baskets.path, provider) if path)
    return MiningResult(
        rules.itemsets, rules, len(baskets), count, confidence, baskets.notes, disclosure, inputs
    )


def _check_privacy(privacy: str | None, is_remote: bool) -> None:
    if privacy not in (None, "blind", "symbols"):
        raise InputError(f"{privacy!r} is not a level of privacy. Use --privacy symbols.")
    if privacy == "blind" or (is_remote and privacy is None):
        raise InputError(
            "Blind mining is not in this version, and with symbols a provider that has similar "
            "sales data can name most of your items. Add --privacy symbols to accept that, or "
            "leave out --provider and --privacy to mine on this machine."
        )
