"""Where the owner's own records are kept."""

import os
from pathlib import Path


def settings_folder() -> Path:
    """The private folder: under any XDG_CONFIG_HOME, or else in the system's usual place.

    One that exists in ~/.config stays in use on every system, since its key cannot be replaced.
    """
    if chosen := os.environ.get("XDG_CONFIG_HOME"):
        return Path(chosen, "veilmine")
    if (existing := Path.home() / ".config/veilmine").is_dir():
        return existing
    import platformdirs

    # On Windows that is the local profile: a roaming one would copy the key to a server.
    return platformdirs.user_config_path("veilmine", appauthor=False, roaming=False)
