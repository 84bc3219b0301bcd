//! Sends the calls that the runtime has let pass to their servers.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use walkdir::WalkDir;

use super::catalogue::Item;
use super::content::{self, COMPLETE, SUBSCRIBE, is_built_in};
use super::error::ServerError;
use super::relay::Caller;
use super::upstream::{Connection, PROMPTS, RESOURCES, TEMPLATES, is_complete};
use super::{Proxy, locked};
use crate::digest::digest;
use crate::runtime::{Attempt, Request, Tools};

/// The servers' tools, as the runtime calls them.
#[derive(Clone)]
pub(super) struct Forwarder {
    proxy: Arc<Proxy>,
    /// `None` for what is sent at a commit.
    caller: Option<Caller>,
    /// Clones share it.
    last_result: Arc<Mutex<Option<Json>>>,
}

impl Forwarder {
    pub(super) fn new(proxy: &Arc<Proxy>) -> Self {
        Self { proxy: proxy.clone(), caller: None, last_result: Arc::default() }
    }

    pub(super) fn for_caller(self, caller: Caller) -> Self {
        Self { caller: Some(caller), ..self }
    }

    /// The last result as the server gave it, or the failure to get one. The runtime takes only its text.
    pub(super) fn last_result(&self) -> Option<Json> {
        locked(&self.last_result).clone()
    }

    /// A function that has the copy of a server at the end of a socket answer a call. It gives `None` for no answer.
    pub(super) fn over_socket(
        self,
        tool: &Item,
    ) -> impl Fn(&Request, UnixStream) -> Option<Result<String, String>> + use<> {
        let tool = tool.clone();
        move |request, socket| {
            let connection = self.proxy.reactor.block_on(tool.upstream.connect_over(socket)).ok()?;
            let answer = self.answer_by(&tool, request, &connection);
            _ = self.proxy.reactor.block_on(connection.cancel());
            answer
        }
    }

    /// Has a copy of the tool's server answer a call. `None` if no answer came.
    pub(super) fn answer_by(
        &self,
        tool: &Item,
        request: &Request,
        copy: &Connection,
    ) -> Option<Result<String, String>> {
        let sent = async {
            let result =
                tool.upstream.exchange(copy.peer(), "tools/call", parameters(tool, request), None).await?;
            is_complete(&result)
                .then_some(result)
                .ok_or_else(|| ServerError::Unanswered("it asked for input".to_owned()))
        };
        match self.wait(request, sent) {
            Ok(text) => Some(Ok(text)),
            Err(ServerError::Rejected(reason) | ServerError::Failed(reason)) => Some(Err(reason)),
            Err(_) => None,
        }
    }

    /// Waits for the result of a request, keeps it as the last, and gives its text.
    fn wait(
        &self,
        request: &Request,
        sent: impl Future<Output = Result<Json, ServerError>>,
    ) -> Result<String, ServerError> {
        let result = self.proxy.reactor.block_on(sent);
        let kept = result.as_ref().map_or_else(|error| content::failure(error.to_string()), Json::clone);
        *locked(&self.last_result) = Some(kept);
        // `isError` covers a failure part of the way through as well as a refusal, so it does not say what was done.
        let result = result?;
        let text = content::outcome(&result).map_err(ServerError::Failed)?;
        self.proxy.catalogue.check_specs(|check| check.add_result(&request.tool, &text));
        // A staged effect's id is read from its text alone.
        Ok(if self.proxy.stages() { text } else { content::with_structure(text, &result) })
    }

    /// An effect that was staged under a policy keeps its tool's own name, which a proxy with none may have changed.
    fn tool(&self, name: &str) -> Option<Item> {
        let tools = self.proxy.catalogue.tools();
        let mut renamed = tools.iter().filter(|tool| tool.own_name() == name);
        self.proxy
            .catalogue
            .tool(name)
            .or_else(|| renamed.next().filter(|_| renamed.next().is_none()).cloned())
    }

    async fn forward(&self, request: &Request) -> Result<Json, ServerError> {
        let catalogue = &self.proxy.catalogue;
        if is_built_in(&request.tool) {
            return self.read(&request.arguments).await;
        }
        let missing = || ServerError::Rejected(format!("no server has {}", request.tool));
        let find = || self.tool(&request.tool).ok_or_else(missing);
        // A server that is started again may come back with other tools.
        find()?.upstream.peer().await?;
        catalogue
            .refresh_if_notified()
            .await
            .map_err(|error| ServerError::Unavailable(error.to_string(), None))?;
        let tool = find()?;
        if tool.has_changed && !self.proxy.observes() {
            return Err(ServerError::Unavailable(tool.change_notice(), None));
        }
        let folder = tool.upstream.server.folder().unwrap_or(self.proxy.workspace());
        // A server reads an attachment for itself, by its name.
        if let Some((name, _)) = request.files.iter().find(|(name, copy)| !is_same(&folder.join(name), copy))
        {
            return Err(ServerError::Rejected(format!(
                "the server would find {name} other than it was when the call was judged"
            )));
        }
        tool.upstream.request("tools/call", parameters(&tool, request), self.caller.as_ref()).await
    }

    /// Asks the server of a prompt or a template how an argument could go on.
    async fn complete(&self, mut parameters: Json) -> Result<Json, ServerError> {
        let (catalogue, about) = (&self.proxy.catalogue, &mut parameters["ref"]);
        let owner = match about["uri"].as_str() {
            Some(uri) => catalogue.owner_of(uri).await?,
            None => {
                catalogue.list(PROMPTS).await?.into_iter().find(|prompt| about["name"] == prompt.name).map(
                    |prompt| {
                        about["name"] = prompt.own_name().into();
                        prompt.upstream
                    },
                )
            }
        };
        let completion = match owner.filter(|owner| owner.offers("/completions")) {
            Some(owner) => {
                owner.request(COMPLETE, parameters, self.caller.as_ref()).await?["completion"].take()
            }
            None => json!({ "values": [] }),
        };
        Ok(content::success(completion.to_string()))
    }

    /// Reads a resource, a prompt or a list of them.
    async fn read(&self, arguments: &Json) -> Result<Json, ServerError> {
        let (catalogue, what) = (&self.proxy.catalogue, arguments["what"].as_str().unwrap_or_default());
        let missing = |kind| ServerError::Rejected(format!("no server has that {kind}"));
        if let Some(uri) = arguments["uri"].as_str() {
            let owner = catalogue.owner_of(uri).await?.ok_or_else(|| missing("resource"))?;
            return match what {
                SUBSCRIBE => owner.subscribe(uri).await.map(|()| content::success("")),
                _ => owner.request("resources/read", json!({ "uri": uri }), self.caller.as_ref()).await,
            };
        } else if what == COMPLETE {
            return self.complete(arguments["arguments"].clone()).await;
        }
        if let Some(name) = what.strip_prefix("prompts/get ") {
            let prompt = catalogue.list(PROMPTS).await?.into_iter().find(|prompt| prompt.name == name);
            let prompt = prompt.ok_or_else(|| missing("prompt"))?;
            let parameters = json!({ "name": prompt.own_name(), "arguments": arguments["arguments"] });
            return prompt.upstream.request("prompts/get", parameters, self.caller.as_ref()).await;
        }
        let list = [PROMPTS, RESOURCES, TEMPLATES].into_iter().find(|list| list.method == what);
        let items = catalogue.list(list.ok_or_else(|| missing("list"))?).await?;
        Ok(content::success(Json::from_iter(items.iter().map(Item::as_served)).to_string()))
    }
}

impl Tools for Forwarder {
    fn run(&mut self, request: &Request) -> Result<String, String> {
        match self.wait(request, self.forward(request)) {
            Err(ServerError::Unanswered(reason)) if !self.proxy.policy.only_reads(&request.tool) => {
                Err(format!("{reason}. It may have happened all the same, so find out before you repeat it"))
            }
            outcome => outcome.map_err(|error| error.to_string()),
        }
    }

    fn send(&mut self, request: &Request) -> Attempt {
        match self.wait(request, self.forward(request)) {
            Ok(text) => Attempt::Done(text),
            Err(ServerError::Unavailable(reason, retry_after)) => {
                Attempt::Unavailable { reason, retry_after }
            }
            Err(ServerError::Rejected(reason)) => Attempt::Rejected(reason),
            // A fetch has changed nothing, and its error is its answer.
            Err(ServerError::Failed(reason)) if self.proxy.policy.only_reads(&request.tool) => {
                Attempt::Rejected(reason)
            }
            Err(ServerError::Failed(reason) | ServerError::Unanswered(reason)) => {
                Attempt::Doubtful { reason, retry_after: None }
            }
        }
    }

    fn offers(&self, tool: &str) -> bool {
        is_built_in(tool) || self.tool(tool).is_some_and(|tool| !tool.has_changed)
    }
}

fn parameters(tool: &Item, request: &Request) -> Json {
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
            Some((entry.path().strip_prefix(top).ok()?.to_owned(), digest(&bytes), link))
        };
        WalkDir::new(top).sort_by_file_name().into_iter().map(describe).collect()
    };
    content(one).is_some_and(|found| Some(found) == content(other))
}
