use tickwire::client::protocol::{Granted, Seen};
use tickwire::services::payments::{self, Payment, Provider, Report};

use super::*;

const SANDBOX: &str = "payments.sandbox = true";

fn receipt(text: &str) -> Value {
    json!({ "provider": "sandbox", "product": "coins", "receipt": text })
}

fn sword(request: &str) -> Value {
    json!({ "product": "sword", "request_id": request })
}

pub(super) fn books(game: &mut Game) -> Result<u64, Failure> {
    game.tx("", payments::check_ledger)
}

#[test]
fn spending_is_one_with_what_it_buys_and_a_retry_buys_nothing_more() {
    let (mut game, home) = start(SANDBOX);
    let ann = game.guest("ann");
    game.fails(
        &ann,
        "POST /v1/purchases",
        sword("0"),
        "402 TOO_POOR: that takes 10 of coins, and the player has 0",
    );
    game.ok(&ann, "POST /v1/receipts", receipt("1"));
    let buy_all = |game: &mut Game| {
        Vec::from_iter(
            (0..12).map(|number| game.send(&ann, "POST /v1/purchases", sword(&number.to_string())).ok()),
        )
    };
    let first = buy_all(&mut game);
    assert_eq!(
        (first.iter().flatten().count(), &first[0].as_ref().unwrap()["items"]),
        (10, &json!({ "coins": 90, "sword": 1 }))
    );
    game.fails(
        &ann,
        "POST /v1/purchases",
        json!({ "product": "coins", "request_id": "0" }),
        "used for another request",
    );
    game.fails(
        &ann,
        "POST /v1/purchases",
        json!({ "product": "coins", "request_id": "free" }),
        "sold for money",
    );
    game.fails(
        &ann,
        "POST /v1/receipts",
        json!({ "provider": "sandbox", "product": "sword", "receipt": "2" }),
        "not sold for money",
    );

    let mut game = home.serve(app(), "");
    assert_eq!(buy_all(&mut game), first);
    game.fails(&ann, "POST /v1/receipts", receipt("3"), "404");
    game.fails(NOBODY, "POST /v1/webhooks/sandbox", json!({}), "no such provider");
    assert_eq!((game.wallet(&ann), books(&mut game)), (json!({ "sword": 10 }), Ok(1)));
}

#[test]
fn in_any_order_and_any_number_of_times_reports_grant_once_and_a_refund_takes_it_back() {
    let (mut game, _home) = start(SANDBOX);
    let words = ["paid", "failed", "refunded"];
    for case in 0..81_usize {
        let (login, said) =
            (game.guest(&case.to_string()), [1, 3, 9, 27].map(|place| words[case / place % 3]));
        let id =
            game.ok(&login, "POST /v1/orders", json!({ "provider": "sandbox", "product": "coins" }))["id"]
                .take();
        for state in said {
            game.ok(NOBODY, "POST /v1/webhooks/sandbox", json!({ "id": id, "state": state }));
        }
        let state = ["refunded", "paid", "failed"].into_iter().find(|word| said.contains(word)).unwrap();
        let wallet = if state == "paid" { json!({ "coins": 100 }) } else { json!({}) };
        assert_eq!(
            (game.wallet(&login), game.get(&login, "/v1/orders")["orders"][0]["state"].take()),
            (wallet, json!(state)),
            "{said:?}"
        );
    }
    assert!(books(&mut game).is_ok());
}

#[test]
fn a_receipt_grants_once_to_one_account_and_its_refund_may_leave_a_debt_or_come_first() {
    let (mut game, _home) = start(SANDBOX);
    let [ann, bob] = ["ann", "bob"].map(|name| game.guest(name));
    assert_eq!(
        game.ok(&ann, "POST /v1/receipts", receipt("1")),
        game.ok(&ann, "POST /v1/receipts", receipt("1"))
    );
    game.fails(&bob, "POST /v1/receipts", receipt("1"), "another account's");
    game.ok(&ann, "POST /v1/purchases", sword("1"));
    for id in ["1", "2"] {
        game.ok(NOBODY, "POST /v1/webhooks/sandbox", json!({ "id": id, "state": "refunded" }));
    }
    assert_eq!(game.ok(&ann, "POST /v1/receipts", receipt("1"))["state"], "refunded");
    game.fails(&bob, "POST /v1/receipts", receipt("2"), "has been refunded");
    game.fails(&ann, "POST /v1/purchases", sword("2"), "402");
    let ledger = game.get(&ann, "/v1/ledger")["entries"].take();
    assert_eq!(
        Vec::from_iter((0..3).map(|row| text(&ledger[row]["cause"]))),
        ["paid coins by sandbox 1", "bought sword", "refunded coins by sandbox 1"]
    );
    assert_eq!(
        game.get(&ann, &format!("/v1/ledger?after={}", ledger[1]["number"]))["entries"],
        json!([ledger[2]])
    );
    assert_eq!([game.wallet(&ann), game.wallet(&bob)], [json!({ "coins": -10, "sword": 1 }), json!({})]);
}

#[test]
fn a_payment_for_an_account_that_has_been_deleted_is_refused_and_counted() {
    let (mut game, _home) = start(SANDBOX);
    let ann = game.guest("ann");
    let id =
        game.ok(&ann, "POST /v1/orders", json!({ "provider": "sandbox", "product": "coins" }))["id"].take();
    game.ok(&ann, "DELETE /v1/account", json!({}));
    game.ok(NOBODY, "POST /v1/webhooks/sandbox", json!({ "id": id, "state": "paid" }));
    assert_eq!(
        (game.metrics().get("payments_total", &[("cause", "player_deleted")]), books(&mut game)),
        (1.0, Ok(0))
    );
}

#[test]
fn a_grant_is_pushed_at_once_or_at_the_next_login_until_it_is_seen() {
    let (mut game, _home) = start(SANDBOX);
    let login = game.guest("ann");
    let news_at_login = |game: &mut Game| {
        let ticket = game.ok(&login, "POST /v1/connect", json!({}));
        let ann = game.play(&ticket);
        game.run(seconds(1));
        (ann, game.heard::<Granted>(ann))
    };
    game.ok(&login, "POST /v1/receipts", receipt("while away"));
    let (ann, missed) = news_at_login(&mut game);
    assert_eq!((missed.len(), &*missed[0].items[0].item, missed[0].items[0].count), (1, "coins", 100));
    game.ok(&login, "POST /v1/receipts", receipt("while here"));
    game.ok(&login, "POST /v1/purchases", sword("1"));
    game.client_mut(ann).notify(&Seen { number: missed[0].number }).unwrap();
    game.run(seconds(1));
    let live = game.heard::<Granted>(ann);
    assert_eq!((live.len(), &*live[0].cause), (1, "paid coins by sandbox while here"));
    assert_eq!(news_at_login(&mut game).1, live);
    assert_eq!(game.get(&login, "/v1/wallet")["news"][0]["number"], live[0].number);
    game.ok(&login, &format!("DELETE /v1/wallet/news/{}", live[0].number), json!({}));
    assert_eq!(news_at_login(&mut game).1, []);
}

#[test]
fn a_wallet_neither_overflows_nor_pays_with_what_it_is_about_to_get() {
    let (mut game, _home) = start("");
    let mut trade = |amounts: Vec<(&'static str, i64)>| {
        game.tx("ann", move |tx| tx.trade("ann", amounts.clone(), "a test")).err().map(|it| it.code)
    };
    assert_eq!(trade(vec![("coins", -10), ("coins", 11)]), Some(Code::TOO_POOR));
    assert_eq!(
        [trade(vec![("coins", i64::MAX)]), trade(vec![("coins", i64::MIN)])],
        [Some(Code::MALFORMED), Some(Code::TOO_POOR)]
    );
    assert_eq!(
        [trade(vec![("coins", 1 << 52)]), trade(vec![("a", 1), ("coins", 1)])],
        [None, Some(Code::FULL)]
    );
    assert_eq!(game.tx("ann", |tx| tx.wallet("ann")), Ok([("coins".into(), 1 << 52)].into()));
}

#[test]
fn old_ledger_rows_are_folded_and_the_check_finds_any_wallet_that_is_off() {
    let (mut game, _home) = start("payments.ledger_days = 10");
    for _ in 0..2 {
        game.tx("ann", |tx| (0..250).try_for_each(|_| tx.grant("ann", [("coins", 2)], "a prize").map(drop)))
            .unwrap();
        game.wait(days(6));
    }
    let rows = game.tx("", |tx| tx.first("SELECT COUNT(*) FROM ledger WHERE player = 'ann'", ()));
    assert_eq!(
        (rows, game.tx("ann", |tx| tx.holding("ann", "coins")), books(&mut game)),
        (Ok(Some((250,))), Ok(1000), Ok(1))
    );
    for damage in [
        "UPDATE holdings SET amount = 1001 WHERE player = 'ann'",
        "DELETE FROM holdings WHERE player = 'ann'",
    ] {
        game.tx("", move |tx| tx.execute(damage, ())).unwrap();
        assert!(books(&mut game).unwrap_err().text.contains(r#"the wallet of "ann" is "#));
    }
}

#[test]
fn a_provider_of_your_own_is_one_method() {
    struct Vouchers;
    impl Provider for Vouchers {
        fn receipt(&self, _: &str, code: &str, _: Duration) -> Result<Report, Failure> {
            let mut report = Report::new(code, Payment::Paid);
            report.quantity = 3;
            Ok(report)
        }
    }
    let (home, shop) =
        (Home::new(), "[payments.products.gems]\ngrants = { gems = 5 }\nprice = 1\ncurrency = 'EUR'");
    let mut game = home.serve(
        App::new().with(Storage).with(Accounts).with(Payments::new().provider("vouchers", Vouchers)),
        shop,
    );
    let ann = game.guest("ann");
    game.ok(&ann, "POST /v1/receipts", json!({ "provider": "vouchers", "product": "gems", "receipt": "A" }));
    game.fails(
        &ann,
        "POST /v1/orders",
        json!({ "provider": "vouchers", "product": "gems" }),
        "takes no orders",
    );
    assert_eq!(game.wallet(&ann), json!({ "gems": 15 }));
}
