use super::*;

#[test]
fn a_mistake_gives_its_line_and_the_nearest_key() {
    let cases = [
        ("# mine\n\nmax_player = 5", r#"line 3: there is no key "max_player"; the nearest is "max_players""#),
        (
            "log = 'info'\nmax_rooms = 'many'",
            r#"line 2: max_rooms: invalid type: string "many", expected u32"#,
        ),
        ("max_rooms = -1", "line 1: max_rooms: invalid value: integer `-1`, expected u32"),
        ("shards = 999", "line 1: shards must be from 0 to 256"),
        ("\nlisten = ['localhost']", r#"line 2: "localhost": expected HOST:PORT"#),
        (
            "anonymous = 'yes'",
            "line 1: anonymous: unknown variant `yes`, expected one of `nobody`, `loopback`, `anyone`",
        ),
        ("door = 0", r#"line 1: "0": the carriers here are tcp://, ws://, wss://, quic://, kcp://"#),
        ("listen = 'htp://1'", r#"line 1: "htp://1": the carriers here are udp://, tcp://"#),
        ("http = 'https://1'", r#"line 1: "https://1": http and admin are HOST:PORT"#),
        ("origins = 'game.example'", r#"line 1: "game.example": an origin is"#),
        ("anonymous = true", "line 1: anonymous: unknown variant `true`, expected one of"),
        ("log = 'loud'", "line 1: log is error, warn"),
        ("signers = ['abc']", "line 1: signers: "),
        ("version = 2", "line 1: this server reads version 1 of the settings, and not 2"),
        ("shards = 1\nshards = 2", "line 2: duplicate key"),
        ("shards = 1\nSHARDS = 2", "line 2: shards is set twice"),
        ("shards = 1\nlisten = [", "line 2: "),
    ];
    for (text, words) in cases {
        let error = text.parse::<Settings>().unwrap_err().to_string();
        assert!(error.starts_with(words), "{error}");
    }
}

#[test]
fn a_file_as_editors_save_it_gives_the_clean_ones_settings() {
    let clean = settings(
        "version = 1\nlisten = ['7000', 'ws://7001']\nanonymous = 'anyone'\nmax_players = 10\nadmin = '9000'\nreplays = false",
    );
    let saved = "\u{feff}# Our server\r\n\r\nListen = \"7000, ws://7001\"\r\nanonymous = \"Anyone\"\r\nmax-players = \"10\"\r\nadmin = 9000\r\nreplays = 'FALSE'\r\n";
    assert_eq!((settings(saved), settings("")), (clean, Settings::default()));
}

#[test]
fn settings_that_cannot_work_together_stop_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("cert = 'a.pem'", "cert and cert_key go together"),
        ("http = '0.0.0.0:0'", "needs cert and cert_key, or trusted_proxies"),
        ("verifier = './no/judge'", "is no file"),
    ];
    for (text, words) in cases {
        let mut settings = settings(&format!("listen = 0\n{text}"));
        settings.data = folder.path().into();
        assert!(App::new().doctor(&settings).unwrap_err().to_string().contains(words));
        let error = App::new().start(settings).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
