//! What every server speaks, and what a match tells, for the bindings.

use tickwire::client::protocol::*;
use tickwire::client::social::*;
use tickwire::client::{Code, Failure};
use tickwire::sync::{Change, Header, Note};
use tickwire::wire::{Protocol, ProtocolError};

pub(super) fn protocol() -> Result<Protocol, ProtocolError> {
    let mut protocol = Protocol::new(1..=1)?.with_type::<Welcome>("Welcome").with_type::<Failure>("Failure");
    protocol = protocol.with_type::<Header>("Header").with_type::<Change>("Change").with_type::<Note>("Note");
    macro_rules! add {
        ($with:ident: $($message:ty),*) => {$(protocol = protocol.$with::<$message>()?;)*};
    }
    add!(with_request: Ping, Create, Join, List, Reserve, Leave, Report);
    add!(with_request: Search, StopSearch, Accept, MakeParty, Invite, JoinParty, LeaveParty, Expel, Say);
    add!(with: Refused, Draining, Presence, Entered, Left, Verdict, Reset, Granted, Seen);
    add!(with: Searching, Party, Invited, Said, Announced);
    Ok(protocol)
}

pub(super) fn codes() -> Vec<Code> {
    (1..1000).map(Code).filter(|code| code.name() != "OTHER").collect()
}
