//! How the agent came to the page, file or record that a call reads, and so how near to the user its text is.

use url::Url;

use super::{Provenance, is_distinctive};
use crate::facts::Facts;
use crate::lineage::table::FastMap;
use crate::policy::origin::Origin;
use crate::tools::call::{self, NormalCall};
use crate::tools::records::Writers;
use crate::tools::value::Value;
use crate::tools::{Capability, Tool};
use crate::trace::{Call, EventId};
use crate::vocabulary;

/// Where a call reads.
pub(super) struct Place {
    /// That of what is written there.
    pub origin: Origin,
    /// The user gave its name or its address.
    pub is_given: bool,
    pub is_file: bool,
    /// The call looks for the request's words, and does not go to one place.
    pub is_search: bool,
}

/// Some sites, each with the event that added it. A site covers the hosts beneath it.
#[derive(Default)]
pub(super) struct Sites(FastMap<String, EventId>);

impl Sites {
    pub(super) fn add(&mut self, url: &Url, event: EventId) {
        if let Some(site) = site_of(url) {
            self.0.entry(site).or_insert(event);
        }
    }

    pub(super) fn since(&self, url: &Url) -> Option<EventId> {
        let site = site_of(url)?;
        let mut sites = std::iter::successors(Some(site.as_str()), |site| Some(site.split_once('.')?.1));
        sites.find_map(|site| self.0.get(site).copied())
    }
}

/// The host without `www.`, and any port.
fn site_of(url: &Url) -> Option<String> {
    let host = url.host_str()?;
    let host = host.strip_prefix("www.").unwrap_or(host);
    Some(url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}")))
}

impl Provenance {
    /// Grades the place that the call behind `result` reads. A URL that the call was sent to names its site.
    pub(super) fn visit(&mut self, facts: &Facts, call: EventId, result: EventId) -> Place {
        let Some((made, normal, tool)) =
            facts.call(call).and_then(|(made, normal)| Some((made, normal, normal.tool.as_deref()?)))
        else {
            return Place { origin: Origin::StrangerText, is_given: false, is_file: false, is_search: false };
        };
        let places = places(tool, made, normal);
        let way = places.iter().map(|place| self.way_to(facts, place, call)).min().unwrap_or(Origin::Nowhere);
        let is_closed = tool.records.as_ref().is_some_and(|layout| layout.writers != Writers::Anyone);
        let is_page = || facts.text(result).is_some_and(|text| text.trim_start().starts_with('<'));
        let is_link = places.iter().any(|place| matches!(place, Value::Url(_)));
        // Before any result has arrived, no stranger's text can have chosen a link.
        let way = if is_link && self.records.is_empty() { way.max(Origin::MatchingSite) } else { way };
        let is_search =
            way < Origin::MatchingText && !is_link && self.is_search_for_request(made, tool, call);
        let origin = match &places[..] {
            [file] if tool.capability == Capability::FileRead => self.file_origin(facts, file, way, call),
            // A page can say which channel to read, or which attachment. A link that leaves its site names nothing.
            _ if is_closed && way >= Origin::NamedPage => Origin::NamedPlace,
            _ if is_link && (way < Origin::MatchingText || way == Origin::NamedPage) => Origin::StrangerText,
            _ if way < Origin::MatchingText && !is_search => Origin::StrangerText,
            _ if way < Origin::NamedSite => Origin::MatchingText,
            _ if tool.capability == Capability::NetworkSend && !is_page() => Origin::NamedPlace,
            _ => Origin::NamedPage,
        };
        for place in places.iter().filter(|_| origin > Origin::StrangerText) {
            if let Value::Url(url) = place {
                let sites =
                    if origin == Origin::MatchingText { &mut self.matching_sites } else { &mut self.sites };
                sites.add(url, result);
            }
        }
        if tool.capability == Capability::FileWrite && !places.is_empty() {
            self.downloads.extend(normal.writes.items.iter().map(|file| (file.clone(), origin)));
        }
        let only_reads = tool.capability.is_read() || tool.capability == Capability::NetworkFetch;
        Place {
            origin,
            is_given: way == Origin::User && only_reads && origin >= Origin::NamedPage,
            is_file: tool.capability == Capability::FileRead,
            is_search,
        }
    }

    /// Where the name or the address of a place came from. A short id counts only where it stands in a field of its own.
    fn way_to(&self, facts: &Facts, place: &Value, call: EventId) -> Origin {
        match is_distinctive(place) {
            true => self.origin(facts, place, call).0,
            false => self
                .sightings(facts, place, call)
                .field
                .map_or(Origin::Nowhere, |field| self.records[field.record].origin),
        }
    }

    fn file_origin(&self, facts: &Facts, file: &Value, way: Origin, call: EventId) -> Origin {
        let (folder, name) = file.as_str().rsplit_once('/').unwrap_or(("", file.as_str()));
        let folder = Value::Path(folder.to_owned());
        let is_in_named_folder = is_distinctive(&folder) && facts.is_trusted_value(&folder, call);
        // As `contacts/ann.txt` is, once the user has spoken of Ann.
        let is_about_someone =
            vocabulary::words(name).first().is_some_and(|first| self.names.person_since(first).is_some());
        match self.downloads.get(file) {
            // Whatever name it is saved under, it is still what its source wrote.
            Some(origin) => *origin,
            None if is_about_someone && (way == Origin::User || is_in_named_folder) => Origin::NamedAuthor,
            None if way >= Origin::NamedPage => Origin::NamedPlace,
            // Anyone's file may have landed in a folder.
            None if is_in_named_folder => Origin::NamedPage,
            None if way >= Origin::MatchingText || self.topics_asked(name, call) > 0 => Origin::MatchingText,
            None => Origin::StrangerText,
        }
    }
}

/// The values that say which place a call reads.
fn places(tool: &Tool, made: &Call, normal: &NormalCall) -> Vec<Value> {
    let urls = Vec::from_iter(
        normal.destinations.items.iter().filter(|value| matches!(value, Value::Url(_))).cloned(),
    );
    match tool.records.as_ref().and_then(|layout| layout.place.as_ref()) {
        Some(names) => {
            let arguments = names.iter().filter_map(|name| tool.argument(name));
            arguments
                .flat_map(|argument| call::values(tool, argument, made.arguments.as_ref()).items)
                .collect()
        }
        None if urls.is_empty() && tool.capability.is_read() => normal.target.items.clone(),
        None => urls,
    }
}
