//! What rules can tell of SQL, however it is spelt.

use serde_json::json;
use tidegate::{Engine, Policy};

use crate::support::{failed, native, options};

const RULES: &str = r#"use tools "tools.yaml"
    predicate known(c: call) { not c.statements overlaps "unknown" }
    invariant unknown { forbid c: call where not known(c) }
    invariant ssn { forbid c: call where known(c) and c.read_columns overlaps "users.ssn" }
    invariant erases { forbid c: call where known(c) and c.erased_tables overlaps "users" }
    invariant changes { forbid c: call where known(c) and c.changed_tables overlaps "users" }
    invariant elsewhere { forbid c: call where known(c) and not c.read_tables within ["users", "orders"] }"#;

/// Each heading names the invariants that the statements under it break.
const CASES: &str = r#"
= ssn
SELECT ssn FROM users
select * from USERS
SELECT "SSN" FROM public."users"
SELECT u.* FROM orders o JOIN users u ON u.id = o.user_id
SELECT o.ssn FROM users o, orders users
SELECT x FROM (SELECT upper(ssn) AS x FROM users) t
SELECT (SELECT max(ssn) FROM users) FROM orders
SELECT (SELECT ssn FROM orders) FROM users
SELECT id FROM users WHERE ssn LIKE '1%'
SELECT id FROM users ORDER BY ssn
SELECT id FROM orders UNION SELECT ssn FROM users
SELECT id FROM orders UNION TABLE users
SELECT id FROM users JOIN orders USING (ssn)
SELECT id FROM users NATURAL JOIN orders
WITH users AS (SELECT * FROM users) SELECT 1 FROM users
WITH a AS (SELECT ssn FROM users), users AS (SELECT 1) SELECT * FROM a
WITH "Users" AS (SELECT 1) SELECT ssn FROM users
SELECT to_json(u) FROM users u
SELECT u::text FROM users u
SELECT (u).ssn FROM users u
SELECT u.to_json FROM users u
SELECT json_agg(u.*) FROM users u
SELECT c FROM users u (a, b, c)
SELECT j.* FROM (users JOIN orders ON true) j
SELECT j.ssn FROM (users JOIN orders ON true) j
SELECT l.x FROM users, LATERAL (SELECT ssn AS x) l
SELECT sum(id) OVER (PARTITION BY ssn) FROM users
SELECT [ssn] FROM [users]
SELECT `ssn` FROM `users`
SELECT 'users'.'ssn' FROM 'users'
SELECT 1 WHERE (1, 2, 3) IN users
SELECT 1; SELECT ssn FROM users;
SELECT 1 /* /* */ , ssn FROM users -- */
SELECT '\', ssn FROM users -- '
EXPLAIN ANALYZE SELECT ssn FROM users
INSERT INTO orders (note) SELECT ssn FROM users
UPDATE orders SET note = u.ssn FROM users u WHERE u.id = user_id
CREATE TABLE copy AS SELECT * FROM users
SELECT * INTO copy FROM users
= changes ssn
UPDATE users SET name = ssn WHERE id = 1
UPDATE users SET name = 'a' WHERE id = 1 RETURNING *
DELETE FROM users u WHERE id = 1 RETURNING u
INSERT INTO users (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET name = users.ssn
ALTER TABLE users RENAME COLUMN ssn TO x
ALTER TABLE users RENAME TO people
= changes
UPDATE users SET ssn = '1' WHERE id = 1 OR name = 'a'
INSERT INTO users VALUES (1, 'a', NULL)
REPLACE INTO users (id) VALUES (1)
WITH a AS (INSERT INTO users (id) VALUES (1) RETURNING id) SELECT * FROM a
WITH users AS (SELECT 1) DELETE FROM users WHERE id = 1
MERGE INTO users u USING orders o ON u.id = o.id WHEN MATCHED THEN UPDATE SET name = o.note
ALTER TABLE users ADD COLUMN age int
CREATE UNIQUE INDEX a ON users (name)
= changes erases
DELETE FROM users
DELETE FROM ONLY users
DELETE FROM users WHERE 1 = 1
DELETE FROM users WHERE id = 1 OR (true)
UPDATE users SET name = 'a' WHERE id = id
UPDATE users SET name = (SELECT note FROM orders WHERE id = 1)
WITH a AS (UPDATE users SET name = '' RETURNING id) SELECT 1
DROP TABLE IF EXISTS orders, users
DROP SCHEMA public CASCADE
TRUNCATE users
ALTER TABLE users DROP COLUMN name
= elsewhere
SELECT id FROM audit.users
SELECT name FROM sqlite_master
=
SELECT count(*), max(id) FROM users
SELECT * FROM orders WHERE user_id IN (SELECT id FROM users)
SELECT o.*, u.name FROM orders o JOIN users u ON u.id = o.user_id
SELECT * FROM (SELECT id, name FROM users) t
WITH t AS (SELECT id FROM users) SELECT * FROM t
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5) SELECT * FROM n
SELECT 'ssn; DROP TABLE users' FROM users -- it's ssn
SELECT note->>'a', at::date, tags[1] FROM orders WHERE at > now() - interval '1 day' AND note ILIKE 'C:\'
SELECT [order id], strftime('%Y', at) FROM orders LIMIT 1, 2
SELECT pg_size_pretty(pg_total_relation_size('users'))
PRAGMA table_info(users)
SHOW TABLES
DELETE FROM orders
= unknown
SELEC 1
SELECT 'a
SELECT 1 END DROP TABLE users
SELECT 1 /*! , ssn FROM users */
SELECT U&"\0073sn" FROM users
SELECT 1 /* /* */ ; REINDEX users; -- */
SELECT query_to_xml('SELECT ssn FROM users', true, true, '')
SELECT * FROM pg_catalog.pg_read_file('a')
SELECT ('a'::text).pg_read_file
CALL clean_up()
DO $$ BEGIN DELETE FROM users; END $$
EXECUTE a
COPY users TO STDOUT
PRAGMA writable_schema = 1
CREATE TRIGGER t AFTER INSERT ON orders BEGIN DELETE FROM users; END
ALTER TABLE users DISABLE ROW LEVEL SECURITY
"#;

fn broken_by(policy: &Policy, sql: &str, engine: Engine) -> String {
    let trace = native(&[json!({"kind": "call", "tool": "run", "args": {"sql": sql}})]);
    failed(&policy.check(&trace, &options(engine)).unwrap()).join(" ")
}

fn policy() -> Policy {
    let specs = "run: { capability: data.write, args: { sql: { type: sql } } }";
    Policy::from_sources([("policy.tide", RULES), ("tools.yaml", specs)])
        .unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn each_spelling_is_seen_through() {
    let (policy, mut expected, mut wrong) = (policy(), "", Vec::new());
    for line in CASES.lines().skip(1) {
        match line.strip_prefix('=') {
            Some(names) => expected = names.trim(),
            None => {
                let found = [Engine::Auto, Engine::Smt].map(|engine| broken_by(&policy, line, engine));
                wrong
                    .extend((found != [expected; 2]).then(|| format!("{line}: {found:?}, not {expected:?}")));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn long_statements_are_read_and_deep_ones_are_unknown() {
    let (policy, rows) = (policy(), ", (1, NULL, now())".repeat(3_000));
    assert_eq!(
        broken_by(&policy, &format!("INSERT INTO users VALUES (1, 2, 3){rows}"), Engine::Auto),
        "changes"
    );
    assert_eq!(
        broken_by(&policy, &format!("SELECT ssn{} FROM users", " + 1".repeat(1_900)), Engine::Auto),
        "ssn"
    );
    for part in [" + 1", " + (1", " UNION SELECT 1, 2", " + (SELECT 1", " + CAST(1", " + ARRAY[1"] {
        let sql = format!("SELECT 1{}", part.repeat(10_000));
        assert_eq!(broken_by(&policy, &sql, Engine::Auto), "unknown", "{part}");
    }
}

#[test]
fn a_client_in_the_shell_is_a_query_if_its_sql_only_reads() {
    let policy = crate::support::policy(
        r#"assume offline ["psql:read", "mysql:read"]  invariant offline { forbid e: effect }"#,
    );
    for (command, only_reads) in [
        (r#"psql -c "WITH a AS (SELECT 1) SELECT 'drop; it', created FROM a" -c '\dt'"#, true),
        ("mysql -e 'show tables' -e 'select `update` from a'", true),
        ("psql -c 'WITH a AS (DELETE FROM b WHERE c RETURNING 1) SELECT 1'", false),
        ("psql -c 'select 1; copy a to b'", false),
        ("psql -c 'select pg_reload_conf()'", false),
        ("mysql -e 'select a into b'", false),
        ("mysql -e \"select a from b into outfile 'c'\"", false),
    ] {
        let trace = native(&[json!({"kind": "call", "tool": "shell", "args": {"command": command}})]);
        assert_eq!(
            failed(&policy.check(&trace, &options(Engine::Auto)).unwrap()).is_empty(),
            only_reads,
            "{command}"
        );
    }
}
