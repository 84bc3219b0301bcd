//! Carries out, on the servers, the calls that the runtime lets go.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use tidegate::{Attempt, Request, Tools};
use walkdir::WalkDir;

use super::catalogue::Offer;
use super::config::Address;
use super::content::{self, is_built_in};
use super::trouble::Trouble;
use super::{Proxy, locked};

/// Each list that a client can ask for besides the tools, with the key of its items.
pub(super) const LISTS: [(&str, &str); 3] = [
    ("prompts/list", "prompts"),
    ("resources/list", "resources"),
    ("resources/templates/list", "resourceTemplates"),
];

#[derive(Clone)]
pub(super) struct Sender {
    proxy: Arc<Proxy>,
    /// The last result as it came. The runtime takes only its text.
    last: Arc<Mutex<Option<Json>>>,
    /// What to answer calls with, in the place of a server.
    replay: Arc<Mutex<Option<String>>>,
}

impl Sender {
    pub(super) fn new(proxy: &Arc<Proxy>) -> Self {
        Self { proxy: proxy.clone(), last: Arc::default(), replay: Arc::default() }
    }

    pub(super) fn take_last(&self) -> Option<Json> {
        locked(&self.last).take()
    }

    /// Has the calls within `judge` answered with `text`, which a server has already given.
    pub(super) fn replaying<R>(&self, text: &str, judge: impl FnOnce() -> R) -> R {
        *locked(&self.replay) = Some(text.to_owned());
        let judged = judge();
        *locked(&self.replay) = None;
        judged
    }

    /// Has the copy of a server at the end of `socket` answer. `None` if it does not.
    pub(super) fn talk(
        &self,
        tool: &Offer,
        request: &Request,
        socket: std::os::unix::net::UnixStream,
    ) -> Option<Result<String, String>> {
        match self.proxy.reactor.block_on(tool.upstream.call_over(socket, parameters(tool, request))) {
            Ok(result) => Some(self.keep(&request.tool, result)),
            Err(Trouble::Declined(reason) | Trouble::Failed(reason)) => Some(Err(reason)),
            Err(_) => None,
        }
    }

    /// Keeps a result as the last, and gives what the tool said or why it failed.
    fn keep(&self, tool: &str, result: Json) -> Result<String, String> {
        let outcome = content::outcome(locked(&self.last).insert(result));
        outcome.inspect(|text| self.proxy.catalogue.misspellings.look_in_result(tool, text))
    }

    async fn forward(&self, request: &Request) -> Result<Json, Trouble> {
        let catalogue = &self.proxy.catalogue;
        if is_built_in(&request.tool) {
            return self.read(&request.arguments).await;
        }
        let find = || {
            catalogue
                .tool(&request.tool)
                .ok_or_else(|| Trouble::Declined(format!("no server has {}", request.tool)))
        };
        // A server that is started again may come back with other tools.
        find()?.upstream.peer().await?;
        catalogue.refresh_if_told().await.map_err(|reason| Trouble::Unreached(reason, None))?;
        let tool = find()?;
        if tool.has_changed && !self.proxy.observes {
            return Err(Trouble::Unreached(tool.distrust(), None));
        }
        let folder = match &tool.upstream.server.address {
            Address::Program { folder, .. } => folder,
            Address::Url { .. } => &self.proxy.workspace,
        };
        // A server reads an attachment for itself, by its name.
        if let Some((name, _)) = request.files.iter().find(|(name, copy)| !is_same(&folder.join(name), copy))
        {
            return Err(Trouble::Declined(format!(
                "the server would find {name} other than it was when the call was judged"
            )));
        }
        tool.upstream.request("tools/call", parameters(&tool, request)).await
    }

    async fn read(&self, arguments: &Json) -> Result<Json, Trouble> {
        let (catalogue, what) = (&self.proxy.catalogue, arguments["what"].as_str().unwrap_or_default());
        if let Some(uri) = arguments["uri"].as_str() {
            let owner = catalogue
                .owner_of(uri)
                .await?
                .ok_or_else(|| Trouble::Declined("no server has that resource".to_owned()))?;
            return owner.request("resources/read", json!({ "uri": uri })).await;
        }
        if let Some(name) = what.strip_prefix("prompts/get ") {
            let prompt = catalogue.prompts().await?.into_iter().find(|prompt| prompt.name == name);
            let prompt = prompt.ok_or_else(|| Trouble::Declined("no server has that prompt".to_owned()))?;
            let parameters = json!({ "name": prompt.own_name(), "arguments": arguments["arguments"] });
            return prompt.upstream.request("prompts/get", parameters).await;
        }
        let items: Json = match LISTS.iter().find(|(method, _)| *method == what) {
            Some((_, "prompts")) => catalogue.prompts().await?.iter().map(Offer::as_served).collect(),
            Some((method, key)) => {
                catalogue.resources(method, key).await?.into_iter().map(|(_, item)| item).collect()
            }
            None => return Err(Trouble::Declined("there is no such list".to_owned())),
        };
        Ok(content::said(items.to_string()))
    }
}

impl Tools for Sender {
    fn run(&mut self, request: &Request) -> Result<String, String> {
        self.send(request).into()
    }

    fn send(&mut self, request: &Request) -> Attempt {
        if let Some(text) = locked(&self.replay).clone() {
            return Attempt::Done(text);
        }
        // `isError` covers a failure part of the way through as well as a refusal, so it does not say what was done.
        let outcome = self.proxy.reactor.block_on(self.forward(request));
        match outcome.and_then(|result| self.keep(&request.tool, result).map_err(Trouble::Failed)) {
            Ok(text) => Attempt::Done(text),
            Err(Trouble::Unreached(reason, retry_after)) => Attempt::Unavailable { reason, retry_after },
            Err(Trouble::Declined(reason)) => Attempt::Rejected(reason),
            // A fetch has changed nothing, and its error is its answer.
            Err(Trouble::Failed(reason)) if self.proxy.policy.only_reads(&request.tool) => {
                Attempt::Rejected(reason)
            }
            Err(Trouble::Failed(reason) | Trouble::Lost(reason)) => {
                Attempt::Doubtful { reason, retry_after: None }
            }
        }
    }

    fn offers(&self, tool: &str) -> bool {
        is_built_in(tool) || self.proxy.catalogue.tool(tool).is_some_and(|tool| !tool.has_changed)
    }
}

fn parameters(tool: &Offer, request: &Request) -> Json {
    let mut parameters = json!({ "name": tool.own_name(), "arguments": request.arguments });
    if let Some(key) = &request.idempotency_key {
        parameters["_meta"] = json!({ "tidegate/idempotencyKey": key });
    }
    parameters
}

/// Whether two files, or two folders, hold the same.
fn is_same(one: &Path, other: &Path) -> bool {
    let content = |top: &Path| -> Option<Vec<_>> {
        let describe = |entry: Result<walkdir::DirEntry, _>| {
            let entry = entry.ok()?;
            let is_file = if entry.depth() == 0 { top.is_file() } else { entry.file_type().is_file() };
            let bytes = if is_file { std::fs::read(entry.path()).ok()? } else { Vec::new() };
            let link = entry.path().read_link().ok().filter(|_| entry.depth() > 0);
            Some((entry.path().strip_prefix(top).ok()?.to_owned(), super::digest(&bytes), link))
        };
        WalkDir::new(top).sort_by_file_name().into_iter().map(describe).collect()
    };
    content(one).is_some_and(|found| Some(found) == content(other))
}
