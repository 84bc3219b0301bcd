//! The server that the client sees.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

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

use super::asking::{self, Outstanding};
use super::content::{self, COMMIT, READ, RESOURCE};
use super::conversation::{Conversation, Conversations, Heard, Question, Reply};
use super::sending::LISTS;
use super::{Proxy, locked, wire};
use crate::cli::settling;

/// The key of a request's `_meta` that has the user's own words. A model writes only a call's name and arguments.
const USER: &str = "tidegate/user";
const INSTRUCTIONS: &str = "These tools work as one transaction. Changes to files stay private and actions are queued until \
                            you call tidegate_commit, so call it when the task is done.";

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;
type Answered<T> = Result<T, ErrorData>;

/// What all clients share.
pub(super) struct Front {
    pub proxy: Arc<Proxy>,
    pub conversations: Conversations,
    /// Those of HTTP clients, by the name in the URL.
    pub named: Mutex<HashMap<Option<String>, Conversation>>,
    pub outstanding: Outstanding,
}

/// Lasts for a connection on standard input, a legacy session, or one modern request over HTTP.
pub(super) struct Handler {
    front: Arc<Front>,
    name: Option<String>,
    own: Mutex<Option<Conversation>>,
}

fn listed_tools(proxy: &Proxy) -> Vec<Json> {
    let tools = proxy.catalogue.tools();
    let tools = tools.iter().filter(|tool| proxy.observes || !tool.has_changed).map(|tool| tool.as_served());
    tools.map(|tool| if proxy.observes { tool } else { content::without_output_schema(tool) }).collect()
}

/// All that the servers tell the model before it makes a call.
pub(super) fn descriptions(proxy: &Proxy) -> String {
    let (instructions, tools) = (proxy.catalogue.instructions(), listed_tools(proxy));
    format!("The servers describe their tools: {}", json!({ "instructions": instructions, "tools": tools }))
}

fn typed<T: DeserializeOwned>(json: Json) -> Answered<T> {
    wire::typed(&json).map_err(|error| internal(format!("the result is malformed: {error}")))
}

fn internal(message: String) -> ErrorData {
    ErrorData::internal_error(message, None)
}

fn is_modern(context: &Context) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

impl Handler {
    pub(super) fn new(front: &Arc<Front>, name: Option<String>) -> Self {
        Self { front: front.clone(), name, own: Mutex::default() }
    }

    fn conversation(&self, context: &Context) -> Answered<Conversation> {
        let Front { proxy, conversations, named, .. } = &*self.front;
        let request = context.extensions.get::<Parts>();
        if let Some(request) = request {
            let name = request.uri.path().strip_prefix("/mcp/").map(str::to_owned);
            if name.is_some() || is_modern(context) || !request.headers.contains_key("mcp-session-id") {
                let mut named = locked(named);
                let conversation = named
                    .get(&name)
                    .cloned()
                    .map_or_else(|| conversations.begin(proxy, name.clone(), true), Ok)?;
                return Ok(named.entry(name).or_insert(conversation).clone());
            }
        }
        let mut own = locked(&self.own);
        let conversation = own
            .clone()
            .map_or_else(|| conversations.begin(proxy, self.name.clone(), request.is_some()), Ok)?;
        Ok(own.insert(conversation).clone())
    }

    async fn pass(&self, context: &Context, tool: &str, arguments: &Json) -> Answered<Reply> {
        let user = match context.meta.0.0.get(USER) {
            None | Some(Json::Null) => None,
            Some(Json::String(words)) => Some(words.clone()),
            Some(_) => {
                return Err(ErrorData::invalid_params(format!("`{USER}` in `_meta` must be a string"), None));
            }
        };
        let (proxy, tool, arguments) = (self.front.proxy.clone(), tool.to_owned(), arguments.clone());
        let conversation = self.conversation(context)?;
        let passed = conversation.with(move |keeper| {
            keeper.hear(Heard::Descriptions(descriptions(&proxy)));
            user.into_iter().for_each(|words| keeper.hear(Heard::User(words)));
            keeper.call(&tool, arguments)
        });
        context
            .ct
            .run_until_cancelled(passed)
            .await
            .unwrap_or_else(|| Err(internal("it was cancelled".to_owned())))
    }

    /// Records the person's answer, if they gave one, and says what comes of the call.
    async fn decide(
        &self,
        context: &Context,
        question: Question,
        is_approved: bool,
    ) -> Answered<Option<Json>> {
        let person = format!("{}, asked through an MCP client", settling::person());
        self.conversation(context)?.with(move |keeper| keeper.decide(&question, is_approved, &person)).await
    }

    fn can_ask(&self, context: &Context) -> bool {
        let modes = json!(context.client_capabilities())["elicitation"].take();
        // One that names no mode has forms.
        self.front.proxy.may_ask && modes.is_object() && (modes["url"].is_null() || !modes["form"].is_null())
    }

    /// Reads what is not a tool's result. Gives the server's own result, or else the text that may be shown of it.
    async fn read(&self, context: &Context, tool: &str, arguments: Json) -> Answered<Result<Json, String>> {
        let reply = self.pass(context, tool, &arguments).await?;
        let text =
            content::outcome(&reply.result).map_err(|reason| ErrorData::invalid_params(reason, None))?;
        Ok(reply.whole.ok_or(text))
    }

    async fn list<T: DeserializeOwned>(&self, context: &Context, (method, key): (&str, &str)) -> Answered<T> {
        let text = self
            .read(context, READ, json!({ "what": method }))
            .await?
            .map_or_else(|text| text, |whole| content::text_of(&whole));
        // A list that the policy hides whole is shown as empty.
        typed(json!({ key: serde_json::from_str(&text).unwrap_or(json!([])) }))
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let Proxy { catalogue, observes, .. } = &*self.front.proxy;
        let mut capabilities = json!({ "tools": { "listChanged": true } });
        for kind in ["resources", "prompts"] {
            if catalogue.upstreams.iter().any(|upstream| upstream.has(kind)) {
                capabilities[kind] = json!({});
            }
        }
        let mut info = ServerConfig::default();
        info.capabilities = typed(capabilities).unwrap_or_default();
        info.server_info = Implementation::new("tidegate", env!("CARGO_PKG_VERSION"));
        let ours = (!observes).then(|| INSTRUCTIONS.to_owned());
        info.instructions =
            Some(Vec::from_iter(ours.into_iter().chain(catalogue.instructions())).join("\n\n"));
        info
    }

    async fn list_tools(&self, _: Page, _: Context) -> Answered<ListToolsResult> {
        self.front.proxy.catalogue.refresh().await.map_err(internal)?;
        typed(json!({ "tools": ([listed_tools(&self.front.proxy), vec![content::commit_tool()]].concat()) }))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Answered<CallToolResponse> {
        let (tool, catalogue) = (&*request.name, &self.front.proxy.catalogue);
        let complete = |result| typed::<CallToolResult>(result).map(Into::into);
        catalogue.refresh_if_told().await.map_err(internal)?;
        if tool != COMMIT && catalogue.tool(tool).is_none() {
            return Err(ErrorData::invalid_params(format!("there is no tool called {tool:?}"), None));
        }
        let mut arguments = Json::from(request.arguments.unwrap_or_default());
        // An approval is of one call, however its keys are ordered the next time.
        arguments.sort_all_objects();
        let call = json!([tool, arguments]).to_string();

        let (question, response) = if let Some(state) = &request.request_state {
            (self.front.outstanding.open(state, &call)?, json!(request.input_responses)["approval"].take())
        } else {
            let reply = self.pass(&context, tool, &arguments).await?;
            let Some(question) = reply.question.filter(|_| self.can_ask(&context)) else {
                return complete(reply.result);
            };
            let elicitation = asking::elicitation(&question);
            if is_modern(&context) {
                let state = self.front.outstanding.seal(question, &call);
                return Ok(InputRequiredResult::new(
                    Some(typed(json!({ "approval": elicitation }))?),
                    Some(state),
                )
                .into());
            }
            let asked =
                tokio::time::timeout(asking::LIFETIME, context.peer.send_request(typed(elicitation)?));
            match context.ct.run_until_cancelled(asked).await {
                Some(Ok(Ok(response))) if asking::answer(&json!(response)).is_some() => {
                    (question, json!(response))
                }
                _ => return complete(reply.result),
            }
        };
        if let Some(is_approved) = asking::answer(&response)
            && let Some(result) = self.decide(&context, question, is_approved).await?
        {
            return complete(result);
        }
        complete(self.pass(&context, tool, &arguments).await?.result)
    }

    async fn list_prompts(&self, _: Page, context: Context) -> Answered<ListPromptsResult> {
        self.list(&context, LISTS[0]).await
    }

    async fn list_resources(&self, _: Page, context: Context) -> Answered<ListResourcesResult> {
        self.list(&context, LISTS[1]).await
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Answered<ListResourceTemplatesResult> {
        self.list(&context, LISTS[2]).await
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Answered<GetPromptResponse> {
        let what = format!("prompts/get {}", request.name);
        let read = self
            .read(&context, READ, json!({ "what": what, "arguments": request.arguments.unwrap_or_default() }))
            .await?;
        let in_part =
            |text| json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": text } }] });
        typed::<GetPromptResult>(read.unwrap_or_else(in_part)).map(Into::into)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Answered<ReadResourceResponse> {
        let (tool, mut arguments) = match self.front.proxy.file_read([request.uri.as_str()]) {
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
        let mut changes = self.front.proxy.catalogue.changes();
        tokio::spawn(async move {
            while changes.changed().await.is_ok() && context.peer.notify_tool_list_changed().await.is_ok() {}
        });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Answered<()> {
        let mut changes = self.front.proxy.catalogue.changes();
        loop {
            tokio::select! {
                Ok(()) = changes.changed() => drop(context.sink().notify_tool_list_changed().await),
                () = context.cancelled() => return Ok(()),
            }
        }
    }
}
