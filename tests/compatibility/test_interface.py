"""A script or program that follows the released manual still finds all that it calls.

The changelog's upgrade table retires no command, option or name, so these tests excuse none.
"""

import json
import re

import pytest

import veilmine
from tests.compatibility import shop
from tests.compatibility.versions import PROGRAMS, TODAY

pytestmark = pytest.mark.xdist_group("released")

# The manual has users build these. Every other class is a result, whose constructor is private.
BUILT_BY_USERS = {
    "DLink",
    "EmbeddedProvider",
    "Itemset",
    "Rule",
    "RuleFilter",
    "SalesFile",
    "SensitiveItem",
    "SensitiveItemset",
    "SensitiveRule",
    "ServiceLogs",
    "TableFile",
}


def interface_of(version):
    program = PROGRAMS / "describe_interface.py"
    return json.loads(version.python(program, *version.entry_points.values()))


@pytest.fixture(scope="module")
def then(released):
    return interface_of(released)


@pytest.fixture(scope="module")
def now():
    return interface_of(TODAY)


@pytest.fixture(scope="module")
def documented(released, then):
    """The released Python facts, less the members and constructors that its manual leaves out."""
    docs = released.tree / "docs"
    pages = [page.read_text().partition("\n## Python\n")[2] for page in docs.glob("*.md")]
    manual = "\n".join([(docs / "python.md").read_text(), *pages])
    members = set(re.findall(r"[.`]([a-zA-Z]\w*)", manual))

    def is_documented(fact):
        name, member, call = re.match(r"(\w+)(?:\.(\w+))?(\()?", fact).groups()
        if member:
            return member in members or name == "Stage"
        return not call or name[0].islower() or name in BUILT_BY_USERS

    return set(filter(is_documented, then["python"]))


def test_every_command_and_option_remains(then, now):
    assert {
        "veilmine jobs fetch --provider VALUE",
        "veilmine mine --privacy blind",
        "veilmine-provider serve --limit workers",
    } <= set(then["commands"])
    assert set(then["commands"]) - set(now["commands"]) == set()


def test_every_python_name_member_and_parameter_remains(documented, now):
    assert {
        "hide(after=)",
        "hide(output at 2)",
        "mine(item_column=)",
        "MiningResult.filter(min_lift=)",
        "PendingJob.id",
        "BusyError is UnreachableError",
    } <= documented
    assert documented - set(now["python"]) == set()


def test_nothing_that_could_be_left_out_is_now_required(then, now, documented):
    in_use = {*then["commands"], *(fact.partition("(")[0] for fact in documented if "(" in fact)}
    before = {demand for _, demand in then["demands"]}
    assert "veilmine-provider invite --address" in before
    assert {demand for owner, demand in now["demands"] if owner in in_use} - before == set()


def test_every_hiding_method_remains(released):
    methods = veilmine.compare_methods(shop.baskets(50), [shop.NEVER_TOGETHER], min_count=5)
    program = "import veilmine.hiding.methods as it; print(*it.METHODS)"
    names = released.python("-c", program).split()
    assert "fsr" in names
    assert set(names) <= set(methods)
