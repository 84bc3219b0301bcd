//! Connections that are cut, and a server that stops.

use crate::bench::*;
use crate::database::{cut, other_host, reconnected};
use crate::server::{PASSWORD, Postgres, put_key};

#[test]
fn an_owner_whose_connection_is_lost_can_write_nothing_more() {
    let bench = Bench::new(CAP);
    let (before, mut task) = (bench.tree(), bench.begin());
    let id = task.id().clone();
    write(&mut task, "b.txt", "new");
    pay(&mut task, "ACC-1", 1);
    cut(bench.database.url());
    // It still has its shadow, so its own host leaves it alone.
    assert!(reconnected(bench.store()).recover(|_| bench.host.clone()).unwrap().is_empty());
    other_host(&bench).abort(&id, "it is gone", bench.host.clone()).unwrap();
    assert!(task.commit().is_err());
    assert_eq!((bench.tree(), bench.sent(), bench.faults()), (before, Vec::new(), Vec::new()));
    assert_eq!(bench.audit(&id), ["open", "aborting", "aborted"]);
}

#[test]
fn an_effect_whose_outcome_could_not_be_recorded_is_doubtful() {
    for (tool, end, sent) in [("notify", State::Committed, 2), ("page_oncall", State::Promoted, 1)] {
        let bench = Bench::new(CAP);
        let tools = |request: &Request| {
            cut(bench.database.url());
            bench.host.clone().run(request)
        };
        let mut task = bench.runtime.begin(bench.path(""), tools).unwrap();
        receipt(task.call(tool, json!({"to": "#ops"})).unwrap());
        let settled = task.commit();
        assert!(matches!(settled, Err(RuntimeError::Unfinished { .. })), "{settled:?}");
        reconnected(bench.store());
        let recovered = bench.recover().remove(0);
        assert_eq!((recovered.state, bench.sent().len(), recovered.doubtful.len()), (end, sent, 2 - sent));
        assert_eq!(bench.faults(), [""; 0]);
    }
}

#[test]
fn a_store_goes_on_after_the_server_restarts() {
    let (server, home, work) =
        (Postgres::start(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    put_key(home.path());
    let runtime = Runtime::with_store(policy(CAP), Store::connect(&server.url(), &home).unwrap());
    let begin = || runtime.begin(&work, Host::default());
    commits(begin().unwrap());
    let mut cut_short = begin().unwrap();
    server.stop();
    let error = begin().map(drop).unwrap_err().to_string();
    assert!(
        error.contains(&format!("PostgreSQL at 127.0.0.1:{}", server.port)) && !error.contains(PASSWORD),
        "{error}"
    );
    server.resume();
    assert!(cut_short.user("Go on.").is_err());
    drop(cut_short);
    commits(begin().unwrap());
    let states = Vec::from_iter(runtime.store().transactions().unwrap().iter().map(|found| found.state));
    assert_eq!(states, [State::Committed, State::Aborted, State::Committed]);
    assert_eq!(runtime.store().verify_audit(None).unwrap().faults, [""; 0]);
}

#[test]
fn a_store_that_was_emptied_is_not_begun_again_by_those_that_had_it_open() {
    let bench = Bench::new(CAP);
    let schema = bench.database.column("SELECT current_schema()").remove(0);
    bench.tamper(&format!("DROP SCHEMA {schema} CASCADE; CREATE SCHEMA {schema}"));
    assert!(bench.store().transactions().is_err());
    assert!(bench.store().transactions().unwrap_err().to_string().contains("removed or replaced"));
}

#[test]
fn a_full_pool_makes_the_next_wait() {
    let bench = Bench::new(CAP);
    let store =
        Store::connect(&format!("{}&pool_size=2", bench.database.url()), bench.path("../home")).unwrap();
    let runtime = Runtime::with_store(policy(CAP), store);
    let work = || commits(runtime.begin(bench.path(""), bench.host.clone()).unwrap());
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(work))));
    let query = "SELECT count(*)::text FROM pg_stat_activity WHERE application_name = current_schema()";
    // One is the bench's own, and one is asking.
    assert!(bench.database.column(query)[0].parse::<usize>().unwrap() <= 4);
}

#[test]
fn a_store_can_be_used_and_dropped_in_asynchronous_code() {
    let bench = Bench::new(CAP);
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async move {
        bench.reopen();
        commits(bench.begin());
        assert_eq!(bench.faults(), [""; 0]);
    });
}
