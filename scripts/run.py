"""Run `veilmine` from this checkout: python3 scripts/run.py demo"""

import os
import sys

from environment import BIN, prepare

if __name__ == "__main__":
    os.execve(BIN / "veilmine", ["veilmine", *sys.argv[1:]], prepare(with_tools=False))
