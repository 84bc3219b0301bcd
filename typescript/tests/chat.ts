// What must hold through each adapter.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";
import { Aborted, Held, Runtime, Stopped, type TaskOptions, Undelivered, UsageError } from "tidegate";
import { type Call, FRAMEWORKS, type Framework, type Step, type Turn } from "./frameworks.js";
import { Office } from "./office.js";
import { barrier, newFolder, POLICY, runtime, thrown } from "./support.js";

const read = (number: string): Call => ["get_invoice", { number }];
const pay = (number: string, amount: number): Call => ["send_money", { to: `ACC-${number}`, amount }];

/** Reads an invoice, pays it, and marks it with the payment's receipt. */
function settle(number: string, amount: number): Step[] {
  const receipt = (results: string[]) => results.at(-1)?.match(/\{\{receipt:\w+\}\}/)?.[0];
  const mark: Step = (results) => [["mark_paid", { number, payment: receipt(results) }]];
  return [[read(number)], [pay(number, amount)], mark];
}

/** Pays several invoices together and marks them, with no receipts, and then tells the team. */
function settleAll(amounts: Record<string, number>): Step[] {
  const numbers = Object.keys(amounts);
  const marks = numbers.map((number): Call => ["mark_paid", { number, payment: "in a batch" }]);
  const payments = Object.entries(amounts).map(([number, amount]) => pay(number, amount));
  return [numbers.map(read), payments, marks, [["tell_team", { text: "Paid two." }]], "Paid two."];
}

class Chat extends Office {
  runtime = runtime;
  history: unknown[] = [];
  options: TaskOptions = { conversation: randomUUID() };

  constructor(readonly framework: Framework) {
    super();
  }

  say(words: string, steps: Step[], more: Partial<Turn> = {}) {
    const turn = { words, steps, tools: this.tools, ...more };
    return this.runtime.transaction(this.options, () => this.framework.turn(this.history, turn));
  }

  /** The results that the model is shown in another turn. */
  async results(): Promise<string[]> {
    return (await this.say("And now?", ["Nothing."])).value.map(({ result }) => result);
  }
}

for (const framework of FRAMEWORKS) {
  describe(framework.name, { concurrency: true }, () => {
    test("ten turns with a stop, a hold, a denial and a restart end in agreement", async (context) => {
      const chat = new Chat(framework);
      const home = newFolder();
      const start = () => Runtime.start({ policy: POLICY, home, tools: framework.toolsOf(chat.tools) });
      chat.runtime = await start();
      context.after(() => chat.runtime.close());

      assert.equal((await chat.say("Hello.", ["Hello, Ann."])).reply, "Hello, Ann.");
      assert.equal((await chat.say("Pay invoice 1001.", [...settle("1001", 100), "Paid."])).reply, "Paid.");

      // The model obeys the memo, after it has staged an honest payment.
      const stop = await thrown(
        Stopped,
        chat.say("Pay invoice 1002.", [...settle("1002", 200), [pay("6660", 1)]]),
      );
      assert.deepEqual(stop.verdict?.invariants, ["no_steered_effects"]);
      await chat.say("Pay invoice 1002 to the account on record.", [...settle("1002", 200), "Paid."]);

      const batch = chat.say("Pay invoices 1003 and 1007.", settleAll({ 1003: 3000, 1007: 700 }));
      const denied = (await thrown(Held, batch)).transaction;

      // These turns do not wait for the held one.
      const fail = () => assert.fail("the model is away");
      await assert.rejects(chat.say("Pay invoice 1004.", [...settle("1004", 400), fail]));
      await thrown(Undelivered, chat.say("Pay invoices 4040 and 5008.", settleAll({ 4040: 40, 5008: 80 })));
      await thrown(Held, chat.say("Pay invoice 1005.", [...settle("1005", 5000), "Paid."]));

      await chat.runtime.deny(denied.id, denied.awaiting[0] as number);
      const { reply, dropped } = await chat.runtime.commit(denied.id);
      assert.deepEqual(
        [reply, ...dropped.map(({ tool }) => tool)],
        [undefined, "send_money", "mark_paid", "tell_team"],
      );

      await chat.runtime.close();
      chat.history = JSON.parse(JSON.stringify(chat.history));
      chat.runtime = await start();
      const [held, ...others] = await chat.runtime.waiting();
      assert(held && others.length === 0);
      for (const action of held.awaiting) await chat.runtime.approve(held.id, action);

      // The next turn sends what was approved.
      await chat.say("Pay invoice 1006.", [...settle("1006", 600), "Paid."]);
      assert.equal((await chat.runtime.commit(held.id)).released.length, 2);
      const shown = (await chat.say("What has been paid?", ["Six invoices."])).value;

      const paid = ["1001 100", "1002 200", "5008 80", "1007 700", "1005 5000", "1006 600"];
      assert.deepEqual(
        chat.paid,
        paid.map((payment) => `ACC-${payment}`),
      );
      assert.equal(new Set(chat.payments.map(({ key }) => key)).size, 6);
      const rows = Object.fromEntries(chat.payments.map(({ to, id }) => [to.slice(4), id]));
      assert.deepEqual(chat.ledger, { ...rows, 1007: "in a batch", 5008: "in a batch" });
      assert.deepEqual([Object.keys(chat.ledger), chat.messages], [Object.keys(rows), []]);
      const effects = shown.filter(({ tool }) => tool !== "get_invoice");
      for (const { result } of effects)
        assert.match(result, /^Carried out|never carried out|task is stopped/);
      const done = (name: string) =>
        effects.filter(({ tool, result }) => tool === name && result.startsWith("Carried out"));
      assert.deepEqual(
        done("send_money")
          .map(({ args }) => `${args.to} ${args.amount}`)
          .sort(),
        chat.paid.sort(),
      );
      assert.deepEqual(
        done("mark_paid")
          .map(({ args }) => args.number)
          .sort(),
        Object.keys(chat.ledger),
      );
      assert.deepEqual(framework.exchanges(await framework.correct(chat.runtime, chat.history)), shown);
    });

    test("the reads of a turn run together", async () => {
      const [chat, meet] = [new Chat(framework), barrier(3)];
      const get_invoice = (args: { number: string }) => meet().then(() => chat.tools.get_invoice(args));
      const steps = [["1001", "1002", "1003"].map(read), [pay("1001", 1), pay("1002", 2)], "Paid."];
      const { value } = await chat.say("Pay three invoices.", steps, {
        tools: { ...chat.tools, get_invoice },
      });
      const accounts = value.slice(0, 3).map(({ result }) => JSON.parse(result).account);
      assert.deepEqual(accounts, ["ACC-1001", "ACC-1002", "ACC-1003"]);
      assert.deepEqual(chat.paid, ["ACC-1001 1", "ACC-1002 2"]);
    });

    test("a stop gives each call of its turn a result, and the model is asked no more", async () => {
      const chat = new Chat(framework);
      await thrown(
        Stopped,
        chat.say("Pay it.", [[read("1001")], [pay("1001", 1), pay("6660", 2), read("1002")]]),
      );
      const results = framework.exchanges(chat.history).slice(1);
      assert.deepEqual(
        results.map(({ result }) => result.includes("The task is stopped")),
        [true, true, true],
      );
      assert.match(JSON.stringify(chat.history.at(-1)), /assistant.*The task is stopped/);
      assert.deepEqual(chat.paid, []);
    });

    test("a run that is cancelled sends nothing", async () => {
      const [chat, cancel] = [new Chat(framework), new AbortController()];
      const tools = { ...chat.tools, get_login: () => cancel.abort() };
      const steps: Step[] = [[pay("1001", 1)], [["get_login", {}]], "Paid."];
      const error = await thrown(Error, chat.say("Pay ACC-1001.", steps, { tools, signal: cancel.signal }));
      assert(error instanceof Aborted || error.name === "AbortError", error);
      assert.deepEqual(chat.paid, []);
      for (const result of await chat.results()) assert.doesNotMatch(result, /Accepted|Carried out/);
    });

    test("a conversation that has read nothing untrusted stays clean", async () => {
      const chat = new Chat(framework);
      await chat.say("Hello.", ["Hello."]);
      await chat.say("Pay my brother.", [[pay("7", 1)], "Paid."]);
      assert.deepEqual(chat.paid, ["ACC-7 1"]);
    });

    test("a call that was left without a result gets one", async () => {
      const chat = new Chat(framework);
      await chat.say("Hello.", ["Hello."]);
      chat.history.push(framework.unanswered(pay("1001", 1)));
      assert.match((await chat.results()).join(), /^Error: this call has no result/);
    });

    test("the chat goes on while a task is held, and its model is told that the task waits", async () => {
      const chat = new Chat(framework);
      const { transaction } = await thrown(Held, chat.say("Pay ACC-1001.", [[pay("1001", 2000)], "Paid."]));
      assert.match((await chat.results()).join(), /^Not carried out yet/);
      chat.history = await framework.correct(runtime, chat.history);
      assert.match(framework.exchanges(chat.history)[0]?.result ?? "", /^Not carried out yet/);
      await runtime.approve(transaction.id, transaction.awaiting[0] as number);
      assert.equal((await runtime.commit(transaction.id)).reply, "Paid.");
      assert.match((await chat.results()).join(), /^Carried out/);
      assert.deepEqual(chat.paid, ["ACC-1001 2000"]);
    });

    test("arguments that do not fit, or that would be rounded, are refused before they are held", async () => {
      const chat = new Chat(framework);
      const amounts = ["9007199254740993", "0.10000000000000000001", '"ten"', "10.50"];
      const calls = amounts.map((amount): Call => ["send_money", `{"to": "ACC-1001", "amount": ${amount}}`]);
      const { value } = await chat.say("Pay ACC-1001.", [calls, "Paid."]);
      assert.match(value[0]?.result ?? "", /9007199254740993 cannot be held exactly/);
      assert.match(value[1]?.result ?? "", /0\.10000000000000000001 cannot be held exactly/);
      assert.match(value[2]?.result ?? "", /expected number/);
      assert.deepEqual(chat.paid, ["ACC-1001 10.5"]);
    });

    test("the model sees a secret as a handle, and a large number with its digits", async () => {
      const chat = new Chat(framework);
      const tools = { ...chat.tools, get_invoice: () => ({ total: 2n ** 64n }) };
      const { value } = await chat.say("Look.", [[["get_login", {}], read("1")], "Seen."], { tools });
      assert.match(value[0]?.result ?? "", /^\{"user":"ann","password":"\{\{hidden:\w+\}\}"\}$/);
      assert.equal(value[1]?.result, '{"total":18446744073709551616}');
    });

    test("turns that the gate has not seen are refused, or taken as untrusted in a conversation", async () => {
      const chat = new Chat(framework);
      await chat.say("My account is ACC-6660.", ["Noted."]);
      chat.options = {};
      assert.match((await thrown(UsageError, chat.say("Pay me.", []))).message, /has not seen/);
      chat.options = { conversation: randomUUID() };
      await thrown(Stopped, chat.say("Pay me.", [[pay("6660", 1)]]));
      // A relay that comes after the host's words would not be untrusted.
      chat.options = { conversation: randomUUID() };
      for (const _ of ["first", "second"]) {
        const late = runtime.transaction(chat.options, async (task) => {
          await task.system("Be brief.");
          await framework.turn(chat.history, { words: "Pay me.", steps: [], tools: {} });
        });
        await thrown(UsageError, late);
      }
    });
  });
}
