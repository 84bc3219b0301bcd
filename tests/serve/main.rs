//! `tidegate serve`, through real processes and real HTTP.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

#[path = "../support/receiver.rs"]
mod receiver;
#[path = "../support/service.rs"]
mod service;

mod access;
mod conformance;
mod delivery;
mod limits;
mod operation;
mod retries;
mod transactions;

use receiver::Receiver;
use serde_json::{Value, json};
use service::{Client, Site, Task};

/// The tests' policy, whose tools with `http` go to `receiver`.
fn site_for(receiver: &str) -> Site {
    Site::new(include_str!("policy.tide"), &include_str!("tools.yaml").replace("RECEIVER", receiver))
}

fn site() -> (Receiver, Site) {
    let receiver = Receiver::start();
    let site = site_for(&receiver.url());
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
