"""The files in which compiled kernels are kept. No state of them can make a run fail.

numba's own cache runs whatever bytes it finds, raises on a full disk, and notices a change only in
a kernel's own file. Its index can also pair one process's signature with another's code. So each
compiled kernel here has one file, which begins with a checksum and is named after all that the
code depends on: `MODULE.KERNEL-SOURCE-SIGNATURE.kernel`.
"""

import functools
import hashlib
import os
import pickle
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize

from veilmine_common.drafts import delete_abandoned_drafts
from veilmine_common.errors import InputError
from veilmine_common.files import staged

_DAY = 24 * 3600
# Another version may share the folder, and only disuse shows that it is gone.
_UNUSED_SECONDS = 30 * _DAY
_CHECKSUM_BYTES = 32
_OWN_FILE = re.compile(r"(\w+)\.\w+-([0-9a-f]{12})-[0-9a-f]{12}\.kernel")
# What version 0.1 left, through numba's cache.
_NUMBA_FILE = re.compile(r".+\.py\d+\w*\.(nbi|\d+\.nbc)(\.tmp\.\w+)?")
_IMPORT = re.compile(rb"^ *(?:from|import) (veilmine[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One kernel's cache, as numba's dispatcher uses it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Read now, since an upgrade may replace the source under a running process.
        self._source = source_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled kernel, or None if it is to be compiled."""
        context.refresh()
        if not self._store:
            return None
        path = self._path(signature, context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, payload):
            return None
        with suppress(OSError):
            if abs(time.time() - path.stat().st_mtime) > _DAY:
                os.utime(path)
        return self._store.rebuild(context, pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep a compiled kernel if it can be written. If not, the next run compiles too."""
        if self._store and self._store.check_cachable(compiled):
            path = self._path(signature, compiled.codegen)
            payload = serialize.dumps(self._store.reduce(compiled))
            with suppress(OSError, InputError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with staged(path) as draft:
                    draft.write_bytes(_checksum(path, payload) + payload)

    @functools.cached_property
    def _store(self) -> Any:
        """Numba's choice of a folder and its format, or None if no folder takes files.

        It tries NUMBA_CACHE_DIR, the install's folder, and then the user's.
        """
        try:
            store = caching.CompileResultCacheImpl(self._function)
        except RuntimeError:
            return None
        package = self._function.__module__.rpartition(".")[0]
        _delete_stale_files(Path(store.locator.get_cache_path()), package)
        return store

    def _path(self, signature: Any, codegen: Any) -> Path:
        # The magic tuple names the processor and its features.
        variant = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        name = f"{self._function.__module__.rpartition('.')[2]}.{self._function.__name__}"
        folder = self._store.locator.get_cache_path()
        return Path(folder, f"{name}-{self._source}-{variant[:12]}.kernel")


@functools.cache
def source_digest(module: str) -> str:
    """Return a hash of the compiler's versions, the module's source, and all that it imports."""
    versions = (sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__)
    digest = hashlib.sha256(repr(versions).encode())
    for name in sorted(imported_by(module)):
        digest.update(name.encode() + hashlib.sha256(_source_of(name)).digest())
    return digest.hexdigest()[:12]


def imported_by(module: str) -> set[str]:
    """Return the module and those of Veilmine's that it imports, however indirectly."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _direct_imports(name)
    return found


@functools.cache
def _direct_imports(module: str) -> list[str]:
    # Parsing the source would add a tenth of a second to every command.
    names = []
    for origin, members in _IMPORT.findall(_source_of(module)):
        names += [origin, *(origin + b"." + member for member in re.findall(rb"\w+", members))]
    return [name for name in map(bytes.decode, names) if _source_of(name)]


@functools.cache
def _source_of(module: str) -> bytes:
    """Return a module's source, which is empty if there is no such module."""
    top, *inner = module.split(".")
    for folder in getattr(sys.modules.get(top), "__path__", ()):
        path = Path(folder, *inner)
        for candidate in (path / "__init__.py", path.with_suffix(".py")):
            with suppress(OSError):
                return candidate.read_bytes()
    return b""


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


@functools.cache
def _delete_stale_files(folder: Path, package: str) -> None:
    """Delete what was compiled from other source and has long been unused.

    The folder holds the kernels of this one package. A process that has loaded a kernel never
    reads its file again, and one that misses a file compiles.
    """
    delete_abandoned_drafts(folder)
    with suppress(OSError):
        for path in folder.iterdir():
            own = _OWN_FILE.fullmatch(path.name)
            if own or _NUMBA_FILE.fullmatch(path.name):
                with suppress(OSError):
                    status = path.stat()
                    used_at = status.st_mtime if own else max(status.st_mtime, status.st_atime)
                    is_unused = used_at < time.time() - _UNUSED_SECONDS
                    if is_unused and not (own and own[2] == source_digest(f"{package}.{own[1]}")):
                        path.unlink()
