"""Times scripted tasks with and without the proxy, and prints the tables in bench/README.md.

TIDEGATE=target/release/tidegate target/venv/bin/python tests/mcp/timing.py [RUNS]
"""

import json
import statistics
import subprocess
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
                place,
                [TIDEGATE, "mcp", "--stage", *place.policy, *place.server] if is_gated else place.server[1:],
            )
            start = time.perf_counter()
            is_done = task(wire, place)
            if is_gated:
                wire.ok(COMMIT)
            times.append(time.perf_counter() - start)
            assert is_done()
            wire.leave()
        return 1000 * statistics.median(times)


def read(server, tool, pause, is_gated, runs):
    """In milliseconds, with no --policy, on one connection, each call after a pause of so many seconds."""
    with tempfile.TemporaryDirectory() as top:
        place, times = Place(Path(top)), []
        (place.work / "notes.md").write_text("A line of notes.\n" * 100)
        subprocess.run(["git", "init", "--quiet"], cwd=place.work, check=True)
        arguments = {"repo_path": str(place.work)} if "git" in tool else {"path": f"{place.work}/notes.md"}
        wire = Wire(place, [TIDEGATE, "mcp", "--"] * is_gated + [*map(str, server), str(place.work)])
        for _ in range(runs):
            time.sleep(pause)
            start = time.perf_counter()
            wire.ok(tool, **arguments)
            times.append(time.perf_counter() - start)
        wire.leave()
        return 1000 * statistics.median(times)


GIT = [Path(sys.executable).with_name("mcp-server-git"), "--repository"]
READS = [([NODE / "node_modules/.bin/mcp-server-filesystem"], "read_text_file", 0)]
READS += [(GIT, "git_status", 0), (GIT, "git_status", 4)]
TASKS = [
    ("Ticket, then a comment, by receipt", ticket("create_ticket", 1), [0, 100]),
    ("Ticket, then a comment, by early release", ticket("open_ticket", 1), [0, 100]),
    ("Ticket, then ten comments, by receipt", ticket("create_ticket", 10), [0, 100]),
    ("Write a file and read it, on the filesystem server", notes, [0]),
]

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 11
    print("| Call | Pause before it | Direct | Through the proxy |\n|---|---|---|---|")
    for server, tool, pause in READS:
        direct, gated = (read(server, tool, pause, is_gated, runs) for is_gated in (False, True))
        print(f"| `{tool}` | {pause} s | {direct:.1f} ms | {gated:.1f} ms |", flush=True)
    print("\n| Task | Server's delay | Direct | Through the proxy |\n|---|---|---|---|")
    for name, task, delays in TASKS:
        for delay in delays:
            direct, gated = (median(task, delay, is_gated, runs) for is_gated in (False, True))
            print(f"| {name} | {delay} ms | {direct:.1f} ms | {gated:.1f} ms |")
