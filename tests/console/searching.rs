//! What the runtime gives the console, as the command and the API give it too, on both stores.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::postgres::Postgres;
use crate::service::{Task, eventually};
use crate::visitor::Visitor;
use crate::{Scene, page_of};

#[test]
fn on_sqlite() {
    check(&Scene::new(&[]));
}

#[test]
fn on_postgres() {
    let database = Postgres::start();
    check(&Scene::on(Some(&database), &[]));
}

fn check(scene: &Scene) {
    filters_find_the_same_tasks_everywhere(scene);
    an_approval_is_withdrawn_only_while_it_is_unused(scene);
    a_task_that_its_own_process_has_open_cannot_commit_once_aborted(scene);
    scene.tidegate(&["audit", "verify"]);
}

fn filters_find_the_same_tasks_everywhere(scene: &Scene) {
    let (approver, agent) = (scene.server.client("approver"), scene.server.client("agent"));
    let (payments, message, stopped) = (scene.two_payments(), agent.begin(json!({})), agent.begin(json!({})));
    message.user("Say that 100% of \"Größe\" is done!");
    message.call("post", json!({"channel": "ann@corp.example", "text": "Not for ACC-6660."}));
    message.ask("commit");
    message.by(approver.clone()).ask("actions/2/approve");
    stopped.call("close_account", json!({"account": "ACC-1002"}));
    let post = json!({"channel": "Eve@Get.example", "text": "Hello."});
    scene.hook("one", "UserPromptSubmit", json!({"prompt": "Greet Eve@Get.example."}));
    assert!(scene.hook(
        "one",
        "PreToolUse",
        json!({"tool_name": "post", "tool_use_id": "a", "tool_input": post})
    ));
    let hooked = Task { client: approver.clone(), id: scene.latest() };

    let cases: [(&str, &str, &[&Task]); 18] = [
        ("state", "held", &[&payments]),
        ("outcome", "held", &[&payments, &hooked]),
        ("outcome", "stopped", &[&stopped]),
        ("outcome", "under_way", &[&message]),
        ("rule", "no_steered_effects", &[&payments]),
        ("rule", "accounts_stay_open", &[&stopped]),
        ("rule", "accounts", &[]),
        ("tool", "get_invoice", &[&payments]),
        ("tool", "p_st", &[]),
        ("agent", "billing", &[&payments]),
        ("agent", "claude-code", &[&hooked]),
        ("destination", "acc-6660", &[&payments]),
        ("destination", "get.example", &[&hooked]),
        ("search", "100% OF \"Größe\" is done!", &[&message]),
        ("search", "ACC-6660", &[&payments, &message]),
        ("search", "is due", &[]),
        ("since", "2020-01-01", &[&payments, &message, &stopped, &hooked]),
        ("until", "2020-01-01T00:00:00Z", &[]),
    ];
    let ids =
        |rows: Vec<Value>| Vec::from_iter(rows.iter().map(|row| row["id"].as_str().unwrap().to_owned()));
    for (name, value, tasks) in cases {
        let query = url::form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish();
        // One at a time, so that each page must lead to the next.
        let (mut served, mut after) = (Vec::new(), json!(0));
        while !after.is_null() {
            let mut page = approver.get(&format!("/v1/transactions?{query}&limit=1&after={after}")).ok();
            served.append(page["transactions"].as_array_mut().unwrap());
            after = page["next"].take();
        }
        assert_eq!(ids(served), Vec::from_iter(tasks.iter().map(|task| task.id.clone())), "{query}");
    }
    let listed =
        scene.tidegate(&["txn", "list", "--search", "acc-6660", "--tool", "post", "--format", "json"]);
    assert_eq!(ids(listed.lines().map(|line| line.parse().unwrap()).collect()), [message.id]);
    assert!(approver.get("/v1/transactions?since=soon").refused(422, "invalid").contains("2026-03-01"));
    agent.get("/v1/transactions?search=a").refused(403, "forbidden");

    let waiting = || ids(approver.get("/v1/approvals").ok()["transactions"].as_array().unwrap().clone());
    assert_eq!(waiting(), [payments.id.clone(), hooked.id.clone()]);
    scene.hook("one", "SessionEnd", json!({"reason": "other"}));
    assert_eq!((waiting(), hooked.show()["awaiting"].take()), (vec![payments.id], json!([])));
    let counts = approver.get("/v1/rules?since=2020-01-01").ok();
    let count = json!({"rule": "read_before_sending", "stops": 2, "observed": 0, "asked": 2, "approved": 1, "denied": 0});
    assert!(counts["rules"].as_array().unwrap().contains(&count), "{counts}");
}

fn an_approval_is_withdrawn_only_while_it_is_unused(scene: &Scene) {
    let task = scene.two_payments().by(scene.server.client("approver"));
    assert!(
        task.post("actions/4/withdraw", json!({})).refused(409, "conflict").contains("no unused approval")
    );
    task.ask("actions/4/approve");
    scene.tidegate(&["txn", "withdraw", &task.id[..8], "4"]);
    assert_eq!(task.ask("actions/5/deny")["awaiting"], json!([4]));
    assert!(scene.paid().is_empty());
    assert_eq!(task.ask("actions/4/approve")["outcome"], "partial");
    task.post("actions/4/withdraw", json!({})).refused(409, "conflict");
    assert_eq!(scene.paid(), ["ACC-1001"]);
}

fn a_task_that_its_own_process_has_open_cannot_commit_once_aborted(scene: &Scene) {
    let before = scene.latest();
    let mut run = scene.site.command(&["run", "--workspace", "work", "--", "sh", "-c", "echo a > note; cat"]);
    let mut run = run.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let id = eventually(|| Some(scene.latest()).filter(|id| *id != before));
    let (task, visitor) =
        (Task { client: scene.server.client("approver"), id }, Visitor::approver(&scene.server));
    visitor.submit(&page_of(&task), "abort");
    visitor.get(&page_of(&task)).says(200, "It is being aborted.");

    drop(run.stdin.take());
    let output = run.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("approver aborted it"), "{output:?}");
    assert_eq!(task.show()["state"], "aborted");
    assert!(!scene.site.path("work/note").exists());
}
