use tickwire::client::protocol::{Join, Leave, Verdict};
use tickwire::services::results;
use tickwire::wire::Channel;

use super::*;

pub(super) fn duels() -> String {
    mode("duel", 2, 1, "window = 4000")
}

pub(super) fn board(game: &mut Game, login: &Value) -> Vec<(u64, String, u64)> {
    let top = game.get(login, "/v1/leaderboards/duel")["top"].take();
    top.as_array()
        .unwrap()
        .iter()
        .map(|it| (it["rank"].as_u64().unwrap(), text(&it["name"]).into(), it["rating"].as_u64().unwrap()))
        .collect()
}

pub(super) fn named(game: &mut Game, name: &str) -> (Guest, Value) {
    let (guest, login) = game.player(name);
    game.ok(&login, "PUT /v1/account/name", json!({ "name": name }));
    (guest, login)
}

#[test]
fn a_result_is_stored_once_and_moves_ratings_and_the_leaderboard() {
    let home = Home::new();
    let mut game = home.serve(live_app(), &duels());
    let [(ann, as_ann), (bob, as_bob), (cat, as_cat), (dan, _)] =
        ["ann", "bob", "cat", "dan"].map(|name| named(&mut game, name));
    assert_eq!(game.get(&as_ann, "/v1/ratings/duel"), json!({ "standing": null }));
    let room = game.contest("duel", &[ann, bob], None);
    assert_eq!(game.heard::<Verdict>(bob).len(), 1);
    game.contest("duel", &[cat, dan], Some("Draw by agreement"));
    game.contest("duel", &[cat, dan], Some("the server's own words"));
    assert_eq!(
        board(&mut game, &as_bob).iter().map(|it| (it.0, it.2)).collect::<Vec<_>>(),
        [(1, 1520), (2, 1500), (2, 1500), (4, 1480)]
    );
    game.contest("duel", &[bob, ann], None);
    let standing = game.get(&as_bob, "/v1/ratings/duel")["standing"].take();
    assert_eq!(
        [&standing["rank"], &standing["rating"], &standing["games"], &standing["wins"]],
        [1, 1502, 2, 1]
    );
    let played = game.get(&as_ann, "/v1/matches")["matches"].take();
    assert_eq!(
        [&played[0]["gain"], &played[1]["gain"], &played[1]["room"], &played[2]],
        [&json!(-22), &json!(20), &json!(room.0), NOBODY]
    );
    assert_eq!(game.get(&as_cat, "/v1/ratings/duel")["standing"]["games"], 1);

    game.ok(&as_bob, "DELETE /v1/account", json!({}));
    assert_eq!(game.get(&as_ann, "/v1/ratings/duel")["standing"]["rank"], 3);
    assert!(board(&mut game, &as_ann).iter().all(|(_, name, _)| name != "bob"));
    game.wait(days(91));
    let as_ann = game.guest("ann");
    assert_eq!(
        (game.get(&as_ann, "/v1/matches")["matches"].take(), board(&mut game, &as_ann).len()),
        (json!([]), 3)
    );
}

#[test]
fn a_leaver_still_loses_and_a_stranger_in_their_seat_gains_nothing() {
    let home = Home::new();
    let mut game = home.serve(live_app(), &duels());
    let [(ann, as_ann), (bob, _), (eve, _)] = ["ann", "bob", "eve"].map(|name| named(&mut game, name));
    [ann, bob].iter().for_each(|guest| game.call(*guest, &social::Search::from("duel")).unwrap());
    game.run(seconds(2));
    let (room, winner) = (game.room(ann).unwrap(), game.client(ann).seat().unwrap());
    game.call(bob, &Leave).unwrap();
    game.call(eve, &Join::id(room)).unwrap();
    game.client_mut(eve).play(Channel::Ordered(0), winner.to_string().as_bytes()).unwrap();
    game.run(seconds(1));
    assert_eq!(board(&mut game, &as_ann), [(1, "ann".into(), 1520), (2, "bob".into(), 1480)]);
}

#[test]
fn a_result_waits_for_a_database_that_is_full_and_its_players_do_not() {
    let home = Home::embedded();
    let mut game = home.serve(live_app(), &duels());
    let [(ann, as_ann), (bob, _)] = ["ann", "bob"].map(|name| named(&mut game, name));
    let cap = |game: &mut Game, pages: u32| {
        game.tx("", move |tx| tx.query::<(u32,)>(&format!("PRAGMA max_page_count = {pages}"), ())).unwrap()
    };
    cap(&mut game, 1);
    (0..4).for_each(|_| _ = game.contest("duel", &[ann, bob], Some(&format!("draw {}", "x".repeat(1000)))));
    assert!(game.heard::<Verdict>(bob).len() == 4 && game.metrics().get("results_total", &[]) < 4.0);
    cap(&mut game, 1 << 20);
    game.run(seconds(3));
    assert_eq!(game.get(&as_ann, "/v1/ratings/duel")["standing"]["games"], 4);
}

#[cfg(unix)]
#[test]
fn a_disputed_match_moves_nothing_and_a_report_keeps_its_replay_for_the_verifier_and_an_operator() {
    use crate::server::matches::Sum;
    use tickwire::sync::{self, Build, Header, Pacing, Session};
    use tickwire::wire::{TickRate, Wire};

    let (home, build) = (Home::new(), Build::new("game", &[]));
    let setup = Header::new(build.clone(), 0, TickRate::hertz(30), 2).to_bytes().unwrap();
    let settings = "replay_days = 1\nverifier = ['sh', '-c', 'test -s \"$0\" && echo 0 by the book']\n[matchmaking.modes.duel]\nkind = 'lockstep'";
    let mut game = home.serve(live_app(), settings);
    let [(ann, as_ann), (bob, as_bob), (_, as_eve)] =
        ["ann", "bob", "eve"].map(|name| named(&mut game, name));
    for guest in [ann, bob] {
        game.call(guest, &social::Search { setup: setup.clone(), .."duel".into() }).unwrap();
        let mut player = sync::Game::<Sum, ()>::new(Session::join((), build.clone(), Pacing::ROLLBACK));
        game.automate(guest, move |now, events: &[Event], client: &mut Client| {
            if client.room().is_none() {
                return;
            }
            for event in events {
                if let Event::Play { data, .. } = event {
                    player.session.handle_message(now, (), data);
                }
            }
            player.set_input(&1).unwrap();
            player.update(|| now).unwrap();
            while let Some(message) = player.session.poll_message() {
                _ = client.play(message.channel, message.bytes);
            }
        });
    }
    game.run(seconds(5));
    let room = game.room(ann).unwrap();
    for (guest, result) in [(ann, "0"), (bob, "1")] {
        game.call(guest, &protocol::Report { tick: 30, checksum: 0, result: result.into() }).unwrap();
    }
    game.run(seconds(10));
    let played = game.get(&as_bob, "/v1/matches")["matches"][0].take();
    assert_eq!(
        [&played["is_disputed"], &played["gain"], &played["result"]],
        [&json!(true), &json!(0), &json!("0 by the book")]
    );
    assert_eq!(game.on_server(async |hub| results::top(&hub, "duel").await), Ok(Vec::new()));

    let line = format!("POST /v1/matches/{room}/report");
    game.fails(&as_eve, &line, json!({ "reason": "I was not there" }), "404");
    ["he lies", "again"].iter().for_each(|reason| _ = game.ok(&as_ann, &line, json!({ "reason": reason })));
    game.run(seconds(6));
    let reports = game.tx("", |tx| {
        tx.query::<(String, String)>("SELECT reason, verifier FROM reports WHERE stage = 1", ())
    });
    assert_eq!(reports, Ok(vec![("he lies".into(), "0 by the book".into())]));
    let time =
        home.folder.path().join(format!("replays/{room}.replay")).metadata().unwrap().modified().unwrap();
    assert!(
        time.duration_since(std::time::UNIX_EPOCH).unwrap().abs_diff(seconds(game.date()) + days(180))
            < seconds(10)
    );
}
