"""The simulator under its old name, until the tests of conversations run it as a program."""

from scripts.benchmarks.helpers.simulated_services import Scenario, write_logs

__all__ = ["Scenario", "write_logs"]
