use std::collections::BTreeSet;
use std::time::Duration;

use tickwire_wire::Time;

use crate::{Claims, PublicKey, Token, TokenError, TokenPolicy};

/// The most spent tokens remembered. Past it, those that end soonest count as expired.
const MAX_SPENT: usize = 1 << 20;

/// What is kept of a spent token: its end, and then its nonce.
pub(crate) type Stub = (u64, [u8; 16]);

/// Judges tokens by the server's wall clock, and lets each one in once.
#[derive(Default)]
pub(crate) struct Doorman {
    /// A moment, and the time since 1970 then.
    wall_clock: (Time, Duration),
    spent: BTreeSet<Stub>,
    /// The latest end of a token that was forgotten. A clock that steps back must not revive it.
    forgotten_until: u64,
}

impl Doorman {
    pub(crate) fn set_wall_clock(&mut self, now: Time, since_1970: Duration) {
        self.wall_clock = (now, since_1970);
    }

    pub(crate) fn admit(
        &mut self,
        now: Time,
        token: &[u8],
        policy: &TokenPolicy,
        server_key: PublicKey,
    ) -> Result<(Claims, Stub), TokenError> {
        if token.is_empty() {
            return Err(TokenError::Missing);
        }
        let token = Token::read(token).map_err(|_| TokenError::Malformed)?;
        token.verify(policy, server_key)?;

        let second = self.wall_clock.1.saturating_add(now - self.wall_clock.0).as_secs();
        while let Some(&(end, _)) = self.spent.first()
            && (end <= second || self.spent.len() >= MAX_SPENT)
        {
            self.spent.pop_first();
            self.forgotten_until = end;
        }
        if token.expires <= second.max(self.forgotten_until) {
            Err(TokenError::Expired)
        } else if token.expires - second > Token::MAX_LIFETIME.as_secs() {
            Err(TokenError::TooLongLived)
        } else if !self.spent.insert((token.expires, token.nonce)) {
            Err(TokenError::Used)
        } else {
            Ok((token.claims().clone(), (token.expires, token.nonce)))
        }
    }

    /// A token whose handshake was never finished has opened nothing, and is good again.
    pub(crate) fn refund(&mut self, stub: Stub) {
        self.spent.remove(&stub);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{SecretKey, SigningKey};

    #[test]
    fn past_1_048_576_used_tokens_those_that_end_soonest_count_as_expired() {
        let (signer, key) = (SigningKey::from_bytes([5; 32]), SecretKey::from_bytes([7; 32]).public_key());
        let policy = TokenPolicy::new("a", signer.public_key());
        let spent = (0..1_048_574).map(|nonce| (60, u128::to_be_bytes(nonce))).collect();
        let mut doorman = Doorman { spent, ..Doorman::default() };
        let outcomes = [(30, 1), (30, 1), (30, 2), (30, 3), (31, 4)].map(|(expires, nonce)| {
            let token = Token::new(&signer, Claims::new("a", "p", key), expires, [nonce; 16]).unwrap();
            doorman.admit(Time::ZERO, token.bytes(), &policy, key).err()
        });
        assert_eq!(outcomes, [None, Some(TokenError::Used), None, Some(TokenError::Expired), None]);
    }
}
