// Runs a tool, and says what came of the attempt.

import { AsyncLocalStorage } from "node:async_hooks";
import { Rejected, Unavailable, UsageError } from "./errors.js";
import { asText } from "./json.js";

/** Carries out a call, with the arguments that were judged. */
// biome-ignore lint/suspicious/noExplicitAny: each tool declares the arguments that its spec describes.
export type Tool = (args: any) => unknown;

export type Tools = Record<string, Tool>;

export interface ToolRequest {
  /** For an effect, a key to pass on to its receiver. It is the same at each attempt. */
  idempotencyKey: string | undefined;
}

export interface Attempt {
  outcome: "done" | "rejected" | "unavailable" | "doubtful";
  text: string;
  retry_after?: number;
}

export const running = new AsyncLocalStorage<ToolRequest | undefined>();

/** Inside a tool, the request that it is carrying out. */
export function currentRequest(): ToolRequest {
  const request = running.getStore();
  if (!request) throw new UsageError("`currentRequest` works only inside a tool that Tidegate is running");
  return request;
}

export function toolNamed(tools: Tools | undefined, name: string): Tool | undefined {
  return tools && Object.hasOwn(tools, name) ? tools[name] : undefined;
}

export async function attempt(tool: Tool, args: unknown, idempotencyKey?: string): Promise<Attempt> {
  try {
    return { outcome: "done", text: asText(await running.run({ idempotencyKey }, tool, args)) };
  } catch (error) {
    const text = error instanceof Error ? error.message || error.name : String(error);
    if (error instanceof Rejected) return { outcome: "rejected", text };
    if (!(error instanceof Unavailable)) return { outcome: "doubtful", text };
    const seconds = Math.ceil(error.retryAfter ?? 0);
    return {
      outcome: "unavailable",
      text,
      retry_after: seconds > 0 ? Math.min(seconds, 2 ** 31) : undefined,
    };
  }
}
