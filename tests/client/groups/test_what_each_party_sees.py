"""The leak, tested on what the provider and a member really hold; and a provider that lies."""

import hashlib
import json

import numpy as np
import pytest

import veilmine
from veilmine.groups import pooling
from veilmine.groups.keys import Group, derived
from veilmine.groups.records import membership_in, read_group
from veilmine.groups.secure_sum import SecureSum, _expanded
from veilmine.groups.session import GroupChannel, RunSession
from veilmine.protocol.channel import connect
from veilmine.protocol.sealed_job import SealedJob
from veilmine_common.progress import ignore_progress
from veilmine_common.protocol import limits
from veilmine_common.protocol.fields import FIELD_32
from veilmine_common.wire import mining_pb2 as wire
from veilmine_provider.groups import GroupService

SALES = [
    [["Marmalade", "Sourdough"]] * 31 + [["Beluga caviar", "Sourdough"]] * 40 + [["Quince"]],
    [["Marmalade", "Sourdough"]] * 17 + [["Smoked eel", "Quince"]] * 9,
    [["Marmalade"]] * 23
    + [["Smoked eel", "Sourdough"]] * 5
    + [["Quince", "Marmalade"]]
    + [["Quince"]] * 9,
]


@pytest.fixture
def calls(monkeypatch):
    """Every call as the provider reads it, inside the seal."""
    seen, honest = [], GroupService._apply
    monkeypatch.setattr(
        GroupService,
        "_apply",
        lambda self, tenant, call: seen.append(call) or honest(self, tenant, call),
    )
    return seen


def test_the_provider_holds_noise_of_sizes_that_do_not_follow_the_sales(calls, group_of):
    def view(names, sales, **options):
        calls.clear()
        assert all(each.rules for each in group_of(*names).mine(sales, **options))
        return list(calls)

    first = view("abc", SALES, min_count=11)
    content = b"".join(call.SerializeToString() for call in first).lower()
    assert not any(word in content for word in (b"marmalade", b"caviar", b"min_count"))
    other = view("def", [[["x", "y"], ["z"]] * size for size in (900, 50, 7)], min_support="3%")

    def sizes(view):
        return sorted(
            {
                (each.piece.step, each.seat, len(each.piece.content), len(each.terms))
                for each in view
                if each.piece.content or each.terms
            }
        )

    assert sizes(first) == sizes(other)
    # The vectors are nearly all zeros. Neither one of them nor their sum may show that.
    for step in range(1, 1 + max(each.piece.step for each in first)):
        parts = {
            each.seat: FIELD_32.decode(each.piece.content)
            for each in first
            if each.piece.content and each.piece.step == step
        }
        for vector in (*parts.values(), sum(parts.values()) % FIELD_32.prime):
            assert abs(vector.mean() / FIELD_32.prime - 0.5) < 0.06
            assert len(np.unique(vector)) > len(vector) - 3


def test_a_provider_and_one_member_together_cannot_unmask_another(calls, shops, monkeypatch):
    contexts = []
    honest = SecureSum._pad
    monkeypatch.setattr(
        SecureSum, "_pad", lambda self, *given: contexts.append(given) or honest(self, *given)
    )
    shops.mine(SALES, min_count=11)
    with shops.at("north"):
        roster = membership_in(shops.file).roster
    # The third sum is of the numbers of baskets.
    field, length, context = list(dict.fromkeys(contexts))[2]
    sent = {
        each.seat: FIELD_32.decode(each.piece.content)
        for each in calls
        if each.piece.content and each.piece.step == 2
    }
    known = {
        seat: _expanded(derived(secret, "mask", context), field, length)
        for seat, secret in roster.pair_secrets().items()
    }
    south, east = ((sent[seat] + known[seat]) % field.prime for seat in (1, 2))
    # They have the sum of the other two, as the member had anyway, and of each alone only noise.
    assert (south[0] + east[0]) % field.prime == len(SALES[1]) + len(SALES[2])
    assert min(np.count_nonzero(south), np.count_nonzero(east)) > length - 3


def test_a_member_gets_no_trace_of_a_rare_product_and_no_rare_total(shops, monkeypatch):
    totals, unions = [], []
    honest_sum, honest_records = RunSession.sum, pooling.records_in
    monkeypatch.setattr(
        RunSession, "sum", lambda *given: totals.append(honest_sum(*given)) or totals[-1]
    )
    monkeypatch.setattr(
        pooling, "records_in", lambda *given: unions.append(honest_records(*given)) or unions[-1]
    )
    results = shops.mine(SALES, min_count=11)
    assert [each.left_out for each in results] == [
        ("Beluga caviar",),
        ("Smoked eel",),
        ("Smoked eel",),
    ]
    guesses = read_group(shops.file).pseudonyms(["beluga caviar", "smoked eel", "quince"])
    seen = {tuple(record) for records, _ in unions for record in records.tolist()}
    assert [tuple(each) in seen for each in guesses.tolist()] == [False, False, True]
    # The one basket with Quince and Marmalade is frequent in no shop, so its pair is not opened.
    short = {tuple(sorted(each.tolist())) for each in totals if len(each) < 4 and each.max() < 999}
    assert short == {(136,), (20, 72, 93), (48,)}


def flipped(content):
    return bytes([content[0] ^ 1]) + content[1:]


def lie_about_sums(change, step):
    def lie(call, state, memory):
        if state.total:
            memory.setdefault("totals", {})[call.piece.step] = state.total
            if call.piece.step == step:
                state.total = change(state.total, call, memory)

    return lie


def without_a_member(total, call, memory):
    missing = FIELD_32.prime - FIELD_32.decode(memory["parts"][call.piece.step, 2])
    return FIELD_32.encode((FIELD_32.decode(total) + missing) % FIELD_32.prime)


def lie_about_terms(change):
    def lie(call, state, memory):
        state.terms = state.terms and change(state.terms, call, memory)

    return lie


SIZE = limits.GROUP_TERMS_BYTES
LIES = {
    **{
        f"alters sum {step}": lie_about_sums(lambda total, *_: flipped(total), step)
        for step in range(8)
    },
    "alters the padding": lie_about_sums(lambda total, *_: total[:400] + flipped(total[400:]), 2),
    "doubles a sum": lie_about_sums(
        lambda total, *_: FIELD_32.encode(FIELD_32.decode(total) * 2 % FIELD_32.prime), 4
    ),
    "cuts a sum": lie_about_sums(lambda total, *_: total[:-1], 3),
    "drops a member": lie_about_sums(without_a_member, 4),
    "replays a step": lie_about_sums(lambda _, __, memory: memory["totals"][3], 4),
    "replays a run's sum": lie_about_sums(lambda _, __, memory: memory["earlier"][4], 4),
    "drops a member's terms": lie_about_terms(lambda terms, *_: terms[:-SIZE]),
    "invents a member's terms": lie_about_terms(lambda terms, *_: terms + terms[:SIZE]),
    "swaps two members": lie_about_terms(lambda terms, *_: terms[SIZE:] + terms[:SIZE]),
    "replays a run's terms": lie_about_terms(lambda _, __, memory: memory["terms"]),
    "shows one member old terms of another": lie_about_terms(
        lambda terms, call, memory: terms if call.seat else terms[:-SIZE] + memory["terms"][-SIZE:]
    ),
}


@pytest.mark.parametrize("lie", LIES.values(), ids=LIES)
def test_a_provider_that_lies_is_caught(calls, shops, monkeypatch, lie):
    honest, memory, lies = GroupService._state, {"earlier": {}}, []

    def state(self, call):
        answer = honest(self, call)
        if not lies:
            memory["terms"] = answer.terms or memory.get("terms")
            memory["earlier"][call.piece.step] = answer.total or memory["earlier"].get(
                call.piece.step
            )
        else:
            memory["parts"] = {
                (each.piece.step, each.seat): each.piece.content
                for each in calls
                if each.piece.content
            }
            lie(call, answer, memory)
        return answer

    monkeypatch.setattr(GroupService, "_state", state)
    assert all(each.rules for each in shops.mine(SALES, min_count=11))
    lies.append(lie)
    assert [type(each) for each in shops.mine(SALES, min_count=11)] == [
        veilmine.VerificationError
    ] * 3


@pytest.mark.parametrize("fault", ["own key", "no HMAC", "extra seat"])
def test_a_roster_that_the_provider_made_up_is_refused(shops, monkeypatch, fault):
    honest = GroupService._state

    def state(self, call):
        answer = honest(self, call)
        if fault == "extra seat":
            answer.entries.append(answer.entries[0])
        else:
            seat = call.seat if fault == "own key" else (call.seat + 1) % 3
            answer.entries[seat] = flipped(answer.entries[seat])
        return answer

    monkeypatch.setattr(GroupService, "_state", state)
    # East joined last, and has kept the whole roster. North has not seen it yet.
    for name in ("north", "east"):
        with shops.at(name), pytest.raises(veilmine.VerificationError):
            veilmine.group_status(shops.file)


def test_an_edited_list_of_members_is_another_group(shops):
    fields = json.loads(shops.file.read_text())
    edited = Group.from_json(
        json.dumps(fields | {"members": [*fields["members"], "spy"]}).encode(), ""
    )
    assert edited.id != read_group(shops.file).id


def test_no_mask_serves_two_vectors(calls, shops, monkeypatch):
    for name, sales in zip(shops.names, SALES, strict=True):
        shops.turn(name, sales, min_count=11)
    # As after an upgrade that works out a step differently.
    monkeypatch.setattr(
        SecureSum, "own_random", lambda self, field, count: np.ones(count, np.uint64)
    )
    assert isinstance(shops.turn("east", SALES[2], min_count=11), veilmine.WaitingError)
    assert len({each.piece.content for each in calls if each.piece.content}) == 1
    monkeypatch.undo()
    assert all(each.rules for each in shops.mine(SALES, min_count=11))


@pytest.mark.parametrize(
    ("piece", "error", "words"),
    [
        ({"content": b"\xff" * 6144}, veilmine.ProtocolError, "outside its field"),
        ({"content": bytes(100)}, veilmine.ProtocolError, "another size"),
        ({"width": 4, "content": bytes(7)}, veilmine.ProtocolError, "inside a number"),
        ({"width": 3}, veilmine.ProtocolError, "known field"),
        ({"index": 1}, veilmine.ProtocolError, "whole pieces"),
        ({"content": bytes(2**20 + 1)}, veilmine.ProtocolError, "whole pieces"),
        ({"count": 65}, veilmine.LimitError, "over the limit"),
    ],
)
def test_a_malformed_contribution_is_refused_and_spoils_nothing(calls, shops, piece, error, words):
    for name, sales in zip(shops.names, SALES, strict=True):
        shops.turn(name, sales, min_count=11)
    run = hashlib.sha256(next(each.terms for each in calls if each.terms)).digest()
    with shops.at("north"):
        member = membership_in(shops.file)
        with (
            connect(member.invite, ignore_progress) as connection,
            pytest.raises(error, match=words),
        ):
            GroupChannel(member, SealedJob(connection)).call(
                run=run, piece=wire.SumPiece(**{"count": 1, "width": 1} | piece)
            )
    assert all(each.rules for each in shops.mine(SALES, min_count=11))
