"""A task: the steps of an open transaction, which `Transaction`, the decorator and the adapters all take."""

import contextlib
import contextvars
import dataclasses
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from . import _json, _native
from ._errors import Aborted, Stopped, UsageError
from ._evidence import Evidence, Finder
from ._history import STAGED, History
from ._jobs import Job, JobQueue
from ._json import parse, whole
from ._pause import Pause
from ._policy import Policy
from ._store import Store, delivered, settled, settling
from ._tools import Runner, Toolbox, running, running_loop
from ._transcript import Message, Transcript, text_of_reply
from ._values import Answer, Commit, Verdict

T = TypeVar("T")

# A mapping, or the JSON text that a model wrote.
Arguments = Mapping[str, Any] | str

_SPEAKERS = ("system", "user", "relay", "reply")
_STOPPED = "The task is stopped, and nothing that it did will take effect."
_PAUSED = (
    "nothing was committed: a run paused for an approval, and was not resumed. Resume it in the same "
    "block, or in the next `runtime.transaction(..., conversation=NAME)` with the same name"
)
_UNSEEN = (
    "the model is being given earlier turns that the gate has not seen. Run each turn of a chat in "
    "`runtime.transaction(..., conversation=NAME)`, or begin with `task.relay(history)`, "
    "which takes that text as untrusted"
)

active: contextvars.ContextVar["Task | None"] = contextvars.ContextVar("tidegate_task", default=None)


# While a sub-agent runs as a tool, it is set once that has shown the gate a prompt.
_delegation: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "tidegate_delegation", default=None
)


def current(user: str = "the agent") -> "Task":
    task = active.get()
    if task is None:
        raise UsageError(
            f"{user} is gated, so it needs a transaction: call it inside `with runtime.transaction(...)`. "
            "From a new thread, call it through `contextvars.copy_context().run`"
        )
    return task


def refusal(reason: str) -> Exception:
    """An error to raise for what cannot be gated. The task is aborted even if a framework swallows it."""
    task = active.get()
    return UsageError(reason) if task is None else task.jobs.fail(UsageError(reason))


def provider_refusal(tool: str) -> Exception:
    return refusal(
        f"{tool} is run by the model's provider, and cannot be gated. "
        "Remove it, or write a function tool that does its job"
    )


class Settings(NamedTuple):
    """The arguments of `Runtime.transaction`, or of `Runtime.resume`."""

    workspace: str
    conversation: str | None
    lifetime: float
    on_violation: str = "stop"
    show_secrets: bool = False
    resumable: bool = False
    requester: str | None = None
    # The id of the open transaction that is to be taken up.
    resumes: str | None = None


class _Proposed(NamedTuple):
    number: int
    # None if the call has passed, and is now in flight.
    answer: dict[str, Any] | None
    # Of an effect, its idempotency key.
    key: str | None


class Task:
    """The state of one `with` block. Its methods run in their caller, and the work of its jobs in order."""

    def __init__(
        self,
        policy: Policy,
        store: Store,
        toolbox: Toolbox,
        settings: Settings,
        evidence: Evidence | None,
        subagents: frozenset[str],
    ) -> None:
        self.policy, self.store, self.toolbox, self.settings = policy, store, toolbox, settings
        self.subagents = subagents
        self.jobs = JobQueue()
        self.transcript = Transcript()
        self.history = History(policy, store, settings.conversation)
        self.pause = Pause()
        self.is_paused = False
        self.commit: Commit | None = None
        # A tool may open a transaction of its own.
        self.begun_within = running.get()
        self._evidence = evidence
        self._finder: Finder | None = None
        self._native: _native.Transaction | None = None
        # By a call's number, the job that makes it.
        self._making: dict[int, Job[Any]] = {}
        # It has taken over a paused task, which the framework has not yet been seen to resume.
        self._is_taken_over = False
        self._reply: str | None = None
        self._has_called = False

    @property
    def native(self) -> _native.Transaction:
        if self._native is None:
            raise UsageError("the transaction has not begun: enter it by `with` or `async with`")
        return self._native

    # Beginning.

    def beginning(self, paused: "Task | None") -> Job[None]:
        """Takes over the conversation's paused task if that has the same policy and options, or aborts it."""
        if paused is not None:
            self._native, paused.jobs.is_closed = paused._native, True
            self.toolbox = Toolbox(self.toolbox.listed, paused.toolbox.called, paused.toolbox.held)
            is_alike = (paused.settings, paused.policy._source) == (self.settings, self.policy._source)
            if is_alike or self.settings.resumes == paused.native.id:
                self._reply, self.history, self.pause = paused._reply, paused.history, paused.pause
                self._is_taken_over, self.pause.is_answered = True, False
        work = (lambda _: None) if self._is_taken_over else self._begin
        return Job(work, self.toolbox, self.jobs, settles=paused is not None)

    def _begin(self, job: Job[None]) -> None:
        if self._native is not None:
            self._native.abort("its run paused for an approval, and was not resumed", job)
        self._native = _native.Transaction(self.policy._native, self.store._native, self.settings)
        self._finder, self.history.transaction = None, self._native.id
        if self.settings.resumes is not None:
            self._recall()

    def _recall(self) -> None:
        """Notes again what was said before a restart."""
        events, inherited = list(map(json.loads, self.native.events_after(0))), self.native.inherited_events
        self.transcript.known.update(old["text"] for old in events[:inherited] if old["kind"] in _SPEAKERS)
        for event in events[inherited:]:
            if event["kind"] in _SPEAKERS:
                self.history.note(event["kind"], event["text"])
                self.transcript.note(event["kind"], event["text"])
            if event["kind"] in ("call", "reply"):
                self.transcript.trusted = frozenset()

    def _leave_pause(self) -> None:
        """Work is about to begin. If it does not resume the paused task that was taken over, aborts that."""
        is_left, self._is_taken_over = self._is_taken_over and not self.pause.is_answered, False
        if is_left:
            self.pause = Pause()
            self.history = History(self.policy, self.store, self.settings.conversation, self.history.prompts)
            self._note(self._begin)

    # Messages.

    def record(self, speaker: str, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f"a message is a str, not {type(text).__name__}")

        def record(_: Job[None]) -> None:
            is_models = speaker in ("relay", "reply")
            edges = self._edges(Finder.of_message, text) if is_models else "null"
            shown = self.native.record(speaker, whole(text), edges)
            self._reply = shown if speaker == "reply" else self._reply

        if speaker == "reply":
            self._leave_pause()
        self.history.note(speaker, text)
        self.transcript.note(speaker, text)
        self._note(record)

    def grant(
        self, tools: list[str], on: list[str] | None, to: list[str] | None, until: float | None
    ) -> None:
        self.transcript.note("grant", "")
        self._note(lambda _: self.native.grant(tools, on, to, until))

    def prompt(self, messages: Sequence[Message], *, is_whole: bool = True) -> dict[int, str]:
        """Records what is new in a model's input. Unless that is whole, its system prompt is yet to come.

        Gives the results that the model must be shown another text for, by their places.
        """
        if isinstance(self.jobs.fault, Stopped):
            raise self.jobs.fault
        self.pause.end(message.call for message in messages)
        self._leave_pause()
        if delegation := _delegation.get():
            delegation.set()
        else:
            self.pause.is_bypassed = bool(self.pause.awaited)
        if self.transcript.has_earlier_turns(messages) and not self._knows_past():
            raise refusal(_UNSEEN)
        for speaker, text in self.transcript.new_in(messages, is_whole=is_whole):
            self.record(speaker, text)
        return self.history.review(messages)

    def output(self, value: object, *, is_final: bool = False) -> None:
        """Records what the model says. The final output of a run may be just its last words again."""
        text = text_of_reply(value)
        if _delegation.get():
            # A sub-agent speaks to its caller, not to the user.
            if text and text not in self.transcript.known:
                self.record("relay", text)
        elif text and not (is_final and value == self.transcript.last_reply):
            self.record("reply", text)

    @property
    def stop_notice(self) -> str | None:
        """Once the policy has stopped the task, the result of each call that is still to be answered.

        An adapter gives it in the place of raising `Stopped`, so that the framework saves a result for every
        call. The run then ends at its next prompt.
        """
        fault = self.jobs.fault
        return f"{_STOPPED} {fault.verdict.for_agent}" if isinstance(fault, Stopped) else None

    @contextlib.contextmanager
    def delegating(self, tool: str, *, is_known_gated: bool = False) -> Iterator[None]:
        """Around the call of a tool that runs a sub-agent. That is no event: the sub-agent's own steps are.

        After a stop, an exception is suppressed in favour of the `stop_notice`.
        """
        token = _delegation.set(has_prompted := threading.Event())
        try:
            self._leave_pause()
            if not self._has_called:
                # Until the model has acted, the prompt that it has written would count as a stranger's.
                self._has_called = True
                self._note(lambda _: self.native.record("reply", "", "null"))
            yield
        except Exception:
            if not self.stop_notice:
                raise
        finally:
            _delegation.reset(token)
        if not (has_prompted.is_set() or is_known_gated or self.stop_notice):
            raise refusal(f"{tool} is listed in `subagents`, but ran no gated agent. Gate the agent in it")

    def _note(self, work: Callable[[Job[Any]], object]) -> None:
        """On an event loop it does not wait, and an error is raised by the next call or at the end."""
        job = self._step(work, self.toolbox)
        if running_loop() is None:
            job.run()
        else:
            job.post()

    def _knows_past(self) -> bool:
        trace = self.store.trace(self.native.id) if self.settings.conversation is not None else b""
        return any(json.loads(line)["kind"] in ("call", "reply") for line in trace.splitlines())

    # Calls.

    def call(self, tool: str, arguments: Arguments, runner: Runner | None = None) -> Answer:
        return self.turn([(tool, arguments)], runner).run()[0]

    async def acall(self, tool: str, arguments: Arguments, runner: Runner | None = None) -> Answer:
        return (await self.turn([(tool, arguments)], runner).arun())[0]

    def turn(self, calls: Iterable[tuple[str, Arguments]], runner: Runner | None = None) -> Job[list[Answer]]:
        """Without a `runner`, each call is made by the tool of its name."""
        texts = [(whole(tool), _text(arguments)) for tool, arguments in calls]
        runners = {tool: own for tool, _ in texts if (own := runner or self.toolbox.fresh(tool))}
        self._leave_pause()
        self._has_called = True

        def take(job: Job[list[Answer]]) -> list[Answer]:
            proposed = self._propose(job, texts)
            for (tool, _), call in zip(texts, proposed, strict=True):
                self._remember(job, tool, call, runners.get(tool))
            # The rest of the transaction goes on while these calls are made.
            job.release()
            answers = [call.answer or json.loads(self.native.complete(call.number, job)) for call in proposed]
            if stop := next((answer["stopped"] for answer in answers if "stopped" in answer), None):
                raise Stopped(self.native.id, parse(Verdict, stop))
            return parse(list[Answer], answers)

        return self._step(take, Toolbox(runners))

    def told(self, tool: str, arguments: Arguments, answer: Answer, runner: Runner) -> str:
        """The answer's text for a framework's history, in which a change to files can later be corrected."""
        policy = self.policy._native
        is_served = answer.status == "done" and runner.text is None and not policy.has_http(tool)
        if is_served and self.settings.conversation and policy.action(tool, _text(arguments)) != "null":
            return answer.text + STAGED.format(self.native.id)
        return answer.text

    def _propose(self, job: Job[Any], calls: list[tuple[str, str]]) -> list[_Proposed]:
        """Waits for any call in flight that changes something, since these must come after it."""
        proposals = [(*call, self._edges(Finder.of_proposal, *call)) for call in calls]
        while isinstance(found := self.native.propose(proposals), int):
            job.wait_for(self._making[found])
        return parse(list[_Proposed], found)

    def _remember(self, job: Job[Any], tool: str, call: _Proposed, runner: Runner | None) -> None:
        if runner is not None:
            self.toolbox.remember(tool, call.key, runner)
        if call.answer is None:
            self._making[call.number] = job
        elif call.answer.get("status") in ("done", "held"):
            job.fail_if_interrupted()
            if receipt := call.answer.get("receipt"):
                self.history.receipts.add(receipt)
                if runner is None and not self.policy._native.has_http(tool):
                    raise UsageError(f"nothing could carry out {tool}: list it in `Runtime(tools=...)`")

    def _edges(self, find: Callable[..., object], *written: str) -> str:
        """The evidence about what the model has just written, as JSON."""
        if self._evidence is None:
            return "null"
        finder = self._finder = self._finder or Finder(self._evidence, self.policy)
        finder.add(map(_json.loads, self.native.events_after(finder.context.length)))
        return json.dumps(find(finder, *written))

    def _step(self, work: Callable[[Job[T]], T], toolbox: Toolbox) -> Job[T]:
        _ = self.native  # Raises if it has not begun.
        return Job(work, toolbox, self.jobs)

    # Ending.

    def ending(self, error: BaseException | None) -> Job[None]:
        """Commits, unless the block has raised `error` or there is a fault, or the task is to stay paused."""
        if error is not None:
            self._abandon_steps()
        return Job(lambda job: self._end(job, error), self.toolbox, self.jobs, settles=True)

    def _end(self, job: Job[None], error: BaseException | None) -> None:
        self._wait_for_calls(job)
        fault = self.jobs.fault
        if fault is None and error is None and not self.pause.awaited:
            if missing := self.history.missing():
                fault = Aborted(f"nothing was committed: {missing}")
        elif fault is None and error is None and self.history.staged():
            self.is_paused = self.settings.conversation is not None and not self.pause.is_bypassed
            if self.is_paused:
                return
            fault = Aborted(_PAUSED)
        # The commit of a stopped task aborts it, and finds the remedy.
        if isinstance(fault, Stopped) or (fault is None and error is None):
            self._keep(self.native.commit(job))
            return
        # An exception's message could hold a secret, which the audit log must not.
        self.native.abort(f"the host raised {type(fault or error).__name__}", job)
        if fault is not None:
            raise fault

    def recommitting(self) -> Job[Commit]:
        id = self.native.id
        return settling(lambda job: self._keep(self.store._native.commit(id, None, job)), self.toolbox)

    def _keep(self, ending: str) -> Commit:
        commit = settled(self.native.id, ending)
        is_true = not (commit.withheld or commit.unsent)
        self.commit = dataclasses.replace(commit, reply=self._reply if is_true else None)
        return delivered(self.native.id, self.commit)

    def close(self) -> None:
        """If it has not ended, as after an interruption, it is aborted. Recovery sends any compensation."""

        def abort(job: Job[None]) -> None:
            self._wait_for_calls(job)
            self.native.abort("the host was interrupted", job)

        self._abandon_steps()
        Job(abort, self.toolbox, self.jobs, settles=True).post()
        self.jobs.is_closed = True

    def _abandon_steps(self) -> None:
        for job in self.jobs.unfinished.copy():
            job.abandon()

    def _wait_for_calls(self, job: Job[None]) -> None:
        for earlier in self._making.values():
            job.wait_for(earlier)


def _text(arguments: Arguments) -> str:
    if isinstance(arguments, str):
        return whole(arguments) or "{}"
    return _json.dumps(arguments)
