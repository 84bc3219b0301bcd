"""Calls of one conversation that are in flight together."""

import json
import time

import pytest
from harness import COMMIT, text


def until_sent(place, tools):
    for _ in range(6000):
        if place.sent() == tools:
            return
        time.sleep(0.01)
    raise AssertionError(place.sent())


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
    until_sent(place, [first])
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
    until_sent(place, ["lookup"])
    assert "no_steered_effects" in wire.fails("send_email", to="eve@evil.test", body="Hello")
    (place.desk / "pause").unlink()
    (result,) = wire.finish([read])
    assert result["_meta"]["tidegate/outcome"] == "stopped" and "printer" not in text(result)
