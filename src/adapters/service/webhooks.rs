//! Sends each webhook its notices, in order, and tries each again until its receiver takes it.
//!
//! They are signed as Standard Webhooks (standardwebhooks.com) lays down. One may arrive twice, with the same id.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use serde_json::{Value as Json, json};
use tokio::time::sleep;

use super::instance::Shared;
use super::problem::Result;
use crate::http_client;
use crate::runtime::{Notice, NoticeAction, NoticeKind, Store, Time, Webhook, WebhookFormat, later};

const PAUSE: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(10);
/// For this long after an instance starts on a notice, no other sends to its webhook.
const LEASE: Duration = Duration::from_secs(15);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Each webhook has a task of its own, so that a slow receiver delays no other.
pub(super) async fn announce(service: Shared) {
    let behind = |store: &Store| {
        let mut webhooks = store.webhooks()?;
        let end = if webhooks.is_empty() { 0 } else { store.last_sequence()? };
        webhooks.retain(|webhook| webhook.announced < end && webhook.due <= SystemTime::now());
        Ok(webhooks)
    };
    loop {
        for webhook in service.with_store(behind).await.unwrap_or_default() {
            tokio::spawn(catch_up(service.clone(), webhook));
        }
        sleep(PAUSE).await;
    }
}

/// Ends when the webhook has had all its notices, when one fails, or when another task takes it over.
async fn catch_up(service: Shared, mut stored: Webhook) -> Result<()> {
    loop {
        let webhook = stored.clone();
        let (notices, end) = service.with_store(move |store| store.notices(&webhook)).await?;
        let mut next = stored.clone();
        for notice in &notices {
            (next.announced, next.due) = (notice.record.sequence as i64 - 1, later(LEASE));
            if !advance(&service, &mut stored, &next).await? {
                return Ok(());
            }
            if let Err(Failure { cause, retry_after }) = send(&next, notice, &service.public_url).await {
                tracing::warn!(
                    webhook = next.id,
                    error = cause,
                    "a notice was not taken, and will be sent again"
                );
                let backoff = Duration::from_secs(1 << next.failures.min(16));
                next.due = later(backoff.max(retry_after).min(LONGEST_WAIT));
                (next.failures, next.error) = (next.failures + 1, Some(cause));
                return advance(&service, &mut stored, &next).await.map(drop);
            }
            (next.failures, next.error) = (0, None);
        }
        (next.announced, next.due) = (end, UNIX_EPOCH);
        if end == stored.announced || !advance(&service, &mut stored, &next).await? {
            return Ok(());
        }
    }
}

/// Says whether the webhook is still this task's.
async fn advance(service: &Shared, stored: &mut Webhook, next: &Webhook) -> Result<bool> {
    let (before, now) = (std::mem::replace(stored, next.clone()), next.clone());
    service.with_store(move |store| store.advance_webhook(&before, &now)).await
}

struct Failure {
    cause: String,
    /// How long the receiver asked to be left alone.
    retry_after: Duration,
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, retry_after: Duration::ZERO }
    }
}

async fn send(webhook: &Webhook, notice: &Notice, console: &str) -> Result<(), Failure> {
    let link = format!("{console}/tasks/{}", notice.transaction);
    let body = match webhook.format {
        WebhookFormat::Json => for_program(notice, link),
        WebhookFormat::Slack => json!({ "text": for_slack(notice, &link), "unfurl_links": false }),
    };
    // A store that is restored from a backup gives the numbers of its records out again, but not their hashes.
    let (id, body) = (format!("msg_{}_{:.24}", webhook.id, notice.record.hash), body.to_string());
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let signature = sign(&webhook.secret, &format!("{id}.{time}.{body}"));
    let request = http_client::client(&webhook.url, TIMEOUT)?
        .post(webhook.url.clone())
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", time)
        .header("webhook-signature", signature.ok_or("its secret is damaged".to_owned())?);
    let response = request.body(body).send().await.map_err(|error| http_client::cause(&error))?;
    if response.status().is_success() {
        return Ok(());
    }
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let retry_after = Duration::from_secs(seconds.unwrap_or_default());
    Err(Failure { cause: format!("it answered {}", response.status()), retry_after })
}

fn sign(secret: &str, content: &str) -> Option<String> {
    let key = BASE64.decode(secret.strip_prefix("whsec_")?).ok()?;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&key).ok()?.chain_update(content);
    Some(format!("v1,{}", BASE64.encode(mac.finalize().into_bytes())))
}

fn for_program(notice: &Notice, link: String) -> Json {
    let mut data = json!(notice);
    data["url"] = link.into();
    json!({ "type": notice.kind, "timestamp": Time(notice.record.time), "data": data })
}

/// In Slack's `mrkdwn`.
fn for_slack(notice: &Notice, link: &str) -> String {
    let news = match (notice.kind, notice.outcome) {
        (NoticeKind::Held, _) => "waits for approval".to_owned(),
        (NoticeKind::Doubtful, _) => "has an effect that may or may not have arrived".to_owned(),
        (NoticeKind::Stuck, _) => "is stuck on an effect that failed".to_owned(),
        (NoticeKind::Settled, Some(outcome)) => format!("has ended: {}", outcome.to_string().to_lowercase()),
        (NoticeKind::Settled, None) => "has ended".to_owned(),
    };
    let whose = [("of", &notice.agent), ("for", &notice.requester)]
        .map(|(word, name)| name.as_ref().map(|name| format!(" {word} {}", code(name))).unwrap_or_default());
    let heading = format!("<{link}|Task {:.8}>{} *{news}*", notice.transaction, whose.concat());
    let line = |NoticeAction { number, tool, held_by, approvers }: &NoticeAction| {
        let rule = |name: &String| {
            let quorums = approvers.iter().filter(|own| own.rule == *name);
            let needs = quorums.map(|own| format!(" ({})", own.quorum()));
            code(name) + &needs.collect::<String>()
        };
        let rules = Vec::from_iter(held_by.iter().filter(|_| notice.kind == NoticeKind::Held).map(rule));
        let held = if rules.is_empty() { String::new() } else { format!(", held by {}", rules.join(", ")) };
        format!(
            "\n• Action {number}{}{held}",
            tool.as_ref().map(|name| format!(", {}", code(name))).unwrap_or_default()
        )
    };
    heading + &notice.actions.iter().map(line).collect::<String>()
}

/// The text as inline code, in which it can be neither a link nor a mention.
fn code(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("`{}`", crate::escape::printable(&escaped).replace('`', "'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_inert_in_slack() {
        assert_eq!(code("a`<!channel>&"), "`a'&lt;!channel&gt;&amp;`");
    }
}
