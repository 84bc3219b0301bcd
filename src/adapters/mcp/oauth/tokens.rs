//! The access token for each request to a server.
//!
//! It is read anew each time, so a proxy that is running takes up a sign-in, a sign-out or another proxy's refresh.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::transport::auth::{AuthError, CredentialStore, OAuthClientConfig, StoredCredentials};
use serde_json::json;

use super::account::{Account, Grant};
use super::discovery::{Discovered, discover};
use crate::adapters::mcp::error::LoginError;

pub(in crate::adapters::mcp) struct Tokens {
    account: Account,
    was_turned_away: AtomicBool,
}

impl Tokens {
    pub(in crate::adapters::mcp) fn of(account: Account) -> Self {
        Self { account, was_turned_away: false.into() }
    }

    /// `None` if nobody has signed in.
    pub(in crate::adapters::mcp) async fn current(&self) -> Result<Option<String>, LoginError> {
        let Some(grant) = self.account.read()?.grant else { return Ok(None) };
        let token = grant.access_token().map(str::to_owned);
        match token {
            // If that fails, the old one may still do.
            Some(old) if grant.expires_soon() => Ok(self.replace(&old).await.ok().flatten().or(Some(old))),
            token => Ok(token),
        }
    }

    /// A token to take the place of `old`. `None` if only a person can get one.
    pub(in crate::adapters::mcp) async fn replace(&self, old: &str) -> Result<Option<String>, LoginError> {
        let (account, old) = (self.account.clone(), old.to_owned());
        // A refresh token may be good only once. So its successor is saved even if the call is cancelled, and one
        // process at a time uses it.
        let replacing = tokio::spawn(async move {
            let lock = account.lock().await?;
            let mut record = account.read()?;
            let Some(grant) = &mut record.grant else { return Ok(None) };
            if grant.access_token() == Some(&old) {
                // The authorization server's own words could quote a token.
                grant.credentials = match refresh(&account.url, grant).await {
                    Ok(Some(credentials)) => json!(credentials),
                    Ok(None) | Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                        return Ok(None);
                    }
                    Err(_) => return Err(LoginError::NotRefreshed),
                };
                account.write(&record, &lock)?;
            }
            Ok(record.grant.as_ref().and_then(Grant::access_token).map(str::to_owned))
        });
        replacing.await.map_err(io::Error::from)?
    }

    /// Notes for `tidegate mcp login` that the server has turned a request away, with this `WWW-Authenticate` header.
    pub(in crate::adapters::mcp) async fn ask_for_sign_in(&self, challenge: String) -> LoginError {
        self.was_turned_away.store(true, Ordering::Relaxed);
        let note = async {
            let lock = self.account.lock().await?;
            let mut record = self.account.read()?;
            let client = self.account.client.clone().or(record.account.client);
            (record.account, record.challenge) =
                (Account { client, ..self.account.clone() }, Some(challenge));
            self.account.write(&record, &lock)
        };
        note.await.map_or_else(LoginError::from, |()| LoginError::Needed)
    }

    pub(in crate::adapters::mcp) fn was_turned_away(&self) -> bool {
        self.was_turned_away.load(Ordering::Relaxed)
    }
}

/// rmcp sends the refresh token only to the authorization server that issued it.
async fn refresh(url: &str, grant: &Grant) -> Result<Option<StoredCredentials>, AuthError> {
    let can_refresh = grant.credentials["token_response"]["refresh_token"].is_string();
    let stored = serde_json::from_str::<StoredCredentials>(&grant.credentials.to_string());
    let Some(stored) = stored.ok().filter(|_| can_refresh) else { return Ok(None) };
    let Discovered { mut manager, credentials, .. } =
        discover(url, grant.challenge.as_deref(), grant.is_on_private_network).await?;
    let mut client = OAuthClientConfig::new(&stored.client_id, url);
    client.client_secret.clone_from(&grant.client_secret);
    manager.configure_client(client)?;
    credentials.save(stored).await?;
    manager.refresh_token().await?;
    credentials.load().await
}
