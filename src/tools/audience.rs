//! Audiences: the repository, channel, space or customer that a call reads from or writes to, as its spec finds it.

use regex::Regex;
use serde_json::{Map, Value as Json};

use super::selector::{self, Place, Selector};
use super::template::{Root, Template};
use super::value::scalar_text;

/// Begins a name that stands for a tool's own service, and not for a place that the agent chose.
pub(crate) const SERVICE: &str = "service:";

/// One entry of a spec's `audience`.
#[derive(Debug)]
pub(crate) enum Finder {
    /// As `{args.owner}/{args.repo}`.
    Template(Template),
    /// Each text that the selector finds, or each first group of `pattern` in it. Nothing if `unless` matches the text.
    Texts { root: Root, selector: Selector, pattern: Option<Regex>, unless: Option<Regex> },
}

/// The audiences that a call's arguments give.
pub(crate) fn in_arguments(finders: &[Finder], arguments: Option<&Map<String, Json>>) -> Vec<String> {
    let Some(arguments) = arguments.filter(|_| !finders.is_empty()) else { return Vec::new() };
    let (arguments, mut found) = (Json::from(arguments.clone()), Vec::new());
    for finder in finders {
        match finder {
            Finder::Template(template) => {
                let filled = template.fill(|reference| {
                    Ok(reference.selector.find(&arguments).filter(|json| *json != "").cloned())
                });
                found.extend(filled.ok().flatten().map(|json| normal(&scalar_text(&json))));
            }
            Finder::Texts { .. } => {
                finder.search(Root::Arguments, &arguments, &mut |_, name| found.push(name))
            }
        }
    }
    found.sort();
    found.dedup();
    found
}

/// What a result says of where its content is from.
#[derive(Default)]
pub(crate) struct Found<'a> {
    /// Each audience, with the path of the field that gave it.
    pub names: Vec<(Vec<Place<'a>>, String)>,
    /// It describes the one place that the call was about, and is not a list of things from many.
    pub is_of_the_call: bool,
}

/// `None` if the result does not say. A list with nothing in it says that nothing was read.
pub(crate) fn in_result<'a>(finders: &[Finder], result: &'a Json) -> Option<Found<'a>> {
    finders.iter().find_map(|finder| {
        let Finder::Texts { root: Root::Result, selector, .. } = finder else { return None };
        let mut names = Vec::new();
        finder.search(Root::Result, result, &mut |path, name| names.push((path.to_vec(), name)));
        let is_empty = |list: &Json| list.as_array().is_some_and(Vec::is_empty);
        let is_of_the_call = selector.path().is_some();
        (!names.is_empty() || !is_of_the_call && selector.outer().find(result).is_some_and(is_empty))
            .then_some(Found { names, is_of_the_call })
    })
}

impl Finder {
    fn search<'a>(&self, wanted: Root, json: &'a Json, found: &mut impl FnMut(&[Place<'a>], String)) {
        let Self::Texts { root, selector, pattern, unless } = self else { return };
        selector::each_part(json, &mut Vec::new(), &mut |path, text| {
            let is_text =
                *root == wanted && selector.covers(path) && !matches!(path.last(), Some(Place::Key(_)));
            if !is_text || text.is_empty() || unless.as_ref().is_some_and(|unless| unless.is_match(text)) {
                return;
            }
            match pattern {
                Some(pattern) => {
                    let groups = pattern.captures_iter(text).filter_map(|all| all.get(1).or(all.get(0)));
                    groups.for_each(|group| found(path, normal(group.as_str())));
                }
                None => found(path, normal(text)),
            }
        });
    }
}

/// One spelling for each place. Forges ignore the case of `owner/name`, and a UUID may be written without its hyphens.
pub(crate) fn normal(name: &str) -> String {
    match uuid::Uuid::try_parse(name) {
        Ok(id) => id.simple().to_string(),
        Err(_) if name.contains('/') => name.to_ascii_lowercase(),
        Err(_) => name.to_owned(),
    }
}
