-- Version 2 stores each transaction's mode. Version 1 implied it by a row in `served`, by a `repairable` record in the
-- audit log, or by the wording of its remark.

ALTER TABLE transactions ADD COLUMN executor TEXT NOT NULL DEFAULT 'runtime';   -- runtime, client, host
ALTER TABLE transactions ADD COLUMN on_violation TEXT NOT NULL DEFAULT 'stop';  -- stop, refuse, repair, hold_for_repair, observe
ALTER TABLE transactions ADD COLUMN commits TEXT NOT NULL DEFAULT 'when_asked'; -- when_asked, each_call
ALTER TABLE transactions ADD COLUMN engine TEXT NOT NULL DEFAULT 'auto';        -- auto, smt
ALTER TABLE transactions ADD COLUMN shows_secrets BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE transactions ADD COLUMN is_resumable BOOLEAN NOT NULL DEFAULT FALSE;
-- Changes with each write to its trace, so that a process can tell whether what it remembers is current.
ALTER TABLE transactions ADD COLUMN version INTEGER NOT NULL DEFAULT 0;
-- It commits each call, its conversation is over, and its secret values have been erased.
ALTER TABLE transactions ADD COLUMN is_closed BOOLEAN NOT NULL DEFAULT FALSE;

-- These are for transactions that a client carries out.
ALTER TABLE transactions ADD COLUMN dispatches BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE transactions ADD COLUMN stages_files BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE transactions ADD COLUMN owner TEXT;                     -- the name of the token that began it
ALTER TABLE transactions ADD COLUMN lease TEXT;                     -- the last effect that was handed to the client
ALTER TABLE transactions ADD COLUMN verdict TEXT;                   -- as its agent may see it
ALTER TABLE transactions ADD COLUMN reason TEXT;                    -- why it was aborted, likewise
ALTER TABLE transactions ADD COLUMN due INTEGER NOT NULL DEFAULT 0; -- when the service should next take it forward

CREATE INDEX by_owner ON transactions (owner, sequence) WHERE owner IS NOT NULL;

UPDATE transactions SET on_violation = CASE WHEN a.detail LIKE '%"person"%' THEN 'hold_for_repair' ELSE 'repair' END
FROM audit a WHERE a.txn = transactions.id AND a.action = 'repairable';

UPDATE transactions SET
    executor = 'client',
    is_resumable = TRUE,
    on_violation = CASE
        WHEN s.terms LIKE '%"repairer":"runtime"%' THEN 'repair'
        WHEN s.terms LIKE '%"repairer":"person"%' THEN 'hold_for_repair'
        WHEN s.terms LIKE '%"refuses_calls":true%' THEN 'refuse'
        ELSE 'stop' END,
    shows_secrets = s.terms LIKE '%"shows_secrets":true%',
    dispatches = s.terms LIKE '%"dispatches":true%',
    stages_files = s.terms LIKE '%"stages_files":true%',
    owner = s.owner, lease = s.lease, verdict = s.told, reason = s.reason, due = s.due
FROM served s WHERE s.txn = transactions.id;

DROP TABLE served;

UPDATE transactions SET
    executor = 'host', on_violation = 'refuse', commits = 'each_call', remark = NULL,
    is_closed = remark LIKE 'gated by hooks; %'
WHERE state = 'committed' AND remark LIKE 'gated by hooks%';

-- Version 2 also remembers answers. A row is written when a person is asked, and is in force once `given` is set.
CREATE TABLE answers (
    id           TEXT    PRIMARY KEY,
    txn          TEXT    NOT NULL, -- with `event`, the call that was asked about; it may have been pruned
    event        INTEGER NOT NULL,
    allows       TEXT    NOT NULL, -- as JSON, such as {"program": "terraform"}
    host         TEXT    NOT NULL, -- empty unless hosts share the journal
    project      BLOB    NOT NULL,
    conversation INTEGER,          -- null if it lasts for the project
    person       TEXT,
    given        INTEGER
) STRICT;

-- Version 2 can also take back a commit's file changes, by a transaction of its own.
CREATE TABLE undos (
    txn    TEXT PRIMARY KEY REFERENCES transactions (id) ON DELETE CASCADE,
    undone TEXT NOT NULL -- it may have been pruned
) STRICT;

-- The labels that files had before a transaction changed them.
CREATE TABLE replaced_labels (
    txn   TEXT NOT NULL REFERENCES transactions (id) ON DELETE CASCADE,
    name  BLOB NOT NULL,
    label TEXT NOT NULL
) STRICT;

CREATE INDEX replaced_labels_by_transaction ON replaced_labels (txn);

-- The stops that laptops have reported, so that none is counted twice. Their summaries are in the audit log.
CREATE TABLE reported_stops (
    digest TEXT PRIMARY KEY -- of the summary's id
) STRICT;

-- The SQL that an unsettled transaction has run on its tools' databases, so that it can be run again.
CREATE TABLE statements (
    txn         TEXT    NOT NULL REFERENCES transactions (id) ON DELETE CASCADE,
    event       INTEGER NOT NULL, -- the call, which holds its text
    source      TEXT    NOT NULL, -- the database's name
    writes      BOOLEAN NOT NULL,
    outcome     TEXT    NOT NULL, -- its tables, the digest of its result, and the ids that it drew
    prepared_as TEXT,             -- the database's id for the transaction; written before that is prepared
    PRIMARY KEY (txn, event)
) STRICT;
