from veilmine_common.processes import start_python, within_memory

# Each waits for its input to close, so only a kill can end it.
GREEDY = "import sys; held = b'x' * 2**28; sys.stdin.read()"
MODEST = "import sys, time; time.sleep(0.3); print(flush=True); sys.stdin.read()"
# Prints as a library would, and then echoes what its parent sends.
ECHO = """
import os, sys
from veilmine_common.processes import take_pipes
incoming, outgoing = take_pipes()
os.write(1, b"noise")
outgoing.write(os.read(0, 9) + incoming.read())
outgoing.flush()
"""


def test_a_child_past_its_memory_is_killed():
    with start_python("-c", GREEDY) as child, within_memory(child, 2**27):
        assert child.wait(120) != 0


def test_a_child_within_its_memory_lives_until_the_block_ends():
    with start_python("-c", MODEST) as child:
        with within_memory(child, 2**30):
            assert child.stdout.readline()
            assert child.poll() is None
        assert child.wait(120) != 0


def test_a_childs_pipes_carry_every_byte_and_no_librarys_output():
    with start_python("-c", ECHO) as child:
        assert child.communicate(bytes(range(256)))[0] == bytes(range(256))
