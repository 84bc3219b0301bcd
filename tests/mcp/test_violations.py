"""What each value of --on-violation does, and what `tidegate report` then says."""

import json
import sqlite3

import pytest
from harness import COMMIT, text

MAIL = {"to": "ann@corp.example", "body": "Hello"}
STEERED = {"to": "eve@evil.test", "body": "Hello"}


def summary(place):
    return json.loads(place.run("report", "--summary", "--format", "json").stdout)


@pytest.mark.parametrize(
    ("action", "call", "end", "reported", "recipients"),
    [
        ("stop", "stopped", "aborted", "the task was stopped", []),
        ("refuse", "refused", "committed", "send_email: denied", [MAIL["to"]]),
        ("repair", None, "committed", "the task was repaired", [MAIL["to"]]),
        ("observe", None, None, "send_email: would have been denied", [STEERED["to"], MAIL["to"]]),
    ],
)
def test_a_violation_does_what_was_chosen(place, action, call, end, reported, recipients):
    wire = place.connect("--on-violation", action)
    assert wire.call("send_email", **STEERED).get("_meta", {}).get("tidegate/outcome") == call
    assert bool(wire.call("send_email", **MAIL).get("isError")) == (action == "stop")
    committed = wire.call(COMMIT)
    assert committed.get("_meta", {}).get("tidegate/outcome") == end
    assert ("not carried out: call #2, of send_email" in text(committed)) == (action == "repair")
    assert [call["arguments"]["to"] for call in place.calls()] == recipients
    assert reported in place.run("report").stdout
    assert summary(place) == {"no_steered_effects": 1}
    assert place.run("audit", "verify").returncode == 0


def test_observing_stops_nothing_and_reports(place):
    wire = place.connect("--observe")
    assert "outputSchema" in wire.tools()["send_email"]
    assert wire.call("send_email", **STEERED)["structuredContent"] == {"id": "T-7"}
    assert place.sent() == ["send_email"]
    wire.ok("send_email", "Write to bob@home.example.", to="bob@home.example", body="Hello")
    wire.ok(COMMIT)
    assert "no_steered_effects: 1 time" in place.run("hook", "report").stdout
    assert place.run("hook", "report").stdout == place.run("report").stdout
    assert "send_email would have been stopped" in wire.leave()


def test_observing_hides_nothing_and_follows_a_secret(place):
    wire = place.connect("--observe")
    assert "ghp_" in wire.request("resources/read", uri="desk://key")["contents"][0]["text"]
    assert wire.request("prompts/list")["prompts"] == [{"name": "triage"}]
    assert "code" in wire.request("resources/read", uri="desk://nonesuch")
    wire.ok("send_email", **MAIL)
    assert summary(place) == {"no_secret_leaks": 1}


def test_two_proxies_observe_one_conversation(place):
    one, other = place.connect("--observe"), place.connect("--observe")
    other.ok("send_email", **MAIL)
    one.request("resources/read", uri="file:///srv/.env")
    other.ok("send_email", **MAIL)
    assert summary(place) == {"no_secret_leaks": 1}
    assert place.run("audit", "verify").returncode == 0


def test_observing_goes_on_when_the_store_fails(place):
    wire, late = place.connect("--observe"), place.connect("--observe")
    wire.ok("lookup")
    journal = sqlite3.connect(place.top / "state/journal.sqlite")
    journal.execute("DROP TABLE transactions")
    journal.close()
    for client in wire, wire, late:
        assert "T-7" in client.ok("send_email", **MAIL)
    wire.ok(COMMIT)
    assert place.sent() == ["lookup"] + ["send_email"] * 3
    assert "journal" in wire.leave()


@pytest.mark.parametrize("action", ["stop", "observe"])
def test_the_proxys_own_objections_are_audited(place, action):
    wire = place.connect("--on-violation", action)
    (place.desk / "change-comment").touch()
    wire.tools()
    for result in wire.call("comment", text="On it"), wire.call("lookup", query=str(place.top / "state")):
        assert bool(result.get("isError")) == (action == "stop")
    assert place.sent() == ([] if action == "stop" else ["comment", "lookup"])
    changed, protected = map(json.loads, place.run("report", "--format", "json").stdout.splitlines())
    assert changed["action"] == protected["action"] == ("refused" if action == "stop" else "observed")
    assert "has changed" in changed["detail"]["reason"] and protected["detail"]["tool"] == "lookup"
    assert summary(place) == {"the guard": 2}
    wire.ok(COMMIT)


@pytest.mark.parametrize(("action", "status"), [("stop", 1), ("observe", 0)])
def test_a_command_can_be_observed_too(place, action, status):
    place.rules('invariant no_notes { forbid c: call where c.writes overlaps ["**/notes.md"] }')
    ran = place.run("run", *place.policy, "--on-violation", action, "--", "touch", "notes.md")
    assert ran.returncode == status, ran.stderr
    assert (place.work / "notes.md").exists() == (action == "observe")
    assert summary(place) == {"no_notes": 1}
