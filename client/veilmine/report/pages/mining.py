"""The page that `mine --report` writes."""

from typing import TYPE_CHECKING

from veilmine import report
from veilmine.io.column import Column
from veilmine.io.names import join_names
from veilmine.phrasing import counted, data_size, percent
from veilmine.report import Bullets, Field, Joined, Section, Text
from veilmine.report.page import MAX_PAGE_RULES, Block, Texts
from veilmine.rules.findings import GRADES, Finding, grades
from veilmine.rules.rule import SECRETS_HEADING

if TYPE_CHECKING:
    from veilmine.rules.result import Disclosure, MiningResult

_CARDS = 6
_ARROWS = 24
_ARROW = " \u2192 "
_together = " + ".join


def mining_page(result: "MiningResult") -> report.Page:
    findings = result.findings(_ARROWS)
    blocks: list[Block] = [_figures(result)]
    if result.min_confidence is None:
        blocks += [_itemset_table(result)] if result.itemsets else []
    elif findings:
        blocks += [_cards(findings[:_CARDS]), _graph(findings), *_all_rules(result)]
    if advice := result.advice():
        blocks.append(Section("Nothing was found", [Text(advice)]))
    blocks += [
        Section(
            "What the provider saw", _disclosure(result.disclosure, result.checked), narrow=True
        ),
        Section("How this was made", [Bullets([*result.notes, result.summary()])], narrow=True),
    ]
    sources = ", ".join(path.name for path in result.sales.paths[:3]) or "your sales"
    least = f"in at least {counted(result.min_count, 'basket')}"
    if result.min_confidence is None:
        subtitle = f"From {sources}: the items that are together {least}."
    else:
        often = f"at least {percent(result.min_confidence)} of the time"
        subtitle = f"From {sources}: the rules that hold {least}, and {often}."
    return report.Page("What sells together", subtitle, blocks)


def _figures(result: "MiningResult") -> report.Figures:
    sales = result.sales
    figures = [("baskets", f"{result.baskets:,}"), ("different items", f"{len(sales.items):,}")]
    figures.append(("items in a basket", f"{len(sales.contents.values) / result.baskets:,.1f}"))
    if (amounts := sales.amounts) is not None:
        figures.append(("revenue", f"{amounts.sum():,.0f}"))
    if result.min_confidence is None:
        return report.Figures([*figures, ("itemsets", f"{len(result.itemsets):,}")])
    return report.Figures([*figures, ("rules", f"{len(result.rules):,}")])


def _cards(findings: list[Finding]) -> Section:
    cards = [
        report.Card(
            _together(each.rule.antecedents) + _ARROW + _together(each.rule.consequents),
            each.sentence,
            [
                ("Those baskets", each.rule.confidence),
                ("All baskets", each.rule.consequent_count / each.rule.baskets),
            ],
            _footnote(each),
        )
        for each in findings
    ]
    caption = "Lift is how many times likelier an item is in those baskets than in all of them."
    return Section("The strongest rules", [Text(caption), report.Cards(cards)])


def _footnote(finding: Finding) -> str:
    facts = [finding.label, f"Lift {finding.rule.lift:,.1f}"]
    if (revenue := finding.rule.revenue) is not None:
        facts.append(f"Revenue {revenue:,.0f}")
    return " \u00b7 ".join(facts)


def _graph(findings: list[Finding]) -> Section:
    shown = [each for each in findings if each.evidence != "weak"] or findings
    edges = [
        report.Edge(
            _together(each.rule.antecedents),
            _together(each.rule.consequents),
            each.rule.confidence,
            f"{each.rule.confidence:.0%}",
            str(each),
        )
        for each in shown
    ]
    caption = (
        f"The strongest {counted(len(edges), 'rule')}. An arrow gives the share of the baskets "
        "with one thing that also have the other."
    )
    return Section("How the rules connect", [Text(caption), report.Graph(edges)])


def _all_rules(result: "MiningResult") -> list[Section]:
    rules = result.strongest(MAX_PAGE_RULES, varied=False)
    left, right = (side.texts(_together) for side in rules.sides().values())
    measures = rules.measures()
    support, confidence, lift = (measures[name] for name in ("support", "confidence", "lift"))
    points = report.Series(support, confidence, labels=Joined([left, _ARROW, right]), shades=lift)
    titles = "Support: share of all baskets", "Confidence"
    chart = report.Chart(*titles, [points], "percent", "percent", log_x=True, shade_title="Lift")
    evidence = Column(grades(rules, result.mined), list(GRADES))
    fields = [
        Field("Baskets with", left),
        Field("also have", right),
        Field("Baskets", rules.counts()[0], hint="With both sides"),
        Field("Support", support, "percent", "Of all baskets, the share with both sides"),
        Field(
            "Confidence", confidence, "percent", "Of those with the left, the share with the right"
        ),
        Field(
            "Lift", lift, "decimal", "The confidence, over the right side's share of all baskets"
        ),
    ]
    if (revenue := rules.revenue()) is not None:
        fields.append(
            Field("Revenue", revenue, "decimal", "What these items took in those baskets")
        )
    fields.append(Field("Evidence", evidence, hint="How unlikely it is to be chance"))
    about_chart = (
        "Each dot is a rule. To the right it covers more baskets, higher up it holds more often, "
        "and darker it is further above the usual."
    )
    about_table = "The strongest come first. " + (
        "They are about categories, and veilmine hide works on items, so none can be ticked."
        if result.sales.is_grouped
        else "To keep a rule from a partner, tick it, save the list, and give that to "
        "veilmine hide --from."
    )
    if len(rules) < len(result.rules):
        about_table += (
            f" This page holds the strongest {len(rules):,} of {len(result.rules):,}; "
            "-o saves them all."
        )
    secret_left, secret_right = (side.texts(join_names) for side in rules.sides().values())
    picking = _picking(result, Joined([secret_left, " => ", secret_right]))
    table = report.DataTable(fields, "rules", picking)
    return [
        Section("Support against confidence", [Text(about_chart), chart]),
        Section("All the rules", [Text(about_table), table]),
    ]


def _picking(result: "MiningResult", lines: Texts) -> report.Picking | None:
    # A category can bear the name of an item, and hiding that one would seem to succeed.
    if result.sales.is_grouped:
        return None
    return report.Picking(lines, SECRETS_HEADING, "secrets.txt", "Save ticked as secrets")


def _itemset_table(result: "MiningResult") -> Section:
    itemsets = result.itemsets
    order = (-itemsets.counts).argsort(kind="stable")[:MAX_PAGE_RULES]
    lists, counts = itemsets.name_lists(order), itemsets.counts[order]
    fields = [
        Field("Items", lists.texts(_together)),
        Field("Baskets", counts),
        Field("Support", counts / itemsets.baskets, "percent"),
    ]
    picking = _picking(result, lists.texts(join_names))
    caption = f"The commonest {len(order):,} of {len(itemsets):,}."
    return Section("Itemsets", [Text(caption), report.DataTable(fields, "itemsets", picking)])


def _disclosure(sent: "Disclosure", checked: str) -> list[Block]:
    lines = [
        f"The provider was at {sent.address}."
        if sent.process_id is None
        else "The provider ran on this machine, so nothing left it."
    ]
    if sent.privacy == "blind":
        lines.append("It saw ciphertexts and padded sizes: no basket, name, count or rule.")
        lines += [f"For sets of {each.length} items: {each.shape}." for each in sent.rounds]
    else:
        lines.append(
            "It saw the thresholds, the rules and shuffled baskets, with a random symbol for each "
            "frequent item. It saw no name, basket id, date or price."
        )
        if sent.process_id is None:
            lines.append(
                "With similar sales it can name most symbols; veilmine audit shows how many."
            )
    traffic = (
        f"{data_size(sent.bytes_sent)} went there and {data_size(sent.bytes_received)} came back"
    )
    return [Bullets([*lines, f"{traffic}, sealed.", checked])]
