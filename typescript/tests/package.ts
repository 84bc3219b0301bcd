import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { newFolder, PACKAGE } from "./support.js";

test("the tarball runs the manual's first example outside the checkout, with neither SDK", async () => {
  const page = readFileSync(join(PACKAGE, "../docs/integrations/typescript.md"), "utf8");
  const block = (language: string) => page.split(`\`\`\`${language}\n`)[1]?.split("```")[0] ?? "";
  const cwd = newFolder();
  const run = async (program: string, ...words: string[]) =>
    (await promisify(execFile)(program, words, { cwd })).stdout;

  const tarball = await run("npm", "pack", "--silent", "--ignore-scripts", PACKAGE);
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", "install", "--offline", "--no-audit", `./${tarball.trim()}`);
  mkdirSync(join(cwd, "policy"));
  writeFileSync(join(cwd, "policy/policy.tide"), 'use std.core\nuse tools "tools.yaml"\n');
  writeFileSync(join(cwd, "policy/tools.yaml"), block("yaml"));
  writeFileSync(join(cwd, "example.mjs"), block("js"));
  assert.equal(await run(process.execPath, "example.mjs"), block("text"));
});

test("the lock file names no registry", () => {
  assert.doesNotMatch(readFileSync(join(PACKAGE, "package-lock.json"), "utf8"), /"resolved"/);
});
