//! TLS beneath `wss://`, `quic://` and `https://`.

use std::net::UdpSocket;
use std::path::Path;
use std::time::{Duration, Instant};

use tickwire_net::{CertificateHash, Host, Options, Tls, generate_key};
use tickwire_transport::{Event, Trust};

use super::carriers::EVERY_CARRIER;
use super::strangers::until;
use super::{PATIENCE, join};

fn with(tls: Tls) -> Options {
    let mut options = Options::default();
    options.lines.tls = tls;
    options
}

fn accepts_only(server: &mut Host, right: &[CertificateHash], wrong: &[CertificateHash]) {
    for listener in 3..6 {
        let address = server.listening()[listener];
        let (client, _) = Host::client(address, Trust::unpinned(), with(Tls::default().pin(wrong))).unwrap();
        until(&client, |it| it.bad_certificate > 0);
        assert!(server.poll_event().is_none());
        drop(join(server, address, with(Tls::default().pin(right))));
        while !matches!(server.wait_event(PATIENCE).unwrap(), Event::Closed { .. }) {}
    }
}

#[test]
fn a_self_made_certificate_is_known_by_its_hash() {
    let tls = Tls::default();
    let mut server = Host::server(EVERY_CARRIER, generate_key(), with(tls.clone())).unwrap();
    let [now, next] = tls.hashes()[..] else { panic!() };
    accepts_only(&mut server, &[now], &[next]);
    until(&server, |it| it.bad_certificate >= 3);
}

/// A certificate and its key.
fn issue() -> [String; 2] {
    let made = rcgen::generate_simple_self_signed(["game.example".into()]).unwrap();
    [made.cert.pem(), made.signing_key.serialize_pem()]
}

#[test]
fn files_are_reloaded_and_a_half_done_renewal_changes_nothing() {
    let (folder, first, second) = (tempfile::tempdir().unwrap(), issue(), issue());
    let [chain, key] = ["chain.pem", "key.pem"].map(|name| folder.path().join(name));
    let write = |path: &Path, text: &str| std::fs::write(path, text).unwrap();
    let wait_for = |holds: &dyn Fn() -> bool| {
        let start = Instant::now();
        while !holds() {
            assert!(start.elapsed() < PATIENCE);
            std::thread::sleep(Duration::from_millis(20));
        }
    };
    // As Notepad saves it, and with a title.
    write(&chain, &format!("\u{feff}{}", first[0].replace('\n', "\r\n")));
    write(&key, &format!("The game's key\n\n{}", first[1]));
    let tls = Tls::from_files(&chain, &key).unwrap();
    let (mut server, old) =
        (Host::server(EVERY_CARRIER, generate_key(), with(tls.clone())).unwrap(), tls.hashes());

    write(&chain, &second[0]);
    wait_for(&|| {
        tls.reload_error()
            .is_some_and(|it| it.to_string().contains("is not the key of the first certificate"))
    });
    assert_eq!(tls.hashes(), old);
    write(&key, &second[1]);
    wait_for(&|| tls.reload_error().is_none());
    accepts_only(&mut server, &tls.hashes(), &old);

    for (files, words) in
        [([&key, &key], "holds no certificate"), ([&chain, &chain], "holds no unencrypted key")]
    {
        assert!(Tls::from_files(files[0], files[1]).unwrap_err().to_string().contains(words));
    }
}

#[test]
fn quic_resumes_with_no_round_trip_and_a_replay_of_that_gets_no_session() {
    let (mut server, tls) =
        (Host::server("quic://127.0.0.1:0", generate_key(), Options::default()).unwrap(), Tls::default());
    let (address, tap) = (server.listening()[0].address, UdpSocket::bind("127.0.0.1:0").unwrap());
    let first = join(&mut server, format!("quic://{address}"), with(tls.clone())).0;
    assert_eq!(first.socket_stats().lines.resumed, 0);

    let tapped = format!("quic://{}", tap.local_addr().unwrap());
    let (second, _) = Host::client(tapped, Trust::unpinned(), with(tls)).unwrap();
    tap.set_read_timeout(Some(Duration::from_millis(10))).unwrap();
    let (mut heard, mut client, mut datagram, start) = (Vec::new(), None, [0; 1500], Instant::now());
    while !matches!(server.poll_event(), Some(Event::Connected { .. })) {
        assert!(start.elapsed() < PATIENCE);
        let Ok((len, from)) = tap.recv_from(&mut datagram) else { continue };
        heard.extend((from != address).then(|| datagram[..len].to_vec()));
        tap.send_to(
            &datagram[..len],
            if from == address {
                client.unwrap()
            } else {
                client = Some(from);
                address
            },
        )
        .unwrap();
    }
    assert_eq!(second.socket_stats().lines.resumed, 1);

    let thief = UdpSocket::bind("127.0.0.1:0").unwrap();
    heard.iter().for_each(|datagram| _ = thief.send_to(datagram, address).unwrap());
    assert!(server.wait_event(Duration::from_millis(300)).is_none());
}
