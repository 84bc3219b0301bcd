// Makes the calls on standard input with an official TypeScript client, and prints their results.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { modules, era, server, calls } = JSON.parse(readFileSync(0, "utf8"));
const require = createRequire(`${modules}/`);
const [{ Client }, { StdioClientTransport }] =
  era === "legacy"
    ? [require("@modelcontextprotocol/sdk/client/index.js"), require("@modelcontextprotocol/sdk/client/stdio.js")]
    : [require("@modelcontextprotocol/client"), require("@modelcontextprotocol/client/stdio")];

const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
const patience = { timeout: 300_000 };
await client.connect(new StdioClientTransport(server), patience);
await client.listTools();
const results = [];
for (const [name, args] of calls) {
  const call = { name, arguments: args };
  results.push(await (era === "legacy" ? client.callTool(call, undefined, patience) : client.callTool(call, patience)));
}
await client.close();
console.log(JSON.stringify(results));
