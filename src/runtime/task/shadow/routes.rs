//! Turns the destinations that a command was judged by into the hosts and ports that its proxy admits.

use std::path::Path;

use url::{Host, Url};

use crate::tools::value::{Value, Values};
use crate::workspace::worktree::real_path;
use crate::workspace::{Destination, Routes};

const GITHUB: &[&str] = &["github.com", "api.github.com", "uploads.github.com"];
/// The default hosts of the destinations that name a service, such as `gh:read`.
const SERVICES: [(&str, &[&str]); 4] = [
    ("gh", GITHUB),
    ("go", &["proxy.golang.org", "sum.golang.org"]),
    ("npm", &["registry.npmjs.org"]),
    ("cargo", &["crates.io", "index.crates.io", "static.crates.io"]),
];
const WEB_PORTS: [u16; 2] = [80, 443];

/// `text` is the command's, in which a host that is given without a URL may have its port.
pub(crate) fn routes(destinations: &Values, text: &str, workspace: &Path) -> Routes {
    let mut routes = Routes { any_public: destinations.gap.is_some(), ..Routes::default() };
    let web = |name: &&str| Destination {
        host: Host::Domain((*name).to_owned()),
        ports: WEB_PORTS.into(),
        any_port: false,
    };
    for destination in &destinations.items {
        let found = match destination {
            Value::Url(url) => Vec::from_iter(of_url(url)),
            Value::Text(name) if let Some((service, _)) = name.split_once(':') => {
                let hosts = SERVICES
                    .iter()
                    .find(|(known, _)| *known == service)
                    .map(|(_, hosts)| hosts.iter().map(web));
                hosts.map_or_else(
                    || Vec::from_iter(Url::parse(&format!("tcp://{name}")).ok().as_ref().and_then(of_url)),
                    Vec::from_iter,
                )
            }
            Value::Text(name) => {
                let mut remotes = Vec::from_iter(remote_urls(workspace, name).iter().filter_map(of_url));
                // To `gh`, a remote means the forge that holds it.
                if remotes.iter().any(|remote| remote.host.to_string() == GITHUB[0]) {
                    remotes.extend(GITHUB.iter().map(web));
                }
                if remotes.is_empty() { Vec::from_iter(of_host(name, text)) } else { remotes }
            }
            _ => Vec::new(),
        };
        for destination in found {
            if !routes.destinations.contains(&destination) {
                routes.destinations.push(destination);
            }
        }
    }
    routes
}

/// With no port, it stands for both of the web's: sites redirect from one to the other.
fn of_url(url: &Url) -> Option<Destination> {
    let ports = match (url.port(), url.scheme()) {
        (None, "http" | "https" | "ws" | "wss") => WEB_PORTS.into(),
        _ => Vec::from_iter(url.port_or_known_default()),
    };
    Some(Destination { host: Host::parse(url.host_str()?).ok()?, any_port: ports.is_empty(), ports })
}

fn of_host(name: &str, text: &str) -> Option<Destination> {
    const MOST_PORTS: usize = 8;
    let host = Host::parse(name.rsplit('@').next()?.trim_end_matches('.')).ok()?;
    let numbers =
        text.split(|character: char| !character.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    Some(Destination {
        host,
        ports: numbers.filter(|port| *port >= 1024).take(MOST_PORTS).collect(),
        any_port: true,
    })
}

/// From the real workspace, since nobody has yet approved what the task may have done to its own copy.
fn remote_urls(workspace: &Path, remote: &str) -> Vec<Url> {
    let settings =
        std::fs::read_to_string(real_path(workspace, Path::new(".git/config"))).unwrap_or_default();
    let (header, mut is_inside) = (format!("[remote \"{remote}\"]"), false);
    let urls = settings.lines().map(str::trim).filter_map(|line| {
        is_inside = if line.starts_with('[') { line == header } else { is_inside };
        let (_, url) =
            line.split_once('=').filter(|(key, _)| is_inside && matches!(key.trim(), "url" | "pushurl"))?;
        match url.trim().split_once(':')? {
            (_, rest) if rest.starts_with("//") => Url::parse(url.trim()).ok(),
            (host, _) => Url::parse(&format!("ssh://{host}")).ok(),
        }
    });
    urls.collect()
}

/// If the variable tells programs of the host's proxy, it is for ours to heed instead. Says whether it is such a one.
pub(crate) fn take_proxy_setting(routes: &mut Routes, name: &str, value: &str) -> bool {
    match &*name.to_ascii_lowercase() {
        "no_proxy" => routes.unproxied.extend(value.split(',').map(|domain| domain.trim().to_owned())),
        "http_proxy" | "https_proxy" | "all_proxy" => {
            let url =
                Url::parse(&if value.contains("://") { value.to_owned() } else { format!("http://{value}") });
            routes.proxy = url.ok().filter(|url| url.scheme() == "http").or(routes.proxy.take());
        }
        _ => return false,
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::value::Type;

    #[test]
    fn each_kind_of_destination_gives_its_hosts() {
        let workspace = tempfile::tempdir().unwrap();
        std::fs::create_dir(workspace.path().join(".git")).unwrap();
        let settings = "[remote \"origin\"]\n\turl = https://git.example:8443/a.git\n[remote \"hub\"]\n\turl = git@hub.example:a/b";
        std::fs::write(workspace.path().join(".git/config"), settings).unwrap();
        for (destination, admitted, refused) in [
            ("https://docs.example/a", "docs.example:80", "docs.example:8443"),
            ("http://127.0.0.1:8000/", "127.0.0.1:8000", "127.0.0.1:80"),
            ("origin", "git.example:8443", "hub.example:22"),
            ("hub", "hub.example:22", "git.example:8443"),
            ("db.example", "db.example:5432", "a.db.example:5432"),
            ("db.example:5432", "db.example:5432", "db.example:443"),
            ("npm:publish", "registry.npmjs.org:443", "npm:443"),
        ] {
            let routes = routes(&Values::one(Value::parse(Type::Any, destination)), "", workspace.path());
            let names = |contact: &str| {
                let (host, port) = contact.split_once(':').unwrap();
                routes.names(&Host::parse(host).unwrap(), port.parse().unwrap())
            };
            assert!(names(admitted) && !names(refused) && !routes.any_public, "{destination}");
        }
    }
}
