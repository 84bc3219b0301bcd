//! Foreign text, made fit for a page: no character of it can hide, or move another.
//!
//! The templates escape markup. This marks what escaping leaves invisible, in a way that the text cannot imitate.

use std::ops::Range;
use std::time::SystemTime;

use askama::Template;

use crate::escape::{confusable_runs, deceptive_runs, invisible_runs};

/// A longer value is folded there.
const MOST_CHARACTERS: usize = 800;
const MOST_LINES: usize = 12;
/// In a list, a longer value is cut there.
const BRIEF_CHARACTERS: usize = 160;
const BRIEF_LINES: usize = 3;

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<bdi>{% for (piece, text) in pieces %}{% match piece %}
        {%- when Piece::Plain %}{{ text }}
        {%- when Piece::Quoted %}<code>{{ text }}</code>
        {%- when Piece::Spelt %}<span class="spelt">{{ text }}</span>
        {%- endmatch %}{% endfor %}</bdi>"#
)]
pub(super) struct Text {
    pieces: Vec<(Piece, String)>,
}

impl askama::filters::HtmlSafe for Text {}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Plain,
    Quoted,
    /// Code points, in the place of their characters.
    Spelt,
}

impl Text {
    pub(super) fn of(text: &str) -> Self {
        Self { pieces: pieces(text, invisible_runs, Piece::Plain) }
    }

    /// For a destination or a name: all but printable ASCII is spelt out.
    pub(super) fn exact(text: &str) -> Self {
        Self { pieces: pieces(text, confusable_runs, Piece::Plain) }
    }

    /// For a file's name, which may be in any language.
    pub(super) fn path(text: &str) -> Self {
        Self { pieces: pieces(text, deceptive_runs, Piece::Plain) }
    }

    /// For a list. What is cut off is counted.
    pub(super) fn brief(text: &str) -> Self {
        match split(text, BRIEF_CHARACTERS, BRIEF_LINES) {
            (_, "") => Self::of(text),
            (head, rest) => {
                Self::of(&format!("{head}… ({} more)", counted(rest.chars().count(), "character")))
            }
        }
    }

    /// A sentence of an explanation, with what it has in backquotes set as code.
    pub(super) fn prose(text: &str) -> Self {
        if !text.matches('`').count().is_multiple_of(2) {
            return Self::of(text);
        }
        let parts = text.split('`').zip([Piece::Plain, Piece::Quoted].into_iter().cycle());
        Self { pieces: parts.flat_map(|(part, piece)| pieces(part, invisible_runs, piece)).collect() }
    }

    pub(super) fn has_spelt(&self) -> bool {
        self.pieces.iter().any(|(piece, _)| *piece == Piece::Spelt)
    }
}

fn pieces(text: &str, runs: fn(&str) -> Vec<Range<usize>>, rest: Piece) -> Vec<(Piece, String)> {
    let spelt = |run: &str| {
        let points = Vec::from_iter(run.chars().map(|character| format!("U+{:04X}", u32::from(character))));
        (Piece::Spelt, points.join(" "))
    };
    let (mut pieces, mut end) = (Vec::new(), 0);
    for run in runs(text) {
        pieces.extend([(rest, text[end..run.start].to_owned()), spelt(&text[run.clone()])]);
        end = run.end;
    }
    pieces.push((rest, text[end..].to_owned()));
    pieces.retain(|(_, text)| !text.is_empty());
    pieces
}

/// A value of any length. All of it is on the page, and what is folded away is counted.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<div class="value">{{ head }}</div>{% if let Some((count, rest)) = rest -%}
        <details class="rest"><summary>{{ count }} more</summary><div class="value">{{ rest }}</div></details>
        {%- endif %}"#
)]
pub(super) struct Folded {
    head: Text,
    rest: Option<(String, Text)>,
}

impl askama::filters::HtmlSafe for Folded {}

impl Folded {
    pub(super) fn of(text: &str) -> Self {
        let (head, rest) = split(text, MOST_CHARACTERS, MOST_LINES);
        let rest = (!rest.is_empty()).then(|| (counted(rest.chars().count(), "character"), Text::of(rest)));
        Self { head: Text::of(head), rest }
    }
}

/// The start of the text, of no more characters and lines than these, and the rest.
fn split(text: &str, characters: usize, lines: usize) -> (&str, &str) {
    let ends = [
        text.char_indices().nth(characters).map(|(at, _)| at),
        text.match_indices('\n').nth(lines - 1).map(|(at, _)| at),
    ];
    text.split_at(ends.into_iter().flatten().min().unwrap_or(text.len()))
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn numbers(events: impl IntoIterator<Item = usize>) -> String {
    crate::diagnostic::join(&Vec::from_iter(events.into_iter().map(|event| format!("#{event}"))), "and")
}

/// In UTC, since a page with no script cannot know its reader's zone.
pub(super) fn clock(time: SystemTime, format: &str) -> String {
    jiff::Timestamp::try_from(time).map(|time| time.strftime(format).to_string()).unwrap_or_default()
}

/// A time, by how far it is from now.
#[derive(Template)]
#[template(ext = "html", source = r#"<time datetime="{{ exact }}" title="{{ exact }}">{{ words }}</time>"#)]
pub(super) struct When {
    exact: String,
    words: String,
}

impl askama::filters::HtmlSafe for When {}

impl When {
    pub(super) fn of(time: SystemTime) -> Self {
        let length = |span: std::time::Duration| {
            let (seconds, units) = (span.as_secs(), [(86_400, "day"), (3_600, "hour"), (60, "minute")]);
            let (unit, name) = units.into_iter().find(|(unit, _)| seconds >= *unit)?;
            Some(counted(((seconds + unit / 2) / unit).try_into().ok()?, name))
        };
        let words = match time.elapsed() {
            Ok(past) => length(past).map_or("just now".to_owned(), |length| format!("{length} ago")),
            Err(ahead) => format!("in {}", length(ahead.duration()).unwrap_or("under a minute".to_owned())),
        };
        Self { exact: clock(time, "%Y-%m-%dT%H:%M:%SZ"), words }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_hides_or_reorders() {
        let shown = Text::of("é<b>\u{202e}\u{200b}\n\u{3164}\u{e0041}\u{fe0f}\r").to_string();
        let spelt = |points| format!(r#"<span class="spelt">{points}</span>"#);
        let (first, second) = (spelt("U+202E U+200B"), spelt("U+3164 U+E0041 U+FE0F U+000D"));
        assert_eq!(shown, format!("<bdi>é&#60;b&#62;{first}\n{second}</bdi>"));
    }

    #[test]
    fn a_name_cannot_pass_for_another() {
        assert!(!Text::exact("ann@corp.example").has_spelt());
        for name in ["ann@c\u{43e}rp.example", "ann@corp.example ", "ann@corp.example\n@evil.example"] {
            assert!(Text::exact(name).has_spelt(), "{name:?}");
        }
    }

    #[test]
    fn what_is_folded_is_counted_and_kept() {
        for (padding, count) in
            [("\n".repeat(20), "13 characters more"), ("é".repeat(900), "104 characters more")]
        {
            let shown = Folded::of(&format!("{padding}tail")).to_string();
            assert!(shown.contains(count) && shown.contains("tail"), "{shown}");
        }
    }
}
