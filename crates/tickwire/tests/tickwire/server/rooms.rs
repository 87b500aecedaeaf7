use tickwire::client::protocol::{Create, Draining, Join, Leave, List, Presence, Recipe, Reserve, RoomId};

use super::*;

fn crowd<const N: usize>(test: &mut TestServer, link: &str) -> [Guest; N] {
    std::array::from_fn(|number| test.join(&format!("p{number}"), link))
}

#[test]
fn players_fill_one_room_before_the_next_and_hear_of_each_other_and_the_last_out_closes_it() {
    let (mut test, diary) = start(1);
    let guests = crowd::<6>(&mut test, "4g");
    let calls = guests.map(|guest| test.client_mut(guest).call(&Join::any("parlour")));
    let rooms = calls.map(|call| test.answer(&call).unwrap().id);
    let listed = test.call(guests[0], &List { kind: "parlour".into(), after: None }).unwrap().0;
    assert_eq!(std::collections::BTreeSet::from_iter(listed.iter().map(|room| room.taken)), [2, 4].into());
    assert_eq!(
        test.call(guests[0], &List { kind: "parlour".into(), after: Some(listed[0].id) }).unwrap().0,
        listed[1..]
    );

    let small = listed.iter().find(|room| room.taken == 2).unwrap().id;
    let mut pair = Vec::from_iter((0..6).filter(|number| rooms[*number] == small));
    pair.sort_by_key(|number| test.client(guests[*number]).seat());
    diary.take();
    test.call(guests[pair[1]], &Leave).unwrap();
    test.run(ms(1000));
    let news = test
        .events(guests[pair[0]])
        .into_iter()
        .filter_map(|event| if let Event::Presence(it) = event { Some(it) } else { None });
    assert_eq!(
        Vec::from_iter(news),
        [Some(format!("p{}", pair[1])), None].map(|player| Presence { seat: 1, player })
    );
    test.client_mut(guests[pair[0]]).close();
    test.run(ms(1000));
    assert_eq!(
        diary.take(),
        [
            format!("p{} Some(1) left: Asked", pair[1]),
            format!("p{} Some(0) left: Asked", pair[0]),
            "closed".into()
        ]
    );
    assert_eq!(code(test.call(guests[pair[1]], &Join::id(small))), Code::NOT_FOUND);
}

#[test]
fn a_private_room_is_joined_by_its_code_keeps_a_reserved_seat_and_takes_a_spectator() {
    let (mut test, _) = start(1);
    let guests = crowd::<6>(&mut test, "wifi");
    let room = test.call(guests[0], &Create { recipe: "parlour".into(), is_private: true }).unwrap();
    assert_eq!(test.call(guests[0], &List { kind: "parlour".into(), after: None }).unwrap().0, []);
    let by_code = Join::code(&format!(" {} ", room.code.to_lowercase()));
    guests[..3].iter().for_each(|guest| assert_eq!(test.call(*guest, &by_code).unwrap().id, room.id));
    test.call(guests[0], &Reserve { player: "p5".into() }).unwrap();

    let elsewhere = test.call(guests[3], &Join::any("parlour")).unwrap();
    assert_eq!(
        (code(test.call(guests[3], &by_code)), test.client(guests[3]).room()),
        (Code::FULL, Some(&elsewhere))
    );
    test.call(guests[3], &by_code.clone().watching()).unwrap();
    assert_eq!(code(test.call(guests[4], &by_code.clone().watching())), Code::FULL);
    assert_eq!(code(test.call(guests[3], &Reserve { player: "p4".into() })), Code::FORBIDDEN);
    test.call(guests[5], &by_code).unwrap();
    assert_eq!([3, 5].map(|number| test.client(guests[number]).seat()), [None, Some(3)]);

    test.call(guests[5], &Leave).unwrap();
    test.call(guests[0], &Reserve { player: "nobody".into() }).unwrap();
    test.call(guests[0], &Create { recipe: "parlour".into(), is_private: false }).unwrap();
    test.run(ms(31_000));
    test.call(guests[4], &by_code).unwrap();
    assert_eq!(test.metrics().get("rooms", &[]), 1.0, "the room that nobody joined is still there");
}

#[test]
fn a_join_that_cannot_be_met_says_why() {
    let mut test = TestServer::with_settings(app(&Diary::default()), settings("max_rooms = 1"), 1);
    let [ann, bob] = crowd(&mut test, "fiber");
    assert!(
        test.call(ann, &Join::any("chess"))
            .unwrap_err()
            .to_string()
            .contains(r#"["lockstep", "messages", "parlour", "rollback"]"#)
    );
    let joins =
        [Join::any("lockstep"), Join::id(RoomId(1)), Join::code("AAAAAA"), Join::any("parlour").watching()];
    assert_eq!(
        joins.map(|join| code(test.call(ann, &join))),
        [Code::MALFORMED, Code::NOT_FOUND, Code::NOT_FOUND, Code::NOT_FOUND]
    );
    test.call(ann, &Join::any("parlour")).unwrap();
    assert_eq!(
        code(test.call(bob, &Join::any(Recipe { label: "ranked".into(), ..Recipe::from("parlour") }))),
        Code::FULL
    );
}

#[test]
fn a_player_who_hops_between_shards_on_a_bad_link_gets_each_rooms_play_whole_and_no_others() {
    for seed in tickwire::testing::seeds(10) {
        let mut test = TestServer::with_settings(app(&Diary::default()), settings("shards = 3"), seed);
        let keepers = crowd::<3>(&mut test, "fiber");
        let join = |label: usize| Join::any(Recipe { label: label.to_string(), ..Recipe::from("parlour") });
        (0..3).for_each(|number| _ = test.call(keepers[number], &join(number)).unwrap());
        let (hopper, mut rng) = (test.join("hopper", "awful"), fastrand::Rng::with_seed(seed));
        for hop in 0..12_u8 {
            let calls = [(); 2].map(|()| test.client_mut(hopper).call(&join(rng.usize(..3))));
            let echoed = test.client_mut(hopper).call(&echo("on the way", 1));
            calls.iter().for_each(|call| _ = test.answer(call).unwrap());
            let mut events = test.events(hopper);
            events.drain(..events.iter().rposition(|event| matches!(event, Event::Entered(_))).unwrap());
            (0..5).for_each(|number| {
                test.client_mut(hopper).play(Channel::Ordered(0), &[hop, number]).unwrap()
            });
            test.until(|test| {
                events.extend(test.events(hopper));
                (play(&events).len() >= 6).then_some(())
            });
            assert_eq!(
                play(&events),
                Vec::from_iter(
                    [b"welcome".to_vec()].into_iter().chain((0..5).map(|number| vec![hop, number]))
                )
            );
            assert_eq!(test.answer(&echoed), Ok(said("on the way")));
        }
    }
}

#[test]
fn a_panic_ends_that_room_alone_and_tells_its_players() {
    let mut test = TestServer::with_settings(app(&Diary::default()), settings("shards = 1"), 1);
    let guests = crowd::<5>(&mut test, "wifi");
    guests.iter().for_each(|guest| _ = test.call(*guest, &Join::any("parlour")).unwrap());
    test.client_mut(guests[0]).play(Channel::Ordered(0), b"panic").unwrap();
    for guest in &guests[..4] {
        assert_eq!(
            leaving(&mut test, *guest),
            Left::Failed(Failure::new(Code::INTERNAL, "the room has panicked"))
        );
    }
    assert_eq!(test.call(guests[0], &Join::any("parlour")).unwrap().taken, 2);
    test.client_mut(guests[0]).play(Channel::Ordered(0), b"kick me").unwrap();
    assert_eq!(leaving(&mut test, guests[0]), Left::Failed(Failure::new(Code(1001), "as you wish")));
    test.client_mut(guests[4]).play(Channel::Ordered(0), b"close").unwrap();
    test.run(ms(500));
    let events = test.events(guests[4]);
    assert_eq!((pushes(&events), events.last()), (vec![said("goodbye")], Some(&Event::Left(Left::Closed))));
    assert_eq!(test.metrics().get("rooms_failed_total", &[("cause", "panic")]), 1.0);
}

#[test]
fn a_room_answers_calls_keeps_timers_and_hands_jobs_to_a_worker() {
    #[derive(Wire)]
    #[wire(id = 0x03_00_0001)]
    struct Solve(u32);
    impl Request for Solve {
        type Response = u64;
        type Error = ();
    }
    let app = app(&Diary::default()).call_in_room(|room: &mut Parlour, context, member, Solve(number)| {
        context.push(member, &said("working"))?;
        context.after(ms(500), move |_: &mut Parlour, context| {
            context.push(member, &said("half a second")).unwrap()
        })?;
        context.work(
            move || 60 / number,
            move |_: &mut Parlour, context, result| context.push(member, &said(&result.to_string())).unwrap(),
        )?;
        Ok(room.ticks)
    });
    let mut test = TestServer::new(app, 1);
    let ann = test.join("ann", "delay=0ms");
    assert_eq!(code(test.call(ann, &Solve(1))), Code::NOT_FOUND);
    test.call(ann, &Join::any("messages")).unwrap();
    assert!(test.call(ann, &Solve(1)).unwrap_err().to_string().contains("\"messages\" does not do that"));
    test.call(ann, &Join::any("parlour")).unwrap();
    let (start, first) = (test.now(), test.call(ann, &Solve(5)).unwrap());
    assert_eq!(pushes::<Said>(&test.events(ann))[0], said("working"));
    test.run(ms(100_000) - (test.now() - start));
    assert_eq!(pushes::<Said>(&test.events(ann)).last(), Some(&said("half a second")));
    assert_eq!(test.call(ann, &Solve(6)).unwrap() - first, 3000);
    test.run(ms(100));
    assert_eq!(pushes::<Said>(&test.events(ann)), [said("working"), said("10")]);
    test.client_mut(ann).call(&Solve(0));
    assert!(matches!(leaving(&mut test, ann), Left::Failed(Failure { code: Code::INTERNAL, .. })));
}

#[test]
fn voice_reaches_only_the_team_and_its_buffer_marks_what_was_lost() {
    let (mut test, _) = start(1);
    let guests = crowd::<5>(&mut test, "4g");
    guests[..4].iter().for_each(|guest| _ = test.call(*guest, &Join::any("parlour")).unwrap());
    test.call(guests[4], &Join::any("parlour").watching()).unwrap();
    let (mut buffer, mut sounds) = (JitterBuffer::new(ms(20)), Vec::new());
    for millisecond in 0..6000_u16 {
        if millisecond % 20 == 0 && millisecond < 5000 {
            test.client_mut(guests[0]).speak(&[(millisecond / 20) as u8; 60]).unwrap();
        }
        [(2000, "loss=100%"), (2500, "4g")]
            .iter()
            .filter(|(at, _)| *at == millisecond)
            .for_each(|(_, link)| test.set_link(guests[2], link));
        test.run(ms(1));
        for event in test.events(guests[2]) {
            if let Event::Voice { seat: 0, number, frame, .. } = event {
                buffer.insert(test.now(), number, frame);
            }
        }
        sounds.extend(buffer.poll(test.now()));
    }
    let gaps = sounds.iter().filter(|sound| **sound == Sound::Gap).count();
    assert!((5..40).contains(&gaps), "{gaps}");
    assert!(
        (0..=255)
            .zip(&sounds)
            .all(|(place, sound)| [Sound::Gap, Sound::Frame(vec![place; 60].into())].contains(sound))
            && sounds.len() == 250
    );
    for other in [0, 1, 3, 4] {
        assert!(!test.events(guests[other]).iter().any(|event| matches!(event, Event::Voice { .. })));
    }
}

#[test]
fn a_drain_takes_no_new_players_or_rooms_and_lets_matches_go_on_until_its_deadline() {
    let (mut test, diary) = start(1);
    let [ann, idle] = crowd(&mut test, "wifi");
    let room = test.call(ann, &Join::any("parlour")).unwrap().id;
    test.drain(ms(20_000));
    let late = test.connect(Some("late"), "wifi", Options::default());
    assert_eq!(
        [closing(&mut test, late).code, code(test.call(idle, &Join::any("parlour")))],
        [Code::DRAINING; 2]
    );
    assert_eq!(pushes::<Draining>(&test.events(ann)), [Draining { seconds: 20 }]);
    let ann = test.join("p0", "wifi");
    test.call(ann, &Join::id(room)).unwrap();
    assert_eq!(leaving(&mut test, ann), Left::Closed);
    assert!(
        (20..22).contains(&(test.now().as_micros() / 1_000_000)) && diary.take().last().unwrap() == "closed"
    );
}

#[test]
fn one_player_can_hold_only_so_many_rooms_and_seats_and_meets_only_the_same_set_up() {
    let (mut test, _) = start(1);
    let [ann, bob] = crowd(&mut test, "fiber");
    let of = |seats: u8| Join::any(Recipe { setup: vec![seats], ..Recipe::from("messages") });
    let [big, small] = [(ann, 20), (bob, 19)].map(|(guest, seats)| test.call(guest, &of(seats)).unwrap().id);
    assert_ne!(big, small);
    let reserved =
        (0..9).filter(|number| test.call(ann, &Reserve { player: number.to_string() }).is_ok()).count();
    let opened = (1..15).filter(|seats| test.call(ann, &of(*seats)).is_ok()).count();
    assert_eq!((reserved, opened, test.metrics().get("rooms", &[])), (7, 9, 2.0));
}
