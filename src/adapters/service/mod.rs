//! The HTTP service, which offers the runtime to hosts in any language. An instance keeps nothing that it could not
//! read again from the store.

mod api;
pub(super) mod body;
mod certificate;
pub(super) mod instance;
mod metrics;
pub(super) mod problem;
mod quota;
pub(super) mod request;
mod server;
pub(super) mod threads;
mod waiting;
mod webhooks;
mod worker;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use url::Url;

use super::console::{self, IdentityProvider};
use crate::gate::Edit;
use crate::runtime::{Role, RuntimeError, Store};
use crate::{Options, Policy, Trace};
use certificate::Certificate;
use instance::{Service, Shared};
use problem::Problem;
pub use quota::Quota;

/// Settings for [`serve`]. Start from `ServiceOptions::default()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServiceOptions {
    /// The host and port. Port 0 takes any that is free.
    pub listen: String,
    /// To speak TLS, the PEM files of a certificate chain and of its key. SIGHUP reads them again.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// The names that the console is served under, besides that host, `localhost` and any IP address.
    pub console_hosts: Vec<String>,
    /// Where people reach the console, such as `https://tidegate.corp.example`: for links in notices, and for the identity
    /// provider to send them back to. By default, the address that it listens on.
    pub public_url: Option<Url>,
    /// Lets approvers sign in to the console with no token.
    pub identity_provider: Option<IdentityProvider>,
    /// Put in force at each reload, and at the start if its files have changed. With none, the store's policy stays
    /// in force, and a new store gets the standard library.
    pub policy: Option<PathBuf>,
    /// Observed beside the policy in force, from the start and from each SIGHUP. With none, the store's candidate stays.
    pub candidate: Option<PathBuf>,
    /// How long what is over is kept before it is [pruned](Store::prune). With none, for ever.
    pub retention: Option<Duration>,
    /// How many transactions an agent may have that are not settled. By default, 10,000.
    pub max_unsettled: Quota,
    /// How many bytes of traces an agent may have in the store. By default, any number.
    pub max_stored: Quota,
    /// The steps that each invariant may take.
    pub budget: u64,
    /// The longest that a transaction may take to pass.
    pub lifetime: Duration,
    /// How long a client has to acknowledge an effect.
    pub lease: Duration,
    /// The largest body of a request, in bytes.
    pub max_body: usize,
    /// The requests a second that each name may make of this instance, or 0 for any number.
    pub rate: u32,
    /// How long a client has to send a request's head, and again for its body.
    pub timeout: Duration,
    /// How many requests are worked on at once, each with a connection to the store. Three times as many more may
    /// be waiting for receivers.
    pub workers: usize,
    /// Finds the edits that the console proposes for a rule that people overrule. With none, it proposes none.
    pub learn: Option<Learn>,
}

/// Takes a policy, named traces that are to pass, and named traces that are to stay stopped. Gives each edit with the
/// number of traces that it fixes, and why there is none for the rest.
type Learn = fn(
    &Policy,
    &[(String, Trace)],
    &[(String, Trace)],
    &Options,
) -> Result<(Vec<(Edit, usize)>, Vec<String>), String>;

impl Default for ServiceOptions {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7077".to_owned(),
            tls: None,
            console_hosts: Vec::new(),
            public_url: None,
            identity_provider: None,
            policy: None,
            candidate: None,
            retention: None,
            max_unsettled: Quota { each: Some(10_000), ..Quota::default() },
            max_stored: Quota::default(),
            budget: Options::default().budget,
            lifetime: Duration::from_secs(24 * 60 * 60),
            lease: Duration::from_secs(60),
            max_body: 4_000_000,
            rate: 1000,
            timeout: Duration::from_secs(30),
            workers: 32,
            learn: None,
        }
    }
}

/// Serves the API and the console until the process gets SIGTERM or SIGINT. SIGHUP reloads the policy.
///
/// It writes its address to `out`, after the first tokens if the store has had none. Logs go to `tracing`.
///
/// # Errors
/// If the policy does not compile, the store or the certificate cannot be used, or the address cannot be listened on.
pub fn serve(store: Store, options: &ServiceOptions, out: &mut impl Write) -> Result<(), RuntimeError> {
    let certificate = options.tls.as_ref().map(Certificate::read).transpose()?;
    let listener = std::net::TcpListener::bind(&options.listen).and_then(|listener| {
        listener.set_nonblocking(true)?;
        Ok((listener.local_addr()?, listener))
    });
    let (address, listener) = listener.map_err(RuntimeError::io("listen on", Path::new(&options.listen)))?;
    let listening = format!("{}://{address}", if options.tls.is_some() { "https" } else { "http" });
    let public_url =
        options.public_url.as_ref().map_or(listening.clone(), |url| url.origin().ascii_serialization());
    // This is the last reference to be dropped, so the store is closed outside the threads that must not block.
    let service = Arc::new(Service::new(store, options.clone(), public_url));
    let files = options.policy.as_ref().map(|_| service.read_policy()).transpose()?;
    let is_overridden = service.store.start_with_policy(files)?;
    service.observe_candidate("the service")?;
    service.metrics.start_counting(&service.store)?;
    server::run(&service, router(&service), listener, certificate, || {
        let mut print = |text: &str| {
            let written = writeln!(out, "{text}").and_then(|()| out.flush());
            written.map_err(RuntimeError::io("write to", Path::new("the output")))
        };
        // They are printed before the write ends, so that no store is left with tokens that nobody was shown.
        service.store.atomically(|store| first_tokens(store)?.map_or(Ok(()), |text| print(&text)))?;
        if !address.ip().is_loopback() && options.tls.is_none() {
            tracing::warn!(
                "tokens and traces travel in the clear; give --tls-cert, or put a proxy with TLS in front"
            );
        }
        if is_overridden {
            let notice = "A later policy stays in force, since the files of --policy have not changed. SIGHUP puts them back in force.";
            tracing::warn!("{notice}");
            print(notice)?;
        }
        tracing::info!(%address, "listening");
        print(&format!("Listening on {listening}"))
    })
}

/// Makes a token for each of the main roles if the store has none, and gives the text that shows them.
fn first_tokens(store: &Store) -> Result<Option<String>, RuntimeError> {
    if !store.tokens()?.is_empty() {
        return Ok(None);
    }
    let mut text = "The first tokens. They are not shown again; `tidegate token add` makes more.".to_owned();
    for role in [Role::Agent, Role::Approver, Role::Admin] {
        text += &format!("\n  {role:8}  {}", store.add_token(&role.to_string(), role, "the service")?.1);
    }
    Ok(Some(text))
}

fn router(service: &Shared) -> Router {
    api::router()
        .merge(console::router(service))
        .fallback(async || Problem::not_found("there is no such route; /openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", "this route has no such method")
        })
        .layer(axum::middleware::from_fn(console::errors_as_pages))
        .layer(axum::middleware::from_fn_with_state(service.metrics.clone(), metrics::observe))
        .with_state(service.clone())
}
