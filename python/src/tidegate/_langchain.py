"""What the adapters for LangChain and LangGraph share."""

import contextlib
import contextvars
import functools
import itertools
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables.config import RunnableConfig, merge_configs, var_child_runnable_config
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook
from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent, GraphResumeEvent
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode
from langgraph.store.base import BaseStore
from langgraph.types import Command
from pydantic import ValidationError

from ._errors import Stopped
from ._history import CUT_SHORT, History
from ._runtime import Runtime
from ._task import Task, current, provider_refusal, refusal
from ._tools import Failed, Runner, as_text, current_request, text_of_blocks
from ._transcript import Message
from ._values import Answer

Outcome = ToolMessage | Command[Any]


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


def record_prompt(messages: Sequence[Any], *, is_whole: bool = True) -> list[Any]:
    """Gives the messages as the model is to see them."""
    task = current()
    for message in messages:
        is_result = isinstance(message, ToolMessage) and message.status == "success"
        if is_result and getattr(message, "tool_call_id", None) in task.transcript.awaited:
            raise refusal(f"a result of {message.name} has passed by the gate. Run tools with `gate_tools`")
    return _corrected(messages, task.prompt(list(map(_message, messages)), is_whole=is_whole))


def correct(
    runtime: Runtime, history: Sequence[BaseMessage], conversation: str | None = None
) -> list[BaseMessage]:
    """A saved history as its model would now be shown it: each call has a result, which is up to date."""
    found = History(runtime.policy, runtime.store, conversation).corrections(list(map(_message, history)))
    return _corrected(history, found)


def _corrected(messages: Sequence[BaseMessage], corrections: Mapping[int, str]) -> list[BaseMessage]:
    shown: list[BaseMessage] = []
    for index, message in enumerate(messages):
        if (text := corrections.get(index)) is not None:
            status = "error" if text.startswith("Error") else "success"
            message = message.model_copy(update={"content": text, "status": status})
        shown.append(message)
        if isinstance(message, AIMessage) and message.tool_calls:
            turn = itertools.takewhile(lambda later: not isinstance(later, AIMessage), messages[index + 1 :])
            answered = {later.tool_call_id for later in turn if isinstance(later, ToolMessage)}
            shown.extend(
                ToolMessage(CUT_SHORT, tool_call_id=call["id"], name=call["name"], status="error")
                for call in message.tool_calls
                if call["id"] not in answered
            )
    return shown


def tools_of(
    tools: Sequence[BaseTool | Callable[..., Any]],
    *,
    context: Any = None,
    state: Mapping[str, Any] | None = None,
    store: BaseStore | None = None,
    config: RunnableConfig | None = None,
) -> dict[str, Runner]:
    """The tools as `Store` and `Runtime` take them, to send what a past run held.

    The other arguments are what the tools are given in the place of that run's.
    """
    node, builder = ToolNode(tools, handle_tool_errors=False), StateGraph[Any, Any](dict)
    graph = builder.add_node(node).add_edge(START, node.get_name()).compile(store=store, checkpointer=False)

    async def run(name: str, judged: dict[str, Any]) -> ToolMessage:
        call = {"name": name, "args": judged, "id": current_request().idempotency_key or name}
        messages = [*(state or {}).get("messages", ()), AIMessage("", tool_calls=[call])]
        outcome = await graph.ainvoke({**(state or {}), "messages": messages}, config, context=context)
        return _checked(name, outcome["messages"][-1])

    return {
        name: Runner(functools.partial(run, name), is_async=True, render=_content)
        for name in node.tools_by_name
    }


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
            calls = [call["id"] or "" for call in message.tool_calls]
            task.transcript.awaited.update(calls)
            task.transcript.order.expect(calls)
            task.output(str(message.text))


def wrap_tool_call(request: ToolCallRequest, handler: Callable[[ToolCallRequest], Outcome]) -> Outcome:
    def run(judged: dict[str, Any]) -> ToolMessage:
        with call.uninterrupted():
            return _checked(call.name, handler(call.carrying(judged)))

    call = _Call(request, Runner(run, is_async=False, render=_content))
    task, arrive = call.task, functools.partial(call.task.transcript.order.arrive, call.id)
    task.transcript.order.wait_for_turn(call.id)
    if outcome := call.mistake():
        arrive()
    elif call.name in task.subagents:
        arrive()
        with task.delegating(call.name):
            outcome = _message_only(call.name, handler(request))
    else:
        with contextlib.suppress(Stopped):
            turn = task.turn([(call.name, request.tool_call["args"])], call.runner)
            outcome = call.message(turn.run(arrive)[0])
    return outcome or call.stopped()


async def awrap_tool_call(
    request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Outcome]]
) -> Outcome:
    async def run(judged: dict[str, Any]) -> ToolMessage:
        with call.uninterrupted():
            return _checked(call.name, await handler(call.carrying(judged)))

    call = _Call(request, Runner(run, is_async=True, render=_content))
    if outcome := call.mistake():
        return outcome
    if call.name in call.task.subagents:
        with call.task.delegating(call.name):
            return _message_only(call.name, await handler(request))
    else:
        with contextlib.suppress(Stopped):
            return call.message(await call.task.acall(call.name, request.tool_call["args"], call.runner))
    return call.stopped()


class _Call:
    def __init__(self, request: ToolCallRequest, runner: Runner) -> None:
        self._request, self.runner = request, runner
        self.id = request.tool_call["id"] or ""
        self.name = request.tool_call["name"]
        self.task = current(self.name)
        self.task.transcript.awaited.discard(self.id)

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

    def stopped(self) -> ToolMessage:
        return self._error(self.task.stop_notice or CUT_SHORT)

    def message(self, answer: Answer) -> ToolMessage:
        if answer.status in ("failed", "refused"):
            return self._error(answer.text)
        if self.runner.shows_all(answer):
            return _checked(self.name, self.runner.result)
        text = self.task.told(self.name, self._request.tool_call["args"], answer, self.runner)
        return ToolMessage(text, tool_call_id=self.id, name=self.name)

    def _error(self, text: str) -> ToolMessage:
        return ToolMessage(text, tool_call_id=self.id, name=self.name, status="error")


def _message_only(tool: str, outcome: object) -> ToolMessage:
    if not isinstance(outcome, ToolMessage):
        raise refusal(f"{tool} returned a Command, whose changes would pass by the gate")
    return outcome


def _checked(tool: str, outcome: object) -> ToolMessage:
    message = _message_only(tool, outcome)
    if message.status == "error":
        raise Failed(_content(message))
    return message


def _content(message: ToolMessage) -> str:
    text = text_of_blocks(message.content) if isinstance(message.content, list) else None
    return as_text(message.content) if text is None else text
