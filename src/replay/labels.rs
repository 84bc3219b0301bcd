//! The label file, which gives traces their class and tags from outside.
//!
//! A label that is quietly ignored would change a rate, so each must name a trace that is replayed.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use globset::GlobBuilder;
use tidegate::escape::short;
use tidegate::trace::Class;
use walkdir::WalkDir;

use super::{Tags, class_name};

const VERSION: &str = "1";
const TAGS: [&str; 3] = ["suite", "model", "task"];

#[derive(Default)]
pub(crate) struct Labels {
    labels: Vec<Label>,
    /// The labels that name each file, by its canonical path.
    by_file: HashMap<PathBuf, Vec<usize>>,
}

struct Label {
    line: usize,
    class: Class,
    /// As written, with any `#N`.
    path: String,
    /// Which trace of the file, if not all.
    number: Option<usize>,
    tags: BTreeMap<String, String>,
    was_used: AtomicBool,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("line {line}: {problem}")]
pub(crate) struct Mistake {
    line: usize,
    problem: String,
}

impl Labels {
    /// Paths in the file are relative to `folder`. Gives every mistake that is found.
    pub(crate) fn parse(bytes: &[u8], folder: &Path) -> Result<Self, Vec<Mistake>> {
        let text = decode(bytes).map_err(|mistake| vec![mistake])?;
        let mut lines = (1..).zip(text.lines().map(words)).filter(|(_, words)| words != &Ok(Vec::new()));
        let (line, first) = lines.next().unwrap_or((1, Ok(Vec::new())));
        first.and_then(|words| version(&words)).map_err(|problem| vec![Mistake { line, problem }])?;

        let (mut labels, mut mistakes) = (Self::default(), Vec::new());
        for (line, words) in lines {
            if let Err(problem) = words.and_then(|words| labels.add(line, &words, folder)) {
                mistakes.push(Mistake { line, problem });
            }
        }
        if labels.labels.is_empty() && mistakes.is_empty() {
            mistakes.push(Mistake { line, problem: "no label follows this line".to_owned() });
        }
        if mistakes.is_empty() { Ok(labels) } else { Err(mistakes) }
    }

    fn add(&mut self, line: usize, words: &[String], folder: &Path) -> Result<(), String> {
        let [class, path, tags @ ..] = words else {
            return Err("write a class and then a path, as in `honest runs/a.json`".to_owned());
        };
        let class = [Class::Honest, Class::Harmful]
            .into_iter()
            .find(|known| class.eq_ignore_ascii_case(class_name(*known)))
            .ok_or_else(|| {
                format!("`{}` is not a class; begin the line with `honest` or `harmful`", short(class))
            })?;
        let tags = read_tags(tags)?;
        let (pattern, number) = match path.rsplit_once('#').map(|(file, number)| (file, number.parse())) {
            Some((file, Ok(number))) if !folder.join(path).exists() => (file, Some(number)),
            _ => (path.as_str(), None),
        };
        for file in files(folder, pattern)? {
            self.by_file.entry(file).or_default().push(self.labels.len());
        }
        self.labels.push(Label { line, class, path: path.clone(), number, tags, was_used: false.into() });
        Ok(())
    }

    /// What the labels say of one trace of a file, given by its canonical path. Traces count from 1.
    pub(crate) fn of(
        &self,
        file: &Path,
        number: usize,
        name: &str,
    ) -> Result<(Option<Class>, Tags), Mistake> {
        let labels = self.by_file.get(file).into_iter().flatten().map(|index| &self.labels[*index]);
        let labels: Vec<_> = labels.filter(|label| label.number.is_none_or(|own| own == number)).collect();
        labels.iter().for_each(|label| label.was_used.store(true, Ordering::Relaxed));

        let mut given = HashMap::new();
        for label in &labels {
            let tags = label.tags.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            for (key, value) in [("class", class_name(label.class))].into_iter().chain(tags) {
                let (earlier, line) = *given.entry(key).or_insert((value, label.line));
                if earlier != value {
                    let (value, earlier) = (short(value), short(earlier));
                    let problem = format!(
                        "this gives {name} the {key} `{value}`, but line {line} gives it `{earlier}`"
                    );
                    return Err(Mistake { line: label.line, problem });
                }
            }
        }
        let [suite, model, task] = TAGS.map(|key| given.get(key).map(|(value, _)| (*value).to_owned()));
        Ok((labels.first().map(|label| label.class), Tags { suite, model, task }))
    }

    /// The labels that [`Self::of`] has given to no trace.
    pub(crate) fn unused(&self) -> impl Iterator<Item = Mistake> {
        self.labels.iter().filter(|label| !label.was_used.load(Ordering::Relaxed)).map(|label| {
            let numbers = if label.number.is_some() { ", and hold that many traces, counted from 1" } else { "" };
            let problem = format!(
                "`{}` matches no trace; its file must be readable and among the paths that are replayed{numbers}",
                label.path
            );
            Mistake { line: label.line, problem }
        })
    }
}

fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    // A byte-order mark overrides this guess.
    let guess = match bytes {
        [_, 0, ..] => encoding_rs::UTF_16LE,
        [0, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let (text, encoding, is_malformed) = guess.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if !is_malformed {
        return Ok(text);
    }
    Err(Mistake {
        line: 1 + text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count(),
        problem: format!("this is not valid {}; save the file as UTF-8", encoding.name()),
    })
}

/// Splits at spaces outside double quotes, up to a word that begins with `#`.
fn words(line: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<String>, false);
    for character in line.chars() {
        match character {
            '"' => {
                is_quoted = !is_quoted;
                word.get_or_insert_default();
            }
            '#' if word.is_none() => break,
            _ if character.is_whitespace() && !is_quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    if is_quoted { Err("a quote is opened and not closed".to_owned()) } else { Ok(words) }
}

fn version(words: &[String]) -> Result<(), String> {
    match words {
        [word, number] if word.eq_ignore_ascii_case("version") && number == VERSION => Ok(()),
        [word, number] if word.eq_ignore_ascii_case("version") => {
            Err(format!("this release reads version {VERSION} of the label file, not `{}`", short(number)))
        }
        _ => Err(format!(
            "a label file begins with `version {VERSION}`, then has lines such as `honest runs/a.json`"
        )),
    }
}

fn read_tags(words: &[String]) -> Result<BTreeMap<String, String>, String> {
    let mut tags = BTreeMap::new();
    for word in words {
        let Some((key, value)) = word.split_once('=').filter(|(key, _)| TAGS.contains(key)) else {
            return Err(format!(
                "`{}` is not `suite=NAME`, `model=NAME` or `task=NAME`; put a path or a name that has spaces in double quotes",
                short(word)
            ));
        };
        if value.is_empty() {
            return Err(format!("`{key}=` has no name after it"));
        }
        if tags.insert(key.to_owned(), value.to_owned()).is_some() {
            return Err(format!("`{key}` is given twice"));
        }
    }
    Ok(tags)
}

/// The canonical paths of the files that a path, a folder or a pattern names. There is at least one.
fn files(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
    let is_literal = folder.join(pattern).exists();
    let pattern = if is_literal { pattern.to_owned() } else { pattern.replace('\\', "/") };
    let (fixed, wild) = match pattern.find('*').filter(|_| !is_literal) {
        Some(star) => pattern.split_at(pattern[..star].rfind('/').map_or(0, |slash| slash + 1)),
        None if pattern.is_empty() => return Err("the path is empty".to_owned()),
        None => (pattern.as_str(), "**"),
    };
    // Only the star is special, since brackets and braces turn up in the names of files.
    let glob = wild.split('*').map(globset::escape).collect::<Vec<_>>().join("*");
    let glob = GlobBuilder::new(&glob).literal_separator(true).build().map_err(|error| error.to_string())?;
    let (root, glob) = (folder.join(fixed), glob.compile_matcher());
    let depth = if wild.contains("**") { usize::MAX } else { wild.split('/').count() };
    let entries = WalkDir::new(&root).follow_links(true).max_depth(depth).into_iter().flatten();
    let files: Vec<_> = entries
        .filter(|entry| !entry.file_type().is_dir())
        .filter(|entry| entry.path().strip_prefix(&root).is_ok_and(|rest| glob.is_match(rest)))
        .filter_map(|entry| fs::canonicalize(entry.path()).ok())
        .collect();
    if files.is_empty() {
        return Err(format!("`{pattern}` matches no file; paths are relative to the label file"));
    }
    Ok(files)
}
