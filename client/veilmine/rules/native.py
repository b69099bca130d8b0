"""Mining rules in this process, for the commands that need no provider."""

from veilmine.rules.ordering import lengths_of, order_itemsets, order_rules
from veilmine.rules.tables import RuleTable
from veilmine.sales.baskets import Baskets
from veilmine_common.miners.database import Database
from veilmine_common.miners.kernel import announcing_compilation
from veilmine_common.miners.native import find_itemsets
from veilmine_common.miners.rules import derive_rules
from veilmine_common.patterns import Task
from veilmine_common.progress import OnProgress


def mine_here(baskets: Baskets, task: Task, on_progress: OnProgress) -> RuleTable:
    """The rules that `mine` finds for this task, in the same order."""
    with announcing_compilation(on_progress):
        database = Database.of_baskets(baskets.contents, len(baskets.items), task.min_count)
        tree = find_itemsets(database, task, on_progress)
        parts = derive_rules(tree, task.min_confidence, on_progress)
    itemsets, position_of_row = order_itemsets(
        tree, lengths_of(tree), database.labels, baskets.items
    )
    return order_rules(itemsets, position_of_row[parts], len(baskets))
