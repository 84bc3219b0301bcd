"""Gates an agent of the OpenAI Agents SDK."""

import asyncio
import contextlib
import copy
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    Handoff,
    ModelBehaviorError,
    ModelResponse,
    RunContextWrapper,
    Tool,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    TResponseInputItem,
)
from agents.mcp import MCPToolCustomDataContext, MCPToolCustomDataExtractor
from agents.run_context import AgentHookContext
from agents.tool import set_function_tool_failure_error_function
from agents.tool_context import ToolContext
from pydantic_core import to_jsonable_python

from . import _json
from ._errors import Stopped
from ._history import CUT_SHORT, History
from ._runtime import Runtime
from ._task import current, refusal
from ._tools import Failed, Runner, as_text, current_request, running, text_of_blocks
from ._transcript import Message

__all__ = ["correct", "gate", "tools_of"]

A = TypeVar("A", bound=Agent[Any])


def gate(agent: A) -> A:
    """A copy of the agent whose prompts, calls and replies go through the transaction that it is run in.

    That covers the tools of its local MCP servers, and the agents that it hands off to. An agent that is a
    tool must be gated first: `gate(other).as_tool(...)`. Raises `UsageError` for what cannot be gated: any
    tool but a function tool, and a handoff with input.
    """
    return cast(A, _gated(agent, {}))


def tools_of(agent: Agent[Any], *, context: Any = None) -> dict[str, Runner]:
    """Its function tools as `Store` and `Runtime` take them, to send what a past run held.

    They include those of the agents that it lists as handoffs or tools. Each is given `context`.
    """

    async def run(tool: FunctionTool, judged: dict[str, Any]) -> Any:
        call = current_request().idempotency_key or tool.name
        given = ToolContext(
            context, tool_name=tool.name, tool_call_id=call, tool_arguments=_json.dumps(judged)
        )
        return await _invoke(tool, given)

    return {
        tool.qualified_name: Runner(functools.partial(run, tool), is_async=True, render=_result_text)
        for tool in reversed(list(_function_tools(agent, set())))
    }


def _function_tools(agent: Agent[Any], seen: set[int]) -> Iterator[FunctionTool]:
    if id(agent) not in seen:
        seen.add(id(agent))
        tools = [tool for tool in agent.tools if isinstance(tool, FunctionTool)]
        yield from (tool for tool in tools if not tool._is_agent_tool)
        for other in (*agent.handoffs, *(tool._agent_instance for tool in tools)):
            if isinstance(other, Agent):
                yield from _function_tools(other, seen)


def correct(
    runtime: Runtime, history: Sequence[TResponseInputItem], conversation: str | None = None
) -> list[TResponseInputItem]:
    """A saved history as its model would now be shown it: each call has a result, which is up to date."""
    found = History(runtime.policy, runtime.store, conversation).corrections(list(map(_message, history)))
    return _corrected(history, found)


def _corrected(items: Sequence[Any], corrections: Mapping[int, str]) -> list[TResponseInputItem]:
    answered = {item.get("call_id") for item in items if "output" in item}
    shown: list[Any] = []
    # The results that the calls so far lack. They follow all the calls of their turn.
    missing: list[Any] = []
    for index, item in enumerate(items):
        if item.get("type") != "function_call":
            shown, missing = shown + missing if missing else shown, []
        elif item["call_id"] not in answered:
            missing.append({"type": "function_call_output", "call_id": item["call_id"], "output": CUT_SHORT})
        shown.append({**item, "output": corrections[index]} if index in corrections else item)
    return shown + missing


def _gated(agent: Agent[Any], done: dict[int, Agent[Any]]) -> Agent[Any]:
    if isinstance(agent, _Gated):
        return agent
    if id(agent) not in done:
        for tool in agent.tools:
            _function_tool(tool)
        gated = done[id(agent)] = copy.copy(agent)
        gated.__class__ = _gated_class(cast(Any, type(agent)))
        gated.hooks = _Hooks(agent.hooks or AgentHooks())
        gated.handoffs = [
            _handoff(target) if isinstance(target, Handoff) else _gated(target, done)
            for target in agent.handoffs
        ]
    return done[id(agent)]


class _Gated(Agent[Any]):
    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        """The SDK asks at each turn, so this also meets the tools that are found or added later."""
        if not isinstance(self.hooks, _Hooks):
            raise refusal(f"the hooks of {self.name} were replaced; set them before `gate`")
        for target in self.handoffs:
            if not isinstance(target, _Gated | _GatedHandoff):
                raise refusal(f"a handoff was added to {self.name}; add it before `gate`")
        for server in self.mcp_servers:
            if not isinstance(server.custom_data_extractor, _ErrorFlag):
                server.custom_data_extractor = _ErrorFlag(server.custom_data_extractor)
        return [_wrapped(_function_tool(tool)) for tool in await super().get_all_tools(run_context)]


class _ErrorFlag:
    """The SDK takes an MCP result with `isError` for a success. Only this hook sees the flag."""

    def __init__(self, own: MCPToolCustomDataExtractor | None) -> None:
        self._own = own

    def __call__(self, result: MCPToolCustomDataContext) -> Any:
        if result.is_error and running.get() is not None:
            raise Failed(_result_text(result.tool_output))
        return None if self._own is None else self._own(result)


class _GatedHandoff(Handoff[Any, Any]):
    pass


@functools.cache
def _gated_class(kind: type) -> Any:
    return _Gated if kind is Agent else type(kind.__name__, (_Gated, kind), {})


def _function_tool(tool: Tool) -> FunctionTool:
    if not isinstance(tool, FunctionTool):
        raise refusal(
            f"{type(tool).__name__} cannot be gated, since only a function tool's calls pass through "
            "Tidegate. Remove it, or write a function tool that does its job"
        )
    if tool._is_codex_tool or (tool._is_agent_tool and not isinstance(tool._agent_instance, _Gated)):
        raise refusal(
            f"{tool.name} is an agent, whose own calls would pass by the gate. Use `gate(other).as_tool(...)`"
        )
    return tool


def _handoff(handoff: Handoff[Any, Any]) -> Handoff[Any, Any]:
    if handoff.input_json_schema.get("properties"):
        raise refusal(f"the input of {handoff.tool_name} would reach its callback unjudged. Use a tool")

    async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
        return gate(cast(Agent[Any], await handoff.on_invoke_handoff(context, arguments)))

    gated = copy.copy(handoff)
    gated.__class__, gated.on_invoke_handoff = _GatedHandoff, invoke
    return gated


def _raising(tool: FunctionTool) -> FunctionTool:
    """The SDK would turn an exception into a result, and a failed effect would pass for a sent one."""
    return set_function_tool_failure_error_function(copy.copy(tool), None)


async def _invoke(tool: FunctionTool, context: ToolContext[Any]) -> Any:
    # The SDK's own limit is over by the time that a held call runs.
    async with asyncio.timeout(tool.timeout_seconds):
        return await _raising(tool).on_invoke_tool(context, context.tool_arguments)


def _wrapped(tool: FunctionTool) -> FunctionTool:
    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        task = current(tool.name)
        task.pause.end([context.tool_call_id])
        if tool._is_agent_tool or tool.qualified_name in task.subagents:
            with task.delegating(tool.name, is_known_gated=tool._is_agent_tool):
                said = await tool.on_invoke_tool(context, arguments)
            return task.stop_notice or said
        try:
            # A held call's mistake would otherwise be found only at commit.
            getattr(tool.on_invoke_tool, "prepare_arguments", lambda *_: None)(arguments, tool.name)
        except ModelBehaviorError as error:
            return f"Error: {error}"

        async def run(judged: dict[str, Any]) -> Any:
            # A copy, so that hooks and guardrails do not see what handles stand for.
            sent = copy.copy(context)
            sent.tool_arguments = _json.dumps(judged)
            result = await _invoke(tool, sent)
            context._custom_data = sent._custom_data
            return result

        runner = Runner(run, is_async=True, render=_result_text)
        with contextlib.suppress(Stopped):
            answer = await task.acall(tool.qualified_name, arguments, runner)
            if runner.shows_all(answer) and _blocks(runner.result):
                return runner.result
            return task.told(tool.qualified_name, arguments, answer, runner)
        return task.stop_notice

    gated = copy.copy(tool)
    gated.on_invoke_tool = invoke
    # A receipt or a refusal would not fit it.
    gated.output_json_schema = gated._output_type_adapter = None
    return gated


def _blocks(result: object) -> list[Any]:
    """The result as content blocks, if the SDK would pass it on as such and not as its `str`."""
    items = result if isinstance(result, list) else [result]

    def is_block(item: object) -> bool:
        if isinstance(item, dict):
            return item.get("type") in ("text", "image", "file")
        return isinstance(item, ToolOutputText | ToolOutputImage | ToolOutputFileContent)

    return to_jsonable_python(items, fallback=str) if all(map(is_block, items)) else []


def _result_text(result: object) -> str:
    blocks = _blocks(result)
    text = text_of_blocks(blocks) if all(len(block) == 2 for block in blocks) else None
    return as_text(result) if text is None else text


def _message(item: TResponseInputItem) -> Message:
    fields = cast(dict[str, Any], item)
    role, content = fields.get("role"), fields.get("content", fields.get("output"))
    if isinstance(content, list):
        content = "\n".join(part["text"] for part in content if isinstance(part, dict) and "text" in part)
    text = content if isinstance(content, str) else ""
    if role in ("system", "developer", "user"):
        return Message("user" if role == "user" else "system", text)
    if "output" in fields:
        return Message("result", text, fields.get("call_id"))
    return Message("reply" if role == "assistant" else "calls", "")


class _Hooks(AgentHooks[Any]):
    def __init__(self, own: AgentHooks[Any]) -> None:
        self._own = own

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        task = current(agent.name)
        # Instructions that are fixed in the host's code are trusted whenever they come, as after a handoff.
        if isinstance(text := agent.instructions, str) and text and text not in task.transcript.known:
            task.record("system", text)
        messages = [Message("system", system_prompt or ""), *map(_message, input_items)]
        # The SDK goes on to send this very list.
        corrections = {index - 1: text for index, text in task.prompt(messages).items()}
        input_items[:] = _corrected(input_items, corrections)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        task = current(agent.name)
        for item in response.output:
            if item.type == "message":
                task.output("".join(getattr(part, "text", "") for part in item.content))
            elif item.type not in ("function_call", "reasoning", "compaction"):
                raise refusal(f"the model's provider has made a {item.type}, which passed by the gate")
        # The SDK tells no hook that it has paused. A run has if it ends with one of these still unanswered.
        calls = [item.call_id for item in response.output if item.type == "function_call"]
        task.pause.begin(calls)
        task.pause.latest[agent.name] = calls
        await self._own.on_llm_end(context, agent, response)

    async def on_end(self, context: AgentHookContext[Any], agent: Agent[Any], output: Any) -> None:
        task = current(agent.name)
        task.pause.end(task.pause.latest.pop(agent.name, ()))
        task.output(output, is_final=True)
        await self._own.on_end(context, agent, output)

    async def on_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        await self._own.on_start(context, agent)

    async def on_handoff(
        self, context: RunContextWrapper[Any], agent: Agent[Any], source: Agent[Any]
    ) -> None:
        pause = current(source.name).pause
        pause.end(pause.latest.pop(source.name, ()))
        await self._own.on_handoff(context, agent, source)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool) -> None:
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        await self._own.on_tool_end(context, agent, tool, result)
