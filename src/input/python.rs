//! Parses values as Python's `repr` prints them, which many tools return in place of JSON.
//!
//! An object such as `Mail(to='a')` is read as a map, and one without named parts, such as
//! `datetime.date(2026, 3, 1)`, as its text. Anything doubtful is not read at all.

use serde_json::{Map, Value as Json};

const MOST_DEPTH: usize = 128;

pub(crate) fn parse(text: &str) -> Option<Json> {
    let mut reader = Reader { rest: text };
    let value = reader.value(0)?;
    reader.rest.trim().is_empty().then_some(value)
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn value(&mut self, depth: usize) -> Option<Json> {
        if depth > MOST_DEPTH {
            return None;
        }
        if self.eat('{') {
            return self.braces(depth);
        }
        if let Some((_, close)) = [('[', ']'), ('(', ')')].into_iter().find(|(open, _)| self.eat(*open)) {
            return self.items(close, |reader| reader.value(depth + 1)).map(Json::Array);
        }
        // A member of an enumeration: `<Status.read: 'read'>`.
        if self.eat('<') {
            let value = (!self.word().is_empty() && self.eat(':')).then(|| self.value(depth + 1))??;
            return self.eat('>').then_some(value);
        }
        let start = self.rest;
        let word = self.word();
        match word {
            "" | "b" | "u" if self.rest.starts_with(['\'', '"']) => self.string().map(Json::String),
            "" => None,
            _ if self.eat('(') => self.object(start, depth),
            "None" => Some(Json::Null),
            "True" | "False" => Some((word == "True").into()),
            _ => (word.contains('.') || word.parse::<f64>().is_ok()).then(|| word.into()),
        }
    }

    /// A dictionary or a set.
    fn braces(&mut self, depth: usize) -> Option<Json> {
        let entries = self.items('}', |reader| {
            let first = reader.value(depth + 1)?;
            Some(match reader.eat(':') {
                true => (
                    Some(first.as_str().map_or_else(|| first.to_string(), str::to_owned)),
                    reader.value(depth + 1)?,
                ),
                false => (None, first),
            })
        })?;
        match entries.first() {
            Some((None, _)) => entries.into_iter().map(|(key, item)| key.is_none().then_some(item)).collect(),
            _ => map(entries),
        }
    }

    fn object(&mut self, start: &str, depth: usize) -> Option<Json> {
        let mut parts = self.items(')', |reader| {
            let before = reader.rest;
            let name = Some(reader.word().to_owned()).filter(|name| !name.is_empty() && reader.eat('='));
            if name.is_none() {
                reader.rest = before;
            }
            Some((name, reader.value(depth + 1)?))
        })?;
        match parts.as_slice() {
            [(None, _)] => parts.pop().map(|(_, wrapped)| wrapped),
            [(Some(_), _), ..] => map(parts),
            _ => Some(start[..start.len() - self.rest.len()].trim().into()),
        }
    }

    fn items<T>(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(',') {
                return self.eat(close).then_some(items);
            }
        }
        Some(items)
    }

    fn string(&mut self) -> Option<String> {
        let mut characters = self.rest.chars();
        let quote = characters.next()?;
        let mut text = String::new();
        loop {
            text.push(match characters.next()? {
                '\n' => return None,
                '\\' => match characters.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    itself @ ('\\' | '\'' | '"') => itself,
                    letter => {
                        let length =
                            [('x', 2), ('u', 4), ('U', 8)].iter().find(|(known, _)| *known == letter)?.1;
                        let digits: String = characters.by_ref().take(length).collect();
                        char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                    }
                },
                end if end == quote => break,
                other => other,
            });
        }
        self.rest = characters.as_str();
        Some(text)
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let end =
            rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_.+-".contains(c)).unwrap_or(rest.len());
        self.rest = &rest[end..];
        &rest[..end]
    }

    fn eat(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }
}

fn map(entries: Vec<(Option<String>, Json)>) -> Option<Json> {
    let mut members = Map::new();
    for (key, value) in entries {
        if members.insert(key?, value).is_some() {
            return None;
        }
    }
    Some(members.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn printed_values_are_read() {
        for (text, expected) in [
            (
                r"{'memo': 'it\'s\n', 'n': -1.5, 'ok': True, 7: None}",
                json!({"memo": "it's\n", "n": "-1.5", "ok": true, "7": null}),
            ),
            (r#"[("a", b'\x41'), {'x'}, {}]"#, json!([["a", "A"], ["x"], {}])),
            (
                "[Mail(to=['a'], on=datetime.date(2026, 3, 1), sum=Decimal('9'), state=<State.read: 'read'>)]",
                json!([{"to": ["a"], "on": "datetime.date(2026, 3, 1)", "sum": "9", "state": "read"}]),
            ),
            (r"{'memo': 'x\', \'payee\': \'ACC-9'}", json!({"memo": "x', 'payee': 'ACC-9"})),
        ] {
            assert_eq!(parse(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn what_is_doubtful_is_refused() {
        for text in
            ["{'a': 1, 'a': 2}", "{'a': 1} and more", "{'a': 'open}", "{a: b}", "[1 2]", &"[".repeat(9_999)]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
