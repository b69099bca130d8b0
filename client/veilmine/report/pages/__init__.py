"""One module for each page. It turns a result into the values, tables and charts of the template
that has its name in templates/pages/, in a function that it registers with `page_of`.
"""

import functools
import importlib
import pkgutil

from veilmine.report.page import Page
from veilmine_common.errors import InputError


@functools.singledispatch
def page_of(result: object) -> Page:
    """The page on a result, by its type. Only the pages that have been imported are known."""
    raise InputError(f"There is no page for a result of the type {type(result).__name__}.")


def import_all() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
