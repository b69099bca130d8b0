"""Progress on standard error: a live bar in a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from veilmine.cli.messages import note
from veilmine_common.progress import OnProgress, Stage

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[OnProgress]:
    """Yield a listener that shows the progress of the work in the block."""
    if not sys.stderr.isatty():
        yield _LogLines()
        return

    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    description, bar, share, _ = Progress.get_default_columns()
    columns = (description, bar, share, TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        shown: tuple[Stage, bool] | None = None

        def update(stage: Stage, done: int, total: int) -> None:
            nonlocal shown
            # A bar's total cannot go back to unknown, so each stage gets a new one.
            if shown != (stage, bool(total)):
                shown = (stage, bool(total))
                for task in display.task_ids:
                    display.remove_task(task)
                display.add_task(stage.value, total=total or None)
            display.update(display.task_ids[0], completed=done, total=total or None)

        yield update


class _LogLines:
    """A listener for a log or a pipe, which prints a line now and then."""

    def __init__(self) -> None:
        self._last_line_at = time.monotonic()

    def __call__(self, stage: Stage, done: int, total: int) -> None:
        if time.monotonic() - self._last_line_at >= _SECONDS_BETWEEN_LINES:
            self._last_line_at = time.monotonic()
            note(f"{stage.value}: {done / total:.0%}" if total else f"{stage.value}...")
