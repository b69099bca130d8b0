import pytest

import veilmine
from tests.support.harness import assert_one_line_failure, run
from tests.support.oracle import PAPER_BASKETS
from tests.support.relay import relaying


@pytest.fixture
def invite(tmp_path):
    return tmp_path / "relay.invite"


@pytest.fixture
def relay(provider, invite):
    with relaying(provider, invite) as relay:
        # An untouched job shows that the relay works, and gives messages to swap in.
        assert len(mine(invite).rules) == 26
        yield relay


def mine(invite):
    return veilmine.mine(
        PAPER_BASKETS, min_count=2, min_confidence=0.4, provider=invite, privacy="symbols"
    )


def flipped(content):
    return bytes([content[0] ^ 1]) + content[1:]


def flip(messages, _):
    messages[-2].ciphertext = flipped(messages[-2].ciphertext)
    return messages


def shorten(messages, _):
    messages[-2].ciphertext = messages[-2].ciphertext[:-1]
    return messages


# Each takes this job's batches and an earlier job's. Both directions end with three batches.
EDITS = {
    "flipped": flip,
    "cut inside a batch": shorten,
    "cut at the end": lambda now, _: now[:-1],
    "cut in the middle": lambda now, _: now[:-2] + now[-1:],
    "cut to nothing": lambda now, _: [],
    "reordered": lambda now, _: [*now[:-3], now[-2], now[-3], now[-1]],
    "repeated": lambda now, _: now[:-1] + now[-2:],
    "extended": lambda now, _: now + now[-1:],
    "one batch swapped": lambda now, earlier: [*now[:-2], earlier[-2], now[-1]],
    "all swapped": lambda _, earlier: earlier,
}


def tamper(relay, direction, edit):
    earlier = relay.requests[0] if direction == "request" else relay.replies[0]
    setattr(relay, f"edit_{direction}", lambda messages: EDITS[edit](messages, earlier))


@pytest.mark.parametrize("direction", ["request", "reply"])
@pytest.mark.parametrize("edit", EDITS)
def test_tampering_is_caught(relay, invite, direction, edit):
    tamper(relay, direction, edit)
    # A request that lacks its end is to the provider one that has not arrived yet.
    is_missing = direction == "request" and edit in ("cut at the end", "cut to nothing")
    with pytest.raises(veilmine.ExchangeError if is_missing else veilmine.TamperingError):
        mine(invite)
    assert len(relay.replies) == (2 if direction == "reply" else 1)


@pytest.mark.parametrize("direction", ["request", "reply"])
def test_the_command_says_so_and_writes_nothing(relay, invite, paper_file, direction):
    tamper(relay, direction, "flipped")
    output = paper_file.with_name("rules.csv")
    options = ("--provider", invite, "--privacy", "symbols", "-o", output)
    assert_one_line_failure(run("veilmine", "mine", paper_file, *options), direction, "altered")
    assert not output.exists()


def test_a_request_sent_back_as_the_reply_is_caught(relay, invite):
    relay.edit_reply = lambda _: relay.requests[-1]
    with pytest.raises(veilmine.TamperingError):
        mine(invite)


@pytest.mark.parametrize("field", ["job_id", "sealing_key_id", "wrapped_job_key", "round"])
def test_an_altered_header_is_caught(relay, invite, field):
    def alter(header):
        owner = header.name if hasattr(header.name, field) else header
        setattr(owner, field, 1 if field == "round" else flipped(getattr(owner, field)))
        return header

    relay.edit_header = alter
    with pytest.raises(veilmine.TamperingError):
        mine(invite)


def test_nothing_is_sent_to_a_swapped_sealing_key(relay, invite):
    def alter(announcement):
        announcement.sealing_key = announcement.sealing_key[:99] + flipped(
            announcement.sealing_key[99:]
        )
        return announcement

    relay.edit_key = alter
    with pytest.raises(veilmine.UntrustedProviderError):
        mine(invite)
    assert len(relay.requests) == 1


def test_a_providers_words_cannot_steer_the_terminal(relay, invite):
    def refuse(_):
        raise veilmine.InputError("no\x1b[2J\nthanks" + "!" * 2000)

    relay.edit_request = refuse
    with pytest.raises(veilmine.InputError, match="thanks") as caught:
        mine(invite)
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 400
