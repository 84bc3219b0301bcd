"""What the adapters for LangChain and LangGraph share."""

import contextlib
import contextvars
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables.config import merge_configs, var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent, GraphResumeEvent
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command
from pydantic import ValidationError

from ._task import Task, current, provider_refusal, refusal
from ._tools import Failed, Runner, as_text, text_of_blocks
from ._transcript import Message
from ._values import Answer

Outcome = ToolMessage | Command[Any]
M = TypeVar("M", bound=BaseMessage)


class _Listener(GraphCallbackHandler):
    """Tells a transaction when a graph pauses and resumes, which it can do at any node, gated or not."""

    run_inline = raise_error = True
    _KEYS = ("a graph",)

    def __init__(self, task: Task) -> None:
        self._task = task
        self._resumed: object = None

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        self._task.pause.begin(self._KEYS)

    def on_chain_error(self, error: BaseException, **_: Any) -> None:
        # A host that stops reading a stream at the interrupt keeps the graph from reporting it.
        if isinstance(error, GraphInterrupt):
            self._task.pause.begin(self._KEYS)

    def on_resume(self, event: GraphResumeEvent) -> None:
        self._task.pause.end(self._KEYS)
        self._task.history.is_concluded = True
        self._resumed = self._resumed or event.run_id

    def on_chain_end(self, outputs: Any, *, run_id: object, **_: Any) -> None:
        # A graph that was resumed after its model's last turn has shown the gate none of its history.
        messages = outputs.get("messages") if run_id == self._resumed and isinstance(outputs, dict) else None
        if isinstance(messages, list):
            self._task.history.review([_message(own) for own in messages if isinstance(own, BaseMessage)])


# Reaches every run, and through it the graphs that it calls, whatever callbacks it is given.
_listener = contextvars.ContextVar[BaseCallbackHandler | None]("tidegate_listener", default=None)
register_configure_hook(_listener, inheritable=True)


@contextlib.contextmanager
def listening(task: Task) -> Iterator[None]:
    """LangGraph reports a pause only to those who listen beforehand."""
    listener, before, config = _Listener(task), _listener.get(), var_child_runnable_config.get()
    _listener.set(listener)
    # A graph that is called directly looks for its listeners only here.
    var_child_runnable_config.set(merge_configs(config, {"callbacks": [listener]}))
    yield
    _listener.set(before)
    var_child_runnable_config.set(config)


def check_tools(tools: Iterable[object]) -> None:
    """A provider's own tool is a dict with neither a function nor a schema."""
    for tool in tools:
        if isinstance(tool, dict) and not _FUNCTION_KEYS & tool.keys():
            raise provider_refusal(tool.get("type") or next(iter(tool), "a tool"))


_FUNCTION_KEYS = {"function", "parameters", "input_schema", "function_declarations", "toolSpec"}


def record_prompt(messages: Sequence[M], *, is_whole: bool = True) -> list[M]:
    """Gives the messages as the model is to see them."""
    task = current()
    for message in messages:
        is_result = isinstance(message, ToolMessage) and message.status == "success"
        if is_result and getattr(message, "tool_call_id", None) in task.transcript.awaited:
            raise refusal(f"a result of {message.name} has passed by the gate. Run tools with `gate_tools`")
    shown = list(messages)
    for index, text in task.prompt(list(map(_message, messages)), is_whole=is_whole).items():
        shown[index] = shown[index].model_copy(update={"content": text, "status": "error"})
    return shown


def _message(message: BaseMessage) -> Message:
    if isinstance(message, SystemMessage | HumanMessage):
        return Message("system" if isinstance(message, SystemMessage) else "user", message.text)
    if isinstance(message, ToolMessage):
        return Message("result", message.text)
    return Message("calls" if getattr(message, "tool_calls", None) else "reply", "")


def record_response(messages: Sequence[BaseMessage]) -> None:
    task = current()
    for message in messages:
        if isinstance(message, ToolMessage):
            # The framework's own answer to a structured response.
            task.transcript.awaited.discard(message.tool_call_id)
        elif isinstance(message, AIMessage):
            if any(block["type"].startswith("server_tool") for block in message.content_blocks):
                raise refusal("the model's provider has run a tool, which passed by the gate")
            task.transcript.awaited.update(call["id"] or "" for call in message.tool_calls)
            task.output(str(message.text))


def wrap_tool_call(request: ToolCallRequest, handler: Callable[[ToolCallRequest], Outcome]) -> Outcome:
    def run(judged: dict[str, Any]) -> ToolMessage:
        with call.uninterrupted():
            return call.checked(handler(call.carrying(judged)))

    call = _Call(request, Runner(run, is_async=False, render=_content))
    return call.mistake() or call.message(call.task.call(call.name, request.tool_call["args"], call.runner))


async def awrap_tool_call(
    request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Outcome]]
) -> Outcome:
    async def run(judged: dict[str, Any]) -> ToolMessage:
        with call.uninterrupted():
            return call.checked(await handler(call.carrying(judged)))

    call, arguments = _Call(request, Runner(run, is_async=True, render=_content)), request.tool_call["args"]
    return call.mistake() or call.message(await call.task.acall(call.name, arguments, call.runner))


class _Call:
    def __init__(self, request: ToolCallRequest, runner: Runner) -> None:
        self._request, self.runner = request, runner
        self._id = request.tool_call["id"] or ""
        self.name = request.tool_call["name"]
        self.task = current(self.name)
        self.task.transcript.awaited.discard(self._id)

    def mistake(self) -> ToolMessage | None:
        """A held call's mistake would otherwise be found only at commit."""
        tool = self._request.tool
        if tool is None:
            return self._error(f"Error: there is no tool named {self.name}.")
        # There may be no schema, or a dict of JSON Schema, and LangChain then checks nothing.
        validate = getattr(tool.args_schema and tool.tool_call_schema, "model_validate", lambda _: None)
        try:
            validate(self._request.tool_call["args"])
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, found['loc']))}: {found['msg']}" for found in error.errors())
            return self._error(f"Error: {'; '.join(problems)}")
        return None

    def carrying(self, judged: dict[str, Any]) -> ToolCallRequest:
        return self._request.override(tool_call={**self._request.tool_call, "args": judged})

    @contextlib.contextmanager
    def uninterrupted(self) -> Iterator[None]:
        try:
            yield
        except GraphBubbleUp:
            reason = (
                f"{self.name} interrupted the graph, which a gated tool cannot. Use a rule with `else hold`"
            )
            raise refusal(reason) from None

    def checked(self, outcome: object) -> ToolMessage:
        if not isinstance(outcome, ToolMessage):
            raise refusal(f"{self.name} returned a Command, whose changes would pass by the gate")
        if outcome.status == "error":
            raise Failed(_content(outcome))
        return outcome

    def message(self, answer: Answer) -> ToolMessage:
        if answer.status in ("failed", "refused"):
            return self._error(answer.text)
        if self.runner.shows_all(answer):
            return self.checked(self.runner.result)
        return ToolMessage(answer.text, tool_call_id=self._id, name=self.name)

    def _error(self, text: str) -> ToolMessage:
        return ToolMessage(text, tool_call_id=self._id, name=self.name, status="error")


def _content(message: ToolMessage) -> str:
    text = text_of_blocks(message.content) if isinstance(message.content, list) else None
    return as_text(message.content) if text is None else text
