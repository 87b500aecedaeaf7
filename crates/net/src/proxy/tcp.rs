//! Connections. Each direction has a thread that reads and one that writes, so a full link simply blocks the sender.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use socket2::SockRef;
use tickwire_wire::Time;

use super::{Run, Shared, Way};
use crate::waiter::{Waiter, Watched};

const MAX_CLIENTS: usize = 512;
const SEGMENT_LEN: usize = 1448;
/// The most segments under way in one direction.
const WINDOW: usize = 4096;
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// How soon a segment that the link did not take is offered again.
const RETRY: Duration = Duration::from_millis(2);
/// The longest sleep before a thread looks whether the proxy has stopped, and the pause after a failure to accept.
const GLANCE: Duration = Duration::from_millis(100);

/// Bytes, and when they arrive. None at all is the end of the stream.
type Segment = (Time, Vec<u8>);

/// It ends with the last of its threads.
struct Connection {
    shared: Arc<Shared>,
    client: TcpStream,
    server: OnceLock<TcpStream>,
}

pub(super) fn bind(address: SocketAddr, waiter: &Waiter) -> io::Result<(SocketAddr, Run)> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true)?;
    let (local, listener) = (listener.local_addr()?, waiter.watch(listener, 0)?);
    Ok((local, Box::new(move |shared, waiter| accept(&listener, &shared, waiter))))
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("tickwire-proxy".into()).spawn(work).map(drop)
}

fn accept(listener: &Watched<TcpListener>, shared: &Arc<Shared>, mut waiter: Waiter) {
    let mut connections = Vec::<Weak<Connection>>::new();
    while !shared.lock().is_stopping {
        connections.retain(|connection| connection.strong_count() > 0);
        match listener.accept() {
            Ok(_) if connections.len() == MAX_CLIENTS => shared.lock().stats.refused += 1,
            Ok((client, _)) => {
                let ways = shared.welcome(&mut shared.lock());
                let connection =
                    Arc::new(Connection { shared: shared.clone(), client, server: OnceLock::new() });
                connections.push(Arc::downgrade(&connection));
                let spawned = spawn(move || connection.start(ways).unwrap_or_else(|_| connection.fail()));
                shared.lock().stats.refused += u64::from(spawned.is_err());
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                _ = waiter.wait(Instant::now() + GLANCE)
            }
            // With no descriptor to spare the listener stays readable, and trying at once would spin.
            Err(_) => {
                shared.lock().stats.refused += 1;
                thread::sleep(GLANCE);
            }
        }
    }
    connections.iter().filter_map(Weak::upgrade).for_each(|connection| connection.cut());
}

impl Connection {
    fn start(self: &Arc<Self>, ways: [Way; 2]) -> io::Result<()> {
        let server = TcpStream::connect_timeout(&self.shared.server, CONNECT_TIME)?;
        for stream in [&self.client, self.server.get_or_init(|| server)] {
            stream.set_nonblocking(false)?;
            stream.set_nodelay(true)?;
        }
        if self.shared.lock().is_stopping {
            return Err(io::ErrorKind::Interrupted.into());
        }
        for (from, way) in ways.into_iter().enumerate() {
            let ((sender, receiver), [reader, writer]) = (sync_channel(WINDOW), [self.clone(), self.clone()]);
            spawn(move || _ = reader.read(from, way, &sender))?;
            spawn(move || writer.write(1 - from, &receiver).unwrap_or_else(|_| writer.cut()))?;
        }
        Ok(())
    }

    /// The client's is 0.
    fn stream(&self, end: usize) -> &TcpStream {
        [&self.client, self.server.get().expect("its threads start once it is connected")][end]
    }

    fn fail(&self) {
        self.shared.lock().stats.errors += 1;
        self.cut();
    }

    /// Wakes its threads, and has both ends reset.
    fn cut(&self) {
        for stream in [&self.client].into_iter().chain(self.server.get()) {
            _ = SockRef::from(stream).set_linger(Some(Duration::ZERO));
            _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Gives `None` if the proxy has stopped first.
    fn sleep_until(&self, time: Time) -> Option<()> {
        while let Some(left) = Some(time - self.shared.now()).filter(|left| !left.is_zero()) {
            thread::sleep(left.min(GLANCE));
            (!self.shared.lock().is_stopping).then_some(())?;
        }
        Some(())
    }

    /// An error ends the stream as its end does, after what came before it.
    fn read(&self, end: usize, mut way: Way, segments: &SyncSender<Segment>) -> Option<()> {
        let (mut buffer, mut stream) = ([0; SEGMENT_LEN], self.stream(end));
        loop {
            let len = match stream.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.unwrap_or(0),
            };
            while !way.offer(self.shared.now(), &buffer[..len], &mut self.shared.lock(), true) {
                self.sleep_until(self.shared.now() + RETRY)?;
            }
            let arrival = way.pipe.poll(Time::NEVER).expect("the link has taken it");
            segments.send((arrival.at, arrival.bytes.clone())).ok().filter(|()| len > 0)?;
        }
    }

    fn write(&self, end: usize, segments: &Receiver<Segment>) -> io::Result<()> {
        let mut stream = self.stream(end);
        for (at, bytes) in segments {
            self.sleep_until(at).ok_or(io::ErrorKind::Interrupted)?;
            stream.write_all(&bytes)?;
        }
        // The other end may be gone already, and what it sent before that is still under way.
        _ = stream.shutdown(Shutdown::Write);
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.lock().stats.clients -= 1;
    }
}
