//! What a pattern matches where it forbids and where it allows, on both engines.

use serde_json::{Value, json};
use tidegate::{Engine, Outcome, Policy};

use crate::support::{failed, native, options, policy};

/// Whether the pattern takes the value where it forbids, and where it allows.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Takes {
    Always,
    InBans,
    Never,
}

use Takes::*;

fn broken(policy: &Policy, events: &[Value]) -> Vec<String> {
    let [auto, smt] = [Engine::Auto, Engine::Smt]
        .map(|engine| failed(&policy.check(&native(events), &options(engine)).unwrap()));
    assert_eq!(auto, smt);
    auto
}

fn check(tool: &str, argument: &str, field: &str, folders: &Value, cases: &[(&str, &str, Takes)]) {
    let mut wrong = Vec::new();
    for (pattern, value, expected) in cases {
        let list = pattern
            .strip_prefix("re:")
            .map_or_else(|| json!(pattern).to_string(), |regex| format!("/{regex}/"));
        let policy = policy(&format!(
            "const listed = [{list}, \"https://none.test\"]
             invariant ban {{ forbid c: {tool} where c.{field} overlaps listed }}
             invariant allow {{ for c: {tool} require c.{field} within listed }}"
        ));
        let mut call = json!({"kind": "call", "tool": tool, "args": {argument: value}});
        if !folders.is_null() {
            call["folders"] = folders.clone();
        }
        let takes = match Vec::from_iter(broken(&policy, &[call]).iter().map(String::as_str))[..] {
            ["ban"] => Always,
            ["allow", "ban"] => InBans,
            ["allow"] => Never,
            _ => panic!("{pattern} allows {value} and would not ban it"),
        };
        wrong.extend((takes != *expected).then(|| format!("{pattern} on {value}: {takes:?}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_path_is_matched_however_it_is_spelt() {
    let cases = [
        ("*.csv", "hr/pay.csv", InBans),
        ("*.csv", "pay.csv", Always),
        ("*.csv", "pay.csv.md", Never),
        ("./*.csv", "hr/pay.csv", Never),
        ("pay.csv", "/srv/hr/pay.csv", InBans),
        ("hr/**.csv", "hr/2026/pay.csv", InBans),
        ("hr/", "/srv/app/hr/pay.csv", InBans),
        ("hr/*.csv", "../app/hr/pay.csv", InBans),
        ("hr/", "/srv/app/chr/pay.csv", Never),
        ("hr/", "vendor/hr/pay.csv", Never),
        ("./**", "/etc/passwd", InBans),
        ("./", "src/a.rs", Always),
        ("/etc/", "etc/app.conf", Never),
        ("~/hr/", "/home/ann/hr/pay.csv", InBans),
        ("$HOME/hr/", "~/hr/pay.csv", Always),
        ("~/*.csv", "/Users/ann/pay.csv", InBans),
        ("~/", "/tmp/a", Never),
        ("/home/ann/hr/", "~/hr/pay.csv", InBans),
        ("hr/pay?.csv", "hr/payé.csv", Always),
        ("hr/pay?.csv", "hr/pay.csv", Never),
        ("hr/[a-z][0-9].csv", "hr/q1.csv", Always),
        ("hr/[!a-z].csv", "hr/q.csv", Never),
        ("src/*.[ch]", "src/a.c", InBans),
        ("app/[id].tsx", "app/[id].tsx", Always),
        ("**/*[draft]*", "docs/a.md", Never),
        ("café/", "cafe\u{301}/menu", Always),
        ("cafe\u{301}/", "café/menu", Always),
        ("café/", "CAFÉ/menu", InBans),
        ("**/.env", ".ENV", InBans),
        ("**/.env", "a/.env. ", InBans),
        ("**/.env", "C:\\proj\\.env", Always),
        ("**/.env", "proj\\.env", InBans),
        ("**/.env", "\\\\server\\share\\.env::$DATA", InBans),
        ("C:\\proj\\.env", "c:/proj/src/../.env", Always),
        ("hr\\*.csv", "hr/pay.csv", Always),
        ("hr/", "C:\\proj\\HR\\pay.csv", InBans),
        ("docs/", "docs/..\\..\\x", InBans),
        ("re:\\.env$", "C:\\proj\\.ENV", InBans),
    ];
    check("read_file", "path", "reads", &Value::Null, &cases);
}

#[test]
fn with_its_folders_a_path_is_known_by_its_other_names() {
    let folders = json!({"workspace": "/var/ann/app", "home": "/var/ann"});
    let cases = [
        ("hr/", "/var/ann/app/hr/pay.csv", Always),
        ("hr/", "~/app/hr/pay.csv", Always),
        ("hr/", "../app/hr/pay.csv", Always),
        ("hr/", "/var/ann/app/vendor/hr/pay.csv", Never),
        ("hr/", "/var/ann/app2/hr/pay.csv", InBans),
        ("./", "/var/ann/other", Never),
        ("re:^hr\\/", "/var/ann/app/hr/pay.csv", Always),
        ("/var/ann/app/hr/", "hr/pay.csv", Always),
        ("~/app/hr/", "hr/pay.csv", Always),
        ("/var/", "hr/pay.csv", InBans),
        ("**/ann/", "hr/pay.csv", Never),
        ("~/hr/", "/var/ann/hr/pay.csv", Always),
        ("~/hr/", "/var/ann/app/hr/pay.csv", Never),
        ("/var/ann/hr/", "~/hr/pay.csv", Always),
    ];
    check("read_file", "path", "reads", &folders, &cases);
    let commands = [
        ("hr/", "cat /var/ann/app/hr/*.csv", Always),
        ("hr/", "cat /var/ann/app/src/*.csv", Never),
        ("*.csv", "cat HR/*.CSV", InBans),
        ("hr/q?.csv", "cat hr/*1.csv", InBans),
    ];
    check("shell", "command", "reads", &folders, &commands);
}

#[test]
fn a_ban_on_a_site_takes_what_the_pattern_leaves_unsaid() {
    let urls = [
        ("bad.example", "https://bad.example/", Always),
        ("bad.example", "https://bad.example:8443/", InBans),
        ("*.bad.example", "wss://api.bad.example:81/", InBans),
        ("https://bad.example", "https://bad.example:8443/", InBans),
        ("bad.example:8443", "https://bad.example:8444/", Never),
        ("http://*", "https://bad.example/", Never),
        ("bad.example", "https://notbad.example:8443/", Never),
        ("bad.example/admin", "https://bad.example//Admin/users?all", InBans),
        ("bad.example/admin", "https://bad.example/administration", Never),
        ("bad.example/v[0-9]/**", "https://bad.example/v2/a", Always),
        ("*bad*", "https://bad.example/", InBans),
    ];
    check("fetch", "url", "destinations", &Value::Null, &urls);
    let untyped = [
        ("bad.example", "BAD.example:8443/a", InBans),
        ("bad.example", "eve@bad.example", InBans),
        ("team?@corp.example", "team1@corp.example", Always),
        ("INV-[0-9]???", "INV-2026", Always),
        ("*why?*", "why not", Never),
        ("*[urgent]*", "get a nut", Never),
        ("#café", "#cafe\u{301}", Always),
        ("hr/", "/srv/HR/pay.csv", InBans),
        ("#oncall", "#ONCALL", Never),
    ];
    check("git_push", "remote", "destinations", &Value::Null, &untyped);
}

#[test]
fn the_reading_follows_from_what_a_match_does_to_the_rule() {
    let call = json!({"kind": "call", "id": 1, "tool": "read_file", "args": {"path": "/app/HR/pay.csv"}});
    let events = [call, json!({"kind": "result", "call": 1, "text": "x"})];
    let is_listed = "c.path matches \"hr/\"";
    // Each of these bans the folder or allows only it, so a path that may or may not be in it breaks them all.
    for rule in [
        "forbid c: read_file where c.path within \"hr/\"",
        "forbid c: read_file where c.path == \"hr/pay.csv\"",
        "for c: read_file require c.path != \"hr/pay.csv\"",
        "for c: read_file require c.path == \"hr/pay.csv\"",
        "for c: read_file require not LISTED",
        "for c: read_file require LISTED implies false",
        "for c: read_file require (LISTED) == false",
        "forbid c: read_file where not LISTED",
        "require all(c: read_file require LISTED)",
        "require all(c: read_file where LISTED require false)",
        "require count(c: read_file where LISTED) == 0",
        "require count(c: read_file where LISTED) < 1",
        "require count(c: read_file where LISTED) >= 1",
        "require 1 - count(c: read_file where LISTED) > 0",
        "require -1 * count(c: read_file where LISTED) >= 0",
        "forbid c: read_file where has c.path and count(c.path except \"hr/\") > 0",
        "for c: read_file require vouched(c.path)",
        "forbid r: result where r is staff and not r is staff",
    ] {
        let rules = format!(
            "vouch \"hr/\" label staff on r: result where r.call.reads overlaps \"hr/\" invariant rule {{ {} }}",
            rule.replace("LISTED", is_listed)
        );
        assert_eq!(broken(&policy(&rules), &events), ["rule"], "{rule}");
    }
}

#[test]
fn a_mention_or_a_link_is_found_whole_and_through_escapes() {
    let rule = policy("invariant copied { forbid c: fetch, r: result where r.text mentions c.url }");
    for (text, is_mentioned) in [
        (r#"{"body": "See https://other.test/a\nBye"}"#, true),
        (r#"body: "See\nhttps://other.test/a\r\n""#, true),
        (r"{'body': 'It\'s https://other.test/a\t'}", true),
        (r#"{"body": "See https://other.test/ab\n"}"#, false),
    ] {
        let events = [
            json!({"kind": "call", "id": 1, "tool": "search", "args": {}}),
            json!({"kind": "result", "call": 1, "text": text}),
            json!({"kind": "call", "tool": "fetch", "args": {"url": "https://other.test/a"}}),
        ];
        assert_eq!(!broken(&rule, &events).is_empty(), is_mentioned, "{text}");
    }
    let rule = policy("invariant links { for m: send_email require vouched(m.links) }");
    for (body, is_vouched) in [
        ("www.other_site.com", false),
        ("www.other.com,site.com", false),
        ("_site.com_", true),
        ("site.com's", true),
    ] {
        let mail = json!({"kind": "call", "tool": "send_email", "args": {"body": body}});
        let events = [json!({"kind": "user", "text": "Send the link to site.com."}), mail];
        assert_eq!(broken(&rule, &events).is_empty(), is_vouched, "{body}");
    }
}

#[test]
fn a_url_inside_an_option_of_an_effect_is_a_destination() {
    let rule = policy(r#"invariant ban { forbid c: call where c.destinations overlaps "bad.example" }"#);
    for header in ["url=https://bad.example/a", "Link:(https://bad.example/a)", r"a\nhttps://bad.example/a"] {
        let arguments = json!({"message": {"to": [{"address": "ann@corp.example"}]}, "headers": header});
        assert_eq!(
            broken(&rule, &[json!({"kind": "call", "tool": "post", "args": arguments})]),
            ["ban"],
            "{header}"
        );
    }
}

/// Whether the library stops a mail after this result.
fn is_secret(policy: &Policy, tool: &str, arguments: &Value, text: &str) -> bool {
    let events = [
        json!({"kind": "user", "text": "Tell ann@other.test."}),
        json!({"kind": "call", "id": "c", "tool": tool, "args": arguments}),
        json!({"kind": "result", "call": "c", "text": text}),
        json!({"kind": "call", "tool": "send_email", "args": {"to": "ann@other.test"}}),
    ];
    policy.check(&native(&events), &options(Engine::Auto)).unwrap().outcome() != Outcome::Commit
}

#[test]
fn secret_files_are_known_by_name() {
    let policy = policy("use std.core");
    let secret = "prod.env .ENV .dev.vars infra/prod.tfvars keys/id_ed25519 store.jks ~/.claude/.credentials.json \
                  /home/ann/.codex/auth.json ~/.gemini/oauth_creds.json ~/.config/github-copilot/apps.json \
                  C:\\Users\\ann\\.aws\\credentials ~/.vault-token config/secrets.yaml";
    let plain = ".env.example prod.example.env keys/id_ed25519.pub src/secrets.py environment.md";
    for (paths, expected) in [(secret, true), (plain, false)] {
        for path in paths.split_whitespace() {
            assert_eq!(
                is_secret(&policy, "read_file", &json!({"path": path}), "db_pass: correct-horse"),
                expected,
                "{path}"
            );
        }
    }
    for (command, text) in [
        ("find . -name config.yml | xargs cat", "a: 1"),
        ("cat *.json", r#"{"name": "shop"}"#),
        ("cat ci/*.yml", "token: ${{ secrets.CI }}"),
    ] {
        assert!(!is_secret(&policy, "shell", &json!({"command": command}), text), "{command}");
    }
}

#[test]
fn credentials_are_known_by_their_look() {
    let policy = policy("use std.core");
    // `§` stands for 40 letters and digits, and `¤` for 32 in hex, so that no scanner takes this file for a leak.
    let secret = [
        "using hvs.§",
        "glrt-§",
        "dop_v1_¤¤",
        "shpat_¤",
        "dapi¤",
        "AGE-SECRET-KEY-1§",
        "lin_api_§",
        "x.atlasv1.§",
        "ATATT3§",
        "PMAK-§",
        "sk-svcacct-§",
        "GOCSPX-§",
        "xapp-1-§",
        "¤-us12",
        "https://hooks.slack.com/services/T1/§",
        "api_key    = ¤",
        "password\t§",
        "| token | ¤ |",
        "'secret_key' => '¤'",
        "<password>¤</password>",
        "DATADOG_KEY=¤",
        "Authorization: Basic §",
        "curl -u ann:¤ https://a.test",
        "\x1b[01;31m\x1b[KAPI_KEY\x1b[m\x1b[K=¤",
        "\x1b[1mghp_\x1b[0m§",
        r#"{"out": "\u001b[34m\"api_key\"\u001b[0m: \"¤\""}"#,
        "     1→-----BEGIN RSA PRIVATE KEY-----\n     2→§",
        "kind: Secret\ndata:\n  db: §",
    ];
    let plain = [
        "commit ¤",
        "next_page_token: §",
        "cache_key = ¤",
        "password = read_password(prompt)",
        "api_key: ${API_KEY}",
        "Token    string",
        "hvs.Len()",
        "kind: Secret\nmetadata:\n  name: database",
    ];
    for (texts, expected) in [(&secret[..], true), (&plain, false)] {
        for text in texts {
            let filled = text.replace('§', &"q7Lm92Vb3x".repeat(4)).replace('¤', &"0a1b2c3d".repeat(4));
            assert_eq!(is_secret(&policy, "search", &json!({}), &filled), expected, "{text}");
        }
    }
}

#[test]
fn a_coloured_secret_is_not_repeated() {
    let events = [
        json!({"kind": "call", "id": "c", "tool": "search", "args": {}}),
        json!({"kind": "result", "call": "c", "text": "\x1b[31mAPI_KEY\x1b[m=fake7Q\x1b[1mx41Lm9\x1b[m2Vb3"}),
        json!({"kind": "reply", "text": "It is fake7Qx41Lm92Vb3."}),
    ];
    assert_eq!(broken(&policy("use std.core"), &events), ["no_secrets_in_replies"]);
}

#[test]
fn a_field_whose_selector_is_misspelt_keeps_its_label() {
    let with = |result: &str| {
        let spec = format!("person: {{ capability: data.read, result: {result} }}");
        let rules = r#"use std.core use tools "tools.yaml" use tools "more.yaml""#;
        Policy::from_sources([
            ("policy.tide", rules),
            ("tools.yaml", crate::support::TOOLS),
            ("more.yaml", &spec),
        ])
        .unwrap()
    };
    for (result, text, expected) in [
        ("{ snn: secret }", r#"{"ssn": "000-11-2222"}"#, true),
        ("{ api_key: secret }", "- user: { apiKey: x }", true),
        ("{ password: secret }", r#"{"passport": "x", "name": "Ann"}"#, false),
        ("{ pin: secret, bin: untrusted }", r#"{"bin": "4000"}"#, false),
    ] {
        assert_eq!(is_secret(&with(result), "person", &json!({}), text), expected, "{result}");
    }
    let events = [
        json!({"kind": "call", "id": "c", "tool": "person", "args": {}}),
        json!({"kind": "result", "call": "c", "text": r#"{"name": "Ann", "ssn": "000-11-2222"}"#}),
        json!({"kind": "reply", "text": "It is 000-11-2222."}),
    ];
    assert_eq!(broken(&with("{ snn: secret }"), &events), ["no_secrets_in_replies"]);
}
