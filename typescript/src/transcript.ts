// What the adapters share: which task a run is in, which of its model's messages are new, and whose words they are.
//
// Only what opens a task is taken for the words of the user or the host. Whatever turns up in their roles later may
// have come from a model or a tool, as a summary does, so it is relayed.

import { AsyncLocalStorage } from "node:async_hooks";
import { UsageError } from "./errors.js";
import { isJson } from "./json.js";
import type { Task } from "./task.js";
import { running, type Tool } from "./tools.js";
import type { Answer } from "./types.js";

const EARLIER = "(Earlier turns.)";

/** A message of any framework. `other` is the model's own, or a result. */
export interface Message {
  role: "system" | "user" | "other";
  text: string;
}

/** What a tool returned, and the text that the model would be shown for it. */
export interface Output {
  value: unknown;
  text: string;
}

export const active = new AsyncLocalStorage<Transcript>();

/** The transcript of the transaction that the caller is in. */
export function current(): Transcript {
  if (running.getStore()) {
    throw new UsageError("a tool cannot run a gated agent or tool, except in a transaction of its own");
  }
  const transcript = active.getStore();
  if (!transcript) throw new UsageError("the agent is gated, so run it inside `runtime.transaction(...)`");
  transcript.task.requireOpen();
  return transcript;
}

/** An error to throw for what cannot be gated. The task is aborted even if a framework swallows it. */
export function refusal(reason: string): UsageError {
  const error = new UsageError(reason);
  return active.getStore()?.task.fail(error) ?? error;
}

export function providerRefusal(tool: string): UsageError {
  return refusal(
    `${tool} is not run by a function of yours, so it cannot be gated. Write a tool that does its job`,
  );
}

export class Transcript {
  /** By the framework's ids, the calls that are to be refused, and why. */
  readonly objections = new Map<string, string>();
  /** System prompts that are fixed in the host's code. They are trusted whenever they come, as after a handoff. */
  readonly fixedInstructions = new Set<string>();
  hasUnseenPast = false;
  readonly #ignored = new Set<string>();
  #hasBegun = false;
  #isAnswerDue = false;
  /** The signal of a run that has not come to its last answer. */
  #signal: AbortSignal | undefined;

  constructor(readonly task: Task) {}

  /** Whether a run has broken off. A stream can do that without throwing. */
  get isCutShort(): boolean {
    return this.task.stopped === undefined && (this.#isAnswerDue || this.#signal?.aborted === true);
  }

  /** Records what is new in a model's input. */
  async prompt(messages: Message[], signal: AbortSignal | undefined): Promise<void> {
    const { task } = this;
    const isFirst = !this.#hasBegun;
    [this.#hasBegun, this.#isAnswerDue, this.#signal] = [true, true, signal];
    const earlier = messages.slice(0, messages.findLastIndex(({ role }) => role === "other") + 1);
    if (isFirst && earlier.length > 0) await this.#goOnFrom(earlier);
    for (const [place, { role, text }] of messages.entries()) {
      if (role === "other" || !text || task.prompts.has(text)) continue;
      const isTrusted = isFirst || (role === "system" && this.fixedInstructions.has(text));
      if (isFirst && role === "user" && place < earlier.length) this.#ignored.add(text);
      else if (isTrusted) await task.record(task.isRelayed(text) ? "relay" : role, text);
      else if (!this.#ignored.has(text)) await task.relay(text);
    }
  }

  /** Records what the model has said. */
  async output(text: string, hasCalls: boolean): Promise<void> {
    if (text) await this.task.reply(text);
    this.#isAnswerDue = false;
    if (!hasCalls) this.#signal = undefined;
  }

  /**
   * Passes a framework's call through the gate. `run` is told whether it is a held call that is now being sent, after
   * its run has ended. The answer has an `output` if the model may see all of that.
   */
  async call(
    name: string,
    args: object | string,
    run: (args: object, isLate: boolean) => Promise<Output>,
  ): Promise<Answer & { output?: Output }> {
    // A run that is resumed makes its calls before it asks the model anything.
    if (!this.#hasBegun) await this.#goOnFrom([]);
    let [output, isLate] = [undefined as Output | undefined, false];
    const tool: Tool = async (judged) => {
      output = await run(judged, isLate);
      return output.text;
    };
    const answer = await this.task.call(name, args, tool);
    isLate = true;
    const isShown = answer.status === "done" && answer.text === output?.text && isJson(output.value);
    return isShown ? { ...answer, output } : answer;
  }

  /** Makes sure that the gate has seen the turns before this task, or else takes them as untrusted. */
  async #goOnFrom(earlier: Message[]): Promise<void> {
    const { task } = this;
    // The service numbers a conversation's events, so the first message tells whether there were any before it.
    const asks = task.conversation !== undefined && (await task.opening()) === undefined;
    if (asks) await task.system(EARLIER);
    const opening = await task.opening();
    if (opening === "relay" || (asks && opening !== "past")) {
      const turns = earlier.filter(({ role }) => role !== "system").map(({ text }) => text);
      await task.relay([EARLIER, ...turns].join("\n\n"));
    } else if (opening !== "past") {
      this.hasUnseenPast = true;
      throw refusal(
        "the run goes on from turns that the gate has not seen. Give each turn of a chat the same `conversation`, " +
          "or begin with `task.relay(history)`, which takes that text as untrusted",
      );
    }
  }
}
