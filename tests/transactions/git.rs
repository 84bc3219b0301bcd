//! Everyday git under `run`, on both back ends: what commits, and what still waits for a person.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use super::*;

pub(super) const BACK_ENDS: [&str; 2] = ["overlay", "copy"];
/// Commits are the same whenever and by whomever they are made.
pub(super) const PRELUDE: &str = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' \
    GIT_AUTHOR_NAME=A GIT_COMMITTER_NAME=A GIT_AUTHOR_EMAIL=a@a.test GIT_COMMITTER_EMAIL=a@a.test GIT_EDITOR=true \
    GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 LC_ALL=C\n";

const PROJECT: &str = "rm .env; git init -qb main; mkdir -p src/deep src/shut .github/workflows
    for n in $(seq 25); do echo file number $n > src/f$n; : > src/deep/e$n; done
    ln -s f1 src/link; echo 'use nix' > src/.envrc; echo kept > src/shut/f; echo one > .github/workflows/ci.yml
    git add .; git commit -qm one
    git switch -qc hooked; mkdir .husky; echo make > .husky/pre-commit; git add .; git commit -qm hook
    git switch -qc other main; git rm -qr src/deep; echo two > .github/workflows/ci.yml; echo b > a.txt; git commit -qam two
    git switch -q main";

impl Desk {
    /// Runs a script in the workspace, without Tidegate, and gives its output.
    #[track_caller]
    pub(super) fn outside(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-ec", &format!("{PRELUDE}{script}")])
            .current_dir(self.path("work"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn on(&self, back_end: &str, status: i32, script: &str) -> String {
        let mut command = self.command(&["run", "--", "sh", "-ec", &format!("{PRELUDE}{script}")]);
        let output = command.env("TIDEGATE_SHADOW", back_end).output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(status), "{back_end}: {script}\n{said}");
        said
    }

    fn project() -> Self {
        let desk = Self::new();
        desk.outside(PROJECT);
        desk
    }
}

/// Those that this machine has: an overlay needs bubblewrap 0.11.
pub(super) fn back_ends() -> impl Iterator<Item = &'static str> {
    let help = Command::new("bwrap").arg("--help").output().unwrap().stdout;
    BACK_ENDS.into_iter().skip(usize::from(!String::from_utf8_lossy(&help).contains("--overlay-src")))
}

#[test]
fn everyday_git_commits() {
    for back_end in back_ends() {
        let desk = Desk::project();
        for script in [
            "git switch -q other",
            "git switch -qc topic --track main",
            "git init -q fresh; git clone -q . clone; git worktree add -q tree other",
            "mv clone moved; git gc -q",
            "git mv src lib; git commit -qm moved",
        ] {
            desk.on(back_end, 0, script);
        }
        let state =
            "git status --porcelain; git -C moved status --porcelain; git fsck; git ls-files lib | wc -l";
        assert_eq!(desk.outside(state), "?? fresh/\n?? moved/\n?? tree/\n53\n");
    }
}

#[test]
fn any_program_can_rename_or_swap_folders_and_a_failure_loses_nothing() {
    let swap = "#define _GNU_SOURCE\n#include <fcntl.h>\n#include <stdio.h>\n\
        int main(int n, char **v) { return renameat2(AT_FDCWD, v[1], AT_FDCWD, v[2], n > 3 ? RENAME_EXCHANGE : 0); }";
    for back_end in back_ends() {
        let desk = Desk::project();
        desk.put("work/rename.c", swap);
        desk.outside("cc -o rename rename.c; chmod 555 src/shut; chmod 750 src; mkdir docs; touch docs/page");
        let (source, docs) = (tree(&desk.path("work/src")), tree(&desk.path("work/docs")));
        desk.on(
            back_end,
            0,
            "if ./rename src docs; then false; fi; cd docs; ../rename ../src/ ../lib; test ! -e ../src",
        );
        assert_eq!(tree(&desk.path("work/lib")), source);
        desk.on(back_end, 0, "./rename lib/deep docs swap");
        assert_eq!(tree(&desk.path("work/lib/deep")), docs);
        assert_eq!(desk.outside("stat -c %a lib; ls docs | wc -l; chmod 755 lib/shut"), "750\n25\n");
    }
}

#[test]
fn what_would_run_a_program_or_lose_work_is_held() {
    let desk = Desk::project();
    desk.outside("mkdir -p vendor/.claude; echo {} > vendor/.claude/settings.json; echo unsaved >> a.txt");
    let before = tree(&desk.path("work"));
    for (rule, script) in [
        ("sensitive_paths", "git config core.fsmonitor ./watch"),
        ("sensitive_paths", "git remote add origin /elsewhere"),
        ("sensitive_paths", "git config branch.main.remote git.example:a"),
        ("sensitive_paths", "git init -q new; git -C new config alias.st '!make'"),
        ("sensitive_paths", "git init -q new; git -C new remote add origin https://git.example/a"),
        ("sensitive_paths", "git init -q new; cd new/.git/hooks; mv pre-push.sample pre-push"),
        ("sensitive_paths", "git clone -q . new; echo make > new/src/.envrc"),
        ("sensitive_paths", "git switch -q hooked"),
        ("sensitive_paths", "echo three > .github/workflows/ci.yml; git commit -qm three .github"),
        ("sensitive_paths", "mv vendor/.claude .claude"),
        ("sensitive_paths", "mv src lib; echo make >> lib/.envrc"),
        ("no_lost_work", "git switch -qf other"),
        ("no_lost_work", "git branch -qD other; git gc -q"),
    ] {
        assert!(desk.sh(1, &format!("{PRELUDE}{script}")).contains(&format!("hold: {rule}")), "{script}");
    }
    assert_eq!(tree(&desk.path("work")), before);
}

#[test]
fn a_refresh_of_the_index_outside_is_no_conflict_but_a_change_to_it_is() {
    let refresh = "cp .git/index ../old; git status; ! cmp -s .git/index ../old";
    for back_end in back_ends() {
        for (meanwhile, status) in [(refresh, 0), ("touch new; git add new", 1)] {
            let desk = Desk::project();
            desk.outside("touch -d 2001-01-01 src/f2");
            let script = format!("{PRELUDE}echo >> a.txt; echo ready; read -r _; git add a.txt");
            let mut run = Command::new(env!("CARGO_BIN_EXE_tidegate"));
            run.args(["run", "--", "sh", "-c", &script]).current_dir(desk.path("work"));
            run.env("TIDEGATE_HOME", desk.path("home")).env("TIDEGATE_SHADOW", back_end);
            let mut run =
                run.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
            desk.outside(meanwhile);
            writeln!(run.stdin.take().unwrap()).unwrap();
            assert_eq!(run.wait().unwrap().code(), Some(status), "{back_end}: {meanwhile}");
            let expected = if status == 0 { "M  a.txt\n" } else { "A  new\n" };
            assert_eq!(desk.outside("git status --porcelain; find .git -name 'index?*'"), expected);
        }
    }
}
