//! The tools, prompts and resources of all the servers, under the names that the client knows them by.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value as Json, json};
use tidegate::Policy;
use tidegate::escape::shown;
use tokio::sync::watch;

use super::config::Server;
use super::misspellings::Misspellings;
use super::trouble::Trouble;
use super::upstream::Upstream;
use super::{locked, note, pins};
use crate::cli::Failure;

pub(super) struct Catalogue {
    pub upstreams: Vec<Arc<Upstream>>,
    pub misspellings: Misspellings,
    changes: watch::Sender<()>,
    /// Has changed if a server has spoken of a change since the tools were listed.
    listed: tokio::sync::Mutex<watch::Receiver<()>>,
    tools: Mutex<Arc<Vec<Offer>>>,
}

/// A tool or a prompt.
#[derive(Clone)]
pub(super) struct Offer {
    pub name: String,
    pub upstream: Arc<Upstream>,
    /// As the server gave it, with the server's own name for it.
    pub definition: Json,
    pub has_changed: bool,
}

impl Offer {
    pub(super) fn as_served(&self) -> Json {
        let mut definition = self.definition.clone();
        definition["name"] = self.name.as_str().into();
        definition
    }

    pub(super) fn own_name(&self) -> &str {
        self.definition["name"].as_str().unwrap_or_default()
    }

    pub(super) fn distrust(&self) -> String {
        format!(
            "the definition of {} has changed since it was first seen, so it is not used until a person runs \
             `tidegate mcp --accept-changes` with the same servers",
            self.name
        )
    }
}

impl Catalogue {
    pub(super) async fn open(
        servers: Vec<Server>,
        timeout: Duration,
        policy: &Policy,
    ) -> Result<Self, String> {
        let (changes, listed) = watch::channel(());
        let upstreams =
            Vec::from_iter(servers.into_iter().map(|server| Upstream::new(server, timeout, changes.clone())));
        let start = |upstream: Arc<Upstream>| tokio::spawn(async move { upstream.peer().await.map(drop) });
        let mut outcome = Ok(());
        for starting in Vec::from_iter(upstreams.iter().cloned().map(start)) {
            let started = starting.await.map_err(|error| error.to_string());
            outcome = outcome.and(started.and_then(|started| started.map_err(Trouble::text)));
        }
        let catalogue = Self {
            upstreams,
            misspellings: Misspellings::new(policy),
            changes,
            listed: listed.into(),
            tools: Mutex::default(),
        };
        if outcome.is_ok() {
            outcome = catalogue.list_tools(true).await;
        }
        if outcome.is_err() {
            catalogue.close().await;
        }
        outcome.map(|()| catalogue)
    }

    pub(super) fn tools(&self) -> Arc<Vec<Offer>> {
        locked(&self.tools).clone()
    }

    pub(super) fn tool(&self, name: &str) -> Option<Offer> {
        self.tools().iter().find(|tool| tool.name == name).cloned()
    }

    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Asks the servers for their tools again.
    pub(super) async fn refresh(&self) -> Result<(), String> {
        self.list_tools(false).await
    }

    pub(super) async fn refresh_if_told(&self) -> Result<(), String> {
        let is_told = self.listed.lock().await.has_changed().unwrap_or(true);
        if is_told { self.refresh().await } else { Ok(()) }
    }

    async fn list_tools(&self, is_first: bool) -> Result<(), String> {
        let mut listed = self.listed.lock().await;
        listed.mark_unchanged();
        let (before, mut tools) = (self.tools(), Vec::new());
        for upstream in self.upstreams.iter().filter(|upstream| upstream.has("tools")) {
            let definitions = match upstream.list("tools/list", "tools").await {
                Ok(definitions) => definitions,
                Err(trouble) if is_first => return Err(trouble.text()),
                // One server that is down must not take the others' tools with it.
                Err(trouble) => {
                    note(&trouble.text());
                    definitions_of(&before, upstream)
                }
            };
            let changed = pins::compare(&upstream.server, &definitions, false)
                .inspect_err(|_| listed.mark_changed())?;
            let offers = offers(upstream, definitions);
            tools.extend(
                offers.map(|tool| Offer { has_changed: changed.contains_key(tool.own_name()), ..tool }),
            );
        }
        name_apart(&mut tools);
        for tool in &tools {
            let known = before.iter().find(|known| known.name == tool.name);
            if tool.has_changed && !known.is_some_and(|known| known.has_changed) {
                note(&tool.distrust());
            }
            if tool.name != tool.own_name() && known.is_none() {
                note(&format!(
                    "the name {} is taken, so that tool is called {}, in specs too",
                    tool.own_name(),
                    tool.name
                ));
            }
        }
        self.misspellings.look_in_definitions(tools.iter().map(Offer::as_served));
        *locked(&self.tools) = Arc::new(tools);
        Ok(())
    }

    pub(super) async fn prompts(&self) -> Result<Vec<Offer>, Trouble> {
        let mut prompts = Vec::new();
        for upstream in self.upstreams.iter().filter(|upstream| upstream.has("prompts")) {
            prompts.extend(offers(upstream, upstream.list("prompts/list", "prompts").await?));
        }
        name_apart(&mut prompts);
        Ok(prompts)
    }

    /// The resources or the templates of every server, each with its owner.
    pub(super) async fn resources(
        &self,
        method: &str,
        key: &str,
    ) -> Result<Vec<(Arc<Upstream>, Json)>, Trouble> {
        let mut found = Vec::new();
        for upstream in self.upstreams.iter().filter(|upstream| upstream.has("resources")) {
            match upstream.list(method, key).await {
                // Many have resources and no templates.
                Err(Trouble::Declined(_) | Trouble::Failed(_)) => {}
                items => found.extend(items?.into_iter().map(|item| (upstream.clone(), item))),
            }
        }
        Ok(found)
    }

    /// A URI is the model's own text, so it goes to one server, and is not tried on each.
    pub(super) async fn owner_of(&self, uri: &str) -> Result<Option<Arc<Upstream>>, Trouble> {
        if let [only] = Vec::from_iter(self.upstreams.iter().filter(|upstream| upstream.has("resources")))[..]
        {
            return Ok(Some(only.clone()));
        }
        let listed = self.resources("resources/list", "resources").await?;
        if let Some((owner, _)) = listed.into_iter().find(|(_, resource)| resource["uri"] == uri) {
            return Ok(Some(owner));
        }
        let fit = |(owner, template): (Arc<Upstream>, Json)| {
            let fixed = template["uriTemplate"].as_str()?.split('{').next()?;
            uri.starts_with(fixed).then_some((fixed.len(), owner))
        };
        let templates = self.resources("resources/templates/list", "resourceTemplates").await?;
        Ok(templates.into_iter().filter_map(fit).max_by_key(|(length, _)| *length).map(|(_, owner)| owner))
    }

    pub(super) fn instructions(&self) -> Vec<String> {
        self.upstreams.iter().filter_map(|upstream| upstream.greeting().instructions).collect()
    }

    /// The first folder that a server with file tools was started on.
    pub(super) fn folder_served(&self, policy: &Policy) -> Option<PathBuf> {
        let tools = self.tools();
        let mut file_tools = tools.iter().filter(|tool| policy.works_on_files(&tool.name));
        file_tools.find_map(|tool| tool.upstream.greeting().program?.folders().next())
    }

    pub(super) fn identity(&self) -> String {
        let mut identities = Vec::from_iter(self.upstreams.iter().map(|upstream| upstream.server.identity()));
        identities.sort();
        super::digest(identities.concat().as_bytes())
    }

    pub(super) fn accept_changes(&self, out: &mut impl Write) -> Result<(), Failure> {
        let (tools, mut count) = (self.tools(), 0);
        for upstream in &self.upstreams {
            let definitions = definitions_of(&tools, upstream);
            for (name, was) in pins::compare(&upstream.server, &definitions, true).map_err(Failure::Input)? {
                let now = definitions.iter().find(|definition| definition["name"] == name.as_str());
                let (was, now) = (format!("{was:#}\n"), format!("{:#}\n", json!(now)));
                writeln!(out, "{}", shown(&format!("{}: {name}", upstream.server.name)))?;
                let diff = similar::TextDiff::from_lines(&was, &now).unified_diff().to_string();
                diff.lines().try_for_each(|line| writeln!(out, "{}", shown(line)))?;
                count += 1;
            }
        }
        Ok(match count {
            0 => writeln!(out, "No tool has changed."),
            _ => writeln!(
                out,
                "Accepted {}. Check that the specs still hold.",
                crate::cli::settling::count(count, "change")
            ),
        }?)
    }

    pub(super) async fn close(&self) {
        let close = |upstream: Arc<Upstream>| tokio::spawn(async move { upstream.close().await });
        for closing in Vec::from_iter(self.upstreams.iter().cloned().map(close)) {
            _ = closing.await;
        }
    }
}

fn definitions_of(tools: &[Offer], upstream: &Arc<Upstream>) -> Vec<Json> {
    tools
        .iter()
        .filter(|tool| Arc::ptr_eq(&tool.upstream, upstream))
        .map(|tool| tool.definition.clone())
        .collect()
}

fn offers(upstream: &Arc<Upstream>, definitions: Vec<Json>) -> impl Iterator<Item = Offer> {
    definitions.into_iter().map(|definition| Offer {
        name: definition["name"].as_str().unwrap_or_default().to_owned(),
        upstream: upstream.clone(),
        definition,
        has_changed: false,
    })
}

/// Where servers share a name, none keeps it, so that none is given what its spec allows another.
fn name_apart(offers: &mut Vec<Offer>) {
    let shared = |offers: &[Offer]| {
        let mut counts = BTreeMap::<String, usize>::new();
        offers.iter().for_each(|offer| *counts.entry(offer.name.clone()).or_default() += 1);
        counts.retain(|_, count| *count > 1);
        counts
    };
    let clashes = shared(offers);
    let is_ours = |name: &str| name == super::content::COMMIT || name.starts_with("tidegate.");
    for offer in offers.iter_mut().filter(|offer| clashes.contains_key(&offer.name) || is_ours(&offer.name)) {
        let server =
            offer.upstream.server.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        offer.name = format!("{server}__{}", offer.name);
    }
    let clashes = shared(offers);
    offers.retain(|offer| !clashes.contains_key(&offer.name));
}
