//! What each use of QUIC asks of it.

use std::any::Any;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::congestion::{Controller, ControllerFactory};
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn_proto::{ClientConfig, ServerConfig, TransportConfig};

use crate::Carrier;
use crate::lines::{Cargo, Setup};

/// What a peer may send on streams beyond what has been read: for a door, and for HTTP/3's few bytes.
const MESSAGE_WINDOW: u32 = 1 << 20;
const HTTP_WINDOW: u32 = 64 << 10;

/// The transport has congestion control of its own, and a second one beneath would hold its packets in a queue that it cannot see.
#[derive(Clone, Copy)]
struct Unbounded;

impl Controller for Unbounded {
    fn on_congestion_event(&mut self, _: Instant, _: Instant, _: bool, _: u64) {}

    fn on_mtu_update(&mut self, _: u16) {}

    /// Above 32 bits, nothing is paced either.
    fn window(&self) -> u64 {
        1 << 40
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self)
    }

    fn initial_window(&self) -> u64 {
        self.window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

impl ControllerFactory for Unbounded {
    fn build(self: Arc<Self>, _: Instant, _: u16) -> Box<dyn Controller> {
        Box::new(Self)
    }
}

const fn protocol(carrier: Carrier, cargo: Cargo) -> &'static [u8] {
    match (carrier, cargo) {
        (Carrier::WebTransport, _) => b"h3",
        (_, Cargo::Packets) => b"tickwire/1",
        (_, Cargo::Messages) => b"tickwire-door/1",
    }
}

fn transport(carrier: Carrier, setup: &Setup, listens: bool) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    let (two_way, one_way, window) = match (carrier, setup.cargo) {
        (Carrier::WebTransport, _) => (1, 16u8, HTTP_WINDOW),
        (_, Cargo::Packets) => (0, 0, 0),
        (_, Cargo::Messages) => (1, 0, MESSAGE_WINDOW),
    };
    config
        .max_concurrent_bidi_streams((two_way * u8::from(listens)).into())
        .max_concurrent_uni_streams(one_way.into());
    config
        .receive_window(window.into())
        .stream_receive_window(window.into())
        .send_window(MESSAGE_WINDOW.into());
    // Lines that are of no use are closed by us. A suspended player's is of use while it is silent.
    config.max_idle_timeout(None).initial_rtt(Duration::from_millis(100));
    match setup.cargo {
        Cargo::Packets => {
            config.congestion_controller_factory(Arc::new(Unbounded)).mtu_discovery_config(None);
            config.datagram_send_buffer_size(setup.backlog)
        }
        Cargo::Messages => config.datagram_receive_buffer_size(None),
    };
    config.into()
}

pub(super) fn server(carrier: Carrier, setup: &Setup) -> io::Result<ServerConfig> {
    let mut tls = setup.options.tls.server(protocol(carrier, setup.cargo));
    // The transport refuses a replayed packet itself, as it does on UDP. A door's messages have no such guard.
    if (carrier, setup.cargo) == (Carrier::Quic, Cargo::Packets) {
        tls.max_early_data_size = u32::MAX;
    }
    let mut config =
        ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).map_err(io::Error::other)?));
    config.transport_config(transport(carrier, setup, true));
    Ok(config)
}

pub(super) fn client(carrier: Carrier, setup: &Setup) -> io::Result<ClientConfig> {
    let tls = QuicClientConfig::try_from(setup.options.tls.client(protocol(carrier, setup.cargo)));
    let mut config = ClientConfig::new(Arc::new(tls.map_err(io::Error::other)?));
    config.transport_config(transport(carrier, setup, false));
    Ok(config)
}
