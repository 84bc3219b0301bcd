//! Signing in: the authorization code flow with PKCE, whose redirect comes to loopback.

use std::error::Error as StdError;
use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;
use std::time::Duration;

use axum::http::{StatusCode, Uri};
use rmcp::transport::auth::{AuthError, AuthorizationManager, CredentialStore, OAuthClientConfig};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::{Mutex, MutexGuard, mpsc, oneshot};
use url::{Host, Url};

use super::INSUFFICIENT_SCOPE;
use super::account::{Account, Grant, OAuthClient};
use super::discovery::{Discovered, discover, is_on_private_network};
use crate::adapters::mcp::error::Error;
use crate::escape::shown;
use crate::tools::http::is_loopback;

/// How long a person has to sign in.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

type Problem = Box<dyn StdError + Send + Sync>;

/// A remote server that a person can sign in to.
pub struct Login(pub(in crate::adapters::mcp) Account);

/// What came of [`Login::sign_in`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignedIn {
    /// The tokens are in the state folder.
    Now,
    /// They were there, and the server has not turned them down.
    Already,
    /// The server does not say that it uses OAuth.
    NotOffered,
}

impl Login {
    /// Those that have turned a proxy away since their last sign-in.
    ///
    /// # Errors
    /// If the state folder cannot be read.
    pub fn all_waiting() -> Result<Vec<Self>, Error> {
        let all = Account::all_waiting().map_err(Error::io("read the sign-ins".to_owned()))?;
        Ok(all.into_iter().map(Self).collect())
    }

    /// The server's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Signs in, unless that is neither needed nor `is_forced`. `client` goes before the server's settings. `show` is
    /// given the address that a person must open. The address that their browser ends at can also be typed on standard
    /// input, for a browser on another machine.
    ///
    /// # Errors
    /// If the authorization server cannot be found or used, or the person refuses or takes over ten minutes.
    pub fn sign_in(
        &self,
        client: &OAuthClient,
        is_forced: bool,
        show: impl FnOnce(&str),
    ) -> Result<SignedIn, Error> {
        let signed_in = reactor()?.block_on(self.run(client, is_forced, show));
        signed_in.map_err(|problem| {
            let cause =
                causes(&*problem).skip(1).last().map(|cause| format!(": {cause}")).unwrap_or_default();
            Error::Config(shown(&format!("cannot sign in to {:?}: {problem}{cause}", self.name())))
        })
    }

    /// Deletes the tokens, and says whether there was anything to delete.
    ///
    /// # Errors
    /// If the state folder cannot be written.
    pub fn sign_out(&self) -> Result<bool, Error> {
        let removed = reactor()?.block_on(self.0.lock()).and_then(|lock| self.0.remove(&lock));
        removed.map_err(Error::io(format!("sign out of {:?}", self.name())))
    }

    async fn run(
        &self,
        given: &OAuthClient,
        is_forced: bool,
        show: impl FnOnce(&str),
    ) -> Result<SignedIn, Problem> {
        let (account, mut record) = (&self.0, self.0.read()?);
        let is_needed = is_forced || record.challenge.is_some();
        if !is_needed && record.grant.is_some() {
            return Ok(SignedIn::Already);
        }
        let client = given.clone().or(account.client.clone()).or(record.account.client);
        let challenge = record.challenge.take().or_else(|| record.grant.as_ref()?.challenge.clone());
        let is_on_private_network = is_on_private_network(&account.url).await;
        let discovered = discover(&account.url, challenge.as_deref(), is_on_private_network).await;
        // A server with no OAuth answers the search in any way it likes. If it does need a sign-in, it will say so to the proxy.
        let is_unreached = |error: &AuthError| causes(error).any(|cause| cause.is::<reqwest::Error>());
        if !is_needed && !discovered.as_ref().map_or_else(is_unreached, |found| found.is_published) {
            return Ok(SignedIn::NotOffered);
        }
        let Discovered { mut manager, credentials, metadata, .. } = discovered?;

        let mut scopes = client.scopes.clone();
        if scopes.is_empty() || challenge.as_ref().is_some_and(|own| own.contains(INSUFFICIENT_SCOPE)) {
            // A challenge may name only the scope that was lacking.
            scopes.extend(manager.select_initial_scopes(&[]).await);
            let granted = record.grant.iter().filter_map(|own| own.credentials["granted_scopes"].as_array());
            scopes.extend(granted.flatten().filter_map(|scope| Some(scope.as_str()?.to_owned())));
            scopes.sort();
            scopes.dedup();
        }
        let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
        let (listener, redirect) = listen(client.redirect_uri.as_deref()).await?;
        let client_secret = match &client.id {
            Some(id) => {
                let mut config = OAuthClientConfig::new(id, &redirect);
                config.client_secret.clone_from(&client.secret);
                manager.configure_client(config).map(|()| client.secret.clone())?
            }
            None if metadata.registration_endpoint.is_none() => {
                return Err(
                    "it does not let clients register themselves. Register one with its provider, and give \
                            --client-id and --redirect-uri"
                        .into(),
                );
            }
            None => manager.register_client("Tidegate", &redirect, &scopes).await?.client_secret,
        };
        let address = manager.get_authorization_url(&scopes).await?;
        let state = parameter(query_of(&address), "state");
        show(&address);
        let finished = tokio::time::timeout(LONGEST_WAIT, finish(&manager, listener, state)).await;
        finished.map_err(|_| "nobody signed in within ten minutes")??;

        let credentials = json!(credentials.load().await?);
        record.grant = Some(Grant { credentials, client_secret, challenge, is_on_private_network });
        record.account = Account { client, ..account.clone() };
        account.write(&record, &account.lock().await?)?;
        Ok(SignedIn::Now)
    }
}

/// The error, and what led to it.
fn causes<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn reactor() -> Result<Runtime, Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::io("start".to_owned()))
}

/// Listens for the browser, and gives the address that it is to be sent to.
async fn listen(given: Option<&str>) -> Result<(TcpListener, String), Problem> {
    let Some(given) = given else {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let redirect = format!("http://{}/callback", listener.local_addr()?);
        return Ok((listener, redirect));
    };
    let url = Url::parse(given).ok().filter(|url| url.scheme() == "http" && is_loopback(url));
    let url = url.ok_or("the redirect URI must be on loopback, such as http://localhost:8080/callback")?;
    let address: IpAddr = match url.host() {
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.into(),
        _ => Ipv4Addr::LOCALHOST.into(),
    };
    let listener = TcpListener::bind((address, url.port().unwrap_or(80))).await;
    Ok((listener.map_err(|error| format!("cannot listen for {given}: {error}"))?, given.to_owned()))
}

/// Waits for the redirect that has this `state`, and exchanges its code for tokens.
async fn finish(
    manager: &AuthorizationManager,
    listener: TcpListener,
    state: Option<String>,
) -> Result<(), Problem> {
    let (sender, mut redirects) = mpsc::unbounded_channel();
    let (mut typed, (stop, stopped)) = (locked_lines().await, oneshot::channel::<()>());
    let router = axum::Router::new().fallback(async move |uri: Uri| {
        let (page, shown) = oneshot::channel::<&str>();
        _ = sender.send((uri.query().unwrap_or_default().to_owned(), page));
        shown
            .await
            .map_err(|_| (StatusCode::BAD_REQUEST, "This is not the sign-in that Tidegate is waiting for."))
    });
    let serving = axum::serve(listener, router).with_graceful_shutdown(async { _ = stopped.await });
    let serving = tokio::spawn(serving.into_future());

    let (query, page) = loop {
        let (query, page) = tokio::select! {
            Some(redirect) = redirects.recv() => redirect,
            Some(line) = typed.recv() => (query_of(line.trim()).to_owned(), oneshot::channel().0),
            else => return Err("the redirect cannot be received".into()),
        };
        if parameter(&query, "state") == state {
            break (query, page);
        }
    };
    let [code, issuer, error, description] =
        ["code", "iss", "error", "error_description"].map(|name| parameter(&query, name));
    let outcome = match code {
        Some(code) => {
            let state = state.unwrap_or_default();
            let exchanged =
                manager.exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref()).await;
            exchanged.map(drop).map_err(Problem::from)
        }
        None => Err(format!("it was refused: {}", description.or(error).unwrap_or_default()).into()),
    };
    _ = page.send(match outcome {
        Ok(()) => "Tidegate is signed in. You can close this page.",
        Err(_) => "Tidegate could not sign in. The terminal says why.",
    });
    drop(stop);
    _ = tokio::time::timeout(Duration::from_secs(1), serving).await;
    outcome
}

/// The lines of standard input. A read of it cannot be cancelled, so one thread serves each sign-in in turn.
async fn locked_lines() -> MutexGuard<'static, mpsc::Receiver<String>> {
    static LINES: LazyLock<Mutex<mpsc::Receiver<String>>> = LazyLock::new(|| {
        let (sender, lines) = mpsc::channel(1);
        std::thread::spawn(move || {
            io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line))
        });
        lines.into()
    });
    LINES.lock().await
}

fn query_of(url: &str) -> &str {
    url.split(['?', '#']).nth(1).unwrap_or_default()
}

fn parameter(query: &str, name: &str) -> Option<String> {
    url::form_urlencoded::parse(query.as_bytes())
        .find(|(own, _)| own == name)
        .map(|(_, value)| value.into_owned())
}
