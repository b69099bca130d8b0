"""The page around the blocks: its styles, its script, and the policy that keeps it offline."""

import base64
import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from veilmine.io.column import Column
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, check_output, staged

# MERGED: Bounds on what one page shows. The page says when it has reached one.

# Past this many arrows a drawing cannot be read.
MAX_GRAPH_EDGES = 150
# A page of this many rules is about 10 MB.
MAX_PAGE_RULES = 100_000


# MERGED: The values that a page's script draws. A column that several blocks use is stored once.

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


_SCRIPTS = ("common.js", "table.js", "chart.js", "widgets.js")


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    blocks: Sequence[Block]
    # A banner, such as "Not for sharing: ...".
    warning: str = ""

    def save(self, path: PathLike, *, inputs: Iterable[Path] = ()) -> None:
        """Write it whole or not at all, for its owner only, and never over one of `inputs`."""
        check_page_target(path, inputs)
        with staged(Path(path), private=True) as draft:
            self.write(draft)

    def write(self, draft: Path) -> None:
        """For a caller that stages several files together."""
        draft.write_bytes(self.html().encode(errors="replace"))

    def html(self) -> str:
        data = PageData()
        blocks = "\n".join(block.html(data) for block in self.blocks)
        style, script = _asset("page.css"), "".join(map(_asset, _SCRIPTS))
        policy = (
            f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
            "img-src data:; base-uri 'none'; form-action 'none'"
        )
        warning = self.warning and f'<p class="warning" role="alert">{escape(self.warning)}</p>'
        return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(self.title)}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
{warning}
<header><h1>{escape(self.title)}</h1><p>{escape(self.subtitle)}</p></header>
<noscript><p class="warning">The tables and charts need JavaScript.</p></noscript>
<main>
{blocks}
</main>
<footer>Made by Veilmine. This page is one file, and makes no network request.</footer>
<script type="application/json" id="data">{data.as_json()}</script>
<script>{script}</script>
</body>
</html>
"""


def check_page_target(path: PathLike, inputs: Iterable[Path] = ()) -> None:
    """Refuse a target before any long work. `inputs` may include the command's other outputs."""
    check_output(Path(path), inputs)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report is a web page, but {path} is not named so. End it with .html."
        )


def _asset(name: str) -> str:
    return (resources.files("veilmine.report") / "assets" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
