//! The MCP server that a client sees. It turns each request into a call of the conversation's session.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, GetPromptRequestParams, GetPromptResponse,
    GetPromptResult, Implementation, InputRequiredResult, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProtocolVersion, ReadResourceRequestParams,
    ReadResourceResponse, ReadResourceResult, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::content::{self, COMMIT};
use super::conversation::Key;
use super::session::{Reply, Session};
use super::upstream::{List, PROMPTS, RESOURCES, TEMPLATES};
use super::{Proxy, elicitation, message};
use crate::tools::built_in::{READ, RESOURCE};

/// The key of a request's `_meta` that has the user's own words. A model writes only a call's name and arguments.
const USER: &str = "tidegate/user";
const INSTRUCTIONS: &str = "These tools work as one transaction. Changes to files stay private and actions are queued until \
                            you call tidegate_commit, so call it when the task is done.";

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;
type Answered<T> = Result<T, ErrorData>;

/// The handler of a connection on standard input, of a legacy session, or of one modern request over HTTP.
pub(super) struct Handler {
    proxy: Arc<Proxy>,
    connection: Uuid,
}

impl Drop for Handler {
    fn drop(&mut self) {
        let (proxy, own) = (self.proxy.clone(), Some(self.connection));
        self.proxy.reactor.spawn(async move { proxy.conversations.end(|key| key.connection == own).await });
    }
}

fn typed<T: DeserializeOwned>(json: Json) -> Answered<T> {
    message::typed(&json)
        .map_err(|error| ErrorData::internal_error(format!("the result is malformed: {error}"), None))
}

fn is_modern(context: &Context) -> bool {
    let version = context.protocol_version();
    version.is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

impl Handler {
    pub(super) fn new(proxy: &Arc<Proxy>) -> Self {
        Self { proxy: proxy.clone(), connection: Uuid::new_v4() }
    }

    /// The conversation that a request belongs to.
    fn key(&self, context: &Context) -> Key {
        let Some(request) = context.extensions.get::<Parts>() else {
            return Key { name: self.proxy.options.conversation.clone(), connection: Some(self.connection) };
        };
        let name = request.uri.path().strip_prefix("/mcp/").map(str::to_owned);
        let is_own = name.is_none() && !is_modern(context) && request.headers.contains_key("mcp-session-id");
        Key { name, connection: is_own.then_some(self.connection) }
    }

    /// Runs `work` in its turn, unless the client cancels the request while it waits.
    async fn in_session<R: Send + 'static>(
        &self,
        context: &Context,
        is_alone: bool,
        work: impl FnOnce(&Session) -> R + Send + 'static,
    ) -> Answered<R> {
        let running =
            self.proxy.conversations.get(self.key(context))?.run(self.proxy.clone(), is_alone, work);
        let finished = context.ct.run_until_cancelled(running).await;
        Ok(finished.ok_or_else(|| ErrorData::internal_error("it was cancelled", None))??)
    }

    async fn call(&self, context: &Context, tool: &str, arguments: &Json) -> Answered<Reply> {
        let words = serde_json::from_value::<Option<String>>(json!(context.meta.0.0.get(USER)));
        let words = words
            .map_err(|_| ErrorData::invalid_params(format!("`{USER}` in `_meta` must be a string"), None))?;
        let (tool, arguments) = (tool.to_owned(), arguments.clone());
        self.in_session(context, tool == COMMIT, move |session| {
            words.into_iter().for_each(|words| session.add_user_words(words));
            if tool == COMMIT { session.commit() } else { session.call(&tool, &arguments) }
        })
        .await
    }

    /// Whether the client can show a person a form, and may.
    fn can_ask(&self, context: &Context) -> bool {
        let modes = json!(context.client_capabilities())["elicitation"].take();
        // One that names no mode has forms.
        let has_forms = modes.is_object() && (modes["url"].is_null() || !modes["form"].is_null());
        has_forms && self.proxy.options.approver.is_some()
    }

    /// Reads what is not a tool's result. Gives the server's own result, or else the text that may be shown of it.
    async fn read(&self, context: &Context, tool: &str, arguments: Json) -> Answered<Result<Json, String>> {
        let reply = self.call(context, tool, &arguments).await?;
        let text =
            content::outcome(&reply.result).map_err(|reason| ErrorData::invalid_params(reason, None))?;
        Ok(reply.whole.ok_or(text))
    }

    async fn list<T: DeserializeOwned>(&self, context: &Context, List { method, key }: List) -> Answered<T> {
        let read = self.read(context, READ, json!({ "what": method })).await?;
        let text = read.map_or_else(|text| text, |whole| content::text_of(&whole));
        // A list that the policy hides whole is shown as empty.
        typed(json!({ key: serde_json::from_str(&text).unwrap_or(json!([])) }))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let catalogue = &self.proxy.catalogue;
        let mut capabilities = json!({ "tools": { "listChanged": true } });
        for list in [RESOURCES, PROMPTS] {
            if catalogue.upstreams.iter().any(|upstream| upstream.has(list)) {
                capabilities[list.key] = json!({});
            }
        }
        let mut info = ServerConfig::default();
        info.capabilities = typed(capabilities).unwrap_or_default();
        info.server_info = Implementation::new("tidegate", env!("CARGO_PKG_VERSION"));
        let ours = self.proxy.stages().then(|| INSTRUCTIONS.to_owned());
        info.instructions =
            Some(Vec::from_iter(ours.into_iter().chain(catalogue.instructions())).join("\n\n"))
                .filter(|all| !all.is_empty());
        info
    }

    async fn list_tools(&self, _: Page, _: Context) -> Answered<ListToolsResult> {
        self.proxy.catalogue.refresh().await?;
        let mut tools = self.proxy.listed_tools();
        tools.extend(self.proxy.options.stages.then(content::commit_tool));
        typed(json!({ "tools": tools }))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Answered<CallToolResponse> {
        let (tool, catalogue) = (&*request.name, &self.proxy.catalogue);
        let complete = |result| typed::<CallToolResult>(result).map(Into::into);
        catalogue.refresh_if_notified().await?;
        if tool == COMMIT && self.proxy.is_immediate() {
            let problem = format!(
                "there is no {COMMIT}, since each call is real when it is answered. Start the proxy with --stage to have it"
            );
            return Err(ErrorData::invalid_params(problem, None));
        } else if tool != COMMIT && catalogue.tool(tool).is_none() {
            return Err(ErrorData::invalid_params(format!("there is no tool called {tool:?}"), None));
        }
        let arguments = Json::from(request.arguments.unwrap_or_default());
        // A question is about one call, however its keys are ordered the next time.
        let mut call = json!([tool, arguments]);
        call.sort_all_objects();
        let call = call.to_string();

        let (question, response) = if let Some(state) = request.request_state {
            (self.proxy.questions.take(state, call)?, json!(request.input_responses)["approval"].take())
        } else {
            let reply = self.call(&context, tool, &arguments).await?;
            let Some(question) = reply.question.filter(|_| self.can_ask(&context)) else {
                return complete(reply.result);
            };
            let form = elicitation::request(&question);
            if is_modern(&context) {
                let (inputs, state) =
                    (typed(json!({ "approval": form }))?, self.proxy.questions.insert(question, call));
                return Ok(InputRequiredResult::new(Some(inputs), Some(state)).into());
            }
            let asked = tokio::time::timeout(elicitation::LIFETIME, context.peer.send_request(typed(form)?));
            match context.ct.run_until_cancelled(asked).await {
                Some(Ok(Ok(response))) if elicitation::answer(&json!(response)).is_some() => {
                    (question, json!(response))
                }
                _ => return complete(reply.result),
            }
        };
        if let Some(is_approved) = elicitation::answer(&response) {
            let decide = move |session: &Session| session.decide(&question, is_approved);
            if let Some(result) = self.in_session(&context, false, decide).await? {
                return complete(result);
            }
        }
        complete(self.call(&context, tool, &arguments).await?.result)
    }

    async fn list_prompts(&self, _: Page, context: Context) -> Answered<ListPromptsResult> {
        self.list(&context, PROMPTS).await
    }

    async fn list_resources(&self, _: Page, context: Context) -> Answered<ListResourcesResult> {
        self.list(&context, RESOURCES).await
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Answered<ListResourceTemplatesResult> {
        self.list(&context, TEMPLATES).await
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Answered<GetPromptResponse> {
        let what = format!("prompts/get {}", request.name);
        let arguments = json!({ "what": what, "arguments": request.arguments.unwrap_or_default() });
        let read = self.read(&context, READ, arguments).await?;
        let in_part =
            |text| json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] });
        typed::<GetPromptResult>(read.unwrap_or_else(in_part)).map(Into::into)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Answered<ReadResourceResponse> {
        let (tool, mut arguments) = match self.proxy.file_read([request.uri.as_str()]) {
            Some(arguments) => (RESOURCE, arguments),
            None => (READ, json!({ "what": "resources/read" })),
        };
        arguments["uri"] = request.uri.as_str().into();
        let read = self.read(&context, tool, arguments).await?;
        // Without the server's leave to cache it, since each reading must reach the trace.
        let contents = read.map_or_else(
            |text| json!([{ "uri": request.uri, "text": text }]),
            |mut whole| whole["contents"].take(),
        );
        typed::<ReadResourceResult>(json!({ "contents": contents })).map(Into::into)
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.proxy.catalogue.changes();
        tokio::spawn(async move {
            while changes.changed().await.is_ok() && context.peer.notify_tool_list_changed().await.is_ok() {}
        });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Answered<()> {
        let mut changes = self.proxy.catalogue.changes();
        loop {
            tokio::select! {
                Ok(()) = changes.changed() => drop(context.sink().notify_tool_list_changed().await),
                () = context.cancelled() => return Ok(()),
            }
        }
    }
}
