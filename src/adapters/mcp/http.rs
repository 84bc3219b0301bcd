//! The HTTP client for servers that have a URL.
//!
//! Unlike rmcp's own, it reads answers by [`Incoming`], and keeps the status of each failure, which says whether the
//! server may have acted. It sends the OAuth token, if there is one, and takes it out of whatever comes back.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode, redirect};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    HttpStatusError, StreamableHttpClient, StreamableHttpPostResponse as Posted,
};
use rmcp::{ErrorData, RoleClient};
use sse_stream::{Sse, SseStream};

use super::error::HttpError;
use super::message::{Incoming, LONGEST_MESSAGE, decode};
use super::oauth::{INSUFFICIENT_SCOPE, Tokens};
use crate::tls;

type Headers = HashMap<HeaderName, HeaderValue>;

const SESSION: &str = "mcp-session-id";
const MOST_REDIRECTS: usize = 10;
/// A shorter token could be part of any message.
const SHORTEST_HIDDEN: usize = 12;

#[derive(Clone)]
pub(super) struct HttpClient {
    client: reqwest::Client,
    /// `None` if the server's settings have an `Authorization` header.
    tokens: Option<Arc<Tokens>>,
}

impl HttpClient {
    pub(super) fn new(tokens: Option<Arc<Tokens>>) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        // Another origin must not be given the headers, and the other redirects would drop the message.
        let redirects = redirect::Policy::custom(|attempt| {
            let is_same_origin =
                attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
            let is_followed =
                matches!(attempt.status().as_u16(), 307 | 308) && attempt.previous().len() <= MOST_REDIRECTS;
            if is_same_origin && is_followed { attempt.follow() } else { attempt.stop() }
        });
        let tls = tls::client(tls::roots(|name| std::env::var(name).ok())?)?.with_no_client_auth();
        let builder = reqwest::Client::builder().tls_backend_preconfigured(tls).redirect(redirects);
        // A request on a connection that the server has just closed would be in doubt, so none is kept.
        Ok(Self { client: builder.pool_max_idle_per_host(0).build()?, tokens })
    }

    async fn token(&self) -> Result<Option<String>, HttpError> {
        let Some(tokens) = &self.tokens else { return Ok(None) };
        Ok(tokens.current().await?)
    }

    /// Sends the request with the token, and once more with a new one if the server turns that down. Also gives the
    /// token that was used.
    async fn send(
        &self,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<(Response, Option<String>), HttpError> {
        let send = |token: &Option<String>| token.iter().fold(request(), RequestBuilder::bearer_auth).send();
        let mut token = self.token().await?;
        let mut response = send(&token).await?;
        let Some(tokens) = &self.tokens else { return Ok((response, None)) };
        if let (StatusCode::UNAUTHORIZED, Some(old)) = (response.status(), &token)
            && let Some(new) = tokens.replace(old).await?
        {
            token = Some(new);
            response = send(&token).await?;
        }
        let challenges = response.headers().get_all(WWW_AUTHENTICATE).iter();
        let mut challenges = challenges.filter_map(|challenge| challenge.to_str().ok());
        let challenge = challenges.find(|own| own.to_lowercase().contains("bearer")).map(str::to_owned);
        let needs_sign_in = match response.status() {
            StatusCode::UNAUTHORIZED => challenge.is_some() || token.is_some(),
            StatusCode::FORBIDDEN => challenge.as_ref().is_some_and(|own| own.contains(INSUFFICIENT_SCOPE)),
            _ => false,
        };
        if needs_sign_in {
            return Err(tokens.ask_for_sign_in(challenge.unwrap_or_default()).await.into());
        }
        Ok((response, token))
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<Posted, HttpError> {
        let post = || {
            let post = self.client.post(&*uri).header(ACCEPT, "text/event-stream, application/json");
            let post = session.iter().fold(post, |post, session| post.header(SESSION, &**session));
            post.headers(headers.clone().into_iter().collect()).json(&message)
        };
        let (response, token) = self.send(post).await?;
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (status, given_session) = (response.status(), header(SESSION));
        let failure = HttpStatusError::new(status.as_u16(), header(RETRY_AFTER.as_str()));
        let is_stream = header(CONTENT_TYPE.as_str())
            .is_some_and(|kind| kind.to_lowercase().starts_with("text/event-stream"));

        let request = match message {
            _ if status == StatusCode::NOT_FOUND && session.is_some() => {
                return Err(HttpError::SessionExpired);
            }
            _ if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) => {
                return Ok(Posted::Accepted);
            }
            JsonRpcMessage::Request(request) => request,
            _ if status.is_success() => return Ok(Posted::Accepted),
            _ => return Err(failure.into()),
        };
        if status.is_success() && is_stream {
            return Ok(Posted::Sse(events(response, token), given_session));
        }
        // With these statuses a modern server says in the body what is wrong, and a legacy one turns down the probe.
        let is_explained = status.is_client_error() && !matches!(status.as_u16(), 401 | 403 | 408 | 429);
        if !status.is_success() && !is_explained {
            return Err(failure.into());
        }
        let error = match read_message(response, token.as_deref()).await? {
            Some(JsonRpcMessage::Error(answer)) => answer.error,
            Some(JsonRpcMessage::Response(answer)) if status.is_success() && answer.id == request.id => {
                return Ok(Posted::Json(JsonRpcMessage::Response(answer), given_session));
            }
            _ if status.is_success() => ErrorData::internal_error("its answer cannot be read", None),
            _ if matches!(request.request, ClientRequest::DiscoverRequest(_)) => {
                ErrorData::invalid_request(failure.to_string(), None)
            }
            _ => return Err(failure.into()),
        };
        // A server that could not read the request gives no id, or one of its own.
        Ok(Posted::Json(JsonRpcMessage::error(error, Some(request.id)), given_session))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.client.delete_session(uri, session, self.token().await?, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        let token = self.token().await?;
        let events = self.client.get_stream(uri, session, last_event, token.clone(), headers).await?;
        Ok(events.map_ok(move |event| repair_event(event, token.as_deref())).boxed())
    }
}

/// A server may quote the token that it was sent, as in an error.
fn message_in(bytes: &[u8], token: Option<&str>) -> Option<ServerJsonRpcMessage> {
    let read = |bytes: &[u8]| match Incoming::<RoleClient>::read(bytes) {
        Incoming::Message(message) => Some(*message),
        _ => None,
    };
    let message = read(bytes)?;
    let Some(token) = token.filter(|token| token.len() >= SHORTEST_HIDDEN) else { return Some(message) };
    // Written anew, it has none of the server's own escapes.
    let text = serde_json::to_string(&message).ok()?;
    if text.contains(token) {
        read(text.replace(token, "(the access token)").as_bytes())
    } else {
        Some(message)
    }
}

async fn read_message(
    mut response: Response,
    token: Option<&str>,
) -> Result<Option<ServerJsonRpcMessage>, HttpError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > LONGEST_MESSAGE {
            return Err(HttpError::ResponseBodyTooLarge { max_size: LONGEST_MESSAGE });
        }
    }
    Ok(message_in(&body, token))
}

/// The events of a response. Their parser takes only UTF-8, so it is given whole lines that have been decoded.
fn events(response: Response, token: Option<String>) -> BoxedSseResponse {
    let (mut rest, mut event_length, mut previous) = (Vec::new(), 0, 0);
    let lines = response.bytes_stream().map_err(io::Error::other).map(move |chunk| {
        let chunk = chunk?;
        let mut whole = 0;
        for (index, &byte) in chunk.iter().enumerate() {
            // A blank line ends an event.
            event_length = if matches!([previous, byte], [b'\n', b'\n' | b'\r'] | [b'\r', b'\r']) {
                0
            } else {
                event_length + 1
            };
            whole = if matches!(byte, b'\n' | b'\r') { rest.len() + index + 1 } else { whole };
            previous = byte;
        }
        rest.extend(chunk);
        let text = decode(rest.drain(..whole).as_slice());
        match event_length > LONGEST_MESSAGE {
            true => Err(io::Error::other("an event is too long")),
            false => Ok(io::Cursor::new(text.into_bytes())),
        }
    });
    SseStream::from_bytes_stream(lines).map_ok(move |event| repair_event(event, token.as_deref())).boxed()
}

/// Replaces the event's data with a repaired message, or an error, that rmcp can parse.
fn repair_event(event: Sse, token: Option<&str>) -> Sse {
    let message =
        event.data.as_ref().and_then(|data| serde_json::to_string(&message_in(data.as_bytes(), token)?).ok());
    Sse { data: message.or(event.data), ..event }
}
