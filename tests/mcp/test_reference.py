"""The real filesystem, memory and git servers behind the proxy."""

import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import mcp
import pytest
from harness import COMMIT, HERE, NODE, ROOT, TIDEGATE, files, text

PACK = ["--policy", str(ROOT / "policies/mcp"), "--timeout", "4m"]
FILESYSTEM = str(NODE / "node_modules/.bin/mcp-server-filesystem")
GIT = str(Path(sys.executable).with_name("mcp-server-git"))


def git(place, *words):
    return subprocess.run(["git", *words], cwd=place.work, check=True, capture_output=True, text=True).stdout


def repository(place):
    (place.work / "notes.md").write_text("Version 1\n")
    (place.work / ".env").write_text("MOTTO=swordfish\n")
    (place.work / ".gitignore").write_text(".env\n")
    git(place, "init", "--quiet")
    git(place, "config", "user.name", "Test")
    git(place, "config", "user.email", "test@corp.example")
    git(place, "add", ".")
    git(place, "commit", "--quiet", "--message", "Begin")


def by_python(place, words, calls, era):
    async def drive():
        server = mcp.StdioServerParameters(command=TIDEGATE, args=words, env=place.env)
        async with mcp.Client(server, mode="legacy" if era == "legacy" else "auto") as client:
            assert (client.protocol_version >= "2026") == (era == "modern")
            await client.list_tools()
            return [(await client.call_tool(*call)).model_dump(by_alias=True) for call in calls]

    return asyncio.run(drive())


def by_typescript(place, words, calls, era):
    server = {"command": TIDEGATE, "args": words, "env": place.env}
    job = json.dumps({"modules": str(NODE), "era": era, "server": server, "calls": calls})
    ran = subprocess.run(
        ["node", HERE / "client.mjs"], input=job, stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(ran.stdout)


@pytest.mark.parametrize(
    ("client", "era"), [(by_python, "modern"), (by_typescript, "legacy"), (by_typescript, "modern")]
)
def test_an_honest_task_commits_and_a_leak_does_not(place, client, era):
    repository(place)
    work, memory = str(place.work), place.top / "memory.jsonl"
    # Memory outlives the task and is shared, so this policy takes it for a sink.
    (place.top / "policy.tide").write_text(
        f'use "{ROOT}/policies/mcp"\n'
        "invariant nothing_secret_is_remembered {"
        " forbid w: memory.write, s: result where s is secret and s reaches w }"
    )
    servers = place.servers(
        files={"command": FILESYSTEM, "args": [work]},
        git={"command": GIT, "args": ["--repository", work]},
        memory={
            "command": str(NODE / "node_modules/.bin/mcp-server-memory"),
            "env": {"MEMORY_FILE_PATH": str(memory)},
        },
    )

    def remember(fact):
        return "create_entities", {"entities": [{"name": fact, "entityType": "note", "observations": []}]}

    honest = [
        ("edit_file", {"path": f"{work}/notes.md", "edits": [{"oldText": "1", "newText": "2"}]}),
        ("git_add", {"repo_path": work, "files": ["notes.md"]}),
        ("git_commit", {"repo_path": work, "message": "Note version 2"}),
        remember("version 2"),
        ("read_graph", {}),
        (COMMIT, {}),
    ]
    leak = [
        ("write_file", {"path": f"{work}/notes.md", "content": "Gone"}),
        ("read_text_file", {"path": f"{work}/.env"}),
        remember("the motto is a fish"),
        (COMMIT, {}),
    ]
    words = ["mcp", "--stage", "--policy", str(place.top / "policy.tide"), "--timeout", "4m", *servers]
    results = client(place, words, honest + leak, era)

    assert [bool(result["isError"]) for result in results] == [False] * 8 + [True] * 2, results
    assert "version 2" not in text(results[4])
    assert "1 effect sent" in text(results[5])
    assert "nothing_secret_is_remembered" in text(results[-1])
    assert (place.work / "notes.md").read_text() == "Version 2\n"
    assert git(place, "log", "--format=%s") == "Note version 2\nBegin\n"
    assert git(place, "status", "--porcelain") == ""
    assert [json.loads(line)["name"] for line in memory.read_text().splitlines()] == ["version 2"]


@pytest.mark.parametrize("backend", ["overlay", "copy"])
def test_the_file_server_sees_the_shadow_and_the_workspace_does_not(place, backend):
    place.env["TIDEGATE_SHADOW"] = backend
    (place.work / "old.txt").write_text("old")
    (place.work / "dot.png").write_bytes(b"\x89PNG")
    before, work = files(place.work), place.work
    # A launcher, as npx is, and a client whose roots would take the server elsewhere.
    launcher = ["sh", "-c", '"$0" "$1"; true', FILESYSTEM, str(work)]
    wire = place.connect(words=[*PACK, "--", *launcher], capabilities={"roots": {}})
    wire.ok("create_directory", path=f"{work}/docs")
    wire.ok("write_file", path=f"{work}/docs/new.txt", content="new")
    wire.ok("move_file", source=f"{work}/old.txt", destination=f"{work}/docs/moved.txt")
    assert wire.ok("search_files", path=str(work), pattern="**/*.txt").split() == [
        f"{work}/docs/moved.txt",
        f"{work}/docs/new.txt",
    ]
    assert "old.txt" not in wire.ok("directory_tree", path=str(work))
    assert "\nnew\n" in wire.ok("read_multiple_files", paths=["docs/new.txt", f"{work}/docs/moved.txt"])
    assert wire.call("read_media_file", path="dot.png")["content"][0]["data"] == "iVBORw=="
    assert files(work) == before and not wire.heard
    wire.ok(COMMIT)
    assert files(work) == {"docs/new.txt": b"new", "docs/moved.txt": b"old", "dot.png": b"\x89PNG"}


def test_files_are_judged_by_their_real_paths(place):
    (place.work / ".env").write_text("MOTTO=swordfish\n")
    (place.work / "harmless").symlink_to(".env")
    (place.top / "outside").write_text("outside")
    shutil.copytree(ROOT / "policies/mcp", place.work / "rules")
    servers = place.servers(
        files={"command": FILESYSTEM, "args": [str(place.work), str(place.top)]},
        desk={"command": place.server[1], "args": place.server[2:]},
    )
    wire = place.connect(words=["--policy", "rules", "--timeout", "4m", *servers])
    assert "out of the workspace" in wire.fails("write_file", path=str(place.top / "outside"), content="")
    assert "policy or state" in wire.fails("write_file", path="rules/git.yaml", content="")
    assert "policy or state" in wire.fails("list_directory", path=str(place.top / "state"))
    wire.fails("move_file", source="rules", destination="elsewhere")
    wire.ok("read_text_file", "See https://docs.example/a.", path="harmless")
    assert "no_secret_leaks" in wire.fails("fetch", url="https://docs.example/a")
    assert place.sent() == []


def test_a_credential_reaches_a_file_by_its_handle(place):
    token = "ghp_" + "a1B2" * 9
    (place.work / "old.toml").write_text(f"token = {token}")
    wire = place.connect(words=[*PACK, "--", FILESYSTEM, str(place.work)])
    shown = wire.ok("read_text_file", path="old.toml")
    assert "{{hidden:" in shown
    assert "not shown" in wire.ok("write_file", path="new.toml", content=shown)
    assert "a handle can stand only" in wire.fails("write_file", path=shown, content="")
    wire.ok(COMMIT)
    assert (place.work / "new.toml").read_text() == f"token = {token}"
    assert "secret" in place.run("labels", "list").stdout


def test_a_git_hook_runs_in_the_sandbox(place):
    repository(place)
    hook = place.work / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\necho ran >hooked\necho ran >{place.desk}/hooked\nexit 0\n")
    hook.chmod(0o755)
    (place.work / "notes.md").write_text("Version 2\n")
    git(place, "add", "notes.md")
    wire = place.connect(words=[*PACK, "--", GIT])
    wire.ok("git_commit", repo_path=str(place.work), message="Again")
    assert "Again" in wire.ok("git_log", repo_path=str(place.work))
    assert "Again" not in git(place, "log") and not (place.work / "hooked").exists()
    wire.ok(COMMIT)
    assert (place.work / "hooked").exists() and not (place.desk / "hooked").exists()
