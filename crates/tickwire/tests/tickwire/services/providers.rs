//! Stripe, the App Store and Google Play, each against a mock that follows its documents. No live service is called.

use std::process::Command;

use jsonwebtoken::DecodingKey;
use ring::hmac;

use super::mocks::{Signer, Web, verified};
use super::payments::books;
use super::*;

const SHOP: &str =
    "[payments.products.gems]\ngrants = { gems = 10 }\nprice = 499\ncurrency = 'USD'\ntitle = 'Gems & more'
    [payments.products.no_ads]\ngrants = { no_ads = 1 }\npermanent = true";

fn with(mut value: Value, changes: Value) -> Value {
    value.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    value
}

fn gems(game: &mut Game, login: &Value) -> i64 {
    game.wallet(login)["gems"].as_i64().unwrap_or(0)
}

struct Stripe {
    web: Web,
    game: Game,
    ann: Value,
    _home: Home,
}

impl Stripe {
    fn new() -> Self {
        let web = Web::new();
        web.answer("GET /v1/events", 200, json!({ "data": [], "has_more": false }));
        let keys = "key = 'sk_1'\nwebhook_secret = 'whsec_1'\nsuccess_url = 'https://game.example/thanks'";
        let (mut game, _home) = start(&format!("{SHOP}\n[payments.stripe]\n{keys}\napi = '{}'", web.url));
        Self { ann: game.guest("ann"), web, game, _home }
    }

    /// Returns its session as it will be once paid.
    fn order(&mut self, id: &str) -> Value {
        let open = json!({ "id": id, "url": "https://checkout.example/1", "status": "open", "payment_status": "unpaid", "livemode": true });
        self.web.answer("POST /v1/checkout/sessions", 200, open.clone());
        let order =
            self.game.ok(&self.ann, "POST /v1/orders", json!({ "provider": "stripe", "product": "gems" }));
        assert_eq!([&order["url"], &order["state"]], [&open["url"], &json!("pending")]);
        let open = with(
            open,
            json!({ "metadata": { "tickwire_order": order["id"] }, "amount_total": 499, "currency": "usd" }),
        );
        self.web.answer(&format!("GET /v1/checkout/sessions/{id}"), 200, open.clone());
        let paid = with(open, json!({ "url": null, "status": "complete", "payment_status": "paid" }));
        self.web.answer(
            &format!("GET /v1/checkout/sessions?payment_intent=pi_{id}"),
            200,
            json!({ "data": [paid], "has_more": false }),
        );
        paid
    }

    fn post(&mut self, kind: &str, object: &Value, secret: &str, age: u64) -> u16 {
        let (body, time) = (event(kind, object).to_string(), self.game.date() - age);
        let tag = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
            format!("{time}.{body}").as_bytes(),
        );
        let header = format!("t={time},v1={},v1={},v0=00", "0".repeat(64), hex::encode(tag));
        self.game.http("POST /v1/webhooks/stripe", &[("Stripe-Signature", &header)], &body).0
    }

    /// Returns the player's gems after it.
    #[track_caller]
    fn tell(&mut self, kind: &str, object: &Value) -> i64 {
        assert_eq!(self.post(kind, object, "whsec_1", 0), 200);
        gems(&mut self.game, &self.ann)
    }

    fn states_after(&mut self, span: Duration) -> Vec<String> {
        self.game.wait(span);
        self.ann = self.game.guest("ann");
        let orders = self.game.get(&self.ann, "/v1/orders")["orders"].take();
        let mut states =
            Vec::from_iter(orders.as_array().unwrap().iter().map(|order| text(&order["state"]).to_owned()));
        states.sort();
        states
    }
}

fn event(kind: &str, object: &Value) -> Value {
    json!({ "id": format!("evt_{kind}"), "type": kind, "data": { "object": object } })
}

const COMPLETED: &str = "checkout.session.completed";

#[test]
fn stripe_grants_once_for_a_signed_fresh_and_live_payment_of_the_price() {
    let mut stripe = Stripe::new();
    let paid = stripe.order("cs_1");
    let asked = stripe.web.heard("POST").remove(0);
    let fields = [
        "mode",
        "metadata[tickwire_order]",
        "line_items[0][price_data][unit_amount]",
        "line_items[0][price_data][currency]",
        "line_items[0][price_data][product_data][name]",
    ];
    assert_eq!(
        fields.map(|name| asked.form()[name].clone()),
        ["payment", text(&paid["metadata"]["tickwire_order"]), "499", "usd", "Gems & more"]
    );
    assert_eq!(asked.bearer, "sk_1");

    assert_eq!(
        [stripe.post(COMPLETED, &paid, "whsec_2", 0), stripe.post(COMPLETED, &paid, "whsec_1", 301)],
        [403, 403]
    );
    assert_eq!(
        stripe.game.http("POST /v1/webhooks/stripe", &[], &event(COMPLETED, &paid).to_string()).0,
        403
    );
    assert_eq!(stripe.tell(COMPLETED, &with(paid.clone(), json!({ "payment_status": "unpaid" }))), 0);
    assert_eq!(
        stripe.tell(
            COMPLETED,
            &with(
                paid.clone(),
                json!({ "metadata": {}, "client_reference_id": paid["metadata"]["tickwire_order"] })
            )
        ),
        0
    );
    assert_eq!(
        ["checkout.session.async_payment_succeeded", COMPLETED, "customer.created"]
            .map(|kind| stripe.tell(kind, &paid)),
        [10; 3]
    );
    for change in [json!({ "amount_total": 498 }), json!({ "currency": "jpy" }), json!({ "livemode": false })]
    {
        let wrong = with(stripe.order("cs_2"), change);
        assert_eq!(stripe.tell(COMPLETED, &wrong), 10);
    }
    let conversion = json!({ "amount_total": 750, "currency": "jpy", "currency_conversion": { "amount_total": 499, "source_currency": "usd" } });
    let abroad = with(stripe.order("cs_3"), conversion);
    assert_eq!(stripe.tell(COMPLETED, &abroad), 20);
    assert_eq!(stripe.states_after(seconds(1)), ["paid", "paid", "refused", "refused", "refused"]);
    assert_eq!(stripe.game.metrics().get("payments_total", &[("cause", "wrong_amount")]), 2.0);
}

#[test]
fn stripe_takes_back_for_a_whole_refund_or_a_lost_dispute_even_if_that_comes_first() {
    let mut stripe = Stripe::new();
    let [first, second, third] = ["cs_1", "cs_2", "cs_3"].map(|id| stripe.order(id));
    assert_eq!([stripe.tell(COMPLETED, &first), stripe.tell(COMPLETED, &second)], [10, 20]);
    let refunds = [false, true, true].map(|is_whole| {
        stripe.tell("charge.refunded", &json!({ "payment_intent": "pi_cs_1", "refunded": is_whole }))
    });
    let disputes = ["won", "lost"].map(|status| {
        stripe.tell("charge.dispute.closed", &json!({ "payment_intent": "pi_cs_2", "status": status }))
    });
    assert_eq!((refunds, disputes), ([20, 10, 10], [10, 0]));
    stripe.tell("charge.refunded", &json!({ "payment_intent": "pi_cs_3", "refunded": true }));
    assert_eq!((stripe.tell(COMPLETED, &third), books(&mut stripe.game)), (0, Ok(1)));
}

#[test]
fn with_no_webhook_at_all_stripe_is_asked_until_each_order_has_its_end() {
    let mut stripe = Stripe::new();
    let [paid, expired, _] = ["cs_1", "cs_2", "cs_3"].map(|id| stripe.order(id));
    stripe.web.answer("GET /v1/checkout/sessions/cs_1", 500, json!({}));
    assert_eq!(stripe.states_after(seconds(60)), ["pending"; 3]);
    stripe.web.answer("GET /v1/checkout/sessions/cs_1", 200, paid);
    stripe.web.answer(
        "GET /v1/checkout/sessions/cs_2",
        200,
        with(expired, json!({ "status": "expired", "payment_status": "unpaid" })),
    );
    assert_eq!(
        (stripe.states_after(days(1)), gems(&mut stripe.game, &stripe.ann)),
        (["failed", "paid", "pending"].map(Into::into).into(), 10)
    );
    assert!((1..=3).contains(&stripe.web.heard("sessions/cs_3").len()));

    let refund = |intent: &str| {
        json!([event(
            "charge.refunded",
            &json!({ "payment_intent": intent, "refunded": intent == "pi_cs_1" })
        )])
    };
    let since = stripe
        .game
        .tx("", |tx| tx.first::<(u64,)>("SELECT checked_at FROM refund_checks WHERE provider = 'stripe'", ()))
        .unwrap()
        .unwrap()
        .0
        - 3600;
    let query = format!(
        "GET /v1/events?types%5B%5D=charge.refunded&types%5B%5D=charge.dispute.closed&created%5Bgte%5D={since}&limit=100"
    );
    stripe.web.answer(&query, 200, json!({ "data": refund("pi_other"), "has_more": true }));
    stripe.web.answer(
        &format!("{query}&starting_after=evt_charge.refunded"),
        200,
        json!({ "data": refund("pi_cs_1"), "has_more": false }),
    );
    assert_eq!(stripe.states_after(days(1)), ["failed", "pending", "refunded"]);
    assert_eq!(stripe.states_after(days(30)), ["failed", "refunded"]);
    stripe.web.answer(
        "POST /v1/checkout/sessions",
        401,
        json!({ "error": { "message": "Invalid API Key provided: sk_1" } }),
    );
    let refused =
        stripe.game.send(&stripe.ann, "POST /v1/orders", json!({ "provider": "stripe", "product": "gems" }));
    assert_eq!(refused.unwrap_err(), "503 UNAVAILABLE: Stripe has refused the server's key: status 401");
}

#[test]
fn the_app_store_is_asked_about_each_transaction_and_about_refunds() {
    let (live, sandbox, key, apple, home) =
        (Web::new(), Web::new(), Signer::new("KEY1"), Signer::new("apple"), Home::new());
    let file = home.folder.path().join("key.p8");
    std::fs::write(&file, key.pem()).unwrap();
    let section = format!(
        "{SHOP}\n[payments.app_store]\nbundle_id = 'com.game'\nissuer_id = 'us'\nkey_id = 'KEY1'\nkey_file = '{}'\napi = '{}'\nsandbox_api = '{}'",
        file.display(),
        live.url,
        sandbox.url
    );
    let mut game = home.serve(app(), &section);
    let [ann, bob] = ["ann", "bob"].map(|name| game.guest(name));
    let signed = |id: &str, changes| {
        let bought = json!({ "transactionId": id, "originalTransactionId": id, "bundleId": "com.game", "productId": "gems", "type": "Consumable",
            "quantity": 2, "appAccountToken": text(&ann["player"]).to_uppercase(), "environment": "Production" });
        json!({ "signedTransactionInfo": apple.sign(&with(bought, changes)) })
    };
    let sell = |web: &Web, id: &str, changes| {
        web.answer(&format!("GET /inApps/v1/transactions/{id}"), 200, signed(id, changes))
    };
    let receipt = |id: &str| json!({ "provider": "app_store", "product": "gems", "receipt": id });

    sell(&live, "10", json!({}));
    sell(&live, "11", json!({ "originalTransactionId": "10" }));
    game.fails(&bob, "POST /v1/receipts", receipt("10"), "another account's");
    assert_eq!(
        ["10", "10", "11"]
            .map(|id| (game.ok(&ann, "POST /v1/receipts", receipt(id)), gems(&mut game, &ann)).1),
        [20; 3]
    );
    let bearer = live.heard("transactions").remove(0).bearer;
    let claims =
        verified(&bearer, &DecodingKey::from_jwk(&serde_json::from_value(key.jwk.clone()).unwrap()).unwrap());
    assert_eq!([&claims["iss"], &claims["aud"], &claims["bid"]], ["us", "appstoreconnect-v1", "com.game"]);
    assert!(claims["exp"].as_u64() <= claims["iat"].as_u64().map(|now| now + 3600));

    let wrong = [
        ("bundleId", json!("com.other"), "another app"),
        ("productId", json!("cheap"), "another product"),
        ("appAccountToken", json!(null), "appAccountToken"),
        ("type", json!("Auto-Renewable Subscription"), "subscriptions"),
    ];
    for (field, value, words) in wrong {
        sell(&live, "20", json!({ field: value }));
        game.fails(&ann, "POST /v1/receipts", receipt("20"), words);
    }
    sell(&live, "21", json!({ "revocationDate": 1 }));
    assert_eq!(game.ok(&ann, "POST /v1/receipts", receipt("21"))["state"], "refunded");
    game.fails(&ann, "POST /v1/receipts", receipt("99"), "404");
    game.fails(&ann, "POST /v1/receipts", receipt("../x"), "400");
    live.answer("GET /inApps/v1/transactions/98", 500, json!({}));
    game.fails(&ann, "POST /v1/receipts", receipt("98"), "503");
    sell(&sandbox, "30", json!({ "environment": "Sandbox" }));
    game.fails(&ann, "POST /v1/receipts", receipt("30"), "not among the testers");

    let mut game = home.serve(app(), &format!("payments.testers = [{}]\n{section}", ann["player"]));
    assert_eq!((game.ok(&ann, "POST /v1/receipts", receipt("30")), gems(&mut game, &ann)).1, 40);
    let notice = json!({ "signedPayload": apple.sign(&json!({ "notificationType": "REFUND", "data": signed("10", json!({ "revocationDate": 1 })) })) });
    live.answer(
        "POST /inApps/v1/notifications/history",
        200,
        json!({ "notificationHistory": [], "hasMore": true, "paginationToken": "a+b" }),
    );
    live.answer(
        "POST /inApps/v1/notifications/history?paginationToken=a%2Bb",
        200,
        json!({ "notificationHistory": [notice], "hasMore": false }),
    );
    game.wait(seconds(1));
    let asked: Value = live.heard("history")[1].body.parse().unwrap();
    assert_eq!(
        (gems(&mut game, &ann), &asked["notificationType"], books(&mut game)),
        (20, &json!("REFUND"), Ok(1))
    );
}

#[test]
#[ignore = "needs openssl, to make a key of RSA"]
fn google_play_is_asked_about_each_token_and_told_of_each_grant() {
    let (web, home) = (Web::new(), Home::new());
    let [pem, file] = ["key.pem", "key.json"].map(|name| home.folder.path().join(name));
    let openssl =
        |words: &str| Command::new("openssl").args(words.split(' ')).arg(&pem).output().unwrap().stdout;
    let (_, public) = (openssl("genpkey -algorithm RSA -out"), openssl("pkey -pubout -in"));
    let account = json!({ "client_email": "us@game.example", "private_key": std::fs::read_to_string(&pem).unwrap(), "token_uri": format!("{}/token", web.url) });
    std::fs::write(&file, account.to_string()).unwrap();
    web.answer("POST /token", 200, json!({ "access_token": "ya29", "expires_in": 3599 }));
    let mut game = home.serve(
        app(),
        &format!(
            "{SHOP}\n[payments.google_play]\npackage = 'com.game'\nkey_file = '{}'\napi = '{}'",
            file.display(),
            web.url
        ),
    );
    let [ann, bob] = ["ann", "bob"].map(|name| game.guest(name));
    let base = "/androidpublisher/v3/applications/com.game/purchases";
    let sell = |path: &str, changes| {
        web.answer(
            &format!("GET {base}/products/{path}"),
            200,
            with(json!({ "purchaseState": 0, "consumptionState": 0, "acknowledgementState": 0 }), changes),
        )
    };
    let receipt = |product: &str, token: &str| json!({ "provider": "google_play", "product": product, "receipt": token });

    sell("gems/tokens/a.A-1", json!({ "obfuscatedExternalAccountId": ann["player"] }));
    sell("gems/tokens/slow", json!({ "purchaseState": 2 }));
    sell("no_ads/tokens/b", json!({}));
    game.fails(&bob, "POST /v1/receipts", receipt("gems", "a.A-1"), "another account's");
    let states = [("gems", "a.A-1"), ("gems", "slow"), ("no_ads", "b")]
        .map(|(product, token)| game.ok(&ann, "POST /v1/receipts", receipt(product, token))["state"].take());
    assert_eq!(states, ["paid", "pending", "paid"]);
    for (changes, words) in [
        (json!({ "purchaseType": 0 }), "not among the testers"),
        (json!({ "consumptionState": 1 }), "used already"),
    ] {
        sell("gems/tokens/c", changes);
        game.fails(&ann, "POST /v1/receipts", receipt("gems", "c"), words);
    }
    let [sign_in] = web.heard("POST /token").try_into().unwrap();
    let claims = verified(&sign_in.form()["assertion"], &DecodingKey::from_rsa_pem(&public).unwrap());
    assert_eq!([&claims["iss"], &claims["aud"]], [&account["client_email"], &account["token_uri"]]);
    assert_eq!(
        [&*sign_in.form()["grant_type"], text(&claims["scope"])],
        ["urn:ietf:params:oauth:grant-type:jwt-bearer", "https://www.googleapis.com/auth/androidpublisher"]
    );

    web.answer(&format!("POST {base}"), 503, json!({}));
    game.run(seconds(6));
    assert_eq!(web.heard(":").len(), 2);
    web.answer(&format!("POST {base}"), 200, Value::Null);
    sell("gems/tokens/slow", json!({ "quantity": 1 }));
    (0..2).for_each(|_| game.wait(seconds(60)));
    let mut told = Vec::from_iter(
        web.heard(":").into_iter().map(|it| format!("{} {}", it.line.rsplit('/').next().unwrap(), it.bearer)),
    );
    told.sort();
    assert_eq!(
        (told, gems(&mut game, &ann)),
        (["a.A-1:consume ya29", "b:acknowledge ya29", "slow:consume ya29"].map(Into::into).into(), 20)
    );

    web.answer(
        &format!("GET {base}/voidedpurchases?startTime="),
        200,
        json!({ "tokenPagination": { "nextPageToken": "2" } }),
    );
    web.answer(
        &format!("GET {base}/voidedpurchases?token=2"),
        200,
        json!({ "voidedPurchases": [{ "purchaseToken": "a.A-1" }] }),
    );
    game.wait(seconds(600));
    assert_eq!(game.wallet(&ann), json!({ "gems": 10, "no_ads": 1 }));
}
