//! Decides whether one pattern includes another, or is disjoint from it, over all values of a type. "Yes" is certain;
//! "no" means only "not shown".
//!
//! A value that does not have its type matches an entry that is spelt the same. That is counted for
//! a plain word such as `#oncall`, but not for a wildcard, an expression, a URL or an address.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::path::{File, PathPattern, Start, windows_name};
use super::site::{Port, UrlPattern};
use super::wildcard::{PathGlob, has_only_stars, wildcard};
use super::{Pattern, Reading};
use crate::input::escapes::composed;
use crate::tools::normal;
use crate::tools::value::{Type, Value};

/// Stands for any text, since no pattern holds it.
const FRESH: &str = "\u{e000}";

/// Some of the values of one kind that a pattern matches.
enum Extent<'a> {
    One(Value),
    /// Those whose text fits this wildcard.
    Texts(String),
    Paths(&'a PathPattern, Reading),
    Urls(&'a UrlPattern, Reading),
    Expression(&'a str, Reading),
    /// Values that are not compared, such as those of a pattern with a `?`.
    Other,
}

impl Pattern {
    /// Whether each value of the type that this matches is matched by one of `others`.
    pub(crate) fn is_covered_by(&self, kind: Type, others: &[&Self]) -> bool {
        let is_same = |other: &&Self| {
            std::mem::discriminant(self) == std::mem::discriminant(*other)
                && self.source() == other.source()
                && self.reading() <= other.reading()
        };
        others.iter().any(is_same)
            || parts(kind).iter().all(|part| {
                let is_included =
                    |own: &Extent<'_>| others.iter().any(|other| other.includes(own, kind, *part));
                self.extents(kind, *part).iter().all(is_included)
            })
    }

    /// Whether no value of the type matches both.
    pub(crate) fn excludes(&self, kind: Type, other: &Self) -> bool {
        let are_apart = |extents: (&Extent<'_>, &Extent<'_>)| match extents {
            (Extent::One(value), _) => !other.matches(value),
            (_, Extent::One(value)) => !self.matches(value),
            (Extent::Texts(one), Extent::Texts(other)) => ends_differ(one, other),
            (Extent::Urls(one, _), Extent::Urls(other, _)) => ends_differ(&one.host, &other.host),
            (Extent::Paths(strict, Reading::Strict), Extent::Paths(other, reading))
            | (Extent::Paths(other, reading), Extent::Paths(strict, Reading::Strict)) => {
                strict.excludes(other, *reading)
            }
            _ => false,
        };
        parts(kind).iter().all(|part| {
            let others = other.extents(kind, *part);
            self.extents(kind, *part).iter().all(|own| others.iter().all(|other| are_apart((own, other))))
        })
    }

    fn includes(&self, inner: &Extent<'_>, kind: Type, part: Option<Type>) -> bool {
        let holds = |outer: Extent<'_>| match (inner, outer) {
            (Extent::Texts(inner), Extent::Texts(outer)) => wildcard(&outer, inner),
            (Extent::Paths(inner, own), Extent::Paths(outer, reading)) => {
                *own == Reading::Strict && outer.includes(inner, Reading::Strict)
                    || reading == Reading::Wide && outer.includes(inner, reading)
            }
            (Extent::Urls(inner, own), Extent::Urls(outer, reading)) => {
                *own == Reading::Strict && outer.includes(inner)
                    || reading == Reading::Wide && outer.includes_widely(inner)
            }
            (Extent::Expression(inner, own), Extent::Expression(outer, reading)) if *own <= reading => {
                let parsed = regex_syntax::parse(inner).ok().zip(regex_syntax::parse(outer).ok());
                parsed.is_some_and(|(inner, outer)| finds_less(&inner, &outer))
            }
            _ => false,
        };
        match inner {
            Extent::One(value) => self.matches(value),
            _ => {
                matches!(self, Self::Glob(glob, _) if glob.source == "*")
                    || self.extents(kind, part).into_iter().any(holds)
            }
        }
    }

    /// Between them, these have all that it matches. `part` is one of the type's [`parts`].
    fn extents(&self, kind: Type, part: Option<Type>) -> Vec<Extent<'_>> {
        let (source, reading) = (self.source(), self.reading());
        let is_wide = reading == Reading::Wide;
        let Some(part) = part else {
            let is_site = kind == Type::Url
                && source.split(':').next().is_some_and(|host| host.contains('.'))
                && normal::url(source).is_some();
            let is_address = is_site || source.contains("://") || normal::email(source).is_some();
            let is_word = !(matches!(self, Self::Regex(_)) || source.contains('*') || is_address);
            return Vec::from_iter(is_word.then(|| Extent::One(Value::Malformed(source.to_owned()))));
        };
        let texts = |text: String, value: fn(String) -> Value| match text {
            text if !has_only_stars(&text) => Some(Extent::Other),
            text if text.contains('*') => Some(Extent::Texts(text)),
            text => Some(value(text))
                .filter(|own| part != Type::Text || Value::parse(kind, source) == *own)
                .map(Extent::One),
        };
        let extents = match (self, part) {
            (Self::Regex(_), _) => [Some(Extent::Expression(source, reading)), None],
            (Self::Glob(glob, _), Type::Path) => [Some(Extent::Paths(&glob.path, reading)), None],
            (Self::Exact(exact, Reading::Wide), Type::Path) => {
                [Some(Extent::Paths(&exact.path, reading)), None]
            }
            (Self::Glob(glob, _), Type::Url) => [
                glob.url.as_ref().map(|url| Extent::Urls(url, reading)),
                (is_wide && glob.is_loose()).then_some(Extent::Other),
            ],
            (_, Type::Text) if !composed(source).eq(source) => [Some(Extent::Other), None],
            (Self::Glob(glob, _), Type::Text) if glob.is_typed && source.contains('*') => [None, None],
            (Self::Glob(glob, _), Type::Text) => [
                texts(glob.text.clone(), Value::Text),
                (glob.site().map(|site| Extent::Urls(site, reading)))
                    .or(glob.folder().map(|path| Extent::Paths(path, reading)))
                    .filter(|_| is_wide),
            ],
            (Self::Glob(glob, _), Type::Email) => {
                [glob.address.clone(), glob.wide_address().filter(|_| is_wide)]
                    .map(|address| texts(address?, Value::Email))
            }
            (Self::Glob(glob, _), _) => [texts(glob.account.clone(), Value::Account), None],
            (Self::Exact(..), Type::Text) => [
                Some(Value::parse(kind, source)).filter(|own| matches!(own, Value::Text(_))).map(Extent::One),
                None,
            ],
            (Self::Exact(..), _) => [
                Some(Value::parse(part, source))
                    .filter(|own| !matches!(own, Value::Malformed(_)))
                    .map(Extent::One),
                None,
            ],
        };
        extents.into_iter().flatten().collect()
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
        Type::Text | Type::Number | Type::Money | Type::Command | Type::Patch | Type::Sql => {
            &[Some(Type::Text)]
        }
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

impl PathPattern {
    /// Whether this takes all that `inner` does, when both have the reading.
    fn includes(&self, inner: &Self, reading: Reading) -> bool {
        let [outer, own] =
            [self, inner].map(|path| if reading == Reading::Wide { &path.wide } else { &path.strict });
        let takes =
            |pattern: &Self, path: &str| pattern.any(&File::new(path, None), reading, &PathGlob::is_match);
        let holds = |path: &str| {
            let in_home = path.strip_prefix('~').map(|rest| format!("/home/{FRESH}{rest}"));
            [path].into_iter().chain(in_home.as_deref()).all(|path| !takes(inner, path) || takes(self, path))
        };
        !inner.is_for_windows
            && [&own.glob]
                .into_iter()
                .chain(&own.fallback)
                .all(|glob| each_instance(glob, &outer.glob, &holds))
    }

    /// Whether no path fits both the strict reading of this and the given reading of `other`.
    fn excludes(&self, other: &Self, reading: Reading) -> bool {
        let is_compared = |path: &Self| {
            !path.is_for_windows && path.strict.glob.parts.iter().all(|part| has_only_stars(part))
        };
        let (own, is_wide) = (&self.strict, reading == Reading::Wide);
        if !is_compared(self) || !is_compared(other) {
            return false;
        }
        if !is_wide {
            let pairs = own.glob.parts.iter().zip(&other.strict.glob.parts);
            return pairs
                .take_while(|(a, b)| *a != "**" && *b != "**")
                .any(|(one, other)| ends_differ(one, other));
        }
        // Otherwise the wide reading could take the path from another folder.
        let start_alike = match (own.start, other.wide.start) {
            (Start::Workspace, Start::Workspace | Start::Root) => true,
            (Start::Root, Start::Root) => other.wide.fallback.is_none() && other.wide.glob.parts[0] != "~",
            _ => false,
        };
        let pairs = own.glob.parts.iter().zip(&other.wide.glob.parts);
        let mut named = pairs.take_while(|(a, b)| !a.contains('*') && !b.contains('*'));
        start_alike && named.any(|(one, other)| windows_name(&super::lower_case(one)) != windows_name(other))
    }
}

/// Whether `holds` of the most general paths that fit a glob: with a fresh name for each `*`, and
/// for each `**` any number of them, up to more than `outer` could count.
fn each_instance(glob: &PathGlob, outer: &PathGlob, holds: &dyn Fn(&str) -> bool) -> bool {
    let is_compared = |part: &String| has_only_stars(part) && !part.contains(FRESH);
    if !glob.parts.iter().chain(&outer.parts).all(is_compared)
        || glob.parts.iter().filter(|part| *part == "**").count() > 3
    {
        return false;
    }
    // At the start, `**` can also take the root, or lead out of the workspace.
    let starts: &[&str] = if glob.parts[0] == "**" { &["", ".."] } else { &[] };
    let mut paths = Vec::from_iter(starts.iter().map(|start| vec![(*start).to_owned()]).chain([Vec::new()]));
    for part in &glob.parts {
        let runs = match part.as_str() {
            "**" => Vec::from_iter((0..=outer.parts.len() + 1).map(|length| vec![FRESH.to_owned(); length])),
            _ => vec![vec![part.replace('*', FRESH)]],
        };
        paths = paths.iter().flat_map(|path| runs.iter().map(|run| [&path[..], run].concat())).collect();
    }
    paths.iter().all(|path| holds(&path.join("/")))
}

impl UrlPattern {
    /// Under the strict reading of both.
    fn includes(&self, inner: &Self) -> bool {
        let scheme = match (&self.scheme, inner.scheme.as_deref()) {
            (Some(outer), Some(inner)) => wildcard(outer, inner),
            (Some(outer), None) => wildcard(outer, "http") && wildcard(outer, "https"),
            (None, inner) => inner.is_none_or(|inner| matches!(inner, "http" | "https")),
        };
        let query = |pattern: &Self| pattern.query.clone().unwrap_or_default();
        scheme
            && (self.port == Port::Any || self.port == inner.port)
            && wildcard(&self.host, &inner.host)
            && self.includes_path(inner, |(strict, _)| strict)
            && wildcard(&query(self), &query(inner))
    }

    fn includes_widely(&self, inner: &Self) -> bool {
        let takes = |outer: &Option<String>, inner: &Option<String>| {
            wildcard(outer.as_deref().unwrap_or("*"), inner.as_deref().unwrap_or("*"))
        };
        takes(&self.scheme, &inner.scheme)
            && (!matches!(self.port, Port::Only(_)) || self.port == inner.port)
            && wildcard(&self.host, &inner.host)
            && self.includes_path(inner, |(_, wide)| wide)
            && takes(&self.query, &inner.query)
    }

    fn includes_path(&self, inner: &Self, pick: fn(&(PathGlob, PathGlob)) -> &PathGlob) -> bool {
        self.path.as_ref().map(pick).is_none_or(|outer| {
            inner
                .path
                .as_ref()
                .is_some_and(|inner| each_instance(pick(inner), outer, &|path| outer.is_match(path)))
        })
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
            let [inner, outer] = [inner, outer].map(|own| own.with_reading(Reading::Wide));
            assert!(inner.is_covered_by(kind, &[&outer]), "widely, {} in {}", inner.source(), outer.source());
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
            "*.csv",
            "hr/*.csv",
            "HR/",
            "~/hr/",
            "/home/ann/",
            "../hr/",
            "a?[0-9]*",
            "docs.example",
        ];
        let sources = NARROWER.iter().flat_map(|(_, inner, outer)| [*inner, *outer]).chain(more);
        let patterns = sources.map(pattern).flat_map(|own| [own.with_reading(Reading::Wide), own]);
        let patterns = Vec::from_iter(patterns);
        let texts =
            std::collections::BTreeSet::from_iter(patterns.iter().flat_map(|pattern| pattern.examples()));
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
