//! A player's side of a server.

use std::sync::Mutex;
use std::time::Duration;

use tickwire::client::protocol::{Join, Recipe, RoomId, Target, VOICE, Welcome, transport_config};
use tickwire::client::social::Search;
use tickwire::client::{
    Call, CallError, CallOptions, Code, Connection, Event, Failure, Options, Request, Untyped,
};
use tickwire::net::Host;
use tickwire::transport::PeerId;
use tickwire::wire::{Channel, Message, Route, Wire};

use crate::event::*;
use crate::handles::{TwHandle, open, with};

use crate::link::{Link, TwConfig, code_of};
use crate::memory::{TwBytes, foreign, growing};
use crate::play::{Match, Plan, Planned, plan_for};
use crate::status::*;

/// The most calls that wait for their answers.
const MAX_CALLS: usize = 4096;

/// The request must act once, however often it is sent.
pub const TW_CRITICAL: u32 = 1;
/// Join as a spectator.
pub const TW_WATCH: u32 = 1;
/// Join the only room of that kind and label.
pub const TW_NAMED: u32 = 2;

/// A request. The call that sends it sets `id` and the key.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwCall {
    size: u32,
    route: u32,
    /// `TW_CRITICAL`, if the schema says so.
    flags: u32,
    /// Default 15 s.
    timeout_ms: u32,
    /// For a critical one that repeats a call, of this session or an earlier one: that call's. It then gets the same answer.
    key_high: u64,
    key_low: u64,
    /// That of its `TW_EVENT_ANSWER`.
    id: u64,
}

/// Which room to join: by its id, by its code, or else any of a kind, label and set-up.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwRoom {
    size: u32,
    /// `TW_WATCH` and `TW_NAMED`.
    flags: u32,
    id: u64,
    code: TwBytes,
    kind: TwBytes,
    label: TwBytes,
    setup: TwBytes,
}

growing!(TwCall, TwRoom);

pub(crate) struct Client {
    pub(crate) connection: Connection,
    pub(crate) events: Events,
    calls: Vec<Call<Untyped>>,
    /// How the rooms that it enters are played, and the match in this one.
    pub(crate) plan: Planned,
    pub(crate) game: Option<Match>,
    pub(crate) is_in_match: bool,
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        let status = match failure.code {
            Code::BUSY => TW_ERROR_FULL,
            Code::MALFORMED => TW_ERROR_INVALID,
            _ => TW_ERROR_NOT_NOW,
        };
        fault(status, failure)
    }
}

pub(crate) fn with_client<R>(handle: TwHandle, work: impl FnOnce(&mut Client) -> Outcome<R>) -> Outcome<R> {
    with(handle, "a client", work)
}

/// For a value that has been read from the wire, and so fits it.
pub(crate) fn encoded(value: &impl Wire) -> Vec<u8> {
    value.to_bytes().expect("it has come in that form")
}

impl Client {
    fn call(
        &mut self,
        route: Route,
        is_critical: bool,
        request: &[u8],
        options: CallOptions,
    ) -> Outcome<&Call<Untyped>> {
        if self.calls.len() >= MAX_CALLS {
            return Err(fault(TW_ERROR_FULL, "4,096 calls are waiting for their answers"));
        }
        self.calls.push(self.connection.client.call_untyped(route, is_critical, request, options));
        Ok(&self.calls[self.calls.len() - 1])
    }

    pub(crate) fn ask<R: Request>(&mut self, request: &R, id: Option<&mut u64>) -> Outcome {
        let call = self.call(
            R::ROUTE,
            R::IS_CRITICAL,
            &request.to_bytes().map_err(invalid)?,
            CallOptions::default(),
        )?;
        id.into_iter().for_each(|id| *id = call.number().into());
        Ok(())
    }

    fn tell_answers(&mut self) {
        for call in self.calls.extract_if(.., |call| call.is_answered()) {
            let (code, data) = match call.bytes().expect("it is answered") {
                Ok(response) => (0, response.to_vec()),
                Err(CallError::Game(error)) => (TW_OWN_ERROR, error.to_vec()),
                Err(CallError::Failed(Failure { code, text, .. })) => (code.0.max(1).into(), text.into()),
            };
            self.events.push(TwEvent { id: call.number().into(), code, ..event(TW_EVENT_ANSWER) }, data);
        }
    }

    fn tell_push<M: Message>(&mut self, event: TwEvent, message: &M) {
        self.events.push(TwEvent { route: M::ROUTE.0, ..event }, encoded(message));
    }

    fn tell_welcome(&mut self, code: u32, welcome: &Welcome) {
        let id = welcome.held.map_or(0, |room| room.0);
        self.events.push(TwEvent { code, id, ..event(TW_EVENT_CONNECTED) }, encoded(welcome));
    }

    fn tell(&mut self, news: Event) {
        match news {
            Event::Queued(place) => {
                self.events.push(TwEvent { id: place.into(), ..event(TW_EVENT_QUEUED) }, "")
            }
            Event::Welcomed(welcome) => self.tell_welcome(0, &welcome),
            Event::Rejoined(welcome) => self.tell_welcome(1, &welcome),
            Event::Answered { .. } => self.tell_answers(),
            Event::Push(push) => self
                .events
                .push(TwEvent { route: push.route().0, ..event(TW_EVENT_PUSH) }, push.bytes().to_vec()),
            Event::Presence(presence) => self.tell_push(event(TW_EVENT_PUSH), &presence),
            Event::Left(left) => {
                self.leave_match();
                self.tell_push(event(TW_EVENT_LEFT), &left);
            }
            Event::Entered(entered) => {
                self.game = plan_for(&self.plan, &entered.room).map(Plan::start);
                self.is_in_match = self.game.is_some();
                let seat = entered.seat.map_or(-1, i32::from);
                self.tell_push(TwEvent { id: entered.room.id.0, seat, ..event(TW_EVENT_ENTERED) }, &entered);
                if let (Some(Plan::Hosted(..)), Err(why)) =
                    (plan_for(&self.plan, &entered.room), entered.room.check_is_hosted())
                {
                    self.events.push(event(TW_EVENT_PUT_OUT), why);
                }
            }
            Event::Play { channel, data, .. } => match &mut self.game {
                Some(game) => game.handle_message(self.connection.now(), &data),
                // It is the last of a match that is over.
                None if self.is_in_match => {}
                None => {
                    self.events.push(TwEvent { channel: code_of(channel), ..event(TW_EVENT_MESSAGE) }, data)
                }
            },
            Event::Voice { seat, number, frame, .. } => {
                self.events
                    .push(TwEvent { seat: seat.into(), id: number.into(), ..event(TW_EVENT_VOICE) }, frame);
            }
            Event::Interrupted => self.events.push(event(TW_EVENT_INTERRUPTED), ""),
            Event::Restored => self.events.push(event(TW_EVENT_RESTORED), ""),
            Event::Closed(reason) => {
                self.leave_match();
                tell_closed(0, reason, &mut self.events);
            }
            _ => {}
        }
    }
}

impl Link for Client {
    fn host(&mut self) -> &mut Host {
        &mut self.connection.host
    }

    fn peer(&self, _: u64) -> PeerId {
        self.connection.client.peer()
    }

    fn events(&mut self) -> &mut Events {
        while let Some(news) = self.events.is_empty().then(|| self.connection.poll_event()).flatten() {
            self.tell(news);
        }
        &mut self.events
    }

    fn send(&mut self, _: PeerId, channel: Channel, data: &[u8], wants_receipt: bool) -> Outcome<u64> {
        match channel {
            _ if wants_receipt => return Err(invalid("only a host's messages have receipts")),
            VOICE => self.connection.client.speak(data)?,
            _ => self.connection.client.play(channel, data)?,
        }
        Ok(0)
    }

    fn flush(&mut self) {
        self.connection.flush();
    }

    fn disconnect(&mut self, _: PeerId, _: &str) {
        self.connection.client.close();
    }
}

/// Opens a client of a game server. It connects in the background, and can call from `TW_EVENT_CONNECTED` on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_client_open(config: *const TwConfig, handle: Option<&mut TwHandle>) -> TwStatus {
    run(|| {
        let (config, mut options): (TwConfig, _) = (foreign!(config)?.read()?, Options::default());
        let version =
            u16::try_from(config.version.max(1)).map_err(|_| invalid("`version` is over 65,535"))?;
        (options.versions, options.label) = (version..=version, config.label.parsed("label")?);
        open(handle, || {
            let (addresses, network) =
                (config.addresses.text("addresses")?, config.options(transport_config())?);
            let connection = Connection::open_with(addresses, config.trust()?, options, network)?;
            Ok(Mutex::new(Client {
                connection,
                events: Events::default(),
                calls: Vec::new(),
                plan: None,
                game: None,
                is_in_match: false,
            }))
        })
    })
}

/// Sends a request, as `tw_encode` has made it. Every call gets a `TW_EVENT_ANSWER`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_client_call(client: TwHandle, call: *mut TwCall, request: TwBytes) -> TwStatus {
    run(|| {
        let (out, mut options) = (foreign!(call)?, CallOptions::default());
        let call: TwCall = out.read()?;
        options.timeout = (call.timeout_ms > 0).then(|| Duration::from_millis(call.timeout_ms.into()));
        options.key =
            Some(u128::from(call.key_high) << 64 | u128::from(call.key_low)).filter(|key| *key != 0);
        with_client(client, |client| {
            let sent = client.call(
                Route(call.route),
                call.flags & TW_CRITICAL != 0,
                request.get("request")?,
                options,
            )?;
            out.write(TwCall {
                id: sent.number().into(),
                key_high: (sent.key() >> 64) as u64,
                key_low: sent.key() as u64,
                ..call
            });
            Ok(())
        })
    })
}

/// Gives a call up, so that its answer is `TW_CODE_CANCELLED`. It is `TW_NONE` if it has one already.
#[unsafe(no_mangle)]
pub extern "C" fn tw_client_cancel(client: TwHandle, id: u64) -> TwStatus {
    find(|| {
        with_client(client, |Client { calls, connection, .. }| {
            let call = calls.iter().find(|call| u64::from(call.number()) == id && !call.is_answered());
            Ok(call.map(|call| connection.client.cancel(call)))
        })
    })
}

/// Sends a message that wants no answer.
#[unsafe(no_mangle)]
pub extern "C" fn tw_client_notify(client: TwHandle, route: u32, message: TwBytes) -> TwStatus {
    run(|| {
        with_client(client, |client| {
            Ok(client.connection.client.notify_untyped(Route(route), message.get("message")?)?)
        })
    })
}

/// Calls `Join`, and gives the call's id if `id` is not null. `TW_EVENT_ENTERED` comes before its answer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_client_join(
    client: TwHandle,
    room: *const TwRoom,
    id: Option<&mut u64>,
) -> TwStatus {
    run(|| {
        let room: TwRoom = foreign!(room)?.read()?;
        let (kind, label) = (room.kind.text("kind")?.into(), room.label.text("label")?.into());
        let recipe = Recipe { kind, label, setup: room.setup.get("setup")?.into() };
        let target = match (room.id, room.code.parsed("code")?) {
            (1.., _) => Target::Id(RoomId(room.id)),
            (_, Some(code)) => Target::Code(code),
            _ if room.flags & TW_NAMED != 0 => Target::Named(recipe),
            _ => Target::Any(recipe),
        };
        with_client(client, |client| {
            client.ask(&Join { room: target, watches: room.flags & TW_WATCH != 0 }, id)
        })
    })
}

/// Calls `Search`, in the same way. It ends with `TW_EVENT_ENTERED`, or with a push of `Searching` that says why not.
#[unsafe(no_mangle)]
pub extern "C" fn tw_client_find_match(
    client: TwHandle,
    mode: TwBytes,
    region: TwBytes,
    id: Option<&mut u64>,
) -> TwStatus {
    run(|| {
        let mut search = Search { region: region.text("region")?.into(), ..mode.text("mode")?.into() };
        with_client(client, |client| {
            if let Some((_, Plan::Relayed(build, _) | Plan::Hosted(build, ..))) = &client.plan {
                search.build = build.name().into();
            }
            client.ask(&search, id)
        })
    })
}
