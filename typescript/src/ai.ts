// Gates a model and tools of the AI SDK.

import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  type Tool as AiTool,
  asSchema,
  gateway,
  type InferToolInput,
  type InferToolOutput,
  jsonSchema,
  type LanguageModelMiddleware,
  type ModelMessage,
  simulateReadableStream,
  type ToolResultPart,
  type ToolSet,
  wrapLanguageModel,
} from "ai";
import { Rejected } from "./errors.js";
import { CUT_SHORT } from "./history.js";
import { asText, roundingIn, textOfBlocks, unescaped } from "./json.js";
import type { Runtime } from "./runtime.js";
import { refused } from "./task.js";
import type { Tools } from "./tools.js";
import {
  current,
  type Message,
  type Output,
  providerRefusal,
  refusal,
  type Transcript,
} from "./transcript.js";

type Model = Parameters<typeof wrapLanguageModel>[0]["model"];
type Request = Parameters<Model["doGenerate"]>[0];
type Content = Awaited<ReturnType<Model["doGenerate"]>>["content"];
type StreamPart =
  Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer P> ? P : never;
type ExecuteOptions = Parameters<NonNullable<AiTool["execute"]>>[1];

/** A gated tool's output is a string if it is a receipt or a refusal, or if part of it is hidden. */
export type GatedTools<T extends ToolSet> = {
  [Name in keyof T]: AiTool<InferToolInput<T[Name]>, InferToolOutput<T[Name]> | string>;
};

/**
 * Settings for `generateText`, `streamText` or `ToolLoopAgent`, with which prompts, calls and replies go through the
 * transaction that they run in.
 */
export function gate<T extends ToolSet>({ model, tools }: { model: Model | string; tools?: T }) {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const found = typeof model === "string" ? provider.languageModel(model) : model;
  const gated = Object.entries(tools ?? {}).map(([name, tool]) => [name, gateTool(name, tool)]);
  return {
    model: wrapLanguageModel({ model: found, middleware }),
    tools: Object.fromEntries(gated) as GatedTools<T>,
    // The SDK refuses a call that lacks its result before any middleware sees it.
    prepareStep: ({ messages }: { messages: ModelMessage[] }) => ({ messages: withEveryResult(messages) }),
  };
}

/** The tools in the form that a runtime takes, to send effects after a restart. `options` are passed to `execute`. */
export function toolsOf(tools: ToolSet, options: Partial<ExecuteOptions> = {}): Tools {
  const send = (tool: AiTool) => async (args: object) => {
    const all = { toolCallId: randomUUID(), messages: [], ...options };
    return (await carryOut(originals.get(tool) ?? tool, args, all)).text;
  };
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, send(tool)]));
}

/** A history in which each call has a result, and each result is true. A gated model is always shown this. */
export function correct(
  runtime: Pick<Runtime, "correct">,
  messages: ModelMessage[],
): Promise<ModelMessage[]> {
  return withTrueResults(runtime, withEveryResult(messages));
}

const originals = new WeakMap<AiTool, AiTool>();

function gateTool(name: string, tool: AiTool): AiTool {
  if (originals.has(tool)) return tool;
  if (!tool.execute) throw providerRefusal(name);
  // A schema may transform its input. What the model wrote is judged, so that the transform is applied only once.
  const [schema, written] = [asSchema(tool.inputSchema), new WeakMap<object, object>()];
  const validate = async (value: unknown) => {
    const result = (await schema.validate?.(value)) ?? { success: true as const, value };
    if (result.success && result.value instanceof Object) written.set(result.value, value as object);
    return result;
  };
  const execute = async (input: object, options: ExecuteOptions) => {
    const transcript = current();
    const args = written.get(input) ?? input;
    const isAsWritten = written.has(input) || isDeepStrictEqual(await parsed(tool, input), input);
    const objection = isAsWritten
      ? transcript.objections.get(options.toolCallId)
      : "its arguments were altered";
    if (objection) throw new Error(refused(objection).text);
    const answer = await transcript.call(name, args, (judged, isLate) =>
      carryOut(tool, judged, isLate ? { ...options, abortSignal: undefined } : options),
    );
    if (answer.status !== "done" && answer.status !== "held")
      throw new Error(answer.text.replace(/^Error: /, ""));
    return answer.output && typeof answer.output.value !== "string" ? answer.output.value : answer.text;
  };
  const { toModelOutput } = tool;
  const gated = {
    ...tool,
    inputSchema: jsonSchema(() => schema.jsonSchema, { validate }),
    outputSchema: undefined,
    // This reaches the middleware, which knows a gated tool by it.
    providerOptions: { ...tool.providerOptions, tidegate: {} },
    execute,
    toModelOutput:
      toModelOutput &&
      ((call) =>
        typeof call.output === "string" ? { type: "text", value: call.output } : toModelOutput(call)),
  } as AiTool;
  originals.set(gated, tool);
  return gated;
}

async function parsed(tool: AiTool, args: object): Promise<unknown> {
  const result = (await asSchema(tool.inputSchema).validate?.(args)) ?? { success: true, value: args };
  if (!result.success) throw new Rejected(`the arguments do not fit the tool: ${result.error.message}`);
  return result.value;
}

async function carryOut(tool: AiTool, args: object, options: ExecuteOptions): Promise<Output> {
  if (!tool.execute) throw new Rejected("the tool has no `execute`");
  const input = await parsed(tool, args);
  let value = await tool.execute(input, options);
  if (value?.[Symbol.asyncIterator]) for await (const latest of value) value = latest;
  const shown = await tool.toModelOutput?.({ toolCallId: options.toolCallId, input, output: value });
  const seen = shown && "value" in shown ? shown.value : value;
  const text = (shown?.type === "content" ? textOfBlocks(seen) : undefined) ?? asText(seen);
  // An MCP tool returns its error.
  if (value?.isError === true || shown?.type.startsWith("error")) throw new Error(text);
  return { value, text };
}

// The model of a stopped task is asked nothing more, since the gate could not judge its answer. The run ends with the
// reason in its place.
const middleware: LanguageModelMiddleware = {
  specificationVersion: "v3",

  async wrapGenerate({ model, params }) {
    const transcript = current();
    const text = transcript.task.stopped;
    if (text !== undefined) return { ...STOPPED, content: [{ type: "text", text }], warnings: [] };
    const result = await model.doGenerate(await prepare(transcript, params));
    if (result.finishReason.unified !== "error") await note(transcript, params, result.content);
    return result;
  },

  async wrapStream({ model, params }) {
    const transcript = current();
    const [id, delta] = ["stopped", transcript.task.stopped];
    if (delta !== undefined) {
      const chunks: StreamPart[] = [
        { type: "text-start", id },
        { type: "text-delta", id, delta },
        { type: "text-end", id },
        { type: "finish", ...STOPPED },
      ];
      return { stream: simulateReadableStream({ chunks }) };
    }
    const result = await model.doStream(await prepare(transcript, params));
    const content: Content = [];
    let hasFailed = false;
    const noting = new TransformStream<StreamPart, StreamPart>({
      async transform(part, output) {
        if (part.type === "text-delta") content.push({ type: "text", text: part.delta });
        if (part.type === "tool-call") content.push(part);
        hasFailed ||=
          part.type === "error" || (part.type === "finish" && part.finishReason.unified === "error");
        if (part.type === "finish" && !hasFailed) await note(transcript, params, content);
        output.enqueue(part);
      },
    });
    return { ...result, stream: result.stream.pipeThrough(noting) };
  },
};

const STOPPED = {
  finishReason: { unified: "stop", raw: undefined },
  usage: {
    inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
    outputTokens: { total: 0, text: 0, reasoning: 0 },
  },
} as const;

/** Records a request's messages, and gives the request that the model is to get. */
async function prepare(transcript: Transcript, request: Request): Promise<Request> {
  for (const tool of request.tools ?? []) {
    if (tool.type !== "function") throw providerRefusal(tool.name);
    if (!tool.providerOptions?.tidegate)
      throw refusal(`${tool.name} is not gated: use the tools that \`gate\` gives`);
  }
  const prompt = await withTrueResults(transcript.task, request.prompt);
  await transcript.prompt(prompt.map(messageOf), request.abortSignal);
  return { ...request, prompt };
}

async function note(transcript: Transcript, request: Request, content: Content): Promise<void> {
  const calls = content.filter((part) => part.type === "tool-call");
  for (const { providerExecuted, toolName, toolCallId, input } of calls) {
    if (providerExecuted) throw transcript.task.fail(providerRefusal(toolName));
    // The SDK is about to parse the input, which would round the number.
    const objection = roundingIn(input);
    if (objection) transcript.objections.set(toolCallId, objection);
    else transcript.objections.delete(toolCallId);
  }
  const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
  await transcript.output(request.responseFormat?.type === "json" ? unescaped(text) : text, calls.length > 0);
}

function messageOf({ role, content }: Request["prompt"][number]): Message {
  if (role === "system") return { role, text: content };
  if (role !== "user") return { role: "other", text: asText(content) };
  return { role, text: content.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n") };
}

async function withTrueResults<M extends ModelMessage | Request["prompt"][number]>(
  source: Pick<Runtime, "correct">,
  messages: M[],
): Promise<M[]> {
  const corrected = [];
  for (const message of messages) {
    const content = [];
    for (const part of message.role === "tool" ? message.content : []) {
      const said = part.type === "tool-result" && part.output.type === "text" ? part.output.value : undefined;
      const value = said && (await source.correct(said));
      const type = value?.startsWith("Error:") ? "error-text" : "text";
      content.push(value === said ? part : { ...part, output: { type, value } });
    }
    corrected.push(message.role === "tool" ? { ...message, content } : message);
  }
  return corrected as M[];
}

/** Answers the calls that a run left before the user's last message. A later one may still wait for its approval. */
function withEveryResult(messages: ModelMessage[]): ModelMessage[] {
  const last = messages.findLastIndex(({ role }) => role === "user");
  return messages.flatMap((message, place): ModelMessage[] => {
    if (place > last || message.role !== "assistant" || typeof message.content === "string") return [message];
    const end = messages.findIndex(({ role }, next) => next > place && role !== "tool");
    const results = messages.slice(place + 1, end).flatMap(({ content }) => content as ToolResultPart[]);
    const answered = new Set(results.map((result) => result.toolCallId));
    const content = message.content.flatMap((part): ToolResultPart[] => {
      if (part.type !== "tool-call" || part.providerExecuted || answered.has(part.toolCallId)) return [];
      const { toolCallId, toolName } = part;
      return [
        { type: "tool-result", toolCallId, toolName, output: { type: "error-text", value: CUT_SHORT } },
      ];
    });
    return content.length > 0 ? [message, { role: "tool", content }] : [message];
  });
}
