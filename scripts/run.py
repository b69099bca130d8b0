"""Run `veilmine` from this checkout: python3 scripts/run.py demo"""

import os
import signal
import subprocess
import sys

from environment import BIN, IS_WINDOWS, prepare

if __name__ == "__main__":
    command, variables = [BIN / "veilmine", *sys.argv[1:]], prepare(with_tools=False)
    if not IS_WINDOWS:
        os.execve(command[0], command, variables)
    # There `execve` would hand the prompt back at once. Ctrl-C is for the command to answer.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command, env=variables))
