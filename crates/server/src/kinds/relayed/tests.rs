use tickwire_client::protocol::{Join, Recipe};
use tickwire_sync::Build;
use tickwire_wire::TickRate;

use super::*;
use crate::App;
use crate::testing::TestServer;

#[test]
fn a_match_is_ended_once_its_replay_is_too_long() {
    let is_ended = |len: usize| {
        let mut test = TestServer::new(App::new().relays(), 1);
        let (ann, header) =
            (test.join("ann", "wifi"), Header::new(Build::new("test", &[]), 1, TickRate::hertz(60), 1));
        let recipe = Recipe { setup: header.to_bytes().unwrap(), ..Recipe::from("lockstep") };
        let room = test.call(ann, &Join::any(recipe)).unwrap().id;
        let grow = move |relayed: &mut Relayed, context: &mut Context| {
            relayed.replay = vec![0; len];
            relayed.tick(context);
            relayed.close_at != Time::NEVER
        };
        test.on_server(async move |hub| hub.ask(room, grow).await).unwrap()
    };
    assert_eq!([64 << 20, (64 << 20) + 1].map(is_ended), [false, true]);
}
