"""What this machine offers."""

import os


def usable_cores() -> int:
    """The number of cores that this process may run on, unless VEILMINE_THREADS gives one."""
    if (wanted := os.environ.get("VEILMINE_THREADS", "")).isdecimal():
        return max(int(wanted), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
