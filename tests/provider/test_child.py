import os
import threading

import pytest

from veilmine_provider.child import PipePair


def pipe():
    reader, writer = os.pipe()
    return os.fdopen(reader, "rb"), os.fdopen(writer, "wb")


def test_messages_arrive_whole_after_any_noise_and_the_end_is_told():
    (from_left, to_right), (from_right, to_left), ended = pipe(), pipe(), threading.Event()
    to_right.write(b"a start-up hook's\nnoise")
    left, right = PipePair(from_right, to_right), PipePair(from_left, to_left, ended.set)
    assert right.receive(0) is None
    left.send(large := bytes(range(256)) * 10_000)
    left.close()
    assert right.receive() == large
    with pytest.raises(EOFError):
        right.receive()
    assert ended.is_set()
    right.close()


def test_closing_never_waits_for_a_side_that_neither_reads_nor_ends():
    (unread, outgoing), (incoming, unwritten) = pipe(), pipe()
    connection = PipePair(incoming, outgoing)
    sender = threading.Thread(target=connection.send, args=[bytes(2**22)], daemon=True)
    sender.start()
    unread.read(1000)
    closer = threading.Thread(target=connection.close, daemon=True)
    closer.start()
    closer.join(60)
    assert (closer.is_alive(), sender.is_alive()) == (False, True)
    with unread, unwritten:
        threading.Thread(target=lambda: (sender.join(), connection.close()), daemon=True).start()
        assert len(unread.read()) > 2**22 - 1000
