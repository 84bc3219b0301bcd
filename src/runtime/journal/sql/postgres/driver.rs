//! Runs the asynchronous PostgreSQL client for blocking callers. One background thread serves every socket.
//!
//! The blocking `postgres` crate runs a socket only during a call. So it cannot see that an idle connection has
//! gone, send several statements in one trip or give up on a silent server, and it panics in asynchronous code.

use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle};
use tokio::task::AbortHandle;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::runtime::journal::locked;

/// For each host, unless the URL says otherwise.
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Aborting the handle closes the socket at once.
pub(crate) fn connect(config: Config, tls: MakeRustlsConnect) -> Result<(Client, AbortHandle), String> {
    let (sender, receiver) = mpsc::channel();
    let each = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
    let longest = each.saturating_mul(config.get_hosts().len().try_into().unwrap_or(u32::MAX));
    let task = handle().map_err(|error| format!("cannot start a thread: {error}"))?.spawn(async move {
        match config.connect(tls).await {
            Ok((client, socket)) => {
                _ = sender.send(Ok(client));
                _ = socket.await;
            }
            Err(error) => _ = sender.send(Err(with_advice(explain(&error)))),
        }
    });
    let silent = |_| Err(format!("it did not answer within {} s", longest.as_secs()));
    let client = receiver.recv_timeout(longest).unwrap_or_else(silent).inspect_err(|_| task.abort())?;
    Ok((client, task.abort_handle()))
}

/// The server's `DETAIL` is left out, since it can quote a row.
pub(crate) fn explain(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(said), _) => said.message().to_owned(),
        (None, _) if error.is_closed() => "the connection was lost".to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn with_advice(problem: String) -> String {
    let advice = [
        ("does not support TLS", "on a network that you trust, add sslmode=disable to the URL"),
        ("UnknownIssuer", "name the issuer's certificate with sslrootcert=FILE in the URL"),
        ("password missing", "put it in the URL, or in PGPASSWORD"),
        ("too many clients", "raise the server's max_connections, or lower pool_size in the URL"),
    ];
    match advice.iter().find(|(sign, _)| problem.contains(sign)) {
        Some((_, advice)) => format!("{problem}; {advice}"),
        None => problem,
    }
}

/// The background thread's runtime, which is started on first use.
fn handle() -> std::io::Result<Handle> {
    /// With the process that started it, since a thread does not survive a fork.
    static RUNNING: Mutex<Option<(u32, Handle)>> = Mutex::new(None);
    let (mut running, process) = (locked(&RUNNING), std::process::id());
    if let Some((_, handle)) = running.as_ref().filter(|(owner, _)| *owner == process) {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new()
        .name("postgres".to_owned())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    *running = Some((process, handle.clone()));
    Ok(handle)
}

struct ThreadWaker(Thread);

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Blocks until the future is ready. `None` if it makes no progress for as long as `silence`.
pub(crate) fn block_on<T>(silence: Duration, future: impl Future<Output = T>) -> Option<T> {
    let waker = Waker::from(Arc::new(ThreadWaker(thread::current())));
    let (mut future, mut is_last) = (pin!(future), false);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return Some(value),
            Poll::Pending if is_last => return None,
            Poll::Pending => {}
        }
        let start = Instant::now();
        thread::park_timeout(silence);
        is_last = start.elapsed() >= silence;
    }
}
