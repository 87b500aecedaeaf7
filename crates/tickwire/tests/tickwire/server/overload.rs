use tickwire::client::protocol::Join;
use tickwire::wire::Time;

use super::*;

fn places(events: &[Event]) -> Vec<u32> {
    events
        .iter()
        .filter_map(|event| if let Event::Queued(place) = event { Some(*place) } else { None })
        .collect()
}

#[test]
fn past_the_cap_clients_wait_in_order_and_are_told_their_places_and_past_the_queue_are_refused() {
    let mut test =
        TestServer::with_settings(app(&Diary::default()), settings("max_players = 1\nmax_queue = 3"), 1);
    let first = test.join("first", "fiber");
    let waiting = ["a", "b", "c", "d"].map(|name| {
        test.run(ms(100));
        test.connect(Some(name), "fiber", Options::default())
    });
    assert_eq!(closing(&mut test, waiting[3]).code, Code::FULL);
    let again = test.join("first", "fiber");
    assert_eq!(closing(&mut test, first).code, Code::REPLACED);
    for leaver in [waiting[1], again, waiting[0]] {
        test.run(ms(20_000));
        test.client_mut(leaver).close();
    }
    test.welcome(waiting[2]).unwrap();
    assert_eq!(places(&test.events(waiting[2])), [3, 2, 1]);
}

#[test]
fn admission_closes_while_ticks_run_late_and_opens_again() {
    let (mut test, _) = start(1);
    let ann = test.join("ann", "fiber");
    test.call(ann, &Join::any("parlour")).unwrap();
    let stall = |test: &mut TestServer| {
        test.freeze(ms(60));
        test.run(ms(65));
    };
    (0..10).for_each(|_| stall(&mut test));
    let bob = test.connect(Some("bob"), "fiber", Options::default());
    (0..50).for_each(|_| stall(&mut test));
    assert_eq!(test.client(bob).place_in_queue(), Some(1));
    assert!(test.metrics().get("ticks_missed_total", &[]) > 10.0);
    test.run(ms(1000));
    assert!(test.client(bob).welcome().is_some());
}

#[test]
fn offered_three_times_its_capacity_a_server_misses_no_tick_and_its_queue_drains() {
    let mut test = TestServer::with_settings(app(&Diary::default()), settings("shards = 1"), 1);
    // A shard then has time for 22 rooms of four.
    test.tick_cost = Duration::from_micros(1500);
    let guests = Vec::from_iter((0..270).map(|_| test.connect(None, "delay=30ms", Options::default())));
    for guest in &guests {
        let (mut until, mut joining) = (Time::NEVER, None::<Call<Join>>);
        test.automate(*guest, move |now: Time, _: &[Event], client: &mut Client| match client.room() {
            Some(_) if now >= until => client.close(),
            Some(_) => until = until.min(now + ms(8000)),
            None if client.welcome().is_some() && joining.is_none() => {
                joining = Some(client.call(&Join::any("parlour")))
            }
            None => assert!(joining.as_ref().and_then(Call::answer).is_none_or(|answer| answer.is_ok())),
        });
    }
    test.run(ms(7000));
    let metrics = test.metrics();
    assert!((50.0..72.0).contains(&metrics.get("players", &[])), "{metrics}");
    assert_eq!(metrics.get("players", &[]) + metrics.get("queue_depth", &[("queue", "login")]), 270.0);
    test.until(|test| guests.iter().all(|guest| test.client(*guest).closed().is_some()).then_some(()));
    test.run(ms(500));
    let metrics = test.metrics();
    assert_eq!(
        [metrics.get("ticks_missed_total", &[]), metrics.get("sessions_ended_total", &[("cause", "LEFT")])],
        [0.0, 270.0]
    );
    assert!(metrics.get("tick_lateness_seconds", &[("quantile", "0.99")]) < 0.005, "{metrics}");
}
