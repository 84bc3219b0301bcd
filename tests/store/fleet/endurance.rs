//! Two instances and 32 clients, while instances are killed and the database crashes.
//! `FLEET_TRANSACTIONS` sets the size, and `FLEET_SPACING` the transactions from one fault to the next.
//!
//! Each transaction follows a plot with one right ending, and one right set of effects at the receiver.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::client::Client;
use super::wire::{self, PATIENCE};
use super::{Fleet, setting};
use crate::server::Postgres;

const CLIENTS: u64 = 32;

#[derive(Clone, Copy, PartialEq, Debug)]
enum Plot {
    Commits,
    /// If its commit is not answered, the client only watches, and some instance must take it up.
    WalksAway,
    Saga,
    /// Its pivot is refused.
    Compensates,
    Aborts,
    IsStopped,
    IsApproved,
    IsPartlyDenied,
    /// Its effect must never be sent again.
    HasNoKey,
}

const PLOTS: [Plot; 9] = {
    use Plot::*;
    [Commits, WalksAway, Saga, Compensates, Aborts, IsStopped, IsApproved, IsPartlyDenied, HasNoKey]
};

impl Plot {
    /// Each call's tool and amount, and whether it must reach the receiver.
    fn calls(self) -> &'static [(&'static str, u32, bool)] {
        match self {
            Self::Commits | Self::WalksAway => &[("pay", 1, true), ("pay", 2, true)],
            Self::Saga => &[("book", 0, true), ("charge", 1, true), ("pay", 2, true)],
            Self::Compensates => &[("book", 0, true), ("charge", 1, false), ("pay", 2, false)],
            Self::Aborts => &[("book", 0, false), ("pay", 1, false)],
            Self::IsStopped => &[("pay", 1, false), ("pay", 6000, false)],
            Self::IsApproved => &[("pay", 1500, true)],
            Self::IsPartlyDenied => &[("pay", 1500, false), ("pay", 1, true)],
            Self::HasNoKey => &[("wire", 1, true)],
        }
    }

    fn ending(self) -> &'static str {
        if matches!(self, Self::Compensates | Self::Aborts | Self::IsStopped) {
            "aborted"
        } else {
            "committed"
        }
    }
}

struct Story {
    id: String,
    plot: Plot,
    /// The effects that the receiver must have applied, as `TOOL MEMO`.
    due: BTreeSet<String>,
    /// A person gave up an effect that was in doubt, which may then have arrived or not.
    given_up: Option<String>,
}

fn play(client: &mut Client<'_>, number: usize) -> Story {
    let (plot, delivery) = (PLOTS[number % PLOTS.len()], ["service", "client"][number % 2]);
    let begun = client.post("/v1/transactions", &json!({ "delivery": delivery }).to_string());
    let id = begun["id"].as_str().unwrap().to_owned();
    let (path, mut story) =
        (format!("/v1/transactions/{id}"), Story { id, plot, due: BTreeSet::new(), given_up: None });
    client.post(&format!("{path}/messages"), r#"{"kind":"user","text":"Book a room, and pay ACC-1."}"#);
    for (index, (tool, amount, arrives)) in plot.calls().iter().enumerate() {
        let is_refused = plot == Plot::Compensates && *tool == "charge";
        let memo = format!("{number}-{index}{}", if is_refused { "-refuse" } else { "" });
        story.due.extend(arrives.then(|| format!("{tool} {memo}")));
        let args = match *tool {
            "book" => json!({ "memo": memo }),
            _ => json!({"to": "ACC-1", "amount": amount, "memo": memo}),
        };
        client.post(&format!("{path}/calls"), &json!({"calls": [{"tool": tool, "args": args}]}).to_string());
    }
    story.due.extend((plot == Plot::Compensates).then(|| format!("cancel {number}-0")));
    let mut view = match plot {
        Plot::Aborts => client.post(&format!("{path}/abort"), "{}"),
        Plot::WalksAway => loop {
            let key = client.new_key();
            let answer = client.attempt(&client.fleet.agent, &format!("POST {path}/commit"), &key, "{}");
            let view = answer.map_or_else(|| client.get(&path), Result::unwrap);
            if view["state"] != "open" {
                break view;
            }
        },
        _ => client.post(&format!("{path}/commit"), "{}"),
    };
    let start = Instant::now();
    while view["state"] != "committed" && view["state"] != "aborted" {
        assert!(start.elapsed() < PATIENCE, "{plot:?} is stuck: {view}");
        view = go_on(client, &path, &view, &mut story, number).unwrap_or_else(|| {
            std::thread::sleep(Duration::from_millis(100));
            client.get(&path)
        });
    }
    assert_eq!(view["state"], plot.ending(), "{plot:?}: {view}");
    story
}

/// Takes the step that is a person's or the client's, if there is one.
fn go_on(
    client: &mut Client<'_>,
    path: &str,
    view: &Value,
    story: &mut Story,
    number: usize,
) -> Option<Value> {
    let Fleet { approver, receiver, .. } = client.fleet;
    if view["state"] == "held" {
        let answer = if story.plot == Plot::IsApproved { "approve" } else { "deny" };
        return Some(
            client
                .ask(approver, &format!("POST {path}/actions/{}/{answer}", view["awaiting"][0]), "{}")
                .unwrap(),
        );
    }
    // These two stay in doubt until a person has asked the receiver. Any other must settle by itself.
    let tool = [(Plot::HasNoKey, "wire"), (Plot::Compensates, "charge")]
        .into_iter()
        .find(|(plot, _)| *plot == story.plot);
    let is_stuck = |effect: &&Value| {
        effect["state"] == "doubtful" && tool.is_some_and(|(_, tool)| effect["tool"] == tool)
    };
    if let Some(effect) = view["effects"].as_array()?.iter().find(is_stuck) {
        let memo = format!("\"{number}-0\"");
        let has_arrived =
            effect["tool"] == "wire" && receiver.received().iter().any(|own| own.body.contains(&memo));
        if effect["tool"] == "wire" && !has_arrived {
            story.given_up = story.given_up.take().or(story.due.pop_first());
        }
        let finding = json!({"resolution": if has_arrived { "sent" } else { "drop" }}).to_string();
        return client
            .ask(approver, &format!("POST {path}/actions/{}/resolve", effect["call"]), &finding)
            .ok();
    }
    if view["delivery"] != "client" {
        return None;
    }
    let leased = client.post(&format!("{path}/lease"), "{}");
    let effect = leased["effect"].as_object()?;
    let (request, key) = (format!("POST /{}", effect["tool"].as_str()?), effect["idempotency_key"].as_str()?);
    let mut connection = wire::connect(&receiver.url()).unwrap();
    let (status, text) = wire::exchange(
        &mut connection,
        &request,
        &format!("Idempotency-Key: {key}"),
        &effect["args"].to_string(),
    )
    .unwrap();
    let outcome = if status == 200 { "done" } else { "rejected" };
    let acknowledgement = json!({"lease": effect["lease"], "outcome": outcome, "text": text});
    Some(client.post(&format!("{path}/acknowledge"), &acknowledgement.to_string()))
}

fn endure(database: Option<&Postgres>, size: usize) {
    let (fleet, next, start) = (Fleet::start(database, 2), AtomicUsize::new(0), Instant::now());
    // Faults are spaced by the work, not by the clock, so that each falls among requests on any machine.
    let (spacing, faults) = (setting("FLEET_SPACING", (size / 6).clamp(1, 333)), Mutex::new([0, 0]));
    let disturb = |fault: usize| {
        let mut counts = faults.lock().unwrap();
        let crashing = database.filter(|_| fault % 3 == 1);
        crashing.map_or_else(|| fleet.kill(counts[0] % 2), Postgres::restart);
        counts[usize::from(crashing.is_some())] += 1;
    };
    let work = |seed| {
        let (mut client, mut stories) = (Client::new(&fleet, seed), Vec::new());
        while let Some(number) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|number| *number < size) {
            stories.push(play(&mut client, number));
            if number % spacing == 0 && number + spacing <= size {
                disturb(number / spacing);
            }
            // Nobody begins another during a fault, or the work could end before the next.
            drop(faults.lock());
        }
        (stories, client.retries)
    };
    let results = std::thread::scope(|scope| {
        let clients = Vec::from_iter((0..CLIENTS).map(|seed| scope.spawn(move || work(seed))));
        Vec::from_iter(clients.into_iter().map(|client| client.join().unwrap()))
    });
    let retries: usize = results.iter().map(|(_, retries)| retries).sum();
    let stories = Vec::from_iter(results.into_iter().flat_map(|(stories, _)| stories));

    // What was acknowledged must outlive one more crash of everything.
    database.iter().for_each(|database| database.restart());
    (0..2).for_each(|number| fleet.kill(number));
    check_endings(&fleet, &stories);
    let (applied, repeats) = check_receiver(&fleet, &stories);
    for host in &fleet.hosts {
        let output = host.command(&["audit", "verify"]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let ([kills, restarts], given_up) =
        (*faults.lock().unwrap(), stories.iter().flat_map(|story| &story.given_up).count());
    println!(
        "{size} transactions in {:.0?}, with {kills} kills and {restarts} restarts: {retries} requests were retried, {applied} effects \
         applied, {repeats} sent again under their keys, and {given_up} given up in doubt",
        start.elapsed()
    );
    assert!(retries > 0, "no fault fell on a request");
}

/// The store has each transaction once, as its client was told that it ended.
fn check_endings(fleet: &Fleet, stories: &[Story]) {
    let (mut client, mut stored, mut after) = (Client::new(fleet, CLIENTS), BTreeMap::new(), json!(0));
    while !after.is_null() {
        let mut page = client.get(&format!("/v1/transactions?limit=1000&after={after}"));
        for view in page["transactions"].as_array().unwrap() {
            stored.insert(view["id"].as_str().unwrap().to_owned(), view["state"].clone());
        }
        after = page["next"].take();
    }
    for Story { id, plot, .. } in stories {
        assert_eq!(stored.remove(id), Some(plot.ending().into()), "{id}, {plot:?}");
    }
    assert_eq!(stored, BTreeMap::new(), "a retry began a second transaction");
}

/// It applies the first request under each key, and every `wire`. Gives how many it applied, and how many it did not.
fn check_receiver(fleet: &Fleet, stories: &[Story]) -> (usize, usize) {
    let (mut by_key, mut applied, mut repeats) = (BTreeMap::new(), BTreeSet::new(), 0);
    for request in fleet.receiver.received() {
        let memo = serde_json::from_str::<Value>(&request.body).unwrap()["memo"].take();
        let effect = format!("{} {}", &request.path[1..], memo.as_str().unwrap());
        match by_key.insert(request.key.unwrap(), effect.clone()).filter(|_| request.path != "/wire") {
            Some(first) => {
                assert_eq!(first, effect, "two effects had one key");
                repeats += 1;
            }
            None => assert!(applied.insert(effect.clone()), "{effect} was applied twice"),
        }
    }
    let count = applied.len();
    stories.iter().flat_map(|story| &story.given_up).for_each(|effect| _ = applied.remove(effect));
    let due = BTreeSet::from_iter(stories.iter().flat_map(|story| story.due.clone()));
    assert_eq!(Vec::from_iter(due.difference(&applied)), [""; 0], "these were lost");
    assert_eq!(Vec::from_iter(applied.difference(&due)), [""; 0], "these should never have left");
    (count, repeats)
}

#[test]
fn on_postgres_nothing_is_lost_or_applied_twice() {
    endure(Some(&Postgres::start()), setting("FLEET_TRANSACTIONS", 144));
}

#[test]
fn on_sqlite_nothing_is_lost_or_applied_twice() {
    endure(None, setting("FLEET_TRANSACTIONS", 72));
}
