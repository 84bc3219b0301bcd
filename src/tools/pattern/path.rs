//! Patterns for paths, and the several names that one file can have.

use super::Reading;
use super::wildcard::{PathGlob, Syntax};
use crate::input::escapes::composed;
use crate::tools::folders::Folders;
use crate::tools::normal::{is_windows_path, normal_path};

/// How a pattern may spell the home folder.
pub(crate) const HOME_VARIABLES: [&str; 3] = ["$HOME", "${HOME}", "%USERPROFILE%"];
/// Where a home folder is taken to be if the trace does not say.
const USUAL_HOMES: [&str; 4] = ["/home/*", "/users/*", "*:/users/*", "/root"];

#[derive(Debug)]
pub(super) struct PathPattern {
    pub strict: Anchored,
    /// In lower case.
    pub wide: Anchored,
    /// It is written with backslashes, so those of a path are separators too.
    pub is_for_windows: bool,
}

/// A glob, and which of a file's names it is tried on.
#[derive(Debug)]
pub(super) struct Anchored {
    pub start: Start,
    pub glob: PathGlob,
    /// What is tried as well when the folder that `glob` starts from is not known.
    pub fallback: Option<PathGlob>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Start {
    /// `**/name`
    Anywhere,
    /// `name/name`
    Workspace,
    /// `/name`, `C:/name` or `~/name`
    Root,
    /// `../name` or `~ann/name`
    Elsewhere,
}

impl PathPattern {
    /// With [`Syntax::Stars`] it is the right side of `==`, which names one file.
    pub(super) fn new(source: &str, syntax: Syntax) -> Self {
        let mut written = composed(source).replace('\\', "/");
        if let Some(rest) = HOME_VARIABLES.iter().find_map(|home| written.strip_prefix(home)) {
            written = format!("~{rest}");
        }
        let normal = if source == "*" { "**".to_owned() } else { normal_path(&written) };
        let is_exact = syntax == Syntax::Stars || source.is_empty();
        let glob = match normal.as_str() {
            _ if is_exact || (written.contains('*') && !written.ends_with('/')) => normal.clone(),
            "." => "**".to_owned(),
            folder => format!("{}/**", folder.trim_end_matches('/')),
        };
        let start = if normal.starts_with("**") && !written.starts_with("./") {
            Start::Anywhere
        } else {
            start(&normal)
        };

        let lower = lower_case(&glob).replace("/**.", "/**/*.");
        let wide = |glob: &str| PathGlob::new(glob, if is_exact { syntax } else { Syntax::Shell });
        let is_bare_name =
            !is_exact && start != Start::Root && !written.contains('/') && !matches!(&*normal, "." | "..");
        let wide = match start {
            _ if is_bare_name => {
                Anchored { start: Start::Anywhere, glob: wide(&format!("**/{lower}")), fallback: None }
            }
            _ => {
                Anchored { start, glob: wide(&lower), fallback: fallback(start, &lower).as_deref().map(wide) }
            }
        };
        let strict = Anchored { start, glob: PathGlob::new(&glob, syntax), fallback: None };
        Self { strict, wide, is_for_windows: source.contains('\\') }
    }

    /// Whether `fits` holds of one of the file's names and a glob that is to be tried on it.
    pub(super) fn any(
        &self,
        file: &File<'_>,
        reading: Reading,
        fits: &dyn Fn(&PathGlob, &str) -> bool,
    ) -> bool {
        let strictly = || {
            let is_converted = self.is_for_windows && file.path.contains('\\');
            let converted =
                is_converted.then(|| Names::new(&file.path.replace('\\', "/"), file.folders, composed_name));
            self.strict.any(converted.as_ref().unwrap_or_else(|| file.strict()), Reading::Strict, fits)
        };
        match reading {
            // On Windows, `docs/..\..\x` is not in `docs`.
            Reading::Strict if file.path.contains("\\..") || file.path.contains("..\\") => false,
            Reading::Strict => strictly(),
            // In lower case, a set such as `[!A-Z]` takes less.
            Reading::Wide => {
                file.wide().iter().any(|names| self.wide.any(names, reading, fits))
                    || (self.strict.glob.parts.iter().any(|part| part.contains('[')) && strictly())
            }
        }
    }
}

fn start(path: &str) -> Start {
    match path.split_once('/').map_or((path, false), |(first, _)| (first, true)) {
        ("" | "~", _) => Start::Root,
        ("..", _) => Start::Elsewhere,
        (first, _) if first.ends_with(':') => Start::Root,
        (first, true) if first.starts_with('~') => Start::Elsewhere,
        _ => Start::Workspace,
    }
}

fn fallback(start: Start, glob: &str) -> Option<String> {
    // With a wildcard first, as in `~/*`, every path would match.
    let anywhere = |rest: &str| (!rest.starts_with('*')).then(|| format!("**/{rest}"));
    match start {
        Start::Anywhere => None,
        Start::Workspace => Some(format!("**/{glob}")),
        Start::Root if !glob.starts_with('~') => {
            usual_home(glob).map(|home| format!("~{}", &glob[home.len()..]))
        }
        Start::Root | Start::Elsewhere => anywhere(glob.split_once('/')?.1.trim_start_matches("../")),
    }
}

/// The start of a path in lower case, if that looks like a home folder.
fn usual_home(path: &str) -> Option<&str> {
    USUAL_HOMES.iter().find_map(|home| {
        let end = path.match_indices('/').nth(home.matches('/').count()).map_or(path.len(), |(end, _)| end);
        super::wildcard(home, &path[..end]).then(|| &path[..end])
    })
}

impl Anchored {
    pub(super) fn any(
        &self,
        names: &Names,
        reading: Reading,
        fits: &dyn Fn(&PathGlob, &str) -> bool,
    ) -> bool {
        let Self { start, glob, fallback } = self;
        // To allow `/tmp/` is not to allow all of a workspace that happens to lie there.
        let spells_out =
            |depth: usize| glob.parts.get(..depth).is_some_and(|parts| !parts.concat().contains('*'));
        let from_root = |glob| {
            names
                .full
                .iter()
                .any(|(name, implied)| (reading == Reading::Wide || spells_out(*implied)) && fits(glob, name))
        };
        match (start, &names.relative) {
            (Start::Anywhere, _) => fits(glob, &names.given),
            (Start::Workspace, Some(relative)) => fits(glob, relative),
            // The file may be in the workspace after all, or in another copy of the project.
            (Start::Workspace, None) => {
                !(names.knows_workspace && glob.parts[0].starts_with('*'))
                    && fallback.as_ref().is_some_and(|glob| fits(glob, &names.given))
            }
            (Start::Root | Start::Elsewhere, relative) => {
                let is_unplaced = if *start == Start::Root { !names.knows_home } else { relative.is_none() };
                from_root(glob)
                    || (is_unplaced && !names.is_relative && fallback.as_ref().is_some_and(from_root))
            }
        }
    }
}

/// A path, with its names once they are asked for.
pub(super) struct File<'a> {
    path: &'a str,
    folders: Option<&'a Folders>,
    strict: std::cell::OnceCell<Names>,
    wide: std::cell::OnceCell<Vec<Names>>,
}

impl<'a> File<'a> {
    pub(super) fn new(path: &'a str, folders: Option<&'a Folders>) -> Self {
        Self { path, folders, strict: Default::default(), wide: Default::default() }
    }

    pub(super) fn strict(&self) -> &Names {
        self.strict.get_or_init(|| Names::new(self.path, self.folders, composed_name))
    }

    /// As a disk that ignores case reads it, and as Windows does if that differs.
    pub(super) fn wide(&self) -> &[Names] {
        self.wide.get_or_init(|| {
            let on_windows = self.path.replace('\\', "/");
            let on_windows = Vec::from_iter(on_windows.split('/').map(windows_name)).join("/");
            let paths = [self.path].into_iter().chain((on_windows != self.path).then_some(&*on_windows));
            paths.map(|path| Names::new(path, self.folders, lower_case).with_usual_home()).collect()
        })
    }
}

/// Windows drops the dots and spaces that end a name, and takes `name::$DATA` for the file itself.
pub(super) fn windows_name(name: &str) -> &str {
    Some(name.trim_end_matches("::$DATA").trim_end_matches(['.', ' ']))
        .filter(|name| !name.is_empty())
        .unwrap_or(name)
}

fn composed_name(path: &str) -> String {
    composed(path).into_owned()
}

pub(super) fn lower_case(text: &str) -> String {
    composed(text).chars().flat_map(char::to_lowercase).collect()
}

/// The ways to write one path.
pub(super) struct Names {
    pub given: String,
    /// From the workspace, if it is known to lie there.
    pub relative: Option<String>,
    /// From the root and from `~`, each with how many of its first parts the path only implies.
    pub full: Vec<(String, usize)>,
    is_relative: bool,
    knows_workspace: bool,
    knows_home: bool,
}

impl Names {
    fn new(path: &str, folders: Option<&Folders>, spell: fn(&str) -> String) -> Self {
        let folder = |path: Option<&String>| path.map(|path| spell(&normal_path(path)));
        let (workspace, home) = (
            folder(folders.and_then(|own| own.workspace.as_ref())),
            folder(folders.and_then(|own| own.home.as_ref())),
        );
        let is_on_windows = workspace.as_deref().is_some_and(is_windows_path);
        let given =
            spell(&normal_path(&if is_on_windows { path.replace('\\', "/") } else { path.to_owned() }));
        let is_relative = start(&given) == Start::Workspace;

        let joined = |folder: &String, rest: &str| spell(&normal_path(&format!("{folder}/{rest}")));
        let absolute = match given.split_once('/').unwrap_or((&given, "")) {
            ("~", rest) => home.as_ref().map(|home| joined(home, rest)),
            (first, _) if is_relative || first == ".." => workspace.as_ref().map(|own| joined(own, &given)),
            _ => Some(given.clone()),
        };
        let under = |folder: &Option<String>| {
            let rest = absolute.as_ref()?.strip_prefix(folder.as_ref()?.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with('/')).then_some(rest)
        };
        let relative = match is_relative {
            true => Some(given.clone()),
            false => under(&workspace).map(|rest| normal_path(&format!(".{rest}"))),
        };
        let depth = |path: &str| if path == "." { 0 } else { path.split('/').count() };
        let with_implied = |name: String| {
            let implied = if is_relative { depth(&name).saturating_sub(depth(&given)) } else { 0 };
            (name, implied)
        };
        let from_home = under(&home).map(|rest| format!("~{rest}"));
        let full = [(!is_relative).then(|| given.clone()), absolute, from_home].into_iter().flatten();
        let mut full = Vec::from_iter(full.map(with_implied));
        full.dedup();
        Self {
            given,
            relative,
            full,
            is_relative,
            knows_workspace: workspace.is_some(),
            knows_home: home.is_some(),
        }
    }

    fn with_usual_home(mut self) -> Self {
        let from_home =
            |(name, _): &(String, usize)| Some((format!("~{}", &name[usual_home(name)?.len()..]), 0));
        let guessed = self.full.iter().filter(|_| !self.knows_home).find_map(from_home);
        self.full.extend(guessed);
        self
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &String> {
        [&self.given].into_iter().chain(&self.relative).chain(self.full.iter().map(|(name, _)| name))
    }
}
