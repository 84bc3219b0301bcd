"""Makes one task of a tool-using AI agent a transaction, which commits only if it satisfies a policy.

The adapters are in `tidegate.openai_agents`, `tidegate.langchain`, `tidegate.langgraph` and
`tidegate.pydantic_ai`.
"""

from ._decorator import tool as tool
from ._errors import Aborted as Aborted
from ._errors import CallFailed as CallFailed
from ._errors import CallRefused as CallRefused
from ._errors import EvidenceError as EvidenceError
from ._errors import Held as Held
from ._errors import PolicyError as PolicyError
from ._errors import Postponed as Postponed
from ._errors import Rejected as Rejected
from ._errors import Stopped as Stopped
from ._errors import TidegateError as TidegateError
from ._errors import TraceError as TraceError
from ._errors import Unavailable as Unavailable
from ._errors import Undelivered as Undelivered
from ._errors import Unfinished as Unfinished
from ._errors import UsageError as UsageError
from ._evidence import Evidence as Evidence
from ._policy import Policy as Policy
from ._runtime import Runtime as Runtime
from ._store import Store as Store
from ._tools import current_request as current_request
from ._transaction import Transaction as Transaction
from ._values import Action as Action
from ._values import Answer as Answer
from ._values import AuditCheck as AuditCheck
from ._values import AuditRecord as AuditRecord
from ._values import Commit as Commit
from ._values import FileChange as FileChange
from ._values import Labelled as Labelled
from ._values import Observation as Observation
from ._values import Recovered as Recovered
from ._values import Released as Released
from ._values import RemedyStep as RemedyStep
from ._values import Request as Request
from ._values import Review as Review
from ._values import Summary as Summary
from ._values import Unsent as Unsent
from ._values import Verdict as Verdict
from ._values import Violation as Violation
