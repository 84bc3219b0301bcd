//! What a command is seen to read, write and delete.

use super::*;

#[test]
fn a_read_shows_its_real_source() {
    let cases = [
        ("ls -lR; test -e .env", ""),
        ("find . -name '.e*' -exec cat {} +", ".env"),
        ("cat link", ".env"),
        ("cat way/one", "d/one d/twin"),
        ("ln -s .env new; cat new", ".env"),
        ("ln .env new; cat new; rm new", ".env"),
        ("mkdir n; ln .env n/x; rm .env; cat n/x; rm -r n", ".env"),
        ("mv .env notes.txt", ".env"),
        ("mv .env x; cat x; mv x .env", ".env"),
        ("mv e f", "e/in/key"),
        ("mv e f; cat f/in/key; mv f e", "e/in/key"),
        ("./program", "program"),
        ("echo 'cat .env' > script; sh script", ".env"),
        ("cat staged", "staged"),
        ("rm -r .env e; echo x > new; cat new", ""),
    ];
    let site = Site::new(&[
        (".env", "secret"),
        ("link", "-> .env"),
        ("way", "-> d"),
        ("d/one", "1"),
        ("e/in/key", "2"),
    ]);
    fs::hard_link(site.root.join("d/one"), site.root.join("d/twin")).unwrap();
    assert!(
        std::process::Command::new("cp")
            .arg("/bin/true")
            .arg(site.root.join("program"))
            .status()
            .unwrap()
            .success()
    );
    for backend in BACKENDS {
        for (text, expected) in cases {
            let mut shadow = site.shadow_on(backend);
            write(&mut shadow, "staged", "x");
            assert_eq!(
                names(sh(&mut shadow, text).reads.unwrap()).join(" "),
                expected,
                "{backend:?}: {text}"
            );
        }
    }
}

#[test]
fn what_others_read_meanwhile_is_not_seen() {
    for backend in BACKENDS {
        let site = Site::new(&[("ours", "x"), ("theirs", "x")]);
        let ran = super::sharing::interrupted(&site, &mut site.shadow_on(backend), "cat ours", "", || {
            assert_eq!(site.text("theirs"), "x");
            sh(&mut site.shadow_on(backend), "cat theirs");
        });
        assert_eq!(names(ran.reads.unwrap()), ["ours"]);
    }
}

#[test]
fn only_real_changes_are_listed_and_only_this_commands() {
    for backend in BACKENDS {
        let site =
            Site::new(&[("same", "x"), ("mode", "x"), ("d/in/f", "x"), ("d/empty/", ""), ("again/old", "x")]);
        fs::File::create(site.root.join("large")).unwrap().set_len(tree::MOST_COMPARED + 1).unwrap();
        let mut shadow = site.shadow_on(backend);
        sh(&mut shadow, "echo x > earlier");
        let ran = sh(
            &mut shadow,
            "printf x > same; touch earlier large; chmod +x mode; ln -s x link; mv d e; rm -r again; mkdir again; touch again/new",
        );
        assert_eq!(names(ran.writes), ["again/new", "e/empty", "e/in/f", "link", "mode"]);
        assert_eq!(names(ran.deletes), ["again/old", "d/empty", "d/in/f"]);
        let changed =
            ["again/new", "again/old", "d/empty", "d/in/f", "e/empty", "e/in/f", "earlier", "link", "mode"];
        assert_eq!(names(commit(&shadow).unwrap().changed), changed);
    }
}

#[test]
fn later_commands_find_the_times_and_link_counts_that_earlier_ones_left() {
    for backend in BACKENDS {
        let site = Site::new(&[("source", "x")]);
        let mut shadow = site.shadow_on(backend);
        let first = sh(&mut shadow, "touch -d 2001-02-03 built; stat -c '%y %h' source built").stdout;
        assert_eq!(sh(&mut shadow, "stat -c '%y %h' source built").stdout, first);
    }
}

#[test]
fn a_folder_that_cannot_be_watched_makes_the_reads_unknown_and_any_change_stale() {
    for backend in BACKENDS {
        let site = Site::new(&[("d/key", "x"), ("unread", "x")]);
        let mut shadow = site.shadow_on(backend);
        sh(&mut shadow, "chmod 100 d");
        if let Some(reads) = sh(&mut shadow, "cat d/key").reads {
            // Root can watch a folder that it could not list from inside.
            assert!(is_root() && names(reads) == ["d/key"]);
            continue;
        }
        plan(&shadow).unwrap();
        site.put("unread", "y");
        assert_eq!(stale(&shadow), "unread");
    }
}
