"""Which level of privacy a real provider gets, and what happens when it cheats."""

import json
import math
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import veilmine
from tests.support.harness import assert_one_line_failure, run, started_provider, succeed
from tests.support.oracle import PAPER_BASKETS
from tests.support.relay import relaying
from veilmine.protocol import verification
from veilmine.protocol.blind import levels
from veilmine.sample_shop import write_sample_shop
from veilmine_common.ckks import codec
from veilmine_common.ckks.parameters import RESULT_BYTES
from veilmine_common.patterns import COUNT, ITEM, Patterns
from veilmine_common.protocol import codecs
from veilmine_provider.embedded import serving_one_owner
from veilmine_provider.engines import symbols
from veilmine_provider.rounds import kinds


def privacy_with(invite, **options):
    return veilmine.mine(PAPER_BASKETS, max_length=2, provider=invite, **options).disclosure.privacy


def test_blind_is_the_default_and_writes_the_same_bytes(provider, tmp_path):
    write_sample_shop(tmp_path / "orders.csv")
    notes = {}
    for name, options in {"blind": (), "symbols": ("--privacy", "symbols")}.items():
        outputs = ("-o", f"{name}.csv", "--itemsets", f"{name}.jsonl")
        arguments = ("mine", "orders.csv", "--provider", provider.invite, *options, *outputs)
        notes[name] = succeed("veilmine", *arguments, cwd=tmp_path).stderr
    for ending in ("csv", "jsonl"):
        assert (tmp_path / f"blind.{ending}").read_bytes() == (
            tmp_path / f"symbols.{ending}"
        ).read_bytes()
    assert "Counting sets of 2 items blind: 48 x 48 columns of 6,144 rows" in notes["blind"]
    assert "Checked every encrypted count" in notes["blind"]
    assert "Checked the whole result" in notes["symbols"]


def test_each_level_is_announced_first_and_costs_no_more(provider):
    heard = []

    def hear(level):
        heard.append((level, provider.log.count("accepted")))

    before = provider.log.count("accepted")
    sent = veilmine.mine(PAPER_BASKETS, provider=provider.invite, on_round=hear).disclosure
    assert [(level.length, accepted - before) for level, accepted in heard] == [(2, 0), (3, 1)]
    assert (
        0.9
        < (sent.bytes_sent + sent.bytes_received) / sum(level.traffic for level, _ in heard)
        <= 1
    )


def test_consent_is_for_one_provider_and_can_be_withdrawn(provider, tmp_path):
    assert privacy_with(provider.invite) == "blind"
    succeed("veilmine", "allow-symbols", provider.invite)
    assert privacy_with(provider.invite) == "symbols"
    assert privacy_with(provider.invite, privacy="blind") == "blind"
    with started_provider(tmp_path / "other") as other:
        assert privacy_with(other.invite) == "blind"
    succeed("veilmine", "allow-symbols", provider.invite, "--undo")
    assert privacy_with(provider.invite) == "blind"


def test_an_invite_cannot_ask_for_symbols(provider, tmp_path):
    fields = json.loads(provider.invite.read_text()) | {"privacy": "symbols", "allow_symbols": True}
    (tmp_path / "pushy.invite").write_text(json.dumps(fields))
    assert privacy_with(tmp_path / "pushy.invite") == "blind"


def test_a_damaged_record_of_consent_is_an_error(provider):
    veilmine.allow_symbols(provider.invite).write_text("{")
    with pytest.raises(veilmine.InputError, match="damaged"):
        privacy_with(provider.invite)


@contextmanager
def provider_in_this_process(invite):
    """A real server whose code the test can replace."""
    with serving_one_owner() as own:
        invite.write_text(own.to_json())
        yield


def assert_refused(sales, words, *options):
    invite, output = sales.with_name("liar.invite"), sales.with_name("rules.csv")
    with provider_in_this_process(invite):
        done = run("veilmine", "mine", sales, "--provider", invite, "-o", output, *options)
    assert_one_line_failure(done, words)
    assert not output.exists()


def test_a_refusal_of_blind_does_not_lead_to_symbols(paper_file, monkeypatch):
    contents = []

    def refuse(parts, *_):
        contents.append(next(parts).WhichOneof("content"))
        raise veilmine.InputError("Send symbols instead.")

    monkeypatch.setattr(kinds, "answer", refuse)
    assert_refused(paper_file, "Send symbols instead")
    assert contents == ["blind_task"]


def test_a_wrong_blind_level_is_the_last(paper_file, monkeypatch):
    honest, replies = kinds.answer, []

    def swap_two_results(*arguments):
        (part,) = honest(*arguments)
        part.ciphertexts = part.ciphertexts[RESULT_BYTES:] + part.ciphertexts[:RESULT_BYTES]
        replies.append(part)
        return iter([part])

    monkeypatch.setattr(kinds, "answer", swap_two_results)
    assert_refused(paper_file, "encrypted counts are wrong")
    assert len(replies) == 1


def lower_a_count(patterns):
    patterns.itemsets[np.flatnonzero(patterns.itemsets[6:, COUNT] == 3)[-1] + 6, COUNT] = 2
    return Patterns(patterns.itemsets, patterns.rules[:0])


def invent_an_itemset(patterns):
    tree = patterns.itemsets
    # Salt, in row 1, is frequent with one other item only.
    strangers = set(tree[2:6, ITEM]) - set(tree[tree[:, 0] == 1, ITEM])
    return Patterns(np.vstack([tree, [1, min(strangers), 2]]), patterns.rules)


LIES = {
    "alters an itemset": (lower_a_count, ["--no-rules"]),
    "invents an itemset": (invent_an_itemset, ["--no-rules"]),
    "omits an itemset": (lambda found: Patterns(found.itemsets[:-1], found.rules), ["--no-rules"]),
    "omits a rule": (lambda found: Patterns(found.itemsets, found.rules[1:]), []),
    "alters a rule": (lambda found: Patterns(found.itemsets, found.rules[:, [1, 0, 2]]), []),
    "invents a rule": (
        lambda found: Patterns(found.itemsets, np.vstack([found.rules, [6, 2, 3]])),
        [],
    ),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_lying_provider_is_caught_by_default(paper_file, monkeypatch, lie):
    falsify, options = LIES[lie]
    honest = codecs.encode_reply
    monkeypatch.setattr(codecs, "encode_reply", lambda found: honest(falsify(found)))
    invite, output = paper_file.with_name("liar.invite"), paper_file.with_name("out.csv")
    with provider_in_this_process(invite):
        flag = "--itemsets" if options else "-o"
        done = run(
            "veilmine",
            "mine",
            paper_file,
            "--provider",
            invite,
            "--privacy",
            "symbols",
            *options,
            flag,
            output,
        )
    assert_one_line_failure(done, "result is wrong")
    assert not output.exists()


@pytest.fixture
def omitting(tmp_path, monkeypatch):
    """The invite of a provider that leaves out the last itemset of every result."""
    honest = codecs.encode_reply
    monkeypatch.setattr(
        codecs,
        "encode_reply",
        lambda found: honest(replace(found, itemsets=found.itemsets[:-1])),
    )
    with provider_in_this_process(tmp_path / "omitting.invite"):
        yield tmp_path / "omitting.invite"


def test_one_itemset_omitted_from_a_large_result_is_caught_by_default(omitting):
    # No itemset builds on the longest ones, so a result without one of them is consistent.
    sales = [range(120)]
    asked = {"min_count": 1, "max_length": 3, "min_confidence": None, "privacy": "symbols"}
    assert math.comb(120, 3) > verification.CHEAP_ITEMSETS
    for _ in range(3):
        with pytest.raises(veilmine.VerificationError):
            veilmine.mine(sales, provider=omitting, **asked)
        with pytest.raises(veilmine.VerificationError):
            veilmine.submit(sales, provider=omitting, **asked).fetch()


@pytest.mark.parametrize(
    ("verify", "remote", "at_home"),
    [
        ("auto", "whole result", "mined here"),
        ("full", "whole result", "whole result"),
        ("sample", "secret slices", "secret slices"),
    ],
)
def test_each_way_to_verify_says_what_it_checked(provider, monkeypatch, verify, remote, at_home):
    monkeypatch.setattr(verification, "CHEAP_ITEMSETS", 0)
    monkeypatch.setattr(verification, "LEAST_ITEMSETS", 0)
    asked = {"min_count": 2, "privacy": "symbols", "verify": verify}
    assert remote in veilmine.mine(PAPER_BASKETS, provider=provider.invite, **asked).checked
    assert at_home in veilmine.mine(PAPER_BASKETS, **asked).checked


def test_a_blind_provider_hears_nothing_until_the_baskets_are_prepared(
    provider, tmp_path, monkeypatch
):
    events, pack = [], levels.packed_bits
    monkeypatch.setattr(levels, "packed_bits", lambda *given: events.append("pack") or pack(*given))
    with relaying(provider, tmp_path / "relay.invite") as relay:
        relay.before = lambda request: events.append("call")
        veilmine.mine(PAPER_BASKETS, max_length=1, provider=tmp_path / "relay.invite")
        assert events == []
        veilmine.mine(PAPER_BASKETS, min_count=2, provider=tmp_path / "relay.invite")
    assert events[0] == "pack"
    assert set(events[1:]) == {"call"}


def test_a_client_with_the_earlier_encryption_parameters_is_told_to_upgrade(provider, monkeypatch):
    monkeypatch.setattr(codec, "PARAMETER_SET", 1)
    with pytest.raises(veilmine.ProtocolError, match="Upgrade Veilmine on the client"):
        veilmine.mine(PAPER_BASKETS, provider=provider.invite)


def test_mining_a_sample_is_caught_even_with_the_single_items_put_right(tmp_path, monkeypatch):
    write_sample_shop(tmp_path / "orders.csv")
    honest = symbols.load_engine("native")

    def mine_half(database, task, on_progress):
        rows = database.baskets
        in_sample = rows.row_of_each_value() % 2 == 0
        sample = rows.keeping(in_sample)
        half = replace(database, baskets=sample)
        tree = honest(half, replace(task, min_count=task.min_count // 2), on_progress)
        tree[:, COUNT] *= 2
        tree[1 : database.item_count + 1, COUNT] = database.counts
        return tree

    monkeypatch.setattr(symbols, "load_engine", lambda _: mine_half)
    assert_refused(tmp_path / "orders.csv", "result is wrong", "--privacy", "symbols")


def test_an_earlier_result_sealed_afresh_is_caught(tmp_path, monkeypatch):
    write_sample_shop(tmp_path / "orders.csv")
    honest, results = codecs.encode_reply, []
    monkeypatch.setattr(
        codecs, "encode_reply", lambda found: results.append(found) or honest(results[0])
    )
    with provider_in_this_process(tmp_path / "first.invite"):
        veilmine.mine(
            tmp_path / "orders.csv", provider=tmp_path / "first.invite", privacy="symbols"
        )
    assert_refused(tmp_path / "orders.csv", "result is wrong", "--privacy", "symbols")
