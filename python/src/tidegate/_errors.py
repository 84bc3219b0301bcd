"""The exceptions. The extension raises some of them by name."""

from ._values import Commit, Verdict


class TidegateError(Exception):
    """The base of all that Tidegate raises."""


class PolicyError(TidegateError):
    """The policy has mistakes. The message shows each in its source."""


class TraceError(TidegateError):
    """A trace cannot be read or judged."""


class EvidenceError(TidegateError):
    """The embedding model or the `rerun` callback failed. A task that meets this never commits."""


class UsageError(TidegateError):
    """What was asked makes no sense as things stand, or cannot be gated."""


class Aborted(TidegateError):
    """The workspace is as it was, and no effect that was held stands."""


class _Judged(TidegateError):
    def __init__(self, transaction: str, verdict: Verdict) -> None:
        super().__init__(transaction, verdict)
        self.transaction = transaction
        self.verdict = verdict

    def __str__(self) -> str:
        return str(self.verdict)


class Stopped(_Judged, Aborted):
    """The policy stopped the task. `verdict` explains why, and `transaction` is its id."""


class Held(_Judged):
    """The task waits, staged, for a person. `verdict` explains why, and `transaction` is its id."""

    def __str__(self) -> str:
        look = f"tidegate txn show {self.transaction[:8]}"
        return f"{self.verdict}\n\nThe task waits for a person. Look with `{look}`."


class Unfinished(TidegateError):
    """The transaction is part of the way to its end, and some of it may be real. Recovery goes on with it."""


class Postponed(Unfinished):
    """Nothing is real yet, and the task stays staged. Resume it once what the message names is put right."""


class Undelivered(Unfinished):
    """A receiver rejected an effect. The task has committed without that and what needed it, and is over.

    `commit` says what was sent and what was not, and `transaction` is its id.
    """

    def __init__(self, transaction: str, commit: Commit) -> None:
        super().__init__(transaction, commit)
        self.transaction = transaction
        self.commit = commit

    def __str__(self) -> str:
        calls = (
            f"#{own.event} {own.tool}" + ("" if own.rejection is None else f" (rejected: {own.rejection!r})")
            for own in self.commit.unsent
        )
        return f"transaction {self.transaction[:8]} has committed without {', '.join(calls)}"


class CallFailed(TidegateError):
    """A decorated tool failed. The message is safe to give the model, and the task can go on."""


class CallRefused(CallFailed):
    """A decorated tool was not run. The message is safe to give the model, and the task can go on."""


class Rejected(Exception):
    """Raise this in a tool to say that the effect did not happen, and trying again will not help."""


class Unavailable(Exception):
    """Raise this in a tool to say that the effect did not happen, and may if it is tried again."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        """`retry_after` is the seconds for which the receiver asked to be left alone."""
        super().__init__(reason)
        self.retry_after = retry_after


# So that a traceback names each as it is imported.
for _kind in list(globals().values()):
    if isinstance(_kind, type) and issubclass(_kind, Exception):
        _kind.__module__ = "tidegate"
