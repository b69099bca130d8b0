"""Anonymising public tables. Run with --real-data=DIR."""

from pathlib import Path

import pandas as pd
import pytest

import veilmine

pytestmark = pytest.mark.xdist_group("tables")


@pytest.fixture
def tables(pytestconfig):
    return Path(pytestconfig.getoption("--real-data")).resolve() / "data/tables"


@pytest.mark.parametrize(
    ("request_", "age", "most"),
    [({"l": 1}, "age", 0.084), ({"l": 2}, "", 0.112), ({"t": 0.2}, "", 0.205), ({}, "", 0.21)],
)
def test_the_loss_on_adult(tables, tmp_path, request_, age, most):
    trees = f"{age} sex race marital-status education native-country workclass occupation"
    files = {title: tables / f"adult/adult_hierarchy_{title}.csv" for title in trees.split()}
    quasi, path = sorted({"age", *files}), tmp_path / "out.csv"
    roles = {"quasi": quasi, "sensitive": "salary-class", "hierarchies": files}
    release = veilmine.anonymize(tables / "adult/adult.csv", path, **roles, **request_)
    written = pd.read_csv(path)
    is_high = written["salary-class"] == ">50K"
    classes = is_high.groupby([written[title] for title in quasi])
    assert (len(written), classes.size().min()) == (30_162, 10)
    assert (classes.mean() - is_high.mean()).abs().max() <= request_.get("t", 1)
    assert release.loss <= most
    if not request_:
        assert 0.1 < classes.mean().min() <= classes.mean().max() < 0.8


def test_masked_ages_on_adult_are_hardly_better_than_a_guess(tables):
    (ages,) = veilmine.anonymize(tables / "adult/adult.csv", mask="age").masking.columns
    assert ages.recovered < 1.25 * ages.guessed
    assert ages.best_share <= 1.5 * ages.guessed / ages.values


@pytest.mark.parametrize(
    ("name", "quasi", "sensitive"),
    [
        ("mall_customers.csv", "Genre, Age, Annual Income (k$)", "Spending Score (1-100)"),
        ("insurance.csv", "age, sex, bmi, children, region", "smoker"),
    ],
)
def test_tables_with_no_hierarchy(tables, tmp_path, name, quasi, sensitive):
    path = tmp_path / "out.csv"
    assert veilmine.anonymize(tables / name, path, quasi=quasi, sensitive=sensitive).loss < 0.17
    classes = pd.read_csv(path).groupby(quasi.split(", "))[sensitive]
    assert classes.size().min() >= 10
    assert classes.nunique().min() >= 2
