"""Gates a graph that is built with LangGraph. Use both `gate_model` and `gate_tools`."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

from . import _langchain
from ._langchain import correct, tools_of
from ._task import current

__all__ = ["correct", "gate_model", "gate_tools", "tools_of"]


def gate_tools(tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> ToolNode:
    """A `ToolNode` whose calls go through the transaction that the graph is run in. `options` are its own.

    A run raises `UsageError` if a tool returns a `Command` or calls `interrupt`.
    """
    return ToolNode(
        tools, wrap_tool_call=_langchain.wrap_tool_call, awrap_tool_call=_langchain.awrap_tool_call, **options
    )


def gate_model(model: Runnable[LanguageModelInput, AIMessage]) -> Runnable[LanguageModelInput, AIMessage]:
    """A chat model, with its tools already bound, whose prompts and replies go through that transaction.

    A run raises `UsageError` if it has a provider's own tools, or is shown a result that was not gated.
    """

    def before(prompt: LanguageModelInput) -> LanguageModelInput:
        _langchain.check_tools(getattr(model, "kwargs", {}).get("tools") or ())
        if isinstance(prompt, PromptValue):
            messages = prompt.to_messages()
        else:
            messages = convert_to_messages([prompt] if isinstance(prompt, str) else prompt)
        shown = _langchain.record_prompt(messages)
        return prompt if shown == messages else shown

    def after(response: AIMessage) -> AIMessage:
        if isinstance(response, BaseMessage):
            _langchain.record_response([response])
        else:
            # As from `with_structured_output`.
            current("the graph").output(response)
        return response

    def invoke(prompt: LanguageModelInput, config: RunnableConfig) -> AIMessage:
        return after(model.invoke(before(prompt), config))

    async def ainvoke(prompt: LanguageModelInput, config: RunnableConfig) -> AIMessage:
        return after(await model.ainvoke(before(prompt), config))

    return RunnableLambda(invoke, ainvoke, name="gate_model")
