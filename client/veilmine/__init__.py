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
    from veilmine.auditing.audit import AuditReport, audit
    from veilmine.detached.pending import JobStatus, PendingJob, pending_job, pending_jobs
    from veilmine.detached.submitting import submit
    from veilmine.hiding.hide import compare_methods, hide
    from veilmine.hiding.report import HidingReport
    from veilmine.hiding.secret import SensitiveItem, SensitiveItemset, SensitiveRule, read_secrets
    from veilmine.hiding.suggest import Suggestion, suggest
    from veilmine.mining import mine
    from veilmine.outsourcing.consent import allow_symbols
    from veilmine.outsourcing.embedded import EmbeddedProvider
    from veilmine.reading.baskets import Baskets
    from veilmine.reading.reader import SalesFile, read_baskets
    from veilmine.rules.filters import RuleFilter
    from veilmine.rules.findings import Finding
    from veilmine.rules.reader import read_itemsets, read_rules
    from veilmine.rules.recommending import Recommendation, recommend
    from veilmine.rules.result import BlindRound, MiningResult
    from veilmine.rules.rule import Itemset, Rule
    from veilmine.tables.anonymize import anonymize
    from veilmine.tables.check import check_anonymity
    from veilmine.tables.composition import CompositionRisk, composition_risk
    from veilmine.tables.guarantee import DLink
    from veilmine.tables.measures import Anonymity
    from veilmine.tables.release import TableRelease
    from veilmine.tables.source import TableFile

# Loaded on first use, so that `veilmine --help` imports no heavy library.
_MODULE_OF_NAME = {
    "Anonymity": "tables.measures",
    "AuditReport": "auditing.audit",
    "Baskets": "reading.baskets",
    "BlindRound": "rules.result",
    "CompositionRisk": "tables.composition",
    "DLink": "tables.guarantee",
    "EmbeddedProvider": "outsourcing.embedded",
    "Finding": "rules.findings",
    "HidingReport": "hiding.report",
    "Itemset": "rules.rule",
    "JobStatus": "detached.pending",
    "MiningResult": "rules.result",
    "PendingJob": "detached.pending",
    "Recommendation": "rules.recommending",
    "Rule": "rules.rule",
    "RuleFilter": "rules.filters",
    "SalesFile": "reading.reader",
    "SensitiveItem": "hiding.secret",
    "SensitiveItemset": "hiding.secret",
    "SensitiveRule": "hiding.secret",
    "Suggestion": "hiding.suggest",
    "TableFile": "tables.source",
    "TableRelease": "tables.release",
    "allow_symbols": "outsourcing.consent",
    "anonymize": "tables.anonymize",
    "audit": "auditing.audit",
    "check_anonymity": "tables.check",
    "compare_methods": "hiding.hide",
    "composition_risk": "tables.composition",
    "hide": "hiding.hide",
    "mine": "mining",
    "pending_job": "detached.pending",
    "pending_jobs": "detached.pending",
    "read_baskets": "reading.reader",
    "read_itemsets": "rules.reader",
    "read_rules": "rules.reader",
    "read_secrets": "hiding.secret",
    "recommend": "rules.recommending",
    "submit": "detached.submitting",
    "suggest": "hiding.suggest",
}

__all__ = [
    "AccessDeniedError",
    "Anonymity",
    "AnonymityError",
    "AuditReport",
    "Baskets",
    "BlindRound",
    "BusyError",
    "CompositionRisk",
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
    "ProtocolError",
    "Recommendation",
    "Rule",
    "RuleFilter",
    "SalesFile",
    "SensitiveItem",
    "SensitiveItemset",
    "SensitiveRule",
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
    "mine",
    "pending_job",
    "pending_jobs",
    "read_baskets",
    "read_itemsets",
    "read_rules",
    "read_secrets",
    "recommend",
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
