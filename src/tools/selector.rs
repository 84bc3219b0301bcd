//! Paths into a structured result, such as `[*].payee` or `accounts.*.id`.

mod example;

use std::fmt;

use serde_json::Value as Json;

/// One step from a structured value to a part of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place<'a> {
    Index(usize),
    Member(&'a str),
    /// The name of a member, as opposed to its value.
    Key(&'a str),
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    AnyIndex,
    Index(usize),
    AnyMember,
    Member(String),
    AnyKey,
}

/// No steps select the whole result.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selector(Vec<Step>);

impl Selector {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut steps = Vec::new();
        if text == "$" {
            return Some(Self(steps));
        }
        for part in text
            .strip_prefix("$.")
            .or_else(|| text.strip_prefix('$').filter(|rest| rest.starts_with('[')))
            .unwrap_or(text)
            .split('.')
        {
            let (name, mut indexes) = part.split_at(part.find('[').unwrap_or(part.len()));
            match name {
                "" if indexes.is_empty() => return None,
                "" => {}
                "*" => steps.push(Step::AnyMember),
                "~" => steps.push(Step::AnyKey),
                _ if name.contains(['*', ']']) => return None,
                _ => steps.push(Step::Member(name.to_owned())),
            }
            while !indexes.is_empty() {
                let (index, rest) = indexes.strip_prefix('[')?.split_once(']')?;
                steps.push(if index == "*" { Step::AnyIndex } else { Step::Index(index.parse().ok()?) });
                indexes = rest;
            }
        }
        let key_is_last = steps.iter().rev().skip(1).all(|step| *step != Step::AnyKey);
        key_is_last.then_some(Self(steps))
    }

    pub(crate) fn member(name: &str) -> Self {
        Self(vec![Step::Member(name.to_owned())])
    }

    pub(crate) fn depth(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn first_name(&self) -> Option<&str> {
        if let Some(Step::Member(name)) = self.0.first() { Some(name) } else { None }
    }

    pub(crate) fn last_name(&self) -> Option<&str> {
        self.names().next_back()
    }

    pub(crate) fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(|step| match step {
            Step::Member(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The one place that it selects, if it has no `*` or `~`.
    pub(crate) fn path(&self) -> Option<Vec<Place<'_>>> {
        let places = self.0.iter().map(|step| match step {
            Step::Index(index) => Some(Place::Index(*index)),
            Step::Member(name) => Some(Place::Member(name)),
            Step::AnyIndex | Step::AnyMember | Step::AnyKey => None,
        });
        places.collect()
    }

    /// The steps before its first `*` or `~`.
    pub(crate) fn outer(&self) -> Self {
        let is_fixed = |step: &&Step| matches!(step, Step::Index(_) | Step::Member(_));
        Self(self.0.iter().take_while(is_fixed).cloned().collect())
    }

    /// What is at that one place, unless it is null.
    pub(crate) fn find<'a>(&self, json: &'a Json) -> Option<&'a Json> {
        let found = self.path()?.iter().try_fold(json, |json, place| match place {
            Place::Index(index) => json.get(index),
            Place::Member(name) | Place::Key(name) => json.get(name),
        });
        found.filter(|json| !json.is_null())
    }

    /// Whether the part at `path` is selected, or lies inside something that is.
    pub(crate) fn covers(&self, path: &[Place<'_>]) -> bool {
        self.0.len() <= path.len() && self.meets(path)
    }

    /// Whether the part at `path` is covered, or may hold something that is.
    pub(crate) fn meets(&self, path: &[Place<'_>]) -> bool {
        self.0.iter().zip(path).all(|pair| match pair {
            (Step::AnyIndex, Place::Index(_))
            | (Step::AnyMember, Place::Member(_))
            | (Step::AnyKey, Place::Key(_)) => true,
            (Step::Index(wanted), Place::Index(index)) => wanted == index,
            (Step::Member(wanted), Place::Member(name)) => wanted == name,
            _ => false,
        })
    }

    /// Whether this selects the member whose key is at `path`, which may be null or empty.
    pub(crate) fn ends_at_key(&self, path: &[Place<'_>]) -> bool {
        let [outer @ .., Place::Key(key)] = path else { return false };
        self.0.len() == path.len() && self.covers(&[outer, &[Place::Member(key)]].concat())
    }

    /// Whether this names the key at the end of `path`, which is then the spec's word, not a stranger's.
    pub(crate) fn names_key(&self, path: &[Place<'_>]) -> bool {
        let [outer @ .., Place::Key(key)] = path else { return false };
        matches!(self.0.get(outer.len()), Some(Step::Member(name)) if name == key)
    }

    /// If `path` leads through a member that this may have been meant to select, and that none of the spec's
    /// selectors names, the selector of that member. Its name is this one's last, or a near miss of it.
    pub(crate) fn lookalike(&self, path: &[Place<'_>], spec: &[&Self]) -> Option<String> {
        let wanted = self.last_name()?;
        path.iter().enumerate().find_map(|(at, place)| {
            let (Place::Member(name) | Place::Key(name)) = place else { return None };
            let member = are_alike(wanted, name).then(|| [&path[..at], &[Place::Member(name)]].concat())?;
            let is_named = spec.iter().any(|own| own.names().any(|own| own == *name) && own.meets(&member));
            let step = |place: &Place<'_>| match place {
                Place::Index(_) => Step::AnyIndex,
                Place::Member(name) | Place::Key(name) => Step::Member((*name).to_owned()),
            };
            (!is_named).then(|| Self(member.iter().map(step).collect()).to_string())
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.0.iter().map(|step| match step {
            Step::AnyIndex => "[*]".to_owned(),
            Step::Index(index) => format!("[{index}]"),
            Step::AnyMember => ".*".to_owned(),
            Step::Member(name) => format!(".{name}"),
            Step::AnyKey => ".~".to_owned(),
        });
        out.write_str(steps.collect::<String>().trim_start_matches('.'))
    }
}

/// Whether two names differ by no more than a slip of the hand, besides their case and their `_` and `-`.
pub(crate) fn are_alike(one: &str, other: &str) -> bool {
    // Most names are told apart by their lengths alone.
    one.len().abs_diff(other.len()) <= 4 && {
        let [one, other] = [one, other].map(|name| name.replace(['_', '-'], "").to_lowercase());
        let slips = match one.len().max(other.len()) {
            0..=2 => 0,
            3..=8 => 1,
            _ => 2,
        };
        strsim::osa_distance(&one, &other) <= slips
    }
}

/// Calls `visit` with the path and text of every scalar and every key in `json`.
pub(crate) fn each_part<'a>(
    json: &'a Json,
    path: &mut Vec<Place<'a>>,
    visit: &mut impl FnMut(&[Place<'a>], &str),
) {
    match json {
        Json::Null => {}
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                path.push(Place::Index(index));
                each_part(item, path, visit);
                path.pop();
            }
        }
        Json::Object(members) => {
            for (key, item) in members {
                path.push(Place::Key(key));
                visit(path, key);
                path.pop();
                path.push(Place::Member(key));
                each_part(item, path, visit);
                path.pop();
            }
        }
        scalar => visit(path, &super::value::scalar_text(scalar)),
    }
}

/// The nearest member called `name` in the objects around the part at `path`.
pub(crate) fn beside<'a>(mut json: &'a Json, path: &[Place<'_>], name: &str) -> Option<&'a Json> {
    let mut nearest = None;
    for place in path {
        nearest = json.get(name).or(nearest);
        json = match place {
            Place::Index(index) => json.get(index)?,
            Place::Member(member) | Place::Key(member) => json.get(member)?,
        };
    }
    nearest
}

/// `[0].memo`
pub(crate) fn show(path: &[Place<'_>]) -> String {
    let steps = path.iter().map(|place| match place {
        Place::Index(index) => format!("[{index}]"),
        Place::Member(name) => format!(".{name}"),
        Place::Key(_) => ".~".to_owned(),
    });
    steps.collect::<String>().trim_start_matches('.').to_owned()
}
