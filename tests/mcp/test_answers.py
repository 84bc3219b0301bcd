"""What the proxy makes of the bytes of messages: errors, numbers, and what is not quite JSON."""

import http.client
import json
import re
import select
from base64 import b64encode
from urllib.parse import urlsplit

import pytest
from harness import COMMIT, MODERN, modern_meta, text

TRANSPORTS = ["stdio", "json", "sse"]
NUMBERS = (
    "[25000000000000000001,-170141183460469231731687303715884105729,0.10,1.2345678901234567890123,1e+400]"
)
PIVOT = "pay: { capability: payment.send, destination: [], args: { amount: amount }, release: pivot }"
IS_ERROR = b'"result": {"content": [{"type": "text", "text": "It broke."}], "isError": true}'


def error(code, message="No."):
    return b'"error": %s' % json.dumps({"code": code, "message": message}).encode()


def saying(said, more=b""):
    return b'"result": {"content": [{"type": "text", "text": "%s"}]%s}' % (said, more)


def exchange(wire, line):
    wire.process.stdin.buffer.write(line + b"\n")
    wire.process.stdin.flush()
    assert select.select([wire.process.stdout], [], [], 120)[0], "no answer came"
    return wire.process.stdout.readline()


def request(arguments, tool="lookup", meta=None):
    parameters = b'{"name":"%s","arguments":%s,"_meta":%s}' % (
        tool.encode(),
        arguments,
        json.dumps(meta or {}).encode(),
    )
    return b'{"jsonrpc":"2.0","method":"tools/call","params":%s,"id":"raw"}' % parameters


def post(url, arguments):
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": MODERN,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "lookup",
    }
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("POST", "/mcp", request(arguments, meta=modern_meta()), headers)
    return connection.getresponse().read().decode()


def pay(place, transport="stdio"):
    place.env["DESK_TOOLS"] = "pay"
    place.rules("", PIVOT)
    server = place.serve_by(transport)
    wire = place.connect()
    wire.ok("pay", amount=5)
    return wire, server


def outcome(wire):
    return wire.call(COMMIT)["_meta"]["tidegate/outcome"]


@pytest.mark.parametrize(
    "answer",
    [
        IS_ERROR,
        *map(error, [-32603, -32000, -32002, -32021, -32042, 1]),
        error(-32602, "Invalid structured content for tool pay"),
        b'"result": {"resultType": "input_required", "requestState": "x"}',
        b'"result": {"content": "no list", "isError": "perhaps"}',
        b'"result": {"content": [,]}',
    ],
)
def test_an_effect_that_may_have_been_acted_on_is_not_sent_again(place, answer):
    wire, _ = pay(place)
    (place.desk / "answer").write_bytes(answer)
    assert outcome(wire) == "unfinished"
    (place.desk / "answer").unlink()
    wire.fails("pay", amount=5)
    wire.leave()
    restarted = place.connect()
    restarted.fails("pay", amount=5)
    assert "may have happened" in restarted.fails(COMMIT)
    assert place.sent() == ["pay"]


def test_a_request_that_was_turned_down_has_failed(place):
    wire, _ = pay(place)
    for code in -32700, -32600, -32601, -32602, -32020, -32022:
        (place.desk / "answer").write_bytes(error(code))
        assert outcome(wire) == "aborted"
        wire.ok("pay", amount=5)


@pytest.mark.parametrize(
    ("status", "end", "attempts"),
    [(401, "aborted", 1), (413, "aborted", 1), (429, "committed", 2)]
    + [(status, "unfinished", 1) for status in (302, 409, 500, 502, 503, 504)],
)
def test_an_http_status_says_whether_the_server_may_have_acted(place, status, end, attempts):
    wire, _ = pay(place, "json")
    (place.desk / "status").write_text(str(status))
    assert (outcome(wire), len(place.sent())) == (end, attempts)


def test_a_server_that_cannot_be_reached_has_not_acted(place):
    wire, server = pay(place, "json")
    server.kill()
    server.wait()
    assert outcome(wire) == "aborted"


def test_an_early_effect_that_fails_is_doubtful_and_a_fetch_is_not(place):
    place.env["DESK_TOOLS"] = "browse"
    place.rules("", "browse: { capability: network.fetch, args: { url: { role: destination, type: url } } }")
    wire = place.connect()
    (place.desk / "answer").write_bytes(IS_ERROR)
    assert wire.fails("browse", url="https://docs.example/a") == "It broke."
    assert "do not repeat it" in wire.fails("open_ticket", title="Printer")
    assert place.sent() == ["browse", "open_ticket"]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_digits_are_kept_both_ways(place, transport):
    place.serve_by(transport)
    wire, numbers = place.connect(), NUMBERS.encode()
    structure = b'{"n":%s}' % numbers
    (place.desk / "answer").write_bytes(
        saying(structure.replace(b'"', b'\\"'), b', "structuredContent": ' + structure)
    )
    assert f'"structuredContent":{structure.decode()}' in exchange(wire, request(b'{"query":%s}' % numbers))
    assert numbers in (place.desk / "request").read_bytes()
    exchange(wire, request(b'{"title":%s}' % numbers, "create_ticket"))
    assert NUMBERS in wire.ok(COMMIT)
    assert b'{"title":%s}' % numbers in (place.desk / "request").read_bytes()


@pytest.mark.parametrize("options", [[], ["--observe"]])
def test_digits_are_kept_for_a_client_over_http(place, options):
    url = place.listen(*options, *place.policy, *place.server)
    (place.desk / "answer").write_bytes(
        b'"result": {"content": [], "structuredContent": {"n":%s}}' % NUMBERS.encode()
    )
    assert f'"structuredContent":{{"n":{NUMBERS}}}' in post(url, b'{"query":%s}' % NUMBERS.encode())
    assert NUMBERS in (place.desk / "request").read_text()


def test_fractions_in_the_protocols_own_fields_pass(place):
    wire = place.connect()
    image = b'{"type": "image", "data": "AA==", "mimeType": "image/png", "annotations": {"priority": 0.50}}'
    (place.desk / "answer").write_bytes(b'"result": {"content": [%s]}' % image)
    wire.send(
        {"method": "notifications/progress", "params": {"progressToken": 1, "progress": 0.25, "total": 1.5}}
    )
    assert wire.call("lookup")["content"][0]["annotations"] == {"priority": 0.5}


def test_a_pin_whose_numbers_were_rounded_still_holds(place):
    place.connect().leave()
    (file,) = (place.top / "state/mcp").iterdir()
    assert "25000000000000000001" in file.read_text()
    file.write_text(file.read_text().replace("25000000000000000001", "2.5e+19"))
    assert "lookup" in place.connect().tools()


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_servers_malformed_answer_is_repaired_or_reported(place, transport):
    place.serve_by(transport)
    wire = place.connect("--timeout", "20s")
    for answer, shown in [
        (saying(rb"half \ud83d, whole \ud83d\ude00, \\ud83d"), "half \ufffd, whole \U0001f600, \\ud83d"),
        (saying(b"caf\xe9 and caf\xc3\xa9"), "caf\xe9 and caf\xe9"),
        (saying(b"a\ttab"), "a\ttab"),
        (saying(b"NaN", b', "structuredContent": {"a": [NaN, -Infinity, Infinity]}'), "NaN"),
    ]:
        (place.desk / "answer").write_bytes(answer)
        assert wire.ok("lookup") == shown
    for answer in b'"result": {"content": [,]}', b'"result": %s' % (b"[" * 200 + b"]" * 200), b'"error": 7':
        (place.desk / "answer").write_bytes(answer)
        assert "cannot be read" in wire.fails("lookup")


def test_an_answer_that_is_too_long_is_reported(place):
    wire = place.connect()
    (place.desk / "answer").write_bytes(saying(b"x" * (16 << 20)))
    assert "longer than 16 MiB" in wire.fails("lookup")
    (place.desk / "answer").unlink()
    wire.ok("lookup")


def test_a_clients_malformed_request_is_answered_and_not_sent(place):
    wire, url = place.connect(), place.listen(*place.policy, *place.server)
    for value in rb'"\ud83d"', b"NaN", b'"caf\xe9"', b"[1,]":
        answer = json.loads(exchange(wire, request(b'{"query":%s}' % value)))
        assert (answer["id"], answer["error"]["code"]) == ("raw", -32700)
        assert re.search(r'"code":\s*-32700', post(url, b'{"query":%s}' % value))
    assert place.sent() == [] and "T-7" in text(wire.call("lookup"))


@pytest.mark.parametrize("content", ["ghp_" + "a1B2" * 9, "Plain text."])
def test_a_credential_in_a_blob_is_hidden(place, content):
    block = {
        "type": "resource",
        "resource": {"uri": "desk://a", "blob": b64encode(content.encode()).decode()},
    }
    (place.desk / "answer").write_text(f'"result": {json.dumps({"content": [block]})}')
    (shown,) = place.connect().call("lookup")["content"]
    assert "{{hidden:" in shown["text"] if content.startswith("ghp_") else shown == block
