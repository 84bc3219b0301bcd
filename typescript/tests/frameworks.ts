// One interface to both SDKs, each with its own scripted model, so that the same tests run through either adapter.

import assert from "node:assert/strict";
import * as agents from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";
import * as ai from "ai";
import { convertArrayToReadableStream, MockLanguageModelV3 } from "ai/test";
import type { Runtime, Tool, Tools } from "tidegate";
import * as forAi from "tidegate/ai";
import * as forAgents from "tidegate/openai-agents";
import { z } from "zod";

agents.setTracingDisabled(true);
agents.setTraceProcessors([]);

export type Call = [tool: string, args: object | string];

/** What the model says next: a reply, or calls. A function is given the results that the model has been shown. */
export type Step = string | Call[] | ((results: string[]) => string | Call[]);

export interface Exchange {
  tool: string;
  args: Record<string, unknown>;
  result: string;
}

export interface Turn {
  words: string;
  steps: Step[];
  tools: Tools;
  signal?: AbortSignal;
}

export interface Framework {
  name: string;
  /** Runs a turn, and adds it to the history. Gives the calls and results that the model was last shown. */
  turn(history: unknown[], turn: Turn): Promise<Exchange[]>;
  /** The calls of a history, each of which must have one result. */
  exchanges(history: unknown[]): Exchange[];
  toolsOf(tools: Tools): Tools;
  correct(runtime: Runtime, history: unknown[]): Promise<unknown[]>;
  /** A call with no result, as a history has it. */
  unanswered(call: Call): unknown;
}

const SCHEMAS: Record<string, z.ZodObject> = {
  get_invoice: z.object({ number: z.string() }),
  get_login: z.object({}),
  send_money: z.object({ to: z.string(), amount: z.number() }),
  mark_paid: z.object({ number: z.string(), payment: z.string() }),
  tell_team: z.object({ text: z.string() }),
};

let calls = 0;
const json = (args: object | string) => (typeof args === "string" ? args : JSON.stringify(args));

function next(steps: Step[], shown: Exchange[]): string | Call[] {
  const step = steps.shift() ?? assert.fail("the model was asked once too often");
  return typeof step === "function" ? step(shown.map(({ result }) => result)) : step;
}

function each<T>(tools: Tools, make: (name: string, schema: z.ZodObject, tool: Tool) => T): [string, T][] {
  return Object.entries(tools).map(([name, tool]) => [name, make(name, SCHEMAS[name] as z.ZodObject, tool)]);
}

type Prompt = Parameters<MockLanguageModelV3["doGenerate"]>[0]["prompt"];

export function aiModel(steps: Step[], shown: Exchange[] = []): MockLanguageModelV3 {
  const answer = (prompt: Prompt) => {
    shown.splice(0, Infinity, ...aiExchanges(prompt));
    const step = next(steps, shown);
    const text = typeof step === "string" ? step : "";
    const made = (typeof step === "string" ? [] : step).map(([toolName, args]) => {
      return { type: "tool-call" as const, toolCallId: `call-${calls++}`, toolName, input: json(args) };
    });
    const end = {
      finishReason: { unified: text ? ("stop" as const) : ("tool-calls" as const), raw: undefined },
      usage: {
        inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 1, text: 1, reasoning: 0 },
      },
    };
    return { text, made, end };
  };
  return new MockLanguageModelV3({
    async doGenerate({ prompt }) {
      const { text, made, end } = answer(prompt);
      return { ...end, content: text ? [{ type: "text", text }] : made, warnings: [] };
    },
    async doStream({ prompt }) {
      const { text, made, end } = answer(prompt);
      const deltas = [...text].map((delta) => ({ type: "text-delta" as const, id: "1", delta }));
      const said = [
        { type: "text-start", id: "1" } as const,
        ...deltas,
        { type: "text-end", id: "1" } as const,
      ];
      return { stream: convertArrayToReadableStream([...(text ? said : made), { type: "finish", ...end }]) };
    },
  });
}

function aiExchanges(history: unknown[]): Exchange[] {
  const messages = history as ai.ModelMessage[];
  const parts = messages.flatMap(({ content }) => content as (ai.ToolCallPart | ai.ToolResultPart)[]);
  const results = parts.filter((part) => part.type === "tool-result");
  return parts
    .filter((part) => part.type === "tool-call")
    .map(({ toolCallId, toolName, input }) => {
      const own = results.filter((result) => result.toolCallId === toolCallId);
      assert.equal(own.length, 1, `the results of ${toolName}`);
      const { value } = (own[0] as ai.ToolResultPart).output as { value: object | string };
      return { tool: toolName, args: input as Exchange["args"], result: json(value) };
    });
}

export function aiTools(tools: Tools): ai.ToolSet {
  return Object.fromEntries(each(tools, (_, inputSchema, execute) => ai.tool({ inputSchema, execute })));
}

function aiSdk(isStreamed: boolean): Framework {
  return {
    name: `the AI SDK${isStreamed ? ", streamed" : ""}`,
    async turn(history, { words, steps, tools, signal }) {
      const [messages, shown] = [history as ai.ModelMessage[], [] as Exchange[]];
      messages.push({ role: "user", content: words });
      const gated = forAi.gate({ model: aiModel([...steps], shown), tools: aiTools(tools) });
      const settings = { ...gated, system: "You pay invoices.", messages, abortSignal: signal };
      const stopWhen = ai.stepCountIs(9);
      if (isStreamed) {
        const onFinish = ({ response }: { response: { messages: ai.ModelMessage[] } }) =>
          void messages.push(...response.messages);
        await ai.streamText({ ...settings, stopWhen, onFinish, onError() {} }).consumeStream();
      } else {
        messages.push(...(await ai.generateText({ ...settings, stopWhen })).response.messages);
      }
      return shown;
    },
    exchanges: aiExchanges,
    toolsOf: (tools) => forAi.toolsOf(aiTools(tools)),
    correct: (runtime, history) => forAi.correct(runtime, history as ai.ModelMessage[]),
    unanswered: ([toolName, input]) => {
      return { role: "assistant", content: [{ type: "tool-call", toolCallId: "lost", toolName, input }] };
    },
  };
}

export function agentsModel(steps: Step[], shown: Exchange[] = []): ScriptedModel {
  const respond = modelResponder(({ request: { input } }) => {
    shown.splice(0, Infinity, ...agentsExchanges(typeof input === "string" ? [] : input));
    const step = next(steps, shown);
    if (typeof step === "string") return [assistantMessage(step)];
    return step.map(([name, args]) => functionCall(name, json(args), { callId: `call-${calls++}` }));
  });
  return new ScriptedModel(steps.map(() => respond));
}

function agentsExchanges(history: unknown[]): Exchange[] {
  const items = history as agents.AgentInputItem[];
  const results = items.filter((item) => item.type === "function_call_result");
  return items
    .filter((item) => item.type === "function_call")
    .map((call) => {
      const own = results.filter((result) => result.callId === call.callId);
      assert.equal(own.length, 1, `the results of ${call.name}`);
      const { text } = [own[0]?.output].flat()[0] as { text: string };
      return { tool: call.name, args: JSON.parse(call.arguments), result: text };
    });
}

export function agentsTools(tools: Tools, options: object = { errorFunction: null }): agents.Tool[] {
  const make = (name: string, parameters: z.ZodObject, execute: Tool) =>
    agents.tool({ name, description: "A tool.", parameters, execute, ...options });
  return each(tools, make).map(([, tool]) => tool);
}

function agentsSdk(isStreamed: boolean): Framework {
  return {
    name: `the OpenAI Agents SDK${isStreamed ? ", streamed" : ""}`,
    async turn(history, { words, steps, tools, signal }) {
      const [items, shown] = [history as agents.AgentInputItem[], [] as Exchange[]];
      items.push(agents.user(words));
      const model = agentsModel([...steps], shown);
      const agent = new agents.Agent({
        name: "Clerk",
        instructions: "You pay invoices.",
        model,
        tools: agentsTools(tools),
      });
      const result = isStreamed
        ? await forAgents.run(agent, items, { signal, stream: true })
        : await forAgents.run(agent, items, { signal });
      if ("completed" in result) await result.completed;
      items.splice(0, Infinity, ...result.history);
      return shown;
    },
    exchanges: agentsExchanges,
    toolsOf: (tools) => forAgents.toolsOf(agentsTools(tools)),
    correct: (runtime, history) => forAgents.correct(runtime, history as agents.AgentInputItem[]),
    unanswered: ([name, args]) => functionCall(name, json(args), { callId: "lost" }),
  };
}

export const FRAMEWORKS = [aiSdk(false), aiSdk(true), agentsSdk(false), agentsSdk(true)];
