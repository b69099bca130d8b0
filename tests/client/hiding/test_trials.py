"""A trial of hiding counts as a release when it is saved, and not before."""

import pytest

import veilmine
from tests.support.harness import hide_afresh
from veilmine.settings import settings_folder

SALES = [["Tea", "Scone"]] * 90 + [["Jam", "Milk"]] * 60 + [["Bread", "Butter"]] * 300


def records():
    return [path.read_bytes() for path in (settings_folder() / "releases").glob("*.npz")]


def test_saving_gives_the_file_and_the_record_of_hide_once(tmp_path):
    veilmine.try_hiding(SALES, ["Jam => Milk"])
    trial = veilmine.try_hiding(SALES, ["Tea => Scone"])
    assert records() == []
    trial.save(saved := tmp_path / "saved.csv")
    (record,) = records()
    trial.save(tmp_path / "again.csv")
    assert records() == [record]
    assert list(trial.baskets) == list(veilmine.read_baskets(saved))
    with pytest.raises(veilmine.InputError, match=r"saved\.csv of .* would show"):
        veilmine.hide(SALES, ["Jam => Milk"], tmp_path / "other.csv")
    hide_afresh(SALES, ["Tea => Scone"], direct := tmp_path / "direct.csv")
    assert direct.read_bytes() == saved.read_bytes()


def test_a_trial_that_a_release_has_overtaken_cannot_be_saved(tmp_path):
    trial = veilmine.try_hiding(SALES, ["Tea => Scone"])
    veilmine.hide(SALES, ["Jam => Milk"], tmp_path / "first.csv")
    with pytest.raises(veilmine.InputError, match="Make the trial again"):
        trial.save(tmp_path / "second.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["first.csv"]
