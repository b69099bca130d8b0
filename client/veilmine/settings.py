"""Where the owner's own records are kept."""

import os
import sys
from pathlib import Path


def settings_folder() -> Path:
    """The private folder: under any XDG_CONFIG_HOME, or else in the system's usual place.

    One that exists in ~/.config stays in use on every system, since its key cannot be replaced.
    """
    if chosen := os.environ.get("XDG_CONFIG_HOME"):
        return Path(chosen, "veilmine")
    if (in_home := Path.home() / ".config/veilmine").is_dir():
        return in_home
    import platformdirs

    # On Windows that is the local profile: a roaming one would copy the key to a server.
    usual = platformdirs.user_config_path("veilmine", appauthor=False, roaming=False)
    # What the Microsoft Store's Python creates there is deleted when that Python is removed.
    is_from_store = "WindowsApps" in Path(sys.base_prefix).parts
    return in_home if is_from_store and not usual.is_dir() else usual
