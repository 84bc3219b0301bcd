"""The journal of transactions, as a person or a supervising program sees it."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from os import PathLike
from typing import Literal, TypeVar

from . import _native
from ._errors import Held, Stopped, Undelivered
from ._jobs import Job, JobQueue
from ._json import loads, parse, whole
from ._signature import Tools, listed
from ._tools import Toolbox
from ._values import (
    AuditCheck,
    AuditRecord,
    Commit,
    Labelled,
    Observation,
    Recovered,
    Review,
    Summary,
    Verdict,
)

T = TypeVar("T")


class Store:
    """Where transactions are inspected, approved and recovered. The start of an id will do for the id.

    Each is settled by the policy that it began with. Where `tools` is asked for, give the functions that
    carry out effects. An effect that has neither a function nor `http` in its spec goes on waiting.
    """

    def __init__(
        self,
        home: str | PathLike[str] | None = None,
        *,
        attempts: int = 5,
        first_wait: timedelta = timedelta(seconds=0.5),
    ) -> None:
        """Opens the store in `home`, by default the one that the `tidegate` command uses.

        An effect is tried up to `attempts` times in a row, with waits that double.
        """
        self._native = _native.Store(home, attempts, first_wait.total_seconds())

    def transactions(self) -> list[Summary]:
        """Every transaction that has not been pruned, oldest first."""
        return parse(list[Summary], self._native.transactions())

    def waiting(self) -> list[Summary]:
        """The transactions that are held, or have a call to approve or a doubtful effect, oldest first."""
        return [own for own in self.transactions() if own.state == "held" or own.awaiting or own.doubtful]

    def review(self, id: str) -> Review:
        """What the transaction would do, or did."""
        return parse(Review, self._native.review(id))

    def observed(self, id: str) -> list[Observation]:
        """What the policy would have stopped in a transaction with `on_violation="observe"`."""
        return parse(list[Observation], self._native.observed(id))

    def diff(self, id: str) -> str:
        """The changes to files of a transaction that is held, as a unified diff."""
        return self._native.diff(id)

    def trace(self, id: str) -> bytes:
        """Its trace, in the native format. It may hold secrets."""
        return self._native.trace(id).encode()

    def approve(self, id: str, event: int, *, person: str, lifetime: timedelta = timedelta(hours=1)) -> None:
        """Approves one action, exactly as it is, for one use. The transaction then takes a commit."""
        self._native.approve(id, event, person, lifetime.total_seconds())

    def deny(self, id: str, event: int, *, person: str) -> None:
        """Drops one held effect, and those that need it. The rest is judged at commit."""
        self._native.deny(id, event, person)

    def resolve(
        self, id: str, event: int, finding: Literal["sent", "retry", "drop"], *, person: str, answer: str = ""
    ) -> None:
        """Records what was found out about a doubtful or failed effect. A commit or recovery then goes on.

        With `sent`, give the receiver's `answer` if another effect needs the id in it.
        """
        self._native.resolve(id, event, finding, answer, person)

    def commit(self, id: str, tools: Tools = (), *, repair_by: str | None = None) -> Commit:
        """Validates a held transaction again, or goes on with one that has passed. Nothing is sent twice.

        With `repair_by`, first drops what `Review.repair` lists, on that person's word. Raises as the end of
        a transaction does.
        """
        return self._committing(id, repair_by, tools).run()

    async def acommit(self, id: str, tools: Tools = (), *, repair_by: str | None = None) -> Commit:
        """As `commit`."""
        return await self._committing(id, repair_by, tools).arun()

    def abort(self, id: str, tools: Tools = (), *, reason: str) -> None:
        """Aborts a transaction, and undoes what can be undone. `reason` goes into the audit log."""
        self._aborting(id, reason, tools).run()

    async def aabort(self, id: str, tools: Tools = (), *, reason: str) -> None:
        """As `abort`."""
        await self._aborting(id, reason, tools).arun()

    def recover(self, tools: Tools = ()) -> list[Recovered]:
        """Takes every transaction that no process is at work on as far as it can go."""
        return self._recovering(tools).run()

    async def arecover(self, tools: Tools = ()) -> list[Recovered]:
        """As `recover`."""
        return await self._recovering(tools).arun()

    def end_conversation(self, name: str) -> None:
        """The next transaction under this name starts afresh, so the model must too."""
        self._native.end_conversation(name)

    def labels(self) -> list[Labelled]:
        """The files and memory entries that pass labels on to later tasks."""
        found = loads(self._native.labels())
        return parse(list[Labelled], [{**place, "labels": labels} for place, labels in found])

    def clear_labels(self, places: Iterable[Labelled], *, person: str) -> None:
        """Takes all stored labels off these, from `labels`. Those that the policy gives by rule stay."""
        places = list(places)
        files = [str(own.file) for own in places if own.file is not None]
        self._native.clear_labels(files, [own.memory for own in places if own.memory is not None], person)

    def audit(self, id: str | None = None) -> list[AuditRecord]:
        """The audit log of one transaction, or of all, oldest first."""
        return parse(list[AuditRecord], self._native.audit(id))

    def verify_audit(self, head: str | None = None) -> AuditCheck:
        """Looks for records that were edited, removed or moved. The log must still hold an earlier `head`."""
        return parse(AuditCheck, self._native.verify_audit(head))

    def _committing(self, id: str, repair_by: str | None, tools: Tools) -> Job[Commit]:
        return settling(
            lambda job: delivered(id, settled(id, self._native.commit(id, repair_by, job))),
            Toolbox(listed(tools)),
        )

    def _aborting(self, id: str, reason: str, tools: Tools) -> Job[None]:
        return settling(lambda job: self._native.abort(id, whole(reason), job), Toolbox(listed(tools)))

    def _recovering(self, tools: Tools) -> Job[list[Recovered]]:
        return settling(lambda job: parse(list[Recovered], self._native.recover(job)), Toolbox(listed(tools)))


def settling(work: Callable[[Job[T]], T], toolbox: Toolbox) -> Job[T]:
    return Job(work, toolbox, JobQueue(), settles=True)


def settled(id: str, text: str) -> Commit:
    ((ending, detail),) = loads(text).items()
    if ending == "committed":
        return parse(Commit, detail)
    raise (Held if ending == "held" else Stopped)(id, parse(Verdict, detail))


def delivered(id: str, commit: Commit) -> Commit:
    if any(own.rejection is not None for own in commit.unsent):
        raise Undelivered(id, commit)
    return commit
