import shutil
import stat

import pytest

import veilmine
from tests import oracle
from veilmine import InputError
from veilmine.hiding.owner_key import KEY_FILE
from veilmine.settings import settings_folder

YEAR = oracle.shop(6, 900)
SECRETS = ["i0, i1", "i2, i3", "i4 => i0"]


@pytest.fixture
def release(tmp_path):
    def release(name, sales, secrets=SECRETS, after=None, **options):
        path = tmp_path / name
        options = {"min_support": "8%", "min_confidence": "50%", **options}
        report = veilmine.hide(sales, secrets, path, after=after and tmp_path / after, **options)
        return report, oracle.bag_of(oracle.read_shared(path))

    return release


@pytest.mark.parametrize("method", ["best", "fsr", "minfia", "swa"])
def test_a_longer_period_holds_every_basket_of_the_earlier_file(release, method):
    first, earlier = release("may.csv", YEAR[:600], method=method)
    second, later = release("june.csv", YEAR[::-1], after="may.csv", method=method)
    comparison = second.comparison
    assert (comparison.shared_baskets, comparison.new_baskets) == (600, 300)
    assert comparison.repeated_edits == sum(first.removed.values())
    assert not comparison.visible_edits
    assert earlier <= later
    assert (
        later <= release("july.csv", YEAR + oracle.shop(7, 300), after="june.csv", method=method)[1]
    )


def test_without_after_the_edits_show_and_the_owner_is_told(release):
    first, earlier = release("may.csv", YEAR[:600])
    report, later = release("june.csv", YEAR)
    assert not earlier <= later
    assert not first.notes
    assert "may.csv" in report.notes[0]
    assert "--after" in report.notes[0]
    assert not release("elsewhere.csv", [[*each, "x"] for each in YEAR])[0].notes


def days(first, stop):
    return [[*each, f"day{n // 100}"] for n, each in enumerate(YEAR)][first:stop]


def test_a_part_of_an_earlier_release_is_noticed(release):
    release("year.csv", days(0, 900))
    assert "year.csv" in release("part.csv", days(700, 900))[0].notes[0]


def test_after_one_release_the_owner_is_told_of_another_that_it_does_not_cover(release):
    release("may.csv", days(0, 400))
    assert not release("june.csv", days(400, 700))[0].notes
    with pytest.raises(InputError, match="No basket of"):
        release("june2.csv", days(400, 700), after="may.csv")
    assert "may.csv" in release("both.csv", days(0, 700), after="june.csv")[0].notes[0]


def test_a_chain_of_releases_draws_no_warning(release):
    release("may.csv", days(0, 400))
    release("june.csv", days(0, 700), after="may.csv")
    assert not release("july.csv", days(0, 900), [*SECRETS, "i1, i5"], after="june.csv")[0].notes


def test_a_new_secret_is_reported_as_visible(release):
    _, earlier = release("may.csv", YEAR[:800])
    report, later = release("june.csv", YEAR, [*SECRETS, "i1, i5"], after="may.csv")
    visible = report.comparison.visible_edits
    assert visible.keys() <= {"i1", "i5"}
    assert 0 < (earlier - later).total() <= sum(visible.values())


def test_invented_purchases_are_repeated_too(release):
    _, earlier = release("may.csv", YEAR[:600], ["i4 => i0"], method="isl", min_confidence="45%")
    report, later = release("june.csv", YEAR, ["i2, i3"], after="may.csv", min_support="20%")
    assert report.invented
    assert earlier <= later


def test_a_moving_window_counts_what_left(release):
    release("may.csv", days(0, 600))
    report, _ = release("june.csv", days(200, 900), after="may.csv")
    assert (report.comparison.dropped_baskets, report.comparison.new_baskets) == (200, 300)
    assert "no match for 200 baskets" in report.notes[0]


def test_the_earlier_file_may_be_renamed_but_not_changed(release, tmp_path):
    release("may.csv", YEAR[:600])
    shutil.copy(tmp_path / "may.csv", tmp_path / "sent.csv")
    assert release("june.csv", YEAR, after="sent.csv")[0].comparison.shared_baskets == 600
    (tmp_path / "sent.csv").write_text("basket,item\n1,i0\n")
    with pytest.raises(InputError, match="no record of"):
        release("june.csv", YEAR, after="sent.csv")
    with pytest.raises(InputError, match="would overwrite"):
        release("may.csv", YEAR, after="may.csv")


def test_a_record_made_under_another_key_is_refused(release):
    release("may.csv", YEAR[:600])
    (settings_folder() / KEY_FILE).unlink()
    with pytest.raises(InputError, match="another key"):
        release("june.csv", YEAR, after="may.csv")


def test_the_key_and_the_records_are_private_and_name_nothing(release, tmp_path):
    folder = tmp_path / "private"
    sales = [[f"Truffle {item}" for item in basket] for basket in YEAR]
    report, _ = release("may.csv", sales, ["Truffle i0, Truffle i1"], private_folder=folder)
    assert "private key" in report.notes[0]
    paths = [folder, *folder.rglob("*")]
    assert len(paths) == 4
    for path in paths:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077
        assert path.is_dir() or b"ruffle" not in path.read_bytes().replace(b"\0", b"")


@pytest.mark.parametrize("pattern", [KEY_FILE, "releases/*"])
@pytest.mark.parametrize("content", [b"", b"PK\3\4 cut", b'{"version": 2, "key": ""}'])
def test_damage_is_reported_and_never_overwritten(release, pattern, content):
    release("may.csv", YEAR[:600])
    (path,) = settings_folder().glob(pattern)
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged or from a newer"):
        release("june.csv", YEAR, after="may.csv")
    assert path.read_bytes() == content
