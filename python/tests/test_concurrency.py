"""Threads, tasks, cancellation and interrupts."""

import asyncio
import contextvars
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tidegate import Aborted, Held, UsageError, tool

MAIL = {"to": "ann@corp.example", "body": "Hello."}


def calls(runtime, task):
    events = map(json.loads, runtime.store.trace(task.id).splitlines())
    return [event for event in events if event["kind"] == "call"]


def test_threads_lose_no_call_and_run_their_own_reads(runtime, office):
    send_email = tool(office.send_email)

    @tool
    def lookup(key: str) -> int:
        return threading.get_ident()

    def work(number):
        assert lookup(str(number)) == threading.get_ident()
        send_email("ann@corp.example", str(number))

    with runtime.transaction(".") as task, ThreadPoolExecutor(8) as pool:
        for future in [pool.submit(contextvars.copy_context().run, work, number) for number in range(16)]:
            future.result()
    assert sorted(int(body) for _, _, body in office.done) == list(range(16))
    assert len(calls(runtime, task)) == 32


def test_tasks_and_threads_share_a_transaction(runtime, office):
    loops = set()

    @tool
    async def page(text: str) -> None:
        loops.add(asyncio.get_running_loop())
        await asyncio.to_thread(office.done.append, text)

    @tool(name="lookup")
    async def find(key: str) -> str:
        await asyncio.sleep(0)
        return key

    async def main():
        lookup = tool(office.lookup)
        async with runtime.transaction(".") as task:
            task.user("Hello")
            jobs = [(page(str(n)), find(str(n)), asyncio.to_thread(lookup, str(n))) for n in range(8)]
            results = await asyncio.gather(*(job for three in jobs for job in three))
        assert results[1::3] == [str(n) for n in range(8)] and loops == {asyncio.get_running_loop()}
        return task

    assert len(calls(runtime, asyncio.run(main()))) == 24
    assert office.done == [str(n) for n in range(8)]


def test_waiting_threads_do_not_starve_a_tool_of_the_loops_pool(runtime, office):
    lookup = tool(office.lookup)

    @tool(name="lookup")
    async def find(key: str) -> str:
        # The pool's one thread waits, or soon will, for this call to end.
        return await asyncio.to_thread(str.upper, key)

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with runtime.transaction("."):
            return await asyncio.gather(find("a"), *(asyncio.to_thread(lookup, key) for key in "bc"))

    assert asyncio.run(main()) == ["A", "about b", "about c"]


def test_transactions_on_one_loop_are_apart(runtime, office):
    send_email = tool(office.send_email)

    async def one(number):
        async with runtime.transaction(".") as task:
            await task.acall("lookup", {"key": "a"})
            await asyncio.to_thread(send_email, "ann@corp.example", str(number))
            if number % 2:
                raise ValueError

    async def main():
        await asyncio.gather(*map(one, range(6)), return_exceptions=True)

    asyncio.run(main())
    assert sorted(body for _, _, body in office.done) == ["0", "2", "4"]


def stuck(name):
    began = asyncio.Event()

    @tool(name=name)
    async def wait(**arguments: str) -> None:
        began.set()
        await asyncio.Event().wait()

    return wait, began


async def cancel(work, began):
    running = asyncio.ensure_future(work)
    await began.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


def test_cancelling_a_task_aborts_it(runtime, office):
    task, (lookup, began) = runtime.transaction("."), stuck("lookup")

    async def work():
        async with task:
            await task.acall("create_ticket_now", {"title": "Early"})
            await task.acall("send_email", MAIL)
            await lookup(key="a")

    asyncio.run(cancel(work(), began))
    assert office.done == [("created", "Early"), ("closed", "T-1")]
    assert runtime.store.review(task.id).state == "aborted"


def test_cancelling_one_read_lets_the_task_go_on(runtime, office):
    lookup, began = stuck("lookup")

    async def main():
        async with runtime.transaction(".") as task:
            await cancel(lookup(key="a"), began)
            await task.acall("send_email", MAIL)

    asyncio.run(main())
    assert len(office.done) == 1


def test_cancelling_a_commit_leaves_the_effect_in_doubt_and_sends_no_more(runtime, office):
    task, (send_email, began) = runtime.transaction("."), stuck("send_email")

    async def work():
        async with task:
            await send_email(**MAIL)
            await task.acall("send_money", {"to": "ACC-1", "amount": 1})

    asyncio.run(cancel(work(), began))
    assert [action.delivery for action in runtime.store.review(task.id).actions] == ["doubtful", "waiting"]
    assert office.done == []


def test_an_interrupt_that_is_swallowed_still_aborts(runtime, office):
    @tool
    def lookup(key: str) -> None:
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(Aborted, match="KeyboardInterrupt"), runtime.transaction(".") as task:
        task.call("send_email", MAIL)
        with pytest.raises(KeyboardInterrupt):
            lookup("a")
    signal.signal(signal.SIGINT, previous)
    assert office.done == []


def test_what_would_block_the_loop_for_good_is_an_error(runtime):
    lookup, began = stuck("lookup")

    async def main():
        with pytest.raises(UsageError, match="async with"), runtime.transaction(".") as task:
            await task.acall("lookup", {"key": "a"})
        async with runtime.transaction(".") as task:
            running = asyncio.ensure_future(lookup(key="a"))
            await began.wait()
            with pytest.raises(UsageError, match="would block"):
                task.call("lookup", {"key": "b"})
            await cancel(running, began)

    asyncio.run(main())


def test_a_held_task_is_resumed_on_the_loop(runtime, office):
    async def main():
        with pytest.raises(Held):
            async with runtime.transaction(".") as task:
                await task.acall("send_money", {"to": "ACC-1", "amount": 6000})
        runtime.store.approve(task.id, *runtime.store.review(task.id).awaiting, person="ann")
        await task.aresume()
        await runtime.store.acommit(task.id, office.tools())
        assert await runtime.store.arecover(office.tools()) == []

    asyncio.run(main())
    assert office.done == [("paid", "ACC-1", 6000)]
