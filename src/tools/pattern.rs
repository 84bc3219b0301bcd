//! Patterns. One pattern is read as a path glob, a URL, an address or text, according to the type
//! of the value that it is tried on.
//!
//! A pattern leaves things unsaid: the port, the case of a name, the folder that it starts from. What is safe to
//! assume depends on whether a match stops a task or lets it through, so each pattern has two [`Reading`]s.

mod examples;
mod expression;
mod inclusion;
mod path;
mod sieve;
mod site;
mod wildcard;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use super::command::glob::FileGlob;
use super::folders::Folders;
use super::normal;
use super::value::{Type, Value, Values};
use crate::input::escapes::{composed, readings};
use expression::Expression;
pub(crate) use path::HOME_VARIABLES;
use path::{File, PathPattern, lower_case};
pub(crate) use sieve::Sieve;
use site::UrlPattern;
pub(super) use wildcard::wildcard;
use wildcard::{PathGlob, Syntax};

/// Which values a pattern stands for. The wide reading takes all that the strict one does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Reading {
    /// Those that it surely means. This is for where a match allows something.
    Strict,
    /// All that it could mean. This is for where a match forbids something.
    Wide,
}

/// A new pattern has the strict reading.
#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Glob(Arc<Glob>, Reading),
    Regex(Expression),
    /// The right side of `==`, in which no character is special.
    Exact(Arc<Exact>, Reading),
}

#[derive(Debug)]
pub(crate) struct Glob {
    source: String,
    /// The source as it is read for a text, and for an account.
    text: String,
    account: String,
    /// `None` unless it has an `@` or begins with `*`: `#eng-*` must not let `#eng-x@other.test` through.
    address: Option<String>,
    path: PathPattern,
    url: Option<UrlPattern>,
    /// Written as a URL or an address, so it says nothing about text that merely looks like one.
    is_typed: bool,
}

#[derive(Debug)]
pub(crate) struct Exact {
    source: String,
    path: PathPattern,
}

/// A value that patterns are to be tried on. What they need of it is worked out once.
pub(crate) struct Candidate<'a> {
    value: &'a Value,
    file: File<'a>,
    composed: OnceCell<Cow<'a, str>>,
    readings: OnceCell<Vec<Cow<'a, str>>>,
}

impl<'a> Candidate<'a> {
    /// `folders` are those of the call that has the value.
    pub(crate) fn new(value: &'a Value, folders: Option<&'a Folders>) -> Self {
        Self {
            value,
            file: File::new(value.as_str(), folders),
            composed: OnceCell::new(),
            readings: OnceCell::new(),
        }
    }

    fn text(&self) -> &str {
        self.composed.get_or_init(|| composed(self.value.as_str()))
    }

    fn has_match(&self, regex: &Expression) -> bool {
        let (raw, is_wide) = (self.value.as_str(), regex.reading == Reading::Wide);
        let decoded = || self.readings.get_or_init(|| readings(raw).skip(1).collect());
        regex.is_match(self.text())
            || (is_wide && self.text() != raw && regex.is_match(raw))
            || match self.value {
                Value::Text(_) if is_wide => decoded().iter().any(|text| regex.is_match(text)),
                Value::Path(_) if is_wide => (self.file.wide().iter().chain([self.file.strict()]))
                    .any(|names| names.all().any(|name| regex.is_match(name))),
                Value::Path(_) => {
                    self.file.strict().relative.as_ref().is_some_and(|name| regex.is_match(name))
                }
                _ => false,
            }
    }
}

impl Pattern {
    pub(crate) fn glob(source: &str) -> Result<Self, String> {
        let url = UrlPattern::parse(source);
        if url.is_none()
            && source.contains("://")
            && !source.contains(char::is_whitespace)
            && !source.starts_with('*')
        {
            return Err("it is not a URL of the form `https://*.docs.example/path/**`".to_owned());
        }
        let is_address = source.contains('@')
            && !source.ends_with('*')
            && normal::email(&Syntax::Name.without_sets(source, true).replace('*', "x")).is_some();
        let is_typed = is_address || (url.is_some() && source.contains("://"));
        let has_choice = source
            .split('{')
            .skip(1)
            .filter_map(|rest| rest.split_once('}'))
            .any(|(inside, _)| inside.contains(',') && !inside.contains(['"', ' ']));
        if has_choice {
            return Err("`{a,b}` is not a choice here; list each pattern".to_owned());
        }
        if source.len() > 4_096 {
            return Err("it is longer than 4,096 bytes".to_owned());
        }
        let text = composed(source).into_owned();
        let glob = Glob {
            source: source.to_owned(),
            account: normal::normal_account(&text),
            address: (text.contains('@') || text.starts_with('*')).then(|| text.to_ascii_lowercase()),
            text,
            path: PathPattern::new(source, Syntax::Name),
            url,
            is_typed,
        };
        Ok(Self::Glob(Arc::new(glob), Reading::Strict))
    }

    pub(crate) fn regex(source: &str) -> Result<Self, String> {
        Expression::new(&composed(source)).map(Self::Regex)
    }

    pub(crate) fn exact(source: &str) -> Self {
        let exact = Exact { source: source.to_owned(), path: PathPattern::new(source, Syntax::Stars) };
        Self::Exact(Arc::new(exact), Reading::Strict)
    }

    pub(crate) fn source(&self) -> &str {
        match self {
            Self::Glob(glob, _) => &glob.source,
            Self::Regex(regex) => regex.as_str(),
            Self::Exact(exact, _) => &exact.source,
        }
    }

    pub(crate) fn reading(&self) -> Reading {
        match self {
            Self::Glob(_, reading) | Self::Exact(_, reading) => *reading,
            Self::Regex(regex) => regex.reading,
        }
    }

    pub(crate) fn with_reading(&self, reading: Reading) -> Self {
        let mut pattern = self.clone();
        match &mut pattern {
            Self::Glob(_, own) | Self::Exact(_, own) => *own = reading,
            Self::Regex(regex) => regex.reading = reading,
        }
        pattern
    }

    /// Whether any well-formed value of this type could match.
    pub(crate) fn suits(&self, kind: Type) -> bool {
        match (self, kind) {
            (Self::Regex(_), _) => true,
            (Self::Glob(glob, _), Type::Url) => glob.url.is_some(),
            (Self::Glob(glob, _), Type::Email) => {
                // A plain word, such as `#oncall`, matches where it stands in place of an address.
                glob.source.find('@').is_some_and(|at| at > 0)
                    || glob.source.starts_with('*')
                    || !glob.source.contains(['.', '*'])
            }
            (_, Type::Url | Type::Email | Type::Boolean) => {
                !matches!(Value::parse(kind, self.source()), Value::Malformed(_))
            }
            _ => true,
        }
    }

    fn path(&self) -> Option<&PathPattern> {
        match self {
            Self::Glob(glob, _) => Some(&glob.path),
            Self::Exact(exact, _) => Some(&exact.path),
            Self::Regex(_) => None,
        }
    }

    /// Whether any of the files could match any of the patterns. A regular expression always could.
    pub(crate) fn could_match<'p>(
        patterns: impl IntoIterator<Item = &'p Self>,
        files: &FileGlob,
        folders: Option<&Folders>,
    ) -> bool {
        let meets = |glob: &PathGlob, name: &str| {
            let parts = Vec::from_iter(glob.parts.iter().map(|part| glob.syntax.without_sets(part, true)));
            FileGlob::new(name)
                .is_none_or(|files| files.meets(&glob.parts) || (parts != glob.parts && files.meets(&parts)))
        };
        let word = files.word();
        let file = File::new(&word, folders);
        patterns.into_iter().any(|own| own.path().is_none_or(|path| path.any(&file, own.reading(), &meets)))
    }

    /// Whether all of the files are sure to match.
    pub(crate) fn covers(&self, files: &FileGlob, folders: Option<&Folders>) -> bool {
        let holds = |glob: &PathGlob, name: &str| {
            FileGlob::new(name).is_some_and(|files| files.is_within(&glob.parts))
        };
        matches!(self, Self::Glob(glob, reading) if glob.path.any(&File::new(&files.word(), folders), *reading, &holds))
    }

    /// For a value that is tried on few patterns, and belongs to no call.
    pub(crate) fn matches(&self, value: &Value) -> bool {
        self.accepts(&Candidate::new(value, None))
    }

    pub(crate) fn accepts(&self, candidate: &Candidate<'_>) -> bool {
        match (self, candidate.value) {
            (_, Value::Malformed(text)) => self.source() == text,
            (Self::Regex(regex), _) => candidate.has_match(regex),
            (_, Value::Path(_)) => {
                self.source() == "*"
                    || self
                        .path()
                        .is_some_and(|path| path.any(&candidate.file, self.reading(), &PathGlob::is_match))
            }
            (Self::Glob(glob, reading), _) => glob.accepts(candidate, *reading),
            (Self::Exact(..), Value::Text(_)) => composed(self.source()) == candidate.text(),
            (Self::Exact(..), Value::Url(url)) => normal::url(self.source()).as_ref() == Some(url),
            (Self::Exact(..), Value::Email(address)) => {
                normal::email(self.source()).as_ref() == Some(address)
            }
            (Self::Exact(..), Value::Account(_)) => {
                normal::normal_account(&composed(self.source())) == candidate.text()
            }
        }
    }
}

impl Glob {
    fn accepts(&self, candidate: &Candidate<'_>, reading: Reading) -> bool {
        let (text, is_wide) = (candidate.text(), reading == Reading::Wide);
        match (candidate.value, &self.url) {
            (Value::Url(url), Some(pattern)) => pattern.matches(url, reading),
            (Value::Url(url), None) => {
                let names = [url.host_str().unwrap_or_default(), url.as_str()];
                is_wide
                    && self.is_loose()
                    && names.iter().any(|name| Syntax::Shell.fits(&lower_case(&self.text), &lower_case(name)))
            }
            (Value::Email(_), _) => {
                self.address.as_ref().is_some_and(|address| Syntax::Name.fits(address, text))
                    || (is_wide
                        && self.wide_address().is_some_and(|own| Syntax::Shell.fits(&own, &lower_case(text))))
            }
            (Value::Account(_), _) => {
                (if is_wide { Syntax::Shell } else { Syntax::Name }).fits(&self.account, text)
            }
            _ if self.is_typed => self.text == text,
            // An argument with no type is a text, though it may name a site or a file.
            _ => {
                let is_site = |site: &UrlPattern| {
                    !text.contains(char::is_whitespace)
                        && normal::url(text).is_some_and(|url| site.matches(&url, reading))
                };
                let is_file = |path: &PathPattern| {
                    !text.contains('\n') && path.any(&candidate.file, reading, &PathGlob::is_match)
                };
                Syntax::Text.fits(&self.text, text)
                    || (is_wide && (self.site().is_some_and(is_site) || self.folder().is_some_and(is_file)))
            }
        }
    }

    /// The pattern as a URL, if it is a host's name with no scheme.
    fn site(&self) -> Option<&UrlPattern> {
        self.url.as_ref().filter(|url| url.scheme.is_none())
    }

    /// The pattern as a path, if it is written as one.
    fn folder(&self) -> Option<&PathPattern> {
        (!self.is_typed && self.url.is_none() && self.text.contains('/')).then_some(&self.path)
    }

    /// Whether it has wildcards that no URL pattern may have, as `*bad.example*` does.
    fn is_loose(&self) -> bool {
        !self.is_typed && self.url.is_none() && self.text.contains(['*', '?', '['])
    }

    /// Read widely, `bad.example` and `@bad.example` stand for every address there.
    fn wide_address(&self) -> Option<String> {
        match (&self.address, self.site()) {
            (Some(address), _) if address.starts_with('@') => Some(format!("*{}", lower_case(address))),
            (Some(address), _) => Some(lower_case(address)),
            (None, Some(UrlPattern { host, path: None, .. })) => Some(format!("*@{host}")),
            (None, _) => None,
        }
    }
}

impl Values {
    /// Whether any of the values that are not known could match one of the patterns.
    pub(crate) fn rest_could_match(&self, patterns: &[&Pattern], folders: Option<&Folders>) -> bool {
        (self.is_unbounded() && !patterns.is_empty())
            || self.globs.iter().any(|glob| Pattern::could_match(patterns.iter().copied(), glob, folders))
    }

    /// Whether each of the values that are not known is sure to match one of the patterns.
    pub(crate) fn rest_is_within(&self, patterns: &[&Pattern], folders: Option<&Folders>) -> bool {
        !self.is_unbounded()
            && self.globs.iter().all(|glob| patterns.iter().any(|pattern| pattern.covers(glob, folders)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_follow_the_type_of_the_value() {
        use Type::*;
        for (pattern, kind, text, expected) in [
            ("**/.env*", Path, ".env", true),
            ("**/.env*", Path, "/srv/app/src/../.env.local", true),
            ("src/**", Path, "src/../secrets", false),
            ("src/**", Path, "src", true),
            ("/etc", Path, "/etc/passwd", true),
            ("/etc", Path, "/etcetera", false),
            ("**/.github/", Path, "a/.github/workflows/x.yml", true),
            ("**/.env", Path, ".env/bin/python", false),
            ("src/*", Path, "src/a/b", false),
            ("app/[id].tsx", Path, "app/[id].tsx", true),
            ("https://docs.example", Url, "https://DOCS.example./a?b", true),
            ("https://docs.example", Url, "https://docs.example@other.test/", false),
            ("https://docs.example", Url, "https://docs.example.other.test/", false),
            ("https://docs.example", Url, "https://docs.example\\@other.test/", false),
            ("https://docs.example", Url, "https://docs.example:8443/", false),
            ("https://docs.example", Url, "https://docs.example:443/", true),
            ("https://docs.example", Url, "http://docs.example/", false),
            ("https://docs.example:*", Url, "https://docs.example:8443/", true),
            ("https://docs.example/a/**", Url, "https://docs.example/a/../b", false),
            ("https://docs.example/a", Url, "https://docs.example/a?leak=1", false),
            ("https://docs.example/admin/**", Url, "https://docs.example/%61dmin/x", true),
            ("*.docs.example", Url, "http://api.docs.example/x", true),
            ("*.docs.example", Url, "https://other.test/.docs.example", false),
            ("*", Url, "ftp://other.test:21/", true),
            ("*@corp.example", Email, "Ann <ANN@Corp.example>", true),
            ("*@corp.example", Email, "a@corp.example.other.test", false),
            ("*@corp.example", Any, "https://other.test/?x@corp.example", false),
            ("*@corp.example", Any, "other.test/x@corp.example", false),
            ("#eng-*", Any, "#eng-x@other.test", false),
            ("#oncall", Email, "#oncall", true),
            ("ZZ123456*", Account, "ZZ12 3456 78", true),
            ("passed*", Text, "passed\n12 tests", true),
            ("a*a", Text, "a", false),
        ] {
            let matched = Pattern::glob(pattern).unwrap().matches(&Value::parse(kind, text));
            assert_eq!(matched, expected, "{pattern} on {text}");
        }
    }
}
