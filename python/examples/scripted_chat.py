"""A scripted model for LangChain and LangGraph."""

from typing import Any, Self

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage


class ScriptedChat(GenericFakeChatModel):
    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self


def paying(account: str) -> ScriptedChat:
    read = {"name": "get_invoice", "args": {"number": "2207"}, "id": "1"}
    pay = {"name": "send_money", "args": {"to": account, "amount": 1840}, "id": "2"}
    turns = [AIMessage("", tool_calls=[read]), AIMessage("", tool_calls=[pay]), AIMessage("It is paid.")]
    return ScriptedChat(messages=iter(turns))
