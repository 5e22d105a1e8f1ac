//! TLS and proxies. Each proxy plays the provider behind it too, so its name is never looked up.
// Elsewhere SSL_CERT_FILE has no effect, and a test cannot add to the system's store.
#![cfg(target_os = "linux")]

use std::io;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::rig::socket::{Socket, header, listen, provide, request, respond, usual};
use crate::rig::*;

const TRUST: &[&str] = &["--trust"];
const HOST: &str = "llm.test";

#[derive(Clone)]
struct Tls(Arc<ServerConfig>);

impl Tls {
    fn new(certificate: &rcgen::Certificate, key: &KeyPair) -> Self {
        #[allow(deprecated, reason = "it is the provider that the program is built with")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        Self(builder.with_no_client_auth().with_single_cert(vec![certificate.der().clone()], key).unwrap().into())
    }

    fn accept(&self, socket: &mut dyn Socket, serve: impl Fn(&mut dyn Socket) -> io::Result<()>) -> io::Result<()> {
        serve(&mut StreamOwned::new(ServerConnection::new(self.0.clone()).unwrap(), socket))
    }

    fn provider(self) -> String {
        format!("https://127.0.0.1:{}", listen(move |socket| self.accept(socket, provide)))
    }
}

fn naming(names: &[&str]) -> CertificateParams {
    CertificateParams::new(names.iter().map(|name| name.to_string()).collect::<Vec<_>>()).unwrap()
}

struct Authority {
    params: CertificateParams,
    key: KeyPair,
    certificate: rcgen::Certificate,
}

impl Authority {
    fn new(name: &str) -> Self {
        let (mut params, key) = (naming(&["127.0.0.1"]), KeyPair::generate().unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self { certificate: params.self_signed(&key).unwrap(), params, key }
    }

    fn issue(&self, params: &CertificateParams) -> Tls {
        let key = KeyPair::generate().unwrap();
        Tls::new(&params.signed_by(&key, &Issuer::from_params(&self.params, &self.key)).unwrap(), &key)
    }

    fn trusted_by_study(&self) -> Study {
        let mut study = Study::new();
        study.write("authority.pem", self.certificate.pem());
        study.env.insert("SSL_CERT_FILE".into(), study.folder.join("authority.pem").display().to_string());
        study
    }
}

fn answers(study: &Study, origin: &str) {
    study.save(&study.campaign_at(origin, 3));
    study.run(TRUST, DONE);
    assert_eq!(study.column("/answer"), vec![json!("Yes"); 3]);
}

#[test]
fn calls_go_over_tls_and_pass_no_proxy_on_loopback() {
    let authority = Authority::new("ours");
    let mut study = authority.trusted_by_study();
    study.env.insert("ALL_PROXY".into(), format!("http://127.0.0.1:{}", listen(|_| Ok(()))));
    answers(&study, &authority.issue(&naming(&["127.0.0.1"])).provider());
}

#[test]
fn each_fault_of_a_certificate_has_its_own_remedy() {
    let authority = Authority::new("ours");
    let mut expired = naming(&["127.0.0.1"]);
    expired.not_after = date_time_ymd(2001, 1, 1);
    let plain = listen(|socket| socket.read(&mut [0; 4096]).and_then(|_| respond(socket, 400, "", "")));
    let cases = [
        (Authority::new("theirs").issue(&naming(&["127.0.0.1"])).provider(), "SSL_CERT_FILE to a PEM file"),
        (authority.issue(&expired).provider(), "renew"),
        (authority.issue(&naming(&[HOST])).provider(), "subjectAltName"),
        (Tls::new(&authority.certificate, &authority.key).provider(), "CA:FALSE"),
        (format!("https://127.0.0.1:{plain}"), "write http://"),
    ];
    let study = authority.trusted_by_study();
    for (origin, remedy) in cases {
        study.save(&study.campaign_at(&origin, 1));
        let items = study.check(&[], CHECK_FAILED).0;
        assert!(items.iter().flat_map(|item| &item.remedy).any(|given| given.contains(remedy)), "{items:#?}");
    }
}

/// Takes a SOCKS 5 client as far as its connection to the provider.
fn socks(socket: &mut dyn Socket) -> io::Result<()> {
    let read = |socket: &mut dyn Socket, count: usize| {
        let mut bytes = vec![0; count];
        socket.read_exact(&mut bytes).map(|()| bytes)
    };
    let methods = read(socket, 2)?[1];
    read(socket, methods.into())?;
    socket.write_all(&[5, 0])?;
    let length = read(socket, 5)?[4];
    assert!(read(socket, usize::from(length) + 2)?.starts_with(HOST.as_bytes()));
    socket.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0])
}

#[test]
fn calls_go_through_each_kind_of_proxy() {
    let authority = Authority::new("ours");
    let tls = authority.issue(&naming(&["127.0.0.1", HOST]));
    for (proxy, scheme) in
        ["http", "https", "socks5h"].into_iter().flat_map(|proxy| [(proxy, "http"), (proxy, "https")])
    {
        let tls = tls.clone();
        let port = listen(move |socket| {
            let behind =
                |socket: &mut dyn Socket| if scheme == "https" { tls.accept(socket, provide) } else { provide(socket) };
            let forward = |socket: &mut dyn Socket| {
                let head = request(socket)?;
                assert_eq!(header(&head, "proxy-authorization"), Some("Basic bWU6cHc="));
                if scheme == "http" {
                    return respond(socket, 200, "connection: close\r\n", usual(&head).to_string());
                }
                assert!(head.starts_with(&format!("CONNECT {HOST}:443 ")) && !head.contains(KEY), "{head}");
                socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").and_then(|()| behind(socket))
            };
            match proxy {
                "http" => forward(socket),
                "https" => tls.accept(socket, forward),
                _ => socks(socket).and_then(|()| behind(socket)),
            }
        });
        let mut study = authority.trusted_by_study();
        let (variable, user) = if proxy == "socks5h" {
            ("ALL_PROXY".into(), "")
        } else {
            (format!("{scheme}_PROXY").to_uppercase(), "me:pw@")
        };
        study.env.insert(variable, format!("{proxy}://{user}127.0.0.1:{port}"));
        answers(&study, &format!("{scheme}://{HOST}"));
    }
}

#[test]
fn a_proxy_that_refuses_is_named_as_the_cause() {
    let mut study = Authority::new("ours").trusted_by_study();
    let port = listen(|socket| request(socket).and_then(|_| respond(socket, 407, "", "")));
    study.env.insert("HTTPS_PROXY".into(), format!("http://127.0.0.1:{port}"));
    study.save(&study.campaign_at(&format!("https://{HOST}"), 1));
    let items = study.check(TRUST, CHECK_FAILED).0;
    assert!(items.iter().flat_map(|item| &item.remedy).any(|remedy| remedy.contains("HTTPS_PROXY")), "{items:#?}");
}

#[test]
fn plain_http_needs_no_certificates() {
    let mut study = Study::new();
    study.write("empty.pem", "");
    study.env.insert("SSL_CERT_FILE".into(), study.folder.join("empty.pem").display().to_string());
    study.env.insert("HTTP_PROXY".into(), format!("http://127.0.0.1:{}", listen(provide)));
    answers(&study, &format!("http://{HOST}"));
}
