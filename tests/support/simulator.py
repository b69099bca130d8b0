"""The benchmarks' simulator of services, run as the program that it is."""

import csv
import subprocess
import sys
from pathlib import Path

_PROGRAM = Path(__file__).parents[2] / "scripts/benchmarks/helpers/simulated_services.py"


def simulate_services(folder, services, **options):
    """Write access logs into `folder`, and return the true edges as pairs of names."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    subprocess.run([sys.executable, _PROGRAM, folder, f"--services={services}", *flags], check=True)
    _, *rows = csv.reader(Path(f"{folder}.edges.csv").read_text().splitlines())
    return {(source, destination) for source, destination, *_ in rows}
