import grpc
import pytest

import veilmine
from tests.harness import assert_one_line_failure, run
from tests.integration.relay import relaying
from tests.oracle import PAPER_BASKETS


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
    messages[-2].batch.ciphertext = flipped(messages[-2].batch.ciphertext)
    return messages


def shorten(messages, _):
    messages[-2].batch.ciphertext = messages[-2].batch.ciphertext[:-1]
    return messages


# Each takes this job's messages and an earlier job's. Both directions end with three batches.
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
    with pytest.raises(veilmine.TamperingError):
        mine(invite)
    # The provider answers a replayed request, which is whole; it answers no damaged one.
    assert len(relay.replies) == (2 if direction == "reply" or edit == "all swapped" else 1)


@pytest.mark.parametrize("direction", ["request", "reply"])
def test_the_command_says_so_and_writes_nothing(relay, invite, paper_file, direction):
    tamper(relay, direction, "flipped")
    output = paper_file.with_name("rules.csv")
    options = ("--provider", invite, "--privacy", "symbols", "-o", output)
    assert_one_line_failure(run("veilmine", "mine", paper_file, *options), direction, "altered")
    assert not output.exists()


def test_a_request_sent_back_as_the_reply_is_caught(relay, invite):
    def reflect(reply):
        return [type(reply[0])(batch=message.batch) for message in relay.requests[-1][1:]]

    relay.edit_reply = reflect
    with pytest.raises(veilmine.TamperingError):
        mine(invite)


@pytest.mark.parametrize("field", ["job_id", "sealing_key_id", "wrapped_job_key", "round"])
def test_an_altered_header_is_caught(relay, invite, field):
    def alter(messages):
        header = messages[0].header
        setattr(header, field, 1 if field == "round" else flipped(getattr(header, field)))
        return messages

    relay.edit_request = alter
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
    class Refusal(grpc.RpcError):
        def code(self):
            return grpc.StatusCode.INVALID_ARGUMENT

        def details(self):
            return "no\x1b[2J\nthanks" + "!" * 2000

    def refuse(*_, **__):
        raise Refusal

    relay.stub.RunRound = refuse
    with pytest.raises(veilmine.InputError, match="thanks") as caught:
        mine(invite)
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 400
