import pytest

from veilmine_common.processes import start_python, within_budget

# Each waits for its input to close, so only a kill can end it.
GREEDY = "import sys; held = b'x' * 2**28; sys.stdin.read()"
BUSY = "import sys, time\nwhile time.process_time() < 1: pass\nsys.stdin.read()"
# Prints as a library would, and then echoes what its parent sends.
ECHO = """
import os, sys
from veilmine_common.processes import take_pipes
incoming, outgoing = take_pipes()
os.write(1, b"noise")
outgoing.write(os.read(0, 9) + incoming.read())
outgoing.flush()
"""


@pytest.mark.parametrize(
    ("program", "memory_bytes", "cpu_seconds"), [(GREEDY, 2**27, 600), (BUSY, 2**33, 0.5)]
)
def test_a_child_past_its_budget_is_killed(program, memory_bytes, cpu_seconds):
    with start_python("-c", program) as child, within_budget(child, memory_bytes, cpu_seconds):
        assert child.wait(120) != 0


def test_a_child_within_its_budget_lives_until_the_block_ends():
    with start_python("-c", BUSY.replace("sys.stdin", "print(flush=True); sys.stdin")) as child:
        with within_budget(child, 2**33, 600):
            assert child.stdout.readline()
            assert child.poll() is None
        assert child.wait(120) != 0


def test_a_childs_pipes_carry_every_byte_and_no_librarys_output():
    with start_python("-c", ECHO) as child:
        assert child.communicate(bytes(range(256)))[0] == bytes(range(256))
