//! Resolves the paths and expands the globs in a call, against the files of this machine.

use std::collections::VecDeque;
use std::path::{Component, Path, PathBuf};
use std::{env, fs};

use crate::runtime::name_of;
use crate::tools::command::glob::FileGlob;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// A search of a folder ends after so many names, the nearest first.
const MOST_SEARCHED: usize = 10_000;
/// Of those, so many are compared with a policy's lists, which costs far more.
const MOST_LABELLED: usize = 1_000;
const CODE_EXTENSIONS: [&str; 20] = [
    "rs", "go", "py", "pyc", "js", "jsx", "ts", "tsx", "map", "java", "class", "c", "h", "cpp", "o", "rb",
    "md", "html", "css", "png",
];

pub(crate) fn absolute(folder: &Path, path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// With every link followed, whether or not there is anything at the end.
pub(crate) fn real(folder: &Path, path: &str) -> PathBuf {
    let (mut real, mut rest, mut links) = (PathBuf::new(), absolute(folder, path), 0);
    loop {
        let mut parts = rest.components();
        match parts.next() {
            None => return real,
            Some(Component::ParentDir) => _ = real.pop(),
            Some(Component::CurDir) => {}
            Some(part) => real.push(part),
        }
        rest = parts.as_path().to_owned();
        // Under /proc, links lead where they do for this process, not for the agent.
        if let Some(target) =
            fs::read_link(&real).ok().filter(|_| links < MOST_LINKS && !real.starts_with("/proc"))
        {
            real.pop();
            (rest, links) = (target.join(rest), links + 1);
        }
    }
}

/// The part of a glob before its first wildcard, as it is written.
pub(crate) fn stem(glob: &FileGlob) -> String {
    let text = glob.to_string();
    text[..text.find('*').and_then(|star| text[..star].rfind('/')).map_or(0, |slash| slash + 1)].to_owned()
}

/// Whether a glob could stand for the file with this real path.
pub(crate) fn could_be(folder: &Path, glob: &FileGlob, file: &Path) -> bool {
    let stem = stem(glob);
    fits(glob, &stem, &real(folder, &stem), file)
}

/// `folder` is where the glob's stem leads.
pub(crate) fn fits(glob: &FileGlob, stem: &str, folder: &Path, file: &Path) -> bool {
    let inside = file.strip_prefix(folder).ok().filter(|inside| !inside.as_os_str().is_empty());
    inside.is_some_and(|inside| glob.could_be(&format!("{stem}{}", name_of(inside))))
}

/// Where the path's last name is, which may itself be a link.
pub(crate) fn place(folder: &Path, path: &str) -> PathBuf {
    let written = absolute(folder, path);
    match written.parent().zip(written.file_name()) {
        Some((parent, name)) => real(folder, &name_of(parent)).join(name),
        None => real(folder, path),
    }
}

/// The files and folders that fit a glob, named as it would name them.
pub(crate) fn matching(folder: &Path, glob: &FileGlob) -> Vec<String> {
    fitting(glob, &candidates(folder, glob))
}

/// As [`matching`], or `None` if a command might find more: there were too many names to look at, or a search of any
/// depth met a link to a folder elsewhere.
pub(crate) fn all_matching(folder: &Path, glob: &FileGlob) -> Option<Vec<String>> {
    let (top, found) = (real(folder, &stem(glob)), candidates(folder, glob));
    let leads_out = |path: PathBuf| path.is_symlink() && path.is_dir() && !real(&path, ".").starts_with(&top);
    let may_miss =
        glob.to_string().contains("**") && found.iter().map(|inside| top.join(inside)).any(leads_out);
    (found.len() < MOST_SEARCHED && !may_miss).then(|| fitting(glob, &found))
}

/// As [`all_matching`], and `None` too if the glob reaches a file of git's own, which a search leaves out.
pub(crate) fn all_changed(folder: &Path, glob: &FileGlob) -> Option<Vec<String>> {
    let top = real(folder, &stem(glob));
    let is_apart = |git: PathBuf| {
        let inside = Vec::from_iter(below(&top.join(&git), None).into_iter().map(|path| git.join(path)));
        inside.len() < MOST_SEARCHED && fitting(glob, &inside).is_empty()
    };
    let mut repositories = candidates(folder, glob).into_iter().filter(|path| path.ends_with(".git"));
    repositories.all(is_apart).then(|| all_matching(folder, glob))?
}

/// Every file in a folder, if there are at most so many names.
pub(super) fn files_in(top: &Path, most: usize) -> Option<Vec<PathBuf>> {
    let (mut files, mut pending, mut names) = (Vec::new(), vec![top.to_owned()], 0..most);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).ok()? {
            let (entry, _) = entry.ok().zip(names.next())?;
            if entry.file_type().ok()?.is_dir() { &mut pending } else { &mut files }.push(entry.path());
        }
    }
    Some(files)
}

/// The paths below the glob's stem, as deep as it reaches.
fn candidates(folder: &Path, glob: &FileGlob) -> Vec<PathBuf> {
    let (text, stem) = (glob.to_string(), stem(glob));
    below(&real(folder, &stem), (!text.contains("**")).then(|| text[stem.len()..].split('/').count()))
}

fn fitting(glob: &FileGlob, candidates: &[PathBuf]) -> Vec<String> {
    let stem = stem(glob);
    let names = candidates.iter().map(|inside| format!("{stem}{}", name_of(inside)));
    names.filter(|name| glob.could_be(name)).collect()
}

/// The files in a folder that are likeliest to have a label: the nearest, and code last.
pub(crate) fn likeliest(top: &Path) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(below(top, None).into_iter().map(|inside| top.join(inside)));
    files.sort_by_cached_key(|file| {
        file.extension().is_some_and(|own| CODE_EXTENSIONS.iter().any(|code| own == *code))
    });
    files.into_iter().filter(|file| file.is_file()).take(MOST_LABELLED).collect()
}

/// The paths in a folder, relative to it. With no `depth`, links are not followed, and the folders of git and of
/// package managers are not entered.
fn below(top: &Path, depth: Option<usize>) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), VecDeque::from([PathBuf::new()]));
    while let Some(folder) = pending.pop_front().filter(|_| found.len() < MOST_SEARCHED) {
        for entry in fs::read_dir(top.join(&folder)).into_iter().flatten().flatten().take(MOST_SEARCHED) {
            let path = folder.join(entry.file_name());
            let is_entered = match depth {
                Some(depth) => path.components().count() < depth,
                None => {
                    entry.file_type().is_ok_and(|kind| kind.is_dir())
                        && ![".git", "node_modules", ".venv"].iter().any(|name| path.ends_with(name))
                }
            };
            pending.extend(is_entered.then(|| path.clone()));
            found.push(path);
        }
    }
    found
}
