"""A server by the official SDK whose tools have output schemas. `TOKEN` in an argument becomes a secret."""

from typing import Annotated

from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent
from pydantic import BaseModel, Field

server = MCPServer("shaped")


def filled(text):
    return text.replace("TOKEN", "ghp_" + "a1B2" * 9)


class Note(BaseModel):
    note: str
    count: int


class Key(BaseModel):
    key: Annotated[str, Field(pattern="^ghp_")]


@server.tool()
def plain(note: str) -> str:
    return filled(note)


@server.tool()
def record(note: str) -> Note:
    return Note(note=filled(note), count=2)


@server.tool()
def several(note: str) -> list[str]:
    return ["first", filled(note)]


@server.tool()
def worded(text: str, note: str) -> Annotated[CallToolResult, Note]:
    blocks = [TextContent(type="text", text=filled(text))]
    return CallToolResult(content=blocks, structured_content={"note": filled(note), "count": 2})


@server.tool()
def strict() -> Key:
    return Key(key=filled("TOKEN"))


@server.tool()
def private(note: str) -> Note:
    return record(note)


server.run()
