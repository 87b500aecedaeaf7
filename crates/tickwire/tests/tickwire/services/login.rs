//! The Rust client's login, over real HTTP.

use super::*;

#[test]
fn a_login_gives_a_session_and_a_refusal_its_code() {
    let home = Home::embedded();
    let server = app().start(home.settings("")).unwrap();
    let url = format!("http://{}/", server.http().unwrap());
    let [first, again] =
        [(); 2].map(|()| log_in(&url, &Proof::device("a-secret-that-this-device-keeps")).unwrap());
    assert_eq!(first.player, again.player);
    assert_ne!(log_in(&url, &Proof::new_guest()).unwrap().player, first.player);

    let mut connection = log_in(&url, &Proof::refresh(&again.refresh_token)).unwrap().connect().unwrap();
    connection.log_in().unwrap();
    assert_eq!(connection.client.welcome().unwrap().player, first.player);

    let wrong = Proof::email("ann@game.example", "not her password");
    assert_eq!(log_in(&url, &wrong).unwrap_err().code, Code::NOT_LOGGED_IN);
    assert!(
        !format!("{wrong:?} {first:?}").contains("password")
            && !format!("{first:?}").contains(&first.access_token)
    );
    for (url, cause) in [
        (url.replace("http://", ""), "must begin with http"),
        (format!("http://{}", server.admin().unwrap()), ""),
    ] {
        assert!(log_in(&url, &wrong).unwrap_err().text.contains(cause));
    }
    drop(server);
    assert_eq!(log_in(&url, &wrong).unwrap_err().code, Code::UNAVAILABLE);
}
