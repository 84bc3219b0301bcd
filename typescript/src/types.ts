// What the service says, with its own keys. Its /openapi.json describes each.

export type State =
  "open" | "validating" | "held" | "validated" | "promoted" | "committed" | "aborting" | "aborted";

/** What has come of a transaction. One can commit with every effect denied. */
export type Outcome =
  | "open"
  | "under_way"
  | "held"
  | "in_doubt"
  | "stuck"
  | "committed"
  | "partial"
  | "nothing_sent"
  | "stopped"
  | "aborted"
  | "passed"
  | "observed"
  | "bypassed";

export type Delivery = "waiting" | "sending" | "sent" | "failed" | "rejected" | "doubtful" | "dropped";

/** A verdict that the model may see, since it quotes no untrusted text. */
export interface Verdict {
  verdict: "commit" | "hold" | "abort";
  /** Those that failed, the most severe first. */
  invariants: string[];
  explanation: string;
}

export interface Effect {
  /** Its number in the trace. */
  call: number;
  tool: string;
  release: "early" | "compensatable" | "pivot" | "retriable";
  state: Delivery;
  /** The state of the call that undoes it, once that is wanted. */
  undoing: Delivery | null;
  /** What the receiver said. It is anyone's text. */
  result: string | null;
}

/** Where a transaction stands. */
export interface Transaction {
  id: string;
  state: State;
  outcome: Outcome;
  requester: string | null;
  conversation: string | null;
  expires: string;
  verdict: Verdict | null;
  /** Why it was aborted. */
  reason: string | null;
  /** The calls whose results are still to come. */
  unanswered: number[];
  /** The actions that wait for approval. */
  awaiting: number[];
  /** The replies that a repair withheld. */
  withheld: number[];
  effects: Effect[];
  /** Only when it begins: the earlier transactions of its conversation that are held or unfinished. */
  unsettled?: string[];
}

/** All that a person needs to decide. It holds untrusted text, and may hold secrets. */
export interface Review {
  transaction: Transaction;
  verdict: Record<string, unknown>;
  actions: {
    number: number;
    tool: string;
    /** The payload as it would leave. */
    args: unknown;
    destinations: string[];
    /** The invariants that hold it. */
    held_by: string[];
    /** For each of those that asks for certain approvers, who has approved so far. */
    approvers: { rule: string; needed: number; group: string | null; approved_by: string[] }[];
    /** What became of it, such as `awaiting`, `sent` or `denied`. */
    fate: string;
    attempts: number;
    /** The receiver's last answer, or why there is none. */
    said: string | null;
  }[];
  remark: string | null;
}

/** What became of a call. Give the model its `text`, whatever the status. */
export interface Answer {
  status: "done" | "failed" | "held" | "refused" | "stopped";
  text: string;
  /** With `held`, what a later effect can cite in the place of this one's id. */
  receipt?: string;
}

/** Leave from the host. Once a task has one, `std.core` stops each change that none covers. */
export interface Grant {
  /** Tools or capabilities. */
  tools: string[];
  targets?: string[];
  destinations?: string[];
  /** A date, or a time such as `2026-03-01T09:30:00Z`. */
  until?: string;
}
