"""Measuring any table, whoever wrote it."""

from collections.abc import Mapping
from dataclasses import replace

from veilmine.tables.guarantee import Amount, DLink, Guarantee
from veilmine.tables.measures import Anonymity, classes_of, measure
from veilmine.tables.source import Names, Source, TableSource, names_of
from veilmine_common.errors import AnonymityError, InputError


class ShortfallError(AnonymityError):
    """Holds the figures of a table that missed what was asked."""

    def __init__(self, message: str, anonymity: Anonymity) -> None:
        super().__init__(message)
        self.anonymity = anonymity


def check_anonymity(
    table: TableSource,
    *,
    quasi: Names = (),
    sensitive: Names = (),
    k: int | None = None,
    l: Amount | None = None,  # noqa: E741
    diversity: str = "distinct",
    c: Amount | None = None,
    t: Amount | None = None,
    dlink: DLink | int | None = None,
    types: Mapping[str, str] | None = None,
) -> Anonymity:
    """A table's k, l, t and risk. Raises an AnonymityError if it misses any that are given.

    `quasi` is by default every column that is not sensitive. Its cells are compared as they are
    written, since a recipient can tell `male` from `Male`.
    """
    quasi, sensitive = names_of(quasi), names_of(sensitive)
    asked = Guarantee.parse(1 if k is None else k, l, diversity, c, t, dlink, bool(sensitive))
    source = Source(table, [*quasi, *sensitive], types)
    known, secret = source.positions(quasi), source.positions(sensitive)
    source.refuse_shared({"--quasi": known, "--sensitive": secret})
    if not known:
        known = [at for at in range(len(source.table.header)) if at not in secret]
        if not known:
            raise InputError("Every column is sensitive. Name some with --quasi instead.")
        source.notes.append(f"Quasi-identifiers: {', '.join(map(source.title, known))}.")
    classes = classes_of([source.table.columns[at].codes for at in known])
    anonymity = measure(classes, [source.values(at) for at in secret], asked)
    anonymity = replace(anonymity, notes=tuple(source.notes))
    if shortfalls := anonymity.shortfalls(asked):
        found = " and ".join(shortfalls)
        raise ShortfallError(f"{source.table.name} misses {asked}: it has {found}.", anonymity)
    return anonymity
