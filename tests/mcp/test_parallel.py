"""Calls of one conversation that are in flight together."""

import json

import pytest
from harness import COMMIT, text, until


@pytest.mark.parametrize("transport", ["stdio", "json"])
@pytest.mark.parametrize("action", ["stop", "observe"])
def test_eight_reads_reach_the_server_before_any_is_answered(place, action, transport):
    place.env["DESK_BARRIER"] = "8"
    place.serve_by(transport)
    wire = place.connect("--on-violation", action)
    results = wire.finish([wire.begin("lookup", query=f"note {number}") for number in range(8)])
    assert [json.loads(text(result))["note"] for result in results] == [
        f"note {number}" for number in range(8)
    ]
    wire.ok(COMMIT)
    assert place.run("audit", "verify").returncode == 0


def test_each_of_them_has_its_secrets_hidden(place):
    place.env["DESK_BARRIER"] = "2"
    wire = place.connect()
    secret, plain = wire.finish([wire.begin("lookup", query=query) for query in ("TOKEN", "printer")])
    assert "ghp_" not in json.dumps(secret) and "{{hidden:" in text(secret)
    assert plain["structuredContent"]["note"] == "printer"


@pytest.mark.parametrize(("first", "second"), [("open_ticket", "lookup"), ("lookup", COMMIT)])
def test_a_call_waits_for_an_effect_in_flight_and_a_commit_for_any_call(place, first, second):
    wire = place.connect()
    wire.ok("create_ticket", title="Queued")
    (place.desk / "pause").touch()
    ids = [wire.begin(first)]
    until(lambda: place.sent() == [first])
    ids.append(wire.begin(second))
    wire.tools()
    assert place.sent() == [first]
    (place.desk / "pause").unlink()
    assert not any(result["isError"] for result in wire.finish(ids))
    assert place.sent() == [first, "create_ticket" if second == COMMIT else second]


def test_a_read_that_outlasts_its_task_shows_nothing(place):
    wire = place.connect()
    (place.desk / "pause").touch()
    read = wire.begin("lookup", query="printer")
    until(place.sent)
    assert "no_steered_effects" in wire.fails("send_email", to="eve@evil.test", body="Hello")
    (place.desk / "pause").unlink()
    (result,) = wire.finish([read])
    assert result["_meta"]["tidegate/outcome"] == "stopped" and "printer" not in text(result)


def test_a_commit_that_is_cancelled_while_it_waits_is_not_made(place):
    wire = place.connect()
    wire.ok("create_ticket", title="Queued")
    (place.desk / "pause").touch()
    read = wire.begin("lookup")
    until(place.sent)
    wire.send({"method": "notifications/cancelled", "params": {"requestId": wire.begin(COMMIT)}})
    wire.tools()
    (place.desk / "pause").unlink()
    wire.finish([read])
    assert "nothing was committed" in wire.leave() and place.sent() == ["lookup"]
