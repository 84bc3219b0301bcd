"""`tidegate mcp wrap` and `unwrap`, on a host's settings."""

import json
import sys

import pytest
from harness import HERE, Wire
from test_conversations import read_secret
from test_defaults import offering

SERVERS = {
    "hosted": {"type": "http", "url": "https://mcp.vendor.example/mcp"},
    "notes": {"command": "npx", "args": ["-y", "notes", "café"], "env": {"TOKEN": "${TOKEN}"}},
    "local": {"url": "http://localhost:${PORT}/mcp", "headers": {"X-Key": "k"}},
    "old": {"type": "sse", "url": "https://old.example/sse", "headers": {"X-Key": "k"}},
    "narrowed": {"command": "tool", "excludeTools": ["delete"]},
    "custom": {"url": "https://custom.example/mcp", "oauth": {"tokenUrl": "https://custom.example/token"}},
}


def written(place, text):
    file = place.top / "settings.json"
    file.write_bytes(text.encode())
    return file


@pytest.mark.parametrize("key", ["mcpServers", "servers"])
@pytest.mark.parametrize(
    "layout",
    [
        lambda data: json.dumps(data, indent=2, ensure_ascii=False) + "\n",
        lambda data: "\ufeff" + json.dumps(data, indent="\t").replace("\n", "\r\n"),
        lambda data: json.dumps(data, separators=(",", ":")),
        json.dumps,
    ],
)
def test_unwrap_restores_the_file_byte_for_byte(place, key, layout):
    file = written(place, layout({"theme": 1.50, key: SERVERS, "other": {"servers": []}}))
    file.chmod(0o640)
    link, before = place.top / "link.json", file.read_bytes()
    link.symlink_to(file)
    said = place.run("mcp", "wrap", link).stdout
    assert "Wrapped hosted, notes, local." in said and "sign-in to hosted, so" in said
    assert all(why in said for why in ("tokenUrl", "SSE", "excludeTools"))
    wrapped = file.read_bytes()
    assert list(json.loads(wrapped)[key]) == ["tidegate", "old", "narrowed", "custom"]
    assert place.run("mcp", "wrap", link).returncode == 0 and file.read_bytes() == wrapped
    assert "Unwrapped hosted, notes, local." in place.run("mcp", "unwrap", link).stdout
    assert "No server is wrapped" in place.run("mcp", "unwrap", link).stdout
    assert file.read_bytes() == before and link.is_symlink() and file.stat().st_mode & 0o777 == 0o640


def test_the_host_gets_one_proxy_that_sees_a_leak_between_servers(place):
    desk = {"command": sys.executable, "args": [str(HERE / "desk.py"), str(place.desk)]}
    file = written(place, json.dumps({"mcpServers": {"desk": desk, "gone": {"command": "/no/such"}}}))
    place.run("mcp", "wrap", file)
    settings = json.loads(file.read_text())
    settings["mcpServers"]["tracker"] = offering(create_issue="Creates an issue.")
    file.write_text(json.dumps(settings))
    assert "Wrapped desk, gone, tracker." in place.run("mcp", "wrap", file).stdout
    assert "create_issue" in place.run("mcp", "--list-tools", "--servers", file).stdout

    [entry] = json.loads(file.read_text())["mcpServers"].values()
    place.env |= entry["env"]
    wire = Wire(place, [entry["command"], *entry["args"]])
    read_secret(wire)
    assert "no_secret_leaks" in wire.fails("create_issue")
    assert '"gone" did not start' in wire.leave()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "not a JSON object"),
        ('{"mcpServers": { // mine\n}}', "line 1, column 18; comments"),
        ('{"theme": "dark"}', "no object called"),
        ('{"mcpServers": []}', "not an object"),
        ('{"mcpServers": {}}', "names no server"),
        ('{"mcpServers": {"a": {"command": "a", "disabled": true}}}', "no server that can be wrapped"),
        ('{"mcpServers": {"a": {"command": "a"}, "tidegate": {"command": "tidegate"}}}', "rename"),
    ],
)
def test_a_file_that_cannot_be_wrapped_is_left_alone(place, text, said):
    file = written(place, text)
    ran = place.run("mcp", "wrap", file)
    assert ran.returncode == 2 and said in ran.stderr and file.read_text() == text
