"""The patterns that hiding lost or made: how many, and the commonest by name."""

from dataclasses import dataclass

import numpy as np

from veilmine.hiding.findings import Findings
from veilmine.hiding.report import Change, Exposure, SideEffects
from veilmine.hiding.targets import Pattern, Targets
from veilmine_common.patterns import COUNT, ROOT
from veilmine_common.ragged import Ints, Words

_MOST_NAMED = 250


@dataclass(frozen=True, eq=False)
class Patterns:
    """Rows in the tree of some findings. An itemset's antecedent is the root."""

    findings: Findings
    wholes: Ints
    antecedents: Ints
    # The same for the same pattern in other findings.
    keys: Words


def side_effects(
    before: Patterns, after: Patterns, word_of_item: Words, targets: Targets
) -> tuple[SideEffects, list[Change]]:
    lost = np.flatnonzero(~np.isin(before.keys, after.keys, assume_unique=True))
    ghost_count = len(after.keys) - len(before.keys) + len(lost)
    gone = _named(before, lost, after.findings, word_of_item, targets)
    changes = [Change(pattern, was, now) for pattern, was, now in gone]
    if ghost_count:
        ghosts = np.flatnonzero(~np.isin(after.keys, before.keys, assume_unique=True))
        new = _named(after, ghosts, before.findings, word_of_item, targets)
        changes += [Change(pattern, was, now) for pattern, now, was in new]
    return SideEffects(len(before.keys), len(lost), ghost_count), changes


def _named(
    own: Patterns, chosen: Ints, other: Findings, word_of_item: Words, targets: Targets
) -> list[tuple[str, Exposure, Exposure | None]]:
    """Each with how it stands here, and in the other findings if its items are frequent there."""
    if not len(chosen):
        return []
    counts = own.findings.tree[:, COUNT]
    chosen = chosen[np.argsort(-counts[own.wholes[chosen]], kind="stable")[:_MOST_NAMED]]
    rows = np.column_stack((own.wholes[chosen], own.antecedents[chosen]))
    keys, other_keys = own.findings.sums(word_of_item)[rows], other.sums(word_of_item)
    there = np.flatnonzero(np.isin(other_keys, keys))
    count_there = dict(
        zip(other_keys[there].tolist(), other.tree[there, COUNT].tolist(), strict=True)
    )
    entries = []
    for (whole, left), (whole_key, left_key) in zip(rows.tolist(), keys.tolist(), strict=True):
        pattern = Pattern(own.findings.items_of(whole), own.findings.items_of(left))
        count, now = int(counts[whole]), count_there.get(whole_key)
        is_rule = left != ROOT
        here = Exposure(True, count, count / int(counts[left]) if is_rule else None)
        elsewhere = now and Exposure(False, now, now / count_there[left_key] if is_rule else None)
        entries.append((str(targets.spell(pattern)), here, elsewhere or None))
    return entries
