//! The MCP server that a client sees. It turns each request into a call of the conversation's session.

use std::sync::Arc;
use std::time::Instant;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    GetPromptRequestParams, GetPromptResponse, GetPromptResult, Implementation, InputRequiredResult,
    ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse,
    ReadResourceResult, ServerConfig, SubscribeRequestParams, SubscriptionFilter, UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::content::{self, COMMIT, COMPLETE, SUBSCRIBE};
use super::conversation::Key;
use super::relay::{BACKLOG, Caller};
use super::running::{Interests, News, Open, Running, Step, notify};
use super::session::{Reply, Session};
use super::upstream::{LOG_LEVEL, List, PROMPTS, RESOURCES, TEMPLATES};
use super::{Proxy, elicitation, locked, message};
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
    /// Those of a legacy client.
    interests: Arc<Interests>,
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
        Self { proxy: proxy.clone(), connection: Uuid::new_v4(), interests: Arc::default() }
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

    fn log_level(&self, context: &Context) -> Json {
        if is_modern(context) {
            json!(context.meta.0.0.get(LOG_LEVEL))
        } else {
            locked(&self.interests.log_level).clone()
        }
    }

    /// Readies a call, which takes its turn once it is [followed](Self::follow).
    fn start(&self, context: &Context, tool: &str, arguments: &Json) -> Answered<Running> {
        let words = serde_json::from_value::<Option<String>>(json!(context.meta.0.0.get(USER)));
        let words = words
            .map_err(|_| ErrorData::invalid_params(format!("`{USER}` in `_meta` must be a string"), None))?;
        let (proxy, call, began) =
            (self.proxy.clone(), Arc::new((tool.to_owned(), arguments.clone())), Instant::now());
        let (key, (sender, messages)) = (self.key(context), mpsc::channel(BACKLOG));
        let caller = Caller {
            conversation: (key.name.clone(), key.connection),
            messages: sender,
            log_level: self.log_level(context),
            // An early effect that is given up would be in doubt, and hold up its whole task.
            may_cancel: !proxy.stages() || proxy.policy.only_reads(tool),
            may_show: {
                let (proxy, call) = (proxy.clone(), call.clone());
                Arc::new(move |text| proxy.may_show(&call.0, &call.1, text))
            },
        };
        let conversation = proxy.conversations.get(key)?;
        let reply = conversation.run(proxy.clone(), tool == COMMIT, move |session| {
            words.into_iter().for_each(|words| session.add_user_words(words));
            let reply =
                if call.0 == COMMIT { session.commit() } else { session.call(&call.0, &call.1, caller) };
            proxy.metrics.count(&reply.result, began.elapsed());
            reply
        });
        Ok(Running { reply: Box::pin(reply), messages })
    }

    /// Waits for the reply, and puts the server's questions to the client. A modern client is given one as the response,
    /// the inner error, and must then make the same `call` again.
    async fn follow(
        &self,
        context: &Context,
        mut running: Running,
        call: Option<&str>,
    ) -> Answered<Result<Reply, CallToolResponse>> {
        let (token, log_level) = (json!(context.meta.get_progress_token()), self.log_level(context));
        let following = async {
            loop {
                let (form, answer) = match running.step(&context.peer, &token, &log_level).await {
                    Step::Answered(reply) => return Ok(Ok(reply?)),
                    Step::Asked(form, answer) if self.can_ask(context) => (form, answer),
                    Step::Asked(..) => continue,
                };
                let request = json!({ "method": "elicitation/create", "params": form });
                match (is_modern(context), call) {
                    (true, Some(call)) => {
                        return self.input_required(request, Open::Server(running, answer), call).map(Err);
                    }
                    (true, None) => {}
                    (false, _) => {
                        let mut answer = answer;
                        tokio::select! {
                            response = context.peer.send_request(typed(request)?) => {
                                _ = response.map(|response| answer.send(json!(response)));
                            }
                            () = answer.closed() => {}
                        }
                    }
                }
            }
        };
        let followed = context.ct.run_until_cancelled(following).await;
        followed.unwrap_or_else(|| Err(ErrorData::internal_error("it was cancelled", None)))
    }

    fn input_required(&self, request: Json, question: Open, call: &str) -> Answered<CallToolResponse> {
        let key = if matches!(question, Open::Approval(_)) { "approval" } else { "question" };
        let inputs = typed(json!({ key: request }))?;
        Ok(InputRequiredResult::new(
            Some(inputs),
            Some(self.proxy.questions.insert(question, call.to_owned())),
        )
        .into())
    }

    async fn subscribe_to(&self, context: &Context, uri: &str, interests: &Interests) -> Answered<()> {
        // The server may report a change as soon as it has answered.
        locked(&interests.resources).insert(uri.to_owned());
        let subscribed = self.read(context, READ, json!({ "what": SUBSCRIBE, "uri": uri })).await;
        subscribed.map(drop).inspect_err(|_| _ = locked(&interests.resources).remove(uri))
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
        let running = self.start(context, tool, &arguments)?;
        let reply = self.follow(context, running, None).await?;
        let reply = reply.map_err(|_| ErrorData::internal_error("it needs more input", None))?;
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
        for (kind, feature) in
            [("resources", "subscribe"), ("resources", "listChanged"), ("prompts", "listChanged")]
        {
            if catalogue.offers(&format!("/{kind}/{feature}")) {
                capabilities[kind][feature] = true.into();
            }
        }
        for kind in
            ["logging", "completions"].into_iter().filter(|kind| catalogue.offers(&format!("/{kind}")))
        {
            capabilities[kind] = json!({});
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

        let (responses, start) = (json!(request.input_responses), || self.start(&context, tool, &arguments));
        // A call that is made again with an answer is not asked about a second time.
        let (mut running, mut answered, mut may_ask) = (None, None, request.request_state.is_none());
        match request.request_state.map(|state| self.proxy.questions.take(state, call.clone())).transpose()? {
            Some(Open::Approval(question)) => answered = Some((question, responses["approval"].clone())),
            Some(Open::Server(waiting, answer)) => {
                _ = answer.send(responses["question"].clone());
                running = Some(waiting);
            }
            None => {}
        }
        loop {
            if let Some((question, response)) = answered.take()
                && let Some(is_approved) = elicitation::answer(&response)
                && let Some(result) = self
                    .in_session(&context, false, move |session| session.decide(&question, is_approved))
                    .await?
            {
                return complete(result);
            }
            let reply =
                match self.follow(&context, running.take().map_or_else(start, Ok)?, Some(&call)).await? {
                    Ok(reply) => reply,
                    Err(input_required) => return Ok(input_required),
                };
            let Some(question) =
                reply.question.filter(|_| std::mem::take(&mut may_ask) && self.can_ask(&context))
            else {
                return complete(reply.result);
            };
            let form = elicitation::request(&question);
            if is_modern(&context) {
                return self.input_required(form, Open::Approval(question), &call);
            }
            let asked = tokio::time::timeout(elicitation::LIFETIME, context.peer.send_request(typed(form)?));
            match context.ct.run_until_cancelled(asked).await {
                Some(Ok(Ok(response))) if elicitation::answer(&json!(response)).is_some() => {
                    answered = Some((question, json!(response)));
                }
                _ => return complete(reply.result),
            }
        }
    }

    async fn complete(&self, request: CompleteRequestParams, context: Context) -> Answered<CompleteResult> {
        let mut parameters = json!(request);
        parameters.as_object_mut().map(|members| members.shift_remove("_meta"));
        let read = self.read(&context, READ, json!({ "what": COMPLETE, "arguments": parameters })).await?;
        let text = read.map_or_else(|text| text, |whole| content::text_of(&whole));
        typed(json!({ "completion": serde_json::from_str(&text).unwrap_or(json!({ "values": [] })) }))
    }

    #[expect(deprecated, reason = "legacy clients still ask for logs")]
    async fn set_level(&self, request: rmcp::model::SetLevelRequestParams, _: Context) -> Answered<()> {
        *locked(&self.interests.log_level) = json!(request.level);
        // Over HTTP other clients share the servers, and may want more.
        let level = if self.proxy.options.listen.is_some() { json!("debug") } else { json!(request.level) };
        let upstreams = self.proxy.catalogue.upstreams.iter();
        for upstream in upstreams.filter(|upstream| upstream.offers("/logging") && !upstream.info().is_modern)
        {
            _ = upstream.request("logging/setLevel", json!({ "level": level }), None).await;
        }
        Ok(())
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Answered<()> {
        self.subscribe_to(&context, &request.uri, &self.interests).await
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Answered<()> {
        locked(&self.interests.resources).remove(&request.uri);
        Ok(())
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
        let (proxy, interests) = (self.proxy.clone(), self.interests.clone());
        let mut news = News::of(&proxy);
        tokio::spawn(async move {
            while let Some(notice) = news.next(&proxy, &interests).await
                && notify(&context.peer, &notice).await
            {}
        });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Answered<()> {
        let (interests, mut news) = (Interests::default(), News::of(&self.proxy));
        for uri in context.accepted().resource_subscriptions.iter().flatten() {
            self.subscribe_to(context.request_context(), uri, &interests).await?;
        }
        loop {
            tokio::select! {
                // The sink passes only the kinds that the client has asked for.
                Some(notice) = news.next(&self.proxy, &interests) => drop(context.sink().send(typed(notice)?).await),
                () = context.cancelled() => return Ok(()),
            }
        }
    }
}
