"""A hiding report in an owner's words, for the terminal and for the page."""

from veilmine.hiding.report import FIRST_PLACES, HidingReport, Outcome, Sighting, Verdict
from veilmine.phrasing import counted, percent

_RESULTS = {
    Verdict.HIDDEN: "hidden",
    Verdict.CHANCE: "chance already explains it",
    Verdict.FORCED: "hidden, but rarer than chance",
    Verdict.RARE: "already rarer than chance",
}
_SUSPECTING = {
    "mine": "ranks pairs as `mine` does, which favours those of large baskets",
    "evidence": "ranks pairs by their correlation",
    "excess": "looks for pairs that are too common",
    "gap": "looks for pairs that are too rare",
    "neighbours": "goes by what else the two sell with",
    "totals": "knows your true totals",
    "singles": "counts the baskets of one item",
}


def result_of(outcome: Outcome) -> str:
    if outcome.after.found:
        return "still found"
    sighting = outcome.sighting
    if sighting and (sighting.verdict == Verdict.FORCED or not outcome.before.found):
        return _RESULTS[sighting.verdict]
    return "hidden" if outcome.before.found else "was not minable"


def what_is_seen(sighting: Sighting) -> str:
    together = f"{' and '.join(sighting.products)} share {counted(sighting.count, 'basket')}"
    change = f", down from {sighting.count_before:,}" * (sighting.count < sighting.count_before)
    return f"{together}{change}. Chance would give {sighting.least:,} to {sighting.most:,}."


def clues_to(sighting: Sighting) -> list[str]:
    """What may still lead a recipient to the secret."""
    clues = []
    if sighting.verdict == Verdict.FORCED:
        clues.append("Your thresholds force it under that, and the gap can give it away.")
    if sighting.verdict == Verdict.RARE:
        clues.append("That gap is in your own sales. There is no pairing to hide.")
    if bridges := sighting.bridges:
        verb = "sells" if len(bridges) == 1 else "sell"
        clues.append(f"{', '.join(bridges)} still {verb} with both, which hints at it.")
    if sighting.stands_out_without_singles:
        clues.append("It is too common again if the baskets of one item are dropped.")
    if readers := sighting.suspecting_readers:
        who = ", or who ".join(_SUSPECTING[reader] for reader in readers)
        clues.append(f"It is among the first {FIRST_PLACES} guesses of a recipient who {who}.")
    return clues


def thresholds_of(report: HidingReport) -> str:
    confidence = report.min_confidence
    also = "" if confidence is None else f" and {percent(confidence)} confidence"
    return counted(report.min_count, "basket") + also


def promise_of(report: HidingReport) -> list[str]:
    thresholds = thresholds_of(report)
    if not report.hides_links:
        return [
            f"Hiding holds only at {thresholds}, or stricter.",
            "Mining with lower thresholds can find the secrets.",
        ]
    promise = ["At no threshold do a secret's products sell together more than chance explains."]
    if report.thresholds_bind:
        promise.append(f"At {thresholds}, or stricter, no secret can be mined at all.")
    if any(each.sighting and each.sighting.verdict == Verdict.FORCED for each in report.outcomes):
        promise.append("The thresholds force some secrets under chance. Without them, none is.")
    return promise
