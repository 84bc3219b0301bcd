// Runs `tidegate serve` on a free port of loopback, for as long as this process lives.

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { ServiceError, UsageError } from "./errors.js";

// The service shares a process group with a shell that reads a pipe from this process. However this process ends,
// even by SIGKILL, the pipe closes and the shell ends the group.
const WATCHED = 'exec 3<&0; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

export interface ServiceOptions {
  /** A `.tide` file, or a folder that holds `policy.tide`. */
  policy: string;
  /** The state folder, which keeps held tasks and conversations across restarts. Give each policy its own. */
  home: string;
  /** The `tidegate` command. By default it is looked for on PATH. */
  binary?: string;
}

export class Service {
  readonly #binary: string;
  readonly #policy: string;
  readonly #options: { cwd: string; env: NodeJS.ProcessEnv };
  #running: { child: ChildProcess; url: Promise<string> } | undefined;
  #isClosed = false;

  constructor({ policy, home, binary = "tidegate" }: ServiceOptions) {
    if (!policy || !home) {
      throw new UsageError("`Runtime.start` needs `policy`, and `home`, a folder to keep its state in");
    }
    this.#binary = binary;
    this.#policy = resolve(policy);
    this.#options = { cwd: process.cwd(), env: { ...process.env, TIDEGATE_HOME: resolve(home) } };
  }

  /** Makes a token. Its secret is kept only in memory. */
  async token(name: string, role: string): Promise<string> {
    try {
      const words = ["token", "add", name, "--role", role];
      return (await promisify(execFile)(this.#binary, words, this.#options)).stdout.trim();
    } catch (error) {
      const { code, stderr, message } = error as { code?: string; stderr?: string; message: string };
      const missing = `the command \`${this.#binary}\` was not found. Install Tidegate and put it on PATH, or give its path as \`binary\``;
      throw notStarted(code === "ENOENT" ? missing : stderr || message);
    }
  }

  /** Starts it, unless it is running. */
  async url(): Promise<string> {
    if (this.#isClosed) throw new UsageError("the runtime has been closed");
    this.#running ??= this.#start();
    return this.#running.url;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const child = this.#running?.child;
    if (!child) return;
    child.ref();
    child.stdin?.destroy();
    await once(child, "exit");
  }

  #start() {
    const serve = [this.#binary, "serve", "--listen=127.0.0.1:0", "--log=error", `--policy=${this.#policy}`];
    const child = spawn("/bin/sh", ["-c", WATCHED, "sh", ...serve], { ...this.#options, detached: true });
    const url = new Promise<string>((listening, failed) => {
      let [output, errors] = ["", ""];
      const ended = (cause: string) => {
        if (this.#running?.child === child) this.#running = undefined;
        failed(notStarted(cause));
      };
      child.on("error", (error) => ended(error.message));
      child.on("exit", () => {
        this.#running = undefined;
      });
      child.on("close", (status, signal) => ended(errors || `it ended with ${signal ?? `status ${status}`}`));
      const collect = (text: string) => {
        errors += text;
      };
      child.stderr.setEncoding("utf8").on("data", collect);
      child.stdout.setEncoding("utf8").on("data", (text) => {
        output += text;
        const address = /^Listening on (\S+)\n/m.exec(output)?.[1];
        if (!address) return;
        child.stderr.off("data", collect).on("data", (line) => process.stderr.write(line));
        // From here on it must not keep this process alive.
        for (const part of [child, child.stdin, child.stdout, child.stderr]) (part as Socket).unref();
        listening(address);
      });
    });
    return { child, url };
  }
}

function notStarted(cause: string): ServiceError {
  return new ServiceError("not_started", `Tidegate's service did not start: ${cause.trim()}`);
}
