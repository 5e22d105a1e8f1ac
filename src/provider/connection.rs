//! HTTP clients, and why a connection could not be made.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, io, iter};

use reqwest::Client;
use rustls::CertificateError;

use super::route::Route;
use crate::stored::ConnectionError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Local servers close an idle connection after five seconds. A request that met the close would forfeit its hold.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const MOST_HEADERS: usize = 256;
const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];

/// There is a client for each choice of whether to use TLS, stay on this machine, and reuse connections. Each is built when first needed.
#[derive(Default)]
pub(super) struct Clients([[[Slot; 2]; 2]; 2]);

type Slot = OnceLock<Result<Client, String>>;

impl Clients {
    pub fn get(&self, route: &Route, reuses: bool) -> Result<&Client, &String> {
        let (uses_tls, is_local) = (route.base.scheme() == "https", route.is_local);
        let build = |with_certificates| build(with_certificates, is_local, reuses);
        let slot = &self.0[usize::from(uses_tls)][usize::from(is_local)][usize::from(reuses)];
        let built = || match (uses_tls, is_local) {
            (true, _) => build(true),
            // Loading the system's certificates takes longer than the rest of start-up.
            (false, true) => build(false),
            // A proxy may use TLS, but plain HTTP must also work on a system that has no certificates.
            (false, false) => build(true).or_else(|_| build(false)),
        };
        slot.get_or_init(|| built().map_err(|error| root_cause(&error))).as_ref()
    }
}

fn build(with_certificates: bool, is_local: bool, reuses: bool) -> reqwest::Result<Client> {
    client_builder(with_certificates, is_local).pool_max_idle_per_host(if reuses { usize::MAX } else { 0 }).build()
}

/// A client that follows no redirect and repeats no request.
pub fn client_builder(with_certificates: bool, is_local: bool) -> reqwest::ClientBuilder {
    // An error means only that a provider is installed already.
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but is much lighter to build than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // With HTTP/2 all calls would share a connection: its stream limit would queue them, and one cut forfeit every hold.
    let mut builder = Client::builder()
        .http1_only()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        // A reply is paid for, however untidy its headers.
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_max_headers(MOST_HEADERS);
    if !with_certificates {
        builder = builder.tls_certs_only([]);
    }
    if is_local { builder.no_proxy() } else { builder }
}

/// An error and its causes. `io::Error::source` skips the error that it wraps, so that is taken apart here.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => (*error).source(),
    })
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

impl ConnectionError {
    pub(super) fn of(error: &reqwest::Error, route: &Route) -> Self {
        use CertificateError::*;
        let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
        let has_proxy = || PROXY_VARIABLES.iter().any(|name| is_set(name) || is_set(&name.to_lowercase()));
        match causes(error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(rustls::Error::InvalidCertificate(fault)) => match fault {
                UnknownIssuer | BadSignature => Self::UnknownAuthority,
                Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => Self::OutOfDate,
                NotValidForName | NotValidForNameContext { .. } => Self::WrongName,
                // rustls has no variant of its own for it.
                Other(other) if other.to_string().contains("CaUsedAsEndEntity") => Self::AuthorityAsServer,
                _ => Self::BadCertificate,
            },
            Some(rustls::Error::InvalidMessage(_)) => Self::NoTls,
            Some(_) => Self::Handshake,
            None if !route.is_local && has_proxy() => Self::Proxy,
            None => Self::NoServer,
        }
    }

    /// Includes the transport's error where that adds something.
    pub(super) fn describe(self, error: &reqwest::Error) -> String {
        match self {
            Self::NoServer | Self::Proxy => root_cause(error),
            Self::BadCertificate | Self::Handshake => format!("{self} ({})", root_cause(error)),
            _ => self.to_string(),
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::NoServer => "start the server, or check `base_url` and the network",
            Self::Proxy => "check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY, then `base_url`",
            Self::UnknownAuthority | Self::NoCertificates if cfg!(any(windows, target_vendor = "apple")) => {
                "add the certificate of the server's or the proxy's authority to the system's store"
            }
            Self::UnknownAuthority | Self::NoCertificates => {
                "set SSL_CERT_FILE to a PEM file that holds the certificate of the server's or the proxy's authority"
            }
            Self::AuthorityAsServer => {
                "make it again with `openssl req -x509 -addext basicConstraints=CA:FALSE …`, and trust it with SSL_CERT_FILE"
            }
            Self::OutOfDate => "renew the certificate, or correct this machine's clock",
            Self::WrongName => {
                "use a name in `base_url` that the certificate lists, or add this one to its subjectAltName"
            }
            Self::BadCertificate => "give the server an X.509 version 3 certificate with a subjectAltName",
            Self::NoTls => "write http:// in `base_url` or the proxy's address, or correct the port",
            Self::KeyCommand => "run `key_command` yourself, and see that it prints the key alone",
            Self::Handshake => "check that the server offers TLS 1.2 or 1.3, and wants no client certificate",
        }
    }
}
