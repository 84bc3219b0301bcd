//! Turns a parse error into a message in the language's own words.

use std::convert::Infallible;
use std::ops::Range;

use lalrpop_util::ParseError;

use super::lexer::{ITEM_WORDS, Token};
use crate::diagnostic::{Code, Mistake, Span, closest, join};
use crate::escape::printable;

pub(super) fn explain(
    source: usize,
    text: &str,
    tokens: &[(Token, Range<usize>)],
    error: ParseError<usize, Token, Infallible>,
) -> Mistake {
    let (start, expected) = match error {
        ParseError::UnrecognizedToken { token, expected } => (Some(token.0), expected),
        ParseError::UnrecognizedEof { expected, .. } => (None, expected),
        ParseError::ExtraToken { token } => (Some(token.0), Vec::new()),
        ParseError::InvalidToken { location } => (Some(location), Vec::new()),
    };
    let expected: Vec<&str> = expected.iter().map(|terminal| terminal.trim_matches('"')).collect();
    let Some(index) = tokens.iter().position(|(_, bytes)| Some(bytes.start) == start) else {
        let last = tokens.last().map_or(0..0, |(_, bytes)| bytes.clone());
        return Mistake::new(
            Code::Syntax,
            Span::new(source, last),
            "this item ends too soon",
            expectation(&expected),
        );
    };
    let bytes = tokens[index].1.clone();
    let around =
        |offset| index.checked_add_signed(offset).and_then(|index| tokens.get(index)).map(|(token, _)| token);
    let help =
        likely_cause([around(-1), around(0), around(1)], &expected).unwrap_or_else(|| expectation(&expected));
    let message = format!("`{}` was not expected here", printable(&text[bytes.clone()]));
    Mistake::new(Code::Syntax, Span::new(source, bytes), message, help)
}

fn likely_cause(around: [Option<&Token>; 3], expected: &[&str]) -> Option<String> {
    let expects = |terminal| expected.contains(&terminal);
    let advice = match around {
        [_, Some(Token::Fixed("=")), _] if expects("==") => "write `==` to compare",
        [_, Some(Token::Fixed("=")), _] if expects("{") => "put the body in braces",
        [_, Some(Token::Fixed("not")), _]
            if expects("and") || matches!(around[0], Some(Token::Fixed("is"))) =>
        {
            "`not` goes before the whole test, as in `not e.destinations within company`"
        }
        [Some(Token::Number(_)), Some(Token::Fixed(",")), Some(Token::Number(_))] => {
            "write thousands as `1000` or `1_000`"
        }
        [_, Some(Token::Fixed("}")), _] if expects("require") => "`for` needs a `require`; or write `forbid`",
        [_, Some(Token::Fixed("require" | "forbid" | "for")), _] if expects("}") => {
            "an invariant holds one rule: join conditions with `and`, or write a second invariant"
        }
        [_, Some(Token::Text(_)), _] if expects("date") => {
            "write the date without quotes, as in `until 2026-06-30`"
        }
        [_, Some(Token::Name(word)), _] if word == "in" && expects("within") => "write `within`",
        [_, Some(Token::Name(word)), _] if word == "in" && expects(":") => {
            "write a binder as `p: payment.send`"
        }
        [_, Some(Token::Name(word)), _] if word == "contains" && expects("mentions") => {
            "write `mentions` for a whole value, or `matches \"*text*\"`"
        }
        _ if expected == ["else"] => {
            "write it as `override no_secret_leaks else hold`, one invariant at a time"
        }
        [previous, Some(found), _] => {
            let keywords = expected.iter().filter(|terminal| is_keyword(terminal)).chain(&ITEM_WORDS);
            return match (previous, found) {
                (_, Token::Name(word)) if !expects("name") => {
                    closest(word, keywords).filter(|near| *near != word)
                }
                // In a test, a misspelt `call` or `expect` reads as the start of another kind of step.
                (Some(Token::Name(word)), _) if expects("date") => closest(word, &["call", "expect"]),
                _ => None,
            }
            .map(|keyword| format!("did you mean `{keyword}`?"));
        }
        _ => return None,
    };
    Some(advice.to_owned())
}

fn is_keyword(terminal: &str) -> bool {
    terminal.starts_with(char::is_alphabetic)
        && !matches!(terminal, "name" | "number" | "string" | "regex" | "date")
}

fn expectation(expected: &[&str]) -> String {
    const OPERATORS: &str = "!= * + - . ( < <= == > >= after and before between except implies is matches mentions or overlaps reaches within";
    const OPERANDS: &str = "( - [ false has name not number regex string true";
    let summary = if expected.contains(&"and") && expected.contains(&"or") {
        Some((OPERATORS, "an operator"))
    } else if expected.contains(&"regex") {
        Some((OPERANDS, if expected.contains(&"not") { "a condition or a value" } else { "a value" }))
    } else {
        None
    };
    let summarised =
        |terminal: &str| summary.is_some_and(|(group, _)| group.split(' ').any(|member| member == terminal));
    let mut names: Vec<String> = expected
        .iter()
        .filter(|terminal| !summarised(terminal))
        .map(|&terminal| match terminal {
            "name" if expected.contains(&"]") => "`until`".to_owned(),
            "name" | "number" | "string" | "date" => format!("a {terminal}"),
            _ => format!("`{terminal}`"),
        })
        .collect();
    names.extend(summary.map(|(_, name)| name.to_owned()));
    if names.is_empty() {
        return "the item is complete before this; remove it".to_owned();
    }
    format!("expected {}", join(&names, "or"))
}
