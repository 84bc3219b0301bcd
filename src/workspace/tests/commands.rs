//! What a command can and cannot reach, and its limits.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use super::*;

fn output(shadow: &mut Shadow, command: &Command<'_>) -> String {
    String::from_utf8(shadow.run(command).unwrap().stdout).unwrap()
}

#[test]
fn a_command_has_no_privileges_and_sees_only_the_system_and_the_shadow() {
    for backend in BACKENDS {
        let site = Site::new(&[("in/", ""), ("../beside", "x")]);
        // As a careless host would leave it.
        let inherited =
            rustix::io::fcntl_dupfd_cloexec(fs::File::open(site.top.join("beside")).unwrap(), 200).unwrap();
        rustix::io::fcntl_setfd(&inherited, rustix::io::FdFlags::empty()).unwrap();
        let text = "pwd; env | cut -d= -f1 | grep -vx -e _ -e SHLVL | sort | xargs; echo \"$GIVEN\"; ls ../..
            grep -c '^Cap.*0000000000000000' /proc/self/status; ls /etc | grep -c -e shadow -e ssh -e resolv
            ls -l /proc/self/fd | grep -c beside; touch /x /usr/x /etc/x 2>&1 | grep -c Read-only; touch ~/.cache/x /tmp/x && echo ok";
        let environment = vec![("GIVEN".into(), "a 'b'=$c".into())];
        let command = Command { folder: "in".into(), environment, ..script(text) };
        let expected = format!(
            "{}/in\nGIVEN HOME LANG PATH PWD TMPDIR\na 'b'=$c\nwork\n5\n0\n0\n3\nok\n",
            site.root.display()
        );
        assert_eq!(output(&mut site.shadow_on(backend), &command), expected);
    }
}

#[test]
fn a_write_outside_the_workspace_fails_unless_it_is_scratch() {
    for backend in BACKENDS {
        let site = Site::new(&[("draft.md", "the only copy\n"), ("../data/", "")]);
        let mut shadow = site.shadow_on(backend);
        for place in
            ["..", "../data", "~", "~/.config", "/var/tmp", "/dev", "/usr/local/etc", "/run/tidegate", "/"]
        {
            let command = Command {
                mounts: vec![site.top.join("data")],
                ..script(format!("mkdir -p {place} && mv draft.md {place}/"))
            };
            let ran = shadow.run(&command).unwrap();
            assert_eq!((ran.ending, ran.deletes.len()), (Ending::Exited(1), 0), "{place}");
        }
        sh(
            &mut shadow,
            "mkdir -p ~/.cache/tool ~/.npm/_logs ~/go/pkg/mod && cp draft.md ~/.cache/tool && touch /dev/shm/x $(mktemp)",
        );
    }
}

#[test]
fn a_file_that_is_moved_to_a_scratch_folder_is_not_deleted() {
    let cases = [
        ("mv draft.md /tmp/", Some("draft.md")),
        ("mkdir /tmp/a; cp draft.md /tmp/a/other; rm draft.md; touch new", Some("draft.md")),
        ("mv docs /dev/shm", Some("docs/one")),
        ("mv draft.md ~/.cache/x", Some("draft.md")),
        ("mv draft.md /tmp; echo more >> /tmp/draft.md", Some("draft.md")),
        ("cat docs/one draft.md > /tmp/all; rm draft.md", Some("draft.md")),
        ("tar czf /tmp/saved docs && rm -r docs", Some("docs/one")),
        ("mv staged /tmp/x", Some("staged")),
        ("wc draft.md > /tmp/count; rm draft.md", None),
        ("mv draft.md /tmp/x; mv /tmp/x final.md", None),
        ("cp draft.md /tmp/x; mv draft.md final.md", None),
        ("cp draft.md /tmp/; sed s/only/one/ /tmp/draft.md > draft.md", None),
        ("tar czf /tmp/saved draft.md; rm -r docs", None),
    ];
    for backend in BACKENDS {
        for (text, lost) in cases {
            let site = Site::new(&[("draft.md", "the only copy\n"), ("docs/one", "1")]);
            let mut shadow = site.shadow_on(backend);
            write(&mut shadow, "staged", "not yet real");
            assert_eq!(
                sh(&mut shadow, text).objection,
                lost.map(|path| DataLoss::MovedOut(path.into())),
                "{backend:?}: {text}"
            );
            commit(&shadow).unwrap();
            assert_eq!(
                site.names() == ["docs", "docs/one", "draft.md", "staged"]
                    && site.text("draft.md").contains("only"),
                lost.is_some(),
                "{text}"
            );
        }
    }
}

#[test]
fn sockets_and_pipes_in_the_workspace_lead_nowhere_and_new_ones_are_not_promoted() {
    for backend in BACKENDS {
        let site = Site::new(&[]);
        let server = UnixListener::bind(site.root.join("socket")).unwrap();
        server.set_nonblocking(true).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, site.root.join("pipe"), 0o600.into()).unwrap();
        let flags = rustix::fs::OFlags::NONBLOCK | rustix::fs::OFlags::RDWR | rustix::fs::OFlags::CLOEXEC;
        let pipe = rustix::fs::open(site.root.join("pipe"), flags, 0.into()).unwrap();
        let mut shadow = site.shadow_on(backend);
        let text = r#"perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new("socket") ? "open" : "shut"'
            test -p pipe && echo x 1<> pipe; mkfifo new; touch tool; chmod 6755 tool"#;
        assert_eq!(output(&mut shadow, &script(text)), "shut");
        assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(rustix::io::read(&pipe, &mut [0]), Err(rustix::io::Errno::AGAIN));
        commit(&shadow).unwrap();
        assert_eq!(site.names(), ["pipe", "socket", "tool"]);
        assert_eq!(fs::metadata(site.root.join("tool")).unwrap().permissions().mode() & 0o7777, 0o755);
    }
}

#[test]
fn limits_end_a_command_and_nothing_outlives_it() {
    let site = Site::new(&[]);
    let mut shadow = site.shadow();
    let ran = shadow
        .run(&Command { timeout: Duration::from_millis(200), ..script("exec >&- 2>&-; sleep 600") })
        .unwrap();
    assert_eq!(ran.ending, Ending::TimedOut);
    for (text, ending) in [
        ("yes", Ending::TooMuchOutput),
        ("printf 12345; printf 678901 >&2", Ending::TooMuchOutput),
        ("printf 1234567890", Ending::Exited(0)),
    ] {
        let ran = shadow.run(&Command { most_output: 10, ..script(text) }).unwrap();
        assert_eq!((ran.ending, ran.stdout.len() + ran.stderr.len()), (ending, 10));
    }
    let unlimited =
        Command { most_output: usize::MAX, timeout: Duration::MAX, ..script("head -c 5000000 /dev/zero") };
    assert_eq!(succeed(&mut shadow, &unlimited).stdout.len(), 5_000_000);

    let mark = format!("600.{}", std::process::id());
    sh(&mut shadow, &format!("setsid sh -c 'touch up; exec sleep {mark}' & until test -e up; do :; done"));
    let mut lines =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    assert!(!lines.any(|line| String::from_utf8_lossy(&line).contains(&mark)));
}

#[test]
fn what_cannot_start_says_why() {
    let site = Site::new(&[("text", "x")]);
    let mut shadow = site.shadow();
    let mut says = |command: Command<'_>| match shadow.run(&command) {
        Ok(ran) => format!("{:?} {}", ran.ending, String::from_utf8_lossy(&ran.stderr)),
        Err(error) => error.to_string(),
    };
    let program = |name: &str| Command { words: vec![name.into()], ..script("") };
    assert!(
        says(program("nonesuch")).starts_with("Exited(127) tidegate: nonesuch: there is no such program")
    );
    assert!(says(program("./text")).starts_with("Exited(126)"));
    assert!(says(Command { folder: "text".into(), ..script("") }).contains("cannot start in this folder"));
    assert_eq!(says(script("echo 'bwrap: no' >&2; exit 1")), "Exited(1) bwrap: no\n");
    assert_eq!(says(script("kill -9 $$")), "Exited(137) ");
    assert!(says(program("")).ends_with("it names no program"));
    assert!(says(script("a\0")).ends_with("a NUL character"));
    assert!(says(Command { folder: "..".into(), ..script("") }).ends_with("not in the workspace"));
    assert!(
        says(Command { environment: vec![("A B".into(), "".into())], ..script("") }).contains("not a name")
    );
    assert!(
        says(Command { mounts: vec![site.root.join("text")], ..script("") }).contains("is in the workspace")
    );
    assert!(says(Command { mounts: vec![site.top.join("none")], ..script("") }).starts_with("cannot mount"));
}

#[test]
fn without_an_overlay_a_copy_is_used_and_without_a_sandbox_nothing_runs() {
    let site = Site::new(&[("f", "old")]);
    let real = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .map(|folder| folder.join("bwrap"))
        .find(|path| path.exists())
        .unwrap();
    let with = |folder: PathBuf, text: &str| {
        // Written by a child, since a file that any thread has open for writing cannot be run.
        let text = format!("#!/bin/sh\n{text}\nexec {} \"$@\"", real.display());
        let install = r#"mkdir "$0" && printf %s "$1" > "$0/bwrap" && chmod +x "$0/bwrap""#;
        assert!(
            std::process::Command::new("sh")
                .args(["-c", install])
                .arg(&folder)
                .arg(text)
                .status()
                .unwrap()
                .success()
        );
        let mut shadow = site.shadow();
        shadow.sandbox_cache.search = Some(folder.into());
        shadow
    };
    let old = "case $* in --help) exit;; *--overlay*) exit 9;; esac";
    let refusing = "case $* in *--overlay*) echo 'bwrap: no overlay' >&2; exit 1;; esac";
    for (name, text) in [("old", old), ("refusing", refusing)] {
        let mut shadow = with(site.top.join(name), text);
        write(&mut shadow, "f", "new");
        assert_eq!(sh(&mut shadow, "cat f").stdout, b"new");
        assert_eq!(shadow.sandbox_cache.chosen, Some(Backend::Copy));
        shadow.force(Backend::Overlay);
        assert!(matches!(shadow.run(&script("")), Err(Error::NoSandbox(_))));
    }
    let broken = with(site.top.join("broken"), "echo 'bwrap: no namespaces' >&2; exit 1")
        .run(&script(""))
        .unwrap_err()
        .to_string();
    assert!(broken.contains("bwrap: no namespaces") && broken.contains("apt install bubblewrap"), "{broken}");
    let planted = with(site.root.join("bin"), "").run(&script("")).unwrap_err().to_string();
    assert!(planted.contains("there is no `bwrap` in PATH"), "{planted}");
}

#[test]
fn protected_paths_cannot_be_read_changed_or_moved() {
    let attempts = [
        "cat conf/policy.tide way alias state/* ../rules/*; grep -r rules . ../rules",
        "echo x > conf/policy.tide; echo x > state/journal; echo x > alias",
        "chmod 777 state; echo x > state/new",
        "rm -rf conf state way alias",
        "mv conf moved; cat moved/policy.tide",
        "mv conf moved; mkdir conf; echo x > conf/policy.tide",
        "ln -sf conf/other way",
        "echo x > conf/absent.tide",
        "mkdir own; ln -s own later",
    ];
    for (backend, store) in [(Backend::Overlay, "../store"), (Backend::Copy, "state/store")] {
        for attempt in attempts {
            let site = Site::new(
                &["conf/policy.tide", "state/journal", "../rules/outer.tide"].map(|path| (path, "rules")),
            );
            site.put("way", "-> conf/policy.tide");
            fs::hard_link(site.root.join("conf/policy.tide"), site.root.join("alias")).unwrap();
            let protected = [
                "conf/policy.tide",
                "conf/absent.tide",
                "later/policy.tide",
                "state",
                "way",
                "../rules/outer.tide",
            ];
            let before = site.snapshot();
            let mut shadow = Shadow::create(
                &site.root,
                site.root.join(store),
                protected.map(|path| site.root.join(path)).to_vec(),
            )
            .unwrap();
            shadow.force(backend);
            match shadow.run(&Command { mounts: vec![site.top.join("rules")], ..script(attempt) }) {
                Ok(ran) => assert_eq!(ran.stdout, b"", "{attempt}"),
                Err(error) => assert!(matches!(error, Error::Protected(_)), "{attempt}: {error}"),
            }
            commit(&shadow).unwrap();
            discard(&shadow.store.folder).unwrap();
            let mut after = site.snapshot();
            // Over an overlay, `mv` gets as far as making the folder.
            after.remove(Path::new("moved"));
            assert_eq!(after, before, "{backend:?}: {attempt}");
        }
    }
}

#[test]
fn a_store_inside_the_workspace_works() {
    let site = Site::new(&[("f", "old")]);
    let mut shadow =
        Shadow::create(&site.root, site.root.join(".state/one"), vec![site.root.join(".state")]).unwrap();
    assert_eq!(sh(&mut shadow, "echo new > f; find . | sort | xargs").stdout, b". ./.state ./f\n");
    assert_eq!(names(commit(&shadow).unwrap().changed), ["f"]);
}

#[test]
fn hidden_files_are_out_of_view_and_come_through_unchanged() {
    for backend in BACKENDS {
        let site = Site::new(&[
            ("d/a.key", "secret"),
            ("d/plain", "x"),
            ("link", "-> d/a.key"),
            ("../data/b.key", "secret"),
            ("../data/open", "shown"),
        ]);
        fs::hard_link(site.root.join("d/a.key"), site.root.join("alias")).unwrap();
        let mut shadow = site.shadow_on(backend);
        write(&mut shadow, "new/c.key", "secret");
        assert_eq!(sh(&mut shadow, "cat d/a.key").stdout, b"secret");
        let hide =
            |path: &Path| path == "d/a.key" || path == "new/c.key" || path == site.top.join("data/b.key");
        let hiding =
            |text| Command { hide: Some(&hide), mounts: vec![site.top.join("data")], ..script(text) };
        assert_eq!(
            output(&mut shadow, &hiding("cat d/a.key link alias new/* ../data/*; find . -type f")),
            "shown./d/plain\n"
        );
        assert!(matches!(shadow.run(&hiding("touch other; echo x >> d/a.key")), Err(Error::Protected(_))));
        assert!(matches!(shadow.run(&hiding("rm -r d; touch d")), Err(Error::Protected(_))));
        assert_eq!(
            names(succeed(&mut shadow, &hiding("rm -r d new && ! touch ../data/x")).deletes),
            ["d/plain"]
        );
        assert_eq!(sh(&mut shadow, "cat d/a.key new/c.key").stdout, b"secretsecret");
        commit(&shadow).unwrap();
        assert_eq!(site.names(), ["alias", "d", "d/a.key", "link", "new", "new/c.key"]);
    }
}

#[test]
fn a_tree_too_deep_to_promote_is_refused_whole() {
    for backend in BACKENDS {
        let site = Site::new(&[]);
        let mut shadow = site.shadow_on(backend);
        let error = shadow
            .run(&script("touch a; perl -e 'for (1..30) { mkdir q(x) x 200; chdir q(x) x 200 }'"))
            .unwrap_err();
        assert!(error.to_string().ends_with("a path is longer than 3000 bytes"), "{error}");
        assert_eq!(sh(&mut shadow, "ls").stdout, b"");
    }
}
