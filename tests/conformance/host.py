"""A program that embeds the Python package. `drivers.py` describes what it is told and answers."""

import http.client
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import tidegate


def tool(name):
    def carry_out(**arguments):
        connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["PORT"]))
        connection.request("POST", f"/{name}", json.dumps(arguments))
        return connection.getresponse().read().decode()

    return carry_out


class Host:
    def __init__(self, policy, tools, **options):
        self.runtime = tidegate.Runtime(policy, tools={name: tool(name) for name in tools})
        self.options, self.task, self.is_held = options, None, False

    def begin(self, conversation):
        self.task = self.runtime.transaction(".", conversation=conversation, **self.options).__enter__()
        return self.task.id

    def resume(self, id):
        self.task = self.runtime.resume(id).__enter__()

    def user(self, text):
        self.task.user(text)

    def calls(self, calls):
        with ThreadPoolExecutor(len(calls)) as threads:
            return list(threads.map(lambda call: self.call(*call), calls))

    def call(self, tool, arguments):
        try:
            answer = self.task.call(tool, arguments)
        except tidegate.Stopped as stop:
            return "stopped", stop.verdict.for_agent
        return "passed" if answer.status in ("done", "held") else answer.status, answer.text

    def abort(self, _):
        error = RuntimeError("the test gave it up")
        self.task.__exit__(RuntimeError, error, None)

    def commit(self, _):
        was_held, self.is_held = self.is_held, False
        try:
            self.task.resume() if was_held else self.task.__exit__(None, None, None)
        except tidegate.Held:
            self.is_held = True
            return "held"
        except tidegate.Stopped:
            return "stopped"
        return "committed"


host = Host(**json.loads(sys.argv[1]))
for order, subject in map(json.loads, sys.stdin):
    print(json.dumps(getattr(host, order)(subject)), flush=True)
