//! A server that is a child process, with one message on each line.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};

use super::rpc::{self, Incoming, MAX_REPLY_BYTES, McpError};
use crate::steps::process::{ProcessGroup, command, keep_errors, shown_errors};
use crate::stored::Program;

/// How long a server has to exit by itself once its input is closed.
const GRACE: Duration = Duration::from_millis(500);

type Waiter = oneshot::Sender<Result<Value, McpError>>;
/// A request has a waiter, and any other message has none.
type Outgoing = (Value, Option<Waiter>);

/// Dropping it ends the server and its descendants.
pub struct StdioTransport {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    end: Arc<OnceLock<McpError>>,
}

impl StdioTransport {
    pub fn start(program: &Program, folder: &Path) -> Result<Self, McpError> {
        let started = ProcessGroup::start(&mut command(program, folder));
        let name = || rpc::shown(program.command.first().map_or("", String::as_str));
        let (child, group) = started.map_err(|error| McpError::NotStarted(format!("`{}`: {error}", name())))?;
        let (outgoing, mut queue) = mpsc::unbounded_channel();
        let transport = Self { outgoing, end: Arc::default() };
        let (answers, end) = (transport.outgoing.downgrade(), transport.end.clone());
        tokio::spawn(async move {
            let waiters = Waiters::default();
            let _ = end.set(serve(child, &mut queue, answers, &waiters).await);
            // Only now are the waiters dropped, so each of them finds the cause.
            drop((group, waiters, queue));
        });
        Ok(transport)
    }

    pub fn notify(&self, message: Value) {
        // If the server has ended, the next request says so.
        let _ = self.outgoing.send((message, None));
    }

    pub async fn request(&self, message: Value) -> Result<Value, McpError> {
        let (waiter, reply) = oneshot::channel();
        let _ = self.outgoing.send((message, Some(waiter)));
        reply.await.unwrap_or_else(|_| Err(self.end.get().cloned().unwrap_or(McpError::Ended(String::new()))))
    }
}

#[derive(Default)]
struct Waiters(Mutex<HashMap<u64, Waiter>>);

impl Waiters {
    fn with<T>(&self, change: impl FnOnce(&mut HashMap<u64, Waiter>) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Passes messages both ways until either side ends, and gives the cause.
async fn serve(
    mut child: Child,
    queue: &mut mpsc::UnboundedReceiver<Outgoing>,
    answers: mpsc::WeakUnboundedSender<Outgoing>,
    waiters: &Waiters,
) -> McpError {
    let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped")
    };
    let mut error_tail = Vec::new();
    let listen = async {
        tokio::try_join!(read(output, answers, waiters), async {
            keep_errors(errors, &mut error_tail).await.map_err(|_| McpError::Flooded)
        })
    };
    let leave = async {
        tokio::select! {
            () = write(input, queue, waiters) => {}
            _ = child.wait() => {}
        }
        tokio::time::sleep(GRACE).await;
    };
    let flood = tokio::select! {
        listened = listen => listened.err(),
        () = leave => None,
    };
    flood.unwrap_or_else(|| McpError::Ended(shown_errors(&error_tail)))
}

async fn write(mut input: ChildStdin, queue: &mut mpsc::UnboundedReceiver<Outgoing>, waiters: &Waiters) {
    while let Some((message, waiter)) = queue.recv().await {
        waiters.with(|waiters| waiters.extend(message["id"].as_u64().zip(waiter)));
        if input.write_all(format!("{message}\n").as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn read(
    output: ChildStdout,
    answers: mpsc::WeakUnboundedSender<Outgoing>,
    waiters: &Waiters,
) -> Result<(), McpError> {
    let mut output = BufReader::new(output).take(MAX_REPLY_BYTES as u64);
    loop {
        let mut line = Vec::new();
        let bytes = output.read_until(b'\n', &mut line).await.unwrap_or(0);
        if output.limit() == 0 {
            return Err(McpError::Flooded);
        } else if bytes == 0 {
            return Ok(());
        }
        match rpc::read(&line) {
            Incoming::Reply { id, result } => {
                if let Some(waiter) = waiters.with(|waiters| waiters.remove(&id)) {
                    output.set_limit(MAX_REPLY_BYTES as u64);
                    let _ = waiter.send(result);
                }
            }
            Incoming::Asked(answer) => drop(answers.upgrade().map(|answers| answers.send((answer, None)))),
            Incoming::Other => {}
        }
        // Lines that are already in the buffer would otherwise keep the thread from the run's calls.
        tokio::task::coop::consume_budget().await;
    }
}
