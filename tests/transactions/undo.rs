//! `tidegate undo`

use super::*;

#[test]
fn commits_are_taken_back_from_the_last_and_an_undo_can_be_undone() {
    let desk = Desk::new();
    desk.outside(
        "mkdir -p src/empty; echo x > src/x; ln src/x twin; ln -s x src/link; echo y > y; chmod 700 src",
    );
    assert!(desk.expect(2, &["undo"]).contains("no commit in"));
    let mut states = vec![tree(&desk.path("work"))];
    for script in [
        "echo more >> twin; chmod +x a.txt; mkdir -p new/deep; echo n > new/deep/n; rm y; mkdir y",
        "mv src lib; ln -sf a.txt lib/link; mv new/deep/n n; rm -r new; mv n new",
    ] {
        desk.sh(0, script);
        states.push(tree(&desk.path("work")));
    }
    let commit = desk.last();
    desk.sh(0, "cat a.txt");
    assert!(desk.expect(2, &["undo", &desk.last()]).contains("changed no files"));
    assert!(desk.expect(0, &["undo"]).starts_with(&format!("{commit}: undone")));
    assert_eq!(tree(&desk.path("work")), states[1]);
    let undo = desk.last();
    assert!(desk.expect(2, &["undo", &commit]).contains(&format!("{undo} has undone it already")));
    assert!(desk.expect(0, &["txn", "show", &commit]).contains(&format!("undone by {undo}")));
    assert!(desk.expect(0, &["txn", "show", &undo]).contains(&format!("it undoes {commit}")));
    assert!(desk.expect(0, &["audit", "log", &commit]).contains("undone"));
    desk.expect(0, &["undo", &undo]);
    assert_eq!(tree(&desk.path("work")), states[2]);
    for state in states[..2].iter().rev() {
        desk.command(&["undo"]).current_dir(desk.path("work/y")).assert().success();
        assert_eq!(tree(&desk.path("work")), *state);
    }
    assert_eq!(desk.outside("stat -c %h twin"), "2\n");
    desk.expect(0, &["audit", "verify"]);
}

#[test]
fn nothing_is_put_back_once_anything_has_changed() {
    let desk = Desk::new();
    desk.sh(0, "seq 9 >> a.txt; mkdir out; touch out/made b c");
    desk.outside("echo 10 >> a.txt; touch out/mine; rm b");
    let before = tree(&desk.path("work"));
    assert!(
        desk.expect(1, &["undo"]).contains("3 paths changed since it committed\n  a.txt\n  b\n  out/mine\n")
    );
    assert_eq!(tree(&desk.path("work")), before);
    assert_eq!(fs::read_dir(desk.path("home/transactions")).unwrap().count(), 0);
}

#[test]
fn files_get_back_the_labels_that_they_had() {
    let desk = Desk::new();
    desk.sh(0, "cp .env copy");
    let labels = || desk.expect(0, &["labels", "list"]);
    let before = labels();
    desk.sh(0, "cat copy >> a.txt; mv copy moved");
    let after = labels();
    assert!(after.contains("a.txt") && before.contains("copy") && !after.contains("copy"));
    desk.expect(0, &["undo"]);
    assert_eq!(labels(), before);
    desk.expect(0, &["undo", &desk.last()]);
    assert_eq!(labels(), after);
}

#[test]
fn a_git_commit_is_undone_after_a_status_and_never_from_under_a_later_tag() {
    let desk = Desk::new();
    desk.outside("rm .env; git init -q; git add .; git commit -qm one");
    let (state, commit) =
        ("git log --oneline; git status -s; git count-objects", "echo >> a.txt; git commit -qam two");
    let before = desk.outside(state);
    desk.sh(0, &format!("{}{commit}", git::PRELUDE));
    desk.outside("touch -d 2001-01-01 a.txt; git status");
    desk.expect(0, &["undo"]);
    assert_eq!(desk.outside(state), before);
    desk.sh(0, &format!("{}{commit}", git::PRELUDE));
    desk.outside("git tag v2");
    desk.expect(0, &["undo"]);
    assert_eq!(desk.outside("git fsck; git show v2:a.txt; cat a.txt"), "old\n\nold\n");
}

#[test]
fn what_is_kept_is_checked_bounded_and_pruned() {
    let desk = Desk::new();
    let kept =
        || Vec::from_iter(fs::read_dir(desk.path("home/replaced")).unwrap().map(|file| file.unwrap().path()));
    desk.sh(0, "echo more >> a.txt");
    let (file, changed) = (kept().remove(0), tree(&desk.path("work")));
    let whole = fs::read(&file).unwrap();
    for damaged in [&[b"OLD", &whole[3..]].concat()[..], &whole[..whole.len() - 1], &[]] {
        fs::write(&file, damaged).unwrap();
        desk.expect(2, &["undo"]);
        assert_eq!(tree(&desk.path("work")), changed);
    }
    (0..120).for_each(|number| desk.put(&format!("home/replaced/{number}"), ""));
    desk.sh(0, "echo more >> a.txt");
    assert_eq!(kept().len(), 100);
    desk.expect(0, &["txn", "prune"]);
    assert!(kept().iter().all(|file| file.metadata().unwrap().len() == 0));

    desk.outside("truncate -s 300M large.tmp");
    desk.sh(0, "rm large.tmp");
    assert!(desk.expect(2, &["undo"]).contains("too large to keep"));
}

#[test]
fn an_undo_waits_for_a_writer_and_says_which_effects_stand() {
    let (desk, receiver) = (Desk::new(), Receiver::start());
    let specs = format!(
        "pay: {{ capability: payment.send, args: {{ to: destination, amount: amount }}, http: {{ url: '{}/pay' }} }}\n\
         write: {{ capability: file.write, args: {{ path: target, text: content }} }}",
        receiver.url()
    );
    let policy =
        Policy::from_sources([("policy.tide", r#"use tools "tools.yaml" use std"#), ("tools.yaml", &specs)])
            .unwrap();
    let runtime = Runtime::open(policy.clone(), desk.path("home")).unwrap();
    let mut task = runtime.begin(desk.path("work"), Http::new(&policy)).unwrap();
    task.call("pay", json!({"to": "ACC-1", "amount": 6})).unwrap();
    task.call("write", json!({"path": "a.txt", "text": "paid\n"})).unwrap();
    drop(task.commit().unwrap());
    assert!(desk.expect(0, &["undo"]).contains("Effects that have left cannot be taken back: #1 pay."));

    let writer = fs::File::options().append(true).open(desk.path("work/a.txt")).unwrap();
    assert!(desk.expect(1, &["undo", &desk.last()]).contains("is open for writing"));
    drop(writer);
    desk.expect(0, &["txn", "commit", &desk.last()]);
    assert_eq!((desk.outside("cat a.txt"), receiver.received().len()), ("paid\n".to_owned(), 1));
}
