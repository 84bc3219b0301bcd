//! The protocol's stdio transport, one message to a line, towards a client or a server.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::JsonRpcMessage;
use rmcp::service::{RxJsonRpcMessage, ServiceRole, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader, Empty};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::mpsc;

use super::message::{Envelope, Incoming, LONGEST_MESSAGE};

/// Like rmcp's own transport, but it reads each line as an [`Incoming`], so that a malformed one is answered.
pub(super) struct StdioTransport<R: ServiceRole, W: AsyncWrite> {
    writer: AsyncRwTransport<R, Empty, W>,
    incoming: mpsc::Receiver<Incoming<R>>,
    server: Option<ProcessGroup>,
}

impl<R: ServiceRole, W: AsyncWrite + Send + Unpin + 'static> StdioTransport<R, W> {
    pub(super) fn new(reader: impl AsyncRead + Send + Unpin + 'static, writer: W) -> Self {
        let (sender, incoming) = mpsc::channel(1);
        tokio::spawn(async move {
            let mut reader = BufReader::new(reader);
            while let Some(message) = tokio::select! {
                message = read_line(&mut reader) => message,
                () = sender.closed() => None,
            } {
                _ = sender.send(message).await;
            }
        });
        Self { writer: AsyncRwTransport::new(tokio::io::empty(), writer), incoming, server: None }
    }
}

impl StdioTransport<RoleClient, ChildStdin> {
    /// Starts a server, which ends with the transport. Also gives its process id.
    pub(super) fn spawn(mut command: Command) -> io::Result<(Self, u32)> {
        let mut leader = command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0).spawn()?;
        let (Some(output), Some(input), Some(id)) = (leader.stdout.take(), leader.stdin.take(), leader.id())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let server = ProcessGroup { leader, id: id.try_into().ok().and_then(Pid::from_raw) };
        Ok((Self { server: Some(server), ..Self::new(output, input) }, id))
    }
}

/// `None` at the end of the input.
async fn read_line<R: ServiceRole>(reader: &mut BufReader<impl AsyncRead + Unpin>) -> Option<Incoming<R>> {
    let mut too_long = None::<Envelope>;
    loop {
        let mut part = Vec::new();
        (&mut *reader)
            .take(LONGEST_MESSAGE as u64)
            .read_until(b'\n', &mut part)
            .await
            .ok()
            .filter(|read| *read > 0)?;
        let is_last = part.ends_with(b"\n");
        if is_last && too_long.is_none() {
            return Some(Incoming::read(&part));
        }
        too_long.get_or_insert_default().scan(&part);
        if is_last {
            return Some(too_long?.unreadable(&format!("it is longer than {} MiB", LONGEST_MESSAGE >> 20)));
        }
    }
}

impl<R: ServiceRole, W: AsyncWrite + Send + Unpin + 'static> Transport<R> for StdioTransport<R, W> {
    type Error = io::Error;

    fn send(&mut self, item: TxJsonRpcMessage<R>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.writer.send(item)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<R>> {
        loop {
            match self.incoming.recv().await? {
                Incoming::Message(message) => return Some(*message),
                // In a task of its own, since rmcp may cancel this future at any wait.
                Incoming::BadRequest(error, id) => {
                    drop(tokio::spawn(self.writer.send(JsonRpcMessage::error(error, id))))
                }
                Incoming::Ignored => {}
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        let closed = self.writer.close().await;
        if let Some(server) = self.server.take() {
            server.stop().await;
        }
        closed
    }
}

/// A server, with whatever it has started. Dropping this kills them.
struct ProcessGroup {
    leader: Child,
    /// `None` once all have ended, when the number may go to another process.
    id: Option<Pid>,
}

impl ProcessGroup {
    const GRACE: Duration = Duration::from_secs(2);

    /// The protocol's way to end a server whose input is closed: wait, then SIGTERM, then SIGKILL.
    async fn stop(mut self) {
        if tokio::time::timeout(Self::GRACE, self.wait()).await.is_err() {
            self.signal(Signal::TERM);
            _ = tokio::time::timeout(Self::GRACE, self.wait()).await;
        }
    }

    async fn wait(&mut self) {
        _ = self.leader.wait().await;
        while self.id.is_some_and(|id| test_kill_process_group(id).is_ok()) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.id = None;
    }

    fn signal(&self, signal: Signal) {
        _ = self.id.map(|id| kill_process_group(id, signal));
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
