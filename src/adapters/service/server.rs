//! The HTTP server: its connections and its signals. `axum::serve` would wait for ever on a client that never
//! finishes its request.

use std::io;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::certificate::Certificate;
use super::instance::Shared;
use super::{waiting, webhooks, worker};
use crate::runtime::RuntimeError;

/// Further ones wait to be accepted.
const MOST_CONNECTIONS: usize = 768;
const MOST_HEAD: usize = 64 << 10;
/// A connection is then closed after its next answer. That is what ends one whose client does not read.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(600);
/// How long the requests under way have to finish.
const GRACE: Duration = Duration::from_secs(25);
/// As much as the main thread has, where the commands compile and judge.
const STACK: usize = 8 << 20;

const NOT_TLS: &str = "HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n\
                       This service speaks TLS, so its address begins with https://\n";

/// `ready` is called once a signal would be heard.
pub(super) fn run(
    service: &Shared,
    router: Router,
    listener: std::net::TcpListener,
    mut certificate: Option<Certificate>,
    ready: impl FnOnce() -> Result<(), RuntimeError>,
) -> Result<(), RuntimeError> {
    let failed = |error: io::Error| RuntimeError::io("start", Path::new("the service"))(error);
    // The usual soft limit of 1,024 open files is too few for the connections and the threads together.
    let most_files = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files });
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.enable_all().max_blocking_threads(service.threads.total).thread_stack_size(STACK);
    let runtime = builder.build().map_err(failed)?;
    let (listener, [mut terminate, mut interrupt, mut hangup]) = {
        let _inside = runtime.enter();
        let listen = |kind| signal(kind).map_err(failed);
        let signals = [
            listen(SignalKind::terminate())?,
            listen(SignalKind::interrupt())?,
            listen(SignalKind::hangup())?,
        ];
        (TcpListener::from_std(listener).map_err(failed)?, signals)
    };
    ready()?;
    let deadline = runtime.block_on(async {
        let (mut connections, mut background) = (JoinSet::new(), JoinSet::new());
        let stopping = service.stop.subscribe();
        background.spawn(worker::settle_due(Arc::clone(service)));
        background.spawn(worker::forget_expired(Arc::clone(service)));
        background.spawn(worker::compare_with_candidate(Arc::clone(service)));
        background.spawn(worker::prune(Arc::clone(service)));
        background.spawn(worker::follow_changes(Arc::clone(service)));
        background.spawn(webhooks::announce(Arc::clone(service)));
        loop {
            service.metrics.connections.set(connections.len().try_into().unwrap_or_default());
            tokio::select! {
                accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                    Ok((stream, _)) => {
                        let acceptor = certificate.as_ref().map(|own| own.acceptor.clone());
                        connections.spawn(accept(stream, acceptor, router.clone(), service.options.timeout, stopping.clone()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "a connection could not be accepted");
                        sleep(Duration::from_millis(100)).await;
                    }
                },
                Some(_) = connections.join_next() => {}
                _ = hangup.recv() => {
                    certificate.iter_mut().for_each(Certificate::read_again);
                    let service = Arc::clone(service);
                    tokio::task::spawn_blocking(move || service.reload_on_signal());
                }
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        drop((listener, background));
        service.stop.send_replace(());
        tracing::info!("stopping, once the requests under way are answered");
        let deadline = Instant::now() + GRACE;
        tokio::select! {
            _ = connections.join_all() => deadline,
            _ = terminate.recv() => Instant::now(),
            _ = interrupt.recv() => Instant::now(),
        }
    });
    // What is cut short here is taken up from the journal, as after a crash.
    runtime.shutdown_timeout(deadline.saturating_duration_since(Instant::now()));
    tracing::info!("stopped");
    Ok(())
}

/// With an `acceptor`, the client has as long for its handshake as for a request's head.
async fn accept(
    mut stream: TcpStream,
    acceptor: Option<TlsAcceptor>,
    router: Router,
    head_timeout: Duration,
    mut stopping: watch::Receiver<()>,
) {
    _ = stream.set_nodelay(true);
    let Some(acceptor) = acceptor else {
        return serve_connection(stream, router, head_timeout, stopping).await;
    };
    let handshake = async {
        // A request in plain HTTP begins with its method.
        let mut first = [0];
        if stream.peek(&mut first).await.is_ok() && first[0].is_ascii_uppercase() {
            stream.write_all(NOT_TLS.as_bytes()).await?;
            stream.shutdown().await?;
            // Closing with its request unread could cost the client the answer.
            return tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(|_| None);
        }
        acceptor.accept(stream).await.map(Some)
    };
    let secured = tokio::select! {
        secured = timeout(head_timeout, handshake) => secured,
        _ = stopping.changed() => return,
    };
    if let Ok(Ok(Some(stream))) = secured {
        serve_connection(stream, router, head_timeout, stopping).await;
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    head_timeout: Duration,
    mut stopping: watch::Receiver<()>,
) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(head_timeout).max_buf_size(MOST_HEAD);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    let grace = tokio::select! {
        _ = connection.as_mut() => return,
        _ = stopping.changed() => GRACE,
        () = sleep(CONNECTION_LIFETIME) => GRACE + waiting::LONGEST_WAIT,
    };
    connection.as_mut().graceful_shutdown();
    _ = timeout(grace, connection).await;
}
