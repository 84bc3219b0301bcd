// Takes a transaction that is no longer open to its end: it leases each effect, makes one attempt, and acknowledges it.

import { setTimeout as sleep } from "node:timers/promises";
import { type Client, routeOf } from "./client.js";
import { Aborted, Held, Stopped, Undelivered, Unfinished, UsageError } from "./errors.js";
import { isSettled } from "./history.js";
import { attempt, type Tool, type Tools, toolNamed } from "./tools.js";
import type { Effect, Transaction } from "./types.js";

/** What a commit did. */
export interface Commit {
  id: string;
  /**
   * The last reply, with its handles filled in. There is none if an effect was dropped, since the reply may speak of
   * it as done, or after a restart.
   */
  reply: string | undefined;
  /** The effects that were held, and have now been sent. */
  released: Effect[];
  /** Those that a person denied or a repair dropped, and those that needed them. */
  dropped: Effect[];
}

/** What a task leaves in this process for its commit. */
export interface Staged {
  /** By each effect's number, the tool that it was called on, which has the context of its run. */
  tools: Map<number, Tool>;
  reply?: string;
}

interface Lease {
  lease: string;
  call: number;
  undo: boolean;
  tool: string;
  args: unknown;
  idempotency_key: string;
}

export class Courier {
  readonly #agent: Client;
  readonly #tools: Tools | undefined;
  readonly #kept = new Map<string, Staged & { expires: number }>();

  constructor(agent: Client, tools: Tools | undefined) {
    this.#agent = agent;
    this.#tools = tools;
  }

  /** Keeps what a task has staged until it is settled here, or has expired. */
  keep({ id, expires }: Transaction, staged: Staged): void {
    for (const [other, kept] of this.#kept) if (kept.expires < Date.now()) this.#kept.delete(other);
    this.#kept.set(id, { ...staged, expires: Date.parse(expires) });
  }

  /** Sends what is due, and throws unless the transaction then has committed. */
  async commit(from: Transaction, tools?: Tools): Promise<Commit> {
    const reply = this.#kept.get(from.id)?.reply;
    const { transaction, said } = await this.deliver(from, tools);
    const { id, state, verdict, reason, effects, withheld } = transaction;
    if (state === "held") {
      throw new Held(
        `${verdict?.explanation ?? ""}\nTransaction ${id} waits for a person.`.trim(),
        transaction,
      );
    }
    if (state === "aborted") {
      if (verdict?.verdict === "abort") throw new Stopped(verdict.explanation, transaction);
      throw new Aborted(`the transaction was aborted: ${reason}${said}`, transaction);
    }
    if (state !== "committed") {
      const stuck = stuckIn(transaction).map((own) => `${name(own)} is ${own.undoing ?? own.state}`);
      const why =
        stuck.length > 0 ? `${stuck.join(", ")}, for a person to resolve` : "it waits for a receiver";
      throw new Unfinished(`transaction ${id} is not finished: ${why}${said}`, transaction);
    }
    const held = effects.filter((effect) => effect.release !== "early");
    const released = held.filter((effect) => effect.state === "sent" && effect.undoing !== "sent");
    const dropped = held.filter((effect) => !released.includes(effect));
    if (dropped.some((effect) => effect.state === "rejected")) {
      const calls = dropped.map(
        (own) => `#${own.call} ${own.tool}${own.state === "rejected" ? " (rejected)" : ""}`,
      );
      throw new Undelivered(
        `transaction ${id} has committed without ${calls.join(", ")}${said}`,
        transaction,
      );
    }
    return { id, reply: dropped.length + withheld.length > 0 ? undefined : reply, released, dropped };
  }

  /** Goes on until the transaction is settled, needs a person, or has waited too long for a receiver. */
  async deliver(from: Transaction, tools?: Tools, patience = this.#agent.patience) {
    const { id } = from;
    let transaction = from;
    let said = "";
    let [progressed, attempted, failures] = [Date.now(), 0, 0];
    while (!isSettled(transaction) && transaction.state !== "held") {
      const asked = Date.now();
      const leased = await this.#agent.post<{ effect: Lease | null; transaction: Transaction }>(
        routeOf(id, "lease"),
      );
      transaction = leased.transaction;
      if (leased.effect) {
        const result = await this.#send(id, leased.effect, tools);
        transaction = result.transaction;
        attempted = Date.now();
        if (result.outcome === "done") [progressed, failures] = [attempted, 0];
        else failures += 1;
        if (result.outcome !== "done") said = `. ${leased.effect.tool} said: ${result.text}`;
        continue;
      }
      const [stuck] = stuckIn(transaction);
      // The service does not say whether it will offer a doubtful effect again. If so, it does within this time.
      const mayComeAgain = asked < attempted + 500 * 2 ** failures;
      const isDoubtful = (stuck?.undoing ?? stuck?.state) === "doubtful";
      if (isSettled(transaction) || (stuck && !(isDoubtful && mayComeAgain))) break;
      if (asked >= progressed + patience) break;
      await sleep(100);
    }
    if (isSettled(transaction)) this.#kept.delete(id);
    return { transaction, said };
  }

  async #send(id: string, { lease, call, undo, tool, args, idempotency_key }: Lease, tools?: Tools) {
    const own = undo ? undefined : this.#kept.get(id)?.tools.get(call);
    const found = toolNamed(tools, tool) ?? own ?? toolNamed(this.#tools, tool);
    const route = routeOf(id, "acknowledge");
    if (!found) {
      const text = `nothing could carry out ${tool} of transaction ${id}: list it in the runtime's \`tools\``;
      await this.#agent.post(route, { lease, outcome: "unavailable", text });
      throw new UsageError(text);
    }
    const result = await attempt(found, args, idempotency_key);
    return { ...result, transaction: await this.#agent.report(route, { lease, ...result }) };
  }
}

/** The effects that hold up a transaction until they are resolved. */
function stuckIn({ state: stage, effects }: Transaction): Effect[] {
  return effects.filter(({ release, state, undoing }) => {
    if (undoing === "failed" || undoing === "doubtful") return true;
    if (state === "doubtful") return release !== "early" || stage === "aborting";
    return state === "failed" && release === "retriable";
  });
}

function name({ call, tool, undoing }: Effect): string {
  return `${undoing ? "the undoing of " : ""}#${call} ${tool}`;
}
