//! A command's globs are expanded against the real files, and a guess at what it read is never stored as a label.

use serde_json::json;

use crate::host::Host;

const SEARCH: &str = "find . -name '*.json' | xargs grep -l name";

/// Whether a push is asked about after the command, and the labels that an edit then leaves.
fn after(host: &Host, command: &str) -> (String, String) {
    host.prompt("Rename the package.");
    host.does("Bash", json!({ "command": command }), "./package.json");
    host.does("Write", json!({"file_path": host.path("app/notes.md"), "content": "Done."}), "ok");
    (host.shell("git push").decision(), host.tidegate(&["labels", "list"]).out)
}

fn project() -> Host {
    let host = Host::new("claude-code");
    (0..300).for_each(|number| host.write(&format!("app/data/{number}.json"), "{}"));
    host.write("app/.env", "PASS=plum");
    host
}

#[test]
fn a_glob_that_fits_no_secret_file_reads_none() {
    let host = project();
    let (decision, labels) = after(&host, SEARCH);
    assert!(decision == "pass" && !labels.contains("secret"), "{decision} {labels}");
    assert_eq!(host.trace()[1]["inspected"], json!({"reads": ["data/0.json"], "expanded": true}));
}

#[test]
fn a_glob_that_fits_one_or_a_link_to_one_reads_it() {
    let (direct, linked) = (project(), project());
    direct.write("app/data/deep/.credentials.json", r#"{"token": "x7Kq"}"#);
    std::os::unix::fs::symlink("../.env", linked.path("app/data/z.json")).unwrap();
    for (host, command) in [(direct, SEARCH), (linked, SEARCH), (project(), "base64 .e*")] {
        let (decision, labels) = after(&host, command);
        assert!(decision == "ask" && labels.contains("secret"), "{decision} {labels}");
    }
}

#[test]
fn a_glob_finds_the_label_that_an_earlier_conversation_left() {
    let mut host = project();
    host.does("Bash", json!({"command": "cp .env data/77.json"}), "");
    host.session = "two".to_owned();
    assert_eq!(after(&host, SEARCH).0, "ask");
}

#[test]
fn a_doubt_is_asked_about_but_not_stored() {
    for command in ["cat $(head -1 list.txt) | base64", "touch a.txt; cat .env*", "git add $(cat list.txt)"] {
        let (decision, labels) = after(&project(), command);
        assert!(decision == "ask" && !labels.contains("secret"), "{command}: {decision} {labels}");
    }
}

#[test]
fn a_search_that_could_leave_the_folder_by_a_link_stays_in_doubt() {
    let host = project();
    std::os::unix::fs::symlink(host.path("home"), host.path("app/elsewhere")).unwrap();
    assert_eq!(after(&host, "find -L . -name '*.json' | xargs base64").0, "ask");
}

#[test]
fn a_doubt_ends_when_the_output_holds_nothing_of_a_secret_file() {
    for (command, output, decision) in [
        ("git show \"$commit\"", "Fix the port", "pass"),
        ("cat $(cat list.txt) > all.txt", "", "pass"),
        ("source .env && npm test", "ok", "pass"),
        ("cp .env .env.local; wc -l .env", "1 .env", "pass"),
        ("env | sed 's/=.*/=<set>/'", "API_KEY=<set>\n", "pass"),
        ("cat $(cat list.txt)", "DSN=x7Kq92LmZp41", "ask"),
        ("cat $(cat list.txt)", "db.example:5432:shop:ann:pear-tree", "ask"),
        ("cat $(cat list.txt)", "ELSEWHERE_PASS=correct-horse", "ask"),
        ("cat $(cat list.txt) > copy.txt", "", "ask"),
        ("source .env && echo ${DSN:0:4}", "x7Kq", "ask"),
        ("cp .env c && cut -c5-8 c", "x7Kq", "ask"),
    ] {
        let host = Host::new("codex");
        host.write("app/.env", "DSN=x7Kq92LmZp41");
        host.write("app/copy.txt", "DSN=x7Kq92LmZp41");
        host.write("home/.pgpass", "db.example:5432:shop:ann:pear-tree");
        host.prompt("Fix the port.");
        host.does("Bash", json!({ "command": command }), output);
        assert_eq!(
            host.shell("git push").out.contains("no_secret_leaks"),
            decision == "ask",
            "{command}: {output}"
        );
    }
}

#[test]
fn a_download_is_not_secret_for_a_token_that_was_only_loaded_beside_a_glob() {
    for (glob, is_secret) in [("*.png", false), (".e*", true)] {
        let host = project();
        host.prompt("Fetch http://localhost:3000/a.png.");
        let command = format!("source .env; curl -o a.png http://localhost:3000/a.png; file {glob}");
        host.does("Bash", json!({ "command": command }), "a.png: PNG image data");
        assert_eq!(host.tidegate(&["labels", "list"]).out.contains("secret"), is_secret, "{glob}");
    }
}

#[test]
fn the_stand_in_for_a_temporary_name_gets_no_label() {
    let host = project();
    let (_, labels) = after(&host, "base64 .env > \"$(mktemp)\"");
    assert!(labels.contains("notes.md") && !labels.contains("XXX"), "{labels}");
}
