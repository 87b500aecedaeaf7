use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tickwire::wire::Wire;

use super::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Level(pub(super) u32);

impl Record for Level {
    const KIND: &'static str = "hero";
}

/// A later release's.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Hero {
    level: u32,
    title: String,
}

impl Record for Hero {
    const KIND: &'static str = "hero";
    const FORM: u32 = 2;

    fn upgrade(_: u32, json: &str) -> Result<Self, Failure> {
        Ok(Self { level: json.parse().unwrap(), title: "veteran".into() })
    }
}

fn guilds() -> Schema {
    Schema::new("guilds")
        .step("CREATE TABLE guilds (name VARCHAR(64) PRIMARY KEY, gold BIGINT, share DOUBLE, crest MEDIUMBLOB, made_at BIGINT) WITHOUT ROWID")
        .step("CREATE INDEX guilds_by_age ON guilds (made_at);")
        .step("INSERT INTO guilds (name, gold) VALUES ('bank', 0)")
}

fn bare() -> App {
    App::new().with(Storage).with(guilds())
}

/// What another process would find.
fn level(game: &mut Game, player: &'static str) -> Option<u32> {
    let store = game.store();
    game.on_server(async move |_| store.read(move |tx| tx.get::<Level>(player, "")).await)
        .unwrap()
        .map(|it| it.value.0)
}

#[test]
fn a_record_is_swapped_only_over_the_version_that_was_read_even_across_a_deletion() {
    let home = Home::new();
    let mut game = home.serve(bare(), "");
    let first = game.tx("ann", |tx| tx.swap("ann", "a", Some(0), &Level(1))).unwrap();
    let swap = |game: &mut Game, version| {
        game.tx("ann", move |tx| tx.swap("ann", "a", Some(version), &Level(2))).map_err(|it| it.code)
    };
    let [stale, second, again] = [0, first, first].map(|version| swap(&mut game, version));
    assert_eq!((stale, second > Ok(first), again), (Err(Code::CONFLICT), true, Err(Code::CONFLICT)));
    assert_eq!(
        game.tx("ann", move |tx| tx.delete::<Level>("ann", "a", Some(first))).unwrap_err().code,
        Code::CONFLICT
    );
    assert_eq!(
        [(); 2].map(|()| game.tx("ann", |tx| tx.delete::<Level>("ann", "a", None))),
        [Ok(true), Ok(false)]
    );
    assert!(game.tx("ann", |tx| tx.put("ann", "a", &Level(3))).unwrap() > second.unwrap());
    let anew =
        |tx: &mut Tx<'_>| tx.delete::<Level>("ann", "a", None).and_then(|_| tx.put("ann", "a", &Level(4)));
    assert!(game.tx("ann", move |tx| Ok(anew(tx)? < anew(tx)?)).unwrap());

    let names = ["A", "a ", "ä", "' OR 1=1; --", "🗡", "007", "7"];
    game.tx("ann", move |tx| names.iter().try_for_each(|name| tx.put("ann", name, &Level(0)).map(drop)))
        .unwrap();
    let listed = game.tx("ann", |tx| tx.list::<Level>("ann", "")).unwrap();
    assert_eq!(
        Vec::from_iter(listed.iter().map(|it| &*it.0)),
        ["' OR 1=1; --", "007", "7", "A", "a", "a ", "ä", "🗡"]
    );
    assert_eq!(game.tx("Ann", |tx| tx.list::<Level>("Ann", "")), Ok(Vec::new()));
}

#[test]
fn a_record_in_an_old_form_is_upgraded_and_one_in_a_new_form_is_left_alone() {
    let home = Home::new();
    home.serve(bare(), "").tx("ann", |tx| tx.put("ann", "", &Level(7))).unwrap();
    let mut game = home.serve(bare(), "");
    let hero = game.tx("ann", |tx| tx.get::<Hero>("ann", "")).unwrap().unwrap().value;
    assert_eq!(hero, Hero { level: 7, title: "veteran".into() });
    game.tx("ann", move |tx| tx.put("ann", "", &hero)).unwrap();
    assert_eq!(game.tx("ann", |tx| tx.get::<Level>("ann", "")).unwrap_err().code, Code::VERSION);
    assert_eq!(game.tx("ann", |tx| tx.put("ann", "", &Level(1))).unwrap_err().code, Code::VERSION);
    let huge = Hero { level: 0, title: "x".repeat(1 << 20) };
    assert_eq!(game.tx("ann", move |tx| tx.put("ann", "", &huge)).unwrap_err().code, Code::FULL);
}

#[test]
fn a_record_that_could_not_be_read_back_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct Speed(f32, Option<u8>);
    impl Record for Speed {
        const KIND: &'static str = "speed";
    }
    let store = |game: &Game, speed| game.store().put_later("ann", "", &Speed(speed, None)).is_ok();
    let game = Game(TestServer::new(bare(), 1));
    assert_eq!([store(&game, 1.0), store(&game, f32::NAN)], [true, false]);
}

#[test]
fn a_transaction_is_all_or_nothing_and_so_is_what_follows_it() {
    let home = Home::new();
    let (mut game, told) = (home.serve(bare(), ""), Arc::new(Mutex::new(Vec::new())));
    for (number, ending) in (1..).zip(["ok", "error", "panic", "taken key"]) {
        let told = told.clone();
        let done = game.tx("ann", move |tx| {
            tx.put("ann", "", &Level(number))?;
            let told = told.clone();
            tx.after_commit(move |_| told.lock().unwrap().push(ending));
            match ending {
                "error" => Err(Failure::new(Code(1000), "no")),
                "panic" => panic!("as it was told to"),
                "taken key" => tx.execute("INSERT INTO guilds (name) VALUES ('bank')", ()).map(drop),
                _ => Ok(()),
            }
        });
        assert_eq!(
            done.err().map(|it| it.code),
            [None, Some(Code(1000)), Some(Code::INTERNAL), Some(Code::CONFLICT)][number as usize - 1]
        );
    }
    assert_eq!((level(&mut game, "ann"), &told.lock().unwrap()[..]), (Some(1), &["ok"][..]));
    let store = game.store();
    assert!(game.on_server(async move |_| store.read(|tx| tx.put("ann", "", &Level(9))).await).is_err());
}

#[test]
fn your_own_sql_gives_the_same_values_on_both_databases() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Guild {
        name: String,
        gold: i64,
        share: f64,
        crest: Vec<u8>,
        made_at: Option<u64>,
    }
    let home = Home::new();
    let mut game = home.serve(bare(), "");
    let name = "Robert'); DROP TABLE guilds; --";
    let (guild, sum, matched) = game
        .tx("", move |tx| {
            tx.execute(
                "INSERT INTO guilds VALUES (?, ?, ?, ?, ?)",
                (name, i64::MIN, 0.25, vec![0_u8, 255], None::<u64>),
            )?;
            let matched = tx.execute("UPDATE guilds SET share = 0.25 WHERE name = ?", name)?;
            Ok((
                tx.first::<Guild>("SELECT * FROM guilds WHERE name = ?", name)?,
                tx.first::<(i64,)>("SELECT SUM(gold) FROM guilds WHERE name = ?", name)?,
                matched,
            ))
        })
        .unwrap();
    assert_eq!(
        guild,
        Some(Guild { name: name.into(), gold: i64::MIN, share: 0.25, crest: vec![0, 255], made_at: None })
    );
    assert_eq!((sum, matched), (Some((i64::MIN,)), 1));
    for sql in ["SELEC 1", "SELECT name FROM guilds WHERE name = 'bank'", "SELECT ?"] {
        assert_eq!(
            game.tx("", move |tx| tx.query::<(i64,)>(sql, ())).unwrap_err().code,
            Code::INTERNAL,
            "{sql}"
        );
    }
}

#[test]
fn the_check_of_plans_refuses_a_statement_that_no_index_serves() {
    let home = Home::embedded();
    let error =
        home.serve(bare(), "").tx("", |tx| tx.execute("DELETE FROM guilds WHERE gold = 1", ())).unwrap_err();
    assert!(error.text.contains("no index serves") && error.text.contains("SCAN guilds"), "{error}");
}

#[test]
fn nodes_that_start_together_take_each_step_once_and_a_database_that_does_not_fit_is_refused() {
    let home = Home::new();
    let start = |schema: Schema| {
        let (mut settings, keys) = (home.settings(""), tempfile::tempdir().unwrap());
        if home.url.is_empty() {
            settings =
                format!("listen = 0\nstorage.url = '{}'", home.folder.path().join("shared.db").display())
                    .parse()
                    .unwrap();
        }
        settings.data = keys.path().into();
        let server =
            App::new().with(Storage).with(schema).start(settings).map_err(|error| error.to_string())?;
        let gold = Store::of(server.hub())
            .unwrap()
            .read(|tx| tx.first("SELECT gold FROM guilds WHERE name = 'bank'", ()));
        Ok::<(u8,), String>(server.block_on(gold).unwrap().unwrap())
    };
    let raise = "UPDATE guilds SET gold = gold + 1";
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| assert_eq!(start(guilds().step(raise)), Ok((1,)))))
    });
    assert!(start(guilds()).unwrap_err().contains(r#"from a newer server: it has taken step 4 of "guilds""#));
    assert!(start(guilds().step("DELETE FROM guilds")).unwrap_err().contains("has been changed"));
    assert!(
        start(guilds().step(raise).step("ALTER TABLE nothing ADD x BIGINT"))
            .unwrap_err()
            .contains(r#"step 5 of "guilds""#)
    );
    assert!(start(guilds().step(raise).personal("guilds", "gold")).unwrap_err().contains("player"));
    for _ in 0..2 {
        assert!(
            start(guilds().step(raise).step("CREATE TABLE guilds (x BIGINT)"))
                .unwrap_err()
                .contains("already exists")
        );
    }
    assert_eq!(start(guilds().step(raise).step(raise)), Ok((2,)));
}

#[test]
fn one_players_transactions_run_in_order_and_many_players_lose_no_update_of_a_shared_row() {
    let home = Home::new();
    let server = bare().start(home.settings("")).unwrap();
    let store = Store::of(server.hub()).unwrap();
    let step = |number: u32| {
        let player = format!("player {}", number % 8);
        store.run(&player.clone(), move |tx| {
            let (gold,): (u32,) = tx.first("SELECT gold FROM guilds WHERE name = 'bank'", ())?.unwrap();
            tx.execute("UPDATE guilds SET gold = ? WHERE name = 'bank'", gold + 1)?;
            let last = tx.get::<Level>(&player, "")?.map(|it| it.value.0);
            tx.put(&player, "", &Level(number))?;
            if number == 399 { Err(Failure::new(Code(1000), "this one alone")) } else { Ok(last) }
        })
    };
    for (number, done) in (0_u32..).zip(Vec::from_iter((0..400).map(step))) {
        assert_eq!(server.block_on(done).ok(), (number < 399).then_some(number.checked_sub(8)));
    }
    assert_eq!(
        server.block_on(store.read(|tx| tx.first("SELECT gold FROM guilds WHERE name = 'bank'", ()))),
        Ok(Some((399,)))
    );
    assert_eq!(server.hub().metrics().get("storage_deadlocks_total", &[]) > 0.0, !home.url.is_empty());
}

#[test]
fn writes_that_wait_together_share_one_commit_which_is_synced() {
    let home = Home::embedded();
    let server = bare().start(home.settings("")).unwrap();
    let (store, (go, gate)) = (Store::of(server.hub()).unwrap(), std::sync::mpsc::channel());
    let first = store
        .run("", move |tx| tx.first::<(u8,)>("PRAGMA synchronous", ()).inspect(|_| gate.recv().unwrap()));
    let rest =
        Vec::from_iter((0..200).map(|number| store.run("ann", move |tx| tx.put("ann", "", &Level(number)))));
    go.send(()).unwrap();
    assert_eq!(server.block_on(first), Ok(Some((2,))));
    assert!(rest.into_iter().all(|done| server.block_on(done).is_ok()));
    assert!(server.hub().metrics().get("storage_commits_total", &[]) <= 2.0);
}

#[test]
fn hot_state_is_written_within_its_window_and_at_once_for_a_read_a_logout_or_a_stop() {
    let home = Home::new();
    let mut game = home.serve(bare(), "storage.write_behind_ms = 10_000");
    let (store, ann) = (game.store(), game.join("ann", "fiber"));
    (1..=1000).for_each(|number| store.put_later("ann", "", &Level(number)).unwrap());
    game.run(seconds(9));
    assert_eq!(level(&mut game, "ann"), None);
    game.run(seconds(1));
    assert_eq!(
        (level(&mut game, "ann"), game.metrics().get("storage_transactions_total", &[])),
        (Some(1000), 3.0)
    );

    store.put_later("ann", "", &Level(1)).unwrap();
    let doubled = game.tx("ann", |tx| {
        tx.get::<Level>("ann", "")?.map(|it| tx.put("ann", "", &Level(it.value.0 * 2))).transpose()
    });
    game.run(seconds(10));
    assert_eq!((doubled.is_ok(), level(&mut game, "ann")), (true, Some(2)));

    store.put_later("ann", "", &Level(3)).unwrap();
    game.client_mut(ann).close();
    game.run(seconds(1));
    assert_eq!(level(&mut game, "ann"), Some(3));

    let server = bare().start(home.settings("")).unwrap();
    Store::of(server.hub()).unwrap().put_later("ann", "", &Level(4)).unwrap();
    drop(server);
    assert_eq!(level(&mut game, "ann"), Some(4));
    assert_eq!(std::fs::metadata(home.folder.path().join("tickwire.db-wal")).map_or(0, |it| it.len()), 0);
}

#[test]
fn a_queued_transaction_sees_the_hot_state_of_its_own_moment() {
    let home = Home::new();
    let server = bare().start(home.settings("")).unwrap();
    let (store, (go, gate)) = (Store::of(server.hub()).unwrap(), std::sync::mpsc::channel());
    drop(store.run("ann", move |_| Ok(gate.recv().is_ok())));
    let reads = [1, 2, 3].map(|number| {
        store.put_later("ann", "", &Level(number)).unwrap();
        store.run("ann", |tx| Ok(tx.get::<Level>("ann", "")?.unwrap().value.0))
    });
    go.send(()).unwrap();
    assert_eq!(reads.map(|read| server.block_on(read).unwrap()), [1, 2, 3]);
}

/// It adds to a level, and is answered with the sum.
#[derive(Wire)]
#[wire(id = 0x01_00_0001)]
pub(super) struct Train(pub(super) u32);

impl Request for Train {
    type Response = u32;
    type Error = ();
    const IS_CRITICAL: bool = true;
}

pub(super) fn trainer() -> App {
    app().call(async |caller: Caller, Train(more)| {
        let player = caller.player.clone();
        let trained = Store::of(&caller.hub)?.once(&caller, move |tx| {
            let level = tx.get::<Level>(player.id(), "")?.map_or(0, |it| it.value.0) + more;
            tx.put(player.id(), "", &Level(level)).map(|_| level)
        });
        Ok(trained.await?)
    })
}

pub(super) fn train(game: &mut Game, guest: Guest, key: u128, more: u32) -> Result<u32, Option<Code>> {
    let mut options = CallOptions::default();
    options.key = Some(key);
    let call = game.client_mut(guest).call_with(&Train(more), options);
    game.answer(&call).map_err(|error| error.code())
}

#[test]
fn a_critical_request_acts_once_across_a_restart_until_its_key_has_expired() {
    let home = Home::new();
    let restart = || {
        let mut game = home.serve(trainer(), "");
        let ann = game.join("ann", "4g");
        (game, ann)
    };
    let (mut game, ann) = restart();
    assert_eq!([train(&mut game, ann, 1, 5), train(&mut game, ann, 2, 5)], [Ok(5), Ok(10)]);
    let (mut game, ann) = restart();
    assert_eq!(
        [train(&mut game, ann, 1, 5), train(&mut game, ann, 2, 6)],
        [Ok(5), Err(Some(Code::MALFORMED))]
    );
    game.wait(days(8));
    let (mut game, ann) = restart();
    assert_eq!(train(&mut game, ann, 1, 5), Ok(15));
}

#[test]
fn a_critical_request_whose_key_is_not_stored_is_never_run_again() {
    let runs = Arc::new(AtomicU32::new(0));
    let counted = runs.clone();
    let busy = move |_, _: Train| {
        counted.fetch_add(1, Ordering::Relaxed);
        async { Err(Failure::new(Code::BUSY, "half way").into()) }
    };
    let mut game = Game(TestServer::new(App::new().call(busy), 1));
    let ann = game.join("ann", "fiber");
    assert_eq!(
        ([(); 2].map(|()| train(&mut game, ann, 1, 1)), runs.load(Ordering::Relaxed)),
        ([Err(Some(Code::BUSY)); 2], 1)
    );
}

#[test]
fn with_no_room_in_the_file_writes_fail_with_that_cause_and_hot_state_waits_until_there_is() {
    let home = Home::embedded();
    let mut game = home.serve(trainer(), "");
    let (ann, store) = (game.join("ann", "fiber"), game.store());
    let cap = |game: &mut Game, pages: u32| {
        game.tx("", move |tx| tx.query::<(u32,)>(&format!("PRAGMA max_page_count = {pages}"), ())).unwrap()
    };
    cap(&mut game, 1);
    store.put_later("ann", "big", &Hero { level: 1, title: "x".repeat(100_000) }).unwrap();
    assert_eq!(
        game.tx("ann", |_| Ok(())),
        Err(Failure::new(Code::UNAVAILABLE, "SQLite cannot write: the disk is full"))
    );
    assert_eq!(train(&mut game, ann, 1, 5), Err(Some(Code::UNAVAILABLE)));
    game.run(seconds(11));
    cap(&mut game, 1 << 20);
    assert_eq!(train(&mut game, ann, 1, 5), Ok(5));
    assert!(game.tx("ann", |tx| tx.get::<Hero>("ann", "big")).unwrap().is_some());
}

#[test]
fn rows_and_replays_past_their_retention_are_deleted_and_no_others() {
    let home = Home::new();
    let replays = ["old.replay", "old.json", "new.replay", "notes.txt"]
        .map(|name| home.folder.path().join("replays").join(name));
    std::fs::create_dir(home.folder.path().join("replays")).unwrap();
    for (path, year) in replays.iter().zip([0, 0, 57, 0]) {
        std::fs::File::create(path).unwrap().set_modified(std::time::UNIX_EPOCH + days(365 * year)).unwrap();
    }
    let mut game =
        home.serve(App::new().with(Storage).with(guilds().expires("guilds", "made_at", days(2))), "");
    let fill = |tx: &mut Tx<'_>| {
        (0..1300).try_for_each(|number| {
            tx.execute(
                "INSERT INTO guilds (name, made_at) VALUES (?, ?)",
                (number.to_string(), tx.now() + number * 3600),
            )
            .map(drop)
        })
    };
    game.tx("", fill).unwrap();
    game.wait(days(52));
    assert_eq!(
        game.tx("", |tx| tx.first("SELECT COUNT(*) FROM guilds WHERE name > ''", ())),
        Ok(Some((1 + 1300 - 1201,)))
    );
    assert_eq!(replays.map(|path| path.exists()), [false, false, true, true]);
}

/// What the cache gives, where a miss would give `fresh`.
pub(super) fn cached(game: &mut Game, fresh: u32) -> u32 {
    game.on_server(async move |hub| Cache::of(&hub)?.get_or("top", seconds(600), async || Ok(fresh)).await)
        .unwrap()
}

#[test]
fn with_no_redis_the_cache_is_in_memory() {
    let mut game = Game(TestServer::new(bare(), 1));
    assert_eq!([cached(&mut game, 1), cached(&mut game, 2)], [1, 1]);
    game.skip_dates(seconds(600));
    assert_eq!(cached(&mut game, 3), 3);
    game.on_server(async |hub| Cache::of(&hub)?.forget("top").await).unwrap();
    assert_eq!(cached(&mut game, 4), 4);
}

#[test]
fn a_mistake_in_a_section_gives_its_line_and_no_secret() {
    let cases = [
        ("[storag]\nurl = 'a'", r#"line 3: there is no section "storag"; the nearest is "storage""#),
        (
            "[storage]\n\nconection = 1",
            r#"line 4: storage.conection: there is no key "conection"; the nearest is "connections""#,
        ),
        (
            "[storage]\nconnections = 0",
            "line 3: storage.connections: invalid value: integer `0`, expected a nonzero u8",
        ),
        ("[storage]\nurl = 'a'\nURL = 'b'", "line 4: storage.url is set twice"),
        (
            "[payments.products.gems]\ngrants = { gems = 1 }\nprice = 4.99",
            "line 4: payments.products.gems.price: invalid type: floating point",
        ),
        ("[payments.products.gems]\nprice = 1", "line 3: payments.products.gems: missing field `grants`"),
        (
            "[payments.products.gems]\ngrants = { gems = 1 }\nprice = 1",
            "payments.products.gems: price and currency go together",
        ),
        (
            "[payments.products.gems]\ngrants = { gems = 1 }\ncost = { coins = -1 }",
            "each amount must be over 0",
        ),
        (
            "[payments.stripe]\nkey = 'hunter2'",
            "payments.stripe: it needs key, webhook_secret and success_url",
        ),
        ("[storage]\nurl = 'postgres://a:hunter2@b/c'", "a database is a file, or mysql://"),
        ("[storage]\nurl = 'mysql://a:hunter2@b:x/c'", "MySQL's address is mysql://"),
        ("[payments]\nstripe = 'hunter2'", "line 3: payments.stripe: invalid type: text, expected struct"),
        ("[storage]\nurl = 'db.example:3306/game'", "a database is a file, or mysql://"),
        ("[payments.products.com.example]\ngrants = { a = 1 }", "A name with dots needs quotes"),
        ("[storage]\nredis = 'hunter2'", "Redis's address is redis://"),
        ("[accounts]\nsmtp = 'mail://a:hunter2@b'", "accounts.smtp is smtps://"),
        (
            "[accounts.issuers.x]\njwks = 'http://keys.example'\nissuer = 'a'\naudience = 'b'",
            "must begin with https://",
        ),
    ];
    for (text, words) in cases {
        let folder = tempfile::tempdir().unwrap();
        let error = format!("listen = 0\n{text}").parse::<Settings>().map_err(|it| it.to_string()).and_then(
            |mut settings| {
                assert!(!format!("{settings:?}").contains("hunter2"));
                settings.data = folder.path().into();
                let said = [app().doctor(&settings).err(), app().start(settings).err()]
                    .map(|it| it.unwrap().to_string());
                assert_eq!(said[0], said[1]);
                Err::<(), _>(said[0].clone())
            },
        );
        let error = error.unwrap_err();
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    }
    let home = Home::embedded();
    assert!(
        App::new()
            .with(Accounts)
            .start("listen = 0".parse().map(|it| with_data(it, &home)).unwrap())
            .unwrap_err()
            .to_string()
            .contains("no Storage")
    );
}

fn with_data(mut settings: Settings, home: &Home) -> Settings {
    settings.data = home.folder.path().into();
    settings
}

#[test]
fn sections_as_editors_save_them_give_the_clean_ones_result() {
    let saved = "\u{feff}[Payments]\r\nSandbox = \"TRUE\"\r\nledger-days = \"30\"\r\n\r\n[Payments.Products.\"Gem-Pack\"]\r\ngrants = { Gems = '5' }\r\npermanent = 'True'\r\n[storage]\r\n";
    let mut game = Game(TestServer::with_settings(app(), saved.parse().unwrap(), 1));
    let shop = game.get(NOBODY, "/v1/products");
    assert_eq!(
        (&shop["products"]["Gem-Pack"]["grants"], &shop["providers"]),
        (&json!({ "Gems": 5 }), &json!(["sandbox"]))
    );
}

#[test]
fn one_seed_gives_one_run_with_storage_too() {
    let run = |seed| {
        let mut game =
            Game(TestServer::with_settings(trainer(), "payments.sandbox = true".parse().unwrap(), seed));
        let login = game.guest("ann");
        let ann = game.play(&login);
        let paid = game.ok(
            &login,
            "POST /v1/receipts",
            json!({ "provider": "sandbox", "product": "coins", "receipt": "1" }),
        );
        (train(&mut game, ann, 1, 1), paid, game.get(&login, "/v1/account/export"), login, game.now())
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}
