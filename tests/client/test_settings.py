import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.system import is_private
from veilmine.hiding.records import KEY_FILE, PrivateRecords
from veilmine.settings import settings_folder


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("XDG_CONFIG_HOME")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def test_the_private_folder_is_in_the_systems_usual_place(home):
    usual = {"linux": home / ".config", "darwin": home / "Library/Application Support"}
    parent = usual.get(sys.platform) or Path(os.environ["LOCALAPPDATA"])
    assert settings_folder() == parent / "veilmine"


def test_an_existing_folder_is_still_found_and_the_variable_overrides_it(home, monkeypatch):
    monkeypatch.setattr("platformdirs.user_config_path", lambda *_, **__: home / "usual")
    assert settings_folder() == home / "usual"
    (home / ".config/veilmine").mkdir(parents=True)
    (home / "usual").mkdir()
    assert settings_folder() == home / ".config/veilmine"
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "chosen"))
    assert settings_folder() == home / "chosen/veilmine"


def test_the_stores_python_keeps_a_new_key_where_uninstalling_leaves_it(home, monkeypatch):
    monkeypatch.setattr("platformdirs.user_config_path", lambda *_, **__: home / "usual")
    monkeypatch.setattr(sys, "base_prefix", "C:/Program Files/WindowsApps/Python.3.13")
    assert settings_folder() == home / ".config/veilmine"
    (home / "usual").mkdir()
    assert settings_folder() == home / "usual"


def test_first_runs_at_once_get_one_private_key_without_a_hard_link(tmp_path, monkeypatch):
    # FAT and exFAT have none.
    monkeypatch.delattr(os, "link")
    folder = tmp_path / "private"
    with ThreadPoolExecutor(8) as threads:
        marks = threads.map(lambda _: PrivateRecords(folder).key().mark().tobytes(), range(8))
    assert len(set(marks)) == 1
    assert is_private(folder)
    assert is_private(folder / KEY_FILE)
