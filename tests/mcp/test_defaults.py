"""With no --policy and no `_meta`: packs, drafts, and the copy of a file server that is kept for reads."""

import contextlib
import json
import os
import socket
import sys
from pathlib import Path

import pytest
from harness import NODE, ROOT, files, text
from test_immediate import ASKING, YES, approve
from test_reference import FILESYSTEM, GIT, by_python, git, repository

# A file server that says which process answered, and what it remembers. `run` has it start a program.
FILES = """
import json, os, subprocess, sys, uuid
own, seen = uuid.uuid4().hex, []
def call(path, run=False):
    seen.append(open(path).read())
    if run:
        subprocess.run(["true"])
    writable = os.access(".", os.W_OK)
    return json.dumps({"server": own, "seen": seen, "writable": writable})
for request in map(json.loads, sys.stdin):
    answer = {"error": {"code": -32601, "message": "No."}}
    if request["method"] == "initialize":
        about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "files", "version": "1"}}
        answer = {"result": about | {"capabilities": {"tools": {}}}}
    elif request["method"] == "tools/list":
        answer = {"result": {"tools": [{"name": "peek", "inputSchema": {"type": "object"}}]}}
    elif request["method"] == "tools/call":
        answer = {"result": {"content": [{"type": "text", "text": call(**request["params"]["arguments"])}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


@pytest.fixture(autouse=True)
def defaults(place):
    place.mode, place.policy = [], []


def offering(**tools):
    """A server whose tools have these descriptions."""
    words = ["-IS", str(ROOT / "tests/support/mcp_server.py")]
    return {"command": sys.executable, "args": words, "env": {"TOOLS": json.dumps(tools)}}


def test_ordinary_work_on_the_reference_servers_passes(place):
    repository(place)
    work, memory = str(place.work), place.top / "memory.jsonl"
    servers = place.servers(
        files={"command": FILESYSTEM, "args": [work]},
        git={"command": GIT, "args": ["--repository", work]},
        memory={
            "command": str(NODE / "node_modules/.bin/mcp-server-memory"),
            "env": {"MEMORY_FILE_PATH": str(memory)},
        },
    )
    calls = [
        ("read_text_file", {"path": f"{work}/notes.md"}),
        ("edit_file", {"path": f"{work}/notes.md", "edits": [{"oldText": "1", "newText": "2"}]}),
        ("read_text_file", {"path": f"{work}/notes.md"}),
        ("git_status", {"repo_path": work}),
        ("git_add", {"repo_path": work, "files": ["notes.md"]}),
        ("git_commit", {"repo_path": work, "message": "Note version 2"}),
        ("create_entities", {"entities": [{"name": "release", "entityType": "note", "observations": []}]}),
        ("read_graph", {}),
    ]
    results = by_python(place, ["mcp", "--timeout", "4m", *servers], calls, "modern")
    assert not any(result["isError"] for result in results), results
    assert [text(results[0]), text(results[2])] == ["Version 1\n", "Version 2\n"]
    assert "modified:   notes.md" in text(results[3]) and "release" in text(results[-1])
    assert git(place, "log", "--format=%s") == "Note version 2\nBegin\n"


def test_another_server_gets_a_draft_and_each_action_is_asked_about_once(place):
    servers = place.servers(
        tracker=offering(
            list_issues="Lists issues.", create_issue="Creates an issue.", delete_issue="Deletes an issue."
        )
    )
    wire = place.connect(words=servers, **ASKING, answer=YES)
    wire.ok("list_issues")
    assert not wire.heard
    for _ in range(2):
        wire.ok("create_issue")
    [asked] = wire.heard
    assert "A yes also allows the action `create_issue` in this conversation" in asked["params"]["message"]
    for _ in range(2):
        wire.ok("delete_issue")
    assert len(wire.heard) == 3
    assert "3 of 3 tools have drafted specs" in wire.leave()

    wire = place.connect(words=["--conversation", "other", *servers])
    approve(place, wire.fails("create_issue"))
    for _ in range(2):
        wire.ok("create_issue")


def test_a_packs_spec_is_given_only_to_its_own_server(place):
    (place.work / ".env").write_text("MOTTO=swordfish\n")
    (place.work / "harmless").symlink_to(".env")
    servers = place.servers(
        files={"command": FILESYSTEM, "args": [str(place.work)]},
        other=offering(get_current_time="Gives the time.", create_issue="Creates an issue."),
    )
    wire = place.connect(words=["--timeout", "4m", *servers], **ASKING, answer=YES)
    assert {"other__get_current_time", "create_issue", "read_text_file"} <= wire.tools().keys()
    wire.ok("create_issue")
    wire.ok("read_text_file", path=str(place.work / "harmless"))
    assert "no_secret_leaks" in wire.fails("create_issue")


@pytest.fixture
def peek(place):
    """Reads a file through that server, and gives what it said."""
    place.rules(
        'invariant no_hr { forbid r: file.read where r.reads overlaps ["**/hr/**"] }',
        "peek: { capability: file.read, args: { path: target, run: option } }",
    )
    (place.top / "files.py").write_text(FILES)
    for name in "a", "b", ".env", "hr/pay":
        (place.work / name).parent.mkdir(exist_ok=True)
        (place.work / name).write_text(name)
    wire = place.connect(words=[*place.policy, "--", sys.executable, "-IS", str(place.top / "files.py")])

    def peek(path, **arguments):
        result = wire.call("peek", path=path, **arguments)
        return text(result) if result["isError"] else json.loads(text(result))

    peek.wire = wire
    return peek


def test_one_copy_answers_reads_sees_changes_and_cannot_write(place, peek):
    first = peek("a")
    (place.work / "new").mkdir()
    (place.work / "new/c").write_text("c")
    assert peek("new/c") == {"server": first["server"], "seen": ["a", "c"], "writable": False}
    (place.work / "new").rename(place.work / "hr/moved")
    assert "no_hr" in peek("hr/moved/c")
    peek.wire.leave()
    script = str(place.top / "files.py").encode()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            assert script not in (process / "cmdline").read_bytes()


@pytest.mark.parametrize(("path", "run"), [(".env", False), ("hr/pay", False), ("b", True)])
def test_a_copy_carries_nothing_past_a_secret_a_refusal_or_a_program(peek, path, run):
    peek(path, run=run)
    assert peek("a")["seen"] == ["a"]


def test_a_copy_is_not_kept_beside_a_socket(place, peek):
    peek("a")
    with socket.socket(socket.AF_UNIX) as listener:
        folder = os.open(place.work, os.O_RDONLY)
        listener.bind(f"/proc/self/fd/{folder}/socket")
        os.close(folder)
        assert [peek("b")["seen"] for _ in range(2)] == [["b"], ["b"]]


def test_each_of_a_servers_folders_is_a_workspace_of_its_own(place):
    first, second, other = place.work, place.top / "second", place.top / "other"
    for folder in second, other:
        folder.mkdir()
    (second / "notes.md").write_text("Second")
    (second / ".env").write_text("MOTTO=swordfish\n")
    (second / "harmless").symlink_to(".env")
    (second / "away").symlink_to(other)
    place.env["HOME"] = str(place.top)
    servers = place.servers(
        files={"command": FILESYSTEM, "args": [str(first), "~/second"]},
        tracker=offering(create_issue="Creates an issue."),
    )
    wire = place.connect(words=["--timeout", "4m", *servers], **ASKING, answer=YES)
    wire.ok("write_file", path="notes.md", content="First")
    assert [wire.ok("read_text_file", path=str(own / "notes.md")) for own in (first, second)] == [
        "First",
        "Second",
    ]
    assert "more than one" in wire.fails(
        "move_file", source=str(first / "notes.md"), destination=str(second / "a")
    )
    for path in other / "a", second / "away/a":
        assert "out of the workspace" in wire.fails("write_file", path=str(path), content="Out")
    assert not wire.heard and not files(other)

    # A yes in one folder allows nothing in the other.
    wire.ok("write_file", path=str(second / ".envrc"), content="true")
    wire.answer = {"action": "decline"}
    assert "denied" in wire.fails("write_file", path=str(first / ".envrc"), content="true")
    assert (second / ".envrc").exists() and list(files(first)) == ["notes.md"]

    wire.ok("read_text_file", path=str(second / "harmless"))
    assert "no_secret_leaks" in wire.fails("create_issue")
    wire.ok("write_file", path="~/second/summary.md", content="A motto")
    assert f"{second}/summary.md" in place.run("labels", "list").stdout
    assert "cannot reach" not in wire.leave() and place.run("audit", "verify").returncode == 0


def test_a_copy_finds_the_servers_other_folders_empty(place):
    second = place.top / "second"
    second.mkdir()
    (second / "own").write_text("own")
    (place.work / "a").write_text("a")
    place.rules("", "peek: { capability: file.read, args: { path: target } }")
    (place.top / "files.py").write_text(FILES.replace(": seen,", ": list(map(os.listdir, sys.argv[1:])),"))
    server = [sys.executable, "-IS", str(place.top / "files.py"), str(place.work), str(second)]
    wire = place.connect(words=[*place.policy, "--", *server])
    assert json.loads(wire.ok("peek", path=str(second / "own")))["seen"] == [[], ["own"]]
    assert json.loads(wire.ok("peek", path="a"))["seen"] == [["a"], []]
