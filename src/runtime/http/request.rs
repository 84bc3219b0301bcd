//! Builds an HTTP request from a tool's spec and a call's arguments. An error here means that nothing was sent.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value as Json};
use url::Url;

use super::body::{self, Encoder};
use crate::escape::printable;
use crate::runtime::host::Request;
use crate::tools::http::{Address, Body, Endpoint, KeyPlace};
use crate::tools::template::{Reference, Root, Template};
use crate::tools::value::scalar_text;
use crate::tools::{Tool, normal};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A shorter value is no credential, and would be found all over an answer.
const SHORTEST_SECRET: usize = 8;

pub(super) struct Message {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Vec<u8>>,
}

/// The environment variables that a request uses, by name.
pub(super) struct Environment(BTreeMap<String, String>);

impl Environment {
    pub(super) fn read(
        endpoint: &Endpoint,
        variables: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let mut templates: Vec<&Template> = endpoint.headers.iter().map(|(_, value)| value).collect();
        if let Address::Fixed { path, query, .. } = &endpoint.address {
            templates.extend(query.iter().chain([path]));
        }
        let mut values = BTreeMap::new();
        for reference in templates.into_iter().flat_map(Template::references) {
            let Some(name) = reference.selector.first_name().filter(|_| reference.root == Root::Environment)
            else {
                continue;
            };
            // A token that was read from a file often ends in a line break.
            match variables(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty()) {
                Some(value) => drop(values.insert(name.to_owned(), value)),
                None if reference.is_optional => {}
                None => return Err(format!("the environment variable `{name}` is not set")),
            }
        }
        Ok(Self(values))
    }

    /// Replaces each value with `$NAME`. Receivers quote the token that they refuse, and what they say goes to the
    /// agent and the journal.
    pub(super) fn redact(&self, text: &str) -> String {
        let mut values: Vec<_> = self.0.iter().filter(|(_, value)| value.len() >= SHORTEST_SECRET).collect();
        values.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        values.into_iter().fold(text.to_owned(), |text, (name, value)| {
            let in_json = value.replace('\\', "\\\\").replace('"', "\\\"");
            let spellings = [in_json.replace('/', "\\/"), in_json, escape(value), value.clone()];
            spellings.iter().fold(text, |text, spelling| text.replace(spelling, &format!("${name}")))
        })
    }
}

pub(super) fn build(
    tool: &Tool,
    endpoint: &Endpoint,
    request: &Request,
    environment: &Environment,
) -> Result<Message, String> {
    let values = Values { arguments: &request.arguments, environment };
    let mut rest = remaining_arguments(tool, endpoint, request)?;
    let mut url = match &endpoint.address {
        Address::Fixed { origin, path, query } => values.fixed_url(origin, path, query)?,
        Address::Chosen(reference) => values.chosen_url(reference)?,
    };
    let mut headers = HeaderMap::new();
    for (name, template) in &endpoint.headers {
        if let Some(value) = values.fill(template, |_, text| Ok(text))? {
            set_header(&mut headers, name, &value)?;
        }
    }
    match (&endpoint.key, &request.idempotency_key) {
        (_, None) => {}
        (KeyPlace::Header(name), Some(key)) => set_header(&mut headers, name, key)?,
        (KeyPlace::Query(name), Some(key)) => add_query(&mut url, vec![(name.clone(), key.clone())])?,
        (KeyPlace::Body(name), Some(key)) => {
            if rest.insert(name.clone(), key.as_str().into()).is_some() {
                return Err(format!("`{name}` holds the idempotency key, so a call cannot set it"));
            }
        }
    }
    let mut encoder = Encoder::new(tool, request);
    let content = match &endpoint.body {
        Body::Json => Some(encoder.json(rest.into(), &[])?),
        Body::Form => Some(encoder.form(&rest)?),
        Body::Query if matches!(endpoint.address, Address::Fixed { .. }) => {
            add_query(&mut url, body::pairs(&rest))?;
            None
        }
        Body::Query => refuse_others(&rest, None).map(|()| None)?,
        Body::Argument(sole) => {
            refuse_others(&rest, sole.argument())?;
            match (sole.argument(), sole.selector.find(&request.arguments)) {
                (Some(key), Some(value)) => Some(encoder.argument(key, value)?),
                _ if sole.is_optional => None,
                _ => return Err(format!("`{}` has no value", sole.name)),
            }
        }
    };
    if let Some(content) = &content
        // A form's type holds its boundary.
        && (matches!(endpoint.body, Body::Form) || !headers.contains_key(header::CONTENT_TYPE))
    {
        set_header(&mut headers, header::CONTENT_TYPE.as_str(), &content.media_type)?;
    }
    Ok(Message { url, headers, body: content.map(|content| content.bytes) })
}

/// The arguments that neither the URL nor a header holds, and that the spec does not omit.
fn remaining_arguments(
    tool: &Tool,
    endpoint: &Endpoint,
    request: &Request,
) -> Result<Map<String, Json>, String> {
    let mut rest = request.arguments.as_object().ok_or("the arguments must be a JSON object")?.clone();
    rest.retain(|key, _| !endpoint.spent.contains(key));
    // The gate takes an unlisted argument of an effect for an unknown destination, but lets a read have one.
    let unlisted = rest.iter().find(|(key, value)| !tool.takes(key) && !value.is_null());
    match unlisted.filter(|_| !tool.capability.is_effect()) {
        Some((key, _)) => Err(format!("`{}` has no argument `{}`", tool.name, printable(key))),
        None => Ok(rest),
    }
}

fn refuse_others(rest: &Map<String, Json>, sent: Option<&str>) -> Result<(), String> {
    match rest.iter().find(|(key, value)| Some(key.as_str()) != sent && !value.is_null()) {
        Some((key, _)) => Err(format!("the request has no place for the argument `{}`", printable(key))),
        None => Ok(()),
    }
}

/// What the references in a template stand for.
struct Values<'a> {
    arguments: &'a Json,
    environment: &'a Environment,
}

impl Values<'_> {
    fn text(&self, reference: &Reference) -> Result<Option<String>, String> {
        let selector = &reference.selector;
        if reference.root == Root::Environment {
            return Ok(selector.first_name().and_then(|name| self.environment.0.get(name)).cloned());
        }
        match selector.find(self.arguments) {
            Some(Json::Array(_) | Json::Object(_)) => {
                Err(format!("`{}` must be one value, not a list or an object", reference.name))
            }
            found => Ok(found.map(|json| scalar_text(json).into_owned())),
        }
    }

    /// The template's text, with each value passed through `encode`. `None` if an optional value is missing.
    fn fill(
        &self,
        template: &Template,
        encode: impl Fn(&str, String) -> Result<String, String>,
    ) -> Result<Option<String>, String> {
        let filled = template.fill(|reference| {
            self.text(reference)?.map(|text| encode(&reference.name, text).map(Json::from)).transpose()
        })?;
        Ok(filled.map(|json| scalar_text(&json).into_owned()))
    }

    fn fixed_url(&self, origin: &str, path: &Template, query: &[Template]) -> Result<Url, String> {
        // `events/` is another resource than `events/7`, and some servers decode `..%2F` before they route.
        let path = self.fill(path, |name, text| match text.is_empty() || has_dots(&text) {
            true => Err(format!("`{name}` goes in a URL's path, so it cannot be empty, `.` or `..`")),
            false => Ok(escape(&text)),
        })?;
        let path = path.unwrap_or_default();
        if has_dots(&percent_decode_str(&path).decode_utf8_lossy()) {
            return Err("the URL's path would have `.` or `..` in it".to_owned());
        }
        let mut parameters = Vec::new();
        for parameter in query {
            parameters.extend(self.fill(parameter, |_, text| Ok(escape(&text)))?);
        }
        let mut url = Url::parse(origin).map_err(|error| error.to_string())?;
        url.set_path(&format!("/{path}"));
        url.set_query((!parameters.is_empty()).then(|| parameters.join("&")).as_deref());
        Ok(url)
    }

    fn chosen_url(&self, reference: &Reference) -> Result<Url, String> {
        let name = &reference.name;
        let text = self.text(reference)?.ok_or_else(|| format!("`{name}` has no value"))?;
        let url = normal::url(&text).filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| format!("`{name}` is not an HTTP URL"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(format!("`{name}` has a user name or a password in it"));
        }
        url.set_fragment(None);
        Ok(url)
    }
}

fn has_dots(path: &str) -> bool {
    path.split(['/', '\\']).any(|segment| matches!(segment, "." | ".."))
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// Servers differ on which of two values they take, so none may stand beside one that is already there.
fn add_query(url: &mut Url, pairs: Vec<(String, String)>) -> Result<(), String> {
    if let Some((name, _)) = pairs.iter().find(|(name, _)| url.query_pairs().any(|(known, _)| known == *name))
    {
        return Err(format!("the URL already has the parameter `{}`", printable(name)));
    }
    if !pairs.is_empty() {
        url.query_pairs_mut().extend_pairs(pairs);
    }
    Ok(())
}

fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), String> {
    let unfit = || format!("the value for the header `{name}` has a line break or a control character in it");
    let mut value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| unfit())?;
    value.set_sensitive(true);
    headers.insert(HeaderName::try_from(name).map_err(|error| error.to_string())?, value);
    Ok(())
}
