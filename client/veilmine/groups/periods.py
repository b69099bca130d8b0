"""The rule that keeps two runs from giving one shop's counts by subtraction.

The baskets that the members first count together form a period. A later run takes each period
whole or not at all, alike for all members, and either every member adds new baskets or none does.
So any total, and any difference of totals, is a sum over whole periods of all the members.

A product that fewer than three sold in one run must not be counted there by a difference of later
runs either. So a run that only regroups earlier periods has just the products of all the first runs
from which it follows.

Each member applies the rule to its own record, and needs to trust no other to do so.
"""

import functools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from veilmine.groups.keys import Pseudonym, Roster, derived
from veilmine.groups.overlap import BasketFingerprints, counts_by_name, same_counts, shape_of
from veilmine.groups.terms import Terms
from veilmine.io.names import quoted
from veilmine.phrasing import counted, listed
from veilmine.sales.baskets import Baskets
from veilmine_common.errors import InputError, LimitError

# With fewer new baskets than this share of its own, a member would hide nobody else's, unless they
# are as many as a small shop brings to a run.
LEAST_NEW_SHARE, ENOUGH_NEW_BASKETS = 0.05, 500
# As many digests as the terms have room for.
MAX_PERIODS_IN_A_RUN = 100
_DIGEST_BYTES = 6
# Fewer baskets often have the same shape by chance.
_LEAST_TELLING_BASKETS = 5
_WHY = "Two runs that differ so could give one shop's counts by subtraction."


@dataclass(frozen=True, eq=False)
class Period:
    """One member's record of baskets that were counted together."""

    # The digest of the roster, in hex, and when the period was first counted.
    roster: str
    date: str
    # Each member's digest of its own part.
    digests: tuple[str, ...]
    baskets: BasketFingerprints
    # For each of this member's own names, how many of those baskets hold it.
    counts: Counter[str]
    # A digest of the run's sales that does not depend on the names.
    shape: str
    # For each of this member's own names, the product that it stood for.
    product_of_name: Mapping[str, str]
    # Every product that was counted, whether this member sold it or not.
    counted: frozenset[Pseudonym]
    # Of the run that first counted it: its other periods, by this member's digests; its products.
    first_beside: tuple[str, ...]
    first_counted: frozenset[Pseudonym]


@dataclass(frozen=True, eq=False)
class SalesByPeriod:
    """A member's sales, as some earlier periods and the new baskets that are left."""

    roster: Roster
    known: Sequence[Period]
    included: Sequence[Period]
    new: BasketFingerprints
    new_counts: Counter[str]
    shape: str
    product_of_name: Mapping[str, str]

    @classmethod
    def of(
        cls,
        sales: Baskets,
        product_of_name: Mapping[str, str],
        roster: Roster,
        known: Sequence[Period],
    ) -> Self:
        """Raises unless these sales can be counted beside the known periods, the oldest first."""
        new, counts, included = BasketFingerprints.of(sales), counts_by_name(sales), []
        for period in known:
            rest = new.without(period.baskets) if period.roster == roster.digest.hex() else None
            if rest is not None:
                new, counts = rest, counts - period.counts
                included.append(period)
        by_period = cls(roster, known, included, new, counts, shape_of(sales), product_of_name)
        by_period._check(len(sales))
        return by_period

    @property
    def digests(self) -> tuple[str, ...]:
        """What the terms say of these sales. They are keyed, and show only what is the same."""
        digests = [period.digests[self.roster.seat] for period in self.included]
        if len(self.new):
            secret = self.roster.own_key.private_bytes_raw()
            digests.append(derived(secret, "period", self.new.digest())[:_DIGEST_BYTES].hex())
        # In one order, or recording the new period could change the terms of its own run.
        return tuple(sorted(digests))

    def countable(self) -> frozenset[Pseudonym] | None:
        """The only products that these sales may have counted, or None if any may be."""
        runs = self._first_runs()
        return frozenset.intersection(*(run.first_counted for run in runs)) if runs[1:] else None

    def require_alike(self, terms: Sequence[Terms]) -> None:
        """Refuse a run in which the members' sales are not made of the same periods."""
        members, own = self.roster.group.members, self.roster.digest.hex()
        others = [set(each.periods) for each in terms]
        for period in (each for each in self.known if each.roster == own):
            repeats = [one in its for one, its in zip(period.digests, others, strict=True)]
            if any(repeats) and not all(repeats):
                raise _unlike(members, repeats, f"the sales of the run of {period.date} again")
            others = [its - {one} for one, its in zip(period.digests, others, strict=True)]
        has_new = [len(its) == 1 for its in others]
        if any(len(its) != bool(len(self.new)) for its in others):
            raise _unlike(members, has_new, "one period of new sales")

    def periods_after(
        self, terms: Sequence[Terms], products: frozenset[Pseudonym], date: str
    ) -> list[Period]:
        """The records to keep before these products are counted."""
        runs = self._first_runs()
        periods = [
            replace(
                each,
                product_of_name={**each.product_of_name, **self.product_of_name},
                counted=each.counted | products,
                first_counted=each.first_counted | products
                if [each] == runs
                else each.first_counted,
            )
            for each in self.included
        ]
        if len(self.new):
            digests = tuple(
                min(set(each.periods) - {period.digests[seat] for period in self.included})
                for seat, each in enumerate(terms)
            )
            roster, names = self.roster.digest.hex(), self.product_of_name
            own = self.new, self.new_counts, self.shape
            beside = tuple(period.digests[self.roster.seat] for period in self.included)
            periods.append(Period(roster, date, digests, *own, names, products, beside, products))
        return periods

    def _first_runs(self) -> list[Period]:
        """The periods whose first runs add and subtract to these sales, unless some are new."""
        if len(self.new):
            return []
        by_digest = {period.digests[self.roster.seat]: period for period in self.known}

        @functools.cache
        def weights(digest: str) -> Counter[str]:
            """A period is its first run, less the other periods in that."""
            found = Counter([digest])
            for other in by_digest[digest].first_beside:
                found.subtract(weights(other) if other in by_digest else [other])
            return found

        total: Counter[str] = Counter()
        for period in self.included:
            total.update(weights(period.digests[self.roster.seat]))
        return [period for digest, period in by_digest.items() if total[digest]]

    def _check(self, basket_count: int) -> None:
        so_far: Counter[str] = Counter()
        for period in self.known if len(self.new) else ():
            so_far += period.counts
            if are_dated := self.new.is_dated and period.baskets.is_dated:
                is_repeat = self.new.shares_days_with(period.baskets)
            else:
                is_repeat = (
                    self.new.shares_baskets_with(period.baskets)
                    or (period.shape == self.shape and basket_count >= _LEAST_TELLING_BASKETS)
                    or any(same_counts(self.new_counts, each) for each in (period.counts, so_far))
                )
            if not is_repeat:
                continue
            if period.roster != self.roster.digest.hex():
                raise InputError(
                    f"These sales, or many of them, were counted with another group on "
                    f"{period.date}. {_WHY} Give sales that no other group has counted."
                )
            since = f", with `since='{period.baskets.next_day}'`" if are_dated else ""
            raise InputError(
                f"These sales are partly those of the run of {period.date}. {_WHY} Give those "
                "sales whole and as they were, with the same `ignore=` and no later refund or "
                f"correction; or give only later ones{since}."
            )
        least = min(math.ceil(LEAST_NEW_SHARE * basket_count), ENOUGH_NEW_BASKETS)
        if self.included and 0 < len(self.new) < least:
            raise InputError(
                f"These sales add only {counted(len(self.new), 'basket')} to an earlier run's. "
                f"{_WHY} Leave them out, or wait until they are {LEAST_NEW_SHARE:.0%} of all "
                f"or {ENOUGH_NEW_BASKETS}."
            )
        if len(self.included) >= MAX_PERIODS_IN_A_RUN:
            raise LimitError(
                f"These sales span more than {MAX_PERIODS_IN_A_RUN} runs. Leave the oldest out."
            )
        for period in self.included:
            for name, before in period.product_of_name.items():
                now = self.product_of_name.get(name, before)
                both = self.roster.group.pseudonyms((now, before)).tolist() if now != before else ()
                if not period.counted.isdisjoint(map(tuple, both)):
                    raise InputError(
                        f"In the run of {period.date}, {quoted(name)} stood for "
                        f"{quoted(before)}, and now for {quoted(now)}. {_WHY} "
                        "Match it as before, or give only later sales."
                    )


def matching_so_far(sales: Baskets, known: Sequence[Period]) -> dict[str, str]:
    """What each name stood for in those periods that the sales include."""
    own = BasketFingerprints.of(sales)
    included = (period for period in known if own.without(period.baskets) is not None)
    return {name: key for period in included for name, key in period.product_of_name.items()}


def _unlike(members: Sequence[str], marks: Sequence[bool], what: str) -> InputError:
    some, others = (
        listed([name for name, mark in zip(members, marks, strict=True) if mark == side])
        or "nobody"
        for side in (True, False)
    )
    return InputError(
        f"Nothing was counted: {some} gave {what}, and {others} did not. {_WHY} "
        "Agree on a period, and all mine again."
    )
