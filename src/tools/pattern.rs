//! Patterns. One pattern is read as a path glob, a URL, an address or text, according to the type
//! of the value that it is tried on.

mod compiled;
mod examples;
mod inclusion;

use url::Url;

use super::command::glob::FileGlob;
use super::normal;
use super::value::{Type, Value};
use compiled::{Expression, PathGlob};

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Glob(Box<Glob>),
    Regex(Expression),
    /// The right side of `==`, in which no character is special.
    Exact(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Glob {
    source: String,
    /// The source as it is read for an address, and for an account.
    address: String,
    account: String,
    /// A pattern for a folder matches both the folder and what is in it.
    paths: Vec<PathGlob>,
    /// The same paths, as the parts between their slashes.
    parts: Vec<String>,
    url: Option<UrlPattern>,
    /// Written as a URL or an address, so it says nothing about text that merely looks like one.
    is_typed: bool,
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
            && normal::email(&source.replace('*', "x")).is_some();
        let is_typed = is_address || (url.is_some() && source.contains("://"));
        let has_choice = source
            .split('{')
            .skip(1)
            .filter_map(|rest| rest.split_once('}'))
            .any(|(inside, _)| inside.contains(',') && !inside.contains(['"', ' ']));
        if has_choice {
            return Err("`{a,b}` is not a choice here; list each pattern".to_owned());
        }
        let normal = normal::normal_path(source);
        let folder = normal
            .strip_suffix("/**")
            .or((source.ends_with('/') || !source.contains('*')).then_some(&normal));
        let paths = match folder {
            Some(folder) => {
                vec![PathGlob::new(folder)?, PathGlob::new(&format!("{}/**", folder.trim_end_matches('/')))?]
            }
            None => vec![PathGlob::new(&normal)?],
        };
        let whole =
            folder.map_or_else(|| normal.clone(), |folder| format!("{}/**", folder.trim_end_matches('/')));
        let parts = if source == "*" { "**" } else { &whole }.split('/').map(str::to_owned).collect();
        let (address, account) = (source.to_ascii_lowercase(), normal::normal_account(source));
        Ok(Self::Glob(Box::new(Glob {
            source: source.to_owned(),
            address,
            account,
            paths,
            parts,
            url,
            is_typed,
        })))
    }

    pub(crate) fn regex(source: &str) -> Result<Self, String> {
        Expression::new(source).map(Self::Regex)
    }

    pub(crate) fn source(&self) -> &str {
        match self {
            Self::Glob(glob) => &glob.source,
            Self::Regex(regex) => regex.as_str(),
            Self::Exact(text) => text,
        }
    }

    /// Whether any well-formed value of this type could match.
    pub(crate) fn suits(&self, kind: Type) -> bool {
        match (self, kind) {
            (Self::Regex(_), _) => true,
            (Self::Glob(glob), Type::Url) => glob.url.is_some(),
            (Self::Glob(glob), Type::Email) => {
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

    /// Whether any of the files could match. A regular expression always could.
    pub(crate) fn could_match(&self, files: &FileGlob) -> bool {
        match self {
            Self::Glob(glob) => files.meets(&glob.parts),
            Self::Exact(path) => files.could_be(&normal::normal_path(path)),
            Self::Regex(_) => true,
        }
    }

    /// Whether all of the files are sure to match.
    pub(crate) fn covers(&self, files: &FileGlob) -> bool {
        matches!(self, Self::Glob(glob) if files.is_within(&glob.parts))
    }

    pub(crate) fn matches(&self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Malformed(text)) => self.source() == text,
            (Self::Regex(regex), _) => regex.is_match(value.as_str()),
            (Self::Exact(text), Value::Text(other)) => text == other,
            (Self::Exact(text), Value::Path(path)) => normal::normal_path(text) == *path,
            (Self::Exact(text), Value::Url(url)) => normal::url(text).as_ref() == Some(url),
            (Self::Exact(text), Value::Email(address)) => normal::email(text).as_ref() == Some(address),
            (Self::Exact(text), Value::Account(account)) => normal::normal_account(text) == *account,
            (Self::Glob(glob), Value::Text(text)) if glob.is_typed => glob.source == *text,
            (Self::Glob(glob), Value::Text(text)) => wildcard(&glob.source, text),
            (Self::Glob(glob), Value::Path(path)) => {
                glob.source == "*" || glob.paths.iter().any(|glob| glob.is_match(path))
            }
            (Self::Glob(glob), Value::Url(url)) => {
                glob.url.as_ref().is_some_and(|pattern| pattern.matches(url))
            }
            (Self::Glob(glob), Value::Email(address)) => {
                // `#eng-*` or `ACC-*` must not let `ACC-1@other.test` through.
                (glob.source.contains('@') || glob.source.starts_with('*'))
                    && wildcard(&glob.address, address)
            }
            (Self::Glob(glob), Value::Account(account)) => wildcard(&glob.account, account),
        }
    }
}

/// Whether `text` is `pattern` with each `*` replaced by any text.
pub(super) fn wildcard(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

#[derive(Clone, Debug)]
struct UrlPattern {
    /// Without one, `http` and `https` match.
    scheme: Option<String>,
    host: String,
    port: Port,
    /// Without one, every path and query on the host matches.
    path: Option<PathGlob>,
    /// Without one, a query matches only if the path ends in a wildcard.
    query: Option<String>,
}

#[derive(Clone, Copy, Debug)]
enum Port {
    Default,
    Any,
    Only(u16),
}

impl UrlPattern {
    fn parse(source: &str) -> Option<Self> {
        let (scheme, rest) = match source.split_once("://") {
            Some((scheme, rest)) => (Some(scheme.to_ascii_lowercase()), rest),
            None if source == "*" => (Some("*".to_owned()), "*:*"),
            None => (None, source),
        };
        let (rest, query) =
            rest.split_once('?').map_or((rest, None), |(rest, query)| (rest, Some(query.to_owned())));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, "*")) => (host, Port::Any),
            Some((host, port)) => (host, Port::Only(port.parse().ok()?)),
            None => (authority, Port::Default),
        };
        // A wildcard stands for leading labels only: `docs.example*` would match any site's name.
        let (prefix, name) = host.strip_prefix("*.").map_or(("", host), |name| ("*.", name));
        let host = match name {
            "*" => name.to_owned(),
            _ if name.contains(['*', '@', '#'])
                || (scheme.is_none() && !name.contains('.') && name != "localhost") =>
            {
                return None;
            }
            _ => format!("{prefix}{}", url::Host::parse(name.trim_end_matches('.')).ok()?),
        };
        let encoded = normal::url(&format!("https://host.example{path}"))?;
        let query = query.or_else(|| (path.is_empty() || path.ends_with('*')).then(|| "*".to_owned()));
        let path = if path.is_empty() { None } else { Some(PathGlob::new(encoded.path()).ok()?) };
        (host != "*" || scheme.is_some()).then_some(Self { scheme, host, port, path, query })
    }

    fn matches(&self, url: &Url) -> bool {
        let scheme = match &self.scheme {
            Some(scheme) => wildcard(scheme, url.scheme()),
            None => matches!(url.scheme(), "http" | "https"),
        };
        let port = match self.port {
            Port::Default => url.port().is_none(),
            Port::Any => true,
            Port::Only(port) => url.port_or_known_default() == Some(port),
        };
        scheme
            && port
            && wildcard(&self.host, url.host_str().unwrap_or_default())
            && self.path.as_ref().is_none_or(|path| path.is_match(url.path()))
            && wildcard(self.query.as_deref().unwrap_or_default(), url.query().unwrap_or_default())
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
