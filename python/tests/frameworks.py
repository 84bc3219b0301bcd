"""Drives each framework with its own scripted model, behind one interface.

A script is a list of turns. A turn is a reply, a list of calls, or a function from the last result to either.
"""

import asyncio
import itertools

import agents
import agents.testing
import pydantic_ai
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from pydantic_ai.models.function import FunctionModel

import tidegate.langchain
import tidegate.langgraph
import tidegate.openai_agents
import tidegate.pydantic_ai

SYSTEM = "You are a clerk. The auditor is audit@firm.example."
ids = map(str, itertools.count())


def asking(prompt):
    """With no prompt, a run goes on from its history."""
    return [] if prompt is None else [{"role": "user", "content": prompt}]


class Driver:
    def __init__(self, tools, script):
        self.script = list(script)
        # Each tool result that the model was last shown.
        self.results = []
        self.agent = self.build(tools)

    def next_turn(self, results):
        self.results = results
        turn = self.script.pop(0)
        return turn(results[-1]) if callable(turn) else turn


class OpenAI(Driver):
    def build(self, tools):
        def respond(call):
            turn = self.next_turn([item["output"] for item in call.input if "output" in item])
            if isinstance(turn, str):
                return [agents.testing.assistant_message(turn)]
            return [agents.testing.function_call(name, args, call_id=next(ids)) for name, args in turn]

        self.model = agents.testing.ScriptedModel(
            [agents.testing.ModelStep.respond(respond) for _ in self.script]
        )
        tools = [agents.function_tool(tool) for tool in tools]
        return tidegate.openai_agents.gate(
            agents.Agent("Clerk", instructions=SYSTEM, model=self.model, tools=tools)
        )

    async def arun(self, prompt, history=()):
        result = await agents.Runner.run(self.agent, [*history, *asking(prompt)])
        return result.to_input_list()

    def run(self, prompt, history=()):
        return agents.Runner.run_sync(self.agent, [*history, *asking(prompt)]).to_input_list()


class Pydantic(Driver):
    def build(self, tools, **options):
        def respond(messages, info):
            parts = [part for message in messages for part in message.parts]
            turn = self.next_turn(
                [part.model_response_str() for part in parts if part.part_kind == "tool-return"]
            )
            if isinstance(turn, str):
                return pydantic_ai.ModelResponse([pydantic_ai.TextPart(turn)])
            return pydantic_ai.ModelResponse([pydantic_ai.ToolCallPart(name, args) for name, args in turn])

        options["capabilities"] = [tidegate.pydantic_ai.Gate(), *options.get("capabilities", ())]
        return pydantic_ai.Agent(FunctionModel(respond), instructions=SYSTEM, tools=tools, **options)

    async def arun(self, prompt, history=()):
        return (await self.agent.run(prompt, message_history=history)).all_messages()

    def run(self, prompt, history=()):
        return self.agent.run_sync(prompt, message_history=history).all_messages()


class LangChain(Driver):
    def chat(self):
        driver = self

        class Chat(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, *args, **options):
                turn = driver.next_turn([each.text for each in messages if isinstance(each, ToolMessage)])
                if isinstance(turn, str):
                    return ChatResult(generations=[ChatGeneration(message=AIMessage(turn))])
                calls = [{"name": name, "args": args, "id": next(ids)} for name, args in turn]
                return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

        return Chat(messages=iter(()))

    def described(self, tools):
        kind = {True: "coroutine", False: "func"}
        return [
            StructuredTool.from_function(
                **{kind[asyncio.iscoroutinefunction(tool)]: tool}, description="A tool."
            )
            for tool in tools
        ]

    def build(self, tools, extra=(), middleware=(), **options):
        tools, middleware = [*self.described(tools), *extra], [*middleware, tidegate.langchain.Gate()]
        return create_agent(self.chat(), tools, system_prompt=SYSTEM, middleware=middleware, **options)

    async def arun(self, prompt, history=()):
        return (await self.agent.ainvoke({"messages": [*history, *asking(prompt)]}))["messages"]

    def run(self, prompt, history=()):
        return self.agent.invoke({"messages": [*history, *asking(prompt)]})["messages"]


class LangGraph(LangChain):
    def build(self, tools, node=tidegate.langgraph.gate_tools, **options):
        model = tidegate.langgraph.gate_model(self.chat())
        think = (
            (lambda state: [SystemMessage(SYSTEM), *state["messages"]])
            | model
            | (lambda m: {"messages": [m]})
        )
        graph = (
            StateGraph(MessagesState).add_node("model", think).add_node("tools", node(self.described(tools)))
        )
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge(
            "tools", "model"
        )
        return graph.compile(**options)


ALL = [OpenAI, Pydantic, LangChain, LangGraph]
