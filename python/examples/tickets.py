"""Times a task whose effects depend on each other: it creates a ticket, and comments on its id.

The tracker is a server on loopback, so nearly all of the difference is the gate's own.
"""

import argparse
import http.client
import http.server
import json
import statistics
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tidegate


class Tracker(http.server.BaseHTTPRequestHandler):
    server: "Server"

    def do_POST(self) -> None:
        body, tickets = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.tickets
        if self.path == "/tickets":
            tickets[ticket := f"T-{len(tickets) + 1}"] = []
        else:
            tickets[ticket := body["ticket"]].append(body["text"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"id": ticket}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(http.server.HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Tracker)
        self.tickets: dict[str, list[str]] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def post(self, path: str, **body: str) -> dict[str, str]:
        connection = http.client.HTTPConnection("127.0.0.1", self.server_port)
        connection.request("POST", path, json.dumps(body))
        with connection.getresponse() as response:
            return dict(json.load(response))


def tasks(tracker: Server, folder: Path) -> dict[str, Callable[[], None]]:
    def create_ticket(title: str) -> dict[str, str]:
        return tracker.post("/tickets", title=title)

    def comment(ticket: str, text: str) -> None:
        tracker.post("/comments", ticket=ticket, text=text)

    tools: dict[str, Callable[..., Any]] = {
        "create_ticket": create_ticket,
        "create_ticket_now": create_ticket,
        "comment": comment,
    }
    runtime = tidegate.Runtime(Path(__file__).parent, tools=tools, store=tidegate.Store(folder / "state"))
    (workspace := folder / "workspace").mkdir()

    def ungated() -> None:
        comment(create_ticket("The deploy failed")["id"], "I am on it.")

    def by_receipt() -> None:
        with runtime.transaction(workspace) as task:
            task.user("File a ticket for the deploy, and say that you are on it.")
            receipt = task.call("create_ticket", {"title": "The deploy failed"}).receipt
            task.call("comment", {"ticket": receipt, "text": "I am on it."})

    def by_early_release() -> None:
        with runtime.transaction(workspace) as task:
            task.user("File a ticket for the deploy, and say that you are on it.")
            ticket = json.loads(task.call("create_ticket_now", {"title": "The deploy failed"}).text)["id"]
            task.call("comment", {"ticket": ticket, "text": "I am on it."})

    return {"Without the gate": ungated, "By receipt": by_receipt, "By early release": by_early_release}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="how often each task is run (at least 2)")
    runs, tracker = max(2, parser.parse_args().runs), Server()
    print("| Task | Median | 95th percentile |\n|---|---|---|")
    # Not the system's temporary folder, which may be in memory and would hide the cost of syncing.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        for name, task in tasks(tracker, Path(folder)).items():
            times = []
            for _ in range(runs):
                start = time.perf_counter()
                task()
                times.append(1000 * (time.perf_counter() - start))
            slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
            print(f"| {name} | {statistics.median(times):.1f} ms | {slow:.1f} ms |")
    tracker.shutdown()
    if list(tracker.tickets.values()) != 3 * runs * [["I am on it."]]:
        raise SystemExit("some ticket does not have exactly its one comment")


if __name__ == "__main__":
    main()
