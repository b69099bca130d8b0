"""The read-back check of the default methods: what a recipient would see of each secret's links."""

from dataclasses import replace

import numpy as np

from veilmine.hiding.chance import EXPLAINED, Chance
from veilmine.hiding.links import ends_of, have_context, measured
from veilmine.hiding.recipient import COUNT_READERS, PRODUCT_READERS, Recipient
from veilmine.hiding.report import HidingReport, Outcome, Sighting, Verdict
from veilmine.hiding.sales import Sales
from veilmine.hiding.targets import Link, Targets
from veilmine.phrasing import counted
from veilmine_common.errors import HidingError

_BRIDGES_NAMED = 5


def with_sightings(
    report: HidingReport,
    original: Sales,
    shared: Sales,
    targets: Targets,
    forced: frozenset[int],
    thinned: frozenset[Link],
) -> HidingReport:
    """`forced` are the items that were edited for a threshold."""
    totals = original.item_counts()
    chance_before = Chance(original.lengths, totals)
    edited = np.flatnonzero(np.isin(targets.names, [*report.removed, *report.moved]))
    recipient = Recipient(shared, report.min_count, edited.tolist(), totals)
    forced = forced if targets.thresholds.are_binding else frozenset()
    outcomes = []
    for outcome in report.outcomes:
        if links := targets.links[outcome.secret]:
            sighting = _sighting(
                links, original, chance_before, shared, recipient, targets, forced, thinned
            )
            outcome = _judged(outcome, sighting, targets.thresholds.are_binding)
        outcomes.append(outcome)
    if not targets.thresholds.are_binding:
        _refuse_if_all_rare(outcomes)
    return replace(report, outcomes=outcomes)


def _sighting(
    links: list[Link],
    original: Sales,
    chance_before: Chance,
    shared: Sales,
    recipient: Recipient,
    targets: Targets,
    forced: frozenset[int],
    aimed: frozenset[Link],
) -> Sighting:
    before, expected_before = measured(links, original, chance_before)
    counts, expected = measured(links, shared, recipient.chance)
    (low, high), is_pair = expected.range(), ~have_context(links)
    stood_out = (before > expected_before.most(EXPLAINED)) | [link in aimed for link in links]
    is_under = is_pair & (counts < low)
    # A gap is the edits' doing only if the true count would have left none.
    is_gap = is_under & (before >= low)
    is_forced = np.isin(np.stack(ends_of(links)), list(forced)).any(axis=0)
    deviations = expected_before.deviations(before)
    verdict, telling = next(
        (verdict, is_such)
        for verdict, is_such in (
            (Verdict.EXCESS, is_pair & (counts > high)),
            (Verdict.GAP, is_gap & ~is_forced),
            (Verdict.FORCED, is_gap | (is_under & is_forced & (counts < before))),
            (Verdict.HIDDEN, stood_out & (counts < before)),
            (Verdict.RARE, is_under & is_under[is_pair].all()),
            (Verdict.CHANCE, is_pair),
        )
        if is_such.any()
    )
    # A link with a context is shown by its pair.
    first = links[int(np.where(telling, deviations, -np.inf).argmax())]
    at = links.index(Link(first.one, first.other))

    thinned = {
        Link(*links[each][:2]) for each in np.flatnonzero(counts < before) if stood_out[each]
    }
    read = [link for link in sorted(thinned, key=Link.order) if recipient.reads(*link[:2])]
    places = {
        reader: min(int(recipient.ranks(reader, one, other)[0]) for one, other, _ in read)
        for reader in (*COUNT_READERS, *PRODUCT_READERS)
        if read
    }
    own = {item for link in thinned for item in link[:2]}
    bridges = (item for one, other, _ in read for item in recipient.bridges(one, other))
    named = [targets.names[item] for item in dict.fromkeys(bridges) if item not in own]
    one, other = ends_of(read)
    most = recipient.chance_without_singles.expectation(one, other).range()[1]
    return Sighting(
        verdict,
        (targets.names[first.one], targets.names[first.other]),
        count_before=int(before[at]),
        count=int(counts[at]),
        least=int(low[at]),
        most=int(high[at]),
        places=places,
        bridges=tuple(named[:_BRIDGES_NAMED]),
        stands_out_without_singles=bool((recipient.counts(one, other) > most).any()),
    )


def _judged(outcome: Outcome, sighting: Sighting, thresholds_bind: bool) -> Outcome:
    """A secret is found if it stands out, or if it is minable at thresholds that were given."""
    stood_out = sighting.verdict not in (Verdict.CHANCE, Verdict.RARE)
    stands_out = sighting.verdict == Verdict.EXCESS
    before, after = (
        replace(exposure, found=is_seen or (thresholds_bind and exposure.found))
        for exposure, is_seen in ((outcome.before, stood_out), (outcome.after, stands_out))
    )
    return Outcome(outcome.secret, before, after, sighting)


def _refuse_if_all_rare(outcomes: list[Outcome]) -> None:
    """The file would be the sales as they are, with every secret in plain view as a gap."""
    if all(each.sighting and each.sighting.verdict == Verdict.RARE for each in outcomes):
        secret, seen = outcomes[0].secret, outcomes[0].sighting
        assert seen
        raise HidingError(
            f"`{secret}` is already rarer than chance: {' and '.join(seen.products)} share "
            f"{counted(seen.count, 'basket')}, against {seen.least:,} or more. No secret is a "
            "pairing to hide, and only invented purchases could fill a gap, so no file was kept."
        )
