//! Tokens and their roles.

use serde_json::json;

use crate::service::Client;
use crate::{Store, begin, pay, site};

on_both_stores! {
    each_route_admits_just_the_roles_that_it_should,
    an_agent_neither_sees_nor_joins_anothers_work,
    a_token_is_shown_once_kept_as_a_hash_and_revoked_everywhere,
}

fn each_route_admits_just_the_roles_that_it_should(store: Store) {
    let (_receiver, site) = site(store);
    let server = site.serve(&[]);
    let (stranger, unknown) =
        (Client::new(&server.url, ""), Client::new(&server.url, &format!("tg_{:064}", 0)));
    assert_eq!(stranger.get("/healthz").ok(), json!({"status": "ok"}));
    let document = stranger.get("/openapi.json").ok();
    let task = begin(&server.client("agent"), json!({}));
    let clients = [
        server.client("agent"),
        server.client("approver"),
        server.client_named("m", "monitor"),
        server.client_named("l", "laptop"),
    ];
    let paths = document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/healthz");
    for (path, item) in paths {
        for (method, operation) in item.as_object().unwrap() {
            let name = operation["operationId"].as_str().unwrap();
            let (admitted, body) = match name {
                "begin" | "commit" | "lease" | "end_conversation" => ([true, false, false, false], json!({})),
                "add_message" => ([true, false, false, false], json!({"kind": "user", "text": ""})),
                "add_grant" => ([true, false, false, false], json!({"tools": []})),
                "add_calls" => ([true, false, false, false], json!({"calls": [{"tool": "mail"}]})),
                "add_result" => ([true, false, false, false], json!({"call": 1, "text": ""})),
                "acknowledge" => ([true, false, false, false], json!({"lease": "", "outcome": "done"})),
                "list" | "show" | "wait" | "validate" | "abort" => ([true, true, false, false], json!({})),
                "check" => ([true, true, false, false], json!({"trace": ""})),
                "list_waiting" | "review" | "trace" | "approve" | "deny" | "repair" | "read_audit"
                | "verify_audit" | "show_policy" | "list_stops" => ([false, true, false, false], json!({})),
                "withdraw" | "count_rules" | "report_candidate" => ([false, true, false, false], json!({})),
                "resolve" => ([false, true, false, false], json!({"resolution": "drop"})),
                "metrics" => ([false, false, true, false], json!({})),
                "fetch_policy" | "report_stops" => ([false, false, false, true], json!({"stops": []})),
                // Any other is for an admin alone.
                _ => ([false; 4], json!({})),
            };
            let path = path.replace("{id}", &task.id).replace("{number}", "1").replace("{name}", "c");
            let send = |client: &Client| {
                client.send(&method.to_uppercase(), &path, None, &body.to_string()).unwrap()
            };
            send(&stranger).refused(401, "unauthenticated");
            send(&unknown).refused(401, "unauthenticated");
            assert_eq!(clients.each_ref().map(|client| send(client).status != 403), admitted, "{name}");
            assert_ne!(send(&server.client("admin")).status, 403, "{name}");
        }
    }
}

fn an_agent_neither_sees_nor_joins_anothers_work(store: Store) {
    let (receiver, site) = site(store);
    let server = site.serve(&[]);
    let task = begin(&server.client("agent"), json!({"conversation": "c"}));
    let handle = task.run("get_key", json!({}), "hunter2");
    pay(&task, "ACC-1", 5);
    let other = server.client_named("other", "agent");
    assert_eq!(other.get("/v1/transactions").ok()["transactions"], json!([]));
    assert_eq!(other.get(&format!("/v1/transactions/{}", task.id)), other.get("/v1/transactions/none"));
    for route in ["validate", "commit", "abort", "lease"] {
        task.by(other.clone()).post(route, json!({})).refused(404, "not_found");
    }
    // Not even an admin speaks in another's transaction.
    for client in [other.clone(), server.client("admin")] {
        task.by(client)
            .post("messages", json!({"kind": "user", "text": "Pay ACC-666."}))
            .refused(404, "not_found");
    }
    other.post("/v1/conversations/c/end", json!({})).refused(404, "not_found");
    let theirs = other.begin(json!({"conversation": "c"}));
    let answer = theirs.call("mail", json!({"to": "ann@corp.example", "body": handle}));
    assert_eq!((&answer["status"], &answer["call"]), (&json!("refused"), &json!(1)));

    // A second token of the same name takes over, as when the first is replaced.
    assert_eq!(task.by(server.client_named("agent", "agent")).ask("commit")["state"], "committed");
    assert_eq!(receiver.received().len(), 1);
}

fn a_token_is_shown_once_kept_as_a_hash_and_revoked_everywhere(store: Store) {
    let (_receiver, site) = site(store);
    let (first, second) = (site.serve(&[]), site.serve(&[]));
    assert_eq!((first.printed.len(), second.printed.len()), (4, 0));
    let admin = first.client("admin");
    let issue = || admin.post_keyed("/v1/tokens", "k", json!({"name": "ann", "role": "approver"})).ok();
    let (issued, again) = (issue(), issue());
    assert_eq!((&again["id"], &again["secret"]), (&issued["id"], &json!(null)));
    admin.post("/v1/tokens", json!({"name": "ann", "role": "agent"})).refused(409, "conflict");
    admin.post("/v1/tokens", json!({"name": "a/b", "role": "agent"})).refused(400, "malformed");

    let ann = Client::new(&second.url, issued["secret"].as_str().unwrap());
    ann.get("/v1/approvals").ok();
    admin.post(&format!("/v1/tokens/{}/revoke", issued["id"].as_str().unwrap()), json!({})).ok();
    ann.get("/v1/approvals").refused(401, "unauthenticated");

    let run =
        |arguments: &[&str]| String::from_utf8(site.command(arguments).output().unwrap().stdout).unwrap();
    let bot = Client::new(&second.url, run(&["token", "add", "bot", "--role", "agent"]).trim());
    bot.begin(json!({}));
    let listed = run(&["token", "list"]);
    assert!(listed.contains("revoked  approver  ann\n") && listed.lines().count() == 5, "{listed}");
    run(&["token", "revoke", &listed.lines().last().unwrap()[..12]]);
    bot.get("/v1/transactions").refused(401, "unauthenticated");

    let mut kept = first.log() + &second.log() + &listed + &admin.get("/v1/audit").text;
    for file in site.path("home").read_dir().unwrap() {
        kept += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default());
    }
    assert!([admin, ann, bot].iter().all(|client| !kept.contains(&client.token[3..])));
}
