-- Version 1 of the journal. A later version adds a migration and leaves this file alone.

CREATE TABLE transactions (
    id        TEXT PRIMARY KEY,
    workspace BLOB NOT NULL,
    policy    TEXT NOT NULL, -- a digest of the policy's sources
    state     TEXT NOT NULL  -- open, validated, promoted, committed, held, aborted
) STRICT;

-- The trace, as lines of the native format.
CREATE TABLE events (
    txn    TEXT    NOT NULL REFERENCES transactions,
    number INTEGER NOT NULL,
    line   TEXT    NOT NULL,
    PRIMARY KEY (txn, number)
) STRICT;

-- The manifest: what commit would do to the workspace.
CREATE TABLE changes (
    txn    TEXT NOT NULL REFERENCES transactions,
    path   TEXT NOT NULL,
    digest TEXT, -- names the new content in the shadow; null for a delete
    PRIMARY KEY (txn, path)
) STRICT;

CREATE TABLE outbox (
    txn          TEXT    NOT NULL REFERENCES transactions,
    event        INTEGER NOT NULL,
    key          TEXT    NOT NULL UNIQUE,
    tool         TEXT    NOT NULL,
    destinations TEXT    NOT NULL,
    payload      TEXT    NOT NULL,
    digest       TEXT    NOT NULL,
    state        TEXT    NOT NULL, -- held, sending, sent, failed, dropped
    result       TEXT,
    PRIMARY KEY (txn, event)
) STRICT;

CREATE TABLE audit (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    txn      TEXT NOT NULL REFERENCES transactions,
    time     TEXT NOT NULL,
    action   TEXT NOT NULL,
    detail   TEXT NOT NULL
) STRICT;

CREATE INDEX audit_by_transaction ON audit (txn);
