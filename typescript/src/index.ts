export type { Commit } from "./delivery.js";
export * from "./errors.js";
export { type Connection, Runtime, type RuntimeOptions, type TaskOptions } from "./runtime.js";
export type { ServiceOptions } from "./service.js";
export type { Task } from "./task.js";
export { currentRequest, type Tool, type ToolRequest, type Tools } from "./tools.js";
export type * from "./types.js";
