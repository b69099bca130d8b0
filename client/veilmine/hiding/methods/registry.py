"""The table of hiding methods. The command's help reads it, so it imports none of them."""

from dataclasses import dataclass

from veilmine_common.errors import InputError


@dataclass(frozen=True)
class Method:
    """A hiding method, and what it can do."""

    name: str
    # Its `EditPass` in this package, as "module:function". Such a method hides only at the
    # thresholds. Those without one thin links to chance.
    edit_pass: str | None = None
    # What thins the links of a method with no `edit_pass`: `LinkThinning`, or a subclass.
    link_thinning: str = "to_chance:LinkThinning"
    takes_itemsets: bool = True
    invents: bool = False
    splits: bool = False

    @property
    def hides_links(self) -> bool:
        return self.edit_pass is None


METHODS = {
    method.name: method
    for method in (
        Method("split", splits=True),
        Method("remove"),
        Method("best", "best.search:hide_at_least_cost"),
        Method("fsr", "published:fsr"),
        Method("minfia", "published:minfia"),
        Method("maxfia", "published:maxfia"),
        Method("iga", "published:iga"),
        Method("swa", "published:swa"),
        Method("isl", "published:isl", takes_itemsets=False, invents=True),
        Method("dsr", "published:dsr", takes_itemsets=False),
        Method("hybrid", "published:hybrid", takes_itemsets=False, invents=True),
        Method("two-scan", "published:two_scan", takes_itemsets=False),
    )
}
# Stands for `split` or `remove`, until the sales show which is the safer.
SPLIT_OR_REMOVE = Method("split or remove")


def choose_method(name: str | None, margin: bool, keeps_columns: bool) -> Method:
    """The method of this name, or the default if there is no name."""
    if name is None:
        if margin and not keeps_columns:
            return SPLIT_OR_REMOVE
        name = "remove" if margin else "best"
    if name not in METHODS:
        raise InputError(f"{name!r} is not a method. Use one of: {', '.join(METHODS)}.")
    if METHODS[name].splits and keeps_columns:
        raise InputError(
            "`method='split'` takes no `keep=`: a kept time or customer would join a basket's "
            "parts again. Use `method='remove'`."
        )
    return METHODS[name]
