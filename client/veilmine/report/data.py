"""The values that a page's script draws. A column that several blocks use is stored once."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from veilmine.io.column import Column

Numbers = NDArray[Any] | Sequence[float] | Sequence[float | None]


@dataclass(frozen=True, eq=False)
class Joined:
    """Texts put together row by row. A plain string is the same in every row."""

    parts: Sequence[Column | str]


Texts = Sequence[str] | Column | Joined


class PageData:
    def __init__(self) -> None:
        self._columns: list[object] = []
        # With the values themselves, so that their id is not given to others.
        self._seen: dict[int, tuple[int, object]] = {}
        self._widgets: list[dict[str, object]] = []

    def column(self, values: Texts | Numbers) -> int:
        """The number under which the script finds these values."""
        if id(values) not in self._seen:
            self._columns.append(self._encoded(values))
            self._seen[id(values)] = (len(self._columns) - 1, values)
        return self._seen[id(values)][0]

    def widget(self, kind: str, **settings: object) -> str:
        """The element in which the script will draw it."""
        self._widgets.append({"kind": kind, **settings})
        return f'<div class="{kind}" data-widget="{len(self._widgets) - 1}"></div>'

    def as_json(self) -> str:
        content = {"columns": self._columns, "widgets": self._widgets}
        text = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        # Without a "<", nothing can end the element that holds it.
        return text.replace("<", "\\u003c")

    def _encoded(self, values: Texts | Numbers) -> object:
        if isinstance(values, Joined):
            parts = [part if isinstance(part, str) else self.column(part) for part in values.parts]
            return {"parts": parts}
        if isinstance(values, Column):
            return {"codes": values.codes.tolist(), "texts": values.texts}
        if is_text(values):
            return [str(value) for value in values]
        if (numbers := np.asarray(values)).dtype.kind in "iu":
            return numbers.tolist()
        return list(map(_rounded, numbers.astype(np.float64).tolist()))


class Block(Protocol):
    def html(self, data: PageData) -> str: ...


def is_text(values: Texts | Numbers) -> bool:
    return isinstance(values, Column | Joined) or (len(values) > 0 and isinstance(values[0], str))


def _rounded(number: float) -> float | None:
    """Seven digits are more than a page shows, and half the size of them all."""
    if not math.isfinite(number):
        return None
    return float(f"{number:.7g}") if abs(number) < 1e4 else round(number, 3)
