//! The tools, prompts and resources of all the servers, under the names that the client knows them by.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::future::join_all;
use serde_json::{Value as Json, json};
use tokio::sync::{broadcast, watch};

use super::config::Server;
use super::error::{Error, ServerError};
use super::upstream::{List, PROMPTS, RESOURCES, TEMPLATES, TOOLS, Upstream};
use super::{Options, locked, log, packs, pins, relay};
use crate::Policy;
use crate::analysis::SpecCheck;
use crate::digest::digest;

pub(super) struct Catalogue {
    pub upstreams: Vec<Arc<Upstream>>,
    tools: Mutex<Arc<Vec<Item>>>,
    /// The servers' notifications that belong to no request.
    pub notices: broadcast::Sender<Json>,
    /// Fires when a server's tools may have changed.
    changes: watch::Sender<()>,
    /// Says whether that has happened since the tools were listed. It is locked while they are.
    listed: tokio::sync::Mutex<watch::Receiver<()>>,
    /// The proxy was given no policy.
    may_use_packs: bool,
    /// Set once the policy is known.
    spec_check: OnceLock<SpecCheck>,
    /// The warnings that have been given.
    warned: Mutex<BTreeSet<String>>,
}

/// A tool, a prompt, a resource or a template of resources.
#[derive(Clone)]
pub(super) struct Item {
    /// The name that the client knows it by.
    pub name: String,
    pub upstream: Arc<Upstream>,
    /// As the server gave it, with the server's own name for it.
    pub definition: Json,
    /// It is a tool whose definition differs from its pin.
    pub has_changed: bool,
}

impl Item {
    pub(super) fn as_served(&self) -> Json {
        let mut definition = self.definition.clone();
        definition["name"] = self.name.as_str().into();
        definition
    }

    pub(super) fn own_name(&self) -> &str {
        self.definition["name"].as_str().unwrap_or_default()
    }

    /// Puts its server's name before its own.
    fn prefix(&mut self) {
        let server = self.upstream.server.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        self.name = format!("{server}__{}", self.name);
    }

    /// Why a tool that has changed is not used.
    pub(super) fn change_notice(&self) -> String {
        format!(
            "the definition of {} has changed since it was first seen, so it is not used until a person runs \
             `tidegate mcp --accept-changes` with the same servers",
            self.name
        )
    }
}

impl Catalogue {
    /// Starts the servers, and lists their tools.
    pub(super) async fn open(
        servers: Vec<Server>,
        options: &Options,
        may_use_packs: bool,
    ) -> Result<Self, Error> {
        let (changes, listed) = watch::channel(());
        let notices = broadcast::Sender::new(relay::BACKLOG);
        let catalogue = Self {
            upstreams: servers
                .into_iter()
                .map(|server| Upstream::new(server, options, changes.clone(), notices.clone()))
                .collect(),
            tools: Mutex::default(),
            changes,
            notices,
            listed: listed.into(),
            may_use_packs,
            spec_check: OnceLock::new(),
            warned: Mutex::default(),
        };
        let started = join_all(catalogue.upstreams.iter().map(|upstream| upstream.peer())).await;
        // A host shows little of a server that fails, so the proxy stays to say how to sign in.
        let awaits_sign_in = catalogue.upstreams.iter().any(|upstream| upstream.awaits_sign_in());
        let (has_any, mut failure) = (awaits_sign_in || started.iter().any(Result::is_ok), None);
        for (upstream, started) in catalogue.upstreams.iter().zip(started) {
            match started {
                // It has no capabilities, so nothing is asked of it.
                Err(error) if upstream.server.is_optional && has_any => log(&error.to_string()),
                started => failure = failure.or(started.err()),
            }
        }
        let outcome = match failure {
            Some(error) => Err(error.into()),
            None => catalogue.list_tools(true).await,
        };
        if outcome.is_err() {
            catalogue.close().await;
        }
        outcome.map(|()| catalogue)
    }

    pub(super) fn tools(&self) -> Arc<Vec<Item>> {
        locked(&self.tools).clone()
    }

    pub(super) fn tool(&self, name: &str) -> Option<Item> {
        self.tools().iter().find(|tool| tool.name == name).cloned()
    }

    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Asks the servers for their tools again.
    pub(super) async fn refresh(&self) -> Result<(), Error> {
        self.list_tools(false).await
    }

    pub(super) async fn refresh_if_notified(&self) -> Result<(), Error> {
        let is_notified = self.listed.lock().await.has_changed().unwrap_or(true);
        if is_notified { self.refresh().await } else { Ok(()) }
    }

    async fn list_tools(&self, is_first: bool) -> Result<(), Error> {
        let mut listed = self.listed.lock().await;
        listed.mark_unchanged();
        let (before, mut tools) = (self.tools(), Vec::new());
        for upstream in self.having(TOOLS) {
            let definitions = match upstream.list(TOOLS).await {
                Ok(definitions) => definitions,
                Err(error) if is_first && !upstream.server.is_optional => return Err(error.into()),
                // One server that is down must not take the others' tools with it.
                Err(error) => {
                    log(&error.to_string());
                    definitions_of(&before, upstream)
                }
            };
            let changed = pins::compare(&upstream.server, &definitions, false);
            let changed = changed.inspect_err(|_| listed.mark_changed())?;
            let marked = |tool: Item| Item { has_changed: changed.contains_key(tool.own_name()), ..tool };
            tools.extend(items(upstream, definitions).map(marked));
        }
        if self.may_use_packs {
            // A pack's own tool keeps its name, and so its spec.
            let is_taken =
                |tool: &&mut Item| packs::is_name_taken(&tool.name, &tool.upstream, &self.upstreams);
            tools.iter_mut().filter(is_taken).for_each(Item::prefix);
        }
        rename_clashes(&mut tools);
        for tool @ Item { name, .. } in &tools {
            if tool.has_changed && !before.iter().any(|known| known.name == *name && known.has_changed) {
                log(&tool.change_notice());
            }
            if let own = tool.own_name()
                && own != name
            {
                self.warn_once(format!(
                    "the name {own} is taken, so that tool is called {name}, in specs too"
                ));
            }
        }
        self.check_specs(|check| tools.iter().for_each(|tool| check.add_definition(&tool.as_served())));
        *locked(&self.tools) = Arc::new(tools);
        Ok(())
    }

    /// Whether the tool's spec, if it has one, is a guess that nobody has checked.
    pub(super) fn is_drafted(&self, tool: &Item) -> bool {
        self.may_use_packs && !packs::covers(&tool.name, &tool.upstream)
    }

    /// From now on, compares the policy's specs with the tools and their results.
    pub(super) fn check_against(&self, policy: &Policy) {
        self.spec_check.get_or_init(|| SpecCheck::new(policy));
        self.check_specs(|check| {
            self.tools().iter().for_each(|tool| check.add_definition(&tool.as_served()))
        });
    }

    /// Shows the spec check something new, and warns of misspelt names in specs, since a rule about those does nothing.
    pub(super) fn check_specs(&self, show: impl FnOnce(&SpecCheck)) {
        let Some(check) = self.spec_check.get() else { return };
        show(check);
        for finding in check.findings().iter().filter(|finding| !finding.is_note) {
            self.warn_once(finding.to_string());
        }
    }

    fn warn_once(&self, warning: String) {
        if locked(&self.warned).insert(warning.clone()) {
            log(&warning);
        }
    }

    fn having(&self, list: List) -> impl Iterator<Item = &Arc<Upstream>> {
        self.upstreams.iter().filter(move |upstream| upstream.has(list))
    }

    /// The prompts, the resources or the templates of every server.
    pub(super) async fn list(&self, list: List) -> Result<Vec<Item>, ServerError> {
        let mut found = Vec::new();
        for upstream in self.having(list) {
            match upstream.list(list).await {
                // Many have resources and no templates.
                Err(ServerError::Rejected(_) | ServerError::Failed(_)) if list != PROMPTS => {}
                definitions => found.extend(items(upstream, definitions?)),
            }
        }
        if list == PROMPTS {
            rename_clashes(&mut found);
        }
        Ok(found)
    }

    /// The server that has a resource. A URI is the model's own text, so it goes to one server, and is not tried on each.
    pub(super) async fn owner_of(&self, uri: &str) -> Result<Option<Arc<Upstream>>, ServerError> {
        if let [only] = Vec::from_iter(self.having(RESOURCES))[..] {
            return Ok(Some(only.clone()));
        }
        if let Some(resource) =
            self.list(RESOURCES).await?.into_iter().find(|item| item.definition["uri"] == uri)
        {
            return Ok(Some(resource.upstream));
        }
        let fit = |template: Item| {
            let fixed = template.definition["uriTemplate"].as_str()?.split('{').next()?;
            uri.starts_with(fixed).then_some((fixed.len(), template.upstream))
        };
        let fitting = self.list(TEMPLATES).await?.into_iter().filter_map(fit);
        Ok(fitting.max_by_key(|(length, _)| *length).map(|(_, owner)| owner))
    }

    /// Whether any server has the capability at this JSON pointer.
    pub(super) fn offers(&self, capability: &str) -> bool {
        self.upstreams.iter().any(|upstream| upstream.offers(capability))
    }

    pub(super) fn instructions(&self) -> Vec<String> {
        let of = |upstream: &Arc<Upstream>| match upstream.awaits_sign_in() {
            true => Some(format!(
                "The tools of the server {:?} are missing. If they are wanted, tell the user to run `tidegate mcp login` \
                 in their own terminal, and then to restart this server.",
                upstream.server.name
            )),
            false => upstream.info().instructions,
        };
        self.upstreams.iter().filter_map(of).collect()
    }

    /// The real paths of the folders that the servers with file tools were started on, in order.
    pub(super) fn folders_served(&self, policy: &Policy) -> Vec<PathBuf> {
        let (tools, mut folders) = (self.tools(), Vec::new());
        let mut file_tools = Vec::from_iter(tools.iter().filter(|tool| policy.works_on_files(&tool.name)));
        file_tools.dedup_by(|one, other| Arc::ptr_eq(&one.upstream, &other.upstream));
        for folder in file_tools.into_iter().flat_map(|tool| tool.upstream.folders()) {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        folders
    }

    /// A digest of the set of servers.
    pub(super) fn identity(&self) -> String {
        let mut identities = Vec::from_iter(self.upstreams.iter().map(|upstream| upstream.server.identity()));
        identities.sort();
        digest(identities.concat().as_bytes())
    }

    pub(super) fn accept_changes(&self) -> Result<Vec<String>, Error> {
        let mut diffs = Vec::new();
        for upstream in &self.upstreams {
            let definitions = definitions_of(&self.tools(), upstream);
            for (name, was) in pins::compare(&upstream.server, &definitions, true)? {
                let now = definitions.iter().find(|definition| definition["name"] == name.as_str());
                let (was, now) = (format!("{was:#}\n"), format!("{:#}\n", json!(now)));
                let diff = similar::TextDiff::from_lines(&was, &now).unified_diff().to_string();
                diffs.push(format!("{}: {}\n{diff}", upstream.server.name, crate::escape::shown(&name)));
            }
        }
        Ok(diffs)
    }

    pub(super) async fn close(&self) {
        join_all(self.upstreams.iter().map(|upstream| upstream.close())).await;
    }
}

fn definitions_of(tools: &[Item], upstream: &Arc<Upstream>) -> Vec<Json> {
    let own = tools.iter().filter(|tool| Arc::ptr_eq(&tool.upstream, upstream));
    own.map(|tool| tool.definition.clone()).collect()
}

fn items(upstream: &Arc<Upstream>, definitions: Vec<Json>) -> impl Iterator<Item = Item> {
    definitions.into_iter().map(|definition| Item {
        name: definition["name"].as_str().unwrap_or_default().to_owned(),
        upstream: upstream.clone(),
        definition,
        has_changed: false,
    })
}

/// Puts the server's name before each name that servers share. None keeps it, so that none is given what its spec
/// allows another. What still clashes is dropped.
fn rename_clashes(items: &mut Vec<Item>) {
    let shared = |items: &[Item]| {
        let mut counts = BTreeMap::<String, usize>::new();
        items.iter().for_each(|item| *counts.entry(item.name.clone()).or_default() += 1);
        counts.retain(|_, count| *count > 1);
        counts
    };
    let clashes = shared(items);
    let is_ours = |name: &str| name == super::content::COMMIT || name.starts_with("tidegate.");
    items
        .iter_mut()
        .filter(|item| clashes.contains_key(&item.name) || is_ours(&item.name))
        .for_each(Item::prefix);
    let clashes = shared(items);
    items.retain(|item| !clashes.contains_key(&item.name));
}
