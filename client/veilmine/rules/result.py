"""What `mine` returns."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from veilmine.rules import files
from veilmine.rules.tables import ItemsetTable, RuleTable
from veilmine_common.blind.shape import Shape
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, staged
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress, ignore_progress
from veilmine_common.ragged import Ragged


@dataclass(frozen=True)
class BlindRound:
    """One level of blind mining, as it is known before it is paid for."""

    # Of the itemsets that it counts.
    length: int
    shape: Shape
    # An upper bound on its bytes, in both directions.
    traffic: int


@dataclass(frozen=True, eq=False)
class Disclosure:
    """What the provider was given."""

    privacy: str
    address: str
    # Known for the embedded provider only.
    process_id: int | None
    # Of the last round's request.
    request_digest: str
    bytes_sent: int
    bytes_received: int
    # With `symbols`.
    baskets_of_symbol: Ragged | None = field(default=None, repr=False)
    # With `blind`.
    rounds: tuple[BlindRound, ...] = ()


@dataclass(frozen=True, eq=False)
class MiningResult:
    itemsets: ItemsetTable
    rules: RuleTable
    baskets: int
    min_count: int
    min_confidence: Fraction | None
    # How the file was read, and what was left out.
    notes: tuple[str, ...]
    # A sentence on how the result was verified.
    checked: str
    disclosure: Disclosure = field(repr=False)
    asked: Task = field(repr=False)
    # The sales file and the invite, which `save` must not overwrite.
    inputs: tuple[Path, ...] = field(default=(), repr=False)

    def save(
        self,
        rules: PathLike | None = None,
        itemsets: PathLike | None = None,
        *,
        progress: OnProgress = ignore_progress,
    ) -> None:
        """Write either file or both, as .csv or .jsonl. On an error neither appears."""
        if not rules and not itemsets:
            raise InputError("There is nowhere to save to. Give rules=PATH or itemsets=PATH.")
        files.check_targets([Path(path) for path in (rules, itemsets) if path], self.inputs)
        with ExitStack() as drafts:
            if rules:
                draft = drafts.enter_context(staged(Path(rules)))
                files.write_rules(self.rules, draft, files.format_of(Path(rules)), progress)
            if itemsets:
                draft = drafts.enter_context(staged(Path(itemsets)))
                files.write_itemsets(
                    self.itemsets, draft, files.format_of(Path(itemsets)), progress
                )
