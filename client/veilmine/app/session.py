"""What the owner has brought and chosen. It lasts as long as the app runs."""

import re
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import veilmine
from veilmine.app.jobs import Jobs, JobState
from veilmine_common.progress import OnProgress

_RESULTS_KEPT = 4
# Rarer pairings are pairs in a third as many baskets as usual, but at least so many.
_FEWEST_BASKETS, _LEAST_CONFIDENCE = 3, "10%"
_NOT_IN_A_FILE_NAME = re.compile(r"[^\w .()+-]")
_DEVICE_OF_WINDOWS = re.compile(r"(?i)(con|prn|aux|nul|com\w|lpt\w) *(\.|$)")
# At four bytes each, that many characters still make a name.
_LONGEST_FILE_NAME = 60


class Form(dict[str, list[str]]):
    """The fields that the browser sent. A name can have several values."""

    def all(self, name: str) -> list[str]:
        """The values that are not blank."""
        return [value for value in self.get(name, []) if value.strip()]

    def text(self, name: str = "value") -> str:
        return next(iter(self.all(name)), "")


@dataclass(frozen=True)
class Source:
    """A file of sales: the owner's own, or else a copy in the scratch folder."""

    path: Path
    name: str
    is_sample: bool = False


@dataclass(frozen=True)
class BasketSelection:
    """Some of the baskets: by their days, and by one column's value."""

    since: str = ""
    until: str = ""
    where: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Question:
    """What the owner is looking for among the pairings."""

    selection: BasketSelection = BasketSelection()
    product: str = ""
    order: str = "evidence"
    with_rarer: bool = False
    by: str = ""


@dataclass(frozen=True)
class MiningSettings:
    """What the owner asks of a provider or a group. The defaults are those of a group's command."""

    selection: BasketSelection = BasketSelection()
    min_support: str = "1%"
    min_confidence: str = "50%"


class OpenedSales:
    """The baskets as they were read, and the latest results of mining them on this machine."""

    def __init__(self, baskets: veilmine.Baskets, provider: veilmine.EmbeddedProvider) -> None:
        self.baskets, self.slices = baskets, baskets.slices()
        self._provider, self._mining = provider, threading.Lock()
        self._results: dict[tuple[BasketSelection, bool], veilmine.MiningResult] = {}

    def selection_in(self, form: Form) -> BasketSelection:
        """What a form selects. Its "where" is a column and a value, with a tab between them."""
        column, _, value = form.text("where").partition("\t")
        # The sales' own first and last day select everything, also a basket with no date.
        ends = {"since": self.slices["first_day"], "until": self.slices["last_day"]}
        since, until = (form.text(name) * (form.text(name) != day) for name, day in ends.items())
        return BasketSelection(since, until, ((column, value),) * bool(value))

    def selected(self, selection: BasketSelection) -> veilmine.Baskets:
        since, until = selection.since or None, selection.until or None
        return self.baskets.select(selection.where, since, until)

    def mined(
        self, selection: BasketSelection, with_rarer: bool, progress: OnProgress
    ) -> veilmine.MiningResult:
        usual = self.mined(selection, False, progress) if with_rarer else None
        with self._mining:
            if (result := self._results.pop((selection, with_rarer), None)) is None:
                options: dict[str, Any] = {"provider": self._provider, "progress": progress}
                if usual:
                    least = min(max(usual.min_count // 3, _FEWEST_BASKETS), usual.min_count)
                    options.update(min_count=least, min_confidence=_LEAST_CONFIDENCE, max_length=2)
                result = veilmine.mine(
                    usual.sales if usual else self.selected(selection), **options
                )
            self._results[selection, with_rarer] = result
            self._results = dict(list(self._results.items())[-_RESULTS_KEPT:])
            return result

    def product_named(self, text: str) -> str:
        """The name as the sales spell it. One that they lack is an error, with the nearest."""
        marks = veilmine.RuleFilter(item=text).marked(self.baskets.items)["item"]
        return self.baskets.items[marks.argmax()]


@dataclass
class Session:
    """All of the app's state. Whoever reads or changes it holds `lock`.

    A job is given copies, but for the lists `previews` and `missing`, which it fills.
    """

    folder: Path
    provider: veilmine.EmbeddedProvider
    sources: list[Source]
    # Keywords of `read_baskets`.
    reading: dict[str, Any] = field(default_factory=dict)
    # The previews of the latest reading, and every sheet that any has seen.
    previews: list[veilmine.TablePreview] = field(default_factory=list)
    sheets: dict[str, None] = field(default_factory=dict)
    question: Question = Question()
    # The pairings to protect as lines of a SECRETS file, and what was said of earlier releases.
    picks: dict[str, None] = field(default_factory=dict)
    on_releases: dict[str, Any] = field(default_factory=dict)
    settings: MiningSettings = MiningSettings()
    # The shops that a group's run waits for.
    missing: list[str] = field(default_factory=list)
    # Counts the changes, to tell whether a page still shows how things are.
    revision: int = 0
    jobs: Jobs = field(default_factory=Jobs)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def read(self) -> JobState | None:
        """The reading of the sources, whose value is `OpenedSales`. None without sources."""
        if not self.sources:
            return None
        paths, options = [source.path for source in self.sources], dict(self.reading)
        previews = self.previews

        def work(progress: OnProgress) -> OpenedSales:
            previews.clear()
            progress(veilmine.Stage.READING, 0, 0)
            baskets = veilmine.read_baskets(
                paths, progress=progress, on_preview=previews.append, details=True, **options
            )
            return OpenedSales(baskets, self.provider)

        return self.jobs.wanted("reading", (paths, options), work)

    def sales(self) -> OpenedSales:
        """The sales, for an action that a screen offers only once they are read."""
        if not ((reading := self.read()) and isinstance(reading.value, OpenedSales)):
            raise veilmine.InputError("Your sales are not read yet. Go back to the first step.")
        return reading.value

    def read_again(self) -> None:
        """Forget all that followed from the sales as they were read. The picks stay."""
        self.jobs.drop()
        self.previews, self.on_releases = [], {}
        self.question, self.settings = Question(), MiningSettings()

    def new_path(self, name: str) -> Path:
        """A path in a new folder within the scratch folder, named as nearly so as is safe."""
        safe = _NOT_IN_A_FILE_NAME.sub("_", name)[-_LONGEST_FILE_NAME:].strip(" .") or "file"
        prefix = "_" * bool(_DEVICE_OF_WINDOWS.match(safe))
        return Path(tempfile.mkdtemp(dir=self.folder), prefix + safe)

    def names_of_paths(self) -> dict[str, str]:
        """What the owner calls each file that a message may name."""
        return {str(source.path): source.name for source in self.sources}

    def close(self) -> None:
        self.jobs.close()
