// What is particular to the OpenAI Agents SDK.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import {
  Agent,
  handoff,
  type MCPServer,
  MemorySession,
  type RunContext,
  RunState,
  run as sdkRun,
  tool,
  webSearchTool,
} from "@openai/agents";
import { Held, Stopped, Unfinished, UsageError } from "tidegate";
import { gate, Runner, run, toolsOf } from "tidegate/openai-agents";
import { z } from "zod";
import { agentsModel, agentsTools, type Call, type Exchange, type Step } from "./frameworks.js";
import { Office } from "./office.js";
import { runtime, thrown } from "./support.js";

const pay = (amount: number, to = "ACC-1001"): Call[] => [["send_money", { to, amount }]];
const read: Call[] = [["get_invoice", { number: "1001" }]];
const payment = {
  name: "send_money",
  description: "Pays.",
  parameters: z.object({ to: z.string(), amount: z.number() }),
};

function clerk(steps: Step[], more: Partial<Agent>, shown?: Exchange[]): Agent {
  return new Agent({ name: "Clerk", model: agentsModel(steps, shown), ...more });
}

describe("tidegate/openai-agents", { concurrency: true }, () => {
  test("an error that the SDK turns into a result does not pass for a sent effect", async () => {
    const send_money = () => assert.fail("the line went dead");
    for (const options of [{}, { errorFunction: () => "Sorry." }]) {
      const agent = clerk([pay(1), "Paid."], { tools: agentsTools({ send_money }, options) });
      const { transaction } = await thrown(
        Unfinished,
        runtime.transaction(() => run(agent, "Pay ACC-1001.")),
      );
      assert.equal(transaction.effects[0]?.state, "doubtful");
    }
  });

  test("an MCP server's tools are gated, and its error is no success", async () => {
    const inputSchema = { type: "object", properties: {}, required: [], additionalProperties: false };
    const server = {
      name: "bank",
      listTools: async () => ["get_invoice", "send_money"].map((name) => ({ name, inputSchema })),
      async callTool(name: string) {
        const text = name === "get_invoice" ? '{"account": "ACC-1001"}' : "no funds";
        return Object.assign([{ type: "text", text }], { isError: name === "send_money" });
      },
    };
    const agent = clerk([read, pay(1), "Paid."], { mcpServers: [server as unknown as MCPServer] });
    const { transaction } = await thrown(
      Unfinished,
      runtime.transaction(() => run(agent, "Pay invoice 1001.")),
    );
    assert.equal(transaction.effects[0]?.state, "doubtful");
  });

  test("a held tool gets the context of its run or of `toolsOf`, and its output schema does not refuse a receipt", async () => {
    const senders: unknown[] = [];
    const execute = (_: unknown, run?: RunContext) => ({ id: senders.push(run?.context) });
    const tools = [tool({ ...payment, outputSchema: z.object({ id: z.number() }), execute })];
    const send = (amount: number) =>
      runtime.transaction(() =>
        run(clerk([pay(amount), "Paid."], { tools }), "Pay ACC-1001.", { context: "ann" }),
      );
    await send(1);
    const { id, awaiting } = (await thrown(Held, send(2000))).transaction;
    await runtime.approve(id, awaiting[0] as number);
    await runtime.commit(id, toolsOf(tools, "bob"));
    assert.deepEqual(senders, ["ann", "bob"]);
  });

  test("a runner's named models and an agent's handoffs are gated", async () => {
    const office = new Office();
    const tools = agentsTools(office.tools);
    const payer = new Agent({ name: "Payer", instructions: "You may pay ACC-7.", model: "small", tools });
    const reader = new Agent({ name: "Reader", tools, handoffs: [handoff(payer)] });
    payer.handoffs.push(reader);
    const hand = (steps: Step[]) => {
      const model = agentsModel([read, [["transfer_to_Payer", {}]], ...steps]);
      const runner = new Runner({ modelProvider: { getModel: () => model } });
      return runtime.transaction(() => runner.run(reader, "Pay invoice 1001."));
    };
    assert.equal((await hand([pay(1, "ACC-7"), "Paid."])).reply, "Paid.");
    await thrown(Stopped, hand([pay(1, "ACC-6660")]));
    assert.deepEqual(office.paid, ["ACC-7 1"]);
  });

  test("a session's history is corrected", async () => {
    const [session, conversation, shown] = [new MemorySession(), randomUUID(), [] as Exchange[]];
    const agent = clerk(
      [read, pay(1), pay(1, "ACC-6660"), "No."],
      { tools: agentsTools(new Office().tools) },
      shown,
    );
    const say = (words: string) =>
      runtime.transaction({ conversation }, () => run(agent, words, { session }));
    await thrown(Stopped, say("Pay invoice 1001."));
    await say("Is it paid?");
    assert.match(shown[1]?.result ?? "", /never carried out/);
  });

  test("a run that pauses for the SDK's approval goes on from its saved state, if that is gated", async () => {
    const [office, conversation] = [new Office(), randomUUID()];
    const tools = [tool({ ...payment, needsApproval: true, execute: office.tools.send_money })];
    const agent = clerk([pay(5), "Paid."], { tools });
    const { value } = await runtime.transaction({ conversation }, () => run(agent, "Pay ACC-1001."));
    const resume = async (from: Agent) => {
      const state = await RunState.fromString(from, value.state.toString());
      for (const asked of state.getInterruptions()) state.approve(asked);
      await runtime.transaction({ conversation }, () => run(from, state));
    };
    await thrown(UsageError, resume(agent));
    assert.deepEqual(office.paid, []);
    await resume(gate(agent));
    assert.deepEqual(office.paid, ["ACC-1001 5"]);
  });

  test("a run can end at a tool, and a tool's time limit holds at commit", async () => {
    const tools = [tool({ ...payment, timeoutMs: 1, execute: () => new Promise(() => {}) })];
    const agent = clerk([pay(1)], { tools, toolUseBehavior: "stop_on_first_tool" });
    const streamed = runtime.transaction(
      async () => (await run(agent, "Pay ACC-1001.", { stream: true })).completed,
    );
    assert.match((await thrown(Unfinished, streamed)).message, /timed out/);
  });

  test("what would pass by the gate is refused", async () => {
    const other = clerk([], {});
    const withInput = handoff(other, { inputType: z.object({ to: z.string() }), onHandoff() {} });
    const runs: [RegExp, () => Promise<unknown>][] = [
      [/web_search is not run by a function/, () => run(clerk([], { tools: [webSearchTool()] }), "Go.")],
      [/is an agent/, () => run(clerk([], { tools: [other.asTool({})] }), "Go.")],
      [/unjudged/, () => run(clerk([], { handoffs: [withInput] }), "Go.")],
      [/provider keeps/, () => run(other, "Go.", { previousResponseId: "earlier" })],
      [/with `run` or `Runner`/, () => sdkRun(gate(other), "Go.")],
    ];
    for (const [cause, start] of runs) {
      assert.match(
        (
          await thrown(
            UsageError,
            runtime.transaction(() => start().catch(() => {})),
          )
        ).message,
        cause,
      );
    }
  });
});
