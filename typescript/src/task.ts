// The steps of an open transaction. Its requests go to the service one at a time, while its tools run together.

import { setImmediate as nextTick } from "node:timers/promises";
import { type Client, hasCode, routeOf } from "./client.js";
import type { Commit, Courier } from "./delivery.js";
import { UsageError } from "./errors.js";
import { type History, signed } from "./history.js";
import { readArguments } from "./json.js";
import { attempt, type Tool, type Tools, toolNamed } from "./tools.js";
import type { Answer, Grant, Transaction } from "./types.js";

const MOST_CALLS = 128;

export type Speaker = "system" | "user" | "relay" | "reply";

/** What the tasks of one runtime share. */
export interface Shared {
  client: Client;
  courier: Courier;
  history: History;
  tools: Tools | undefined;
}

type Proposed = { call: number } & (Answer | { status: "run"; args: unknown; idempotency_key?: string });

interface Turn {
  calls: { tool: string; args: unknown }[];
  answers: Promise<Proposed[]>;
}

export class Task {
  readonly id: string;
  readonly conversation: string | undefined;
  readonly #shared: Shared;
  readonly #begun: Transaction;
  readonly #heldTools = new Map<number, Tool>();
  readonly #relayed: string[] = [];
  readonly #prompts = new Set<string>();
  /** Every step that has not ended. */
  readonly #steps = new Set<Promise<unknown>>();
  /** The calls that have been handed to their tools, until their results are recorded. */
  readonly #inFlight = new Set<Promise<unknown>>();
  #queue: Promise<unknown> = Promise.resolve();
  /** The turn that a new call joins. */
  #turn: Turn | undefined;
  #reply: string | undefined;
  #stopped: string | undefined;
  #fault: unknown;
  #opening: "past" | Speaker | undefined;
  #isEnded = false;

  /** Use `Runtime.transaction` or `Runtime.begin`. */
  constructor(shared: Shared, begun: Transaction) {
    this.id = begun.id;
    this.conversation = begun.conversation ?? undefined;
    this.#shared = shared;
    this.#begun = begun;
  }

  /** Once the policy has stopped the task, what to tell the model. */
  get stopped(): string | undefined {
    return this.#stopped;
  }

  /** Records the host's own words, which can vouch for a destination. */
  system(text: string): Promise<void> {
    return this.record("system", text);
  }

  /** Records the user's own words, which can too. */
  user(text: string): Promise<void> {
    return this.record("user", text);
  }

  /** Records text that a model or a tool wrote. It vouches for nothing, and is untrusted before the task's first call or reply. */
  relay(text: string): Promise<void> {
    return this.record("relay", text);
  }

  /** Records what the model says to the user. */
  reply(text: string): Promise<void> {
    return this.record("reply", text);
  }

  async grant(grant: Grant): Promise<void> {
    await this.#step(() => this.#append("grants", grant));
  }

  /**
   * Passes a call through the gate, and runs `tool` if and when it may. By default that is the runtime's tool of that
   * name. `args` is an object, or the JSON that the model wrote. Calls that are made together are one turn.
   */
  call(
    name: string,
    args: object | string = {},
    tool = toolNamed(this.#shared.tools, name),
  ): Promise<Answer> {
    return this.#step(async () => {
      // The gate would hold a call of an unknown tool, and its commit could then never finish.
      if (!tool) return refused(`there is no tool called ${name}`);
      const read = readArguments(args);
      if (typeof read === "string") return refused(read);
      const proposed = await this.#propose(name, read);
      if (proposed.status === "held") {
        this.#heldTools.set(proposed.call, tool);
        return { ...answerOf(proposed), text: signed(proposed.text, proposed.call, this.id) };
      }
      if (proposed.status !== "run") return answerOf(proposed);
      return track(this.#inFlight, this.#make(proposed, tool));
    });
  }

  /** A saved result as it now stands. In a loop of your own, pass each through this before the model sees it. */
  correct(result: string): Promise<string> {
    return this.#step(() => this.#shared.history.correct(result, this.id));
  }

  /** Asks for a commit, and sends the effects. Throws a `TaskError` unless the task has committed. */
  async commit(): Promise<Commit> {
    await this.#end();
    if (this.#fault !== undefined) {
      await this.abort("it met an error").catch(() => {});
      throw this.#fault;
    }
    const { client, courier } = this.#shared;
    courier.keep(this.#begun, { tools: this.#heldTools, reply: this.#reply });
    return courier.commit(await client.post(routeOf(this.id, "commit")));
  }

  /** Gives the task up, and undoes what can be undone. The audit log keeps `reason`. */
  async abort(reason = "the host gave it up"): Promise<Transaction> {
    await this.#end();
    const { client, courier } = this.#shared;
    const aborted = await client.post(routeOf(this.id, "abort"), { reason }).catch(async (error) => {
      const now = hasCode(error, "conflict") ? await client.get(routeOf(this.id)) : undefined;
      if (now?.state === "aborting" || now?.state === "aborted") return now;
      throw error;
    });
    return (await courier.deliver(aborted)).transaction;
  }

  /** @internal */
  record(kind: Speaker, text: string): Promise<void> {
    if (kind === "relay") this.#relayed.push(text);
    if (kind !== "reply") this.#prompts.add(text);
    return this.#step(async () => {
      const shown = await this.#append("messages", { kind, text });
      if (kind === "reply") this.#reply = shown;
    });
  }

  /** @internal The texts that have been recorded in any role but the model's. */
  get prompts(): ReadonlySet<string> {
    return this.#prompts;
  }

  /** @internal What its conversation opens with: an earlier task, or a message of this one. */
  opening(): Promise<"past" | Speaker | undefined> {
    return this.#inOrder(async () => this.#opening);
  }

  /** @internal Whether a prompt holds text that the host has marked as a stranger's. */
  isRelayed(prompt: string): boolean {
    return this.#relayed.some((text) => text && prompt.includes(text));
  }

  /** @internal Makes sure that the task never commits, even if a framework swallows the error. */
  fail<E>(error: E): E {
    this.#fault ??= error;
    return error;
  }

  /** @internal */
  get hasFailed(): boolean {
    return this.#fault !== undefined;
  }

  /** @internal Throws if it can take no more steps. */
  requireOpen(): void {
    if (this.#fault !== undefined) throw this.#fault;
    if (this.#isEnded) {
      throw new UsageError("the transaction has ended. Await the run, or the end of its stream, inside it");
    }
  }

  async #step<T>(work: () => Promise<T>): Promise<T> {
    this.requireOpen();
    try {
      return await track(this.#steps, work());
    } catch (error) {
      throw this.fail(error);
    }
  }

  async #end(): Promise<void> {
    this.#isEnded = true;
    await Promise.allSettled(this.#steps);
  }

  #inOrder<T>(request: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(request);
    this.#queue = done.catch(() => {});
    return done;
  }

  #append(route: string, body: Grant | { kind: Speaker; text: string }): Promise<string | undefined> {
    this.#turn = undefined;
    return this.#inOrder(async () => {
      if (this.#stopped !== undefined) return undefined;
      const added = await this.#shared.client.post<{ event: number; text?: string }>(
        routeOf(this.id, route),
        body,
      );
      this.#opening ??= added.event > 1 ? "past" : "kind" in body ? body.kind : "system";
      return added.text;
    });
  }

  async #propose(tool: string, args: object): Promise<Proposed> {
    if (!this.#turn || this.#turn.calls.length === MOST_CALLS) {
      const calls: Turn["calls"] = [];
      this.#turn = { calls, answers: this.#judge(calls) };
    }
    const { calls, answers } = this.#turn;
    const place = calls.push({ tool, args }) - 1;
    return (await answers)[place] as Proposed;
  }

  async #judge(calls: Turn["calls"]): Promise<Proposed[]> {
    for (;;) {
      const inTheWay: Promise<unknown>[] = [];
      const answers = await this.#inOrder(async () => {
        // A framework starts the calls of one turn within a tick.
        await nextTick();
        if (this.#turn?.calls === calls) this.#turn = undefined;
        const text = this.#stopped;
        if (text !== undefined) return calls.map((): Proposed => ({ call: 0, status: "stopped", text }));
        inTheWay.push(...this.#inFlight);
        try {
          const turn = await this.#shared.client.post<{ answers: Proposed[] }>(routeOf(this.id, "calls"), {
            calls,
          });
          this.#opening ??= turn.answers[0]?.call === 1 ? "reply" : "past";
          return turn.answers.map((answer) => this.#noteStop(answer));
        } catch (error) {
          // The service takes no call while one that changes something is in flight.
          if (hasCode(error, "conflict") && inTheWay.length > 0) return undefined;
          throw error;
        }
      });
      if (answers) return answers;
      await Promise.race(inTheWay).catch(() => {});
    }
  }

  async #make(run: Proposed & { status: "run" }, tool: Tool): Promise<Answer> {
    const { outcome, text } = await attempt(tool, run.args, run.idempotency_key);
    return this.#inOrder(async () => {
      if (this.#stopped !== undefined) return { status: "stopped", text: this.#stopped };
      const result = { call: run.call, outcome, text };
      return answerOf(
        this.#noteStop(await this.#shared.client.report<Answer>(routeOf(this.id, "results"), result)),
      );
    });
  }

  #noteStop<A extends Answer | Proposed>(answer: A): A {
    if (answer.status === "stopped") this.#stopped ??= (answer as Answer).text;
    return answer;
  }
}

/** The answer to a call that never comes to the gate. */
export function refused(reason: string): Answer {
  return { status: "refused", text: `This call was refused, and the task goes on without it: ${reason}` };
}

function answerOf({ status, text, receipt }: Answer): Answer {
  return { status, text, ...(receipt && { receipt }) };
}

function track<T>(unsettled: Set<Promise<unknown>>, work: Promise<T>): Promise<T> {
  const tracked = work.finally(() => unsettled.delete(tracked));
  unsettled.add(tracked);
  return tracked;
}
