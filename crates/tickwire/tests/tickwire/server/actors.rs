use std::collections::BTreeMap;

use super::*;

/// By each guild's name, which no two tests share.
static VAULT: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());

/// It takes 500 ms to save.
pub(super) struct Guild {
    gold: u32,
}

#[derive(Wire)]
#[wire(id = 0x04_00_0001)]
pub(super) enum Order {
    /// It takes 10 ms between reading the gold and writing it.
    Donate(u32),
    DonateIn {
        seconds: u8,
    },
    Ask(#[wire(max_len = 64)] String, #[wire(max_len = 64)] Option<String>),
    /// It sets itself again, and is due by the time that it ends.
    Toil,
    Disband,
    Panic,
}

impl Request for Order {
    type Response = u32;
    type Error = ();
}

impl Actor for Guild {
    async fn start(context: &mut ActorContext<Self>) -> Result<Self, Failure> {
        match context.name() {
            "forbidden" => Err(Failure::new(Code(1001), "no such guild")),
            "cursed" => panic!("as it was told to"),
            name => Ok(Self { gold: VAULT.lock().unwrap().get(name).copied().unwrap_or(0) }),
        }
    }

    async fn stop(self, context: &mut ActorContext<Self>) {
        tokio::time::sleep(ms(500)).await;
        if context.name() == "vassal" {
            context.hub().actor::<Self>("lord").call(Order::Donate(self.gold)).await.unwrap();
        }
        VAULT.lock().unwrap().insert(context.name().into(), self.gold);
    }
}

impl Handles<Order> for Guild {
    async fn handle(&mut self, context: &mut ActorContext<Self>, order: Order) -> Answer<Order> {
        match order {
            Order::Donate(gold) => {
                let sum = self.gold + gold;
                tokio::time::sleep(ms(10)).await;
                self.gold = sum;
            }
            Order::DonateIn { seconds } => context.after(ms(1000) * seconds.into(), Order::Donate(1))?,
            Order::Ask(other, then) => {
                return context
                    .hub()
                    .actor::<Self>(&other)
                    .call(then.map_or(Order::Donate(0), |it| Order::Ask(it, None)))
                    .await;
            }
            Order::Toil => {
                context.after(ms(5), Order::Toil)?;
                tokio::time::sleep(ms(10)).await;
            }
            Order::Disband => context.stop(),
            Order::Panic => panic!("as it was told to"),
        }
        Ok(self.gold)
    }
}

/// Each player's calls go to the guild of their own name.
pub(super) fn guilds() -> TestServer {
    let app = App::new().actor::<Guild, Order>();
    TestServer::new(
        app.call(async |Caller { player, hub, .. }, order: Order| {
            hub.actor::<Guild>(player.id()).call(order).await
        }),
        1,
    )
}

#[test]
fn an_actor_takes_one_request_at_a_time_and_those_that_come_while_it_saves_go_to_one_new_one() {
    let mut test = guilds();
    let red = test.join("red", "wifi");
    let orders =
        (0..20).map(|_| Order::Donate(1)).chain([Order::Disband]).chain((0..20).map(|_| Order::Donate(1)));
    let calls = Vec::from_iter(orders.map(|order| test.client_mut(red).call(&order)));
    assert_eq!(
        Vec::from_iter(calls.iter().map(|call| test.answer(call).unwrap())),
        Vec::from_iter((1..=20).chain(20..=40))
    );
    assert_eq!((VAULT.lock().unwrap()["red"], test.metrics().get("actors", &[])), (20, 1.0));
}

#[test]
fn a_timer_keeps_an_actor_alive_and_it_saves_once_it_is_idle_or_the_server_drains() {
    let mut test = guilds();
    let blue = test.join("blue", "wifi");
    test.call(blue, &Order::DonateIn { seconds: 100 }).unwrap();
    test.run(ms(159_000));
    assert_eq!(test.metrics().get("actors", &[]), 1.0);
    test.run(ms(2000));
    assert_eq!((VAULT.lock().unwrap()["blue"], test.metrics().get("actors", &[])), (1, 0.0));
    test.call(blue, &Order::Donate(5)).unwrap();
    test.drain(ms(1000));
    test.run(ms(1000));
    assert_eq!(VAULT.lock().unwrap()["blue"], 6);
}

#[test]
fn two_actors_that_call_each_other_get_a_deadline_error_and_go_on() {
    let mut test = guilds();
    let east = test.join("east", "wifi");
    let error = test.call(east, &Order::Ask("west".into(), Some("east".into()))).unwrap_err();
    assert!(
        error.code() == Some(Code::DEADLINE) && error.to_string().contains("did not answer Order in 5s"),
        "{error}"
    );
    assert_eq!(test.call(east, &Order::Ask("west".into(), None)), Ok(0));
}

#[test]
fn a_panic_a_failed_start_and_a_full_mailbox_each_fail_their_callers() {
    let mut test = guilds();
    let [green, forbidden, cursed] = ["green", "forbidden", "cursed"].map(|name| test.join(name, "wifi"));
    assert_eq!(
        (test.call(green, &Order::Donate(9)), code(test.call(green, &Order::Panic))),
        (Ok(9), Code::INTERNAL)
    );
    assert_eq!(test.call(green, &Order::Donate(1)), Ok(1));
    assert_eq!(
        [forbidden, cursed].map(|guest| code(test.call(guest, &Order::Donate(1)))),
        [Code(1001), Code::INTERNAL]
    );
    let told = test.on_server(|hub| async move {
        Vec::from_iter((0..1025).map(|_| hub.actor::<Guild>("busy").tell(Order::Donate(1))))
    });
    assert_eq!(
        (&told[1023], told[1024].as_ref().map_err(|failure| failure.code)),
        (&Ok(()), Err(Code::BUSY))
    );
}

#[test]
fn a_timer_that_is_always_due_starves_no_mail_and_an_actor_that_stops_can_still_call_another() {
    let mut test = guilds();
    let [vassal, lord] = ["vassal", "lord"].map(|name| test.join(name, "wifi"));
    test.call(vassal, &Order::Toil).unwrap();
    assert_eq!([vassal, lord].map(|guest| test.call(guest, &Order::Donate(3))), [Ok(3), Ok(3)]);
    test.drain(ms(0));
    test.run(ms(3000));
    assert_eq!((VAULT.lock().unwrap()["lord"], test.metrics().get("actors", &[])), (6, 0.0));
}
