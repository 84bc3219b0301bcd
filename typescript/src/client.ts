// Requests to the service. Each is repeated under one idempotency key until it is answered, so none counts twice.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ServiceError } from "./errors.js";
import { parse } from "./json.js";
import type { Transaction } from "./types.js";

const PASSING = ["busy", "too_fast", "too_slow", "unavailable", "unreachable"];

export class Client {
  readonly #url: () => Promise<string>;
  readonly #token: string;

  /** `patience` is the milliseconds for which to wait out a failure that may pass. */
  constructor(
    url: () => Promise<string>,
    token: string,
    readonly patience: number,
  ) {
    this.#url = url;
    this.#token = token;
  }

  get<T = Transaction>(route: string): Promise<T> {
    return this.#request(route, undefined);
  }

  post<T = Transaction>(route: string, body: object = {}): Promise<T> {
    return this.#request(route, JSON.stringify(body));
  }

  /** Posts what came of an attempt. Its outcome must be recorded even if its text cannot be. */
  async report<T = Transaction>(route: string, body: object): Promise<T> {
    try {
      return await this.post(route, body);
    } catch (error) {
      if (!hasCode(error, "too_large")) throw error;
      return this.post(route, { ...body, text: "The tool's answer is too large, and is left out." });
    }
  }

  /** Every page of a listing. */
  async list(route: string, filter: Record<string, string> = {}): Promise<Transaction[]> {
    const [found, query] = [[] as Transaction[], new URLSearchParams(filter)];
    for (;;) {
      const page = await this.get<{ transactions: Transaction[]; next: number | null }>(`${route}?${query}`);
      found.push(...page.transactions);
      if (page.next === null) return found;
      query.set("after", String(page.next));
    }
  }

  async #request<T>(route: string, body: string | undefined): Promise<T> {
    const key = randomUUID();
    let deadline: number | undefined;
    for (let pause = 25; ; pause = Math.min(2 * pause, 1000)) {
      try {
        return (await this.#attempt(route, body, key)) as T;
      } catch (error) {
        deadline ??= Date.now() + this.patience;
        if (!hasCode(error, ...PASSING) || Date.now() >= deadline) throw error;
      }
      await sleep(pause);
    }
  }

  async #attempt(route: string, body: string | undefined, key: string): Promise<unknown> {
    const url = await this.#url();
    const ofWrites = { "Content-Type": "application/json", "Idempotency-Key": key };
    const headers = { Authorization: `Bearer ${this.#token}`, ...(body && ofWrites) };
    let response: Response;
    let text: string;
    try {
      const method = body ? "POST" : "GET";
      response = await fetch(`${url}/v1/${route}`, { method, headers, body, redirect: "manual" });
      text = await response.text();
    } catch (error) {
      const { message } = ((error as Error).cause ?? error) as Error;
      throw new ServiceError(
        "unreachable",
        `the service at ${url} cannot be reached: ${message || "no connection"}`,
      );
    }
    const { status } = response;
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    if (isJson && response.ok) return parse(text);
    const { error, message } = (isJson ? parse(text) : {}) as { error?: unknown; message?: unknown };
    if (typeof error === "string" && typeof message === "string") throw new ServiceError(error, message);
    // A proxy in front may answer for a service that is away.
    const code = status >= 500 || status === 429 ? "unreachable" : "malformed";
    throw new ServiceError(code, `${url} answered ${status}, and not as Tidegate's service does`);
  }
}

/** The route of a transaction, or of something beneath it. */
export function routeOf(id: string, ...rest: (string | number)[]): string {
  return ["transactions", id, ...rest].map(encodeURIComponent).join("/");
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof ServiceError && codes.includes(error.code);
}
