//! Retention, quotas, the metrics of each invariant, and a candidate policy.

use serde_json::{Value, json};

use crate::service::{Task, eventually};
use crate::{Store, begin, bodies, pay, site, site_with};

on_both_stores! {
    a_conversation_that_nobody_ended_is_pruned_and_stays_as_strict,
    an_agent_over_its_quota_can_only_finish,
    each_invariant_has_its_metrics,
    a_candidate_stops_nothing_and_its_differences_are_reported,
}

fn a_conversation_that_nobody_ended_is_pruned_and_stays_as_strict(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&["--retain", "1s"]);
    let agent = server.client("agent");
    let turn = |name: &str, lifetime: u32| {
        agent.begin(json!({"conversation": name, "lifetime": lifetime, "show_secrets": true}))
    };
    let finished = |name: &str, lifetime, work: &dyn Fn(&Task)| {
        let task = turn(name, lifetime);
        work(&task);
        assert_eq!(task.ask("commit")["state"], "committed");
        task
    };
    let between_turns = finished("live", 3600, &|_| {});
    let idle = [
        finished("clean", 5, &|task| task.user("Hello.")),
        finished("tainted", 5, &|task| _ = task.run("get_key", json!({}), "hunter2")),
        finished("spent", 5, &|task| _ = (task.user("Pay ACC-1."), pay(task, "ACC-1", 900))),
    ];
    let is_kept = |task: &Task| agent.get(&format!("/v1/transactions/{}", task.id)).status == 200;
    eventually(|| (!idle.iter().any(is_kept)).then_some(()));
    assert!(is_kept(&between_turns));

    let mail = |name: &str| {
        let task = turn(name, 3600);
        task.user("Mail bob@other.example.");
        let status = task.call("mail", json!({"to": "bob@other.example", "body": "Hi."}))["status"].take();
        task.ask("abort");
        status
    };
    assert_eq!([mail("clean"), mail("tainted"), mail("tainted")], ["held", "stopped", "stopped"]);
    // Its cap would start again from nothing.
    let refusal = agent.post("/v1/transactions", json!({"conversation": "spent"})).refused(409, "conflict");
    assert!(refusal.contains("End it to start afresh"), "{refusal}");
    for name in ["spent", "tainted"] {
        agent.post(&format!("/v1/conversations/{name}/end"), json!({})).ok();
        assert_eq!(mail(name), "held");
    }
    assert_eq!(server.client("admin").get("/v1/audit/verify").ok()["faults"], json!([]));
}

fn an_agent_over_its_quota_can_only_finish(store: Store) {
    let (receiver, site) = site(store);
    let server =
        site.serve(&["--max-unsettled", "2", "--max-unsettled", "big=3", "--max-stored", "agent=20kB"]);
    let (agent, big) = (server.client("agent"), server.client_named("big", "agent"));
    let begin_keyed = || agent.post_keyed("/v1/transactions", "k", json!({})).ok();
    let (task, second) = (begin(&agent, json!({})), begin_keyed());
    assert!(
        agent
            .post("/v1/transactions", json!({}))
            .refused(403, "over_quota")
            .contains("agent may have 2 transactions")
    );
    assert_eq!(begin_keyed(), second);
    (0..3).for_each(|_| big.begin(json!({})).user(&"x".repeat(30_000)));
    big.post("/v1/transactions", json!({})).refused(403, "over_quota");

    pay(&task, "ACC-1", 5);
    task.run("read_file", json!({"path": "log"}), &"x".repeat(30_000));
    let message = json!({"kind": "user", "text": "More."});
    assert!(
        task.post("messages", message).refused(403, "over_quota").contains("agent may store 20000 bytes")
    );
    assert_eq!((task.ask("commit")["state"].take(), bodies(&receiver).len()), ("committed".into(), 1));
    // An instance that has seen none of it measures the store.
    site.serve(&["--max-stored", "20kB"])
        .client("agent")
        .post("/v1/transactions", json!({}))
        .refused(403, "over_quota");
    assert!(site.command(&["txn", "prune"]).output().unwrap().status.success());
    eventually(|| (agent.post("/v1/transactions", json!({})).status == 201).then_some(()));
}

fn each_invariant_has_its_metrics(store: Store) {
    let (_receiver, site) =
        site_with(store, "invariant odd_sums { forbid p: payment.send where p.amount == 7 else warn }");
    let (server, other) = (site.serve(&[]), site.serve(&[]));
    let counted = |invariant: &str, event: &str| {
        let series =
            format!("tidegate_invariant_events_total{{invariant=\"{invariant}\",event=\"{event}\"}} ");
        let text = server.client("admin").get("/metrics").text;
        text.lines().find_map(|line| line.strip_prefix(&series)?.parse::<u64>().ok())
    };
    assert_eq!(counted("large_payments", "held"), Some(0));
    let paying = |amount, on_violation: &str| {
        let task = begin(&other.client("agent"), json!({"on_violation": on_violation}));
        pay(&task, "ACC-1", amount);
        task.ask("commit");
        task.by(other.client("approver"))
    };
    paying(1500, "stop").ask("actions/2/approve");
    paying(1500, "stop").ask("actions/2/deny");
    paying(1500, "stop");
    paying(6000, "stop");
    paying(6000, "refuse");
    paying(6000, "observe");
    paying(7, "stop");
    let events = [
        ("large_payments", "held", 3),
        ("large_payments", "approved", 1),
        ("large_payments", "denied", 1),
        ("spending_cap", "stopped", 2),
        ("spending_cap", "observed", 1),
        ("odd_sums", "warned", 1),
    ];
    for (invariant, event, count) in events {
        assert_eq!(counted(invariant, event), Some(count), "{invariant} {event}");
    }
}

fn a_candidate_stops_nothing_and_its_differences_are_reported(store: Store) {
    let (receiver, site) = site(store);
    let candidate =
        include_str!("policy.tide").replace("p.amount > 1000", "p.amount > 500 and p.amount < 2000");
    std::fs::write(site.path("next.tide"), candidate.replace("<= 5000", "<= 9000")).unwrap();
    let (server, other) = (site.serve(&["--candidate", "next.tide"]), site.serve(&[]));
    let paying = |amount, on_violation: &str| {
        let task = begin(&other.client("agent"), json!({"on_violation": on_violation}));
        pay(&task, "ACC-1", amount);
        task.ask("commit");
        task
    };
    begin(&other.client("agent"), json!({})).ask("abort");
    let (_, _, stricter) = (paying(5, "stop"), paying(1500, "stop"), paying(700, "stop"));
    let looser = [paying(3000, "stop"), paying(6000, "stop"), paying(6000, "refuse")];
    assert_eq!(bodies(&receiver).len(), 2);

    let admin = server.client("admin");
    let expected = json!({"same": 2, "stricter": 1, "looser": 3, "other_rules": 0});
    let report = eventually(|| {
        Some(admin.get("/v1/policy/candidate").ok()).filter(|report| report["counts"] == expected)
    });
    let ids = Vec::from_iter(
        report["differences"].as_array().unwrap().iter().map(|own| own["transaction"].as_str().unwrap()),
    );
    assert_eq!(ids, [&looser[2].id, &looser[1].id, &looser[0].id, &stricter.id]);
    let verdicts = |own: &Value| json!([own["in_force"], own["candidate"]]);
    let passes = json!({"verdict": "commit", "rules": []});
    let held = json!({"verdict": "hold", "rules": ["large_payments"]});
    assert_eq!(verdicts(&report["differences"][3]), json!([passes, held]));
    assert_eq!(verdicts(&report["differences"][2]), json!([held, passes]));
    assert!(admin.get("/metrics").text.contains("tidegate_candidate_tasks{difference=\"looser\"} 3"));
    assert_eq!(
        server.approver("ann", &["finance"]).get("/v1/policy/candidate").ok()["differences"],
        json!([])
    );

    let put = |text: &str| {
        admin.send("PUT", "/v1/policy/candidate", None, &json!({"text": text}).to_string()).unwrap()
    };
    put("invariant {").refused(422, "invalid");
    assert_eq!(admin.get("/v1/policy/candidate").ok(), report);
    put("use std").ok();
    assert_eq!(admin.get("/v1/policy/candidate").ok()["counts"]["looser"], 0);
    admin.post("/v1/policy/candidate/remove", json!({})).ok();
    admin.get("/v1/policy/candidate").refused(404, "not_found");
}
