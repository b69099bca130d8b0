"""The data of the page on a mining result."""

from veilmine.groups.result import BaseGroupResult
from veilmine.io.column import Column
from veilmine.io.names import join_names
from veilmine.report.graph import Arrow, lay_out
from veilmine.report.page import Page
from veilmine.report.pages import page_of
from veilmine.report.widgets import (
    Chart,
    ChartAxis,
    DataTable,
    Joined,
    Series,
    TableField,
    Ticking,
    Widget,
)
from veilmine.rules.findings import GRADES, Finding, grades
from veilmine.rules.ranking import money_of
from veilmine.rules.result import BaseMiningResult
from veilmine.rules.rule import SECRETS_HEADING

# A page of this many rules is about 10 MB.
MAX_PAGE_RULES = 100_000
_ARROWS = 24
_MISSED = 6
_together = " + ".join


@page_of.register
def mining_page(result: BaseMiningResult) -> Page:
    """The strongest rules in words and as a graph, then all of them, or else the itemsets."""
    sales, findings = result.sales, result.findings(_ARROWS)
    widgets: dict[str, Widget] = {}
    if result.min_confidence is None:
        widgets = {"itemsets": itemset_table(result)}
    elif findings:
        widgets = rule_widgets(result)
    connected = [each for each in findings if each.evidence != "weak"] or findings
    values = {
        "result": result,
        "sources": [path.name for path in sales.paths],
        "item_count": len(sales.items),
        "basket_size": len(sales.contents.values) / len(sales),
        "revenue": None if sales.amounts is None else sales.amounts.sum(),
        "is_grouped": sales.is_grouped,
        "findings": findings,
        "ranked": len(result.between_products()),
        "graph": lay_out(list(map(_arrow, connected))),
        "missed": result.missed(_MISSED) if isinstance(result, BaseGroupResult) else None,
        "most_rows": MAX_PAGE_RULES,
    }
    return Page("pages/mining.html", values, widgets)


def rule_widgets(result: BaseMiningResult) -> dict[str, Widget]:
    """The table "rules" and the chart "scatter", which share their columns."""
    rules = result.ranked(MAX_PAGE_RULES, varied=False)
    left, right = (side.texts(_together) for side in rules.sides().values())
    names = Joined([left, " \u2192 ", right])
    measures = rules.measures()
    support, confidence, lift = (measures[name] for name in ("support", "confidence", "lift"))
    fields = [
        TableField("Baskets with", left),
        TableField("also have", right),
        TableField("Baskets", rules.counts()[0], hint="How many baskets have both sides"),
        TableField("Support", support, "percent", "Of all baskets, the share with both sides"),
        TableField(
            "Confidence", confidence, "percent", "Of those with the first side, the share with both"
        ),
        TableField(
            "Lift", lift, "decimal", "How many times likelier the second side is than usual"
        ),
    ]
    if (revenue := rules.revenue()) is not None:
        fields.append(
            TableField("Revenue", revenue, "decimal", "What these items took in those baskets")
        )
    if result.sort == "opportunity":
        hint = "What the second side would take in the baskets with the first that lack it"
        fields.append(TableField("Opportunity", money_of(rules, result.sort), "decimal", hint))
    evidence = Column(grades(rules, result.mined), list(GRADES))
    fields.append(TableField("Evidence", evidence, hint="How unlikely it is to be chance"))
    secret_left, secret_right = (side.texts(join_names) for side in rules.sides().values())
    ticking = _ticking(result, Joined([secret_left, " => ", secret_right]))
    chart = Chart(
        ChartAxis("Support: share of all baskets", "percent", log=True),
        ChartAxis("Confidence", "percent"),
        [Series(support, confidence, labels=names, shades=lift)],
        shade_title="Lift",
        table="rules",
    )
    return {"rules": DataTable(fields, "rules", ticking, names), "scatter": chart}


def itemset_table(result: BaseMiningResult) -> DataTable:
    """The table of itemsets, the commonest first."""
    itemsets = result.itemsets
    order = (-itemsets.counts).argsort(kind="stable")[:MAX_PAGE_RULES]
    lists, counts = itemsets.name_lists(order), itemsets.counts[order]
    fields = [
        TableField("Items", lists.texts(_together)),
        TableField("Baskets", counts),
        TableField("Support", counts / itemsets.baskets, "percent"),
    ]
    return DataTable(fields, "itemsets", _ticking(result, lists.texts(join_names)))


def _arrow(finding: Finding) -> Arrow:
    rule = finding.rule
    ends = _together(rule.antecedents), _together(rule.consequents)
    return Arrow(*ends, rule.confidence, f"{rule.confidence:.0%}", str(finding))


def _ticking(result: BaseMiningResult, lines: Column | Joined) -> Ticking | None:
    # A category can bear the name of an item, and hiding that one would seem to succeed.
    if result.sales.is_grouped:
        return None
    return Ticking(lines, SECRETS_HEADING, "secrets.txt", "Save ticked as secrets")
