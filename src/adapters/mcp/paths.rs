//! Which files a `file:` URI or a call's arguments name.
//!
//! Servers differ in how they read a URI, and the proxy does not see what they open. So each usual reading counts.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};

use super::Proxy;

const LONGEST_PATH: usize = 4_096;

impl Proxy {
    /// Whether any string in `json` is a path, from `folder`, into the policy or the state. A server outside the
    /// sandbox can open any path, whatever the spec takes an argument for.
    pub(super) fn names_protected(&self, json: &Json, folder: &Path) -> bool {
        match json {
            Json::Array(items) => items.iter().any(|item| self.names_protected(item, folder)),
            Json::Object(members) => members.values().any(|member| self.names_protected(member, folder)),
            Json::String(text) if !text.is_empty() && text.len() <= LONGEST_PATH => {
                let mut paths =
                    self.files_named(text).into_iter().chain([in_home(text).unwrap_or_else(|| text.into())]);
                paths.any(|path| self.runtime.protects(&folder.join(path)))
            }
            _ => false,
        }
    }

    /// The arguments of `tidegate.resource` for those of the resources that are files. `None` if none is.
    pub(super) fn file_read<'a>(&self, uris: impl IntoIterator<Item = &'a str>) -> Option<Json> {
        let paths = uris.into_iter().flat_map(|uri| self.files_named(uri));
        let paths = Vec::from_iter(paths.map(|path| path.to_string_lossy().into_owned()));
        (!paths.is_empty()).then(|| json!({ "path": paths }))
    }

    /// The path as it is written, each other reading under which there is a file, and where their links lead.
    /// It is empty for a URI of another scheme.
    fn files_named(&self, uri: &str) -> Vec<PathBuf> {
        let Some(url) = url::Url::parse(uri).ok().filter(|url| url.scheme() == "file").or_else(|| {
            // What is no valid URL may still be a server's idea of one.
            uri.trim_start().get(..5).filter(|scheme| scheme.eq_ignore_ascii_case("file:"))?.parse().ok()
        }) else {
            return Vec::new();
        };
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let whole = uri.split_once(':').map_or("", |(_, rest)| rest.strip_prefix("//").unwrap_or(rest));
        let bare = whole.split(['?', '#']).next().unwrap_or_default();
        // In `file://notes/a.md`, servers take `notes` for a folder at least as often as for a host.
        let is_standard = url.host_str().is_none() && url.path() != "/";
        let written = self.workspace().join(decoded(if is_standard { url.path() } else { bare }));

        let folders = self.catalogue.upstreams.iter().flat_map(|upstream| {
            upstream.folders().into_iter().chain(upstream.server.folder().map(Path::to_owned))
        });
        let folders = Vec::from_iter(folders.chain([self.workspace().to_owned(), "/".into()]));
        let mut readings = Vec::new();
        for text in [url.path(), bare, whole].into_iter().flat_map(|text| [decoded(text), text.to_owned()]) {
            let Some(relative) = Some(text.trim_start_matches('/')).filter(|relative| !relative.is_empty())
            else {
                continue;
            };
            readings.extend(in_home(relative));
            readings.extend(folders.iter().map(|folder| folder.join(relative)));
        }
        // Some servers take out `..` before they follow links.
        let readings = readings.into_iter().flat_map(|path| [without_dots(&path), path]);
        let real =
            readings.filter_map(|path| Some([without_dots(&path), path.canonicalize().ok()?])).flatten();
        let mut paths = Vec::from_iter(real.chain([without_dots(&written)]));
        paths.sort();
        paths.dedup();
        paths
    }
}

/// The path that `~/...` stands for.
pub(super) fn in_home(text: &str) -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(text.strip_prefix("~/")?))
}

/// The path with each `..` taken out together with the name before it.
pub(super) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    path.components()
        .for_each(|part| if part == Component::ParentDir { _ = plain.pop() } else { plain.push(part) });
    plain
}
