use std::any::Any;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::congestion::{Controller, ControllerFactory};
use quinn_proto::rustls::RootCertStore;
use quinn_proto::rustls::pki_types::PrivatePkcs8KeyDer;
use quinn_proto::{
    AckFrequencyConfig, ClientConfig, Connection, ConnectionHandle, DatagramEvent, Dir, Endpoint,
    EndpointConfig, ServerConfig, StreamId, TransportConfig,
};
use tickwire::wire::Time;

use super::{End, Pair, Sink};

const ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tuning {
    /// No congestion control, and its own ack policy: the least CPU.
    Throughput,
    /// No congestion control, and every packet acked within 1 ms: the least delay.
    Latency,
    /// Cubic. Flow control never holds it back.
    Cubic,
}

#[derive(Clone)]
struct Unlimited;

impl Controller for Unlimited {
    fn on_congestion_event(&mut self, _: Instant, _: Instant, _: bool, _: u64) {}
    fn on_mtu_update(&mut self, _: u16) {}
    fn window(&self) -> u64 {
        1 << 30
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

impl ControllerFactory for Unlimited {
    fn build(self: Arc<Self>, _: Instant, _: u16) -> Box<dyn Controller> {
        Box::new(Self)
    }
}

/// One stream each way. Messages all have one length, which both ends know, so they need no framing.
struct Quinn {
    endpoint: Endpoint,
    connection: Option<(ConnectionHandle, Connection)>,
    origin: Instant,
    outgoing: Option<StreamId>,
    incoming: Option<StreamId>,
    message_len: usize,

    unwritten: Vec<u8>,
    unread: Vec<u8>,
    buffer: Vec<u8>,
    /// Something has happened since the last flush.
    busy: bool,
    timeout: Option<Instant>,
}

pub fn pair(tuning: Tuning, message_len: usize) -> Pair {
    ends(tuning, message_len).map(|end| end as _)
}

pub fn ends(tuning: Tuning, message_len: usize) -> [Box<dyn End + Send>; 2] {
    let mut transport = TransportConfig::default();
    if tuning != Tuning::Cubic {
        transport.congestion_controller_factory(Arc::new(Unlimited)).mtu_discovery_config(None);
    }
    if tuning == Tuning::Cubic {
        transport.stream_receive_window((64u32 << 20).into());
    }
    if tuning == Tuning::Latency {
        let mut acks = AckFrequencyConfig::default();
        acks.ack_eliciting_threshold(0u32.into()).max_ack_delay(Some(Duration::from_millis(1)));
        transport.ack_frequency_config(Some(acks));
    }
    let transport = Arc::new(transport);
    let certified = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let (certificate, key) =
        (certified.cert.der(), PrivatePkcs8KeyDer::from(certified.signing_key.serialize_der()));
    let mut server = ServerConfig::with_single_cert(vec![certificate.clone()], key.into()).unwrap();
    server.transport_config(transport.clone());
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let mut client = ClientConfig::with_root_certificates(Arc::new(roots)).unwrap();
    client.transport_config(transport);

    let origin = Instant::now();
    [None, Some(Arc::new(server))].map(|server| {
        let dials = server.is_none();
        let mut endpoint =
            Endpoint::new(Arc::new(EndpointConfig::default()), server, true, Some([dials.into(); 32]));
        let connection =
            dials.then(|| endpoint.connect(origin, client.clone(), ADDRESS, "localhost").unwrap());
        let (unwritten, unread, buffer) = Default::default();
        Box::new(Quinn {
            endpoint,
            connection,
            origin,
            outgoing: None,
            incoming: None,
            message_len,

            unwritten,
            unread,
            buffer,
            busy: true,
            timeout: None,
        }) as _
    })
}

impl Quinn {
    fn write(&mut self, bytes: &[u8]) -> usize {
        let Some((_, connection)) = &mut self.connection else { return 0 };
        self.outgoing = self.outgoing.or_else(|| connection.streams().open(Dir::Uni));
        self.outgoing.map_or(0, |stream| connection.send_stream(stream).write(bytes).unwrap_or(0))
    }
}

impl End for Quinn {
    fn send(&mut self, _: Time, message: &[u8]) -> bool {
        if !self.unwritten.is_empty() {
            return false;
        }
        let written = self.write(message);
        self.unwritten.extend_from_slice(&message[written..]);
        self.busy = true;
        true
    }

    fn input(&mut self, _: Time, arrival: Time, datagram: &mut [u8]) {
        let now = self.origin + (arrival - Time::ZERO);
        self.buffer.clear();
        match self.endpoint.handle(now, ADDRESS, None, None, datagram[..].into(), &mut self.buffer) {
            Some(DatagramEvent::ConnectionEvent(_, event)) => {
                self.connection.as_mut().unwrap().1.handle_event(event)
            }
            Some(DatagramEvent::NewConnection(incoming)) => {
                self.connection = self.endpoint.accept(incoming, now, &mut self.buffer, None).ok();
            }
            _ => {}
        }
        self.busy = true;
    }

    fn receive(&mut self, _: Time, messages: Sink<'_>) {
        let Some((_, connection)) = self.connection.as_mut().filter(|_| self.busy) else { return };
        while connection.poll().is_some() {}
        self.incoming = self.incoming.or_else(|| connection.streams().accept(Dir::Uni));
        let Some(stream) = self.incoming else { return };
        let mut stream = connection.recv_stream(stream);
        let mut chunks = stream.read(true).unwrap();
        while let Ok(Some(chunk)) = chunks.next(usize::MAX) {
            self.unread.extend_from_slice(&chunk.bytes);
        }
        _ = chunks.finalize();
        self.unread.chunks_exact(self.message_len).for_each(messages);
        self.unread.drain(..self.unread.len() / self.message_len * self.message_len);
    }

    fn flush(&mut self, now: Time, datagrams: Sink<'_>) {
        let now = self.origin + (now - Time::ZERO);
        let timed_out = self.timeout.is_some_and(|timeout| timeout <= now);
        if !std::mem::take(&mut self.busy) && !timed_out {
            return;
        }
        if !self.unwritten.is_empty() {
            let mut rest = std::mem::take(&mut self.unwritten);
            self.unwritten = rest.split_off(self.write(&rest));
        }
        let Some((handle, connection)) = &mut self.connection else { return };
        if timed_out {
            connection.handle_timeout(now);
        }

        while let Some(event) = connection.poll_endpoint_events() {
            if let Some(answer) = self.endpoint.handle_event(*handle, event) {
                connection.handle_event(answer);
            }
        }
        self.buffer.clear();
        while let Some(sent) = connection.poll_transmit(now, 1, &mut self.buffer) {
            datagrams(&self.buffer[..sent.size]);
            self.buffer.clear();
        }
        self.timeout = connection.poll_timeout();
    }

    fn deadline(&self) -> Time {
        self.timeout.map_or(Time::NEVER, |timeout| (Time::ZERO + (timeout - self.origin)).plus_micros(1))
    }

    fn is_connected(&mut self) -> bool {
        self.connection.as_ref().is_some_and(|(_, connection)| !connection.is_handshaking())
    }
}
