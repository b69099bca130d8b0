"""What rounds are computed on.

`symbols` mines in memory, on the engine that the task names: `native`, with its further algorithms
`apriori` and `fpgrowth`, or `mlxtend`. `blind_pool` and `blind_worker` multiply ciphertexts.
`spark/` does both on Spark.

To add an engine, write a module with a `find_itemsets` of the type `FindItemsets`, and name it in
the table below. It returns a prefix tree in the order that `veilmine_common.miners.tree` describes,
and the rules are derived from that in one way for all.
"""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from veilmine_common.errors import InputError
from veilmine_common.patterns import Task, Triples
from veilmine_common.progress import OnProgress

if TYPE_CHECKING:
    from veilmine_common.miners.database import Database

FindItemsets = Callable[["Database", Task, OnProgress], Triples]

# Imported on first use, as each brings heavy libraries.
_MODULES = {
    "native": "veilmine_provider.engines.native",
    "mlxtend": "veilmine_provider.engines.mlxtend",
}


def check_engine(name: str) -> None:
    """Refuse a name that no `symbols` engine has."""
    if name not in (*_MODULES, "spark"):
        raise InputError(f"This provider has no such engine. Use {', '.join(_MODULES)} or spark.")


def load_engine(name: str) -> FindItemsets:
    """Import an engine that mines in memory, and return its `find_itemsets`."""
    return cast(FindItemsets, importlib.import_module(_MODULES[name]).find_itemsets)
