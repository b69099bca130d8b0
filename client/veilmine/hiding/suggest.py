"""Picking sensitive items from mined rules (Soma and Uma Rani's method).

Take the confident rules with one item on the left. The items on their right are sensitive.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from veilmine.hiding.secret import SensitiveRule
from veilmine.io.names import join_names, name_key, tidy
from veilmine.notebook import as_html
from veilmine.phrasing import counted, percent
from veilmine.rules.provenance import Provenance, require_items
from veilmine.rules.reading import each_rule, is_large, read_provenance
from veilmine.rules.result import BaseMiningResult
from veilmine.rules.rule import SECRETS_HEADING, Rule
from veilmine.rules.sources import RulesSource, given_rules
from veilmine.thresholds import Share, parse_confidence
from veilmine_common.errors import InputError
from veilmine_common.files import PathLike, check_output, read_input, staged

# The last line of a saved suggestion has a digest of the rest, which tells whether it was edited.
_DIGEST_LINE = b"\n# As suggested: "
_MOST_BYTES = 2**30
# The filters that drop pairs for their items or their length, however strong they are.
_NARROWING = re.compile(r"(item|left|right|without|across_families)=|min_length=(?![12]$)")


@dataclass(frozen=True)
class Suggestion:
    """The items that look sensitive, with the rules to hide for them."""

    # Each sensitive item, with the rules that predict it, the most confident first.
    rules_by_item: dict[str, list[Rule]]
    min_confidence: Fraction
    # The rules with one item on each side that fall short of it, the most confident first.
    weaker_rules: list[Rule] = field(repr=False)
    inputs: tuple[Path, ...] = field(default=(), repr=False)
    # How the rules were mined, if that is known.
    provenance: Provenance | None = field(default=None, repr=False)

    @property
    def items(self) -> list[str]:
        return list(self.rules_by_item)

    @property
    def secrets(self) -> list[SensitiveRule]:
        return [
            SensitiveRule(rule.antecedents, rule.consequents)
            for rules in self.rules_by_item.values()
            for rule in rules
        ]

    def to_text(self) -> str:
        """The suggestion as a SECRETS file, with the evidence in comments."""
        lines = [
            SECRETS_HEADING,
            f"# Suggested from rules with at least {percent(self.min_confidence)} confidence.",
            *self._origin(),
            "# Delete what need not be hidden, and add what should be. Each line is one of:",
            "#   a, b        an itemset",
            "#   a, b => c   a rule",
            "#   item: a     every rule that involves a",
        ]
        for item, rules in self.rules_by_item.items():
            lines += ["", f"# Sensitive item: {tidy(item)}"]
            for rule in rules:
                evidence = f"{rule.count:,} of {counted(rule.antecedent_count, 'basket')}"
                lines += [f"#   {evidence}, {rule.confidence:.1%}", tidy(str(rule))]
        return "\n".join(lines) + "\n"

    def _repr_html_(self) -> str:
        rows = (
            (item, rule.antecedents[0], f"{rule.count:,} of {rule.antecedent_count:,}")
            for item, rules in self.rules_by_item.items()
            for rule in rules
        )
        found = counted(len(self.items), "sensitive item")
        summary = f"{found}, at {percent(self.min_confidence)} confidence."
        return as_html(summary, ("Sensitive item", "Predicted by", "Baskets"), rows)

    def _origin(self) -> list[str]:
        if not self.provenance:
            return []
        least, filters = counted(self.provenance.min_count, "basket"), self.provenance.filters
        return [f"# They were mined at {least}{f', with {join_names(filters)}' * bool(filters)}."]

    def save(self, path: PathLike) -> None:
        """Write an editable SECRETS file that only its owner can read.

        It replaces only an earlier suggestion that nobody has edited.
        """
        path = Path(path)
        check_output(path, self.inputs)
        text = self.to_text()
        if path.exists() and not _is_unedited(read_input(path, _MOST_BYTES), text):
            raise InputError(
                f"{path} is not as `suggest` wrote it, and replacing it would lose your edits. "
                "Choose another name, or delete it first."
            )
        with staged(path, private=True) as draft:
            draft.write_bytes(_with_digest(text.encode()))


def suggest(rules: RulesSource, *, min_confidence: Share = "75%") -> Suggestion:
    """Suggest what to hide, from a mining result, a RULES file, a frame or some rules."""
    threshold = parse_confidence(min_confidence)
    inputs: tuple[Path, ...] = ()
    provenance = None
    if isinstance(rules, BaseMiningResult):
        if rules.min_confidence is None:
            raise InputError("The result has no rules. Mine again with a confidence.")
        _require_all_pairs(provenance := rules.provenance(), threshold, "The result")
        inputs, rules = rules.inputs, rules.rules.between_single_items()
    elif isinstance(rules, str | os.PathLike):
        if provenance := read_provenance(Path(rules)):
            _require_all_pairs(provenance, threshold, rules)
        inputs, rules = (Path(rules).absolute(),), _of_file(Path(rules))
    else:
        rules = given_rules(rules)

    # a => b, c adds nothing: a => b and a => c are at least as confident, and hiding one hides it.
    pairs = [rule for rule in rules if len(rule.antecedents) == len(rule.consequents) == 1]
    pairs.sort(key=lambda rule: (-_confidence(rule), -rule.count, name_key(rule.antecedents[0])))
    by_item = defaultdict(list)
    for rule in pairs:
        if _confidence(rule) >= threshold:
            by_item[rule.consequents[0]].append(rule)
    ordered = {item: by_item[item] for item in sorted(by_item, key=name_key)}
    weaker = [rule for rule in pairs if _confidence(rule) < threshold]
    return Suggestion(ordered, threshold, weaker, inputs, provenance)


def _with_digest(content: bytes) -> bytes:
    return content + _DIGEST_LINE + hashlib.sha256(content).hexdigest()[:16].encode() + b"\n"


def _is_unedited(content: bytes, new_text: str) -> bool:
    return content in (b"", new_text.encode(), _with_digest(content.rpartition(_DIGEST_LINE)[0]))


def _require_all_pairs(provenance: Provenance, threshold: Fraction, source: object) -> None:
    """Refuse rules from which secrets may be missing, since nobody would notice that."""
    require_items(provenance, source)
    if provenance.min_confidence > float(threshold):
        raise InputError(
            f"{source} lacks rules that reach {percent(threshold)}, as it was mined at "
            f"{percent(provenance.min_confidence)}. Mine again at that confidence, or suggest at a "
            "higher one."
        )
    if narrowing := list(filter(_NARROWING.match, provenance.filters)):
        raise InputError(
            f"{source} lacks the rules that were filtered out ({join_names(narrowing)}), so "
            "secrets would be missed. Mine again without that, and delete from the suggested list."
        )


def _of_file(path: Path) -> Iterable[Rule]:
    """The rules between single items, and perhaps others."""
    if is_large(path):
        from veilmine.rules.arrow_reading import between_single_items

        if (rules := between_single_items(path)) is not None:
            return rules
    return each_rule(path)


def _confidence(rule: Rule) -> Fraction:
    return Fraction(rule.count, rule.antecedent_count or 1)
