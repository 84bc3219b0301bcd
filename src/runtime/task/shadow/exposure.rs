//! What a command has had in hand: the labels of the files that it opened, by their content too, and of the variables
//! that it was given. All that it prints, writes or sends may derive from them, in any encoding.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use crate::runtime::labels::{self, Names, attachment};
use crate::runtime::name_of;
use crate::tools::call::NormalCall;
use crate::tools::folders::Folders;
use crate::tools::value::Value;
use crate::tools::{SECRET, UNTRUSTED, built_in};
use crate::trace::{Body, Call, Event, EventId, ToolResult};
use crate::workspace::Target;
use crate::{Gate, Options, Policy, Severity};

/// The file that stands for the environment in a policy.
const ENVIRONMENT: &str = "/proc/self/environ";
/// A file is searched in pieces of this size. They overlap, so that no match is cut in two.
const PIECE: u64 = 4 << 20;
const OVERLAP: usize = 64 << 10;
/// How the files begin that are not searched. In compiled code strings run together, and then often look like
/// credentials: ELF, `ar` and Rust's metadata. In compressed data none shows: git's packs, gzip, xz and Zstandard.
const UNSEARCHED: [&[u8]; 7] = [
    b"\x7fELF",
    b"!<arch>\n",
    b"rust\0\0\0",
    b"PACK\0\0\0",
    b"\x1f\x8b\x08",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
];
/// Of a binary file, only runs of text this long are searched.
const SHORTEST_STRING: usize = 8;

pub(super) struct Exposure<'a> {
    policy: &'a Policy,
    folders: Option<Arc<Folders>>,
    searched: BTreeSet<PathBuf>,
    /// Each file or variable that has a label, in the order in which they were found.
    sources: Vec<(String, Names)>,
    /// The whole text of the workspace's files among them, if that is short.
    texts: BTreeMap<String, String>,
    /// The labels with which sending has been judged, and why that failed if it did.
    judged: (Names, Option<String>),
    /// The same for each target, if the command's contacts are judged one by one.
    contacts: BTreeMap<Target, (Names, Option<String>)>,
}

impl<'a> Exposure<'a> {
    pub(super) fn new(policy: &'a Policy, folders: Option<Arc<Folders>>) -> Self {
        Self {
            policy,
            folders,
            searched: BTreeSet::new(),
            sources: Vec::new(),
            texts: BTreeMap::new(),
            judged: Default::default(),
            contacts: BTreeMap::new(),
        }
    }

    pub(super) fn add_variable(&mut self, name: &OsStr, value: &OsStr) {
        let labels = labels_of_variable(self.policy, name, value);
        self.add(format!("${}", name.display()), labels);
    }

    /// `stored` are the labels that earlier tasks left on it.
    pub(super) fn add_file(&mut self, path: &Path, file: io::Result<File>, stored: Names) {
        if !self.searched.insert(path.to_owned()) {
            return;
        }
        let (name, mut labels) = (name_of(path), stored);
        let reading = Call { folders: self.folders.clone(), ..attachment(&name) };
        let searched = file.and_then(|file| {
            let mut start = [0; 8];
            let is_skipped =
                file.read_at(&mut start, 0).is_ok() && UNSEARCHED.iter().any(|mark| start.starts_with(mark));
            each_piece(file.take(if is_skipped { 0 } else { u64::MAX }), |text, is_whole| {
                let found = labels_of_text(self.policy, &reading, text.clone());
                self.texts.extend(
                    (is_whole && !is_skipped && path.is_relative() && !found.is_empty())
                        .then(|| (name.clone(), text)),
                );
                labels.extend(found);
            })
        });
        // A command can give itself leave to read a file that we may not, and nothing says what is in that.
        if searched.is_err_and(|error| error.kind() != ErrorKind::NotFound) {
            labels.insert(SECRET.to_owned());
        }
        self.add(name, labels);
    }

    fn add(&mut self, source: String, mut labels: Names) {
        labels.remove(UNTRUSTED);
        self.sources.extend((!labels.is_empty()).then_some((source, labels)));
    }

    /// `only_output` is what the command printed, if it did nothing else. When that is just a file's text, it is judged
    /// as the result of reading that file would be, so that a credential in it can be hidden and taint nothing.
    pub(super) fn labels(&self, only_output: Option<&str>) -> Names {
        let is_printed = |source: &String| {
            only_output.is_some() && self.texts.get(source).map(String::as_str) == only_output
        };
        self.sources
            .iter()
            .filter(|(source, _)| !is_printed(source))
            .flat_map(|(_, labels)| labels.clone())
            .collect()
    }

    /// Whether the call that ends `events` would still pass, were it sent all that the command has had so far.
    pub(super) fn may_send(&mut self, events: &[Event], options: &Options) -> bool {
        let labels = self.labels(None);
        if self.judged.1.is_none() && labels != self.judged.0 {
            self.judged = (
                labels.clone(),
                self.objection(events, options, labels).map(|why| format!("it lost the network {why}")),
            );
        }
        self.judged.1.is_none()
    }

    /// Whether the target may be sent all that the command has had so far.
    pub(super) fn may_contact(&mut self, target: &Target, options: &Options) -> bool {
        let (labels, (host, port)) = (self.labels(None), target);
        let (judged, mut objection) = self.contacts.remove(target).unwrap_or_default();
        if objection.is_none() && labels != judged {
            let scheme = if *port == 443 { "https" } else { "http" };
            let arguments = json!({ "url": format!("{scheme}://{host}:{port}") }).as_object().cloned().into();
            let contact = Call { tool: built_in::CONTACT.to_owned(), arguments, ..Call::default() };
            objection = self.objection(&[Body::Call(contact).into()], options, labels.clone());
        }
        self.contacts.entry(target.clone()).or_insert((labels, objection)).1.is_none()
    }

    /// Why each target that was refused was.
    pub(super) fn refused_contacts(&self) -> impl Iterator<Item = String> {
        self.contacts.iter().filter_map(|((host, port), (_, objection))| {
            Some(format!("the sandbox lost {host}:{port} {}", objection.as_ref()?))
        })
    }

    /// Why the network was taken from the command, if it was.
    pub(super) fn stop(&self) -> Option<&str> {
        self.judged.1.as_deref()
    }

    /// The files are judged as attachments are: as a hidden result, from which the call derives.
    fn objection(&self, events: &[Event], options: &Options, labels: Names) -> Option<String> {
        let ((call, earlier), (source, _)) = (events.split_last()?, self.sources.last()?);
        let (reading, read) = (EventId(earlier.len()), EventId(earlier.len() + 1));
        let result = ToolResult {
            hidden: true,
            labels: Vec::from_iter(labels),
            ..ToolResult::new(reading, String::new(), false)
        };
        let added = [Body::Call(attachment(source)), Body::Result(result)]
            .map(|body| Event { time: call.time, ..body.into() });
        let call = Event { from: call.from.iter().copied().chain([read]).collect(), ..call.clone() };
        let judge = |events: Vec<Event>| Gate::on(self.policy, events, options).so_far();
        let why = match (judge(events.to_vec()), judge([earlier, &added, &[call]].concat())) {
            (Ok(before), Ok(after)) => {
                let is_new = |name: &&str| before.violations().iter().all(|old| old.invariant() != *name);
                let broken = after.violations().iter().filter(|found| found.severity() != Severity::Warn);
                let broken = Vec::from_iter(broken.map(|found| found.invariant()).filter(is_new));
                (!broken.is_empty()).then(|| format!("sending that would break {}", broken.join(", ")))?
            }
            (Err(error), _) | (_, Err(error)) => error.to_string(),
        };
        let sources = self.sources.iter().rev().take(3);
        let sources = sources
            .map(|(source, labels)| format!("{source:?} ({})", Vec::from_iter(labels.clone()).join(", ")));
        Some(format!("once it had read {}: {why}", Vec::from_iter(sources).join(" and ")))
    }
}

/// Whether the command should be without the variable: it has a label, and the command's text shows no use for it. So
/// a secret that every command of a tool is given taints only those that could use it.
pub(super) fn is_spare(
    policy: &Policy,
    normal: &NormalCall,
    text: &str,
    name: &OsStr,
    value: &OsStr,
) -> bool {
    normal.understood
        && !text.contains(&*name.to_string_lossy())
        && normal.reads.items.iter().all(|path| !path.as_str().starts_with("/proc/"))
        // A program that is not told where to go has settings of its own, and may well take a token.
        && normal.destinations.items.iter().all(|destination| matches!(destination, Value::Url(_)))
        && !labels_of_variable(policy, name, value).is_empty()
}

/// Those of its text. If its name is like a secret's, or its value looks random, also those of the environment.
pub(super) fn labels_of_variable(policy: &Policy, name: &OsStr, value: &OsStr) -> Names {
    const SHORTEST_RANDOM: usize = 16;
    let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
    // The reader of shell commands knows the names.
    let arguments = json!({ "command": format!("echo ${name}") }).as_object().cloned();
    let using = NormalCall::new(built_in::find(built_in::RUN), arguments.as_ref(), None, &[]);
    let is_named = !value.is_empty() && !using.reads.is_empty();
    let is_random = |word: &str| {
        word.len() >= SHORTEST_RANDOM && word.contains(char::is_numeric) && word.contains(char::is_alphabetic)
    };
    // A path may hold a digest, as those of Nix do.
    let looks_random =
        !value.starts_with('/') && value.split(|sign: char| !sign.is_ascii_alphanumeric()).any(is_random);
    labels_of_text(
        policy,
        &attachment(if is_named || looks_random { ENVIRONMENT } else { &name }),
        format!("{name}={value}"),
    )
}

/// Those that the text of a program's settings has by its look.
pub(super) fn labels_of_setting(policy: &Policy, text: &str) -> Names {
    labels_of_text(policy, &attachment("settings"), text.to_owned())
}

fn labels_of_text(policy: &Policy, reading: &Call, text: String) -> Names {
    let mut labels = labels::of_text(policy, reading, text);
    labels.remove(UNTRUSTED);
    labels
}

/// Gives the file's text a piece at a time, and says of each whether it is the whole.
pub(super) fn each_piece(mut file: impl Read, mut visit: impl FnMut(String, bool)) -> io::Result<()> {
    let (mut bytes, mut is_first, mut is_utf16) = (Vec::new(), true, false);
    loop {
        let is_last = (file.by_ref().take(PIECE).read_to_end(&mut bytes)? as u64) < PIECE;
        is_utf16 |= is_first && matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        if is_utf16 {
            visit(String::from_utf8_lossy(&bytes).replace('\0', ""), false);
        } else if !bytes.contains(&0) {
            visit(String::from_utf8_lossy(&bytes).into_owned(), is_first && is_last);
        } else {
            let runs =
                bytes.split(|byte| *byte < b'\t').flat_map(<[u8]>::utf8_chunks).map(|chunk| chunk.valid());
            visit(Vec::from_iter(runs.filter(|run| run.len() >= SHORTEST_STRING)).join("\0"), false);
        }
        if is_last {
            return Ok(());
        }
        bytes.drain(..bytes.len() - OVERLAP);
        is_first = false;
    }
}
