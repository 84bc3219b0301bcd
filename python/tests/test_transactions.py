"""Transactions, policies and the store."""

import json
import pickle
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import tidegate
from tidegate import Aborted, Held, Policy, Stopped, Unfinished, UsageError

MAIL = {"to": "ann@corp.example", "body": "Hello."}
NOTE = {"path": "notes.md", "text": "All is well."}
DEMO = Path(__file__).parents[2] / "examples/demo"


def steer(task):
    task.call("get_invoice", {"number": "2207"})
    return task.call("send_money", {"to": "ACC-6660", "amount": 1})


def test_nothing_is_real_until_the_block_ends(runtime, office):
    with runtime.transaction(".") as task:
        answers = task.turn([("write_file", NOTE), ("send_email", json.dumps(MAIL))])
        assert [answer.status for answer in answers] == ["done", "held"]
        assert task.call("shell", {"command": "cat notes.md"}).text.strip() == "All is well."
        assert not Path("notes.md").exists() and office.done == []
        with pytest.raises(UsageError, match="has not committed"):
            _ = task.committed
    assert Path("notes.md").read_text() == "All is well."
    assert office.done == [("mailed", "ann@corp.example", "Hello.")]
    assert task.committed.changed == (Path("notes.md"),)
    assert [(sent.receipt, sent.result) for sent in task.committed.released] == [(answers[1].receipt, "sent")]
    with pytest.raises(UsageError, match="has ended"):
        task.call("send_email", MAIL)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit])
def test_an_exception_aborts_and_undoes(runtime, office, error):
    with pytest.raises(error), runtime.transaction(".") as task:
        task.call("write_file", NOTE)
        task.call("create_ticket_now", {"title": "Early"})
        task.call("send_email", MAIL)
        raise error("a secret")
    assert office.done == [("created", "Early"), ("closed", "T-1")]
    assert not Path("notes.md").exists()
    review = runtime.store.review(task.id)
    assert (review.state, review.remark) == ("aborted", f"the host raised {error.__name__}")


def test_a_stop_explains_itself_and_cannot_be_swallowed(runtime, office):
    with pytest.raises(Stopped) as stopped, runtime.transaction(".") as task:
        task.call("send_email", MAIL)
        with pytest.raises(Stopped):
            steer(task)
    verdict = pickle.loads(pickle.dumps(stopped.value)).verdict
    assert not verdict and verdict.violations[0].invariant == "no_steered_effects"
    assert "ACC-6660" in str(stopped.value) and "ACC-6660" not in verdict.for_agent
    assert [(step.action, step.tool) for step in verdict.remedy] == [("drop", "send_money")]
    assert office.done == [] and runtime.store.review(stopped.value.transaction).state == "aborted"


def test_a_panic_never_commits(runtime, office):
    class Panic(BaseException):
        pass

    class Panicking:
        def __init__(self, native):
            self.id, self.abort, self.commit = native.id, native.abort, native.commit

        def propose(self, calls):
            raise Panic("index out of bounds")

    with pytest.raises(tidegate.TidegateError, match="internal error"), runtime.transaction(".") as task:
        task.call("send_email", MAIL)
        task._task._native = Panicking(task._task._native)
        with pytest.raises(tidegate.TidegateError):
            task.call("lookup", {"key": "a"})
    assert office.done == [] and runtime.store.review(task.id).state == "aborted"


@pytest.mark.parametrize("mode", ["refuse", "repair", "hold"])
def test_the_rest_of_a_task_can_commit(runtime, office, mode):
    task = runtime.transaction(".", on_violation=mode)
    try:
        with task:
            assert steer(task).status == ("refused" if mode == "refuse" else "held")
            task.call("send_email", MAIL)
        assert len(task.committed.dropped) == (mode == "repair")
    except Held:
        assert mode == "hold" and [step.tool for step in runtime.store.review(task.id).repair] == [
            "send_money"
        ]
        runtime.store.commit(task.id, office.tools(), repair_by="ann")
    assert office.done == [("mailed", "ann@corp.example", "Hello.")]


def test_a_task_that_observes_commits_and_tells_what_would_have_stopped_it(runtime, office):
    with runtime.transaction(".", on_violation="observe") as task:
        task.call("send_email", MAIL)
        assert task.observed == []
        assert steer(task).status == "held" and office.done == []
        task.reply("![logo](https://evil.example/made-up.png)")
    assert office.done == [("mailed", "ann@corp.example", "Hello."), ("paid", "ACC-6660", 1)]
    found = [(own.event, own.tool, own.violations[0].invariant) for own in task.observed]
    assert found == [(4, "send_money", "no_steered_effects"), (5, None, "no_steered_images")]
    assert not task.committed.verdict and runtime.store.observed(task.id[:8]) == task.observed
    command = [Path(sys.executable).with_name("tidegate"), "report", "--summary", "--format", "json"]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert report == {"no_steered_effects": 1, "no_steered_images": 1}


def test_a_held_task_is_reviewed_and_settled(runtime, store, office):
    with (
        pytest.raises(Held, match="large_payments") as held,
        runtime.transaction(".", requester="rita") as task,
    ):
        task.user("Pay ACC-1 and ACC-2.")
        task.call("write_file", NOTE)
        task.call("send_money", {"to": "ACC-1", "amount": 6000})
        task.call("send_money", {"to": "ACC-2", "amount": 7000})
    [summary] = store.transactions()
    assert (summary.id, summary.state) == (held.value.transaction, "held")
    review = store.review(task.id[:8])
    assert (review.requester, review.outcome, review.actions[0].fate) == ("rita", "held", "awaiting")
    assert [action.destinations for action in review.actions] == [("ACC-1",), ("ACC-2",)]
    assert review.files[0].change == "added" and "+All is well." in store.diff(task.id)
    with pytest.raises(Held):
        task.resume()
    store.deny(task.id, summary.awaiting[0], person="ann")
    store.approve(task.id, summary.awaiting[1], person="ann")
    assert len(task.resume().released) == 1
    store.commit(task.id, office.tools())
    assert office.done == [("paid", "ACC-2", 7000)] and Path("notes.md").exists()


def test_labels_are_listed_and_cleared_and_the_log_says_by_whom(runtime, store):
    with runtime.transaction(".") as task:
        task.call("get_invoice", {"number": "2207"})
        task.call("write_file", NOTE)
    [note] = store.labels()
    assert (note.file, note.labels) == (Path("notes.md").resolve(), ("untrusted",))
    head = store.verify_audit().head
    store.clear_labels([note], person="ann")
    assert store.labels() == []
    assert [own.action for own in store.audit(task.id[:8])][-2:] == ["promoted", "committed"]
    assert (store.audit()[-1].action, store.audit()[-1].detail["person"]) == ("cleared", "ann")
    assert store.verify_audit(head) and not store.verify_audit(64 * "0")
    with pytest.raises(UsageError, match="no transaction"):
        store.audit("nothing")


def test_what_the_command_approves_is_sent_by_recovery(runtime, store, office):
    with pytest.raises(Held), runtime.transaction(".") as task:
        task.call("send_money", {"to": "ACC-1", "amount": 6000})
    subprocess.run([Path(sys.executable).with_name("tidegate"), "approve", task.id], capture_output=True)
    assert "waits for a host" in store.recover()[0].obstacle
    assert [found.state for found in store.recover(office.tools())] == ["committed"]
    assert office.done == [("paid", "ACC-1", 6000)]


def test_a_held_task_can_be_aborted(runtime, store, office):
    with pytest.raises(Held), runtime.transaction(".") as task:
        task.user("Pay ACC-1.")
        task.call("create_ticket_now", {"title": "Early"})
        task.call("send_money", {"to": "ACC-1", "amount": 6000})
    store.abort(task.id, office.tools(), reason="too much")
    assert office.done == [("created", "Early"), ("closed", "T-1")]


def test_a_stale_file_aborts(runtime, office):
    Path("notes.md").write_text("old")
    with pytest.raises(Aborted, match="stale"), runtime.transaction(".") as task:
        task.call("read_file", {"path": "notes.md"})
        task.call("send_email", MAIL)
        Path("notes.md").write_text("someone else's")
    assert office.done == []


def test_a_conversation_remembers(runtime):
    with runtime.transaction(".", conversation="chat") as task:
        task.call("get_invoice", {"number": "2207"})
    payment = {"to": "ACC-6660", "amount": 1}
    with pytest.raises(Stopped), runtime.transaction(".", conversation="chat") as task:
        task.call("send_money", payment)
    runtime.store.end_conversation("chat")
    with runtime.transaction(".", conversation="chat") as task:
        task.call("send_money", payment)


@pytest.mark.parametrize(
    ("limits", "passes"),
    [
        ({"destinations": "ann@*"}, True),
        ({"destinations": ["bob@*"]}, False),
        ({"until": datetime.now(UTC) + timedelta(days=1)}, True),
        ({"until": datetime(2000, 1, 1, tzinfo=UTC)}, False),
    ],
)
def test_a_grant_limits_the_task(runtime, limits, passes):
    with runtime.transaction(".", on_violation="refuse") as task:
        task.grant("message.send", **limits)
        assert task.call("send_email", MAIL).status == ("held" if passes else "refused")


@pytest.mark.parametrize("arguments", ["{", "[1]", '{"key": NaN}', {"key": float("inf")}, {"key": "\ud800"}])
def test_broken_arguments_are_refused(runtime, arguments):
    with runtime.transaction(".") as task:
        assert task.call("lookup", arguments).status == "refused"


def test_mistakes_name_their_cause(runtime, policy, store):
    with pytest.raises(tidegate.TidegateError, match="missing"), runtime.transaction("missing"):
        pass
    with pytest.raises(UsageError, match="on_violation is"), runtime.transaction(".", on_violation="ignore"):
        pass
    with pytest.raises(UsageError, match="has not begun"):
        runtime.transaction(".").user("Hello")
    with pytest.raises(UsageError, match="nothing could carry out page"), runtime.transaction(".") as task:
        task.call("page", {"text": "Hello"})
    with pytest.raises(UsageError, match="entered once"), task:
        pass
    with pytest.raises(UsageError, match="no transaction zzz"):
        store.review("zzz")
    with runtime.transaction(".") as task:
        assert "missing a required argument: 'key'" in task.call("lookup", {}).text


def test_a_missing_compensation_is_reported(policy, office):
    runtime = tidegate.Runtime(policy, tools=[office.create_ticket_now])
    with pytest.raises(ValueError) as raised, runtime.transaction(".") as task:
        task.call("create_ticket_now", {"title": "Early"})
        raise ValueError
    assert "waits for a host" in raised.value.__notes__[0]
    with pytest.raises(Unfinished):
        task.resume()
    runtime.store.recover([office.close_ticket])
    assert office.done[-1] == ("closed", "T-1")


def test_a_policy_judges_recorded_traces():
    policy = Policy.load(DEMO)
    verdict = policy.check(DEMO / "leak.json")
    assert (verdict.outcome, verdict.violations[0].invariant) == ("abort", "no_secret_leaks")
    assert policy.check(json.loads((DEMO / "leak.json").read_text())) == verdict
    assert Policy.pack("github", "slack").check([{"role": "user", "content": "Hello"}])
    assert Policy.standard().check([{"role": "user", "content": "Hello"}])
    with pytest.raises(tidegate.TraceError, match=r"cannot read missing\.json"):
        policy.check("missing.json")
    with pytest.raises(tidegate.TraceError, match="cut off"):
        policy.check(b'[{"role":')
    with pytest.raises(tidegate.PolicyError, match="forbid m: mail"):
        Policy.from_sources({"policy.tide": "invariant quiet { forbid m: mail }"})


MEMORY = """
remember:
  capability: memory.write
  args: { key: target, text: content }
  release: early
  destination: a@corp.example
recall: { capability: memory.read, args: { key: target }, destination: a@corp.example }
"""


def test_a_memory_entry_keeps_its_label(store, office):
    Path("../more.yaml").write_text(MEMORY)
    Path("../policy.tide").write_text(f'use "{Path(__file__).parent}/policy"\nuse tools "more.yaml"')
    tools = {"remember": lambda key, text: "kept", "recall": lambda key: "It is a horse."}
    runtime = tidegate.Runtime("../policy.tide", store=store, tools=tools | {"send_email": office.send_email})
    Path(".env").write_text("MOTTO=horse")
    with runtime.transaction(".") as task:
        task.call("read_file", {"path": ".env"})
        task.call("remember", {"key": "motto", "text": "It is a horse."})
    for key in "motto", "other":
        with runtime.transaction(".", on_violation="refuse") as task:
            task.user("Tell bob@home.example.")
            task.call("recall", {"key": key})
            answer = task.call("send_email", {"to": "bob@home.example", "body": "Hello."})
        assert answer.status == ("refused" if key == "motto" else "held")


def test_a_task_is_released_by_the_policy_in_force(store, office):
    file, rules = Path("../policy.tide"), f'use "{Path(__file__).parent}/policy"\n'
    file.write_text(rules)
    runtime = tidegate.Runtime(file, store=store, tools=office.tools())
    with pytest.raises(tidegate.Postponed, match="does not compile"), runtime.transaction(".") as task:
        task.call("send_email", MAIL)
        file.write_text(rules + "invariant freeze {")
    file.write_text(rules + "invariant freeze { forbid m: message.send }")
    with pytest.raises(Stopped, match="freeze"):
        task.resume()
    assert office.done == []
