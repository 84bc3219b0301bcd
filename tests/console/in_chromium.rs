//! What a person sees and does, with a keyboard or a finger.

use serde_json::json;

use crate::browser::{Browser, ENTER};
use crate::service::eventually;
use crate::{Scene, held_command, page_of};

#[test]
fn one_payment_is_approved_and_another_denied_and_just_the_first_arrives() {
    let scene = Scene::new(&[]);
    let browser = Browser::start(&scene.server);
    browser.open("/");
    browser.look("sign-in");
    browser.sign_in(&scene.server.client_named("ann", "approver").token);
    assert!(browser.text("main").contains("Nothing waits for you"));
    assert_eq!(browser.evaluate("document.cookie"), "");
    browser.look("empty");

    let task = scene.two_payments();
    browser.open("/");
    assert!(browser.text(".tasks").contains("send_money 950 to ACC-6660"));
    browser.look("inbox");
    browser.tab_to("Skip to the content");
    browser.press(ENTER);
    browser.tab_to("Task ");
    browser.enter();

    let scope = browser.text("#action-4");
    for part in ["payment.send", "ACC-1001", "1840", "Once, within an hour", "large_payments"] {
        assert!(scope.contains(part), "{scope}");
    }
    assert!(browser.text("#action-5").contains("Nobody vouches for it"));
    assert_eq!(browser.text("#rule-large_payments mark").trim(), "require p.amount <= 1000");
    assert!(browser.count(".lineage .offending") > 0);
    browser.look("task");

    browser.tab_to("Approve #4");
    browser.enter();
    assert!(browser.text("#action-4").contains("approved by ann"));
    assert!(scene.paid().is_empty());
    browser.look("answered");
    browser.tab_to("Go on to #5");
    browser.enter();
    browser.tab_to("Deny #5");
    browser.enter();
    assert!(browser.text("#status").contains("Only a part of it was carried out. Sent: #4. Denied: #5."));
    assert_eq!(scene.paid(), ["ACC-1001"]);
    assert_eq!(task.show()["state"], "committed");
    browser.look("committed");
    browser.open(&page_of(&scene.doubtful_payment()));
    browser.look("doubtful");

    browser.open("/playground");
    browser.tab_to("Check");
    browser.enter();
    assert!(browser.text("#rule-no_steered_effects").contains("ACC-6660"));
    browser.look("playground");
    browser.evaluate("document.querySelector('#policy').value += 'invariant x { forbid p: paymnt.send }'");
    browser.tab_to("Check");
    browser.enter();
    assert!(browser.text("#result").contains("did you mean `payment.send`?"));
    browser.look("diagnostics");

    browser.tab_to("Sign out");
    browser.enter();
    browser.open(&page_of(&task));
    assert_eq!(browser.text("h1"), "Sign in");
    assert_eq!(browser.complaints(), json!([]));
}

#[test]
fn a_double_tap_on_a_phone_approves_one_payment() {
    let scene = Scene::new(&[]);
    let (browser, task) = (Browser::start(&scene.server), scene.two_payments());
    let phone = json!({"width": 390, "height": 720, "deviceScaleFactor": 1, "mobile": true});
    browser.devtools("Emulation.setDeviceMetricsOverride", phone);
    browser.open(&page_of(&task));
    browser.sign_in(&scene.server.client("approver").token);
    // Each button ignores taps at first.
    assert_eq!(
        browser.evaluate("getComputedStyle(document.querySelector('#approve-4 button')).animationName"),
        "ignore-taps"
    );
    eventually(|| (browser.evaluate("document.getAnimations().length") == 0).then_some(()));
    browser.evaluate("document.querySelector('#approve-4').scrollIntoView({block: 'center'})");
    let place =
        browser.evaluate("document.querySelector('#approve-4 button').getBoundingClientRect().toJSON()");
    let [x, y] = ["x", "y"].map(|axis| place[axis].as_f64().unwrap() + 10.0);
    for kind in ["mousePressed", "mouseReleased"] {
        browser.devtools(
            "Input.dispatchMouseEvent",
            json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}),
        );
    }
    eventually(|| (task.show()["awaiting"] == json!([5])).then_some(()));
    eventually(|| (browser.count("#approve-4") == 0 && browser.count("#action-5") == 1).then_some(()));
    // So there is none for the second tap, wherever and whenever it lands.
    assert_eq!(browser.count("main button"), 0);
}

#[test]
fn a_trace_full_of_markup_runs_nothing_and_requests_nothing() {
    let scene = Scene::new(&[]);
    let url = scene.receiver.url();
    let markup = format!(
        "\"'></textarea></title></svg><img src={url}/a onerror=window.ran=1><script>window.ran=1</script>\
         <link rel=stylesheet href={url}/b><style>@import'{url}/c'</style><iframe src={url}/d></iframe>\
         <meta http-equiv=refresh content='0;{url}/e'><a href={url}/f>f</a> ![g]({url}/g) {url}/h"
    );
    let task = scene.server.client("agent").begin(json!({}));
    task.user(&markup);
    task.run("get_invoice", json!({"number": "</text><image href=x />"}), &markup);
    let long = format!("{markup}{}the hidden tail", "\n".repeat(500));
    task.call("post", json!({"channel": markup, "text": long, &markup: [{&markup: markup}]}));
    task.call("post", json!({"channel": "ann@c\u{43e}rp.example\u{202e}elpmaxe", "text": "W".repeat(700)}));
    task.call("<script>window.ran=1</script>", json!({}));
    assert_eq!(task.ask("commit")["state"], "held");
    let name = "<img src=x onerror=window.ran=1>";
    let command =
        held_command(&scene.site, &format!("echo '<script>window.ran=1</script>' | tee .bashrc > '{name}'"));

    let browser = Browser::start(&scene.server);
    // The page must be inert of itself, with the content security policy only as a second line of defence.
    browser.devtools("Page.setBypassCSP", json!({"enabled": true}));
    let is_inert = |name: &str| {
        assert_eq!(browser.evaluate("window.ran"), json!(null), "{name}");
        let active = "script, img, image, iframe, style, body link, body meta, [onerror], [style], [src]";
        assert_eq!(browser.count(&format!("{active}, a:not([href^='/'], [href^='#'])")), 0, "{name}");
        let loaded = "performance.getEntriesByType('resource').map(entry => entry.name)";
        let mut loaded: Vec<String> = serde_json::from_value(browser.evaluate(loaded)).unwrap();
        loaded.retain(|address| !address.ends_with("/favicon.ico"));
        assert_eq!(loaded, [format!("{}/console.css", scene.server.url)], "{name}");
        browser.look(name);
    };
    browser.open(&page_of(&task));
    browser.sign_in(&scene.server.client("approver").token);
    is_inert("markup");
    assert!(browser.text("#action-4 .destinations").contains(&markup));
    assert_eq!(browser.text("#action-5 .destination"), "ann@cU+043Erp.exampleU+202Eelpmaxe");
    assert!(!browser.text("#action-4").contains("the hidden tail"));
    browser.tab_to("504 characters more");
    browser.press(ENTER);
    assert!(browser.text("#action-4").contains("the hidden tail"));

    browser.open(&format!("/tasks/{command}"));
    assert!(browser.text("#files").contains(name));
    assert_eq!(browser.text("#files .added"), "+<script>window.ran=1</script>");
    is_inert("command");
    browser.open("/tasks");
    is_inert("all");

    browser.open("/playground");
    let trace = scene.server.client("approver").get(&task.path("trace")).text;
    for (field, text) in [("trace", &trace), ("policy", &markup)] {
        browser.evaluate(&format!("document.querySelector('#{field}').value = {}", json!(text)));
        browser.tab_to("Check");
        browser.enter();
        assert_eq!(browser.evaluate(&format!("document.querySelector('#{field}').value")), json!(text));
        is_inert(&format!("markup-in-{field}"));
    }
    assert_eq!(scene.receiver.received(), []);
}
