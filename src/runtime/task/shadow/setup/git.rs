//! Writes the user's git settings out as one file, without those that hold or fetch credentials.
//!
//! Git itself lists them, so includes and their conditions mean just what they do outside.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Setup, Site, search_path};
use crate::workspace::worktree;

/// The sections that are passed on. Any tool may keep a token in a section of its own.
const SECTIONS: &str = "add advice alias am apply author blame branch checkout clean color column commit committer core \
                        delta diff difftool feature fetch filter format gc gpg grep help i18n index init interactive log \
                        merge mergetool notes pack pager pretty protocol pull push rebase rerere revert safe sequence \
                        stash status submodule tag url user versionsort worktree";
const LEFT_OUT: [&str; 4] = ["core.askpass", "core.sshcommand", "core.gitproxy", "core.fsmonitor"];
/// The settings that name a file or folder, which the command then needs too.
const PATHS: [&str; 5] =
    ["core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template", "init.templatedir"];
/// What is left running when a command ends is killed, and would leave its locks behind.
const LAST: &str = "[gc]\n\tautoDetach = false\n[maintenance]\n\tautoDetach = false\n";
/// Settings can include a pipe, on which git would wait for ever.
const TIMEOUT: Duration = Duration::from_secs(8);

impl Setup {
    /// `is_harmless` is asked about the text of settings.
    pub(super) fn add_git(&mut self, site: &Site<'_>, is_harmless: impl Fn(&str) -> bool) {
        self.installed.extend(worktree::other_links(site.workspace));
        let mut settings = Vec::new();
        for (name, file) in [(PATHS[0], "git/ignore"), (PATHS[1], "git/attributes")] {
            let file = site.folder("XDG_CONFIG_HOME", ".config").map(|folder| folder.join(file));
            let file = file.filter(|file| file.is_file());
            settings.extend(file.map(|file| (name.to_owned(), file.to_string_lossy().into_owned())));
        }
        settings.extend(list(site).unwrap_or_default());
        let mut entries = Vec::new();
        for (name, mut value) in settings {
            let Some((section, rest)) = name.split_once('.') else { continue };
            let has_login =
                section == "url" && (name.contains('@') || value.contains("://") && value.contains('@'));
            if !SECTIONS.split(' ').any(|own| own == section) || LEFT_OUT.contains(&&*name) || has_login {
                continue;
            }
            if PATHS.contains(&&*name) {
                let in_home = site.home.zip(value.strip_prefix("~/")).map(|(home, rest)| home.join(rest));
                let path = in_home.unwrap_or_else(|| PathBuf::from(&value));
                value = path.to_string_lossy().into_owned();
                self.mounts.extend(path.is_absolute().then_some(path));
            }
            let (heading, key) = match rest.rsplit_once('.') {
                Some((subsection, key)) => (format!("{section} {}", quoted(subsection)), key),
                None => (section.to_owned(), rest),
            };
            entries.push(format!("[{heading}]\n\t{key} = {}\n", quoted(&value)));
        }
        if !is_harmless(&entries.concat()) {
            entries.retain(|entry| is_harmless(entry));
        }
        self.home_files.push((".gitconfig", (entries.concat() + LAST).into_bytes()));
    }
}

/// The system's and the user's settings, in order. `None` if there is no git, or it fails.
fn list(site: &Site<'_>) -> Option<Vec<(String, String)>> {
    // This runs outside the sandbox, so it must not be a program that a command has put in the workspace.
    let is_outside = |path: &Path| path.canonicalize().is_ok_and(|real| !real.starts_with(site.workspace));
    let mut folders = search_path().into_iter().filter(|folder| folder.is_absolute() && is_outside(folder));
    let git =
        folders.find_map(|folder| Some(folder.join("git")).filter(|git| git.is_file() && is_outside(git)))?;
    let mut command = Command::new(git);
    command.current_dir("/").arg("-C").arg(site.start).args(["config", "--list", "--show-scope", "-z"]);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let (mut stdout, (sender, receiver)) = (child.stdout.take()?, std::sync::mpsc::channel());
    _ = std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        sender.send(stdout.read_to_end(&mut bytes).map(|_| bytes))
    });
    let printed = receiver.recv_timeout(TIMEOUT);
    _ = child.kill().and_then(|()| child.wait());
    let printed = String::from_utf8_lossy(&printed.ok()?.ok()?).into_owned();
    let records = Vec::from_iter(printed.split('\0'));
    let users = records.chunks_exact(2).filter(|pair| matches!(pair[0], "system" | "global"));
    // A name with no value is a flag that is set.
    let settings = users.map(|pair| pair[1].split_once('\n').unwrap_or((pair[1], "true")));
    Some(settings.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
