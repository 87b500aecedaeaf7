use tickwire::client::protocol::Reset;

use super::*;

#[test]
fn after_a_node_is_killed_checkpointed_rooms_play_again_within_ten_seconds_and_others_end_with_that_cause() {
    for seed in tickwire::testing::seeds(4) {
        let mut test = nodes(1, seed);
        let all = counters(&mut test, 1, 8, "4g");
        let [talker, nameless] =
            [Some("talker"), None].map(|name| test.connect(name, "4g", Options::default()));
        for (guest, kind) in [(talker, "parlour"), (nameless, "ledger")] {
            test.welcome(guest).unwrap();
            test.call(guest, &Join::any(kind)).unwrap();
        }
        let seats = |test: &TestServer| {
            Vec::from_iter(
                all.iter()
                    .map(|it| it.0)
                    .chain([nameless])
                    .map(|it| (test.client(it).room().map(|room| room.id), test.client(it).seat())),
            )
        };
        let (before, name) = (seats(&test), test.client(nameless).welcome().unwrap().player.clone());
        (0..2).for_each(|_| _ = test.add_node(node_app(), settings("")));
        test.run(ms(61_000 + 333 * seed % 1000));
        test.stall(Duration::MAX);
        test.run(ms(12_000));
        for (_, account) in &all {
            let Account { answers, events, longest_pause, heard_at, .. } = &*account.borrow();
            assert!(*longest_pause < ms(10_000) && test.now() - *heard_at < ms(200), "{longest_pause:?}");
            assert_eq!(pushes::<Reset>(events), [Reset { count: 1 }]);
            let [gap] = &Vec::from_iter(answers.windows(2).filter(|pair| pair[1][0] != pair[1][1]))[..]
            else {
                panic!("it has not gone back once")
            };
            assert!(gap[0][0].saturating_sub(gap[1][1]) < 70, "{gap:?}");
        }
        assert_eq!((seats(&test), &test.client(nameless).welcome().unwrap().player), (before, &name));
        let Left::Failed(why) = leaving(&mut test, talker) else { panic!("it has not failed") };
        assert!(
            why.code == Code::UNAVAILABLE
                && why.text.contains("server has failed")
                && test.call(talker, &echo("on", 0)).is_ok()
        );
    }
}

#[test]
fn a_room_is_started_again_three_times_and_no_more() {
    let mut test = nodes(6, 1);
    let (guest, account) = counters(&mut test, 1, 1, "wifi").remove(0);
    let room = test.client(guest).room().unwrap().id;
    for _ in 0..4 {
        test.run(ms(1000));
        let host = host_of(&mut test, 6, room);
        test.at(host).stall(Duration::MAX);
        test.run(ms(12_000));
    }
    assert_eq!(pushes::<Reset>(&account.borrow().events), [1, 2, 3].map(|count| Reset { count }));
    assert!(test.client(guest).room().is_none() && test.client(guest).closed().is_none());
}

#[test]
fn while_the_broker_is_away_matches_go_on_and_none_begins_and_then_nothing_is_given_away() {
    let mut test = nodes(3, 1);
    let (all, idler) = (counters(&mut test, 3, 12, "wifi"), test.join("idler", "wifi"));
    (0..3).for_each(|node| test.at(node).cut_off(true));
    test.run(ms(10_000));
    let newcomer = test.connect(Some("new"), "wifi", Options::default());
    assert_eq!(
        (code(create(&mut test, idler, "parlour")), closing(&mut test, newcomer).code),
        (Code::UNAVAILABLE, Code::UNAVAILABLE)
    );
    assert_eq!(
        (test.call(idler, &echo("on", 0)), each(&mut test, "cluster_has_lease")),
        (Ok(said("on")), [0; 3])
    );
    test.run(ms(20_000));
    // They come back one by one, within a lease.
    for node in 0..3 {
        test.at(node).cut_off(false);
        test.run(ms(1900));
    }
    test.run(ms(15_000));
    rest(&mut test, &all);
    assert!(
        all.iter()
            .map(|it| it.1.borrow())
            .all(|it| it.is_exact() && it.longest_pause < ms(300) && !it.events.iter().any(is_trouble))
    );
    assert_eq!(
        (each(&mut test, "nodes_expelled_total"), each(&mut test, "cluster_has_lease")),
        ([0; 3], [1; 3])
    );
    create(&mut test, idler, "parlour").unwrap();
}

#[test]
fn a_node_that_is_cut_off_alone_plays_on_and_once_it_hears_that_it_is_out_sends_its_players_to_their_rooms() {
    let mut test = nodes(1, 1);
    let all = counters(&mut test, 1, 4, "wifi");
    test.add_node(node_app(), settings(""));
    test.run(ms(61_000));
    test.cut_off(true);
    test.run(ms(15_000));
    assert!(
        each(&mut test, "rooms") == [1, 1]
            && all.iter().all(|(_, account)| account.borrow().longest_pause < ms(300))
    );
    test.at(0).cut_off(false);
    test.run(ms(5000));
    assert!(
        test.has_stopped()
            && all.iter().all(|(_, account)| pushes::<Reset>(&account.borrow().events).len() == 1)
    );
    assert_eq!(each::<2>(&mut test, "players")[1], 4);
}

#[test]
fn a_player_whose_own_network_is_away_keeps_their_session_and_is_not_taken_in_elsewhere() {
    let mut test = nodes(2, 1);
    let all = counters(&mut test, 2, 2, "wifi");
    test.set_link(all[0].0, "loss=100%");
    test.run(ms(20_000));
    test.set_link(all[0].0, "wifi");
    test.run(ms(5000));
    rest(&mut test, &all);
    assert!(
        all[0].1.borrow().is_exact()
            && !all[0].1.borrow().events.iter().any(|event| matches!(event, Event::Rejoined(_)))
    );
}

#[test]
fn players_whose_node_dies_while_the_broker_is_away_rejoin_when_it_is_back_though_logins_are_closed() {
    let is_closed = Arc::new(Mutex::new(false));
    let app = || {
        let is_closed = is_closed.clone();
        node_app().admit(move |_, it| {
            (it.has_seat || !*is_closed.lock().unwrap())
                .then_some(())
                .ok_or(Failure::new(Code::SWITCHED_OFF, ""))
        })
    };
    let mut test = nodes_of(app, &[""], 1);
    let all = counters(&mut test, 1, 4, "wifi");
    test.add_node(app(), settings(""));
    // That is enough for them to be told of the new node.
    test.run(ms(2000));
    *is_closed.lock().unwrap() = true;
    test.at(0).stall(Duration::MAX);
    test.at(1).cut_off(true);
    test.run(ms(30_000));
    test.cut_off(false);
    test.run(ms(10_000));
    assert!(all.iter().all(|(_, account)| pushes::<Reset>(&account.borrow().events).len() == 1));
}

#[test]
fn a_session_that_its_own_node_has_ended_has_no_refuge_at_another() {
    let mut test = nodes(2, 1);
    let ann = test.join("ann", "wifi");
    test.run(ms(1000));
    // So her client does not hear of it, and goes on as one would that chose not to.
    test.set_link(ann, "loss=100%");
    test.on_server(async |hub| hub.kick("ann", &Failure::new(Code(1001), "out")).await).unwrap();
    test.run(ms(5000));
    test.at(0).stall(Duration::MAX);
    test.set_link(ann, "wifi");
    test.run(ms(20_000));
    assert_eq!([each::<2>(&mut test, "players")[1], each::<2>(&mut test, "logins_refused_total")[1]], [0, 1]);
}

#[test]
fn checkpoints_wait_while_no_game_node_runs() {
    let mut test = nodes_of(node_app, &["", "roles = 'login'"], 1);
    let (guest, _) = counters(&mut test, 1, 1, "wifi").remove(0);
    let room = test.client(guest).room().unwrap().id;
    test.run(ms(1000));
    test.at(0).stall(Duration::MAX);
    test.run(ms(20_000));
    test.add_node(node_app(), settings(""));
    test.run(ms(12_000));
    assert_eq!(host_of(&mut test, 3, room), 2);
}

#[test]
fn a_client_that_closes_while_its_node_is_dead_does_not_rejoin() {
    let mut test = nodes(2, 1);
    let ann = test.at(0).join("ann", "wifi");
    test.run(ms(1000));
    test.stall(Duration::MAX);
    test.client_mut(ann).call(&tickwire::client::protocol::Ping);
    test.run(ms(3500));
    test.client_mut(ann).close();
    test.run(ms(20_000));
    let events = test.events(ann);
    assert!(!events.iter().any(|event| matches!(event, Event::Rejoined(_))), "{events:?}");
    assert!(matches!(events.last(), Some(Event::Closed(_))), "{events:?}");
}
