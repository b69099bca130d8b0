"""The terms of a run: what each member tells the others before anything is summed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from typing import Self

from veilmine.groups.keys import SEALING_BYTES, Group, failed_check
from veilmine.io.names import tidy
from veilmine.phrasing import listed
from veilmine_common.errors import InputError
from veilmine_common.protocol.limits import GROUP_TERMS_BYTES

MAX_PRODUCTS = 2**19
MAX_NAME_BYTES = 768


@dataclass(frozen=True)
class Terms:
    """One member's terms. Without thresholds they say that it cannot take part with its sales."""

    # As a mention of parameters.
    thresholds: str = ""
    # A keyed digest of each period that its sales are made of.
    periods: tuple[str, ...] = ()
    # Upper bounds, rounded up by doubling, from which the sketches are sized.
    products: int = 0
    name_bytes: int = 0
    # A mention too. It is empty for a member who wants no rules, which suits any confidence.
    confidence: str = ""

    def sealed(self, group: Group, seat: int) -> bytes:
        """Always of one length, and never twice the same, which makes each run's keys new."""
        text = json.dumps(astuple(self), separators=(",", ":"))
        return group.seal(seat, text.encode().ljust(GROUP_TERMS_BYTES - SEALING_BYTES))

    @classmethod
    def opened(cls, group: Group, seat: int, sealed: bytes) -> Self:
        with suppress(ValueError, RecursionError):
            match json.loads(group.open(seat, sealed)):
                case [
                    str(thresholds),
                    list(periods),
                    int(products),
                    int(name_bytes),
                    str(share),
                ] if 0 <= products <= MAX_PRODUCTS and 0 <= name_bytes <= MAX_NAME_BYTES:
                    return cls(thresholds, tuple(map(str, periods)), products, name_bytes, share)
        raise failed_check(f"the terms of {group.members[seat]} cannot be read")


def require_agreement(group: Group, terms: Sequence[Terms]) -> None:
    """Refuse a run that a member has declined, or in which they ask for different thresholds."""
    members_of, confidences = defaultdict(list), {each.confidence for each in terms} - {""}
    for name, each in zip(group.members, terms, strict=True):
        confidence = each.confidence if len(confidences) > 1 else ""
        members_of[f"{each.thresholds} {confidence}".strip()].append(name)
    if declined := members_of.get(""):
        raise InputError(
            f"Nothing was counted: {listed(declined)} could not take part, because the sales or "
            "their matching clash with an earlier run's. Ask for the details, and all mine again."
        )
    if len(members_of) > 1:
        wishes = "; ".join(
            f"{listed(names)}: {tidy(wish[:200])}" for wish, names in members_of.items()
        )
        raise InputError(
            f"The members ask for different thresholds ({wishes}), so nothing was counted. "
            "Agree on them, and all mine again."
        )
