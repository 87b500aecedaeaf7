//! TLS, for `wss://`, `quic://` and `https://`.

mod certificates;
mod pins;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::server::ServerSessionMemoryCache;
use rustls::{AlertDescription, ClientConfig, ServerConfig};

use self::certificates::Certificates;
use self::pins::Pins;
use crate::Ending;
use crate::carrier::Address;
use crate::random::since_1970;

/// How many tickets a listener remembers. Each lets a client resume once, so early data cannot be replayed.
const TICKETS: usize = 8192;

#[allow(
    deprecated,
    reason = "it has no post-quantum key exchange, and neither has the transport, which is on ring too"
)]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The SHA-256 of a certificate, which a browser takes in `serverCertificateHashes`. It prints as hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CertificateHash(pub [u8; 32]);

impl CertificateHash {
    fn of(certificate: &[u8]) -> Self {
        Self(
            ring::digest::digest(&ring::digest::SHA256, certificate)
                .as_ref()
                .try_into()
                .expect("it has 256 bits"),
        )
    }
}

impl fmt::Display for CertificateHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// A file that holds no certificate or key that works.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot use {path:?}: {cause}")]
pub struct TlsError {
    path: PathBuf,
    cause: String,
}

/// The certificate that a server shows, and those that a client accepts. Clones share the certificate, and a client's
/// tickets for resuming.
///
/// By default a server makes its own, of the kind that browsers accept by its [hash](Self::hashes), and changes it every
/// six days. A [`Host`](crate::Host) that dials accepts any, since its own handshake proves the server inside TLS.
#[derive(Clone, Debug, Default)]
pub struct Tls {
    certificates: Arc<Certificates>,
    pins: Arc<Pins>,
    /// By their protocol.
    clients: Arc<Mutex<BTreeMap<&'static [u8], Arc<ClientConfig>>>>,
    #[cfg(feature = "websocket")]
    web_server: Arc<std::sync::OnceLock<Arc<ServerConfig>>>,
}

impl Tls {
    /// Shows a real certificate, from PEM files. New connections get a changed one within a second. While the files
    /// do not work, as when only one has been replaced, the last that did is shown.
    pub fn from_files(chain: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Result<Self, TlsError> {
        Ok(Self {
            certificates: Certificates::from_files([chain.into(), key.into()])?.into(),
            ..Self::default()
        })
    }

    /// Makes a client accept only a server that holds one of these certificates. A [`Door`](crate::Door) that dials needs it.
    #[must_use]
    pub fn pin(self, hashes: impl Into<Vec<CertificateHash>>) -> Self {
        Self { pins: Pins(Some(hashes.into())).into(), clients: Arc::default(), ..self }
    }

    /// That of the certificate which is shown now, and if it is self-made, that of the next. Together those are good for six days.
    pub fn hashes(&self) -> Vec<CertificateHash> {
        self.certificates.at(since_1970()).0.iter().map(|key| CertificateHash::of(&key.cert[0])).collect()
    }

    /// Why the files have not been taken since they last changed.
    pub fn reload_error(&self) -> Option<TlsError> {
        self.certificates.at(since_1970()).1
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.pins.0.is_some()
    }

    pub(crate) fn server(&self, protocol: &[u8]) -> ServerConfig {
        let builder =
            ServerConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions();
        let mut config = builder
            .expect("ring has both")
            .with_no_client_auth()
            .with_cert_resolver(self.certificates.clone());
        (config.alpn_protocols, config.session_storage) =
            (vec![protocol.into()], ServerSessionMemoryCache::new(TICKETS));
        config
    }

    pub(crate) fn client(&self, protocol: &'static [u8]) -> Arc<ClientConfig> {
        let make = || {
            let builder =
                ClientConfig::builder_with_provider(provider().into()).with_safe_default_protocol_versions();
            let builder = builder
                .expect("ring has both")
                .dangerous()
                .with_custom_certificate_verifier(self.pins.clone());
            let mut config = builder.with_no_client_auth();
            // It is used only where the server offers it, and only by QUIC.
            (config.alpn_protocols, config.enable_early_data) =
                (vec![protocol.into()], protocol != b"http/1.1");
            config.into()
        };
        self.clients.lock().expect("nothing panics with it").entry(protocol).or_insert_with(make).clone()
    }

    /// One end of a connection for a WebSocket.
    #[cfg(feature = "websocket")]
    pub(crate) fn start(&self, dialled: Option<Address<'_>>) -> io::Result<rustls::Connection> {
        let server = || self.web_server.get_or_init(|| self.server(b"http/1.1").into()).clone();
        match dialled {
            Some(to) => {
                rustls::ClientConnection::new(self.client(b"http/1.1"), server_name(to)?).map(Into::into)
            }
            None => rustls::ServerConnection::new(server()).map(Into::into),
        }
        .map_err(io::Error::other)
    }
}

pub(crate) fn server_name(Address { host, .. }: Address<'_>) -> io::Result<ServerName<'static>> {
    let name = host.rsplit_once(':').map_or(host, |(name, _)| name).trim_matches(['[', ']']);
    ServerName::try_from(name.to_owned()).map_err(io::Error::other)
}

/// What an alert, sent or received, says of a connection.
pub(crate) fn alert_ending(alert: AlertDescription) -> Ending {
    use AlertDescription::{AccessDenied, BadCertificate, CertificateExpired, CertificateUnknown, UnknownCA};
    match alert {
        AccessDenied | BadCertificate | CertificateExpired | CertificateUnknown | UnknownCA => {
            Ending::BadCertificate
        }
        _ => Ending::WrongProtocol,
    }
}

#[cfg(feature = "websocket")]
pub(crate) fn ending(error: &rustls::Error) -> Ending {
    match error {
        rustls::Error::InvalidCertificate(_) => Ending::BadCertificate,
        rustls::Error::AlertReceived(alert) => alert_ending(*alert),
        _ => Ending::WrongProtocol,
    }
}
