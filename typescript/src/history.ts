// Keeps a model's history true. A saved history outlives its transaction, and would go on saying that a payment was
// accepted after it was dropped. So a held call's result names its transaction, which is asked what became of it.

import { type Client, hasCode, routeOf } from "./client.js";
import type { Transaction } from "./types.js";

const HELD =
  /^[^{\n]*(\{\{receipt:[0-9a-f]{12}\}\}) stands for its id\. \(Call (\d+) of ([0-9a-f-]{32,36})\)$/;
const MOST_CACHED = 10_000;

/** The result of a call that was left without one. */
export const CUT_SHORT =
  "Error: this call has no result, because its run was cut short. Ask before you repeat it.";

/** A held call's result, in the form that can be corrected. */
export function signed(text: string, call: number | string, id: string): string {
  return `${text} (Call ${call} of ${id})`;
}

export class History {
  readonly #client: Client;
  readonly #settled = new Map<string, Transaction>();

  constructor(client: Client) {
    this.#client = client;
  }

  /** A result as it now stands. Those of the transaction `current` stay as they are. */
  async correct(text: string, current?: string): Promise<string> {
    const [, receipt, call, id] = HELD.exec(text) ?? [];
    if (!call || !id || id === current) return text;
    const transaction = await this.#find(id);
    const effect = transaction?.effects.find((own) => own.call === Number(call));
    if (!transaction || !effect) {
      return "Error: there is no record of whether this call was carried out. Ask before you repeat it.";
    }
    const isAborted = transaction.state === "aborting" || transaction.state === "aborted";
    if (effect.undoing === "sent") {
      return "Error: this call was carried out and then undone, because its task did not commit or a call that it needed failed.";
    }
    // Until its task is settled, an effect that can be undone still may be.
    const isFinal =
      isSettled(transaction) || (transaction.state === "promoted" && effect.release !== "compensatable");
    if (effect.state === "sent" && isFinal) {
      return `Carried out. ${receipt} stands for its id.`;
    }
    if (isAborted && ["waiting", "failed", "dropped"].includes(effect.state)) {
      return "Error: this call was never carried out, because its task did not commit.";
    }
    if (effect.state === "dropped") {
      return "Error: this call was never carried out. It was denied, or it needed a call that was denied or failed. Ask before you repeat it.";
    }
    if (effect.state === "rejected") {
      return "Error: this call was never carried out, because its receiver rejected it.";
    }
    const waits =
      transaction.state === "held"
        ? "Not carried out yet: it waits for a person's approval. Do not repeat it."
        : "Not known to have been carried out: it waits for a person or its receiver. Do not repeat it.";
    return signed(`${waits} ${receipt} stands for its id.`, call, id);
  }

  async #find(id: string): Promise<Transaction | undefined> {
    try {
      const transaction = this.#settled.get(id) ?? (await this.#client.get<Transaction>(routeOf(id)));
      if (this.#settled.size >= MOST_CACHED) this.#settled.clear();
      // A person can still say what became of a doubtful effect.
      const isKnown = transaction.effects.every((effect) => effect.state !== "doubtful");
      if (isSettled(transaction) && isKnown) this.#settled.set(id, transaction);
      return transaction;
    } catch (error) {
      if (hasCode(error, "not_found")) return undefined;
      throw error;
    }
  }
}

export function isSettled({ state }: Transaction): boolean {
  return state === "committed" || state === "aborted";
}
