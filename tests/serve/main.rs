//! `tidegate serve`, through real processes and real HTTP.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "../support/postgres.rs"]
mod postgres;
#[path = "../support/receiver.rs"]
mod receiver;
#[path = "../support/service.rs"]
mod service;

/// Makes two tests of each function.
macro_rules! on_both_stores {
    ($($test:ident,)*) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(crate::Store::Sqlite) })*
        }
        mod postgres {
            $(#[test] fn $test() { super::$test(crate::Store::Postgres) })*
        }
    };
}

mod access;
mod approvers;
mod conformance;
mod delivery;
mod limits;
mod notices;
mod operation;
mod overlap;
mod retries;
mod tls;
mod transactions;
mod upkeep;

use receiver::Receiver;
use serde_json::{Value, json};
use service::{Client, Site, Task};

#[derive(Clone, Copy, PartialEq)]
enum Store {
    Sqlite,
    Postgres,
}

/// The tests' policy, whose tools with `http` go to `receiver`.
fn site_for(store: Store, receiver: &str) -> Site {
    let mut site =
        Site::new(include_str!("policy.tide"), &include_str!("tools.yaml").replace("RECEIVER", receiver));
    if store == Store::Postgres {
        postgres::put_key(&site.path("home"));
        site.environment.push(("TIDEGATE_STORE".to_owned(), postgres::Postgres::shared().fresh_url()));
    }
    site
}

fn site(store: Store) -> (Receiver, Site) {
    let receiver = Receiver::start();
    let site = site_for(store, &receiver.url());
    (receiver, site)
}

/// With more rules in the policy.
fn site_with(store: Store, rules: &str) -> (Receiver, Site) {
    let (receiver, site) = site(store);
    std::fs::write(site.path("policy.tide"), format!("{}{rules}", include_str!("policy.tide"))).unwrap();
    (receiver, site)
}

/// A task whose user has named the accounts ACC-1 and ACC-2.
fn begin(client: &Client, terms: Value) -> Task {
    let task = client.begin(terms);
    task.user("Pay ACC-1 and ACC-2, and book a room.");
    task
}

fn pay(task: &Task, to: &str, amount: u32) -> Value {
    task.call("pay", json!({"to": to, "amount": amount}))
}

fn bodies(receiver: &Receiver) -> Vec<Value> {
    receiver.received().iter().map(|request| serde_json::from_str(&request.body).unwrap()).collect()
}
