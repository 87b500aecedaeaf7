//! For a program that serves TLS of its own beside the carriers.

use crate::Tls;

/// Settings that show the same certificate, renewed and reloaded as it is, and offer one protocol such as `http/1.1`.
pub fn server_config(tls: &Tls, protocol: &str) -> rustls::ServerConfig {
    tls.server(protocol.as_bytes())
}
