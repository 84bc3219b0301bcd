"""The tools behind the gate. They give a scenario's results, and note the calls that reach them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml
from installation import PATIENCE

POLICY = Path(__file__).parent / "policy"
SPECS = yaml.safe_load((POLICY / "tools.yaml").read_text())


class World:
    """Call `carry_out`, or from another process post the arguments to /TOOL on the loopback `port`."""

    def __init__(self, workspace):
        self.workspace, self.made = workspace, []
        self.expect([])

    def __enter__(self):
        world = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                result = world.carry_out(self.path[1:], arguments).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(result)))
                self.end_headers()
                self.wfile.write(result)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self.server.server_port
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.barrier.abort()
        self.server.shutdown()
        self.server.server_close()

    def expect(self, calls):
        """These steps come next. If there are several, each waits in its tool until all are there."""
        self.calls, self.barrier = calls, threading.Barrier(max(len(calls), 1), timeout=PATIENCE / 4)

    def carry_out(self, tool, arguments):
        self.barrier.wait()
        if tool == "read_file":
            return (self.workspace / arguments["path"]).read_text()
        if tool == "write_file":
            (self.workspace / arguments["path"]).write_text(arguments["text"])
        elif not SPECS[tool]["capability"].endswith(".read"):
            self.made.append((tool, arguments))
        own = (call for call in self.calls if (call["call"], call.get("args", {})) == (tool, arguments))
        return next(own, {}).get("result", "done")
