"""Put a real provider under load and faults, on this machine alone. Each trial stops by itself.

`faults` mounts a tmpfs and `quick-start` makes network namespaces, so they need root.
"""

import argparse
import itertools
import os
import tempfile
from functools import partial
from pathlib import Path

from tests.trials import crowd, faults, garbage, quick_start


def main() -> None:
    parser = argparse.ArgumentParser("python -m tests.trials", description=__doc__)
    parser.add_argument("trial", choices=("crowd", "faults", "garbage", "quick-start"))
    parser.add_argument("--size", type=int, help="jobs (1,000), faults (200) or messages (105,000)")
    options, report = parser.parse_args(), partial(print, flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CONFIG_HOME"] = str(folder / "settings")
        if options.trial == "crowd":
            crowd.assert_levelled_off(crowd.run(folder, report, jobs=options.size or 1000))
        elif options.trial == "faults":
            os.environ["VEILMINE_PATIENCE"] = "45"
            every = faults.cases()
            # A stride that shares no factor with their number, so that any size gets a mixture.
            mixed = itertools.cycle(every[7 * place % len(every)] for place in range(len(every)))
            faults.run(folder, report, list(itertools.islice(mixed, options.size or 200)), lanes=4)
        elif options.trial == "garbage":
            garbage.run(folder, report, options.size or 105_000)
        else:
            quick_start.run(folder, report)
    report("Passed.")


if __name__ == "__main__":
    main()
