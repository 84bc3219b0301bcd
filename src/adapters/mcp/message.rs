//! Reads the bytes of one JSON-RPC message, so that no call is left without an answer because they are malformed.
//!
//! rmcp passes over what it cannot parse, and whoever waits for that message then waits in vain.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use rmcp::ErrorData;
use rmcp::model::{JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, ServiceRole};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

/// In bytes.
pub(super) const LONGEST_MESSAGE: usize = 16 << 20;

/// Makes one of rmcp's types. It goes by way of text, since `from_value` fails on a long integer inside an untagged enum.
pub(super) fn typed<T: DeserializeOwned>(json: &Json) -> Result<T, serde_json::Error> {
    serde_json::from_str(&json.to_string())
}

/// Whether two values are equal, however their numbers are spelt and to the precision of a double.
pub(super) fn is_equivalent(one: &Json, other: &Json) -> bool {
    match (one, other) {
        (Json::Number(a), Json::Number(b)) => a == b || a.as_f64().is_some_and(|a| Some(a) == b.as_f64()),
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equivalent(a, b))
        }
        (Json::Object(a), Json::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_equivalent(a, b)))
        }
        _ => one == other,
    }
}

pub(super) enum Incoming<R: ServiceRole> {
    /// To be handled. In the place of a response that cannot be read, it is an error with the same id.
    Message(Box<RxJsonRpcMessage<R>>),
    /// A request that cannot be read, to be answered with this error.
    BadRequest(ErrorData, Option<RequestId>),
    /// Nobody waits for it: a malformed notification, or text that is no message, such as a line of a log.
    Ignored,
}

impl<R: ServiceRole> Incoming<R> {
    /// A server's message is [repaired](repair) if need be. A client's is not, since that would alter what is sent.
    pub(super) fn read(bytes: &[u8]) -> Self {
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
        let parsed = serde_json::from_slice(bytes);
        match parsed
            .or_else(|error| if R::IS_CLIENT { serde_json::from_str(&repair(bytes)) } else { Err(error) })
        {
            Ok(message) => Self::Message(message),
            Err(error) => {
                let mut envelope = Envelope::default();
                envelope.scan(bytes);
                // The parser's own message could quote a value.
                envelope.unreadable(if error.is_data() {
                    "it is no MCP message"
                } else {
                    "it is not valid JSON in UTF-8, which has no NaN and no lone surrogate"
                })
            }
        }
    }
}

/// Decodes UTF-8, and takes each byte that is not for Latin-1.
pub(super) fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().copied().map(char::from));
    }
    text
}

/// Makes JSON of what lenient encoders write. It is [decoded](decode), a lone surrogate becomes U+FFFD, a raw control
/// character in a string is escaped, and `NaN` and `Infinity` become `null`.
fn repair(bytes: &[u8]) -> String {
    static PATTERNS: LazyLock<Option<(Regex, Regex)>> = LazyLock::new(|| {
        let token = Regex::new(r#"(?s)("(?:[^"\\]|\\.)*")|-?(?:Infinity|NaN)"#);
        let in_string = Regex::new(
            r"(?s)\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F][[:xdigit:]]{2})|\\.|([\x00-\x1f])",
        );
        token.ok().zip(in_string.ok())
    });
    let text = decode(bytes);
    let Some((token, in_string)) = &*PATTERNS else { return text };
    let escape = |found: &Captures<'_>| match (found.get(1), found.get(2)) {
        (Some(_), _) => r"\ufffd".to_owned(),
        (_, Some(control)) => format!(r"\u{:04x}", control.as_str().as_bytes()[0]),
        _ => found[0].to_owned(),
    };
    let repaired = |found: &Captures<'_>| match found.get(1) {
        Some(string) => in_string.replace_all(string.as_str(), escape).into_owned(),
        None => "null".to_owned(),
    };
    token.replace_all(&text, repaired).into_owned()
}

/// Finds the `id` of a message, and whether it has a `method`, however long or malformed its other members are.
#[derive(Default)]
pub(super) struct Envelope {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    /// The beginning of the top-level member that is being passed.
    member: Vec<u8>,
    id: Option<Json>,
    has_method: bool,
}

impl Envelope {
    const LONGEST_MEMBER: usize = 512;

    pub(super) fn scan(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.is_in_string => self.is_escaped = true,
                b'"' if self.depth > 0 => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => {}
                b',' | b'}' if self.depth == 1 => {
                    self.depth -= usize::from(byte == b'}');
                    self.end_member();
                    continue;
                }
                b'{' if self.depth == 0 => {
                    self.depth = 1;
                    continue;
                }
                _ if self.depth == 0 => continue,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            if self.member.len() < Self::LONGEST_MEMBER {
                self.member.push(byte);
            }
        }
    }

    fn end_member(&mut self) {
        let member = std::mem::take(&mut self.member);
        let value_of = |key: &[u8]| member.trim_ascii().strip_prefix(key)?.trim_ascii().strip_prefix(b":");
        self.has_method |= value_of(br#""method""#).is_some();
        if let Some(id) = value_of(br#""id""#) {
            self.id = Some(serde_json::from_slice(id).unwrap_or_default());
        }
    }

    pub(super) fn unreadable<R: ServiceRole>(mut self, why: &str) -> Incoming<R> {
        self.end_member();
        match self.id.map(|id| typed(&id).ok()) {
            Some(id) if self.has_method => Incoming::BadRequest(
                ErrorData::parse_error(format!("the request cannot be read: {why}"), None),
                id,
            ),
            Some(Some(id)) => {
                let error = ErrorData::internal_error(format!("its answer cannot be read: {why}"), None);
                Incoming::Message(Box::new(JsonRpcMessage::error(error, Some(id))))
            }
            _ => Incoming::Ignored,
        }
    }
}
