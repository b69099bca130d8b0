"""Searching one batch: prices rise on missed goals until the baskets settle on a good plan."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilmine.hiding.best.batches import Batch
from veilmine.hiding.best.goals import excesses
from veilmine.hiding.best.moves import Scales, repair, sweep
from veilmine.hiding.best.prices import (
    POLISHING,
    REPAIRING,
    TRADING,
    Market,
    Terms,
    adjust_prices,
    reprice_all,
)
from veilmine_common.ragged import Ints

_SLOPE = 0.08
_LAST_HOPE = 0.5
# The share of a cycle after which hope stops falling, and the secrets' prices steepen.
_CLOSING = 0.8
_SWEEPS_PER_PLAN = 6
_POLISHES = 2
_RUNS_PER_SWEEP = 256


class Score(NamedTuple):
    """Less is better, in this order."""

    exposure: float
    damage: int
    removals: int


@dataclass(frozen=True)
class Plan:
    batch: Batch
    market: Market
    score: Score


class Cycle(NamedTuple):
    """It ends after this many sweeps or this much work, whichever comes first."""

    sweeps: int
    work: float
    first_hope: float


@dataclass(frozen=True)
class Search:
    scales: Scales
    chance: np.random.Generator
    on_sweep: Callable[[], None]

    def settled(self, batch: Batch, market: Market) -> Plan:
        """A copy that meets the secrets' goals as far as it can, without needless removals."""
        batch, market = batch.copy(), market.copy()
        self._repair(batch, market)
        for _ in range(_POLISHES):
            self._sweep(batch, market, Terms(POLISHING))
        self._repair(batch, market)
        excess, is_secret = excesses(market.goals, market.counts), market.goals["is_secret"]
        exposure = float(excess[is_secret].clip(0).sum())
        damage = int((excess[~is_secret] > 0).sum())
        return Plan(batch, market, Score(exposure, damage, int(batch.is_removed.sum())))

    def improved(self, best: Plan, cycle: Cycle, start: tuple[Batch, Market] | None = None) -> Plan:
        """The search goes on from `best`, unless it is given another start."""
        batch, market = start or (best.batch, best.market)
        batch, market = batch.copy(), market.copy()
        work_before = int(market.work[0])
        sweeps, share = 0, 0.0
        while share < 1:
            sweeps += 1
            share = min(max(sweeps / cycle.sweeps, (market.work[0] - work_before) / cycle.work), 1)
            terms = _terms_at(share, cycle.first_hope)
            self._sweep(batch, market, terms)
            adjust_prices(market, terms)
            if share == 1 or (share > 0.6 and sweeps % _SWEEPS_PER_PLAN == 0):
                best = min(best, self.settled(batch, market), key=lambda plan: plan.score)
        return best

    def _sweep(self, batch: Batch, market: Market, terms: Terms) -> None:
        self.on_sweep()
        reprice_all(market, terms)
        sweep(batch, market, terms, self.scales, self._order(len(batch.lengths)))

    def _order(self, baskets: int) -> Ints:
        """Shuffled in runs, which the processor's cache can follow."""
        run = 1 + baskets // _RUNS_PER_SWEEP
        order = (self.chance.permutation(_RUNS_PER_SWEEP)[:, None] * run + np.arange(run)).ravel()
        return order[order < baskets]

    def _repair(self, batch: Batch, market: Market) -> None:
        secrets = market.goals[market.goals["is_secret"]]
        # Caution can leave no removal that seems to help, so the later passes drop it.
        caution = 0.99
        while (excesses(secrets, market.counts) > 0).any():
            self.on_sweep()
            terms = Terms(REPAIRING, caution=caution)
            reprice_all(market, terms)
            if not repair(batch, market, terms, self.scales) and not caution:
                return
            caution = 0.0


def _terms_at(share: float, first_hope: float) -> Terms:
    """At first every goal is fought for. Then the hopeless ones are let go, to save the rest."""
    hope = first_hope * (_LAST_HOPE / first_hope) ** min(share / _CLOSING, 1)
    urgency = 2 * 10 ** max((share - _CLOSING) / (1 - _CLOSING), 0)
    return Terms(TRADING, float(_SLOPE * urgency), _SLOPE, float(hope))
