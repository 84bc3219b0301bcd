//! What becomes of a task's rows.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::{Value, json};
use tidegate::{Answer, Mode, Policy, RuntimeError, Settled, State, TransactionId};

use super::shop::{RULES, SEND, Shop, Task, done, execute, specs, start};
use crate::bench::HOUR;
use crate::server::PASSWORD;
use crate::service::Site;

on_both_databases! {
    only_the_task_sees_its_rows_until_it_commits,
    an_abort_a_stop_or_a_failed_pivot_leaves_no_row,
    a_refused_or_failing_call_leaves_no_trace,
    the_transaction_cannot_be_left,
    a_broken_deferred_key_aborts_before_anything_leaves,
    locks_end_in_time_and_the_task_goes_on,
    an_update_from_a_stale_read_is_not_run,
    a_held_task_locks_nothing_and_commits_on_newer_rows,
    a_held_task_aborts_if_its_rows_have_changed,
    a_repair_takes_back_one_statement,
    an_effect_is_not_denied_apart_from_the_rows_that_follow_it,
    a_crash_after_the_decision_ends_in_agreement,
    a_task_that_commits_each_call_has_its_rows_at_once,
    the_service_runs_them_across_instances,
}

const TAKE: &str = "UPDATE accounts SET balance = balance - 10 WHERE id = 1";
const BALANCE: &str = "SELECT balance FROM accounts WHERE id = 1";
const REFUND: &str = "INSERT INTO refunds VALUES ('a')";

#[track_caller]
fn commits(task: Task) {
    let settled = task.commit();
    assert!(matches!(settled, Ok(Settled::Committed(_))), "{settled:?}");
}

#[track_caller]
fn holds(task: Task) -> TransactionId {
    let (id, settled) = (task.id().clone(), task.commit());
    assert!(matches!(settled, Ok(Settled::Held(_))), "{settled:?}");
    id
}

pub fn approve(store: &tidegate::Store, id: &TransactionId) -> Result<Settled, RuntimeError> {
    for action in store.review(id).unwrap().summary.awaiting {
        store.approve(id, action, "ann", HOUR).unwrap();
    }
    store.commit(id, SEND)
}

fn only_the_task_sees_its_rows_until_it_commits(shop: &mut Shop) {
    let mut task = shop.begin();
    assert_eq!(done(&mut task, TAKE), r#"{"rows_affected":1}"#);
    assert_eq!(done(&mut task, BALANCE), r#"[{"balance":90}]"#);
    let both = "SELECT a.id, b.id, NULL AS n, 'é;''' AS t FROM accounts a JOIN accounts b ON a.id < b.id; SELECT 1.5 AS x";
    assert_eq!(done(&mut task, both), r#"[[{"id":1,"id_2":2,"n":null,"t":"é;'"}],[{"x":1.5}]]"#);
    done(&mut task, "CREATE TABLE notes (body text); ALTER TABLE notes ADD COLUMN n int CHECK (n > 0)");
    task.call("write_file", json!({"path": "a.txt", "text": "a"})).unwrap();
    assert_eq!(done(&mut shop.begin(), BALANCE), r#"[{"balance":100}]"#);
    assert_eq!(shop.balances(), ["100", "100"]);
    commits(task);
    assert_eq!(shop.balances(), ["90", "100"]);
    assert_eq!(shop.other().column("SELECT count(n) FROM notes"), ["0"]);
    assert!(shop.folder.path().join("work/a.txt").exists());
    shop.assert_tidy();
}

fn an_abort_a_stop_or_a_failed_pivot_leaves_no_row(shop: &mut Shop) {
    let mut task = shop.begin();
    done(&mut task, TAKE);
    task.abort("no").unwrap();

    let mut task = shop.begin();
    done(&mut task, TAKE);
    assert!(matches!(execute(&mut task, "DROP TABLE refunds"), Answer::Stopped(_)));
    assert!(matches!(task.commit(), Ok(Settled::Stopped(_))));

    let mut task = shop.begin_with(|_| Err("timed out".to_owned()));
    done(&mut task, TAKE);
    task.call("charge", json!({})).unwrap();
    let id = task.id().clone();
    assert!(matches!(task.commit(), Err(RuntimeError::Unfinished { .. })));
    shop.store().resolve(&id, 3, &tidegate::Resolution::Drop, "ann").unwrap();
    assert_eq!(shop.store().recover(|_| SEND).unwrap()[0].state, State::Aborted);

    assert_eq!(shop.balances(), ["100", "100"]);
    shop.assert_tidy();
}

fn a_refused_or_failing_call_leaves_no_trace(shop: &mut Shop) {
    let mut task = shop.begin().refusing_calls();
    done(&mut task, TAKE);
    assert!(matches!(execute(&mut task, &format!("{TAKE}; DROP TABLE refunds")), Answer::Refused(_)));
    assert!(matches!(task.call("query", json!({"sql": TAKE})).unwrap(), Answer::Refused(_)));
    let large =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000) SELECT '{}' FROM n";
    for failing in [
        format!("{TAKE}; UPDATE accounts SET balance = balance - 95 WHERE id > 0"),
        format!("{TAKE}; SELECT nothing_like_it FROM accounts"),
        format!("{TAKE}; {}", large.replace("{}", &"x".repeat(200))),
        // In SQLite this ends the whole transaction.
        "INSERT OR ROLLBACK INTO accounts (id, balance) VALUES (3, 1), (1, 1)".to_owned(),
    ] {
        assert!(matches!(execute(&mut task, &failing), Answer::Failed(_) | Answer::Refused(_)), "{failing}");
        assert_eq!(done(&mut task, BALANCE), r#"[{"balance":90}]"#, "{failing}");
    }
    commits(task);
    assert_eq!(shop.balances(), ["90", "100"]);
}

fn the_transaction_cannot_be_left(shop: &mut Shop) {
    let (mut task, outside) = (shop.begin(), shop.folder.path().join("outside"));
    done(&mut task, TAKE);
    for sql in [
        "COMMIT",
        "end",
        "SELECT 1; COMMIT; BEGIN",
        "SELECT 1 END; COMMIT",
        "/* /* */ COMMIT; -- */ ; COMMIT",
        "SELECT '\\'; COMMIT; --'",
        "SELECT 1 --\r; COMMIT\n; COMMIT",
        "ROLLBACK",
        "RELEASE call",
        "PREPARE TRANSACTION 'a'",
        "DO $$ BEGIN COMMIT; END $$",
        "SET ROLE nobody",
        "SELECT set_config('statement_timeout', '0', false)",
        "SELECT pg_advisory_unlock_all()",
        "PRAGMA journal_mode = off",
        "ATTACH 'OUTSIDE' AS other",
        "VACUUM INTO 'OUTSIDE'",
        "COPY accounts TO 'OUTSIDE'",
    ] {
        let answer = execute(&mut task, &sql.replace("OUTSIDE", outside.to_str().unwrap()));
        assert!(matches!(answer, Answer::Refused(_)), "{sql}: {answer:?}");
    }
    assert_eq!(done(&mut task, BALANCE), r#"[{"balance":90}]"#);
    drop(task);
    assert_eq!(shop.balances(), ["100", "100"]);
    assert!(!outside.exists());
}

fn a_broken_deferred_key_aborts_before_anything_leaves(shop: &mut Shop) {
    let mut task = shop.begin_with(|_| panic!("it was sent"));
    done(&mut task, "INSERT INTO items VALUES (77, 'a')");
    task.call("charge", json!({})).unwrap();
    let error = task.commit().unwrap_err();
    assert!(
        matches!(&error, RuntimeError::Aborted(reason) if reason.to_lowercase().contains("foreign key")),
        "{error}"
    );
    shop.assert_tidy();
}

fn locks_end_in_time_and_the_task_goes_on(shop: &mut Shop) {
    shop.database += ", max_lock: 1 second";
    let mut task = shop.begin();
    done(&mut task, "UPDATE accounts SET balance = balance - 10, changed = CURRENT_TIMESTAMP WHERE id = 1");
    done(&mut task, "SELECT id, changed FROM accounts");
    // This waits for the task's lock.
    shop.other().run("UPDATE accounts SET balance = balance * 2 WHERE id = 1");
    assert_eq!(done(&mut task, BALANCE), r#"[{"balance":190}]"#);
    commits(task);
    assert_eq!(shop.balances(), ["190", "100"]);
}

fn an_update_from_a_stale_read_is_not_run(shop: &mut Shop) {
    let mut task = shop.begin();
    done(&mut task, BALANCE);
    done(&mut task, "SELECT count(*) FROM orders");
    shop.other()
        .run("UPDATE accounts SET balance = 150 WHERE id = 1; INSERT INTO orders (label) VALUES ('a')");
    let answer = execute(&mut task, "UPDATE accounts SET balance = 90 WHERE id = 1");
    assert!(matches!(&answer, Answer::Failed(reason) if reason.contains("rows that #1 used")), "{answer:?}");
    done(&mut task, BALANCE);
    done(&mut task, "UPDATE accounts SET balance = 140 WHERE id = 1");
    commits(task);
    assert_eq!(shop.balances(), ["140", "100"]);
}

fn a_held_task_locks_nothing_and_commits_on_newer_rows(shop: &mut Shop) {
    shop.database += ", max_lock: 1 hour";
    let mut task = shop.begin();
    let ids = done(&mut task, "INSERT INTO orders (label) VALUES ('a'), ('b') RETURNING id");
    assert_eq!(ids, r#"[{"id":1},{"id":2}]"#);
    done(&mut task, &format!("INSERT INTO items VALUES (2, 'c'); {TAKE}; {REFUND}"));
    let id = holds(task);
    shop.other().run("UPDATE accounts SET balance = 50 WHERE id = 1");
    assert!(matches!(approve(&shop.store(), &id), Ok(Settled::Committed(_))));
    assert_eq!(shop.balances(), ["40", "100"]);
    assert_eq!(
        shop.other().column("SELECT o.label || i.label FROM orders o JOIN items i ON id = order_id"),
        ["bc"]
    );
    shop.assert_tidy();
}

fn a_held_task_aborts_if_its_rows_have_changed(shop: &mut Shop) {
    let mut task = shop.begin();
    done(&mut task, &format!("DELETE FROM accounts WHERE id > 1; {REFUND}"));
    let id = holds(task);
    shop.other().run("INSERT INTO accounts (id, balance) VALUES (3, 7)");
    assert!(matches!(approve(&shop.store(), &id), Err(RuntimeError::StaleRows(1))));
    assert_eq!(shop.balances(), ["100", "100", "7"]);
    shop.assert_tidy();
}

fn a_repair_takes_back_one_statement(shop: &mut Shop) {
    let mut task = shop.begin();
    done(&mut task, REFUND);
    done(&mut task, TAKE);
    let id = holds(task);
    assert!(matches!(shop.store().repair(&id, "ann", SEND), Ok(Settled::Committed(_))));
    assert_eq!(shop.balances(), ["90", "100"]);
    assert_eq!(shop.other().column("SELECT label FROM refunds"), [""; 0]);
}

fn an_effect_is_not_denied_apart_from_the_rows_that_follow_it(shop: &mut Shop) {
    let mut task = shop.begin();
    task.call("reserve", json!({})).unwrap();
    done(&mut task, REFUND);
    task.call("charge", json!({})).unwrap();
    let id = holds(task);
    let refusal = shop.store().deny(&id, 1, "ann").unwrap_err().to_string();
    assert!(refusal.contains("the rows that #2 changed after it"), "{refusal}");
    shop.store().deny(&id, 4, "ann").unwrap();
}

fn a_crash_after_the_decision_ends_in_agreement(shop: &mut Shop) {
    // Each effect is sent between the journal's decision and the database's commit.
    let crash = |effect, meanwhile: &str| {
        let mut task = shop.begin_with(|_| panic!("the process dies"));
        done(&mut task, BALANCE);
        done(&mut task, TAKE);
        task.call(effect, json!({})).unwrap();
        let id = task.id().clone();
        assert!(catch_unwind(AssertUnwindSafe(|| task.commit())).is_err());
        // Reading the store recovers all that it can without sending.
        assert_eq!(shop.store().review(&id).unwrap().summary.state, State::Validated);
        shop.other().run(meanwhile);
        shop.store().recover(|_| SEND).unwrap();
        let overwrote =
            shop.store().audit(Some(&id)).unwrap().iter().any(|record| record.action == "overwrote");
        (shop.store().review(&id).unwrap().summary.state, overwrote, shop.balances().remove(0))
    };
    assert_eq!(crash("charge", "SELECT 1"), (State::Committed, false, "90".into()));
    // PostgreSQL keeps the row locked. SQLite cannot.
    if shop.url.is_none() {
        let change = "UPDATE accounts SET balance = balance + 100 WHERE id = 1";
        assert_eq!(crash("reserve", change), (State::Aborted, false, "190".into()));
        assert_eq!(crash("charge", change), (State::Committed, true, "280".into()));
    }
    shop.assert_tidy();
}

fn a_task_that_commits_each_call_has_its_rows_at_once(shop: &mut Shop) {
    let mut task =
        shop.runtime().with_mode(Mode::immediate()).begin(shop.folder.path().join("work"), SEND).unwrap();
    done(&mut task, TAKE);
    assert!(matches!(execute(&mut task, REFUND), Answer::Refused(_)));
    assert_eq!(shop.balances(), ["90", "100"]);
    assert_eq!(shop.other().column("SELECT label FROM refunds"), [""; 0]);
}

fn the_service_runs_them_across_instances(shop: &mut Shop) {
    let database = if shop.url.is_some() { r#"postgres: "{env.SHOP}""# } else { &shop.database };
    let mut site = Site::new(RULES, &specs(&format!("{database}, max_lock: 1 second")));
    let url = shop.url.iter().map(|url| ("SHOP".to_owned(), url.replace('@', &format!(":{PASSWORD}@"))));
    site.environment.extend(url);
    let (one, other) = (site.serve(&[]), site.serve(&[]));
    let task = one.client("agent").begin(json!({}));
    assert_eq!(task.call("execute", json!({"sql": TAKE}))["status"], "done");
    let moved = task.by(other.client("agent"));
    assert_eq!(moved.call("execute", json!({"sql": TAKE}))["status"], "done");
    drop(other);
    assert_eq!(task.call("query", json!({"sql": BALANCE}))["text"], r#"[{"balance":80}]"#);
    assert_eq!(shop.balances(), ["100", "100"]);
    assert_eq!(task.ask("commit")["state"], "committed");
    assert_eq!(shop.balances(), ["80", "100"]);
    for file in walkdir::WalkDir::new(site.path("home")).into_iter().flatten() {
        let bytes = std::fs::read(file.path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains(PASSWORD), "{file:?}");
    }
}

#[test]
fn a_server_that_cannot_prepare_says_so_and_one_that_restarts_loses_nothing() {
    let server = start("");
    let shop = Shop::on(&server);
    let mut task = shop.begin();
    done(&mut task, BALANCE);
    assert!(execute(&mut task, TAKE).text().contains("max_prepared_transactions is 0"));
    shop.other().run("ALTER SYSTEM SET max_prepared_transactions = 2");
    server.restart();
    done(&mut task, TAKE);
    server.stop();
    let id = task.id().clone();
    assert!(matches!(task.commit(), Err(RuntimeError::Postponed { .. })));
    server.resume();
    assert!(matches!(shop.store().commit(&id, SEND), Ok(Settled::Committed(_))));
    assert_eq!(shop.balances(), ["90", "100"]);
}

#[test]
fn a_query_cannot_write_through_a_function_and_drawn_ids_are_kept() {
    let shop = Shop::postgres();
    shop.other().run(
        "CREATE FUNCTION empty() RETURNS void LANGUAGE sql AS 'DELETE FROM accounts';
         CREATE TABLE \"Keys\" (n int GENERATED ALWAYS AS IDENTITY, id uuid DEFAULT gen_random_uuid(), a int[], b jsonb)",
    );
    let mut task = shop.begin();
    let row = done(
        &mut task,
        "insert into \"Keys\" AS k (a, b) values (ARRAY[(1), 2], '{\"c\": true}') returning *",
    );
    let row: Value = serde_json::from_str(&row).unwrap();
    assert_eq!((&row[0]["a"], &row[0]["b"]), (&json!("{1,2}"), &json!({"c": true})));
    assert!(execute(&mut task, "SELECT empty()").text().contains("read-only"));
    done(&mut task, REFUND);
    assert!(matches!(approve(&shop.store(), &holds(task)), Ok(Settled::Committed(_))));
    assert_eq!(shop.other().column("SELECT id FROM \"Keys\" WHERE n = 1"), [row[0]["id"].as_str().unwrap()]);
}

#[test]
fn a_spec_that_cannot_be_bound_is_explained() {
    for (spec, problem) in [
        (specs("postgres: 'postgres://ann:pw@db.test/shop'"), "may hold no password"),
        (specs("postgres: 'postgres://db.test/shop?password=pw'"), "may hold no password"),
        (specs("sqlite: a.db, postgres: b"), "must name one database"),
        (specs("sqlite: '{args.sql}'"), "not something that this template can take"),
        (specs("sqlite: a.db").replace("type: sql", "type: text"), "exactly one SQL text"),
        (
            specs("sqlite: a.db").replace("data.write, args", "data.write, release: early, args"),
            "with the task",
        ),
    ] {
        let error =
            Policy::from_sources([("policy.tide", RULES), ("tools.yaml", &spec)]).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
