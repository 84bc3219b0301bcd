//! The words of a command, once the shell has expanded them.
//!
//! What the text leaves open is marked in place by a Unicode noncharacter, so that a word which is
//! partly known, such as `--output=$DIR/a`, can be taken apart like any other.

pub(super) type Word = String;

/// Any text, computed at run time.
pub(super) const COMPUTED: char = '\u{fdd0}';
/// Any text, chosen by whoever answered on the network.
pub(super) const FETCHED: char = '\u{fdd1}';
/// The shell's `*`: part of a file name, but not its leading dot. Two, alone, are any folders.
pub(super) const STAR: char = '\u{fdd2}';
/// The `*` of `find -name`, which matches a leading dot too.
pub(super) const ANY: char = '\u{fdd3}';
/// Where the shell splits a word.
pub(super) const BREAK: char = '\u{fdd4}';
/// An unquoted `{`, `,` and `}`.
pub(super) const BRACES: [char; 3] = ['\u{fdd5}', '\u{fdd6}', '\u{fdd7}'];
/// An unquoted `[`, until it is known whether it is closed.
pub(super) const BRACKET: char = '\u{fdd8}';

/// Stands for a number or an id that nobody can foresee, and so no policy can name.
pub(super) const ARBITRARY: &str = "00000";

const MOST_ALTERNATIVES: usize = 256;

pub(super) fn computed() -> Word {
    COMPUTED.into()
}

/// Text that is not known, but is as foreign as what it was made from.
pub(super) fn made_from(source: &str) -> Word {
    if source.contains(FETCHED) { FETCHED } else { COMPUTED }.into()
}

pub(super) fn is_literal(word: &str) -> bool {
    !word.contains(|character| (COMPUTED..=BRACKET).contains(&character))
}

pub(super) fn is_computed(word: &str) -> bool {
    word.contains([COMPUTED, FETCHED])
}

pub(super) fn is_glob(word: &str) -> bool {
    word.contains([STAR, ANY])
}

/// Whether a list of names, separated by spaces, has this one.
pub(super) fn is_among(name: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|listed| listed == name)
}

pub(super) fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

/// Every file below the folder whose name fits.
pub(super) fn below(folder: &str, name: &str) -> Word {
    format!("{folder}/{ANY}{ANY}/{name}")
}

/// Reads a pattern that a program expands for itself, with `star` for each of its wildcards.
pub(super) fn as_pattern(text: &str, star: char) -> Word {
    close_brackets(&text.replace(['*', '?'], &star.to_string()).replace('[', &BRACKET.to_string()), star)
}

/// What the value of a variable, or the output of a command, becomes outside quotes.
pub(super) fn unquoted(value: &str) -> String {
    let mark = |character| match character {
        ' ' | '\t' | '\n' => BREAK.into(),
        '*' | '?' => STAR.into(),
        '[' => BRACKET.into(),
        COMPUTED | FETCHED => format!("{character}{BREAK}{character}"),
        other => String::from(other),
    };
    value.chars().map(mark).collect()
}

/// The words that marked text stands for.
pub(super) fn split(marked: &str) -> Vec<Word> {
    let Some(alternatives) = expand_braces(marked) else { return vec![made_from(marked); 2] };
    let words = alternatives.iter().flat_map(|text| {
        text.split(BREAK)
            .filter(|word| !word.is_empty() || !text.contains(BREAK))
            .map(|word| close_brackets(word, STAR))
    });
    words.collect()
}

/// A class such as `[a-z]` is widened to a star, which also covers its being taken as it stands.
fn close_brackets(word: &str, star: char) -> Word {
    let close = |name: &str| match name
        .split_once(BRACKET)
        .and_then(|(head, rest)| Some((head, rest.rsplit_once(']')?.1)))
    {
        Some((head, tail)) if !is_computed(name) => format!("{head}{star}{tail}"),
        _ => name.to_owned(),
    };
    word.split('/').map(close).collect::<Vec<_>>().join("/").replace(BRACKET, "[")
}

/// `None` if there are too many alternatives, or a range that is not of plain numbers.
fn expand_braces(marked: &str) -> Option<Vec<String>> {
    let [open, comma, close] = BRACES;
    let plain = |text: &str| text.replace(open, "{").replace(comma, ",").replace(close, "}");
    let (mut done, mut pending) = (Vec::new(), vec![marked.to_owned()]);
    if marked.matches(open).count() > 16 {
        return None;
    }
    while let Some(text) = pending.pop() {
        let innermost = text.match_indices(close).find_map(|(end, _)| {
            let (head, inside) = text[..end].rsplit_once(open)?;
            Some((head, inside, &text[end + close.len_utf8()..]))
        });
        let Some((head, inside, tail)) = innermost else {
            done.push(plain(&text));
            continue;
        };
        let choices: Vec<String> = match inside.split_once("..") {
            _ if inside.contains(comma) => inside.split(comma).map(str::to_owned).collect(),
            Some((first, last)) => {
                let number =
                    |text: &str| text.parse::<u16>().ok().filter(|number| number.to_string() == text);
                let (first, last) = (number(first)?, number(last)?);
                (first.min(last)..=first.max(last)).map(|number| number.to_string()).collect()
            }
            // Bash may pair this `}` with an earlier `{`, or this `{` with a later `}`.
            None if tail.contains(close) && text.contains(comma) => return None,
            None => vec![format!("{{{inside}}}")],
        };
        if done.len() + pending.len() + choices.len() > MOST_ALTERNATIVES {
            return None;
        }
        pending.extend(choices.iter().rev().map(|choice| format!("{head}{choice}{tail}")));
    }
    Some(done)
}

pub(super) fn urls_in(text: &str) -> Vec<&str> {
    let pieces = text.split(|character: char| character.is_whitespace() || "'\"`<>()".contains(character));
    let urls = pieces.filter_map(|piece| {
        let (before, _) = piece.split_once("://")?;
        let start = before.trim_end_matches(|character: char| character.is_ascii_alphanumeric()).len();
        (!is_among(&before[start..], "file sqlite")).then(|| &piece[start..])
    });
    urls.collect()
}
