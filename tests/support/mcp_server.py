#!/usr/bin/env python3
"""An MCP server with the tools that the variable TOOLS describes, as a JSON map from name to description.

It carries out `read_file` and `write_file` itself. It posts any other call to the test's server on the
loopback port PORT, or just answers "done" if there is none. Calls overlap, each on its own thread.
"""

import json
import os
import sys
import threading


def carry_out(name, arguments):
    if name == "read_file":
        with open(arguments["path"]) as file:
            return file.read()
    if name == "write_file":
        with open(arguments["path"], "w") as file:
            file.write(arguments["text"])
    elif "PORT" in os.environ:
        # Imported here because it is slow, and a call on files starts a server of its own.
        import http.client

        connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["PORT"]))
        connection.request("POST", f"/{name}", json.dumps(arguments))
        return connection.getresponse().read().decode()
    return "done"


def result(method, parameters):
    if method == "initialize":
        about = {"name": "test", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        tools, schema = json.loads(os.environ["TOOLS"]).items(), {"type": "object"}
        return {"tools": [{"name": name, "description": text, "inputSchema": schema} for name, text in tools]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": carry_out(parameters["name"], parameters["arguments"])}]}
    return None


def respond(request):
    found = result(request["method"], request.get("params"))
    answer = (
        {"result": found} if found else {"error": {"code": -32601, "message": "There is no such method."}}
    )
    os.write(1, json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}).encode() + b"\n")


for request in map(json.loads, sys.stdin):
    if "id" in request:
        threading.Thread(target=respond, args=[request]).start()
