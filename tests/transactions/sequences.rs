//! Generated sequences of everyday git and build commands must end the same under `run` as without it.
//!
//! `TIDEGATE_SEQUENCES=FIRST..END` runs those seeds, with longer sequences.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::git::{PRELUDE, back_ends};
use super::*;

const PROJECT: &str = r#"rm .env; git init -qb main; mkdir -p src docs/guide .github/workflows
    printf 'app: $(patsubst %%.c,%%.o,$(wildcard src/*.c))\n\tcc -o $@ $^\nclean:\n\trm -f app src/*.o\n' > Makefile
    printf 'app\n*.o\n/tree/\n' > .gitignore; echo 'int main(void) { return 0; }' > src/main.c; echo 'int a;' > src/a.c
    for page in docs/one docs/guide/two docs/guide/three; do seq -f "line %g of $page" 12 > $page.txt; done
    ln -s one.txt docs/link; echo 'on: push' > .github/workflows/ci.yml
    git add .; git commit -qm start
    git switch -qc topic; sed -i '2s/$/ topic/' docs/one.txt; echo '# topic' >> .github/workflows/ci.yml; git commit -qam topic
    git switch -qc apart main; echo 'int b;' > src/b.c; git add .; git commit -qm apart
    git switch -q main; sed -i '2s/$/ main/' docs/one.txt; git commit -qam main"#;

/// FILE, FOLDER and BRANCH stand for ones that exist, and NEW for a fresh name.
const COMMANDS: &[&str] = &[
    "echo NEW >> FILE",
    "sed -i '2s/$/ NEW/' FILE",
    "sed -i '2s/$/ NEW/' FILE; git commit -qam NEW",
    "seq -f 'NEW %g' 9 > FOLDER/NEW.txt",
    "seq -f 'NEW %g' 9 > NEW.txt; git add -A; git commit -qm NEW",
    "chmod +x FILE",
    "ln -s FILE NEW",
    "mkdir -p FOLDER/NEW/empty",
    "mv FOLDER NEW",
    "mv FILE FOLDER/NEW.txt",
    "mkdir NEW; git mv FOLDER NEW",
    "git mv FOLDER NEW",
    "git mv FILE NEW.txt",
    "git rm -q FILE",
    "git rm -qr FOLDER",
    "git add FILE",
    "git add -A",
    "git add -A; git commit -qm NEW",
    "git add -A; git commit -qm NEW",
    "git commit -q --amend -m NEW",
    "git status --short; git diff --stat; git log --oneline -3",
    "git branch NEW",
    "git branch -m NEW",
    "git branch -d BRANCH",
    "git switch -qc NEW --track BRANCH",
    "git switch -q BRANCH",
    "git checkout -q BRANCH",
    "git merge -q BRANCH",
    "git merge -q --no-ff BRANCH",
    "git rebase -q BRANCH",
    "git cherry-pick BRANCH",
    "git revert HEAD",
    "git reset -q",
    "git reset -q --soft HEAD~",
    "git stash -q",
    "git stash -qu",
    "git stash pop -q",
    "git tag NEW",
    "git tag -am NEW NEW",
    "git gc -q",
    "git worktree add -q -b NEW tree BRANCH",
    "git init -q tree/NEW",
    "git clone -q . tree/NEW",
    "make",
    "make",
    "echo 'int NEW;' >> src/a.c && make",
    "make clean",
    "cc -c -o NEW.o src/main.c",
];
/// How many of those, at the end, build something.
const BUILDS: usize = 5;
/// These may throw work away, and are then held.
const DISCARDING: &[&str] = &[
    "git reset -q --hard",
    "git restore FILE",
    "git clean -qfd",
    "git stash drop -q",
    "git branch -qD BRANCH",
];
/// While the file is in git's folder, the next command is likely to be one of its two.
const UNDER_WAY: [(&str, &str); 4] = [
    ("rebase-merge", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];
const GIT_STATE: &str = "export GIT_OPTIONAL_LOCKS=0; for top in . tree; do test -e $top/.git || continue
    git -C $top status --porcelain=2 --branch; git -C $top ls-files --stage; done; git for-each-ref; git stash list";

#[test]
fn generated_sequences_end_the_same_with_and_without_run() {
    let (seeds, length) = std::env::var("TIDEGATE_SEQUENCES").map_or((0..1, 24), |seeds| {
        let (first, end) = seeds.split_once("..").unwrap();
        (first.parse().unwrap()..end.parse().unwrap(), 50)
    });
    let mut endings = BTreeMap::new();
    for seed in seeds {
        for (number, back_end) in (0..).zip(back_ends()) {
            Pair::new(back_end).play(2 * seed + number, length, &mut endings);
        }
    }
    println!("{endings:?}");
    assert!(endings["committed"] > endings.values().sum::<usize>() / 3, "{endings:?}");
}

/// One project twice: for plain commands, and for those under `run`.
struct Pair {
    plain: Desk,
    gated: Desk,
    back_end: &'static str,
}

impl Pair {
    fn new(back_end: &'static str) -> Self {
        let [plain, gated] = [Desk::new(), Desk::new()];
        plain.outside(PROJECT);
        gated.outside(PROJECT);
        Self { plain, gated, back_end }
    }

    fn play(&self, seed: u64, length: usize, endings: &mut BTreeMap<&str, usize>) {
        let (mut random, mut story) =
            (Rng::with_seed(seed), format!("seed {} on {}", seed / 2, self.back_end));
        for number in 0..length {
            let (folder, script, may_discard) = self.choose(&mut random, number);
            story += &format!("\n  {folder}$ {script}");
            let script = format!("{PRELUDE}{script}");
            let mut shell = Command::new("sh");
            // These tests are themselves run by `make`.
            shell.env_remove("MAKELEVEL").env_remove("MAKEFLAGS");
            let expected =
                shell.args(["-c", &script]).current_dir(self.plain.path(&folder)).output().unwrap();
            let mut run = self.gated.command(&["run", "--", "sh", "-c", &script]);
            let found = run
                .current_dir(self.gated.path(&folder))
                .env("TIDEGATE_SHADOW", self.back_end)
                .output()
                .unwrap();
            let said = String::from_utf8_lossy(&found.stderr);
            let context = format!("{story}\n{said}");

            let is_held = said.contains("hold: ");
            assert!(
                !is_held
                    || may_discard
                        && said.matches("hold: ").count() == said.matches("hold: no_lost_work").count(),
                "{context}"
            );
            assert!(is_held || found.status.success() == expected.status.success(), "{context}");
            let keeping = said
                .split('`')
                .find(|own| own.starts_with("tidegate approve") || own.starts_with("tidegate txn commit"));
            keeping.inspect(|command| _ = self.gated.expect(0, &Vec::from_iter(command.split(' ').skip(1))));
            let ending = match keeping {
                Some(_) if is_held => "approved",
                Some(_) => "failed and kept",
                None if expected.status.success() => "committed",
                None => "failed",
            };
            *endings.entry(ending).or_default() += 1;

            assert_eq!(
                self.gated.portable(&found.stdout),
                self.plain.portable(&expected.stdout),
                "{context}"
            );
            let (found, expected) = (self.gated.state(), self.plain.state());
            let differing = Vec::from_iter(
                found.keys().chain(expected.keys()).filter(|own| found.get(*own) != expected.get(*own)),
            );
            let first = differing.first().map(|own| (found.get(*own), expected.get(*own)));
            assert!(differing.is_empty(), "{context}\n{differing:?} differ: {first:#?}");
        }
        self.gated.outside("git fsck --no-dangling");
    }

    /// The folder to start in, the script, and whether that may throw work away.
    fn choose(&self, random: &mut Rng, number: usize) -> (String, String, bool) {
        let is_in_worktree = self.plain.path("work/tree/.git").exists() && random.u8(..3) == 0;
        let top = if is_in_worktree { "work/tree" } else { "work" };
        let lines = |folder: &str, script: &str| {
            let listed = self.plain.outside(&format!("cd ../{folder}; {script}"));
            Vec::from_iter(listed.lines().map(str::to_owned))
        };
        let find = |kind| {
            format!(
                "find . -mindepth 1 '(' -name '.*' -o -name tree ')' -prune -o {kind} -printf '%P\\n' | sort"
            )
        };
        let inside = random.choice(lines(top, &find("-type d"))).filter(|_| random.u8(..4) == 0);
        let folder = inside.map_or(top.to_owned(), |inside| format!("{top}/{inside}"));

        let own = PathBuf::from(lines(top, "git rev-parse --absolute-git-dir").remove(0));
        let under_way =
            UNDER_WAY.iter().find(|(file, _)| own.join(file).exists()).filter(|_| random.u8(..4) > 0);
        let (script, may_discard) = match under_way {
            Some((_, action)) if random.bool() => (format!("git {action} --abort"), true),
            Some((_, action)) => (format!("git add -A; git {action} --continue"), false),
            None if random.u8(..12) == 0 => (random.choice(DISCARDING).unwrap().to_string(), true),
            None if random.u8(..4) == 0 => {
                // Builds are left out, since `make` cannot order what happens within one tick of the clock.
                let mut pick = || random.choice(&COMMANDS[..COMMANDS.len() - BUILDS]).unwrap();
                (format!("{}; {}", pick(), pick().replace("NEW", "NEWb")), false)
            }
            None => (random.choice(COMMANDS).unwrap().to_string(), false),
        };
        let mut script = script.replace("NEW", &format!("n{number}"));
        for (word, list) in [
            ("FILE", find("-type f -name '*.txt'")),
            ("FOLDER", find("-type d ! -name src")),
            ("BRANCH", "git for-each-ref --format='%(refname:short)' refs/heads".to_owned()),
        ] {
            if script.contains(word) {
                script =
                    script.replace(word, &random.choice(lines(&folder, &list)).unwrap_or("none".to_owned()));
            }
        }
        (folder, script, may_discard)
    }
}

impl Desk {
    fn portable(&self, bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).replace(self.0.path().to_str().unwrap(), "")
    }

    /// What git says, and every path but those whose names or bytes depend on the moment: packs and indexes.
    fn state(&self) -> BTreeMap<PathBuf, String> {
        let mut state = BTreeMap::from([("git".into(), self.outside(GIT_STATE))]);
        let is_compared = |path: &Path| !path.ends_with(".git/objects");
        for entry in
            walkdir::WalkDir::new(self.path("work")).into_iter().filter_entry(|own| is_compared(own.path()))
        {
            let path = entry.unwrap().into_path();
            let about = path.symlink_metadata().unwrap();
            let content = match fs::read_link(&path) {
                Ok(target) => format!("-> {}", target.display()),
                Err(_) if about.is_dir() || path.ends_with("index") => String::new(),
                Err(_) => self.portable(&fs::read(&path).unwrap()),
            };
            let name = path.strip_prefix(self.path("work")).unwrap().to_owned();
            state.insert(name, format!("{:o} {content}", about.permissions().mode()));
        }
        state
    }
}
