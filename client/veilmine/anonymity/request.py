"""The columns that a request names, each in its role."""

import os
from collections.abc import Mapping
from pathlib import Path

from veilmine.anonymity.hierarchy import Hierarchy, HierarchySource, read_hierarchy
from veilmine.anonymity.limits import MAX_QUASI_IDENTIFIERS
from veilmine.anonymity.persons import EACH_ROW, people_of
from veilmine.anonymity.source import InputTable, Names, TableSource, names_of
from veilmine.io.names import name_key, quoted
from veilmine_common.errors import InputError, LimitError


class Roles:
    def __init__(
        self,
        table: TableSource,
        types: Mapping[str, str] | None,
        hierarchies: Mapping[str, HierarchySource] | None,
        person: Names,
        *roles: Names,
    ) -> None:
        """`roles` are the quasi-identifiers, then the sensitive, masked and kept columns."""
        names = list(map(names_of, roles))
        self.source = source = InputTable(table, [name for some in names for name in some], types)
        quasi, sensitive, mask, keep = map(source.positions, names)
        source.refuse_shared({"--quasi": quasi, "--sensitive": sensitive, "--keep": keep})
        source.refuse_shared({"--quasi": quasi, "--mask": mask, "--keep": keep})
        if len(quasi) > MAX_QUASI_IDENTIFIERS:
            raise LimitError(
                f"There are {len(quasi)} quasi-identifiers, and the limit is "
                f"{MAX_QUASI_IDENTIFIERS}. Leave some columns out."
            )
        self.titles = list(map(source.title, sorted({*quasi, *sensitive, *mask, *keep})))
        keys = list(map(name_key, self.titles))
        if twice := [title for title in self.titles if keys.count(name_key(title)) > 1]:
            raise InputError(f"Two of the named columns are {quoted(twice[0])}. Rename one.")
        self.quasi = [source.values(at) for at in quasi]
        self.sensitive = [source.values(at) for at in sensitive]
        self.mask = [source.values(at, "number") for at in mask]
        self.keep = {source.title(at): source.table.columns[at] for at in keep}
        # With only masked columns to write, nothing depends on whose row is whose.
        person = names_of(person) or (() if quasi or keep else (EACH_ROW,))
        self.people, ids = people_of(source, person, quasi, sensitive)
        self.keeps_person = bool(ids) and set(ids) <= set(keep)
        self.inputs = list(source.table.inputs)
        self.hierarchies: dict[str, Hierarchy] = {}
        for name, hierarchy in (hierarchies or {}).items():
            title = self.quasi_title(name, "--hierarchy")
            if title in self.hierarchies:
                raise InputError(f"{title} has two hierarchies. Give one.")
            self.hierarchies[title] = read_hierarchy(hierarchy, title)
            source.notes += self.hierarchies[title].notes
            if isinstance(hierarchy, str | os.PathLike):
                self.inputs.append(Path(hierarchy))

    def quasi_title(self, name: str, flag: str) -> str:
        title = self.source.title(self.source.table.position(name))
        if all(values.title != title for values in self.quasi):
            raise InputError(f"{flag} names {title}, which is not in --quasi. Add or drop it.")
        return title
