import json
import shutil
from collections import Counter

import numpy as np
import pytest

import veilmine
from tests.support import oracle
from tests.support.system import is_private
from veilmine import HidingError, InputError
from veilmine.hiding.keys import unique_tags
from veilmine.hiding.records import KEY_FILE, PrivateRecords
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


@pytest.mark.parametrize("method", ["split", "remove", "best", "fsr", "minfia", "swa"])
def test_a_longer_period_holds_every_basket_of_the_earlier_file(release, method):
    first, earlier = release("may.csv", YEAR[:600], method=method)
    second, later = release("june.csv", YEAR[::-1], after="may.csv", method=method)
    comparison = second.comparison
    assert (comparison.shared_baskets, comparison.new_baskets) == (600, 300)
    assert comparison.repeated_edits == sum((first.removed | first.moved).values())
    assert not comparison.visible_edits
    assert earlier <= later
    assert (
        later <= release("july.csv", YEAR + oracle.shop(7, 300), after="june.csv", method=method)[1]
    )


def days(first, stop):
    """Most of these baskets are unique."""
    return [[*each, f"day{n // 10}"] for n, each in enumerate(YEAR)][first:stop]


def of_days(bag, first, stop):
    names = {f"day{n // 10}" for n in range(first, stop)}
    return {basket: count for basket, count in bag.items() if basket & names}


@pytest.mark.parametrize("method", ["split", "remove", "best", "minfia"])
@pytest.mark.parametrize("start", [0, 400, 590])
def test_with_no_flag_the_shared_days_are_written_alike(release, method, start):
    _, earlier = release("may.csv", days(0, 600), method=method)
    report, later = release("june.csv", days(start, 900), method=method)
    assert of_days(earlier, start, 600) == of_days(later, start, 600)
    assert of_days(later, start, 600) != oracle.bag_of(days(start, 600))
    assert report.comparison.shared_baskets == 600 - start
    assert not report.comparison.visible_edits


def test_a_file_that_spans_two_releases_follows_both(release):
    _, may = release("may.csv", days(0, 400))
    report, june = release("june.csv", days(400, 700))
    assert not report.comparison
    with pytest.raises(InputError, match="No basket of"):
        release("june2.csv", days(400, 700), after="may.csv")
    report, both = release("both.csv", days(0, 900))
    assert may + june <= both
    assert len(report.comparison.releases) == 2


def bakery(seed, size):
    """Short baskets, of which most come again in any other period."""
    return [
        [*each, *(["tea", "cake"], ["soup", "roll"], [], [], [])[n % 5]]
        for n, each in enumerate(oracle.shop(seed, size, items=8))
    ]


def test_overlapping_periods_of_short_baskets_stay_at_chance_with_no_visible_edit(tmp_path):
    year = bakery(1, 3000)
    for number, period in enumerate((year[:1500], year[1000:2500], year)):
        report = veilmine.hide(period, ["tea => cake"], tmp_path / f"{number}.csv")
        assert report.outcomes[0].sighting.verdict == "hidden"
        assert not number or report.comparison.repeated_edits > 50


def test_what_each_release_adds_is_at_chance_by_itself(tmp_path):
    """A week adds too little to the year's count to be noticed there."""
    year, earlier, added = bakery(1, 7200), Counter(), []
    for stop in range(6000, 7201, 100):
        path = tmp_path / f"{stop}.csv"
        veilmine.hide(year[:stop], ["tea => cake"], path, method="remove")
        later = oracle.bag_of(oracle.read_shared(path))
        assert earlier <= later
        added.append(sum(n for each, n in (later - earlier).items() if {"tea", "cake"} <= each))
        earlier = later
    # Each week has 20 such baskets, of which chance explains about 2.
    assert max(added[1:]) <= 6
    assert sum(added[1:]) >= 12


def test_equal_baskets_of_another_period_do_not_bar_a_new_secret(tmp_path):
    veilmine.hide(bakery(1, 1500), ["tea => cake"], tmp_path / "may.csv")
    report = veilmine.hide(bakery(2, 1500), ["tea => cake", "soup => roll"], tmp_path / "june.csv")
    assert [each.sighting.verdict for each in report.outcomes] == ["hidden"] * 2
    assert not report.comparison.visible_edits


def test_edits_that_would_show_are_refused_until_the_file_is_forgotten(release, tmp_path):
    release("may.csv", YEAR[:800])
    more = [*SECRETS, "i1, i5"]
    with pytest.raises(
        InputError, match=r"may.csv.*`forget=\['\w{8}'\]`.*`after='\w{8}'`"
    ) as refusal:
        release("june.csv", YEAR, more)
    assert not (tmp_path / "june.csv").exists()
    short_id = str(refusal.value)[-11:-3]
    first, bag = release("june.csv", YEAR, more, forget=short_id)
    assert not first.comparison
    # The same command again, and the next one without the flag.
    assert release("june.csv", YEAR, more, forget=[tmp_path / "may.csv"])[1] == bag
    assert short_id not in release("july.csv", YEAR, more)[0].comparison.releases


def test_a_gap_that_an_earlier_release_left_is_refused_without_its_thresholds(tmp_path):
    sales = bakery(1, 1500) + [["tea", "i0"], ["cake", "i1"]] * 400
    veilmine.hide(sales, ["tea, cake"], tmp_path / "may.csv", min_count=5, method="fsr")
    with pytest.raises(HidingError, match=r"gap.*`forget=\['\w{8}'\]`"):
        veilmine.hide(sales, ["tea, cake"], tmp_path / "june.csv")
    report = veilmine.hide(sales, ["tea, cake"], tmp_path / "june.csv", min_count=5)
    assert report.outcomes[0].sighting.verdict == "forced"


def test_a_record_of_version_1_is_followed(release):
    """There a basket's id followed from its items, and from how many equal ones came before it."""
    sales = days(0, 600)
    key = PrivateRecords(settings_folder()).key()

    def word(item):
        return key.derived("items").keyed_hashes([item])

    sums = np.array([np.concatenate(list(map(word, each))).sum() for each in sales])
    ids = unique_tags(key.derived("baskets"), sums)
    edited = [n for n, each in enumerate(sales) if {"i0", "i1"} <= {*each} and n % 4]
    removed = np.column_stack((ids[edited], np.repeat(word("i0"), len(edited))))
    arrays = {"baskets": ids, "removed": removed, "invented": removed[:0], "columns": ids[:0]}
    arrays |= {"sample": ids[:256], "sketch": ids[:256], "key_mark": key.keyed_hashes(["mark"])}
    (settings_folder() / "releases").mkdir()
    np.savez(
        settings_folder() / f"releases/{'0' * 64}-1.npz",
        version=1,
        name="An earlier may.csv",
        **arrays,
    )

    earlier = oracle.bag_of({*each} - {"i0" * (n in edited)} for n, each in enumerate(sales))
    report, later = release("june.csv", days(0, 900), ["i0, i1"], min_support="12%")
    assert earlier <= later
    assert report.comparison.releases["00000000"].startswith("may.csv of 20")


@pytest.mark.parametrize("whole_first", [False, True])
@pytest.mark.parametrize("method", ["split", "remove"])
def test_the_parts_of_a_period_add_up_to_its_whole(tmp_path, whole_first, method):
    year = [[*each, f"rare{n}"] if n % 7 == 0 else each for n, each in enumerate(bakery(1, 3000))]
    periods = [year[:900], year[900:2000], year[2000:], year]
    bags = {}
    for number in (3, 0, 1, 2) if whole_first else range(4):
        path = tmp_path / f"{number}.csv"
        veilmine.hide(periods[number], ["tea => cake"], path, method=method)
        bags[number] = oracle.bag_of(oracle.read_shared(path))
    assert bags[0] + bags[1] + bags[2] == bags[3]


def test_many_small_releases_do_not_add_up_to_the_secret(tmp_path):
    """Each week alone is within the range of chance."""
    pooled, sold = [], []
    for week in range(30):
        sales = [[*each, f"week{week}"] for each in oracle.shop(week, 100, items=8)]
        for step, products in ((5, ["tea"]), (7, ["cake"]), (27, ["tea", "cake"])):
            for basket in sales[step // 2 :: step]:
                basket += products
        veilmine.hide(sales, ["tea => cake"], path := tmp_path / f"{week}.csv", method="remove")
        pooled += oracle.read_shared(path)
        sold += map(set, sales)

    def deviation(baskets):
        baskets = [{item for item in each if "week" not in item} for each in baskets]
        counts = [
            sum(map({"tea", "cake"}.issubset, each))
            for each in (baskets, *oracle.shuffles(baskets, 8))
        ]
        mean = sum(counts[1:]) / 8
        return (counts[0] - mean) / mean**0.5

    assert abs(deviation(pooled)) < 2.5 < 4 < deviation(sold)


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
    assert "no match for 200 baskets" in report.notes[-1]


def test_the_earlier_file_may_be_renamed_but_not_changed(release, tmp_path):
    release("may.csv", YEAR[:600])
    shutil.copy(tmp_path / "may.csv", tmp_path / "sent.csv")
    assert release("june.csv", YEAR, after="sent.csv")[0].comparison.shared_baskets == 600
    (tmp_path / "sent.csv").write_text("basket,item\n1,i0\n")
    with pytest.raises(InputError, match="no record of"):
        release("june.csv", YEAR, after="sent.csv")
    with pytest.raises(InputError, match="would overwrite"):
        release("may.csv", YEAR, after="may.csv")


def test_a_lost_or_replaced_key_stops_the_command(release):
    release("may.csv", YEAR[:600])
    (key := settings_folder() / KEY_FILE).unlink()
    with pytest.raises(InputError, match="is gone"):
        release("june.csv", YEAR)
    assert not key.exists()
    key.write_text(json.dumps({"version": 1, "key": "11" * 32}))
    with pytest.raises(InputError, match="another key"):
        release("june.csv", YEAR)


def test_one_flipped_bit_in_a_record_stops_the_command(release):
    release("may.csv", YEAR[:600])
    (path,) = settings_folder().glob("releases/*.npz")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        release("june.csv", days(0, 900))
    path.rename(path.with_name("copy.npz"))
    assert not release("june.csv", days(0, 900), forget="copy.npz")[0].comparison


def test_the_key_and_the_records_are_private_and_name_nothing(release, tmp_path):
    folder = tmp_path / "private"
    sales = [[f"Truffle {item}" for item in basket] for basket in YEAR]
    # The key is a fresh one, and this method succeeds under any key.
    options = {"private_folder": folder, "method": "fsr"}
    report, _ = release("may.csv", sales, ["Truffle i0, Truffle i1"], **options)
    assert "private key" in report.notes[-1]
    paths = [folder, *folder.rglob("*")]
    assert len(paths) == 4
    for path in paths:
        assert is_private(path)
        assert path.is_dir() or b"ruffle" not in path.read_bytes().replace(b"\0", b"")


@pytest.mark.parametrize("pattern", [KEY_FILE, "releases/*"])
@pytest.mark.parametrize("content", [b"", b"PK\3\4 cut", b'{"version": 2, "key": ""}'])
def test_damage_is_reported_and_never_overwritten(release, pattern, content):
    release("may.csv", YEAR[:600])
    (path,) = settings_folder().glob(pattern)
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged or from a newer"):
        release("june.csv", YEAR)
    assert path.read_bytes() == content
