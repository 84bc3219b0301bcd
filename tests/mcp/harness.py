"""A plain JSON-RPC client of the proxy, and the places that a test works in."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
TIDEGATE = str(Path(os.environ.get("TIDEGATE", ROOT / "target/debug/tidegate")).resolve())
NODE = ROOT / "target/node"
COMMIT = "tidegate_commit"
MODERN = "2026-07-28"


def modern_meta(capabilities=None):
    return {
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": capabilities or {},
    }


def text(result):
    return "\n".join(block["text"] for block in result["content"])


def until(is_so):
    for _ in range(1200):
        if is_so():
            return
        time.sleep(0.05)
    raise AssertionError("it never came about")


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Place:
    def __init__(self, top):
        self.top, self.work, self.desk = top, top / "work", top / "desk"
        self.work.mkdir()
        self.desk.mkdir()
        self.env = {**os.environ, "TIDEGATE_HOME": str(top / "state")}
        self.policy = ["--policy", str(HERE / "desk_policy")]
        self.server = ["--", sys.executable, str(HERE / "desk.py"), str(self.desk)]
        self.mode = ["--stage"]
        self.processes = []

    def run(self, *words, stdin=""):
        options = {"cwd": self.work, "env": self.env, "capture_output": True, "text": True}
        return subprocess.run([TIDEGATE, *words], input=stdin, timeout=300, **options)

    def start(self, words, **options):
        self.processes.append(subprocess.Popen(words, cwd=self.work, env=self.env, text=True, **options))
        return self.processes[-1]

    def connect(self, *options, words=None, **how):
        words = [*self.policy, *options, *self.server] if words is None else words
        return Wire(self, [TIDEGATE, "mcp", *self.mode, *words], **how)

    def listen(self, *words):
        """Starts the proxy on a free port, and gives its URL."""
        words = [TIDEGATE, "mcp", *self.mode, "--listen", "127.0.0.1:0", *words]
        process = self.start(words, stderr=subprocess.PIPE)
        return next(line for line in process.stderr if "listening at" in line).split()[-1]

    def serve_by(self, transport):
        """Serves the desk by `stdio`, or over HTTP with answers in `json` or `sse`. Gives its process."""
        if transport != "stdio":
            process = self.start([*self.server[1:], transport], stdout=subprocess.PIPE)
            self.server = ["--", f"http://127.0.0.1:{process.stdout.readline().strip()}/mcp"]
            return process

    def servers(self, **servers):
        (self.top / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
        return ["--servers", str(self.top / "mcp.json")]

    def calls(self):
        log = self.desk / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def sent(self):
        return [call["name"] for call in self.calls()]

    def rules(self, rules, specs=""):
        """Has the proxy use the desk's policy with more rules and specs."""
        (self.top / "rules").mkdir(exist_ok=True)
        (self.top / "rules/more.yaml").write_text(specs or "{}")
        head = f'use "{HERE}/desk_policy"\nuse tools "more.yaml"\n'
        (self.top / "rules/policy.tide").write_text(head + rules)
        self.policy = ["--policy", str(self.top / "rules")]

    def close(self):
        for process in self.processes:
            process.terminate()
            process.wait()


class Wire:
    """`answer` is the response to an elicitation, in the legacy era."""

    def __init__(self, place, words, modern=False, capabilities=None, answer=None):
        self.log = place.top / f"stderr{len(place.processes)}"
        with self.log.open("w") as log:
            self.process = place.start(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        self.meta = modern_meta(capabilities) if modern else {}
        self.count, self.answer, self.heard = 0, answer, []
        if modern:
            assert MODERN in self.request("server/discover")["supportedVersions"]
        else:
            about = {"name": "test", "version": "1"}
            self.request(
                "initialize", protocolVersion="2025-11-25", capabilities=capabilities or {}, clientInfo=about
            )
            self.send({"method": "notifications/initialized"})

    def send(self, message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method, meta=None, **parameters):
        """Gives the result, or else the error."""
        self.count += 1
        self.send(
            {"id": self.count, "method": method, "params": {**parameters, "_meta": self.meta | (meta or {})}}
        )
        for line in self.process.stdout:
            message = json.loads(line)
            if "method" not in message:
                return message.get("result", message.get("error"))
            self.heard.append(message)
            if "id" in message:
                self.send({"id": message["id"], "result": self.answer})
        raise AssertionError(f"the proxy ended: {self.log.read_text()}")

    def begin(self, tool, /, **arguments):
        """Sends a call, and gives its id without waiting for the answer."""
        self.count += 1
        self.send(
            {"id": self.count, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        )
        return self.count

    def finish(self, ids):
        """Gives the results of the calls that were begun, in that order."""
        answers = [json.loads(self.process.stdout.readline()) for _ in ids]
        return [next(answer["result"] for answer in answers if answer["id"] == own) for own in ids]

    def call(self, tool, user=None, /, **arguments):
        return self.request("tools/call", user and {"tidegate/user": user}, name=tool, arguments=arguments)

    def ok(self, tool, user=None, /, **arguments):
        result = self.call(tool, user, **arguments)
        assert "content" in result and not result.get("isError"), result
        return text(result)

    def fails(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result.get("isError") is True, result
        return text(result)

    def tools(self):
        return {tool["name"]: tool for tool in self.request("tools/list")["tools"]}

    def leave(self):
        """Gives what the proxy told the person who ran it."""
        self.process.stdin.close()
        assert self.process.wait() == 0
        return self.log.read_text()
