//! Actors, errands, pushes and the log.

use super::*;

/// It takes 10 ms between reading its gold and writing it.
struct Bank(u32);

#[derive(Wire)]
#[wire(id = 0x05_00_0001)]
struct Pay(u32);

impl Request for Pay {
    type Response = u32;
    type Error = Rude;
}

impl Actor for Bank {
    async fn start(context: &mut ActorContext<Self>) -> Result<Self, Failure> {
        Ok(Self(*context.hub().kept::<Arc<Mutex<u32>>>().unwrap().lock().unwrap()))
    }

    async fn stop(self, context: &mut ActorContext<Self>) {
        tokio::time::sleep(ms(200)).await;
        *context.hub().kept::<Arc<Mutex<u32>>>().unwrap().lock().unwrap() = self.0;
    }
}

impl Handles<Pay> for Bank {
    async fn handle(&mut self, _: &mut ActorContext<Self>, Pay(gold): Pay) -> Answer<Pay> {
        let sum = self.0.checked_add(gold).ok_or(CallError::Game(Rude::Shouting { letters: 9 }))?;
        tokio::time::sleep(ms(10)).await;
        self.0 = sum;
        Ok(sum)
    }
}

fn banks(vault: &Arc<Mutex<u32>>) -> App {
    let vault = vault.clone();
    let app = App::new().actor::<Bank, Pay>().on_start(move |hub| {
        hub.keep(vault.clone());
        Ok(())
    });
    app.call(async |caller: Caller, pay: Pay| caller.hub.actor::<Bank>("one").call(pay).await)
}

#[test]
fn an_actor_has_one_owner_among_all_nodes_and_goes_to_another_at_a_drain_with_no_request_lost() {
    for seed in tickwire::testing::seeds(5) {
        let vault = Arc::default();
        let mut test = nodes_of(|| banks(&vault), &[""; 3], seed);
        let guests = [0, 1, 2].map(|node| test.at(node).join(&format!("p{node}"), "fiber"));
        let mut calls = Vec::new();
        for round in 0..60 {
            calls.extend(guests.map(|guest| test.client_mut(guest).call(&Pay(1))));
            test.run(ms(50));
            if round == 20 {
                let actors = each::<3>(&mut test, "actors");
                assert_eq!(actors.iter().sum::<usize>(), 1);
                test.at(actors.iter().position(|count| *count == 1).unwrap()).drain(ms(60_000));
            }
        }
        let mut sums = Vec::from_iter(calls.iter().map(|call| test.answer(call).unwrap()));
        sums.sort_unstable();
        assert_eq!(sums, Vec::from_iter(1..=180));
        assert_eq!(test.call(guests[0], &Pay(u32::MAX)), Err(CallError::Game(Rude::Shouting { letters: 9 })));
    }
}

#[test]
fn a_hundred_calls_to_a_node_that_dies_in_silence_all_fail_in_time_and_work_again_once_it_is_back_elsewhere()
{
    let vault = Arc::default();
    // An errand has half of a handler's deadline.
    let mut test = nodes_of(|| banks(&vault), &["", "deadline_seconds = 6\nroles = 'Login'"], 1);
    let pay = |test: &mut TestServer, count| {
        test.at(1).on_server(async move |hub| {
            let pay = |_| {
                let bank = hub.actor::<Bank>("one");
                tokio::spawn(async move { bank.call(Pay(1)).await.map_err(|it| it.code()) })
            };
            let mut answers = Vec::new();
            for call in Vec::from_iter((0..count).map(pay)) {
                answers.push(call.await.unwrap());
            }
            answers
        })
    };
    assert_eq!(pay(&mut test, 1), [Ok(1)]);
    test.at(0).stall(Duration::MAX);
    let died_at = test.now();
    assert!(pay(&mut test, 100) == [Err(Some(Code::DEADLINE)); 100] && test.now() - died_at < ms(3500));
    test.add_node(banks(&vault), settings(""));
    let back_at = test.now();
    test.until(|test| pay(test, 1)[0].ok());
    assert!(test.now() - back_at < ms(5000));
}

#[test]
fn an_actor_that_has_not_been_declared_is_refused_even_where_there_is_no_cluster() {
    let failure = TestServer::new(App::new(), 1)
        .on_server(async |hub| hub.actor::<Bank>("one").tell(Pay(1)))
        .unwrap_err();
    assert!(failure.text.contains("App::actor::<Bank, Pay>()"), "{failure}");
}

#[test]
fn pushes_reach_a_player_in_order_while_they_move_and_groups_and_notes_go_with_them() {
    const NOTE: Errand<String, Option<u8>> = Errand::new("note");
    let app = || {
        let app = node_app()
            .errand(&NOTE, async |hub: Hub, id: String| Ok(hub.player(&id).unwrap().notes().get("luck")));
        app.on_login(async |Caller { player, hub, .. }| {
            player.notes().change("luck", |luck: &mut u8| *luck += 7).unwrap();
            (player.id() != "cy").then(|| hub.join_group("guild", &player).unwrap());
        })
    };
    let mut test = nodes_of(app, &[""; 3], 1);
    let [ann, bob, cy] =
        [("ann", 0), ("bob", 1), ("cy", 1)].map(|(name, node)| test.at(node).join(name, "4g"));
    let words = Vec::from_iter((0..200).map(|number| said(&number.to_string())));
    for (number, word) in words.iter().cloned().enumerate() {
        (number == 50).then(|| test.at(0).drain(ms(60_000)));
        test.at(2).on_server(async move |hub| drop(hub.tell("ann", &word)));
        test.run(ms(5));
    }
    test.run(ms(3000));
    assert!(pushes::<Said>(&test.events(ann)) == words && test.at(0).has_stopped());
    let answers = test.at(2).on_server(async |hub| {
        hub.tell_group("guild", &said("guild")).and(hub.tell_all(&said("all"))).unwrap();
        (
            hub.errand(Whom::Player("ann".into()), &NOTE, &"ann".into()).await,
            hub.tell("nobody", &said("?")).await.map_err(|why| why.code),
        )
    });
    test.run(ms(1000));
    assert_eq!(answers, (Ok(Some(7)), Err(Code::NOT_FOUND)));
    assert_eq!([ann, bob, cy].map(|guest| pushes::<Said>(&test.events(guest)).len()), [2, 2, 1]);
    test.on_server(async |hub| hub.kick("cy", &Failure::new(Code(1001), "out")).await).unwrap();
    assert_eq!(closing(&mut test, cy).code, Code(1001));
}

#[test]
fn events_of_all_nodes_are_filtered_and_what_does_not_fit_while_the_broker_is_away_is_counted() {
    let mut test = nodes(2, 1);
    let read = |test: &mut TestServer, set: fn(&mut LogFilter, &Hub)| {
        test.run(ms(1000));
        let page = test.at(0).on_server(async move |hub| {
            let mut filter = LogFilter::default();
            set(&mut filter, &hub);
            hub.cluster().unwrap().log_before(None, &filter, 100_000).await.unwrap()
        });
        Vec::from_iter(page.lines.into_iter().map(|line| line.text))
    };
    for (node, player, room, text) in [(0, "ann", 1, "a"), (1, "ann", 2, "b"), (1, "bob", 1, "c")] {
        test.at(node).on_server(async move |hub| hub.log_event(Some(player), Some(RoomId(room)), text));
        test.run(ms(300));
    }
    assert_eq!(read(&mut test, |filter, _| filter.player = Some("ann".into())), ["a", "b"]);
    assert_eq!(read(&mut test, |filter, _| filter.room = Some(1)), ["a", "c"]);
    assert_eq!(read(&mut test, |filter, hub| filter.node = Some(hub.node_id().into())), ["a"]);

    test.at(1).cut_off(true);
    test.on_server(async |hub| (0..10_000).for_each(|_| hub.log_event(None, None, &"x".repeat(896))));
    test.run(ms(1000));
    test.cut_off(false);
    let lines = read(&mut test, |_, _| ());
    assert_eq!((lines.len(), each(&mut test, "log_lines_dropped_total")), (3 + 8192 + 1, [0, 1808]));
    assert!(lines.contains(&"1808 lines have been dropped".into()));
}
