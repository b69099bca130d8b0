"""Mine a shop's baskets through a provider, then hide the sensitive rules before sharing.

>>> import veilmine
>>> result = veilmine.mine([["tea", "milk"], ["tea", "milk"], ["milk"]], min_count=2)
>>> [str(rule) for rule in result.rules]
['tea => milk', 'milk => tea']
"""

import importlib
from typing import TYPE_CHECKING

from veilmine_common.errors import (
    AccessDeniedError,
    AnonymityError,
    BusyError,
    ExchangeError,
    HidingError,
    InputError,
    LimitError,
    NoSuchJobError,
    ProtocolError,
    TamperingError,
    UnreachableError,
    UntrustedProviderError,
    VeilmineError,
    VerificationError,
)
from veilmine_common.progress import Stage

if TYPE_CHECKING:
    from veilmine.api.anonymity import anonymize
    from veilmine.api.anonymity import check_anonymity
    from veilmine.anonymity.composition import CompositionRisk
    from veilmine.anonymity.composition import composition_risk
    from veilmine.anonymity.guarantee import DLink
    from veilmine.anonymity.measures import Anonymity
    from veilmine.anonymity.release import TableRelease
    from veilmine.anonymity.source import TableFile
    from veilmine.api.conversations import measure_anonymity
    from veilmine.api.conversations import AnonymityTable
    from veilmine.api.conversations import ConversationGraph
    from veilmine.api.conversations import read_graph
    from veilmine.conversations.logs.reader import ServiceLogs
    from veilmine.api.conversations import mine_conversations
    from veilmine.conversations.privacy_matching import CompositionMatch
    from veilmine.conversations.privacy_matching import PrivacyMatch
    from veilmine.conversations.privacy_matching import match_composition
    from veilmine.conversations.privacy_matching import match_privacy
    from veilmine.conversations.privacy_model import PrivacyModel
    from veilmine.conversations.privacy_model import read_privacy_model
    from veilmine.conversations.selection import Selection
    from veilmine.conversations.selection import select_service
    from veilmine.api.hiding import compare_methods
    from veilmine.api.hiding import hide
    from veilmine.hiding.secret import SensitiveItem
    from veilmine.hiding.secret import SensitiveItemset
    from veilmine.hiding.secret import SensitiveRule
    from veilmine.hiding.secret import read_secrets
    from veilmine.hiding.suggest import Suggestion
    from veilmine.hiding.suggest import suggest
    from veilmine.api.hiding import HidingReport
    from veilmine.mining.jobs import JobStatus
    from veilmine.api.mining import PendingJob
    from veilmine.api.mining import pending_job
    from veilmine.api.mining import pending_jobs
    from veilmine.api.mining import submit
    from veilmine.api.mining import mine
    from veilmine.protocol.audit import AuditReport
    from veilmine.protocol.audit import audit
    from veilmine.protocol.consent import allow_symbols
    from veilmine.protocol.embedded import EmbeddedProvider
    from veilmine.rules.filters import RuleFilter
    from veilmine.rules.findings import Finding
    from veilmine.rules.reading import read_itemsets
    from veilmine.rules.reading import read_rules
    from veilmine.rules.recommending import Recommendation
    from veilmine.rules.recommending import recommend
    from veilmine.rules.result import BlindRound
    from veilmine.api.mining import MiningResult
    from veilmine.rules.rule import Itemset
    from veilmine.rules.rule import Rule
    from veilmine.sales.baskets import Baskets
    from veilmine.sales.reader import SalesFile
    from veilmine.sales.reader import read_baskets

# Loaded on first use, so that `veilmine --help` imports no heavy library.
_MODULE_OF_NAME = {
    "Anonymity": "anonymity.measures",
    "AnonymityTable": "api.conversations",
    "AuditReport": "protocol.audit",
    "Baskets": "sales.baskets",
    "BlindRound": "rules.result",
    "CompositionMatch": "conversations.privacy_matching",
    "CompositionRisk": "anonymity.composition",
    "ConversationGraph": "api.conversations",
    "DLink": "anonymity.guarantee",
    "EmbeddedProvider": "protocol.embedded",
    "Finding": "rules.findings",
    "HidingReport": "api.hiding",
    "Itemset": "rules.rule",
    "JobStatus": "mining.jobs",
    "MiningResult": "api.mining",
    "PendingJob": "api.mining",
    "PrivacyMatch": "conversations.privacy_matching",
    "PrivacyModel": "conversations.privacy_model",
    "Recommendation": "rules.recommending",
    "Rule": "rules.rule",
    "RuleFilter": "rules.filters",
    "SalesFile": "sales.reader",
    "Selection": "conversations.selection",
    "SensitiveItem": "hiding.secret",
    "SensitiveItemset": "hiding.secret",
    "SensitiveRule": "hiding.secret",
    "ServiceLogs": "conversations.logs.reader",
    "Suggestion": "hiding.suggest",
    "TableFile": "anonymity.source",
    "TableRelease": "anonymity.release",
    "allow_symbols": "protocol.consent",
    "anonymize": "api.anonymity",
    "audit": "protocol.audit",
    "check_anonymity": "api.anonymity",
    "compare_methods": "api.hiding",
    "composition_risk": "anonymity.composition",
    "hide": "api.hiding",
    "match_composition": "conversations.privacy_matching",
    "match_privacy": "conversations.privacy_matching",
    "measure_anonymity": "api.conversations",
    "mine": "api.mining",
    "mine_conversations": "api.conversations",
    "pending_job": "api.mining",
    "pending_jobs": "api.mining",
    "read_baskets": "sales.reader",
    "read_graph": "api.conversations",
    "read_itemsets": "rules.reading",
    "read_privacy_model": "conversations.privacy_model",
    "read_rules": "rules.reading",
    "read_secrets": "hiding.secret",
    "recommend": "rules.recommending",
    "select_service": "conversations.selection",
    "submit": "api.mining",
    "suggest": "hiding.suggest",
}

__all__ = [
    "AccessDeniedError",
    "Anonymity",
    "AnonymityError",
    "AnonymityTable",
    "AuditReport",
    "Baskets",
    "BlindRound",
    "BusyError",
    "CompositionMatch",
    "CompositionRisk",
    "ConversationGraph",
    "DLink",
    "EmbeddedProvider",
    "ExchangeError",
    "Finding",
    "HidingError",
    "HidingReport",
    "InputError",
    "Itemset",
    "JobStatus",
    "LimitError",
    "MiningResult",
    "NoSuchJobError",
    "PendingJob",
    "PrivacyMatch",
    "PrivacyModel",
    "ProtocolError",
    "Recommendation",
    "Rule",
    "RuleFilter",
    "SalesFile",
    "Selection",
    "SensitiveItem",
    "SensitiveItemset",
    "SensitiveRule",
    "ServiceLogs",
    "Stage",
    "Suggestion",
    "TableFile",
    "TableRelease",
    "TamperingError",
    "UnreachableError",
    "UntrustedProviderError",
    "VeilmineError",
    "VerificationError",
    "allow_symbols",
    "anonymize",
    "audit",
    "check_anonymity",
    "compare_methods",
    "composition_risk",
    "hide",
    "match_composition",
    "match_privacy",
    "measure_anonymity",
    "mine",
    "mine_conversations",
    "pending_job",
    "pending_jobs",
    "read_baskets",
    "read_graph",
    "read_itemsets",
    "read_privacy_model",
    "read_rules",
    "read_secrets",
    "recommend",
    "select_service",
    "submit",
    "suggest",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF_NAME:
            raise AttributeError(f"module 'veilmine' has no attribute {name!r}")
        return getattr(importlib.import_module(f"veilmine.{_MODULE_OF_NAME[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
