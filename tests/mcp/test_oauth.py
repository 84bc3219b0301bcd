"""Signing in to a remote server, against the official SDK's authorization and resource server."""

import http.client
import json
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from harness import HERE, TIDEGATE, Wire, files, text

SESSION = "Signed in with (the access token)"


@pytest.fixture(autouse=True)
def defaults(place):
    place.mode, place.policy = [], []
    place.env = {name: value for name, value in place.env.items() if name != "BROWSER"} | {
        "NO_PROXY": "127.0.0.1"
    }


def start_vendor(place):
    server = place.start([sys.executable, str(HERE / "vendor.py"), str(place.desk)], stdout=subprocess.PIPE)
    return f"http://127.0.0.1:{server.stdout.readline().strip()}/mcp"


def get(url):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection("127.0.0.1", parts.port)
    connection.request("GET", f"{parts.path}?{parts.query}")
    return connection.getresponse()


def sign_in(place, *words, pastes=False):
    """Plays the person and their browser. Gives the exit status and what was printed last."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    login = place.start([TIDEGATE, "mcp", "login", *words], **pipes)
    address = next(line.strip() for line in login.stdout if line.startswith(("  http", "error")))
    assert "code_challenge_method=S256" in address
    redirect = get(address).getheader("Location")
    assert get(redirect.replace("state=", "state=other")).status == 400
    if pastes:
        print(redirect, file=login.stdin, flush=True)
    else:
        assert b"Tidegate" in get(redirect).read()
    said = login.stdout.read()
    return login.wait(), said


def issued(place):
    return (place.desk / "issued").read_text().split()


def test_a_wrapped_server_is_signed_in_to_once_and_its_tokens_stay_private(place):
    file = place.top / "settings.json"
    file.write_text(json.dumps({"mcpServers": {"vendor": {"type": "http", "url": start_vendor(place)}}}))
    assert f"tidegate mcp login {file}" in place.run("mcp", "wrap", file).stdout
    [entry] = json.loads(file.read_text())["mcpServers"].values()
    place.env |= entry["env"]
    words = [entry["command"], *entry["args"]]

    wire = Wire(place, words, modern=True)
    assert not wire.tools() and "`tidegate mcp login`" in wire.request("server/discover")["instructions"]
    assert "`tidegate mcp login`" in wire.leave()
    status, said = sign_in(place)
    assert status == 0 and "Signed in to vendor" in said
    assert "No server is waiting" in place.run("mcp", "login").stdout
    assert "Already signed in" in place.run("mcp", "login", file).stdout

    one, other = Wire(place, words), Wire(place, words, modern=True)
    heard = [one.call("get_session")]
    assert text(heard[0]) == SESSION and len(issued(place)) == 2
    # Both are turned down together, and one refresh serves them.
    (place.desk / "revoked").write_text(issued(place)[0])
    call = one.begin("get_session")
    heard += [other.call("get_session"), *one.finish([call])]
    assert {text(result) for result in heard} == {SESSION} and len(issued(place)) == 4

    (place.desk / "revoked").write_text(" ".join(issued(place)))
    assert "has done nothing, since it needs the user to sign in" in one.fails("get_session")
    (place.desk / "brief").touch()
    assert sign_in(place, pastes=True)[0] == 0
    assert one.ok("get_session") == SESSION and len(issued(place)) > 6

    kept = files(place.top / "state") | {"said": (json.dumps(heard) + one.leave() + other.leave()).encode()}
    [holder] = (
        name for name, content in kept.items() if any(own.encode() in content for own in issued(place))
    )
    holder = place.top / "state" / holder
    assert (holder.stat().st_mode & 0o777, holder.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert "Signed out of vendor" in place.run("mcp", "logout", file).stdout and not holder.exists()


def test_a_given_client_signs_in_and_asks_for_a_scope_that_is_lacking(place):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (place.desk / "redirect").write_text(f"http://localhost:{port}/callback")
    url = start_vendor(place)
    ran = place.run("mcp", "--", url)
    assert ran.returncode == 2 and "`tidegate mcp login`" in ran.stderr
    assert "--client-id" in place.run("mcp", "login").stderr

    place.env["SECRET"] = "given-secret"
    oauth = {"clientId": "given", "clientSecret": "${SECRET}", "callbackPort": port}
    servers = place.servers(vendor={"url": url, "oauth": oauth})
    (place.desk / "deny").touch()
    status, said = sign_in(place, servers[1])
    assert status == 2 and "access_denied" in said
    (place.desk / "deny").unlink()
    assert sign_in(place, servers[1], "--scope", "admin")[0] == 0
    assert "`tidegate mcp login`" in place.run("mcp", *servers).stderr
    assert sign_in(place)[0] == 0

    wire = place.connect(words=servers)
    (place.desk / "revoked").write_text(issued(place)[-2])
    assert wire.ok("get_session") == SESSION


def test_a_server_with_no_oauth_needs_no_sign_in(place):
    place.serve_by("json")
    servers = place.servers(desk={"url": place.server[1]}, local={"command": "true"})
    assert place.run("mcp", "login", servers[1]).stdout == "desk asks for no sign-in.\n"
