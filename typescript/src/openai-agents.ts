// Gates agents of the OpenAI Agents SDK. `run` and `Runner` take the place of the SDK's own.

import { AsyncLocalStorage } from "node:async_hooks";
import {
  Agent,
  type AgentInputItem,
  type AgentOutputItem,
  type FunctionTool,
  getCurrentSpan,
  getCurrentTrace,
  type Handoff,
  invokeFunctionTool,
  type MCPServer,
  type Model,
  type ModelRequest,
  NoopSpan,
  NoopTrace,
  type RunConfig,
  RunContext,
  RunState,
  Runner as SdkRunner,
  type Tool as SdkTool,
  type Span,
  type SpanData,
  type run as sdkRun,
  Usage,
  withTraceContext,
} from "@openai/agents";
import { Rejected } from "./errors.js";
import { CUT_SHORT } from "./history.js";
import { asText, textOfBlocks, unescaped } from "./json.js";
import type { Runtime } from "./runtime.js";
import type { Tools } from "./tools.js";
import {
  current,
  type Message,
  type Output,
  providerRefusal,
  refusal,
  type Transcript,
} from "./transcript.js";

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own bound for an agent of any context and output.
type AnyAgent = Agent<any, any>;
type Details = Parameters<FunctionTool["invoke"]>[2];

/** A runner whose prompts, calls and replies go through the transaction that it runs in. */
export class Runner extends SdkRunner {
  constructor(config: Partial<RunConfig> = {}) {
    const { modelProvider } = new SdkRunner(config).config;
    super({
      ...config,
      model: config.model && gateModel(config.model),
      modelProvider: { getModel: async (name) => gateModel(await modelProvider.getModel(name)) },
    });
  }

  override run = (async (...[agent, input, options]: Parameters<SdkRunner["run"]>) => {
    current();
    if (input instanceof RunState && !originals.has(input.currentAgent)) {
      throw refusal(
        "the state's agent is not gated: restore it with `RunState.fromString(gate(agent), ...)`",
      );
    }
    return offered.run(new Set(), () => super.run(gate(agent), input, options));
  }) as SdkRunner["run"];
}

export const run = ((...given: Parameters<Runner["run"]>) => new Runner().run(...given)) as typeof sdkRun;

/** A gated copy of an agent and of those that it hands off to. `run` makes its own, so only a `RunState` needs this. */
export function gate<A extends AnyAgent>(agent: A): A {
  return gateAgent(agent, new Map()) as A;
}

/** An agent's tools in the form that a runtime takes, to send effects after a restart. They are given `context`. */
export function toolsOf(tools: SdkTool<never>[], context?: unknown): Tools {
  const functions = tools.filter((tool) => tool.type === "function") as FunctionTool[];
  const send = (tool: FunctionTool) => async (args: object) =>
    (await carryOut((originals.get(tool) as FunctionTool) ?? tool, args, new RunContext(context))).text;
  return Object.fromEntries(functions.map((tool) => [tool.name, send(tool)]));
}

/** A history in which each call has a result, and each result is true. A gated model is always shown this. */
export async function correct(
  runtime: Pick<Runtime, "correct">,
  items: AgentInputItem[],
): Promise<AgentInputItem[]> {
  const answered = new Set(items.map((item) => item.type === "function_call_result" && item.callId));
  // A call after the user's last message may still wait for its approval.
  const last = items.findLastIndex((item) => "role" in item && item.role === "user");
  const [corrected, owed]: [AgentInputItem[], AgentInputItem[]] = [[], []];
  for (const [place, item] of items.entries()) {
    if (item.type !== "function_call") corrected.push(...owed.splice(0));
    const said = item.type === "function_call_result" ? textOf(item.output) : undefined;
    const text = said && (await runtime.correct(said));
    corrected.push(text === said ? item : ({ ...item, output: { type: "text", text } } as AgentInputItem));
    if (item.type === "function_call" && place < last && !answered.has(item.callId)) {
      const { name, callId } = item;
      const output = { type: "text", text: CUT_SHORT } as const;
      owed.push({ type: "function_call_result", name, callId, status: "completed", output });
    }
  }
  return corrected;
}

/** What each gated agent, tool and model was made from. */
const originals = new WeakMap<object, object>();
/** Within a run, the names of its gated tools. */
const offered = new AsyncLocalStorage<Set<string>>();

function gateAgent(agent: AnyAgent, done: Map<AnyAgent, AnyAgent>): AnyAgent {
  const known = originals.has(agent) ? agent : done.get(agent);
  if (known) return known;
  const gated: AnyAgent = Object.assign(Object.create(Object.getPrototypeOf(agent)), agent);
  done.set(agent, gated);
  originals.set(gated, agent);
  gated.model = gateModel(agent.model);
  gated.tools = agent.tools.map(gateTool);
  gated.mcpServers = agent.mcpServers.map(throwingErrors);
  gated.handoffs = agent.handoffs.map((to) =>
    to instanceof Agent ? gateAgent(to, done) : gateHandoff(to, done),
  );
  gated.getAllTools = async (...given) => {
    const tools = (await agent.getAllTools.apply(gated, given)).map(gateTool);
    for (const { name } of tools) offered.getStore()?.add(name);
    return tools;
  };
  gated.getSystemPrompt = async (context) => {
    if (!offered.getStore())
      throw refusal("run a gated agent with `run` or `Runner` of tidegate/openai-agents");
    if (typeof gated.instructions === "string") current().fixedInstructions.add(gated.instructions);
    return agent.getSystemPrompt.call(gated, context);
  };
  return gated;
}

function gateHandoff(handoff: Handoff, done: Map<AnyAgent, AnyAgent>): Handoff {
  if (Object.keys(handoff.inputJsonSchema.properties ?? {}).length > 0) {
    throw refusal(`the input of ${handoff.toolName} would reach its callback unjudged. Use a tool`);
  }
  return handoff.clone({
    agent: gateAgent(handoff.agent, done),
    onInvokeHandoff: async (...given) => gateAgent(await handoff.onInvokeHandoff(...given), done),
  });
}

/** The SDK takes an MCP result with `isError` for a success, so a failed effect would pass for a sent one. */
function throwingErrors(server: MCPServer): MCPServer {
  return new Proxy(server, {
    get(_, key) {
      const member = Reflect.get(server, key);
      if (typeof member !== "function") return member;
      if (key !== "callTool" && key !== "callToolResult") return member.bind(server);
      return async (...given: unknown[]) => {
        const result = await member.apply(server, given);
        const content = result.content ?? result;
        if (result.isError) throw new Error(textOfBlocks(content) ?? asText(content));
        return result;
      };
    },
  });
}

function gateTool(tool: SdkTool): SdkTool {
  if (originals.has(tool)) return tool;
  if (tool.type !== "function") throw providerRefusal(tool.name);
  if ("on" in tool)
    throw refusal(`${tool.name} is an agent, whose own calls would pass by the gate. Use a handoff`);
  const gated: FunctionTool = {
    ...tool,
    // A receipt or a refusal would not fit the schema, and the time limit is for the tool's own work.
    outputSchema: undefined,
    timeoutMs: undefined,
    async needsApproval(context, input, id) {
      const read = await readInput(tool, JSON.stringify(input));
      return !read.error && tool.needsApproval(context, (read.value ?? input) as never, id);
    },
    async invoke(context, input, details) {
      const transcript = current();
      // A held call's mistake would otherwise be found only at commit.
      const { error } = await readInput(tool, input);
      if (error) return `Error: ${error}`;
      const namespace = details?.toolCall?.namespace;
      const name = namespace && namespace !== tool.name ? `${namespace}.${tool.name}` : tool.name;
      const answer = await transcript.call(name, input, (args, isLate) =>
        carryOut(tool, args, context, {
          toolCall: details?.toolCall,
          signal: isLate ? undefined : details?.signal,
        }),
      );
      return answer.output ? answer.output.value : answer.text;
    },
  };
  // The SDK keeps the validator of a tool's output under a symbol.
  for (const key of Object.getOwnPropertySymbols(gated)) {
    if (key.description?.includes("OutputValidator")) Reflect.deleteProperty(gated, key);
  }
  originals.set(gated, tool);
  return gated;
}

/** The SDK's parser of a tool's input is not public. If it is out of reach, a mistake is found when the tool runs. */
let parser: Promise<typeof import("@openai/agents-core/utils/internal") | undefined> | undefined;

async function readInput(tool: FunctionTool, input: string): Promise<{ value?: unknown; error?: string }> {
  parser ??= import("@openai/agents-core/utils/internal").catch(() => undefined);
  const result = (await parser)?.prepareFunctionToolInput?.(tool, input)?.result;
  if (!result || result.success) return { value: result?.value };
  return { error: `the arguments do not fit the tool: ${(result.error as Error).message}` };
}

async function carryOut(tool: FunctionTool, args: object, runContext: RunContext, details: Details = {}) {
  const input = JSON.stringify(args);
  const { error } = await readInput(tool, input);
  if (error) throw new Rejected(error);
  // Unless a tool has `errorFunction: null`, the SDK turns its error into a result, and tells only the current span.
  const outer = getCurrentSpan();
  const isOwn = outer?.spanData.type === "function" && outer.spanData.name === tool.name;
  const span: Span<SpanData> = isOwn
    ? outer
    : new NoopSpan({ type: "custom", name: "", data: {} }, undefined as never);
  const setError = span.setError.bind(span);
  let hasFailed = false;
  span.setError = (error) => {
    hasFailed = true;
    setError(error);
  };
  const value = await withTraceContext({ trace: getCurrentTrace() ?? new NoopTrace(), span }, () =>
    invokeFunctionTool({ tool: { ...tool, timeoutBehavior: "raise_exception" }, runContext, input, details }),
  );
  const text = textOfBlocks(value) ?? asText(value);
  if (hasFailed || text.startsWith("An error occurred while running the tool.")) throw new Error(text);
  return { value, text } satisfies Output;
}

// The model of a stopped task is asked nothing more, since the gate could not judge its answer. The run ends with the
// reason in its place.
function gateModel<M extends Model | string>(model: M): M {
  if (typeof model === "string" || originals.has(model)) return model;
  const gated: Model = {
    supportsPromptModelSelection: model.supportsPromptModelSelection,
    getRetryAdvice: model.getRetryAdvice?.bind(model),

    async getResponse(request) {
      const transcript = current();
      const { stopped } = transcript.task;
      if (stopped !== undefined) return { usage: new Usage(), output: [saying(stopped)] };
      const response = await model.getResponse(await prepare(transcript, request));
      await note(transcript, request, response.output);
      return response;
    },

    async *getStreamedResponse(request) {
      const transcript = current();
      const { stopped, id } = transcript.task;
      if (stopped !== undefined) {
        yield { type: "output_text_delta", delta: stopped };
        yield { type: "response_done", response: { id, usage: new Usage(), output: [saying(stopped)] } };
        return;
      }
      for await (const event of model.getStreamedResponse(await prepare(transcript, request))) {
        if (event.type === "response_done") await note(transcript, request, event.response.output);
        yield event;
      }
    },
  };
  originals.set(gated, model);
  return gated as M;
}

function saying(text: string) {
  const content = [{ type: "output_text" as const, text }];
  return { type: "message", role: "assistant", status: "completed", content } as const;
}

/** Records a request's messages, and gives the request that the model is to get. */
async function prepare(transcript: Transcript, request: ModelRequest): Promise<ModelRequest> {
  if (request.previousResponseId || request.conversationId) {
    throw refusal(
      "a history that the provider keeps cannot be corrected. Pass the history, or use a `session`",
    );
  }
  for (const { name } of request.tools) {
    if (!offered.getStore()?.has(name)) throw refusal(`${name} was added to the agent past the gate`);
  }
  const input =
    typeof request.input === "string" ? request.input : await correct(transcript.task, request.input);
  const messages: Message[] =
    typeof input === "string" ? [{ role: "user", text: input }] : input.map(messageOf);
  await transcript.prompt(
    [{ role: "system", text: request.systemInstructions ?? "" }, ...messages],
    request.signal,
  );
  return { ...request, input };
}

async function note(transcript: Transcript, request: ModelRequest, output: AgentOutputItem[]): Promise<void> {
  let text = "";
  for (const item of output) {
    if ("role" in item) text += textOf(item.content, "");
    else if (!["function_call", "reasoning", "compaction"].includes(item.type))
      throw providerRefusal(item.type);
  }
  const hasCalls = output.some((item) => item.type === "function_call");
  await transcript.output(request.outputType === "text" ? text : unescaped(text), hasCalls);
}

function messageOf(item: AgentInputItem): Message {
  const isPrompt = "role" in item && item.role !== "assistant";
  return isPrompt ? { role: item.role, text: textOf(item.content) } : { role: "other", text: asText(item) };
}

/** The text in a message's content, or in a result's output. */
function textOf(content: unknown, separator = "\n"): string {
  const parts = [content].flat() as (string | { text?: string } | undefined)[];
  return parts.flatMap((part) => (typeof part === "string" ? part : (part?.text ?? []))).join(separator);
}
