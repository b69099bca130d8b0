import sys

import pandas as pd
import pytest
from mlxtend.frequent_patterns import apriori, association_rules
from mlxtend.preprocessing import TransactionEncoder

import veilmine
from tests.support import oracle

BASKETS = oracle.shop(4, 64, items=6)


def in_order(frame, keys):
    order = frame[keys].map(lambda items: ",".join(sorted(items))).sort_values(keys).index
    return frame.loc[order].reset_index(drop=True)


@pytest.fixture(scope="module")
def theirs():
    encoder = TransactionEncoder().fit(BASKETS)
    onehot = pd.DataFrame(encoder.transform(BASKETS), columns=encoder.columns_)
    return apriori(onehot, min_support=4 / 64, use_colnames=True)


@pytest.fixture(scope="module")
def result(mine):
    return mine(BASKETS, min_count=4, min_confidence="25%")


def test_the_frames_are_those_of_mlxtend(result, theirs):
    itemsets, sides = result.itemsets.to_pandas(), ["antecedents", "consequents"]
    pd.testing.assert_frame_equal(in_order(itemsets, ["itemsets"]), in_order(theirs, ["itemsets"]))
    ours = in_order(result.rules.to_pandas(), sides)
    for frequent in (theirs, itemsets):
        expected = association_rules(frequent, 64, min_threshold=0.25)
        pd.testing.assert_frame_equal(ours, in_order(expected, sides))


def test_polars_has_the_same_values_with_lists(result):
    for table in (result.rules, result.itemsets, result.strongest(5)):
        rows = [
            {key: frozenset(cell) if isinstance(cell, list) else cell for key, cell in row.items()}
            for row in table.to_polars(counts=True).to_dicts()
        ]
        assert rows == table.to_pandas(counts=True).to_dict("records")
        assert [row["count"] for row in rows] == [each.count for each in table]


def test_an_empty_result_gives_empty_frames_with_their_columns(mine, result):
    empty = mine(BASKETS, min_count=999)
    for convert in ("to_pandas", "to_polars"):
        for table, full in ((empty.rules, result.rules), (empty.itemsets, result.itemsets)):
            frame = getattr(table, convert)()
            assert (len(frame), list(frame.columns)) == (0, list(full.to_pandas().columns))


def test_without_polars_the_error_says_so(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(veilmine.InputError, match="polars is not installed"):
        result.rules.to_polars()
