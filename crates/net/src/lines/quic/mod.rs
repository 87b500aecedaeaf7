//! QUIC: a host's packets as datagrams, bare or in WebTransport, and a door's messages on one stream.

mod config;
#[cfg(feature = "webtransport")]
mod http3;
mod link;
#[cfg(feature = "webtransport")]
mod qpack;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use bytes::BytesMut;
use quinn_proto::{Connection, ConnectionHandle, DatagramEvent, Endpoint, EndpointEvent, Transmit};
use tickwire_wire::Time;

use self::link::Link;
use super::hub::{Switch, Vacancy};
use super::way::{Setup, Turn, Way};
use crate::Carrier;
use crate::address::Route;
use crate::carrier::Address;

pub(super) struct Quic {
    socket: Arc<UdpSocket>,
    carrier: Carrier,
    setup: Arc<Setup>,
    endpoint: Endpoint,
    links: BTreeMap<u64, (ConnectionHandle, Link)>,
    numbers: HashMap<ConnectionHandle, u64>,
}

fn send(socket: &Arc<UdpSocket>, transmit: &Transmit, bytes: &[u8], turn: &mut Turn) {
    let to = Route::to(transmit.destination);
    turn.outbox.send(
        socket,
        Route { local: transmit.src_ip.unwrap_or(to.local), ..to },
        &bytes[..transmit.size],
    );
}

impl Quic {
    pub(super) fn new(
        socket: Arc<UdpSocket>,
        carrier: Carrier,
        listens: bool,
        setup: &Arc<Setup>,
    ) -> io::Result<Self> {
        let server = listens.then(|| config::server(carrier, setup).map(Arc::new)).transpose()?;
        let endpoint = Endpoint::new(Arc::default(), server, cfg!(target_os = "linux"), None);
        Ok(Self {
            socket,
            carrier,
            setup: setup.clone(),
            endpoint,
            links: BTreeMap::new(),
            numbers: HashMap::new(),
        })
    }

    fn add(
        &mut self,
        number: u64,
        (handle, connection): (ConnectionHandle, Connection),
        dialled: Option<Address<'_>>,
    ) {
        self.numbers.insert(handle, number);
        self.links.insert(
            number,
            (handle, Link::new(connection, &self.socket, self.carrier, dialled, &self.setup)),
        );
    }
}

impl Switch for Quic {
    fn handle(&mut self, from: Route, datagram: &mut [u8], vacancy: Vacancy, turn: &mut Turn) -> Option<u64> {
        let (now, mut answer) = (self.setup.origin + (turn.now - Time::ZERO), Vec::new());
        let called = Some(from.local).filter(|ip| !ip.is_unspecified());
        let transmit = match self.endpoint.handle(
            now,
            from.remote,
            called,
            None,
            BytesMut::from(&*datagram),
            &mut answer,
        )? {
            DatagramEvent::ConnectionEvent(handle, event) => {
                let number = *self.numbers.get(&handle)?;
                let connection = &mut self.links.get_mut(&number)?.1.connection;
                connection.handle_event(event);
                // The endpoint hears of the end once, when the line is closed.
                while let Some(event) = connection.poll_endpoint_events().filter(|event| !event.is_drained())
                {
                    self.endpoint
                        .handle_event(handle, event)
                        .into_iter()
                        .for_each(|it| connection.handle_event(it));
                }
                return Some(number);
            }
            DatagramEvent::NewConnection(incoming) if vacancy.is_crowded && incoming.may_retry() => {
                self.endpoint.retry(incoming, &mut answer).expect("it may")
            }
            DatagramEvent::NewConnection(incoming) => {
                match self.endpoint.accept(incoming, now, &mut answer, None) {
                    Ok(accepted) => {
                        self.add(vacancy.number, accepted, None);
                        return Some(vacancy.number);
                    }
                    Err(refusal) => {
                        turn.stats.count(link::ending(&refusal.cause));
                        refusal.response?
                    }
                }
            }
            DatagramEvent::Response(transmit) => transmit,
        };
        send(&self.socket, &transmit, &answer, turn);
        None
    }

    fn dial(
        &mut self,
        number: u64,
        remote: SocketAddr,
        address: Address<'_>,
        turn: &mut Turn,
    ) -> io::Result<()> {
        let (now, config) =
            (self.setup.origin + (turn.now - Time::ZERO), config::client(self.carrier, &self.setup)?);
        let dialled = self.endpoint.connect(now, config, remote, &crate::tls::server_name(address)?.to_str());
        self.add(number, dialled.map_err(io::Error::other)?, Some(address));
        Ok(())
    }

    fn way(&mut self, number: u64) -> Option<&mut dyn Way> {
        Some(&mut self.links.get_mut(&number)?.1)
    }

    fn close(&mut self, number: u64, turn: &mut Turn) {
        if let Some((handle, link)) = self.links.remove(&number) {
            link.close(turn);
            self.numbers.remove(&handle);
            self.endpoint.handle_event(handle, EndpointEvent::drained());
        }
    }
}
