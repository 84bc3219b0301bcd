// JSON whose numbers keep their digits. A JavaScript number has about 16, and `JSON.parse` rounds in silence.

import { randomUUID } from "node:crypto";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

/** As `JSON.parse`, but a number that would be rounded comes as a string. */
export function parse(json: string): unknown {
  return JSON.parse(json.replace(STRING_OR_NUMBER, (token) => (isRounded(token) ? `"${token}"` : token)));
}

/** Why these arguments are refused, if a number in them would be rounded. */
export function roundingIn(json: string): string | undefined {
  const number = json.match(STRING_OR_NUMBER)?.find(isRounded);
  return number && `the number ${number} cannot be held exactly. Write it as a string, or with fewer digits`;
}

/** As `JSON.stringify`, but a bigint is written as its digits. */
export function stringify(value: unknown): string {
  const mark = randomUUID();
  const json = JSON.stringify(value, (_, part) => (typeof part === "bigint" ? `${mark}${part}` : part));
  return (json ?? "null").replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}

/** A call's arguments, from an object or from the JSON that a model wrote, or else why they are refused. */
export function readArguments(args: object | string): object | string {
  try {
    const json = typeof args === "string" ? args.trim() || "{}" : stringify(args);
    const read = JSON.parse(json);
    const isObject = read && typeof read === "object" && !Array.isArray(read);
    // JSON has null in the place of NaN and Infinity.
    const lost = typeof args === "string" ? undefined : leaves(args).find(isNotFinite);
    if (isObject)
      return lost === undefined ? (roundingIn(json) ?? read) : `${lost} is not a number that JSON has`;
  } catch {}
  return "its arguments must be a JSON object";
}

/** Whether `JSON.stringify` can write it, as it cannot a bigint. */
export function isJson(value: unknown): boolean {
  try {
    JSON.stringify(value);
    return true;
  } catch {
    return false;
  }
}

/** Text as it is, and all else as JSON, in which a spec finds its fields. */
export function asText(value: unknown): string {
  try {
    return typeof value === "string" ? value : stringify(value);
  } catch {
    // A tool that returns something circular, such as an HTTP client's response, has still done its work.
    return String(value);
  }
}

/** The text of a result that is made of text blocks and nothing else. */
export function textOfBlocks(result: unknown): string | undefined {
  const blocks = Array.isArray(result) ? result : [result];
  const isText = blocks.every(
    (block) => block?.type === "text" && typeof block.text === "string" && Object.keys(block).length === 2,
  );
  return isText && blocks.length > 0 ? blocks.map((block) => block.text).join("\n") : undefined;
}

/** The values of a structured reply as plain text, since JSON's escapes could hide a link. */
export function unescaped(json: string): string {
  try {
    return leaves(parse(json)).join("\n\n");
  } catch {
    return json;
  }
}

function leaves(value: unknown): unknown[] {
  return typeof value === "object" ? Object.values(value ?? {}).flatMap(leaves) : [value];
}

function isNotFinite(value: unknown): boolean {
  return typeof value === "number" && !Number.isFinite(value);
}

function isRounded(token: string): boolean {
  if (token.startsWith('"')) return false;
  const number = Number(token);
  return /^-?\d+$/.test(token) ? !Number.isSafeInteger(number) : digits(token) !== digits(String(number));
}

/** The significant digits of a number. */
function digits(number: string): string {
  return number.replace(/e.*|[-.]/gi, "").replace(/^0+|0+$/g, "");
}
