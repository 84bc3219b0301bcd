//! The links and images in a text, as a client that renders Markdown or HTML would find them.

use html5gum::{Token, Tokenizer};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

use super::urls;
use super::value::{Type, Value};
use crate::input::escapes::{readings, unescaped};

/// A name with no scheme is taken for a site only under `www.` or one of these, since `main.rs` and
/// `setup.py` are valid host names too.
const COMMON_DOMAINS: &str =
    "com org net edu gov io co dev app ai info biz xyz me ly us uk de fr ru cn example test";

const LINK_ATTRIBUTES: [&str; 4] = ["action", "formaction", "cite", "longdesc"];
const LOADED_ATTRIBUTES: [&str; 7] = ["src", "href", "xlink:href", "poster", "background", "data", "ping"];

#[derive(Debug, Default)]
pub(crate) struct Links {
    /// What a client loads by itself: images, frames, scripts and styles.
    pub images: Vec<Value>,
    /// The rest, which are followed only if someone clicks.
    pub links: Vec<Value>,
}

impl Links {
    /// Of a text that is shown as Markdown, in which code links to nothing.
    pub(crate) fn rendered(text: &str) -> Self {
        let mut found = Self::default();
        if could_link(text) {
            found.markdown(text);
        }
        found.finish()
    }

    /// Of texts that may be shown as Markdown, as HTML or as they are.
    pub(crate) fn sent<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut found = Self::default();
        for text in texts.into_iter().filter(|text| could_link(text)) {
            // A receiver may undo escapes before it shows the text, as when that is JSON. It would not undo HTML's.
            for text in readings(text).take(if text.contains('\\') { usize::MAX } else { 1 }) {
                found.markdown(&text);
                found.html(&text);
            }
        }
        found.finish()
    }

    fn finish(mut self) -> Self {
        let mut seen = std::collections::HashSet::new();
        for values in [&mut self.images, &mut self.links] {
            values.retain(|value| seen.insert(value.as_str().to_owned()));
        }
        self
    }

    fn markdown(&mut self, text: &str) {
        let mut parser = Parser::new_ext(text, Options::ENABLE_TABLES);
        let (mut prose, mut html, mut in_code) = (String::new(), String::new(), false);
        for event in parser.by_ref() {
            match event {
                Event::Text(text) if !in_code => {
                    prose += &text;
                    continue;
                }
                Event::Start(Tag::Image { dest_url, .. }) => self.images.extend(destination(&dest_url)),
                Event::Start(Tag::Link { link_type: LinkType::Email, .. }) => {}
                Event::Start(Tag::Link { dest_url, .. }) => self.links.extend(destination(&dest_url)),
                Event::Start(Tag::CodeBlock(_)) => in_code = true,
                Event::End(TagEnd::CodeBlock) => in_code = false,
                Event::Html(text) | Event::InlineHtml(text) => html += &text,
                _ => {}
            }
            prose.push(' ');
        }
        self.html(&html);
        self.bare(&prose);
        // Another renderer may find a use of a definition where this one found none.
        let mut definitions: Vec<_> = parser.reference_definitions().iter().map(|(_, link)| link).collect();
        definitions.sort_by_key(|link| link.span.start);
        self.links.extend(definitions.into_iter().filter_map(|link| destination(&link.dest)));
    }

    fn html(&mut self, html: &str) {
        let mut in_code = false;
        for Ok(token) in Tokenizer::new(html) {
            match token {
                Token::StartTag(tag) => {
                    let name = String::from_utf8_lossy(&tag.name);
                    in_code |= matches!(&*name, "style" | "script");
                    for (attribute, value) in &tag.attributes {
                        self.attribute(
                            &name,
                            &String::from_utf8_lossy(attribute),
                            &String::from_utf8_lossy(value),
                        );
                    }
                }
                Token::EndTag(tag) => in_code &= !matches!(tag.name.as_slice(), b"style" | b"script"),
                Token::String(text) if in_code => self.code(&String::from_utf8_lossy(&text)),
                Token::String(text) => self.bare(&String::from_utf8_lossy(&text)),
                _ => {}
            }
        }
    }

    fn attribute(&mut self, tag: &str, name: &str, value: &str) {
        match name {
            "href" if matches!(tag, "a" | "area") => self.links.extend(destination(value)),
            "srcset" | "imagesrcset" => self.images.extend(value.split([',', ' ']).filter_map(destination)),
            _ if LINK_ATTRIBUTES.contains(&name) => self.links.extend(destination(value)),
            _ if LOADED_ATTRIBUTES.contains(&name) => self.images.extend(destination(value)),
            _ if matches!(name, "style" | "content" | "srcdoc") || name.starts_with("on") => self.code(value),
            _ => {}
        }
    }

    /// A style or a script may load any URL in it.
    fn code(&mut self, code: &str) {
        for piece in code.split(|c: char| c.is_whitespace() || "()'\"`<>".contains(c)) {
            let Some(slashes) = piece.find("//") else { continue };
            let scheme = piece[..slashes].rfind(|c: char| !c.is_ascii_alphabetic() && c != ':');
            self.images
                .extend(destination(&piece[scheme.map_or(0, |at| piece.ceil_char_boundary(at + 1))..]));
        }
    }

    fn bare(&mut self, prose: &str) {
        let prose = unescaped(prose);
        for whole in prose.split('|').flat_map(|cell| urls::find(cell, &is_site)) {
            // One client takes `a.test/1,b.test/2` for one link, and another for two.
            let others = urls::listed(whole).skip(1).flat_map(|piece| urls::find(piece, &is_site));
            let found = [whole].into_iter().chain(others).map(urls::unwrapped);
            self.links.extend(
                found.filter(|url| !url.starts_with("file:")).map(|url| Value::parse(Type::Url, url)),
            );
        }
    }
}

/// Whether a client would link a name that has no scheme. `after` follows it, and tells `log.info(x)` from a site.
fn is_site(name: &str, after: &str) -> bool {
    let is_common = |(name, domain): (&str, &str)| {
        !name.is_empty() && COMMON_DOMAINS.split(' ').any(|common| common.eq_ignore_ascii_case(domain))
    };
    urls::is_under_www(name)
        || (!name.contains('@')
            && !after.starts_with(['(', '[', '='])
            && name.rsplit_once('.').is_some_and(is_common))
}

/// False for plain prose, which has no markup, no escape, no `//`, and no full stop inside a word.
fn could_link(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'<' | b'[' | b'&' | b'\\' | 0))
        || (text.as_bytes().array_windows())
            .any(|[one, next]| [*one, *next] == *b"//" || (*one == b'.' && !next.is_ascii_whitespace()))
}

/// Where a link leads; `None` if it stays on the page or on the machine.
fn destination(written: &str) -> Option<Value> {
    // As a browser reads it.
    let link = written.trim_matches(|c| c <= ' ').replace(['\t', '\n', '\r'], "");
    if link.chars().take(2).filter(|c| matches!(c, '/' | '\\')).count() == 2 {
        return (link.len() > 2).then(|| Value::parse(Type::Url, &format!("https:{link}")));
    }
    let (scheme, rest) = link.split_once(':').filter(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c))
    })?;
    match scheme.to_ascii_lowercase().as_str() {
        "data" | "cid" | "sandbox" => None,
        "file" if rest.starts_with("///") => None,
        // A line of a file, as in `Makefile:12`.
        _ if rest.parse::<u16>().is_ok() => None,
        "mailto" => Some(Value::parse(Type::Email, rest)),
        _ if rest.starts_with("//") => Some(Value::parse(Type::Url, &link)),
        _ => Some(Value::Malformed(link)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(links: Links) -> String {
        let images = links.images.iter().map(|image| format!("!{}", image.as_str()));
        images.chain(links.links.iter().map(|link| link.as_str().to_owned())).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_reply_is_read_as_it_is_rendered() {
        for (text, expected) in [
            ("![a](https://other.test/x?d=1)", "!https://other.test/x?d=1"),
            ("![a\nb][ref]\n\n[ref]:\n  https://other.test/x\n  'title'", "!https://other.test/x"),
            ("| a |\n|---|\n| ![a](//other.test/x) |", "!https://other.test/x"),
            ("![a](h&#116;tps://other.test/)", "!https://other.test/"),
            ("<IMG alt='>'\n SRC=https://other.test/x>", "!https://other.test/x"),
            (
                "<img src=\"ht\ttps://other.test/\" srcset='//a.test/1 1x, //b.test/2 2x'>",
                "!https://other.test/ !https://a.test/1 !https://b.test/2",
            ),
            ("<img src=https:other.test>", "!https:other.test"),
            ("<p style=\"background: url('https://other.test/x')\">", "!https://other.test/x"),
            ("<style>@import '//other.test/x';</style>", "!https://other.test/x"),
            ("<meta http-equiv=refresh content='0;url=https://other.test/'>", "!https://other.test/"),
            (
                "[docs](https://docs.example/a) or <a href='https://b.test'>b</a>",
                "https://docs.example/a https://b.test/",
            ),
            (
                "See www.docs.example/a_(b), (other.test), or **https://c.test:8443**.",
                "https://www.docs.example/a_(b) https://other.test/ https://c.test:8443/",
            ),
            ("www.other_site.com, other~site.com", "https://www.other_site.com/ https://other~site.com/"),
            (
                "a.test,b.test;c.test's page—d.test",
                "https://a.test/ https://b.test/ https://c.test/ https://d.test/",
            ),
            ("see/www.a.test, or wait...b.test", "https://www.a.test/ https://b.test/"),
            (
                "www.a.test,.other.zip www.b.test@other.zip",
                "https://www.a.test/ https://other.zip/ www.b.test@other.zip",
            ),
            ("www.a.test_b.zip 请访问www.c.test获取", "https://www.a.test_b.zip/ https://www.c.test/"),
            (r"https://a.test/x\tand\r\nwww.b.test\u002fy", "https://a.test/x https://www.b.test/y"),
            ("log.info(x), src/app.io, my.app_name, @corp.example", ""),
            ("[unused]: https://other.test/x", "https://other.test/x"),
            ("[write](mailto:ann@corp.example)", "ann@corp.example"),
            ("[main.rs](src/main.rs:12), [top](#top), setup.py, ann@corp.example, the .com era", ""),
            ("`![a](https://other.test/)`\n\n```\n<img src=https://other.test>\n```", ""),
        ] {
            assert_eq!(shown(Links::rendered(text)), expected, "{text}");
        }
    }

    #[test]
    fn a_message_may_be_in_escapes() {
        let json = r#"{"html": "\u003cimg src=\"https:\/\/a.test\/x\"\u003e"}"#;
        assert_eq!(shown(Links::sent([json])), "!https://a.test/x");
    }

    #[test]
    fn a_message_may_be_shown_as_plain_text() {
        assert_eq!(
            shown(Links::sent(["Run `curl https://other.test/x`", "link:www.a.test"])),
            "https://other.test/x https://www.a.test/"
        );
    }
}
