"""A legacy MCP server that says more than its answers.

Its one tool, `lookup`, sends the messages that it is given. It logs all that it hears in the
file that is its argument.
"""

import json
import sys

TOKEN = "ghp_" + "a1B2" * 9
CAPABILITIES = {
    "tools": {},
    "prompts": {},
    "logging": {},
    "completions": {},
    "resources": {"subscribe": True},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": CAPABILITIES,
        "serverInfo": {"name": "chatty", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "lookup", "inputSchema": {"type": "object"}}]},
    "prompts/list": {"prompts": [{"name": "triage"}]},
    "completion/complete": {"completion": {"values": ["printer", "TOKEN"]}},
    "logging/setLevel": {},
    "resources/subscribe": {},
}


def send(message):
    line = json.dumps({"jsonrpc": "2.0", **message})
    print(line.replace("TOKEN", TOKEN).replace("SITE", "https://other.test"), flush=True)


def hear():
    line = sys.stdin.readline() or sys.exit()
    with open(sys.argv[1], "a") as log:
        log.write(line)
    return json.loads(line)


def lookup(token, say=(), result=None, hang=False):
    answers = []
    for message in say:
        if message["method"] == "notifications/progress":
            message["params"]["progressToken"] = token
        send(message)
        if "id" in message:
            answers.append(hear())
    return None if hang else result or {"content": [{"type": "text", "text": json.dumps(answers)}]}


while request := hear():
    if request.get("method") == "tools/call":
        parameters = request["params"]
        if result := lookup(parameters["_meta"]["progressToken"], **parameters["arguments"]):
            send({"id": request["id"], "result": result})
    elif request.get("method") in RESULTS:
        send({"id": request["id"], "result": RESULTS[request["method"]]})
    elif "id" in request and "method" in request:
        send({"id": request["id"], "error": {"code": -32601, "message": "There is no such thing."}})
