//! What Tidegate's own HTTP requests have in common: to tools, webhooks, an identity provider and a team's service.

use std::error::Error;
use std::{io, thread};

use reqwest::{Client, ClientBuilder, Response};
use url::Url;

use crate::tls;
use crate::tools::http::is_loopback;

/// A client for requests to `url`. It follows no redirect, which could take a credential elsewhere, and repeats nothing.
///
/// `variable` is asked for the environment variables that name the certificates to trust.
pub(crate) fn builder(
    url: &Url,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<ClientBuilder, tls::Error> {
    let roots = if url.scheme() == "https" { tls::roots(variable)? } else { Vec::new() };
    let builder = Client::builder()
        .tls_backend_preconfigured(tls::client(roots)?.with_no_client_auth())
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .user_agent(concat!("tidegate/", env!("CARGO_PKG_VERSION")));
    Ok(if is_loopback(url) { builder.no_proxy() } else { builder })
}

/// A client with this process's certificates and proxy, for requests that may take `timeout` each.
#[cfg(feature = "serve")]
pub(crate) fn client(url: &Url, timeout: std::time::Duration) -> Result<Client, String> {
    let builder = builder(url, |name| std::env::var(name).ok()).map_err(|error| error.to_string())?;
    builder.timeout(timeout).build().map_err(|error| cause(&error))
}

/// Reads an address to which credentials may be sent: HTTPS, or HTTP on this machine.
#[cfg(feature = "serve")]
pub(crate) fn secure_url(text: &str) -> Result<Url, &'static str> {
    match Url::parse(text.trim()) {
        Ok(url) if url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url) => Ok(url),
        Ok(url) if url.scheme() == "http" => {
            Err("over plain HTTP, anyone on the way could read and change what is sent; use https")
        }
        _ => Err("write a URL, such as https://name.corp.example"),
    }
}

/// Waits for requests from ordinary code. They get a thread of their own, since the caller's may be in an async runtime.
pub(crate) fn block_on<T: Send>(requests: impl Future<Output = T> + Send) -> io::Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let output = runtime.block_on(requests);
        // A name that is still being looked up would otherwise be waited for.
        runtime.shutdown_background();
        Ok(output)
    };
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, run)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The response's body, or `None` if it has more than `most` bytes.
pub(crate) async fn body(response: &mut Response, most: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if chunk.len() > most - bytes.len() {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}

/// The error and those beneath it.
pub(crate) fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &dyn Error), |error| (*error).source())
}

/// What went wrong at bottom. It never quotes the URL, which may hold a credential.
pub(crate) fn cause(error: &reqwest::Error) -> String {
    causes(error).skip(1).last().map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}
