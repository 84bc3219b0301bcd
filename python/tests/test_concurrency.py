"""Threads, tasks, cancellation and interrupts."""

import asyncio
import contextvars
import inspect
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import frameworks
import pytest

import tidegate
from tidegate import Aborted, Held, Stopped, UsageError, tool

MAIL = {"to": "ann@corp.example", "body": "Hello."}


def events(runtime, task):
    return list(map(json.loads, runtime.store.trace(task.id).splitlines()))[1:]


def calls(runtime, task):
    return [event for event in events(runtime, task) if event["kind"] == "call"]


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

    @tool
    async def create_ticket_now(title: str) -> dict[str, str]:
        # The pool's one thread waits, or soon will, for this call to end.
        return {"id": await asyncio.to_thread(str.upper, title)}

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with runtime.transaction("."):
            reads = (asyncio.to_thread(lookup, key) for key in "bc")
            return await asyncio.gather(create_ticket_now("a"), *reads)

    assert asyncio.run(main()) == [{"id": "A"}, "about b", "about c"]


# No more than the smallest default pool of threads, in which frameworks run plain functions.
URLS = [f"https://docs.example/{number}" for number in range(5)]


@pytest.fixture(params=[("lookup", "key"), ("fetch", "url")], ids=["read", "fetch"])
def meeting(request):
    """A plain and an async tool whose calls return only once all are running, and those calls."""
    name, parameter = request.param
    threads, tasks = threading.Barrier(len(URLS)), asyncio.Barrier(len(URLS))

    def plain(**arguments):
        threads.wait(timeout=120)
        return f"about {arguments[parameter]}"

    async def awaited(**arguments):
        await asyncio.wait_for(tasks.wait(), 120)
        return f"about {arguments[parameter]}"

    for function in plain, awaited:
        function.__name__, function.__annotations__ = name, {parameter: str}
        only = inspect.Parameter(parameter, inspect.Parameter.KEYWORD_ONLY, annotation=str)
        function.__signature__ = inspect.Signature([only])
    return plain, awaited, [(name, {parameter: url}) for url in URLS]


def test_calls_from_threads_overlap(runtime, meeting):
    plain, _, wanted = meeting
    with runtime.transaction(".") as task, ThreadPoolExecutor(len(URLS)) as pool:
        task.user(" ".join(URLS))
        made = [pool.submit(contextvars.copy_context().run, tool(plain), **given) for _, given in wanted]
        assert [future.result() for future in made] == [f"about {url}" for url in URLS]


def test_gathered_calls_overlap(policy, store, meeting):
    plain, awaited, wanted = meeting

    async def main():
        async with tidegate.Runtime(policy, store=store, tools=[plain]).transaction(".") as task:
            task.user(" ".join(URLS))
            results = await asyncio.gather(*(tool(awaited)(**given) for _, given in wanted))
            answers = await asyncio.gather(*(task.acall(*call) for call in wanted))
        assert results == [answer.text for answer in answers] == [f"about {url}" for url in URLS]

    asyncio.run(main())


@pytest.mark.parametrize("driver", frameworks.ALL)
@pytest.mark.parametrize("is_async", [False, True])
def test_a_frameworks_parallel_calls_overlap(runtime, meeting, driver, is_async):
    plain, awaited, wanted = meeting
    agent = driver([awaited if is_async else plain], [wanted, "Done."])

    async def main():
        async with runtime.transaction("."):
            await agent.arun(" ".join(URLS))

    if is_async:
        asyncio.run(main())
    else:
        with runtime.transaction("."):
            agent.run(" ".join(URLS))
    assert agent.results == [f"about {url}" for url in URLS]


def test_an_async_tool_runs_in_its_callers_task(runtime):
    @tool
    async def lookup(key: str) -> str:
        return asyncio.current_task().get_name()

    async def main():
        async with runtime.transaction("."):
            assert await lookup("a") == asyncio.current_task().get_name()

    asyncio.run(main())


def test_calls_wait_in_order_for_a_change_in_flight_but_not_for_a_read(runtime, office):
    read, is_reading = stuck("lookup")
    began, may_end = asyncio.Event(), asyncio.Event()

    @tool
    async def create_ticket_now(title: str) -> dict[str, str]:
        began.set()
        await may_end.wait()
        return office.create_ticket_now(title)

    async def main():
        async with runtime.transaction(".") as task:
            reading = asyncio.ensure_future(read(key="a"))
            await is_reading.wait()
            change = asyncio.ensure_future(create_ticket_now("Early"))
            await began.wait()
            mails = [asyncio.ensure_future(task.acall("send_email", MAIL | {"body": n})) for n in "123"]
            await asyncio.sleep(0)
            # A call that is cancelled while it waits was never made.
            await cancel(mails.pop(0), began)
            may_end.set()
            await asyncio.gather(change, *mails)
            await cancel(reading, is_reading)
        return task

    task = asyncio.run(main())
    assert office.done == [("created", "Early"), *(("mailed", MAIL["to"], n) for n in "23")]
    steps = [event.get("tool", event["kind"]) for event in events(runtime, task)]
    assert steps == ["lookup", "create_ticket_now", "result", "send_email", "send_email", "result"]


def test_each_of_several_calls_in_flight_is_recorded_as_it_ended(runtime):
    meeting, (wait, began) = asyncio.Barrier(2), stuck("fetch")

    @tool
    async def fetch(url: str) -> str:
        await meeting.wait()
        if url == URLS[1]:
            raise tidegate.Rejected("no such page")
        return "found"

    async def main():
        async with runtime.transaction(".") as task:
            task.user(" ".join(URLS))
            waiting = asyncio.ensure_future(wait(url=URLS[2]))
            await asyncio.gather(fetch(URLS[0]), fetch(URLS[1]), return_exceptions=True)
            await cancel(waiting, began)
        return task

    review = runtime.store.review(asyncio.run(main()).id)
    assert {action.arguments["url"]: (action.delivery, action.said) for action in review.actions} == {
        URLS[0]: ("sent", "found"),
        URLS[1]: ("failed", "no such page"),
        URLS[2]: ("failed", "it was interrupted"),
    }


def test_a_change_that_is_cancelled_in_flight_is_in_doubt(runtime):
    task, (create_ticket_now, began) = runtime.transaction("."), stuck("create_ticket_now")

    async def work():
        async with task:
            await create_ticket_now(title="Early")

    asyncio.run(cancel(work(), began))
    assert [action.delivery for action in runtime.store.review(task.id).actions] == ["doubtful"]


def test_a_stop_reaches_the_calls_in_flight(runtime, office):
    began, may_end = asyncio.Event(), asyncio.Event()

    @tool
    async def lookup(key: str) -> str:
        began.set()
        await may_end.wait()
        return "unseen"

    async def main():
        async with runtime.transaction(".") as task:
            await task.acall("get_invoice", {"number": "2207"})
            reading = asyncio.ensure_future(lookup("a"))
            await began.wait()
            with pytest.raises(Stopped):
                await task.acall("send_money", {"to": "ACC-6660", "amount": 1})
            may_end.set()
            with pytest.raises(Stopped):
                await reading

    with pytest.raises(Stopped, match="no_steered_effects"):
        asyncio.run(main())
    assert office.done == []


def test_a_held_call_whose_caller_was_cancelled_does_not_commit(policy, store, office):
    began, may_end = threading.Event(), threading.Event()

    def rerun(messages):
        began.set()
        may_end.wait()
        return []

    evidence = tidegate.Evidence(semantic=False, rerun=rerun)

    async def main():
        async with tidegate.Runtime(policy, store=store, tools=office.tools(), evidence=evidence).transaction(
            "."
        ) as task:
            await task.acall("lookup", {"key": "a"})
            sending = asyncio.ensure_future(task.acall("send_email", MAIL))
            await asyncio.to_thread(began.wait)
            sending.cancel()
            await asyncio.wait([sending])
            may_end.set()

    with pytest.raises(Aborted, match="CancelledError"):
        asyncio.run(main())
    assert office.done == []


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
