"""The calls that differ between Windows and the POSIX systems, under one set of names.

`posix` says what each does, and `windows` how that is done there. mypy checks both against their
callers, as it runs once for each system.
"""

import sys

if sys.platform == "win32":
    from veilmine_common.system import windows as _own
else:
    from veilmine_common.system import posix as _own

IS_WINDOWS = sys.platform == "win32"
APART_FROM_TERMINAL = _own.APART_FROM_TERMINAL
STOP_SIGNALS = _own.STOP_SIGNALS

cap_own_resources = _own.cap_own_resources
create_file = _own.create_file
create_private_folder = _own.create_private_folder
is_broken_pipe = _own.is_broken_pipe
is_held_open = _own.is_held_open
scratch_file = _own.scratch_file
standard_input_path = _own.standard_input_path
sync_file = _own.sync_file
sync_folder = _own.sync_folder
