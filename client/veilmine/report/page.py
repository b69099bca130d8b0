"""A page: a template with its data, rendered as one file that makes no network request.

Another frame, such as a served one, can show the same content. It takes `Page.content()`, or
passes its own template to `Page.html`, and loads `stylesheet()` and `script()`.
"""

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from veilmine.parameters import in_flags
from veilmine.phrasing import counted, data_size, listed, percent, rough_percent
from veilmine.report.widgets import Widget, widget_data
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, check_output, staged

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_ARROW = re.compile("( (?:\u2192|=>) )")
_SCRIPTS = ("common", "search", "ticks", "table", "chart", "graph", "widgets")


@dataclass(frozen=True)
class Page:
    """A template that extends base.html, with the values and the widgets that it names."""

    template: "str | Template"
    values: Mapping[str, object] = field(default_factory=dict)
    widgets: Mapping[str, Widget] = field(default_factory=dict)

    def save(self, path: PathLike, *, inputs: Iterable[Path] = ()) -> None:
        """Write it whole or not at all, for its owner only, and never over one of `inputs`."""
        check_page_target(path, inputs)
        with staged(Path(path), private=True) as draft:
            self.write(draft)

    def write(self, draft: Path) -> None:
        """Write it to a draft, for a caller that stages several files together."""
        draft.write_bytes(self.html().encode(errors="replace"))

    def html(self, frame: "str | Template" = "document.html") -> str:
        """The page inside `frame`, a template with the blocks `content` and perhaps `title`."""
        template = environment().get_template(self.template)
        return template.render(self.values, frame=frame, widgets=widget_data(self.widgets))

    def content(self) -> str:
        """The page's body alone, with its widgets' data but no styles or scripts."""
        return self.html("fragment.html")


def check_page_target(path: PathLike, inputs: Iterable[Path] = ()) -> None:
    """Refuse a target before any long work. `inputs` may include the command's other outputs."""
    check_output(Path(path), inputs)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report is a web page, but {path} is not named so. End it with .html."
        )


@cache
def environment() -> "Environment":
    """The templates and their filters. Its `overlay` method adds another package's templates."""
    # Most commands write no page, and should not wait for this import.
    import jinja2

    made = jinja2.Environment(
        loader=jinja2.PackageLoader("veilmine.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals.update(stylesheet=stylesheet, script=script)
    made.filters.update(
        counted=counted,
        data_size=data_size,
        in_flags=in_flags,
        listed=listed,
        number=_number,
        percent=percent,
        policy_hash=_policy_hash,
        rough_percent=rough_percent,
        rule_name=_rule_name,
        split_at_arrows=_ARROW.split,
    )
    made.policies["json.dumps_kwargs"] = {
        "ensure_ascii": False,
        "allow_nan": False,
        "separators": (",", ":"),
    }
    return made


def stylesheet() -> str:
    """The styles of every macro and widget."""
    return _asset("page.css")


def script() -> str:
    """The script that draws the widgets. assets/widgets.js says how to call it."""
    return "".join(_asset(f"{name}.js") for name in _SCRIPTS)


def _asset(name: str) -> str:
    return (resources.files("veilmine.report") / "assets" / name).read_text(encoding="utf-8")


def _number(value: float, decimals: int = 0) -> str:
    return f"{value:,.{decimals}f}"


def _rule_name(rule: Any) -> str:
    return f"{' + '.join(rule.antecedents)} \u2192 {' + '.join(rule.consequents)}"


def _policy_hash(text: str) -> str:
    """The name by which a content security policy allows this one inline script or style."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
