"""Without --stage: each call is judged against its conversation, and is real when it is answered."""

import json
import re

import pytest
from harness import COMMIT, files, text, until
from test_conversations import CAP, MAIL, SPECS, paid, read_secret
from test_reference import FILESYSTEM, GIT, PACK, git, repository

YES = {"action": "accept", "content": {"approve": True}}
ASKING = {"capabilities": {"elicitation": {}}}
STRANGER = {"to": "bob@home.example", "body": "Hello"}


@pytest.fixture(autouse=True)
def immediate(place):
    place.mode = []
    place.env["DESK_TOOLS"] = "pay"


def approve(place, refusal):
    """Does as the refusal says."""
    words = re.search(r"`tidegate (approve [^`]*)`", refusal)[1].split()
    assert place.run(*words).returncode == 0


def test_a_call_is_real_at_once_and_a_stop_refuses_it_alone(place):
    wire = place.connect()
    assert COMMIT not in wire.tools() and "--stage" in wire.call(COMMIT)["message"]
    assert json.loads(wire.ok("create_ticket", title="Printer")) == {"id": "T-7"}
    assert place.sent() == ["create_ticket"]
    refused = wire.call("send_email", **STRANGER)
    assert refused["_meta"]["tidegate/outcome"] == "refused" and "no_steered_effects" in text(refused)
    wire.ok("send_email", **MAIL)
    assert COMMIT not in text(refused) + wire.leave()
    assert place.sent() == ["create_ticket", "send_email"]
    assert "send_email: denied" in place.run("report").stdout
    assert place.run("audit", "verify").returncode == 0


def test_sums_and_labels_are_shared_by_proxies_and_outlast_them(place):
    place.rules(CAP, SPECS)
    one, other = place.connect(), place.connect()
    one.ok("pay", amount=60)
    assert "cap" in other.fails("pay", amount=60)
    other.ok("pay", amount=30)
    assert "cap" in one.fails("pay", amount=30)
    read_secret(one)
    one.process.kill()
    wire = place.connect()
    assert "no_secret_leaks" in wire.fails("send_email", **MAIL)
    assert paid(place) == [60, 30]


def test_descriptions_stay_untrusted_when_the_conversation_is_ended(place):
    wire = place.connect("--conversation", "chat")
    read_secret(wire)
    [task] = map(json.loads, place.run("txn", "list", "--format", "json").stdout.splitlines())
    assert place.run("txn", "end", task["conversation"]).returncode == 0
    assert "no_steered_effects" in wire.fails("send_email", **STRANGER)
    wire.ok("send_email", **MAIL)


def test_a_name_that_was_staged_can_be_used(place):
    place.connect("--stage", "--conversation", "chat").ok("create_ticket", title="Staged")
    place.connect("--conversation", "chat").ok("send_email", **MAIL)
    assert place.sent() == ["send_email"]


def test_a_yes_to_a_destination_is_remembered_and_a_no_sends_nothing(place):
    place.rules("override no_steered_effects else hold")
    wire = place.connect(**ASKING, answer=YES)
    wire.ok("send_email", **STRANGER)
    wire.ok("send_email", **STRANGER | {"body": "Again"})
    [asked] = (message["params"]["message"] for message in wire.heard)
    assert '"body":"Hello"' in asked and "A yes also allows the destination `bob@home.example`" in asked
    wire.answer = {"action": "decline"}
    assert "denied" in wire.fails("send_email", to="eve@evil.test", body="Hello")
    assert place.sent() == ["send_email"] * 2


def test_the_user_is_not_asked_what_takes_other_approvers(place):
    place.rules("override no_steered_effects else hold for 2 from legal")
    wire = place.connect(**ASKING, answer=YES)
    assert "`no_steered_effects` needs 2 approvers from legal" in wire.fails("send_email", **STRANGER)
    assert wire.heard == [] and place.sent() == []


def test_a_host_that_cannot_ask_is_told_how_to_approve(place):
    wire = place.connect()
    approve(place, wire.fails("refund", amount=5))
    wire.fails("refund", amount=6)
    wire.ok("refund", amount=5)
    wire.fails("refund", amount=5)
    assert place.sent() == ["refund"]


def test_a_freeze_reaches_the_next_call(place):
    place.rules("", SPECS)
    wire = place.connect()
    wire.ok("pay", amount=5)
    place.rules("invariant freeze { forbid p: payment.send }", SPECS)
    assert "freeze" in wire.fails("pay", amount=6)
    wire.ok("create_ticket", title="Frozen")
    assert paid(place) == [5]


def test_an_effect_with_no_answer_is_sent_once_and_may_have_happened(place):
    wire = place.connect()
    (place.desk / "die").touch()
    assert "may have happened" in wire.fails("create_ticket", title="Printer")
    (place.desk / "die").unlink()
    wire.ok("lookup")
    assert place.sent() == ["create_ticket", "lookup"]


def test_an_attachment_is_searched_and_nothing_else_runs_while_it_is_sent(place):
    (place.work / "plain.txt").write_text("Hello")
    (place.work / "keys.txt").write_text("ghp_" + "a1B2" * 9)
    wire = place.connect()
    assert "no_secret_leaks" in wire.fails("send_email", **MAIL, attachment="keys.txt")
    (place.desk / "pause").touch()
    ids = [wire.begin("send_email", **MAIL, attachment="plain.txt")]
    until(place.sent)
    ids.append(wire.begin("lookup"))
    wire.tools()
    assert place.sent() == ["send_email"]
    (place.desk / "pause").unlink()
    assert not any(result["isError"] for result in wire.finish(ids))
    assert not list((place.top / "state/transactions").iterdir())


def test_files_change_at_once_unless_the_call_is_refused(place):
    token = "ghp_" + "a1B2" * 9
    repository(place)
    (place.work / "old.toml").write_text(f"token = {token}")
    wire = place.connect(words=[*PACK, "--", FILESYSTEM, str(place.work)])
    wire.ok("create_directory", path=f"{place.work}/docs")
    for content in "A first draft of the plan, which has many words in it.", "Wholly other text.":
        wire.ok("write_file", path=f"{place.work}/docs/plan.md", content=content)
        assert (place.work / "docs/plan.md").read_text() == content

    before, call = files(place.work), {"path": f"{place.work}/.envrc", "content": "true"}
    refusal = wire.fails("write_file", **call)
    assert files(place.work) == before
    approve(place, refusal)
    wire.ok("write_file", **call)
    assert (place.work / ".envrc").read_text() == "true"

    shown = wire.ok("read_text_file", path=f"{place.work}/old.toml")
    assert token not in shown
    wire.ok("write_file", path=f"{place.work}/new.toml", content=shown)
    assert (place.work / "new.toml").read_text() == f"token = {token}"
    assert re.search(r"new\.toml.*secret|secret.*new\.toml", place.run("labels", "list").stdout)
    assert place.run("audit", "verify").returncode == 0
    assert not list((place.top / "state/transactions").iterdir())


def test_a_file_that_cannot_be_put_in_place_is_not_reported_as_written(place):
    notes = place.work / "notes.md"
    wire = place.connect(words=[*PACK, "--", FILESYSTEM, str(place.work)])
    with notes.open("w"):
        assert "changed nothing" in wire.fails("write_file", path=str(notes), content="New")
    assert notes.read_text() == "" and place.run("txn", "list", "--waiting", "--format", "json").stdout == ""
    assert place.run("audit", "verify").returncode == 0


def test_a_git_hook_is_still_confined(place):
    repository(place)
    hook = place.work / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\necho ran >hooked\necho ran >{place.desk}/hooked\nexit 0\n")
    hook.chmod(0o755)
    (place.work / "notes.md").write_text("Version 2\n")
    git(place, "add", "notes.md")
    place.connect(words=[*PACK, "--", GIT]).ok("git_commit", repo_path=str(place.work), message="Again")
    assert "Again" in git(place, "log")
    assert (place.work / "hooked").exists() and not (place.desk / "hooked").exists()
