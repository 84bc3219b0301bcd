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
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::instance::Shared;
use super::worker;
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

/// `ready` is called once a signal would be heard.
pub(super) fn run(
    service: &Shared,
    router: Router,
    listener: std::net::TcpListener,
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
        let (stop, stopping) = watch::channel(());
        background.spawn(worker::settle_due(Arc::clone(service)));
        background.spawn(worker::forget_expired(Arc::clone(service)));
        loop {
            service.metrics.connections.set(connections.len().try_into().unwrap_or_default());
            tokio::select! {
                accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                    Ok((stream, _)) => {
                        connections.spawn(serve_connection(stream, router.clone(), service.options.timeout, stopping.clone()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "a connection could not be accepted");
                        sleep(Duration::from_millis(100)).await;
                    }
                },
                Some(_) = connections.join_next() => {}
                _ = hangup.recv() => {
                    let service = Arc::clone(service);
                    tokio::task::spawn_blocking(move || service.reload_on_signal());
                }
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        drop((listener, stop, background));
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

async fn serve_connection(
    stream: TcpStream,
    router: Router,
    head_timeout: Duration,
    mut stopping: watch::Receiver<()>,
) {
    _ = stream.set_nodelay(true);
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(head_timeout).max_buf_size(MOST_HEAD);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = stopping.changed() => {}
        () = sleep(CONNECTION_LIFETIME) => {}
    }
    connection.as_mut().graceful_shutdown();
    _ = timeout(GRACE, connection).await;
}
