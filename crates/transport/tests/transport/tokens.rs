use std::time::Duration;

use tickwire_transport::{
    Claims, Config, Endpoint, Event, Reason, SecretKey, SigningKey, Token, TokenError, TokenPolicy, Trust,
};
use tickwire_wire::{Node, Time};

use crate::harness::*;

const SIGNER: SigningKey = SigningKey::from_bytes([5; 32]);
const NEXT_SIGNER: SigningKey = SigningKey::from_bytes([6; 32]);
const NEXT_KEY: SecretKey = SecretKey::from_bytes([8; 32]);
const NOON: u64 = 1_800_000_000;

fn guarded() -> Config {
    config(|config| config.tokens = Some(TokenPolicy::new("game", SIGNER.public_key())))
}

fn alice() -> Claims {
    Claims::new("game", "alice", KEY.public_key())
}

fn token(signer: &SigningKey, claims: Claims, expires: u64, nonce: u8) -> Trust {
    Trust::token(Token::new(signer, claims, expires, [nonce; 16]).unwrap())
}

/// A server, and clients that come to it one after another.
struct Door(Endpoint, u8);

impl Door {
    fn at(second: u64) -> Self {
        let mut door = Self(server(guarded()), 0);
        door.set_clock(second);
        door
    }

    fn set_clock(&mut self, second: u64) {
        self.0.set_wall_clock(Time::ZERO, Duration::from_secs(second));
    }

    fn knock(&mut self, trust: Trust) -> Result<Claims, Reason> {
        self.1 += 1;
        let mut client = client(Config::default(), self.1);
        client.connect_by(HERE, trust).unwrap();
        shuttle(&mut client, &mut self.0, Time::ZERO + ms(2 * u64::from(self.1)));
        match (client.poll_event(), self.0.poll_event()) {
            (Some(Event::Closed { reason, .. }), None) => Err(reason),
            (_, Some(Event::Connected { claims, .. })) => Ok(*claims.unwrap()),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn each_bad_token_is_refused_with_its_own_reason() {
    let mut door = Door::at(NOON);
    let text = Token::new(&SIGNER, alice(), NOON + 30, [1; 16]).unwrap().to_secret_text();
    let altered = text.replace(&hex::encode("alice"), &hex::encode("admin")).parse().unwrap();
    assert_eq!(door.knock(Trust::token(text.parse().unwrap())), Ok(alice()));
    for (trust, error) in [
        (Trust::token(text.parse().unwrap()), TokenError::Used),
        (Trust::token(altered), TokenError::Altered),
        (pinned(), TokenError::Missing),
        (token(&SIGNER, alice(), NOON, 2), TokenError::Expired),
        (token(&SIGNER, alice(), NOON + 3601, 2), TokenError::TooLongLived),
        (token(&NEXT_SIGNER, alice(), NOON + 30, 2), TokenError::UnknownSigner),
        (
            token(&SIGNER, Claims::new("other", "alice", KEY.public_key()), NOON + 30, 2),
            TokenError::WrongAudience,
        ),
    ] {
        assert_eq!(door.knock(trust), Err(Reason::Token(error)));
    }
    let elsewhere = token(&SIGNER, Claims::new("game", "alice", NEXT_KEY.public_key()), NOON + 30, 2);
    assert_eq!(door.knock(elsewhere), Err(Reason::WrongKey(KEY.public_key())));
    assert_eq!(door.0.peers().count(), 1);
}

#[test]
fn a_token_whose_handshake_is_never_finished_is_good_again_and_then_opens_one_session() {
    let (Door(mut server, _), mut unlucky) = (Door::at(NOON), client(Config::default(), 1));
    let trust = || token(&SIGNER, alice(), NOON + 600, 1);
    unlucky.connect_by(HERE, trust()).unwrap();
    for _ in ["Hello", "Init"] {
        drain(&mut unlucky, Time::ZERO)
            .iter_mut()
            .for_each(|it| server.handle_datagram(Time::ZERO, HERE, it));
        drain(&mut server, Time::ZERO)
            .iter_mut()
            .for_each(|it| unlucky.handle_datagram(Time::ZERO, HERE, it));
    }
    let mut door = Door(server, 1);
    assert_eq!([(); 2].map(|()| door.knock(trust())), [Ok(alice()), Err(Reason::Token(TokenError::Used))]);
    // The first has had its answer after all, and comes too late.
    shuttle(&mut unlucky, &mut door.0, Time::ZERO + ms(10));
    assert!(door.0.poll_event().is_none() && door.0.peers().count() == 1);
}

#[test]
fn no_altered_bit_gets_in_and_no_cut_token_parses() {
    let text = Token::new(&SIGNER, alice(), NOON + 30, [1; 16]).unwrap().to_secret_text();
    let (bytes, mut door) = (hex::decode(&text["tw1-token-".len()..]).unwrap(), Door::at(NOON));
    for at in 0..bytes.len() {
        let mut altered = bytes.clone();
        altered[at] ^= 1 << (at % 8);
        let parsed = format!("tw1-token-{}", hex::encode(altered)).parse();
        assert!(!parsed.is_ok_and(|token| door.knock(Trust::token(token)).is_ok()));
    }
    assert!((0..text.len()).all(|len| text[..len].parse::<Token>() == Err(TokenError::Malformed)));
}

#[test]
fn a_clock_that_steps_back_revives_no_token() {
    let (mut door, used) = (Door::at(NOON), token(&SIGNER, alice(), NOON + 30, 1));
    assert!(door.knock(used.clone()).is_ok());
    door.set_clock(NOON + 3600);
    assert!(door.knock(token(&SIGNER, alice(), NOON + 3630, 2)).is_ok());
    door.set_clock(NOON + 1);
    assert_eq!(door.knock(used), Err(Reason::Token(TokenError::Expired)));
    assert!(door.knock(token(&SIGNER, alice(), NOON + 31, 3)).is_ok());
}

#[test]
fn only_the_servers_wall_clock_counts_and_only_at_the_door() {
    for error in [-86_400, 86_400] {
        let mut pair = Pair::dialing("4g", 1, guarded(), token(&SIGNER, alice(), NOON + 30, 1));
        let mut clocks = [NOON.saturating_add_signed(error), NOON];
        for (link, span) in [("4g", 2000), ("4g", 2000), ("loss=100%", 40_000), ("4g", 3000)] {
            let now = pair.sim.now();
            [CLIENT, SERVER]
                .into_iter()
                .for_each(|side| pair.end(side).set_wall_clock(now, Duration::from_secs(clocks[side])));
            clocks = clocks.map(|clock| clock + 3600);
            pair.set_link(link);
            pair.run(ms(span));
        }
        // The one cut is the only disturbance, and the session resumes long after its token's end.
        assert_eq!(
            [CLIENT, SERVER].map(|side| (pair.events[side].len(), pair.closed(side))),
            [(3, None), (3, None)]
        );
    }
}

#[test]
fn the_largest_token_opens_one_session_through_a_handshake_that_starts_over() {
    let mut claims = Claims::new(&"a".repeat(64), &"p".repeat(128), [KEY.public_key(); 4]);
    claims.data = vec![0; 256];
    let config =
        config(|config| config.tokens = Some(TokenPolicy::new(&claims.audience, SIGNER.public_key())));
    // The server has taken the token when the client's address changes, so its Verdict is lost.
    let mut pair = Pair::dialing("delay=10ms", 1, config, token(&SIGNER, claims.clone(), 30, 1));
    pair.run(ms(35));
    pair.change_address(CLIENT);
    pair.run(ms(1000));
    assert!(
        matches!(&pair.events[SERVER][..], [(_, Event::Connected { claims: Some(told), .. })] if **told == claims)
    );

    claims.data.push(0);
    let error = Token::new(&SIGNER, claims, 30, [1; 16]).unwrap_err();
    assert_eq!(error.to_string(), "the length of the data must be from 0 to 256");
}

#[test]
fn both_kinds_of_key_are_changed_with_nobody_turned_away() {
    let (mut door, both) = (Door::at(NOON), [KEY.public_key(), NEXT_KEY.public_key()]);
    door.0.set_keys([NEXT_KEY, KEY]).unwrap();
    door.0
        .set_token_policy(Some(TokenPolicy::new("game", [SIGNER.public_key(), NEXT_SIGNER.public_key()])))
        .unwrap();
    assert!(door.0.set_token_policy(Some(TokenPolicy::new("", SIGNER.public_key()))).is_err());
    assert!(door.knock(token(&SIGNER, alice(), NOON + 30, 1)).is_ok());
    assert!(door.knock(token(&NEXT_SIGNER, Claims::new("game", "bob", both), NOON + 30, 2)).is_ok());
    assert!(door.0.set_keys([KEY; 5]).is_err() && door.0.set_keys([]).is_err());

    // A client that has pinned both resumes after the old one is gone.
    let mut pair = Pair::dialing("delay=10ms", 1, Config::default(), Trust::pin(both));
    pair.run(ms(500));
    pair.end(SERVER).set_keys(NEXT_KEY).unwrap();
    pair.set_link("delay=10ms,outage=1s..30s");
    pair.run(ms(32_000));
    assert!(matches!(pair.notices(CLIENT)[..], [_, (_, None)]));
}
