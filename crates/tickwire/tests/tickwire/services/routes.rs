//! What holds for every route. They are taken from the API's own description, so a new one is walked too.

use tickwire::services::accounts::{self, Save};

use tickwire::server::axum::Routes;

use super::*;

/// Each route's line, with its parameters filled in, and whether it asks for a token.
fn routes(game: &mut Game, number: &Value) -> Vec<(String, bool)> {
    let description = game.get(NOBODY, "/v1/openapi.json");
    let methods = |(path, methods): (&String, &Value)| {
        let path = path
            .replace("{name}", "slot")
            .replace("{mode}", "duel")
            .replace("{room}", "1")
            .replace("{provider}", "sandbox")
            .replace("{number}", &number.to_string());
        let line = |(method, it): (&String, &Value)| {
            (format!("{} {path}", method.to_uppercase()), it["security"] != json!([]))
        };
        Vec::from_iter(methods.as_object().unwrap().iter().map(line))
    };
    description["paths"].as_object().unwrap().iter().flat_map(methods).collect()
}

/// A body that the route takes, and that names what is the victim's wherever it can.
fn body(line: &str, victim: &Value) -> Value {
    match line.rsplit('/').next().unwrap() {
        _ if line.starts_with("GET") || line.starts_with("DELETE") => json!({}),
        "link" | "login" => device("victim"),
        "register" => json!({ "email": "a@game.example", "password": "correct horse" }),
        "forgotten" => json!({ "email": "a@game.example" }),
        "reset" => json!({ "email": "a@game.example", "code": "1", "password": "correct horse" }),
        "refresh" => json!({ "refresh_token": "a.b.c" }),
        "sandbox" => json!({ "id": "1", "state": "refunded" }),
        "unlink" => json!({ "provider": "device", "subject": victim["identities"][0]["subject"] }),
        "report" => json!({ "reason": "none" }),
        "name" => json!({ "name": "thief" }),
        "slot" => json!({ "value": "stolen" }),
        "purchases" => json!({ "product": "sword", "request_id": "1" }),
        "orders" => json!({ "provider": "sandbox", "product": "coins" }),
        "receipts" => json!({ "provider": "sandbox", "product": "coins", "receipt": "the victim's" }),
        _ => json!({}),
    }
}

#[test]
fn no_route_reads_or_changes_another_players_records() {
    let home = Home::new();
    let mut game = home.serve(live_app(), "payments.sandbox = true");
    let victim = game.guest("victim");
    for line in ["POST /v1/receipts", "POST /v1/purchases", "POST /v1/orders"] {
        game.ok(&victim, line, body(line, NOBODY));
    }
    game.ok(&victim, "PUT /v1/saves/slot", json!({ "value": "private" }));
    let look = |game: &mut Game| (game.get(&victim, "/v1/account/export"), game.get(&victim, "/v1/wallet"));
    let (before, id) = (look(&mut game), text(&victim["player"]));
    let (guarded, open): (Vec<_>, _) = routes(&mut game, &before.1["news"][0]["number"])
        .into_iter()
        .partition(|(_, is_guarded)| *is_guarded);
    let mut open =
        Vec::from_iter(open.iter().map(|(line, _): &(String, bool)| line.split_once("/v1/").unwrap().1));
    open.sort_unstable();
    assert_eq!(
        open,
        [
            "login",
            "password/forgotten",
            "password/reset",
            "products",
            "refresh",
            "register",
            "webhooks/sandbox"
        ]
    );

    for (number, (line, _)) in guarded.iter().enumerate() {
        let (thief, body) = (game.guest(&format!("thief {number}")), body(line, &before.0));
        let [own, theirs] =
            [&thief, &victim].map(|login| Vec::from_iter(text(&login["access_token"]).split('.')));
        let forged = [
            format!("{id}.{}.{}", own[1], own[2]),
            format!("{id}.{}.{}", theirs[1], own[2]),
            format!("{id}.{}.", theirs[1]),
            id.into(),
        ];
        for token in forged.map(Value::from).into_iter().chain([Value::Null, victim["connect_token"].clone()])
        {
            game.fails(&json!({ "access_token": token }), line, body.clone(), "401 NOT_LOGGED_IN");
        }
        let answer = format!("{:?}", game.send(&thief, &format!("{line}?player={id}"), body));
        assert!(
            !answer.contains("MALFORMED") && !answer.contains("INTERNAL"),
            "{line} was not reached: {answer}"
        );
        assert!(
            [id, "private", "victim", "sword\""].iter().all(|word| !answer.contains(word)),
            "{line}: {answer}"
        );
        assert_eq!(look(&mut game), before, "{line}");
    }
}

#[test]
fn no_body_or_parameter_gets_worse_than_a_refusal_that_names_its_cause() {
    let home = Home::new();
    let mut game = home.serve(live_app(), "payments.sandbox = true");
    let (deep, long) = ("[".repeat(100_000), format!("\"{}\"", "x".repeat(256 << 10)));
    for (number, (line, _)) in routes(&mut game, &json!(u64::MAX)).iter().enumerate() {
        let good = body(line, &json!({ "identities": [{ "subject": "" }] }));
        let odd = [json!("\0"), json!("é".repeat(300)), json!(-1), json!([])];
        let changed =
            good.as_object().unwrap().keys().flat_map(|key| odd.iter().map(move |value| (key, value))).map(
                |(key, value)| {
                    let mut body = good.clone();
                    body[key] = value.clone();
                    body.to_string()
                },
            );
        for body in changed
            .chain(["", "null", "{", &deep, r#"{"value":1,"version":18446744073709551615}"#].map(Into::into))
        {
            let bearer = format!("Bearer {}", text(&game.guest(&number.to_string())["access_token"]));
            let (status, answer) = game.http(line, &[("authorization", &bearer)], &body);
            assert!(
                status == 200 || status < 500 && answer.contains("\"text\""),
                "{line} {body:.99}: {status} {answer}"
            );
        }
        assert_eq!(game.http(line, &[], &long).0, 413, "{line}");
    }
}

#[test]
fn the_description_has_a_schema_for_all_that_it_refers_to() {
    let (mut game, _home) = start("");
    let description = game.get(NOBODY, "/v1/openapi.json");
    let whole = description.to_string();
    let references =
        Vec::from_iter(whole.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()));
    assert!(references.len() > 50 && references.iter().all(|pointer| description.pointer(pointer).is_some()));
    let names =
        |object: &Value| std::collections::BTreeSet::from_iter(object.as_object().unwrap().keys().cloned());
    assert_eq!(
        names(&description["components"]["schemas"]["Login"]["properties"]),
        names(&game.guest("ann"))
    );
}

#[test]
fn saves_keep_their_text_and_their_limits() {
    let (mut game, _home) = start("");
    let ann = game.guest("ann");
    let (bearer, value) = (
        format!("bearer {}", text(&ann["access_token"])),
        r#"{"z":123456789012345678901234567890,"a":"<b>'\u0000"}"#,
    );
    let headers = [("authorization", &*bearer)];
    assert_eq!(
        game.http(
            "PUT /v1/saves/a%2Fb%20%E5%AD%98",
            &headers,
            &format!("\u{feff}{{\"value\":{value},\"version\":0}}")
        )
        .0,
        200
    );
    assert!(game.http("GET /v1/saves/a%2Fb%20%E5%AD%98", &headers, "").1.contains(value));
    let player = text(&ann["player"]).to_owned();
    let stored = game.tx("", move |tx| tx.get::<Save>(&player, "a/b 存")).unwrap().unwrap();
    assert_eq!(stored.value.json(), value);

    game.fails(&ann, "PUT /v1/saves/a%2Fb%20%E5%AD%98", json!({ "value": 1, "version": 0 }), "409 CONFLICT");
    game.fails(&ann, "PUT /v1/saves/a", json!({ "value": 1, "verison": 0 }), "unknown field `verison`");
    game.fails(&ann, "PUT /v1/saves/a%0Ab", json!({ "value": 1 }), "no control characters");
    game.fails(&ann, "PUT /v1/account/name", json!({ "name": "a\nERROR b" }), "no control characters");
    (1..100)
        .for_each(|number| _ = game.ok(&ann, &format!("PUT /v1/saves/{number}"), json!({ "value": null })));
    game.fails(&ann, "PUT /v1/saves/100", json!({ "value": 1 }), "100 saves already");
    let version = game.ok(&ann, "PUT /v1/saves/1", json!({ "value": 2 }))["version"].take();
    game.fails(&ann, "DELETE /v1/saves/1?version=1", json!({}), "409");
    game.fails(&ann, "DELETE /v1/saves/1", json!({ "version": 1 }), "takes no body");
    for line in ["GET /v1/login", "GET /v1/nothing", "GET /v1/saves/"] {
        game.fails(&ann, line, json!({}), "404 UNKNOWN_ROUTE");
    }
    game.ok(&ann, &format!("DELETE /v1/saves/1?version={version}"), json!({}));
    game.fails(&ann, "GET /v1/saves/1", json!({}), "404");
    assert_eq!(game.get(&ann, "/v1/saves")["saves"].as_array().unwrap().len(), 99);
    assert!((0..600).any(|_| game.http("GET /v1/wallet", &headers, "").0 == 429));
}

#[test]
fn a_server_leaves_out_what_it_likes_and_adds_routes_of_its_own() {
    let own = |hub: &Hub| {
        let hub = hub.clone();
        let whose = async move |token: String| {
            accounts::player_of(&hub, &token).await.unwrap_or_else(|failure| failure.code.name().into())
        };
        ::axum::Router::new().route("/whose", ::axum::routing::post(whose))
    };
    let home = Home::new();
    let mut game = home.serve(App::new().with(Storage).with(Accounts).http(own), "");
    let ann = game.guest("ann");
    assert_eq!(
        [text(&ann["access_token"]), "a.b.c"].map(|token| game.http("POST /whose", &[], token).1),
        [text(&ann["player"]), "NOT_LOGGED_IN"]
    );
    assert_eq!(game.http("GET /v1/products", &[], "").0, 404);
    let mut game = home.serve(App::new().with(Storage).with(Payments::new()), "");
    assert_eq!(
        game.tx("ann", |tx| tx
            .grant("ann", [("coins", 5)], "a prize")
            .and_then(|_| tx.holding("ann", "coins"))),
        Ok(5)
    );
    assert_eq!(game.http("POST /v1/login", &[], "").0, 404);
}
