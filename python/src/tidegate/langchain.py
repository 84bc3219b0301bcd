"""Gates an agent that LangChain's `create_agent` has made."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langgraph.runtime import Runtime

from . import _langchain
from ._langchain import correct, tools_of
from ._task import current

__all__ = ["Gate", "correct", "tools_of"]


class Gate(AgentMiddleware[AgentState[Any], Any, Any]):
    """Middleware that takes prompts, calls and replies through the transaction that the agent is run in.

    List it last, so that it sees what other middleware has changed. A run raises `UsageError` for what cannot
    be gated: a provider's own tools, and a tool that returns a `Command` or calls `interrupt`.
    """

    def before_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        # Before other middleware can put a model's summary in the user's role.
        _langchain.record_prompt(state["messages"], is_whole=False)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return _after(handler(_before(request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return _after(await handler(_before(request)))

    wrap_tool_call = staticmethod(_langchain.wrap_tool_call)
    awrap_tool_call = staticmethod(_langchain.awrap_tool_call)

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        # A tool with `return_direct`, or other middleware, may have had the last word.
        if state["messages"] and state.get("structured_response") is None:
            current().output(str(state["messages"][-1].text), is_final=True)


def _before(request: ModelRequest[Any]) -> ModelRequest[Any]:
    _langchain.check_tools(request.tools)
    system = [request.system_message] if request.system_message else []
    return request.override(messages=_langchain.record_prompt([*system, *request.messages])[len(system) :])


def _after(response: ModelResponse[Any]) -> ModelResponse[Any]:
    _langchain.record_response(response.result)
    current().output(response.structured_response)
    return response
