"""What is passed on besides calls and their text, none of it round the gate."""

import json
import sys
import urllib.error
import urllib.request

import pytest
from harness import HERE, TIDEGATE, modern_meta, text, until

FORM = {"message": "Which?", "requestedSchema": {"type": "object", "properties": {"x": {"type": "string"}}}}
QUESTION = {"id": "q", "method": "elicitation/create", "params": FORM}
ANSWER = {"action": "accept", "content": {"x": "blue"}}
ASKING = {"elicitation": {"form": {}, "url": {}}}


@pytest.fixture(autouse=True)
def chatty(place):
    place.mode = []
    place.server = ["--", sys.executable, "-IS", str(HERE / "chatty.py"), str(place.top / "heard")]


def heard(place, method):
    lines = (place.top / "heard").read_text().splitlines()
    return [message for message in map(json.loads, lines) if message.get("method") == method]


def notification(name, **parameters):
    return {"method": f"notifications/{name}", "params": parameters}


def through_a_modern_server(place):
    """Another proxy, which only observes, is a modern server."""
    place.server = ["--", TIDEGATE, "mcp", "--observe", *place.policy, *place.server]


@pytest.mark.parametrize("modern", [False, True])
def test_progress_and_logs_are_passed_on_without_secrets(place, modern):
    if modern:
        through_a_modern_server(place)
    wire, meta = place.connect(modern=modern), {"progressToken": "mine"}
    if modern:
        meta["io.modelcontextprotocol/logLevel"] = "info"
    else:
        wire.request("logging/setLevel", level="info")
        assert heard(place, "logging/setLevel")
    say = [notification("progress", progress=1, total=2, message="Half")]
    say += [notification("progress", progress=2, message="Using TOKEN")]
    say += [notification("message", level="debug", data="Quiet")]
    say += [notification("message", level="error", data={"note": said}) for said in ("Loud", "a\nTOKEN")]
    wire.request("tools/call", meta, name="lookup", arguments={"say": say})
    assert [{key: own for key, own in told["params"].items() if key != "_meta"} for told in wire.heard] == [
        {"progressToken": "mine", "progress": 1, "total": 2, "message": "Half"},
        {"progressToken": "mine", "progress": 2},
        {"level": "error", "data": {"note": "Loud"}},
    ]


def test_a_cancellation_reaches_the_server(place):
    wire = place.connect()
    call = wire.begin("lookup", hang=True)
    until(lambda: heard(place, "tools/call"))
    wire.send(notification("cancelled", requestId=call))
    until(lambda: heard(place, "notifications/cancelled"))
    [cancelled], [sent] = heard(place, "notifications/cancelled"), heard(place, "tools/call")
    assert cancelled["params"]["requestId"] == sent["id"]


@pytest.mark.parametrize("server", ["legacy", "modern"])
@pytest.mark.parametrize("client", ["legacy", "modern"])
def test_a_servers_form_reaches_the_user_under_its_name(place, client, server):
    if server == "modern":
        through_a_modern_server(place)
    wire = place.connect(modern=client == "modern", capabilities=ASKING, answer=ANSWER)
    result = wire.call("lookup", say=[QUESTION])
    if client == "modern":
        [(key, asked)] = result["inputRequests"].items()
        again = {"inputResponses": {key: ANSWER}, "requestState": result["requestState"]}
        result = wire.request("tools/call", name="lookup", arguments={"say": [QUESTION]}, **again)
    else:
        [asked] = wire.heard
    assert asked["params"]["message"].startswith("The server ") and "Which?" in asked["params"]["message"]
    assert json.loads(text(result))[0]["result"] == ANSWER and len(heard(place, "tools/call")) == 1


@pytest.mark.parametrize(
    ("options", "form"),
    [
        (["--no-elicitation"], FORM),
        ([], FORM | {"message": "Is it TOKEN ?"}),
        ([], {"mode": "url", "message": "Sign in", "url": "SITE", "elicitationId": "1"}),
    ],
)
def test_no_url_or_secret_is_put_to_the_client(place, options, form):
    wire = place.connect(*options, capabilities=ASKING, answer=ANSWER)
    [answer] = json.loads(wire.ok("lookup", say=[QUESTION | {"params": form}]))
    assert "error" in answer and not wire.heard


def test_completions_pass_the_gate(place):
    about = {"ref": {"type": "ref/prompt", "name": "triage"}, "argument": {"name": "topic", "value": "p"}}
    plain, secret = place.connect().request("completion/complete", **about)["completion"]["values"]
    assert plain == "printer" and secret.startswith("{{hidden:")


@pytest.mark.parametrize("modern", [False, True])
def test_only_news_of_a_resource_that_was_subscribed_to_is_passed_on(place, modern):
    if modern:
        through_a_modern_server(place)
    wire = place.connect(modern=modern)
    if modern:
        wanted = {"notifications": {"resourceSubscriptions": ["desk://a"]}, "_meta": modern_meta()}
        wire.send({"id": "listening", "method": "subscriptions/listen", "params": wanted})
    else:
        wire.request("resources/subscribe", uri="desk://a")
    until(lambda: heard(place, "resources/subscribe"))

    def updates():
        wire.ok("lookup", say=[notification("resources/updated", uri=f"desk://{name}") for name in "ba"])
        return {told["params"]["uri"] for told in wire.heard if told["method"].endswith("updated")}

    until(updates)
    assert updates() == {"desk://a"}


@pytest.mark.parametrize(
    ("said", "structure", "is_kept"),
    [
        ("It is 21 degrees.", {"degrees": 21}, True),
        ("Here you are.", {"city": "Oslo", "days": [1, 2]}, True),
        ("The key is TOKEN .", {"content": "The key is TOKEN ."}, True),
        ("Here you are.", {"key": "TOKEN"}, False),
        ("Here you are.", {"TOKEN": True}, False),
        ('{"city": "Oslo"}', {"city": "Oslo", "key": "TOKEN"}, False),
    ],
)
def test_structured_content_is_passed_on_as_far_as_the_gate_has_read_it(place, said, structure, is_kept):
    blocks = [{"type": "text", "text": said}]
    result = place.connect().call("lookup", result={"content": blocks, "structuredContent": structure})
    assert "ghp_" not in json.dumps(result) and ("structuredContent" in result) == is_kept
    if "TOKEN" not in json.dumps(structure):
        assert (result["content"], result["structuredContent"]) == (blocks, structure)


def test_health_needs_no_token_and_metrics_do(place):
    place.env["TIDEGATE_MCP_TOKEN"] = "sesame"
    url = place.listen(*place.policy, *place.server).removesuffix("/mcp")

    def get(path, body=None, **headers):
        request = urllib.request.Request(url + path, body, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.read().decode()

    assert json.loads(get("/healthz")) == {"status": "ok"}
    with pytest.raises(urllib.error.HTTPError, match="401"):
        get("/metrics")
    call = {"name": "lookup", "arguments": {}, "_meta": modern_meta()}
    headers = {"Authorization": "Bearer sesame", "Accept": "application/json, text/event-stream"}
    headers |= {"Content-Type": "application/json", "MCP-Protocol-Version": "2026-07-28"}
    headers |= {"Mcp-Method": "tools/call", "Mcp-Name": "lookup"}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    get("/mcp", body.encode(), **headers)
    assert 'tidegate_mcp_call_duration_seconds_count{outcome="passed"} 1\n' in get("/metrics", **headers)
