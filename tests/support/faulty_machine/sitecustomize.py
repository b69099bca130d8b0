"""Gives a Python process a wrong clock and a small disk, as `accidents.Machine` sets them."""

import errno
import json
import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

_SETTINGS = Path(os.environ["FAULTY_MACHINE"])
_true_time, _true_usage, _true_fsync = time.time, shutil.disk_usage, os.fsync


def _setting(name):
    return json.loads(_SETTINGS.read_bytes())[name]


def _time():
    # gRPC compares this with its own reading in C, which stays true.
    is_for_grpc = sys._getframe(1).f_globals.get("__name__", "").startswith("grpc.")
    return _true_time() + (0 if is_for_grpc else _setting("clock_error"))


def _used_bytes():
    used = _setting("filler_bytes")
    for folder, _, names in os.walk(_setting("disk_folder")):
        for name in names:
            with suppress(FileNotFoundError):
                used += Path(folder, name).stat().st_size
    return used


def _disk_usage(path):
    usage, total = _true_usage(path), _setting("disk_bytes")
    if not total or not Path(path).resolve().is_relative_to(_setting("disk_folder")):
        return usage
    used = min(_used_bytes(), total)
    return usage._replace(total=total, used=used, free=total - used)


def _fsync(descriptor):
    # As a file system with delayed allocation does. SQLite's own writes are out of reach.
    if (total := _setting("disk_bytes")) and _used_bytes() > total:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    _true_fsync(descriptor)


time.time, shutil.disk_usage, os.fsync = _time, _disk_usage, _fsync
