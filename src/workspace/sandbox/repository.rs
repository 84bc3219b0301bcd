//! Shows a command the repository of a [linked worktree](crate::workspace::worktree). The shadow has it at `.git`, but git
//! looks for it at its real path. So while a command runs, that part of each layer is moved aside and mounted there.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use super::baseline::Baseline;
use super::bubblewrap::words;
use crate::workspace::error::{Error, IoContext, Result};
use crate::workspace::metadata::set_mode;
use crate::workspace::node::{OWNER_ACCESS, Stat};
use crate::workspace::shadow::Shadow;
use crate::workspace::store::discard;
use crate::workspace::tree::if_present;
use crate::workspace::worktree::{GIT, aside};

impl Shadow {
    /// From the options that mount the workspace's layers, those that mount the repository's. They are empty unless it
    /// is a linked worktree. [`Self::rejoin`] must follow.
    pub(super) fn split_off(&self, baseline: &Baseline, mount: &[OsString]) -> Result<Vec<OsString>> {
        let Some(repository) = self.tree.repository() else { return Ok(Vec::new()) };
        let split = |layer: &OsString| {
            let (inside, apart) = (Path::new(layer).join(GIT), aside(Path::new(layer)));
            discard(&apart)?;
            if if_present(fs::rename(&inside, &apart)).doing("move", &inside)?.is_none() {
                fs::create_dir(&apart).doing("create", &apart)?;
            }
            Ok::<_, Error>(apart)
        };
        Ok(match mount {
            [.., middle, option, upper, work, _] if option == "--overlay" => {
                if !Stat::of(repository).doing("read", repository)?.is_ours() {
                    return Err(Error::NoSandbox(
                        "the worktree's repository belongs to another user".to_owned(),
                    ));
                }
                let (middle, upper, work) = (split(middle)?, split(upper)?, split(work)?);
                baseline.copy_folder_metadata(self, Path::new(GIT), &upper).doing("lay out", &upper)?;
                words(&[
                    &"--overlay-src",
                    &repository,
                    &"--overlay-src",
                    &middle,
                    &"--overlay",
                    &upper,
                    &work,
                    &repository,
                ])
            }
            [.., copy, _] => words(&[&"--bind", &split(copy)?, &repository]),
            _ => Vec::new(),
        })
    }

    /// The options that show a linked worktree's own `.git`, which the shadow does not have.
    pub(super) fn show_link(&self) -> Vec<OsString> {
        let link = self.root.join(GIT);
        self.tree.repository().map(|_| words(&[&"--ro-bind", &link, &link])).unwrap_or_default()
    }

    /// Puts the repository back in a layer, in place of the mount point for the worktree's own `.git`.
    pub(super) fn rejoin(&self, layer: &Path) -> Result<()> {
        let (inside, apart) = (layer.join(GIT), aside(layer));
        if self.tree.repository().is_none() || !apart.exists() {
            return Ok(());
        }
        let rejoin = || {
            set_mode(layer, OWNER_ACCESS)?;
            set_mode(&apart, Stat::of(&apart)?.mode | OWNER_ACCESS)?;
            if_present(fs::remove_file(&inside))?;
            fs::rename(&apart, &inside)
        };
        rejoin().doing("put back", &inside)
    }
}
