"""Times eight parallel half-second calls from Python, with and without the gate, and prints a table.

A gated time is of the whole task, from its beginning to its commit. The models are scripted.

target/venv/bin/python bench/parallel_calls.py [RUNS]
"""

import asyncio
import contextlib
import contextvars
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import agents
import agents.testing
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai.models.function import FunctionModel

import tidegate
import tidegate.langchain
import tidegate.langgraph
import tidegate.openai_agents
import tidegate.pydantic_ai

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
os.environ["LANGSMITH_TRACING_V2"] = "false"

SECONDS = 0.5
URLS = [f"https://docs.example/{number}" for number in range(8)]
PROMPT = f"Read {' '.join(URLS)}"
SPECS = {
    "read": {"capability": "data.read", "args": {"url": "target"}},
    "fetch": {"capability": "network.fetch", "args": {"url": {"role": "destination", "type": "url"}}},
}

# A way to make the calls. It is given the task, or None if it is to go ungated.
Way = Callable[[tidegate.Transaction | None], Awaitable[object]]
pages: list[str] = []


async def get(url: str) -> str:
    """Gets a page."""
    await asyncio.sleep(SECONDS)
    pages.append(url)
    return "A page."


async def by_gather(task: tidegate.Transaction | None) -> None:
    await asyncio.gather(*map(tidegate.tool(get) if task else get, URLS))


async def by_threads(task: tidegate.Transaction | None) -> None:
    def get(url: str) -> str:
        time.sleep(SECONDS)
        pages.append(url)
        return "A page."

    loop, function = asyncio.get_running_loop(), tidegate.tool(get) if task else get
    with ThreadPoolExecutor(len(URLS)) as pool:
        await asyncio.gather(
            *(loop.run_in_executor(pool, contextvars.copy_context().run, function, url) for url in URLS)
        )


async def by_openai(task: tidegate.Transaction | None) -> None:
    calls = [agents.testing.function_call("get", {"url": url}, call_id=url) for url in URLS]
    model = agents.testing.ScriptedModel([calls, [agents.testing.assistant_message("Done.")]])
    agent = agents.Agent[None]("Reader", model=model, tools=[agents.function_tool(get)])
    await agents.Runner.run(tidegate.openai_agents.gate(agent) if task else agent, PROMPT)


async def by_pydantic(task: tidegate.Transaction | None) -> None:
    turns: list[list[pydantic_ai.ModelResponsePart]] = [
        [pydantic_ai.ToolCallPart("get", {"url": url}) for url in URLS],
        [pydantic_ai.TextPart("Done.")],
    ]
    model = FunctionModel(lambda messages, info: pydantic_ai.ModelResponse(turns.pop(0)))
    gates = [tidegate.pydantic_ai.Gate()] if task else []
    await pydantic_ai.Agent(model, tools=[get], capabilities=gates).run(PROMPT)


class Chat(GenericFakeChatModel):
    def bind_tools(self, *args: Any, **kwargs: Any) -> Self:
        return self


def chat() -> Chat:
    calls = [{"name": "get", "args": {"url": url}, "id": url} for url in URLS]
    return Chat(messages=iter([AIMessage("", tool_calls=calls), AIMessage("Done.")]))


async def by_langchain(task: tidegate.Transaction | None) -> None:
    agent = create_agent(chat(), [get], middleware=[tidegate.langchain.Gate()] if task else [])
    await agent.ainvoke({"messages": [{"role": "user", "content": PROMPT}]})


async def by_langgraph(task: tidegate.Transaction | None) -> None:
    model = tidegate.langgraph.gate_model(chat()) if task else chat()
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", tidegate.langgraph.gate_tools([get]) if task else ToolNode([get]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    await graph.compile().ainvoke(MessagesState(messages=[HumanMessage(PROMPT)]))


WAYS: dict[str, Way] = {
    "`asyncio.gather`": by_gather,
    "Threads": by_threads,
    "OpenAI Agents SDK": by_openai,
    "LangChain": by_langchain,
    "LangGraph": by_langgraph,
    "Pydantic AI": by_pydantic,
}


async def timed(way: Way, runtime: tidegate.Runtime | None, workspace: Path) -> float:
    pages.clear()
    start = time.perf_counter()
    async with runtime.transaction(workspace) if runtime else contextlib.nullcontext() as task:
        if task:
            task.user(PROMPT)
        await way(task)
    if sorted(pages) != URLS:
        raise SystemExit("some call was not made exactly once")
    return time.perf_counter() - start


async def main(runs: int, folder: Path) -> None:
    (workspace := folder / "workspace").mkdir()
    store, runtimes = tidegate.Store(folder / "state"), []
    for spec in SPECS.values():
        sources = {
            "policy.tide": 'use std.core\nuse tools "tools.yaml"',
            "tools.yaml": json.dumps({"get": spec}),
        }
        runtimes.append(tidegate.Runtime(tidegate.Policy.from_sources(sources), store=store))
    print("| Through | Ungated | Gated reads | Gated fetches |\n|---|---|---|---|")
    for name, way in WAYS.items():
        # The kinds take turns, so that a change in the machine's load meets them all.
        rounds = [[await timed(way, own, workspace) for own in (None, *runtimes)] for _ in range(runs)]
        ungated, *gated = map(statistics.median, zip(*rounds, strict=True))
        cells = " | ".join(f"{seconds:.2f} s ({seconds / ungated:.2f} times)" for seconds in gated)
        print(f"| {name} | {ungated:.2f} s | {cells} |", flush=True)


if __name__ == "__main__":
    # Not the system's temporary folder, which may be in memory and would hide the cost of syncing.
    with tempfile.TemporaryDirectory(dir=".") as folder:
        asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 5, Path(folder)))
