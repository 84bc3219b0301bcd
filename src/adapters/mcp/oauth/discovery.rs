//! Finds a server's authorization server.

use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, InMemoryCredentialStore, OAuthAddressPolicy,
};
use url::Url;

use crate::tools::http::is_loopback;

/// A client of an authorization server.
pub(super) struct Discovered {
    pub manager: AuthorizationManager,
    /// Where the manager reads and leaves the tokens.
    pub credentials: InMemoryCredentialStore,
    pub metadata: AuthorizationMetadata,
    /// Otherwise the endpoints are only those that the protocol of 2025-03-26 assumes.
    pub is_published: bool,
}

/// The server chooses the addresses that are contacted. So private ones are refused unless it has one itself.
pub(super) async fn discover(
    url: &str,
    challenge: Option<&str>,
    is_on_private_network: bool,
) -> Result<Discovered, AuthError> {
    require_secure(url, "the server")?;
    let mut manager = match is_on_private_network {
        true => AuthorizationManager::new_allowing_private_addresses(url).await?,
        false => AuthorizationManager::new(url).await?,
    };
    let found = manager.resolve_metadata_from_challenge(challenge).await?;
    let (metadata, credentials) = (found.metadata, InMemoryCredentialStore::new());
    let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
    for endpoint in endpoints.into_iter().chain(&metadata.registration_endpoint) {
        require_secure(endpoint, "its authorization server")?;
    }
    manager.set_metadata(metadata.clone());
    manager.set_credential_store(credentials.clone());
    Ok(Discovered { manager, credentials, metadata, is_published: found.source.is_discovered() })
}

fn require_secure(url: &str, whose: &str) -> Result<(), AuthError> {
    match Url::parse(url)? {
        url if url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url) => Ok(()),
        _ => Err(AuthError::MetadataError(format!(
            "{whose} does not use https, so anyone could read the tokens"
        ))),
    }
}

/// Whether the server's name leads to no public address, as on a company's own network.
pub(super) async fn is_on_private_network(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let Some(name) = url.domain() else { return false };
    let (policy, found) = (OAuthAddressPolicy::new(&url), tokio::net::lookup_host((name, 0)).await);
    found.is_ok_and(|mut found| found.all(|address| !policy.allows_resolved_ip(address.ip())))
}
