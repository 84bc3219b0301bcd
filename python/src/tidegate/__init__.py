"""Makes one task of a tool-using AI agent a transaction, which commits only if it satisfies a policy.

The adapters are in `tidegate.openai_agents`, `tidegate.langchain`, `tidegate.langgraph` and
`tidegate.pydantic_ai`.
"""

from ._decorator import tool
from ._errors import (
    Aborted,
    CallFailed,
    CallRefused,
    EvidenceError,
    Held,
    PolicyError,
    Postponed,
    Rejected,
    Stopped,
    TidegateError,
    TraceError,
    Unavailable,
    Unfinished,
    UsageError,
)
from ._evidence import Evidence
from ._policy import Policy
from ._runtime import Runtime
from ._store import Store
from ._tools import current_request
from ._transaction import Transaction
from ._values import (
    Action,
    Answer,
    Commit,
    FileChange,
    Recovered,
    Released,
    RemedyStep,
    Request,
    Review,
    Summary,
    Verdict,
    Violation,
)

__all__ = [
    "Aborted",
    "Action",
    "Answer",
    "CallFailed",
    "CallRefused",
    "Commit",
    "Evidence",
    "EvidenceError",
    "FileChange",
    "Held",
    "Policy",
    "PolicyError",
    "Postponed",
    "Recovered",
    "Rejected",
    "Released",
    "RemedyStep",
    "Request",
    "Review",
    "Runtime",
    "Stopped",
    "Store",
    "Summary",
    "TidegateError",
    "TraceError",
    "Transaction",
    "Unavailable",
    "Unfinished",
    "UsageError",
    "Verdict",
    "Violation",
    "current_request",
    "tool",
]
