//! A result's `structuredContent`, as the client may have it: with the values hidden that its text has hidden, and
//! meeting the tool's output schema.

use boon::{Compiler, Schemas, SchemeUrlLoader};
use serde_json::{Value as Json, json};

use super::content::{is_said_in, text_of, with_structure};
use super::message::is_equivalent;
use super::relay::texts_of;

/// Stands for a string of which the model may see only what the text shows.
const HIDDEN: &str = "(hidden in part; see the text of this result)";
const UNFIT: &str = "The call succeeded, so do not repeat it. Tidegate has hidden part of its result, which is marked as \
                     an error only because it no longer fits the tool's output schema.";

/// Adds the structure of the server's `original` to a `result` that has `text`, which is what the gate lets the model
/// see. `may_show` says whether a text that the gate has not read would get no label.
pub(super) fn add(
    result: &mut Json,
    text: &str,
    original: &Json,
    schema: Option<&Json>,
    may_show: impl Fn(&str) -> bool,
) {
    let given = &original["structuredContent"];
    if given.is_null() {
        return;
    }
    let fits = |shown: &Json| shown == given || schema.is_none_or(|schema| is_valid(shown, schema));
    match shown(text, original, schema.is_some(), may_show).filter(fits) {
        Some(shown) => result["structuredContent"] = shown,
        // A client would throw, and the model would learn nothing. An error is the one result that needs no structure.
        None if schema.is_some() => {
            result["isError"] = true.into();
            if let Some(blocks) = result["content"].as_array_mut() {
                blocks.insert(0, json!({ "type": "text", "text": UNFIT }));
            }
        }
        None => {}
    }
}

/// With `is_needed`, a structure that has lost some strings is better than none.
fn shown(text: &str, original: &Json, is_needed: bool, may_show: impl Fn(&str) -> bool) -> Option<Json> {
    let (given, whole) = (&original["structuredContent"], text_of(original));
    let (judged, parsed) = (with_structure(whole.clone(), original), |text: &str| text.parse::<Json>().ok());
    // If the value is the whole text in another form, the same form of what may be seen of that.
    let masked = |value: &Json| match value {
        _ if *value == whole => Some(Json::from(text)),
        _ if parsed(&whole).is_some_and(|whole| is_equivalent(&whole, value)) => parsed(text),
        _ => None,
    };
    if let Some(masked) = masked(given).filter(Json::is_object) {
        Some(masked)
    } else if text == judged {
        // Beside a text that is JSON, the gate has not read a structure that says more.
        (judged != whole
            || is_said_in(&whole, given)
            || may_show(&given.to_string()) && may_show(&texts_of(given)))
        .then(|| given.clone())
    } else if let Some((name, only)) =
        given.as_object().filter(|own| own.len() == 1).and_then(|own| own.iter().next())
        && let Some(masked) = masked(only).filter(|_| judged == whole)
    {
        Some(json!({ name: masked }))
    } else if !is_needed {
        None
    } else if judged != whole {
        // The gate has read it as the last line, and masked it there.
        parsed(text.lines().last()?).filter(Json::is_object)
    } else {
        as_far_as_said(text, given)
    }
}

/// The structure with each string hidden that the text lacks. `None` if the text lacks a number or a key.
fn as_far_as_said(text: &str, value: &Json) -> Option<Json> {
    match value {
        _ if is_said_in(text, value) => Some(value.clone()),
        Json::String(_) => Some(HIDDEN.into()),
        Json::Array(items) => items.iter().map(|item| as_far_as_said(text, item)).collect(),
        Json::Object(members) => {
            let member = |(name, value): (&String, &Json)| {
                Some((name.clone(), as_far_as_said(text, value)?))
                    .filter(|_| is_said_in(text, &json!({ name: null })))
            };
            members.iter().map(member).collect()
        }
        _ => None,
    }
}

/// As the strictest of the official clients checks it. The schema is the server's, so nothing that it refers to is loaded.
fn is_valid(value: &Json, schema: &Json) -> bool {
    const NAME: &str = "urn:tidegate:output";
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.enable_format_assertions();
    compiler.add_resource(NAME, schema.clone()).is_ok()
        && compiler.compile(NAME, &mut schemas).is_ok_and(|index| schemas.validate(value, index).is_ok())
}
