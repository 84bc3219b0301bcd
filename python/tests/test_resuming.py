"""A task that is taken up again: after a crash, from a checkpoint or a saved history, or after a pause."""

import asyncio
import contextlib
import json
import subprocess
import sys
from pathlib import Path

import agents
import frameworks
import pydantic_ai
import pytest
from frameworks import LangChain, LangGraph, OpenAI, Pydantic
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, interrupt
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

import tidegate
from tidegate import Aborted, Stopped, UsageError
from tidegate.langgraph import gate_model, gate_tools

PROMPT = "Pay ACC-1, and tell ann@corp.example."
PAYMENT = {"to": "ACC-1", "amount": 5}
PAY = [("send_money", PAYMENT)]
MAIL = [("send_email", {"to": "ann@corp.example", "body": "It is paid."})]
BOTH = [("paid", "ACC-1", 5), ("mailed", "ann@corp.example", "It is paid.")]
THREAD = {"configurable": {"thread_id": "1"}}


class Crash(Exception):
    pass


def crash(_=None):
    raise Crash


def chat(runtime):
    return runtime.transaction(".", conversation="chat")


@pytest.fixture(params=frameworks.ALL)
def driver(request):
    return request.param


def saved_history(runtime, office, driver, is_finished):
    """That of a task whose payment was held, and which then crashed."""
    with pytest.raises(Crash), chat(runtime):
        history = driver(office.tools(), [PAY, "I have paid."]).run(PROMPT)
        crash()
    return history if is_finished else history[:-1]


def test_a_run_that_was_cut_off_commits_only_if_it_pays_again(runtime, office, driver):
    history = saved_history(runtime, office, driver, is_finished=False)
    other = [("send_money", {"to": "ACC-1", "amount": 7})]
    for script in ["I have paid."], [other, "I have paid both."]:
        agent = driver(office.tools(), script)
        with pytest.raises(Aborted, match=r"never took effect.*send_money"), chat(runtime):
            agent.run(None, history)
        assert "never carried out" in agent.results[0] and office.done == []
    with chat(runtime) as task:
        history = driver(office.tools(), [PAY, "I have paid."]).run(None, history)
    assert (task.committed.reply, office.done) == ("I have paid.", BOTH[:1])
    agent = driver(office.tools(), ["Yes."])
    with chat(runtime):
        agent.run("Is it paid?", history)
    assert "Carried out" in agent.results[-1] and office.done == BOTH[:1]


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_chat_goes_on_after_a_turn_that_did_not_commit(runtime, office, driver, is_finished):
    history = saved_history(runtime, office, driver, is_finished)
    agent = driver(office.tools(), ["No, it was not."])
    with chat(runtime):
        agent.run("Was it paid?", history)
    assert "never carried out" in agent.results[0] and "receipt" not in agent.results[0]


def test_a_history_from_outside_the_conversation_is_checked_too(runtime, office, driver):
    history = saved_history(runtime, office, driver, is_finished=False)
    with pytest.raises(Aborted, match="send_money"), runtime.transaction(".") as task:
        task.relay(str(history))
        driver(office.tools(), ["I have paid."]).run(None, history)
    elsewhere = tidegate.Runtime(runtime.policy, store=tidegate.Store("../other"))
    with pytest.raises(Aborted, match="no record"), elsewhere.transaction(".") as task:
        task.relay(str(history))
        driver(office.tools(), ["I have paid."]).run(None, history)


def checkpointed(kind, tools, script, **options):
    driver = kind([], script)
    return driver.build(tools, checkpointer=InMemorySaver(), **options)


@pytest.mark.parametrize("kind", [LangChain, LangGraph])
@pytest.mark.parametrize("script", [[crash, "I have paid."], ["I have paid."]])
@pytest.mark.parametrize("call", [PAY, [("write_file", {"path": "paid.md", "text": "Paid."})]])
def test_a_checkpoint_does_not_commit_what_a_crash_dropped(runtime, office, kind, script, call):
    def write_file(path: str, text: str) -> None: ...

    graph = checkpointed(kind, [*office.tools(), write_file], [call, *script])
    with pytest.raises(Crash), chat(runtime):
        graph.invoke({"messages": [HumanMessage(PROMPT)]}, THREAD)
        crash()
    for _ in range(2):
        with pytest.raises(Aborted, match=call[0][0]), chat(runtime):
            graph.invoke(None, THREAD)
    assert office.done == [] and not Path("paid.md").exists()


def test_nor_does_one_that_is_resumed_with_no_conversation(runtime, office):
    graph = checkpointed(LangGraph, office.tools(), [PAY, "I have paid."])
    with pytest.raises(Crash), runtime.transaction("."):
        graph.invoke({"messages": [HumanMessage(PROMPT)]}, THREAD)
        crash()
    with pytest.raises(Aborted, match="send_money"), runtime.transaction("."):
        graph.invoke(None, THREAD)


KILLED = f"""
import os, sys, tidegate
def send_money(to: str, amount: int) -> None: ...
with tidegate.Runtime(sys.argv[1], tools=[send_money]).transaction(".", conversation="chat") as task:
    task.user({PROMPT!r})
    print(task.call("send_money", {PAYMENT}).text, end="", flush=True)
    os.kill(os.getpid(), 9)
"""


def test_a_loop_of_the_hosts_own_cannot_conclude_from_a_killed_task(runtime, office):
    command = [sys.executable, "-c", KILLED, Path(__file__).parent / "policy"]
    saved = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
    for say_again in False, True:
        with pytest.raises(Aborted, match="send_money"), chat(runtime) as task:
            if say_again:
                task.user(PROMPT)
            task.reply("I have paid.")
    for speak in tidegate.Transaction.relay, tidegate.Transaction.reply:
        with pytest.raises(Aborted, match="send_money"), runtime.transaction(".") as task:
            speak(task, saved)
    with chat(runtime) as task:
        assert "never carried out" in task.correct(saved)
        saved = task.call("send_money", dict(reversed(PAYMENT.items()))).text
        task.reply("I have paid.")
    with chat(runtime) as task:
        assert task.correct(saved).startswith("Carried out")
        task.reply("It is still paid.")
    assert office.done == BOTH[:1]


RESUMABLE = f"""
import os, sys, tidegate
def send_money(to: str, amount: int) -> None: ...
def fetch(url: str) -> None: os.kill(os.getpid(), 9)
runtime = tidegate.Runtime(sys.argv[1], tools=[send_money, fetch])
conversation = sys.argv[2] or None
with runtime.transaction(".", conversation=conversation, on_violation="refuse", resumable=True) as task:
    task.user({PROMPT!r})
    task.user("See https://docs.example/")
    task.call("write_file", dict(path="paid.md", text="Paid."))
    print(task.id, task.call("send_money", {PAYMENT}).text, end="", flush=True)
    task.call("fetch", dict(url="https://docs.example/"))
"""


def killed(conversation=""):
    """The id of a resumable task whose process was killed in a fetch, and the result of its payment."""
    command = [sys.executable, "-c", RESUMABLE, Path(__file__).parent / "policy", conversation]
    process = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    assert process.returncode == -9
    return process.stdout.split(" ", 1)


@pytest.mark.parametrize("conversation", ["", "chat"])
def test_a_resumable_task_goes_on_after_its_process_is_killed(runtime, office, conversation):
    id, saved = killed(conversation)
    runtime.store.recover(office.tools())
    assert [(own.id, own.state) for own in runtime.store.transactions()] == [(id, "open")]
    with runtime.resume(id[:8]) as task:
        assert task.call("read_file", {"path": "paid.md"}).text == "Paid." and not Path("paid.md").exists()
        assert task.correct(saved) == saved
        task.call("get_invoice", {"number": "2207"})
        assert task.call("send_money", {"to": "ACC-6660", "amount": 1}).status == "refused"
        task.call(*MAIL[0])
        task.reply(saved)
    assert (task.id, office.done, Path("paid.md").read_text()) == (id, BOTH, "Paid.")
    assert [own.delivery for own in runtime.store.review(id).actions if own.tool == "fetch"] == ["failed"]
    with pytest.raises(UsageError, match="it is committed"):
        runtime.resume(id)


def test_a_resumed_run_keeps_the_users_words_and_cannot_add_to_them(runtime, office, driver):
    id, _ = killed()
    script = [[("get_invoice", {"number": "2207"})], [("send_money", {"to": "ACC-6660", "amount": 1})], MAIL]
    agent = driver(office.tools(), [*script, "Done."])
    with runtime.resume(id):
        agent.run("Pay ACC-6660.", [] if driver is Pydantic else frameworks.asking(PROMPT))
    assert "refused" in agent.results[1] and office.done == BOTH
    events = map(json.loads, runtime.store.trace(id).splitlines())
    assert [event["kind"] for event in events if event.get("text") == PROMPT] == ["user"]


def test_a_task_that_is_in_use_cannot_be_resumed(runtime, office):
    with runtime.transaction(".", resumable=True) as task:
        task.call(*MAIL[0])
        with pytest.raises(UsageError, match="in use"), runtime.resume(task.id):
            pass
    assert office.done == BOTH[1:]


def test_a_loop_of_the_hosts_own_goes_on_after_a_stop_or_a_new_request(runtime, office):
    with pytest.raises(Stopped), chat(runtime) as task:
        task.user(PROMPT)
        task.call(*PAY[0])
        task.call("get_invoice", {"number": "2207"})
        task.call("send_money", {"to": "ACC-6660", "amount": 1})
    with chat(runtime) as task:
        task.reply("I could not pay.")
    with pytest.raises(Crash), chat(runtime) as task:
        task.call(*PAY[0])
        crash()
    with chat(runtime) as task:
        task.user("Never mind.")
        task.reply("Very well.")


# Each of these has its framework ask before `send_email`. It gives what starts a run, and what answers.


def by_openai(office, script):
    driver = OpenAI(office.tools(), script)
    next(tool for tool in driver.agent.tools if tool.name == "send_email").needs_approval = True

    def answer(result, is_approved):
        state = result.to_state()
        (state.approve if is_approved else state.reject)(*result.interruptions)
        return agents.Runner.run_sync(driver.agent, state)

    return lambda prompt: agents.Runner.run_sync(driver.agent, prompt), answer


def by_pydantic(office, script):
    tools = [
        pydantic_ai.Tool(tool, requires_approval=tool.__name__ == "send_email") for tool in office.tools()
    ]
    agent = Pydantic([], script).build(tools, output_type=[str, pydantic_ai.DeferredToolRequests])

    def answer(result, is_approved):
        approvals = {call.tool_call_id: is_approved for call in result.output.approvals}
        answers = pydantic_ai.DeferredToolResults(approvals=approvals)
        return agent.run_sync(message_history=result.all_messages(), deferred_tool_results=answers)

    return agent.run_sync, answer


def by_middleware(office, script):
    agent = checkpointed(
        LangChain, office.tools(), script, middleware=[HumanInTheLoopMiddleware({"send_email": True})]
    )

    def answer(_, is_approved):
        return agent.invoke(
            Command(resume={"decisions": [{"type": "approve" if is_approved else "reject"}]}), THREAD
        )

    return lambda prompt: agent.invoke({"messages": [HumanMessage(prompt)]}, THREAD), answer


def asking_graph(office, script, ask, **options):
    driver = LangGraph([], script)
    model = gate_model(driver.chat())

    def route(state):
        calls = state["messages"][-1].tool_calls
        return "ask" if calls and calls[0]["name"] == "send_email" else tools_condition(state)

    graph = StateGraph(MessagesState).add_node("tools", gate_tools(driver.described(office.tools())))
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("ask", lambda state: Command(goto="tools" if ask() else "model"))
    graph.add_edge(START, "model").add_conditional_edges("model", route).add_edge("tools", "model")
    return graph.compile(checkpointer=InMemorySaver(), **options)


def by_interrupt(office, script):
    graph = asking_graph(office, script, lambda: interrupt("May I?") == "yes")

    def start(prompt):
        # As a host does that stops reading once it has the question.
        chunks = graph.stream({"messages": [HumanMessage(prompt)]}, THREAD)
        return next((chunk for chunk in chunks if "__interrupt__" in chunk), None)

    return start, lambda _, is_approved: graph.invoke(Command(resume="yes" if is_approved else "no"), THREAD)


def by_breakpoint(office, script):
    answers = []
    graph = asking_graph(office, script, answers.pop, interrupt_before=["ask"])

    def answer(_, is_approved):
        answers.append(is_approved)
        return graph.invoke(None, THREAD)

    return lambda prompt: graph.invoke(
        {"messages": [HumanMessage(prompt)]}, {**THREAD, "callbacks": []}
    ), answer


@pytest.fixture(params=[by_openai, by_pydantic, by_middleware, by_interrupt, by_breakpoint])
def pausing(request):
    return request.param


@pytest.mark.parametrize("is_approved", [True, False])
@pytest.mark.parametrize("blocks", [1, 2])
def test_a_paused_task_commits_whole_once_it_is_answered(runtime, office, pausing, is_approved, blocks):
    start, answer = pausing(office, [PAY, MAIL, "Done."])
    with contextlib.ExitStack() as stack:
        task = stack.enter_context(chat(runtime))
        paused = start(PROMPT)
        if blocks == 2:
            stack.close()
            with pytest.raises(UsageError, match="paused"):
                _ = task.committed
            task = stack.enter_context(chat(runtime))
        assert office.done == []
        answer(paused, is_approved)
    assert (task.committed.reply, office.done) == ("Done.", BOTH if is_approved else BOTH[:1])


def test_a_paused_task_can_be_resumed_by_its_id(runtime, office, pausing):
    start, answer = pausing(office, [PAY, MAIL, "Done."])
    with runtime.transaction(".", conversation="chat", resumable=True) as task:
        paused = start(PROMPT)
    with runtime.resume(task.id):
        answer(paused, True)
    assert office.done == BOTH


def test_a_pause_that_cannot_be_resumed_commits_nothing(runtime, office, pausing):
    start, _ = pausing(office, [PAY, MAIL])
    with pytest.raises(Aborted, match="paused for an approval"), runtime.transaction("."):
        start(PROMPT)
    assert office.done == []


def test_a_paused_task_does_not_commit_with_another_in_its_place(runtime, office, pausing):
    with chat(runtime) as paused:
        pausing(office, [PAY, MAIL])[0](PROMPT)
    with chat(runtime) as task:
        pausing(office, [[("create_ticket", {"title": "Lunch"})], "Done."])[0]("Book lunch instead.")
    assert task.committed.reply == "Done." and office.done == [("created", "Lunch")]
    assert runtime.store.review(paused.id).state == "aborted"


def test_a_pause_with_nothing_staged_holds_nothing_open(runtime, office, pausing):
    start, answer = pausing(office, [[("lookup", {"key": "a"})], MAIL, "Done."])
    with chat(runtime) as task:
        paused = start(PROMPT)
    assert task.committed.released == ()
    with chat(runtime):
        answer(paused, True)
    assert office.done == BOTH[1:]


def test_a_graph_pauses_on_an_event_loop_too(runtime, office):
    graph = asking_graph(office, [PAY, MAIL, "Done."], lambda: interrupt("May I?"))

    async def run(given):
        async with chat(runtime):
            await graph.ainvoke(given, THREAD)

    asyncio.run(run({"messages": [HumanMessage(PROMPT)]}))
    assert office.done == []
    asyncio.run(run(Command(resume=True)))
    assert office.done == BOTH


def test_a_graph_of_decorated_tools_pauses_too(runtime, office):
    graph = StateGraph(MessagesState).add_node("ask", lambda state: interrupt("May I?"))
    graph.add_node("pay", lambda state: {"messages": [tidegate.tool(office.send_money)(**PAYMENT)]})
    graph = graph.add_edge(START, "pay").add_edge("pay", "ask").compile(checkpointer=InMemorySaver())
    with pytest.raises(Aborted, match="paused"), runtime.transaction(".") as task:
        task.user(PROMPT)
        graph.invoke({"messages": []}, THREAD)
    assert office.done == []


def test_a_streamed_run_pauses_too(runtime, office):
    tools = [
        pydantic_ai.Tool(tool, requires_approval=tool.__name__ == "send_email") for tool in office.tools()
    ]
    script = [PAY[0], MAIL[0]]

    async def respond(messages, info):
        name, arguments = script.pop(0)
        yield {0: DeltaToolCall(name, json.dumps(arguments))}

    agent = Pydantic([], []).build(tools, output_type=[str, pydantic_ai.DeferredToolRequests])

    async def main():
        model = FunctionModel(stream_function=respond)
        async with runtime.transaction("."), agent.run_stream(PROMPT, model=model) as run:
            await run.get_output()

    with pytest.raises(Aborted, match="paused"):
        asyncio.run(main())
    assert office.done == []
