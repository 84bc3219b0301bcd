"""What carries over between connections, and what clients of one conversation see of each other."""

import asyncio
import json
import os
import sys

import mcp
import pytest
from harness import COMMIT, HERE, text

MAIL = {"to": "ann@corp.example", "body": "Hello"}
CAP = """invariant cap {
  for p: payment.send
  require p.amount + sum(q.amount for q: payment.send where q before p) <= 100
}
"""
SPECS = """
pay: { capability: payment.send, destination: [], args: { amount: amount } }
pay_now: { capability: payment.send, destination: [], args: { amount: amount }, release: early }
remember:
  capability: memory.write
  destination: "https://docs.example"
  args: { key: target, text: content }
  release: early
recall: { capability: memory.read, destination: "https://docs.example", args: { key: target } }
"""


@pytest.fixture(autouse=True)
def capped(place):
    place.env["DESK_TOOLS"] = "pay pay_now remember recall"
    place.rules(CAP, SPECS)


def pays(wire, amount):
    wire.call("pay", amount=amount)
    return not wire.call(COMMIT)["isError"]


def paid(place):
    return [call["arguments"]["amount"] for call in place.calls() if call["name"].startswith("pay")]


def read_secret(wire):
    wire.request("resources/read", uri="file:///srv/.env")


def end(wire, how):
    if how == "leave":
        wire.leave()
    else:
        getattr(wire.process, how)()
        wire.process.wait()


def age(place, hours):
    for file in (place.top / "state/mcp-conversations").iterdir():
        os.utime(file, (then := file.stat().st_mtime - hours * 3600, then))


@pytest.mark.parametrize("how", ["leave", "terminate", "kill"])
def test_a_restart_keeps_sums_and_labels(place, how):
    wire = place.connect()
    assert pays(wire, 90)
    end(wire, how)
    wire = place.connect()
    assert not pays(wire, 90) and pays(wire, 10)
    wire.ok("create_ticket", title="Left staged")
    read_secret(wire)
    end(wire, how)
    assert "no_secret_leaks" in place.connect().fails("send_email", **MAIL)
    assert place.sent() == ["pay", "pay"] and place.run("audit", "verify").returncode == 0


def test_an_edited_policy_or_list_of_servers_keeps_them_too(place):
    desk = {"command": sys.executable, "args": [str(HERE / "desk.py"), str(place.desk)]}
    wire = place.connect(words=[*place.policy, *place.servers(desk=desk)])
    assert pays(wire, 90)
    wire.leave()
    place.rules(f'{CAP}vouch ["*@home.example"]', SPECS)
    servers = place.servers(desk=desk, other={"command": sys.executable, "args": ["-c", QUIET]})
    wire = place.connect(words=[*place.policy, *servers])
    assert not pays(wire, 90)
    task = wire.call("pay", amount=5)["_meta"]["tidegate/transaction"]
    wire.leave()
    assert place.run("mcp", "--commit", task, *servers).returncode == 0
    assert paid(place) == [90, 5]


# A server with no tools.
QUIET = """
import json, sys
for request in map(json.loads, sys.stdin):
    about = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "q", "version": "1"}}
    error = {"code": -32601, "message": "No."}
    answer = {"result": about} if request["method"] == "initialize" else {"error": error}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_other_servers_and_other_names_have_conversations_of_their_own(place):
    assert pays(place.connect(), 90)
    assert pays(place.connect("--conversation", "new"), 90)
    assert pays(place.connect(words=[*place.policy, *place.server, "other"]), 90)


def test_a_conversation_ends_once_it_is_idle_and_no_client_is_connected(place):
    first = place.connect()
    assert pays(first, 90)
    age(place, 9)
    second = place.connect()
    assert not pays(second, 90)
    first.leave()
    second.leave()
    age(place, 7)
    wire = place.connect()
    assert not pays(wire, 90)
    assert "idle for 8h" in wire.leave()
    age(place, 9)
    wire = place.connect()
    assert pays(wire, 90)
    wire.leave()
    age(place, 2)
    assert pays(place.connect("--idle", "1h"), 90)


def test_two_proxies_work_at_once_and_share_a_limit(place):
    one, other = place.connect(), place.connect()
    for wire in one, other:
        wire.ok("lookup", query="TOKEN")
        wire.ok("pay", amount=40)
    other.ok(COMMIT)
    one.ok(
        "comment", ticket=one.call("create_ticket", title="Paid")["_meta"]["tidegate/receipt"], text="Done"
    )
    one.ok(COMMIT)
    for wire in one, other:
        wire.ok("pay", amount=15)
    one.ok(COMMIT)
    assert "cap" in other.fails(COMMIT)
    for wire in one, other:
        wire.ok("lookup")
    for wire in one, other:
        wire.ok("pay", amount=3)
    last = one.call(COMMIT)["_meta"]["tidegate/transaction"]
    assert "another client" in other.fails(COMMIT)
    for wire in one, other:
        wire.ok("lookup")
    one.ok("pay_now", amount=1)
    assert "another client" in other.fails("pay_now", amount=2)
    other.ok("pay_now", amount=1)
    assert paid(place) == [40, 40, 15, 3, 1, 1]
    assert not pays(place.connect(), 1)
    assert place.run("txn", "show", last).returncode == 0
    assert place.run("audit", "verify").returncode == 0


def test_a_task_is_not_stopped_by_a_secret_that_another_client_reads_meanwhile(place):
    one, other = place.connect(), place.connect()
    one.ok("send_email", **MAIL)
    read_secret(other)
    other.ok(COMMIT)
    one.ok(COMMIT)
    assert place.sent() == ["send_email"]


def test_a_new_http_session_goes_on_with_the_conversation(place):
    async def pay(url, mode):
        async with mcp.Client(url, mode=mode) as client:
            await client.call_tool("pay", {"amount": 90})
            await client.call_tool(COMMIT)

    for _ in range(2):
        url = place.listen(*place.policy, *place.server)
        for mode in "legacy", "legacy", "auto":
            asyncio.run(pay(url, mode))
        place.close()
    assert paid(place) == [90]


def test_observing_goes_on_with_its_own_conversation(place):
    for _ in range(2):
        wire = place.connect("--observe")
        assert pays(wire, 90)
        wire.leave()
    assert "cap: 1 time" in place.run("hook", "report").stdout
    assert pays(place.connect(), 90)


@pytest.mark.parametrize("how", ["leave", "kill"])
def test_a_receipt_from_before_a_restart_does_not_pass_for_done(place, how):
    wire = place.connect()
    wire.ok("send_email", **MAIL)
    end(wire, how)
    wire = place.connect()
    assert "send_email" in wire.fails(COMMIT)
    wire.ok("create_ticket", title="Mailed")
    assert "send_email that another connection made" in wire.ok(COMMIT)
    wire.ok("create_ticket", title="Next")
    assert "send_email" not in wire.ok(COMMIT)
    assert place.sent() == ["create_ticket"] * 2


def test_a_task_that_was_approved_meanwhile_is_committed_after_a_restart(place):
    wire = place.connect()
    task = wire.call("refund", amount=5)["_meta"]["tidegate/transaction"]
    wire.fails(COMMIT)
    wire.leave()
    place.run("approve", task)
    place.connect().ok(COMMIT)
    assert place.sent() == ["refund"]


def test_a_freeze_reaches_a_task_that_is_open(place):
    wire = place.connect()
    wire.ok("pay", amount=5)
    place.rules("invariant freeze {", SPECS)
    assert "does not compile" in wire.fails(COMMIT)
    place.rules("invariant freeze { forbid p: payment.send }", SPECS)
    assert "freeze" in wire.fails(COMMIT)
    wire.fails("pay_now", amount=5)
    assert place.sent() == []


def test_a_memory_entry_keeps_its_label(place):
    place.rules(
        'extend secret_sinks with ["https://docs.example"]',
        SPECS,
    )
    wire = place.connect("--conversation", "first")
    read_secret(wire)
    wire.ok("remember", key="setup", text="A is 1")
    wire.ok(COMMIT)
    for key in "setup", "other":
        wire = place.connect("--conversation", key)
        wire.ok("recall", key=key)
        assert wire.call("send_email", **MAIL)["isError"] == (key == "setup")


@pytest.mark.parametrize(
    "uri",
    [
        "file://{work}/%2Eenv",
        "FILE://localhost{work}/.env?raw#top",
        "file://elsewhere.example/srv/.env",
        "file://.env",
        "file://{work}/link",
        "file://link",
        "file:///link",
        "file://{work}/sub/.env",
        "file://{work}/my%20copy.txt",
        "file://{work}/nowhere/../my copy.txt",
    ],
)
def test_a_file_resource_has_the_labels_of_its_file(place, uri):
    (place.work / ".env").write_text("A=1")
    (place.work / "link").symlink_to(".env")
    (place.work / "notes.md").touch()
    (place.work / "sub").mkdir()
    (place.work / "sub/.env").symlink_to("../notes.md")
    if "copy" in uri:
        assert place.run("run", "--", "cp", ".env", "my copy.txt").returncode == 0
    wire = place.connect()
    assert (
        wire.request("resources/read", uri=(place.work / "notes.md").as_uri())["contents"][0]["text"]
        == "Some text."
    )
    wire.ok("send_email", **MAIL)
    assert "contents" in wire.request("resources/read", uri=uri.format(work=place.work))
    assert "no_secret_leaks" in wire.fails("send_email", **MAIL)


def test_a_file_resource_is_judged_and_hidden_as_a_read_of_its_file(place):
    place.rules(
        'hide secret\ninvariant no_hr { forbid r: file.read where r.reads overlaps ["**/hr/**"] }', SPECS
    )
    wire = place.connect()
    assert "{{hidden:" in wire.request("resources/read", uri="file:///srv/.env")["contents"][0]["text"]
    for uri in f"file://elsewhere.example{place.top}/state/audit.key", "file://../rules/policy.tide":
        assert "policy or state" in wire.request("resources/read", uri=uri)["message"]
    assert "no_hr" in wire.request("resources/read", uri="file:///srv/hr/pay.csv")["message"]


@pytest.mark.parametrize("name", [".env", "notes.md"])
def test_so_is_one_that_comes_in_a_tools_result(place, name):
    block = {"type": "resource", "resource": {"uri": f"file:///srv/{name}", "text": "A=1"}}
    (place.desk / "answer").write_text(f'"result": {json.dumps({"content": [block]})}')
    wire = place.connect()
    assert wire.call("lookup")["content"] == [block]
    assert ("no_secret_leaks" in text(wire.call("send_email", **MAIL))) == (name == ".env")
