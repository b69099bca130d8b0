"""Measuring a result: mining the sales before and after, and comparing what is found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from veilmine.hiding.editable_sales import Countable
from veilmine.hiding.history import ReleaseOverlap
from veilmine.hiding.mined_patterns import MinedPatterns
from veilmine.hiding.summary import (
    Change,
    Exposure,
    HidingSummary,
    Outcome,
    SideEffects,
    Sighting,
    Verdict,
    by_name,
)
from veilmine.hiding.targets import Pattern, Targets
from veilmine.parameters import parameters
from veilmine.phrasing import counted
from veilmine.randomness import secret_words
from veilmine_common.errors import HidingError
from veilmine_common.patterns import ANTECEDENT, COUNT, ROOT, WHOLE
from veilmine_common.ragged import Ints, Words

# Of the lost patterns, and again of the ghosts.
_MOST_NAMED = 250


@dataclass(frozen=True, eq=False)
class _PatternRows:
    """Some patterns, as rows in a mined tree. An itemset's antecedent is the root."""

    mined: MinedPatterns
    wholes: Ints
    antecedents: Ints
    # The same for the same pattern in another tree.
    keys: Words


@dataclass(frozen=True)
class Snapshot:
    """Some sales, with what is mined from them."""

    sales: Countable
    mined: MinedPatterns


def assess(
    method: str, before: Snapshot, after: Snapshot, moved: Ints, invented: Ints, targets: Targets
) -> HidingSummary:
    """Sum up what hiding did. `moved` and `invented` count such purchases for each item."""
    names, secrets = targets.names, targets.secrets
    outcomes = zip(secrets, _exposures(before, targets), _exposures(after, targets), strict=True)
    bought = before.sales.item_counts()

    # The two trees number their rows differently, so sums of random words name the patterns.
    words = secret_words(2 * len(names)).reshape(2, -1)
    old, new = before.mined, after.mined
    compare = partial(_side_effects, word_of_item=words[0], targets=targets)
    itemsets, of_itemsets = compare(_other_itemsets(old, words), _other_itemsets(new, words))
    rules, of_rules = compare(_other_rules(old, targets, words), _other_rules(new, targets, words))
    removed = (bought + invented - after.sales.item_counts()).clip(0)
    return HidingSummary(
        method=method,
        outcomes=[Outcome(*outcome) for outcome in outcomes],
        baskets=len(after.sales),
        min_count=after.mined.min_count,
        min_confidence=targets.min_confidence,
        thresholds_bind=targets.thresholds.are_binding,
        purchases_before=int(bought.sum()),
        removed=by_name(removed, names),
        moved=by_name(moved, names),
        invented=by_name(invented, names),
        itemsets=itemsets,
        rules=None if targets.min_confidence is None else rules,
        frequent_before=len(before.mined.tree) - 1,
        frequent_after=len(after.mined.tree) - 1,
        bought=by_name(bought * (removed + moved + invented > 0), names),
        changes={"itemsets": of_itemsets, "rules": of_rules},
    )


def require_sound(
    summary: HidingSummary,
    read_back: Countable,
    edited: Countable,
    followed: Sequence[ReleaseOverlap] = (),
) -> None:
    """Refuse a draft that shows a secret, or that did not read back as it was written."""
    advice = "so no file was kept. This is a fault in Veilmine or the disk; please report it."
    for outcome in summary.outcomes:
        if outcome.after.found:
            raise HidingError(f"`{outcome.secret}` can still be mined from the output, {advice}")
        if outcome.sighting and outcome.sighting.verdict == Verdict.GAP:
            raise _gap(outcome.sighting, followed)
    is_same = np.array_equal(read_back.item_counts(), edited.item_counts())
    if len(read_back) != len(edited) or not is_same:
        raise HidingError(f"The output did not read back as it was written, {advice}")


def _side_effects(
    before: _PatternRows, after: _PatternRows, word_of_item: Words, targets: Targets
) -> tuple[SideEffects, list[Change]]:
    """The patterns that hiding lost or made: how many, and the commonest by name."""
    lost = np.flatnonzero(~np.isin(before.keys, after.keys, assume_unique=True))
    ghost_count = len(after.keys) - len(before.keys) + len(lost)
    gone = _named(before, lost, after.mined, word_of_item, targets)
    changes = [Change(pattern, was, now) for pattern, was, now in gone]
    if ghost_count:
        ghosts = np.flatnonzero(~np.isin(after.keys, before.keys, assume_unique=True))
        new = _named(after, ghosts, before.mined, word_of_item, targets)
        changes += [Change(pattern, was, now) for pattern, now, was in new]
    return SideEffects(len(before.keys), len(lost), ghost_count), changes


def _named(
    own: _PatternRows, chosen: Ints, other: MinedPatterns, word_of_item: Words, targets: Targets
) -> list[tuple[str, Exposure, Exposure | None]]:
    """The commonest chosen patterns, as they stand here and, if frequent there, in `other`."""
    if not len(chosen):
        return []
    counts = own.mined.tree[:, COUNT]
    chosen = chosen[np.argsort(-counts[own.wholes[chosen]], kind="stable")[:_MOST_NAMED]]
    rows = np.column_stack((own.wholes[chosen], own.antecedents[chosen]))
    keys, other_keys = own.mined.sums(word_of_item)[rows], other.sums(word_of_item)
    there = np.flatnonzero(np.isin(other_keys, keys))
    count_there = dict(
        zip(other_keys[there].tolist(), other.tree[there, COUNT].tolist(), strict=True)
    )
    entries = []
    for (whole, left), (whole_key, left_key) in zip(rows.tolist(), keys.tolist(), strict=True):
        pattern = Pattern(own.mined.items_of(whole), own.mined.items_of(left))
        count, now = int(counts[whole]), count_there.get(whole_key)
        is_rule = left != ROOT
        here = Exposure(True, count, count / int(counts[left]) if is_rule else None)
        elsewhere = now and Exposure(False, now, now / count_there[left_key] if is_rule else None)
        entries.append((str(targets.spell(pattern)), here, elsewhere or None))
    return entries


def _gap(sighting: Sighting, followed: Sequence[ReleaseOverlap]) -> HidingError:
    advice = "The other secrets' edits took it there. Hide fewer at once, or try another method."
    if edited := sorted({each.release.id for each in followed if each.is_evident}):
        advice = (
            "The edits of earlier releases are repeated here. Give the thresholds that those had; "
            f"or, if nobody was given them, add {parameters(forget=edited)}."
        )
    return HidingError(
        f"{' and '.join(sighting.products)} would share {counted(sighting.count, 'basket')}, where "
        f"chance gives at least {sighting.least:,}. That gap would point at them, so no file was "
        f"kept. {advice}"
    )


def _exposures(snapshot: Snapshot, targets: Targets) -> list[Exposure]:
    exposures = []
    baskets = len(snapshot.sales)
    for count, antecedent_count in snapshot.sales.counts_of(list(targets.patterns)):
        confidence = count / antecedent_count if antecedent_count else None
        found = targets.exposes(count, antecedent_count, baskets)
        exposures.append(Exposure(found, count, confidence))
    for item in targets.items:
        rule_count = int(snapshot.mined.rules_with(frozenset({item})).sum())
        exposures.append(Exposure(rule_count > 0, rule_count))
    return exposures


def _other_itemsets(mined: MinedPatterns, words: Words) -> _PatternRows:
    rows = np.flatnonzero(mined.keepable)
    return _PatternRows(mined, rows, np.full(len(rows), ROOT), mined.sums(words[0])[rows])


def _other_rules(mined: MinedPatterns, targets: Targets, words: Words) -> _PatternRows:
    whole, antecedent = mined.rules[:, WHOLE], mined.rules[:, ANTECEDENT]
    keys: Words = mined.sums(words[0])[whole] + mined.sums(words[1])[antecedent]
    secret_keys = [
        np.concatenate((words[0, list(pattern.whole)], words[1, list(pattern.antecedent)])).sum()
        for pattern in targets.patterns
    ]
    is_secret = np.isin(keys, np.array(secret_keys, dtype=np.uint64))
    is_secret |= mined.rules_with(frozenset(targets.items)) | ~mined.keepable[whole]
    return _PatternRows(mined, whole[~is_secret], antecedent[~is_secret], keys[~is_secret])
