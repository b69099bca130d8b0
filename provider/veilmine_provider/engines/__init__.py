"""Engines find the frequent itemsets; rules are derived from those in one way for all.

An engine is a module with a `find_itemsets` function of the type `Engine`. It returns a prefix
tree in the order that `veilmine_common.miners.tree` describes.
"""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from veilmine_common.errors import InputError
from veilmine_common.patterns import Table, Task
from veilmine_common.progress import OnProgress

if TYPE_CHECKING:
    from veilmine_common.miners.database import Database

Engine = Callable[["Database", Task, OnProgress], Table]

# Imported on first use, as each brings heavy libraries.
_MODULES = {
    "native": "veilmine_common.miners.native",
    "mlxtend": "veilmine_provider.engines.mlxtend",
}


def check_engine(name: str) -> None:
    if name not in (*_MODULES, "spark"):
        raise InputError(f"This provider has no such engine. Use {', '.join(_MODULES)} or spark.")


def load_engine(name: str) -> Engine:
    return cast(Engine, importlib.import_module(_MODULES[name]).find_itemsets)
