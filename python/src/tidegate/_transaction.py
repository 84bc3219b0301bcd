"""`Transaction`: the `with` block around one task, and what its host can do in it."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Self

from ._errors import EvidenceError, Stopped, TidegateError, UsageError
from ._jobs import Job
from ._task import Arguments, Task, active
from ._tools import running_loop
from ._values import Answer, Commit, Observation


class Transaction:
    """A task. Leaving its block cleanly asks for a commit, and any exception aborts it.

    The end of the block raises `Stopped`, `Held`, `Aborted` or `Unfinished` unless all of it became real.
    The one exception is a run that a framework has paused for its own approval: the task then stays open,
    and the next block of its conversation goes on with it.

    Threads and tasks may share it. Their calls are judged in the order of arrival, and run side by side.
    """

    def __init__(self, task: Task) -> None:
        """Get one from `Runtime.transaction` or `Runtime.resume`."""
        self._task = task
        self._is_entered = False
        # Puts back the context variables that the block has set.
        self._context = contextlib.ExitStack()

    @property
    def id(self) -> str:
        """Names it in the store."""
        return self._task.native.id

    @property
    def committed(self) -> Commit:
        """What its commit did. Raises `UsageError` if it has not committed."""
        if self._task.commit is None:
            reason = ", since its run paused for an approval; resume that" if self._task.is_paused else ""
            raise UsageError(f"the transaction has not committed{reason}")
        return self._task.commit

    @property
    def observed(self) -> list[Observation]:
        """With `on_violation="observe"`, what the policy would have stopped so far."""
        return self._task.store.observed(self.id)

    def system(self, text: str) -> None:
        """Records the system prompt, which can vouch for destinations."""
        self._task.record("system", text)

    def user(self, text: str) -> None:
        """Records the user's own words, which can vouch. Never pass a model's or a tool's text here."""
        self._task.record("user", text)

    def relay(self, text: str) -> None:
        """Records text in the user's or the system's role that a model or a tool wrote.

        It vouches for nothing. As the first event of a conversation, it is untrusted.
        """
        self._task.record("relay", text)

    def reply(self, text: str) -> None:
        """Records what the agent says to the user. After the commit, show `committed.reply`."""
        self._task.record("reply", text)

    def correct(self, result: str) -> str:
        """A saved tool result as it now stands: "Accepted" gives way to what became of the call.

        Adapters do this themselves. A loop of your own passes each result of an earlier task through it.
        """
        return self._task.history.corrected(result)

    def grant(
        self,
        tools: str | Iterable[str],
        *,
        targets: str | Iterable[str] | None = None,
        destinations: str | Iterable[str] | None = None,
        until: datetime | None = None,
    ) -> None:
        """Gives leave to use tools or capabilities, perhaps only on targets and destinations, by pattern.

        Once a task has a grant, `std.core` stops each change and effect that none covers.
        """
        on, to = (None if given is None else _texts(given) for given in (targets, destinations))
        self._task.grant(_texts(tools), on, to, None if until is None else until.timestamp())

    def call(self, tool: str, arguments: Arguments) -> Answer:
        """Passes a call through the gate, to the runtime's tool of that name. Raises `Stopped`."""
        return self._task.call(tool, arguments)

    async def acall(self, tool: str, arguments: Arguments) -> Answer:
        """As `call`."""
        return await self._task.acall(tool, arguments)

    def turn(self, calls: Iterable[tuple[str, Arguments]]) -> list[Answer]:
        """Passes the calls of one model turn through the gate. They must pass in every order."""
        return self._task.turn(calls).run()

    async def aturn(self, calls: Iterable[tuple[str, Arguments]]) -> list[Answer]:
        """As `turn`."""
        return await self._task.turn(calls).arun()

    def resume(self) -> Commit:
        """After `Held` or `Unfinished`, asks again for a commit, with the tools that the task called."""
        return self._task.recommitting().run()

    async def aresume(self) -> Commit:
        """As `resume`."""
        return await self._task.recommitting().arun()

    def __enter__(self) -> Self:
        with self._beginning() as job:
            job.run()
        self._task.jobs.blocked_loop = running_loop()
        return self

    async def __aenter__(self) -> Self:
        with self._beginning() as job:
            await job.arun()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._ending(error) as job:
            job.run()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._ending(error) as job:
            await job.arun()

    @contextlib.contextmanager
    def _beginning(self) -> Iterator[Job[None]]:
        if self._is_entered:
            raise UsageError("a transaction is entered once; get another from `Runtime.transaction`")
        task, self._is_entered = self._task, True
        try:
            yield task.beginning(_take_paused(task))
        except BaseException:
            task.close()
            raise
        self._context.callback(active.set, active.get())
        active.set(task)
        # A graph needs no adapter to pause, since its nodes may call decorated tools.
        if "langgraph.callbacks" in sys.modules:
            from ._langchain import listening

            self._context.enter_context(listening(task))

    @contextlib.contextmanager
    def _ending(self, error: BaseException | None) -> Iterator[Job[None]]:
        task = self._task
        self._context.close()
        try:
            yield task.ending(error)
        except TidegateError as failure:
            # A framework may have wrapped our own error in one of its own.
            is_ours = isinstance(task.jobs.fault, Stopped | UsageError | EvidenceError)
            if error is None or (is_ours and isinstance(error, Exception) and failure is not error):
                if isinstance(error, Stopped):
                    # The same stop with its remedy, so it points at the same call.
                    raise failure.with_traceback(error.__traceback__) from None
                raise failure.with_traceback(None) from failure.__cause__ or error
            if failure is not error and failure is not task.jobs.fault:
                error.add_note(f"Tidegate: {failure}")
        except BaseException as interruption:
            interruption.add_note(f"Transaction {self.id} was ending; see `tidegate txn show`.")
            raise
        finally:
            if task.is_paused:
                _keep_paused(task)
            else:
                task.close()


def _texts(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


_lock = threading.Lock()
# The paused tasks, by their store's folder and their conversation, with when they expire.
_paused: dict[tuple[str, str | None], tuple[Task, float]] = {}


def _keep_paused(task: Task) -> None:
    """Keeps it for the next block of its conversation, and aborts any that has expired."""
    with _lock:
        now = time.monotonic()
        _paused[task.store._native.home, task.settings.conversation] = task, now + task.settings.lifetime
        for key in [key for key, (_, end) in _paused.items() if end <= now]:
            _paused.pop(key)[0].close()


def _take_paused(task: Task) -> Task | None:
    with _lock:
        return _paused.pop((task.store._native.home, task.settings.conversation), (None, 0))[0]
