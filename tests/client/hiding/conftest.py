import json

import pytest

from veilmine.hiding.records import KEY_FILE
from veilmine.settings import settings_folder


@pytest.fixture
def shared(tmp_path):
    return tmp_path / "shared.csv"


@pytest.fixture(autouse=True)
def fixed_key(own_settings):
    """So that a failure repeats."""
    settings_folder().mkdir()
    (settings_folder() / KEY_FILE).write_text(json.dumps({"version": 1, "key": "5a" * 32}))
