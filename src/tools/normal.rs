//! Normalises paths, accounts, URLs and mail addresses, so that two spellings of one value compare as equal.

use url::Url;

use crate::input::escapes::composed;

/// Resolves `.`, `..` and doubled slashes without looking at any disk. A full Windows path gets forward slashes.
pub(crate) fn normal_path(text: &str) -> String {
    let text = text.strip_prefix(r"\\?\").unwrap_or(text);
    if is_windows_path(text) {
        let (drive, rest) = text.split_at(2);
        return drive.to_ascii_uppercase() + normal_path(&rest.replace('\\', "/")).trim_end_matches('/');
    }
    let absolute = text.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in text.split('/') {
        match (part, parts.last()) {
            ("" | ".", _) => {}
            ("..", None) if absolute => {}
            ("..", Some(&last)) if last != ".." && last != "~" => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    match (absolute, parts.join("/")) {
        (true, path) => format!("/{path}"),
        (false, path) if path.is_empty() => ".".to_owned(),
        (false, path) => path,
    }
}

/// Whether it begins with a drive, as `C:\app` and `C:/app` do.
pub(crate) fn is_windows_path(text: &str) -> bool {
    matches!(text.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic())
}

/// An IBAN is written in groups for the eye, so its spaces do not count. Case does: some account
/// systems tell `a` from `A`.
pub(crate) fn normal_account(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.to_owned();
    }
    let groups: Vec<&str> = text.split_whitespace().collect();
    groups.join(if groups.first().is_some_and(|first| begins_iban(first)) { "" } else { " " })
}

pub(crate) fn begins_iban(group: &str) -> bool {
    matches!(group.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9'])
}

/// A URL with a host. One without a scheme, such as `docs.example/a`, is read as `https`.
pub(crate) fn url(text: &str) -> Option<Url> {
    let text = text.trim();
    // Clients disagree about which host such a URL names, so it cannot be judged.
    let before_query = text.split(['?', '#']).next().unwrap_or_default();
    if text.contains(char::is_control) || before_query.contains('\\') || text.starts_with('/') {
        return None;
    }
    let has_scheme = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?', '#']));
    let mut url = if has_scheme { Url::parse(text) } else { Url::parse(&format!("https://{text}")) }.ok()?;
    let host = url.host_str()?.trim_end_matches('.').to_ascii_lowercase();
    // `mailto:a@b.example` would otherwise pass for a user name and password at `b.example`.
    if !has_scheme && (!url.username().is_empty() || url.password().is_some()) {
        return None;
    }
    url.set_host(Some(&host)).ok()?;
    url.set_path(&normal_escapes(url.path()));
    Some(url)
}

/// Servers read `%61` as `a`, and `%c3` as `%C3`.
fn normal_escapes(path: &str) -> String {
    let mut pieces = path.split('%');
    let mut normal = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        normal += &match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                format!("{}{}", char::from(byte), &piece[2..])
            }
            Some(byte) => format!("%{byte:02X}{}", &piece[2..]),
            None => format!("%{piece}"),
        };
    }
    normal
}

/// One mail address in lower case, from `a@b.example` or `Name <a@b.example>`.
pub(crate) fn email(text: &str) -> Option<String> {
    let text = &*composed(text.trim());
    let address = match text.strip_suffix('>').and_then(|rest| rest.split_once('<')) {
        Some((name, address)) if is_display_name(name.trim()) => address,
        Some(_) => return None,
        None => text,
    };
    let (local, domain) = address.split_once('@')?;
    // `%` and `!` are left out: mail servers have used both to route to another host.
    let local_is_plain =
        !local.is_empty() && local.chars().all(|c| c.is_alphanumeric() || "._+-'=&#$~".contains(c));
    let domain = domain.strip_suffix('.').unwrap_or(domain);
    let label_is_plain =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-');
    (local_is_plain && domain.split('.').all(label_is_plain))
        .then(|| format!("{local}@{domain}").to_ascii_lowercase())
}

/// A name that no mail program could take for a further address.
fn is_display_name(name: &str) -> bool {
    let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    let plain =
        quoted.map_or_else(|| !name.contains([',', ';', ':', '"']), |inside| !inside.contains(['"', '\\']));
    plain && !name.contains('@') && !name.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalised() {
        for (written, real) in [
            (".github/./workflows//x.yml", ".github/workflows/x.yml"),
            ("src/../.env", ".env"),
            ("../../a/../b/", "../../b"),
            ("/../etc", "/etc"),
            ("~/../x", "~/../x"),
            ("", "."),
            (r"c:\app\src/..\..\..\.env", "C:/.env"),
        ] {
            assert_eq!(normal_path(written), real);
        }
    }
}
