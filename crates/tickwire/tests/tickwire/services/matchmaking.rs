use std::collections::BTreeSet;

use tickwire::client::protocol::Leave;
use tickwire::client::social::*;
use tickwire::services::matchmaking::{Mode, Ticket};
use tickwire::sync::{Build, Header, Pacing};
use tickwire::wire::{Protocol, TickRate};

use super::*;

fn start(modes: &str) -> (Game, Home) {
    let home = Home::new();
    (home.serve(live_app(), modes), home)
}

fn searcher(game: &mut Game, name: &str, mode: &str) -> Guest {
    let guest = game.join(name, "fiber");
    game.call(guest, &Search::from(mode)).unwrap();
    guest
}

fn team(game: &mut Game, guest: Guest) -> u8 {
    let (room, seat) = (game.room(guest).unwrap(), game.client(guest).seat().unwrap());
    game.seating(room).seats[usize::from(seat)].0
}

fn ended(game: &mut Game, guest: Guest) -> Option<Code> {
    game.heard(guest)
        .into_iter()
        .find_map(|news| if let Searching::Ended(why) = news { Some(why.code) } else { None })
}

#[test]
fn one_who_has_waited_a_minute_and_two_who_come_together_are_in_one_match_within_three_seconds() {
    let (mut game, _home) = start(&mode("brawl", 4, 1, "least_players = 2"));
    let first = searcher(&mut game, "first", "brawl");
    game.run(Duration::from_millis(60_300));
    assert_eq!(game.room(first), None);
    let others = ["b", "c"].map(|name| searcher(&mut game, name, "brawl"));
    game.run(seconds(3));
    assert!(game.room(first).is_some() && others.iter().all(|other| game.room(*other) == game.room(first)));
}

#[test]
fn of_ten_thousand_tickets_none_is_matched_twice_and_every_match_keeps_the_rules() {
    let (mut rng, mode) = (fastrand::Rng::with_seed(1), Mode::new("any", 2, 5));
    let tickets = Vec::from_iter((0..10_000).map(|_| {
        Ticket::new(
            rng.u32(500..1500) + rng.u32(..1000),
            [1, 1, 1, 2, 3, 5][rng.usize(..6)],
            seconds(rng.u64(..20)),
        )
    }));
    let (matches, mut seen, mut gaps) = (mode.pair(&tickets), BTreeSet::new(), 0);
    for teams in &matches {
        let all = Vec::from_iter(
            teams
                .concat()
                .into_iter()
                .inspect(|place| assert!(seen.insert(*place)))
                .map(|place| tickets[place]),
        );
        let covers = |anchor: &Ticket| {
            all.iter()
                .all(|it| u64::from(it.rating.abs_diff(anchor.rating)) <= 100 + 10 * anchor.waited.as_secs())
        };
        assert!(
            all.iter().any(covers)
                && teams.iter().all(|team| team.iter().map(|place| tickets[*place].size).sum::<u8>() == 5)
        );
        let [a, b] = [0, 1].map(|team| {
            teams[team]
                .iter()
                .map(|place| tickets[*place].rating * u32::from(tickets[*place].size))
                .sum::<u32>()
                / 5
        });
        gaps += a.abs_diff(b) as usize;
    }
    assert!(
        seen.len() > 9000 && gaps / matches.len() < 5,
        "{} are matched, with a mean gap of {}",
        seen.len(),
        gaps / matches.len()
    );
}

#[test]
fn the_window_widens_with_waiting_and_teams_are_balanced() {
    let duel = |waited| {
        Mode::new("any", 2, 1)
            .pair(&[Ticket::new(1500, 1, seconds(waited)), Ticket::new(1800, 1, seconds(0))])
            .len()
    };
    assert_eq!([duel(19), duel(20)], [0, 1]);
    let tickets = [1000, 1010, 1500, 1520].map(|rating| Ticket::new(rating, 1, seconds(100)));
    let mut teams = Mode::new("any", 2, 2).pair(&tickets).remove(0);
    teams.iter_mut().for_each(|team| team.sort_unstable());
    teams.sort();
    assert_eq!(teams, [[0, 3], [1, 2]]);
}

#[test]
fn a_small_ticket_starves_no_parties_and_a_party_alone_starts_a_match_that_is_filled_later() {
    let players = |mode: &Mode, sizes: &[u8]| {
        let tickets = Vec::from_iter(
            (0..).zip(sizes).map(|(place, size)| Ticket::new(1500 + place, *size, seconds(60))),
        );
        Vec::from_iter(
            mode.pair(&tickets)
                .iter()
                .map(|teams| teams.concat().iter().map(|place| sizes[*place]).sum::<u8>()),
        )
    };
    let [mut five, four] = [5, 4].map(|size| Mode::new("any", 2, size));
    assert_eq!([players(&five, &[5, 1, 5]), players(&four, &[1, 3, 2, 2])], [[10], [8]]);
    five.least_players = 2;
    assert_eq!([players(&five, &[3]), players(&five, &[1, 1, 4])], [vec![], vec![2]]);
    five.backfill = true;
    assert_eq!([players(&five, &[3]), players(&five, &[1, 3])], [[3], [4]]);
}

#[test]
fn players_meet_only_in_their_own_mode_region_version_and_window() {
    let (home, modes) = (Home::new(), mode("a", 2, 1, "regions = ['', 'eu']") + &mode("b", 2, 1, ""));
    let mut game = home.serve(live_app().protocol(Protocol::new(1..=2).unwrap()), &modes);
    game.tx("", |tx| tx.execute("INSERT INTO ratings VALUES ('strong', 'a', 1800, 1, 1, 1)", ())).unwrap();
    let mut newer = Options::default();
    newer.versions = 2..=2;
    let [abroad, newer] = [game.join("abroad", "fiber"), game.connect(Some("newer"), "fiber", newer)];
    game.welcome(newer).unwrap();
    assert_eq!(
        code(game.call(abroad, &Search { region: "mars".into(), ..Search::from("a") })),
        Code::NOT_FOUND
    );
    game.call(abroad, &Search { region: "eu".into(), ..Search::from("a") }).unwrap();
    game.call(newer, &Search::from("a")).unwrap();
    let [other, usual, strong] =
        [("other", "b"), ("usual", "a"), ("strong", "a")].map(|(name, mode)| searcher(&mut game, name, mode));
    assert_eq!(
        [code(game.call(usual, &Search::from("b"))), code(game.call(usual, &Search::from("c")))],
        [Code::CONFLICT, Code::NOT_FOUND]
    );
    game.run(seconds(19));
    assert_eq!(game.room(usual), None);
    game.run(seconds(3));
    assert_eq!(
        [abroad, newer, other, usual, strong].map(|guest| game.room(guest).is_some()),
        [false, false, false, true, true]
    );
}

#[test]
fn nobody_is_matched_after_their_stop_was_confirmed() {
    let (mut game, _home) = start(&mode("duel", 2, 1, ""));
    let (guests, mut rng) = (
        Vec::from_iter((0..120).map(|name| game.connect(Some(&name.to_string()), "4g", Options::default()))),
        fastrand::Rng::with_seed(2),
    );
    guests.iter().for_each(|guest| game.welcome(*guest).unwrap());
    guests.iter().for_each(|guest| _ = game.client_mut(*guest).call(&Search::from("duel")));
    let stop = |guest: &Guest| {
        (game.run(Duration::from_millis(rng.u64(..25))), game.client_mut(*guest).call(&StopSearch)).1
    };
    let stops = Vec::from_iter(guests.iter().map(stop));
    game.run(seconds(4));
    let mut stopped = 0;
    for (guest, stop) in guests.iter().zip(&stops) {
        let is_stopped = ended(&mut game, *guest) == Some(Code::CANCELLED);
        assert!(is_stopped != game.room(*guest).is_some() && stop.answer().unwrap().is_ok() == is_stopped);
        stopped += usize::from(is_stopped);
    }
    assert!(
        (1..120).contains(&stopped)
            && game.metrics().get("players_matched_total", &[]) == (120 - stopped) as f64
    );
}

#[test]
fn a_decline_or_a_silence_puts_the_rest_back_with_their_waiting_time() {
    let (mut game, _home) = start(&mode("duel", 2, 1, "accept_seconds = 5"));
    let far = "INSERT INTO ratings VALUES ('ann', 'duel', 1900, 1, 1, 1)";
    game.tx("", move |tx| tx.execute(far, ())).unwrap();
    let ann = searcher(&mut game, "ann", "duel");
    assert_eq!(code(game.call(ann, &Accept)), Code::NOT_FOUND);
    // Only after half a minute does her window reach the others.
    game.run(seconds(30));
    let meet = |game: &mut Game, name| {
        game.events(ann);
        let other = searcher(game, name, "duel");
        game.run(seconds(2));
        assert_eq!(game.heard::<Searching>(ann).last(), Some(&Searching::Proposed { seconds: 5 }));
        game.call(ann, &Accept).unwrap();
        other
    };
    let declines = meet(&mut game, "declines");
    game.call(declines, &StopSearch).unwrap();
    let sleeps = meet(&mut game, "sleeps");
    game.run(seconds(6));
    let goes = meet(&mut game, "goes");
    game.client_mut(goes).close();
    meet(&mut game, "logs in again");
    game.join("logs in again", "fiber");
    let accepts = meet(&mut game, "accepts");
    assert_eq!(
        [ended(&mut game, declines), ended(&mut game, sleeps)],
        [Some(Code::CANCELLED), Some(Code::DEADLINE)]
    );
    assert_eq!(game.room(ann), None);
    game.call(accepts, &Accept).unwrap();
    game.run(seconds(1));
    assert!(game.room(ann).is_some() && game.room(ann) == game.room(accepts));
    assert_eq!(
        [code(game.call(ann, &Search::from("duel"))), code(game.call(ann, &StopSearch))],
        [Code::CONFLICT, Code::NOT_FOUND]
    );
}

#[test]
fn a_party_forms_by_invitation_or_code_and_plays_on_one_team() {
    let (mut game, _home) = start(&(mode("trio", 2, 3, "") + &mode("duel", 2, 1, "")));
    let [ann, bob, cat, dan] = ["ann", "bob", "cat", "dan"].map(|name| game.join(name, "fiber"));
    let party = game.call(ann, &MakeParty).unwrap();
    game.call(ann, &Invite("bob".into())).unwrap();
    game.run(seconds(1));
    assert_eq!(game.heard::<Invited>(bob), [Invited { by: "ann".into(), code: party.code.clone() }]);
    for guest in [bob, cat, dan] {
        game.call(guest, &JoinParty(party.code.to_lowercase())).unwrap();
    }
    assert_eq!(
        [code(game.call(bob, &Search::from("trio"))), code(game.call(bob, &Expel("dan".into())))],
        [Code::FORBIDDEN; 2]
    );
    assert_eq!(code(game.call(ann, &Search::from("trio"))), Code::FULL);
    game.call(ann, &Expel("dan".into())).unwrap();
    assert_eq!(code(game.call(dan, &JoinParty(party.code))), Code::NOT_FOUND);
    assert_eq!(game.heard::<Party>(dan).last(), Some(&Party::default()));

    game.call(ann, &Search::from("trio")).unwrap();
    game.client_mut(ann).close();
    game.run(seconds(1));
    assert_eq!(ended(&mut game, cat), Some(Code::CANCELLED));
    assert_eq!(
        game.heard::<Party>(bob).pop().unwrap().members,
        ["bob", "cat"].map(|id| PartyMember(id.into()))
    );
    let solos = ["e", "f", "g", "h"].map(|name| searcher(&mut game, name, "trio"));
    game.call(bob, &Search::from("trio")).unwrap();
    game.run(seconds(2));
    let mates = solos.iter().filter(|solo| team(&mut game, **solo) == team(&mut game, bob)).count();
    assert_eq!((team(&mut game, cat), mates), (team(&mut game, bob), 1));
}

#[test]
fn a_free_seat_is_filled_by_somebody_new() {
    let (mut game, _home) = start(&mode("open", 2, 2, "backfill = true"));
    let guests = ["a", "b", "c", "d"].map(|name| searcher(&mut game, name, "open"));
    game.run(seconds(2));
    let (room, left_team) = (game.room(guests[0]), team(&mut game, guests[3]));
    game.call(guests[3], &Leave).unwrap();
    game.call(guests[3], &Search::from("open")).unwrap();
    game.run(seconds(2));
    let [new, next] = ["new", "next"].map(|name| searcher(&mut game, name, "open"));
    game.run(seconds(2));
    assert_eq!([game.room(guests[3]), game.room(new), game.room(next)], [None, room, None]);
    assert_eq!(team(&mut game, new), left_team);
}

#[test]
fn a_mode_that_cannot_work_says_why() {
    let home = Home::new();
    for (modes, words) in [
        ("[matchmaking.modes.x]", "x: kind must be one of"),
        ("[matchmaking.modes.x]\nteams = 0", "x: it needs a team"),
    ] {
        assert!(live_app().start(home.settings(modes)).unwrap_err().to_string().contains(words));
    }
    let mut game = home.serve(live_app(), "[matchmaking.modes.x]\nkind = 'messages'");
    let [ann, _] = ["ann", "bob"].map(|name| searcher(&mut game, name, "x"));
    game.run(seconds(2));
    assert!(
        matches!(game.heard(ann).pop(), Some(Searching::Ended(why)) if why.text.contains("does not have the mode's 2 teams"))
    );
    assert_eq!(game.metrics().get("rooms", &[]), 0.0);
}

#[test]
fn the_settings_change_single_keys_of_a_mode_and_it_still_refuses_another_build() {
    let mut header = Header::new(Build::new("race 2", &[]), 0, TickRate::hertz(30), 4);
    header.seats.iter_mut().for_each(|seat| seat.team %= 2);
    let home = Home::new();
    let app = app().with(Matchmaking::new().mode("race", Mode::relayed(&header)));
    let mut game = home.serve(app, "[matchmaking.modes.race]\nleast_players = 3\npatience_seconds = '1'");
    let old = game.join("old", "fiber");
    let mut play = RelayedMatch::<duel::Duel>::new(Build::new("race 1", &[]), Pacing::ROLLBACK);
    play.find_match("race");
    let failure = game.until(|test| test.update(old, &mut play).err());
    assert_eq!(
        failure,
        Failure::new(Code::VERSION, r#"the mode is played with the build "race 2", and this is "race 1""#)
    );

    let guests = ["ann", "bob", "cy"].map(|name| game.join(name, "fiber"));
    for (guest, build) in guests.into_iter().zip(["race 2", "race 2", ""]) {
        game.call(guest, &Search { build: build.into(), .."race".into() }).unwrap();
    }
    game.run(seconds(3));
    assert!(
        guests.iter().all(|guest| game.client(*guest).room().is_some_and(|room| room.kind == "lockstep"))
    );
}
