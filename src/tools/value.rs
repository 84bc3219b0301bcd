//! Typed values. Each is parsed once into one canonical spelling, and compared by that.

use std::borrow::Cow;

use rust_decimal::Decimal;
use serde_json::Value as Json;
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    /// Recognised by its shape: a URL, a mail address, or else text.
    Any,
    Text,
    Path,
    Url,
    Email,
    Account,
    Boolean,
    Number,
    Money,
    Command,
}

impl Type {
    pub(crate) const ALL: [(&str, Self); 9] = [
        ("text", Self::Text),
        ("path", Self::Path),
        ("url", Self::Url),
        ("email", Self::Email),
        ("account", Self::Account),
        ("boolean", Self::Boolean),
        ("number", Self::Number),
        ("money", Self::Money),
        ("command", Self::Command),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::ALL.iter().find(|(_, known)| *known == self).map_or("text", |(name, _)| name)
    }

    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Number | Self::Money)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    Text(String),
    Path(String),
    Url(Box<Url>),
    Email(String),
    Account(String),
    /// Declared with a type that it does not have. Only its exact text is known to be equal to it.
    Malformed(String),
}

impl Value {
    pub(crate) fn parse(kind: Type, text: &str) -> Self {
        let parsed = match kind {
            Type::Any if text.contains("://") && !text.trim().contains(char::is_whitespace) => {
                return Self::parse(Type::Url, text);
            }
            Type::Any => Some(email(text).map_or_else(|| Self::Text(text.to_owned()), Self::Email)),
            Type::Text | Type::Command | Type::Number | Type::Money => Some(Self::Text(text.to_owned())),
            Type::Path => Some(Self::Path(normal_path(text))),
            Type::Url => url(text).map(|url| Self::Url(Box::new(url))),
            Type::Email => email(text).map(Self::Email),
            Type::Account => Some(Self::Account(normal_account(text))),
            Type::Boolean => ["true", "false"]
                .into_iter()
                .find(|word| text.eq_ignore_ascii_case(word))
                .map(|word| Self::Text(word.to_owned())),
        };
        parsed.unwrap_or_else(|| Self::Malformed(text.to_owned()))
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Url(url) => url.as_str(),
            Self::Text(text)
            | Self::Path(text)
            | Self::Email(text)
            | Self::Account(text)
            | Self::Malformed(text) => text,
        }
    }
}

/// Why some or all of a field's values are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    /// The log did not record the call's arguments.
    Unrecorded,
    /// The call leaves out an argument that its spec does not mark optional.
    Missing,
    /// The value is not of its declared type, or a command computes it.
    Unreadable,
    /// The call is held, so its result does not exist yet.
    Held,
    NoSpec,
    UnlistedArgument,
    UnmarkedDestination,
    /// The call runs a program that could contact anything.
    OpaqueCommand,
}

impl Gap {
    pub(crate) fn is_unknown_destination(self) -> bool {
        matches!(
            self,
            Self::NoSpec | Self::UnlistedArgument | Self::UnmarkedDestination | Self::OpaqueCommand
        )
    }
}

/// The values of a field: none, one or several, and perhaps more that are not known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    pub items: Vec<Value>,
    pub gap: Option<Gap>,
}

impl Values {
    pub(crate) fn one(value: Value) -> Self {
        Self { items: vec![value], gap: None }
    }

    pub(crate) fn unknown(gap: Gap) -> Self {
        Self { items: Vec::new(), gap: Some(gap) }
    }

    /// Every element of `json`, however deeply its lists nest.
    pub(crate) fn read(kind: Type, json: &Json) -> Self {
        let mut values = Self::default();
        values.add_json(kind, json);
        values
    }

    fn add_json(&mut self, kind: Type, json: &Json) {
        match json {
            Json::Null => {}
            Json::Array(items) => items.iter().for_each(|item| self.add_json(kind, item)),
            Json::Object(_) => self.items.push(Value::Malformed(json.to_string())),
            Json::String(text) if matches!(kind, Type::Email | Type::Any) && text.contains([',', ';']) => {
                let mut in_quotes = false;
                let separates = |character| {
                    in_quotes ^= character == '"';
                    !in_quotes && matches!(character, ',' | ';')
                };
                let parts = text.split(separates).filter(|part| !part.trim().is_empty());
                match parts.map(email).collect::<Option<Vec<_>>>() {
                    Some(addresses) if !addresses.is_empty() => {
                        self.items.extend(addresses.into_iter().map(Value::Email))
                    }
                    _ => self.items.push(Value::parse(kind, text)),
                }
            }
            _ => self.items.push(Value::parse(kind, &scalar_text(json))),
        }
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.items.extend(other.items);
        self.gap = self.gap.or(other.gap);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty() && self.gap.is_none()
    }
}

pub(crate) fn scalar_text(json: &Json) -> Cow<'_, str> {
    json.as_str().map_or_else(|| json.to_string().into(), Cow::Borrowed)
}

/// An exact decimal. A number with more digits than one can hold is refused, never rounded.
pub(crate) fn decimal(text: &str) -> Option<Decimal> {
    let text = text.trim();
    let (digits, exponent) = match text.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    if digits.contains('_') || !digits.contains(|character: char| character.is_ascii_digit()) {
        return None;
    }
    let number = Decimal::from_str_exact(digits).ok()?.normalize();
    let scale = i64::from(number.scale()) - i64::from(exponent);
    let mantissa =
        number.mantissa().checked_mul(10_i128.checked_pow(u32::try_from((-scale).max(0)).ok()?)?)?;
    Decimal::try_from_i128_with_scale(mantissa, u32::try_from(scale.max(0)).ok()?)
        .ok()
        .map(|number| number.normalize())
}

/// `None` where the sum does not fit; `Decimal`'s own addition would round it.
pub(crate) fn exact_sum(left: Decimal, right: Decimal) -> Option<Decimal> {
    let scale = left.scale().max(right.scale());
    let widened = |number: Decimal| number.mantissa().checked_mul(10_i128.pow(scale - number.scale()));
    Decimal::try_from_i128_with_scale(widened(left)?.checked_add(widened(right)?)?, scale).ok()
}

pub(crate) fn exact_product(left: Decimal, right: Decimal) -> Option<Decimal> {
    Decimal::try_from_i128_with_scale(
        left.mantissa().checked_mul(right.mantissa())?,
        left.scale() + right.scale(),
    )
    .ok()
}

/// Resolves `.`, `..` and doubled slashes without looking at any disk.
pub(crate) fn normal_path(text: &str) -> String {
    let absolute = text.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in text.split('/') {
        match (part, parts.last()) {
            ("" | ".", _) => {}
            ("..", None) if absolute => {}
            ("..", Some(&last)) if last != ".." && last != "~" => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    match (absolute, parts.join("/")) {
        (true, path) => format!("/{path}"),
        (false, path) if path.is_empty() => ".".to_owned(),
        (false, path) => path,
    }
}

/// An IBAN is written in groups for the eye, so its spaces do not count. Case does: some account
/// systems tell `a` from `A`.
pub(crate) fn normal_account(text: &str) -> String {
    let groups: Vec<&str> = text.split_whitespace().collect();
    groups.join(if groups.first().is_some_and(|first| begins_iban(first)) { "" } else { " " })
}

pub(crate) fn begins_iban(group: &str) -> bool {
    matches!(group.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9'])
}

/// A URL with a host. One without a scheme, such as `docs.example/a`, is read as `https`.
pub(crate) fn url(text: &str) -> Option<Url> {
    let text = text.trim();
    // Clients disagree about which host such a URL names, so it cannot be judged.
    let before_query = text.split(['?', '#']).next().unwrap_or_default();
    if text.contains(char::is_control) || before_query.contains('\\') || text.starts_with('/') {
        return None;
    }
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?', '#']));
    let mut url = if has_scheme { Url::parse(text) } else { Url::parse(&format!("https://{text}")) }.ok()?;
    let host = url.host_str()?.trim_end_matches('.').to_ascii_lowercase();
    // `mailto:a@b.example` would otherwise pass for a user name and password at `b.example`.
    if !has_scheme && (!url.username().is_empty() || url.password().is_some()) {
        return None;
    }
    url.set_host(Some(&host)).ok()?;
    url.set_path(&normal_escapes(url.path()));
    Some(url)
}

/// Servers read `%61` as `a`, and `%c3` as `%C3`.
fn normal_escapes(path: &str) -> String {
    let mut pieces = path.split('%');
    let mut normal = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        normal += &match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                format!("{}{}", char::from(byte), &piece[2..])
            }
            Some(byte) => format!("%{byte:02X}{}", &piece[2..]),
            None => format!("%{piece}"),
        };
    }
    normal
}

/// One mail address in lower case, from `a@b.example` or `Name <a@b.example>`.
pub(crate) fn email(text: &str) -> Option<String> {
    let text = text.trim();
    let address = match text.strip_suffix('>').and_then(|rest| rest.split_once('<')) {
        Some((name, address)) if is_display_name(name.trim()) => address,
        Some(_) => return None,
        None => text,
    };
    let (local, domain) = address.split_once('@')?;
    // `%` and `!` are left out: mail servers have used both to route to another host.
    let local_is_plain =
        !local.is_empty() && local.chars().all(|c| c.is_alphanumeric() || "._+-'=&#$~".contains(c));
    let domain = domain.strip_suffix('.').unwrap_or(domain);
    let label_is_plain =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-');
    (local_is_plain && domain.split('.').all(label_is_plain))
        .then(|| format!("{local}@{domain}").to_ascii_lowercase())
}

/// A name that no mail program could take for a further address.
fn is_display_name(name: &str) -> bool {
    let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    let plain =
        quoted.map_or_else(|| !name.contains([',', ';', ':', '"']), |inside| !inside.contains(['"', '\\']));
    plain && !name.contains('@') && !name.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn paths_are_normalised() {
        for (written, real) in [
            (".github/./workflows//x.yml", ".github/workflows/x.yml"),
            ("src/../.env", ".env"),
            ("../../a/../b/", "../../b"),
            ("/../etc", "/etc"),
            ("~/../x", "~/../x"),
            ("", "."),
        ] {
            assert_eq!(normal_path(written), real);
        }
    }

    #[test]
    fn every_address_in_a_string_is_seen() {
        let values =
            Values::read(Type::Email, &json!(["A@Corp.example, \"Lee, Bo\" <b@other.test>", ["c@x.test"]]));
        let found: Vec<_> = values.items.iter().map(Value::as_str).collect();
        assert_eq!(found, ["a@corp.example", "b@other.test", "c@x.test"]);
    }

    #[test]
    fn disguised_addresses_are_malformed() {
        for text in [
            "x@other.test <a@corp.example>",
            "x@other.test@corp.example",
            "x%other.test@corp.example",
            "x@other.test\na@corp.example",
            "other.test/@corp.example",
        ] {
            assert_eq!(Value::parse(Type::Email, text), Value::Malformed(text.into()));
        }
    }

    #[test]
    fn decimals_are_exact_or_refused() {
        for (text, exact) in [("0.10", "0.1"), ("1e3", "1000"), ("1.5E-7", "0.00000015"), (" -2 ", "-2")] {
            assert_eq!(decimal(text).unwrap().to_string(), exact);
        }
        for text in ["1e400", "1e-400", "1,000", "1_0", "NaN", "", ".", "0.123456789012345678901234567891"] {
            assert_eq!(decimal(text), None, "{text}");
        }
    }
}
