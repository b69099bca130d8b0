"""Where the owner's own records are kept."""

import os
from pathlib import Path


def settings_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "veilmine"
