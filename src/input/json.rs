//! A strict JSON parser. A repeated key is refused, because the gate and the tool behind it might each pick a
//! different value. A number keeps every digit that it was written with.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

pub(crate) fn parse(text: &str) -> Result<Value, serde_json::Error> {
    serde_json::from_str(text).map(|Unambiguous(value)| value)
}

/// An object's members, in order.
pub(crate) type Pairs<'a> = Vec<(Cow<'a, str>, Value)>;

/// The members of a small object, at less cost than a map. `None` if it takes [`parse`] to say what `text` is.
pub(crate) fn pairs(text: &str) -> Option<Pairs<'_>> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    let pairs = deserializer.deserialize_map(Lister).ok()?;
    deserializer.end().ok().map(|()| pairs)
}

/// The values that follow one another in `text`, each with the offset at which it ends.
pub(crate) fn parse_each(text: &str) -> Result<Vec<(Value, usize)>, serde_json::Error> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Unambiguous>();
    let mut values = Vec::new();
    while let Some(value) = stream.next() {
        values.push((value?.0, stream.byte_offset()));
    }
    Ok(values)
}

/// Replaces each escape for half a character with U+FFFD. JavaScript writes one wherever it has
/// shortened a text in the middle of an emoji.
pub(crate) fn mend_surrogates(text: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut mended = Cow::Borrowed(text);
    let (mut next, has_any) = (0, text.contains("\\ud") || text.contains("\\uD"));
    for (at, _) in text.match_indices('\\').take_while(|_| has_any) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => next = at + 12,
            Some(0xD800..=0xDFFF) => mended.to_mut().replace_range(at + 2..at + 6, "fffd"),
            _ => {}
        }
    }
    mended
}

/// The kind of a value, for "expected …, found …" messages.
pub(crate) fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// Calls `visit` with the text of every scalar and key in `value`.
pub(crate) fn each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::Null => {}
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| each_text(item, visit)),
        Value::Object(entries) => {
            for (key, item) in entries {
                visit(key);
                each_text(item, visit);
            }
        }
        scalar => visit(&scalar.to_string()),
    }
}

struct Unambiguous(Value);

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Builder).map(Unambiguous)
    }
}

struct Lister;

impl<'de> Visitor<'de> for Lister {
    type Value = Pairs<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a small object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Pairs<'de>, A::Error> {
        const MOST: usize = 16;
        let mut pairs = Pairs::with_capacity(MOST / 2);
        while let Some(key) = access.next_key::<&str>()? {
            if pairs.len() == MOST || pairs.iter().any(|(known, _)| known == key) {
                return Err(de::Error::custom("not a small object"));
            }
            pairs.push((key.into(), access.next_value::<Unambiguous>()?.0));
        }
        Ok(pairs)
    }
}

struct Builder;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Unambiguous(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if key == NUMBER_KEY && entries.is_empty() {
                match access.next_value_seed(NumberOrMember)? {
                    Ok(number) => return Ok(Value::Number(number)),
                    Err(member) => _ = entries.insert(key, member),
                }
                continue;
            }
            match entries.entry(key) {
                Entry::Vacant(entry) => _ = entry.insert(access.next_value::<Unambiguous>()?.0),
                Entry::Occupied(entry) => {
                    let key = crate::escape::printable(entry.key());
                    return Err(de::Error::custom(format!("the key `{key}` appears twice")));
                }
            }
        }
        Ok(Value::Object(entries))
    }
}

/// serde_json hands over a number that fits no machine type as an object with this one key, and its digits.
const NUMBER_KEY: &str = "$serde_json::private::Number";

/// Reads the value under [`NUMBER_KEY`]: the digits of such a number, or the member of an object that was really
/// written with that key. Only the digits arrive as an owned string.
struct NumberOrMember;

impl<'de> de::DeserializeSeed<'de> for NumberOrMember {
    type Value = Result<Number, Value>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for NumberOrMember {
    type Value = Result<Number, Value>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string under this key")
    }

    fn visit_string<E: de::Error>(self, digits: String) -> Result<Self::Value, E> {
        digits.parse().map(Ok).map_err(E::custom)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Err(text.into()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_keep_their_digits_and_objects_stay_objects() {
        let text = r#"[25000000000000000001,0.10,-1.2345678901234567890123,1e+400,{"$serde_json::private::Number":"7"}]"#;
        assert_eq!(super::parse(text).unwrap().to_string(), text);
    }
}
