//! People who sign in through a real OpenID Connect provider, and approve together.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::browser::Browser;
use crate::page_of;
use crate::receiver::Receiver;
use crate::service::{Server, Site, eventually};
use crate::visitor::Visitor;

const POLICY: &str = r#"use std
use tools "tools.yaml"

/// Two people from finance approve each payment of more than 10,000.
invariant large_payments {
  forbid p: payment.send where p.amount > 10000
  else hold for 2 from finance
}
"#;

/// The provider ends when its input is closed.
fn start(site: &mut Site) -> (Child, Server) {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut node = Command::new("node");
    node.arg(format!("{root}/tests/oidc/provider.mjs")).current_dir(format!("{root}/target/oidc"));
    let spawned = node.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut provider =
        spawned.unwrap_or_else(|error| panic!("cannot run the provider: {error}; use `make test`"));
    let mut lines = BufReader::new(provider.stdout.take().unwrap()).lines().map(Result::unwrap);
    let issuer = lines.next().unwrap();
    site.environment.push(("TIDEGATE_OIDC_SECRET".to_owned(), "a secret: 100%".to_owned()));
    let groups = ["--oidc-group", "/Finance Team=finance", "--oidc-group", "security=default"];
    let server = site.serve(
        &[&["--oidc-issuer", &issuer, "--oidc-client", "tidegate", "--candidate", "next.tide"], &groups[..]]
            .concat(),
    );
    writeln!(provider.stdin.as_ref().unwrap(), "{}/sign-in/callback", server.url).unwrap();
    assert!(lines.any(|line| line == "ready"));
    std::thread::spawn(move || lines.count());
    (provider, server)
}

/// Opens the page as someone new, and signs in when it asks.
fn visit(browser: &Browser, page: &str, account: &str) {
    browser.devtools("Network.clearBrowserCookies", json!({}));
    browser.open(page);
    browser.choose("Sign in through 127.0.0.1");
    browser
        .evaluate(&format!("document.forms[0].login.value = document.forms[0].password.value = {account:?}"));
    // The first is for the password, and the second for consent.
    for _ in 0..2 {
        browser.evaluate("document.querySelector('button').focus()");
        browser.enter();
    }
}

#[test]
fn two_people_sign_in_through_the_provider_and_approve_together() {
    let receiver = Receiver::start();
    let tools =
        include_str!("tools.yaml").replace("RECEIVER", &receiver.url()).replace("BANK", &receiver.url());
    let mut site = Site::new(POLICY, &tools);
    std::fs::write(site.path("next.tide"), POLICY.replace("10000", "20000")).unwrap();
    let (mut provider, server) = start(&mut site);
    let held = |requester: &str| {
        let task = server.client("agent").begin(json!({"requester": requester}));
        task.user("Pay 12,500 to ACC-1001.");
        task.call("send_money", json!({"to": "ACC-1001", "amount": 12500}));
        assert_eq!(task.ask("commit")["state"], "held");
        task
    };
    let (task, anns_own, browser) =
        (held("rita@corp.example"), held("Ann@corp.example"), Browser::start(&server));
    browser.open("/");
    browser.look("sign-in-with-provider");

    visit(&browser, &page_of(&task), "guest");
    browser.sees("#refusal", &["None of the groups of guest@other.example may sign in"]);
    visit(&browser, &page_of(&task), "impostor");
    browser.sees("#refusal", &["has not verified that bob@corp.example is your address"]);

    visit(&browser, &page_of(&task), "ann");
    browser.sees("main", &["Asked by", "rita@corp.example", "large_payments needs 2 approvers from finance"]);
    browser.choose("Approve #2");
    browser.open(&page_of(&task));
    browser
        .sees("#action-2", &["and has ann@corp.example", "Withdraw your approval", "You have approved it"]);
    assert_eq!((browser.count("#approve-2"), receiver.received().len()), (0, 0));
    browser.look("one-of-two-approvals");
    browser.open(&page_of(&anns_own));
    browser.sees("#action-2", &["You asked for this task, so others must approve it"]);
    browser.open("/");
    browser.sees(".tasks", &["Needs 2 approvers from finance, and has ann@corp.example"]);
    browser.look("inbox-with-approvers");
    eventually(|| {
        (server.client("admin").get("/v1/policy/candidate").ok()["counts"]["looser"] == 2).then_some(())
    });
    browser.open("/rules");
    browser.sees("#candidate", &["Looser", "2", "In force hold, by large_payments", "Candidate commit"]);
    browser.look("candidate");

    visit(&browser, &page_of(&task), "bob");
    browser.choose("Approve #2");
    assert_eq!((task.show()["state"].take(), receiver.received().len()), ("committed".into(), 1));

    // Revoking a person ends their session, and keeps them out.
    let listed = String::from_utf8(site.command(&["token", "list"]).output().unwrap().stdout).unwrap();
    let bob = listed
        .lines()
        .find(|line| line.ends_with("bob@corp.example in default, finance, through the identity provider"));
    assert!(site.command(&["token", "revoke", &bob.unwrap()[..12]]).output().unwrap().status.success());
    browser.open("/");
    browser.choose("Sign in through");
    browser.sees("#refusal", &["has revoked the access of bob@corp.example"]);

    // Another group's task is not there, by any address.
    let outsider = Visitor::approver(&server);
    for page in [page_of(&anns_own), format!("/tasks/{:.8}", anns_own.id)] {
        outsider.get(&page).says(404, "no such transaction");
    }
    assert!(["/", "/tasks", "/rules"].iter().all(|page| !outsider.get(page).html.contains(&anns_own.id)));

    // An answer counts only in the browser that began its sign-in.
    let (stranger, answer) = (Visitor::new(&server), "/sign-in/callback?code=made-up&state=");
    let (begun, other) = (stranger.get("/sign-in/provider"), stranger.get("/sign-in/provider"));
    let state = begun.header("location").split("state=").nth(1).unwrap().split('&').next().unwrap();
    let with_cookie_of = |page: &crate::visitor::Page| {
        stranger.with("cookie", page.header("set-cookie").split(';').next().unwrap())
    };
    stranger.get(&format!("{answer}{state}")).says(403, "did not begin in this browser");
    with_cookie_of(&other).get(&format!("{answer}{state}")).says(403, "did not begin in this browser");
    with_cookie_of(&begun).get(&format!("{answer}{state}")).says(502, "invalid_grant");

    drop(provider.stdin.take());
    provider.wait().unwrap();
    stranger.get("/sign-in/provider").says(502, "it cannot be reached");
}
