use tickwire::client::protocol::Join;
use tickwire::client::social::*;

use super::*;

fn say(to: Audience, text: &str) -> Say {
    Say { to, text: text.into() }
}

#[test]
fn a_line_reaches_its_room_its_team_or_its_party_and_nobody_else() {
    let filter = |_: &Player, _, text: String| {
        if text == "spam" { Err(Failure::new(Code(1000), "no")) } else { Ok(text.replace("darn", "****")) }
    };
    let home = Home::new();
    let mut game = home.serve(live_app().with(Chat::new().filter(filter)), "");
    let all = ["ann", "foe", "mate", "watcher", "friend"].map(|name| game.join(name, "4g"));
    let [ann, _, _, watcher, friend] = all;
    assert_eq!(
        [Audience::Room, Audience::Party].map(|to| code(game.call(friend, &say(to, "hello")))),
        [Code::NOT_FOUND; 2]
    );
    let join = Join::any(protocol::Recipe { setup: vec![0, 1, 0], .."contest".into() });
    all[..3].iter().for_each(|guest| _ = game.call(*guest, &join).unwrap());
    game.call(watcher, &join.watching()).unwrap();
    let party = game.call(ann, &MakeParty).unwrap();
    game.call(friend, &JoinParty(party.code)).unwrap();

    for (to, text) in [(Audience::Room, "<b>darn</b>"), (Audience::Team, "team"), (Audience::Party, "party")]
    {
        game.call(ann, &say(to, text)).unwrap();
    }
    assert_eq!(
        [say(Audience::Room, "spam"), say(Audience::Room, "a\nb")].map(|line| code(game.call(ann, &line))),
        [Code(1000), Code::MALFORMED]
    );
    assert_eq!(code(game.call(watcher, &say(Audience::Room, "he is behind you"))), Code::FORBIDDEN);
    game.run(seconds(1));
    let heard = all
        .map(|guest| Vec::from_iter(game.heard::<Said>(guest).into_iter().map(|said| said.text)).join(" "));
    assert_eq!(heard, ["<b>****</b> team party", "<b>****</b>", "<b>****</b> team", "<b>****</b>", "party"]);
}

#[test]
fn all_hear_the_same_order_and_a_flood_is_cut() {
    let mut game = Game(TestServer::new(App::new().relays().with(Chat::new()), 1));
    let all = ["a", "b", "c"].map(|name| game.join(name, "4g"));
    all.iter().for_each(|guest| _ = game.call(*guest, &Join::any("messages")).unwrap());
    for number in 0..20 {
        all.iter()
            .for_each(|guest| _ = game.client_mut(*guest).call(&say(Audience::Room, &number.to_string())));
        game.run(Duration::from_millis(10));
    }
    game.run(seconds(2));
    let heard = all.map(|guest| game.heard::<Said>(guest));
    let own = Vec::from_iter(heard[0].iter().filter(|said| said.by == "b").map(|said| &*said.text));
    assert!(heard[0] == heard[1] && heard[0] == heard[2] && own == ["0", "1", "2", "3", "4"], "{own:?}");
}
