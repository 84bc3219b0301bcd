-- Version 1 of the journal. A later version adds a migration and leaves this file alone.
-- It serves both databases, so its types are INTEGER (64 bits), TEXT (ordered by its bytes), BLOB and BOOLEAN.
-- Times are milliseconds since 1970, except in the audit log.

CREATE TABLE policies (
    digest   TEXT PRIMARY KEY,
    snapshot TEXT NOT NULL -- the files that it was compiled from
) STRICT;

CREATE TABLE conversations (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    name     TEXT    NOT NULL,
    is_ended BOOLEAN NOT NULL DEFAULT FALSE
) STRICT;

CREATE UNIQUE INDEX live_conversations ON conversations (name) WHERE NOT is_ended;

CREATE TABLE transactions (
    sequence     INTEGER PRIMARY KEY AUTOINCREMENT,
    id           TEXT    NOT NULL UNIQUE,
    conversation INTEGER REFERENCES conversations,
    workspace    BLOB    NOT NULL,
    policy       TEXT    NOT NULL REFERENCES policies,
    budget       INTEGER NOT NULL,
    salt         TEXT    NOT NULL, -- in each digest, so that the audit log confirms no guess at a secret
    began        INTEGER NOT NULL,
    expires      INTEGER NOT NULL,
    state        TEXT    NOT NULL,
    manifest     TEXT,             -- what it changes, once it has asked to commit
    plan         TEXT,             -- how that is put in place; written before the workspace is touched
    remark       TEXT              -- for a person, such as why it was aborted
) STRICT;

CREATE INDEX unsettled ON transactions (state) WHERE state NOT IN ('committed', 'aborted');
CREATE INDEX by_conversation ON transactions (conversation) WHERE conversation IS NOT NULL;

-- Where a transaction's workspace and shadow are, if hosts share the journal.
CREATE TABLE shadows (
    txn       TEXT PRIMARY KEY REFERENCES transactions (id) ON DELETE CASCADE,
    host      TEXT NOT NULL,
    host_name TEXT NOT NULL
) STRICT;

-- The trace, as lines of the native format. Numbers run on through a conversation.
CREATE TABLE events (
    txn    TEXT    NOT NULL REFERENCES transactions (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    line   TEXT    NOT NULL,
    PRIMARY KEY (txn, number)
) STRICT;

CREATE TABLE outbox (
    txn     TEXT    NOT NULL REFERENCES transactions (id) ON DELETE CASCADE,
    event   INTEGER NOT NULL, -- the call, which holds the payload and has the lineage
    effect  TEXT    NOT NULL, -- its key, receipt, digest, destinations, files and way of release
    state   TEXT    NOT NULL,
    said    TEXT,
    undo    TEXT,             -- the state of its compensation, if it has one
    undo_said  TEXT,
    not_before INTEGER,       -- as the receiver asked
    PRIMARY KEY (txn, event)
) STRICT;

CREATE INDEX doubts ON outbox (txn) WHERE state = 'doubtful' OR undo = 'doubtful';

CREATE TABLE approvals (
    txn        TEXT    NOT NULL REFERENCES transactions (id) ON DELETE CASCADE,
    event      INTEGER NOT NULL,
    invariants TEXT    NOT NULL,
    digest     TEXT    NOT NULL, -- of the action, its object, its destinations and its payload
    is_retried BOOLEAN NOT NULL, -- the call was refused, and the approval is for making it again
    state      TEXT    NOT NULL, -- asked, approved, denied, used
    expires    INTEGER,
    PRIMARY KEY (txn, event)
) STRICT;

-- What committed files and memory entries pass on to later tasks.
CREATE TABLE labels (
    place  TEXT NOT NULL, -- file, memory
    name   BLOB NOT NULL, -- an absolute path, or the entry's key
    digest TEXT NOT NULL, -- of the name, which can be too long for an index
    label  TEXT NOT NULL,
    txn    TEXT NOT NULL,
    host   TEXT NOT NULL, -- that gave it; empty unless hosts share the journal
    PRIMARY KEY (place, digest, label, txn)
) STRICT;

CREATE INDEX labels_by_transaction ON labels (txn);

CREATE TABLE audit (
    sequence  INTEGER PRIMARY KEY,
    txn       TEXT,
    time      TEXT NOT NULL,
    action    TEXT NOT NULL,
    detail    TEXT NOT NULL,
    hash      TEXT NOT NULL, -- of the previous hash and the columns above
    signature TEXT NOT NULL  -- Ed25519, of the hash
) STRICT;

CREATE INDEX audit_by_transaction ON audit (txn);

-- The rest is the service's.

CREATE TABLE served (
    txn        TEXT    PRIMARY KEY REFERENCES transactions (id) ON DELETE CASCADE,
    sequence   INTEGER NOT NULL,
    owner      TEXT    NOT NULL,              -- the name of the token that began it
    terms      TEXT    NOT NULL,
    version    INTEGER NOT NULL DEFAULT 0,    -- of its trace
    unanswered TEXT    NOT NULL DEFAULT '[]', -- the calls whose results are still to come
    lease      TEXT,                          -- the last effect that was handed to its client
    told       TEXT,                          -- the verdict, as its agent may see it
    reason     TEXT,
    due        INTEGER NOT NULL DEFAULT 0     -- when an instance should next take it forward
) STRICT;

CREATE INDEX served_by_owner ON served (owner, sequence);

CREATE TABLE tokens (
    sequence   INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT    NOT NULL UNIQUE,
    name       TEXT    NOT NULL,
    role       TEXT    NOT NULL,
    hash       TEXT    NOT NULL UNIQUE,
    created    INTEGER NOT NULL,
    is_revoked BOOLEAN NOT NULL DEFAULT FALSE
) STRICT;

-- Who is signed in to the console.
CREATE TABLE sessions (
    hash    TEXT    PRIMARY KEY, -- of the cookie
    token   TEXT    NOT NULL REFERENCES tokens (id),
    expires INTEGER NOT NULL
) STRICT;

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

-- Idempotency keys.
CREATE TABLE requests (
    name   TEXT    NOT NULL,
    key    TEXT    NOT NULL,
    digest TEXT    NOT NULL,
    made   INTEGER NOT NULL,
    txn    TEXT    REFERENCES transactions (id) ON DELETE CASCADE,
    answer TEXT,
    PRIMARY KEY (name, key)
) STRICT;

CREATE INDEX requests_by_age ON requests (made);
CREATE INDEX requests_by_transaction ON requests (txn);
