"""Put a real provider under load and faults, on this machine alone. Each trial stops by itself.

`quick-start` makes network namespaces, so it needs root.
"""

import argparse
import math
import os
import tempfile
from functools import partial
from pathlib import Path

from tests.trials import crowd, faults, garbage, quick_start


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.trials", description=__doc__)
    parser.add_argument("trial", choices=("crowd", "faults", "garbage", "quick-start"))
    parser.add_argument("--size", type=int, help="jobs (1,000), faults (2,000), messages (105,000)")
    group = parser.add_argument_group("faults")
    group.add_argument("--seeds", type=int, nargs=2, default=(0, 10**5), metavar=("FIRST", "END"))
    group.add_argument("--record", type=Path, help="a file of the seeds played, to go on from")
    group.add_argument("--lanes", type=int, default=6, help="providers at once (6)")
    group.add_argument("--minutes", type=float, default=math.inf, help="begin no seed after these")
    options, report = parser.parse_args(), partial(print, flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CONFIG_HOME"] = str(folder / "settings")
        if options.trial == "crowd":
            crowd.assert_levelled_off(crowd.run(folder, report, jobs=options.size or 1000))
        elif options.trial == "faults":
            seeds, record = range(*options.seeds), options.record or folder / "record.jsonl"
            size = options.size or 2000
            faults.run(folder, report, size, seeds, record, options.lanes, options.minutes)
        elif options.trial == "garbage":
            garbage.run(folder, report, options.size or 105_000)
        else:
            quick_start.run(folder, report)
    report("Passed.")


if __name__ == "__main__":
    main()
