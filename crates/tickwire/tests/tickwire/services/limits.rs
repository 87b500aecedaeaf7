//! The figures in `docs/limits.md`, at each limit and one past it.

use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use tickwire::client::protocol::{Granted, Join, Seen};
use tickwire::client::social::{Audience, JoinParty, LeaveParty, MakeParty, Say, Search};
use tickwire::services::admin::{Command, Grade};
use tickwire::services::matchmaking::{Mode, Ticket};

use super::admin::Desk;
use super::mocks::{Signer, Web, smtp};
use super::*;
use crate::server::limits::{NEAR, refusal, refusal_at_once, takes_calls, takes_count, takes_size};

/// Its database is in memory, so thousands of commits wait for no disk.
fn in_memory(app: App, settings: &str) -> Game {
    Game(TestServer::with_settings(app, settings.parse().unwrap(), 1))
}

/// The failure that a status stands for.
fn failed((status, body): (u16, String)) -> Option<Code> {
    match status {
        200 => None,
        400 => Some(Code::MALFORMED),
        403 => Some(Code::FORBIDDEN),
        413 => Some(Code::FULL),
        429 => Some(Code::RATE_LIMITED),
        503 => Some(Code::UNAVAILABLE),
        _ => panic!("{status} {body}"),
    }
}

fn request(game: &mut Game, login: &Value, line: &str, body: &str) -> Option<Code> {
    failed(game.http(line, &[("authorization", &format!("Bearer {}", text(&login["access_token"])))], body))
}

/// Each attempt takes a millisecond, so the first three seconds use the burst up and the fourth shows the rate.
#[track_caller]
fn takes_requests(per_second: usize, at_once: usize, attempt: &mut dyn FnMut() -> Option<Code>) {
    let taken =
        [3001, 1000].map(|count| (0..count).filter(|_| attempt() != Some(Code::RATE_LIMITED)).count());
    assert_eq!(taken, [at_once + 3 * per_second, per_second]);
}

#[derive(Serialize, Deserialize)]
struct Text<const KIND_LEN: usize = 64>(String);

impl<const KIND_LEN: usize> Record for Text<KIND_LEN> {
    const KIND: &'static str =
        "kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk".split_at(KIND_LEN).0;
}

/// One type of closure for all, since each costs a copy of the store's queue.
fn transact(game: &mut Game, work: fn(&mut Tx<'_>)) {
    game.tx("", move |tx| {
        work(tx);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_request_has_only_so_long_a_body_and_a_token_makes_them_only_so_fast() {
    let mut game = in_memory(app(), "");
    let [ann, bob] = ["ann", "bob"].map(|name| game.guest(name));
    takes_size(256 << 10, Code::FULL, &mut |len| {
        request(&mut game, &ann, "PUT /v1/saves/a", &format!("{{\"value\":0}}{}", " ".repeat(len - 11)))
    });
    takes_requests(50, 500, &mut || request(&mut game, &bob, "GET /v1/saves", ""));
}

#[test]
fn a_player_has_only_so_many_identities_and_costly_requests() {
    let mut game = in_memory(app(), "");
    let [ann, bob] = ["ann", "bob"].map(|name| game.guest(name));
    // The first is the one that they came with.
    takes_count(16 - 1, Code::FULL, &mut |number| {
        request(&mut game, &ann, "POST /v1/account/link", &device(&number.to_string()).to_string())
    });
    for allowed in [60, 1] {
        takes_count(allowed, Code::RATE_LIMITED, &mut |_| {
            request(&mut game, &bob, "GET /v1/account/export", "")
        });
        game.run(seconds(10));
    }
}

#[test]
fn a_devices_secret_a_password_and_a_name_are_only_so_short_and_so_long() {
    let mut game = in_memory(app(), "");
    let ann = game.guest("ann");
    for (line, field, at_limit, past) in [
        ("POST /v1/login", "device", 16, 15),
        ("POST /v1/login", "device", 128, 129),
        ("POST /v1/register", "password", 8, 7),
        ("POST /v1/register", "password", 256, 257),
        ("PUT /v1/account/name", "name", 64, 65),
    ] {
        let send = |len| {
            let mut body = json!({ field: "x".repeat(len) });
            if field == "password" {
                body["email"] = format!("{len}@game.example").into();
            }
            request(&mut game, &ann, line, &body.to_string())
        };
        assert_eq!([at_limit, past].map(send), [None, Some(Code::MALFORMED)], "{field}");
    }
}

#[test]
fn a_record_and_its_keys_are_only_so_long_and_a_list_comes_in_pages() {
    transact(&mut in_memory(app(), ""), |tx| {
        let mut put = |player, name, len: usize| {
            refusal(tx.put(
                &"x".repeat(player),
                &"x".repeat(name),
                &Text::<64>("x".repeat(len - "\"\"".len())),
            ))
        };
        takes_size(1 << 20, Code::FULL, &mut |len| put(2, 0, len));
        takes_size(128, Code::MALFORMED, &mut |len| put(len, 0, 2));
        takes_size(128, Code::MALFORMED, &mut |len| put(2, len, 2));
        (0..101).for_each(|name| assert_eq!(put(1, name, 2), None));
        assert_eq!(tx.list::<Text>("x", "").unwrap().len(), 100);
        assert_eq!(refusal(tx.put("x", "", &Text::<65>(String::new()))), Some(Code::MALFORMED));
    });
}

#[test]
fn a_query_gives_only_so_many_rows() {
    transact(&mut in_memory(app(), ""), |tx| {
        let sql =
            "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT ?) SELECT n FROM up";
        takes_size(1_000_000, Code::FULL, &mut |rows| refusal(tx.query::<(u64,)>(sql, rows)));
    });
}

#[test]
fn only_so_many_transactions_wait_for_a_connection() {
    let home = Home::embedded();
    let server = App::new().with(Storage).start(home.settings("")).unwrap();
    let store = Store::of(server.hub()).unwrap();
    let ((begin, begun), (end, ended)) = (mpsc::channel(), mpsc::channel::<()>());
    // The first holds the connection until all others have asked.
    let _first = store.run("", move |_| {
        _ = (begin.send(()), ended.recv());
        Ok(())
    });
    begun.recv().unwrap();
    let refused = (0..=8192).find_map(|done| Some((done, refusal_at_once(store.run("", |_| Ok(())))?)));
    drop(end);
    assert_eq!(refused, Some((8192, Code::BUSY)));
}

#[test]
fn only_so_many_of_a_players_records_wait_to_be_written() {
    let game = in_memory(app(), "");
    let put = |player, name: usize| {
        refusal(game.store().put_later(player, &name.to_string(), &Text::<64>(String::new())))
    };
    takes_count(4096, Code::BUSY, &mut |name| put("ann", name));
    assert_eq!([put("ann", 0), put("bob", 0)], [None; 2]);
}

#[test]
fn the_cache_in_memory_keeps_only_so_many_bytes_of_values_and_of_counts() {
    in_memory(app(), "").on_server(async |hub| {
        let cache = Cache::of(&hub).unwrap();
        let mut kept = Vec::new();
        for (number, len) in
            [vec![1 << 20; 63], vec![(1 << 20) + 1, 1 << 20]].concat().into_iter().enumerate()
        {
            // An entry counts as 111 bytes more than its key and its value, which is one digit.
            let key = number.to_string() + &"x".repeat(len - 112 - number.to_string().len());
            let load = |value: u8| cache.get_or(&key, seconds(60), move || std::future::ready(Ok(value)));
            load(1).await.unwrap();
            kept.push((load(2).await == Ok(1), refusal(cache.count(&key, 1, seconds(60)).await)));
        }
        assert_eq!(kept, [vec![(true, None); 63], vec![(false, Some(Code::BUSY)), (true, None)]].concat());
    });
}

fn with_mail(url: &str) -> Game {
    in_memory(app(), &format!("accounts.smtp = '{url}'\naccounts.mail_from = 'help@game.example'"))
}

#[test]
fn only_so_many_letters_are_asked_for_in_an_hour() {
    let mut game = with_mail(&smtp().0);
    let ask = |game: &mut Game, from: usize, to: usize| {
        let body = json!({ "email": format!("{to}@game.example") }).to_string();
        failed(game.http(
            "POST /v1/password/forgotten",
            &[("x-forwarded-for", &format!("192.0.2.{from}"))],
            &body,
        ))
    };
    takes_count(3, Code::RATE_LIMITED, &mut |_| ask(&mut game, 100, 1000));
    takes_count(12, Code::RATE_LIMITED, &mut |from| ask(&mut game, from, 1001));
    takes_count(100, Code::RATE_LIMITED, &mut |to| ask(&mut game, 101, to));
    for (wait, outcome) in [(3599, Some(Code::RATE_LIMITED)), (1, None)] {
        game.skip_dates(seconds(wait));
        assert_eq!(ask(&mut game, 100, 1000), outcome);
    }
}

#[test]
fn a_resets_code_works_until_its_last_second_and_its_last_try() {
    let (url, letters) = smtp();
    let (mut game, email) = (with_mail(&url), "ann@game.example");
    game.ok(NOBODY, "POST /v1/register", json!({ "email": email, "password": "correct horse" }));
    let reset = |(wait, tries): (u64, u8)| {
        game.skip_dates(seconds(3600));
        game.ok(NOBODY, "POST /v1/password/forgotten", json!({ "email": email }));
        let letter = game.until(|_| letters.lock().unwrap().pop());
        // Each real try would cost a hash.
        game.tx("", move |tx| tx.execute("UPDATE resets SET tries = ?", tries - 1)).unwrap();
        game.skip_dates(seconds(wait));
        let code = &letter.split_once("Your code is ").unwrap().1[..10];
        let body = json!({ "email": email, "code": code, "password": "battery staple" });
        failed(game.http("POST /v1/password/reset", &[], &body.to_string()))
    };
    assert_eq!(
        [(899, 50), (900, 1), (0, 51)].map(reset),
        [None, Some(Code::FORBIDDEN), Some(Code::FORBIDDEN)]
    );
}

#[test]
fn only_so_many_codes_are_tried_in_fifteen_minutes() {
    let mut game = in_memory(app(), "");
    let guess = |game: &mut Game, from: usize, to: usize| {
        // A try is counted before its password is found too short, so these cost no hash.
        let body = json!({ "email": format!("{to}@game.example"), "code": "1", "password": "" }).to_string();
        failed(game.http(
            "POST /v1/password/reset",
            &[("x-forwarded-for", &format!("192.0.2.{from}"))],
            &body,
        ))
        .filter(|code| *code != Code::MALFORMED)
    };
    takes_count(500, Code::RATE_LIMITED, &mut |to| guess(&mut game, 200, to));
    takes_count(100, Code::RATE_LIMITED, &mut |from| guess(&mut game, from, 1000));
    takes_count(10, Code::RATE_LIMITED, &mut |_| guess(&mut game, 201, 1001));
    for (wait, outcome) in [(899, Some(Code::RATE_LIMITED)), (1, None)] {
        game.skip_dates(seconds(wait));
        assert_eq!(guess(&mut game, 201, 1001), outcome);
    }
}

#[test]
fn a_change_of_a_wallet_is_only_so_large() {
    transact(&mut in_memory(app(), ""), |tx| {
        let mut trade = |items, name_len, cause_len| {
            let amounts = (0..items).map(|item: usize| (format!("{item:x<name_len$}"), 1));
            refusal(tx.trade("ann", amounts, &"x".repeat(cause_len)))
        };
        takes_size(100, Code::MALFORMED, &mut |items| trade(items, 1, 1));
        takes_size(64, Code::MALFORMED, &mut |len| trade(1, len, 1));
        takes_size(255, Code::MALFORMED, &mut |len| trade(1, 1, len));
    });
}

#[test]
fn a_login_pushes_the_oldest_thousand_grants_that_have_not_been_seen() {
    let mut game = in_memory(app(), "");
    transact(&mut game, |tx| {
        (1..=1001).for_each(|amount| _ = tx.grant("ann", [("coins", amount)], "x").unwrap())
    });
    for first in [1, 2] {
        let ann = game.join("ann", NEAR);
        game.run(seconds(1));
        let grants = game.heard::<Granted>(ann);
        assert!(grants.iter().map(|grant| grant.items[0].count).eq(first..first + 1000));
        game.client_mut(ann).notify(&Seen { number: grants[0].number }).unwrap();
        game.run(seconds(1));
    }
}

#[test]
fn another_services_answer_is_only_so_long() {
    let (web, key) = (Web::new(), Signer::new("a"));
    let settings =
        format!("[accounts.issuers.acme]\njwks = '{}/keys'\nissuer = 'acme'\naudience = ['web']", web.url);
    takes_size(8 << 20, Code::UNAVAILABLE, &mut |len| {
        let mut keys = json!({ "keys": [key.jwk], "padding": "" });
        keys["padding"] = "x".repeat(len - keys.to_string().len()).into();
        web.answer("GET /keys", 200, keys);
        let mut game = in_memory(app(), &settings);
        let token = key.sign(&json!({ "iss": "acme", "aud": "web", "sub": "42", "exp": game.date() + 60 }));
        failed(game.http("POST /v1/login", &[], &json!({ "issuer": "acme", "token": token }).to_string()))
    });
}

#[test]
fn a_logins_answer_is_only_so_long() {
    let web = Web::new();
    let codes = [1 << 20, (1 << 20) + 1].map(|len: usize| {
        let mut answer = json!({ "code": "BANNED", "text": "", "padding": "" });
        answer["padding"] = "x".repeat(len - answer.to_string().len()).into();
        web.answer("POST /v1/login", 403, answer);
        log_in(&web.url, &Proof::device("a-secret-that-this-device-keeps")).unwrap_err().code
    });
    assert_eq!(codes, [Code::BANNED, Code::UNAVAILABLE]);
}

#[test]
fn a_player_searches_calls_about_parties_and_chats_only_so_fast() {
    let mut game = in_memory(live_app().with(Chat::new()), &mode("duel", 2, 1, ""));
    takes_calls(&mut game, 1, 10, |client| _ = client.call(&Search::from("duel")));
    takes_calls(&mut game, 1, 20, |client| _ = client.call(&LeaveParty));
    takes_calls(&mut game, 1, 5, |client| _ = client.call(&Say { to: Audience::Room, text: "x".into() }));
}

#[test]
fn a_party_a_searchs_set_up_and_a_line_of_chat_are_only_so_large() {
    let mut game = in_memory(live_app().with(Chat::new()), "[matchmaking.modes.contest]");
    let ann = game.join("ann", NEAR);
    takes_size(4096, Code::MALFORMED, &mut |len| {
        refusal(game.call(ann, &Search { setup: vec![0; len], .."contest".into() }))
    });
    let party = game.call(ann, &MakeParty).unwrap();
    // Its leader is the first.
    takes_count(16 - 1, Code::FULL, &mut |number| {
        let guest = game.join(&number.to_string(), NEAR);
        refusal(game.call(guest, &JoinParty(party.code.clone())))
    });
    game.call(ann, &Join::any("messages")).unwrap();
    takes_size(512, Code::MALFORMED, &mut |len| {
        refusal(game.call(ann, &Say { to: Audience::Room, text: "x".repeat(len) }))
    });
}

#[test]
fn a_server_starts_only_with_modes_whose_matches_and_teams_are_small_enough() {
    // No teams of one size make 257.
    for ((teams, size), (more_teams, larger)) in [((4, 64), (3, 86)), ((1, 100), (1, 101))] {
        let text = |teams, size| format!("[matchmaking.modes.contest]\nteams = {teams}\nteam_size = {size}");
        in_memory(live_app(), &text(teams, size));
        let error = live_app().start(Home::embedded().settings(&text(more_teams, larger))).unwrap_err();
        assert!(error.to_string().contains("1 to 100 players, and up to 256 in all"), "{error}");
    }
}

#[test]
fn a_ticket_looks_at_four_neighbours_for_each_seat() {
    let mut duel = Mode::new("duel", 2, 1);
    duel.window = 0;
    let matches = |neighbours: u32| {
        // Only the first has waited, and so has a window; and only the last of its neighbours fits a team.
        let others =
            (1..=neighbours).map(|it| Ticket::new(it, if it < neighbours { 2 } else { 1 }, Duration::ZERO));
        duel.pair(&Vec::from_iter([Ticket::new(0, 1, seconds(60))].into_iter().chain(others))).len()
    };
    assert_eq!([8, 9].map(matches), [1, 0]);
}

#[test]
fn a_folder_of_tables_has_only_so_many_files_and_columns_and_only_so_many_mistakes_are_named() {
    let load = |files: usize, text: &str| {
        let folder = tempfile::tempdir().unwrap();
        (0..files).for_each(|it| std::fs::write(folder.path().join(format!("{it}.csv")), text).unwrap());
        Tables::new().load(folder.path()).err().map_or(0, |mistakes| mistakes.0.len())
    };
    let wide = |columns| String::from_iter((1..columns).map(|column| format!("c{column},"))) + "last\n";
    assert_eq!([1000, 1001].map(|files| load(files, "id\n1\n")), [0, 1]);
    assert_eq!([256, 257].map(|columns| load(1, &wide(columns))), [0, 1]);
    assert_eq!([100, 101].map(|files| load(files, "id\n1\n1\n")), [100, 100]);
}

#[test]
fn an_address_makes_requests_of_the_operators_side_only_so_fast() {
    let mut game = in_memory(app().with(Admin::new()), "");
    takes_requests(200, 2000, &mut || failed(game.admin_http("POST /v1/admin/login", &[], "")));
}

#[test]
fn a_commands_argument_is_only_so_long_and_an_export_has_only_the_newest_rows() {
    let note = Command::new("note", Grade::Support, "Does nothing", async |_, _| Ok(String::new()));
    let (home, mut settings) = (Home::embedded(), Settings::default());
    settings.data = home.folder.path().into();
    let game = Game(TestServer::with_settings(
        app().with(Admin::new().command(note.argument("text", ""))),
        settings,
        1,
    ));
    let mut desk = Desk { game, home, settings: String::new() };
    let token = desk.trusted("root", Grade::Manager);
    let bearer = format!("Bearer {token}");
    takes_size(16 << 10, Code::MALFORMED, &mut |len| {
        let body = json!({ "text": "x".repeat(len) }).to_string();
        failed(desk.game.admin_http("POST /v1/admin/commands/note", &[("authorization", &bearer)], &body))
    });

    // The export's own row makes one too many.
    transact(&mut desk.game, |tx| {
        let fill = "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT 100000)
            INSERT INTO audit SELECT n, ?, '', '', 'act ' || n, '', '' FROM up";
        tx.execute("DELETE FROM audit", ()).and_then(|_| tx.execute(fill, tx.now())).unwrap();
    });
    let export = desk.send(&token, "GET audit/csv", json!({})).unwrap();
    let rows = Vec::from_iter(text(&export["csv"]).lines().skip(1));
    assert!(rows.len() == 100_000 && rows[99_999].contains("\"act 2\""), "{:?}", rows.last());
}

#[test]
fn an_operators_code_works_until_its_last_second_and_its_last_try_and_twenty_are_mailed() {
    let (url, letters) = smtp();
    let mut desk = Desk::new(&format!("accounts.smtp = '{url}'\naccounts.mail_from = 'a@game.example'"));
    let bearer = format!("Bearer {}", desk.trusted("root", Grade::Manager));
    let post = |game: &mut Game, path: &str, body: Value| {
        let line = format!("POST /v1/admin/{path}");
        failed(game.admin_http(&line, &[("authorization", &bearer)], &body.to_string()))
    };
    let (game, refused) = (&mut desk.game, Some(Code::FORBIDDEN));
    for (wait, tries, outcome) in [(599, 5, None), (600, 1, refused), (0, 6, refused)] {
        assert_eq!(post(game, "code", json!({})), None);
        let letter = letters.lock().unwrap().pop().unwrap();
        (1..tries).for_each(|_| assert_eq!(post(game, "trust", json!({ "code": "1" })), refused));
        game.skip_dates(seconds(wait));
        let code = &letter.split_once("Your code is ").unwrap().1[..10];
        assert_eq!(post(game, "trust", json!({ "code": code })), outcome, "{wait} s, {tries} tries");
    }
    takes_count(20 - 3, Code::RATE_LIMITED, &mut |_| post(game, "code", json!({})));
}
