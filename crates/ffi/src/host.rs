//! The transport alone.

use std::sync::Mutex;

use tickwire::net::{self, generate_key};
use tickwire::transport::{Config, Event, PeerId, PublicKey, Reason, SendError};
use tickwire::wire::Channel;

use crate::event::*;
use crate::handles::{TwHandle, open, with};
use crate::link::{Link, TwConfig, code_of};
use crate::memory::{TwBuffer, foreign, needed};
use crate::status::*;

pub(crate) struct Host {
    host: net::Host,
    key: Option<PublicKey>,
    events: Events,
}

impl Host {
    fn tell(&mut self, news: Event) {
        let peer = news.peer().to_bits();
        let plain = |kind| TwEvent { peer, ..event(kind) };
        let about = |kind, channel, id| TwEvent { channel: code_of(channel), id, ..plain(kind) };
        match news {
            Event::Connected { .. } => self.events.push(plain(TW_EVENT_CONNECTED), ""),
            Event::Interrupted { .. } => self.events.push(plain(TW_EVENT_INTERRUPTED), ""),
            Event::Restored { .. } => self.events.push(plain(TW_EVENT_RESTORED), ""),
            Event::Message { channel, data, .. } => {
                self.events.push(about(TW_EVENT_MESSAGE, channel, 0), data)
            }
            Event::Receipt { channel, id, .. } => {
                self.events.push(about(TW_EVENT_RECEIPT, channel, id.0), "")
            }
            Event::Unconfirmed { channel, id, data, .. } => {
                self.events.push(about(TW_EVENT_UNCONFIRMED, channel, id.0), data)
            }
            Event::Closed { reason, .. } => tell_closed(peer, reason, &mut self.events),
            _ => {}
        }
    }
}

impl Link for Host {
    fn host(&mut self) -> &mut net::Host {
        &mut self.host
    }

    fn peer(&self, number: u64) -> PeerId {
        PeerId::from_bits(number)
    }

    fn events(&mut self) -> &mut Events {
        while let Some(news) = self.events.is_empty().then(|| self.host.poll_event()).flatten() {
            self.tell(news);
        }
        &mut self.events
    }

    fn send(&mut self, peer: PeerId, channel: Channel, data: &[u8], wants_receipt: bool) -> Outcome<u64> {
        let send = if wants_receipt { net::Host::send_with_receipt } else { net::Host::send };
        send(&mut self.host, peer, channel, data).map(|id| id.0).map_err(|error| match error {
            SendError::Full => fault(TW_ERROR_FULL, error),
            SendError::NotConnected => fault(TW_ERROR_NOT_NOW, error),
            _ => invalid(error),
        })
    }

    fn flush(&mut self) {
        self.host.flush();
    }

    fn disconnect(&mut self, peer: PeerId, why: &str) {
        self.host.close(peer, if why.is_empty() { Reason::Finished } else { Reason::Kicked(why.into()) });
    }
}

/// Opens a host that accepts peers, with the transport alone. Port 0 takes any free one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_host_listen(config: *const TwConfig, handle: Option<&mut TwHandle>) -> TwStatus {
    run(|| {
        let config: TwConfig = foreign!(config)?.read()?;
        open(handle, || {
            let secret = config.key.parsed("key")?.unwrap_or_else(generate_key);
            let key = Some(secret.public_key());
            let host = net::Host::server(
                config.addresses.text("addresses")?,
                secret,
                config.options(Config::default())?,
            )?;
            Ok(Mutex::new(Host { host, key, events: Events::default() }))
        })
    })
}

/// Opens a host that dials one, and gives its number for that peer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_host_dial(
    config: *const TwConfig,
    handle: Option<&mut TwHandle>,
    peer: Option<&mut u64>,
) -> TwStatus {
    run(|| {
        let (config, peer): (TwConfig, _) = (foreign!(config)?.read()?, needed(peer, "peer")?);
        open(handle, || {
            let (host, server) = net::Host::client(
                config.addresses.text("addresses")?,
                config.trust()?,
                config.options(Config::default())?,
            )?;
            *peer = server.to_bits();
            Ok(Mutex::new(Host { host, key: None, events: Events::default() }))
        })
    })
}

/// Gives the addresses and the public key with which a host that listens is dialled.
#[unsafe(no_mangle)]
pub extern "C" fn tw_host_contact(
    host: TwHandle,
    addresses: Option<&mut TwBuffer>,
    key: Option<&mut TwBuffer>,
) -> TwStatus {
    run(|| {
        with(host, "a host", |host: &mut Host| {
            let public = host.key.ok_or_else(|| fault(TW_ERROR_NOT_NOW, "this host does not listen"))?;
            let all = Vec::from_iter(host.host.listening().iter().map(ToString::to_string)).join(",");
            needed(addresses, "addresses")?
                .fill(all.as_bytes())
                .and(needed(key, "key")?.fill(public.to_string().as_bytes()))
        })
    })
}
