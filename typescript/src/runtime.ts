import { Client, hasCode, routeOf } from "./client.js";
import { type Commit, Courier } from "./delivery.js";
import { Aborted, UsageError } from "./errors.js";
import { History } from "./history.js";
import { Service, type ServiceOptions } from "./service.js";
import { type Shared, Task } from "./task.js";
import { running, type Tools } from "./tools.js";
import { active, Transcript } from "./transcript.js";
import type { Outcome, Review, State, Transaction } from "./types.js";

const UNDER_WAY: State[] = ["validating", "validated", "promoted", "aborting"];
const UNDECIDED: Outcome[] = ["held", "in_doubt", "stuck"];
/** The seconds that one request waits, which is within the patience of most proxies. */
const LONGEST_WAIT = 50;

export interface RuntimeOptions {
  /** The tools of `task.call`, compensations, and the tools of effects that may be sent after a restart. */
  tools?: Tools;
  /** The seconds for which to wait for the service, or for a receiver that is unavailable. By default, 10. */
  patience?: number;
}

export interface Connection {
  url: string;
  /** A token with the role `agent`. */
  token: string;
  /** One with the role `approver`. It is needed to decide. */
  approverToken?: string;
}

export interface TaskOptions {
  /** Give each turn of a chat the same name: up to 64 letters, digits and `._@-`. */
  conversation?: string;
  /** The person for whom the agent works, by their name as an approver. Rules that take certain approvers exclude them. */
  requester?: string;
  /** What becomes of a call that breaks the policy. By default the task is stopped. */
  onViolation?: "stop" | "refuse" | "repair" | "hold" | "observe";
  /** Gives the model secret values as they are, not as handles. */
  showSecrets?: boolean;
  /** The seconds that the task may take to pass. */
  lifetime?: number;
}

type Body<T> = (task: Task) => T | PromiseLike<T>;

/** Runs tasks as transactions of Tidegate's service. */
export class Runtime {
  readonly #shared: Shared;
  readonly #approver: Client | undefined;
  #service: Service | undefined;

  private constructor(url: () => Promise<string>, options: Omit<Connection, "url"> & RuntimeOptions) {
    const { token, approverToken, tools, patience = 10 } = options;
    const client = new Client(url, token, 1000 * patience);
    this.#approver = approverToken ? new Client(url, approverToken, 1000 * patience) : undefined;
    const courier = new Courier(client, tools);
    this.#shared = { client, courier, history: new History(client), tools };
  }

  /** Starts a service of its own on loopback, which ends with this process. */
  static async start(options: ServiceOptions & RuntimeOptions): Promise<Runtime> {
    const service = new Service(options);
    const token = await service.token("node", "agent");
    const approverToken = await service.token("node-approver", "approver");
    await service.url();
    const runtime = new Runtime(() => service.url(), { ...options, token, approverToken });
    runtime.#service = service;
    return runtime;
  }

  /** Uses a service that is already running. */
  static connect(options: Connection & RuntimeOptions): Runtime {
    const { url, token, approverToken } = options;
    if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
      throw new UsageError("`url` must be the service's address, such as http://127.0.0.1:7077");
    }
    if (!token) throw new UsageError("`token` is missing; `tidegate token add NAME --role agent` makes one");
    const tokens = { token: token.trim(), approverToken: approverToken?.trim() };
    return new Runtime(async () => url.replace(/\/+$/, ""), { ...options, ...tokens });
  }

  /** Ends the service, if this runtime started it. */
  async close(): Promise<void> {
    await this.#service?.close();
  }

  /**
   * Runs `body` as one task, which commits when it returns and is aborted if it throws. Gated agents that run inside it
   * are part of the task. Throws a `TaskError` unless the task has committed.
   */
  transaction<T>(body: Body<T>): Promise<Commit & { value: T }>;
  transaction<T>(options: TaskOptions, body: Body<T>): Promise<Commit & { value: T }>;
  async transaction<T>(...given: [Body<T>] | [TaskOptions, Body<T>]): Promise<Commit & { value: T }> {
    const [options, body] = given.length === 1 ? [{}, ...given] : given;
    const transcript = new Transcript(await this.begin(options));
    try {
      return await this.#run(transcript, body);
    } finally {
      // What this task recorded would otherwise pass for that past at the next try.
      if (transcript.hasUnseenPast && options.conversation) await this.endConversation(options.conversation);
    }
  }

  async #run<T>(transcript: Transcript, body: Body<T>): Promise<Commit & { value: T }> {
    const { task } = transcript;
    let value: T;
    try {
      value = await running.run(undefined, () => active.run(transcript, async () => body(task)));
    } catch (error) {
      // The stop is the cause that matters, and a commit reports it.
      if (task.stopped !== undefined) await task.commit();
      // An error's message could hold a secret, which the audit log must not. If the abort does not get through, the
      // conversation's next task or the end of its lifetime aborts it.
      await task.abort("the host threw an error").catch(() => {});
      throw error;
    }
    if (transcript.isCutShort && !task.hasFailed) {
      const reason = "its run had failed, been cancelled or not finished. A stream must be read to its end";
      throw new Aborted(`the transaction was aborted: ${reason}`, await task.abort(reason));
    }
    return { ...(await task.commit()), value };
  }

  /** Begins a task for a loop of your own, which must end it with `commit` or `abort`. */
  async begin({
    conversation,
    requester,
    onViolation,
    showSecrets,
    lifetime,
  }: TaskOptions = {}): Promise<Task> {
    const { client } = this.#shared;
    const on_violation = onViolation === "hold" ? "hold_for_repair" : onViolation;
    const terms = { conversation, requester, on_violation, show_secrets: showSecrets, lifetime };
    const begun = await client.post("transactions", terms).catch(async (error) => {
      if (!hasCode(error, "conflict") || conversation === undefined) throw error;
      await this.#abortOpen(conversation);
      return client.post("transactions", terms);
    });
    for (const id of begun.unsettled ?? []) await this.#catchUp(id);
    return new Task(this.#shared, begun);
  }

  /** Takes up a task that a process which has died left open. Its calls that were in flight fail. */
  async resume(id: string): Promise<Task> {
    const { client } = this.#shared;
    const found = await client.get(routeOf(id));
    if (found.state !== "open") throw new UsageError(`transaction ${id} is ${found.state}, not open`);
    for (const call of found.unanswered) {
      await client.post(routeOf(id, "results"), {
        call,
        outcome: "doubtful",
        text: "this call was cut short",
      });
    }
    return new Task(this.#shared, found);
  }

  /** Goes on with a task that was held or unfinished, and sends nothing twice. `tools` come before any others. */
  async commit(id: string, tools?: Tools): Promise<Commit> {
    const { client, courier } = this.#shared;
    if ((await this.show(id)).state === "open") {
      throw new UsageError(
        `transaction ${id} has not asked to commit, so it may be half done. Resume or abort it`,
      );
    }
    return courier.commit(await client.post(routeOf(id, "commit")), tools);
  }

  async abort(id: string, reason?: string): Promise<Transaction> {
    const { client, courier } = this.#shared;
    return (await courier.deliver(await client.post(routeOf(id, "abort"), { reason }))).transaction;
  }

  /** Sends what a crash left, and what people have approved since. Gives where each of those now stands. */
  async recover(): Promise<Transaction[]> {
    const recovered = [];
    for (const found of await this.#inStates(UNDER_WAY)) {
      recovered.push((await this.#shared.courier.deliver(found)).transaction);
    }
    return recovered;
  }

  show(id: string): Promise<Transaction> {
    return this.#shared.client.get(routeOf(id));
  }

  /**
   * Waits, for up to that many seconds, until nothing in the task waits for a person. Gives where it then stands. If it
   * was approved, `commit` sends its effects.
   */
  async wait(id: string, seconds = Number.POSITIVE_INFINITY): Promise<Transaction> {
    for (const end = Date.now() + 1000 * seconds; ; ) {
      const left = Math.min(LONGEST_WAIT, Math.max(0, Math.ceil((end - Date.now()) / 1000)));
      const found = await this.#shared.client.get(`${routeOf(id, "wait")}?seconds=${left}`);
      if (!UNDECIDED.includes(found.outcome) || Date.now() >= end) return found;
    }
  }

  /** A saved result as it now stands: "Accepted" gives way to what became of the call. */
  correct(result: string): Promise<string> {
    return this.#shared.history.correct(result);
  }

  /** The next task under this name starts afresh, so the model must too. */
  async endConversation(name: string): Promise<void> {
    await this.#shared.client.post(`conversations/${encodeURIComponent(name)}/end`);
  }

  /** The transactions that wait for a person. */
  async waiting(): Promise<Transaction[]> {
    return this.#deciding().list("approvals");
  }

  async review(id: string): Promise<Review> {
    return this.#deciding().get(routeOf(id, "review"));
  }

  /** Approves one action. After the last decision, `commit` sends the effects. */
  async approve(id: string, action: number): Promise<Transaction> {
    return this.#deciding().post(routeOf(id, "actions", action, "approve"));
  }

  /** Drops one effect, and those that need it. After the last decision, `commit` sends the others. */
  async deny(id: string, action: number): Promise<Transaction> {
    return this.#deciding().post(routeOf(id, "actions", action, "deny"));
  }

  /** Drops the fewest actions after which a held task needs no approval. */
  async repair(id: string): Promise<Transaction> {
    return this.#deciding().post(routeOf(id, "repair"));
  }

  /** Says what became of a doubtful or failed effect. With `sent`, `text` is what its receiver said. */
  async resolve(id: string, action: number, resolution: "sent" | "retry" | "drop", text?: string) {
    return this.#deciding().post(routeOf(id, "actions", action, "resolve"), { resolution, text });
  }

  #deciding(): Client {
    if (!this.#approver)
      throw new UsageError("that is for an approver: give `Runtime.connect` an `approverToken`");
    return this.#approver;
  }

  /** Aborts the conversation's task that is still open, as after a crash. */
  async #abortOpen(conversation: string): Promise<void> {
    for (const earlier of await this.#inStates(["open"])) {
      if (earlier.conversation !== conversation) continue;
      await this.abort(earlier.id, "a later task of its conversation took its place");
    }
  }

  /** Sends what is due of an earlier task, such as one that has been approved. The new task waits for no receiver. */
  async #catchUp(id: string): Promise<void> {
    try {
      await this.#shared.courier.deliver(await this.show(id), undefined, 0);
    } catch (error) {
      // Its tool is not listed. The model is told that it still waits, and `commit` says why.
      if (!(error instanceof UsageError)) throw error;
    }
  }

  async #inStates(states: State[]): Promise<Transaction[]> {
    const lists = states.map((state) => this.#shared.client.list("transactions", { state }));
    return (await Promise.all(lists)).flat();
  }
}
