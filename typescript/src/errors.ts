import type { Transaction, Verdict } from "./types.js";

/** The base of all that Tidegate throws. */
export class TidegateError extends Error {
  override name = "TidegateError";
}

/** What was asked makes no sense as things stand, or cannot be gated. */
export class UsageError extends TidegateError {
  override name = "UsageError";
}

/** The service refused a request, could not be reached, or could not be started. */
export class ServiceError extends TidegateError {
  override name = "ServiceError";

  /** `code` is the service's word for the cause, or else `unreachable` or `not_started`. */
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** A task has not simply committed. The subclass says how it stands. */
export class TaskError extends TidegateError {
  readonly verdict: Verdict | null;

  constructor(
    message: string,
    readonly transaction: Transaction,
  ) {
    super(message);
    this.verdict = transaction.verdict;
  }
}

/** No effect that was held stands. */
export class Aborted extends TaskError {
  override name = "Aborted";
}

/** The policy stopped the task. */
export class Stopped extends Aborted {
  override name = "Stopped";
}

/** The task waits, staged, for a person. */
export class Held extends TaskError {
  override name = "Held";
}

/** Part of the task may be real, and the rest waits for a receiver or a person. */
export class Unfinished extends TaskError {
  override name = "Unfinished";
}

/** A receiver rejected an effect. The task has committed without that and what needed it. */
export class Undelivered extends TaskError {
  override name = "Undelivered";
}

/** Throw this in a tool to say that the effect did not happen, and trying again will not help. */
export class Rejected extends Error {
  override name = "Rejected";
}

/** Throw this in a tool to say that the effect did not happen, and may if it is tried again. */
export class Unavailable extends Error {
  override name = "Unavailable";

  /** `retryAfter` is the seconds for which the receiver asked to be left alone. */
  constructor(
    reason: string,
    readonly retryAfter?: number,
  ) {
    super(reason);
  }
}
