"""Runs the steps of one transaction in order, on a thread of its own.

A caller, whether a thread or a task, queues a job and waits for it. When the job needs a tool run, the
request goes back to that caller. So no lock is shared between threads and event loops, a tool runs where
its caller does, and a wait can always be interrupted.
"""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from . import _json
from ._errors import TidegateError, UsageError
from ._pool import making_room
from ._tools import Attempt, Runner, Toolbox, running, running_loop
from ._values import Request, parse

T = TypeVar("T")

_NOT_TRIED = Attempt("unavailable", "its caller was interrupted before it began")
_CUT_SHORT = Attempt("doubtful", "it was interrupted")


@dataclass
class _Errand:
    runner: Runner
    request: Request
    outcome: "queue.SimpleQueue[Attempt]" = field(default_factory=queue.SimpleQueue)
    has_begun: bool = False


class Job(Generic[T]):
    """A step. Once it is abandoned, it does not begin, and sends nothing more."""

    def __init__(self, step: Callable[[], T], *, settles: bool = False) -> None:
        """If it `settles` a transaction, a caller that is interrupted still waits for the journal to say so.

        A second interruption ends that wait.
        """
        self._step = step
        self.settles = settles
        self.is_over = False
        self._lock = threading.Lock()
        self._result: Callable[[], T] | None = None
        self.has_begun = False
        self.is_abandoned = False
        self.errand: _Errand | None = None
        self.loop: asyncio.AbstractEventLoop | None = None
        # Tells the caller of an errand, or with None of the end.
        self.tell: Callable[[_Errand | None], object] | None = None

    def perform(self) -> None:
        with self._lock:
            self.has_begun = not self.is_abandoned
        try:
            if self.has_begun:
                value = self._step()
                self._result = lambda: value
        except BaseException as error:
            failure = as_error(error)

            def fail() -> T:
                raise failure

            self._result = fail

    def result(self) -> T:
        if self._result is None:
            raise UsageError("the transaction ended before this call was made")
        return self._result()

    def send(self, errand: _Errand) -> Attempt:
        with self._lock:
            if self.is_abandoned or self.tell is None:
                return _NOT_TRIED
            self.errand = errand
        self.tell(errand)
        return errand.outcome.get()

    def begins(self, errand: _Errand) -> bool:
        with self._lock:
            errand.has_begun = not self.is_abandoned
        return errand.has_begun

    def ends(self, errand: _Errand, outcome: Attempt) -> None:
        with self._lock:
            self.errand = None
            errand.outcome.put(outcome)

    def abandon(self) -> None:
        with self._lock:
            self.is_abandoned = True
            if self.errand is not None:
                self.errand.outcome.put(_CUT_SHORT if self.errand.has_begun else _NOT_TRIED)


def as_error(error: BaseException) -> Exception:
    """A Rust panic is no `Exception`, and so would pass by the host's handlers."""
    if isinstance(error, Exception):
        return error
    failure = TidegateError(f"Tidegate met an internal error: {error}")
    failure.__cause__ = error
    return failure


class Worker:
    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self._lock = threading.Lock()
        self._queue: queue.SimpleQueue[Job[Any] | None] = queue.SimpleQueue()
        self._unfinished: set[Job[Any]] = set()
        self._job: Job[Any] = Job(lambda: None)
        self._is_closed = False
        # A daemon, so that it cannot keep the process alive. Recovery picks up what it leaves.
        threading.Thread(target=self._work, name="tidegate", daemon=True).start()

    def post(self, job: Job[T]) -> None:
        """Queues a job, and does not wait for it."""
        if (inside := running.get()) is not None and inside[0] is self.toolbox:
            raise UsageError(
                f"{inside[1].tool} used the transaction that is running it. A tool cannot call gated tools: "
                "have it call their plain functions, and say in its own spec what they do"
            )
        with self._lock:
            if self._is_closed:
                raise UsageError("the transaction has ended")
            self._unfinished.add(job)
            self._queue.put(job)

    def run(self, job: Job[T]) -> T:
        if (loop := running_loop()) is not None and any(other.loop is loop for other in self._pending()):
            raise UsageError(
                "this would block the event loop that another call of the transaction is using. "
                "Use the async form, or make the call from a thread"
            )
        inbox: queue.SimpleQueue[_Errand | None] = queue.SimpleQueue()
        job.tell = inbox.put
        try:
            self.post(job)
            with making_room({other.loop for other in self._pending()}):
                while (errand := inbox.get()) is not None:
                    if job.begins(errand):
                        job.ends(errand, errand.runner.run(self.toolbox, errand.request))
        except BaseException:
            job.abandon()
            while job.settles and job.has_begun and not job.is_over:
                inbox.get()
            raise
        return job.result()

    async def arun(self, job: Job[T]) -> T:
        loop = job.loop = asyncio.get_running_loop()
        inbox: asyncio.Queue[_Errand | None] = asyncio.Queue()

        def tell(errand: _Errand | None) -> None:
            try:
                loop.call_soon_threadsafe(inbox.put_nowait, errand)
            except RuntimeError:  # The loop is closed.
                job.abandon()

        job.tell = tell
        try:
            self.post(job)
            while (errand := await inbox.get()) is not None:
                if job.begins(errand):
                    job.ends(errand, await errand.runner.arun(self.toolbox, errand.request))
        except BaseException as error:
            job.abandon()
            is_cancelled = isinstance(error, asyncio.CancelledError)
            while is_cancelled and job.settles and job.has_begun and not job.is_over:
                await inbox.get()
            raise
        return job.result()

    def abandon_all(self) -> None:
        for job in self._pending():
            job.abandon()

    def close(self, last: Callable[[], object] = lambda: None) -> None:
        """Lets the thread end after the jobs that are queued, and then `last`, which can send nothing."""
        with self._lock:
            self._is_closed = True
            self._queue.put(Job(last))
            self._queue.put(None)

    def _pending(self) -> list[Job[Any]]:
        with self._lock:
            return [job for job in self._unfinished if not job.is_abandoned]

    def _work(self) -> None:
        while (job := self._queue.get()) is not None:
            self._job = job
            job.perform()
            job.is_over = True
            with self._lock:
                self._unfinished.discard(job)
            if job.tell is not None:
                job.tell(None)

    # The extension calls these, from within a job.

    def is_attended(self, _tool: str) -> bool:
        return self._job.tell is not None and not self._job.is_abandoned

    def offers(self, tool: str) -> bool:
        return self.is_attended(tool) and self.toolbox.offers(tool)

    def attempt(self, text: str) -> Attempt:
        request = parse(Request, _json.loads(text))
        runner = self.toolbox.find(request)
        if runner is None:
            return Attempt("rejected", f"there is no tool named {request.tool}")
        return self._job.send(_Errand(runner, request))


def once(toolbox: Toolbox) -> "contextlib.closing[Worker]":
    """A worker for the length of a `with` block."""
    return contextlib.closing(Worker(toolbox))
