use tickwire::client::protocol::Join;
use tickwire::services::accounts;

use super::mocks::{Signer, Web, smtp};
use super::storage::Level;
use super::*;

const LOGIN: &str = "POST /v1/login";
const LINK: &str = "POST /v1/account/link";
const ACCOUNT: &str = "GET /v1/account";

fn email(password: &str) -> Value {
    json!({ "email": "ann@game.example", "password": password })
}

fn refresh(game: &mut Game, login: &Value) -> Result<Value, String> {
    game.send(NOBODY, "POST /v1/refresh", json!({ "refresh_token": login["refresh_token"] }))
}

#[test]
fn a_guest_is_the_same_player_after_a_restart_and_a_killed_app_finds_its_match() {
    let (mut game, home) = start("");
    let first = game.guest("ann");
    game.ok(&first, "PUT /v1/saves/slot", json!({ "value": { "level": 3 } }));
    let mut game = home.serve(app(), "");
    let login = game.guest("ann");
    assert_eq!(
        [&first["is_new"], &login["is_new"], &login["player"], &login["room"]],
        [&json!(true), &json!(false), &first["player"], NOBODY]
    );
    assert_eq!(game.get(&first, "/v1/saves/slot")["value"], json!({ "level": 3 }));

    let ann = game.play(&login);
    let room = game.call(ann, &Join::any("messages")).unwrap().id;
    game.set_link(ann, "loss=100%");
    assert_eq!(game.guest("ann")["room"], room.0);
    game.run(seconds(90));
    let again = game.ok(&login, "POST /v1/connect", json!({}));
    let ann = game.play(&again);
    assert_eq!((&again["room"], game.call(ann, &Join::id(room)).unwrap().taken), (&json!(room.0), 1));
    assert_eq!(game.client(ann).welcome().unwrap().player, text(&login["player"]));
}

#[test]
fn a_guest_links_an_email_address_and_logs_in_with_it_elsewhere() {
    let (mut game, _home) = start("");
    let (ann, bob) = (game.guest("ann"), game.guest("bob"));
    game.fails(NOBODY, LOGIN, email("correct horse"), "401");
    game.fails(&ann, LINK, email("short"), "8 to 256 bytes");
    game.fails(
        &ann,
        LINK,
        json!({ "email": "a@b.example\r\nBcc: c@d.example", "password": "correct horse" }),
        "not an email address",
    );
    game.ok(&ann, LINK, email("correct horse"));
    let elsewhere =
        game.ok(NOBODY, LOGIN, json!({ "email": " Ann@Game.Example ", "password": "correct horse" }));
    assert_eq!(elsewhere["player"], ann["player"]);
    game.fails(NOBODY, LOGIN, email("Correct horse"), "401");
    game.fails(&ann, LINK, email("a thief's choice"), "has an email address already");
    for (login, line, proof) in [
        (&bob, LINK, email("something else")),
        (&bob, LINK, device("ann")),
        (NOBODY, "POST /v1/register", email("something else")),
    ] {
        game.fails(login, line, proof, "409 CONFLICT");
    }

    let unlink = |game: &mut Game, login: &Value, place: usize| {
        let identity = game.get(login, "/v1/account")["identities"][place].take();
        game.send(login, "POST /v1/account/unlink", identity)
    };
    assert!(unlink(&mut game, &bob, 0).unwrap_err().contains("the only way to log in"));
    assert!(unlink(&mut game, &ann, 1).unwrap_err().contains("403"));
    assert_eq!(
        unlink(&mut game, &ann, 0).unwrap()["identities"],
        json!([{ "provider": "email", "subject": "ann@game.example" }])
    );
    game.fails(&elsewhere, ACCOUNT, json!({}), "401");
    assert_eq!(
        (game.guest("ann")["is_new"].take(), game.guest("bob")["is_new"].take()),
        (json!(true), json!(false))
    );
    assert_eq!(
        game.tx("", |tx| accounts::by_email(tx, "ANN@game.example")),
        Ok(Some(text(&ann["player"]).into()))
    );
    let (hash,): (String,) = game
        .tx("", |tx| tx.first("SELECT password FROM identities WHERE provider = 'email'", ()))
        .unwrap()
        .unwrap();
    assert!(hash.starts_with("$argon2id$v=19$m=19456,t=2,p=1$"), "{hash}");
}

#[test]
fn guessing_is_throttled_and_a_stranger_does_not_lock_the_owner_out() {
    let (mut game, _home) = start("");
    game.ok(NOBODY, "POST /v1/register", email("correct horse"));
    let guess = |game: &mut Game, from: &str, password| {
        game.http(LOGIN, &[("x-forwarded-for", from)], &email(password).to_string()).0
    };
    let statuses =
        Vec::from_iter((0..150).map(|host| guess(&mut game, &format!("2001:db8::{host}"), "a wrong guess")));
    assert_eq!(statuses, [vec![401; 10], vec![429; 140]].concat());
    assert_eq!(guess(&mut game, "2001:db8::1", "correct horse"), 429);
    assert_eq!([(); 12].map(|()| guess(&mut game, "192.0.2.1", "correct horse")), [200; 12]);
    game.skip_dates(seconds(15 * 60));
    assert_eq!(guess(&mut game, "2001:db8::1", "correct horse"), 200);

    let from_all_over = (0..110).map(|host| guess(&mut game, &format!("192.0.2.{host}"), "a wrong guess"));
    assert_eq!(Vec::from_iter(from_all_over), [vec![401; 100], vec![429; 10]].concat());
    game.on_server(async |hub| Cache::of(&hub)?.count("guesses:192.0.2.200", 499, seconds(900)).await)
        .unwrap();
    let spray = ["a", "b"].map(|name| {
        json!({ "email": format!("{name}@game.example"), "password": "a wrong guess" }).to_string()
    });
    assert_eq!(
        spray.map(|body| game.http(LOGIN, &[("x-forwarded-for", "192.0.2.200")], &body).0),
        [401, 429]
    );
}

#[test]
fn a_mailed_code_sets_a_new_password_once_and_puts_all_others_out() {
    let (url, letters) = smtp();
    let (mut game, _home) =
        start(&format!("accounts.smtp = '{url}'\naccounts.mail_from = 'Our Game <help@game.example>'"));
    let thief = game.guest("thief");
    game.ok(&thief, LINK, email("correct horse"));
    game.ok(&thief, "PUT /v1/account/name", json!({ "name": "visit evil.example" }));
    let session = game.play(&thief);
    let ask = |game: &mut Game, address: &str| {
        game.ok(NOBODY, "POST /v1/password/forgotten", json!({ "email": address }));
        game.run(seconds(1));
        let letter = letters.lock().unwrap().pop()?;
        assert!(letter.contains("RCPT TO:<ann@game.example>") && !letter.contains("evil"), "{letter}");
        Some(letter.split_once("Your code is ").unwrap().1[..10].to_owned())
    };
    let reset = |game: &mut Game, code: &str| {
        game.send(
            NOBODY,
            "POST /v1/password/reset",
            json!({ "email": "ann@game.example", "code": code, "password": "battery staple" }),
        )
        .is_ok()
    };
    assert_eq!(ask(&mut game, "nobody@game.example"), None);
    let code = ask(&mut game, "ann@game.example").unwrap();
    let guess = json!({ "email": "ann@game.example", "code": "1", "password": "battery staple" }).to_string();
    let statuses = (0..55).map(|turn| {
        game.http("POST /v1/password/reset", &[("x-forwarded-for", &format!("192.0.2.{}", turn % 5))], &guess)
            .0
    });
    assert_eq!(Vec::from_iter(statuses), [vec![403; 50], vec![429; 5]].concat());
    assert!(!reset(&mut game, &code));
    let code = ask(&mut game, "ann@game.example").unwrap();
    game.skip_dates(seconds(15 * 60));
    assert!(!reset(&mut game, &code));
    let code = ask(&mut game, "ANN@game.example").unwrap();
    assert!((0..11).any(|_| game.send(NOBODY, LOGIN, email("forgotten it")).unwrap_err().starts_with("429")));
    let link = "INSERT INTO identities (provider, subject, player) VALUES ('google', 'thief', ?)";
    let player = text(&thief["player"]).to_owned();
    game.tx("", move |tx| tx.execute(link, &player)).unwrap();
    assert_eq!(["1", &code, &code].map(|code| reset(&mut game, code)), [false, true, false]);
    game.fails(NOBODY, "POST /v1/password/forgotten", json!({ "email": "ann@game.example" }), "429");

    assert_eq!(game.closing(session).code, Code::NOT_LOGGED_IN);
    game.fails(&thief, ACCOUNT, json!({}), "401");
    game.fails(NOBODY, LOGIN, email("correct horse"), "401");
    assert_ne!(game.guest("thief")["player"], thief["player"]);
    let owner = game.ok(NOBODY, LOGIN, email("battery staple"));
    assert_eq!(owner["player"], thief["player"]);
    assert_eq!(
        game.get(&owner, "/v1/account")["identities"],
        json!([{ "provider": "email", "subject": "ann@game.example" }])
    );
}

#[test]
fn an_outside_identity_counts_only_with_its_issuers_key_name_audience_and_time() {
    let (web, [key, next, forged]) = (Web::new(), ["a", "b", "a"].map(Signer::new));
    let secret = json!({ "kty": "oct", "kid": "shared", "k": "c2VjcmV0" });
    web.answer("GET /keys", 200, json!({ "keys": [{ "kty": "new kind" }, secret, key.jwk] }));
    let (mut game, _home) = start(&format!(
        "[accounts.issuers.acme]\njwks = '{}/keys'\nissuer = 'https://acme.example'\naudience = ['ios', 'web']",
        web.url
    ));
    let now = game.date();
    let good = json!({ "iss": "https://acme.example", "aud": "web", "sub": "42", "exp": now + 9000 });
    let enter = |game: &mut Game, token: String| {
        game.send(NOBODY, LOGIN, json!({ "issuer": "acme", "token": token }))
    };
    let first = enter(&mut game, key.sign(&good)).unwrap();

    let changes = [
        ("iss", json!("https://evil.example")),
        ("aud", json!("other")),
        ("aud", json!(null)),
        ("aud", json!(7)),
        ("exp", json!(now - 61)),
        ("nbf", json!(now + 99)),
        ("sub", json!("")),
    ];
    let changed = changes.map(|(name, value)| {
        let mut claims = good.clone();
        claims[name] = value;
        key.sign(&claims)
    });
    let by_secret = ["shared", "a"].map(|id| {
        let header = jsonwebtoken::Header { kid: Some(id.into()), ..Default::default() };
        jsonwebtoken::encode(&header, &good, &jsonwebtoken::EncodingKey::from_secret(b"secret")).unwrap()
    });
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", key.sign(&good).split('.').nth(1).unwrap());
    for token in changed.into_iter().chain(by_secret).chain([forged.sign(&good), next.sign(&good), unsigned])
    {
        assert!(enter(&mut game, token.clone()).unwrap_err().starts_with("401"), "{token}");
    }
    assert_eq!(web.heard("/keys").len(), 1);

    web.answer("GET /keys", 200, json!({ "keys": [next.jwk] }));
    game.run(seconds(10));
    assert_eq!(enter(&mut game, next.sign(&good)).unwrap()["player"], first["player"]);
    web.answer("GET /keys", 500, json!({}));
    game.skip_dates(seconds(3600));
    assert!(enter(&mut game, next.sign(&good)).is_ok());
    assert!(
        enter(&mut game, key.sign(&good))
            .unwrap_err()
            .starts_with("503 UNAVAILABLE: the issuer has answered with status 500")
    );
}

#[test]
fn a_refresh_whose_answer_is_lost_can_be_repeated_and_older_tokens_end() {
    let (mut game, _home) = start("");
    let first = game.guest("ann");
    game.skip_dates(seconds(3600));
    game.fails(&first, ACCOUNT, json!({}), "401");
    let [lost, second] = [(); 2].map(|()| refresh(&mut game, &first).unwrap());
    game.fails(&json!({ "access_token": second["refresh_token"] }), ACCOUNT, json!({}), "401");
    let third = refresh(&mut game, &second).unwrap();
    assert!(refresh(&mut game, &first).is_err() && refresh(&mut game, &lost).is_err());
    game.fails(&second, ACCOUNT, json!({}), "401");
    assert_eq!(game.get(&third, "/v1/account")["player"], first["player"]);
    game.play(&third);
    game.skip_dates(days(30));
    assert!(refresh(&mut game, &third).is_err());
}

#[test]
fn revoking_ends_tokens_and_the_session_that_came_from_them() {
    let (mut game, _home) = start("");
    let [phone, tablet, spare] = [(); 3].map(|()| game.guest("ann"));
    let playing = game.play(&tablet);
    game.ok(&phone, "DELETE /v1/session", json!({}));
    let revoked = game.dial(&phone);
    assert_eq!(game.closing(revoked).code, Code::NOT_LOGGED_IN);
    assert!(game.client(playing).closed().is_none() && refresh(&mut game, &phone).is_err());
    game.ok(&spare, "DELETE /v1/sessions", json!({}));
    assert_eq!(game.closing(playing).code, Code::NOT_LOGGED_IN);
    game.fails(&tablet, ACCOUNT, json!({}), "401");

    let logins = Vec::from_iter((0..17).map(|_| (game.skip_dates(seconds(1)), game.guest("ann")).1));
    assert_eq!(logins.iter().position(|login| game.send(login, ACCOUNT, json!({})).is_ok()), Some(1));
}

#[test]
fn a_ban_has_effect_at_once_on_every_way_in_and_on_another_server_within_a_second() {
    let (mut game, home) = start("");
    let mut other = home.serve(app(), "");
    let ([login, unused], abroad) = ([(); 2].map(|()| game.guest("ann")), other.guest("ann"));
    let (player, playing, away) = (text(&login["player"]).to_owned(), game.play(&login), other.play(&abroad));
    let (id, banned) = (player.clone(), Failure::new(Code::BANNED, "for cheating"));
    game.tx(&player, move |tx| accounts::ban(tx, &id, days(1), "for cheating")).unwrap();
    assert!(game.hub().player(&player).is_none_or(|player| player.is_gone()));
    let late = game.dial(&unused);
    assert_eq!([game.closing(playing), game.closing(late)], [banned.clone(), banned.clone()]);
    assert!(game.client(late).welcome().is_none());
    game.fails(&login, ACCOUNT, json!({}), "401");
    game.fails(NOBODY, LOGIN, device("ann"), "403 BANNED: for cheating");
    other.run(Duration::from_millis(1100));
    assert_eq!(other.client(away).closed().cloned().map(Failure::from), Some(banned.clone()));

    game.wait(seconds(7200));
    let signed_elsewhere = game.connect(Some(&player), "fiber", Options::default());
    assert_eq!(game.closing(signed_elsewhere), banned);
    game.skip_dates(days(1));
    let id = player.clone();
    assert_eq!(game.guest("ann")["player"], player);
    game.tx(&player, move |tx| {
        accounts::ban(tx, &id, Duration::MAX, "again").and_then(|()| accounts::unban(tx, &id))
    })
    .unwrap();
    let login = game.guest("ann");
    game.play(&login);
}

#[test]
fn an_export_has_all_of_a_player_and_no_secret_and_a_deletion_leaves_nothing() {
    let pets = Schema::new("pets")
        .step("CREATE TABLE pets (player VARCHAR(128) PRIMARY KEY, name VARCHAR(9))")
        .personal("pets", "name");
    let farewell = async |Caller { player, hub, .. }| {
        Store::of(&hub).unwrap().put_later(player.id(), "late", &Level(1)).unwrap()
    };
    let home = Home::new();
    let mut game = home.serve(app().with(pets).on_logout(farewell), "payments.sandbox = true");
    let [ann, bob] = ["ann", "bob"].map(|name| {
        let login = game.guest(name);
        let player = text(&login["player"]).to_owned();
        game.store().put_later(&player, "", &Level(7)).unwrap();
        game.tx("", move |tx| tx.execute("INSERT INTO pets VALUES (?, 'Rex')", &player)).unwrap();
        game.ok(
            &login,
            "POST /v1/receipts",
            json!({ "provider": "sandbox", "product": "coins", "receipt": name }),
        );
        game.ok(&login, "POST /v1/purchases", json!({ "product": "sword", "request_id": "1" }));
        login
    });
    game.ok(&ann, LINK, email("correct horse"));
    let (export, playing, player) =
        (game.get(&ann, "/v1/account/export"), game.play(&ann), text(&ann["player"]).to_owned());
    let counts = Value::from_iter(
        export.as_object().unwrap().iter().map(|(table, rows)| (table, rows.as_array().unwrap().len())),
    );
    assert_eq!(
        counts,
        json!({ "accounts": 1, "holdings": 2, "identities": 2, "ledger": 2, "orders": 1, "pets": 1, "records": 1, "sessions": 1 })
    );
    assert!(!export.to_string().contains("argon2") && export["pets"] == json!([{ "name": "Rex" }]));

    game.ok(&ann, "DELETE /v1/account", json!({}));
    assert_eq!(game.closing(playing).code, Code::NOT_LOGGED_IN);
    game.fails(NOBODY, LOGIN, email("correct horse"), "401");
    let newcomer = game.guest("ann");
    game.fails(
        &newcomer,
        "POST /v1/receipts",
        json!({ "provider": "sandbox", "product": "coins", "receipt": "ann" }),
        "409",
    );
    assert_eq!(game.wallet(&bob), json!({ "coins": 90, "sword": 1 }));
    game.wait(seconds(3601));
    let left: Value =
        game.on_server(async move |hub| accounts::export(&hub, &player).await).unwrap().parse().unwrap();
    assert!(left.as_object().unwrap().values().all(|rows| *rows == json!([])), "{left}");
}

#[test]
fn a_guest_who_stays_away_lapses_unless_they_have_linked_or_paid() {
    let (mut game, _home) = start("accounts.guest_days = 10\npayments.sandbox = true");
    let names = ["gone", "regular", "linked", "paid"];
    let [_, _, linked, paid] = names.map(|name| game.guest(name));
    game.ok(&linked, LINK, email("correct horse"));
    game.ok(&paid, "POST /v1/receipts", json!({ "provider": "sandbox", "product": "coins", "receipt": "1" }));
    game.wait(days(6));
    game.guest("regular");
    game.wait(days(6));
    assert_eq!(names.map(|name| game.guest(name)["is_new"] == true), [true, false, false, false]);
}

#[test]
fn one_address_makes_only_so_many_accounts_and_a_server_may_take_no_guests() {
    let (mut game, home) = start("accounts.accounts_per_hour = 2");
    let statuses = [("a", 1), ("b", 1), ("c", 1), ("a", 1), ("c", 2)].map(|(name, host)| {
        game.http(LOGIN, &[("x-forwarded-for", &format!("192.0.2.{host}"))], &device(name).to_string()).0
    });
    assert_eq!(statuses, [200, 200, 429, 200, 200]);
    let mut game = home.serve(app(), "accounts.guests = false");
    game.fails(NOBODY, LOGIN, device("d"), "takes no guests");
    assert_eq!(game.guest("a")["is_new"], false);
}
