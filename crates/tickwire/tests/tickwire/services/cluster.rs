//! The services at several nodes that share a database.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use tickwire::client::social::*;
use tickwire::client::{Call, Client, Robot};
use tickwire::services::admin::{Grade, NodeProvider};
use tickwire::wire::{Channel, Time};

use super::admin::Desk;
use super::storage::Level;
use super::*;

fn nodes(home: &Home, app: impl Fn() -> App, roles: &[&str], text: &str) -> Game {
    let mut game = home.serve(app(), &format!("nats = 'any'\nroles = '{}'\n{text}", roles[0]));
    roles[1..]
        .iter()
        .for_each(|roles| _ = game.add_node(app(), home.settings(&format!("roles = '{roles}'\n{text}"))));
    game
}

fn count(game: &mut Game, sql: &'static str) -> u64 {
    game.tx("", move |tx| tx.first::<(u64,)>(sql, ())).unwrap().unwrap().0
}

fn keeper(game: &mut Game, count: usize) -> usize {
    let keeps = |game: &mut Game| game.on_server(async |hub| hub.term_as_keeper("matchmaking").is_some());
    (0..count).find(|node| !game.at(*node).has_stopped() && keeps(game)).unwrap()
}

#[test]
fn a_player_logs_in_at_one_node_and_parties_chat_matches_results_and_grants_cross_the_others() {
    let home = Home::new();
    let mut game = nodes(
        &home,
        || live_app().with(Chat::new()),
        &["login", "game", "game", "game"],
        &mode("pairs", 2, 2, "accept_seconds = 9"),
    );
    let logins = ["ann", "bob", "cy", "di"].map(|name| game.guest(name));
    assert!(logins[0]["addresses"].as_array().unwrap().iter().all(|address| address != "node0"));
    let guests = [0, 1, 2, 3].map(|number| (game.at(1 + number % 3).now(), game.play(&logins[number])).1);
    assert_eq!(game.http("POST /v1/login", &[], "{}").0, 404);
    game.call(guests[0], &MakeParty).unwrap();
    game.call(guests[0], &Invite(text(&logins[1]["player"]).into())).unwrap();
    game.run(seconds(1));
    let code = game.heard::<Invited>(guests[1]).remove(0).code;
    assert_eq!(game.call(guests[1], &JoinParty(code)).unwrap().members.len(), 2);
    game.call(guests[1], &Say { to: Audience::Party, text: "go".into() }).unwrap();
    [0, 2, 3].iter().for_each(|place| game.call(guests[*place], &Search::from("pairs")).unwrap());
    game.run(seconds(2));
    assert_eq!(game.heard::<Said>(guests[0]).len(), 1);
    guests.iter().for_each(|guest| game.call(*guest, &Accept).unwrap());
    game.run(seconds(1));
    let (room, seats) =
        (game.room(guests[0]).unwrap(), guests.map(|guest| game.client(guest).seat().unwrap()));
    assert!(guests.iter().all(|guest| game.room(*guest) == Some(room)) && seats[0] % 2 == seats[1] % 2);
    game.at(0);
    assert_eq!(game.ok(&logins[2], "POST /v1/connect", json!({}))["room"], room.0);
    assert_eq!(super::code(game.call(guests[2], &Search::from("pairs"))), Code::CONFLICT);

    game.client_mut(guests[0]).play(Channel::Ordered(0), (seats[0] % 2).to_string().as_bytes()).unwrap();
    let ann = text(&logins[0]["player"]).to_owned();
    game.tx("", move |tx| tx.grant(&ann, [("coins", 5)], "a prize")).unwrap();
    game.run(seconds(1));
    assert_eq!(
        [1, 2].map(|place| game.get(&logins[place], "/v1/matches")["matches"][0]["gain"].take()),
        [20, -20]
    );
    assert_eq!(game.heard::<protocol::Granted>(guests[0]).len(), 1);
}

#[test]
fn one_who_has_waited_a_minute_at_one_node_and_two_who_come_at_others_are_in_one_match_within_three_seconds()
{
    let home = Home::new();
    let mut game = nodes(&home, live_app, &["game"; 3], &mode("brawl", 4, 1, "least_players = 2"));
    let mut searcher = |node: usize, wait| {
        let guest = game.at(node).join(&format!("p{node}"), "fiber");
        game.call(guest, &Search::from("brawl"))
            .map(|()| game.run(Duration::from_millis(wait)))
            .map(|()| guest)
            .unwrap()
    };
    let guests = [searcher(0, 60_300), searcher(1, 0), searcher(2, 3000)];
    assert!(
        game.room(guests[0]).is_some()
            && guests.iter().all(|guest| game.room(*guest) == game.room(guests[0]))
    );
}

#[test]
fn searches_and_parties_outlive_their_keeper_and_none_is_matched_twice_or_after_it_was_stopped() {
    for (round, is_killed) in [true, false, true, false].into_iter().enumerate() {
        let home = Home::new();
        let modes = mode("duel", 2, 1, "") + &mode("pairs", 2, 2, "");
        let mut game = nodes(&home, live_app, &["game"; 3], &modes);
        let first = game.join("first", "fiber");
        game.call(first, &MakeParty).unwrap();
        assert_eq!(keeper(&mut game, 3), 0);
        let guests =
            Vec::from_iter((0..44).map(|number| game.at(1 + number % 2).join(&format!("p{number}"), "wifi")));
        let (party, duellers) = guests.split_at(4);
        let code = game.call(party[0], &MakeParty).unwrap().code;
        game.call(party[1], &JoinParty(code)).unwrap();
        game.call(party[0], &Search::from("pairs")).unwrap();
        let (mut rng, mut stops) = (fastrand::Rng::with_seed(round as u64), Vec::new());
        for (number, guest) in duellers.iter().enumerate() {
            match number {
                20 if is_killed => game.at(0).stall(Duration::MAX),
                20 => game.at(0).drain(seconds(60)),
                _ => {}
            }
            if game.call(*guest, &Search::from("duel")).is_ok() {
                game.run(Duration::from_millis(rng.u64(..300)));
                stops.push((*guest, rng.u8(..3) == 0 && game.call(*guest, &StopSearch).is_ok()));
            }
        }
        party[2..].iter().for_each(|guest| game.call(*guest, &Search::from("pairs")).unwrap());
        game.run(seconds(5));
        assert!(
            game.room(party[0]).is_some()
                && party.iter().all(|guest| game.room(*guest) == game.room(party[0]))
        );
        // Those who were on their way to a room of the killed node are told so, once it has failed to answer.
        game.run(seconds(10));
        let (mut waiting, mut told, mut seats) = (0, 0, Vec::new());
        for (guest, has_stopped) in &stops {
            let room_of =
                |event: &Event| if let Event::Entered(it) = event { Some(it.room.id) } else { None };
            let news = |event: &Event| if let Event::Push(it) = event { it.read()?.ok() } else { None };
            let events = game.events(*guest);
            let entries = Vec::from_iter(events.iter().filter_map(room_of));
            assert!(entries.len() <= usize::from(!has_stopped));
            match events.iter().rev().find_map(news) {
                _ if *has_stopped || !entries.is_empty() => seats.extend(entries),
                Some(Searching::Ended(_)) => told += 1,
                _ => waiting += 1,
            }
        }
        // All others are in pairs, but for one whom the lot has left.
        let alone = 2 * BTreeSet::from_iter(&seats).len() - seats.len();
        assert!(stops.len() >= 38 && seats.len() > 10, "{} of {}", seats.len(), stops.len());
        assert!(
            waiting <= 1 && alone <= told && told <= 4 * usize::from(is_killed),
            "{waiting}, {alone}, {told}"
        );
        assert!(keeper(&mut game, 3) > 0);
        assert_eq!(game.call(party[1], &Expel("p0".into())).unwrap_err().code(), Some(Code::FORBIDDEN));
    }
}

#[test]
fn a_node_that_freezes_while_it_is_asked_for_a_room_leaves_one_room_with_all_eight_players_and_one_result() {
    let mut late = 0;
    for run in 0..if std::env::var(MYSQL).is_ok() { 10 } else { 100 } {
        let home = Home::new();
        let mut game = nodes(&home, live_app, &["game"; 2], &mode("eight", 2, 4, ""));
        let guests = Vec::from_iter((0..8).map(|number| game.join(&format!("p{number}"), "fiber")));
        guests.iter().for_each(|guest| game.call(*guest, &Search::from("eight")).unwrap());
        // Around the first pass, which is when it may be asked.
        game.until(|test| (test.now().as_micros() >= 998_000 + run % 10 * 1000).then_some(()));
        game.at(1).stall(seconds(5));
        game.run(seconds(2));
        late += usize::from(game.room(guests[0]).is_none());
        game.run(seconds(9));
        let rooms = game.at(0).on_server(async |hub| hub.all_rooms(None).await).unwrap();
        let live = Vec::from_iter(rooms.iter().filter(|room| !game.seating(room.id).members.is_empty()));
        assert!(
            live.len() == 1
                && rooms.len() == 1
                && guests.iter().all(|guest| game.room(*guest) == Some(live[0].id)),
            "{run}: {rooms:?}"
        );
        guests.iter().for_each(|guest| game.client_mut(*guest).play(Channel::Ordered(0), b"0").unwrap());
        game.run(seconds(1));
        assert_eq!(count(&mut game, "SELECT COUNT(*) FROM matches WHERE room > 0"), 1);
    }
    assert!(late > 0);
}

/// It writes its node's id ten times a second, and finishes when it is told to, or has stood still.
struct Scribe(Option<Time>);

impl Room for Scribe {
    fn play(&mut self, context: &mut Context, _: MemberId, _: Channel, _: &[u8]) {
        context.finish("0");
    }

    fn tick(&mut self, context: &mut Context) {
        let node = context.hub().node_id().to_owned();
        let write = move |tx: &mut Tx<'_>| {
            tx.execute("INSERT INTO marks SELECT COALESCE(MAX(number), 0) + 1, ? FROM marks", &node)
        };
        drop(Store::of(context.hub()).unwrap().run("marks", write));
        if self.0.replace(context.now()).is_some_and(|last| context.now() > last + seconds(1)) {
            context.finish("1");
        }
    }

    fn save(&mut self, _: &mut Context) -> Option<Vec<u8>> {
        Some(Vec::new())
    }
}

#[test]
fn of_a_node_that_wakes_past_its_lease_no_write_is_taken_and_its_match_has_one_result() {
    let app = || {
        let marks = Schema::new("marks")
            .step("CREATE TABLE marks (number BIGINT NOT NULL PRIMARY KEY, node VARCHAR(64) NOT NULL)");
        live_app().with(marks).room("scribe", |_| {
            let mut plan = Plan::new(Scribe(None), 2).ticking(10);
            (plan.teams, plan.checkpoint) = (vec![0, 1], Some(seconds(1)));
            Ok(plan)
        })
    };
    let (home, text) = (Home::new(), "matchmaking.modes.scribe = {}");
    let mut game = nodes(&home, app, &["game"], text);
    let guests = ["ann", "bob"].map(|name| game.join(name, "wifi"));
    guests.iter().for_each(|guest| game.call(*guest, &Search::from("scribe")).unwrap());
    game.run(seconds(2));
    game.add_node(app(), home.settings(text));
    game.run(seconds(61));
    game.stall(seconds(15));
    // So that it does not hear at once that it is out.
    game.cut_off(true);
    game.run(seconds(17));
    assert!(game.tx("", |tx| tx.put("ann", "", &Level(1))).unwrap_err().text.contains("out of its cluster"));
    game.client_mut(guests[0]).play(Channel::Ordered(0), b"").unwrap();
    game.at(1).run(seconds(1));
    let mut writers = game
        .tx("", |tx| tx.query::<(String,)>("SELECT node FROM marks WHERE number > 0 ORDER BY number", ()))
        .unwrap();
    writers.dedup();
    assert_eq!(writers, [0, 1].map(|node| (game.at(node).hub().node_id().to_owned(),)));
    assert_eq!(
        game.tx("", |tx| tx.query("SELECT result FROM matches WHERE room > 0", ())),
        Ok(vec![("0".to_owned(),)])
    );
    assert!(game.at(0).metrics().get("storage_failures_total", &[]) > 2.0);
}

#[test]
fn what_is_written_behind_is_stored_before_a_player_moves_or_logs_in_at_another_node() {
    let home = Home::new();
    let mut game = nodes(&home, app, &["game"; 3], "storage.write_behind_ms = 600000");
    let level = |game: &mut Game| game.tx("", |tx| tx.get::<Level>("ann", "")).unwrap().unwrap().value;
    game.join("ann", "fiber");
    game.store().put_later("ann", "", &Level(1)).unwrap();
    game.at(1).join("ann", "fiber");
    assert_eq!(level(&mut game), Level(1));
    game.store().put_later("ann", "", &Level(2)).unwrap();
    game.drain(seconds(60));
    let next =
        game.until(|test| [0, 2].into_iter().find(|node| test.at(*node).hub().player("ann").is_some()));
    game.at(next);
    assert_eq!(level(&mut game), Level(2));
}

#[test]
fn tables_and_modes_change_at_all_nodes_as_one_version_and_a_mistake_leaves_the_old() {
    let home = Home::new();
    let mut game = nodes(&home, || live_app().with(Tables::new()), &["game"; 2], "");
    let (folder, file) = (home.folder.path().join("sheets"), home.folder.path().join("shared.toml"));
    std::fs::create_dir(&folder).unwrap();
    let push = |game: &mut Game, items: &str, settings: &str| {
        std::fs::write(folder.join("items.csv"), items).and(std::fs::write(&file, settings)).unwrap();
        let (folder, file) = (folder.clone(), file.clone());
        let pushed = game
            .on_server(async move |hub| hub.cluster().unwrap().push_config(Some(&file), Some(&folder)).await);
        let rows = [0, 1]
            .map(|node| tickwire::services::tables::current(game.at(node).hub()).unwrap().sizes()["items"]);
        (pushed.map(|change| change.needs_restart).map_err(|why| why.text), rows)
    };
    assert_eq!(push(&mut game, "id,name\n1,a\n", ""), (Ok(vec![]), [1, 1]));
    for (items, settings, words) in [
        ("id,name\n1,a\n1,b\n", "", "items.csv, row 3"),
        ("id,name\n1,a\n2,b\n", "matchmaking.modes.x = {}", "kind must be"),
    ] {
        let (pushed, rows) = push(&mut game, items, settings);
        assert!(pushed.as_ref().unwrap_err().contains(words) && rows == [1, 1], "{pushed:?}");
    }
    assert_eq!(push(&mut game, "id,name\n1,a\n2,b\n", &mode("duel", 2, 1, "")), (Ok(vec![]), [2, 2]));
    let guests = [0, 1].map(|node| game.at(node).join(&format!("p{node}"), "fiber"));
    game.contest("duel", &guests, None);
    assert_eq!(count(&mut game, "SELECT COUNT(*) FROM matches WHERE room > 0"), 1);
}

#[derive(Clone, Default)]
struct Cloud(Arc<Mutex<Vec<String>>>);

impl NodeProvider for Cloud {
    fn start(&self, _: &Hub) -> Result<(), Failure> {
        self.0.lock().unwrap().push("start".into());
        Ok(())
    }

    fn retire(&self, _: &Hub, node: &Node) -> Result<(), Failure> {
        self.0.lock().unwrap().push(node.id.clone());
        Ok(())
    }
}

#[test]
fn an_operator_at_one_node_sees_and_steers_the_players_rooms_log_and_nodes_of_all() {
    let (home, cloud) = (Home::new(), Cloud::default());
    let game = nodes(
        &home,
        || live_app().with(Admin::new().node_provider(cloud.clone())),
        &["admin", "game", "game"],
        "",
    );
    let mut desk = Desk { game, home, settings: String::new() };
    let token = desk.trusted("ops", Grade::Owner);
    let [ann, bob] = [("ann", 1), ("bob", 2)].map(|(name, node)| desk.game.at(node).join(name, "fiber"));
    let room = desk.game.call(ann, &protocol::Join::any("messages")).unwrap().id;
    desk.game.on_server(async |hub| hub.log_event(Some("bob"), None, "<b>won</b>"));
    assert_eq!(desk.game.admin_http("GET /v1/admin/nodes", &[], "").0, 404);
    desk.game.at(0).run(seconds(2));
    let rows = |desk: &mut Desk, path: &str| {
        desk.send(&token, &format!("GET {path}"), json!({})).unwrap()[0]["rows"]
            .take()
            .as_array()
            .unwrap()
            .clone()
    };
    assert_eq!(
        ["nodes", "players", "rooms", "logs?player=bob", "logs?player=cy"]
            .map(|path| rows(&mut desk, path).len()),
        [3, 2, 1, 2, 0]
    );
    assert_eq!(desk.give(&token, "announce", json!({ "text": "hello" })), "told 2 players");
    desk.give(&token, "kick", json!({ "player": "bob", "reason": "rude" }));
    assert_eq!((desk.game.closing(bob).text, desk.game.heard::<Announced>(ann).len()), ("rude".into(), 1));
    for command in ["scale_out", "rotate_keys"] {
        desk.give(&token, command, json!({}));
    }

    let host = rows(&mut desk, "players")[0][5].clone();
    desk.give(&token, "drain_node", json!({ "node": host }));
    desk.game.run(seconds(3));
    assert_eq!(
        (rows(&mut desk, "nodes").len(), desk.game.room(ann), cloud.0.lock().unwrap().len()),
        (2, Some(room), 1)
    );
    assert!(
        desk.send(&token, "POST commands/scale_in", json!({})).unwrap_err().contains("scaling.least is 1")
    );
    desk.give(&token, "close_room", json!({ "room": room.0 }));
    desk.game.until(|test| test.client(ann).room().is_none().then_some(()));
}

#[test]
fn the_rule_asks_for_a_node_under_load_and_gives_one_back_after_a_calm() {
    let (home, cloud) = (Home::new(), Cloud::default());
    let app = || live_app().with(Admin::new().node_provider(cloud.clone()));
    let text = "[scaling]\nautomatic = true\ntarget_percent = 20\nrest_seconds = 20\ncalm_seconds = 30";
    let mut game = nodes(&home, app, &["admin", "admin", "game"], text);
    let (ann, deeds) = (game.at(2).join("ann", "fiber"), || cloud.0.lock().unwrap().clone());
    game.call(ann, &protocol::Join::any(protocol::Recipe { setup: vec![2, 100], .."messages".into() }))
        .unwrap();
    game.run(seconds(10));
    game.tick_cost = Duration::from_millis(3);
    game.run(seconds(6));
    assert_eq!(
        (deeds(), game.at(0).metrics().get("cluster_nodes_wanted", &[])),
        (vec!["start".to_owned()], 2.0)
    );
    // One that is slow to come is not ordered again.
    game.run(seconds(45));
    let new = game.add_node(app(), home.settings(&format!("roles = 'game'\n{text}")));
    game.run(seconds(60));
    game.tick_cost = Duration::ZERO;
    game.run(seconds(25));
    assert_eq!(deeds().len(), 1);
    game.run(seconds(15));
    assert!(deeds()[1..] == [game.at(new).hub().node_id()] && game.has_stopped());
}

#[test]
fn while_what_is_written_behind_cannot_be_stored_its_player_stays_at_that_node() {
    let home = Home::new();
    let mut game = nodes(&home, live_app, &["game"], "storage.write_behind_ms = 600000");
    // MySQL does it and then reports an error, since it ends the transaction.
    let rename = |game: &mut Game, sql: &'static str| _ = game.tx("", move |tx| tx.execute(sql, ()));
    let ann = game.join("ann", "fiber");
    game.call(ann, &protocol::Join::any("messages")).unwrap();
    game.add_node(live_app(), home.settings(""));
    rename(&mut game, "ALTER TABLE records RENAME TO hidden");
    game.store().put_later("ann", "", &Level(1)).unwrap();
    game.drain(seconds(60));
    game.run(seconds(3));
    assert!(game.hub().player("ann").is_some());
    game.client_mut(ann).close();
    let again = game.at(1).connect(Some("ann"), "fiber", Default::default());
    game.run(seconds(3));
    assert!(game.client(again).welcome().is_none());
    rename(&mut game, "ALTER TABLE hidden RENAME TO records");
    game.welcome(again).unwrap();
    assert_eq!(game.tx("", |tx| tx.get::<Level>("ann", "")).unwrap().unwrap().value, Level(1));
}

/// Searches again and again, and stops one search in three at some moment. It counts its searches, its matches and its stops.
fn restless(seed: u64, counts: Arc<Mutex<[u32; 3]>>) -> impl Robot {
    let (mut rng, mut is_searching, mut stopping) =
        (fastrand::Rng::with_seed(seed), false, None::<Call<StopSearch>>);
    let (mut search, mut search_at, mut stop_at) = (None::<Call<Search>>, Time::ZERO, Time::NEVER);
    move |now: Time, events: &[Event], client: &mut Client| {
        let [searches, matches, stops] = &mut *counts.lock().unwrap();
        let (was_searching, has_ended) = (
            is_searching,
            |event: &Event| matches!(event, Event::Push(push) if matches!(push.read(), Some(Ok(Searching::Ended(_))))),
        );
        if let Some(Ok(())) = stopping.take_if(|call| call.is_answered()).and_then(|call| call.answer()) {
            assert!(client.room().is_none());
            (is_searching, *stops) = (false, *stops + 1);
        }
        for _ in events.iter().filter(|event| matches!(event, Event::Entered(_))) {
            assert!(std::mem::take(&mut is_searching), "it is matched twice, or after its stop");
            *matches += 1;
            client.call(&protocol::Leave);
        }
        let is_refused =
            search.take_if(|call| call.is_answered()).is_some_and(|call| call.answer().unwrap().is_err());
        is_searching &= !is_refused && !events.iter().any(has_ended);
        if was_searching && !is_searching {
            // Long enough for a match that should not come.
            search_at = now + Duration::from_millis(1100);
        } else if is_searching && search.is_none() && now >= stop_at {
            (stopping, stop_at) = (Some(client.call(&StopSearch)), Time::NEVER);
        } else if !is_searching && stopping.is_none() && now >= search_at && client.welcome().is_some() {
            stop_at =
                if rng.u8(..3) == 0 { now + Duration::from_millis(rng.u64(..1000)) } else { Time::NEVER };
            (search, is_searching, *searches) =
                (Some(client.call(&Search::from("duel"))), true, *searches + 1);
        }
    }
}

#[test]
#[ignore = "it takes a minute"]
fn of_ten_thousand_tickets_at_three_nodes_none_is_matched_twice_or_after_it_was_stopped() {
    let (home, counts) = (Home::new(), Arc::<Mutex<[u32; 3]>>::default());
    let mut game = nodes(&home, live_app, &["game"; 3], &mode("duel", 2, 1, "rated = false"));
    for number in 0..200 {
        let guest = game.at(number % 3).connect(Some(&format!("p{number}")), "fiber", Default::default());
        game.automate(guest, restless(number as u64, counts.clone()));
    }
    let tickets = if std::env::var(MYSQL).is_ok() { 1000 } else { 10_000 };
    game.until(|_| (counts.lock().unwrap()[0] > tickets / 2).then_some(()));
    let first = keeper(&mut game, 3);
    game.at(first).drain(seconds(60));
    game.until(|_| (counts.lock().unwrap()[0] > tickets).then_some(()));
    let [_, matches, stops] = *counts.lock().unwrap();
    assert!(matches > tickets / 2 && stops > tickets / 20, "{matches} and {stops}");
}
