//! Who gets in, and which requests count.

use serde_json::json;

use crate::visitor::Visitor;
use crate::{Scene, page_of};

#[test]
fn only_a_token_that_may_approve_signs_in() {
    let scene = Scene::new(&[]);
    let (task, stranger) = (scene.two_payments(), Visitor::new(&scene.server));
    let monitor = scene.server.client_named("watch", "monitor").token;
    for (token, cause) in [
        (task.client.token.as_str(), "the token has the role agent"),
        (&monitor, "the token has the role monitor"),
        ("tg_0", "not known"),
        ("", "not known"),
    ] {
        let page = stranger.sign_in(token);
        page.says(403, cause);
        assert_eq!(page.header("set-cookie"), "");
    }
    let token = scene.server.client("admin").token;
    let cookie = stranger.sign_in(&token).header("set-cookie").to_owned();
    assert!(cookie.ends_with("HttpOnly; SameSite=Lax") && !cookie.contains(&token[3..]), "{cookie}");
    let behind_tls = stranger.with("origin", "https://gate.example").with("sec-fetch-site", "same-origin");
    assert!(behind_tls.sign_in(&token).header("set-cookie").ends_with("; Secure"));

    let page = page_of(&task);
    let approval = Visitor::approver(&scene.server).get(&page).form("4/approve");
    let agent = stranger.with("authorization", &format!("Bearer {}", task.client.token));
    for visitor in [&stranger, &agent, &stranger.with("cookie", &format!("tidegate_session={token}"))] {
        for path in ["/", "/tasks", &page, "/rules", "/playground"] {
            assert!(visitor.get(path).header("location").starts_with("/sign-in"), "{path}");
        }
        assert_eq!(visitor.send(&approval).header("location"), format!("/sign-in?next={page}"));
    }
    assert_eq!(task.show()["awaiting"], json!([4, 5]));

    let form = stranger.get("/sign-in").form("sign-in").with("token", &token);
    for (next, led_to) in
        [(page.as_str(), page.as_str()), ("//evil.example", "/"), ("/tasks/../\\evil.example", "/")]
    {
        assert_eq!(stranger.send(&form.with("next", next)).header("location"), led_to);
    }
}

#[test]
fn a_session_works_on_every_instance_until_it_is_ended_or_its_token_revoked() {
    let scene = Scene::new(&[]);
    let (other, admin) = (scene.site.serve(&[]), scene.server.client("admin"));
    let issued = admin.post("/v1/tokens", json!({"name": "ann", "role": "approver"})).ok();
    let [first, second] =
        [(); 2].map(|()| Visitor::signed_in(&scene.server, issued["secret"].as_str().unwrap()));
    let elsewhere = |visitor: &Visitor| Visitor::new(&other).with("cookie", &visitor.headers["cookie"]);

    let task = scene.two_payments();
    assert_eq!(elsewhere(&first).send(&first.get(&page_of(&task)).form("4/approve")).status, 303);
    let log = scene.site.command(&["audit", "log", &task.id]).output().unwrap().stdout;
    assert!(String::from_utf8(log).unwrap().contains(r#""person":"ann (token "#));

    first.submit("/", "sign-out");
    assert_eq!((elsewhere(&first).get("/").status, elsewhere(&second).get("/").status), (303, 200));
    let revoked = scene.site.command(&["token", "revoke", issued["id"].as_str().unwrap()]).output().unwrap();
    assert!(revoked.status.success());
    assert_eq!((second.get("/").status, elsewhere(&second).get("/").status), (303, 303));
}

#[test]
fn a_forged_request_does_nothing() {
    let scene = Scene::new(&[]);
    let (task, visitor) = (scene.two_payments(), Visitor::approver(&scene.server));
    let page = visitor.get(&page_of(&task));
    let another_session = Visitor::approver(&scene.server).get("/").form("sign-out").1["proof"].clone();
    let forgers = [
        visitor.with("origin", "http://evil.example"),
        visitor.with("origin", "http://127.0.0.1:1"),
        visitor.with("origin", "null"),
        visitor.with("origin", ""),
        visitor.with("sec-fetch-site", "cross-site"),
        visitor.with("sec-fetch-site", "same-site"),
    ];
    let playground = visitor.get("/playground").form("playground");
    for form in ["4/approve", "5/deny", "abort", "repair", "sign-out"]
        .map(|end| page.form(end))
        .iter()
        .chain([&playground])
    {
        let by_proof = ["", &another_session].map(|proof| visitor.send(&form.with("proof", proof)));
        for answer in forgers.iter().map(|forger| forger.send(form)).chain(by_proof) {
            answer.says(403, "did not come from a page of this console");
        }
    }
    forgers[0].sign_in(&scene.server.client("approver").token).says(403, "did not come from");
    assert_eq!(visitor.get(&page.form("4/approve").0).status, 405);
    assert_eq!(task.show()["awaiting"], json!([4, 5]));
}

#[test]
fn a_strangers_name_for_the_address_is_refused() {
    let scene = Scene::new(&["--console-host", "Gate.corp.example"]);
    let visitor = Visitor::approver(&scene.server);
    for host in ["evil.example", "localhost.evil.example:80", "127.0.0.1.evil.example"] {
        let rebound = visitor.with("host", host).with("origin", &format!("http://{host}"));
        rebound.get("/").says(421, "--console-host");
        assert_eq!(rebound.sign_in(&scene.server.client("approver").token).status, 421);
    }
    for host in ["localhost:7077", "[::1]:7077", "gate.corp.example"] {
        assert_eq!(visitor.with("host", host).get("/").status, 200, "{host}");
    }
}

#[test]
fn every_answer_has_the_content_security_policy() {
    let scene = Scene::new(&[]);
    let (visitor, stranger) = (Visitor::approver(&scene.server), Visitor::new(&scene.server));
    let pages =
        ["/", "/playground", "/console.css", "/tasks/none", "/tasks?after=x"].map(|path| visitor.get(path));
    assert_eq!(pages.each_ref().map(|page| page.status), [200, 200, 200, 404, 400]);
    for page in pages.into_iter().chain([stranger.get("/"), stranger.get("/sign-in"), stranger.sign_in("")]) {
        assert_eq!(
            page.header("content-security-policy"),
            "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        );
        assert_eq!(
            (page.header("cache-control"), page.header("x-content-type-options")),
            ("no-store", "nosniff")
        );
    }
}

#[test]
fn a_pasted_policy_reads_no_file_and_has_a_budget() {
    let scene = Scene::new(&["--budget", "100000"]);
    let visitor = Visitor::approver(&scene.server);
    let call = "{\"kind\": \"call\", \"tool\": \"look\", \"args\": {}}\n";
    let trace = format!("{{\"kind\": \"trace\", \"version\": 1}}\n{}", call.repeat(40));
    let form = visitor.get("/playground").form("playground").with("trace", &trace);
    let check = |policy: &str| visitor.send(&form.with("policy", policy));

    std::fs::write(scene.site.path("private.tide"), "a private line").unwrap();
    for path in ["private.tide", "../private.tide", scene.site.path("private.tide").to_str().unwrap()] {
        for item in ["use", "use tools"] {
            let page = check(&format!("{item} {path:?}"));
            page.says(200, "cannot read");
            assert!(!page.html.contains("a private line"));
        }
    }
    let rule = |number| {
        format!("invariant r{number} {{ for a: call require count(b: call where b before a) < 99 }}\n")
    };
    check(&rule(0)).says(200, "The task satisfies the policy");
    check(&(0..700).map(rule).collect::<String>()).says(200, "budget");
    check(&" ".repeat(64_001)).says(200, "the playground takes 64000");
    visitor.send(&form.with("policy", "use std").with("trace", "{")).says(200, "The trace cannot be read");
}
