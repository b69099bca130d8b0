"""The privacy model: providers' policies and clients' requirements, and their file in TOML.

docs/conversations.md describes the file.
"""

import math
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NoReturn

from veilmine.conversations.limits import MAX_POLICY_BYTES
from veilmine.io.names import did_you_mean, name_key, quoted, tidy
from veilmine.io.text import TextFile, without_options
from veilmine.thresholds import parse_probability
from veilmine_common.errors import InputError, LimitError
from veilmine_common.files import PathLike, read_input

_TOPICS = ("purpose", "retention", "recipient", "kanon")
_LEVELS = ("data", "operation")
_SCOPES = ("total", "partial")
_SIDES = ("expectation", "practice")

# Values that allow others as well. Whoever may keep data for ever may also keep it for a while.
_ALSO_ALLOWED = {
    ("retention", "indefinitely"): {"statedpurpose", "noretention"},
    ("retention", "statedpurpose"): {"noretention"},
}

_VERSION = 1

# The keys of an assertion.
_ASSERTION = ("resource", "topic", "level", "values", "scope")
# For each topic that has one, the values that it may take.
_Domains = Mapping[str, list[str]]


@dataclass(frozen=True)
class Assertion:
    """An assertion is a privacy rule for one resource: an operation, or its input or output."""

    resource: str
    topic: str
    level: str
    # All of these hold. Empty for `kanon`.
    values: frozenset[str] = frozenset()
    is_total: bool = True
    # For `kanon`: the least k, perhaps infinite.
    k: float = 0

    @property
    def subject(self) -> tuple[str, str, str]:
        """What it is about. Only assertions with one subject can be compared."""
        return name_key(self.resource), self.topic, self.level

    @property
    def terms(self) -> str:
        """What it says, as the file would put it."""
        if self.topic == "kanon":
            return "INFINITE" if math.isinf(self.k) else f"GTE{self.k:.0f}"
        return ", ".join(sorted(self.values)) + ("" if self.is_total else " (partial)")

    def __str__(self) -> str:
        return f"{self.topic} of {self.resource}: {self.terms}"

    def is_within(self, allowed: "Assertion") -> bool:
        """Say whether it protects at least as much of the resource, at least as well."""
        wider = (_ALSO_ALLOWED.get((self.topic, value), ()) for value in allowed.values)
        is_public = self.topic == "recipient" and "public" in allowed.values
        return (
            (is_public or self.values <= allowed.values.union(*wider))
            and self.is_total >= allowed.is_total
            and self.k >= allowed.k
        )


@dataclass(frozen=True)
class Requirement:
    """A requirement is an assertion that a client holds against a policy, with its weight."""

    assertion: Assertion
    weight: Fraction
    is_mandatory: bool
    # What the client itself does with a result, and not what it expects of the provider.
    is_practice: bool


@dataclass(frozen=True)
class Requirements:
    """All that one client requires of a provider. Their weights add up to 1."""

    threshold: Fraction
    items: tuple[Requirement, ...]


@dataclass(frozen=True, eq=False, repr=False)
class PrivacyModel:
    """A privacy model holds the policies, requirements and compositions of one file.

    Its mappings know each service by its `name_key`.
    """

    # For messages.
    name: str
    spellings: Mapping[str, str]
    # For each provider, its assertions by their subject.
    policies: Mapping[str, Mapping[tuple[str, str, str], Assertion]]
    # By client, and then by provider, where "" is any other.
    requirements: Mapping[str, Mapping[str, Requirements]]
    # For each name, its pairs of a client and a provider.
    compositions: Mapping[str, tuple[tuple[str, str], ...]]
    inputs: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"<privacy model of {self.name}>"

    def required(self, client: str, provider: str) -> Requirements | None:
        """Find what the client requires of this provider, if anything."""
        of_client = self.requirements.get(name_key(client), {})
        return of_client.get(name_key(provider)) or of_client.get("")


ModelSource = PathLike | PrivacyModel


@dataclass(frozen=True)
class _TomlTable:
    """A table of the file, with checked access and messages that say where a fault is."""

    place: str
    content: dict[str, Any]

    def __contains__(self, key: str) -> bool:
        return key in self.content

    def fail(self, fault: str) -> NoReturn:
        raise InputError(f"{self.place}: {fault}")

    def allow(self, *keys: str) -> None:
        """Refuse any other key, so that a misspelt `mandatory` makes no assertion optional."""
        for key in self.content:
            if key not in keys:
                self.fail(f"{quoted(key)} has no meaning here.{_hint(key, keys)}")

    def text(self, key: str) -> str:
        if not (text := tidy(self._value(key, str, "text in quotes"))):
            self.fail(f"{key} is empty. Fill it in.")
        return text

    def texts(self, key: str) -> list[str]:
        """Read a list of texts. One text may stand without brackets."""
        value = self._value(key, list | str, 'a list such as ["a", "b"]')
        texts = [value] if isinstance(value, str) else value
        if not texts:
            self.fail(f"{key} is empty. Fill it in.")
        return [_TomlTable(self.place, {key: text}).text(key) for text in texts]

    def choice(self, key: str, choices: Sequence[str], default: str = "") -> str:
        if default and key not in self:
            return default
        if (word := _plain_word(self.text(key))) not in choices:
            self.fail(f"{quoted(self.text(key))} is no {key}.{_hint(word, choices)}")
        return word

    def flag(self, key: str) -> bool:
        return key in self and bool(self._value(key, bool, "true or false"))

    def share(self, key: str) -> Fraction:
        return parse_probability(str(self._value(key, object, "")), f"{self.place}: {key}")

    def table(self, key: str) -> "_TomlTable":
        content = self._value(key, dict, f"a [{key}] table") if key in self else {}
        return _TomlTable(f"{self.place}, {key}", content)

    def tables(self, key: str, noun: str) -> Iterator["_TomlTable"]:
        value = self._value(key, list | dict, "a list of tables")
        for number, content in enumerate([value] if isinstance(value, dict) else value, 1):
            if not isinstance(content, dict):
                self.fail(f"{key} must be a list of tables. Write each in braces.")
            yield _TomlTable(f"{self.place}, {noun} {number}", content)

    def _value(self, key: str, kind: Any, form: str) -> Any:
        if key not in self:
            self.fail(f"{key} is missing. Add it.")
        if not isinstance(self.content[key], kind):
            self.fail(f"{key} has the wrong form. Write it as {form}.")
        return self.content[key]


def read_privacy_model(source: ModelSource) -> PrivacyModel:
    """Read services' policies, clients' requirements and compositions from one file."""
    if isinstance(source, PrivacyModel):
        return source
    file = _document(Path(source))
    if str(file.content.get("version", _VERSION)) != str(_VERSION):
        file.fail(f"only version {_VERSION} is known. Upgrade Veilmine, or correct the line.")
    file.allow("version", "domains", "policies", "requirements", "compositions")
    listed = file.table("domains")
    listed.allow(*_TOPICS[:-1])
    domains = {topic: list(map(_plain_word, listed.texts(topic))) for topic in listed.content}

    stated = file.table("policies")
    spellings = {name_key(name): tidy(name) for name in stated.content}
    if len(spellings) < len(stated.content):
        stated.fail("two names differ only in letter case or spacing. Keep one.")
    policies = {name_key(name): _policy(stated, name, domains) for name in stated.content}
    entries = list(file.tables("requirements", "requirements")) if "requirements" in file else []
    for entry in entries:
        entry.allow("client", "providers", "threshold", "assertions")
        spellings.setdefault(name_key(entry.text("client")), entry.text("client"))

    requirements: dict[str, dict[str, Requirements]] = {}
    for entry in entries:
        of_client = requirements.setdefault(name_key(entry.text("client")), {})
        found = _requirements(entry, domains)
        for provider in entry.texts("providers") if "providers" in entry else [""]:
            if (
                of_client.setdefault(provider and _known(provider, spellings, entry), found)
                is not found
            ):
                entry.fail("this client already has requirements for these providers. Join them.")
    plans = file.table("compositions")
    compositions = {
        tidy(name): tuple(_dependency(text, spellings, plans) for text in plans.texts(name))
        for name in plans.content
    }
    inputs = (Path(source).absolute(),)
    return PrivacyModel(file.place, spellings, policies, requirements, compositions, inputs)


def _document(path: Path) -> _TomlTable:
    with without_options():
        file = TextFile.decoded(path, read_input(path, MAX_POLICY_BYTES))
    file.warn_if_guessed()
    try:
        return _TomlTable(str(path), tomllib.loads(file.utf8.decode()))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it.") from None
    except RecursionError:
        raise LimitError(f"{path} is nested too deeply. Check that it holds policies.") from None


def _policy(
    stated: _TomlTable, name: str, domains: _Domains
) -> dict[tuple[str, str, str], Assertion]:
    policy: dict[tuple[str, str, str], Assertion] = {}
    for entry in stated.tables(name, f"{name}, assertion"):
        entry.allow(*_ASSERTION)
        assertion = _assertion(entry, domains)
        if policy.setdefault(assertion.subject, assertion) != assertion:
            entry.fail("an earlier one has the same resource and topic. Join their values.")
    return policy


def _assertion(entry: _TomlTable, domains: _Domains) -> Assertion:
    resource, topic = entry.text("resource"), entry.choice("topic", _TOPICS)
    level = entry.choice("level", _LEVELS, "operation" if topic == "kanon" else "data")
    if topic == "kanon":
        bound = re.fullmatch(r"gte(\d{1,9})|infinite", _plain_word(entry.text("scope")))
        if not bound or level != "operation" or "values" in entry:
            entry.fail('kanon is for an operation. Give it only a scope, as "GTE3" or "INFINITE".')
        return Assertion(resource, topic, level, k=int(bound[1]) if bound[1] else math.inf)
    is_total = entry.choice("scope", _SCOPES, "total") == "total"
    if level == "data" and not is_total:
        entry.fail('data is private as a whole. Drop the scope, or add level = "operation".')
    values = frozenset(map(_plain_word, entry.texts("values")))
    for value in sorted(values.difference(domains.get(topic, values))):
        hint = did_you_mean(value, domains[topic]) or " Add it to [domains]."
        entry.fail(f"{quoted(value)} is not in the domain of {topic}.{hint}")
    return Assertion(resource, topic, level, values, is_total)


def _requirements(entry: _TomlTable, domains: _Domains) -> Requirements:
    parts = list(entry.tables("assertions", "assertion"))
    if not parts:
        entry.fail("assertions is empty. Fill it in.")
    is_weighted = any("weight" in part for part in parts)
    items = []
    for part in parts:
        part.allow(*_ASSERTION, "weight", "mandatory", "side")
        assertion = _assertion(part, domains)
        is_practice = part.choice("side", _SIDES, "expectation") == "practice"
        if is_practice and assertion.topic == "kanon":
            part.fail("kanon can only be expected of a provider. Drop the side.")
        weight = part.share("weight") if is_weighted else Fraction(1, len(parts))
        items.append(Requirement(assertion, weight, part.flag("mandatory"), is_practice))
    if (total := sum(item.weight for item in items)) != 1:
        entry.fail(f'the weights add up to {float(total):.15g}. Make it 1; a third is "1/3".')
    threshold = entry.share("threshold") if "threshold" in entry else Fraction(1)
    return Requirements(threshold, tuple(items))


def _dependency(text: str, spellings: Mapping[str, str], plans: _TomlTable) -> tuple[str, str]:
    names = [name.strip() for name in re.split("->|\u2192", text)]
    if len(names) != 2:
        plans.fail(f'{quoted(text)} is no dependency. Write it like "client -> provider".')
    client, provider = (spellings[_known(name, spellings, plans)] for name in names)
    return client, provider


def _known(name: str, spellings: Mapping[str, str], entry: _TomlTable) -> str:
    """Give the key of a service. A misspelt one would have no requirements, and so pass."""
    if name_key(name) not in spellings:
        hint = did_you_mean(name, list(spellings.values())) or " If it has none, give it []."
        entry.fail(f"{quoted(name)} is not under [policies].{hint}")
    return name_key(name)


def _plain_word(text: str) -> str:
    """Give `No-Retention` and `no retention` one spelling."""
    return "".join(letter for letter in text.casefold() if letter not in " -_")


def _hint(word: str, known: Sequence[str]) -> str:
    return did_you_mean(word, known) or f" Use: {', '.join(known)}."
