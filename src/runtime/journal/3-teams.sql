-- Version 3 is for teams: groups of approvers, webhooks, and a candidate policy.

ALTER TABLE transactions ADD COLUMN requester TEXT; -- the person for whom its agent works

-- Quotas count these.
CREATE INDEX unsettled_by_owner ON transactions (owner) WHERE state NOT IN ('committed', 'aborted');

-- Its earlier transactions were pruned, and with them what the policy's totals had come to.
ALTER TABLE conversations ADD COLUMN has_lost_totals BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE tokens ADD COLUMN group_names TEXT NOT NULL DEFAULT '[]';
-- It stands for a person who signs in through OpenID Connect, and nobody has its secret.
ALTER TABLE tokens ADD COLUMN is_federated BOOLEAN NOT NULL DEFAULT FALSE;

CREATE INDEX tokens_by_name ON tokens (name);

-- Each person's approval of an action whose rules ask for certain approvers.
CREATE TABLE votes (
    txn        TEXT    NOT NULL REFERENCES transactions (id) ON DELETE CASCADE,
    event      INTEGER NOT NULL,
    digest     TEXT    NOT NULL, -- with `invariants`, the request as it was when they answered
    invariants TEXT    NOT NULL,
    token      TEXT    NOT NULL REFERENCES tokens (id),
    lifetime   INTEGER NOT NULL, -- in seconds, from when the last approver has answered
    expires    INTEGER           -- null until then
) STRICT;

CREATE INDEX votes_by_action ON votes (txn, event);

-- The audit log is the webhooks' queue, and each has its own place in it.
CREATE TABLE webhooks (
    id          TEXT    PRIMARY KEY,
    url         TEXT    NOT NULL,
    format      TEXT    NOT NULL,           -- json, slack
    group_names TEXT    NOT NULL,           -- whose tasks it is told of; with none, everyone's
    secret      TEXT    NOT NULL,
    created     INTEGER NOT NULL,
    announced   INTEGER NOT NULL,           -- the last audit record that it is done with
    due         INTEGER NOT NULL DEFAULT 0, -- until then an instance is sending, or a retry must wait
    failures    INTEGER NOT NULL DEFAULT 0, -- in a row
    error       TEXT
) STRICT;

-- How the candidate policy judged each transaction, beside the policy that the transaction began with.
CREATE TABLE comparisons (
    txn        TEXT PRIMARY KEY REFERENCES transactions (id) ON DELETE CASCADE,
    difference TEXT NOT NULL, -- same, stricter, looser, other_rules
    in_force   TEXT NOT NULL, -- as JSON, each verdict's outcome and rules
    candidate  TEXT NOT NULL
) STRICT;

CREATE INDEX comparisons_by_difference ON comparisons (difference);
