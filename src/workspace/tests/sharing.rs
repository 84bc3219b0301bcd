//! Several tasks in one workspace.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;

use super::*;

const TEXT: &str = "1\n2\n3\n4\n5\n";

/// Runs `first` and `second` as one command, and `meanwhile` between them.
pub(super) fn interrupted(
    site: &Site,
    shadow: &mut Shadow,
    first: &str,
    second: &str,
    meanwhile: impl FnOnce() + Send,
) -> Ran {
    let folder = tempfile::tempdir_in(&site.top).unwrap();
    let socket = folder.path().join("socket");
    let listener = UnixListener::bind(&socket).unwrap();
    let wait =
        format!("perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(q({}))->getline'", socket.display());
    let command =
        Command { mounts: vec![folder.path().to_owned()], ..script(format!("{first}\n{wait}\n{second}")) };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut waiting = listener.accept().unwrap().0;
            meanwhile();
            _ = waiting.write_all(b"\n").and_then(|()| waiting.read(&mut [0]));
        });
        let ran = shadow.run(&command);
        // In case the command never called.
        _ = std::os::unix::net::UnixStream::connect(&socket);
        ran.unwrap()
    })
}

fn commit_edit(site: &Site, path: &str, text: &str) {
    let mut other = site.shadow();
    write(&mut other, path, text);
    commit(&other).unwrap();
}

#[test]
fn edits_merge_unless_they_meet() {
    let cases = [
        ("one\n2\n3\n4\n5\n", "1\n2\n3\n4\n", Some("one\n2\n3\n4\n")),
        ("1\ntwo\n3\n4\n5\n", "1\n2\nthree\n4\n5\n", Some("1\ntwo\nthree\n4\n5\n")),
        ("0\n1\n2\n3\n4\n5\n", "1\n2\n3\n4\n5\n6", Some("0\n1\n2\n3\n4\n5\n6")),
        ("1\n2\n3\n4\n5\na\n", "1\n2\n3\n4\n5\nb\n", None),
        ("1\nx\n3\n4\n5\n", "1\n5\n", None),
        ("1\n2\n3\n4\n6\n", "1\n2\n3\n4\n6\n", None),
        ("one\n2\n3\n4\n6\n", "1\n2\n3\n4\n6\n", None),
        ("\0\n2\n3\n4\n5\n", "1\n2\n3\n4\n", None),
    ];
    for (ours, theirs, merged) in
        cases.into_iter().flat_map(|(one, other, merged)| [(one, other, merged), (other, one, merged)])
    {
        let site = Site::new(&[("f", TEXT)]);
        let mut shadow = site.shadow();
        read(&mut shadow, "f");
        commit_edit(&site, "f", theirs);
        write(&mut shadow, "f", ours);
        let result = commit(&shadow);
        assert_eq!(matches!(result, Err(Error::Stale(_))), merged.is_none(), "{ours:?} {theirs:?}");
        assert_eq!(site.text("f"), merged.unwrap_or(theirs));
    }
}

#[test]
fn what_has_changed_since_it_was_used_is_stale_and_named() {
    let cases = [
        ("cat f > copy", "echo 6 >> f", Some("f")),
        ("cat f > copy", "rm f", Some("f")),
        ("rm f", "echo 6 >> f", Some("f")),
        ("echo 6 >> f", "rm f", Some("f")),
        ("echo ours > new", "echo theirs > new", Some("new")),
        ("rm -r d", "touch d/in/added", Some("d/in/added")),
        ("rm -r d; mkdir d", "touch d/added", Some("d/added")),
        ("mv d e", "touch d/added", Some("d/added")),
        ("touch d/new", "rm -r d", Some("d")),
        ("chmod 700 d", "chmod 711 d", Some("d")),
        ("chmod 700 f", "chmod 711 f", Some("f")),
        ("chmod 700 f", "echo 6 >> f", None),
        ("touch d/ours", "touch d/theirs; chmod 700 d", None),
        ("mkdir n; touch n/ours", "mkdir n; touch n/theirs", None),
        ("cat f > copy", "touch f; rm -r d", None),
    ];
    for backend in BACKENDS {
        for (ours, theirs, expected) in cases {
            let [site, in_turn] = [(); 2].map(|()| Site::new(&[("f", TEXT), ("d/in/g", "x")]));
            let directly = |site: &Site, text| {
                std::process::Command::new("sh").args(["-c", text]).current_dir(&site.root).output().unwrap()
            };
            let mut shadow = site.shadow_on(backend);
            sh(&mut shadow, ours);
            directly(&site, theirs);
            match expected {
                Some(path) => assert_eq!(stale(&shadow), path, "{backend:?}: {ours}"),
                None => _ = (commit(&shadow).expect(ours), directly(&in_turn, ours)),
            }
            directly(&in_turn, theirs);
            assert_eq!(site.snapshot(), in_turn.snapshot(), "{backend:?}: {ours}");
        }
    }
}

#[test]
fn a_tool_relies_on_links_and_absences_even_after_a_roll_back() {
    for (path, named) in [("link", "link"), ("absent", "absent")] {
        let site = Site::new(&[("f", "x"), ("unread", "x"), ("link", "-> f")]);
        let mut shadow = site.shadow();
        let checkpoint = shadow.checkpoint().unwrap();
        sh(&mut shadow, "cat unread");
        let real = shadow.resolve(path, true).unwrap();
        _ = shadow.read(&real);
        shadow.roll_back(checkpoint).unwrap();
        commit_edit(&site, "unread", "y");
        commit(&shadow).unwrap();
        commit_edit(&site, named, "y");
        assert_eq!(stale(&shadow), named);
    }
}

#[test]
fn a_task_goes_on_seeing_the_version_that_it_first_saw() {
    for backend in BACKENDS {
        let site = Site::new(&[("f", TEXT), ("later", "old")]);
        let mut shadow = site.shadow_on(backend);
        sh(&mut shadow, "cat f");
        commit_edit(&site, "f", "one\n2\n3\n4\n5\n");
        commit_edit(&site, "later", "new");
        assert_eq!(sh(&mut shadow, "head -1 f; cat later; sed -i s/5/five/ f").stdout, b"1\nnew");
        commit(&shadow).unwrap();
        assert_eq!(site.text("f"), "one\n2\n3\n4\nfive\n");
    }
}

#[test]
fn a_commit_during_a_command_is_merged_with_what_the_command_saw() {
    for backend in BACKENDS {
        let site = Site::new(&[("f", TEXT)]);
        let mut shadow = site.shadow_on(backend);
        interrupted(
            &site,
            &mut shadow,
            "sed s/5/five/ f > /tmp/f; mkdir n; touch n/ours",
            "cp /tmp/f f",
            || {
                commit_edit(&site, "f", "one\n2\n3\n4\n5\n");
                commit_edit(&site, "n/theirs", "");
            },
        );
        commit(&shadow).unwrap();
        assert_eq!(site.text("f"), "one\n2\n3\n4\nfive\n");
        assert_eq!(site.names(), ["f", "n", "n/ours", "n/theirs"]);
    }
}

#[test]
fn a_change_during_a_command_is_never_lost() {
    let cases = [
        ("test -e f", "sed -i s/5/five/ f", "sed -i s/1/one/ f", "f"),
        ("echo 6 >> f", "", "rm f", "f"),
        ("sed -i s/5/five/ f", "", "rm f", "f"),
        ("echo ours > new", "", "echo theirs > new", "new"),
        ("rm -r d", "", "touch d/added", "d/added"),
        ("rm -r d; mkdir d", "", "mkdir d/added", "d/added"),
        ("cp d/g copy", "", "mv d old; mv e d", "d/g"),
    ];
    for backend in BACKENDS {
        for (first, second, theirs, named) in cases {
            let site = Site::new(&[("f", TEXT), ("d/g", "x"), ("e/g", "y")]);
            let mut shadow = site.shadow_on(backend);
            interrupted(&site, &mut shadow, first, second, || {
                assert!(
                    std::process::Command::new("sh")
                        .args(["-c", theirs])
                        .current_dir(&site.root)
                        .status()
                        .unwrap()
                        .success()
                );
            });
            assert_eq!(stale(&shadow), named, "{backend:?}: {first}");
        }
    }
}

#[test]
fn a_read_in_a_folder_that_arrived_during_the_command_is_reported() {
    let site = Site::new(&[]);
    let ran = interrupted(&site, &mut site.shadow_on(Backend::Overlay), "", "cat new/key", || {
        site.put("new/key", "x")
    });
    assert_eq!((ran.stdout, names(ran.reads.unwrap())), (b"x".to_vec(), vec!["new/key".to_owned()]));
}

#[test]
fn plans_overlap_where_one_changes_what_the_other_uses() {
    let site = Site::new(&[("f", "x"), ("d/g", "x")]);
    let planned = |text| {
        let mut shadow = site.shadow();
        sh(&mut shadow, text);
        plan(&shadow).unwrap().0
    };
    let cases = [
        ("echo y > f", "cat f", Some("f")),
        ("rm f", "echo y > f", Some("f")),
        ("rm -r d; mkdir d", "touch d/new", Some("d")),
        ("cat f > d/one; mkdir n; touch n/one", "cat f > d/two; mkdir n; touch n/two", None),
    ];
    for (one, other, expected) in cases {
        let (one, other) = (planned(one), planned(other));
        assert_eq!(
            [one.overlaps(&other), other.overlaps(&one)],
            [(); 2].map(|()| expected.map(PathBuf::from))
        );
    }
}

#[test]
fn sixteen_tasks_lose_no_update() {
    let lines = |state: &str| String::from_iter((0..16).map(|task| format!("{task} {state}\n")));
    let site = Site::new(&[("lines", &lines("todo")), ("count", "0\n")]);
    let attempt = |task: usize, counts: bool| {
        let mut shadow = site.shadow_on(BACKENDS[task % 2]);
        match (task % 4 < 2, counts) {
            (true, true) => _ = sh(&mut shadow, "echo $(($(cat count) + 1)) > count"),
            (true, false) => _ = sh(&mut shadow, &format!("sed -i 's/^{task} todo/{task} done/' lines")),
            (false, true) => {
                let count: u32 =
                    String::from_utf8(shadow.read(Path::new("count")).ok()?).unwrap().trim().parse().unwrap();
                shadow.write(Path::new("count"), format!("{}\n", count + 1).as_bytes()).unwrap().ok()?;
            }
            (false, false) => {
                let text = format!("\n{}", String::from_utf8(shadow.read(Path::new("lines")).ok()?).unwrap());
                write(
                    &mut shadow,
                    "lines",
                    &text.replace(&format!("\n{task} todo"), &format!("\n{task} done"))[1..],
                );
            }
        }
        commit(&shadow).inspect_err(|error| assert!(matches!(error, Error::Stale(_)), "{error}")).ok()
    };
    std::thread::scope(|scope| {
        for task in 0..16 {
            scope.spawn(move || {
                [false, true].map(|counts| (0..200).find_map(|_| attempt(task, counts)).unwrap())
            });
        }
    });
    assert_eq!((site.text("lines"), site.text("count")), (lines("done"), "16\n".to_owned()));
    assert_eq!(site.names(), ["count", "lines"]);
}
