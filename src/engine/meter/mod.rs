//! The meter: a provider's endpoints on loopback, through which a program's own calls reach the dispatcher.

mod request;
mod routes;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::{env, io};

use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

pub use self::request::{FailedCall, Metered, MeteredCall};
use self::routes::MeterState;
use crate::digest::Digest;
use crate::provider::Keys;
use crate::steps::MeterAccess;
use crate::stored::Spec;

/// The meter of one unit, on a port and under a token of its own. Both end when it is dropped.
pub struct Meter {
    url: String,
    token: String,
    has_models: bool,
    requests: mpsc::Receiver<Metered>,
    _open: oneshot::Sender<()>,
}

impl Meter {
    pub async fn open(spec: Arc<Spec>, access: &MeterAccess) -> io::Result<Self> {
        let mut secret = [0; 24];
        getrandom::fill(&mut secret).map_err(io::Error::other)?;
        let token = format!("hp-{}", hex::encode(secret));
        let (inbox, requests) = mpsc::channel(1);
        let routes = routes::router(MeterState { spec, access: access.clone(), token: Digest::of(&token), inbox });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let (open, closed) = oneshot::channel();
        tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(async { drop(closed.await) }).into_future());
        Ok(Self { url, token, has_models: !access.models.is_empty(), requests, _open: open })
    }

    /// The variables that point the usual clients here.
    pub fn environment(&self, keys: &Keys) -> Vec<(String, String)> {
        let versioned = format!("{}/v1", self.url);
        // Some clients would send even a loopback request, and its token, to the user's proxy.
        let exempt =
            ["no_proxy", "NO_PROXY"].into_iter().find_map(|name| env::var(name).ok().filter(|set| !set.is_empty()));
        let exempt = match exempt {
            Some(all) if all == "*" => all,
            Some(hosts) => format!("{hosts},127.0.0.1"),
            None => "127.0.0.1".into(),
        };
        let variables = [
            ("OPENAI_BASE_URL", &versioned),
            ("OPENAI_API_BASE", &versioned),
            ("OPENAI_API_KEY", &self.token),
            ("ANTHROPIC_BASE_URL", &self.url),
            ("ANTHROPIC_API_BASE", &self.url),
            ("ANTHROPIC_API_KEY", &self.token),
            ("ANTHROPIC_AUTH_TOKEN", &self.token),
            ("NO_PROXY", &exempt),
            ("no_proxy", &exempt),
        ];
        // Libraries that load `.env` leave a variable alone if it is set, so the program does not pick up the real key.
        let occupied = keys.in_dotenv().filter(|_| self.has_models).map(|name| (name, &self.token));
        occupied.chain(variables).map(|(name, value)| (name.to_owned(), value.clone())).collect()
    }

    /// The program's next request. Cancel-safe.
    pub async fn next(&mut self) -> Option<Metered> {
        self.requests.recv().await
    }
}
