//! Follows `use` items, and parses each file once.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::packs::{self, PACKS, Pack, Specs};
use crate::diagnostic::{Code, Mistake, Source, Span, suggest};
use crate::input::text;
use crate::syntax::{self, ast::Item, ast::ItemKind, ast::Word};
use crate::tools::{self, Tools};
use crate::vocabulary::LANGUAGES;

macro_rules! module {
    ($name:literal, $file:literal) => {
        ($name, include_str!(concat!("../../policies/std/", $file, ".tide")))
    };
}

const PRELUDE: (&str, &str) = module!("std.prelude", "prelude");
const WRITTEN: [(&str, &str); 10] = [
    module!("std", "all"),
    module!("std.core", "core"),
    module!("std.secrets", "secrets"),
    module!("std.files", "files"),
    module!("std.commands", "commands"),
    module!("std.mail", "mail"),
    module!("std.memory", "memory"),
    module!("std.sql", "sql"),
    module!("std.origins", "origins"),
    module!("std.audiences", "audiences"),
];
static WORDS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    LANGUAGES.iter().map(|language| (format!("std.words.{}", language.code), language.module())).collect()
});
const MOST_DEPTH: usize = 64;

/// Each module's name and text. Those made from a vocabulary come last, so that only a policy that uses one pays to read them.
pub(crate) fn modules() -> impl Iterator<Item = (&'static str, &'static str)> {
    WRITTEN.into_iter().chain(
        [&WORDS]
            .into_iter()
            .flat_map(|words| words.iter().map(|(name, text)| (name.as_str(), text.as_str()))),
    )
}

pub(crate) trait Files {
    fn is_folder(&self, path: &Path) -> bool;
    /// The file's one true name, and its bytes.
    fn read(&self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)>;
    /// The symbolic links that lead to the file.
    fn links(&self, _: &Path) -> Vec<PathBuf> {
        Vec::new()
    }
    /// Whether these are the files of a policy that has compiled before, as a store kept them.
    fn is_stored(&self) -> bool {
        false
    }
}

/// Whose names an item sees. A policy's own predicates and invariants hide the library's, so that one
/// added to the library never breaks a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Namespace {
    Library,
    Policy,
}

#[derive(Default)]
pub(crate) struct Gathered {
    pub sources: Vec<Source>,
    pub files: Vec<PathBuf>,
    pub items: Vec<(Namespace, Item)>,
    /// Each source, with one that it imports.
    pub imports: Vec<(usize, usize)>,
    pub tools: Tools,
    pub mistakes: Vec<Mistake>,
    pub broken_names: Vec<String>,
    /// An import failed, so a name that is not found may well be right.
    pub is_partial: bool,
}

pub(crate) fn gather(root: &Path, files: &dyn Files) -> Gathered {
    let mut gatherer =
        Gatherer { files, found: Gathered::default(), open: Vec::new(), sources: HashMap::new() };
    gatherer.policy_file(root, None);
    gatherer.library(PRELUDE);
    let Gathered { tools, mistakes, is_partial, .. } = &mut gatherer.found;
    tools::compensation::link(tools, *is_partial, mistakes);
    gatherer.found
}

struct Gatherer<'a> {
    files: &'a dyn Files,
    found: Gathered,
    /// The files whose imports are being followed.
    open: Vec<PathBuf>,
    /// The files that have been read, by their true names.
    sources: HashMap<PathBuf, usize>,
}

impl Gatherer<'_> {
    fn policy_file(&mut self, path: &Path, import: Option<Span>) {
        let path = if self.files.is_folder(path) { path.join("policy.tide") } else { path.to_owned() };
        if is_yaml(&path) {
            let help = "a policy is a `.tide` file, which imports a spec with `use tools \"tools.yaml\"`";
            return self.fail(
                Code::Unreadable,
                import,
                format!("{} is a tool spec, not a policy", path.display()),
                help,
            );
        }
        let Some((identity, source)) = self.read(&path, import) else { return };
        self.open.push(identity);
        self.items(source, Namespace::Policy, path.parent().unwrap_or(Path::new("")));
        self.open.pop();
    }

    /// Returns its place among the sources.
    fn library(&mut self, (name, text): (&str, &str)) -> usize {
        let known = self.found.sources.iter().position(|source| source.name == name && source.text == text);
        known.unwrap_or_else(|| {
            let source = self.found.sources.len();
            self.found.sources.push(Source { name: name.to_owned(), text: text.to_owned() });
            self.items(source, Namespace::Library, Path::new(""));
            source
        })
    }

    /// Reads a built-in pack as if its files had been imported, once. Returns its place among the sources.
    fn pack(&mut self, pack: &Pack) -> usize {
        let (source, text) = (self.found.sources.len(), pack.rules.1);
        if let Some(known) = self.found.sources.iter().position(|own| own.name == pack.name) {
            return known;
        }
        self.found.sources.push(Source { name: pack.name.to_owned(), text: text.to_owned() });
        for &Specs { file, text, .. } in pack.specs {
            let Gathered { sources, tools, mistakes, imports, .. } = &mut self.found;
            imports.push((source, sources.len()));
            tools::parse::parse(sources.len(), text, tools, mistakes);
            sources.push(Source { name: format!("packs.{file}"), text: text.to_owned() });
        }
        self.items(source, Namespace::Policy, Path::new(""));
        source
    }

    fn items(&mut self, source: usize, namespace: Namespace, folder: &Path) {
        let file = syntax::parse(source, &self.found.sources[source].text, &mut self.found.mistakes);
        self.found.broken_names.extend(file.broken_names);
        self.found.is_partial |= file.has_broken_import;
        for item in file.items {
            match &item.kind {
                ItemKind::UseLibrary(name) => self.use_library(name),
                // A pack's specs are built in too.
                ItemKind::UseFile { .. } if is_pack(&self.found.sources[source]) => {}
                ItemKind::UseFile { what: None, path } => {
                    self.policy_file(&folder.join(&path.text), Some(path.span))
                }
                ItemKind::UseFile { what: Some(what), path } if what.text == "tools" => {
                    if let Some((_, source)) = self.read(&folder.join(&path.text), Some(path.span)) {
                        let Gathered { sources, tools, mistakes, is_partial, .. } = &mut self.found;
                        *is_partial |= !tools::parse::parse(source, &sources[source].text, tools, mistakes);
                    }
                }
                ItemKind::UseFile { what: Some(what), .. } => {
                    let help = "write `use tools \"tools.yaml\"` for a tool spec, or `use \"other.tide\"` for a policy";
                    self.fail(
                        Code::Syntax,
                        Some(what.span),
                        format!("`{}` was not expected here", what.text),
                        help,
                    );
                }
                _ => self.found.items.push((namespace, item)),
            }
        }
    }

    fn use_library(&mut self, name: &Word) {
        match modules().find(|(known, _)| *known == name.text) {
            _ if let Some(pack) = packs::named(&name.text) => {
                let source = self.pack(pack);
                self.found.imports.push((name.span.source, source));
            }
            Some(module) => {
                let source = self.library(module);
                self.found.imports.push((name.span.source, source));
            }
            None => {
                let help = format!(
                    "{}; a file's path goes in quotes",
                    suggest(
                        &name.text,
                        modules().map(|(known, _)| known).chain(PACKS.iter().map(|pack| pack.name))
                    )
                    .trim_end_matches('?')
                );
                self.fail(
                    Code::UnknownName,
                    Some(name.span),
                    format!("`{}` is not in the standard library", name.text),
                    &help,
                );
            }
        }
    }

    /// `None` if the file cannot be read, or has been already.
    fn read(&mut self, path: &Path, import: Option<Span>) -> Option<(PathBuf, usize)> {
        let name = path.display().to_string();
        let read = self.files.read(path).map_err(|error| error.to_string());
        let decoded = read.and_then(|(identity, bytes)| {
            Ok((identity, text::decode(&bytes)?.replace("\r\n", "\n").replace('\r', "\n")))
        });
        match decoded {
            Ok((identity, _)) if self.open.contains(&identity) => {
                self.fail(
                    Code::Cycle,
                    import,
                    format!("{name} imports itself"),
                    "move what the files share into a third",
                );
            }
            Ok(_) if self.open.len() > MOST_DEPTH => {
                self.fail(
                    Code::TooComplex,
                    import,
                    format!("imports nest more than {MOST_DEPTH} deep"),
                    "import the files side by side",
                );
            }
            Ok((identity, _)) if self.found.files.contains(&identity) => {
                let source = self.sources.get(&identity).copied();
                self.found.imports.extend(import.map(|span| span.source).zip(source));
            }
            Ok((identity, text)) => {
                let source = self.found.sources.len();
                self.sources.insert(identity.clone(), source);
                self.found.imports.extend(import.map(|span| (span.source, source)));
                self.found.files.push(identity.clone());
                self.found.files.extend(self.files.links(path));
                self.found.sources.push(Source { name, text });
                return Some((identity, source));
            }
            Err(reason) => {
                let help = match import {
                    Some(_) => "the path is relative to the file that holds the `use`",
                    None => "a policy is a `.tide` file, or a folder that holds `policy.tide`",
                };
                self.fail(Code::Unreadable, import, format!("cannot read {name}: {reason}"), help);
            }
        }
        None
    }

    fn fail(&mut self, code: Code, span: Option<Span>, message: String, help: &str) {
        self.found.is_partial = true;
        self.found.mistakes.push(Mistake { code, span, message, help: help.to_owned() });
    }
}

fn is_pack(source: &Source) -> bool {
    let has_it =
        |pack: &Pack| source.text == pack.rules.1 || pack.specs.iter().any(|specs| source.text == specs.text);
    source.name.starts_with("packs.") && PACKS.iter().any(has_it)
}

pub(crate) fn is_library(source: &Source) -> bool {
    is_pack(source)
        || source.name.starts_with("std")
            && [PRELUDE]
                .into_iter()
                .chain(modules())
                .any(|(name, text)| source.name == name && source.text == text)
}

pub(crate) fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml")
}
