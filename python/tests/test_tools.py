"""The decorator, and what a tool's result or exception means."""

import asyncio
import contextvars
import inspect
import json
import threading
from dataclasses import dataclass
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from pydantic import BaseModel

import tidegate
from tidegate import CallFailed, Rejected, Unavailable, Unfinished, UsageError, current_request, tool


def test_a_held_call_runs_at_commit_with_its_types_key_and_context(runtime):
    tenant, seen = contextvars.ContextVar("tenant"), []

    @tool(name="send_money")
    def pay(to: str, amount: Decimal, note: str = "unlisted") -> None:
        """Pays."""
        seen.append((to, amount, tenant.get(), current_request().idempotency_key))

    assert pay.__doc__ == "Pays." and list(inspect.signature(pay).parameters) == ["to", "amount", "note"]
    with runtime.transaction(".") as task:
        for name in "ab":
            tenant.set(name)
            assert pay(f"ACC-{name}", Decimal("0.10")).startswith("{{receipt:")
        assert seen == []
    keys = [action.key for action in runtime.store.review(task.id).actions]
    assert seen == [("ACC-a", Decimal("0.10"), "a", keys[0]), ("ACC-b", Decimal("0.10"), "b", keys[1])]


def test_what_runs_is_what_was_judged(runtime):
    sent = []

    @tool
    def send_email(to: list[str], body: str) -> None:
        sent.append(to)

    recipients = ["ann@corp.example"]
    with runtime.transaction("."):
        send_email(recipients, "Hello")
        recipients.append("eve@evil.example")
    assert sent == [["ann@corp.example"]]


def test_a_receipt_becomes_the_id_in_a_method(runtime):
    @dataclass
    class Ticket:
        id: str

    class Tracker:
        def __init__(self):
            self.comments = []

        @tool
        def create_ticket(self, title: str) -> Ticket:
            return Ticket("T-7")

        @tool
        async def comment(self, ticket: str, text: str) -> None:
            self.comments.append((ticket, text))

    first, second = Tracker(), Tracker()
    with runtime.transaction("."):
        receipt = first.create_ticket("Deploy")
        asyncio.run(first.comment(receipt, "one"))
        asyncio.run(second.comment(receipt, "two"))
    assert (first.comments, second.comments) == ([("T-7", "one")], [("T-7", "two")])


def test_a_secret_field_is_a_handle_in_the_typed_result(runtime, office):
    class Login(BaseModel):
        user: str
        password: str

    real = Login(user="ann", password="correct horse battery")

    @tool
    def get_login() -> Login:
        return real

    with runtime.transaction("."):
        login = get_login()
        assert login.user == "ann" and login.password.startswith("{{hidden:")
        tool(office.send_email)("ann@corp.example", login.password)
    assert office.done == [("mailed", "ann@corp.example", "correct horse battery")]
    with runtime.transaction(".", show_secrets=True):
        assert get_login() is real


def test_file_tools_are_served_from_the_shadow(runtime):
    @tool
    def write_file(path: str, text: str, encoding: str = "utf-8") -> None:
        pytest.fail("it would write to the real folder")

    @tool
    def read_file(path: str) -> str:
        pytest.fail("it would miss the task's own writes")

    with runtime.transaction("."):
        write_file("notes.md", "Hello")
        assert read_file("notes.md") == "Hello" and not Path("notes.md").exists()
        with pytest.raises(tidegate.CallRefused, match="nothing else"):
            write_file("notes.md", "Hello", "latin-1")
        with pytest.raises(tidegate.CallRefused):
            read_file("../state")
    assert Path("notes.md").read_text() == "Hello"


def test_an_attachment_is_the_copy_that_was_judged(runtime):
    @tool
    def send_email(to: str, attachment: str) -> str:
        return current_request().files[attachment].read_text()

    with runtime.transaction(".") as task:
        task.call("write_file", {"path": "report.md", "text": "judged"})
        send_email("ann@corp.example", "report.md")
        task.call("write_file", {"path": "report.md", "text": "changed later"})
    assert task.committed.released[0].result == "judged"


def test_a_listed_tool_may_be_decorated_or_any_callable(policy, office):
    class Lookup:
        def __call__(self, key: int) -> int:
            return key + 1

    runtime = tidegate.Runtime(policy, tools={"lookup": Lookup(), "send_money": tool(office.send_money)})
    with pytest.raises(tidegate.Held), runtime.transaction(".") as task:
        assert task.call("lookup", {"key": "1"}).text == "2"
        task.call("send_money", {"to": "ACC-1", "amount": 6000})
    runtime.store.approve(task.id, *runtime.store.review(task.id).awaiting, person="ann")
    with runtime.transaction("."):
        runtime.store.commit(task.id, [tool(office.send_money)])
        assert office.done == [("paid", "ACC-1", 6000)]


def test_an_effect_with_http_in_its_spec_needs_no_function():
    received = []

    class Pager(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Pager) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        spec = {"capability": "message.send", "destination": [], "args": {"text": "content"}}
        spec["http"] = {"url": f"http://127.0.0.1:{server.server_port}/"}
        sources = {"policy.tide": 'use tools "tools.yaml"', "tools.yaml": json.dumps({"page": spec})}
        with tidegate.Runtime(tidegate.Policy.from_sources(sources)).transaction(".") as task:
            task.call("page", {"text": "Hello"})
            assert received == []
    assert received == [{"text": "Hello"}]


def test_a_failed_read_lets_the_task_go_on(runtime):
    @tool
    def lookup(key: str) -> str:
        raise KeyError(key)

    with runtime.transaction(".") as task, pytest.raises(CallFailed, match="KeyError: 'a'") as failed:
        lookup("a")
    assert isinstance(failed.value.__cause__, KeyError) and task.committed.verdict


@pytest.mark.parametrize(
    ("name", "error", "attempts", "delivery"),
    [
        ("send_email", TimeoutError(), 1, "doubtful"),
        ("send_email", Rejected("no such user"), 1, "rejected"),
        ("send_email", Unavailable("busy", retry_after=0), 3, "waiting"),
        ("page", TimeoutError(), 3, "doubtful"),
    ],
)
def test_an_exception_in_an_effect_says_whether_it_happened(runtime, name, error, attempts, delivery):
    keys = []

    @tool(name=name)
    def send(**arguments: str) -> None:
        keys.append(current_request().idempotency_key)
        raise error

    said = type(error).__name__ if delivery == "doubtful" else str(error)
    with pytest.raises(Unfinished, match=said), runtime.transaction(".") as task:
        send(**({"text": "Hello"} if name == "page" else {"to": "ann@corp.example"}))
    [action] = runtime.store.review(task.id).actions
    assert keys == attempts * [action.key] and action.delivery == delivery
    if delivery == "doubtful":
        runtime.store.resolve(task.id, action.event, "sent", person="ann")
        assert len(task.resume().released) == 1 and len(keys) == attempts


def test_a_tool_that_is_called_wrongly_says_so(runtime, office):
    pay = tool(office.send_money)
    with pytest.raises(UsageError, match="needs a transaction"):
        pay("ACC-1", 1)
    with pytest.raises(UsageError, match="no current request"):
        current_request()
    with pytest.raises(TypeError, match="generator"):
        tool(lambda: (yield))

    @tool
    def lookup(key: str) -> str:
        return pay("ACC-1", 1)

    with runtime.transaction("."):
        with pytest.raises(TypeError, match="`amount` of send_money"):
            pay("ACC-1", "a lot")
        with pytest.raises(TypeError, match="must be JSON"):
            pay("ACC-1", object())
        with pytest.raises(CallFailed, match="cannot call gated tools"):
            lookup("a")
    assert office.done == []


@pytest.mark.parametrize("digits", ["25000000000000000001", "10.50", "0.1234567890123456789012", "1E+400"])
def test_a_number_keeps_its_digits(store, digits):
    specs = "note: { capability: data.write, destination: [], args: { typed: content, plain: content } }"
    policy = tidegate.Policy.from_sources({"policy.tide": 'use tools "tools.yaml"', "tools.yaml": specs})
    given = []

    def note(typed: Decimal, plain) -> dict[str, Decimal]:
        given.extend([typed, plain])
        return {"noted": typed}

    with tidegate.Runtime(policy, store=store, tools=[note]).transaction(".") as task:
        task.call("note", f'{{"typed": {digits}, "plain": {digits}}}')
        tidegate.tool(note)(Decimal(digits), Decimal(digits))
    assert list(map(str, given)) == [digits] * 4
    assert digits in task.committed.released[0].result
    assert str(store.review(task.id).actions[0].arguments["plain"]) == digits


def test_an_mcp_error_that_a_tool_passes_on_is_doubtful(runtime):
    @tidegate.tool
    def send_money(to: str, amount: int) -> dict:
        return {"content": [], "isError": True}

    with pytest.raises(tidegate.Unfinished, match="may have happened"), runtime.transaction(".") as task:
        task.user("Pay ACC-1.")
        send_money("ACC-1", 5)
