"""Checked access to a TOML table, with messages that say where the fault is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

from veilmine.io.names import did_you_mean, quoted, tidy
from veilmine.thresholds import parse_probability
from veilmine_common.errors import InputError


@dataclass(frozen=True)
class Entry:
    place: str
    content: dict[str, Any]

    def __contains__(self, key: str) -> bool:
        return key in self.content

    def fail(self, fault: str) -> NoReturn:
        raise InputError(f"{self.place}: {fault}")

    def allow(self, *keys: str) -> None:
        """A misspelt `mandatory` must not pass for an optional assertion."""
        for key in self.content:
            if key not in keys:
                self.fail(f"{quoted(key)} has no meaning here.{_hint(key, keys)}")

    def text(self, key: str) -> str:
        if not (text := tidy(self._value(key, str, "text in quotes"))):
            self.fail(f"{key} is empty. Fill it in.")
        return text

    def texts(self, key: str) -> list[str]:
        """One text may stand without brackets."""
        value = self._value(key, list | str, 'a list such as ["a", "b"]')
        texts = [value] if isinstance(value, str) else value
        if not texts:
            self.fail(f"{key} is empty. Fill it in.")
        return [Entry(self.place, {key: text}).text(key) for text in texts]

    def choice(self, key: str, choices: Sequence[str], default: str = "") -> str:
        if default and key not in self:
            return default
        if (word := plain_word(self.text(key))) not in choices:
            self.fail(f"{quoted(self.text(key))} is no {key}.{_hint(word, choices)}")
        return word

    def flag(self, key: str) -> bool:
        return key in self and bool(self._value(key, bool, "true or false"))

    def share(self, key: str) -> Fraction:
        return parse_probability(str(self._value(key, object, "")), f"{self.place}: {key}")

    def table(self, key: str) -> "Entry":
        content = self._value(key, dict, f"a [{key}] table") if key in self else {}
        return Entry(f"{self.place}, {key}", content)

    def tables(self, key: str, noun: str) -> Iterator["Entry"]:
        value = self._value(key, list | dict, "a list of tables")
        for number, content in enumerate([value] if isinstance(value, dict) else value, 1):
            if not isinstance(content, dict):
                self.fail(f"{key} must be a list of tables. Write each in braces.")
            yield Entry(f"{self.place}, {noun} {number}", content)

    def _value(self, key: str, kind: Any, form: str) -> Any:
        if key not in self:
            self.fail(f"{key} is missing. Add it.")
        if not isinstance(self.content[key], kind):
            self.fail(f"{key} has the wrong form. Write it as {form}.")
        return self.content[key]


def plain_word(text: str) -> str:
    """`No-Retention` and `no retention` are one word."""
    return "".join(letter for letter in text.casefold() if letter not in " -_")


def _hint(word: str, known: Sequence[str]) -> str:
    return did_you_mean(word, known) or f" Use: {', '.join(known)}."
