//! Keeps the agent's real login and the sandbox's copy of it in step.
//!
//! A token can be renewed only once, so a renewal that stayed in the copy would log the user out. But a script could put
//! a stranger's login there. So a change is taken out only if it follows the agent's own visit to its login host, and
//! the copy was still untouched at that visit.

use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::open_from_sandbox;
use crate::disk::replace;
use crate::runtime::RuntimeError;
use crate::workspace::Target;

const LONGEST_RENEWAL: Duration = Duration::from_secs(60);
const MOST_BYTES: u64 = 1 << 20;

pub(super) struct Login {
    real: PathBuf,
    copy: PathBuf,
    host: &'static str,
    /// What both held when they last agreed.
    agreed: String,
    renewing_since: Option<Instant>,
}

impl Login {
    pub(super) fn new(real: PathBuf, copy: PathBuf, host: &'static str) -> Self {
        Self { agreed: fs::read_to_string(&copy).unwrap_or_default(), real, copy, host, renewing_since: None }
    }

    /// The agent's own process is about to connect to this target.
    pub(super) fn note_contact(&mut self, (host, _): &Target) {
        if host.to_string() == self.host && self.read_copy() == self.agreed {
            self.renewing_since = Some(Instant::now());
        }
    }

    /// Passes a change of either on to the other.
    pub(super) fn keep_in_step(&mut self) -> Result<(), RuntimeError> {
        let (real, copy) = (fs::read_to_string(&self.real).unwrap_or_default(), self.read_copy());
        let is_renewing = self.renewing_since.is_some_and(|since| since.elapsed() < LONGEST_RENEWAL);
        let (file, text) = match (real == self.agreed, copy == self.agreed) {
            (true, false) if is_renewing => (self.real.canonicalize().unwrap_or(self.real.clone()), copy),
            (false, true) => (self.copy.clone(), real),
            _ => return Ok(()),
        };
        // Its writer may be half way through.
        if serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok() {
            replace(&file, &text).map_err(RuntimeError::io("keep the renewed login in", &file))?;
            (self.agreed, self.renewing_since) = (text, None);
        }
        Ok(())
    }

    fn read_copy(&self) -> String {
        open_from_sandbox(&self.copy)
            .and_then(|file| io::read_to_string(file.take(MOST_BYTES)))
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is a visit to the login host, or a new text for the real file or the copy. Gives what they then hold.
    fn after(steps: &[(&str, &str)]) -> [String; 2] {
        let folder = tempfile::tempdir().unwrap();
        let files = ["real", "copy"].map(|name| folder.path().join(name));
        files.iter().for_each(|file| fs::write(file, "1").unwrap());
        let mut login = Login::new(files[0].clone(), files[1].clone(), "login.example");
        for (step, text) in steps {
            match *step {
                "visit" => login.note_contact(&(url::Host::Domain((*text).to_owned()), 443)),
                name => fs::write(folder.path().join(name), text).unwrap(),
            }
            login.keep_in_step().unwrap();
        }
        files.map(|file| fs::read_to_string(file).unwrap())
    }

    #[test]
    fn only_a_renewal_leaves_the_sandbox() {
        let visit = ("visit", "login.example");
        assert_eq!(after(&[visit, ("copy", "{"), ("copy", "2")]), ["2", "2"]);
        assert_eq!(after(&[visit, ("copy", "2"), ("copy", "3")]), ["2", "3"]);
        assert_eq!(after(&[("real", "2")]), ["2", "2"]);
        assert_eq!(after(&[("visit", "model.example"), ("copy", "2")]), ["1", "2"]);
        assert_eq!(after(&[("copy", "2"), visit, ("copy", "3")]), ["1", "3"]);
    }
}
