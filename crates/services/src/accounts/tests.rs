//! The figures in `docs/limits.md` that would take thousands of hashes, logins or letters to reach from outside.

use std::net::{Ipv4Addr, TcpListener};

use tickwire_wire::Time;

use super::*;
use crate::Cache;
use crate::testing::{places, with_server};

/// How many it allows at once, and then so many seconds later.
fn allowed(limiter: &Limiter<IpAddr>, seconds: u64) -> [usize; 2] {
    [Time::ZERO, Time::ZERO + Duration::from_secs(seconds)]
        .map(|now| (0..100_000).take_while(|_| limiter.take(now, Ipv4Addr::LOCALHOST.into()).is_ok()).count())
}

#[test]
fn an_address_logs_in_and_has_passwords_hashed_only_so_fast() {
    with_server("usual-rates", "", |hub| {
        assert_eq!(allowed(&shared(hub).unwrap().logins, 3600), [50_000; 2]);
        assert_eq!(allowed(&shared(hub).unwrap().hashes, 1), [2000, 5]);
    });
    with_server("raised-rates", "accounts.accounts_per_hour = 6000", |hub| {
        assert_eq!(allowed(&shared(hub).unwrap().logins, 3600), [60_000; 2]);
    });
}

#[test]
fn only_so_many_passwords_wait_for_their_hash() {
    with_server("hashes", "accounts.hashes = 1", |hub| {
        let shared = shared(hub).unwrap();
        let hash = || {
            std::thread::sleep(Duration::from_millis(1));
            Ok(())
        };
        assert_eq!(places(|| shared.hashing.take(hub, hash)), 1 + 128);
    });
}

#[test]
fn only_so_many_letters_and_calls_to_redis_are_under_way() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    let settings = format!(
        "accounts.smtp = 'smtp://{address}'\naccounts.mail_from = 'a@game.example'\nstorage.redis = 'redis://{address}'"
    );
    with_server("silent", &settings, move |hub| {
        let cache = Cache::of(hub).unwrap();
        let counts =
            [places(|| mail(hub, "b@game.example", "", String::new())), places(|| cache.forget("a"))];
        // That ends the calls that have begun.
        drop(silent);
        assert_eq!(counts, [4 + 1024, 8 + 1024]);
    });
}
