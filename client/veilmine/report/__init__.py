"""The web pages of `--report`, and the parts that they are made of.

A page is a module in pages/, which prepares its data, and a template of the same name in
templates/pages/, which holds its words. To add a page, add those two files, and
`veilmine.save_report` then writes it. Read in this order:

    pages/mining.py, templates/pages/mining.html    one page, as an example
    page.py                 rendering and saving, and the policy that keeps a page offline
    templates/macros.html   the parts: figures, cards, lists, graphs and places for widgets
                            (hiding_macros.html has those on a shared file)
    widgets.py              tables and charts, as the JSON that the scripts in assets/ draw
    graph.py                where a graph's nodes and arrows go

Templates escape every value and scripts write only text nodes, so callers escape nothing.
"""

from veilmine.report.page import Page, check_page_target

__all__ = ["Page", "check_page_target"]
