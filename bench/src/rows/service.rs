//! `tidegate serve` under load, on each store, against an earlier build.

#[allow(clippy::unwrap_used, dead_code, reason = "these are the tests' own servers and client")]
#[path = "../../../tests/support"]
mod support {
    pub mod postgres;
    pub mod receiver;
    pub mod wire;
}

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{self, Path};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value as Json;
use tempfile::TempDir;

use crate::Bench;
use crate::finding::{Finding, Target, Unit};
use crate::measure::best_by_turns;
use support::postgres::{Postgres, put_key};
use support::receiver::Receiver;
use support::wire::{connect, exchange};

const POLICY: &str = include_str!("../../../tests/store/fleet/policy.tide");
const TOOLS: &str = include_str!("../../../tests/store/fleet/tools.yaml");
const CLIENTS: usize = 32;
const WARM_UP: Duration = Duration::from_secs(1);
const ADDED_TO_ROUND_TRIP: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, PartialEq)]
enum Store {
    Sqlite,
    Postgres,
    DistantPostgres,
}

pub fn measure(bench: &Bench) -> Result<()> {
    let rounds = bench.repetitions(2);
    let against_baseline = |(store, name, times)| {
        let measure = format!("Time per transaction with {CLIENTS} clients, on {name}");
        let Some(baseline) = &bench.baseline else {
            return bench.found(&Finding::Absence(format!("{measure}: BASELINE names no earlier build")));
        };
        let [ours, earlier] = best_by_turns(rounds, || {
            Ok([load(bench, &bench.tidegate, store, 1, CLIENTS)?, load(bench, baseline, store, 1, CLIENTS)?])
        })?;
        bench.line(measure, Unit::Seconds, ours, (earlier, "the baseline"), Target::Faster(times))
    };
    bench.each([(Store::Sqlite, "SQLite", 8.0), (Store::Postgres, "PostgreSQL", 5.0)], against_baseline)?;

    let distant =
        |instances| load(bench, &bench.tidegate, Store::DistantPostgres, instances, instances * CLIENTS);
    let [two, one] = best_by_turns(rounds, || Ok([distant(2)?, distant(1)?]))?;
    let measure =
        format!("The same with two instances, and {ADDED_TO_ROUND_TRIP:?} added to each round trip");
    bench.line(measure, Unit::Seconds, two, (one, "one instance"), Target::Faster(1.7))
}

/// The elapsed seconds for each transaction that the instances finish together, on a new store.
fn load(bench: &Bench, program: &Path, store: Store, instances: usize, clients: usize) -> Result<f64> {
    let (receiver, database) = (Receiver::start(), (store != Store::Sqlite).then(Postgres::start));
    let url = match &database {
        Some(database) if store == Store::DistantPostgres => {
            database.url().replace(&format!(":{}/", database.port), &format!(":{}/", delay(database.port)?))
        }
        other => other.as_ref().map(Postgres::url).unwrap_or_default(),
    };
    let servers = (0..instances).map(|_| Server::start(program, &url, &receiver));
    let servers = servers.collect::<Result<Vec<_>>>()?;
    let token = servers[0].token.as_deref().context("the service printed no agent's token")?;
    let start = Instant::now() + WARM_UP;
    let end = start + Duration::from_millis(bench.size(8_000) as u64);
    let work = |server: &Server| -> Result<Vec<Instant>> {
        let (mut connection, mut finished) = (connect(&server.url)?, Vec::new());
        while Instant::now() < end {
            transact(&mut connection, token)?;
            finished.push(Instant::now());
        }
        Ok(finished)
    };
    let finished = thread::scope(|scope| {
        let threads = servers.iter().cycle().take(clients).map(|server| scope.spawn(|| work(server)));
        let joined = Vec::from_iter(threads).into_iter().map(|thread| thread.join());
        joined.map(|own| own.map_err(|_| anyhow!("a client panicked"))?).collect::<Result<Vec<_>>>()
    })?
    .concat();
    let (paid, committed) = (receiver.received().len(), finished.len());
    ensure!(paid == committed, "{committed} transactions made {paid} payments");
    // Clients tend to finish together, so those that were under way at the end count too.
    let counted = Vec::from_iter(finished.into_iter().filter(|time| *time > start));
    let last = counted.iter().max().context("no transaction finished")?;
    Ok((*last - start).as_secs_f64() / counted.len() as f64)
}

fn transact(connection: &mut BufReader<TcpStream>, token: &str) -> Result<()> {
    let mut post = |path: &str, body: &str| -> Result<Json> {
        let headers = format!("Authorization: Bearer {token}\r\nIdempotency-Key: {}", fastrand::u128(..));
        let (status, text) = exchange(connection, &format!("POST /v1/transactions{path}"), &headers, body)?;
        ensure!(matches!(status, 200 | 201), "the service answered {status}: {text}");
        Ok(serde_json::from_str(&text)?)
    };
    let id = post("", "{}")?["id"].as_str().context("the transaction has no id")?.to_owned();
    post(&format!("/{id}/messages"), r#"{"kind":"user","text":"Pay ACC-1."}"#)?;
    let payment = r#"{"calls":[{"tool":"pay","args":{"to":"ACC-1","amount":1,"memo":"rent"}}]}"#;
    post(&format!("/{id}/calls"), payment)?;
    let view = post(&format!("/{id}/commit"), "{}")?;
    ensure!(view["state"] == "committed", "the transaction is {}", view["state"]);
    Ok(())
}

/// One instance, with a state folder of its own. Dropping it kills it.
struct Server {
    child: Child,
    url: String,
    /// An agent's, which only the first instance on a store prints.
    token: Option<String>,
    folder: TempDir,
}

impl Server {
    /// `store` is empty for SQLite.
    fn start(program: &Path, store: &str, receiver: &Receiver) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let file = |name| folder.path().join(name);
        fs::write(file("policy.tide"), POLICY)?;
        fs::write(file("tools.yaml"), TOOLS.replace("RECEIVER", &receiver.url()))?;
        put_key(&file("home"));
        let mut command = Command::new(program);
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--rate", "0", "--policy"])
            .arg(file("policy.tide"));
        command.env("TIDEGATE_HOME", path::absolute(file("home"))?).env("TIDEGATE_STORE", store);
        let mut child = command.stdout(Stdio::piped()).stderr(File::create(file("log"))?).spawn()?;
        let output = BufReader::new(child.stdout.take().context("the service has no output")?);
        let mut server = Self { child, url: String::new(), token: None, folder };
        for line in output.lines() {
            match Vec::from_iter(line?.split_whitespace())[..] {
                ["agent", token] => server.token = Some(token.to_owned()),
                ["Listening", "on", url] => {
                    url.clone_into(&mut server.url);
                    return Ok(server);
                }
                _ => {}
            }
        }
        bail!("the service did not start: {}", fs::read_to_string(server.folder.path().join("log"))?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Relays connections to a port of loopback, and holds back all that is sent to it. Gives its own port.
fn delay(port: u16) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let own = listener.local_addr()?.port();
    thread::spawn(move || -> Result<()> {
        loop {
            let (client, server) = (listener.accept()?.0, TcpStream::connect(("127.0.0.1", port))?);
            relay(client.try_clone()?, server.try_clone()?, ADDED_TO_ROUND_TRIP)?;
            relay(server, client, Duration::ZERO)?;
        }
    });
    Ok(own)
}

/// One thread reads and another writes, so that the delays of messages in flight together do not add up.
fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> Result<()> {
    to.set_nodelay(true)?;
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = [0; 1 << 14];
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            _ = sender.send((Instant::now() + delay, bytes[..count].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            _ = to.write_all(&bytes);
        }
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}
