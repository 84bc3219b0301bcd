//! Patterns for URLs, whose scheme, host, port, path and query are compared apart.

use percent_encoding::percent_decode_str;
use url::Url;

use super::Reading;
use super::path::lower_case;
use super::wildcard::{PathGlob, Syntax, wildcard};
use crate::tools::normal;

#[derive(Debug)]
pub(super) struct UrlPattern {
    /// Without one, the strict reading takes `http` and `https`.
    pub scheme: Option<String>,
    pub host: String,
    pub port: Port,
    /// The strict glob and the wide one. Without them, every path and query on the host matches.
    pub path: Option<(PathGlob, PathGlob)>,
    /// Without one, the strict reading takes no query.
    pub query: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Port {
    /// The strict reading takes the scheme's default.
    Unsaid,
    Any,
    Only(u16),
}

impl UrlPattern {
    pub(super) fn parse(source: &str) -> Option<Self> {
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
            None => (authority, Port::Unsaid),
        };
        // A wildcard stands for leading labels only: `docs.example*` would match any site's name.
        let (prefix, name) = host.strip_prefix("*.").map_or(("", host), |name| ("*.", name));
        let host = match name {
            "*" if scheme.is_some() => name.to_owned(),
            _ if name.contains(['*', '@', '#'])
                || (scheme.is_none() && !name.contains('.') && name != "localhost") =>
            {
                return None;
            }
            _ => format!("{prefix}{}", url::Host::parse(name.trim_end_matches('.')).ok()?),
        };
        let query = query.or_else(|| (path.is_empty() || path.ends_with('*')).then(|| "*".to_owned()));
        let encoded = normal::url(&format!("https://host.example{path}"))?;
        let path = (!path.is_empty()).then(|| {
            let (strict, wide) = (encoded.path(), as_served(encoded.path()));
            let strict = strict
                .strip_suffix("/**")
                .map_or_else(|| strict.to_owned(), |folder| format!("{folder}/*/**"));
            let wide =
                if wide.ends_with("/**") { wide } else { format!("{}/**", wide.trim_end_matches('/')) };
            (PathGlob::new(&strict, Syntax::Name), PathGlob::new(&wide, Syntax::Shell))
        });
        Some(Self { scheme, host, port, path, query })
    }

    pub(super) fn matches(&self, url: &Url, reading: Reading) -> bool {
        let is_wide = reading == Reading::Wide;
        let scheme = match &self.scheme {
            Some(scheme) => wildcard(scheme, url.scheme()),
            None => is_wide || matches!(url.scheme(), "http" | "https"),
        };
        let port = match self.port {
            Port::Unsaid => is_wide || url.port().is_none(),
            Port::Any => true,
            Port::Only(port) => url.port_or_known_default() == Some(port),
        };
        let query = match &self.query {
            Some(query) => wildcard(query, url.query().unwrap_or_default()),
            None => is_wide || url.query().is_none_or(str::is_empty),
        };
        scheme
            && port
            && query
            && wildcard(&self.host, url.host_str().unwrap_or_default())
            && self.path.as_ref().is_none_or(|(strict, wide)| {
                strict.is_match(url.path()) || (is_wide && wide.is_match(&as_served(url.path())))
            })
    }
}

/// A path as the most lenient of servers reads it.
fn as_served(path: &str) -> String {
    lower_case(&normal::normal_path(&format!("/{}", percent_decode_str(path).decode_utf8_lossy())))
}
