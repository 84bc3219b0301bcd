// Transactions in a loop of the host's own, and the service that a runtime starts.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, test } from "node:test";

import {
  Aborted,
  currentRequest,
  Held,
  Rejected,
  Runtime,
  ServiceError,
  type Tool,
  Unavailable,
  Undelivered,
  Unfinished,
  UsageError,
} from "tidegate";
import { Office } from "./office.js";
import { barrier, newFolder, PACKAGE, POLICY, runtime, thrown } from "./support.js";

const payment = (amount: number | bigint) => ({ to: "ACC-1001", amount });

describe("a transaction", { concurrency: true }, () => {
  test("a host waits for the decision on a held task", async () => {
    const paying = runtime.transaction({ requester: "rita" }, (task) =>
      task.call("send_money", payment(2000), () => {}),
    );
    const { id, awaiting } = (await thrown(Held, paying)).transaction;
    const decided = runtime.wait(id);
    const { outcome, requester } = await runtime.wait(id, 1);
    assert.deepEqual([outcome, requester], ["held", "rita"]);
    await runtime.deny(id, awaiting[0] ?? 0);
    assert.equal((await decided).outcome, "nothing_sent");
  });

  test("a call waits for an earlier one that changes something, and more than a turn's worth all run", async () => {
    const [order, meet] = [[] as string[], barrier(2)];
    await runtime.transaction(async (task) => {
      const first = task.call("open_ticket_now", { title: "A" }, async () => {
        await meet();
        await runtime.show(task.id);
        return order.push("ticket");
      });
      await meet();
      const reads = Array.from({ length: 130 }, (_, n) =>
        task.call("get_invoice", { number: `${n}` }, () => order.push("read")),
      );
      for (const { status } of await Promise.all([first, ...reads])) assert.equal(status, "done");
    });
    assert.deepEqual([order[0], order.length], ["ticket", 131]);
  });

  test("bad arguments are refused, a tool's failure is its result, and the task goes on", async () => {
    const office = new Office();
    await runtime.transaction(async (task) => {
      const said = async (args: object | string, tool: Tool = office.tools.get_invoice) =>
        (await task.call("get_invoice", args, tool)).text;
      for (const args of ["[1]", "{", "null"]) assert.match(await said(args), /must be a JSON object/);
      assert.match(await said({ number: 2n ** 64n }), /18446744073709551616 cannot be held exactly/);
      assert.match(await said('{"number": 1e999}'), /1e999 cannot be held exactly/);
      assert.match(await said({ number: Number.NaN }), /NaN is not a number/);
      assert.equal(
        await said({ number: '" 9007199254740993' }, ({ number }) => number),
        '" 9007199254740993',
      );
      assert.match((await task.call("toString")).text, /there is no tool called toString/);
      assert.equal(
        await said({ number: "1" }, () => assert.fail("no such invoice")),
        "Error: no such invoice",
      );
      assert.match(await said({ number: "1" }, () => "x".repeat(4_000_001)), /too large/);
      await task.user("Pay ACC-1001.");
      await task.call("send_money", payment(7n), office.tools.send_money);
    });
    assert.deepEqual(office.paid, ["ACC-1001 7"]);
  });

  test("an effect whose answer cannot be written as JSON has still been sent", async () => {
    const response: { self?: object; id: string } = { id: "PAY-1" };
    response.self = response;
    const { released } = await runtime.transaction((task) =>
      task.call("send_money", payment(1), () => response),
    );
    assert.equal(released.length, 1);
  });

  test("an effect is tried again under its key only if it did not happen, or is idempotent", async () => {
    const keys: unknown[] = [];
    const failingOnce = (error: Error) => () => {
      if (keys.push(currentRequest().idempotencyKey) % 2 === 1) throw error;
    };
    const { released } = await runtime.transaction(async (task) => {
      await task.call("send_money", payment(1), failingOnce(new Unavailable("busy")));
      await task.call("refund", { number: "1" }, failingOnce(new Error("no answer")));
    });
    assert.deepEqual([released.length, keys[1], keys[3], new Set(keys).size], [2, keys[0], keys[2], 2]);
  });

  test("a doubtful effect waits for a person, and is not sent again", async () => {
    const conversation = randomUUID();
    let [attempts, result] = [0, ""];
    const sending = runtime.transaction({ conversation }, async (task) => {
      result = (await task.call("send_money", payment(1), () => assert.fail(`attempt ${++attempts}`))).text;
    });
    const { id, effects } = (await thrown(Unfinished, sending)).transaction;
    await thrown(Unfinished, runtime.commit(id));
    await runtime.transaction({ conversation }, () => {});
    assert.match(await runtime.correct(result), /^Not known/);
    await runtime.resolve(id, effects[0]?.call as number, "sent");
    assert.match(await runtime.correct(result), /^Carried out/);
    await runtime.transaction({ conversation }, () => {});
    assert.equal(attempts, 1);
  });

  test("a rejected effect leaves the others of its batch alone", async () => {
    const office = new Office();
    const paying = runtime.transaction(async (task) => {
      for (const to of ["ACC-1", "ACC-4040", "ACC-3"])
        await task.call("send_money", { to, amount: 1 }, office.tools.send_money);
    });
    const { message, transaction } = await thrown(Undelivered, paying);
    assert.match(message, /#2 send_money \(rejected\).*that account is closed/);
    assert.deepEqual(
      transaction.effects.map(({ state }) => state),
      ["sent", "rejected", "sent"],
    );
    assert.deepEqual(office.paid, ["ACC-1 1", "ACC-3 1"]);
  });

  test("a task that was left open gives way to its conversation's next, and cannot be committed by its id", async () => {
    const [office, conversation] = [new Office(), randomUUID()];
    const left = await runtime.begin({ conversation });
    const { text } = await left.call("send_money", payment(1), office.tools.send_money);
    await thrown(UsageError, runtime.commit(left.id));
    await runtime.transaction({ conversation }, async (task) =>
      assert.match(await task.correct(text), /never carried out/),
    );
    assert.match((await thrown(Aborted, left.commit())).message, /a later task/);
    assert.match(await runtime.correct(text.replace(left.id, randomUUID())), /no record/);
    assert.deepEqual(office.paid, []);
  });

  test("a request that failed keeps the task from committing, even if it is caught", async () => {
    const office = new Office();
    const run = runtime.transaction(async (task) => {
      await task.call("send_money", payment(1), office.tools.send_money);
      await task.grant({ tools: ["send_money"], until: "soon" }).catch(() => {});
    });
    assert.match((await thrown(ServiceError, run)).message, /`until` must be/);
    assert.deepEqual(office.paid, []);
  });
});

describe("a runtime", { concurrency: true }, () => {
  test("says why it cannot start", async () => {
    const home = newFolder();
    const start = async (more: object) =>
      (await thrown(ServiceError, Runtime.start({ policy: POLICY, home, ...more }))).message;
    assert.match(await start({ binary: join(home, "absent") }), /absent` was not found.*PATH.*`binary`/);
    const policy = join(newFolder(), "a b.tide");
    writeFileSync(policy, "use std.cor\n");
    assert.match(await start({ policy }), /did not start.*std\.cor/s);
    assert.throws(() => Runtime.connect({ url: "localhost:7077", token: "a" }), /`url` must be/);
  });

  test("undoes what was sent when the pivot is rejected, by an id that keeps its digits", async (context) => {
    const closed: unknown[] = [];
    const tools = {
      open_ticket: () => '{"id": 9007199254740993}',
      close_ticket: ({ ticket }: { ticket: string }) => closed.push(ticket),
      sign_contract: () => Promise.reject(new Rejected("too late")),
    };
    const own = await Runtime.start({ policy: POLICY, home: newFolder(), tools });
    context.after(() => own.close());
    const task = await own.begin();
    const { text } = await task.call("open_ticket", { title: "A" });
    await task.call("sign_contract", { title: "B" });
    assert.match((await thrown(Aborted, task.commit())).message, /too late/);
    assert.match(await own.correct(text), /then undone/);
    assert.deepEqual(closed, ["9007199254740993"]);
  });

  test("that is killed takes its service with it, and the next sends what was approved", async (context) => {
    const home = newFolder();
    const program = `
      import { Runtime } from "tidegate";
      const real = fetch;
      let address;
      globalThis.fetch = (url, options) => real((address = new URL(url)), options);
      const runtime = await Runtime.start(${JSON.stringify({ policy: POLICY, home })});
      const paying = runtime.transaction((task) => task.call("send_money", ${JSON.stringify(payment(2000))}, () => {}));
      const { id, awaiting } = (await paying.catch((held) => held)).transaction;
      await runtime.approve(id, awaiting[0]);
      console.log(address.port);
      process.stdin.resume();`;
    const child = spawn(process.execPath, ["--input-type=module", "-e", program], {
      cwd: PACKAGE,
      stdio: ["pipe", "pipe", "inherit"],
    });
    context.after(() => child.kill());
    const { value: port } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    const socket = connect(Number(port), "127.0.0.1");
    await once(socket, "connect");
    child.kill("SIGKILL");
    await new Promise((closed) =>
      socket
        .on("error", () => {})
        .on("close", closed)
        .resume(),
    );

    const office = new Office();
    const lacking = await Runtime.start({ policy: POLICY, home });
    assert.match((await thrown(UsageError, lacking.recover())).message, /nothing could carry out send_money/);
    await lacking.close();
    const next = await Runtime.start({ policy: POLICY, home, tools: office.tools });
    context.after(() => next.close());
    assert.deepEqual(
      (await next.recover()).map(({ state }) => state),
      ["committed"],
    );
    assert.deepEqual([await next.recover(), office.paid], [[], ["ACC-1001 2000"]]);
  });

  test("connects to a service, and does nothing twice when every first answer is lost", async (context) => {
    const env = { ...process.env, TIDEGATE_HOME: newFolder() };
    const token = execFileSync("tidegate", ["token", "add", "shop", "--role", "agent"], {
      env,
      stdio: "pipe",
    }).toString();
    const service = spawn("tidegate", ["serve", "--listen=127.0.0.1:0", "--log=error", "--policy", POLICY], {
      env,
    });
    context.after(() => service.kill());
    const { value: line } = await createInterface(service.stdout)[Symbol.asyncIterator]().next();
    const keys = new Set();
    const lossy = createServer(async (request, response) => {
      const { method, url } = request;
      const headers = request.headers as Record<string, string>;
      const body = method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
      const answer = await fetch(line.split(" ").at(-1) + url, { method, headers, body });
      if (keys.size < keys.add(headers["idempotency-key"]).size) response.destroy();
      else response.writeHead(answer.status, { "Content-Type": "application/json" }).end(await answer.text());
    });
    await once(lossy.listen(0, "127.0.0.1"), "listening");
    context.after(() => lossy.close());

    const [office, url] = [new Office(), `http://127.0.0.1:${(lossy.address() as AddressInfo).port}/`];
    const remote = Runtime.connect({ url, token, tools: office.tools });
    const pay = (number: string) =>
      remote.transaction(async (task) => {
        await task.user(`Pay invoice ${number}.`);
        await task.call("get_invoice", { number });
        await task.call("send_money", { to: `ACC-${number}`, amount: 1 });
      });
    await pay("1001");
    assert.match((await thrown(Undelivered, pay("4040"))).message, /send_money \(rejected\)/);
    assert.deepEqual(office.paid, ["ACC-1001 1"]);
    await thrown(UsageError, remote.waiting());
    assert.equal(
      (await thrown(ServiceError, Runtime.connect({ url, token: "wrong" }).begin())).code,
      "unauthenticated",
    );
  });
});
