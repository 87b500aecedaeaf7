//! Shared settings and keys.

use std::path::Path;

use tickwire::transport::{Reason, TokenError};

use super::*;

fn push(test: &mut TestServer, folder: &Path, text: &str) -> Result<ConfigChange, Failure> {
    let file = folder.join("shared.toml");
    std::fs::write(&file, text).unwrap();
    test.on_server(async move |hub| hub.cluster().unwrap().push_config(Some(&file), None).await)
}

fn roll_back(test: &mut TestServer) -> Result<u64, Failure> {
    test.on_server(async |hub| {
        Ok(hub.cluster().unwrap().roll_back_config(None).await?.version.restores.unwrap())
    })
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Rules {
    lives: u8,
}

fn with_rules(most: u8) -> App {
    node_app().section(
        "rules",
        move |rules: Rules| if rules.lives <= most { Ok(()) } else { Err("too many lives".into()) },
    )
}

#[test]
fn a_version_applies_at_all_nodes_at_once_a_bad_one_changes_nothing_and_rollbacks_go_back_one_by_one() {
    let folder = tempfile::tempdir().unwrap();
    let (path, data) = (folder.path(), format!("data = '{}'\nmax_rooms = 9", folder.path().display()));
    let mut test = nodes_of(|| with_rules(5), &[&data, &data], 1);
    let limits = |test: &mut TestServer| [0, 1].map(|node| test.at(node).hub().settings().max_rooms);
    for (text, words) in [
        ("max_room = 1", "line 1: there is no key"),
        ("\nlisten = 1", "line 2: listen is each node's own"),
        ("[Storage]\nURL = 'x'", "line 2: storage.url is each node's own"),
        ("new_version = 1.10", "expected a string"),
        ("rules.lives = 6", "too many lives"),
    ] {
        assert!(push(&mut test, path, text).unwrap_err().text.contains(words));
    }
    assert_eq!((limits(&mut test), roll_back(&mut test).unwrap_err().code), ([9, 9], Code::NOT_FOUND));

    assert_eq!(
        push(&mut test, path, "\u{feff}Max-Rooms = 1").unwrap().to_string(),
        "the cluster is at version 1"
    );
    let ann = test.join("ann", "fiber");
    let made = [(); 3].map(|()| (create(&mut test, ann, "parlour").is_ok(), test.run(ms(1100))).0);
    assert_eq!(made, [true, true, false]);
    assert_eq!(
        push(&mut test, path, "max_rooms = 2\nlog = 'warn'\nrules.lives = 3").unwrap().needs_restart,
        ["log", "rules"]
    );
    push(&mut test, path, "").unwrap();
    assert_eq!(limits(&mut test), [9, 9]);
    assert_eq!(
        [(); 2].map(|()| (roll_back(&mut test).unwrap(), limits(&mut test))),
        [(2, [2, 2]), (1, [1, 1])]
    );
    let late = test.add_node(with_rules(5), settings(&data));
    assert_eq!((test.at(late).hub().settings().max_rooms, each(&mut test, "cluster_config")), (1, [5; 3]));
}

#[test]
fn a_node_that_cannot_take_the_newest_version_starts_with_its_last_good_copy_and_says_so() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [lax, strict] = folders.each_ref().map(|folder| format!("data = '{}'", folder.path().display()));
    let mut test = nodes_of(|| with_rules(9), &[&lax], 1);
    test.add_node(with_rules(2), settings(&strict));
    push(&mut test, folders[0].path(), "rules.lives = 1\nmax_rooms = 7").unwrap();
    test.at(1).drain(ms(1000));
    test.until(|test| test.has_stopped().then_some(()));
    (0..21).for_each(|_| _ = push(test.at(0), folders[0].path(), "rules.lives = 9").unwrap());
    let again = test.add_node(with_rules(2), settings(&strict));
    let node = test.at(again).hub().nodes().into_iter().find(|node| node.id == test.hub().node_id()).unwrap();
    assert_eq!((test.hub().settings().max_rooms, node.config), (7, 1));
    assert!(node.trouble.as_ref().unwrap().contains("version 22 of the cluster's settings: too many lives"));
}

#[test]
fn a_new_version_of_the_game_gets_its_share_of_new_rooms_and_none_after_a_rollback() {
    let folder = tempfile::tempdir().unwrap();
    let [old, new] = ["old", "new"]
        .map(|version| format!("data = '{}'\ngame_version = '{version}'", folder.path().display()));
    let mut test = nodes_of(node_app, &[&old, &new, &new], 1);
    let new_rooms = |test: &mut TestServer| {
        (0..200).for_each(|_| {
            _ = test.on_server(async |hub| hub.create_room(&"parlour".into(), true).await).unwrap()
        });
        each::<3>(test, "rooms")[1..].iter().sum::<usize>()
    };
    for percent in [0, 20] {
        push(&mut test, folder.path(), &format!("new_version = 'new'\nnew_percent = {percent}")).unwrap();
    }
    let share = new_rooms(&mut test);
    roll_back(&mut test).unwrap();
    assert!((25..55).contains(&share) && new_rooms(&mut test) == share, "{share}");
}

#[test]
fn keys_rotate_under_load_with_no_session_or_token_lost_and_a_leaked_one_opens_nothing() {
    let mut test = nodes(2, 1);
    let all = counters(&mut test, 2, 8, "wifi");
    let token =
        |test: &mut TestServer| test.at(0).on_server(async |hub| hub.token("ann", &[], ms(600_000)).unwrap());
    let rotate = |test: &mut TestServer, is_leaked| {
        test.on_server(async move |hub| hub.cluster().unwrap().rotate_keys(is_leaked).await.unwrap())
    };
    let log_in = |test: &mut TestServer, token| {
        let guest = test.at(1).connect_with(Some(token), "wifi", Options::default());
        test.welcome(guest)
    };
    let [first, stale] = [(); 2].map(|()| token(&mut test));
    let key = rotate(&mut test, false);
    assert_eq!(log_in(&mut test, first), Ok(()));
    let [second, leaked] = [(); 2].map(|()| token(&mut test));
    assert_eq!(rotate(&mut test, false), key);
    assert_eq!(
        [second, stale].map(|token| log_in(&mut test, token)),
        [Ok(()), Err(Reason::Token(TokenError::UnknownSigner))]
    );
    assert_ne!(rotate(&mut test, true), key);
    let fresh = token(&mut test);
    assert!(log_in(&mut test, leaked).is_err() && log_in(&mut test, fresh).is_ok());
    test.run(ms(2000));
    rest(&mut test, &all);
    assert!(
        all.iter().all(
            |(_, account)| account.borrow().is_exact() && !account.borrow().events.iter().any(is_trouble)
        )
    );
}
