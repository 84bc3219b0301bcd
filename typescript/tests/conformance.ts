// A program that embeds the package, for tests/conformance. `drivers.py` there describes what it is told and answers.

import { createInterface } from "node:readline";
import { Aborted, Held, Runtime, type Task, type TaskOptions } from "tidegate";

const given: { policy: string; tools: string[]; on_violation: TaskOptions["onViolation"] } = JSON.parse(
  process.argv[2] ?? "",
);
const tool = (name: string) => async (args: object) =>
  (
    await fetch(`http://127.0.0.1:${process.env.PORT}/${name}`, {
      method: "POST",
      body: JSON.stringify(args),
    })
  ).text();
const tools = Object.fromEntries(given.tools.map((name) => [name, tool(name)]));
const { TIDEGATE: binary, TIDEGATE_HOME: home = "" } = process.env;
const runtime = await Runtime.start({ policy: given.policy, home, binary, tools });
let task: Task;

const orders: Record<string, (subject: never) => Promise<unknown>> = {
  async begin(conversation: string) {
    task = await runtime.begin({ conversation, onViolation: given.on_violation });
    return task.id;
  },
  async resume(id: string) {
    task = await runtime.resume(id);
  },
  user: (text: string) => task.user(text),
  async calls(calls: [string, object][]) {
    const answers = await Promise.all(calls.map((call) => task.call(...call)));
    return answers.map(({ status, text }) => [
      status === "done" || status === "held" ? "passed" : status,
      text,
    ]);
  },
  abort: () => task.abort(),
  async commit() {
    try {
      await task.commit();
      return "committed";
    } catch (error) {
      if (error instanceof Held) return "held";
      if (error instanceof Aborted) return "stopped";
      throw error;
    }
  },
};

for await (const line of createInterface(process.stdin)) {
  const [order, subject] = JSON.parse(line);
  console.log(JSON.stringify((await orders[order]?.(subject as never)) ?? null));
}
