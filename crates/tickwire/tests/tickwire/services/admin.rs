use tickwire::client::protocol::{Join, Ping};
use tickwire::client::social::*;
use tickwire::services::admin::{Arguments, Command, Grade, add_operator, code_for_operator};
use tickwire::wire::Protocol;

use super::mocks::smtp;
use super::results::duels;
use super::*;

const GRADES: [Grade; 4] = [Grade::Observer, Grade::Support, Grade::Manager, Grade::Owner];

fn admin_app() -> App {
    let rain = Command::new("rain", Grade::Support, "Makes it rain", async |_, it: Arguments| {
        Ok(format!("{} mm by {}", it.get::<u8>("mm")?, it.operator()))
    });
    live_app()
        .protocol(Protocol::new(1..=2).unwrap())
        .with(Chat::new())
        .with(Tables::new())
        .with(Admin::new().command(rain.argument("mm", "how much")))
}

pub(super) struct Desk {
    pub(super) game: Game,
    pub(super) home: Home,
    pub(super) settings: String,
}

impl Desk {
    pub(super) fn new(more: &str) -> Self {
        let home = Home::new();
        super::tables::write(home.folder.path(), "Stick");
        let settings = format!(
            "payments.sandbox = true\ntables.folder = '{}'\n{more}\n{}",
            home.folder.path().display(),
            duels()
        );
        Self { game: home.serve(admin_app(), &settings), home, settings }
    }

    pub(super) fn send(&mut self, token: &str, line: &str, body: Value) -> Result<Value, String> {
        let line = line.replacen(' ', if line.contains("/v1/") { " " } else { " /v1/admin/" }, 1);
        let (status, body) =
            self.game.admin_http(&line, &[("authorization", &format!("Bearer {token}"))], &body.to_string());
        let body: Value = body.parse().unwrap();
        if status == 200 { Ok(body) } else { Err(format!("{status} {}", text(&body["text"]))) }
    }

    fn log_in(&mut self, name: &str, grade: Grade) -> String {
        let password = add_operator(&self.home.settings(""), name, "ops@game.example", grade).unwrap();
        text(
            &self
                .send("", "POST login", json!({ "name": name.to_uppercase(), "password": password }))
                .unwrap()["access_token"],
        )
        .into()
    }

    pub(super) fn trusted(&mut self, name: &str, grade: Grade) -> String {
        let token = self.log_in(name, grade);
        let code = code_for_operator(&self.home.settings(""), name).unwrap();
        // The command line has gone by the real clock.
        let (ends_at, own) = (self.game.date() + 600, name.to_owned());
        self.game
            .tx("", move |tx| {
                tx.execute("UPDATE operators SET code_ends_at = ? WHERE name = ?", (ends_at, &own))
            })
            .unwrap();
        assert_eq!(self.send(&token, "POST trust", json!({ "code": code })).is_ok(), grade >= Grade::Manager);
        token
    }

    #[track_caller]
    pub(super) fn give(&mut self, token: &str, command: &str, arguments: Value) -> String {
        text(&self.send(token, &format!("POST commands/{command}"), arguments).unwrap()["text"]).into()
    }

    #[track_caller]
    fn rows(&mut self, token: &str, path: &str, title: &str) -> Vec<Value> {
        let lists = self.send(token, &format!("GET {path}"), json!({})).unwrap();
        lists.as_array().unwrap().iter().find(|list| list["title"] == title).unwrap()["rows"]
            .as_array()
            .unwrap()
            .clone()
    }
}

/// The least grade for each route, written apart from the server's own table.
fn least_grade(path: &str) -> Grade {
    let words = |list: &str| {
        list.split(' ').any(|word| {
            word == path
                .trim_start_matches("/v1/admin/")
                .trim_start_matches("commands/")
                .trim_end_matches("/csv")
        })
    };
    let grades = [
        "login overview routes rooms tables commands",
        "players players/{player} orders reports decisions kick mute unmute announce decide_report rain",
        "audit code trust ban unban grant close_room reload_tables close_logins open_logins close_queue open_queue switch_off switch_on least_version",
        "operators add_operator remove_operator",
    ];
    GRADES[grades.into_iter().position(words).expect(path)]
}

#[test]
fn no_role_exceeds_its_grade_on_any_route() {
    let mut desk = Desk::new("");
    let (player, paths) =
        (desk.game.guest("ann"), desk.send("", "GET /v1/openapi.json", json!({})).unwrap()["paths"].take());
    let trusted = GRADES.map(|grade| desk.trusted(&grade.to_string(), grade));
    let untrusted = desk.log_in("untrusted", Grade::Owner);
    let mut lines = Vec::from_iter(paths.as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| (method.to_uppercase(), path))
    }));
    lines.retain(|(method, path)| (&**method, &***path) != ("POST", "/v1/admin/login"));
    // Logging out goes last.
    lines.sort_by_key(|(method, _)| method == "DELETE");
    assert!(lines.len() > 35);
    for (method, path) in lines {
        let (line, least) = (format!("{method} {}", path.replace("{player}", "x")), least_grade(path));
        let body = if path.ends_with("trust") { json!({ "code": "" }) } else { json!({}) };
        desk.game.run(Duration::from_millis(50));
        for stranger in ["", "x", text(&player["access_token"])] {
            assert!(desk.send(stranger, &line, body.clone()).unwrap_err().starts_with("401"), "{line}");
        }
        if path.contains("/commands/") {
            let needs_code =
                desk.send(&untrusted, &line, body.clone()) == Err("403 that needs a one-time code".into());
            assert_eq!(needs_code, least >= Grade::Manager, "{line}");
        }
        for (grade, token) in GRADES.iter().zip(&trusted) {
            let error = desk.send(token, &line, body.clone()).err().unwrap_or_default();
            assert_eq!(
                error == format!("403 that needs the grade {least}"),
                *grade < least,
                "{grade} at {line}: {error}"
            );
            assert!(!error.starts_with('5') && !error.starts_with("401"), "{line}: {error}");
        }
        assert_eq!(desk.game.http(&line, &[], "").0, 404, "the players' side has {line}");
    }
}

#[test]
fn a_dangerous_command_needs_a_mailed_code_and_both_that_and_the_login_end() {
    let (url, letters) = smtp();
    let mut desk = Desk::new(&format!("accounts.smtp = '{url}'\naccounts.mail_from = 'a@game.example'"));
    for password in ["", "admin", "password"] {
        assert!(
            desk.send("", "POST login", json!({ "name": "admin", "password": password }))
                .unwrap_err()
                .starts_with("401")
        );
    }
    let token = desk.log_in("ann", Grade::Manager);
    let ask = |desk: &mut Desk| {
        desk.send(&token, "POST code", json!({})).unwrap();
        let letter = letters.lock().unwrap().pop().unwrap();
        assert!(letter.contains("RCPT TO:<ops@game.example>"));
        letter.split_once("Your code is ").unwrap().1[..10].to_owned()
    };
    let enter =
        |desk: &mut Desk, code: &str| desk.send(&token, "POST trust", json!({ "code": code })).is_ok();
    let is_trusted = |desk: &mut Desk| desk.send(&token, "POST commands/open_logins", json!({})).is_ok();
    let code = ask(&mut desk);
    assert_eq!(["1", "2", "3", "4", "5", &code].map(|code| enter(&mut desk, code)), [false; 6]);
    let code = ask(&mut desk);
    assert_eq!(
        [is_trusted(&mut desk), enter(&mut desk, &code), enter(&mut desk, &code), is_trusted(&mut desk)],
        [false, true, false, true]
    );
    let code = ask(&mut desk);
    desk.game.skip_dates(seconds(15 * 60));
    assert_eq!([is_trusted(&mut desk), enter(&mut desk, &code)], [false; 2]);
    desk.game.skip_dates(seconds(12 * 3600));
    assert!(desk.send(&token, "GET login", json!({})).unwrap_err().starts_with("401"));
}

#[test]
fn commands_act_on_players_at_once_and_all_is_audited() {
    let mut desk = Desk::new("");
    let (owner, (ann, login)) = (desk.trusted("root", Grade::Owner), desk.game.player("ann"));
    let (id, say) = (text(&login["player"]), Say { to: Audience::Room, text: "hello".into() });
    desk.game.call(ann, &Join::any("messages")).unwrap();
    assert_eq!(
        [
            desk.give(&owner, "rain", json!({ "mm": 5 })),
            desk.give(&owner, "announce", json!({ "text": "<hello>" }))
        ],
        ["5 mm by root", "told 1 players"]
    );
    for (command, arguments, words) in [
        ("rain", json!({ "mm": "much" }), "400 mm cannot be"),
        ("rain", json!({ "m": 1 }), "400 it takes only"),
        ("unban", json!({ "player": "typo" }), "404"),
    ] {
        assert!(
            desk.send(&owner, &format!("POST commands/{command}"), arguments).unwrap_err().starts_with(words)
        );
    }
    let gift = json!({ "player": id, "item": "coins", "amount": 5, "reason": "sorry", "request_id": "1" });
    assert_eq!([(); 2].map(|()| desk.give(&owner, "grant", gift.clone())), ["they now have 5 of coins"; 2]);
    desk.give(&owner, "mute", json!({ "player": id, "hours": 3, "reason": "for spam" }));
    assert_eq!(
        desk.game.call(ann, &say),
        Err(Failure::new(Code::FORBIDDEN, "you are muted: for spam").into())
    );
    assert_eq!(desk.game.heard::<Announced>(ann), [Announced("<hello>".into())]);
    desk.give(&owner, "kick", json!({ "player": id, "reason": "cool off" }));
    assert_eq!(desk.game.closing(ann).text, "cool off");

    let mut later = desk.home.serve(admin_app(), &desk.settings);
    later.wait(seconds(7200));
    let (ann, _) = later.player("ann");
    later.call(ann, &Join::any("messages")).unwrap();
    assert_eq!(code(later.call(ann, &say)), Code::FORBIDDEN);
    later.skip_dates(seconds(3600));
    assert_eq!(later.call(ann, &say), Ok(()));

    desk.give(&owner, "ban", json!({ "player": id, "hours": "ever", "reason": "for good" }));
    assert_eq!(
        Vec::from_iter(desk.rows(&owner, &format!("players/{id}"), "bars").iter().map(|row| row[0].clone())),
        ["ban", "mute"]
    );
    let password = desk.give(
        &owner,
        "add_operator",
        json!({ "name": "Bob", "email": "bob@game.example", "grade": "Support" }),
    );
    let bob = desk
        .send("", "POST login", json!({ "name": "bob", "password": password.rsplit(' ').next() }))
        .unwrap();
    assert!(desk.send(text(&bob["access_token"]), "POST commands/unban", json!({ "player": id })).is_err());
    let audit = desk.rows(&owner, "audit", "audit");
    let acts = Vec::from_iter(
        audit.iter().take(6).map(|row| format!("{} {}: {}", text(&row[1]), text(&row[3]), text(&row[5]))),
    );
    let wanted = [
        "bob POST /v1/admin/commands/unban: refused: that needs the grade manager",
        "bob log in: done",
        "root add_operator: done",
        "root look up: done",
        "root ban: done: banned for ever",
        "root kick: done: kicked",
    ];
    assert_eq!(acts, wanted);
    assert!(
        json!(audit).to_string().contains("failed: there is no such player")
            && text(&audit[4][4]).contains(id)
    );
}

#[test]
fn the_brakes_hold_with_no_restart_and_after_one() {
    let mut desk = Desk::new("");
    let (token, [(ann, as_ann), (tester, as_tester)]) =
        (desk.trusted("root", Grade::Manager), ["ann", "tester"].map(|name| desk.game.player(name)));
    let off = |message: &str| Failure::new(Code::SWITCHED_OFF, message);
    desk.game.call(ann, &Search::from("duel")).unwrap();
    desk.give(
        &token,
        "close_queue",
        json!({ "mode": "duel", "message": "not now", "testers": as_tester["player"] }),
    );
    desk.game.run(seconds(2));
    assert_eq!(desk.game.heard(ann).pop(), Some(Searching::Ended(off("not now"))));
    assert_eq!(
        [ann, tester].map(|guest| desk.game.call(guest, &Search::from("duel"))),
        [Err(off("not now").into()), Ok(())]
    );
    desk.give(&token, "open_queue", json!({ "mode": "duel" }));
    desk.game.call(ann, &Search::from("duel")).unwrap();
    desk.game.run(seconds(2));

    for route in ["ping", "post /v1/purchases"] {
        desk.give(&token, "switch_off", json!({ "route": route, "message": "broken" }));
    }
    assert!(
        desk.send(
            &token,
            "POST commands/switch_off",
            json!({ "route": "POST /v1/admin/login", "message": "x" })
        )
        .is_err()
    );
    assert_eq!(desk.game.call(ann, &Ping), Err(off("broken").into()));
    desk.game.fails(&as_ann, "POST /v1/purchases", json!({}), "503 SWITCHED_OFF: broken");
    desk.give(&token, "switch_on", json!({ "route": "0x00_00_0004" }));
    assert_eq!(desk.game.call(ann, &Ping), Ok(()));

    let mut other = desk.home.serve(admin_app(), &desk.settings);
    desk.give(
        &token,
        "close_logins",
        json!({ "message": "back at noon", "testers": format!("x, {}", text(&as_tester["player"])) }),
    );
    other.run(seconds(2));
    assert!(desk.game.guest("ann")["room"].is_u64(), "one who has a seat may come back");
    for mut game in [other, desk.home.serve(admin_app(), &desk.settings)] {
        game.fails(NOBODY, "POST /v1/login", device("ann"), "503 SWITCHED_OFF: back at noon");
        for stranger in [None, Some("ann")].map(|name| game.connect(name, "fiber", Options::default())) {
            assert_eq!(game.closing(stranger), off("back at noon"));
        }
        game.player("tester");
    }
    desk.give(&token, "open_logins", json!({}));
    desk.give(&token, "least_version", json!({ "version": 2, "message": "please update" }));
    let [old, new] = [1, 2].map(|version| {
        let mut options = Options::default();
        options.versions = version..=version;
        desk.game.connect(None, "fiber", options)
    });
    assert_eq!(
        (desk.game.closing(old), desk.game.welcome(new)),
        (Failure::new(Code::VERSION, "please update"), Ok(()))
    );
}

#[test]
fn players_are_found_and_their_text_stays_text_in_an_export() {
    let mut desk = Desk::new("");
    let (token, [(ann, login), (bob, _)]) =
        (desk.log_in("root", Grade::Support), ["ann", "bob"].map(|name| desk.game.player(name)));
    desk.game.ok(&login, "PUT /v1/account/name", json!({ "name": "安娜 100%" }));
    desk.game.ok(
        &login,
        "POST /v1/account/link",
        json!({ "email": "ann@game.example", "password": "correct horse" }),
    );
    let found =
        ["%E5%AE%89", "Ann@Game.Example", &text(&login["player"]).to_uppercase(), "%25", "'%20OR%201=1"]
            .map(|it| desk.rows(&token, &format!("players?find={it}"), "accounts").len());
    assert_eq!((found, desk.rows(&token, "players", "online").len()), ([1, 1, 1, 0, 0], 2));

    let room = desk.game.contest("duel", &[ann, bob], Some("@SUM(A1)"));
    desk.game.ok(
        &login,
        &format!("POST /v1/matches/{room}/report"),
        json!({ "reason": " =HYPERLINK(\"a\",\"b\");c" }),
    );
    desk.game.run(seconds(6));
    let csv = desk.send(&token, "GET reports/csv", json!({})).unwrap()["csv"].take();
    assert!(
        text(&csv).ends_with(
            ",\"' =HYPERLINK(\"\"a\"\",\"\"b\"\");c\",\"'@SUM(A1)\",\"none: the server has no verifier\"\n"
        ),
        "{csv}"
    );
    assert_eq!(
        desk.give(&token, "decide_report", json!({ "room": room.0, "decision": "no cheat" })),
        "decided 1 reports"
    );
    assert_eq!(
        (desk.rows(&token, "reports", "reports"), desk.rows(&token, "decisions", "decisions")[0][4].take()),
        (Vec::new(), json!("root: no cheat"))
    );
    assert_eq!(desk.rows(&token, &format!("players/{}", text(&login["player"])), "matches")[0][0], room.0);
}
