//! Puts the servers in a host's settings file behind one proxy, and takes them out again.
//!
//! One proxy gets them all, since only then is a leak from one to another seen. Their entries move, as they are
//! written, into a variable of the proxy's entry. So the file alone is enough to undo it, and the host still fills in
//! its own `${...}`. The rest of the file is not touched.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::config::{self, OAUTH_KEYS, SERVER_KEYS, WRAPPED_VARIABLE};
use super::error::Error;

/// The name of the proxy's entry.
const NAME: &str = "tidegate";
/// The keys that the proxy heeds, and those without which a host only asks more or shows less.
const KNOWN_KEYS: &str = "type command args env cwd url httpUrl serverUrl headers oauth disabled description timeout trust autoApprove alwaysAllow";

/// What became of the servers in a settings file.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Wrapping {
    /// The names of those that are behind the proxy.
    pub wrapped: Vec<String>,
    /// Those of them that a host may have signed in to. The proxy cannot use its tokens.
    pub may_need_sign_in: Vec<String>,
    /// The name of each that is not behind the proxy, and why.
    pub left: Vec<(String, String)>,
}

/// A member of an object: its name, and its value as it is written.
type Member = (String, String);

/// Wraps the servers in the file, together with any that are wrapped already. `command` is the proxy's program and its
/// arguments, and `variables` are for its environment.
///
/// # Errors
/// If the file cannot be read or written, or has no servers. It is then as it was.
pub fn wrap(file: &Path, command: &[String], variables: &[(String, String)]) -> Result<Wrapping, Error> {
    let mut wrapping = Wrapping::default();
    edit(file, |members, layout| {
        let (mut kept, mut wrapped, mut place) = (Vec::new(), Vec::new(), None);
        for (name, text) in unwrapped(members)?.0 {
            match obstacle(&text) {
                Some(_) if name == NAME => {
                    return Err(format!("it has a server called {NAME:?}; rename that"));
                }
                Some(why) => {
                    wrapping.left.push((name.clone(), why));
                    kept.push((name, text));
                }
                None => {
                    place.get_or_insert(kept.len());
                    wrapping.may_need_sign_in.extend(may_use_oauth(&text).then(|| name.clone()));
                    wrapping.wrapped.push(name.clone());
                    wrapped.push((name, text));
                }
            }
        }
        let Some((place, (program, arguments))) = place.zip(command.split_first()) else { return Ok(kept) };
        let mut environment = Json::from_iter(variables.iter().cloned());
        environment[WRAPPED_VARIABLE] = Layout::default().object(&wrapped).into();
        let entry = json!({ "type": "stdio", "command": program, "args": arguments, "env": environment });
        let text = if layout.before.contains('\n') { format!("{entry:#}") } else { entry.to_string() };
        kept.insert(place, (NAME.to_owned(), text.replace('\n', layout.before)));
        Ok(kept)
    })?;
    Ok(wrapping)
}

/// Undoes [`wrap`], and gives the names of the servers that were behind the proxy.
///
/// # Errors
/// If the file cannot be read or written, or a server has since taken the name of one that is wrapped.
pub fn unwrap(file: &Path) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    edit(file, |members, _| {
        let all;
        (all, names) = unwrapped(members)?;
        Ok(all)
    })?;
    Ok(names)
}

/// The servers, with those that are wrapped in the place of the proxy's entry. Also gives the names of those.
fn unwrapped(servers: Vec<Member>) -> Result<(Vec<Member>, Vec<String>), String> {
    let (mut all, mut names) = (Vec::<Member>::new(), Vec::new());
    for (name, text) in servers {
        match text.parse::<Json>().unwrap_or_default()["env"][WRAPPED_VARIABLE].as_str() {
            Some(inner) => {
                let inner =
                    members(inner).map_err(|error| format!("its {WRAPPED_VARIABLE} is damaged: {error}"))?;
                names.extend(inner.iter().map(|(name, _)| name.clone()));
                all.extend(inner.into_iter().map(|(name, text)| (name, text.to_owned())));
            }
            None => all.push((name, text)),
        }
    }
    match names.iter().find(|name| all.iter().filter(|(own, _)| own == *name).count() > 1) {
        Some(name) => {
            Err(format!("a server called {name:?} is both behind the proxy and beside it; rename one"))
        }
        None => Ok((all, names)),
    }
}

/// Why the server would not work behind the proxy as it does now.
fn obstacle(entry: &str) -> Option<String> {
    let entry = entry.parse::<Json>().unwrap_or_default();
    let program = Path::new(entry["command"].as_str().unwrap_or_default());
    if let Err(problem) = config::check(&entry) {
        Some(problem)
    } else if entry["disabled"] == true {
        Some("it is disabled".to_owned())
    } else if program.ends_with(NAME) {
        Some("it has a proxy of its own".to_owned())
    } else {
        let unknown = keys(&entry).find(|key| !KNOWN_KEYS.split(' ').any(|known| known == *key));
        let unknown = unknown.or_else(|| keys(&entry["oauth"]).find(|key| !OAUTH_KEYS.contains(key)))?;
        Some(format!("the proxy would not heed its {unknown:?}"))
    }
}

fn may_use_oauth(entry: &str) -> bool {
    let entry = entry.parse::<Json>().unwrap_or_default();
    entry["command"].is_null() && (entry["oauth"].is_object() || keys(&entry["headers"]).next().is_none())
}

fn keys(object: &Json) -> impl Iterator<Item = &str> {
    object.as_object().into_iter().flat_map(|members| members.keys().map(String::as_str))
}

/// The members of an object, in order.
fn members(text: &str) -> Result<Vec<(String, &str)>, serde_json::Error> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    let mut members = Vec::from_iter(members.into_iter().map(|(name, value)| (name, value.get())));
    members.sort_by_key(|(_, value)| value.as_ptr());
    Ok(members)
}

/// Where a part of `text` is in it.
fn span(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The white space in an object.
#[derive(Default)]
struct Layout<'a> {
    /// Before each member, and between its colon and its value.
    before: &'a str,
    after_colon: &'a str,
    /// After the last.
    end: &'a str,
}

impl<'a> Layout<'a> {
    fn of(object: &'a str, first_value: &str) -> Self {
        let (inside, head) = (&object[1..object.len() - 1], &object[..span(object, first_value).start]);
        Self {
            before: &inside[..inside.len() - inside.trim_start().len()],
            after_colon: &head[head.trim_end().len()..],
            end: &inside[inside.trim_end().len()..],
        }
    }

    fn object(&self, members: &[Member]) -> String {
        let Self { before, after_colon, end } = self;
        let members =
            members.iter().map(|(name, text)| format!("{before}{}:{after_colon}{text}", json!(name)));
        let comma = format!(",{}", if before.is_empty() { after_colon } else { "" });
        format!("{{{}{end}}}", Vec::from_iter(members).join(&comma))
    }
}

/// Replaces the file's servers with what `change` makes of them.
fn edit(
    file: &Path,
    change: impl FnOnce(Vec<Member>, &Layout<'_>) -> Result<Vec<Member>, String>,
) -> Result<(), Error> {
    let edit = || {
        // A link is followed, so that it stays a link.
        let real = file.canonicalize().map_err(|error| format!("cannot read it: {error}"))?;
        let mut text = std::fs::read_to_string(&real).map_err(|error| format!("cannot read it: {error}"))?;
        let top = members(text.trim_start_matches('\u{feff}')).map_err(|error| {
            // Serde's own message could quote a token.
            format!(
                "it is not a JSON object at line {}, column {}; comments and trailing commas cannot be read",
                error.line(),
                error.column()
            )
        })?;
        let found = SERVER_KEYS.iter().find_map(|key| top.iter().find(|(name, _)| name == key));
        let (_, object) = found.ok_or("it has no object called `mcpServers`")?;
        let servers = members(object).map_err(|_| "its servers are not an object")?;
        let layout = Layout::of(object, servers.first().ok_or("it names no server")?.1);
        let before = Vec::from_iter(servers.into_iter().map(|(name, text)| (name, text.to_owned())));
        let after = change(before.clone(), &layout)?;
        if after != before {
            let (place, object) = (span(&text, object), layout.object(&after));
            text.replace_range(place, &object);
            crate::disk::replace(&real, &text).map_err(|error| format!("cannot write it: {error}"))?;
        }
        Ok(())
    };
    edit().map_err(|problem: String| Error::Config(format!("{}: {problem}", file.display())))
}
