//! Generated chains of tasks, with aborts, holds, kills and a concurrent writer. The rows must equal those of running
//! just the committed tasks, one after another. `SQL_CHAINS` sets how many chains, and `SQL_SEED` the first seed.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use fastrand::Rng;
use rustix::process::{Signal, getpid, kill_process};
use serde_json::{Value, json};
use tidegate::{Answer, Runtime, State, TransactionId};

use super::shop::{Other, SEND, Send, Shop, Task, execute, runtime};
use super::tasks::approve;

on_both_databases! {
    the_rows_are_those_of_the_committed_tasks,
}

const ACCOUNTS: usize = 12;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Multiplies and adds, so that the order matters.
    Stir(usize, i64),
    /// Reads a balance, and writes back a number that it worked out from that.
    ReadThenSet(usize),
    /// Inserts an order, and an item under the id that it was given.
    Order,
    /// Deletes the orders that are so far in the table.
    Clear,
    /// Appends its name to a row that all writers share, which gives the order of their commits.
    Sign,
    Fail,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Commit,
    Abort,
    /// It is approved at the end of the chain.
    Hold,
    KilledWhileOpen,
    /// While it sends an effect, between the journal's decision and the database's commit.
    KilledBeforePivot,
    KilledAtPivot,
    KilledAtRandom,
}

fn generate(seed: u64) -> (Vec<Step>, Ending) {
    use Ending::*;
    let mut rng = Rng::with_seed(seed);
    let endings =
        [Commit, Commit, Commit, Abort, Hold, Hold, KilledWhileOpen, KilledBeforePivot, KilledAtPivot];
    let ending = rng.choice([&endings[..], &[KilledAtRandom; 2]].concat()).unwrap();
    let mut steps = vec![Step::Sign];
    for _ in 0..rng.usize(1..5) {
        steps.push(match rng.u8(..10) {
            // SQLite cannot keep such a task's rows from changing, which `tasks.rs` shows.
            0..3 if ending != KilledAtPivot => Step::ReadThenSet(rng.usize(..ACCOUNTS)),
            3 | 4 if ending != KilledAtPivot => Step::Order,
            5 => Step::Clear,
            6 => Step::Fail,
            7 => Step::Refused,
            _ => Step::Stir(rng.usize(..ACCOUNTS), rng.i64(1..100)),
        });
    }
    rng.shuffle(&mut steps);
    (steps, ending)
}

/// For the steps that need no answer.
fn sql(step: Step, name: &str) -> String {
    match step {
        Step::Stir(id, more) => {
            format!("UPDATE accounts SET balance = (balance * 3 + {more}) % 10007 WHERE id = {id}")
        }
        Step::Clear => "DELETE FROM orders WHERE id > 0".to_owned(),
        Step::Fail => {
            "UPDATE accounts SET balance = 0 WHERE id = 0; INSERT INTO accounts VALUES (0, 0, '')".to_owned()
        }
        Step::Refused => "UPDATE accounts SET balance = 0 WHERE id = 1; DROP TABLE items".to_owned(),
        _ => format!("UPDATE commits SET names = names || ' {name}' WHERE id = 1"),
    }
}

/// `None` if a step failed that should not have, as when its rows were stale.
fn take_step(task: &mut Task, step: Step, name: &str) -> Option<()> {
    let mut ask = |sql: String| match execute(task, &sql) {
        Answer::Done(text) => serde_json::from_str::<Value>(&text).ok(),
        _ => None,
    };
    match step {
        Step::ReadThenSet(id) => {
            let balance =
                ask(format!("SELECT balance FROM accounts WHERE id = {id}"))?[0]["balance"].as_i64()?;
            ask(format!("UPDATE accounts SET balance = {} WHERE id = {id}", (balance * 7 + 1) % 10007))?;
        }
        Step::Order => {
            let order = ask(format!("INSERT INTO orders (label) VALUES ('{name}') RETURNING id"))?;
            ask(format!("INSERT INTO items VALUES ({}, '{name}')", order[0]["id"]))?;
        }
        Step::Fail | Step::Refused => assert_eq!(ask(sql(step, name)), None),
        _ => drop(ask(sql(step, name))?),
    }
    Some(())
}

fn die() -> ! {
    kill_process(getpid(), Signal::KILL).unwrap();
    loop {
        thread::park();
    }
}

/// Says what its transaction's id is in a file, since it may not live to return it.
fn run_task(runtime: &Runtime, folder: &Path, seed: u64) {
    let (steps, ending) = generate(seed);
    let send: Send = |_| die();
    let mut task = runtime.begin(folder.join("work"), send).unwrap().refusing_calls();
    std::fs::write(folder.join("id"), task.id().to_string()).unwrap();
    let began = Instant::now();
    if steps.iter().try_for_each(|step| take_step(&mut task, *step, &seed.to_string())).is_none() {
        return;
    }
    match ending {
        Ending::Commit => {}
        Ending::Abort => return task.abort("no").unwrap(),
        Ending::Hold => drop(execute(&mut task, "INSERT INTO refunds VALUES ('a')")),
        Ending::KilledWhileOpen => die(),
        Ending::KilledBeforePivot => drop(task.call("reserve", json!({}))),
        Ending::KilledAtPivot => drop(task.call("charge", json!({}))),
        Ending::KilledAtRandom => {
            // A commit takes about as long as the steps did.
            let wait = began.elapsed().mul_f64(Rng::with_seed(!seed).f64());
            thread::spawn(move || {
                thread::sleep(wait);
                die()
            });
        }
    }
    _ = task.commit();
}

#[test]
#[ignore = "it is the process that a chain kills"]
fn child() {
    let Ok(order) = env::var("SQL_CHILD") else { return };
    let (folder, database, seed): (String, String, u64) = serde_json::from_str(&order).unwrap();
    run_task(&runtime(Path::new(&folder), &database), Path::new(&folder), seed);
}

/// Gives the steps of each of its commits, by name.
fn write_until(mut other: Other, is_over: &AtomicBool, seed: u64) -> BTreeMap<String, Vec<Step>> {
    let (mut rng, mut written) = (Rng::with_seed(seed), BTreeMap::new());
    while !is_over.load(Ordering::Relaxed) {
        let (name, step) =
            (format!("w{}", written.len()), Step::Stir(rng.usize(..ACCOUNTS), rng.i64(1..100)));
        match other.try_run(&format!("BEGIN; {}; {}; COMMIT", sql(Step::Sign, &name), sql(step, &name))) {
            Ok(()) => drop(written.insert(name, vec![step])),
            Err(_) => drop(other.try_run("ROLLBACK")),
        }
        thread::sleep(Duration::from_millis(rng.u64(..40)));
    }
    written
}

fn the_rows_are_those_of_the_committed_tasks(shop: &mut Shop) {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count): (u64, u64) = (setting("SQL_SEED", 0), setting("SQL_CHAINS", 6));
    let (runtime, folder, mut own) = (shop.runtime(), shop.folder.path(), shop.other());
    let (store, mut tally, mut writes, mut kills) = (runtime.store(), BTreeMap::<_, usize>::new(), 0, 0);
    own.run("CREATE TABLE commits (id int, names text); INSERT INTO commits VALUES (1, '')");
    for chain in first..first + count {
        let rows = Vec::from_iter((0..ACCOUNTS).map(|id| format!("({id}, 1)"))).join(", ");
        own.run(&format!(
            "BEGIN; DELETE FROM orders; DELETE FROM accounts; UPDATE commits SET names = '';
             INSERT INTO accounts (id, balance) VALUES {rows}; COMMIT"
        ));
        let (is_over, other, mut tasks) = (AtomicBool::new(false), shop.other(), Vec::new());
        let state = |id: &TransactionId| store.review(id).unwrap().summary.state;
        let mut committed = thread::scope(|scope| {
            let writer = scope.spawn(|| write_until(other, &is_over, chain));
            let _stop = Stop(&is_over);
            for seed in (chain * 10..).take(Rng::with_seed(chain).usize(2..5)) {
                if generate(seed).1 < Ending::KilledWhileOpen {
                    run_task(&runtime, folder, seed);
                } else {
                    let mut child = Command::new(env::current_exe().unwrap());
                    child.args(["--exact", "sql::chains::child", "--ignored"]);
                    let ended = child
                        .env("SQL_CHILD", json!([folder, shop.database, seed]).to_string())
                        .output()
                        .unwrap();
                    assert!(ended.status.success() || ended.status.signal() == Some(9), "{ended:?}");
                    kills += usize::from(!ended.status.success());
                    let stuck = store.recover(|_| SEND).unwrap().into_iter().find_map(|found| found.obstacle);
                    assert_eq!(stuck, None, "seed {seed}");
                }
                tasks.push((seed, TransactionId::from(std::fs::read_to_string(folder.join("id")).unwrap())));
            }
            for (_, id) in &tasks {
                // One that the writer keeps out is postponed, and so still held.
                while state(id) == State::Held {
                    _ = approve(store, id);
                }
            }
            is_over.store(true, Ordering::Relaxed);
            writer.join().unwrap()
        });
        writes += committed.len();
        for (seed, id) in tasks {
            let ((steps, ending), state) = (generate(seed), state(&id));
            assert!(state.is_settled(), "seed {seed} is {state}");
            *tally.entry((ending, state.to_string())).or_default() += 1;
            committed.extend((state == State::Committed).then(|| (seed.to_string(), steps)));
        }
        compare(&mut own, committed, chain);
    }
    println!("{count} chains, {kills} kills, {writes} concurrent writes: {tally:?}");
    assert!(kills > 0 && writes > 0 && tally.contains_key(&(Ending::Commit, "committed".to_owned())));
    assert_eq!(store.verify_audit(None).unwrap().faults, [""; 0]);
}

/// Runs the committed work on plain values, in the order in which it signed.
fn compare(database: &mut Other, mut committed: BTreeMap<String, Vec<Step>>, chain: u64) {
    let (mut balances, mut orders) = ([1; ACCOUNTS], Vec::new());
    for name in database.column("SELECT names FROM commits")[0].split_whitespace() {
        for step in
            committed.remove(name).unwrap_or_else(|| panic!("chain {chain}: {name} is there once too often"))
        {
            match step {
                Step::Stir(id, more) => balances[id] = (balances[id] * 3 + more) % 10007,
                Step::ReadThenSet(id) => balances[id] = (balances[id] * 7 + 1) % 10007,
                Step::Order => orders.push(format!("{name} {name}")),
                Step::Clear => orders.clear(),
                Step::Sign | Step::Fail | Step::Refused => {}
            }
        }
    }
    assert!(committed.is_empty(), "chain {chain}: {committed:?} is lost");
    let found = database.column("SELECT balance FROM accounts ORDER BY id");
    assert_eq!(found, balances.map(|balance| balance.to_string()), "chain {chain}");
    let mut found = database.column(
        "SELECT coalesce(o.label || ' ' || i.label, '?') FROM orders o FULL JOIN items i ON id = order_id",
    );
    found.sort();
    orders.sort();
    assert_eq!(found, orders, "chain {chain}");
}

/// Stops the writer if the test fails.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
