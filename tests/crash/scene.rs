//! One task with files and every kind of effect, and what must be true of it whenever it is cut short.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;
use tidegate::{Delivery, Http, Policy, Resolution, Runtime, State, Store};

use crate::support::receiver::Receiver;
use crate::support::tree::{Tree, tree};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plot {
    Commits,
    /// The pivot is refused, so the booking is undone.
    Compensates,
    /// It breaks a rule that is decided only at commit.
    IsStopped,
}

pub const PLOTS: [Plot; 3] = [Plot::Commits, Plot::Compensates, Plot::IsStopped];

const RULES: &str = r#"use tools "tools.yaml"
invariant told { for c: charge require exists(m: mail where m after c) }"#;

const TOOLS: &str = r#"
write: { capability: file.write, args: { path: target, text: content } }
shell: { capability: process.exec, args: { command: command } }
book:
  capability: data.write
  destination: []
  compensate: { tool: cancel, args: { id: "{result.id}" } }
  http: { url: RECEIVER/book }
cancel: { capability: data.delete, destination: [], args: { id: target }, http: { url: RECEIVER/cancel } }
charge: { capability: network.send, destination: [], release: pivot, args: { memo: content }, http: { url: RECEIVER/charge } }
notify: { capability: message.send, destination: [], idempotent: true, args: { text: content }, http: { url: RECEIVER/notify } }
mail: { capability: message.send, destination: [], args: { attach: { role: content, type: path } }, http: { url: RECEIVER/mail } }
"#;

const CHANGES: &str = "rm gone.txt swap; mkdir -p swap/empty; echo in > swap/file; mv dir moved; chmod 755 run.sh; ln -s a.txt link";

/// The process that is cut short.
pub fn act(folder: &Path, plot: Plot) {
    let work = || -> Result<(), tidegate::RuntimeError> {
        let policy = Policy::load(folder.join("policy")).unwrap();
        let store = Store::open(folder.join("home"))?.with_retries(2, Duration::ZERO);
        let mut task =
            Runtime::with_store(policy.clone(), store).begin(folder.join("work"), Http::new(&policy))?;
        let answers = [
            task.call("write", json!({"path": "a.txt", "text": "new"}))?,
            task.call("shell", json!({"command": CHANGES}))?,
            task.call("charge", json!({"memo": if plot == Plot::Compensates { "refuse" } else { "room" }}))?,
            task.call("book", json!({}))?,
            task.call("notify", json!({"text": "booked"}))?,
        ];
        let mail =
            (plot != Plot::IsStopped).then(|| task.call("mail", json!({"attach": "a.txt"}))).transpose()?;
        // A fault may come back as a failed call, and an agent that is told so does not commit.
        if answers
            .iter()
            .chain(&mail)
            .all(|answer| matches!(answer, tidegate::Answer::Done(_) | tidegate::Answer::Held(_)))
        {
            drop(task.commit()?);
        }
        Ok(())
    };
    if let Err(error) = work() {
        // Only this error leaves it open whether the task becomes real.
        std::process::exit(if matches!(error, tidegate::RuntimeError::Unfinished { .. }) {
            0
        } else {
            GAVE_UP
        });
    }
}

pub const GAVE_UP: i32 = 3;

pub struct Scene {
    folder: tempfile::TempDir,
    receiver: Receiver,
    plot: Plot,
    old: Tree,
    new: Tree,
}

impl Scene {
    pub fn new(plot: Plot) -> Self {
        let (folder, receiver) = (tempfile::tempdir().unwrap(), Receiver::start());
        let put = |path: &str, text: &str| {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        put("policy/policy.tide", RULES);
        put("policy/tools.yaml", &TOOLS.replace("RECEIVER", &receiver.url()));
        for root in ["work", "expected"] {
            for name in ["a.txt", "gone.txt", "swap", "dir/one", "dir/deep/two", "run.sh"] {
                put(&format!("{root}/{name}"), name);
            }
            symlink("one", folder.path().join(root).join("dir/link")).unwrap();
            fs::set_permissions(folder.path().join(root).join("a.txt"), fs::Permissions::from_mode(0o640))
                .unwrap();
        }
        put("expected/a.txt", "new");
        assert!(
            Command::new("sh")
                .args(["-ec", CHANGES])
                .current_dir(folder.path().join("expected"))
                .status()
                .unwrap()
                .success()
        );
        Self {
            old: tree(&folder.path().join("work")),
            new: tree(&folder.path().join("expected")),
            folder,
            receiver,
            plot,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The program and arguments that play the task.
    pub fn actor(&self) -> Vec<String> {
        let this = std::env::current_exe().unwrap().display().to_string();
        vec![
            this,
            "act".to_owned(),
            self.folder.path().display().to_string(),
            (self.plot as usize).to_string(),
        ]
    }

    pub fn recoverer(&self) -> Vec<String> {
        [env!("CARGO_BIN_EXE_tidegate"), "recover"].map(str::to_owned).into()
    }

    pub fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .env("TIDEGATE_HOME", self.path("home"))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    /// A child that a killed process had forked shares its lock until that child executes its program. Until then,
    /// recovery rightly takes the task to be in use.
    pub fn wait_for_forks(&self) {
        for folder in self.path("home/transactions").read_dir().into_iter().flatten() {
            if let Ok(lock) = fs::File::open(folder.unwrap().path().join("lock")) {
                lock.lock().and_then(|()| lock.unlock()).unwrap();
            }
        }
    }

    /// Recovers, plays the person who settles doubts by asking the receiver, and returns how the task ended.
    pub fn conclude(&self, case: &str) -> (Option<State>, usize) {
        let (store, mut doubts) = (Store::open(self.path("home")).unwrap(), 0);
        loop {
            let recovered = store.recover(Http::new).unwrap();
            // Until the pivot is settled, the new files wait beside the old under other names.
            let mut files = tree(&self.path("work"));
            files.retain(|path, _| !path.to_string_lossy().contains(".tidegate-"));
            assert!(files == self.old || files == self.new, "{case}: {files:?}");
            let Some(stuck) = recovered.iter().find(|found| found.obstacle.is_some()) else { break };
            let review = store.review(&stuck.id).unwrap();
            let [event] = stuck.doubtful[..] else { panic!("{case}: {stuck:?}") };
            let action = review.actions.iter().find(|action| action.event == event).unwrap();
            let key = action.key.clone().unwrap()
                + if action.undoing == Some(Delivery::Doubtful) { "-undo" } else { "" };
            let arrived = self.receiver.received().iter().any(|request| request.key.as_ref() == Some(&key));
            let resolution =
                if arrived { Resolution::Sent(r#"{"id":"r-1"}"#.to_owned()) } else { Resolution::Retry };
            store.resolve(&stuck.id, event, &resolution, "ann").unwrap();
            doubts += 1;
            assert!(doubts < 9, "{case}");
        }
        let state = store.transactions().unwrap().pop().map(|summary| summary.state);
        let mut received = self.receiver.received();
        // The receiver honours the key of a notice, and of nothing else.
        received.dedup_by(|next, first| first.path == "/notify" && next == first);
        let paths: Vec<&str> = received.iter().map(|request| &request.path[1..]).collect();
        let (files, passed) = (
            tree(&self.path("work")),
            store.audit(None).unwrap().iter().any(|record| record.action == "validated"),
        );
        match state {
            Some(State::Committed) => {
                assert_eq!(
                    (self.plot, &paths[..], &files),
                    (Plot::Commits, &["book", "charge", "notify", "mail"][..], &self.new),
                    "{case}"
                );
                assert!(received[3].body.contains("bmV3"), "{case}: the attachment was {}", received[3].body);
            }
            Some(State::Aborted) | None => {
                assert!(paths.is_empty() || passed && paths == ["book", "cancel"], "{case}: {paths:?}");
                assert!(!passed || self.plot != Plot::IsStopped, "{case}");
                assert_eq!(files, self.old, "{case}");
            }
            Some(other) => panic!("{case}: it is still {other}"),
        }
        assert_eq!(store.verify_audit(None).unwrap().faults, [""; 0], "{case}");
        (state, doubts)
    }
}
