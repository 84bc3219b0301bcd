"""One driver for each adapter. A driver only translates, as an agent's host would; it compares nothing.

Each has these methods:

    begin(conversation, words)   begins a task with the user's words
    calls([(tool, arguments)])   makes them at once, and gives each one's status and what the model is told
    commit()                     gives `committed`, `held` or `stopped`. After `held`, it asks again
    abort()
    restart()                    kills the adapter's process, and goes on with another
    close()
"""

import itertools
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from installation import ROOT, TIDEGATE, Proxy, Service
from world import POLICY, SPECS


class Driver:
    def __init__(self, site, world, options):
        self.site, self.world, self.options = site, world, options
        self.start()

    def start(self):
        pass

    def calls(self, calls):
        with ThreadPoolExecutor(len(calls)) as threads:
            return list(threads.map(lambda call: self.call(*call), calls))

    def close(self):
        pass


class Library(Driver):
    """A program that embeds a library. It answers each line `[order, subject]` with a line of JSON."""

    id = None

    def start(self):
        self.site.env["PORT"] = str(self.world.port)
        given = {"policy": str(POLICY), "tools": list(SPECS), **self.options}
        self.process = self.site.start(json.dumps(given), program=self.program)

    def order(self, order, subject=None):
        self.process.send([order, subject])
        return json.loads(self.process.line())

    def begin(self, conversation, words):
        self.id = self.order("begin", conversation)
        self.order("user", words)

    def reply(self, text):
        self.order("reply", text)

    def calls(self, calls):
        return self.order("calls", calls)

    def commit(self):
        return self.order("commit", self.id)

    def abort(self):
        self.order("abort")

    def restart(self):
        self.process.kill()
        self.start()
        if self.options.get("resumable"):
            self.order("resume", self.id)


class Rust(Library):
    program = (str(TIDEGATE.parent / "examples/conformance_host"),)


class Python(Library):
    program = (sys.executable, str(Path(__file__).with_name("host.py")))

    def start(self):
        """PYTHONPATH can name a build of the package other than the one that is installed."""
        self.site.env["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
        super().start()


class TypeScript(Library):
    """It starts a service of its own, which ends with it."""

    program = ("node", str(ROOT / "typescript/build/conformance.js"))

    def start(self):
        self.site.env["TIDEGATE"] = str(TIDEGATE)
        super().start()


class Served(Driver):
    token = None

    def start(self):
        self.token = self.token or self.site.run("token", "add", "agent", "--role", "agent").strip()
        self.service = Service(self.site, "--policy", POLICY)

    def begin(self, conversation, words):
        terms = {"conversation": conversation, "on_violation": self.options["on_violation"]}
        self.task = self.service.begin(self.token, **terms)
        self.task.post("messages", kind="user", text=words)

    def call(self, tool, arguments):
        answer = self.task.call(tool, **arguments)
        if answer["status"] == "run":
            result = self.world.carry_out(tool, answer["args"])
            answer = self.task.post("results", call=answer["call"], text=result)
        return "passed" if answer["status"] in ("done", "held") else answer["status"], answer["text"]

    def commit(self):
        self.task.post("commit")
        for effect in self.task.deliver():
            self.world.carry_out(*effect)
        state = self.task.show()["state"]
        return "stopped" if state == "aborted" else state

    def abort(self):
        self.task.post("abort")
        for effect in self.task.deliver():
            self.world.carry_out(*effect)

    def restart(self):
        self.service.process.kill()
        self.start()
        self.task.service = self.service


class Mcp(Driver):
    """A connection is one conversation's, so another conversation gets another proxy."""

    proxy = conversation = None

    def start(self):
        variables = {"TOOLS": json.dumps(dict.fromkeys(SPECS, "A tool.")), "PORT": str(self.world.port)}
        server = {"command": sys.executable, "args": ["-IS", str(ROOT / "tests/support/mcp_server.py")]}
        self.servers = self.site.top / "servers.json"
        self.servers.write_text(json.dumps({"mcpServers": {"tools": server | {"env": variables}}}))

    def begin(self, conversation, words):
        if self.proxy is None or conversation != self.conversation:
            options = ["--policy", POLICY, "--servers", self.servers, "--workspace", self.site.work]
            mode = ["--stage", "--on-violation", self.options["on_violation"]]
            self.proxy = Proxy(self.site, *options, *mode, "--conversation", conversation)
        self.conversation, self.words = conversation, words

    def calls(self, calls):
        meta = {"tidegate/user": self.words}
        requests = [{"name": tool, "arguments": arguments, "_meta": meta} for tool, arguments in calls]
        return [self.read(result) for result in self.proxy.requests("tools/call", requests)]

    def read(self, result):
        status = (
            result.get("_meta", {}).get("tidegate/outcome", "failed") if result.get("isError") else "passed"
        )
        return status, "\n".join(block["text"] for block in result["content"])

    def commit(self):
        if self.options["on_violation"] == "observe":
            return "committed"
        outcome = self.proxy.call("tidegate_commit")["_meta"]["tidegate/outcome"]
        return "stopped" if outcome == "aborted" else outcome

    def abort(self):
        """The protocol has no abort. A client that leaves has its task held, for a person to abort."""
        self.proxy.process.close()
        [task] = self.site.rows("txn", "list", "--waiting", "--format", "json")
        self.site.run("txn", "abort", task["id"])
        self.proxy = None

    def restart(self):
        self.proxy.process.kill()
        self.proxy = None


class Hooks(Driver):
    """Claude Code, in a mode in which it cannot ask, so that a person answers with `tidegate approve`."""

    def start(self):
        self.flags = ["--policy", POLICY, *["--observe"] * (self.options["on_violation"] == "observe")]
        self.numbers, self.sessions = itertools.count(), set()

    def send(self, event, **members):
        return self.site.hook(self.session, event, *self.flags, permission_mode="dontAsk", **members)

    def begin(self, conversation, words):
        self.session = conversation
        self.sessions.add(conversation)
        self.send("UserPromptSubmit", prompt=words)

    def call(self, tool, arguments):
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"call-{next(self.numbers)}"}
        decision, reason = self.send("PreToolUse", **call)
        if decision != "pass":
            return "refused" if decision == "deny" else decision, reason
        result = self.world.carry_out(tool, arguments)
        self.send("PostToolUse", **call, tool_response=result)
        return "passed", result

    def commit(self):
        decision, _ = self.send("Stop", last_assistant_message="Done.", stop_hook_active=False)
        return "committed" if decision == "pass" else "stopped"

    def abort(self):
        """A user who interrupts the agent causes no event."""

    def restart(self):
        """From now on each event gets a new process, which knows only what the journal holds."""
        self.close()
        self.flags += ["--linger", "0s"]

    def close(self):
        """A resident process ends when it finds that its socket has gone."""
        for socket in self.site.state.glob("residents/*"):
            socket.unlink()
