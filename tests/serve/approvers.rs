//! Rules that take several approvers or a group, and whose tasks each approver sees.

use std::sync::Barrier;

use serde_json::{Value, json};

use crate::receiver::Receiver;
use crate::service::{Client, Reply, Server, Site, Task, eventually};
use crate::{Store, begin, bodies, pay, site_with};

on_both_stores! {
    it_takes_two_people_from_the_group_and_never_the_requester,
    racing_approvals_release_nothing_early_and_nothing_twice,
    each_rule_takes_its_own_approvers,
    a_vote_ends_with_its_withdrawal_or_its_token,
    a_stricter_policy_counts_the_votes_again,
    a_refused_call_gathers_votes_across_repeats_and_spends_them_once,
    an_approver_sees_only_the_tasks_of_their_groups,
}

const RULES: &str = r#"
invariant very_large_payments {
  forbid p: payment.send where p.amount > 2000
  else hold for 2 from finance
}
invariant reviewed_account {
  forbid p: payment.send where p.amount > 2000 and p.to == "ACC-2"
  else hold for 1 from "Legal-EU"
}
invariant tickets {
  forbid t: ticket
  else hold for 2
}
"#;

fn serve(store: Store) -> (Receiver, Site, Server) {
    let (receiver, site) = site_with(store, RULES);
    let server = site.serve(&[]);
    (receiver, site, server)
}

/// Held for #2.
fn held(server: &Server, to: &str, amount: u32) -> Task {
    let task = begin(&server.client("agent"), json!({"requester": "Rita"}));
    pay(&task, to, amount);
    assert_eq!(task.ask("commit")["awaiting"], json!([2]));
    task
}

fn approve(task: &Task, by: &Client, action: u64) -> Reply {
    task.by(by.clone()).post(&format!("actions/{action}/approve"), json!({}))
}

fn approved_by(task: &Task, by: &Client) -> Value {
    let actions = by.get(&task.path("review")).ok()["actions"].take();
    let quorums = actions.as_array().unwrap().last().unwrap()["approvers"].as_array().unwrap().clone();
    quorums.into_iter().map(|mut quorum| quorum["approved_by"].take()).collect()
}

fn it_takes_two_people_from_the_group_and_never_the_requester(store: Store) {
    let (receiver, site, server) = serve(store);
    let [ann, ann_again, bob, rita] =
        ["ann", "ANN", "bob", "rita"].map(|name| server.approver(name, &["Finance"]));
    let task = held(&server, "ACC-1", 3000);

    assert!(approve(&task, &rita, 2).refused(403, "forbidden").contains("rita asked for this task"));
    assert!(
        approve(&task, &server.client("admin"), 2)
            .refused(403, "forbidden")
            .contains("not in the right group")
    );
    assert_eq!(approve(&task, &ann, 2).ok()["awaiting"], json!([2]));
    for again in [&ann, &ann_again] {
        let message = approve(&task, again, 2).refused(409, "conflict");
        assert!(
            message.ends_with("`very_large_payments` needs 2 approvers from finance, and has ann"),
            "{message}"
        );
    }
    assert_eq!((task.ask("commit")["state"].take(), bodies(&receiver).len()), ("held".into(), 0));

    // The command's user is whoever they say that they are.
    let mut command = site.command(&["approve", &task.id]);
    let refusal = String::from_utf8(command.env("USER", "bob").output().unwrap().stderr).unwrap();
    assert!(refusal.contains("takes approvers who are known by a token"), "{refusal}");
    assert!(
        command
            .env("TIDEGATE_APPROVER_TOKEN", &bob.token)
            .arg("--no-commit")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(task.ask("commit")["state"], "committed");
    assert_eq!(bodies(&receiver), [json!({"to": "ACC-1", "amount": 3000})]);

    let audit = ann.get(&format!("/v1/audit?transaction={}", task.id)).ok()["records"].take();
    let people = |action: &str| {
        let own = audit.as_array().unwrap().iter().filter(|record| record["action"] == action);
        Vec::from_iter(
            own.map(|record| record["detail"]["person"].as_str().unwrap().split(" (").next().unwrap()),
        )
    };
    assert_eq!((people("voted"), people("approved")), (vec!["ann", "bob"], vec!["ann and bob"]));
    assert_eq!(ann.get("/v1/audit/verify").ok()["faults"], json!([]));
}

fn racing_approvals_release_nothing_early_and_nothing_twice(store: Store) {
    let (receiver, site, server) = serve(store);
    let other = site.serve(&[]);
    let race = |task: &Task, clients: &[Client]| {
        let start = &Barrier::new(clients.len());
        std::thread::scope(|scope| {
            for client in clients {
                scope.spawn(move || {
                    start.wait();
                    while approve(task, client, 2).is_busy() {}
                });
            }
        });
    };
    let on_both = |name| [&server, &other].map(|instance| instance.approver(name, &["finance"]));
    let (ann, bob, cat) = (on_both("ann"), on_both("bob"), on_both("cat"));
    for round in 0..3 {
        let task = held(&server, "ACC-1", 3000);
        race(&task, &[ann.clone(), ann.clone()].concat());
        assert_eq!((approved_by(&task, &ann[0]), bodies(&receiver).len()), (json!([["ann"]]), round));
        race(&task, &[ann.clone(), bob.clone(), cat.clone()].concat());
        eventually(|| (task.show()["state"] == "committed").then_some(()));
        assert_eq!(bodies(&receiver).len(), round + 1);
    }
    assert_eq!(ann[0].get("/v1/audit/verify").ok()["faults"], json!([]));
}

fn each_rule_takes_its_own_approvers(store: Store) {
    let (receiver, _site, server) = serve(store);
    let task = held(&server, "ACC-2", 3000);
    for name in ["ann", "bob", "cat"] {
        assert_eq!(approve(&task, &server.approver(name, &["finance"]), 2).ok()["state"], "held");
    }
    let lee = server.approver("lee", &["legal-eu"]);
    assert_eq!((approved_by(&task, &lee), bodies(&receiver).len()), (json!([[], ["ann", "bob", "cat"]]), 0));
    assert_eq!(approve(&task, &lee, 2).ok()["state"], "committed");
}

fn a_vote_ends_with_its_withdrawal_or_its_token(store: Store) {
    let (_receiver, _site, server) = serve(store);
    let [ann, bob, cat] = ["ann", "bob", "cat"].map(|name| server.approver(name, &["finance"]));
    let task = begin(&server.client("agent"), json!({}));
    pay(&task, "ACC-1", 2100);
    pay(&task, "ACC-1", 2100);
    task.ask("commit");
    let withdraw = |by: &Client| task.by(by.clone()).post("actions/3/withdraw", json!({}));

    withdraw(&ann).refused(409, "conflict");
    approve(&task, &ann, 3).ok();
    withdraw(&ann).ok();
    approve(&task, &bob, 3).ok();
    assert_eq!(approve(&task, &ann, 3).ok()["awaiting"], json!([2]));
    assert_eq!(
        (withdraw(&bob).ok()["awaiting"].take(), approved_by(&task, &cat)),
        (json!([2, 3]), json!([["ann"]]))
    );

    // #3 has its two approvers, and loses one before it is used. Its votes are none of #2's, which is just like it.
    approve(&task, &cat, 3).ok();
    let tokens = server.client("admin").get("/v1/tokens").ok()["tokens"].take();
    let cats = tokens.as_array().unwrap().last().unwrap()["id"].as_str().unwrap();
    server.client("admin").post(&format!("/v1/tokens/{cats}/revoke"), json!({})).ok();
    assert_eq!(approve(&task, &ann, 2).ok()["awaiting"], json!([2]));
    assert_eq!(approve(&task, &bob, 2).ok()["awaiting"], json!([3]));
    assert_eq!(approve(&task, &bob, 3).ok()["state"], "committed");
}

fn a_stricter_policy_counts_the_votes_again(store: Store) {
    let (receiver, site, server) = serve(store);
    let (task, anyone) = (begin(&server.client("agent"), json!({})), server.client("approver"));
    pay(&task, "ACC-1", 1100);
    pay(&task, "ACC-2", 1200);
    task.ask("commit");
    approve(&task, &anyone, 2).ok();
    let stricter = include_str!("policy.tide").replacen("else hold", "else hold for 1 from finance", 1);
    std::fs::write(site.path("policy.tide"), stricter).unwrap();
    server.client("admin").post("/v1/policy/reload", json!({})).ok();

    let ann = server.approver("ann", &["finance"]);
    approve(&task, &anyone, 3).refused(404, "not_found");
    assert_eq!((approve(&task, &ann, 3).ok()["awaiting"].take(), bodies(&receiver).len()), (json!([2]), 0));
    assert_eq!(approve(&task, &ann, 2).ok()["state"], "committed");
}

fn a_refused_call_gathers_votes_across_repeats_and_spends_them_once(store: Store) {
    let (receiver, _site, server) = serve(store);
    let [ann, bob, cat] = ["ann", "bob", "cat"].map(|name| server.approver(name, &[]));
    let agent = server.client("agent");
    // Whoever asked in an earlier turn is a requester too.
    begin(&agent, json!({"conversation": "c", "requester": "cat"})).ask("commit");
    let task = begin(&agent, json!({"conversation": "c"}));
    let call = |expected: &str| {
        let answer = task.call("ticket", json!({"title": "A"}));
        assert_eq!(answer["status"], expected, "{answer}");
        answer["call"].as_u64().unwrap()
    };
    let first = call("refused");
    approve(&task, &cat, first).refused(403, "forbidden");
    approve(&task, &ann, first).ok();
    call("refused");
    assert_eq!(approved_by(&task, &ann), json!([["ann"]]));
    assert_eq!(approve(&task, &bob, first).ok()["awaiting"], json!([]));
    call("done");

    let again = call("refused");
    assert_eq!(approve(&task, &bob, again).ok()["awaiting"], json!([again]));
    assert_eq!((call("refused") > again, bodies(&receiver).len()), (true, 1));
}

fn an_approver_sees_only_the_tasks_of_their_groups(store: Store) {
    let (_receiver, site) = site_with(store, RULES);
    // The large payment is then finance's alone.
    let policy = std::fs::read_to_string(site.path("policy.tide")).unwrap();
    std::fs::write(site.path("policy.tide"), policy.replace("> 1000", "> 1000 and p.amount <= 2000"))
        .unwrap();
    let server = site.serve(&[]);
    let (of_finance, of_anyone) = (held(&server, "ACC-1", 3000), held(&server, "ACC-1", 1500));
    let of_team = begin(&server.token_in("bot", "agent", &["support"]), json!({}));
    pay(&of_team, "ACC-1", 1500);
    of_team.ask("commit");

    let tasks = [&of_finance, &of_anyone, &of_team];
    let ann = server.approver("ann", &["finance"]);
    let viewers = [
        (ann.clone(), [true, false, false]),
        (server.client("approver"), [false, true, false]),
        (server.approver("sue", &["support", "default"]), [false, true, true]),
        (server.client("admin"), [true; 3]),
    ];
    for (viewer, sees) in &viewers {
        for list in ["/v1/transactions", "/v1/approvals", "/v1/transactions?search=acc-1", "/v1/audit"] {
            let text = viewer.get(list).text;
            assert_eq!(tasks.map(|task| text.contains(&task.id)), *sees, "{list}");
        }
        for route in ["review", "trace", "wait?seconds=0"] {
            assert_eq!(tasks.map(|task| viewer.get(&task.path(route)).status == 200), *sees, "{route}");
        }
        assert_eq!(viewer.get("/v1/rules").text.contains("very_large_payments"), sees[0]);
    }
    for route in ["abort", "repair", "actions/2/deny", "actions/2/approve"] {
        of_anyone.by(ann.clone()).post(route, json!({})).refused(404, "not_found");
    }
    // Neither a denial nor pruning gives its records to others.
    assert_eq!(of_finance.by(ann.clone()).ask("actions/2/deny")["outcome"], "nothing_sent");
    assert!(site.command(&["txn", "prune"]).output().unwrap().status.success());
    for (viewer, sees) in &viewers {
        assert_eq!(viewer.get("/v1/audit").text.contains(&of_finance.id), sees[0]);
    }
}

#[test]
fn a_coding_agent_does_not_put_the_question_to_its_own_user() {
    let policy = "use packs.coding\ninvariant deploys {\n  forbid c: Bash\n  else hold for 2\n}\n";
    let site = Site::new(policy, "");
    let server = site.serve(&[]);
    let work = tempfile::tempdir().unwrap();
    let hook = || {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "s", "cwd": work.path(), "permission_mode": "default",
            "tool_name": "Bash", "tool_input": {"command": "echo deploy"}, "tool_use_id": fastrand::u64(..).to_string(),
        });
        let mut hook = site.command(&["hook", "claude-code", "--policy", "policy.tide", "--linger", "0s"]);
        hook.env("USER", "dev");
        let output = assert_cmd::Command::from_std(hook).write_stdin(event.to_string()).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let said = hook();
    assert!(said.contains(r#""deny""#) && said.contains("This call needs 2 approvers"), "{said}");
    let [dev, ann, bob] = ["dev", "ann", "bob"].map(|name| server.approver(name, &[]));
    let waiting = ann.get("/v1/approvals").ok()["transactions"][0].take();
    let task = Task { client: ann.clone(), id: waiting["id"].as_str().unwrap().to_owned() };
    let action = waiting["awaiting"][0].as_u64().unwrap();
    approve(&task, &dev, action).refused(403, "forbidden");
    approve(&task, &ann, action).ok();
    approve(&task, &bob, action).ok();
    assert_eq!(hook(), "");
    assert!(hook().contains(r#""deny""#));
}
