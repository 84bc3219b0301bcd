//! The project's Markdown: every relative link and anchor leads somewhere, and the manual stays short.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use pulldown_cmark::{BrokenLink, Event, Options, Parser, Tag, TagEnd};

use crate::{Folder, files};

const MOST_WORDS: usize = 32_000;

#[test]
fn every_link_leads_somewhere() {
    let pages = project_pages();
    assert!(pages.len() > 30);
    let broken: Vec<_> = (pages.iter())
        .flat_map(|page| broken_links(page).into_iter().map(|link| format!("{}: {link}", page.display())))
        .collect();
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn a_broken_link_is_noticed() {
    let page = "# One\n\
        [a](b/c.md#the-users-words) [b](b/c.md#the-users-words-1) [c](#one) [d](b) [e](https://site.example/x)\n\
        [f](gone.md) [g](b/c.md#gone) [h](#two) ![i](gone.png) [j][nothing] `[k](code.md)`";
    let folder = Folder::of(&[("a.md", page), ("b/c.md", "# The `user's` words\n## The user's words")]);
    assert_eq!(broken_links(&folder.path("a.md")), ["gone.md", "b/c.md#gone", "#two", "gone.png", "nothing"]);
}

#[test]
fn the_index_lists_every_page_of_the_manual() {
    let listed = links(Path::new("docs/README.md"));
    for page in files(&["docs"], "md") {
        let name = page.strip_prefix("docs").unwrap().to_str().unwrap();
        assert!(name == "README.md" || listed.iter().any(|link| link == name), "docs/README.md lacks {name}");
    }
}

#[test]
fn the_manual_stays_short() {
    let count = |page: &PathBuf| fs::read_to_string(page).unwrap().split_whitespace().count();
    let words: usize = files(&["docs"], "md").iter().map(count).sum();
    assert!(words < MOST_WORDS, "the manual has {words} words");
}

/// Every Markdown file, outside hidden folders and what is built or installed.
fn project_pages() -> Vec<PathBuf> {
    let is_ours = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "target" || name == "node_modules")
    };
    let entries = walkdir::WalkDir::new(".").sort_by_file_name().into_iter().filter_entry(is_ours);
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn broken_links(page: &Path) -> Vec<String> {
    let leads_somewhere = |link: &str| {
        let link = percent_decode_str(link).decode_utf8().unwrap();
        let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
        let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        target.exists() && (anchor.is_empty() || anchors(&target).contains(anchor))
    };
    links(page).into_iter().filter(|link| url::Url::parse(link).is_err() && !leads_somewhere(link)).collect()
}

/// The target of each link and image. For `[text][name]` with no definition, that is `name`.
fn links(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let undefined = |link: BrokenLink| Some((link.reference.to_string().into(), "".into()));
    Parser::new_with_broken_link_callback(&text, Options::ENABLE_TABLES, Some(undefined))
        .filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url.to_string())
            }
            _ => None,
        })
        .collect()
}

/// The anchors that GitHub gives a page's headings: in lower case, with hyphens for spaces and no other
/// punctuation, and numbered if they repeat.
fn anchors(page: &Path) -> BTreeSet<String> {
    let text = fs::read_to_string(page).unwrap();
    let (mut anchors, mut heading) = (BTreeSet::new(), String::new());
    for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(words) | Event::Code(words) => heading.push_str(&words),
            Event::End(TagEnd::Heading(_)) => {
                let mut anchor = heading.to_lowercase().replace(' ', "-");
                anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
                let numbered = (1..).map(|number| format!("{anchor}-{number}"));
                let free =
                    std::iter::once(anchor.clone()).chain(numbered).find(|name| !anchors.contains(name));
                anchors.extend(free);
            }
            _ => {}
        }
    }
    anchors
}
