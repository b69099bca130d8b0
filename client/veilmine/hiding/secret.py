"""What an owner wants hidden, and the SECRETS text format."""

import re
from dataclasses import dataclass
from pathlib import Path

from veilmine.io.names import join_names, split_names, tidy
from veilmine.io.text import TextFile, without_options
from veilmine.rules.rule import SECRETS_HEADING
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike

_HEADING = re.compile(r"# Veilmine secrets, format (\d+)")
# A quote opens a name only at its start: 12" pizza has none.
_QUOTED = re.compile(r'(?:^|(?<=[,>:])) ?"(?:[^"]|"")*"')
_COMMENT = re.compile(r"^#| #(?: |$)")
_ARROW = re.compile(r"=+>|\u21d2")
_ITEM_PREFIX = re.compile(r"item ?:", re.IGNORECASE)


@dataclass(frozen=True)
class SensitiveItemset:
    """A secret itemset. At given thresholds it must not be frequent."""

    items: tuple[str, ...]

    def __str__(self) -> str:
        return join_names(self.items)


@dataclass(frozen=True)
class SensitiveRule:
    """A secret rule. At given thresholds it must be under the support or the confidence."""

    antecedents: tuple[str, ...]
    consequents: tuple[str, ...]

    def __str__(self) -> str:
        return f"{join_names(self.antecedents)} => {join_names(self.consequents)}"


@dataclass(frozen=True)
class SensitiveItem:
    """An item whose every link is secret. At given thresholds it must be in no rule."""

    name: str

    def __str__(self) -> str:
        return f"item: {join_names([self.name])}"


Secret = SensitiveItemset | SensitiveRule | SensitiveItem


def parse_secret(text: str) -> Secret:
    """The secret that is written as `a, b`, as `a, b => c` or as `item: a`."""
    text = tidy(text)
    if prefix := _ITEM_PREFIX.match(text):
        names = split_names(text[prefix.end() :])
        if len(names) != 1:
            raise InputError(f"`{text}` must name one item. Put quotes around a name with a comma.")
        return SensitiveItem(names[0])
    cuts = [0, *(at for arrow in _ARROW.finditer(_masked(text)) for at in arrow.span()), len(text)]
    sides = [
        split_names(text[start:stop]) for start, stop in zip(cuts[::2], cuts[1::2], strict=True)
    ]
    if len(sides) > 2 or not all(sides):
        raise InputError(f"`{text}` is not a secret. Write `a, b` or `a, b => c` or `item: a`.")
    return SensitiveItemset(sides[0]) if len(sides) == 1 else SensitiveRule(sides[0], sides[1])


def read_secrets(path: PathLike) -> list[Secret]:
    """The secrets in a SECRETS file, one per line."""
    secrets = []
    with without_options():
        file = TextFile.read(Path(path))
    file.warn_if_guessed()
    for number, line in enumerate(map(tidy, file.lines()), 1):
        if _HEADING.fullmatch(line) and line != SECRETS_HEADING:
            raise InputError(f"{path} is from a newer Veilmine. Upgrade this one.")
        if number == 1 and "antecedents" in line and "consequents" in line:
            raise InputError(f"{path} holds rules, not secrets. Run `veilmine suggest` on it.")
        comment = _COMMENT.search(_masked(line))
        if text := line[: comment.start()] if comment else line:
            try:
                secrets.append(parse_secret(text))
            except InputError as error:
                raise InputError(f"Line {number} of {path}: {error}") from None
    return secrets


def _masked(text: str) -> str:
    """The text with its quoted names blanked, so that nothing in them is taken for syntax."""
    return _QUOTED.sub(lambda match: "_" * len(match[0]), text)
