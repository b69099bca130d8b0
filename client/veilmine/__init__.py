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
    from veilmine.anonymity.anonymize import anonymize
    from veilmine.anonymity.check import check_anonymity
    from veilmine.anonymity.composition import CompositionRisk, composition_risk
    from veilmine.anonymity.guarantee import DLink
    from veilmine.anonymity.measures import Anonymity
    from veilmine.anonymity.release import TableRelease
    from veilmine.anonymity.source import TableFile
    from veilmine.api.conversations import (
        AnonymityTable,
        ConversationGraph,
        measure_anonymity,
        mine_conversations,
        read_graph,
    )
    from veilmine.conversations.logs.reader import ServiceLogs
    from veilmine.conversations.privacy_matching import (
        CompositionMatch,
        PrivacyMatch,
        match_composition,
        match_privacy,
    )
    from veilmine.conversations.privacy_model import PrivacyModel, read_privacy_model
    from veilmine.conversations.selection import Selection, select_service
    from veilmine.hiding.hide import compare_methods, hide
    from veilmine.hiding.secret import SensitiveItem, SensitiveItemset, SensitiveRule, read_secrets
    from veilmine.hiding.suggest import Suggestion, suggest
    from veilmine.hiding.summary import HidingReport
    from veilmine.mining.jobs import JobStatus, PendingJob, pending_job, pending_jobs, submit
    from veilmine.mining.run import mine
    from veilmine.protocol.audit import AuditReport, audit
    from veilmine.protocol.consent import allow_symbols
    from veilmine.protocol.embedded import EmbeddedProvider
    from veilmine.rules.filters import RuleFilter
    from veilmine.rules.findings import Finding
    from veilmine.rules.reading import read_itemsets, read_rules
    from veilmine.rules.recommending import Recommendation, recommend
    from veilmine.rules.result import BlindRound, MiningResult
    from veilmine.rules.rule import Itemset, Rule
    from veilmine.sales.baskets import Baskets
    from veilmine.sales.reader import SalesFile, read_baskets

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
    "HidingReport": "hiding.summary",
    "Itemset": "rules.rule",
    "JobStatus": "mining.jobs",
    "MiningResult": "rules.result",
    "PendingJob": "mining.jobs",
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
    "anonymize": "anonymity.anonymize",
    "audit": "protocol.audit",
    "check_anonymity": "anonymity.check",
    "compare_methods": "hiding.hide",
    "composition_risk": "anonymity.composition",
    "hide": "hiding.hide",
    "match_composition": "conversations.privacy_matching",
    "match_privacy": "conversations.privacy_matching",
    "measure_anonymity": "api.conversations",
    "mine": "mining.run",
    "mine_conversations": "api.conversations",
    "pending_job": "mining.jobs",
    "pending_jobs": "mining.jobs",
    "read_baskets": "sales.reader",
    "read_graph": "api.conversations",
    "read_itemsets": "rules.reading",
    "read_privacy_model": "conversations.privacy_model",
    "read_rules": "rules.reading",
    "read_secrets": "hiding.secret",
    "recommend": "rules.recommending",
    "select_service": "conversations.selection",
    "submit": "mining.jobs",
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
