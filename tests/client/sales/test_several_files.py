import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sales_files import BASKETS, CLEAN, FORMATS, LINES, ONE_HOT, as_csv, rows_of
from veilmine import InputError, read_baskets
from veilmine.sales.reader import as_baskets

HEADER, *ROWS = rows_of(LINES)


@pytest.fixture
def read_all(save):
    def read_all(*contents, **options):
        paths = [save(content, f"{number}.csv") for number, content in enumerate(contents)]
        return read_baskets(paths, **options)

    return read_all


def priced(rows):
    return as_csv([[*HEADER, "Price"], *([*row, "2.50"] for row in rows)])


@pytest.mark.parametrize("cut", range(len(ROWS) + 1))
@pytest.mark.parametrize("step", [1, -1], ids=["in order", "last first"])
def test_a_file_cut_anywhere_gives_the_whole(read_all, cut, step):
    turned = [row[::-1] for row in (HEADER, *ROWS[cut:])]
    halves = [as_csv([HEADER, *ROWS[:cut]]), FORMATS["xlsx"](turned)]
    assert sorted(read_all(*halves[::step])) == sorted(CLEAN)


@given(homes=st.lists(st.integers(0, 2), min_size=len(ROWS), max_size=len(ROWS)))
def test_lines_may_lie_in_any_file_if_ids_mean_the_same(read_all, homes):
    shares = [[row for row, home in zip(ROWS, homes, strict=True) if home == n] for n in range(3)]
    baskets = read_all(*map(priced, shares), shared_ids="same")
    assert (sorted(baskets), baskets.amounts.sum()) == (sorted(CLEAN), 20)


def test_exports_that_overlap_count_each_order_once(read_all):
    baskets = read_all(priced(ROWS[:6]), priced(ROWS[2:]))
    assert (list(baskets), baskets.amounts.sum()) == (CLEAN, 20)
    assert baskets.notes[1] == "Left out 4 lines of baskets that an earlier file has too."


def test_numbers_that_start_again_in_each_file_are_asked_about(read_all):
    other_till = "Order,Item\n1,Tea\n2,Tea\n2,Jam\n"
    with pytest.raises(InputError, match=r"0\.csv and .*1\.csv .* `shared_ids='separate'`"):
        read_all(LINES, other_till)
    assert list(read_all(LINES, other_till, shared_ids="separate")) == [
        *CLEAN,
        ("Tea",),
        ("Jam", "Tea"),
    ]
    assert len(read_all(LINES, other_till, shared_ids="same")) == 4


def test_layouts_can_be_mixed_and_each_is_named(read_all):
    baskets = read_all(BASKETS, LINES, ONE_HOT.replace("Jam", "JAM "), BASKETS)
    assert list(baskets) == CLEAN * 4
    assert baskets.notes[0].count("; and from") == 2
    assert [path.name for path in baskets.paths] == ["0.csv", "1.csv", "2.csv", "3.csv"]


def test_prices_in_only_some_files_are_not_used(read_all):
    baskets = read_all(priced(ROWS), BASKETS)
    assert baskets.amounts is None
    assert "1.csv has none" in baskets.notes[1]


def test_kept_columns_and_categories_span_the_files(read_all):
    baskets = read_all(
        "Order,Item,Day,Dept\n1,Tea,Mon,Drinks\n",
        "Dept,DAY,Item,Order\nFood,Tue,Jam,2\n",
        keep="day",
        category_column="Dept",
    )
    assert baskets.lines.columns["Day"].cells() == ["Mon", "Tue"]
    assert baskets.categories == ("Food", "Drinks")


def test_a_list_or_a_glob_of_paths_is_a_source(save, tmp_path):
    paths = [save(BASKETS, "a.csv"), save(LINES, "b.csv")]
    assert len(as_baskets(map(str, paths))) == len(as_baskets(tmp_path.glob("*.csv"))) == 8
    with pytest.raises(InputError, match="given twice"):
        as_baskets([*paths, tmp_path / "." / "a.csv"])
    with pytest.raises(InputError, match="Cannot read"):
        as_baskets([tmp_path / "c.csv"])
    with pytest.raises(InputError, match="list of names"):
        as_baskets(["milk", "bread"])
