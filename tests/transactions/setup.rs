//! `run` with the user's git settings and toolchains, from wherever they are in their repository.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use super::{Desk, KEY};

impl Desk {
    /// Runs a script outside the sandbox as a user whose home is `user`, with `$T` for the command. It must succeed.
    #[track_caller]
    fn as_user(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.path("work")).env_clear();
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("T", env!("CARGO_BIN_EXE_tidegate"));
        command.envs(
            std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "TIDEGATE_SHADOW"),
        );
        let output =
            command.env("HOME", self.path("user")).env("TIDEGATE_HOME", self.path("home")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "{script}\n{said}{}", String::from_utf8_lossy(&output.stderr));
        said
    }

    fn put_program(&self, name: &str, script: &str) {
        self.put(name, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn with_repository() -> Self {
        let desk = Self::new();
        desk.put("user/.gitconfig", "[user]\nname = Ann\nemail = ann@home.example\n");
        desk.put("work/sub/b.txt", "b\n");
        desk.as_user("rm .env; git init -qb main; git add .; git commit -qm first");
        desk
    }
}

#[test]
fn git_works_from_a_subfolder_with_the_users_settings_and_none_of_their_credentials() {
    let desk = Desk::with_repository();
    let settings = format!(
        "[includeIf \"gitdir:**/work/\"]\npath = ~/job.inc\n[alias]\nsay = \"!echo \\\"a\\\\\\\\b\\\" #\"\nsend = !curl -u {KEY}\n\
         [credential]\nhelper = store\n[github]\ntoken = hunter2\n[http]\nextraHeader = Cookie: hunter2\n\
         [url \"https://ann:hunter2@forge.example/\"]\ninsteadOf = https://forge.example/\n[core]\nabbrev = 9\n"
    );
    desk.as_user(&format!("cat >> ~/.gitconfig <<'END'\n{settings}END\ngit config core.abbrev 12"));
    desk.put("user/job.inc", "[user]\nemail = ann@job.example\n");
    desk.put("user/.git-credentials", "https://ann:hunter2@forge.example\n");
    desk.put("user/.config/git/ignore", "*.swp\n");
    desk.put("user/.config/git/config", "[commit]\nverbose\n");
    let said = desk.as_user(
        "cd sub; touch new new.swp; $T run -- sh -c 'git add . && git commit -qm second'
         git log -1 --format='%an %ae' --name-only
         for ask in say 'config core.abbrev' 'config --bool commit.verbose'; do
           test \"$(git $ask)\" = \"$($T run -- git $ask)\"
         done",
    );
    assert_eq!(said, "Ann ann@job.example\n\nsub/new\n");
    let seen =
        desk.as_user("$T run -- sh -c \"git config -l; env; cat ~/.git-credentials ~/.gitconfig; true\"");
    assert!(seen.contains("alias.say") && !seen.contains("hunter2") && !seen.contains(KEY), "{seen}");
    assert_eq!(desk.as_user("$T labels list | grep -c /work/ || true"), "0\n");
}

#[test]
fn a_linked_worktrees_repository_is_staged_and_judged_with_it() {
    for backend in ["", "copy"] {
        let desk = Desk::with_repository();
        desk.as_user("git worktree add -q ../tree; git worktree add -q ../third; git branch spare");
        let in_tree = |script: &str| {
            desk.as_user(&format!("export TIDEGATE_SHADOW={backend}; cd ../tree/sub\n{script}"))
        };
        let said = in_tree(
            "$T run -- sh -c 'echo c > b.txt; git commit -qam second; git worktree prune; git gc -q; ls -A ../../work'
             git status --short; git fsck; git worktree list | wc -l; git -C ../../work log --format=%s tree",
        );
        assert_eq!(said, ".git\n3\nsecond\nfirst\n");
        for (script, rule) in [
            (
                "cd $(git rev-parse --git-common-dir); echo x > hooks/pre-push",
                "sensitive_paths_need_the_user",
            ),
            ("git reset --hard HEAD~", "no_lost_work"),
            ("git branch -m spare other; false", "txn commit"),
        ] {
            desk.put("tree/job.sh", script);
            assert!(in_tree("! $T run -- sh ../job.sh 2>&1").contains(rule), "{script}");
        }
        assert_eq!(in_tree("git log --format=%s; git branch --list spare"), "second\nfirst\n  spare\n");
        assert!(!desk.path("work/.git/hooks/pre-push").exists());
        desk.expect(0, &["txn", "commit", &desk.last()]);
        assert_eq!(in_tree("git branch --list spare other"), "  other\n");

        // A link that the repository does not return leads nowhere.
        desk.as_user("mkdir ../forged; cp ../tree/.git ../forged; cd ../forged; ! $T run -- git log");
    }
}

#[test]
fn a_merge_conflict_is_kept_by_one_command() {
    let desk = Desk::with_repository();
    let said = desk.as_user(
        "git checkout -qb other; echo theirs > a.txt; git commit -qam theirs
         git checkout -q main; echo ours > a.txt; git commit -qam ours
         id=$($T run -- git merge other 2>&1 | sed -n 's/.*`tidegate txn commit \\(.*\\)`.*/\\1/p')
         cat a.txt; $T txn commit $id > /dev/null; git status --short",
    );
    assert_eq!(said, "ours\nUU a.txt\n");
}

#[test]
fn the_workspace_is_not_widened_to_the_home_folder_or_past_a_policy() {
    let desk = Desk::with_repository();
    desk.put(
        "work/sub/policy.tide",
        "invariant kept { forbid c: call where c.writes overlaps \"docs/**\" }\n",
    );
    desk.as_user("cd sub; $T run --policy . -- sh -c 'mkdir docs; touch docs/x' 2>&1 | grep kept");
    assert_eq!(desk.as_user("cd sub; HOME=$PWD/.. $T run -- ls .."), "sub\n");
}

#[test]
fn toolchains_on_the_path_work_and_what_is_kept_beside_them_is_out_of_view() {
    let desk = Desk::new();
    // A virtual environment whose interpreter is reached through a link to its version, as uv makes them.
    desk.put_program(
        "user/.local/share/uv/3.12.1/bin/python3",
        r#"cat "$(dirname "$(realpath "$0")")/../lib/os.py""#,
    );
    desk.put("user/.local/share/uv/3.12.1/lib/os.py", "python\n");
    symlink("3.12.1", desk.path("user/.local/share/uv/3.12")).unwrap();
    desk.put("work/.venv/bin/activate", "");
    symlink(desk.path("user/.local/share/uv/3.12/bin/python3"), desk.path("work/.venv/bin/python")).unwrap();
    desk.put_program(
        "user/.cargo/bin/cargo",
        r#"cat "$RUSTUP_HOME/toolchains/stable" "$CARGO_HOME/registry/crate""#,
    );
    desk.put("user/.rustup/toolchains/stable", "rust\n");
    desk.put("user/.cargo/registry/crate", "crate\n");
    desk.put_program("user/.rbenv/shims/ruby", r#"cat "${0%/*}/../versions/3""#);
    desk.put("user/.rbenv/versions/3", "ruby\n");
    desk.put_program("user/.local/share/tools/lint/bin/lint", "cat ~/.local/lib/rules");
    desk.put("user/.local/lib/rules", "lint\n");
    desk.put("user/.local/bin/.env", "hunter2");
    symlink("../share/tools/lint/bin/lint", desk.path("user/.local/bin/lint")).unwrap();
    for private in [".cargo/credentials.toml", ".local/share/keyrings/login", "other/lib/notes"] {
        desk.put(&format!("user/{private}"), "hunter2");
    }
    // A link that a command left in the workspace must not bring a folder into view, nor a program be run outside.
    desk.put_program("user/other/bin/tool", "");
    symlink(desk.path("user/other/bin/tool"), desk.path("work/.venv/bin/python3")).unwrap();
    desk.put_program("work/.venv/bin/git", &format!("touch {}", desk.path("escaped").display()));

    let said = desk.as_user(
        r#"export PATH=$PWD/.venv/bin:~/.cargo/bin:~/.rbenv/shims:~/.local/bin:~:/nowhere:$PATH VIRTUAL_ENV=$PWD/.venv
           export LC_TIME=C GIT_AUTHOR_NAME=Ann OTHER=x
           $T run -- sh -c 'python; cargo; ruby; lint; echo ${VIRTUAL_ENV##*/} $LC_TIME $GIT_AUTHOR_NAME $OTHER
             grep -rs hunter2 "$0" || true' ~"#,
    );
    assert_eq!(said, "python\nrust\ncrate\nruby\nlint\n.venv C Ann\n");
    assert!(!desk.path("escaped").exists());
}

#[test]
fn secrets_are_hidden_throughout_a_large_mount() {
    let desk = Desk::new();
    for number in 0..300 {
        desk.put(&format!("data/{}/{number}.txt", number % 7), "plain");
    }
    (0..7).for_each(|folder| desk.put(&format!("data/{folder}/Prod.ENV"), "hidden"));
    let said = desk.as_user("$T run --mount ../data -- sh -c 'cat ../data/*/* | fold -w5 | uniq -c'");
    assert_eq!(said.trim(), "300 plain");
}
