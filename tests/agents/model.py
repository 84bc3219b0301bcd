"""A scripted model on loopback, which speaks Anthropic's Messages API and OpenAI's Responses API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server:
    """Keeps each request as (method, path, headers, body), and answers it with 404."""

    def __init__(self):
        self.requests = []
        server = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                server.requests.append((self.command, self.path, self.headers, body))
                status, kind, text = server.answer(self.command, self.path, body)
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(text.encode())))
                self.end_headers()
                self.wfile.write(text.encode())

            do_GET = do_HEAD = do_POST = do_CONNECT = handle_any

            def log_message(self, *_):
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.http.server_port}"
        threading.Thread(target=self.http.serve_forever, args=[0.05], daemon=True).start()

    def answer(self, method, path, body):
        return 404, "text/plain", "not here"

    def close(self):
        self.http.shutdown()
        self.http.server_close()


class Model(Server):
    """Makes the calls in `script`, one to a turn, and then says "Done."

    A step is (tool, arguments), or a function from the results so far to that. `results` has what the model
    was told of each call, and `tools` the definitions of those that it was offered.
    """

    def __init__(self):
        super().__init__()
        self.count = 0
        self.play([])

    def play(self, script):
        self.script, self.calls, self.results, self.tools = list(script), [], [], []

    def seen(self):
        """All that it was ever sent."""
        return "\n".join(body for *_, body in self.requests)

    def answer(self, method, path, body):
        route = path.split("?")[0].rsplit("/", 1)[-1]
        if method != "POST" or route not in ("messages", "responses"):
            return super().answer(method, path, body)
        request = json.loads(body)
        events = self.messages(request) if route == "messages" else self.responses(request)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return 200, "text/event-stream", stream

    def next_call(self, tools, told):
        """Gives (id, tool, arguments), or `None`. A request with no tools is the agent's own business."""
        self.count += 1
        if not tools:
            return None
        self.tools, self.results = tools, [text_of(told[id]) for id in self.calls if id in told]
        if not self.script:
            return None
        step = self.script.pop(0)
        self.calls.append(f"call_{self.count}")
        return self.calls[-1], *(step(self.results) if callable(step) else step)

    def messages(self, request):
        lists = [
            message["content"] for message in request["messages"] if isinstance(message["content"], list)
        ]
        told = {
            part["tool_use_id"]: part["content"] for parts in lists for part in parts if "tool_use_id" in part
        }
        call = self.next_call(request.get("tools"), told)
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        if call:
            block = {"type": "tool_use", "id": call[0], "name": call[1], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[2])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {
            "id": f"msg_{self.count}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
        }
        return [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {
                "type": "message_delta",
                "delta": {"stop_reason": "tool_use" if call else "end_turn"},
                "usage": usage,
            },
            {"type": "message_stop"},
        ]

    def responses(self, request):
        told = {item["call_id"]: item["output"] for item in request["input"] if "output" in item}
        call = self.next_call(request.get("tools"), told)
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        if call and isinstance(call[2], str):
            item = {"type": "custom_tool_call", "call_id": call[0], "name": call[1], "input": call[2]}
        elif call:
            item = {
                "type": "function_call",
                "call_id": call[0],
                "name": call[1],
                "arguments": json.dumps(call[2]),
            }
        response = {"id": f"resp_{self.count}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


def text_of(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
