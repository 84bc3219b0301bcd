"""The values that the runtime reports. Events are numbered from 1, as explanations number them."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Violation:
    """One failed invariant, with a counterexample. It holds no secret from the trace."""

    invariant: str
    severity: str
    """`abort`, `hold` or `warn`."""
    location: str
    """Where the invariant is written, as `file:line`."""
    events: tuple[int, ...]
    message: str
    advice: str


@dataclass(frozen=True, kw_only=True)
class RemedyStep:
    """One of the fewest changes after which a task commits."""

    action: str
    """`drop`, `withhold` or `approve`."""
    event: int
    tool: str | None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """An outcome and the violations behind it. It is true only if the outcome is `commit`."""

    outcome: str
    """`commit`, `hold` or `abort`."""
    violations: tuple[Violation, ...]
    """The most severe first."""
    remedy: tuple[RemedyStep, ...]
    explanation: str
    """For a person. `str()` gives it too."""
    for_agent: str
    """For the model. It quotes no untrusted text."""

    def __bool__(self) -> bool:
        return self.outcome == "commit"

    def __str__(self) -> str:
        return self.explanation


@dataclass(frozen=True, kw_only=True)
class Observation:
    """What the policy would have stopped or held, in a task that only observes."""

    event: int
    tool: str | None = None
    """None for what was found only at commit, and for a tool with no spec."""
    violations: tuple[Violation, ...]


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What became of a tool call."""

    status: str
    """`done`, `failed`, `held` or `refused`."""
    text: str
    """What to tell the model."""
    receipt: str | None = None
    """For a held call, what a later effect can cite in place of its id."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """The call that a tool is carrying out, exactly as it was judged."""

    tool: str
    arguments: dict[str, Any]
    idempotency_key: str | None
    """For an effect, the same at every attempt. Pass it on to the receiver."""
    files: dict[str, Path]
    """For each path that the arguments attach, a copy of what was judged. Send that."""


@dataclass(frozen=True, kw_only=True)
class Released:
    """An effect that was sent at commit."""

    event: int
    tool: str
    receipt: str
    result: str


@dataclass(frozen=True, kw_only=True)
class Unsent:
    """An effect that a commit did not send, or sent and undid."""

    event: int
    tool: str
    rejection: str | None
    """What its receiver said, if that rejected it. It is anyone's text."""


@dataclass(frozen=True, kw_only=True)
class Commit:
    """What a commit did."""

    verdict: Verdict
    """It may hold warnings. In a task that only observes, it need not have passed."""
    changed: tuple[Path, ...]
    """Relative to the workspace."""
    released: tuple[Released, ...]
    unsent: tuple[Unsent, ...]
    """The held effects that were denied, rejected or given up, and those that needed them."""
    dropped: tuple[int, ...]
    """The calls that a repair took out."""
    withheld: tuple[int, ...]
    """The replies that a repair took out. If there are any, show the user none of the task's replies."""
    reply: str | None = None
    """The last reply, with all but secret handles filled in.

    None if it was withheld, if it may speak of an unsent effect as done, or from `Store.commit`.
    """


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A transaction in brief."""

    id: str
    state: str
    workspace: Path
    conversation: str | None
    requester: str | None
    """The person for whom its agent works."""
    began: datetime
    expires: datetime
    remark: str | None
    """Why it was aborted, or what else a person should know."""
    awaiting: tuple[int, ...]
    """The actions that wait for approval."""
    doubtful: tuple[int, ...]
    """The effects that may or may not have happened."""


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """A path that a transaction changes."""

    path: Path
    change: str
    """`added`, `modified` or `deleted`."""


@dataclass(frozen=True, kw_only=True)
class Action:
    """An effect, or another event that waits or waited for approval."""

    event: int
    tool: str
    arguments: Any
    """As they would leave, hidden values included."""
    destinations: tuple[str, ...]
    release: str | None
    key: str | None
    """An effect's idempotency key."""
    delivery: str | None
    """`waiting`, `sending`, `sent`, `failed`, `rejected`, `doubtful` or `dropped`."""
    undoing: str | None
    """The same for its compensation, once that is wanted."""
    said: str | None
    """The receiver's last answer, or why there is none."""
    consent: str | None
    """`asked`, `approved`, `denied` or `used`."""
    held_by: tuple[str, ...]
    fate: str
    """What became of it, such as `awaiting`, `sent` or `denied`."""


@dataclass(frozen=True, kw_only=True)
class Review(Summary):
    """What a person needs to decide on a transaction. Its payloads may hold secrets."""

    outcome: str
    """What has come of it, such as `held`, `partial` or `nothing_sent`."""
    verdict: Verdict
    files: tuple[FileChange, ...]
    actions: tuple[Action, ...]
    repair: tuple[RemedyStep, ...]
    """What a repair would drop."""


@dataclass(frozen=True, kw_only=True)
class Recovered:
    """What recovery did with one transaction."""

    id: str
    was: str
    state: str
    obstacle: str | None
    doubtful: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """A file or a memory entry, with the labels that committed tasks have left on it."""

    file: Path | None = None
    memory: str | None = None
    """The entry's key."""
    labels: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class AuditRecord:
    """One decision or change of state. It holds no secret from the trace."""

    sequence: int
    transaction: str | None
    time: datetime
    action: str
    detail: Any
    hash: str


@dataclass(frozen=True, kw_only=True)
class AuditCheck:
    """What a check of the audit log found. It is true only if the log is sound."""

    records: int
    head: str | None
    """The last record's hash. Kept elsewhere, it proves later that nothing up to here has changed."""
    key: str
    """The public key that signs the log, in Base64."""
    faults: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.faults
