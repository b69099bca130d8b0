"""A request to anonymise or measure a table, and the columns that it names, each in its role."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from veilmine.anonymity.guarantee import Amount, Guarantee, GuaranteeOptions, amount, whole
from veilmine.anonymity.hierarchy import Hierarchy, HierarchySource, read_hierarchy
from veilmine.anonymity.limits import MAX_CLUSTERS, MAX_NOISE, MAX_QUASI_IDENTIFIERS
from veilmine.anonymity.persons import EACH_ROW, people_of
from veilmine.anonymity.source import InputTable, TableSource, names_of, with_encoding
from veilmine.io.names import Names, name_key, quoted
from veilmine.parameters import parameters
from veilmine_common.errors import InputError, LimitError

FORMS = ("generalized", "bucketized", "sliced")
DEFAULT_K = 10
DEFAULT_MAX_SUPPRESSED = 0.05
DEFAULT_CLUSTERS = 3


class CheckAnonymityOptions(GuaranteeOptions, total=False):
    """The keywords of `check_anonymity`."""

    quasi: Names
    sensitive: Names
    person: Names
    types: Mapping[str, str] | None
    encoding: str | None


class AnonymizeOptions(CheckAnonymityOptions, total=False):
    """The keywords of `anonymize`."""

    keep: Names
    hierarchies: Mapping[str, HierarchySource] | None
    max_suppressed: Amount
    form: str
    slices: Sequence[Names]
    mask: Names
    noise: Amount | None
    clusters: int | None


@dataclass(frozen=True, eq=False)
class AnonymityRequest:
    """What the caller asks of a table, checked as far as it can be before the table is read."""

    table: TableSource
    quasi: tuple[str, ...]
    sensitive: tuple[str, ...]
    person: tuple[str, ...]
    types: Mapping[str, str] | None
    hierarchies: Mapping[str, HierarchySource] | None = None
    guarantee: Guarantee = field(default_factory=Guarantee)
    # The rest matters only to a release.
    keep: tuple[str, ...] = ()
    max_suppressed: float = DEFAULT_MAX_SUPPRESSED
    form: str = "generalized"
    slices: tuple[tuple[str, ...], ...] = ()
    mask: tuple[str, ...] = ()
    # None fits the noise to each column.
    noise: float | None = None
    clusters: int = DEFAULT_CLUSTERS

    @classmethod
    def for_check(cls, table: TableSource, options: CheckAnonymityOptions) -> Self:
        """A check demands only the levels that are given."""
        request = cls._of_columns(table, options)
        return replace(request, guarantee=Guarantee.parse(options, bool(request.sensitive)))

    @classmethod
    def for_release(cls, table: TableSource, options: AnonymizeOptions) -> Self:
        """A release gets the default k, and without l and t the default protection."""
        request = cls._of_columns(table, options)
        mask, form = names_of(options.get("mask", ())), options.get("form", cls.form)
        only_masks = mask and not request.sensitive and options.get("k") is None
        if not request.quasi and not (only_masks and form == "generalized"):
            raise InputError(
                "Name the columns that could identify a person, as in `quasi='age,zip'`."
            )
        guarantee = Guarantee.parse(options, bool(request.sensitive), DEFAULT_K)
        if request.sensitive and options.get("l") is None and options.get("t") is None:
            guarantee = replace(guarantee, l=2, limits_shares=True)
        slices = options.get("slices") or ()
        share = options.get("max_suppressed", DEFAULT_MAX_SUPPRESSED)
        noise, clusters = options.get("noise"), options.get("clusters")
        if not mask and (noise, clusters) != (None, None):
            raise InputError("`noise=` and `clusters=` belong to masking. Add `mask='COLUMN'`.")
        if clusters is None:
            clusters = DEFAULT_CLUSTERS
        request = replace(
            request,
            hierarchies=options.get("hierarchies"),
            guarantee=guarantee,
            keep=names_of(options.get("keep", ())),
            max_suppressed=amount(share, "max_suppressed", 0, 1),
            form=form,
            slices=tuple(map(names_of, [slices] if isinstance(slices, str) else slices)),
            mask=mask,
            noise=None if noise is None else amount(noise, "noise", 0, MAX_NOISE),
            clusters=whole(clusters, "clusters", MAX_CLUSTERS),
        )
        request._check_form()
        return request

    @classmethod
    def _of_columns(cls, table: TableSource, options: CheckAnonymityOptions) -> Self:
        return cls(
            with_encoding(table, options.get("encoding")),
            names_of(options.get("quasi", ())),
            names_of(options.get("sensitive", ())),
            names_of(options.get("person", ())),
            options.get("types"),
        )

    def _check_form(self) -> None:
        if self.form not in FORMS:
            raise InputError(f"`form=` must be one of: {', '.join(FORMS)}.")
        if self.slices and self.form != "sliced":
            raise InputError("`slices=` belongs to slicing. Add `form='sliced'`.")
        is_one_group = self.form == "bucketized" or (self.form == "sliced" and len(self.quasi) == 1)
        if is_one_group and not self.sensitive:
            raise InputError(
                f"{parameters(form=self.form)} would hide nothing here. "
                "Name a column with `sensitive=`."
            )


class Roles:
    """A request's table as it was read: the columns in each role, and each row's person."""

    def __init__(self, request: AnonymityRequest) -> None:
        names = request.quasi, request.sensitive, request.mask, request.keep
        expected = [name for some in names for name in some]
        self.source = source = InputTable(request.table, expected, request.types)
        quasi, sensitive, mask, keep = map(source.positions, names)
        # A column may be both sensitive and masked.
        source.refuse_shared(quasi=quasi, sensitive=sensitive, keep=keep)
        source.refuse_shared(quasi=quasi, mask=mask, keep=keep)
        if len(quasi) > MAX_QUASI_IDENTIFIERS:
            raise LimitError(
                f"There are {len(quasi)} quasi-identifiers, and the limit is "
                f"{MAX_QUASI_IDENTIFIERS}. Leave some columns out."
            )
        # The columns that are released, in the table's order.
        self.titles = list(map(source.title, sorted({*quasi, *sensitive, *mask, *keep})))
        keys = list(map(name_key, self.titles))
        if twice := [title for title in self.titles if keys.count(name_key(title)) > 1]:
            raise InputError(f"Two of the named columns are {quoted(twice[0])}. Rename one.")
        self.quasi = [source.values(at) for at in quasi]
        self.sensitive = [source.values(at) for at in sensitive]
        self.mask = [source.values(at, "number") for at in mask]
        self.keep = {source.title(at): source.table.columns[at] for at in keep}

        # With only masked columns to write, nothing depends on whose row is whose.
        person = request.person or (() if quasi or keep else (EACH_ROW,))
        self.people, ids = people_of(source, person, quasi, sensitive)
        self.keeps_person = bool(ids) and set(ids) <= set(keep)

        # The files that no output may overwrite.
        self.inputs = list(source.table.inputs)
        self.hierarchies: dict[str, Hierarchy] = {}
        for name, hierarchy in (request.hierarchies or {}).items():
            title = self.quasi_title(name, "hierarchies")
            if title in self.hierarchies:
                raise InputError(f"{title} has two hierarchies. Give one.")
            self.hierarchies[title] = read_hierarchy(hierarchy, title)
            source.notes += self.hierarchies[title].notes
            if isinstance(hierarchy, str | os.PathLike):
                self.inputs.append(Path(hierarchy))

    def quasi_title(self, name: str, parameter: str) -> str:
        """The title of a column that `parameter` names, which must be a quasi-identifier."""
        title = self.source.title(self.source.table.position(name))
        if all(values.title != title for values in self.quasi):
            raise InputError(
                f"`{parameter}=` names {title}, which is not in `quasi=`. Add or drop it."
            )
        return title
