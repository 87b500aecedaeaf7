use std::collections::BTreeSet;
use std::time::Duration;

use tickwire_wire::Time;

use crate::{Claims, PublicKey, Token, TokenError, TokenPolicy};

/// The most spent tokens remembered. Past it, those that end soonest count as expired.
const MAX_SPENT: usize = 1 << 20;

/// Judges tokens by the server's wall clock, and lets each one in once.
#[derive(Default)]
pub(crate) struct Doorman {
    /// A moment, and the time since 1970 then.
    wall_clock: (Time, Duration),
    /// By their end, and then their nonce.
    spent: BTreeSet<(u64, [u8; 16])>,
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
    ) -> Result<Claims, TokenError> {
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
            Ok(token.claims().clone())
        }
    }
}
