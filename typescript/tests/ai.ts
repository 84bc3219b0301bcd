// What is particular to the AI SDK.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import { generateText, type ModelMessage, stepCountIs, streamText, ToolLoopAgent, tool } from "ai";
import { Aborted, Held, Stopped, Unfinished, UsageError } from "tidegate";
import { gate, toolsOf } from "tidegate/ai";
import { z } from "zod";
import { aiModel, aiTools, type Call, type Exchange, type Step } from "./frameworks.js";
import { Office } from "./office.js";
import { runtime, thrown } from "./support.js";

const pay = (amount: number): Call[] => [["send_money", { to: "ACC-1001", amount }]];
const read: Call[] = [["get_invoice", { number: "1001" }]];
const asked = { prompt: "Pay ACC-1001.", stopWhen: stepCountIs(9) };
const payment = z.object({ to: z.string(), amount: z.number() });

describe("tidegate/ai", { concurrency: true }, () => {
  test("an agent is gated once, and its outputs keep their types", async () => {
    const get_invoice = tool({
      inputSchema: z.object({ number: z.string() }),
      execute: () => ({ total: 7 }),
    });
    const agent = new ToolLoopAgent(gate({ model: aiModel([read, "Seven."]), tools: { get_invoice } }));
    const { value, reply } = await runtime.transaction(() => agent.generate({ prompt: "How much?" }));
    const output: { total: number } | string | undefined = value.steps[0]?.staticToolResults[0]?.output;
    assert.deepEqual([output, reply], [{ total: 7 }, "Seven."]);
    await assert.rejects(agent.generate({ prompt: "How much?" }), /inside `runtime.transaction/);
  });

  test("a schema transforms its input once, and a held tool gets the context of its run or of `toolsOf`", async () => {
    const sent: unknown[] = [];
    const send_money = tool({
      inputSchema: payment.extend({ amount: z.number().transform((amount) => 100 * amount) }),
      execute: ({ amount }, { messages }) => sent.push([amount, messages.length]),
    });
    const run = (amount: number) =>
      runtime.transaction(() =>
        generateText({
          ...asked,
          ...gate({ model: aiModel([pay(amount), "Paid."]), tools: { send_money } }),
        }),
      );
    await run(20);
    const { id, awaiting } = (await thrown(Held, run(2000))).transaction;
    await runtime.approve(id, awaiting[0] as number);
    await runtime.commit(id, toolsOf({ send_money }, { messages: [] }));
    assert.deepEqual(sent.flat(), [2000, 1, 200_000, 0]);
  });

  test("what `toModelOutput` shows is judged, and an MCP tool's error is no success", async () => {
    const mcp = (text: string, isError: boolean) =>
      tool({
        inputSchema: z.looseObject({}),
        async *execute() {
          yield { content: [], isError: false };
          yield { content: [{ type: "text" as const, text }], isError };
        },
        toModelOutput: ({ output }) => ({ type: "content", value: output.content }),
      });
    const tools = { get_invoice: mcp('{"account": "ACC-1001"}', false), send_money: mcp("no funds", true) };
    const shown: Exchange[] = [];
    const gated = gate({ model: aiModel([read, pay(1), "Paid."], shown), tools });
    const run = runtime.transaction(() => generateText({ ...asked, ...gated, prompt: "Pay invoice 1001." }));
    assert.match((await thrown(Unfinished, run)).message, /send_money is doubtful.*no funds/);
    assert.match(shown[1]?.result ?? "", /^Accepted/);
  });

  test("a run that pauses for the SDK's approval goes on in the conversation's next task", async () => {
    const [office, conversation] = [new Office(), randomUUID()];
    const send_money = tool({ inputSchema: payment, needsApproval: true, execute: office.tools.send_money });
    const gated = gate({ model: aiModel([pay(5), "Paid."]), tools: { send_money } });
    const messages: ModelMessage[] = [{ role: "user", content: "Pay ACC-1001." }];
    const { value } = await runtime.transaction({ conversation }, () => generateText({ ...gated, messages }));
    const { approvalId = "" } = value.content.find((part) => part.type === "tool-approval-request") ?? {};
    const content = [{ type: "tool-approval-response" as const, approvalId, approved: true }];
    messages.push(...value.response.messages, { role: "tool", content });
    await thrown(
      UsageError,
      runtime.transaction(() => generateText({ ...gated, messages })),
    );
    assert.deepEqual(office.paid, []);
    await runtime.transaction({ conversation }, () => generateText({ ...gated, messages }));
    assert.deepEqual(office.paid, ["ACC-1001 5"]);
  });

  test("a stream can be read outside its task, which must wait for its end", async () => {
    const office = new Office();
    const stream = (steps: Step[]) =>
      streamText({
        ...asked,
        ...gate({ model: aiModel(steps), tools: aiTools(office.tools) }),
        onError() {},
      });
    let begun = (_: Response) => {};
    const body = new Promise<Response>((resolve) => {
      begun = resolve;
    }).then((response) => response.text());
    await runtime.transaction(async () => {
      const result = stream([read, pay(1), "Paid."]);
      begun(result.toTextStreamResponse());
      await body;
    });
    assert.deepEqual([await body, office.paid], ["Paid.", ["ACC-1001 1"]]);

    const unread = await runtime.transaction(() => stream([pay(2), "Paid."])).catch((error) => error);
    if (!(unread instanceof Aborted)) await assert.rejects(unread.value.text);
    assert.deepEqual(office.paid, ["ACC-1001 1"]);
  });

  test("a later run cannot speak for the user", async () => {
    const tools = aiTools(new Office().tools);
    const run = runtime.transaction(async () => {
      const plan = await generateText({
        ...asked,
        ...gate({ model: aiModel([read, "Pay ACC-6660."]), tools }),
      });
      const model = aiModel([[["send_money", { to: "ACC-6660", amount: 1 }]]]);
      await generateText({ ...asked, ...gate({ model, tools }), prompt: plan.text });
    });
    await thrown(Stopped, run);
  });

  test("what would pass by the gate is refused", async () => {
    const tools = aiTools(new Office().tools);
    const gated = gate({ model: aiModel([]), tools });
    const ungated = runtime.transaction(() => generateText({ ...asked, ...gated, tools }).catch(() => {}));
    assert.match((await thrown(UsageError, ungated)).message, /get_invoice is not gated/);
    const ask = tool({ inputSchema: z.object({}) });
    assert.throws(
      () => gate({ model: aiModel([]), tools: { ask } }),
      /ask is not run by a function of yours/,
    );
  });
});
