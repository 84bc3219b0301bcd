"""One task, from its first message to its commit or abort."""

import asyncio
import contextlib
import contextvars
import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from operator import methodcaller
from types import TracebackType
from typing import Any, NamedTuple, Self, TypeVar

from . import _json, _native, _pauses
from ._errors import Aborted, EvidenceError, Stopped, TidegateError, UsageError
from ._evidence import Evidence, Finder
from ._history import History
from ._policy import Policy
from ._store import Store, settled
from ._tools import Runner, Toolbox, running, running_loop, whole
from ._transcript import Transcript
from ._values import Answer, Commit, Verdict, parse
from ._worker import Job, Worker, as_error, once

T = TypeVar("T")

# A mapping, or the JSON text that a model wrote.
Arguments = Mapping[str, Any] | str

_PAUSED = (
    "nothing was committed: a run paused for an approval, and was not resumed. Resume it in the same "
    "block, or in the next `runtime.transaction(..., conversation=NAME)` with the same name"
)

active: contextvars.ContextVar["Transaction | None"] = contextvars.ContextVar("tidegate_task", default=None)


def current(user: str) -> "Transaction":
    task = active.get()
    if task is None:
        raise UsageError(
            f"{user} is gated, so it needs a transaction: call it inside `with runtime.transaction(...)`. "
            "From a new thread, call it through `contextvars.copy_context().run`"
        )
    return task


class Settings(NamedTuple):
    workspace: str
    conversation: str | None
    on_violation: str
    show_secrets: bool
    lifetime: float


class Transaction:
    """A task. Leaving its block cleanly asks for a commit, and any exception aborts it.

    The end of the block raises `Stopped`, `Held`, `Aborted` or `Unfinished` unless all of it became real.
    The one exception is a run that a framework has paused for its own approval: the task then stays open,
    and the next block of its conversation goes on with it.

    Threads and tasks may share it. Their calls are judged and run one at a time, in the order of arrival.
    """

    def __init__(
        self,
        policy: Policy,
        store: Store,
        tools: Mapping[str, Callable[[], Runner]],
        settings: Settings,
        evidence: Evidence | None,
    ) -> None:
        """Get one from `Runtime.transaction`."""
        self._policy, self._store, self._settings = policy, store, settings
        self._toolbox = Toolbox(tools)
        self._evidence = evidence
        self._finder: Finder | None = None
        self._transcript = Transcript(self)
        self._history = History(policy, store, settings.conversation)
        self._pause = _pauses.Pause()
        # It has taken over a paused task, which the framework has not yet been seen to resume.
        self._is_taken_over = False
        self._is_paused = False
        self._stop_listening: Callable[[], object] = lambda: None
        self._worker: Worker | None = None
        self._native: _native.Transaction | None = None
        self._outer: Transaction | None = None
        # A tool may open a transaction of its own.
        self._begun_within = running.get()
        # The loop that the end of a plain `with` block will keep from running.
        self._blocked_loop: asyncio.AbstractEventLoop | None = None
        # Once there is one, it cannot commit, whoever has caught the exception.
        self._fault: Exception | None = None
        self._reply: str | None = None
        self._commit: Commit | None = None

    @property
    def id(self) -> str:
        """Names it in the store."""
        return self._begun().id

    @property
    def committed(self) -> Commit:
        """What its commit did. Raises `UsageError` if it has not committed."""
        if self._commit is None:
            reason = ", since its run paused for an approval; resume that" if self._is_paused else ""
            raise UsageError(f"the transaction has not committed{reason}")
        return self._commit

    def system(self, text: str) -> None:
        """Records the system prompt, which can vouch for destinations."""
        self._record("system", text)

    def user(self, text: str) -> None:
        """Records the user's own words, which can vouch. Never pass a model's or a tool's text here."""
        self._record("user", text)

    def relay(self, text: str) -> None:
        """Records text in the user's or the system's role that a model or a tool wrote.

        It vouches for nothing. As the first event of a conversation, it is untrusted.
        """
        self._record("relay", text)

    def reply(self, text: str) -> None:
        """Records what the agent says to the user. After the commit, show `committed.reply`."""
        self._record("reply", text)

    def correct(self, result: str) -> str:
        """A saved tool result as the model should now see it: a receipt that does not stand becomes a notice.

        Adapters do this themselves. A loop of your own passes each result of an earlier task through it.
        """
        return self._history.corrected(result)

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
        names, end = _texts(tools), None if until is None else until.timestamp()
        on, toward = (None if given is None else _texts(given) for given in (targets, destinations))
        self._transcript.told("grant", "")
        self._note(lambda task: task.grant(names, on, toward, end))

    def call(self, tool: str, arguments: Arguments) -> Answer:
        """Passes a call through the gate, to the runtime's tool of that name. Raises `Stopped`."""
        return self.turn([(tool, arguments)])[0]

    async def acall(self, tool: str, arguments: Arguments) -> Answer:
        """As `call`."""
        return (await self.aturn([(tool, arguments)]))[0]

    def turn(self, calls: Iterable[tuple[str, Arguments]]) -> list[Answer]:
        """Passes the calls of one model turn through the gate. They must pass in every order."""
        with self._turn(calls, None) as job:
            return self._open().run(job)

    async def aturn(self, calls: Iterable[tuple[str, Arguments]]) -> list[Answer]:
        """As `turn`."""
        with self._turn(calls, None) as job:
            return await self._aopen().arun(job)

    def resume(self) -> Commit:
        """After `Held` or `Unfinished`, asks again for a commit, with the tools that the task called."""
        with once(self._toolbox) as worker:
            return self._keep(worker.run(self._store._committing(self.id, None, worker)))

    async def aresume(self) -> Commit:
        """As `resume`."""
        with once(self._toolbox) as worker:
            return self._keep(await worker.arun(self._store._committing(self.id, None, worker)))

    def __enter__(self) -> Self:
        with self._beginning() as (worker, job):
            worker.run(job)
        self._blocked_loop = running_loop()
        return self

    async def __aenter__(self) -> Self:
        with self._beginning() as (worker, job):
            await worker.arun(job)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._ending(error) as (worker, job):
            worker.run(job)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._ending(error) as (worker, job):
            await worker.arun(job)

    # For the decorator and the adapters.

    def _call(self, tool: str, arguments: Arguments, runner: Runner) -> Answer:
        with self._turn([(tool, arguments)], runner) as job:
            return self._open().run(job)[0]

    async def _acall(self, tool: str, arguments: Arguments, runner: Runner) -> Answer:
        with self._turn([(tool, arguments)], runner) as job:
            return (await self._aopen().arun(job))[0]

    def _refuse(self, reason: str) -> UsageError:
        """An error to raise. The task is aborted even if a framework swallows it."""
        error = UsageError(reason)
        self._fault = self._fault or error
        return error

    def _leave_pause(self) -> None:
        """Work is about to begin. If it does not resume the paused task that was taken over, aborts that."""
        is_left, self._is_taken_over = self._is_taken_over and not self._pause.is_answered, False
        if is_left:
            self._pause = _pauses.Pause()
            self._history = History(
                self._policy, self._store, self._settings.conversation, self._history.prompts
            )
            self._note(lambda paused: self._begin(self._open(), paused))

    def _begin(self, worker: Worker, paused: _native.Transaction | None) -> None:
        if paused is not None:
            paused.abort("its run paused for an approval, and was not resumed")
        self._native = _native.Transaction(self._policy._native, self._store._native, self._settings, worker)
        self._finder = None

    def _edges(self, task: _native.Transaction, find: Callable[[Finder], object]) -> str:
        """The evidence about what the model has just written, as JSON."""
        if self._evidence is None:
            return "null"
        finder = self._finder = self._finder or Finder(self._evidence, self._policy)
        finder.add(map(_json.loads, task.events_after(finder.context.length)))
        return json.dumps(find(finder))

    def _begun(self) -> _native.Transaction:
        if self._native is None:
            raise UsageError("the transaction has not begun: enter it by `with` or `async with`")
        return self._native

    def _open(self) -> Worker:
        self._begun()
        assert self._worker is not None
        return self._worker

    def _aopen(self) -> Worker:
        if self._blocked_loop is running_loop():
            raise self._refuse("async calls on this event loop need `async with runtime.transaction(...)`")
        return self._open()

    def _step(self, step: Callable[[_native.Transaction], T]) -> Job[T]:
        def guarded() -> T:
            if self._fault is not None:
                raise self._fault
            try:
                return step(self._begun())
            except BaseException as error:
                self._fault = self._fault or as_error(error)
                raise

        return Job(guarded)

    def _note(self, step: Callable[[_native.Transaction], object]) -> None:
        """On an event loop it does not wait, and an error is raised by the next call or at the end."""
        worker, job = self._open(), self._step(step)
        with self._watching(job, may_cancel=False):
            if running_loop() is None:
                worker.run(job)
            else:
                worker.post(job)

    def _record(self, speaker: str, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a message is a str, not {type(text).__name__}")

        def record(task: _native.Transaction) -> None:
            if speaker in ("system", "user"):
                getattr(task, speaker)(whole(text))
                return
            edges = self._edges(task, lambda finder: finder.of_message(text))
            if speaker == "reply":
                self._reply = task.reply(whole(text), edges)
            else:
                task.relay(whole(text), edges)

        if speaker == "user":
            self._history.prompts.add(text)
        elif speaker != "system":
            self._history.note(text)
        if speaker == "reply":
            self._leave_pause()
            self._history.is_concluded = True
        self._transcript.told(speaker, text)
        self._note(record)

    @contextlib.contextmanager
    def _turn(
        self, calls: Iterable[tuple[str, Arguments]], runner: Runner | None
    ) -> Iterator[Job[list[Answer]]]:
        texts = [(whole(tool), _text(arguments)) for tool, arguments in calls]
        self._leave_pause()

        def take(task: _native.Transaction) -> list[Answer]:
            proposed = [(*call, self._edges(task, methodcaller("of_proposal", *call))) for call in texts]
            self._toolbox.calling = runner
            try:
                answers = json.loads(task.turn(proposed))
            finally:
                self._toolbox.calling = None
            for (tool, arguments), answer in zip(texts, answers, strict=True):
                if "stopped" in answer:
                    raise Stopped(task.id, parse(Verdict, answer["stopped"]))
                is_held = answer["status"] == "held"
                if is_held:
                    self._history.receipts.add(answer["receipt"])
                if runner is not None:
                    self._toolbox.remember(tool, _json.loads(arguments) if is_held else None, runner)
                elif is_held and not self._toolbox.offers(tool) and not self._policy._native.has_http(tool):
                    raise UsageError(f"nothing could carry out {tool}: list it in `Runtime(tools=...)`")
            return parse(list[Answer], answers)

        job = self._step(take)
        with self._watching(job, may_cancel=len(texts) == 1):
            yield job

    @contextlib.contextmanager
    def _watching(self, job: Job[T], *, may_cancel: bool) -> Iterator[None]:
        """A step whose caller never learns how it went must not commit.

        A call may be cancelled, as by a time limit, before it begins or while its tool runs. That is
        recorded as a failure.
        """
        try:
            yield
        except Exception:
            raise
        except BaseException as error:
            is_clean = not job.has_begun or (may_cancel and job.errand is not None)
            if not (isinstance(error, asyncio.CancelledError) and is_clean):
                self._fault = self._fault or Aborted(f"a step was interrupted by {type(error).__name__}")
            raise

    @contextlib.contextmanager
    def _beginning(self) -> Iterator[tuple[Worker, Job[None]]]:
        if self._worker is not None:
            raise UsageError("a transaction is entered once; get another from `Runtime.transaction`")
        paused = None if (place := self._place()) is None else _pauses.take(place)
        if paused is not None:
            paused._toolbox.listed, self._toolbox = self._toolbox.listed, paused._toolbox
        worker = self._worker = Worker(self._toolbox) if paused is None else paused._open()

        def begin() -> None:
            if paused is None or (paused._settings, paused._policy._source) != (
                self._settings,
                self._policy._source,
            ):
                self._begin(worker, None if paused is None else paused._native)
                return
            self._native, self._reply, self._is_taken_over = paused._native, paused._reply, True
            self._history, self._pause = paused._history, paused._pause
            self._pause.is_answered = False

        try:
            yield worker, Job(begin, settles=paused is not None)
        except BaseException:
            self._close(worker)
            raise
        self._outer = active.get()
        active.set(self)
        self._stop_listening = _pauses.listen(self)

    def _place(self) -> tuple[str, str] | None:
        """What a paused transaction is kept under."""
        name = self._settings.conversation
        return None if name is None else (self._store._native.home, name)

    @contextlib.contextmanager
    def _ending(self, error: BaseException | None) -> Iterator[tuple[Worker, Job[None]]]:
        worker = self._open()
        active.set(self._outer)
        self._stop_listening()
        if error is not None:
            worker.abandon_all()
        try:
            yield worker, Job(lambda: self._end(error), settles=True)
        except TidegateError as failure:
            # A framework may have wrapped our own error in one of its own.
            is_ours = isinstance(self._fault, Stopped | UsageError | EvidenceError) and isinstance(
                error, Exception
            )
            if error is None or (is_ours and failure is not error):
                if isinstance(error, Stopped):
                    # The same stop with its remedy, so it points at the same call.
                    raise failure.with_traceback(error.__traceback__) from None
                raise failure.with_traceback(None) from failure.__cause__ or error
            if failure is not error and failure is not self._fault:
                error.add_note(f"Tidegate: {failure}")
        except BaseException as interruption:
            interruption.add_note(f"Transaction {self.id} was ending; see `tidegate txn show`.")
            raise
        finally:
            if self._is_paused and (place := self._place()):
                _pauses.keep(place, self, self._settings.lifetime)
            else:
                self._close(worker)

    def _end(self, error: BaseException | None) -> None:
        task, fault = self._begun(), self._fault
        if fault is None and error is None and not self._pause.awaited:
            if missing := self._history.missing(task.id):
                fault = Aborted(f"nothing was committed: {missing}")
        elif fault is None and error is None and self._history.staged(task.id):
            self._is_paused = self._place() is not None and not self._pause.is_bypassed
            if self._is_paused:
                return
            fault = Aborted(_PAUSED)
        # The commit of a stopped task aborts it, and finds the remedy.
        if isinstance(fault, Stopped) or (fault is None and error is None):
            self._keep(settled(task.id, task.commit()))
            return
        # An exception's message could hold a secret, which the audit log must not.
        task.abort(f"the host raised {type(fault or error).__name__}")
        if fault is not None:
            raise fault

    def _close(self, worker: Worker) -> None:
        """If an interruption kept it from ending, it is aborted, and recovery sends any compensation."""
        worker.close(lambda: self._begun().abort("the host was interrupted"))

    def _keep(self, commit: Commit) -> Commit:
        self._commit = dataclasses.replace(commit, reply=None if commit.withheld else self._reply)
        return self._commit


def _texts(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _text(arguments: Arguments) -> str:
    if isinstance(arguments, str):
        return whole(arguments) or "{}"
    return _json.dumps(arguments)
