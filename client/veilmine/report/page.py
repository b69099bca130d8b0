"""The page around the blocks: its styles, its script, and the policy that keeps it offline."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources
from pathlib import Path

from veilmine.report.data import Block, PageData
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, check_output, staged

_SCRIPTS = ("common.js", "table.js", "chart.js", "start.js")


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
