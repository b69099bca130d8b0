"""The invite and the GROUP file, which the app keeps in the private folder."""

import shutil
from collections.abc import Callable
from pathlib import Path

import veilmine
from veilmine.settings import settings_folder
from veilmine_common.files import make_private_folder, staged

# A group's run can take days, so these two outlast the app. Neither holds any sales.
FILE_NAMES = {"invite": "provider.invite", "group": "shops.group"}


def path_of(kind: str) -> Path:
    return settings_folder() / "app" / FILE_NAMES[kind]


def read_with(kind: str, read: Callable[[Path], object]) -> tuple[object, Exception | None]:
    """What a kept file says, if there is one; and the error, if it is damaged."""
    try:
        return read(path_of(kind)) if path_of(kind).exists() else None, None
    except veilmine.VeilmineError as error:
        return None, error


def keep(kind: str, given: Path) -> None:
    for folder in (settings_folder(), path_of(kind).parent):
        make_private_folder(folder)
    with staged(path_of(kind), private=True) as draft:
        draft.write_bytes(given.read_bytes())
    shutil.rmtree(given.parent)


def names_of_paths() -> dict[str, str]:
    """What the owner calls the files that are kept."""
    return {str(path_of("invite")): "Your invite", str(path_of("group")): "Your group file"}
