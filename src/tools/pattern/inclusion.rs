//! How two patterns relate, on every value of a type. "Yes" is certain; "no" means only "not shown".
//!
//! A value that does not have its type matches an entry that is spelt the same. That is counted for
//! a plain word such as `#oncall`, but not for a wildcard, an expression, a URL or an address.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::{Glob, Pattern, Port, UrlPattern, wildcard};
use crate::tools::normal;
use crate::tools::value::{Type, Value};

/// Stands for any text, since no pattern holds it.
const FRESH: &str = "\u{e000}";

/// The values of one kind that a pattern matches.
enum Extent<'a> {
    Nothing,
    One(Value),
    /// Those whose text fits this wildcard.
    Texts(String),
    Paths(&'a Glob),
    Urls(&'a UrlPattern),
    Expression(&'a str),
}

impl Pattern {
    /// Whether each value of the type that this matches is matched by one of `others`.
    pub(crate) fn is_covered_by(&self, kind: Type, others: &[&Self]) -> bool {
        parts(kind).iter().all(|part| {
            let own = self.extent(kind, *part);
            matches!(own, Extent::Nothing) || others.iter().any(|other| other.includes(&own, kind, *part))
        })
    }

    /// Whether no value of the type matches both.
    pub(crate) fn excludes(&self, kind: Type, other: &Self) -> bool {
        parts(kind).iter().all(|part| match (self.extent(kind, *part), other.extent(kind, *part)) {
            (Extent::Nothing, _) | (_, Extent::Nothing) => true,
            (Extent::One(value), _) => !other.matches(&value),
            (_, Extent::One(value)) => !self.matches(&value),
            (Extent::Texts(one), Extent::Texts(other)) => ends_differ(&one, &other),
            (Extent::Urls(one), Extent::Urls(other)) => ends_differ(&one.host, &other.host),
            (Extent::Paths(one), Extent::Paths(other)) => {
                let fixed = one.parts.iter().zip(&other.parts).take_while(|(a, b)| *a != "**" && *b != "**");
                fixed.into_iter().any(|(one, other)| ends_differ(one, other))
            }
            _ => false,
        })
    }

    fn includes(&self, inner: &Extent<'_>, kind: Type, part: Option<Type>) -> bool {
        match (inner, self.extent(kind, part)) {
            (Extent::One(value), _) => self.matches(value),
            _ if matches!(self, Self::Glob(glob) if glob.source == "*") => true,
            (Extent::Texts(inner), Extent::Texts(outer)) => wildcard(&outer, inner),
            (Extent::Paths(inner), Extent::Paths(outer)) => paths_include(outer, inner),
            (Extent::Urls(inner), Extent::Urls(outer)) => outer.includes(inner),
            (Extent::Expression(inner), Extent::Expression(outer)) => {
                let parsed = regex_syntax::parse(inner).ok().zip(regex_syntax::parse(outer).ok());
                parsed.is_some_and(|(inner, outer)| finds_less(&inner, &outer))
            }
            _ => false,
        }
    }

    /// `part` is one of the type's [`parts`].
    fn extent(&self, kind: Type, part: Option<Type>) -> Extent<'_> {
        let source = self.source();
        let as_written = |value: Value| match Value::parse(kind, source) == value {
            true => Extent::One(value),
            false => Extent::Nothing,
        };
        let Some(part) = part else {
            let is_word = !matches!(self, Self::Regex(_))
                && !source.contains('*')
                && normal::email(source).is_none()
                && !source.contains("://");
            return if is_word { Extent::One(Value::Malformed(source.to_owned())) } else { Extent::Nothing };
        };
        match (self, part) {
            (Self::Regex(_), _) => Extent::Expression(source),
            (Self::Glob(glob), Type::Path) => Extent::Paths(glob),
            (Self::Glob(glob), Type::Url) => glob.url.as_ref().map_or(Extent::Nothing, Extent::Urls),
            (_, Type::Text) if !source.contains('*') => as_written(Value::Text(source.to_owned())),
            (Self::Glob(glob), Type::Text) if glob.is_typed => Extent::Nothing,
            (Self::Glob(_), Type::Text) => Extent::Texts(source.to_owned()),
            (Self::Glob(_), Type::Email) if !source.contains('@') && !source.starts_with('*') => {
                Extent::Nothing
            }
            (Self::Glob(_), Type::Email) => Extent::Texts(source.to_ascii_lowercase()),
            (Self::Glob(_), _) => Extent::Texts(normal::normal_account(source)),
            (Self::Exact(_), _) => match Value::parse(part, source) {
                Value::Malformed(_) => Extent::Nothing,
                value => Extent::One(value),
            },
        }
        .narrowed(part)
    }
}

impl Extent<'_> {
    fn narrowed(self, part: Type) -> Self {
        match (self, part) {
            (Self::Texts(text), Type::Email) if !text.contains('*') => Self::One(Value::Email(text)),
            (Self::Texts(text), Type::Account) if !text.contains('*') => Self::One(Value::Account(text)),
            (extent, _) => extent,
        }
    }
}

/// What a value of the type can be read as. `None` is a malformed one.
fn parts(kind: Type) -> &'static [Option<Type>] {
    match kind {
        Type::Any => &[Some(Type::Text), Some(Type::Email), Some(Type::Url), None],
        Type::Url => &[Some(Type::Url), None],
        Type::Email => &[Some(Type::Email), None],
        Type::Boolean => &[Some(Type::Text), None],
        Type::Path => &[Some(Type::Path)],
        Type::Account => &[Some(Type::Account)],
        Type::Text | Type::Number | Type::Money | Type::Command | Type::Patch => &[Some(Type::Text)],
    }
}

/// Whether two wildcards disagree on how a text begins or ends.
fn ends_differ(one: &str, other: &str) -> bool {
    let differ = |one: &mut dyn Iterator<Item = char>, other: &mut dyn Iterator<Item = char>| {
        let (mut one, mut other) = (one.map(Some).chain([None]), other.map(Some).chain([None]));
        let first = one.by_ref().zip(other.by_ref()).find(|(a, b)| a != b || *a == Some('*'));
        first.is_some_and(|(a, b)| a != Some('*') && b != Some('*'))
    };
    differ(&mut one.chars(), &mut other.chars()) || differ(&mut one.chars().rev(), &mut other.chars().rev())
}

fn paths_include(outer: &Glob, inner: &Glob) -> bool {
    inner.source != "*"
        && inner.paths.iter().all(|glob| {
            each_instance(glob.glob().glob(), outer.parts.len(), &|path| {
                outer.paths.iter().any(|glob| glob.is_match(path))
            })
        })
}

/// Whether `holds` of the most general paths that fit a glob: with a fresh name for each `*`, and
/// for each `**` any number of them, up to more than a glob of `depth` parts could count.
fn each_instance(glob: &str, depth: usize, holds: &dyn Fn(&str) -> bool) -> bool {
    if glob.contains(['[', '\u{e000}']) || glob.matches("**").count() > 3 {
        return false;
    }
    let mut paths = vec![Vec::new()];
    for (index, part) in glob.split('/').enumerate() {
        if part != "**" {
            paths.iter_mut().for_each(|path| path.push(part.replace('*', FRESH)));
            continue;
        }
        // At the end it stands for one name or more; at the start, also for the root.
        let least = usize::from(index == glob.matches('/').count());
        let mut runs: Vec<_> = (least..=depth + 1).map(|length| vec![FRESH.to_owned(); length]).collect();
        runs.extend((index == 0).then(|| vec![String::new()]));
        paths = paths.iter().flat_map(|path| runs.iter().map(|run| [&path[..], run].concat())).collect();
    }
    paths.iter().all(|path| holds(&path.join("/")))
}

impl UrlPattern {
    fn includes(&self, inner: &Self) -> bool {
        let scheme = match (&self.scheme, inner.scheme.as_deref()) {
            (Some(outer), Some(inner)) => wildcard(outer, inner),
            (Some(outer), None) => wildcard(outer, "http") && wildcard(outer, "https"),
            (None, inner) => inner.is_none_or(|inner| matches!(inner, "http" | "https")),
        };
        let port = match (self.port, inner.port) {
            (Port::Any, _) | (Port::Default, Port::Default) => true,
            (Port::Only(outer), Port::Only(inner)) => outer == inner,
            _ => false,
        };
        let path = self.path.as_ref().is_none_or(|outer| {
            let depth = outer.glob().glob().split('/').count();
            // A URL's path may end in a slash, which a final `**` also matches.
            inner.path.as_ref().map(|inner| inner.glob().glob()).is_some_and(|inner| {
                each_instance(inner, depth, &|path| outer.is_match(path))
                    && (!inner.ends_with("/**") || outer.glob().glob().ends_with("/**"))
            })
        });
        let query = |pattern: &Self| pattern.query.clone().unwrap_or_default();
        scheme && port && path && wildcard(&self.host, &inner.host) && wildcard(&query(self), &query(inner))
    }
}

/// Whether every text in which `inner` finds something is one in which `outer` does.
fn finds_less(inner: &Hir, outer: &Hir) -> bool {
    let (inner_run, outer_run) = (sequence(inner), sequence(outer));
    let mut windows = inner_run.windows(outer_run.len().max(1));
    match (&inner_run[..], &outer_run[..]) {
        ([only], _) if let HirKind::Alternation(ways) = only.kind() => {
            ways.iter().all(|way| finds_less(way, outer))
        }
        (_, [only]) if let HirKind::Alternation(ways) = only.kind() => {
            ways.iter().any(|way| finds_less(inner, way))
        }
        _ => spells_less(inner, outer) || windows.any(|run| spells_less(&Hir::concat(run.to_vec()), outer)),
    }
}

/// Whether every text that `inner` matches whole is one that `outer` matches whole.
fn spells_less(inner: &Hir, outer: &Hir) -> bool {
    let (inner, outer) = (sequence(inner), sequence(outer));
    let mut fuel = 20_000_u32;
    runs_less(&inner, &outer, &mut fuel)
}

fn runs_less(inner: &[Hir], outer: &[Hir], fuel: &mut u32) -> bool {
    let Some(left) = fuel.checked_sub(1) else { return false };
    *fuel = left;
    let shared = inner.iter().zip(outer).take_while(|(inner, outer)| inner == outer).count();
    let (inner, outer) = (&inner[shared..], &outer[shared..]);
    let then = |way: &Hir, rest: &[Hir]| [&sequence(way)[..], rest].concat();
    match (inner.first().map(Hir::kind), outer.first().map(Hir::kind)) {
        (None, None) => true,
        (Some(HirKind::Alternation(ways)), _) => {
            ways.iter().all(|way| runs_less(&then(way, &inner[1..]), outer, fuel))
        }
        (_, Some(HirKind::Alternation(ways))) => {
            ways.iter().any(|way| runs_less(inner, &then(way, &outer[1..]), fuel))
        }
        (Some(HirKind::Repetition(own)), Some(HirKind::Repetition(other))) => {
            own.min >= other.min
                && other.max.is_none_or(|most| own.max.is_some_and(|own| own <= most))
                && runs_less(&sequence(&own.sub), &sequence(&other.sub), fuel)
                && runs_less(&inner[1..], &outer[1..], fuel)
        }
        (_, Some(HirKind::Repetition(other))) => {
            let mut fewer = other.clone();
            (fewer.min, fewer.max) =
                (other.min.saturating_sub(1), other.max.map(|most| most.saturating_sub(1)));
            let again = [&sequence(&other.sub)[..], &sequence(&Hir::repetition(fewer)), &outer[1..]].concat();
            (other.min == 0 && runs_less(inner, &outer[1..], fuel))
                || (other.sub.properties().minimum_len().is_some_and(|length| length > 0)
                    && inner.len() < 200
                    && runs_less(inner, &again, fuel))
        }
        // A further assertion, such as an anchor, only takes matches away.
        (Some(HirKind::Look(_)), _) => runs_less(&inner[1..], outer, fuel),
        (Some(_), Some(HirKind::Class(Class::Unicode(class)))) => {
            let is_in =
                |start, end| class.ranges().iter().any(|range| range.start() <= start && end <= range.end());
            let is_inside = match inner[0].kind() {
                HirKind::Class(Class::Unicode(own)) => {
                    own.ranges().iter().all(|own| is_in(own.start(), own.end()))
                }
                HirKind::Literal(letter) => {
                    str::from_utf8(&letter.0).is_ok_and(|letter| letter.chars().all(|own| is_in(own, own)))
                }
                _ => false,
            };
            is_inside && runs_less(&inner[1..], &outer[1..], fuel)
        }
        _ => false,
    }
}

/// The expression as a run of parts, with no groups, and each letter apart.
fn sequence(hir: &Hir) -> Vec<Hir> {
    match hir.kind() {
        HirKind::Empty => Vec::new(),
        HirKind::Capture(group) => sequence(&group.sub),
        HirKind::Concat(parts) => parts.iter().flat_map(sequence).collect(),
        HirKind::Literal(text) if let Ok(text) = str::from_utf8(&text.0) => {
            text.chars().map(|letter| Hir::literal(letter.to_string().into_bytes())).collect()
        }
        _ => vec![hir.clone()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(source: &str) -> Pattern {
        match source.strip_prefix("re:") {
            Some(source) => Pattern::regex(source).unwrap(),
            None => Pattern::glob(source).unwrap(),
        }
    }

    const NARROWER: [(Type, &str, &str); 14] = [
        (Type::Email, "ann@corp.example", "*@corp.example"),
        (Type::Any, "ops-*@corp.example", "*@corp.example"),
        (Type::Email, "*@eng.corp.example", "*@*.example"),
        (Type::Account, "ACC-1*", "ACC-*"),
        (Type::Path, "src/a/", "src/**"),
        (Type::Path, "**/.env", "**/.env*"),
        (Type::Path, "/etc/ssh/*.key", "**/*.key"),
        (Type::Path, "**/.github/workflows/", "**/.github/**"),
        (Type::Any, "https://docs.example/api/**", "https://docs.example"),
        (Type::Url, "https://api.docs.example", "*.docs.example:*"),
        (Type::Text, r"re:(?i)\b(pay|wire)\b", r"re:(?i)\b(pay|send|wire)\b"),
        (Type::Text, r"re:^ACC-\d{4}$", r"re:ACC-\d+"),
        (Type::Text, "re:^key-[a-f]1$", r"re:^key-\w+$"),
        (Type::Account, "ACC-1001", r"re:^ACC-\d+$"),
    ];

    #[test]
    fn a_narrower_pattern_is_covered_and_a_wider_one_is_not() {
        for (kind, inner, outer) in NARROWER {
            let (inner, outer) = (pattern(inner), pattern(outer));
            assert!(inner.is_covered_by(kind, &[&outer]), "{inner:?} in {}", outer.source());
            assert!(!outer.is_covered_by(kind, &[&inner]), "{} in {}", outer.source(), inner.source());
        }
    }

    #[test]
    fn no_example_contradicts_what_is_shown() {
        let more = [
            "*",
            "src",
            "src/*",
            "*/a",
            "**",
            "#oncall",
            "*.example",
            "docs.example/api",
            "re:a|b*",
            "re:^$",
        ];
        let sources = NARROWER.iter().flat_map(|(_, inner, outer)| [*inner, *outer]).chain(more);
        let patterns: Vec<_> = sources.map(pattern).collect();
        let texts: Vec<_> = patterns.iter().flat_map(|pattern| pattern.examples()).collect();
        let mut shown = 0;
        for kind in [Type::Any, Type::Text, Type::Path, Type::Url, Type::Email, Type::Account] {
            let values = texts.iter().map(|text| Value::parse(kind, text));
            let values: Vec<_> = values.filter(|value| !matches!(value, Value::Malformed(_))).collect();
            for (one, other) in patterns.iter().flat_map(|one| patterns.iter().map(move |other| (one, other)))
            {
                let (is_covered, excludes) = (one.is_covered_by(kind, &[other]), one.excludes(kind, other));
                for value in values.iter().filter(|value| (is_covered || excludes) && one.matches(value)) {
                    assert_eq!(
                        other.matches(value),
                        is_covered,
                        "{value:?}: {}, {}",
                        one.source(),
                        other.source()
                    );
                    shown += 1;
                }
            }
        }
        assert!(shown > 1_000, "{shown}");
    }
}
