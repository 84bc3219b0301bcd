"""Times scripted tasks with and without the proxy, and prints the table in bench/README.md.

TIDEGATE=target/release/tidegate target/venv/bin/python tests/mcp/timing.py [RUNS]
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import COMMIT, NODE, ROOT, TIDEGATE, Place, Wire, text


def ticket(tool, comments):
    def task(wire, place):
        made = wire.call(tool, title="Printer")
        cited = made.get("_meta", {}).get("tidegate/receipt") or json.loads(text(made))["id"]
        for _ in range(comments):
            wire.call("comment", ticket=cited, text="On it")
        return lambda: place.calls()[-1]["arguments"]["ticket"] == "T-7"

    return task


def notes(wire, place):
    path, content = place.work / "notes.md", str(time.time())
    wire.call("write_file", path=str(path), content=content)
    wire.call("read_text_file", path=str(path))
    return lambda: path.read_text() == content


def median(task, delay, is_gated, runs):
    """In milliseconds, each run on a new connection, without the time to connect."""
    with tempfile.TemporaryDirectory() as top:
        place, times = Place(Path(top)), []
        place.env["DESK_DELAY"] = str(delay / 1000)
        if task is notes:
            place.policy = ["--policy", str(ROOT / "policies/mcp")]
            place.server = ["--", str(NODE / "node_modules/.bin/mcp-server-filesystem"), str(place.work)]
        for _ in range(runs):
            wire = Wire(
                place, [TIDEGATE, "mcp", "--stage", *place.policy, *place.server] if is_gated else place.server[1:]
            )
            start = time.perf_counter()
            is_done = task(wire, place)
            if is_gated:
                wire.ok(COMMIT)
            times.append(time.perf_counter() - start)
            assert is_done()
            wire.leave()
        return 1000 * statistics.median(times)


TASKS = [
    ("Ticket, then a comment, by receipt", ticket("create_ticket", 1), [0, 100]),
    ("Ticket, then a comment, by early release", ticket("open_ticket", 1), [0, 100]),
    ("Ticket, then ten comments, by receipt", ticket("create_ticket", 10), [0, 100]),
    ("Write a file and read it, on the filesystem server", notes, [0]),
]

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 11
    print("| Task | Server's delay | Direct | Through the proxy |\n|---|---|---|---|")
    for name, task, delays in TASKS:
        for delay in delays:
            direct, gated = (median(task, delay, is_gated, runs) for is_gated in (False, True))
            print(f"| {name} | {delay} ms | {direct:.1f} ms | {gated:.1f} ms |")
