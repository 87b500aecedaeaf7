//! The figures in `docs/limits.md` that cannot be reached cheaply from outside, at each limit and one past it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use tickwire_client::Code;
use tickwire_cluster::memory::Broker;
use tickwire_cluster::{Errand, Station};
use tokio::time::sleep;

use crate::router::Debt;
use crate::testing::TestServer;
use crate::{App, Settings, Whom};

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn on_virtual_time<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(work)
}

fn node_settings() -> Settings {
    "nats = 'any'\nlease_seconds = 600".parse().unwrap()
}

#[test]
fn the_waiting_calls_of_all_players_have_only_so_many_bytes() {
    let mut test = TestServer::new(App::new(), 1);
    let [ann, bob] = ["ann", "bob"].map(|name| {
        test.join(name, "wifi");
        test.hub().player(name).unwrap()
    });
    let is_allowed = |waiting: usize| {
        let _others = Debt::new(test.hub(), &ann, waiting - 1024);
        Debt::new(test.hub(), &bob, 0).is_allowed
    };
    assert_eq!([(256 << 20) - 1, 256 << 20].map(is_allowed), [true, false]);
}

#[test]
fn a_cluster_has_only_so_many_game_nodes() {
    let mut test = TestServer::with_settings(App::new(), node_settings(), 1);
    // The first node takes the routes of 4,093 others.
    let _routes = test.on_server(async |hub| {
        let cluster = hub.membership().unwrap();
        let own = cluster.own.lock().reach.route;
        let others = (1..=4095).filter(|route| *route != own).take(4093);
        let names = Vec::from_iter(others.map(|route| format!("route.{route}")));
        let turns = join_all(Vec::from_iter(names.iter().map(|name| cluster.hold(name)))).await;
        Vec::from_iter(turns.into_iter().map(|turn| turn.unwrap().tenure))
    });
    test.add_node(App::new(), node_settings());
    let failure = catch_unwind(AssertUnwindSafe(|| test.add_node(App::new(), node_settings()))).unwrap_err();
    assert!(failure.downcast::<String>().unwrap().contains("4,095 game nodes"));
}

#[test]
fn only_so_many_errands_run_at_a_node() {
    const WAIT: Errand<(), ()> = Errand::new("wait");
    const PING: Errand<(), ()> = Errand::new("ping");
    let app = || App::new().errand(&WAIT, |_, ()| std::future::pending()).errand(&PING, async |_, ()| Ok(()));
    let mut test = TestServer::with_settings(app(), node_settings(), 1);
    test.add_node(app(), node_settings());
    let other = test.at(1).hub().node_id().to_owned();
    test.at(0).on_server(async move |hub| {
        let (station, topic) = (&hub.membership().unwrap().station, format!("to.{other}"));
        // The ping is one more.
        for (more, refusal) in [(32_768, None), (32_767, None), (1, Some(Code::BUSY))] {
            (0..more).for_each(|_| station.tell(&topic, &WAIT, &()).unwrap());
            sleep(ms(10)).await;
            let answer = hub.errand(Whom::Node(other.clone()), &PING, &()).await;
            assert_eq!(answer.err().map(|why| why.code), refusal);
        }
    });
}

#[test]
fn only_so_many_messages_wait_to_be_read_at_a_node() {
    const NEWS: Errand<(), ()> = Errand::new("news");
    on_virtual_time(async {
        let (station, letters) = Station::open("a".into(), Broker::default().connect());
        for (more, waiting) in [(65_535, 65_535), (1, 65_536), (1, 65_536)] {
            (0..more).for_each(|_| station.tell("to.a", &NEWS, &()).unwrap());
            sleep(ms(1)).await;
            assert_eq!(letters.len(), waiting);
        }
    });
}

/// How many letters of two parts come whole, if all their first parts come so long before the rest.
fn letters_made_whole(count: usize, pause: Duration) -> usize {
    const NEWS: Errand<Bytes, ()> = Errand::new("news");
    on_virtual_time(async {
        let (broker, news) = (Broker::default(), Bytes::from(vec![0; 900 << 10]));
        let ((station, letters), (detour, mut held)) =
            (Station::open("a".into(), broker.connect()), broker.connect());
        detour.listen("detour".into(), true);
        let rests = Vec::from_iter((0..count).map(|_| {
            station.tell("detour", &NEWS, &news).unwrap();
            detour.send("to.a".into(), held.try_recv().unwrap());
            held.try_recv().unwrap()
        }));
        sleep(pause).await;
        rests.into_iter().for_each(|rest| detour.send("to.a".into(), rest));
        sleep(ms(1)).await;
        letters.len()
    })
}

#[test]
fn only_so_many_errands_have_partly_come_and_for_only_so_long() {
    assert_eq!([64, 65].map(|count| letters_made_whole(count, ms(1))), [64, 64]);
    assert_eq!([29_990, 30_010].map(|pause| letters_made_whole(1, ms(pause))), [1, 0]);
}
