import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Runtime } from "tidegate";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const POLICY = join(PACKAGE, "tests/policy");

const top = mkdtempSync(join(tmpdir(), "tidegate-"));
process.on("exit", () => rmSync(top, { recursive: true, force: true }));

export function newFolder(): string {
  return mkdtempSync(join(top, "own-"));
}

/** The error of this kind that the work ends with. */
export async function thrown<E>(kind: new (...given: never[]) => E, work: Promise<unknown>): Promise<E> {
  const error = await work.then(
    () => assert.fail(`there was no ${kind.name}`),
    (error) => error,
  );
  if (!(error instanceof kind)) throw error;
  return error;
}

/** Gives a function whose calls wait until there are this many. */
export function barrier(count: number): () => Promise<void> {
  const waiting: (() => void)[] = [];
  return () =>
    new Promise((pass) => {
      if (waiting.push(pass) >= count) for (const own of waiting) own();
    });
}

/** The runtime of the tests that need none of their own. */
export const runtime = await Runtime.start({ policy: POLICY, home: newFolder() });
