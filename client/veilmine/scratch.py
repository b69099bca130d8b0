"""A private folder for copies of the sales, which outlasts no run for long, however that ends."""

import atexit
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from veilmine_common import system
from veilmine_common.drafts import DraftClaim


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a new folder among the system's temporary files, and delete it after the block.

    It is named after a draft, so the next call deletes one that a killed process left.
    """
    claim = DraftClaim(Path(tempfile.gettempdir()))
    folder = Path(f"{claim.draft}-{secrets.token_hex(4)}")

    # At exit too, since a daemon thread never reaches the end of its block.
    @atexit.register
    def delete() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        # Windows deletes no file that is open. The lock file then marks the rest as abandoned.
        if not folder.exists():
            claim.release()

    try:
        system.create_private_folder(folder)
        yield folder
    finally:
        delete()
        atexit.unregister(delete)
