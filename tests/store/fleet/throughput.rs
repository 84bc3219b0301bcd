//! Prints the table in `bench/README.md`. `FLEET_SECONDS` sets how long each row is measured for.

use std::time::{Duration, Instant};

use super::wire::Client;
use super::{Fleet, setting};
use crate::server::Postgres;

const WARM_UP: Duration = Duration::from_secs(2);

fn transact(client: &mut Client<'_>) -> Duration {
    let start = Instant::now();
    let path = format!("/v1/transactions/{}", client.post("/v1/transactions", "{}")["id"].as_str().unwrap());
    client.post(&format!("{path}/messages"), r#"{"kind":"user","text":"Pay ACC-1."}"#);
    client.post(
        &format!("{path}/calls"),
        r#"{"calls":[{"tool":"pay","args":{"to":"ACC-1","amount":1,"memo":"rent"}}]}"#,
    );
    assert_eq!(client.post(&format!("{path}/commit"), "{}")["state"], "committed");
    start.elapsed()
}

/// The median and the 99th percentile, as two cells.
fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort();
    let at = |percent: usize| {
        format!("{:.1}", times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3)
    };
    format!("{} | {}", at(50), at(99))
}

#[test]
#[ignore = "a measurement: `make throughput`"]
fn measure() {
    let length = Duration::from_secs(setting("FLEET_SECONDS", 20).try_into().unwrap());
    println!(
        "\n| Store | Instances | Clients | Transactions a second | Request, median | Request, p99 | Transaction, median | Transaction, p99 |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (store, instances, clients) in [
        ("SQLite", 1, 1),
        ("SQLite", 1, 32),
        ("PostgreSQL", 1, 1),
        ("PostgreSQL", 1, 32),
        ("PostgreSQL", 2, 32),
    ] {
        let database = (store == "PostgreSQL").then(Postgres::start);
        let fleet = Fleet::start(database.as_ref(), instances);
        let start = Instant::now() + WARM_UP;
        let work = |seed| {
            let (mut client, mut times) = (Client::new(&fleet, seed), Vec::new());
            while Instant::now() < start {
                transact(&mut client);
            }
            client.latencies.clear();
            while times.is_empty() || Instant::now() < start + length {
                times.push(transact(&mut client));
            }
            assert_eq!(client.retries, 0);
            (client.latencies, times)
        };
        let (requests, transactions): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
            let clients = Vec::from_iter((0..clients).map(|seed| scope.spawn(move || work(seed))));
            clients.into_iter().map(|client| client.join().unwrap()).unzip()
        });
        let rate = transactions.concat().len() as f64 / start.elapsed().as_secs_f64();
        let (requests, transactions) = (percentiles(requests.concat()), percentiles(transactions.concat()));
        println!("| {store} | {instances} | {clients} | {rate:.0} | {requests} | {transactions} |");
    }
}
