"""Streamable HTTP, towards clients and towards servers."""

import asyncio
import http.client
import json
import subprocess
import sys
from urllib.parse import urlsplit

import mcp
import pytest
from harness import COMMIT, MODERN, modern_meta, until

# A server made with the official SDK, which prints its port and then each call.
SERVER = """
import socket, uvicorn
from mcp.server.mcpserver import MCPServer

server = MCPServer("desk", log_level="ERROR")

@server.tool()
def create_ticket(title: str) -> str:
    print(title, flush=True)
    return "T-9"

listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
"""


async def approve(context, parameters):
    assert "refunds_need_a_person" in parameters.message
    return mcp.types.ElicitResult(action="accept", content={"approve": True})


@pytest.mark.parametrize(("mode", "paths"), [("legacy", ["", ""]), ("auto", ["/ann", "/bob"])])
def test_clients_have_conversations_of_their_own(place, mode, paths):
    url = place.listen(*place.policy, *place.server)

    async def drive():
        one, other = (mcp.Client(url + path, mode=mode, elicitation_callback=approve) for path in paths)
        async with one, other:
            await one.call_tool("create_ticket", {"title": "Printer"})
            await other.call_tool("refund", {"amount": 5})
            assert not (await other.call_tool(COMMIT)).is_error
            assert place.sent() == ["refund"]
            assert not (await one.call_tool(COMMIT)).is_error

    asyncio.run(drive())
    assert place.sent() == ["refund", "create_ticket"]


@pytest.mark.parametrize(("mode", "idle"), [("legacy", "8h"), ("auto", "1s")])
def test_a_task_is_held_once_its_session_ends_or_is_idle(place, mode, idle):
    url = place.listen("--idle", idle, *place.policy, *place.server)

    async def call(tool):
        async with mcp.Client(url, mode=mode) as client:
            return await client.call_tool(tool, {})

    asyncio.run(call("create_ticket"))
    until(lambda: "held" in place.run("txn", "list").stdout)
    assert not asyncio.run(call("lookup")).is_error and place.sent() == ["lookup"]


def test_only_a_client_with_the_token_is_let_in(place):
    place.env["TIDEGATE_MCP_TOKEN"] = "sesame"
    url = urlsplit(place.listen(*place.policy, *place.server))

    def status(**changes):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": modern_meta()}}
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": MODERN,
            "Mcp-Method": "tools/list",
            "Authorization": "Bearer sesame",
        }
        connection = http.client.HTTPConnection(url.netloc)
        connection.request("POST", url.path, json.dumps(body), headers | changes)
        return connection.getresponse().status

    assert status() == 200
    assert status(Authorization="Bearer other") == 401
    assert status(Origin="https://evil.test") == status(Host="evil.test") == 403


def test_a_server_is_reached_by_its_url(place):
    server = place.start([sys.executable, "-c", SERVER], stdout=subprocess.PIPE)
    url = f"http://127.0.0.1:{server.stdout.readline().strip()}/mcp"
    wire = place.connect(words=[*place.policy, "--", url])
    wire.ok("create_ticket", title="Printer")
    assert "T-9" in wire.ok(COMMIT)
    assert server.stdout.readline() == "Printer\n"


def test_a_server_is_given_its_headers(place):
    place.env["TIDEGATE_MCP_TOKEN"] = "sesame"
    url = place.listen("--observe", *place.policy, *place.server)
    assert place.run("mcp", "--list-tools", "--", url).returncode == 2
    desk = {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${TIDEGATE_MCP_TOKEN}"}}
    wire = place.connect(words=[*place.policy, *place.servers(desk=desk)])
    assert "desk__tidegate_commit" in wire.tools()
    assert "T-7" in wire.ok("lookup")
