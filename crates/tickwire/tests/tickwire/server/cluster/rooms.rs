use tickwire::client::protocol::{Leave, List};

use super::*;

#[test]
fn players_of_three_nodes_fill_rooms_together_which_are_spread_and_notice_no_move() {
    for seed in tickwire::testing::seeds(3) {
        let mut test = nodes(3, seed);
        let all = counters(&mut test, 3, 48, "wifi");
        test.run(ms(2000));
        rest(&mut test, &all);
        assert!(all.iter().all(
            |(_, account)| account.borrow().is_exact() && !account.borrow().events.iter().any(is_trouble)
        ));
        let (rooms, players) = (each::<3>(&mut test, "rooms"), each::<3>(&mut test, "players"));
        assert!(
            rooms.iter().sum::<usize>() == 12
                && !rooms.contains(&12)
                && players == rooms.map(|rooms| 4 * rooms),
            "{rooms:?}"
        );
        let listed = test.call(all[0].0, &List { kind: "ledger".into(), after: None }).unwrap().0;
        assert!(
            listed.len() == 12
                && listed.iter().all(|room| room.taken == 4)
                && listed.is_sorted_by_key(|room| room.id)
        );
    }
}

#[test]
fn a_room_at_any_node_is_joined_by_its_code_or_its_id_and_a_refused_player_stays_where_they_were() {
    let mut test = nodes(2, 1);
    let ann = test.join("ann", "4g");
    let room = std::iter::repeat_with(|| {
        create(&mut test, ann, "parlour").map(|room| (test.hub().room_notes(room.id).is_err(), room)).unwrap()
    })
    .find(|it| it.0)
    .unwrap()
    .1;
    assert_eq!(test.call(ann, &Join::code(&room.code.to_lowercase())).unwrap().id, room.id);
    let others = ["b", "c", "d"].map(|name| test.join(name, "4g"));
    others.iter().for_each(|guest| _ = test.call(*guest, &Join::id(room.id)).unwrap());
    let [late, watcher] = ["late", "watcher"].map(|name| test.join(name, "4g"));
    assert_eq!(code(test.call(late, &Join::id(room.id))), Code::FULL);
    assert_eq!(
        [Join::code("222222"), Join::id(RoomId(room.id.0 ^ 1 << 40))]
            .map(|join| code(test.call(late, &join))),
        [Code::NOT_FOUND; 2]
    );
    test.call(watcher, &Join::id(room.id).watching()).unwrap();
    test.client_mut(ann).play(Channel::Ordered(0), b"hello").unwrap();
    test.run(ms(1000));
    assert_eq!(
        (play(&test.events(watcher)), each(&mut test, "players")),
        (vec![b"welcome".to_vec(), b"hello".to_vec()], [1, 5])
    );

    let again = test.at(0).join("ann", "4g");
    assert_eq!(
        (closing(&mut test, ann).code, test.client(again).welcome().unwrap().held),
        (Code::REPLACED, Some(room.id))
    );
    test.call(again, &Leave).unwrap();
    assert_eq!(test.call(late, &Join::id(room.id)).unwrap().taken, 4);
}

#[test]
fn rooms_go_to_their_region_and_to_nodes_that_have_room_and_speak_their_players_version() {
    let make = |test: &mut TestServer, region: &'static str, version| {
        test.on_server(async move |hub| {
            hub.create_room_for(&"parlour".into(), true, region, version)
                .await
                .map(drop)
                .map_err(|why| why.code)
        })
    };
    let mut test = nodes_of(node_app, &["region = 'eu'", "region = 'us'\nmax_rooms = 3"], 1);
    test.add_node(
        node_app().protocol(tickwire::wire::Protocol::new(2..=2).unwrap()),
        settings("region = 'us'"),
    );
    for (region, version, count, expected) in
        [("", 1, 5, [5, 0, 0]), ("us", 1, 5, [7, 3, 0]), ("eu", 2, 2, [7, 3, 2])]
    {
        for _ in 0..count {
            make(test.at(0), region, version).unwrap();
            test.run(ms(1100));
        }
        assert_eq!(each(&mut test, "rooms"), expected);
    }
    assert_eq!(make(&mut test, "eu", 3), Err(Code::UNAVAILABLE));
}

/// It loads how often it has been opened, and takes 500 ms to save that.
struct Hall(Arc<Mutex<u8>>, u8);

impl Room for Hall {
    fn join(&mut self, context: &mut Context, member: MemberId) {
        context.send(member, COUNTED, &[self.1]);
    }

    fn close(&mut self, context: &mut Context) {
        let (saved, openings) = (self.0.clone(), self.1);
        context.spawn(async move {
            tokio::time::sleep(ms(500)).await;
            *saved.lock().unwrap() = openings;
        });
    }
}

#[test]
fn twenty_joins_that_reach_a_named_room_while_it_saves_all_land_in_one_new_room_that_has_the_saved_state() {
    for (seed, count) in tickwire::testing::seeds(12).zip([1, 2, 3].into_iter().cycle()) {
        let saved = Arc::new(Mutex::new(0));
        let app = || {
            let saved = saved.clone();
            App::new()
                .room("hall", move |_| Ok(Plan::new(Hall(saved.clone(), *saved.lock().unwrap() + 1), 50)))
        };
        let mut test =
            if count == 1 { TestServer::new(app(), seed) } else { nodes_of(app, &vec![""; count], seed) };
        let (ann, join) = (test.join("ann", "fiber"), Join::named("hall", "great"));
        let first = test.call(ann, &join).unwrap().id;
        let guests = Vec::from_iter(
            (0..20).map(|number| test.at(number % count).join(&format!("p{number}"), "fiber")),
        );
        test.call(ann, &Leave).unwrap();
        let calls = Vec::from_iter(
            guests.iter().map(|guest| (test.run(ms(24)), test.client_mut(*guest).call(&join)).1),
        );
        let rooms = Vec::from_iter(calls.iter().map(|call| test.answer(call).unwrap().id));
        test.run(ms(200));
        assert!(
            rooms[0] != first
                && rooms == [rooms[0]; 20]
                && guests.iter().all(|guest| play(&test.events(*guest)) == [[2]])
        );
        assert_eq!(test.on_server(async |hub| hub.all_rooms(None).await).unwrap().len(), 1);
        assert_eq!(test.call(ann, &List { kind: "hall".into(), after: None }).unwrap().0, []);
    }
}

#[test]
fn closing_within_a_millisecond_of_each_login_at_two_nodes_never_leaves_two_sessions_or_any_at_the_end() {
    for seed in tickwire::testing::seeds(200) {
        let (mut test, mut rng) =
            (nodes_of(node_app, &["seat_seconds = 1\nshards = 1"; 2], seed), fastrand::Rng::with_seed(seed));
        for _ in 0..50 {
            let ann =
                test.at(rng.usize(..2)).connect(Some("ann"), "delay=1ms,jitter=2ms", Options::default());
            test.until(|test| {
                assert!(
                    (0..2)
                        .filter(|node| test.at(*node).hub().player("ann").is_some_and(|it| !it.is_gone()))
                        .count()
                        <= 1
                );
                assert_eq!(test.client(ann).closed(), None);
                test.client(ann).welcome().map(drop)
            });
            test.client_mut(ann).close();
        }
        test.run(ms(300));
        assert_eq!(
            (each(&mut test, "players"), each::<2>(&mut test, "sessions_ended_total").iter().sum()),
            ([0, 0], 50)
        );
    }
}
