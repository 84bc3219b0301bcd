"""Gates an agent of Pydantic AI."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from pydantic import ValidationError
from pydantic_ai import (
    Agent,
    AgentRunResult,
    DeferredToolRequests,
    FunctionToolset,
    RunContext,
    RunUsage,
    Tool,
    ToolDefinition,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.capabilities.abstract import WrapToolExecuteHandler
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    NativeToolCallPart,
    RetryPromptPart,
    SystemPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext

from . import _json
from ._errors import Rejected, Stopped
from ._history import CUT_SHORT, History
from ._runtime import Runtime
from ._signature import validated
from ._task import current, provider_refusal, refusal
from ._tools import Runner, as_text
from ._transcript import Message

__all__ = ["Gate", "correct", "tools_of"]

# The provider's search among the agent's own tools, which reaches nothing else.
_TOOL_SEARCH = "tool_search"
_OUTPUT_TOOL = "final_result"


@dataclass
class Gate(AbstractCapability[Any]):
    """A capability that takes prompts, calls and replies through the transaction that the agent is run in.

    A run raises `UsageError` for what cannot be gated: native tools, external tools, output functions, and
    a tool that defers itself.
    """

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        task, parameters = current(), request_context.model_request_parameters
        for native in parameters.native_tools:
            if native.kind != _TOOL_SEARCH:
                raise provider_refusal(type(native).__name__)
        for tool in parameters.function_tools:
            if tool.kind == "external":
                raise refusal(f"{tool.name} is run outside the agent, and cannot be gated")
        parts = parameters.instruction_parts or []
        instructions = [Message("system", part.content) for part in parts]
        messages = [*instructions, *_messages(request_context.messages, ctx.prompt)]
        if corrections := {messages[at].text: text for at, text in task.prompt(messages).items()}:
            request_context.messages = [_corrected(own, corrections) for own in request_context.messages]
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        task = current()
        for part in response.parts:
            if isinstance(part, NativeToolCallPart) and part.tool_name != _TOOL_SEARCH:
                raise refusal(f"the model's provider has run {part.tool_name}, which passed by the gate")
        task.output("".join(part.content for part in response.parts if isinstance(part, TextPart)))
        return response

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        # What the model wrote is judged. `args` has defaults in it, which the spec need not list.
        task = current(call.tool_name)
        # The framework's own reading of the text would round a long fraction.
        written = _json.loads(
            call.args if call.args and isinstance(call.args, str) else call.args_as_json_str()
        )
        task.pause.end([call.tool_call_id])
        if call.tool_name in task.subagents:
            with task.delegating(call.tool_name):
                return await handler(args)
            raise ToolFailed(task.stop_notice or CUT_SHORT)
        tools = ctx.tool_manager.tools if ctx.tool_manager else None

        async def run(judged: dict[str, Any]) -> Any:
            is_as_written = judged == written and not _json.is_exact(judged)
            sent = args if is_as_written else _arguments((tools or {})[call.tool_name].args_validator, judged)
            try:
                return await handler(sent)
            except (ApprovalRequired, CallDeferred):
                reason = f"{call.tool_name} deferred itself, and would be finished outside the gate"
                raise refusal(reason) from None

        runner = Runner(run, is_async=True, render=_result_text)
        with contextlib.suppress(Stopped):
            answer = await task.acall(call.tool_name, written, runner)
            if answer.status in ("failed", "refused"):
                raise ToolFailed(answer.text)
            if runner.shows_all(answer):
                return runner.result
            return task.told(call.tool_name, written, answer, runner)
        raise ToolFailed(task.stop_notice or CUT_SHORT)

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        if output_context.has_function:
            name = output_context.function_name or "an output function"
            raise refusal(f"{name} would be run with what the model wrote, unjudged. Use a tool")
        return output

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        task, output = current(), result.output
        if isinstance(output, DeferredToolRequests):
            task.pause.begin(call.tool_call_id for call in [*output.approvals, *output.calls])
        else:
            task.output(output, is_final=True)
        return result


def tools_of(agent: Agent[Any, Any], *, deps: Any = None) -> dict[str, Runner]:
    """Its function tools as `Store` and `Runtime` take them, to send what a past run held.

    Each is given `deps`.
    """

    async def run(tool: Tool[Any], judged: dict[str, Any]) -> Any:
        context = RunContext(deps=deps, model=cast(Any, agent.model), usage=RunUsage(), tool_name=tool.name)
        return await tool.function_schema.call(_arguments(tool.function_schema.validator, judged), context)

    return {
        name: Runner(functools.partial(run, tool), is_async=True, render=_result_text)
        for toolset in agent.toolsets
        if isinstance(toolset, FunctionToolset)
        for name, tool in toolset.tools.items()
    }


def correct(
    runtime: Runtime, history: Sequence[ModelMessage], conversation: str | None = None
) -> list[ModelMessage]:
    """A saved history as its model would now be shown it, with each result up to date."""
    messages = list(_messages(history, None))
    found = History(runtime.policy, runtime.store, conversation).corrections(messages)
    corrections = {messages[at].text: text for at, text in found.items()}
    return [_corrected(own, corrections) for own in history]


def _arguments(validator: Any, judged: dict[str, Any]) -> Any:
    try:
        return validated(validator, judged)
    except ValidationError:
        raise Rejected("its arguments are not valid once their ids and values are put in") from None


def _result_text(result: object) -> str:
    if not isinstance(result, ToolReturn):
        return as_text(result)
    return as_text([result.return_value, result.content] if result.content else result.return_value)


def _corrected(message: ModelMessage, corrections: dict[str, str]) -> ModelMessage:
    if not isinstance(message, ModelRequest):
        return message
    parts = list(message.parts)
    for index, part in enumerate(parts):
        if isinstance(part, ToolReturnPart) and isinstance(part.content, str) and part.content in corrections:
            notice: Any = corrections[part.content]
            parts[index] = replace(part, content=notice)
    return replace(message, parts=parts)


def _messages(messages: Sequence[ModelMessage], prompt: object) -> Iterator[Message]:
    for message in messages:
        if isinstance(message, ModelResponse):
            yield Message("calls" if message.tool_calls else "reply", "")
        # A tool's further content comes beside its result, in the user's role.
        has_results = any(isinstance(part, ToolReturnPart) for part in message.parts)
        for part in message.parts:
            if isinstance(part, SystemPromptPart):
                yield Message("system", part.content)
            elif isinstance(part, ToolReturnPart | RetryPromptPart):
                text = part.content if isinstance(part.content, str) else ""
                # The answer to a structured reply ends its turn.
                is_output = part.tool_name is not None and part.tool_name.startswith(_OUTPUT_TOOL)
                yield Message("reply" if is_output else "result", text, part.tool_call_id)
            elif isinstance(part, UserPromptPart) and (part.content == prompt or not has_results):
                items = [part.content] if isinstance(part.content, str) else part.content
                texts = (item.content if isinstance(item, TextContent) else item for item in items)
                yield Message("user", "\n".join(text for text in texts if isinstance(text, str)))
