"""Ways to provoke the accidents that befall an owner. The slow link is in `relay`."""

import os
import tempfile
from pathlib import Path

# What no failure of the embedded provider may speak of.
REMOTE_WORDS = r"operator|address|127\.0\.0\.1|invite|connect|serve|client"
# Each takes a file's bytes, and returns them as a power cut or a failing disk might leave them.
DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "one bit flipped": lambda content: flipped(content, len(content) // 4),
}


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


def damage(path, how):
    """Damage a file, or every file under a folder, in one of the ways of `DAMAGE`."""
    files = [each for each in (path, *path.rglob("*")) if each.is_file()]
    assert files
    for file in files:
        file.write_bytes(DAMAGE[how](file.read_bytes()))


def starting_with(code, folder):
    """Environment variables under which every Python process first runs this code."""
    hooks = Path(tempfile.mkdtemp(dir=folder))
    (hooks / "sitecustomize.py").write_text(code)
    paths = filter(None, (str(hooks), os.environ.get("PYTHONPATH")))
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def with_full_disk(folder, room=4096):
    """Variables under which files can be made, but no write goes past `room` bytes.

    The default has room for a tiny job, and for no compiled kernel.
    """
    code = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    # Python would keep bytecode that was cut short.
    return starting_with(code, folder) | {"PYTHONDONTWRITEBYTECODE": "1"}


def stopping_before(event, folder, name=".draft"):
    """Variables under which a process prints a line and waits for one, to be killed meanwhile.

    It stops at the first audit event of this kind on a path that has `name` in it, outside the
    kernels' cache. At "os.rename" a draft is complete.
    """
    code = f"""
import sys
def stop(event, arguments):
    if event == {event!r} and {name!r} in str(arguments[0]) and ".kernel" not in str(arguments):
        print("stopped", flush=True)
        sys.stdin.readline()
sys.addaudithook(stop)
"""
    return starting_with(code, folder)


def with_quick_timeouts(folder, factor):
    """Variables under which both parties' network timeouts are this many times shorter."""
    return starting_with(quick_timeouts(factor), folder)


def quick_timeouts(factor):
    return f"""
from veilmine.protocol import silence
from veilmine_common.protocol import limits, transport
silence.SILENT_SECONDS /= {factor}
silence.SLOWEST_BYTES_PER_SECOND *= {factor}
limits.MAX_CALL_SECONDS //= {factor}
transport.CHANNEL_OPTIONS = tuple(
    (name, value // {factor} if name.endswith(("_ms", "_timeout")) else value)
    for name, value in transport.CHANNEL_OPTIONS
)
"""


def with_embedded_fault(code, folder):
    """Variables under which the embedded provider, and no other process, first runs this code."""
    guarded = f"import sys\nif 'veilmine_provider.embedded' in sys.orig_argv:\n    exec({code!r})"
    return starting_with(guarded, folder)


def _replacing(module, name, body):
    return f"""
import errno, os, {module} as module
real = module.{name}
def faulty(*arguments, **options):
    {body}
module.{name} = faulty
"""


_ROUND = ("veilmine_provider.rounds.kinds", "answer")
# For `with_embedded_fault`.
EMBEDDED_FAULTS = {
    "bug": _replacing(*_ROUND, "raise KeyError"),
    "no memory": _replacing(*_ROUND, "raise MemoryError"),
    "killed": _replacing(*_ROUND, "os._exit(9)"),
    "full disk": _replacing(
        "veilmine_common.batch_file", "write", "raise OSError(errno.ENOSPC, 'Full')"
    ),
    "wrong result": _replacing(
        "veilmine_common.protocol.codecs",
        "encode_reply",
        "arguments[0].itemsets[1, 2] += 1; return real(*arguments)",
    ),
    "no port": _replacing("grpc._server", "_Server.add_secure_port", "raise RuntimeError"),
}
