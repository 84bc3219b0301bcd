"""Jobs: the calls into the runtime that can take time, each on a thread of its own.

A caller, whether a thread or an asyncio task, starts a job and waits for it. When the runtime needs a tool
run, the request goes back to that caller. So a tool runs where its caller does, outside any lock, and a wait
can always be interrupted. The job then goes on without its caller, and records what came of the call.
"""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Generic, NamedTuple, TypeVar

from ._errors import Aborted, TidegateError, UsageError
from ._json import parse
from ._pool import making_room
from ._tools import Attempt, Runner, Running, Toolbox, running, running_loop
from ._values import Request

T = TypeVar("T")


class _ToolRun(NamedTuple):
    runner: Runner
    call: Running
    outcome: Future[Attempt]


class JobQueue:
    """The jobs of one transaction. Each begins when the one before it has ended, or has released it."""

    def __init__(self) -> None:
        # The first failure. Once there is one, the transaction cannot commit, whoever has caught it.
        self.fault: Exception | None = None
        self.is_closed = False
        # The loop that the end of a plain `with` block will keep from running.
        self.blocked_loop: asyncio.AbstractEventLoop | None = None
        self.unfinished: set[Job[Any]] = set()
        self._lock = threading.Lock()
        self._last: Future[None] = Future()
        self._last.set_result(None)

    def add(self, job: "Job[Any]") -> Future[None]:
        """Gives a future that is done when the job may begin."""
        if (inside := running.get()) is not None and inside.owner is self:
            raise UsageError(
                f"{inside.request.tool} used the transaction that is running it. A tool cannot call gated "
                "tools: have it call their plain functions, and say in its own spec what they do"
            )
        with self._lock:
            if self.is_closed:
                raise UsageError("the transaction has ended")
            self.unfinished.add(job)
            previous, self._last = self._last, job.released
        return previous

    def fail(self, error: Exception) -> Exception:
        self.fault = self.fault or error
        return error

    def loops(self) -> set[asyncio.AbstractEventLoop]:
        """The event loops on which callers are waiting."""
        return {job.loop for job in self.unfinished.copy() if job.loop and job.is_attended()}


class Job(Generic[T]):
    """One step. Once its caller has abandoned it, it does not begin, and sends nothing more."""

    def __init__(
        self, work: Callable[["Job[T]"], T], toolbox: Toolbox, jobs: JobQueue, *, settles: bool = False
    ) -> None:
        """A job that `settles` a transaction runs even after a fault.

        If its caller is interrupted, that still waits for the journal to say so, until a second interruption.
        """
        self._work, self._toolbox, self._jobs, self._settles = work, toolbox, jobs, settles
        self.loop: asyncio.AbstractEventLoop | None = None
        self.released: Future[None] = Future()
        # It has the exception that interrupted the caller, if that is why.
        self._abandoned: Future[BaseException | None] = Future()
        self._abandoning = threading.Lock()
        self._has_begun = False
        self._result: Future[T] = Future()
        # Gives the caller a tool to run, or None at the end.
        self._tell: Callable[[_ToolRun | None], object] | None = None

    # For the caller.

    def post(self) -> None:
        """Queues it, and does not wait."""
        self._jobs.add(self).add_done_callback(lambda _: self._start())

    def run(self, posted: Callable[[], object] = lambda: None) -> T:
        """Calls `posted` once it has its place in the queue."""
        if running_loop() in self._jobs.loops():
            raise UsageError(
                "this would block the event loop that another call of the transaction is using. "
                "Use the async form, or make the call from a thread"
            )
        inbox: queue.SimpleQueue[_ToolRun | None] = queue.SimpleQueue()
        self._tell = inbox.put
        try:
            self.post()
            posted()
            with making_room(self._jobs.loops()):
                while (run := inbox.get()) is not None:
                    if run.outcome.set_running_or_notify_cancel():
                        run.outcome.set_result(run.runner.run(run.call))
        except BaseException as error:
            self.abandon(error)
            while self._is_settling():
                inbox.get()
            raise
        return self._result.result()

    async def arun(self) -> T:
        loop = self.loop = asyncio.get_running_loop()
        if loop is self._jobs.blocked_loop:
            reason = "async calls on this event loop need `async with runtime.transaction(...)`"
            raise self._jobs.fail(UsageError(reason))
        inbox: asyncio.Queue[_ToolRun | None] = asyncio.Queue()

        def tell(run: _ToolRun | None) -> None:
            try:
                loop.call_soon_threadsafe(inbox.put_nowait, run)
            except RuntimeError:  # The loop is closed.
                self.abandon()

        self._tell = tell
        try:
            self.post()
            while (run := await inbox.get()) is not None:
                if run.outcome.set_running_or_notify_cancel():
                    run.outcome.set_result(await run.runner.arun(run.call, is_deferred=self._settles))
        except BaseException as error:
            self.abandon(error)
            while isinstance(error, asyncio.CancelledError) and self._is_settling():
                await inbox.get()
            raise
        return self._result.result()

    def abandon(self, error: BaseException | None = None) -> None:
        """A cancellation, as by a time limit, fails just this step. Any other interruption is a fault."""
        interruption = None if isinstance(error, Exception) else error
        with self._abandoning:
            if not self._abandoned.done():
                self._abandoned.set_result(interruption)
        if not isinstance(interruption, asyncio.CancelledError):
            self.fail_if_interrupted()

    def is_attended(self) -> bool:
        return self._tell is not None and not self._abandoned.done()

    def _is_settling(self) -> bool:
        return self._settles and self._has_begun and not self._result.done()

    # For its work.

    def release(self) -> None:
        """Lets the next job begin while this one goes on."""
        if not self.released.done():
            self.released.set_result(None)

    def wait_for(self, earlier: "Job[Any]") -> None:
        awaited: list[Future[Any]] = [earlier._result, self._abandoned]
        wait(awaited, return_when=FIRST_COMPLETED)
        self._check()

    def fail_if_interrupted(self) -> None:
        """Makes any interruption a fault, since what the caller never learns of must not commit."""

        def fail(abandoned: Future[BaseException | None]) -> None:
            if (error := abandoned.result()) is not None and not self._settles:
                self._jobs.fail(Aborted(f"a step was interrupted by {type(error).__name__}"))

        self._abandoned.add_done_callback(fail)

    def _start(self) -> None:
        try:
            # A daemon, so that it cannot keep the process alive. Recovery picks up what it leaves.
            threading.Thread(target=self._perform, name="tidegate", daemon=True).start()
        except RuntimeError as error:
            self._fail(error)

    def _perform(self) -> None:
        try:
            with self._abandoning:
                self._check()
                self._has_begun = True
            self._result.set_result(self._work(self))
            self._finish()
        except BaseException as error:
            self._fail(error)

    def _check(self) -> None:
        if self._abandoned.done():
            raise _Abandoned("the transaction ended before this call was made")
        if self._jobs.fault is not None and not self._settles:
            raise self._jobs.fault

    def _fail(self, error: BaseException) -> None:
        if not isinstance(error, Exception):
            # A Rust panic is no `Exception`, and so would pass by the host's handlers.
            cause, error = error, TidegateError(f"Tidegate met an internal error: {error}")
            error.__cause__ = cause
        if not self._settles and not isinstance(error, _Abandoned):
            self._jobs.fail(error)
        self._result.set_exception(error)
        self._finish()

    def _finish(self) -> None:
        self._jobs.unfinished.discard(self)
        self.release()
        if self._tell is not None:
            self._tell(None)

    # For the extension.

    def offers(self, tool: str, has_http: bool) -> bool:
        """Once its caller has gone it offers nothing, so that no more leaves, over HTTP either."""
        return self.is_attended() and (has_http or self._toolbox.find(tool) is not None)

    def attempt(self, text: str) -> Attempt:
        request = parse(Request, text)
        runner = self._toolbox.find(request.tool, request.idempotency_key)
        if runner is None or self._tell is None:
            return Attempt("rejected", f"there is no tool named {request.tool}")
        run = _ToolRun(runner, Running(self._jobs, request), Future())
        if self.is_attended():
            self._tell(run)
        awaited: list[Future[Any]] = [run.outcome, self._abandoned]
        wait(awaited, return_when=FIRST_COMPLETED)
        if run.outcome.cancel():
            return Attempt("unavailable", "its caller was interrupted before it began")
        return run.outcome.result() if run.outcome.done() else Attempt("doubtful", "it was interrupted")


class _Abandoned(UsageError):
    """The job was abandoned before it had done anything, so the transaction can go on."""
