//! The addresses that the service announces holds, doubts and outcomes to, and how far each has been told.
//!
//! The audit log is their queue. A change of state and its record are one write, so no notice can be lost in between.

use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::access::group_names;
use super::params;
use crate::digest::hex;
use crate::http_client::secure_url;
use crate::runtime::error::Result;
use crate::runtime::state::word;
use crate::runtime::{RequestError, RuntimeError, Store, random};

/// What a webhook is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WebhookFormat {
    /// Each notice, for a program.
    #[default]
    Json,
    /// A message for Slack's incoming webhooks. Outcomes are told only of tasks that waited for a person.
    Slack,
}

/// An address that the service sends notices to.
#[derive(Clone, Serialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Webhook {
    /// What it is removed by.
    pub id: String,
    /// The scheme, host and port of its address. The rest may be a credential, so it is never shown.
    pub origin: String,
    /// What it is sent.
    pub format: WebhookFormat,
    /// It is told only of these groups' tasks. With none, of all.
    pub groups: Vec<String>,
    /// How many attempts in a row have failed.
    pub failures: u64,
    /// Why the last of those did.
    pub error: Option<String>,
    #[serde(skip)]
    pub(crate) url: Url,
    /// The key of its signatures, as `whsec_` and Base64.
    #[serde(skip)]
    pub(crate) secret: String,
    /// The last audit record that it is done with.
    #[serde(skip)]
    pub(crate) announced: i64,
    /// Until then an instance is sending to it, or a retry must wait.
    #[serde(skip)]
    pub(crate) due: SystemTime,
}

impl Store {
    /// Adds a webhook on `person`'s word, and gives the secret that its notices are signed with. Whichever instance of
    /// the service is running tells it of all that happens from now on.
    ///
    /// # Errors
    /// If the address is neither HTTPS nor on this machine, or a group's name is malformed.
    pub fn add_webhook(
        &self,
        url: &str,
        format: WebhookFormat,
        groups: &[String],
        person: &str,
    ) -> Result<(Webhook, String), RuntimeError> {
        let (url, groups) = (secure_url(url).map_err(RequestError::MalformedWebhook)?, group_names(groups)?);
        let (id, secret) = (hex(&random::<6>()?), format!("whsec_{}", BASE64.encode(random::<32>()?)));
        let webhook = self.atomically(|store| {
            let journal = store.journal()?;
            journal.write(
                "INSERT INTO webhooks (id, url, format, group_names, secret, created, announced) VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![id, url.as_str(), word(&format), json!(groups).to_string(), secret, SystemTime::now(), store.last_sequence()?],
            )?;
            let webhook = store.webhook(&id)?;
            let detail = json!({ "webhook": id, "origin": webhook.origin, "groups": groups, "person": person });
            journal.note(None, "subscribed", &detail).map(|()| webhook)
        })?;
        Ok((webhook, secret))
    }

    /// The webhooks, oldest first.
    ///
    /// # Errors
    /// If the journal cannot be read.
    pub fn webhooks(&self) -> Result<Vec<Webhook>, RuntimeError> {
        let query = "SELECT id, url, format, group_names, failures, error, secret, announced, due FROM webhooks ORDER BY created, id";
        self.journal()?.rows(query, &[], |row| {
            let url: Url = row.get::<String>(1).and_then(|url| {
                url.parse().map_err(|_| RuntimeError::Journal("a webhook's address is damaged".to_owned()))
            })?;
            Ok(Webhook {
                id: row.get(0)?,
                origin: url.origin().ascii_serialization(),
                format: row.word(2)?,
                groups: row.json(3)?,
                failures: row.get(4)?,
                error: row.get(5)?,
                url,
                secret: row.get(6)?,
                announced: row.get(7)?,
                due: row.get(8)?,
            })
        })
    }

    /// Removes the webhook with that id, on `person`'s word. What it has not yet been told, it never will be.
    ///
    /// # Errors
    /// If there is no such webhook.
    pub fn remove_webhook(&self, id: &str, person: &str) -> Result<Webhook, RuntimeError> {
        self.atomically(|store| {
            let (journal, webhook) = (store.journal()?, store.webhook(id)?);
            journal.write("DELETE FROM webhooks WHERE id = ?", params![id])?;
            journal.note(None, "unsubscribed", &json!({ "webhook": id, "person": person })).map(|()| webhook)
        })
    }

    fn webhook(&self, id: &str) -> Result<Webhook> {
        let found = self.webhooks()?.into_iter().find(|own| own.id == id);
        Ok(found.ok_or_else(|| RequestError::UnknownWebhook(id.to_owned()))?)
    }

    /// Stores the progress that `now` has made, if the webhook is still as in `before`. Otherwise another instance has
    /// taken it over, or it has been removed, and this gives false.
    pub(crate) fn advance_webhook(&self, before: &Webhook, now: &Webhook) -> Result<bool> {
        let update = "UPDATE webhooks SET announced = ?, due = ?, failures = ?, error = ?
            WHERE id = ? AND announced = ? AND due = ?";
        let values =
            params![now.announced, now.due, now.failures, now.error, now.id, before.announced, before.due];
        let journal = self.journal()?;
        Ok(journal.atomically(|| journal.run(update, values))? == 1)
    }
}
