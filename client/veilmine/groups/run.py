"""One member's run, from its sales to the group's result. docs/groups.md describes it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veilmine.groups import pooling
from veilmine.groups.keys import Roster, digest_of
from veilmine.groups.periods import SalesByPeriod, matching_so_far
from veilmine.groups.products import Products, exposed_note, left_out_note
from veilmine.groups.records import Membership, RunRecord, UnsavedError, keep_period, known_periods
from veilmine.groups.result import BaseGroupResult
from veilmine.groups.session import (
    GroupChannel,
    OnWaiting,
    RunGoneError,
    RunSession,
    keeps_starting_again,
)
from veilmine.groups.terms import MAX_NAME_BYTES, MAX_PRODUCTS, Terms, require_agreement
from veilmine.io.names import name_key
from veilmine.mining.request import MiningOptions, MiningRequest, PreparedJob
from veilmine.parameters import parameters
from veilmine.phrasing import counted, exact_share
from veilmine.protocol.channel import connect
from veilmine.protocol.exchange import Answer
from veilmine.protocol.lattice import Lattice
from veilmine.protocol.sealed_job import SealedJob
from veilmine.rules.ordering import order_rules, sorted_itemsets
from veilmine.rules.result import Disclosure
from veilmine.sales.baskets import Baskets
from veilmine.sales.categories import Categories
from veilmine.sales.reader import SalesFile, SalesSource, as_baskets, as_file_or_baskets
from veilmine.thresholds import USUAL_SUPPORT, Support
from veilmine_common.errors import (
    ExchangeError,
    InputError,
    LimitError,
    ProtocolError,
    VeilmineError,
    VerificationError,
)
from veilmine_common.progress import OnProgress, Stage

_MOST_STARTS = 5
_LEAST_PRODUCTS, _LEAST_NAME_BYTES = 256, 48
# The keywords that choose how a provider mines, with the values that choose nothing.
_NOT_FOR_GROUPS = {"privacy": None, "algorithm": "auto", "engine": "native", "verify": "auto"}


@dataclass(frozen=True, eq=False)
class GroupRequest:
    """What a member asks of its group, with its own sales read."""

    mining: MiningRequest
    support: Support
    read: Baskets
    products: Products
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        source: SalesSource,
        options: MiningOptions,
        names: Categories | None,
        on_progress: OnProgress,
    ) -> "GroupRequest":
        for name, usual in _NOT_FOR_GROUPS.items():
            if options.get(name, usual) != usual:
                raise InputError(f"A group's provider only adds, so leave out `{name}=`.")
        if options.get("sort", "evidence") != "evidence":
            raise InputError("A group pools no prices, so leave out `sort=`.")
        mining = MiningRequest.parse(source, None, options)
        thresholds = options.get("min_support"), options.get("min_count")
        support = Support.parse(*thresholds) or Support(USUAL_SUPPORT.share)
        on_progress(Stage.READING, 0, 0)
        if not (read := as_baskets(_with_days(mining.source))).items:
            raise InputError("The sales have no products, so there is nothing to mine together.")
        # Codes that were only found in the file must not change the matching unasked.
        by_code = isinstance(mining.source, SalesFile) and bool(mining.source.code_column)
        if by_code and read.codes:
            read = replace(read, codes=_codes_as_before(read))
        products = Products.of(read, names, mining.categories, by_code)
        if len(products.keys) > MAX_PRODUCTS:
            raise LimitError(f"A member has at most {MAX_PRODUCTS:,} products. Mine by category.")
        notes = products.sales.notes
        if thresholds == (None, None):
            notes += ("Took `min_support='1%'`, since no member can choose for all the sales.",)
        return cls(mining, support, read, products, notes)

    def terms(self, by_period: SalesByPeriod) -> Terms:
        support, task = self.support, self.mining.asked
        wishes: dict[str, object] = (
            {"min_support": exact_share(support.share)}
            if support.share
            else {"min_count": support.count}
        )
        confidence = task.min_confidence
        wishes |= {"max_length": task.max_length} if task.max_length else {}
        longest = max(len(name.encode()) for name in self.products.sales.items)
        return Terms(
            parameters(**wishes),
            by_period.digests,
            _doubled_up_to(_LEAST_PRODUCTS, len(self.products.keys)),
            min(_doubled_up_to(_LEAST_NAME_BYTES, longest), MAX_NAME_BYTES),
            "" if confidence is None else parameters(min_confidence=exact_share(confidence)),
        )


class _Finished(NamedTuple):
    """A run after its last sum, before this member's own filter."""

    job: PreparedJob
    answer: Answer
    left_out: tuple[str, ...]


@contextmanager
def mining_together(
    request: GroupRequest,
    member: Membership,
    inputs: tuple[Path, ...],
    *,
    waits: bool,
    on_progress: OnProgress,
    on_waiting: OnWaiting,
) -> Iterator[BaseGroupResult]:
    """Take part in a run, or go on with the one that these sales and thresholds began.

    The run is kept until the block has ended well: the others may not be there for another.
    """
    with member.mining_alone():
        with connect(member.invite, on_progress) as connection:
            # The member has joined there, so silence now is an outage and no wrong address.
            connection.has_answered = waits
            channel = GroupChannel(member, SealedJob(connection), waits, on_waiting)
            roster = channel.roster()
            for _ in range(_MOST_STARTS):
                with suppress(RunGoneError):
                    finished, record = _run(request, channel, roster)
                    break
            else:
                raise keeps_starting_again()
        # A filter may name any of the group's products, so a misspelt name shows only now.
        result = finished.job.conclude(finished.answer, inputs)
        yield BaseGroupResult(
            **vars(result),
            members=roster.group.members,
            fingerprint=roster.fingerprint,
            left_out=finished.left_out,
        )
        record.delete()


def _run(
    request: GroupRequest, channel: GroupChannel, roster: Roster
) -> tuple[_Finished, RunRecord]:
    group, products = roster.group, request.products
    try:
        by_period = _by_period(request, roster)
    except InputError:
        # Or the others would wait for ever. A run that is under way is left as it is.
        if not channel.member.has_run():
            with suppress(ExchangeError):
                channel.call(terms=Terms().sealed(group, roster.seat))
        raise
    terms = request.terms(by_period)
    texts = (repr(terms), *products.keys, *products.sales.items, *products.key_of_name.values())
    record = RunRecord.resumed_or_new(
        group, digest_of(*map(str.encode, texts)), terms.sealed(group, roster.seat)
    )
    session = RunSession(channel, roster, record)
    try:
        return _pooled(request, session, channel, by_period), record
    except RunGoneError:
        record.delete()
        raise
    except UnsavedError:
        raise
    except (InputError, LimitError, ProtocolError, VerificationError):
        # Resuming would meet the same error again.
        record.delete()
        with suppress(VeilmineError):
            session.leave()
        raise


def _by_period(request: GroupRequest, roster: Roster) -> SalesByPeriod:
    return SalesByPeriod.of(request.read, request.products.key_of_name, roster, known_periods())


def _pooled(
    request: GroupRequest, session: RunSession, channel: GroupChannel, by_period: SalesByPeriod
) -> _Finished:
    roster, products, asked = by_period.roster, request.products, request.mining.asked
    group, sales = roster.group, products.sales
    terms = [Terms.opened(group, *each) for each in enumerate(session.exchange_terms())]
    require_agreement(group, terms)
    by_period.require_alike(terms)

    own, countable = group.pseudonyms(products.keys), by_period.countable()
    is_countable = np.array(
        [countable is None or tuple(each) in countable for each in own.tolist()]
    )
    common = pooling.common_products(session, terms, own, is_countable)
    if not len(own_items := common.own_items):
        raise InputError(
            "No product is sold by 3 members, so nothing was counted. If the shops spell them "
            "differently, match them with `names=` or `code_column=`."
        )
    # The wait may have been long, and another group may have counted these sales meanwhile.
    by_period = _by_period(request, roster)
    by_period.require_alike(terms)
    pseudonyms = frozenset(map(tuple, common.pseudonyms.tolist()))
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    for period in by_period.periods_after(terms, pseudonyms, now):
        keep_period(period)

    pooled = pooling.mine_levels(
        session, len(terms), sales, common, request.support.min_count, asked.max_length
    )
    frequent = own_items[pooled.products]
    own_names = [sales.items[item] if item >= 0 else None for item in frequent.tolist()]
    sales, item_of_product = products.with_group_products(
        frequent, pooling.common_names(session, terms, own_names)
    )

    channel.job.connection.on_progress(Stage.DERIVING_RULES, 0, 0)
    itemsets = sorted_itemsets(pooled.lattice.itemsets(item_of_product, sales.items))
    rules = order_rules(itemsets, Lattice.of(itemsets).rules(asked.min_confidence), pooled.baskets)
    left_out = products.left_out(own_items)
    notes = (
        *request.notes,
        f"Pooled {counted(pooled.baskets, 'basket')} of {len(terms)} members, over the "
        f"{counted(len(own_items), 'product')} that at least 3 of them sell.",
        *([left_out_note(left_out, is_regrouped=countable is not None)] if left_out else []),
        *([exposed_note(len(common.exposed))] if len(common.exposed) else []),
        f"The members' fingerprint is {roster.fingerprint}.",
    )
    asked = replace(asked, min_count=pooled.min_count)
    job = PreparedJob(
        replace(sales, notes=notes),
        asked,
        replace(asked, kind="all", top=None),
        request.mining.filter,
    )
    connection = channel.job.connection
    disclosure = Disclosure(
        "group",
        str(connection.invite.address),
        None,
        channel.job.request_digest.hex(),
        connection.bytes_sent,
        connection.bytes_received,
    )
    checked = f"Checked all {counted(session.sums, 'sum')} against the group's secret."
    return _Finished(job, Answer(rules, disclosure, checked), left_out)


def _with_days(source: SalesSource) -> SalesFile | Baskets:
    """The sales with any dates that they have, which help to tell one period from another."""
    if isinstance(sales := as_file_or_baskets(source), Baskets):
        return sales
    return replace(sales, details=replace(sales.details_wanted, days=True))


def _codes_as_before(read: Baskets) -> tuple[str | None, ...]:
    """Each name's code. Its commonest can change as sales are added, which a period's must not."""
    before = {
        name: key for name, key in matching_so_far(read, known_periods()).items() if key != name
    }
    return tuple(map(before.get, map(name_key, read.items), read.codes or ()))


def _doubled_up_to(least: int, size: int) -> int:
    return least << (max(size - 1, 0) // least).bit_length()
