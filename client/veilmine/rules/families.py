"""Product families, so that the colours of one teacup do not crowd out every other pairing."""

import functools
import itertools
import re
from collections.abc import Sequence

import numpy as np

from veilmine.io.names import name_key
from veilmine.rules.tables import RuleTable, by_length
from veilmine_common.patterns import ANTECEDENT, CONSEQUENT
from veilmine_common.ragged import Mask

# Shorter words are mostly particles and sizes. A long number is the stem of a code, as in 85123A.
_WORD = re.compile(r"[^\W\d_]{3,}|\d{4,}")
# Chinese, Japanese and Thai put no spaces between words, and Korean's are short.
_UNSPACED = re.compile("[\u0e01-\u0e5b\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3]+")
_JOINING = frozenset(
    {"and", "the", "with", "for", "und", "mit", "avec", "con", "com", "met", "van"}
)


def across_families(rules: RuleTable, families: Sequence[str | None] | None) -> Mask:
    """Which rules have no item on the left in the family of one on the right.

    `families` has one for each item. Without them, names tell.
    """
    names, members = rules.itemsets.names, rules.itemsets.members
    words = functools.cache(lambda item: _words(names[item]))

    @functools.cache
    def are_related(pair: int) -> bool:
        one, other = divmod(pair, len(names))
        if families:
            return families[one] is not None and families[one] == families[other]
        shared, most = len(words(one) & words(other)), max(len(words(one)), len(words(other)))
        return shared >= 2 or (shared == 1 and most <= 2)

    crosses = np.ones(len(rules), dtype=np.bool_)
    for rows, lefts in by_length(members, rules.parts[:, ANTECEDENT]):
        for places, rights in by_length(members, rules.parts[rows, CONSEQUENT]):
            for left, right in itertools.product(lefts[places].T, rights.T):
                pairs, which = np.unique(left * np.int64(len(names)) + right, return_inverse=True)
                related = np.fromiter(map(are_related, pairs.tolist()), np.bool_)
                crosses[rows[places]] &= ~related[which]
    return crosses


def _words(name: str) -> frozenset[str]:
    key = name_key(name)
    pairs = (run[at : at + 2] for run in _UNSPACED.findall(key) for at in range(len(run) - 1))
    return frozenset((*_WORD.findall(_UNSPACED.sub(" ", key)), *pairs)) - _JOINING
