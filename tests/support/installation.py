"""The `tidegate` command with a store of its own, and plain clients of its service, hooks and proxy."""

import http.client
import json
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
TIDEGATE = Path(os.environ.get("TIDEGATE", ROOT / "target/debug/tidegate")).resolve()
# Seconds after which something that should have ended is taken to hang.
PATIENCE = 120


class Installation:
    """Keeps its state in `top/state` and works in `top/work`. `store` is the URL of one in PostgreSQL."""

    def __init__(self, top, store=None):
        self.top, self.state, self.work = top, top / "state", top / "work"
        self.work.mkdir(parents=True, exist_ok=True)
        self.program = [str(TIDEGATE)]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(top / "home"), "TIDEGATE_HOME": str(self.state)}
        self.env |= {"USER": "ann"} | ({"TIDEGATE_STORE": store} if store else {})
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.communicate()

    def attempt(self, *words, stdin=""):
        options = {"cwd": self.work, "env": self.env, "capture_output": True, "text": True}
        return subprocess.run([*self.program, *map(str, words)], input=stdin, timeout=PATIENCE, **options)

    def run(self, *words, stdin="", status=0):
        """Gives the standard output of a command that must end with this status."""
        done = self.attempt(*words, stdin=stdin)
        assert done.returncode == status, f"{words}: {done.stdout}{done.stderr}"
        return done.stdout

    def rows(self, *words):
        """The same, for a command that prints JSON Lines."""
        return [json.loads(line) for line in self.run(*words).splitlines()]

    def start(self, *words, program=None):
        """Starts a process that lasts no longer than the installation."""
        return Process(self, [*(program or self.program), *map(str, words)])

    def hook(self, session, event, *options, **members):
        """Sends one of Claude Code's events. Gives the decision, or `pass`, and its reason."""
        event = {"session_id": session, "cwd": str(self.seen(self.work)), "hook_event_name": event, **members}
        answer = json.loads(self.run("hook", "claude-code", *options, stdin=json.dumps(event)) or "{}")
        own = answer.get("hookSpecificOutput", {})
        decision = own.get("permissionDecision", answer.get("decision", "pass"))
        return decision, own.get("permissionDecisionReason", answer.get("reason", ""))

    def seen(self, path):
        """The path as the command sees it."""
        return path


class Process:
    """A process that speaks in lines. If it ends too soon, its standard error says why."""

    def __init__(self, installation, words):
        descriptor, log = tempfile.mkstemp(suffix=".log", dir=installation.top.parent)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": descriptor}
        self.child = subprocess.Popen(words, cwd=installation.work, env=installation.env, text=True, **pipes)
        self.log = Path(log)
        os.close(descriptor)
        installation.processes.append(self.child)

    def send(self, message):
        print(json.dumps(message), file=self.child.stdin, flush=True)

    def line(self):
        line = self.child.stdout.readline()
        assert line, f"it ended: {self.log.read_text()}"
        return line

    def kill(self):
        self.child.kill()
        # Its output closes only when the processes that it started have gone too.
        self.child.stdout.read()
        self.child.wait()

    def close(self):
        """Ends its input, and waits for it to end by itself."""
        self.child.stdin.close()
        self.child.stdin = None
        assert self.child.wait(PATIENCE) == 0, self.log.read_text()


class Service:
    """An instance of `tidegate serve`, on a free port of loopback."""

    def __init__(self, installation, *options):
        self.process = installation.start("serve", "--listen", "127.0.0.1:0", "--log", "warn", *options)
        while not (line := self.process.line()).startswith("Listening on"):
            pass
        self.port = int(line.rsplit(":", 1)[1])

    def request(self, token, method, route, body=None):
        """Gives the status and the body."""
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, f"/v1/{route}", None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, json.load(response)
        finally:
            connection.close()

    def ok(self, token, method, route, body=None):
        status, answer = self.request(token, method, route, body)
        assert status < 300, f"{route}: {answer}"
        return answer

    def begin(self, token, **terms):
        return ServedTask(self, token, self.ok(token, "POST", "transactions", terms)["id"])


class ServedTask:
    """A transaction of the service, as the holder of a token reaches it."""

    def __init__(self, service, token, id):
        self.service, self.token, self.id = service, token, id

    def show(self):
        return self.service.ok(self.token, "GET", f"transactions/{self.id}")

    def post(self, route, **body):
        return self.service.ok(self.token, "POST", f"transactions/{self.id}/{route}", body)

    def call(self, tool, **args):
        return self.post("calls", calls=[{"tool": tool, "args": args}])["answers"][0]

    def run(self, tool, result, **args):
        """Makes a call that the client carries out, with this result. Gives what the model is shown."""
        answer = self.call(tool, **args)
        assert answer["status"] == "run", answer
        return self.post("results", call=answer["call"], text=result)["text"]

    def deliver(self):
        """Takes each effect that is due, says that it is done, and gives them as (tool, arguments)."""
        delivered = []
        while effect := self.post("lease")["effect"]:
            delivered.append((effect["tool"], effect["args"]))
            self.post("acknowledge", lease=effect["lease"], outcome="done", text="done")
        return delivered


class Proxy:
    """A client of `tidegate mcp`, on its standard input and output."""

    def __init__(self, installation, *options):
        self.process, self.count = installation.start("mcp", *options), 0
        about = {"name": "test", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)
        self.process.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def requests(self, method, each):
        """Sends a request with each of those parameters before it reads any answer. Gives the results."""
        numbers, results = range(self.count, self.count + len(each)), {}
        self.count = numbers.stop
        for number, parameters in zip(numbers, each, strict=True):
            self.process.send({"jsonrpc": "2.0", "id": number, "method": method, "params": parameters})
        while len(results) < len(each):
            message = json.loads(self.process.line())
            if "method" not in message:
                assert "result" in message, message
                results[message["id"]] = message["result"]
        return [results[number] for number in numbers]

    def request(self, method, **parameters):
        return self.requests(method, [parameters])[0]

    def call(self, tool, **arguments):
        return self.request("tools/call", name=tool, arguments=arguments)
